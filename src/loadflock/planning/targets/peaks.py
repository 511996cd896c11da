"""When the load is highest, and what each home draws then."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, ratio
from loadflock.language import Phrase
from loadflock.meters.calendar import window_weights
from loadflock.meters.days import Days, DayTable
from loadflock.meters.features.periods import rebin
from loadflock.meters.traits.api import BucketTraits, find_traits
from loadflock.meters.traits.conditions import Conditions
from loadflock.planning.fleet import add_up
from loadflock.planning.groups import OUTSIDE, Grouping

HOURS = 24
# The share of each appliance's load that direct control can switch off. Rooms must stay habitable,
# so heaters and air conditioners are cycled.
SWITCHABLE = {"car": 1.0, "night_storage": 1.0, "heating": 0.5, "cooling": 0.5}
# What `measure_homes` gives for each home. All but the last are NaN for a home never seen at peak.
MEASURES = ["flexible_kw", "low_kw", "high_kw", "peak_kw", "base_kw", "mean_kw"]
MEASURES += [*(f"{appliance}_peak_kw" for appliance in SWITCHABLE), "peak_days"]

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
) -> tuple[list[PeakHours], Floats]:
    """Find each group's peak hours: `count` over the whole data, and in proportion in a span.

    Also returns each group's highest load in any one interval, in kW.
    """
    [tallies], found, highest_kwh = add_up(days, [grouping]), [], []
    for batch in tallies.batches():
        tally = tallies.of(batch)
        fleet = tally.fleet()
        shape = rebin(fleet.shape.reshape(-1, days.slots_per_day), HOURS)
        kw = shape.reshape(*fleet.kwh.shape, HOURS) * fleet.kwh[..., None]
        kw = np.where(hours_in(window), np.nan_to_num(kw), 0)
        # Compared like for like, or a growing fleet would have all its peaks at the end.
        comparable_kw = kw * np.exp(fleet.growth[:, -1:] - fleet.growth)[..., None]
        found.append([_highest(kw, comparable_kw, span, count) for span in spans])
        highest_kwh.append(tally.slot_kwh.max(axis=(1, 2)))
    peaks = [
        PeakHours(
            span,
            np.concatenate([batch[n].is_peak for batch in found]),
            np.concatenate([batch[n].mean_kw for batch in found]),
        )
        for n, span in enumerate(spans)
    ]
    return peaks, np.concatenate(highest_kwh) * days.slots_per_day / HOURS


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


def measure_homes(
    days: DayTable,
    grouping: Grouping,
    peaks: Sequence[PeakHours],
    conditions: Conditions,
    *,
    switched: bool,
) -> Floats:
    """Measure the homes as (peaks, MEASURES, homes), in the order of `days.meters`.

    Flexible load is all above base load or, if it is `switched`, what `SWITCHABLE` allows.
    """
    measures = np.full((len(peaks), len(MEASURES), len(grouping.ids)), np.nan)
    measures[:, -1] = 0
    work = partial(_measure_bucket, grouping, peaks, conditions, switched)
    for ids, values in days.map(work, Phrase("target.measuring")):
        measures[..., np.searchsorted(grouping.ids, ids)] = values
    return measures


def _measure_bucket(
    grouping: Grouping,
    peaks: Sequence[PeakHours],
    conditions: Conditions,
    switched: bool,
    days: Days,
) -> tuple[NDArray[np.object_], Floats]:
    bucket = _Bucket(
        days=days,
        day=(days.date - conditions.dates[0]).astype(np.intp),
        group=grouping.of_meters(days)[days.meter],
        kw=rebin(days.without_repeated_hour(days.import_kwh), HOURS),
        switched=switched,
    )
    # Under a price, appliances are only told of, and only for the whole period.
    traits = find_traits(days, conditions)
    measures = [
        bucket.measure(peak, traits if switched or peak is peaks[0] else None) for peak in peaks
    ]
    return days.ids, np.array(measures, dtype=np.float64)


@dataclass(frozen=True)
class _Bucket:
    days: Days
    day: Indices  # (rows,)
    group: Indices
    kw: Floats  # (rows, HOURS)
    switched: bool

    @cached_property
    def _lowest_kw(self) -> Floats:
        return self.kw.min(axis=1)

    def measure(self, peak: PeakHours, traits: BucketTraits | None) -> list[Any]:
        """Return the `MEASURES` of each meter."""
        days, day = self.days, self.day - peak.span.start
        within = days.usable & (self.group != OUTSIDE) & (day >= 0) & (self.day < peak.span.stop)
        rows = np.flatnonzero(within)
        (base_kw,) = _quantiles(days, rows, self._lowest_kw[rows], [0.5])
        mean_kw = days.mean_by_meter(days.daily_kwh, within) / HOURS

        rows = rows[np.asarray(peak.is_peak.any(axis=2))[self.group[rows], day[rows]]]
        kw, meter = self.kw[rows], days.meter[rows]
        appliances = (
            _appliance_kw(traits, rows, kw) if traits else np.zeros((len(SWITCHABLE), *kw.shape))
        )
        flexible = (kw - base_kw[meter, None]).clip(0)
        if self.switched:
            flexible = np.tensordot(list(SWITCHABLE.values()), appliances, axes=1)

        at_peak = peak.is_peak[self.group[rows], day[rows]]
        hours = at_peak.sum(axis=1)
        kwh = (np.array([flexible, kw, *appliances]) * at_peak).sum(axis=2)
        n_hours, n_days, *sums = (np.bincount(meter, v, len(days.ids)) for v in (hours, None, *kwh))
        flexible_kw, peak_kw, *appliance_kw = ratio(np.array(sums), n_hours)
        ends_kw = _quantiles(days, rows, kwh[0] / hours, [0.1, 0.9])
        return [flexible_kw, *ends_kw, peak_kw, base_kw, mean_kw, *appliance_kw, n_days]


def _appliance_kw(traits: BucketTraits, rows: Indices, home_kw: Floats) -> Floats:
    """Return (appliances, rows, HOURS). Together they draw no more than the home does."""
    by_slot = np.concatenate([traits.load_kw(name, rows) for name in SWITCHABLE])
    kw = rebin(by_slot, HOURS).reshape(len(SWITCHABLE), len(rows), HOURS).clip(0)
    kw *= HOURS / by_slot.shape[1]
    return kw * np.fmin(ratio(home_kw.clip(0), kw.sum(axis=0)), 1)


def _quantiles(days: Days, rows: np.ndarray, values: Floats, levels: Sequence[float]) -> Floats:
    """Return (levels, meters) quantiles of the `values` of `rows`; NaN for a meter with none."""
    meter = days.meter[rows]
    counts = np.bincount(meter, minlength=len(days.ids))
    table = np.full((len(counts), counts.max() + 1), np.nan)
    table[meter, np.arange(len(rows)) - (counts.cumsum() - counts)[meter]] = values
    table.sort(axis=1)
    position = np.outer(levels, (counts - 1).clip(0))
    each = np.arange(len(counts))
    below, above = (table[each, step(position).astype(np.intp)] for step in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)
