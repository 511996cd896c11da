"""Readings that share a series and a time: repeats, conflicts, and the hour that occurs twice."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, run_starts, stretches
from loadflock.meters.reading.assemble.timezones import changing_hours
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.records import HOUR, Mark
from loadflock.tables.parsing.cells import Codes

# Values that differ by less are one reading, rounded in two ways.
_SAME = 1e-6


class Distinct(NamedTuple):
    readings: Readings
    # In a repeated hour, `readings` holds the lower value and these the higher, in order.
    # They belong to the readings marked REPEAT.
    second_pass: Floats


def without_duplicates(
    readings: Readings, table: SeriesTable, zone: str | None, notes: Notes
) -> Distinct:
    """One reading for each series and time. The order of the duplicates does not matter."""
    starts = run_starts(readings.time, readings.series)
    unmarked = ~np.uint8(Mark.REPEAT)
    if len(starts) == len(readings):
        return Distinct(replace(readings, marks=readings.marks & unmarked), np.empty(0))
    copies = np.diff(starts, append=len(readings))
    shared = np.flatnonzero(copies > 1)
    is_first = np.zeros(len(readings), np.bool_)
    is_first[starts] = True
    single = readings.take(is_first)
    low, high, valid = _merge(readings, starts[shared], copies[shared], single, shared)
    differ = high - low > _SAME * np.abs(high) + 1e-12
    twice = _in_repeated_hour(single, copies, shared, differ, zone) & (valid > 1)
    single.value[shared] = np.where(twice, low, high)
    single.marks[:] &= unmarked
    single.marks[shared[twice]] |= Mark.REPEAT.value
    notes.add("repeated_hour", twice.sum(), single.described(table, shared[twice]))
    exact = ~differ & ~twice & (valid > 1)
    notes.add("duplicates", (valid[exact] - 1).sum(), single.described(table, shared[exact]))
    conflicts = np.flatnonzero(differ & ~twice)
    places = single.described(table, shared[conflicts])
    notes.add(
        "conflicts",
        len(conflicts),
        (
            f"{place}: {low[at]:g} and {high[at]:g}"
            for at, place in zip(conflicts, places, strict=True)
        ),
    )
    return Distinct(single, high[twice])


def _merge(
    readings: Readings, starts: Codes, copies: Codes, single: Readings, shared: Codes
) -> tuple[Floats, Floats, Codes]:
    """Each group's lowest and highest value, and how many it has. Sets the marks of `single`.

    An estimate gives way to an actual reading.
    """
    members, groups = stretches(starts, copies), np.cumsum(copies) - copies
    value, marks = readings.value[members], readings.marks[members]
    is_actual = ~np.isnan(value) & (marks & Mark.ESTIMATED.value == 0)
    has_actual = np.logical_or.reduceat(is_actual, groups)
    value = np.where(np.repeat(has_actual, copies) & ~is_actual, np.nan, value)
    single.marks[shared] = np.bitwise_or.reduceat(marks, groups) & ~(
        has_actual * np.uint8(Mark.ESTIMATED)
    )
    single.offset_minutes[shared] = np.maximum.reduceat(readings.offset_minutes[members], groups)
    valid = np.add.reduceat(~np.isnan(value), groups, dtype=np.intp)
    return np.fmin.reduceat(value, groups), np.fmax.reduceat(value, groups), valid


def _in_repeated_hour(
    single: Readings, copies: Codes, shared: Codes, differ: Mask, zone: str | None
) -> Mask:
    """Which shared stamps occur more often than their neighbours, when clocks go back."""
    time, series = single.time[shared], single.series[shared]
    twice = single.marked(Mark.REPEAT)[shared]
    hours = changing_hours(zone, time, repeated=True)
    if not len(hours):
        return twice
    # An end stamp can fall on either edge of the hour.
    since = time - hours[np.maximum(np.searchsorted(hours, time, side="right") - 1, 0)]
    near = np.flatnonzero((since >= 0) & (since <= HOUR) & ~single.marked(Mark.ZONED)[shared])
    if not len(near):
        return twice
    keys = single.series << 32 | single.time

    def copies_at(shift: int) -> Codes:
        wanted = keys[shared[near]] + shift
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[found] == wanted, copies[found], 1)

    near = near[copies[shared[near]] > np.maximum(copies_at(-HOUR), copies_at(HOUR))]
    # Without a zone, a lone exact repeat on such a night is more likely just a repeat.
    night = np.unique(series[near] << 32 | time[near] // (12 * HOUR), return_inverse=True)[1]
    gaps = single.to_next(single.time, at_end=HOUR)[shared[near]]
    fills_hour = np.bincount(night, np.minimum(gaps, HOUR))[night] >= HOUR
    twice[near[fills_hour | differ[near] | (zone is not None)]] = True
    return twice
