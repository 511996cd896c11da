"""When the load is highest, and what each home draws then."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, ratio
from loadflock.language import Phrase
from loadflock.meters.calendar import window_weights
from loadflock.meters.days import Days, DayTable
from loadflock.meters.features.periods import rebin
from loadflock.planning.fleet import groups_at_once, tally
from loadflock.planning.groups import OUTSIDE, Grouping

HOURS = 24
# What `measure_homes` gives for each home. All but the last are NaN for a home never seen at peak.
MEASURES = ("flexible_kw", "low_kw", "high_kw", "peak_kw", "base_kw", "mean_kw", "peak_days")

_USUAL_PEAK_SHARE = 0.02
_FEWEST_PEAK_HOURS = 10


@dataclass(frozen=True)
class PeakHours:
    """The peak hours of each group within a span of dates."""

    span: slice  # of positions among the dates
    is_peak: NDArray[np.bool_]  # (groups, dates of the span, HOURS)
    mean_kw: Floats  # (groups,) the group's load in those hours


def hours_in(window: str) -> NDArray[np.bool_]:
    """Mark the clock hours of which at least half lies in `window`."""
    return window_weights(window, HOURS) >= 0.5


def find_peak_hours(
    days: DayTable, grouping: Grouping, spans: Sequence[slice], count: int | None, window: str
) -> list[PeakHours]:
    """Find each group's peak hours: `count` over the whole data, and in proportion in a span."""
    found: list[list[PeakHours]] = []
    for batch in grouping.batches(groups_at_once(days)):
        fleet = tally(days, [batch])[0].fleet()
        shape = rebin(fleet.shape.reshape(-1, days.slots_per_day), HOURS)
        kw = shape.reshape(*fleet.kwh.shape, HOURS) * fleet.kwh[..., None]
        kw = np.where(hours_in(window), np.nan_to_num(kw), 0)
        # Compared like for like, or a growing fleet would have all its peaks at the end.
        comparable_kw = kw * np.exp(fleet.growth[:, -1:] - fleet.growth)[..., None]
        found.append([_highest(kw, comparable_kw, span, count) for span in spans])
    return [
        PeakHours(
            span,
            np.concatenate([batch[n].is_peak for batch in found]),
            np.concatenate([batch[n].mean_kw for batch in found]),
        )
        for n, span in enumerate(spans)
    ]


def _highest(kw: Floats, comparable_kw: Floats, span: slice, count: int | None) -> PeakHours:
    hours, comparable = (load[:, span].reshape(len(kw), -1) for load in (kw, comparable_kw))
    if count:
        count = int(np.ceil(count * hours.shape[1] / kw[0].size))
    count = count or max(_FEWEST_PEAK_HOURS, round(_USUAL_PEAK_SHARE * hours.shape[1]))
    # Rounded, so that hours of equal load go by date and not by the last bits of a sum.
    highest = np.argsort(-comparable.round(6), axis=1, kind="stable")[:, :count]
    is_peak = np.zeros(hours.shape, bool)
    np.put_along_axis(is_peak, highest, True, axis=1)
    is_peak &= hours > 0
    mean_kw = ratio((hours * is_peak).sum(axis=1), is_peak.sum(axis=1))
    return PeakHours(span, is_peak.reshape(len(kw), -1, HOURS), mean_kw)


def measure_homes(days: DayTable, grouping: Grouping, peaks: Sequence[PeakHours]) -> Floats:
    """Measure the homes as (peaks, MEASURES, homes), in the order of `days.meters`."""
    measures = np.full((len(peaks), len(MEASURES), len(grouping.ids)), np.nan)
    measures[:, -1] = 0
    work = partial(_measure_bucket, grouping, days.first_date, peaks)
    for ids, values in days.map(work, Phrase("target.measuring")):
        measures[..., np.searchsorted(grouping.ids, ids)] = values
    return measures


def _measure_bucket(
    grouping: Grouping, first_date: np.datetime64, peaks: Sequence[PeakHours], days: Days
) -> tuple[NDArray[np.object_], Floats]:
    day, group = (days.date - first_date).astype(np.intp), grouping.of_meters(days)[days.meter]
    kw = rebin(days.without_repeated_hour(days.import_kwh), HOURS)
    lowest_kw = kw.min(axis=1)
    measures = []
    for peak in peaks:
        in_span = (day >= peak.span.start) & (day < peak.span.stop)
        within = days.usable & (group != OUTSIDE) & in_span
        rows = np.flatnonzero(within)
        (base_kw,) = _quantiles(days, rows, lowest_kw[rows], [0.5])
        rows = rows[np.asarray(peak.is_peak.any(axis=2))[group[rows], day[rows] - peak.span.start]]
        at_peak, meter = peak.is_peak[group[rows], day[rows] - peak.span.start], days.meter[rows]
        hours = at_peak.sum(axis=1)
        flexible_kwh = ((kw[rows] - base_kw[meter, None]).clip(0) * at_peak).sum(axis=1)
        total_kwh = (kw[rows] * at_peak).sum(axis=1)
        flexible, total, n_hours, n_days = (
            np.bincount(meter, v, len(days.ids)) for v in (flexible_kwh, total_kwh, hours, None)
        )
        low_kw, high_kw = _quantiles(days, rows, flexible_kwh / hours, [0.1, 0.9])
        flexible_kw, peak_kw = ratio(flexible, n_hours), ratio(total, n_hours)
        mean_kw = days.mean_by_meter(days.daily_kwh, within) / HOURS
        measures.append([flexible_kw, low_kw, high_kw, peak_kw, base_kw, mean_kw, n_days])
    return days.ids, np.array(measures, dtype=np.float64)


def _quantiles(days: Days, rows: np.ndarray, values: Floats, levels: Sequence[float]) -> Floats:
    """Return (levels, meters) quantiles of the `values` of `rows`; NaN for a meter with none."""
    meter = days.meter[rows]
    counts = np.bincount(meter, minlength=len(days.ids))
    table = np.full((len(counts), counts.max() + 1), np.nan)
    table[meter, np.arange(len(rows)) - (counts.cumsum() - counts)[meter]] = values
    table.sort(axis=1)
    position, each = np.outer(levels, (counts - 1).clip(0)), np.arange(len(counts))
    below, above = (table[each, step(position).astype(np.intp)] for step in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)
