"""Fuzzy c-means on a spectral embedding of the neighbour graph (Ng, Jordan and Weiss 2001)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array, issparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from sklearn.preprocessing import normalize

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.distinct import draw_distinct
from loadflock.cluster.survey import refuse_far_rows
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.variants.mapped import MappedClustering, in_chunks
from loadflock.cluster.variants.neighbours import (
    USUAL_NEIGHBOURS,
    Neighbourhoods,
    find_neighbours,
)

_FEW_NODES = 200
_NARROW_BAND = 300  # a graph this thin factorises quickly, and iterating on it would be slow


def embed(rows: Any, links: csr_array, n_clusters: int) -> Floats:
    """A unit vector for each row, from the leading eigenvectors of the normalised links."""
    n_axes = min(n_clusters, links.shape[0])
    n_parts, part_of = connected_components(links, directed=False)
    if n_parts >= n_axes:
        return np.eye(n_axes)[_join_parts(rows, part_of, n_parts, n_axes)]
    roots = np.sqrt(links.sum(axis=1))
    # Each part's eigenvector is known. Left in, equal eigenvalues would hide from the solver.
    known = normalize(np.eye(n_parts)[part_of] * roots[:, None], axis=0)
    scaling = diags_array(1 / roots)
    found = _next_eigenvectors(scaling @ links @ scaling, known, n_axes - n_parts)
    return normalize(np.c_[known, found])


def _next_eigenvectors(matrix: csr_array, known: Floats, count: int) -> Floats:
    size = matrix.shape[0]
    if size <= max(_FEW_NODES, 4 * count):
        return np.linalg.eigh(matrix.toarray() - 3 * known @ known.T)[1][:, -count:]
    if _mean_band(matrix) < _NARROW_BAND:
        laplacian = (eye_array(size) * (1 + 1e-9) - matrix).tocsc()
        apply = splu(laplacian, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve
    else:
        apply = (matrix + eye_array(size)).dot

    def deflated(vector: Floats) -> Floats:
        image = apply(vector - known @ (vector @ known))
        return image - known @ (image @ known)

    operator = LinearOperator(matrix.shape, deflated, dtype=float)
    basis = min(size, 2 * count + 20)
    start = np.random.default_rng(0).uniform(-1, 1, size)
    return eigsh(operator, count, which="LA", v0=start, ncv=basis, tol=1e-7)[1]


def _mean_band(matrix: csr_array) -> float:
    """How far back a row's links reach, with neighbours put in order. It bounds a factor's size."""
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True).argsort()
    earliest = np.minimum.reduceat(order[matrix.indices], matrix.indptr[:-1])
    return float((order - earliest).clip(0).mean())


def _join_parts(rows: Any, part_of: NDArray[Any], n_parts: int, n_wanted: int) -> NDArray[Any]:
    """Links say nothing of parts that they do not join, so small, close ones are merged."""
    if n_parts == n_wanted:
        return part_of
    gaps = np.full((n_parts, n_parts), np.inf)
    for part in range(n_parts):
        distances, _ = find_neighbours(rows[np.flatnonzero(part_of == part)], rows, 1)
        np.minimum.at(gaps[part], part_of, distances[:, 0])
    np.fill_diagonal(gaps, np.inf)
    sizes, group_of = np.bincount(part_of).astype(float), np.arange(n_parts)
    for _ in range(n_parts - n_wanted):
        costs = gaps**2 / (1 / sizes + 1 / sizes[:, None])
        kept, gone = np.unravel_index(costs.argmin(), costs.shape)
        gaps[kept] = gaps[:, kept] = np.minimum(gaps[kept], gaps[gone])
        gaps[gone] = gaps[:, gone] = gaps[kept, kept] = np.inf
        sizes[kept] += sizes[gone]
        group_of[group_of == gone] = kept
    return np.unique(group_of, return_inverse=True)[1][part_of]


# Thin, close arms need few neighbours, and noisy groups many. The first wins a tie.
_COUNTS = (USUAL_NEIGHBOURS, 7, 16, 28)
_BLENDED = 5  # saved models depend on this
_CHUNK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class GraphMap:
    """A row takes the mean place of its nearest landmarks, weighted by distance to the power -4."""

    landmarks: Any  # (landmarks, features)
    places: Floats  # (landmarks, axes)

    def __call__(self, X: Any, n_jobs: int | None = None) -> Floats:
        def blend(rows: Any) -> Floats:
            distances, positions = find_neighbours(self.landmarks, rows, _BLENDED, n_jobs)
            shares = ((distances[:, :1] + 1e-150) / (distances + 1e-150)) ** 4
            shares /= shares.sum(axis=1, keepdims=True)
            return np.einsum("ij,ijk->ik", shares, self.places[positions])

        X = X if issparse(X) else refuse_far_rows(X)
        width = X.shape[1] + _BLENDED * self.places.shape[1]
        return in_chunks(blend, X, self.landmarks, max(2048, _CHUNK_VALUES // width))


class GraphFuzzyCMeans(MappedClustering):
    """Fuzzy c-means on a spectral embedding of the neighbour graph, for groups of any outline.

    Rows belong together when a chain of near neighbours joins them, as in rings and spirals.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
    n_neighbors : int or "auto", default="auto"
        "auto" tries 7, 10, 16 and 28, and keeps the one whose clusters part the fewest neighbours.
    n_landmarks : int, default=4000
        The graph is built on this many distinct rows at most. Other rows, and new ones, are
        placed by their nearest landmarks.
    swarm, max_iter, tol, random_state, n_jobs
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    n_neighbors_ : int
    map_ : callable
        Takes an array of rows to the embedding.
    mapped_centers_ : ndarray of shape (n_clusters, n_axes)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Each cluster's weighted mean row, as a description. It plays no part in `predict`.
    labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`, in the embedding.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, ring = make_circles(400, factor=0.4, noise=0.04, random_state=0)
    >>> len(set(zip(ring, GraphFuzzyCMeans(2, random_state=0).fit_predict(X))))
    2
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        n_neighbors: int | str = "auto",
        n_landmarks: int = 4000,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn_map(self, X: Any, weights: Floats | None, rng: Generator) -> GraphMap:
        landmarks, weights = draw_distinct(X, weights, max(self.n_landmarks, self.n_clusters), rng)
        counts = self._counts(len(weights))
        around = Neighbourhoods(landmarks, weights, max(counts))
        yardstick, least = around.links(counts[0]), np.inf
        for count in counts:
            places = embed(landmarks, around.links(count), int(self.n_clusters))
            cut = self._cut_fraction(places, weights, yardstick, rng) if len(counts) > 1 else 0.0
            if cut < least:
                least, best, self.n_neighbors_ = cut, places, count
            if cut < 1e-9:
                break
        return GraphMap(landmarks, best)

    def _counts(self, n_landmarks: int) -> list[int]:
        if self.n_neighbors == "auto":
            most = max(2, n_landmarks // int(self.n_clusters) - 1)  # more would leave a cluster
            return list(dict.fromkeys(min(count, most) for count in _COUNTS))
        checks.check_whole("n_neighbors", self.n_neighbors)
        return [int(self.n_neighbors)]
