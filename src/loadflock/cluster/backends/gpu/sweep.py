"""Passes, lotteries and scores for rows that lie on the card."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, wraps
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from loadflock.arrays import Floats, Indices
from loadflock.cluster.backends.gpu import by_row, fused
from loadflock.cluster.backends.gpu.formulas import BLOCK_THREADS, Form
from loadflock.cluster.backends.gpu.layout import WARP, Layout, best_layout
from loadflock.cluster.kernels.scoring import RANDOM_BITS, Content, Lottery, random_bits
from loadflock.cluster.memberships import refuse_unscorable
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, refuse_non_finite, spaced_rows, typical_row
from loadflock.cluster.sweep import ArraySweep, Draw, Sweep, Totals

_WARPS_PER_PROCESSOR, _FEWEST_TURNS = 24, 16
_MOST_SCRATCH_VALUES = 2**26
_SURVEY_THREADS = 2**18
_HARD = MembershipParams(1 + 1e-6)
# Multiply-adds in a pass over a sample. With fewer, the CPU is done before the card has answered.
_LEAST_SEARCH_WORK = 3_000_000


def _on_own_card(method: Callable[..., Any]) -> Any:
    """Run a method with the card that holds `self.X` as the current one."""

    @wraps(method)
    def run(self: Any, *arguments: Any) -> Any:
        with self.X.device:
            return method(self, *arguments)

    return run


class CardSweep(Sweep):
    """A float32 or float64 CuPy array in any memory order. It is never copied whole."""

    def __init__(
        self, X: Any, weights: Any, box: Box | None = None, dtype: DTypeLike | None = None
    ) -> None:
        self.X, self._weights, self.n_rows, self._dtype = X, weights, len(X), dtype
        self.box = box or self._survey()

    @_on_own_card
    def _survey(self) -> Box:
        n_features = self.X.shape[1]
        n_parts = max(1, min(self.n_rows, _SURVEY_THREADS // n_features))
        by_part = cupy.empty((3, n_features, n_parts), self.X.dtype)
        by_row.survey_columns(_grid(n_parts * n_features), (BLOCK_THREADS,), (self.X, by_part))
        found = cupy.stack([by_part[0].min(axis=1), by_part[1].max(axis=1), by_part[2].sum(axis=1)])
        low, high, zeros = found.get().astype(float)
        if zeros.any():
            refuse_non_finite(self.X)
        return Box(low, high, *typical_row(spaced_rows(self.X).get())).checked()

    @cached_property
    def _units(self) -> tuple[Any, Any, Any, float]:
        """The precision of passes, the origin, and weights with their unit."""
        real = np.dtype(self._dtype or self.box.precision(self.X.dtype)).type
        origin = cupy.asarray(self.box.middle.astype(real))
        if self._weights is None:
            return real, origin, None, 1.0
        unit = float(self._weights.max()) or 1.0
        return real, origin, (self._weights / unit).astype(real), unit

    @_on_own_card
    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        (real, _, _, unit), scale = self._units, self.box.scale
        n_sets, n_clusters, n_features = centre_sets.shape
        centres = ((centre_sets - self.box.middle.astype(real)) * scale).astype(real)
        layout = best_layout(n_features, n_clusters, centres.itemsize)
        if layout:
            found = self._fused(layout, centres, params.scaled(scale))
        else:
            found = np.stack([self._through_tables(each, params.scaled(scale)) for each in centres])
        sums = found[:, :-1].reshape(n_sets, n_clusters, -1) * unit
        residual = (sums[..., :-1] - sums[..., -1:] * centres) / scale
        return Totals(found[:, -1] * (unit / scale**2), sums[..., -1].copy(), residual)

    def _fused(self, layout: Layout, centres: Any, params: MembershipParams) -> Floats:
        """Return, for each set, each centre's sums and weight sum, and then J."""
        (real, origin, weights, _), (n_sets, n_clusters, width) = self._units, centres.shape
        form, is_flat, n_totals = (
            Form.of(real, params),
            self.X.flags.c_contiguous,
            n_clusters * (width + 1) + 1,
        )
        n_warps = min(
            _WARPS_PER_PROCESSOR * _count_processors(self.X.device.id),
            self.n_rows * layout.row_lanes // (WARP * _FEWEST_TURNS),
            _MOST_SCRATCH_VALUES // (n_sets * n_totals),
        )
        (n_blocks,) = _grid(max(1, n_warps) * WARP)
        by_warp = cupy.empty((n_sets, n_blocks * BLOCK_THREADS // WARP, n_totals))
        rows = self.X.reshape(-1) if is_flat else self.X, origin if weights is None else weights
        units = np.int64(self.n_rows - 1), origin, real(self.box.scale)
        given = *rows, *units, cupy.asarray(centres), *form.numbers(params), by_warp
        launch = fused.fused_pass(layout, form, (n_clusters, width), is_flat, weights is not None)
        launch((n_blocks, n_sets), (BLOCK_THREADS,), given)
        totals = cupy.empty((n_sets, n_totals))
        fused.add_warps((*_grid(n_totals * WARP), n_sets), (BLOCK_THREADS,), (by_warp, totals))
        return totals.get()

    def _through_tables(self, centres: Any, params: MembershipParams) -> Floats:
        """Return the same for one set of any size, by two matrix products with a table between."""
        real, origin, weights, _ = self._units
        form, lengths = Form.of(real, params), cupy.asarray(np.square(centres).sum(axis=1))
        centres, sums = cupy.asarray(centres), cupy.zeros((len(centres), centres.shape[1] + 1))
        cost = cupy.zeros(())
        for span in _spans(self.n_rows, sum(centres.shape)):
            rows = self.X[span] - origin
            rows *= self.box.scale
            table = centres @ rows.T
            costs = cupy.ones(len(rows), real) if weights is None else weights[span].copy()
            given = rows, centres, lengths, *form.numbers(params), table, costs
            by_row.weigh_products(form)(_grid(len(rows)), (BLOCK_THREADS,), given)
            sums[:, :-1] += table @ rows
            sums[:, -1] += table @ cupy.ones(len(rows), real)
            cost += costs.astype(float).sum()
        return np.append(sums.get(), cost.get())

    @_on_own_card
    def take(self, numbers: Indices) -> tuple[Floats, Floats]:
        places = cupy.asarray(numbers)
        weights = np.ones(len(numbers)) if self._weights is None else self._weights[places].get()
        return self.X[places].get().astype(float, copy=False), weights

    @_on_own_card
    def draw(self, lottery: Lottery) -> Draw:
        centres, by_cluster = lottery.centres, cupy.asarray(lottery.by_cluster)
        drawn, counts, cost = [], cupy.zeros(len(centres)), 0.0
        for span in _spans(self.n_rows, 2):
            labels, least, _ = _launch_scores(
                self.X[span], centres, MembershipParams(), Content.LABELS
            )
            weights = 1.0 if self._weights is None else self._weights[span]
            first = span.start + lottery.seed
            bits = random_bits(cupy.arange(first, first + len(labels), dtype=np.uint64))
            chance = (least * lottery.by_cost + by_cluster[labels]) * (weights * 2.0**RANDOM_BITS)
            drawn.append(span.start + cupy.flatnonzero(bits < chance).get())
            counts += cupy.bincount(labels, minlength=len(centres))
            cost += float((least * weights).sum())
        # Weights would be counted by atomic sums, whose order changes from run to run.
        is_counted = self._weights is None
        cluster_weights = (
            counts.get() if is_counted else self.totals(centres[None], _HARD).weight_sum[0]
        )
        numbers = np.concatenate(drawn)
        rows, own_weights = self.take(numbers)
        return Draw(numbers, rows, own_weights, cluster_weights, cost)

    @_on_own_card
    def beside(self, sample: ArraySweep, n_clusters: int) -> Sweep:
        return sample_on_card(sample, n_clusters)


def sample_on_card(sample: ArraySweep, n_clusters: int) -> Sweep:
    """Move a sample to the current card, if passes over it are long enough to gain."""
    if sample.work(n_clusters) < _LEAST_SEARCH_WORK:
        return sample
    return CardSweep(cupy.asarray(sample.X), cupy.asarray(sample.weights), sample.box)


def score_on_card(X: Any, centres: Floats, params: MembershipParams, content: Content) -> Any:
    """Return labels, or a table of rows by centres, on the card. They are worked out in float64."""
    is_table = content != Content.LABELS
    out = cupy.empty((len(X), len(centres)), X.dtype) if is_table else cupy.empty(len(X), np.int32)
    for span in _spans(len(X), 2 + len(centres) * is_table):
        labels, least, table = _launch_scores(X[span], centres, params, content)
        if not np.isfinite(float(least.max())):
            row = span.start + int(least.argmax())
            refuse_unscorable(X[row : row + 1].get(), centres, row)
        if content == Content.DISTANCES:
            cupy.sqrt(table, out=table)
        out[span] = table.T if is_table else labels
    return out


def _launch_scores(
    X: Any, centres: Any, params: MembershipParams, content: Content
) -> tuple[Any, Any, Any]:
    n_clusters, has_table, is_soft = (
        len(centres),
        content != Content.LABELS,
        content == Content.MEMBERSHIPS,
    )
    batch = min(n_clusters, 16)
    padded = np.pad(
        centres.astype(float), [(0, -n_clusters % batch), (0, 0)], constant_values=np.inf
    )
    batches = cupy.asarray(padded.reshape(-1, batch, X.shape[1]).swapaxes(1, 2).ravel())
    labels, least = cupy.empty(len(X), np.int32), cupy.empty(len(X))
    table = cupy.empty((n_clusters * has_table, len(X)))
    form = Form.of(np.float64, params if is_soft else MembershipParams())
    given = X, batches, *form.numbers(params), labels, least, table
    by_row.row_scores(form, has_table, is_soft, batch)(_grid(len(X)), (BLOCK_THREADS,), given)
    return labels, least, table


def _spans(n_rows: int, values_per_row: int) -> Iterator[slice]:
    """Cut the rows so that the scratch for each part is bounded."""
    size = 1 + _MOST_SCRATCH_VALUES // values_per_row
    return (slice(start, start + size) for start in range(0, n_rows, size))


def _grid(n_threads: int) -> tuple[int]:
    return (-(-n_threads // BLOCK_THREADS),)


@cache
def _count_processors(card: int) -> int:
    return cupy.cuda.Device(card).attributes["MultiProcessorCount"]
