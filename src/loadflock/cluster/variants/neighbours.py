"""The graph that links each row to its nearest neighbours, and how cleanly clusters divide it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from scipy.spatial import KDTree
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from loadflock.arrays import Floats
from loadflock.cluster.kernels.closest import keep_closest
from loadflock.cluster.kernels.tiles import Matrix
from loadflock.cluster.survey import as_rows
from loadflock.cluster.threads import Threads

USUAL_NEIGHBOURS = 10
_MOST_TREE_COLUMNS = 6  # with more, a tree visits most rows anyway
_FEWEST_TREE_ROWS = 1000
_SHARPNESS, _ONE_SIDED_SHARE = 3.0, 0.1


def find_neighbours(
    among: Any, X: Any, count: int, n_jobs: int | None = 1
) -> tuple[Floats, NDArray[np.intp]]:
    """Distances to each row's nearest rows of `among`, nearest first, and their positions."""
    count, threads = min(count, among.shape[0]), Threads(n_jobs)
    if issparse(among):
        with config_context(working_memory=16, enable_cython_pairwise_dist=False):
            return NearestNeighbors(n_neighbors=count).fit(among).kneighbors(X)
    if among.shape[1] <= _MOST_TREE_COLUMNS and len(among) > _FEWEST_TREE_ROWS:
        return KDTree(among).query(X, range(1, count + 1), workers=threads.count)
    return _measure_all(np.array(among, order="C"), X, count, threads)


def _measure_all(
    among: Floats, X: Floats, count: int, threads: Threads
) -> tuple[Floats, NDArray[np.intp]]:
    X, squared = as_rows(X), np.full((len(X), count), np.inf)
    positions = np.zeros(squared.shape, np.intp)
    threads.over_rows(
        partial(keep_closest, Matrix.of(X), among, squared, positions), len(X), among.size
    )
    return np.sqrt(squared), positions


class Neighbourhoods:
    """Distinct rows' neighbours, found once for graphs of any size up to `most`."""

    def __init__(self, rows: Any, weights: Floats, most: int = USUAL_NEIGHBOURS) -> None:
        distances, positions = find_neighbours(rows, rows, most + 1)
        first = int(len(weights) > 1)  # a row is its own neighbour only if it is alone
        self._distances, self._positions = distances[:, first:], positions[:, first:]
        self._roots = np.sqrt(weights / weights.mean())

    def links(self, count: int = USUAL_NEIGHBOURS) -> csr_array:
        """Strengths on each row's own scale (Zelnik-Manor and Perona 2004), as a symmetric matrix.

        A small share depends on one end's scale alone. It ties a pair of outliers to the rows
        nearest them, where they would otherwise be cut off and take a cluster.
        """
        distances, positions = self._distances[:, :count], self._positions[:, :count]
        n_rows, count = distances.shape
        scales = distances[:, round(0.75 * count) - 1] + 1e-150
        own = distances / scales[:, None]
        strengths = np.exp(-_SHARPNESS * own * distances / scales[positions])
        strengths += _ONE_SIDED_SHARE * np.exp(-_SHARPNESS * np.minimum(own, 3) ** 2)
        strengths *= self._roots[:, None] * self._roots[positions]
        starts = np.arange(n_rows + 1) * count
        directed = csr_array((strengths.ravel(), positions.ravel(), starts), (n_rows, n_rows))
        return directed + directed.T


def cut_fractions(links: csr_array, labels: NDArray[Any], n_clusters: int) -> Floats:
    """For each cluster, the share of its links' strength that leaves it. 1 if it is empty."""
    owners = labels.repeat(np.diff(links.indptr))
    cut = owners != labels[links.indices]
    whole = np.bincount(labels, np.add.reduceat(links.data, links.indptr[:-1]), n_clusters)
    leaving = np.bincount(owners[cut], links.data[cut], n_clusters)
    return np.where(whole > 0, leaving / np.maximum(whole, 1e-300), 1.0)
