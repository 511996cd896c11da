"""Settled segments: a home changes segment only on clear and lasting evidence.

Each home has two running means of its features, with the season taken off. The usual one spans
about a year, and the recent one about two months. Where they differ by more than months do by
chance, the home has changed, and the recent one is believed. A home that has changed moves as soon
as it lies in another segment for a second month. One that has not must lie well inside it.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, Mask, column_medians, cross_counts
from loadflock.households.memory import MAX_MONTH_DAYS, MONTH_DAYS, Recall, fingerprint
from loadflock.segments.features import FeatureTable
from loadflock.segments.methods import squared_distances
from loadflock.segments.model import SegmentModel
from loadflock.segments.scaling import feature_of_column, scale_rows, unscale_rows, unweighted
from loadflock.segments.scoring import Scores

MONTH_OF_WEATHER_DAYS = MAX_MONTH_DAYS
RECENT_WEIGHT, USUAL_WEIGHT = 0.5, 0.06  # of a month
# These two are in units of a month's scatter about the usual.
HALF_BELIEVED, REAL_CHANGE = 0.8, 1.7
# How far past the border a home that has not changed must lie. The other centre lies at 0.5.
# Less will do once it has been in doubt for longer than this, or while its first year lasts.
UNCHANGED_LEAD, _PATIENCE_DAYS = 1.0, 6 * MONTH_DAYS
_EARLY_DAYS_WEIGHT = 1.5
_STEADY = 0.42  # of a real change
_HOLIDAY_ALLOWANCE = 1.4  # on the scatter of volatility, which a trip away raises for a month
# With fewer homes, the scatter is taken to be London's, and no shift is taken for common to all.
_MIN_HOMES, _USUAL_SCATTER, _LEAST_SCATTER = 30, 0.4, 0.1
_OWN_SHIFT = 0.3  # of the scatter: so much of a common shift may come from homes that changed
CAUSES = ("changed", "nearer", "refitted", "remeasured")


@dataclass(frozen=True)
class Settled:
    """The outcome for the homes of a feature table."""

    labels: Indices
    period_segments: NDArray[np.int32]
    state: pl.DataFrame  # `id`, and the columns that the memory keeps
    # `id`, `previous_segment`, `segment`, `days`, `cause`, `feature`, `before` and `now`.
    movers: pl.DataFrame


@dataclass(frozen=True)
class _Means:
    """Homes' features in standard deviations, without weights."""

    period: Floats
    before: Floats  # the usual, up to this period
    usual: Floats
    recent: Floats
    scatter: Floats  # (columns,)
    maturity: Floats  # the share of a year that is known of each home

    @property
    def believed(self) -> Floats:
        """The usual, moved towards the recent in each feature that clearly differs."""
        change = self.recent - self.usual
        return self.usual + change**3 / (change**2 + (HALF_BELIEVED * self.scatter) ** 2)

    @property
    def change(self) -> Floats:
        """How much each home has changed, from 0 to 1 for a real change."""
        return _change((self.recent - self.usual) / self.scatter, np.isfinite(self.period))


def _change(differences: Floats, is_known: Mask) -> Floats:
    """Go by cubes, so that a change in one feature is not lost among those that stay."""
    cubes = np.where(is_known, np.minimum(np.abs(differences), 5) ** 3, 0)
    mean = np.nansum(cubes, axis=1) / np.maximum(is_known.sum(axis=1), 1)
    return np.minimum(np.cbrt(mean) / REAL_CHANGE, 1)


def settle(
    table: FeatureTable,
    n_days: NDArray[np.integer],
    model: SegmentModel,
    scores: Scores,
    recall: Recall,
    is_unseen_season: bool,
) -> Settled:
    """Update each home's memory with this period, of which it has `n_days`, and place it."""
    past = table.ids.to_frame().join(recall.homes, on="id", how="left", maintain_order="left")
    new_days = np.rint(n_days * recall.new_days / recall.period.days)
    known_days = past["known_days"].fill_null(0).to_numpy()
    means = _means(table, past, model, recall, is_unseen_season, new_days, known_days)
    scales, numbers = unweighted(model.scales), np.array(model.numbers, np.int32)
    was = past["segment"].replace_strict(numbers, range(len(numbers)), default=-1).to_numpy()
    labels, doubt_days, is_refitted = scores.labels, np.zeros(len(was)), np.zeros(len(was), bool)
    if (has_past := past["segment"].is_not_null().to_numpy()).any():
        believed = model.scorer.score(unscale_rows(scales, means.believed))
        doubt_days = (past["doubt_days"].fill_null(0).to_numpy() + new_days) * (labels != was)
        if recall.period.days > MAX_MONTH_DAYS:  # lasting evidence in itself
            doubt_days = np.maximum(doubt_days, n_days * (labels != was))
        is_refitted = _is_refitted(was, believed.labels, model, recall)
        is_moved = _is_confirmed(was, believed, scores, means, doubt_days, model)
        is_moved &= recall.new_days > 0 or recall.period.days > MAX_MONTH_DAYS
        labels = np.where(has_past, np.where(is_moved | is_refitted, believed.labels, was), labels)
    state = {
        "id": table.ids,
        "segment": numbers[labels],
        "known_days": (known_days + new_days).astype(np.int32),
        "doubt_days": (doubt_days * (labels == was)).astype(np.int32),
    }
    # Or the old habits would draw a home that has moved back, once its change is no longer recent.
    usual = np.where((labels != was)[:, None], (means.usual + means.believed) / 2, means.usual)
    for mean, rows in {"usual": usual, "recent": means.recent}.items():
        columns = unscale_rows(scales, rows).T.astype(np.float32)
        state |= {f"{mean}_{n}": x for n, x in zip(model.feature_names, columns, strict=True)}
    cause = np.select([~has_past, is_refitted, means.change >= 0.5], [3, 2, 0], 1)
    movers = _movers(past, recall, model, means, labels, cause, doubt_days)
    return Settled(labels, numbers[scores.labels], pl.DataFrame(state, nan_to_null=True), movers)


def _means(
    table: FeatureTable,
    past: pl.DataFrame,
    model: SegmentModel,
    recall: Recall,
    is_unseen_season: bool,
    new_days: Floats,
    known_days: NDArray[np.integer],
) -> _Means:
    scales, names = unweighted(model.scales), model.feature_names

    def recalled(mean: str) -> Floats:
        columns = (past.get_column(f"{mean}_{name}", default=None) for name in names)
        values = [
            np.full(len(past), np.nan) if each is None else each.to_numpy() for each in columns
        ]
        return scale_rows(scales, np.column_stack(values).astype(float))

    period = scale_rows(scales, table.pick(table.comparable, names))
    usual, recent = recalled("usual"), recalled("recent")
    shift, scatter = _common_shift(period - usual)
    # Homes that were already changing would pass for chance, and so hide their own change.
    was_steady = _change((recent - usual) / scatter, np.isfinite(period)) < _STEADY
    if was_steady.mean() > 0.25:
        shift, scatter = _common_shift((period - usual)[was_steady])
    if recall.header.model != fingerprint(model):  # which allowed for other seasons, or for none
        usual, recent = usual + shift, recent + shift
    elif is_unseen_season or not recall.header.drift_days:  # the season, or a month's weather
        period = period - np.sign(shift) * (np.abs(shift) - _OWN_SHIFT * scatter).clip(0)
    is_volatility = np.array(names)[feature_of_column(scales)] == "volatility"
    scatter = np.where(is_volatility, _HOLIDAY_ALLOWANCE * scatter, scatter)

    def updated(mean: Floats, monthly_weight: float) -> Floats:
        # While little is known this is near the plain mean, but slower to take in a change.
        weight = np.maximum(
            1 - (1 - monthly_weight) ** (new_days / MONTH_DAYS),
            new_days / np.maximum(known_days * _EARLY_DAYS_WEIGHT + new_days, 1),
        )
        return np.where(
            np.isnan(mean), period, mean + weight[:, None] * np.nan_to_num(period - mean)
        )

    return _Means(
        period,
        usual,
        updated(usual, USUAL_WEIGHT),
        updated(recent, RECENT_WEIGHT),
        scatter,
        np.minimum((known_days + new_days) / 365, 1),
    )


def _common_shift(changes: Floats) -> tuple[Floats, Floats]:
    """Return each column's median change, and a robust standard deviation about it."""
    is_told = np.isfinite(changes).sum(axis=0) >= _MIN_HOMES
    shift = column_medians(changes)
    scatter = np.fmax(1.48 * column_medians(np.abs(changes - shift)), _LEAST_SCATTER)
    return np.where(is_told, shift, 0), np.where(is_told, scatter, _USUAL_SCATTER)


def _is_confirmed(
    was: Indices,
    believed: Scores,
    period: Scores,
    means: _Means,
    doubt_days: Floats,
    model: SegmentModel,
) -> Mask:
    """Pick the homes whose evidence for another segment is clear, and has lasted."""
    is_lasting = doubt_days > MAX_MONTH_DAYS
    needed = (
        UNCHANGED_LEAD
        * means.maturity
        * (1 - means.change)
        * np.sqrt(_PATIENCE_DAYS / doubt_days.clip(_PATIENCE_DAYS))
    )
    is_clear = _lead(believed.rows, was, believed.labels, model) > needed
    return is_lasting & is_clear & (_lead(period.rows, was, believed.labels, model) > 0)


def _lead(rows: Floats, old: Indices, new: Indices, model: SegmentModel) -> Floats:
    """Return how far rows lie past the border from `old` to `new`, in gaps between centres."""
    each, centres = np.arange(len(rows)), model.centres
    if model.geometry and not model.is_round:  # its centres may coincide
        squares = model.geometry.squares(rows, centres)
        gaps = squares[each, old] + squares[each, new]
    else:
        squares = squared_distances(rows, centres)
        gaps = squared_distances(centres, centres)[old, new]
    return (squares[each, old] - squares[each, new]) / (2 * gaps + 1e-12)


def _is_refitted(was: Indices, now: Indices, model: SegmentModel, recall: Recall) -> Mask:
    """Pick homes whose old segment has no successor, or that belong in one that is new."""
    if recall.header.model == fingerprint(model):
        return was < 0
    k = len(model.segments)
    shared = cross_counts(was[was >= 0], now[was >= 0], (k, k))
    # A fit that does not follow the earlier model may use a number for something else.
    carries_on = (shared.diagonal() == shared.max(axis=1)) & shared.any(axis=1)
    return (was < 0) | ~carries_on[was] | ~carries_on[now]


def _movers(
    past: pl.DataFrame,
    recall: Recall,
    model: SegmentModel,
    means: _Means,
    labels: Indices,
    cause: Indices,
    doubt_days: Floats,
) -> pl.DataFrame:
    """List who moved, with the feature that did most to take each home there."""
    listed = past.select("id").join(recall.previous, on="id", how="left", maintain_order="left")
    previous, numbers = past["segment"].fill_null(listed["segment"]), np.array(model.numbers)
    rows = np.flatnonzero((previous != pl.Series(numbers[labels])).fill_null(False))
    was = previous[rows].replace_strict(numbers, range(len(numbers)), default=0).to_numpy()
    owner = np.array(feature_of_column(model.scales), np.intp)
    weights = np.array([scale.weight for scale in model.scales])[owner] ** 0.5
    towards = (model.centres[labels[rows]] - model.centres[was]) * weights
    pulls = np.nan_to_num((means.period[rows] - means.before[rows]) * towards)
    feature, scales = owner[pulls.argmax(axis=1)], unweighted(model.scales)
    before, now = (
        unscale_rows(scales, each[rows])[np.arange(len(rows)), feature]
        for each in (means.before, means.period)
    )
    columns = {
        "id": past["id"][rows],
        "previous_segment": previous[rows],
        "segment": numbers[labels[rows]].astype(np.int32),
        "days": doubt_days[rows].astype(np.int32),
        "cause": pl.Series(CAUSES)[cause[rows]],
        "feature": pl.Series(model.feature_names)[feature],
        "before": before,
        "now": now,
    }
    return pl.DataFrame(columns, nan_to_null=True)
