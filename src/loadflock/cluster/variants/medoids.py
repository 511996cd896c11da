"""Fuzzy c-medoids, as a sweep, so that the descent and the swarm serve any distance.

The swarm needs coordinates. A row's are its distances to a few far-apart rows, and a position
stands for the row whose coordinates are nearest. J is measured by the true distances.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats, Indices
from loadflock.cluster import checks
from loadflock.cluster.backends.rows import HostRows, Rows
from loadflock.cluster.base import ascending
from loadflock.cluster.distinct import draw_distinct_numbers
from loadflock.cluster.kernels.precomputed import shares_from, weights_from
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import from_squares, nearest_centres
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.sampling import Sample
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.sweep import Sweep, Totals
from loadflock.cluster.threads import Threads
from loadflock.cores import one_blas_thread

_MOST_PIVOTS = 16
_SWAP_DISTANCES, _FEWEST_SWAPS = 20_000, 6  # what trying swaps may read for each medoid


class MedoidSweep(Sweep):
    """Passes over a square matrix, whose entry [i, j] is row i's distance to row j as a medoid."""

    def __init__(self, distances: Floats, weights: Floats) -> None:
        self.distances, self.weights, self.n_rows = distances, weights, len(weights)
        self.places = _coordinates(distances)
        # A step reads them all to rank the rows, for which half the bytes are enough.
        self._rough = (distances / (distances.max() or 1)).astype(np.float32)

    def medoids(self, centre_sets: Floats) -> Any:
        flat = centre_sets.reshape(-1, centre_sets.shape[-1])
        return nearest_centres(flat, self.places, n_jobs=1).reshape(centre_sets.shape[:-1])

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        each = [self._weigh(medoids, params) for medoids in self.medoids(centre_sets)]
        objective, weight_sum, shares = map(np.array, zip(*each, strict=True))
        costs = self._costs_as_medoid(shares.swapaxes(1, 2).reshape(-1, self.n_rows))
        stepped = self.places[costs.argmin(axis=1)].reshape(centre_sets.shape)
        return Totals(objective, weight_sum, (stepped - centre_sets) * weight_sum[..., None])

    def _costs_as_medoid(self, shares: Floats) -> Any:
        """Return each row's cost as the medoid of each cluster, up to a factor."""
        relative = shares / (shares.max(axis=-1, keepdims=True) + 1e-300)
        return (relative + 1e-12).astype(np.float32) @ self._rough  # never subnormal, which is slow

    def _weigh(self, medoids: Indices, params: MembershipParams) -> tuple[float, Floats, Floats]:
        return weights_from(self.distances[:, medoids], self.weights, params)

    def swapped(self, medoids: Indices, params: MembershipParams) -> tuple[Indices, list[float]]:
        """Swap medoids for likely rows while J falls. Returns them, and J after each swap.

        A step holds the memberships fixed, and so favours the medoid that has its own whole.
        """
        n_tried = max(_FEWEST_SWAPS, _SWAP_DISTANCES // self.n_rows)
        history, n_settled, cluster = [], 0, 0
        least, _, shares = self._weigh(medoids, params)
        while n_settled < len(medoids):
            n_settled, cluster = n_settled + 1, (cluster + 1) % len(medoids)
            for row in np.setdiff1d(
                self._costs_as_medoid(shares[:, cluster]).argsort()[:n_tried], medoids
            ):
                trial = np.where(np.arange(len(medoids)) == cluster, row, medoids)
                if (found := self._weigh(trial, params))[0] < least:
                    medoids, (least, _, shares), n_settled = trial, found, 1
                    history.append(least)
        return medoids, history


def _coordinates(distances: Floats) -> Floats:
    """Return each row's distances to some far-apart rows, and a small number of its own."""
    pivots = [int(distances[0].argmax())]
    while len(pivots) < min(_MOST_PIVOTS, len(distances)):
        pivots.append(int(distances[:, pivots].min(axis=1).argmax()))
    places = distances[:, pivots] / (distances[:, pivots].max() or 1)
    return np.c_[places, np.linspace(0, 1e-4, len(places))]


class MedoidSample(Sample):
    """Starts and relocations are drawn among the coordinates."""

    def __init__(self, sweep: MedoidSweep, threads: Threads) -> None:
        super().__init__(sweep.places, sweep.weights, threads, is_whole=True)
        self._medoids, self.weights = sweep, sweep.weights
        sweep.box = self.sweep.box

    def sweep_for(self, params: MembershipParams) -> Any:
        return self._medoids

    def memberships(self, centres: Floats, params: MembershipParams) -> Floats:
        return shares_from(self._medoids.distances[:, self._medoids.medoids(centres)], params)


class MedoidProblem(Problem):
    sweep: MedoidSweep

    def finish(
        self, starts: Floats, params: MembershipParams, *limits: Any, **options: Any
    ) -> Solution:
        found = super().finish(starts, params, limits[0], tol=1e-12, accelerate=False)
        medoids, gains = self.sweep.swapped(self.sweep.medoids(found.centres), params)
        history = np.r_[found.history, gains]
        # No radius is given in the coordinates' units, so memberships alone say what has merged.
        return Solution(
            self.sweep.places[medoids], float(history[-1]), history, found.converged, np.inf
        )


class FuzzyCMedoids(SwarmClustering):
    """Fuzzy c-medoids (Krishnapuram, Joshi, Nasraoui and Yi 2001): each centre is a real row.

    It minimises J, the sum of w u^m times the distance, which may be any measure of unlikeness.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
    metric : str or callable, default="euclidean"
        Any that `sklearn.metrics.pairwise_distances` takes. With "precomputed", `fit` takes the
        square matrix of distances, and the other methods each row's distances to the fitted rows.
    metric_params : dict or None, default=None
        Further keywords for the metric.
    sample_size : int, default=1500
        The medoids are chosen on this many distinct rows at most, or 20 a cluster. All their
        distances to each other are measured, so lower it for a slow metric.
    swarm, max_iter, random_state, n_jobs
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows of `X` that are the centres.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Those rows.
    labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`. J is that of all rows; on a sample, the history is scaled to end there.

    Examples
    --------
    >>> from loadflock import FuzzyCMedoids
    >>> rows = [[0, 0], [1, 0], [9, 0], [50, 50], [51, 50], [51, 53]]
    >>> FuzzyCMedoids(2, metric="manhattan", random_state=0).fit(rows).medoid_indices_
    array([1, 4])
    """

    tol = 1e-12  # a step moves a medoid to another row, or not at all

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        sample_size: int = 1500,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.metric = metric
        self.metric_params = metric_params
        self.sample_size = sample_size
        self.swarm = swarm
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the medoids among the rows of `X`, which may be sparse if the metric allows."""
        self._check_settings()
        checks.check_whole("sample_size", self.sample_size)
        given: Any = self._validated(X, reset=True)
        rng = self._rng()
        checks.check_enough_rows(given.shape[0], self.n_clusters)
        weights = checks.checked_weights(sample_weight, given.shape[0])
        numbers, shares = draw_distinct_numbers(
            given, weights, max(self.sample_size, 20 * self.n_clusters), rng
        )
        sweep = MedoidSweep(self._among(given, numbers, shares), shares)
        threads = Threads(self.n_jobs)
        with one_blas_thread():
            problem = MedoidProblem(sweep, int(self.n_clusters), None, rng, threads)
            problem.sample = MedoidSample(sweep, threads)
            self._params, solution = self._solve_unmerged(problem)
        chosen = numbers[sweep.medoids(solution.centres)]
        centres = given[chosen].toarray() if issparse(given) else given[chosen]
        order = chosen.argsort() if self.metric == "precomputed" else ascending(centres)
        self.medoid_indices_ = chosen[order]
        self._keep(solution._replace(centres=centres[order]), given.dtype)
        rows = self._measured(given)
        self.labels_, self.objective_ = (
            self._score_rows(rows, Content.LABELS),
            self._objective(rows, weights),
        )
        self.objective_history_ = solution.history * (self.objective_ / (solution.objective or 1))
        self.objective_history_[-1] = self.objective_
        return self

    def _validated(self, X: Any, reset: bool) -> Any:
        tags = self.__sklearn_tags__().input_tags
        finite, sparse = "allow-nan" if tags.allow_nan else True, "csr" if tags.sparse else False
        X = validate_data(
            self, X, reset=reset, dtype=float, accept_sparse=sparse, ensure_all_finite=finite
        )
        if reset and self.metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise checks.refusal("not_square", shape=str(X.shape))
        return X

    def _among(self, X: Any, numbers: Indices, weights: Floats) -> Floats:
        """Return the distances among some rows. A metric's scales are fixed by these rows."""
        if self.metric == "precomputed":
            distances = _checked(X)[np.ix_(numbers, numbers)]
        else:
            self._metric_params = _scales(self.metric, X[numbers], weights) | (
                self.metric_params or {}
            )
            distances = _checked(self._between(X[numbers], None), numbers)
        is_odd = distances.diagonal() > distances.min(axis=1) + 1e-6 * distances.max()
        if is_odd.any():
            raise checks.refusal("similarities", row=numbers[is_odd.argmax()])
        return distances

    def _between(self, X: Any, others: Any) -> Floats:
        # scikit-learn's Euclidean distance expands the square, which loses digits far from zero.
        metric = (
            "minkowski" if self.metric in ("euclidean", "l2") and not issparse(X) else self.metric
        )
        options = {"ensure_all_finite": "allow-nan"} if callable(metric) else {}
        return pairwise_distances(X, others, metric=metric, **options, **self._metric_params)

    def _measured(self, X: Any) -> Rows:
        """Return the rows' distances to the medoids, which stand for them from here on."""
        if self.metric == "precomputed":
            return HostRows(_checked(X[:, self.medoid_indices_]))
        return HostRows(_checked(self._between(X, self.cluster_centers_)))

    def _open(self, X: ArrayLike, reset: bool) -> Rows:
        return self._measured(self._validated(X, reset))

    def _score_rows(self, rows: Any, content: Content) -> Any:
        return (
            rows.X if content == Content.DISTANCES else from_squares(rows.X, self._params, content)
        )

    def _objective(self, rows: Any, sample_weight: ArrayLike | None) -> float:
        return weights_from(
            rows.X, checks.checked_weights(sample_weight, len(rows.X)), self._params
        )[0]

    def _order(self, centres: Floats) -> list[int]:
        return list(range(len(centres)))

    def __sklearn_tags__(self) -> Tags:
        tags, metric = super().__sklearn_tags__(), self.metric
        tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
        tags.input_tags.sparse = metric in (
            "euclidean",
            "l2",
            "manhattan",
            "l1",
            "cityblock",
            "cosine",
        )
        tags.input_tags.allow_nan = callable(metric) or metric == "nan_euclidean"
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _scales(metric: Any, rows: Floats, weights: Floats) -> dict[str, Any]:
    if metric not in ("seuclidean", "mahalanobis"):
        return {}
    covariance = np.atleast_2d(np.cov(rows, rowvar=False, aweights=weights, ddof=0))
    return (
        {"V": covariance.diagonal()}
        if metric == "seuclidean"
        else {"VI": np.linalg.pinv(covariance)}
    )


def _checked(distances: Floats, numbers: Indices | None = None) -> Floats:
    if not 0 <= distances.min() <= distances.max() < np.inf:
        row, column = np.argwhere(~np.isfinite(distances) | (distances < 0))[0]
        value = distances[row, column]
        raise checks.refusal(
            "bad_distance", row=row if numbers is None else numbers[row], value=value
        )
    return distances
