"""Readings of any unit and kind to kWh over spans of the local clock."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble import long_periods
from loadflock.meters.reading.assemble.inference import Trend
from loadflock.meters.reading.assemble.registers import Gains, register_gains
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.records import DAY, HOUR, MONTH, Mark
from loadflock.tables.parsing.cells import Codes


@dataclass(frozen=True)
class Treatment:
    """How to take each series."""

    is_register: Mask
    is_power: Mask
    end_stamped: Mask
    irregular: Mask
    trend: Trend
    scale: Floats  # to kWh or kW
    is_periodic: Mask  # its readings are weeks or months apart
    # The user said which end a stamp marks.
    told_start: Mask
    told_end: Mask


@dataclass(frozen=True)
class Spans:
    series: Codes
    start: Ints
    seconds: Ints | int  # 0 for energy of which only the day that it began is known
    kwh: Floats
    marks: NDArray[np.uint8]
    interval: Ints | int  # of its series at that time; MONTH for any period longer than a day
    revision: Ints | None = None

    def take(self, kept: Mask | Codes) -> Self:
        return type(self)(*(pick(own, kept) for own in vars(self).values()))

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def of_series(self, is_kept: Mask) -> Self:
        return self if is_kept.all() else self.where(is_kept[self.series])

    def joined(self, other: Self) -> Self:
        if not len(other.kwh) or not len(self.kwh):
            return self if len(self.kwh) else other
        given = (
            [own for own in vars(spans).values() if own is not None] for spans in (self, other)
        )
        fields = (np.broadcast_arrays(*own) for own in given)
        return type(self)(*map(np.concatenate, zip(*fields, strict=True)))


def pick(values: Any, kept: Mask | Codes) -> Any:
    """Some of an array's entries. One value that stands for all of them stays as it is."""
    return values[kept] if isinstance(values, np.ndarray) else values


def _snapped(local: Ints, seconds: Ints | int) -> Ints:
    """Stamps that are a little off, such as 00:15:07 or 00:14, moved to their interval's edge."""
    edges = (local + seconds // 2) // seconds * seconds
    if np.array_equal(edges, local):
        return local
    return np.where(np.abs(edges - local) <= np.minimum(seconds // 5, 300), edges, local)


def interval_spans(readings: Readings, seconds: Ints | int, treatment: Treatment) -> Spans:
    """For readings that each give the energy, or the mean power, of one interval."""
    series, local = readings.series, readings.local
    edge = _snapped(local, seconds)
    ends: Any = treatment.end_stamped[series] if treatment.end_stamped.any() else np.False_
    is_daily = np.equal(seconds, DAY)
    if treatment.irregular.any():
        edge = np.where(treatment.irregular[series], local, edge)
    time = readings.time if edge is local else readings.time + (edge - local)
    lasting = _lasting(readings, time, seconds, ends, treatment)
    start = edge - lasting * ends if ends.any() else edge
    if is_daily.any():
        # A day's total belongs to the day of its stamp, at whatever hour that was written.
        day = (local - ends * 300) // DAY
        # But east of Greenwich, a midnight that is written in UTC falls on the day before.
        in_utc = readings.marked(Mark.ZONED) & (readings.offset_minutes == 0)
        day += in_utc & ~ends & (local % DAY > DAY // 2) & (local % 1800 == 0)
        start = np.where(is_daily, day * DAY, start)
    factor = treatment.scale[series] if (treatment.scale != 1).any() else 1.0
    if treatment.is_power.any():
        factor = factor * np.where(treatment.is_power[series], np.divide(lasting, HOUR), 1)
    kwh = readings.value * factor
    return Spans(series, start, lasting, kwh, readings.marks, seconds, readings.revision)


def _lasting(
    readings: Readings, time: Ints, seconds: Ints | int, ends: Mask | np.bool_, treatment: Treatment
) -> Ints | int:
    """The interval, unless the next reading comes sooner."""
    room = readings.to_next(time, at_end=DAY)
    if ends.any():
        room = np.where(ends, np.roll(room, 1), room)
    is_crowded = (room < seconds) & np.less(seconds, DAY)
    if treatment.irregular.any():
        is_crowded |= treatment.irregular[readings.series] & (room <= HOUR)
    return np.where(is_crowded, np.maximum(room, 1), seconds) if is_crowded.any() else seconds


def register_spans(
    readings: Readings,
    seconds: Ints | int,
    treatment: Treatment,
    table: SeriesTable,
    cleaning: Cleaning,
    notes: Notes,
) -> Spans:
    """What each register gained. Over a long gap in daily readings, that is a period."""
    kept, kwh = _gains(readings, treatment, table, cleaning, notes)
    readings, seconds = readings.take(kept), pick(seconds, kept)
    local, is_daily = readings.local, np.equal(seconds, DAY)
    edge = np.where(treatment.irregular[readings.series], local, _snapped(local, seconds))
    # A date alone is the start of that day, unless --stamps says the end.
    is_date = (local % DAY == 0) & ~readings.marked(Mark.CLOSES_DAY)
    closes = treatment.end_stamped[readings.series] & is_date
    if (is_late := treatment.end_stamped & table.each(lambda c: c.is_numbered)).any():
        local = local + seconds * is_late[readings.series]
        edge = edge + seconds * is_late[readings.series]
    edge = np.where(is_daily, (local + 6 * HOUR) // DAY * DAY + closes * DAY, edge)
    lasting = readings.to_next(np.where(is_daily, edge, readings.time + edge - local)).clip(1)
    is_long = lasting > np.maximum(3 * seconds, seconds + 60 * cleaning.max_gap_minutes)
    is_known = ~np.isnan(kwh)
    gaps, marks = np.flatnonzero(is_long & is_known), _marks_between(readings)
    new_gaps = gaps[marks[gaps] & Mark.EARLIER.value == 0]
    notes.add("register_gaps", len(new_gaps), readings.described(table, new_gaps))
    marks |= ((lasting > 1.5 * seconds) & ~is_long) * np.uint8(Mark.SPREAD)
    if len(gaps):
        seconds = np.where(is_long & is_daily, MONTH, seconds)
        lasting = np.where(is_long & ~is_daily, 0, lasting)
    spans = Spans(readings.series, edge, lasting, kwh, marks, seconds, readings.revision)
    return spans.where(is_known)


def _gains(
    readings: Readings, treatment: Treatment, table: SeriesTable, cleaning: Cleaning, notes: Notes
) -> Gains:
    dials = treatment.scale, treatment.trend.restarts_daily, treatment.trend.runs_both_ways
    return register_gains(readings, table, *dials, cleaning, notes)


def _marks_between(readings: Readings) -> NDArray[Any]:
    """The marks of what lies between each reading and the next."""
    following = np.roll(readings.marks, -1)
    either = readings.marks | following & Mark.ESTIMATED.value
    return either & (following | ~np.uint8(Mark.EARLIER))


def _marks_of_bills(bills: Readings) -> NDArray[Any]:
    """A new bill may change the length of its neighbours, and the first few show the usual one."""
    is_new = ~bills.marked(Mark.EARLIER)
    follows = np.r_[False, np.diff(bills.series) == 0][: len(bills)]
    is_affected = (np.roll(is_new, 1) & follows) | np.roll(is_new & follows, -1)
    is_affected |= ((bills.counts <= 3) & (bills.count(is_new) > 0))[bills.series]
    return np.where(is_affected, bills.marks & ~np.uint8(Mark.EARLIER), bills.marks)


def period_spans(
    readings: Readings, treatment: Treatment, table: SeriesTable, cleaning: Cleaning, notes: Notes
) -> Spans:
    """For bills, and for registers that are read as seldom. Each span is of whole days."""
    edge, ends = long_periods.edges(readings, table, treatment.told_start, treatment.told_end)
    is_dial = treatment.is_register[readings.series]
    bills = readings.take(~is_dial)
    first, days = long_periods.covered_days(bills, table, edge[~is_dial], ends[~is_dial])
    hours = np.where(treatment.is_power[bills.series], 24 * days, 1)
    kwh = bills.value * treatment.scale[bills.series] * hours
    spans = Spans(
        bills.series, first * DAY, days * DAY, kwh, _marks_of_bills(bills), MONTH, bills.revision
    )
    if not is_dial.any():
        return spans
    edge = np.where(treatment.told_start[readings.series], readings.local // DAY, edge)
    is_dial &= readings.to_next(edge, at_end=1) > 0
    dials, edge = readings.take(is_dial), edge[is_dial] * DAY
    kept, kwh = _gains(dials, treatment, table, cleaning, notes)
    dials, edge = dials.take(kept), edge[kept]
    lasting, marks = dials.to_next(edge), _marks_between(dials)
    gains = Spans(dials.series, edge, lasting, kwh, marks, MONTH, dials.revision)
    return spans.joined(gains.where(~np.isnan(kwh) & (lasting > 0)))
