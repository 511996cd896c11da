"""The distinct rows of a dense or sparse matrix, in an order that depends on their values alone."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse import issparse

from loadflock.arrays import Floats, Indices
from loadflock.cluster.survey import typical_row

_PROJECTED_VALUES = 2**20


def row_keys(X: Any) -> Floats:
    """Project the rows on one oblique line: sorting by it is far quicker than by every column."""
    direction = 1 + np.sqrt(np.arange(X.shape[1]) * 7 + np.pi) % 1
    if issparse(X):
        return X @ direction
    middle, _ = typical_row(X)  # or a column of large, equal values would drown the others
    size = 1 + _PROJECTED_VALUES // X.shape[1]
    # BLAS could round equal rows differently.
    starts = range(0, len(X), size)
    return np.concatenate(
        [np.einsum("ij,j->i", X[at : at + size] - middle, direction) for at in starts]
    )


def merge_repeats(X: Any, weights: Floats) -> tuple[Indices, Floats, Floats]:
    """Return the numbers of the distinct rows that have weight, their total weights, and keys."""
    if not issparse(X) and (gaps := np.isnan(X)).any():
        X = np.where(gaps, typical_row(X)[0] + np.e * np.nanstd(X), X)  # unlike any real value
    keys = row_keys(X)
    order = keys.argsort()
    if not weights.all():
        order = order[weights[order] > 0]
    keys = keys[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    if not issparse(X) and len(tied := np.flatnonzero(~is_new)):
        is_new[tied] = (X[order[tied]] != X[order[tied - 1]]).any(axis=1)
    firsts = np.flatnonzero(is_new)
    return order[firsts], np.add.reduceat(weights[order], firsts), keys[firsts]


def draw_distinct(X: Any, weights: Floats | None, most: int, rng: Generator) -> tuple[Any, Floats]:
    """Return up to `most` distinct rows, with weights that make them stand for all rows."""
    numbers, merged = draw_distinct_numbers(X, weights, most, rng)
    return X[numbers].astype(float), merged


def draw_distinct_numbers(
    X: Any, weights: Floats | None, most: int, rng: Generator
) -> tuple[Indices, Floats]:
    """Return the numbers of such rows, and their weights."""
    rows, merged, _ = merge_repeats(X, np.ones(X.shape[0]) if weights is None else weights)
    if len(rows) > most:
        # Priority sampling (Duffield, Lund and Thorup 2007): a heavy row is sure to be drawn.
        priority = merged / (1 - rng.random(len(rows)))
        ranked = np.argpartition(-priority, most)
        drawn = np.sort(ranked[:most])
        rows, merged = rows[drawn], np.maximum(merged[drawn], priority[ranked[most]])
    return rows, merged
