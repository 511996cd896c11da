"""Distinct rows of a dense or sparse matrix, for the fits that work on a plain draw of them."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse import issparse

from loadflock.arrays import Floats
from loadflock.cluster.survey import typical_row
from loadflock.cluster.sweep import Chunk, map_array
from loadflock.cluster.threads import Threads


def draw_distinct(X: Any, weights: Floats | None, most: int, rng: Generator) -> tuple[Any, Floats]:
    """Up to `most` distinct rows, with weights that make them stand for all rows.

    Their order depends on their values alone, so that shuffling `X` changes nothing.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    counted = np.flatnonzero(weights)
    keys = _keys(X)[counted]
    order = keys.argsort()
    firsts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
    rows, merged = counted[order[firsts]], np.add.reduceat(weights[counted[order]], firsts)
    if len(rows) > most:
        # Priority sampling (Duffield, Lund and Thorup 2007): a heavy row is sure to be drawn.
        priority = merged / (1 - rng.random(len(rows)))
        ranked = np.argpartition(-priority, most)
        drawn = np.sort(ranked[:most])
        rows, merged = rows[drawn], np.maximum(merged[drawn], priority[ranked[most]])
    return X[rows].astype(float), merged


def _keys(X: Any) -> Floats:
    """One oblique projection. BLAS could round equal rows differently."""
    direction = 1 + np.random.default_rng(0).random(X.shape[1])
    if issparse(X):
        return X @ direction
    middle, _ = typical_row(X)  # or a column of large, equal values would drown the others

    def project(chunk: Chunk) -> Floats:
        return np.einsum("ij,j->i", chunk.X - middle, direction)

    return np.concatenate(map_array(project, X, None, Threads()))
