"""Kinds of NumPy array, and sampling and statistics that allow for NaN."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# What a feature's numbers are. An amount is never negative and is compared by ratio. A share runs
# from 0 to 1. A clock is an hour of the day, so 23.5 lies next to 0.5. The slots of a curve are
# scaled together.
Kind = Literal["number", "amount", "share", "clock", "curve"]
# NumPy is ending sums of a date and a bare number.
ONE_DAY, ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def ratio(top: Any, bottom: Any) -> Floats:
    """Divide, with NaN and no warning where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def row_shares(counts: NDArray[Any]) -> Floats:
    """Return each cell as a share of its row; NaN in an empty row."""
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def sample_rows(n_rows: int, size: int, seed: int = 0) -> Indices:
    """Draw up to `size` rows at random, in order."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False))


def sample_by_segment(labels: Indices, n_segments: int, size: int) -> list[Indices]:
    """Draw up to `size` rows of each segment at random, so that a small segment is still seen."""
    members = (np.flatnonzero(labels == segment) for segment in range(n_segments))
    return [rows[sample_rows(len(rows), size)] for rows in members]


def group_means(values: Floats, labels: Indices, n_groups: int) -> Floats:
    """Average the known values by group, as (groups, columns); NaN where a group has none."""
    means = np.empty((n_groups, values.shape[1]))
    for index, column in enumerate(values.T):
        known = ~np.isnan(column)
        counts = np.bincount(labels, known, n_groups)
        totals = np.bincount(labels, np.where(known, column, 0), n_groups)
        means[:, index] = ratio(totals, counts)
    return means


def quantiles(values: Floats, shares: Any) -> Floats:
    """Return quantiles of the known values; NaN, with no warning, where there are none."""
    known = values[~np.isnan(values)]
    return np.quantile(known, shares) if len(known) else np.full(np.shape(shares), np.nan)


def column_medians(values: Floats) -> Floats:
    """Return each column's median of the known values."""
    return np.array([quantiles(column, 0.5) for column in values.T])


def cross_counts(first: Indices, second: Indices, shape: tuple[int, int]) -> Indices:
    """Count the rows that have each pair of labels."""
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """Return the principal components' variances, largest first, and their axes as columns."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / max(len(rows) - 1, 1))
    return variances[::-1], axes[:, ::-1]
