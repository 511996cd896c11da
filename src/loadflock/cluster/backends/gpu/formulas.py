"""What the card's kernels share: the formulas of `kernels.stages`, for CuPy's jit.

No sum is atomic, so a pass gives the same bits every time. Distances come from differences, because
expanding the square loses tight clusters in float32. In CuPy's Python a variable keeps the type of
its first value, and a branch on a name from an enclosing function is decided when it compiles.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cupy
from cupyx import jit

from loadflock.cluster.backends.gpu.intrinsics import bits_of, from_bits, quick_quotient
from loadflock.cluster.params import WHOLE_POWERS, MembershipParams

BLOCK_THREADS = 128
EVERY_LANE = 0xFFFFFFFF
_RECIPROCAL_BITS = 0x7FDE623822FC16E6


def rawkernel(device: bool = False) -> Callable[[Callable[..., Any]], Any]:
    def compiled(function: Callable[..., Any]) -> Any:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # "experimental"
            return jit.rawkernel(device=device)(function)

    return compiled


class Form(NamedTuple):
    """What of the memberships is fixed when a kernel is compiled."""

    real: Any  # float32 or float64
    whole_power: int  # 1 / (m - 1) where that is whole, and else 0
    is_entropy: bool
    has_noise: bool

    @classmethod
    def of(cls, real: Any, params: MembershipParams) -> "Form":
        power = round(1 / (params.m - 1), 9)
        whole = int(power) if power in WHOLE_POWERS else 0
        return cls(real, whole, params.temperature > 0, params.noise_cost < math.inf)

    def numbers(self, params: MembershipParams) -> tuple[Any, Any, Any]:
        """Return the rest, as a kernel takes it: power, softness and noise cost."""
        softness = params.temperature if self.is_entropy else params.m
        largest = float(cupy.finfo(self.real).max) / 1000
        return (
            self.real(1 / (params.m - 1)),
            self.real(softness),
            self.real(min(params.noise_cost, largest)),
        )


@rawkernel(device=True)
def _single_quotient(top: float, bottom: float) -> float:
    return quick_quotient(top, bottom)


@rawkernel(device=True)
def _double_quotient(top: float, bottom: float) -> float:
    """Divide by a positive number. CUDA's own way branches, which keeps rows from overlapping."""
    inverse = from_bits(_RECIPROCAL_BITS - bits_of(bottom))  # right to a twentieth
    for _ in jit.range(3, unroll=True):
        error = 1 - bottom * inverse
        inverse += inverse * (error + error * error)
    return top * inverse


@cache
def formulas(form: Form) -> tuple[Any, Any]:
    """Make the two functions that turn a row's squared distances into weights."""
    real, whole, is_entropy, has_noise = form
    # Added to both sides of a ratio, so that a row lying on a centre gives 1 and not 0 / 0.
    tiny = real(1e-32 if real == cupy.float32 else 1e-280)

    n_roots = {1: 0, 2: 1, 4: 2}.get(whole, -1)  # where S^m is S times a few square roots of S

    divide = _single_quotient if real == cupy.float32 else _double_quotient

    @rawkernel(device=True)
    def terms(least: float, distance: float, power: float, softness: float) -> tuple[float, float]:
        """Return t, and what a row's factor turns into u^m."""
        if is_entropy:
            term = cupy.exp((least - distance) / softness)
            weight = term
        else:
            ratio = divide(least + tiny, distance + tiny)
            if whole:
                term = ratio
                for _ in jit.range(whole - 1, unroll=True):
                    term *= ratio
            else:
                term = cupy.exp2(cupy.log2(ratio) * power)
            weight = term * ratio
        return term, weight

    @rawkernel(device=True)
    def row_totals(
        least: float, total: float, power: float, softness: float, noise: float
    ) -> tuple[float, float, float]:
        """From the centres' sum of t, return S, the row's factor, and its share of J."""
        if has_noise:
            total += terms(least, noise, power, softness)[0]
        if is_entropy:
            factor, cost = divide(real(1), total), least - softness * cupy.log(total)
        else:
            if n_roots < 0:
                factor = cupy.exp2(-softness * cupy.log2(total))
            else:
                root = total
                for _ in jit.range(n_roots, unroll=True):
                    root = cupy.sqrt(root)
                factor = divide(real(1), total * root)
            cost = factor * least * total
        return total, factor, cost

    return terms, row_totals


@rawkernel(device=True)
def thread_number() -> int:
    return cupy.int64(jit.blockIdx.x) * BLOCK_THREADS + cupy.int64(jit.threadIdx.x)
