"""Entropy-regularised fuzzy c-means."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loadflock.cluster.fuzzifier import rough_centres
from loadflock.cluster.memberships import nearest_centres
from loadflock.cluster.minibatch import MiniBatchClustering
from loadflock.cluster.problem import Problem
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.swarm.settings import Swarm

_COOLING = (*(0.7**rung for rung in range(8)), 1e-2, 1e-3, 1e-6)


class EntropyFuzzyCMeans(SwarmClustering, MiniBatchClustering):
    """Entropy-regularised fuzzy c-means (Miyamoto and Mukaidono 1997).

    It minimises J, the sum of w (u d + temperature u ln u) with d the squared distance. Memberships
    are the softmax of -d / temperature, so they fade to nothing far from a centre.

    Parameters
    ----------
    n_clusters : int, default=8
    temperature : float or "auto", default="auto"
        In squared units of `X`. All centres merge once it reaches twice the largest variance.
        "auto" starts where memberships would be the chances of Gaussian clusters as wide as those
        found, and cools until no centres merge and memberships tell clusters apart.
    init : array of shape (n_clusters, n_features) or None, default=None
        Where to start, in place of the swarm's search.
    swarm, max_iter, tol, random_state, n_jobs, device
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    temperature_ : float
    cluster_centers_, labels_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`. J may be negative.

    Examples
    --------
    >>> EntropyFuzzyCMeans(2, random_state=0).fit([[0], [2], [20], [22]]).temperature_
    2.0
    """

    _fuzzifier_name = "temperature"
    _few_clusters = 4

    def __init__(
        self,
        n_clusters: int = 8,
        temperature: float | str = "auto",
        *,
        init: ArrayLike | None = None,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.temperature = temperature
        self.init = init
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    @property
    def temperature_(self) -> float:
        return self._params.temperature

    def _m_candidates(self, problem: Problem) -> list[float]:
        warmest = 2 * _widest_variance_within(problem.searched)
        return [warmest * share for share in _COOLING]


def _widest_variance_within(problem: Problem) -> float:
    """The top eigenvalue of the rows' covariance about the centres of a rough, hard clustering."""
    sample = problem.sample
    centres = rough_centres(sample, problem.n_clusters, problem.rng)
    gaps = sample.rows - centres[nearest_centres(sample.rows, centres, n_jobs=1)]
    gaps *= np.sqrt(sample.weights / sample.weights.sum())[:, None]
    inner = gaps.T @ gaps if len(gaps) > gaps.shape[1] else gaps @ gaps.T
    # Where every row lies on a centre, any small temperature will do.
    scale = sample.sweep.box.spread or sample.sweep.box.reach or 1
    return max(float(np.linalg.eigvalsh(inner)[-1]), (1e-9 * scale) ** 2)
