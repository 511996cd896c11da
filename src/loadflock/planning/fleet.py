"""The load of groups of meters, allowing for meters that come, go and miss days.

Every figure for a date rests on that date and earlier ones alone, so backtests may use it. The one
exception is that a meter which handed over to another is known not to return.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Phrase
from loadflock.meters.calendar import Dates
from loadflock.meters.days import DayFlag, Days, DayTable, sum_by_group
from loadflock.planning.groups import OUTSIDE, Grouping
from loadflock.planning.sums import GroupSums

# A meter has left once it has been silent for this long.
SILENT_DAYS = 7

_USUAL_DAYS = 14
_ENOUGH_REPORTING = 20
_MAX_CELLS = 10_000_000
_N_TALLIES = 8
_LOOK_BACK_DAYS = 28
# Exports often fill in zeros for what was not collected. A day is void if meters with this share
# of the usual load end it in zeros, as they seldom did before.
_VOID_SHARE = 0.25
_SELDOM = 0.1
_LAST_HOURS = 3


@dataclass(frozen=True)
class Fleet:
    """The daily load of some groups of meters. Arrays are (groups, dates)."""

    kwh: Floats  # of the meters in service, silent ones estimated; NaN on a thin or void day
    shape: Floats  # (groups, dates, slots): each slot's share of the day
    homes: Floats  # in service
    # How much of log(1 + kwh) is due to meters joining and leaving since the first date.
    growth: Floats
    estimated_kwh: Floats  # the part of `kwh` that stands for silent meters


@dataclass(frozen=True)
class Tally:
    """What a `Fleet` is made from. Tallies add up over buckets and over groups."""

    slot_kwh: Floats  # (groups, dates, slots) of the meters that reported
    sums: Floats  # (groups, dates, tallies), as `_meter_tallies` lists them

    def together(self) -> Self:
        """Return all groups as one."""
        return type(self)(self.slot_kwh.sum(axis=0)[None], self.sums.sum(axis=0)[None])

    def fleet(self) -> Fleet:
        """Estimate each group's load, allowing for its silent meters."""
        tallies = np.moveaxis(self.sums, 2, 0)
        staying, usual, joining, silent, leaving, reporting, homes, zeroed = tallies
        # Silent meters are taken to be as far from their usual day as those that reported are.
        prior = 0.05 * (silent + leaving) + 1e-9
        today = (staying + prior) / (usual + prior)
        kwh = staying + joining + today * silent
        yesterdays_fleet_kwh = staying + today * (silent + leaving)
        linked = (homes > 0) & (np.pad(homes, ((0, 0), (1, 0)))[:, :-1] > 0)
        steps = np.where(linked, np.log1p(kwh) - np.log1p(yesterdays_fleet_kwh), 0)
        known = reporting >= np.clip(homes / 2, 1, _ENOUGH_REPORTING)
        known &= zeroed <= _VOID_SHARE * usual + 1e-9
        measured = (staying + joining)[..., None]
        return Fleet(
            kwh=np.where(known, kwh, np.nan),
            shape=self.slot_kwh / np.where(measured > 0, measured, 1),
            homes=homes,
            growth=steps.cumsum(axis=1),
            estimated_kwh=np.where(known, today * silent, 0),
        )


@dataclass(frozen=True)
class Tallies:
    """The tally of each of any number of groups, to be taken a few at a time."""

    slot_kwh: GroupSums
    sums: GroupSums

    def of(self, groups: Indices) -> Tally:
        """Return the tally of the groups at these positions."""
        return Tally(self.slot_kwh.of(groups), self.sums.of(groups))

    def whole(self) -> Tally:
        """Return the tally of all groups."""
        return self.of(np.arange(self.sums.n_groups))

    def batches(self) -> list[Indices]:
        """Split the groups into runs that are small enough to work on."""
        return min(self.slot_kwh.batches(), self.sums.batches(), key=lambda runs: len(runs[0]))


def groups_at_once(days: DayTable) -> int:
    """Return how many groups' curves to hold at a time."""
    return max(1, _MAX_CELLS // (len(days.dates) * max(days.slots_per_day, 96)))


def add_up(days: DayTable, groupings: Sequence[Grouping]) -> list[Tallies]:
    """Add up the load of each grouping's groups, in one pass over the day table."""
    sizes = [(len(grouping.groups), len(days.dates)) for grouping in groupings]
    totals = [Tallies(GroupSums(*n, days.slots_per_day), GroupSums(*n, _N_TALLIES)) for n in sizes]
    handed_over = frozenset(days.meters.filter("handed_over")["id"])
    work = partial(_tally_bucket, groupings, handed_over, days.dates)
    for bucket in days.map(work, Phrase("planning.adding_load")):
        for total, (present, part) in zip(totals, bucket, strict=True):
            total.slot_kwh.add(present, part.slot_kwh)
            total.sums.add(present, part.sums)
    return totals


def tally(days: DayTable, groupings: Sequence[Grouping]) -> list[Tally]:
    """Return what `add_up` finds, for groupings with so few groups that all fit in memory."""
    return [tallies.whole() for tallies in add_up(days, groupings)]


def _tally_bucket(
    groupings: Sequence[Grouping], handed_over: frozenset[str], dates: Dates, days: Days
) -> list[tuple[Indices, Tally]]:
    day, n_dates = (days.date - dates[0]).astype(np.intp), len(dates)
    kwh = np.full((len(days.ids), n_dates), np.nan)
    usable = days.usable & (days.flags & DayFlag.FILLED_AHEAD.value == 0)  # known at midnight
    kwh[days.meter, day] = np.where(usable, days.daily_kwh, np.nan)
    ends_in_zeros = np.zeros(kwh.shape, bool)
    last_slots = days.import_kwh[:, (24 - _LAST_HOURS) * days.import_kwh.shape[1] // 24 :]
    ends_in_zeros[days.meter, day] = usable & ~last_slots.any(axis=1)
    tallies = _meter_tallies(kwh, ends_in_zeros, np.array([n in handed_over for n in days.ids]))
    curves = days.without_repeated_hour(days.import_kwh)
    results = []
    for grouping in groupings:
        present, local = grouping.present_in(days)
        inside, n = local != OUTSIDE, len(present)
        cell, rows = local[days.meter] * n_dates + day, usable & inside[days.meter]
        slot_kwh = sum_by_group(curves, cell, n * n_dates, rows)
        sums = np.stack([sum_by_group(values, local, n, inside) for values in tallies], axis=2)
        results.append((present, Tally(slot_kwh.reshape(n, n_dates, slot_kwh.shape[1]), sums)))
    return results


def _meter_tallies(kwh: Floats, ends_in_zeros: Mask, hands_over: Mask) -> list[Floats]:
    """Return the tallies that `Tally.fleet` unpacks. `kwh` is (meters, dates), NaN if silent."""
    reports = ~np.isnan(kwh)
    kwh = np.where(reports, kwh, 0)
    counts, totals = _running(reports), _running(kwh)
    usual = _before(totals, _USUAL_DAYS) / np.maximum(_before(counts, _USUAL_DAYS), 1)
    # Another meter carries the load of one that handed over, so it leaves after its last reading.
    is_gone = hands_over[:, None] & (reports.cumsum(axis=1) == reports.sum(axis=1, keepdims=True))
    serves = reports | ((_before(counts, SILENT_DAYS - 1) > 0) & ~is_gone)
    served = np.pad(serves, ((0, 0), (1, 0)))[:, :-1]
    staying = reports & served
    zeroed = ends_in_zeros & (_earlier(_running(ends_in_zeros)) < _SELDOM * _earlier(counts))
    return [
        kwh * staying,
        usual * staying,
        kwh * ~served,
        usual * (serves & ~reports),
        usual * (served & ~serves),
        reports.astype(np.float64),
        serves.astype(np.float64),
        usual * (staying & zeroed),
    ]


def _running(values: np.ndarray) -> Floats:
    """Return totals of all earlier dates, after a margin for looking back from the first."""
    running = np.zeros((len(values), values.shape[1] + _LOOK_BACK_DAYS))
    np.cumsum(values[:, :-1], axis=1, out=running[:, _LOOK_BACK_DAYS + 1 :])
    return running


def _before(running: Floats, n_days: int) -> Floats:
    """Return the total of the `n_days` before each date."""
    return running[:, _LOOK_BACK_DAYS:] - running[:, _LOOK_BACK_DAYS - n_days : -n_days]


def _earlier(running: Floats) -> Floats:
    """Return the total of the three weeks before the last one.

    Leaving out the last week means that zeros count as real once they have lasted that long.
    """
    return running[:, _LOOK_BACK_DAYS - SILENT_DAYS : -SILENT_DAYS] - running[:, :-_LOOK_BACK_DAYS]
