"""Variants that map the rows to another space first, and cluster them there with the same sweep."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_is_fitted, validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.base import SoftClusterer, ascending
from loadflock.cluster.memberships import nearest_centres
from loadflock.cluster.pso import PSOFuzzyCMeans
from loadflock.cluster.sampling import Sample
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.threads import Threads, one_blas_thread
from loadflock.cluster.variants.base import rough_centres
from loadflock.cluster.variants.neighbours import cut_fractions

_SHARED_RESULTS = ("m_", "objective_", "objective_history_", "n_iter_", "converged_")
_SEARCH_RESULTS = ("swarm_history_", "stop_reason_")


class MappedClustering(SoftClusterer):
    """A subclass says how rows are mapped, in `_learn_map`."""

    n_clusters: int
    m: float | str
    n_landmarks: int
    swarm: Swarm | None
    max_iter: int
    tol: float
    random_state: Any
    n_jobs: int | None

    @abstractmethod
    def _learn_map(self, X: Any, weights: Floats | None, rng: Generator) -> Callable[..., Floats]:
        """A function of rows and `n_jobs` that treats each row alone."""

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map, and find the centres of the mapped rows. `X` may be sparse."""
        shared = ("m", "swarm", "max_iter", "tol", "random_state", "n_jobs")
        plain = PSOFuzzyCMeans(self.n_clusters, **{name: getattr(self, name) for name in shared})
        plain._check_settings()
        checks.check_whole("n_landmarks", self.n_landmarks)
        rows = self._checked(X, reset=True)
        checks.check_enough_rows(rows.shape[0], self.n_clusters)
        weights = checks.checked_weights(sample_weight, rows.shape[0])
        with one_blas_thread():
            self.map_ = self._learn_map(rows, weights, plain._rng())
            mapped = self.map_(rows, self.n_jobs)
            self._keep(plain.fit(mapped, sample_weight=weights), rows, mapped, weights)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each row's cluster: where its membership is highest."""
        mapped = self._mapped(X)
        return self._plain.predict(mapped)

    def memberships(self, X: ArrayLike) -> Floats:
        """Memberships, of shape (n_samples, n_clusters). Each row sums to 1."""
        mapped = self._mapped(X)
        return self._plain.predict_proba(mapped)

    def transform(self, X: ArrayLike) -> Floats:
        """Distances to the centres in the mapped space, of shape (n_samples, n_clusters)."""
        mapped = self._mapped(X)
        return self._plain.transform(mapped)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus J on `X`. It is comparable only between fits with the same map and `m_`."""
        mapped = self._mapped(X)
        return self._plain.score(mapped, sample_weight=sample_weight)

    def _checked(self, X: ArrayLike, reset: bool) -> Any:
        kinds = [np.float64, np.float32]
        rows = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=kinds)
        return csr_array(rows, dtype=float) if issparse(rows) else rows

    def _mapped(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.map_(self._checked(X, reset=False), self.n_jobs)

    def _keep(self, plain: Any, rows: Any, mapped: Floats, weights: Floats | None) -> None:
        shares = plain.predict_proba(mapped)
        shares **= plain.m_
        if weights is not None:
            shares *= weights[:, None]
        means = (rows.T @ shares / np.maximum(shares.sum(axis=0), 1e-300)).T
        order = ascending(means)
        self.cluster_centers_ = means[order]
        self.mapped_centers_ = plain.cluster_centers_ = plain.cluster_centers_[order]
        self.labels_ = plain.predict(mapped)
        for name in (*_SHARED_RESULTS, *_SEARCH_RESULTS):
            setattr(self, name, getattr(plain, name))
        del plain.labels_
        self._plain, self._n_features_out = plain.set_output(transform="default"), self.n_clusters

    def _cut_fraction(
        self, mapped: Floats, weights: Floats, links: csr_array, rng: Generator
    ) -> float:
        """How much of a neighbour graph a rough clustering of `mapped` cuts: the normalised cut."""
        centres = rough_centres(Sample(mapped, weights, Threads(), True), self.n_clusters, rng)
        return float(
            cut_fractions(links, nearest_centres(mapped, centres, 1), self.n_clusters).sum()
        )


def in_chunks(work: Callable[[Any], Floats], X: Any, landmarks: Any, size: int) -> Floats:
    """`work` on a few rows at a time, made sparse or dense to match the landmarks."""
    chunks = (X[start : start + size] for start in range(0, X.shape[0], size))
    if issparse(landmarks):
        chunks = (csr_array(chunk, dtype=float) for chunk in chunks)
    elif issparse(X):
        chunks = (chunk.toarray() for chunk in chunks)
    return np.concatenate([work(chunk) for chunk in chunks])
