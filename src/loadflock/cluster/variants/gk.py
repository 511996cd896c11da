"""Gustafson-Kessel clustering."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.rows import HostRows, Rows
from loadflock.cluster.kernels.precomputed import weights_from
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import from_squares
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.sweep import Sweep
from loadflock.cluster.threads import Threads
from loadflock.cluster.variants.shapes import ShapedProblem, shaped_squares
from loadflock.cores import one_blas_thread

MOST_FEATURES = 128  # a pass grows with their square, and each step with their cube
_FEW_FEATURES = 10


class EllipsoidClustering(SwarmClustering):
    """The base of the methods in which each cluster measures distance by its own covariance."""

    norm_factors_: Floats
    _problem_type: Any

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        max_elongation: float = 20.0,
        init: ArrayLike | None = None,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.max_elongation = max_elongation
        self.init = init
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _score_rows(self, rows: Any, content: Content) -> Any:
        squared = shaped_squares(rows.X, self.cluster_centers_, self.norm_factors_, self.n_jobs)
        return from_squares(squared, self._params, content)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.check_between("max_elongation", self.max_elongation, 1, 1e6)

    def _open(self, X: ArrayLike, reset: bool) -> Rows:
        rows = validate_data(self, X, reset=reset, dtype=np.float64)
        if rows.shape[1] > MOST_FEATURES:
            method = type(self).__name__
            raise checks.refusal(
                "too_wide", method=method, most=MOST_FEATURES, features=rows.shape[1]
            )
        return HostRows(rows)

    def _make_problem(self, sweep: Sweep, rng: Generator, threads: Threads) -> Problem:
        with one_blas_thread():
            return self._problem_type(
                super()._make_problem(sweep, rng, threads), self.max_elongation
            )

    def _usual_swarm(self) -> Swarm:
        """In many columns a pass is dear, and small gains only fit the covariances to chance."""
        is_wide = self.n_features_in_ > _FEW_FEATURES
        return (
            Swarm(particles=4, stall_rounds=3, min_gain=2e-3) if is_wide else super()._usual_swarm()
        )

    def _given_start(self, problem: Any) -> Floats:
        return problem.packing.start(super()._given_start(problem))

    def _solve_unmerged(self, problem: Any) -> tuple[MembershipParams, Solution]:
        with one_blas_thread():
            self._params, solution = super()._solve_unmerged(problem)
        return self._params, self._unpack(
            problem, solution._replace(centres=self._ordered(solution.centres))
        )

    @abstractmethod
    def _unpack(self, problem: Any, solution: Solution) -> Solution:
        """Keep the clusters' shapes, and return the solution with plain centres."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = False, ["float64"]
        return tags


class GustafsonKessel(EllipsoidClustering):
    """Fuzzy c-means in which each cluster is an ellipsoid (Gustafson and Kessel 1979).

    A cluster measures distance by its own covariance, scaled to a determinant of 1. Columns that
    are constant, or that only repeat others, are left out of the distance.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        "auto" is at most 1 + 2 / n_features. With softer memberships each cluster stretches
        toward the others, and in many columns they end up mixed.
    max_elongation : float, default=20
        The longest that a cluster may be, over its thinnest width, once the data as a whole is
        made round. It keeps a cluster from going flat on a few rows or on one value of a column.
    init : array of shape (n_clusters, n_features) or None, default=None
        Where to start, with round clusters, in place of the swarm's search.
    swarm, max_iter, tol, random_state, n_jobs
        As in `PSOFuzzyCMeans`. With more than 10 features the default swarm is smaller.

    Attributes
    ----------
    norm_factors_ : ndarray of shape (n_clusters, rank, n_features)
        Cluster i's distance to x is the length of `norm_factors_[i] @ (x - cluster_centers_[i])`.
    norm_matrices_ : ndarray of shape (n_clusters, n_features, n_features)
        The same as quadratic forms.
    cluster_centers_, labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`.

    Examples
    --------
    >>> strips = np.random.default_rng(0).normal(size=(400, 2)) * [10, 0.3]
    >>> strips[200:, 1] += 4
    >>> np.bincount(GustafsonKessel(2, random_state=0).fit_predict(strips)[:200]).max()
    np.int64(200)
    """

    _problem_type = ShapedProblem

    def _objective(self, rows: Rows, sample_weight: ArrayLike | None) -> float:
        squared = self._score_rows(rows, Content.SQUARES)
        return weights_from(
            squared, checks.checked_weights(sample_weight, len(squared)), self._params
        )[0]

    def _m_candidates(self, problem: Any) -> list[float]:
        return [m for m in super()._m_candidates(problem) if m <= 1 + 2 / problem.packing.rank]

    def _unpack(self, problem: Any, solution: Solution) -> Solution:
        centres, self.norm_factors_ = problem.packing.unpack(solution.centres)
        self.norm_matrices_ = self.norm_factors_.swapaxes(1, 2) @ self.norm_factors_
        return solution._replace(centres=centres)
