"""A small weighted stand-in for all rows, on which starts are drawn and the swarm searches."""

import math
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from loadflock.arrays import Floats, Indices
from loadflock.cluster.distinct import merge_repeats
from loadflock.cluster.kernels.scoring import RANDOM_BITS, Content, Lottery, random_bits
from loadflock.cluster.kernels.seeding import Placements, place_centres
from loadflock.cluster.memberships import nearest, score
from loadflock.cluster.params import MembershipParams, on_unit_sphere
from loadflock.cluster.survey import Box
from loadflock.cluster.sweep import ArraySweep, Draw, Sweep
from loadflock.cluster.threads import Threads

# Relocation jitters its costs by up to this many log units, so it tries more than the cheapest.
_MOST_JITTER = 1.5
_MOST_LATER_TRIALS = 48
# float32 serves if the rows would fill this share of their range at their closer spacings, and if
# no weight, temperature or noise cost is this small a share of the largest.
_LEAST_FILL, _LEAST_SINGLE_SHARE, _MOST_SINGLE_M = 1e-3, 1e-12, 5.0
_FEWEST_SINGLE_VALUES = 5000
_OVERDRAW = 2.0  # a lottery draws this many times too many, in case the pilot misleads


def default_size(n_clusters: int) -> int:
    return max(3000, 60 * n_clusters)


class Sample:
    """Distinct rows, with weights that make their J an unbiased estimate of all rows' J.

    Rows are put in an order that depends on their values alone. So, for data that is its own
    sample, neither shuffling it nor giving repeats as weights changes a fit.
    """

    may_grow = True  # a larger one can be drawn from the same rows

    def __init__(
        self,
        rows: Floats,
        weights: Floats,
        threads: Threads,
        is_whole: bool,
        box: Box | None = None,
    ) -> None:
        numbers, self.weights, self._keys = merge_repeats(rows, weights)
        self.rows, self.is_whole = rows[numbers], is_whole
        self._open = partial(
            ArraySweep, self.rows, self.weights, threads, has_gaps=bool(np.isnan(rows).any())
        )
        self.sweep = self._open(box, dtype=float)

    def sweep_for(self, params: MembershipParams) -> ArraySweep:
        """Return the quickest sweep that can rank centres under `params`."""
        return self._quickest(params)

    def _quickest(self, params: MembershipParams) -> ArraySweep:
        if self._in_float32 is None:
            return self.sweep
        m, noise_cost, temperature, _ = params.scaled(self._in_float32.tiles.scale)
        is_held = m <= _MOST_SINGLE_M and min(noise_cost, temperature or 1) > _LEAST_SINGLE_SHARE
        return self._in_float32 if is_held else self.sweep

    @cached_property
    def _in_float32(self) -> ArraySweep | None:
        """Passes take half the time, unless rounding would hide tight clusters or light rows."""
        gaps, box = np.diff(self._keys), self.sweep.box
        # On few rows it would save less than it takes to compile.
        if len(gaps) < 4 or self.rows.size < _FEWEST_SINGLE_VALUES:
            return None
        if self.weights.min() < _LEAST_SINGLE_SHARE * self.weights.max():
            return None
        if np.partition(gaps, len(gaps) // 4)[len(gaps) // 4] * len(gaps) < _LEAST_FILL * box.reach:
            return None
        return self._open(box, dtype=np.float32)

    def memberships(self, centres: Floats, params: MembershipParams) -> Floats:
        centres = on_unit_sphere(centres) if params.on_sphere else centres
        return score(self.rows, centres, params, Content.MEMBERSHIPS, 1, self.sweep.has_gaps)

    def random_rows(self, n_sets: int, n_clusters: int, rng: Generator) -> Floats:
        """Return sets of rows drawn by weight, without repeats while distinct rows last."""
        keys = rng.exponential(size=(n_sets, len(self.rows))) / self.weights
        drawn = self.rows[keys.argsort(axis=1)[:, np.arange(n_clusters) % len(self.rows)]]
        return np.where(np.isnan(drawn), self.sweep.box.middle, drawn)

    def kmeans_plusplus(
        self, n_sets: int, n_clusters: int, rng: Generator, noise_cost: float = math.inf
    ) -> Floats:
        """Return sets of rows from greedy k-means++."""
        centres = np.zeros((n_sets, n_clusters, self.rows.shape[1]))
        draws = rng.random((n_sets, n_clusters * (trials := _trials(n_clusters))))
        placements = Placements(centres, draws, 1, trials, n_clusters, np.empty((0, 0)))
        return self._place(placements, MembershipParams(noise_cost=noise_cost))

    def relocate(
        self, centre_sets: Floats, params: MembershipParams, rng: Generator, most: int | None = None
    ) -> Floats:
        """In each set, move up to `most` centres that are little needed to badly served rows."""
        n_sets, n_clusters, _ = centre_sets.shape
        # With many clusters the one badly served place is a small target, so it takes more draws.
        first_trials, most = max(_trials(n_clusters), n_clusters // 3), most or 1 + n_clusters // 12
        later_trials = min(first_trials, _MOST_LATER_TRIALS)
        draws = rng.random((n_sets, first_trials + most * later_trials))
        spreads = _MOST_JITTER * rng.random((n_sets, 1)) ** 2
        jitter = np.exp(spreads * rng.standard_normal((n_sets, n_clusters)))
        return self._place(
            Placements(centre_sets, draws, first_trials, later_trials, most, jitter), params
        )

    def _place(self, placements: Placements, params: MembershipParams) -> Floats:
        sweep = self._quickest(params)
        tiles, (n_sets, n_clusters, _) = sweep.tiles, placements.centres.shape
        placements = placements._replace(centres=(placements.centres - tiles.origin) * tiles.scale)
        place = partial(place_centres, tiles, params.scaled(tiles.scale), placements)
        sweep.threads.share(
            place, n_sets, sweep.work(n_sets * n_clusters + placements.draws.size // 2)
        )
        return placements.centres / tiles.scale + tiles.origin


def _trials(n_clusters: int) -> int:
    return 2 + int(math.log(n_clusters))


def uniform_draws(numbers: Indices, seed: int) -> Floats:
    """Return the number from 0 to 1 that each row held in the lottery with this seed."""
    return random_bits((numbers + seed).astype(np.uint64)) / 2.0**RANDOM_BITS


def draw_sample(
    sweep: Sweep, size: int, n_clusters: int, rng: Generator, threads: Threads
) -> Sample:
    """Draw about `size` rows, or all of them if there are not many more.

    Against a rough clustering of a pilot, rows are favoured where they lie far out or their cluster
    is small, so that a rare, distant group is not missed (a coreset: Bachem et al. 2017).
    The pilot guesses the chances, so that one pass is usually enough.
    """
    if sweep.n_rows <= 1.5 * size:
        sweep.box.checked()  # names any value that cannot be used
        return Sample(*sweep.take(np.arange(sweep.n_rows)), threads, is_whole=True)
    centres, weights, cost = _pilot(sweep, size // 3, n_clusters, rng, threads)
    seed = int(rng.integers(2**62))
    used = Lottery(centres, *_rates(_OVERDRAW * size, weights, cost), seed)
    draw = sweep.draw(used)
    due = Lottery(centres, *_rates(size, draw.cluster_weights, draw.cost), seed)
    if due.by_cost > 2 * used.by_cost or (due.by_cluster > 2 * used.by_cluster).any():
        used, draw = due, sweep.draw(due)
    return Sample(*_thinned(draw, used, due), threads, False, sweep.box)


def _pilot(
    sweep: Sweep, size: int, n_clusters: int, rng: Generator, threads: Threads
) -> tuple[Floats, Floats, float]:
    """Return rough centres, with estimates of their clusters' weights and of their cost."""
    rows, weights = sweep.take(np.sort(rng.integers(sweep.n_rows, size=size)))
    # The survey names a value that cannot be used, and knows of columns that the pilot lacks.
    box = None if np.isfinite(rows).all() else sweep.box
    (centres,) = Sample(rows, np.ones(size), threads, False, box).kmeans_plusplus(
        1, n_clusters, rng
    )
    labels, least = nearest(rows, centres)
    weights = (weights if weights.any() else np.ones(size)) * (sweep.n_rows / size)
    return centres, np.bincount(labels, weights, n_clusters).astype(float), float(weights @ least)


def _rates(size: float, cluster_weights: Floats, cost: float) -> tuple[float, Floats]:
    """Three tenths of the rows are drawn by cost, half by weight and a fifth evenly by cluster."""
    total = cluster_weights.sum()
    evenly = 0.2 / len(cluster_weights) / np.where(cluster_weights > 0, cluster_weights, np.inf)
    return 0.3 * size / cost if cost > 0 else 0.0, size * (0.5 / total + evenly)


def _thinned(draw: Draw, used: Lottery, due: Lottery) -> tuple[Floats, Floats]:
    """Return the rows that both lotteries would draw, weighted to stand for all."""
    labels, least = nearest(draw.rows, used.centres)
    rates = (each.by_cost * least + each.by_cluster[labels] for each in (used, due))
    chance = np.minimum(draw.weights * np.minimum(*rates), 1)
    kept = uniform_draws(draw.numbers, used.seed) < chance
    labels, weights = labels[kept], draw.weights[kept] / chance[kept]
    # Chance gives each rough cluster too many rows or too few. Its true weight is known.
    return draw.rows[kept], weights * draw.cluster_weights[labels] / np.bincount(labels, weights)[
        labels
    ]
