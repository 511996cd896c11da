"""Readings of any unit and kind to kWh over spans of the local clock."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble.inference import Trend
from loadflock.meters.reading.assemble.registers import register_gains
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.records import DAY, HOUR, Mark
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


@dataclass(frozen=True)
class Spans:
    series: Codes
    start: Ints
    seconds: Ints | int
    kwh: Floats
    marks: NDArray[np.uint8]
    revision: Ints | None = None

    def take(self, kept: Mask | Codes) -> Self:
        return type(self)(*(pick(own, kept) for own in vars(self).values()))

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
    return Spans(series, start, lasting, readings.value * factor, readings.marks, readings.revision)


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
) -> tuple[Spans, Floats]:
    """The spans, and each series' kWh over gaps that are too long to say when it was used."""
    dials = treatment.scale, treatment.trend.restarts_daily, treatment.trend.runs_both_ways
    kept, kwh = register_gains(readings, table, *dials, cleaning, notes)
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
    gaps = np.flatnonzero(is_long & is_known)
    notes.add("register_gaps", len(gaps), readings.described(table, gaps))
    marks: NDArray[Any] = readings.marks | np.roll(readings.marks, -1) & Mark.ESTIMATED.value
    marks |= (lasting > 1.5 * seconds) * np.uint8(Mark.SPREAD)
    spans = Spans(readings.series, edge, lasting, kwh, marks, readings.revision)
    unplaced: NDArray[Any] = np.bincount(readings.series[gaps], kwh[gaps], len(table))
    return spans.take(is_known & ~is_long), unplaced
