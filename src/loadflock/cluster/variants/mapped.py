"""Variants that map the rows to another space first, and cluster them there with the same sweep."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.rows import HostRows, Rows
from loadflock.cluster.base import ascending
from loadflock.cluster.fuzzifier import rough_centres
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import memberships, nearest_centres
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.sampling import Sample
from loadflock.cluster.threads import Threads
from loadflock.cluster.variants.neighbours import cut_fractions
from loadflock.cores import one_blas_thread


class MappedClustering(SwarmClustering):
    """A subclass says how rows are mapped, in `_learn_map`."""

    n_landmarks: int
    _few_clusters = 4

    @abstractmethod
    def _learn_map(self, X: Any, weights: Floats | None, rng: Generator) -> Callable[..., Floats]:
        """A function of rows and `n_jobs` that treats each row alone."""

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map, and find the centres of the mapped rows. `X` may be sparse."""
        self._check_settings()
        checks.check_whole("n_landmarks", self.n_landmarks)
        rows = self._validated(X, reset=True)
        checks.check_enough_rows(rows.shape[0], self.n_clusters)
        weights = checks.checked_weights(sample_weight, rows.shape[0])
        with one_blas_thread():
            self.map_ = self._learn_map(rows, weights, self._rng())
            mapped = HostRows(self.map_(rows, self.n_jobs))
            solution = self._fit_rows(mapped, weights)
            shares = memberships(mapped.X, solution.centres, self._params, self.n_jobs)
            means = _weighted_means(rows, shares, self._params.m, weights)
        self.mapped_centers_ = solution.centres[ascending(means)]
        self._keep(solution._replace(centres=means), mapped.dtype)
        self.labels_ = self._score_rows(mapped, Content.LABELS)
        return self

    def _validated(self, X: ArrayLike, reset: bool) -> Any:
        kinds = [np.float64, np.float32]
        rows = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=kinds)
        return csr_array(rows, dtype=float) if issparse(rows) else rows

    def _open(self, X: ArrayLike, reset: bool) -> Rows:
        return HostRows(self.map_(self._validated(X, reset), self.n_jobs))

    @property
    def _centres(self) -> Floats:
        return self.mapped_centers_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _cut_fraction(
        self, mapped: Floats, weights: Floats, links: csr_array, rng: Generator
    ) -> float:
        """How much of a neighbour graph a rough clustering of `mapped` cuts: the normalised cut."""
        centres = rough_centres(Sample(mapped, weights, Threads(), True), self.n_clusters, rng)
        return float(
            cut_fractions(links, nearest_centres(mapped, centres, 1), self.n_clusters).sum()
        )


def _weighted_means(rows: Any, shares: Floats, m: float, weights: Floats | None) -> Floats:
    shares **= m
    if weights is not None:
        shares *= weights[:, None]
    return (rows.T @ shares / np.maximum(shares.sum(axis=0), 1e-300)).T


def in_chunks(work: Callable[[Any], Floats], X: Any, landmarks: Any, size: int) -> Floats:
    """`work` on a few rows at a time, made sparse or dense to match the landmarks."""
    chunks = (X[start : start + size] for start in range(0, X.shape[0], size))
    if issparse(landmarks):
        chunks = (csr_array(chunk, dtype=float) for chunk in chunks)
    elif issparse(X):
        chunks = (chunk.toarray() for chunk in chunks)
    return np.concatenate([work(chunk) for chunk in chunks])
