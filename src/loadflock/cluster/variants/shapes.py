"""Clusters with shapes of their own, as a sweep, so that the descent and the swarm serve them too.

A Gustafson-Kessel step moves a cluster's centre and covariance to weighted means over the rows,
just as a plain step moves the centre. So the two are packed into one long "centre". The covariance
is held in whitened axes, where the limit on elongation does not depend on the columns' units.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from loadflock.arrays import Floats
from loadflock.cluster.kernels.feature_maps import add_moments, measure_shaped
from loadflock.cluster.kernels.precomputed import shares_from
from loadflock.cluster.kernels.tiles import Matrix
from loadflock.cluster.memberships import refuse_unscorable
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem
from loadflock.cluster.sampling import Sample
from loadflock.cluster.survey import Box, as_rows
from loadflock.cluster.sweep import ArraySweep, Sweep, Totals
from loadflock.cluster.threads import Threads

_FLAT = 1e-8  # an eigenvalue of the correlations below which columns only repeat each other
_MOST_STRIPES = 32


def shaped_squares(X: Floats, centres: Floats, factors: Floats, n_jobs: int | None = 1) -> Floats:
    """Return squared distances, (rows, k). Cluster i takes a gap g's length as factors[i] @ g's."""
    X, squared = as_rows(X), np.empty((len(X), len(centres)))
    if len(X):
        given = (
            Matrix.of(X),
            np.array(centres, float, order="C"),
            np.array(factors, order="C"),
            squared,
        )
        threads = Threads(n_jobs)
        threads.over_rows(partial(measure_shaped, *given), len(X), factors.size)
        if not np.isfinite(squared.max()):
            refuse_unscorable(X, centres)
    return squared


def limit_spread(variances: Floats, most_ratio: float) -> Floats:
    """Clip each list of variances to the range [t, t * most_ratio] that keeps J lowest.

    That t balances what is added below against what is cut above (Fritz, Garcia-Escudero and
    Mayo-Iscar 2013). Being the exact optimum, it leaves J falling at every step.
    """
    variances = np.maximum(np.abs(variances), 1e-100)  # a leap or a particle may overshoot zero
    too_wide = variances.max(axis=-1) > most_ratio * variances.min(axis=-1)
    if not too_wide.any():
        return variances
    low, high = variances[too_wide][:, None], variances[too_wide][:, None] / most_ratio
    knots = np.concatenate([low, high], axis=2).swapaxes(1, 2)
    excess = ((knots - low).clip(0) - (high - knots).clip(0)).sum(axis=2, keepdims=True)
    below = np.where(excess <= 0, knots, 0).max(axis=1, keepdims=True)
    raised, cut = low <= below, high > below
    floor = (low * raised + high * cut).sum(axis=2) / (raised.sum(axis=2) + cut.sum(axis=2))
    variances[too_wide] = variances[too_wide].clip(floor, floor * most_ratio)
    return variances


class Packing:
    """Between centres with covariances, and the vectors that the descent and the swarm move."""

    def __init__(self, sample: Sample, max_elongation: float) -> None:
        self.width, self.most_ratio = sample.rows.shape[1], max_elongation**2
        shares, varies = sample.weights / sample.weights.sum(), np.ptp(sample.rows, axis=0) > 0
        gaps = (sample.rows - shares @ sample.rows)[:, varies]
        spreads = np.sqrt(shares @ gaps**2)
        variances, axes = np.linalg.eigh((gaps.T * shares) @ gaps / spreads / spreads[:, None])
        real = variances > _FLAT
        self.rank = max(1, int(real.sum()))
        self.whitening, self.length = np.eye(self.width, self.rank), 1.0
        if real.any():
            # The length that keeps volumes, so that J is in the data's units.
            self.length = math.exp(np.log(spreads).mean() + np.log(variances[real]).mean() / 2)
            self.whitening[:] = 0
            self.whitening[varies] = axes[:, real] / np.sqrt(variances[real]) / spreads[:, None]

    def pack(self, centres: Floats, covariances: Floats) -> Floats:
        whitened = self.whitening.T @ covariances @ self.whitening * self.length
        return np.concatenate([centres, whitened.reshape(*centres.shape[:-1], -1)], axis=-1)

    def start(self, centres: Floats, as_balls: bool = True) -> Floats:
        """Clusters that are round in the data's units, or else shaped like all the data."""
        shape = self.whitening.T @ self.whitening if as_balls else np.eye(self.rank)
        flat = shape.ravel() * (self.length / np.linalg.norm(shape, 2))
        return np.concatenate([centres, np.tile(flat, (*centres.shape[:-1], 1))], axis=-1)

    def unpack(self, packed: Floats) -> tuple[Floats, Floats]:
        """Centres, and factors F of each cluster's norm matrix F'F, whose determinant is 1."""
        shapes = packed[..., self.width :].reshape(*packed.shape[:-1], self.rank, self.rank)
        variances, axes = np.linalg.eigh(shapes)
        logs = np.log(limit_spread(variances, self.most_ratio))
        stretch = np.exp((logs.mean(axis=-1, keepdims=True) - logs) / 2) * self.length
        factors = (self.whitening @ axes * stretch[..., None, :]).swapaxes(-1, -2)
        return packed[..., : self.width], factors


class ShapedSweep(Sweep):
    """Passes over tiled float64 rows, for packed centres."""

    def __init__(self, plain: ArraySweep, packing: Packing) -> None:
        self._plain, self._packing, self.n_rows = plain, packing, plain.n_rows
        low, high, middle, _ = plain.box
        free = np.full(packing.start(middle[None]).size - len(middle), np.finfo(np.float32).max)
        self.box = Box(np.r_[low, -free], np.r_[high, free], np.r_[middle, 0 * free])
        self._lower = np.tril_indices(packing.width)

    def totals(self, packed: Floats, params: MembershipParams) -> Totals:
        quadrics = self.quadrics(*self._packing.unpack(packed))
        objective, weight_sum, centres, covariances = self.moments(quadrics, params)
        step = self._packing.pack(centres, covariances) - packed
        return Totals(
            objective / self._plain.tiles.scale**2, weight_sum, step * weight_sum[..., None]
        )

    def moments(self, quadrics: Floats, params: MembershipParams) -> tuple[Floats, ...]:
        """Return J, and each cluster's weight sum, weighted mean and weighted covariance."""
        tiles, width, (first, second) = self._plain.tiles, self._packing.width, self._lower
        objective, sums = self._add_up(quadrics, params)
        means = sums / np.maximum(sums[..., :1], 1e-300)
        middles, squares = means[..., 1 : width + 1], np.empty((*sums.shape[:-1], width, width))
        squares[..., first, second] = squares[..., second, first] = means[..., width + 1 :]
        covariances = (squares - middles[..., None] * middles[..., None, :]) / tiles.scale**2
        centres = middles / tiles.scale + tiles.origin
        return objective * tiles.weight_unit, sums[..., 0] * tiles.weight_unit, centres, covariances

    def quadrics(self, centres: Floats, factors: Floats) -> Floats:
        """(x - c)' A (x - c) in tile units, as coefficients of 1, x and the products of x."""
        tiles, (first, second) = self._plain.tiles, self._lower
        moved, norms = (centres - tiles.origin) * tiles.scale, factors.swapaxes(-1, -2) @ factors
        linear = (norms @ moved[..., None])[..., 0]
        constant = (linear * moved).sum(axis=-1, keepdims=True)
        products = norms[..., first, second] * (1 + (first != second))
        return np.ascontiguousarray(np.concatenate([constant, -2 * linear, products], axis=-1))

    def _add_up(self, quadrics: Floats, params: MembershipParams) -> tuple[Floats, Floats]:
        plain, work = self._plain, self.n_rows * (quadrics.size + 10 * quadrics[..., 0].size)
        n_stripes = min(plain.n_stripes(quadrics[..., 0].size * plain.n_features), _MOST_STRIPES)
        objective, sums = (
            np.zeros((n_stripes, len(quadrics))),
            np.zeros((n_stripes, *quadrics.shape)),
        )
        sweep = partial(add_moments, plain.tiles, quadrics, params.scaled(1), objective, sums)
        plain.threads.split(sweep, n_stripes, work)
        return objective.sum(axis=0), sums.sum(axis=0)


class ShapedSample(Sample):
    """Centres are placed as they are for round clusters, and then given shapes."""

    sweep: Any

    def __init__(self, plain: Sample, packing: Packing, sweep: ShapedSweep) -> None:
        self._plain, self._packing = plain, packing
        self.rows, self.weights, self.is_whole = plain.rows, plain.weights, plain.is_whole
        self.may_grow = False
        self.sweep = sweep

    def sweep_for(self, params: MembershipParams) -> Any:
        return self.sweep

    def random_rows(self, n_sets: int, n_clusters: int, rng: Generator) -> Floats:
        return self._packing.start(self._plain.random_rows(n_sets, n_clusters, rng))

    def kmeans_plusplus(
        self, n_sets: int, n_clusters: int, rng: Generator, noise_cost: float = math.inf
    ) -> Floats:
        """Round starts find far-apart groups; the others find long ones that lie side by side."""
        packed = self._packing.start(self._plain.kmeans_plusplus(n_sets, n_clusters, rng))
        anywhere = self._plain.random_rows(n_sets // 2, n_clusters, rng)
        packed[1::2] = self._packing.start(anywhere, as_balls=False)
        return packed

    def relocate(
        self, centre_sets: Floats, params: MembershipParams, rng: Generator, most: int | None = None
    ) -> Floats:
        """Move one centre of each set, which takes its set's mean shape."""
        width = self._packing.width
        before = np.ascontiguousarray(centre_sets[..., :width])
        after = self._plain.relocate(before, params, rng, most=1)
        moved = np.arange(len(before)), np.abs(after - before).sum(axis=2).argmax(axis=1)
        packed = centre_sets.copy()
        packed[moved] = np.c_[after[moved], centre_sets[..., width:].mean(axis=1)]
        return packed

    def memberships(self, centres: Floats, params: MembershipParams) -> Floats:
        return shares_from(shaped_squares(self.rows, *self._packing.unpack(centres)), params)


class ShapedProblem(Problem):
    sweep: Any
    packing_type: Any = Packing
    sweep_type: Any = ShapedSweep
    sample_type: Any = ShapedSample

    def __init__(self, plain: Problem, max_elongation: float) -> None:
        self.packing = packing = self.packing_type(plain.sample, max_elongation)
        on_sample = self.sweep_type(plain.sample.sweep, packing)
        # Where the sample is whole, repeated rows then give the very bits that weights do.
        sweep = on_sample if plain.sample.is_whole else self.sweep_type(plain.sweep, packing)
        super().__init__(sweep, plain.n_clusters, None, plain.rng, plain.threads)
        self.sample = self.sample_type(plain.sample, packing, on_sample)
