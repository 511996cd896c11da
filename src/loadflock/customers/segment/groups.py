"""Outliers that turn out to be groups of their own.

Small, distant groups fail any test for outliers, so they are looked for once the rest is fitted.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from loadflock.arrays import Floats, Indices, Mask, sample_by_segment, sample_rows
from loadflock.customers.segment.settings import TableSettings
from loadflock.segments.choose_k import CLEAR_SEPARATION, WIDE_SEPARATION, separation
from loadflock.segments.features import FeatureTable
from loadflock.segments.fitting import Fitted, Predecessor, fit_centres

MIN_GROUP_ROWS = 30
_CUT_SEPARATION = 1.45  # a little above that of a bell curve's two halves
_SAMPLE_SIZE = 2000
_CORE_NEIGHBOURS = 10


def fit_with_outlying_groups(
    table: FeatureTable, settings: TableSettings, previous: Predecessor | None
) -> Fitted:
    """Fit segments without the outliers, then let in those that are groups."""
    fit = partial(fit_centres, previous=previous, pca=settings.pca, keep_gaps=True)
    without, flagged = fit(table, settings), table.outliers
    if flagged is None or flagged.sum() < MIN_GROUP_ROWS:
        return without
    if settings.k:
        return _sharing_k(table, flagged, without, partial(fit, settings=settings))
    k = _ordinary_k(without, flagged, previous)
    least = max(MIN_GROUP_ROWS, settings.min_share * len(flagged))
    groups = [each for each in _groups(table, flagged, without) if len(each) >= least]
    groups = sorted(groups, key=len, reverse=True)[: max(settings.k_max - k, 0)]
    if not groups or not (scan := without.fit.scan):
        return without
    strays = flagged.copy()
    strays[np.concatenate(groups)] = False
    # On the same scales, so that the groups leave the other segments as they are.
    more = settings.model_copy(update={"k": k + len(groups), "m": without.scorer.m})
    whole = fit(replace(table, outliers=strays), more, scales=without.scorer.scales)
    if _outlying(whole.scores.labels, flagged).sum() != len(groups):
        return without
    scan = replace(scan, outlying_groups=len(groups))
    return replace(whole, fit=replace(whole.fit, scan=scan))


def _sharing_k(
    table: FeatureTable, flagged: Mask, without: Fitted, fit: Callable[[FeatureTable], Fitted]
) -> Fitted:
    """Let outliers have some of a given k, if the other rows would be cut where no gap is."""
    if _separation(without, ~flagged) > _CUT_SEPARATION:
        return without
    whole = fit(replace(table, outliers=np.zeros_like(flagged)))
    sizes, outlying = whole.scores.sizes, _outlying(whole.scores.labels, flagged)
    clear = _separation(whole, np.ones_like(flagged)) >= CLEAR_SEPARATION
    telling = 0 < outlying.sum() <= len(sizes) - 2 and sizes.min() >= MIN_GROUP_ROWS
    return whole if clear and telling else without


def _ordinary_k(without: Fitted, flagged: Mask, previous: Predecessor | None) -> int:
    """Return k without outlying groups. One that was kept from the previous model counts them."""
    k, scan = len(without.numbers), without.fit.scan
    if previous and scan and scan.reason == "previous":
        known = previous.labels >= 0
        return k - int(_outlying(previous.labels[known], flagged[known]).sum())
    return k


def _outlying(labels: Indices, flagged: Mask) -> Mask:
    """Mark the segments that are mostly outliers."""
    return 2 * np.bincount(labels, flagged) > np.bincount(labels)


def _groups(table: FeatureTable, flagged: Mask, without: Fitted) -> Iterator[Indices]:
    """Yield clumps of outliers that are compact, and far from each segment."""
    rows, labels = without.scores.rows, without.scores.labels
    ordinary = np.flatnonzero(~flagged)[sample_rows(int((~flagged).sum()), 10 * _SAMPLE_SIZE)]
    segments = [rows[ordinary[labels[ordinary] == each]] for each in np.unique(labels[ordinary])]
    width = _radius(rows[ordinary])
    reach = max(width / 2, 1.5 * float(np.median([*map(_radius, segments)])))
    clumps = _clumps(rows[flagged], reach)
    for clump in range(clumps.max() + 1):
        members = np.flatnonzero(flagged)[clumps == clump]
        compact = _radius(rows[members]) <= 1.5 * width
        if compact and not _share_a_code(table.values[members], table.values[ordinary]):
            sample = rows[members[sample_rows(len(members), _SAMPLE_SIZE)]]
            if all(_far_apart(sample, segment) for segment in segments):
                yield members


def _clumps(rows: Floats, reach: float) -> Indices:
    """Return each row's clump, or -1. It takes a sample: DBSCAN holds every pair within reach."""
    from sklearn.cluster import DBSCAN
    from sklearn.metrics import pairwise_distances_argmin_min

    sample = rows[sample_rows(len(rows), _SAMPLE_SIZE)]
    found = DBSCAN(reach, min_samples=_CORE_NEIGHBOURS).fit_predict(sample)
    if found.max() < 0:
        return np.full(len(rows), -1)
    nearest, distance = pairwise_distances_argmin_min(rows, sample[found >= 0])
    return np.where(distance <= 2 * reach, found[found >= 0][nearest], -1)


def _radius(rows: Floats) -> float:
    return float(np.sqrt(rows.var(axis=0).sum()))


def _share_a_code(values: Floats, ordinary: Floats) -> bool:
    """Tell whether rows all hold one unheard-of value, such as an age of 999: they are errors."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    unheard_of = (low > np.fmax.reduce(ordinary)) | (high < np.fmin.reduce(ordinary))
    return bool(((low == high) & unheard_of).any())


def _far_apart(first: Floats, second: Floats) -> bool:
    sides = np.repeat([0, 1], [len(first), len(second)])
    return len(second) < 2 or separation(np.r_[first, second], sides, 2) >= WIDE_SEPARATION


def _separation(fitted: Fitted, among: Mask) -> float:
    rows, labels = fitted.scores.rows[among], fitted.scores.labels[among]
    k = len(fitted.numbers)
    sample = np.concatenate(sample_by_segment(labels, k, 1000))
    return separation(rows[sample], labels[sample], k)
