"""Rows scored against fixed centres. A row's result does not depend on the rows around it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from loadflock.arrays import Floats
from loadflock.cluster.checks import refusal
from loadflock.cluster.kernels.precomputed import shares_from
from loadflock.cluster.kernels.scoring import FIRST_FAULT, Content, Scores, score_rows
from loadflock.cluster.kernels.tiles import Matrix
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import as_rows, refuse_non_finite, swept_type
from loadflock.cluster.threads import Threads

_STRIPE_ROWS, _MOST_STRIPES, _MOST_BLOCK_ROWS = 512, 64, 512
_CONVERTED_VALUES = 2**19  # rows that are not floats are converted this many values at a time
_PLAIN = MembershipParams()


def score(
    X: Any,
    centres: Floats,
    params: MembershipParams,
    content: Content,
    n_jobs: int | None = None,
    has_gaps: bool = False,
) -> NDArray[Any]:
    """Return labels, or a table of rows by centres, for dense or sparse rows in memory."""
    if issparse(X):
        return from_squares(sparse_squares(X, centres), params, content)
    X = np.asarray(X)
    if content == Content.LABELS:
        labels = np.empty(len(X), np.int32)
        fill_scores(X, centres, params, content, n_jobs, has_gaps=has_gaps, labels=labels)
        return labels
    table = np.empty((len(X), len(centres)), swept_type(X.dtype))
    fill_scores(X, centres, params, content, n_jobs, has_gaps=has_gaps, table=table)
    return table


def from_squares(squared: Floats, params: MembershipParams, content: Content) -> NDArray[Any]:
    """Return what `score` would, from squared distances, which may be overwritten."""
    if content == Content.LABELS:
        labels = squared.argmin(axis=1).astype(np.int32)
        if params.noise_cost < np.inf:
            labels[squared.min(axis=1) > params.noise_cost] = -1
        return labels
    if content == Content.MEMBERSHIPS:
        return shares_from(squared, params)
    return np.sqrt(squared, out=squared) if content == Content.DISTANCES else squared


def fill_scores(
    X: NDArray[Any],
    centres: Floats,
    params: MembershipParams,
    content: Content,
    n_jobs: int | None,
    first_row: int = 0,
    has_gaps: bool = False,
    **wanted: NDArray[Any],
) -> Floats:
    """Fill the `wanted` fields of `Scores`, and return its sums over all rows."""
    centres, dtype = np.array(centres, np.float64, order="C"), swept_type(X.dtype)
    if centres.shape[1] != X.shape[1]:  # the kernel would read past them
        raise refusal("centres_width", centres=centres.shape[1], columns=X.shape[1])
    if X.dtype != dtype or not len(X):
        return _fill_by_parts(X, centres, params, content, n_jobs, wanted)
    sums = np.zeros((min(1 + len(X) // _STRIPE_ROWS, _MOST_STRIPES), 3))
    sums[:, FIRST_FAULT] = np.inf
    unwanted = Scores(np.empty(0, np.int32), np.empty(0), np.empty((0, 0), dtype), sums)
    given = (
        Matrix.of(X, has_gaps),
        centres,
        params.scaled(1),
        int(content),
        unwanted._replace(**wanted),
    )
    work = len(X) * (len(centres) + 4) * (X.shape[1] + 5)
    threads = Threads(n_jobs)
    threads.split(partial(score_rows, *given), len(sums), work)
    if (start := sums[:, FIRST_FAULT].min()) < np.inf:
        refuse_unscorable(
            X[int(start) :][:_MOST_BLOCK_ROWS], centres, first_row + int(start), has_gaps
        )
    return sums.sum(axis=0)


def _fill_by_parts(
    X: NDArray[Any],
    centres: Floats,
    params: MembershipParams,
    content: Content,
    n_jobs: int | None,
    wanted: dict[str, NDArray[Any]],
) -> Floats:
    size = 1 + _CONVERTED_VALUES // X.shape[1]
    sums = np.zeros((-(-len(X) // size), 3))

    def fill(first: int, stop: int) -> None:
        for index in range(first, stop):
            span = slice(index * size, (index + 1) * size)
            parts = {name: whole[span] for name, whole in wanted.items()}
            sums[index] = fill_scores(
                as_rows(X[span]), centres, params, content, 1, span.start, False, **parts
            )

    threads = Threads(n_jobs)
    threads.split(fill, len(sums), 10 * X.size)
    return sums.sum(axis=0)


def refuse_unscorable(
    X: NDArray[Any], centres: Floats, first_row: int = 0, has_gaps: bool = False
) -> None:
    """Name the row whose distance to the centres is not finite."""
    refuse_non_finite(X, first_row, has_gaps)
    raise refusal(
        "too_far", row=first_row + int(np.nanmax(np.abs(X - centres[0]), axis=1).argmax())
    )


def sparse_squares(X: Any, centres: Floats, lengths: Floats | None = None) -> Floats:
    """Return squared distances from sparse rows, whose squared `lengths` may be known."""
    from sklearn.utils.extmath import row_norms  # slow to import, and `assign` needs none of it

    squared = X @ centres.T
    squared *= -2
    squared += np.einsum("ij,ij->i", centres, centres, dtype=float)
    squared += (row_norms(X, squared=True) if lengths is None else lengths)[:, None]
    return squared.clip(0, out=squared)


def nearest(X: Floats, centres: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Return each row's nearest centre and its squared distance to it, over the values it has."""
    labels, least = np.empty(len(X), np.int32), np.empty(len(X))
    fill_scores(
        X,
        centres,
        _PLAIN,
        Content.LABELS,
        1,
        has_gaps=bool(np.isnan(X).any()),
        labels=labels,
        least=least,
    )
    return labels, least


def nearest_centres(X: ArrayLike, centres: Floats, n_jobs: int | None = None) -> NDArray[np.int32]:
    """Return the index of each row's nearest centre, which is also its highest membership."""
    return score(X, centres, _PLAIN, Content.LABELS, n_jobs)


def distances(X: ArrayLike, centres: Floats, n_jobs: int | None = None) -> NDArray[Any]:
    """Return Euclidean distances, (rows, centres)."""
    return score(X, centres, _PLAIN, Content.DISTANCES, n_jobs)


def memberships(
    X: ArrayLike, centres: Floats, m: float | MembershipParams, n_jobs: int | None = None
) -> NDArray[Any]:
    """Return memberships, (rows, centres). Each row sums to 1, less any share of the noise."""
    params = m if isinstance(m, MembershipParams) else MembershipParams(float(m))
    return score(X, centres, params, Content.MEMBERSHIPS, n_jobs)
