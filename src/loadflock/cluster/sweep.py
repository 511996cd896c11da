"""The sweep: one pass over the rows. FCM, the swarm and restarts are written against it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.passes import BLOCK_GROUPS, add_totals
from loadflock.cluster.kernels.powers import power_tables
from loadflock.cluster.kernels.tiles import Tiles, make_tiles
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, as_rows, survey
from loadflock.cluster.threads import Threads

T = TypeVar("T")

_STRIPE_WORK, _MOST_STRIPES = 100_000, 64
_CHUNK_ROWS, _CHUNK_VALUES = 16_384, 1_000_000


class Totals(NamedTuple):
    """What a pass yields for each set of centres. Totals of separate rows simply add up."""

    objective: Floats  # (sets,) J
    weight_sum: Floats  # (sets, k) sum of w u^m
    weighted_residual: Floats  # (sets, k, features) sum of w u^m (x - centre)

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Totals":
        return cls(np.zeros(shape[:-2]), np.zeros(shape[:-1]), np.zeros(shape))


class Chunk(NamedTuple):
    """Consecutive rows in host memory."""

    X: NDArray[Any]
    weights: Floats | None
    first_row: int

    def all_weights(self) -> Floats:
        return np.ones(len(self.X)) if self.weights is None else self.weights

    def uniform_draws(self, seed: int) -> Floats:
        """A uniform number for each row, the same however the rows are cut into chunks."""
        return np.random.Generator(np.random.PCG64(seed).advance(self.first_row)).random(
            len(self.X)
        )


class Sweep(Protocol):
    """Rows, wherever they lie. A back end needs nothing more than this."""

    n_rows: int
    box: Box

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        """One pass for a batch of centre sets, shaped (sets, k, features), in the data's units."""

    def map_chunks(self, work: Callable[[Chunk], T]) -> list[T]:
        """Apply `work` to chunks that cover the rows, in order. Sampling uses this."""


class ArraySweep:
    """Rows held in memory as tiles, swept on the CPU."""

    def __init__(
        self, X: NDArray[Any], weights: Floats | None, threads: Threads, box: Box | None = None
    ) -> None:
        self.box = box or survey(X, threads)
        self.tiles = tiles_in(self.box, X, weights, threads)
        self.n_rows, self.n_features = X.shape
        self.threads, self._X, self._weights = threads, X, weights

    def work(self, n_clusters: int) -> int:
        """The rough cost of a pass for one set of centres, in multiply-adds."""
        return self.n_rows * n_clusters * (self.n_features + 5)

    def n_stripes(self, work: int) -> int:
        """Stripes depend on the data alone and are added in order, so threads change no bit."""
        wanted = min(work // _STRIPE_WORK, len(self.tiles.rows) // BLOCK_GROUPS, _MOST_STRIPES)
        return 1 << max(0, wanted.bit_length() - 1)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        work, tables = self.work(centre_sets.shape[1]), power_tables(params.m)
        n_stripes = self.n_stripes(work)
        stripes = Totals.zeros((n_stripes, *centre_sets.shape))

        def sweep_stripes(first: int, stop: int) -> None:
            add_totals(self.tiles, centre_sets, params, tables, first, stop, *stripes)

        self.threads.split(sweep_stripes, n_stripes, work * len(centre_sets))
        return Totals(*(np.add.reduce(part) for part in stripes))

    def map_chunks(self, work: Callable[[Chunk], T]) -> list[T]:
        return map_array(work, self._X, self._weights, self.threads)


def tiles_in(box: Box, X: NDArray[Any], weights: Floats | None, threads: Threads) -> Tiles:
    rows = X.astype(box.precision(X.dtype), copy=False)
    return make_tiles(rows, weights, box.middle, box.reach, threads)


def map_array(
    work: Callable[[Chunk], T], X: NDArray[Any], weights: Floats | None, threads: Threads
) -> list[T]:
    """Apply `work` to float chunks of `X`, so small that what it allocates is negligible."""
    size = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // X.shape[1]))
    results: list[Any] = [None] * -(-len(X) // size)

    def run(first: int, stop: int) -> None:
        for index in range(first, stop):
            span = slice(index * size, (index + 1) * size)
            results[index] = work(
                Chunk(as_rows(X[span]), None if weights is None else weights[span], span.start)
            )

    threads.split(run, len(results), work=8 * X.size)
    return results
