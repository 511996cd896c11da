"""The sweep: one pass over the rows. FCM, the swarm and restarts are written against it."""

import math
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from loadflock.arrays import Floats, Indices
from loadflock.cluster.kernels.passes import sweep_and_advance
from loadflock.cluster.kernels.powers import power_tables
from loadflock.cluster.kernels.scoring import Lottery, Tickets, scan_rows
from loadflock.cluster.kernels.stepping import Paths, advance
from loadflock.cluster.kernels.tiles import Matrix, Tiles, empty_tiles, store_tiles, tile_weights
from loadflock.cluster.kernels.vector import VECTOR_BYTES
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, refuse_non_finite, typical_row
from loadflock.cluster.threads import Threads

_STRIPE_WORK, _FEWEST_STRIPE_ROWS, _MOST_STRIPES = 100_000, 1000, 64
# Stored tiles make a pass a third quicker, and cost a copy. It is made at once for a small array,
# after some passes for a middling one, and never for a large one.
_SMALL_BYTES, _MOST_COPIED_BYTES, _PASSES_BEFORE_COPYING = 2**21, 2**28, 8
# Compiled code cannot be interrupted, so it comes back after about this many multiply-adds.
_BURST_WORK, _BURST_PASSES = 2_000_000_000, 512


class Totals(NamedTuple):
    """What a pass yields for each set of centres. Totals of separate rows simply add up."""

    objective: Floats  # (sets,) J
    weight_sum: Floats  # (sets, k) sum of w u^m
    weighted_residual: Floats  # (sets, k, features) sum of w u^m (x - centre)

    @classmethod
    def of_parts(cls, parts: list["Totals"]) -> "Totals":
        return cls(*(np.add.reduce(each) for each in zip(*parts, strict=True)))


class Draw(NamedTuple):
    """The rows that a lottery drew, and sums over all the rows."""

    numbers: Indices
    rows: Floats
    weights: Floats
    cluster_weights: Floats  # (k,) of the rows nearest each centre
    cost: float  # the weighted sum of squared distances to the nearest centre


class Sweep:
    """Rows, wherever they lie. A back end needs only `totals`, and `take` and `draw` to sample."""

    n_rows: int
    box: Box
    has_gaps = False
    problem_type: Any = None  # a kind of `Problem` of its own, for rows that cannot be sampled

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        """Make one pass for centre sets shaped (sets, k, features), in the data's units."""
        raise NotImplementedError

    def take(self, numbers: Indices) -> tuple[Floats, Floats]:
        """Return the rows with these ascending numbers, and their weights."""
        raise NotImplementedError

    def draw(self, lottery: Lottery) -> Draw:
        """Hold a lottery among the rows. Which are drawn does not depend on the back end."""
        raise NotImplementedError

    def advance(self, paths: Paths, params: MembershipParams, most_passes: int) -> Floats:
        """Take one or more steps on each moving path. Returns J as (passes, sets), or NaN."""
        moving = np.flatnonzero(~paths.stopped)
        advance(paths, moving, *map(np.ascontiguousarray, self.totals(paths.trial[moving], params)))
        history = np.full((1, len(paths.state)), np.nan)
        history[0, moving] = paths.objective[moving]
        return history

    def beside(self, sample: "ArraySweep", n_clusters: int) -> "Sweep":
        """Return the sweep on which to search a sample of these rows."""
        return sample


class ArraySweep(Sweep):
    """A float32 or float64 array in any memory order, swept on the CPU where it lies.

    `first_row` numbers its rows if it is a part of more. `dtype` fixes the precision of passes, and
    has the tiles stored at once. Unless it `may_copy`, they are never stored. If it `has_gaps`,
    NaN stands for a missing value.
    """

    def __init__(
        self,
        X: NDArray[Any],
        weights: Floats | None,
        threads: Threads,
        box: Box | None = None,
        first_row: int = 0,
        dtype: DTypeLike | None = None,
        may_copy: bool = True,
        has_gaps: bool = False,
    ) -> None:
        self.X, self.weights, self.threads = X, weights, threads
        self._box, self.first_row, self._dtype = box, first_row, dtype
        (self.n_rows, self.n_features), self.has_gaps = X.shape, has_gaps
        self._stored: NDArray[Any] | None = None
        self._passes_to_copy: float = (
            0 if dtype or X.nbytes <= _SMALL_BYTES else _PASSES_BEFORE_COPYING
        )
        if dtype is None and (X.nbytes > _MOST_COPIED_BYTES or not may_copy):
            self._passes_to_copy = math.inf

    @property
    def box(self) -> Box:  # type: ignore[override]
        """Measured on first use, unless a draw has done so on its way."""
        return self._box or self._scan(None, self.n_stripes(0))

    @property
    def tiles(self) -> Tiles:
        tiles = Tiles(Matrix.of(self.X, self.has_gaps), *self._tiling)
        if self._stored is None and self._passes_to_copy <= 0:
            stored = empty_tiles(self.n_rows, self.n_features, tiles.stored.dtype)
            store = partial(store_tiles, tiles._replace(stored=stored))
            self.threads.split(store, len(stored), 8 * self.X.size)
            self._stored = stored
        return tiles if self._stored is None else tiles._replace(stored=self._stored)

    @cached_property
    def _tiling(self) -> tuple[Any, ...]:
        box, weights = self.box, self.weights
        dtype = self._dtype or box.precision(self.X.dtype)
        unit = 1.0 if weights is None else float(weights.max()) or 1.0
        none_stored = empty_tiles(0, self.n_features, dtype)
        return (
            none_stored,
            tile_weights(weights, self.n_rows, dtype, unit),
            box.middle,
            box.scale,
            unit,
        )

    def work(self, n_clusters: int) -> int:
        """The rough cost of a pass for one set of centres, in multiply-adds."""
        return self.n_rows * (n_clusters + 2) * (self.n_features + 5)

    def n_stripes(self, n_clusters: int) -> int:
        """Stripes depend on the data alone and are added in order, so threads change no bit."""
        wanted = min(self.work(n_clusters) // _STRIPE_WORK, self.n_rows // _FEWEST_STRIPE_ROWS)
        return min(1 << max(0, wanted.bit_length() - 1), _MOST_STRIPES)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        n_clusters = centre_sets.shape[1]
        found = self._burst(Paths.starting_at(centre_sets, 0, False), params, 1)[1]
        residual = found[:, 1 + n_clusters :].reshape(centre_sets.shape)
        return Totals(found[:, 0].copy(), found[:, 1 : 1 + n_clusters].copy(), residual.copy())

    def advance(self, paths: Paths, params: MembershipParams, most_passes: int) -> Floats:
        affordable = 1 + _BURST_WORK * self.threads.count // (
            len(paths.state) * self.work(paths.n_clusters)
        )
        n_passes = min(most_passes, _BURST_PASSES, affordable)
        if self._passes_to_copy > 0:
            n_passes = int(min(n_passes, self._passes_to_copy))
        history = self._burst(paths, params, n_passes)[0]
        if self._stored is None:
            self._passes_to_copy -= np.isfinite(history).sum()
        return history

    def _burst(
        self, paths: Paths, params: MembershipParams, n_passes: int
    ) -> tuple[Floats, Floats]:
        """Make passes without Python. Returns J by pass and set, and each set's last totals."""
        tiles, n_sets, n_clusters = self.tiles, len(paths.state), paths.n_clusters
        n_stripes, history = self.n_stripes(n_clusters), np.full((n_passes, n_sets), np.nan)
        totals = np.empty((n_sets, n_stripes, 1 + n_clusters * (1 + self.n_features)))
        given = tiles, params.scaled(tiles.scale), power_tables(params.m), paths, totals, history
        work = n_sets * self.work(n_clusters) * min(n_passes, 8)
        self.threads.share(partial(sweep_and_advance, *given), n_sets * n_stripes, work)
        return history, totals[:, 0]

    def take(self, numbers: Indices) -> tuple[Floats, Floats]:
        first, stop = numbers.searchsorted([self.first_row, self.first_row + self.n_rows])
        own = numbers[first:stop] - self.first_row
        weights = np.ones(len(own)) if self.weights is None else self.weights[own]
        return self.X[own].astype(float, copy=False), weights

    def draw(self, lottery: Lottery) -> Draw:
        n_clusters, lanes = len(lottery.centres), VECTOR_BYTES // 8
        n_stripes = self.n_stripes(n_clusters)
        tickets = Tickets(
            lottery._replace(seed=lottery.seed + self.first_row),
            tile_weights(self.weights, self.n_rows, float, 1.0),
            np.empty(-(-self.n_rows // lanes), np.uint16),
            np.empty((n_stripes, n_clusters + 1)),
        )
        self._scan(tickets, n_stripes)
        groups = np.flatnonzero(tickets.drawn != 0)
        places, lane = np.nonzero(tickets.drawn[groups, None] >> np.arange(lanes) & 1)
        numbers, sums = self.first_row + groups[places] * lanes + lane, tickets.sums.sum(axis=0)
        return Draw(numbers, *self.take(numbers), sums[:-1], float(sums[-1]))

    def _scan(self, tickets: Tickets | None, n_stripes: int) -> Box:
        found = np.empty((n_stripes, 3, self.n_features))
        work = self.work(len(tickets.lottery.centres) if tickets else 0)
        self.threads.split(
            partial(scan_rows, Matrix.of(self.X, self.has_gaps), found, tickets), n_stripes, work
        )
        if found[:, 2].any():
            refuse_non_finite(self.X, self.first_row, self.has_gaps)
        if self._box is None:
            low, high = found[:, 0].min(axis=0), found[:, 1].max(axis=0)
            middle, spread = typical_row(self.X)
            if (is_empty := low > high).any():  # as a column of gaps may be, in one batch
                low[is_empty] = high[is_empty] = middle[is_empty]
            self._box = Box(low, high, middle.clip(low, high), spread).checked()
        return self._box
