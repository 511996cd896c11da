"""Readings that share a series and a time: totals, repeats, conflicts, and the repeated hour."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.language import Phrase
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, run_starts, stretches
from loadflock.meters.reading.assemble.timezones import changing_hours
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, HOUR, Mark
from loadflock.tables.parsing.cells import Codes

# Values that differ by less are one reading, rounded in two ways.
_SAME = 1e-6


class Distinct(NamedTuple):
    readings: Readings
    # In a repeated hour, `readings` holds the lower value and these the higher, in order.
    # They belong to the readings marked REPEAT.
    second_pass: Floats
    # The readings that stand for a conflict which nothing settled, and how far its values differ.
    disputed: Codes = np.empty(0, np.intp)
    spread: Floats = np.empty(0)


def without_day_totals(readings: Readings, table: SeriesTable, notes: Notes) -> Readings:
    """Leave out rows at the edge of a day that are the sum of the day's other rows."""
    crowded = np.flatnonzero(readings.to_next(readings.time, at_end=DAY) <= 60)
    crowded = crowded[(readings.local[crowded] + 60) % DAY <= 60]
    if not len(crowded):
        return readings
    value, local = np.nan_to_num(readings.value), readings.local
    size, ahead = np.abs(value), readings.to_next(readings.time, at_end=1) == 0
    mean = readings.per_series(np.add, size) / np.maximum(readings.counts, 1)
    is_less = ahead & (size < np.roll(size, -1))
    is_less |= np.roll(ahead, 1) & (size <= np.roll(size, 1))
    is_large = ahead | np.roll(ahead, 1) | (size > 4 * mean[readings.series])
    at = np.flatnonzero(((local + 60) % DAY <= 60) & is_large & ~is_less)
    totals, value[at] = value[at], 0
    sums, keys = np.r_[0, np.cumsum(value)], np.maximum.accumulate(readings.series << 32 | local)
    is_total = np.zeros(len(at), np.bool_)
    for start in (0, 1, -DAY, 1 - DAY):  # the day may lie ahead or behind, with either end stamped
        midnight = readings.series[at] << 32 | (local[at] + 60) // DAY * DAY + start
        first, last = np.searchsorted(keys, [midnight, midnight + DAY])
        adds_up = np.abs(sums[last] - sums[first] - totals) < 0.01 * np.abs(totals)
        is_total |= (last - first > 12) & adds_up
    notes.add("total_rows", is_total.sum(), readings.described(table, at[is_total]))
    return readings.take(~np.isin(np.arange(len(readings)), at[is_total]))


def without_duplicates(
    readings: Readings, table: SeriesTable, options: ReadOptions, notes: Notes
) -> Distinct:
    """Keep one reading for each series and time: the later revision, and then the actual one."""
    unmarked = ~np.uint8(Mark.REPEAT)
    if readings.to_next(readings.time, at_end=1).all():
        return Distinct(replace(readings, marks=readings.marks & unmarked), np.empty(0))
    starts = run_starts(readings.time, readings.series)
    copies = np.diff(starts, append=len(readings))
    shared, single = np.flatnonzero(copies > 1), readings.take(starts)
    members = readings.take(stretches(starts[shared], copies[shared]))
    groups, sizes = np.cumsum(copies[shared]) - copies[shared], copies[shared]
    low, high = np.fmin.reduceat(members.value, groups), np.fmax.reduceat(members.value, groups)
    single.marks[shared] = np.bitwise_or.reduceat(members.marks, groups)
    single.offset_minutes[shared] = np.maximum.reduceat(members.offset_minutes, groups)
    count = np.add.reduceat(~np.isnan(members.value), groups, dtype=np.intp)
    twice = _in_repeated_hour(single, copies, shared, _differ(low, high), options.timezone)
    twice &= count > 1
    best = _best(members, groups, sizes)
    value = np.where(best, members.value, np.nan)
    least, most = np.fmin.reduceat(value, groups), np.fmax.reduceat(value, groups)
    conflict = _differ(least, most) & ~twice
    single.value[shared] = np.where(twice, low, _settled(value, groups, options.conflicts))
    is_actual = np.logical_or.reduceat(best & ~members.marked(Mark.ESTIMATED), groups)
    single.marks[shared[is_actual & ~twice]] &= ~np.uint8(Mark.ESTIMATED | Mark.VOID)
    single.marks[:] &= unmarked
    single.marks[shared[twice]] |= Mark.REPEAT.value
    if single.revision is not None and members.revision is not None:
        single.revision[shared] = np.maximum.reduceat(members.revision, groups)
    exact = ~_differ(low, high) & ~twice & (count > 1) & (options.conflicts != "sum")
    revised = _differ(low, high) & ~twice & ~conflict
    notes.add("repeated_hour", twice.sum(), single.described(table, shared[twice]))
    notes.add("duplicates", (count[exact] - 1).sum(), single.described(table, shared[exact]))
    notes.add("revised", revised.sum(), single.described(table, shared[revised]))
    described = single.described(table, shared[conflict])
    places = zip(described, least[conflict], most[conflict], strict=True)
    examples = (Phrase("reading.two_values", place=p, low=a, high=b) for p, a, b in places)
    notes.add("conflicts_settled" if options.conflicts else "conflicts", conflict.sum(), examples)
    conflict &= options.conflicts is None
    return Distinct(single, high[twice], shared[conflict], (most - least)[conflict])


def _differ(low: Floats, high: Floats) -> Mask:
    return high - low > _SAME * np.abs(high) + 1e-12


def _best(members: Readings, groups: Codes, sizes: Codes) -> Mask:
    """In each group, the readings that no other outranks."""
    revision = 0 if members.revision is None else members.revision
    rank = 2 * revision + ~members.marked(Mark.ESTIMATED)
    rank = np.where(np.isnan(members.value), -(2**62), rank)
    return (rank == np.repeat(np.maximum.reduceat(rank, groups), sizes)) & ~np.isnan(members.value)


def _settled(value: Floats, groups: Codes, conflicts: str | None) -> Floats:
    """One value for each group. With no word from the user it is the middle, whatever the order."""
    low, high = np.fmin.reduceat(value, groups), np.fmax.reduceat(value, groups)
    if conflicts in ("first", "last"):
        places = np.where(np.isnan(value), np.nan, np.arange(len(value)))
        chosen = (np.fmin if conflicts == "first" else np.fmax).reduceat(places, groups)
        return value[np.where(np.isnan(chosen), groups, chosen).astype(np.intp)]
    if conflicts == "sum":
        return np.where(np.isnan(low), np.nan, np.add.reduceat(np.nan_to_num(value), groups))
    return {"largest": high, "smallest": low}.get(conflicts or "", (low + high) / 2)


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
