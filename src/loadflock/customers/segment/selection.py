"""Which of a table's measures are worth clustering on."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from loadflock.arrays import Floats, Indices, Mask, group_means, sample_rows
from loadflock.customers.columns import Column, Role

REDUNDANT_CORRELATION = 0.98
MIN_KNOWN_SHARE = 0.2
_SAMPLE_SIZE = 5000
_FEW_ROWS = 20


def stacked(columns: Sequence[Column]) -> Floats:
    """Return the columns' values side by side."""
    return np.column_stack([column.values for column in columns if column.values is not None])


def with_role(columns: list[Column], names: Collection[str], role: Role) -> list[Column]:
    """Return the columns, with the named ones in another role."""
    return [replace(column, role=role) if column.name in names else column for column in columns]


def settle_flags(columns: list[Column]) -> list[Column]:
    """Make measures of flags, if they are most of what the table has.

    Otherwise they only describe: a 0/1 column would cut the customers in two, whatever they did.
    """
    roles = [column.role for column in columns]
    if roles.count(Role.FLAG) <= 2 * roles.count(Role.MEASURE):
        return columns
    return [replace(c, role=Role.MEASURE) if c.role == Role.FLAG else c for c in columns]


def drop_sparse(columns: list[Column]) -> list[Column]:
    """Set aside measures that few rows fill: they tell who was asked, not what customers do."""
    known = {
        column.name: np.count_nonzero(~np.isnan(column.values))
        for column in columns
        if column.role == Role.MEASURE and column.values is not None
    }
    least = MIN_KNOWN_SHARE * max(known.values(), default=0)
    return with_role(columns, [name for name in known if known[name] < least], Role.SPARSE)


def drop_redundant(columns: list[Column]) -> list[Column]:
    """Of measures that rank the rows alike, keep the fullest, or else the first."""
    measures = [column for column in columns if column.role == Role.MEASURE]
    if len(measures) < 2:
        return columns
    values = stacked(measures)
    alike = _alike(values[sample_rows(len(values), _SAMPLE_SIZE)])
    kept = np.zeros(len(measures), bool)
    twins = {}
    for index in np.argsort(np.isnan(values).sum(axis=0), kind="stable"):
        repeated = np.flatnonzero(alike[index] & kept)
        kept[index] = not len(repeated)
        if len(repeated):
            twins[measures[index].name] = measures[repeated[0]].name
    return [
        replace(c, role=Role.REDUNDANT, twin=twins[c.name]) if c.name in twins else c
        for c in columns
    ]


def _alike(values: Floats) -> Mask:
    """Mark the pairs of columns that rank the rows alike. Wild values make any pair correlate."""
    if len(values) < _FEW_ROWS:  # and then ranks agree by chance
        return np.abs(_correlations(values)) > 1 - 1e-9
    ranks = rankdata(values, axis=0, nan_policy="omit")
    # Columns that are zero in the same rows rank alike, whatever they hold in the others.
    unusual = np.where(ranks == np.nanmedian(ranks, axis=0), np.nan, ranks)
    overall, apart = (np.abs(_correlations(each)) for each in (ranks, unusual))
    return (overall >= REDUNDANT_CORRELATION) & ~(apart < 0.9)


def _correlations(values: Floats) -> Floats:
    """Return Pearson's r over the rows that have both columns; NaN where it is undefined."""
    known = (~np.isnan(values)).astype(float)
    filled = np.nan_to_num(values)
    centred = (filled - filled.sum(axis=0) / known.sum(axis=0).clip(1)) * known
    counts, sums = known.T @ known, centred.T @ known
    with np.errstate(invalid="ignore", divide="ignore"):
        spreads = (centred**2).T @ known - sums**2 / counts
        found = (centred.T @ centred - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)
    return np.where(counts >= min(_FEW_ROWS, len(values)), found, np.nan)


def anova_f(values: Floats, classes: Indices) -> float:
    """Return the one-way F statistic of a column, over the rows that have a value and a class."""
    usable = ~np.isnan(values) & (classes >= 0)
    found, codes = np.unique(classes[usable], return_inverse=True)
    if not 1 < len(found) < len(codes):
        return 0.0
    values = values[usable]
    means = group_means(values[:, None], codes, len(found))[codes, 0]
    between = np.square(means - values.mean()).sum() / (len(found) - 1)
    return float(between / (np.square(values - means).sum() / (len(codes) - len(found)) + 1e-300))
