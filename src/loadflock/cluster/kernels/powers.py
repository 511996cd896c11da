"""Vector powers, logarithms and exponentials, right to a few units in the last place."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from loadflock.cluster.kernels.vector import Array, Value
from loadflock.cluster.params import WHOLE_POWERS

_MANTISSA_BITS = {32: 23, 64: 52}
_EXPONENT_BIAS = {32: 127, 64: 1023}
_LOG_DEGREE = {32: 2, 64: 6}
_EXP_DEGREE = {32: 5, 64: 9}
_WIDEST_RATIO = (np.sqrt(2) - 1) / (np.sqrt(2) + 1)

# A table holds a power of 64 numbers an octave, from 1 down to this. A series does the rest.
LEAST_TABLED = 2.0**-100
_STEP_BITS = _MANTISSA_BITS[64] - 6
_TABLED_DEGREE, _TABLED_POWERS = 6, (0.5, 10)


def whole_power(base: Value, exponent: int) -> Value:
    if exponent == 1:
        return base
    root = whole_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


def rough_reciprocal(value: Value) -> Value:
    """A power of two within a factor of two of 1 / value, without dividing."""
    shift = _MANTISSA_BITS[value.bits]
    return (
        (2 * _EXPONENT_BIAS[value.bits] - (value.reinterpret() >> shift)) << shift
    ).reinterpret()


@lru_cache(maxsize=8)
def power_tables(m: float) -> NDArray[np.float64]:
    """Rows of x^(1 / (m - 1)) and x^m; empty where multiplying or `exp2` serves better."""
    power, (low, high) = 1 / (m - 1), _TABLED_POWERS
    if not low <= power <= high or round(power, 9) in WHOLE_POWERS:
        return np.empty((2, 0))
    one, least = _bit_pattern(1, 64), _bit_pattern(LEAST_TABLED, 64)
    bits = one - (np.arange(((one - least) >> _STEP_BITS) + 1) << _STEP_BITS)
    return bits.view(np.float64) ** np.array([[power], [m]])


def table_place(value: Value) -> Value:
    """Where the nearest number lies in a table. `value` is from `LEAST_TABLED` to 1."""
    return (_bit_pattern(1, 64) >> _STEP_BITS) - _rounded_steps(value)


def tabled_power(
    power: Value, tables: Array, row: int, places: Array
) -> Callable[[Value, Value], Value]:
    """Raises a value, whose place is in a slot of `places`: x^p = near^p (1 + r)^p."""
    binomials = [power.like(1.0)]
    for order in range(_TABLED_DEGREE):
        binomials.append(binomials[-1] * (power - float(order)) * (1 / (order + 1)))

    def raised(value: Value, slot: Value) -> Value:
        near = (_rounded_steps(value) << _STEP_BITS).reinterpret()
        rest, series = (value - near) / near, value.like(binomials[-1])
        for coefficient in binomials[-2::-1]:
            series = series * rest + coefficient
        return series * tables.look_up(row, places, slot)

    return raised


def _rounded_steps(value: Value) -> Value:
    return (value.reinterpret() + 2 ** (_STEP_BITS - 1)) >> _STEP_BITS


def log2(value: Value) -> Value:
    """For positive, normal values: the exponent, plus a series on the mantissa."""
    bits, shift = value.bits, _MANTISSA_BITS[value.bits]
    lowest = _bit_pattern(np.sqrt(0.5), bits)
    moved = value.reinterpret() + (_bit_pattern(1, bits) - lowest)
    mantissa = ((moved & (2**shift - 1)) + lowest).reinterpret()  # from 1/sqrt(2) to sqrt(2)
    # Placing an integer in the low bits of 2^shift converts it: AVX2 has no instruction for that.
    exponent = ((moved >> shift) | _bit_pattern(2**shift, bits)).reinterpret()
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = _evaluate(ratio * ratio, _fit(_log_series, 0, _WIDEST_RATIO**2, _LOG_DEGREE[bits]))
    return ratio * series + (exponent - float(2**shift + _EXPONENT_BIAS[bits]))


def exp2(value: Value) -> Value:
    """For results in the normal range: a series on the fraction, with the whole part added in."""
    shift = _MANTISSA_BITS[value.bits]
    rounder = 1.5 * 2**shift
    whole = value + rounder
    fraction = value - (whole - rounder)
    series = _evaluate(fraction, _fit(_exp_series, -0.5, 0.5, _EXP_DEGREE[value.bits]))
    return ((fraction * series + 1.0).reinterpret() + (whole.reinterpret() << shift)).reinterpret()


def _log_series(square: np.ndarray) -> np.ndarray:
    return sum(2 / np.log(2) * square**n / (2 * n + 1) for n in range(20))  # type: ignore[return-value]


def _exp_series(fraction: np.ndarray) -> np.ndarray:
    terms = np.cumprod(np.log(2) / np.arange(1, 20))
    return Polynomial(terms)(fraction)


@cache
def _fit(function: Callable[..., np.ndarray], low: float, high: float, degree: int) -> list[float]:
    fitted = Chebyshev.interpolate(function, degree, domain=[low, high])
    return fitted.convert(kind=Polynomial).coef.real.tolist()


def _evaluate(x: Value, coefficients: list[float]) -> Value:
    """Estrin's scheme: a tree of products has a shorter chain than Horner's rule."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + x * high for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _bit_pattern(number: float, bits: int) -> int:
    return int(np.array(number, f"float{bits}").view(f"int{bits}"))
