"""Fuzzy c-means with a Gaussian kernel."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.distinct import draw_distinct
from loadflock.cluster.kernels.feature_maps import project_rbf_kernel
from loadflock.cluster.kernels.tiles import Matrix
from loadflock.cluster.memberships import nearest_centres
from loadflock.cluster.sampling import Sample
from loadflock.cluster.survey import as_rows, refuse_far_rows
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.threads import Threads
from loadflock.cluster.variants.mapped import MappedClustering, in_chunks
from loadflock.cluster.variants.neighbours import Neighbourhoods

_ROWS_PER_LANDMARK = 10
_FEWEST_AXES, _VARIANCE_KEPT = 16, 0.99
# Multiples of 1 / (the median squared distance), from wide to narrow. A narrower kernel describes
# fewer rows well, so it has to cut clearly fewer links to be chosen.
_NARROWINGS, _CLEARLY_LESS = (0.5, 1, 2, 4, 8, 16), 0.5
_FEWEST_TRIED, _TRIED_BY_CLUSTER, _MOST_TRIED = 48, 12, 400  # landmarks
_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class KernelMap:
    """A row's exp(-gamma d) to the landmarks, combined along each of `axes`."""

    landmarks: Any  # (landmarks, features)
    gamma: float
    axes: Floats  # (axes, landmarks)

    def __call__(self, X: Any, n_jobs: int | None = None) -> Floats:
        if issparse(X) or issparse(self.landmarks):
            return in_chunks(self._project_slowly, X, self.landmarks, _CHUNK_ROWS)
        mapped = np.empty((len(X), len(self.axes)))
        landmarks, axes = np.array(self.landmarks, order="C"), np.array(self.axes, order="C")
        X = refuse_far_rows(as_rows(X))
        project = partial(
            project_rbf_kernel, Matrix.of(X), landmarks, float(self.gamma), axes, mapped
        )
        threads = Threads(n_jobs)
        threads.over_rows(project, len(X), len(landmarks) * (X.shape[1] + len(axes) + 10))
        return mapped

    def _project_slowly(self, rows: Any) -> Floats:
        return np.exp(-self.gamma * _squares(rows, self.landmarks)) @ self.axes.T


class KernelFuzzyCMeans(MappedClustering):
    """Fuzzy c-means in the feature space of the kernel exp(-gamma * squared distance).

    The centres lie in that space, so borders can curve and one cluster can surround another.
    Rows are mapped to its leading principal axes, which landmarks estimate (Nystroem's method).

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
    gamma : float or "auto", default="auto"
        "auto" tries 0.5 to 16 over the median squared distance between rows, and keeps the one
        whose clusters part the fewest neighbours.
    n_landmarks : int, default=200
        At least four a cluster are taken. With as many landmarks and components as rows, the
        method is exact.
    n_components : int or "auto", default="auto"
        The axes kept. "auto" keeps 99% of the variance, on at most 16 axes or two a cluster.
    swarm, max_iter, tol, random_state, n_jobs
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    gamma_ : float
    map_, mapped_centers_, cluster_centers_
        As in `GraphFuzzyCMeans`.
    labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`, on the mapped rows.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, ring = make_circles(400, factor=0.3, noise=0.04, random_state=0)
    >>> len(set(zip(ring, KernelFuzzyCMeans(2, random_state=0).fit_predict(X))))
    2
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        gamma: float | str = "auto",
        n_landmarks: int = 200,
        n_components: int | str = "auto",
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn_map(self, X: Any, weights: Floats | None, rng: Generator) -> KernelMap:
        checks.check_above("gamma", self.gamma, 0)
        if self.n_components != "auto":
            checks.check_whole("n_components", self.n_components)
        count = max(self.n_landmarks, 4 * self.n_clusters)
        rows, weights = draw_distinct(X, weights, _ROWS_PER_LANDMARK * count, rng)
        landmarks, shares = _landmarks(rows, weights, count, rng)
        squared = _squares(landmarks, landmarks)
        if self.gamma == "auto":
            self.gamma_ = self._cleanest(_gammas(squared, shares), rows, weights, rng)
        else:
            self.gamma_ = float(self.gamma)
        return KernelMap(landmarks, self.gamma_, self._axes(np.exp(-self.gamma_ * squared), shares))

    def _cleanest(self, gammas: list[float], rows: Any, weights: Floats, rng: Generator) -> float:
        """Return the gamma whose clusters part the fewest neighbours, in a smaller trial."""
        count = min(max(_FEWEST_TRIED, _TRIED_BY_CLUSTER * self.n_clusters), len(weights))
        rows, weights = draw_distinct(rows, weights, 2 * _ROWS_PER_LANDMARK * count, rng)
        landmarks, shares = _landmarks(rows, weights, min(count, _MOST_TRIED), rng)
        links, squared = Neighbourhoods(rows, weights).links(), _squares(landmarks, landmarks)
        least, best = np.inf, gammas[0]
        for gamma in gammas:
            mapped = KernelMap(landmarks, gamma, self._axes(np.exp(-gamma * squared), shares))(
                rows, 1
            )
            cut = self._cut_fraction(mapped, weights, links, rng) + 1e-9
            if cut < _CLEARLY_LESS * least:
                least, best = cut, gamma
            if least < 2e-9:
                break
        return best

    def _axes(self, rbf_kernel: Floats, shares: Floats) -> Floats:
        """The landmarks' principal axes in feature space, as unit-length sums of landmarks."""
        is_auto, roots, means = self.n_components == "auto", np.sqrt(shares), rbf_kernel @ shares
        most = max(_FEWEST_AXES, 2 * self.n_clusters) if is_auto else int(self.n_components)
        scatter = (rbf_kernel - means - means[:, None] + shares @ means) * roots * roots[:, None]
        leading = max(0, len(shares) - most), len(shares) - 1
        variances, vectors = (part[..., ::-1] for part in eigh(scatter, subset_by_index=leading))
        kept = variances > max(1e-12 * variances[0], 1e-15)
        if is_auto:
            covered = variances.cumsum() - variances
            kept &= (covered < _VARIANCE_KEPT * scatter.trace()) | (
                np.arange(len(kept)) < self.n_clusters
            )
        if not kept.any():  # all rows are alike
            return np.zeros((1, len(shares)))
        axes = (vectors[:, kept] * roots[:, None] / np.sqrt(variances[kept])).T
        return axes - axes.sum(axis=1, keepdims=True) * shares


def _squares(rows: Any, others: Any) -> Floats:
    if issparse(rows):
        return euclidean_distances(rows, others, squared=True)
    return cdist(rows, others, "sqeuclidean")


def _landmarks(rows: Any, weights: Floats, count: int, rng: Generator) -> tuple[Any, Floats]:
    """Rows that cover the others, and the share of the weight that each stands for."""
    if issparse(rows) or len(weights) <= count:
        landmarks, weights = draw_distinct(rows, weights, count, rng)
    else:
        (landmarks,) = Sample(rows, weights, Threads(), True).kmeans_plusplus(1, count, rng)
        weights = np.bincount(nearest_centres(rows, landmarks, 1), weights, count).astype(float)
    return landmarks, weights / weights.sum()


def _gammas(squared: Floats, shares: Floats) -> list[float]:
    apart = np.triu(squared, 1) > 0
    if not apart.any():
        return [1.0]
    pair_shares = np.outer(shares, shares)[apart]
    median = np.quantile(squared[apart], 0.5, weights=pair_shares, method="inverted_cdf")
    return [float(narrowing / median) for narrowing in _NARROWINGS]
