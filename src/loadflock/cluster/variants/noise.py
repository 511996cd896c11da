"""Fuzzy c-means with a noise cluster."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.descent import descend
from loadflock.cluster.memberships import distances
from loadflock.cluster.minibatch import MiniBatchClustering
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.sampling import Sample
from loadflock.cluster.swarm.settings import Swarm

# Three times the distance within which three rows in four lie: five standard deviations for a
# Gaussian cluster in the plane, and unmoved by outliers until they are a quarter of the rows.
_FENCE, _QUANTILE = 3.0, 0.75
_MOST_ROUNDS = 8
_WIDENINGS, _FEWEST_IN_GROUP = (2, 4, 8, 16), 15


class NoiseFuzzyCMeans(SwarmClustering, MiniBatchClustering):
    """Fuzzy c-means with a noise cluster (Dave 1991), which outliers cannot pull about.

    One more cluster lies at `noise_distance` from every row. A row that is further than that from
    all centres belongs mostly to it, and has the label -1.

    Parameters
    ----------
    n_clusters : int, default=8
        Not counting the noise cluster.
    m : float or "auto", default="auto"
    noise_distance : float or "auto", default="auto"
        In the units of `X`. "auto" is three times the distance from their centres within which
        three rows in four lie, or further if that would shut out a compact group.
    init : array of shape (n_clusters, n_features) or None, default=None
        Where to start, in place of the swarm's search.
    swarm, max_iter, tol, random_state, n_jobs, device
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    noise_distance_ : float
    cluster_centers_, labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`. What a row of `predict_proba` lacks of 1 is its share in the noise.

    Examples
    --------
    >>> rows = [[0], [1], [2], [10], [11], [12]] * 5 + [[900]]
    >>> NoiseFuzzyCMeans(2, random_state=0).fit(rows).predict([[1], [11], [900]])
    array([ 0,  1, -1], dtype=int32)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        noise_distance: float | str = "auto",
        init: ArrayLike | None = None,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.noise_distance = noise_distance
        self.init = init
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.check_above("noise_distance", self.noise_distance, 0)

    def _base_params(self, problem: Problem) -> MembershipParams:
        is_auto = self.noise_distance == "auto"
        distance = _fence(problem) if is_auto else float(self.noise_distance)
        return MembershipParams(noise_cost=distance * distance)

    @property
    def noise_distance_(self) -> float:
        return math.sqrt(self._params.noise_cost)


def _fence(problem: Problem) -> float:
    sample, n_clusters = problem.sample, min(problem.n_clusters, len(problem.sample.weights))
    cost, centres = _close_in(sample, n_clusters, problem.rng)
    for widening in _WIDENINGS:
        if (_least_squares(sample, centres) > cost).sum() < _FEWEST_IN_GROUP:
            break
        wider = _rough_fit(sample, centres[None], widening**2 * cost, problem.rng)
        if needed := _cost_of_wide_groups(sample, wider, cost, widening**2 * cost):
            cost, centres = needed, wider
    return math.sqrt(cost)


def _close_in(sample: Sample, n_clusters: int, rng: Generator) -> tuple[float, Floats]:
    """From a fence round all the rows. Each fit ignores what the last one left outside."""
    middle = _middle(sample)
    cost = _fence_cost(_least_squares(sample, middle[None]), sample.weights) or 1.0
    kept = np.empty((0, n_clusters, len(middle)))
    for _ in range(_MOST_ROUNDS):
        kept = _rough_fit(sample, kept, cost, rng)[None]
        closer = _fence_cost(_least_squares(sample, kept[0]), sample.weights, 1e-12 * cost)
        before, cost = cost, min(cost, closer or cost)
        if cost > 0.8 * before:
            break
    return cost, kept[0]


def _rough_fit(sample: Sample, kept: Floats, cost: float, rng: Generator) -> Floats:
    starts = np.concatenate([kept, sample.kmeans_plusplus(3, kept.shape[1], rng, cost)])
    params = MembershipParams(1.05, cost)
    rough = descend(sample.sweep_for(params), starts, params, max_passes=8, tol=1e-2)
    return rough.stepped[rough.objective.argmin()]


def _cost_of_wide_groups(sample: Sample, centres: Floats, cost: float, trial: float) -> float:
    """A fence set by big, tight groups shuts out a small, wide one. This one would let it in.

    It is 0 unless each wide cluster is a real group: scattered outliers fill whatever room they
    are given, out to the next centre or to the `trial` fence.
    """
    squared = distances(sample.rows, centres, n_jobs=1) ** 2
    least, labels = squared.min(axis=1), squared.argmin(axis=1)
    rooms = cdist(centres, centres, "sqeuclidean") + np.diag(np.full(len(centres), trial))
    needed = 0.0
    for cluster, room in enumerate(rooms.min(axis=1)):
        members = (labels == cluster) & (least < trial)
        own = _fence_cost(least[members], sample.weights[members])
        if own > _WIDENINGS[0] * cost:
            if own > room or members.sum() < _FEWEST_IN_GROUP:
                return 0.0
            needed = max(needed, own)
    return needed


def _middle(sample: Sample) -> Floats:
    """Each column's median, which in sparse rows is all but always 0."""
    if issparse(sample.rows):
        return np.zeros(sample.rows.shape[1])
    return _quantile(sample.rows, sample.weights, 0.5)


def _least_squares(sample: Sample, centres: Floats) -> Floats:
    return distances(sample.rows, centres, n_jobs=1).min(axis=1) ** 2


def _fence_cost(squared: Floats, weights: Floats, negligible: float = 0.0) -> float:
    """Rows that lie on a centre say nothing of how wide clusters are. 0 if all of them do."""
    off = squared > negligible
    return _FENCE**2 * float(_quantile(squared[off], weights[off], _QUANTILE)) if off.any() else 0.0


def _quantile(values: Floats, weights: Floats, share: float) -> Floats:
    return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")
