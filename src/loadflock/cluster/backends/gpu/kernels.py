"""The card's kernels, with the formulas of `kernels.stages`. CuPy's jit turns them into CUDA.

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

from loadflock.cluster.backends.gpu.layout import WARP, Layout
from loadflock.cluster.backends.gpu.registers import registers
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.params import WHOLE_POWERS, MembershipParams

BLOCK_THREADS = 128
_EVERY_LANE = 0xFFFFFFFF


def _rawkernel(device: bool = False) -> Callable[[Callable[..., Any]], Any]:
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
        largest = float(cupy.finfo(self.real).max)
        return (
            self.real(1 / (params.m - 1)),
            self.real(softness),
            self.real(min(params.noise_cost, largest)),
        )


@cache
def _formulas(form: Form) -> tuple[Any, Any]:
    real, whole, is_entropy, has_noise = form
    # Added to both sides of a ratio, so that a row lying on a centre gives 1 and not 0 / 0.
    tiny = real(1e-32 if real == cupy.float32 else 1e-280)

    n_roots = {1: 0, 2: 1, 4: 2}.get(whole, -1)  # where S^m is S times a few square roots of S

    @_rawkernel(device=True)
    def terms(least: float, distance: float, power: float, softness: float) -> tuple[float, float]:
        """Return t, and what a row's factor turns into u^m."""
        if is_entropy:
            term = cupy.exp((least - distance) / softness)
            weight = term
        else:
            ratio = (least + tiny) / (distance + tiny)
            if whole:
                term = ratio
                for _ in jit.range(whole - 1, unroll=True):
                    term *= ratio
            else:
                term = cupy.exp2(cupy.log2(ratio) * power)
            weight = term * ratio
        return term, weight

    @_rawkernel(device=True)
    def row_totals(
        least: float, total: float, power: float, softness: float, noise: float
    ) -> tuple[float, float, float]:
        """From the centres' sum of t, return S, the row's factor, and its share of J."""
        if has_noise:
            total += terms(least, noise, power, softness)[0]
        if is_entropy:
            factor, cost = 1 / total, least - softness * cupy.log(total)
        else:
            if n_roots < 0:
                factor = cupy.exp2(-softness * cupy.log2(total))
            else:
                root = total
                for _ in jit.range(n_roots, unroll=True):
                    root = cupy.sqrt(root)
                factor = 1 / (total * root)
            cost = factor * least * total
        return total, factor, cost

    return terms, row_totals


@_rawkernel(device=True)
def _thread() -> int:
    return cupy.int64(jit.blockIdx.x) * BLOCK_THREADS + cupy.int64(jit.threadIdx.x)


@cache
def _across_lanes(first: int, stop: int, takes_least: bool = False) -> Any:
    """Make a function that combines a value over lanes that differ in bits `first` to `stop`."""
    n_steps = (stop // first).bit_length() - 1

    @_rawkernel(device=True)
    def combined(value: float) -> float:
        for step in jit.range(n_steps, unroll=True):
            other = jit.shfl_xor_sync(_EVERY_LANE, value, first << step)
            if takes_least:
                value = cupy.fmin(value, other)
            else:
                value += other
        return value

    return combined


def _loader(layout: Layout, width: int, is_flat: bool, real: Any) -> Any:
    n_features, feature_lanes = layout.n_features, layout.feature_lanes

    @_rawkernel(device=True)
    def load(X: Any, row: int, first: int, values: Any, place: int) -> None:
        """Fetch this lane's features of a row. Those past the last repeat it."""
        for slot in jit.range(n_features, unroll=True):
            feature = slot * feature_lanes + first
            if (slot + 1) * feature_lanes > width:
                feature = min(feature, width - 1)
            if is_flat:
                values[place + slot] = real(X[row * width + feature])
            else:
                values[place + slot] = real(X[row, feature])

    return load


def _measurer(layout: Layout, real: Any) -> Any:
    n_features, n_centres, n_owned = layout.n_features, layout.n_centres, layout.n_owned
    trading_lanes, n_trades = layout.trading_lanes, layout.trading_lanes.bit_length() - 1
    add_the_rest = _across_lanes(trading_lanes, layout.feature_lanes)

    @_rawkernel(device=True)
    def measure(values: Any, centres: Any, squares: Any) -> None:
        """Leave this lane's whole squared distances at the start of `squares`.

        A lane holds its centres in an order of its own, in which the half to give away comes last.
        """
        for centre in jit.range(n_centres, unroll=True):
            squares[centre] = real(0)
            for slot in jit.range(n_features, unroll=True):
                gap = values[slot] - centres[centre * n_features + slot]
                squares[centre] += gap * gap
        for trade in jit.range(n_trades, unroll=True):
            partner = trading_lanes >> (trade + 1)
            for centre in jit.range(n_centres // 2, unroll=True):
                if centre < partner * n_owned:
                    given = squares[centre + partner * n_owned]
                    squares[centre] += jit.shfl_xor_sync(_EVERY_LANE, given, partner)
        for centre in jit.range(n_owned, unroll=True):
            squares[centre] = add_the_rest(squares[centre])

    return measure


def _weigher(layout: Layout, form: Form) -> Any:
    n_owned, real, (terms, row_totals) = layout.n_owned, form.real, _formulas(form)
    owners = (1, layout.trading_lanes), (layout.feature_lanes, layout.row_lanes)
    least_across, least_down = (_across_lanes(*bits, takes_least=True) for bits in owners)
    add_across, add_down = (_across_lanes(*bits) for bits in owners)

    @_rawkernel(device=True)
    def weigh(squares: Any, weight: float, power: float, softness: float, noise: float) -> float:
        """Turn this lane's distances into w u^m. Returns the row's share of J."""
        least, total = noise, real(0)
        for centre in jit.range(n_owned, unroll=True):
            least = cupy.fmin(least, squares[centre])
        least = least_down(least_across(least))
        for centre in jit.range(n_owned, unroll=True):
            term, squares[centre] = terms(least, squares[centre], power, softness)
            total += term
        total, factor, cost = row_totals(least, add_down(add_across(total)), power, softness, noise)
        for centre in jit.range(n_owned, unroll=True):
            squares[centre] *= factor * weight
        return cost * weight

    return weigh


def _adder(layout: Layout) -> Any:
    n_features, n_owned, trading_lanes = layout.n_features, layout.n_owned, layout.trading_lanes

    @_rawkernel(device=True)
    def add(values: Any, shares: Any, weight_sums: Any, sums: Any) -> None:
        """sums += w u^m x, with each centre's w u^m from the lane that owns it."""
        for owned in jit.range(n_owned, unroll=True):
            weight_sums[owned] += shares[owned]
            for partner in jit.range(trading_lanes, unroll=True):
                share = shares[owned]
                if partner > 0:
                    share = jit.shfl_xor_sync(_EVERY_LANE, share, partner)
                for slot in jit.range(n_features, unroll=True):
                    sums[(partner * n_owned + owned) * n_features + slot] += share * values[slot]

    return add


def _centre_keepers(layout: Layout, width: int, real: Any) -> tuple[Any, Any]:  # noqa: C901
    feature_lanes, _, trading_lanes, n_features, n_owned, _ = layout
    n_centres, row_lanes = layout.n_centres, layout.row_lanes
    add_rows, infinity = _across_lanes(row_lanes, WARP), real(math.inf)

    @_rawkernel(device=True)
    def centre_at(lane: int, place: int) -> int:
        """Return the number of the centre that a lane holds in this place."""
        group = (place // n_owned) ^ (lane & (trading_lanes - 1))
        return (
            (lane & (row_lanes - 1)) // feature_lanes * n_centres
            + group * n_owned
            + place % n_owned
        )

    @_rawkernel(device=True)
    def start(given: Any, lane: int, centres: Any, weight_sums: Any, sums: Any) -> None:
        """Take this lane's cells. Centres past the last lie infinitely far away."""
        for place in jit.range(n_centres, unroll=True):
            centre, weight_sums[place % n_owned] = centre_at(lane, place), real(0)
            for slot in jit.range(n_features, unroll=True):
                feature, value = slot * feature_lanes + (lane & (feature_lanes - 1)), real(0)
                if centre >= given.shape[0]:
                    value = infinity
                elif feature < width:
                    value = given[centre, feature]
                centres[place * n_features + slot], sums[place * n_features + slot] = value, real(0)

    @_rawkernel(device=True)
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
def fused_pass(layout: Layout, form: Form, width: int, is_flat: bool, is_weighted: bool) -> Any:
    """Make the pass in which centres and sums stay in registers, and rows are read once.

    Its grid is (blocks, sets). `X` is (rows, width), or flattened. `centre_sets` are in the units
    (x - origin) * scale. `out`, (sets, warps, k * (width + 1) + 1), takes each warp's totals.
    """
    feature_lanes, _, _, n_features, n_owned, n_ahead = layout
    real, n_centres, row_lanes = form.real, layout.n_centres, layout.row_lanes
    load, measure = _loader(layout, width, is_flat, real), _measurer(layout, real)
    weigh, add = _weigher(layout, form), _adder(layout)
    start, finish = _centre_keepers(layout, width, real)

    @_rawkernel()
    def add_totals(
        X: Any,
        weights: Any,
        n_rows: int,
        origin: Any,
        scale: float,
        centre_sets: Any,
        power: float,
        softness: float,
        noise: float,
        out: Any,
    ) -> None:
        centres, sums = (
            registers(real, n_centres * n_features),
            registers(real, n_centres * n_features),
        )
        shifts, values = registers(real, n_features), registers(real, n_features)
        squares, weight_sums = registers(real, n_centres), registers(real, n_owned)
        ahead = registers(real, n_ahead * n_features)
        lane, cost = cupy.int32(jit.threadIdx.x) & (WARP - 1), real(0)
        first_feature, own_row = lane & (feature_lanes - 1), lane // row_lanes
        warp, stride = _thread() // WARP, cupy.int64(out.shape[1]) * (WARP // row_lanes)
        start(centre_sets[jit.blockIdx.y], lane, centres, weight_sums, sums)
        for slot in jit.range(n_features, unroll=True):
            shifts[slot] = origin[min(slot * feature_lanes + first_feature, width - 1)] * scale
        row = warp * (WARP // row_lanes) + own_row
        for turn in jit.range(n_ahead, unroll=True):
            load(X, min(row + turn * stride, n_rows - 1), first_feature, ahead, turn * n_features)
        for _ in range((n_rows - 1) // (n_ahead * stride) + 1):  # the same in every lane
            for turn in jit.range(n_ahead, unroll=True):
                for slot in jit.range(n_features, unroll=True):
                    value = ahead[turn * n_features + slot] * scale - shifts[slot]
                    feature = slot * feature_lanes + first_feature
                    values[slot] = value
                    if (slot + 1) * feature_lanes > width and feature >= width:
                        values[slot] = real(0)
                load(
                    X,
                    min(row + n_ahead * stride, n_rows - 1),
                    first_feature,
                    ahead,
                    turn * n_features,
                )
                weight = real(row < n_rows)
                if is_weighted:
                    weight *= weights[min(row, n_rows - 1)]
                measure(values, centres, squares)
                cost += weigh(squares, weight, power, softness, noise)
                add(values, squares, weight_sums, sums)
                row += stride
        finish(lane, cost, weight_sums, sums, out[jit.blockIdx.y, warp])

    return add_totals


@cache
def row_scores(form: Form, content: Content, batch: int) -> Any:  # noqa: C901
    """Make the kernel in which a thread scores one row against any number of centres.

    `centres` is (features, k padded to whole batches). It fills `labels` and `least` and, unless
    only they are wanted, `table`, (k, rows). For weights, `least` takes the rows' shares of J.
    """
    real, (terms, row_totals) = form.real, _formulas(form)
    has_table, is_for_fit = content != Content.LABELS, content == Content.WEIGHTS
    is_soft = is_for_fit or content == Content.MEMBERSHIPS

    @_rawkernel(device=True)
    def soften(
        table: Any, row: int, least: float, power: float, softness: float, noise: float
    ) -> float:
        total = real(0)
        for centre in range(table.shape[0]):
            term, weight = terms(least, table[centre, row], power, softness)
            table[centre, row] = (term, weight)[int(is_for_fit)]
            total += term
        total, factor, cost = row_totals(least, total, power, softness, noise)
        for centre in range(table.shape[0]):
            table[centre, row] *= (1 / total, factor)[int(is_for_fit)]
        return cost

    @_rawkernel()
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
        squares, row = registers(real, batch), _thread()
        if row >= X.shape[0]:
            return
        best, label = real(math.inf), cupy.int32(0)
        for first in range(0, cupy.int32(centres.shape[1]), batch):
            for place in jit.range(batch, unroll=True):
                squares[place] = real(0)
            for feature in range(cupy.int32(X.shape[1])):
                value = real(X[row, feature])
                for place in jit.range(batch, unroll=True):
                    gap = value - centres[feature, first + place]
                    squares[place] += gap * gap
            for place in jit.range(batch, unroll=True):
                if squares[place] < best:
                    best, label = squares[place], first + place
                if has_table and first + place < table.shape[0]:
                    table[first + place, row] = squares[place]
        labels[row], least[row] = -1 if best > noise else label, best
        if is_soft:
            cost = soften(table, row, cupy.fmin(best, noise), power, softness, noise)
            if is_for_fit:
                least[row] = cost

    return score


@_rawkernel()
def survey_columns(X: Any, found: Any) -> None:
    """Fill `found`, (3, features, parts): lowest values, highest values, and 0 or else NaN."""
    part, feature = _thread() // X.shape[1], _thread() % X.shape[1]
    if part < found.shape[2]:
        low = X[part, feature]
        high, zeros = low, low * 0
        for row in range(part, cupy.int64(X.shape[0]), cupy.int64(found.shape[2])):
            value = X[row, feature]
            low, high, zeros = cupy.fmin(low, value), cupy.fmax(high, value), zeros + value * 0
        found[0, feature, part], found[1, feature, part], found[2, feature, part] = low, high, zeros
