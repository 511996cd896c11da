"""Kernels for any shape, in which a thread takes one row or one column."""

import math
from functools import cache
from typing import Any

import cupy
from cupyx import jit

from loadflock.cluster.backends.gpu.formulas import (
    Form,
    formulas,
    rawkernel,
    thread_number,
)
from loadflock.cluster.backends.gpu.intrinsics import registers

_LEAST_EXPANDED = 0.02  # of the squared lengths. A smaller expanded square has lost too many digits


@cache
def _softener(form: Form, is_for_fit: bool) -> Any:
    real, (terms, row_totals), choice = form.real, formulas(form), int(is_for_fit)

    @rawkernel(device=True)
    def soften(
        table: Any,
        row: int,
        least: float,
        weight: float,
        power: float,
        softness: float,
        noise: float,
    ) -> float:
        """Turn a row's squared distances into w u^m, or else w u. Returns its share of J."""
        total = real(0)
        for centre in range(table.shape[0]):
            both = terms(least, table[centre, row], power, softness)
            table[centre, row] = both[choice]
            total += both[0]
        total, factor, cost = row_totals(least, total, power, softness, noise)
        factor = (1 / total, factor)[choice] * weight
        for centre in range(table.shape[0]):
            table[centre, row] *= factor
        return cost * weight

    return soften


@cache
def row_scores(form: Form, has_table: bool, is_soft: bool, batch: int) -> Any:
    """Make the kernel that fills `labels`, `least` and perhaps `table`, (k, rows), in float64.

    `centres` is (batches, features, batch), flattened, and padded with infinity.
    """
    soften, infinity = _softener(form, is_for_fit=False), cupy.float64(math.inf)

    @rawkernel()
    def score(
        X: Any,
        centres: Any,
        power: float,
        softness: float,
        noise: float,
        labels: Any,
        least: Any,
        table: Any,
    ) -> None:
        squares, row = registers(cupy.float64, batch), thread_number()
        if row >= X.shape[0]:
            return
        best, label, width = infinity, cupy.int32(0), cupy.int32(X.shape[1])
        for first in range(0, cupy.int32(centres.size) // width, batch):
            for place in jit.range(batch, unroll=True):
                squares[place] = 0
            for feature in range(width):
                value = cupy.float64(X[row, feature])
                for place in jit.range(batch, unroll=True):
                    gap = value - centres[first * width + feature * batch + place]
                    squares[place] += gap * gap
            for place in jit.range(batch, unroll=True):
                if squares[place] < best:
                    best, label = squares[place], first + place
                if has_table and first + place < table.shape[0]:
                    table[first + place, row] = squares[place]
        labels[row], least[row] = -1 if best > noise else label, best
        if is_soft:
            soften(table, row, cupy.fmin(best, noise), cupy.float64(1), power, softness, noise)

    return score


@cache
def weigh_products(form: Form) -> Any:
    """Make the kernel that turns `table`, (k, rows), from rows times centres into w u^m.

    `costs` holds the rows' weights, and takes their shares of J.
    """
    real, soften, least_share = (
        form.real,
        _softener(form, is_for_fit=True),
        form.real(_LEAST_EXPANDED),
    )

    @rawkernel()
    def weigh(
        X: Any,
        centres: Any,
        lengths: Any,
        power: float,
        softness: float,
        noise: float,
        table: Any,
        costs: Any,
    ) -> None:
        row, length, least = thread_number(), real(0), noise
        if row >= X.shape[0]:
            return
        for feature in range(X.shape[1]):
            length += cupy.square(X[row, feature])
        for centre in range(table.shape[0]):
            squared = length + lengths[centre] - 2 * table[centre, row]
            table[centre, row] = (
                squared if squared > least_share * (length + lengths[centre]) else -1
            )
            if table[centre, row] >= 0:
                least = cupy.fmin(least, squared)
        # Each thread finds its next near centre first, so that a warp measures them together.
        near = cupy.int32(0)
        while True:
            while near < table.shape[0] and table[min(near, table.shape[0] - 1), row] >= 0:
                near += 1
            if near == table.shape[0]:
                break
            squared = real(0)
            for feature in range(X.shape[1]):
                squared += cupy.square(X[row, feature] - centres[near, feature])
            table[near, row], least = squared, cupy.fmin(least, squared)
            near += 1
        costs[row] = soften(table, row, least, costs[row], power, softness, noise)

    return weigh


@rawkernel()
def survey_columns(X: Any, found: Any) -> None:
    """Fill `found`, (3, features, parts): lowest values, highest values, and 0 or else NaN."""
    part, feature = thread_number() // X.shape[1], thread_number() % X.shape[1]
    if part < found.shape[2]:
        low = X[part, feature]
        high, zeros = low, low * 0
        for row in range(part, cupy.int64(X.shape[0]), cupy.int64(found.shape[2])):
            value = X[row, feature]
            low, high, zeros = cupy.fmin(low, value), cupy.fmax(high, value), zeros + value * 0
        found[0, feature, part], found[1, feature, part], found[2, feature, part] = low, high, zeros
