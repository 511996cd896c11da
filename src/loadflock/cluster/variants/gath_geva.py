"""Gath-Geva clustering: each cluster has a shape, a volume and a share of its own.

Its distance is one over a Gaussian's weighted density. So memberships are the entropy form's, at a
temperature of m - 1, for the cost -log(share * density), and every step lowers that form's J.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.rows import Rows
from loadflock.cluster.kernels.precomputed import shares_from, weights_from
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import from_squares
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.sampling import Sample
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.sweep import ArraySweep, Totals
from loadflock.cluster.variants.gk import EllipsoidClustering
from loadflock.cluster.variants.neighbours import find_neighbours
from loadflock.cluster.variants.shapes import (
    Packing,
    ShapedProblem,
    ShapedSample,
    ShapedSweep,
    limit_spread,
    shaped_squares,
)

_PROBES = 600  # rows of the sample at which its density is measured
_ADDED_ROWS_BY_AXIS, _ADDED_SPREAD = 3.0, 0.5
_CLOSEST_SHARE = 0.03
_SPLIT_SHARE, _CLUMP_SHARE = 0.6, 0.05  # of relocations; and of the rows, at first


class Gaussians(NamedTuple):
    """A row's cost in cluster i is half its squared length under `factors[i]`, plus an offset."""

    centres: Floats
    factors: Floats
    shares: Floats
    offsets: Floats

    def costs(self, X: Floats, n_jobs: int | None = 1) -> Floats:
        """Return -log(share * density), less the least offset so that none is negative."""
        squared = shaped_squares(X, self.centres, self.factors, n_jobs)
        return squared / 2 + (self.offsets - self.offsets.min())


def tempered(m: float) -> MembershipParams:
    return MembershipParams(temperature=m - 1)


class GaussianPacking(Packing):
    """A packed cluster is its centre, the root of its whitened covariance, and its log share.

    Two priors keep a cluster off a few rows: each counts as having a few more rows, and some of
    those spread it as widely as the closest neighbours lie apart.
    """

    def __init__(self, sample: Sample, max_elongation: float) -> None:
        super().__init__(sample, max_elongation)
        whitened = (sample.rows - sample.rows[0]) @ self.whitening
        self.probes = np.arange(0, len(whitened), 1 + len(whitened) // _PROBES)
        gaps, self.neighbours = find_neighbours(whitened, whitened[self.probes], 2 * self.rank + 8)
        self.reaches = np.maximum(gaps[:, -1], 1e-6)
        # From the furthest neighbour, so that a few equal rows do not pass for a dense group.
        spacing = np.quantile(self.reaches, _CLOSEST_SHARE) * (2 / gaps.shape[1]) ** (1 / self.rank)
        row_weight = min(1.0, sample.weights.mean())  # so that tiny weights are not drowned
        self._added_rows = _ADDED_ROWS_BY_AXIS * (self.rank + 3) * row_weight
        self._added_weight, self._added_variance = (
            self.rank * row_weight,
            _ADDED_SPREAD * spacing**2 / self.rank,
        )

    def pack_step(self, centres: Floats, covariances: Floats, weight_sum: Floats) -> Floats:
        """Return the clusters that lower J most, given the rows' weighted moments."""
        scatter = self.whitening.T @ covariances @ self.whitening * weight_sum[..., None, None]
        scatter += self._added_weight * self._added_variance * np.eye(self.rank)
        variances, axes = np.linalg.eigh(
            scatter / (weight_sum + self._added_weight)[..., None, None]
        )
        deviations = np.sqrt(limit_spread(variances, self.most_ratio))
        roots = (axes * deviations[..., None, :]) @ axes.swapaxes(-1, -2)
        counts = weight_sum + self._added_rows
        return self.packed(centres, roots, np.log(counts / counts.sum(axis=-1, keepdims=True)))

    def cost_of_smallness(self, weight_sum: Floats) -> Floats:
        """Return what is added to J, for the search to shun clusters of very few rows."""
        fewest = np.minimum(self._added_rows, weight_sum.mean(axis=-1, keepdims=True) / 3)
        return 3 * (self.rank + 1) * (fewest - weight_sum).clip(0).sum(axis=-1)

    def packed(self, centres: Floats, roots: Floats, log_shares: Floats) -> Floats:
        rest = np.concatenate(
            [roots.reshape(*centres.shape[:-1], -1), log_shares[..., None]], axis=-1
        )
        return np.concatenate([centres, rest * self.length], axis=-1)

    def start(self, centres: Floats, as_balls: bool = True) -> Floats:
        roots = super().start(centres, as_balls)[..., self.width :] / self.length
        variances, axes = np.linalg.eigh(roots.reshape(*centres.shape[:-1], self.rank, self.rank))
        roots = (axes * np.sqrt(np.abs(variances))[..., None, :]) @ axes.swapaxes(-1, -2)
        n_clusters = centres.shape[-2]
        return self.packed(
            centres, roots / n_clusters, np.full(centres.shape[:-1], -math.log(n_clusters))
        )

    def gaussians(self, packed: Floats) -> tuple[Gaussians, Floats]:
        """Return the clusters, and what the priors add to each set's J."""
        rest = packed[..., self.width :] / self.length
        deviations, axes = np.linalg.eigh(
            rest[..., :-1].reshape(*packed.shape[:-1], self.rank, self.rank)
        )
        variances = limit_spread(np.maximum(deviations**2, 1e-18), self.most_ratio)
        factors = (self.whitening @ axes / np.sqrt(variances)[..., None, :]).swapaxes(-1, -2)
        log_shares = rest[..., -1] - np.logaddexp.reduce(rest[..., -1], axis=-1, keepdims=True)
        log_volumes = np.log(variances).sum(axis=-1) / 2
        spread = log_volumes + (self._added_variance / variances).sum(axis=-1) / 2
        priors = self._added_weight * spread - self._added_rows * log_shares
        offsets = (
            log_volumes - log_shares + self.rank * math.log(self.length * math.sqrt(2 * math.pi))
        )
        return Gaussians(
            packed[..., : self.width], factors, np.exp(log_shares), offsets
        ), priors.sum(axis=-1)


class GaussianSweep(ShapedSweep):
    """The search judges J by ratios, so it is given as a variance: see `as_variance`."""

    _packing: GaussianPacking

    def __init__(self, plain: ArraySweep, packing: GaussianPacking) -> None:
        super().__init__(plain, packing)
        self._weight = plain.n_rows if plain.weights is None else float(plain.weights.sum())
        self._whole = 2 * math.pi * math.e * packing.length**2  # for one Gaussian round all rows

    def totals(self, packed: Floats, params: MembershipParams) -> Totals:
        gaussians, priors = self._packing.gaussians(packed)
        least = gaussians.offsets.min(axis=-1)
        quadrics = self.quadrics(gaussians.centres, gaussians.factors) / (
            2 * self._plain.tiles.scale**2
        )
        quadrics[..., 0] += gaussians.offsets - least[:, None]
        objective, weight_sum, centres, covariances = self.moments(quadrics, tempered(params.m))
        stepped = self._packing.pack_step(centres, covariances, weight_sum)
        priors += self._packing.cost_of_smallness(weight_sum)
        objective = self.as_variance(objective + least * self._weight + priors)
        return Totals(objective, weight_sum, (stepped - packed) * weight_sum[..., None])

    def as_variance(self, objective: Floats) -> Floats:
        """Return the sum of squares of a round Gaussian with this J; linear past all the rows'."""
        log_ratio = 2 * objective / (self._weight * self._packing.rank) - math.log(self._whole)
        ratio = np.exp(np.minimum(log_ratio, 0)) + np.maximum(log_ratio, 0)
        return ratio * self._weight * self._whole

    def from_variance(self, squares: Any) -> Any:
        ratio = squares / (self._weight * self._whole)
        log_ratio = np.log(np.minimum(ratio, 1)) + np.maximum(ratio - 1, 0)
        return (log_ratio + math.log(self._whole)) * self._weight * self._packing.rank / 2


class GaussianSample(ShapedSample):
    _packing: GaussianPacking

    def memberships(self, centres: Floats, params: MembershipParams) -> Floats:
        return shares_from(self._packing.gaussians(centres)[0].costs(self.rows), tempered(params.m))

    def relocate(
        self, centre_sets: Floats, params: MembershipParams, rng: Generator, most: int | None = None
    ) -> Floats:
        """Move a cluster that is little needed: to split another, or to an unexplained clump."""
        packing, moved = self._packing, centre_sets.copy()
        every, _ = packing.gaussians(centre_sets)
        for packed, *fields in zip(moved, *every, strict=True):
            gaussians = Gaussians(*fields)
            costs = gaussians.costs(self.rows[packing.probes])
            shares = shares_from(costs, tempered(2.0))
            losses = self.weights[packing.probes] @ -np.log1p(-np.minimum(shares, 1 - 1e-9))
            cluster = int(np.argmin(losses * rng.lognormal(0, 1.5, len(losses))))
            others = np.delete(np.arange(len(packed)), cluster)
            if rng.random() < _SPLIT_SHARE:
                pair = [rng.choice(others), cluster]
                packed[pair] = self._halves(packed[pair[0]], gaussians.factors[pair[0]], rng)
            else:
                packed[cluster] = self._at_clump(-logsumexp(-costs[:, others], axis=1), rng)
        return moved

    def _halves(self, packed: Floats, factor: Floats, rng: Generator) -> Floats:
        """Cut a cluster in two, most often across its longest axis."""
        axis = np.linalg.pinv(factor)[:, -min(rng.geometric(0.7), len(factor))]
        halves = np.tile(packed, (2, 1))
        halves[:, : len(axis)] += np.outer([-0.9, 0.9], axis)
        halves[:, len(axis) : -1] *= 0.7
        return halves

    def _at_clump(self, costs: Floats, rng: Generator) -> Floats:
        """Return a small cluster on rows that lie denser than their costs say."""
        packing = self._packing
        near_weights = self.weights[packing.neighbours].sum(axis=1)
        surprise = np.log(near_weights) - packing.rank * np.log(packing.reaches) + costs
        noise = rng.gumbel(size=len(costs)) * rng.random()
        probe = np.argmax(surprise / max(surprise.std(), 1e-9) + noise)
        centre = self.rows[packing.neighbours[probe]].mean(axis=0)
        root = np.eye(packing.rank) * packing.reaches[probe] * 1.5 / math.sqrt(packing.rank)
        return packing.packed(centre, root, np.array(math.log(_CLUMP_SHARE)))


class GaussianProblem(ShapedProblem):
    packing_type, sweep_type, sample_type = GaussianPacking, GaussianSweep, GaussianSample

    def first_uncollapsed(self, candidates: list[MembershipParams]) -> int:
        """Start with the softest: a trial from a start or two would misjudge tight clusters."""
        return 0


class GathGeva(EllipsoidClustering):
    """Fuzzy maximum likelihood estimation (Gath and Geva 1989), for clusters of unlike sizes.

    Each cluster has a covariance and a share of the rows. Its distance is one over its share times
    its Gaussian density, as in MATLAB's "fmle". Means, covariances and shares are weighted by the
    memberships, so that each step lowers J; at m = 2, J is minus a Gaussian mixture's log
    likelihood. Weak priors keep a cluster from collapsing onto a few rows.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        "auto" is 2, unless clusters merge there.
    max_elongation, init
        As in `GustafsonKessel`.
    swarm, max_iter, tol, random_state, n_jobs
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    covariances_ : ndarray of shape (n_clusters, n_features, n_features)
    priors_ : ndarray of shape (n_clusters,)
        The clusters' shares of the rows.
    norm_factors_ : ndarray of shape (n_clusters, rank, n_features)
        `transform` gives Mahalanobis distances: the length of `norm_factors_[i] @ (x - centre)`.
    cluster_centers_, labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`. J may be negative.

    Examples
    --------
    >>> import numpy as np
    >>> from loadflock import GathGeva
    >>> rows = np.random.default_rng(0).normal(size=(1100, 2))
    >>> rows[1000:] = rows[1000:] / 20 + [2, 0]
    >>> GathGeva(2, random_state=0).fit(rows).priors_.round(1)
    array([0.9, 0.1])
    """

    _problem_type = GaussianProblem

    def _usual_swarm(self) -> Swarm:
        """A blend of two particles loses their tight clusters, so they do not pull each other."""
        return super()._usual_swarm().changed({"c2": 0.0, "stall_rounds": 9})

    def _m_candidates(self, problem: Problem) -> list[float]:
        return [2.0, 1.5, 1.25, 1.1]

    def _unpack(self, problem: Any, solution: Solution) -> Solution:
        self._gaussians, self._priors_cost = problem.packing.gaussians(solution.centres)
        (weight_sum,) = problem.sweep.totals(solution.centres[None], self._params).weight_sum
        self._priors_cost += problem.packing.cost_of_smallness(weight_sum)
        centres, self.norm_factors_, self.priors_, _ = self._gaussians
        roots = np.linalg.pinv(self.norm_factors_)
        self.covariances_ = roots @ roots.swapaxes(1, 2)
        objective, history = map(
            problem.sweep.from_variance, (solution.objective, solution.history)
        )
        if hasattr(self, "swarm_history_"):
            self.swarm_history_ = problem.sweep.from_variance(self.swarm_history_)
        return solution._replace(centres=centres, objective=float(objective), history=history)

    def _score_rows(self, rows: Any, content: Content) -> Any:
        if content == Content.DISTANCES:
            return super()._score_rows(rows, content)
        return from_squares(self._gaussians.costs(rows.X, self.n_jobs), tempered(self.m_), content)

    def _objective(self, rows: Rows, sample_weight: ArrayLike | None) -> float:
        costs = self._score_rows(rows, Content.SQUARES)
        weights = checks.checked_weights(sample_weight, len(costs))
        offset = self._gaussians.offsets.min() * (len(costs) if weights is None else weights.sum())
        return float(
            weights_from(costs, weights, tempered(self.m_))[0] + offset + self._priors_cost
        )
