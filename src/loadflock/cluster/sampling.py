"""A small weighted stand-in for all rows, on which starts are drawn and the swarm searches."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.seeding import relocate_centres, seed_centres
from loadflock.cluster.memberships import memberships, nearest
from loadflock.cluster.params import NEARLY_HARD, MembershipParams
from loadflock.cluster.sweep import ArraySweep, Chunk, Sweep
from loadflock.cluster.threads import Threads

# Relocation jitters its costs by up to this many log units, so it tries more than the cheapest.
_MOST_JITTER = 1.5


def default_size(n_clusters: int) -> int:
    return max(3000, 60 * n_clusters)


class Sample:
    """Distinct rows, with weights that make their J an unbiased estimate of all rows' J.

    Rows are put in an order that depends on their values alone. So, for data that is its own
    sample, neither shuffling it nor giving repeats as weights changes a fit.
    """

    def __init__(self, rows: Floats, weights: Floats, threads: Threads, is_whole: bool) -> None:
        self.rows, self.weights = _merge_repeats(rows, weights)
        self.sweep = ArraySweep(self.rows, self.weights, threads)
        self.is_whole = is_whole

    def memberships(self, centres: Floats, params: MembershipParams) -> Floats:
        return memberships(self.rows, centres, params, n_jobs=1)

    def random_rows(self, n_sets: int, n_clusters: int, rng: Generator) -> Floats:
        """Sets of rows drawn by weight, without repeats while distinct rows last."""
        keys = rng.exponential(size=(n_sets, len(self.rows))) / self.weights
        return self.rows[keys.argsort(axis=1)[:, np.arange(n_clusters) % len(self.rows)]]

    def kmeans_plusplus(
        self, n_sets: int, n_clusters: int, rng: Generator, noise_cost: float = math.inf
    ) -> Floats:
        """Sets of rows from greedy k-means++."""
        tiles, draws = self.sweep.tiles, rng.random((n_sets, n_clusters, _trials(n_clusters)))
        centres = np.empty((n_sets, n_clusters, self.rows.shape[1]))
        most_cost = noise_cost * tiles.scale**2

        def seed(first: int, stop: int) -> None:
            seed_centres(
                tiles.rows, tiles.weights, most_cost, draws[first:stop], centres[first:stop]
            )

        self.sweep.threads.split(seed, n_sets, self.sweep.work(draws.size))
        return centres / tiles.scale + tiles.origin

    def relocate(self, centre_sets: Floats, params: MembershipParams, rng: Generator) -> Floats:
        """In each set, move a centre that is little needed to a row that is badly served."""
        tiles, (n_sets, n_clusters, _) = self.sweep.tiles, centre_sets.shape
        # With many clusters the one badly served place is a small target, so it takes more draws.
        draws = rng.random((n_sets, max(_trials(n_clusters), n_clusters // 3)))
        cost_jitter = rng.lognormal(
            0, _MOST_JITTER * rng.random((n_sets, 1)) ** 2, (n_sets, n_clusters)
        )
        centres = (centre_sets - tiles.origin) * tiles.scale
        params = params._replace(noise_cost=params.noise_cost * tiles.scale**2)

        def move(first: int, stop: int) -> None:
            sets = slice(first, stop)
            relocate_centres(
                tiles.rows, tiles.weights, params, draws[sets], cost_jitter[sets], centres[sets]
            )

        self.sweep.threads.split(move, n_sets, self.sweep.work(cost_jitter.size))
        return centres / tiles.scale + tiles.origin


def _trials(n_clusters: int) -> int:
    return 2 + int(math.log(n_clusters))


def _merge_repeats(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    rows, weights = (rows, weights) if weights.all() else (rows[weights > 0], weights[weights > 0])
    # Sorting by one oblique projection is far quicker than sorting by every column.
    direction = np.sqrt(np.arange(rows.shape[1]) + np.pi)
    order = np.einsum("ij,j->i", rows - rows.min(axis=0), direction).argsort()
    rows = rows[order]
    firsts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
    return rows[firsts], np.add.reduceat(weights[order], firsts)


def draw_sample(
    sweep: Sweep, size: int, n_clusters: int, rng: Generator, threads: Threads
) -> Sample:
    """About `size` rows, or all of them if there are not many more.

    Against a rough clustering, rows are favoured where they lie far out or their cluster is small,
    so that a rare, distant group is not missed (a coreset: Bachem, Lucic and Krause 2017). Which
    rows are drawn does not depend on how the back end cuts them into chunks.
    """
    if sweep.n_rows <= 1.5 * size:
        return Sample(*_join(sweep.map_chunks(_take)), threads, is_whole=True)
    chosen = np.sort(rng.integers(sweep.n_rows, size=size // 3))
    pilot, _ = _join(sweep.map_chunks(partial(_take_chosen, chosen)))
    rough = Sample(pilot, np.ones(len(pilot)), threads, False).kmeans_plusplus(1, n_clusters, rng)
    (objective,), (weight_sum,), _ = sweep.totals(rough, NEARLY_HARD)
    by_cost = 0.3 * size / objective if objective > 0 else 0.0
    by_cluster = size * (
        0.5 / weight_sum.sum() + 0.2 / n_clusters / np.maximum(weight_sum, 1e-12 * weight_sum.sum())
    )
    draw = partial(_take_by_chance, rough[0], by_cost, by_cluster, int(rng.integers(2**63)))
    rows, weights = _join(sweep.map_chunks(draw))
    # Chance gives each rough cluster too many rows or too few. Its true weight is known.
    drawn = ArraySweep(rows, weights, threads).totals(rough, NEARLY_HARD).weight_sum[0]
    labels, _ = nearest(Chunk(rows, weights, 0), rough[0])
    return Sample(rows, weights * weight_sum[labels] / drawn[labels], threads, is_whole=False)


def _take(chunk: Chunk) -> tuple[Floats, Floats]:
    return chunk.X, chunk.all_weights()


def _take_chosen(chosen: NDArray[np.int64], chunk: Chunk) -> tuple[Floats, Floats]:
    first, stop = chosen.searchsorted([chunk.first_row, chunk.first_row + len(chunk.X)])
    return chunk.X[chosen[first:stop] - chunk.first_row], np.ones(stop - first)


def _take_by_chance(
    centres: Floats, by_cost: float, by_cluster: Floats, seed: int, chunk: Chunk
) -> tuple[Floats, Floats]:
    X, weights = _take(chunk)
    labels, least = nearest(chunk, centres)
    chance = weights * (by_cost * least + by_cluster[labels])
    taken = np.flatnonzero(chunk.uniform_draws(seed) < chance)
    return X[taken], weights[taken] / np.minimum(chance[taken], 1)


def _join(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    rows, weights = zip(*parts, strict=True)
    return np.ascontiguousarray(np.concatenate(rows, dtype=float)), np.concatenate(weights)
