"""The pass that is compiled for one shape. Rows are read once, and sums stay in registers.

Each step works on a few rows at once, so that one row's arithmetic fills another's waits.
"""

from functools import cache
from typing import Any

import cupy
from cupyx import jit

from loadflock.cluster.backends.gpu.formulas import (
    EVERY_LANE,
    Form,
    formulas,
    rawkernel,
    thread_number,
)
from loadflock.cluster.backends.gpu.intrinsics import registers
from loadflock.cluster.backends.gpu.layout import WARP, Layout

_FAR = {cupy.float32: 1e15, cupy.float64: 1e100}  # where centres past the last lie


@cache
def _across_lanes(first: int, stop: int) -> Any:
    """Make a function that adds a value over the lanes that differ in bits `first` to `stop`."""
    n_steps = (stop // first).bit_length() - 1

    @rawkernel(device=True)
    def added(value: float) -> float:
        for step in jit.range(n_steps, unroll=True):
            value += jit.shfl_xor_sync(EVERY_LANE, value, first << step)
        return value

    return added


@cache
def _combiner(count: int, partners: int, takes_least: bool = False) -> Any:
    """Make a function that combines `count` values over the lanes that differ in `partners`."""

    @rawkernel(device=True)
    def combine(values: Any) -> None:
        for bit in jit.range(5, unroll=True):
            for place in jit.range(count, unroll=True):
                if partners >> bit & 1:
                    other = jit.shfl_xor_sync(EVERY_LANE, values[place], 1 << bit)
                    if takes_least:
                        values[place] = other if other < values[place] else values[place]
                    else:
                        values[place] += other

    return combine


@cache
def _centre_places(layout: Layout) -> Any:
    stride, is_shared = WARP if layout.shares_centres else 1, int(layout.shares_centres)

    @rawkernel(device=True)
    def place_of(lane: int, cell: int) -> int:
        return cell * stride + lane * is_shared

    return place_of


def _loaders(layout: Layout, width: int, is_flat: bool, real: Any) -> tuple[Any, Any]:
    n_features, feature_lanes, n_rows = layout.n_features, layout.feature_lanes, layout.n_rows
    row_step = WARP // layout.row_lanes

    @rawkernel(device=True)
    def load(X: Any, first_row: int, last_row: int, first: int, ahead: Any) -> None:
        """Fetch this lane's features of its next rows. Those past the last repeat it."""
        for turn in jit.range(n_rows, unroll=True):
            row = min(first_row + turn * row_step, last_row)
            for slot in jit.range(n_features, unroll=True):
                feature = slot * feature_lanes + first
                if (slot + 1) * feature_lanes > width:
                    feature = min(feature, width - 1)
                if is_flat:
                    ahead[turn * n_features + slot] = real(X[row * width + feature])
                else:
                    ahead[turn * n_features + slot] = real(X[row, feature])

    @rawkernel(device=True)
    def centre_rows(ahead: Any, scale: float, shifts: Any, first: int, values: Any) -> None:
        for place in jit.range(n_rows * n_features, unroll=True):
            slot = place % n_features
            values[place] = ahead[place] * scale - shifts[slot]
            if (slot + 1) * feature_lanes > width and slot * feature_lanes + first >= width:
                values[place] = real(0)

    return load, centre_rows


def _measurer(layout: Layout, real: Any) -> Any:
    n_features, n_centres, n_rows = layout.n_features, layout.n_centres, layout.n_rows
    trading_lanes, n_trades = layout.trading_lanes, layout.trading_lanes.bit_length() - 1
    n_kept, place_of = layout.n_owned * n_rows, _centre_places(layout)
    add_the_rest = _combiner(n_kept, layout.feature_lanes - trading_lanes)

    @rawkernel(device=True)
    def measure(values: Any, centres: Any, lane: int, squares: Any) -> None:
        """Leave this lane's whole squared distances at the start of `squares`, (centres, rows).

        A lane holds its centres in an order of its own, in which the half to give away comes last.
        """
        for cell in jit.range(n_centres * n_features, unroll=True):
            value = centres[place_of(lane, cell)]
            for turn in jit.range(n_rows, unroll=True):
                place, slot = cell // n_features * n_rows + turn, cell % n_features
                gap = values[turn * n_features + slot] - value
                squares[place] = gap * gap if slot == 0 else squares[place] + gap * gap
        for trade in jit.range(n_trades, unroll=True):
            partner = trading_lanes >> (trade + 1)
            for place in jit.range(n_centres * n_rows // 2, unroll=True):
                if place < partner * n_kept:
                    given = squares[place + partner * n_kept]
                    squares[place] += jit.shfl_xor_sync(EVERY_LANE, given, partner)
        add_the_rest(squares)

    return measure


def _weigher(layout: Layout, form: Form, is_padded: bool) -> Any:
    n_rows, n_kept, real = layout.n_rows, layout.n_owned * layout.n_rows, form.real
    owners = layout.trading_lanes - 1 + layout.row_lanes - layout.feature_lanes
    take_least, add_up = _combiner(n_rows, owners, takes_least=True), _combiner(n_rows, owners)
    (terms, row_totals), far = formulas(form), real(_FAR[real] ** 2 / 2)

    @rawkernel(device=True)
    def weigh(squares: Any, weights: Any, power: float, softness: float, noise: float) -> float:
        """Turn this lane's distances into w u^m. Returns the rows' share of J."""
        least, totals, costs = registers(real, n_rows), registers(real, n_rows), real(0)
        for turn in jit.range(n_rows, unroll=True):
            least[turn], totals[turn] = noise, real(0)
        for place in jit.range(n_kept, unroll=True):
            turn = place % n_rows
            least[turn] = squares[place] if squares[place] < least[turn] else least[turn]
        take_least(least)
        for place in jit.range(n_kept, unroll=True):
            term, weight = terms(least[place % n_rows], squares[place], power, softness)
            if is_padded and squares[place] > far:
                term = real(0)
            totals[place % n_rows] += term
            squares[place] = weight
        add_up(totals)
        for turn in jit.range(n_rows, unroll=True):
            _total, factor, cost = row_totals(least[turn], totals[turn], power, softness, noise)
            totals[turn] = factor * weights[turn]
            costs += cost * weights[turn]
        for place in jit.range(n_kept, unroll=True):
            squares[place] *= totals[place % n_rows]
        return costs

    return weigh


def _adder(layout: Layout) -> Any:
    n_features, n_owned, n_rows = layout.n_features, layout.n_owned, layout.n_rows
    trading_lanes = layout.trading_lanes

    @rawkernel(device=True)
    def add(values: Any, shares: Any, weight_sums: Any, sums: Any) -> None:
        """sums += w u^m x, with each centre's w u^m from the lane that owns it."""
        for place in jit.range(n_owned * n_rows, unroll=True):
            owned, turn = place // n_rows, place % n_rows
            weight_sums[owned] += shares[place]
            for partner in jit.range(trading_lanes, unroll=True):
                share, first = shares[place], (partner * n_owned + owned) * n_features
                if partner > 0:
                    share = jit.shfl_xor_sync(EVERY_LANE, share, partner)
                for slot in jit.range(n_features, unroll=True):
                    sums[first + slot] += share * values[turn * n_features + slot]

    return add


def _centre_keepers(layout: Layout, width: int, real: Any) -> tuple[Any, Any]:  # noqa: C901
    feature_lanes, _, trading_lanes, n_features, n_owned, *_ = layout
    n_centres, row_lanes = layout.n_centres, layout.row_lanes
    add_rows, far, place_of = (
        _across_lanes(row_lanes, WARP),
        real(_FAR[real]),
        _centre_places(layout),
    )

    @rawkernel(device=True)
    def centre_at(lane: int, place: int) -> int:
        """Return the number of the centre that a lane holds in this place."""
        group = (place // n_owned) ^ (lane & (trading_lanes - 1))
        return (
            (lane & (row_lanes - 1)) // feature_lanes * n_centres
            + group * n_owned
            + place % n_owned
        )

    @rawkernel(device=True)
    def start(given: Any, lane: int, centres: Any, weight_sums: Any, sums: Any) -> None:
        """Take this lane's cells. Centres past the last lie far away."""
        for place in jit.range(n_centres, unroll=True):
            centre, weight_sums[place % n_owned] = centre_at(lane, place), real(0)
            for slot in jit.range(n_features, unroll=True):
                feature, value = slot * feature_lanes + (lane & (feature_lanes - 1)), real(0)
                if centre >= given.shape[0]:
                    value = far
                elif feature < width:
                    value = given[centre, feature]
                centres[place_of(lane, place * n_features + slot)] = value
                sums[place * n_features + slot] = real(0)

    @rawkernel(device=True)
    def finish(lane: int, cost: float, weight_sums: Any, sums: Any, out: Any) -> None:
        """Write the warp's totals: each centre's sums and weight sum, and then J."""
        n_clusters = (out.shape[0] - 1) // (width + 1)
        out[out.shape[0] - 1] = add_rows(cupy.float64(cost))
        for place in jit.range(n_centres, unroll=True):
            centre = centre_at(lane, place)
            for slot in jit.range(n_features, unroll=True):
                total = add_rows(cupy.float64(sums[place * n_features + slot]))
                feature = slot * feature_lanes + (lane & (feature_lanes - 1))
                if centre < n_clusters and feature < width:
                    out[centre * (width + 1) + feature] = total
            if place < n_owned:
                total = add_rows(cupy.float64(weight_sums[place]))
                if centre < n_clusters:
                    out[centre * (width + 1) + width] = total

    return start, finish


@cache
def fused_pass(
    layout: Layout, form: Form, shape: tuple[int, int], is_flat: bool, is_weighted: bool
) -> Any:
    """Make the kernel for centres of this shape. Its grid is (blocks, sets).

    `X` is (rows, width), or flattened. `centre_sets` are in the units (x - origin) * scale. `out`,
    (sets, warps, k * (width + 1) + 1), takes each warp's totals.
    """
    feature_lanes, centre_lanes, _, n_features, n_owned, n_rows, shares_centres = layout
    real, n_centres, row_lanes, width = form.real, layout.n_centres, layout.row_lanes, shape[1]
    n_cells, n_values, row_step = n_centres * n_features, n_rows * n_features, WARP // row_lanes
    load, centre_rows = _loaders(layout, width, is_flat, real)
    measure, add = _measurer(layout, real), _adder(layout)
    weigh = _weigher(layout, form, is_padded=shape[0] < n_centres * centre_lanes)
    start, finish = _centre_keepers(layout, width, real)

    @rawkernel()
    def add_totals(
        X: Any,
        weights: Any,
        last_row: int,
        origin: Any,
        scale: float,
        centre_sets: Any,
        power: float,
        softness: float,
        noise: float,
        out: Any,
    ) -> None:
        if shares_centres:  # each warp writes the same values, so none need wait for another
            centres = jit.shared_memory(real, n_cells * WARP)
        else:
            centres = registers(real, n_cells)
        sums, weight_sums = registers(real, n_cells), registers(real, n_owned)
        ahead, values = registers(real, n_values), registers(real, n_values)
        squares, row_weights = registers(real, n_centres * n_rows), registers(real, n_rows)
        shifts, cost = registers(real, n_features), real(0)
        lane, warp = cupy.int32(jit.threadIdx.x) & (WARP - 1), thread_number() // WARP
        first, stride = lane & (feature_lanes - 1), cupy.int64(out.shape[1]) * (row_step * n_rows)
        start(centre_sets[jit.blockIdx.y], lane, centres, weight_sums, sums)
        for slot in jit.range(n_features, unroll=True):
            shifts[slot] = origin[min(slot * feature_lanes + first, width - 1)] * scale
        row = warp * (row_step * n_rows) + lane // row_lanes
        load(X, row, last_row, first, ahead)
        for _ in range(last_row // stride + 1):
            centre_rows(ahead, scale, shifts, first, values)
            load(X, row + stride, last_row, first, ahead)
            for turn in jit.range(n_rows, unroll=True):
                row_weights[turn] = real(row + turn * row_step <= last_row)
                if is_weighted:
                    row_weights[turn] *= weights[min(row + turn * row_step, last_row)]
            jit.syncwarp()  # or the compiler would copy shared centres to registers
            measure(values, centres, lane, squares)
            cost += weigh(squares, row_weights, power, softness, noise)
            add(values, squares, weight_sums, sums)
            row += stride
        finish(lane, cost, weight_sums, sums, out[jit.blockIdx.y, warp])

    return add_totals


_add_warp = _across_lanes(1, WARP)


@rawkernel()
def add_warps(by_warp: Any, out: Any) -> None:
    """out = `by_warp` summed over its middle axis, with a warp for each sum."""
    lane, total = cupy.int32(jit.threadIdx.x) & (WARP - 1), cupy.float64(0)
    place = min(thread_number() // WARP, out.shape[1] - 1)
    for warp in range(lane, cupy.int32(by_warp.shape[1]), WARP):
        total += by_warp[jit.blockIdx.y, warp, place]
    out[jit.blockIdx.y, place] = _add_warp(total)
