"""Rows scored against fixed centres. A row's result does not depend on the rows around it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from loadflock.arrays import Floats
from loadflock.cluster.kernels.passes import score_rows
from loadflock.cluster.kernels.precomputed import shares_from
from loadflock.cluster.kernels.tiles import empty_rows, fill_rows
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import refuse_non_finite, swept_type
from loadflock.cluster.sweep import Chunk, map_array
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

_CHUNK_VALUES = 32_768  # fits the second-level cache


def _score(
    chunk: Chunk,
    centres: Floats,
    params: MembershipParams,
    *,
    tabulate: bool = False,
    soften: bool = False,
) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
    """For each block: its rows within the chunk, labels, least squared distances, and table."""
    X, n_columns = chunk.X, len(centres) if tabulate else 0
    centres, origin = np.array(centres, np.float64, order="C"), np.zeros(X.shape[1])
    if centres.shape[1] != X.shape[1]:  # the kernel would read past them
        raise InputError(f"centres have {centres.shape[1]} columns, but X has {X.shape[1]}.")
    rows = empty_rows(min(len(X), 1 + _CHUNK_VALUES // (X.shape[1] + n_columns)), X.shape[1], float)
    lanes = rows.shape[2]
    for start in range(0, len(X), len(rows) * lanes):
        block = X[start : start + len(rows) * lanes]
        n_groups = -(-len(block) // lanes)
        labels, least = np.empty((2, n_groups, lanes))
        table = np.empty((n_groups if tabulate else 0, len(centres), lanes))
        fill_rows(block, origin, 1.0, rows[:n_groups])
        score_rows(rows[:n_groups], centres, params, labels, least, table, soften)
        if not np.isfinite(least.sum()):
            refuse_non_finite(block, chunk.first_row + start)
            row = chunk.first_row + start + least.argmax()
            raise InputError(f"Row {row} of X is too far from the centres to square its distance.")
        by_row = table.transpose(0, 2, 1).reshape(-1, len(centres))
        size = len(block)
        yield slice(start, start + size), labels.ravel()[:size], least.ravel()[:size], by_row[:size]


def nearest(chunk: Chunk, centres: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Each row's nearest centre (the first, on a tie) and its squared distance to it."""
    labels, least = np.empty(len(chunk.X), np.int32), np.empty(len(chunk.X))
    for span, chunk_labels, chunk_least, _ in _score(chunk, centres, MembershipParams()):
        labels[span], least[span] = chunk_labels, chunk_least
    return labels, least


def sparse_squares(X: Any, centres: Floats, lengths: Floats | None = None) -> Floats:
    """Squared distances from sparse rows, whose squared `lengths` may be known."""
    from sklearn.utils.extmath import row_norms  # slow to import, and `assign` needs none of it

    squared = X @ centres.T
    squared *= -2
    squared += np.einsum("ij,ij->i", centres, centres, dtype=float)
    squared += (row_norms(X, squared=True) if lengths is None else lengths)[:, None]
    return squared.clip(0, out=squared)


def nearest_centres(
    X: ArrayLike, centres: Floats, n_jobs: int | None = None, noise_cost: float = np.inf
) -> NDArray[np.int32]:
    """The index of each row's nearest centre, which is also its highest membership.

    It is -1 where the squared distance is above `noise_cost`.
    """
    if issparse(X):
        squared = sparse_squares(X, centres)
        found = np.where(squared.min(axis=1) > noise_cost, -1, squared.argmin(axis=1))
        return found.astype(np.int32)
    X = np.asarray(X)
    labels = np.empty(len(X), np.int32)

    def label(chunk: Chunk) -> None:
        found, least = nearest(chunk, centres)
        found[least > noise_cost] = -1
        labels[chunk.first_row :][: len(chunk.X)] = found

    with Threads(n_jobs) as threads:
        map_array(label, X, None, threads)
    return labels


def _table(
    X: ArrayLike, centres: Floats, params: MembershipParams | None, n_jobs: int | None
) -> NDArray[Any]:
    if issparse(X):
        squared = sparse_squares(X, centres)
        return shares_from(squared, params) if params else np.sqrt(squared, out=squared)
    X = np.asarray(X)
    table = np.empty((len(X), len(centres)), swept_type(X.dtype))

    def fill(chunk: Chunk) -> None:
        for span, _, _, part in _score(
            chunk, centres, params or MembershipParams(), tabulate=True, soften=bool(params)
        ):
            table[chunk.first_row :][span] = part if params else np.sqrt(part)

    with Threads(n_jobs) as threads:
        map_array(fill, X, None, threads)
    return table


def distances(X: ArrayLike, centres: Floats, n_jobs: int | None = None) -> NDArray[Any]:
    """Euclidean distances, (rows, centres)."""
    return _table(X, centres, None, n_jobs)


def memberships(
    X: ArrayLike, centres: Floats, m: float | MembershipParams, n_jobs: int | None = None
) -> NDArray[Any]:
    """Memberships, (rows, centres). Each row sums to 1, less any share of a noise cluster."""
    return _table(
        X, centres, m if isinstance(m, MembershipParams) else MembershipParams(float(m)), n_jobs
    )
