"""Spans to rows of slots, and a meter's series to one row a day in each direction."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.meters.days import DayFlag
from loadflock.meters.reading.assemble.series import Ints, SeriesTable, run_starts, stretches
from loadflock.meters.reading.assemble.spans import Spans
from loadflock.meters.reading.layout.vocabulary import unit_named
from loadflock.meters.reading.records import DAY, HOUR, Mark
from loadflock.tables.parsing.cells import Codes

# A slot is whole if readings cover this much of it.
_WHOLE = 0.95
# A period's `day` holds its first day above its length, which takes so many bits.
LENGTH_BITS = 16


@dataclass(frozen=True)
class Grid:
    """A row for each series and day, in that order."""

    series: Codes
    day: Ints
    kwh: Floats
    flags: NDArray[np.uint8]
    revision: Ints
    loose_kwh: Floats  # in slots that the readings cover only in part

    def take(self, rows: Codes | Mask) -> Self:
        return type(self)(*(own[rows] for own in vars(self).values()))


def to_grid(spans: Spans, slot_seconds: int) -> Grid:
    """Add up the spans in slots. A slot that they do not fill is missing."""
    slots = DAY // slot_seconds
    spans, cell = within_slots(spans, slot_seconds)
    day = cell // slots
    starts = run_starts(day, spans.series)
    keys, run_row = np.unique(spans.series[starts] << 32 | day[starts], return_inverse=True)
    cell += np.repeat((run_row - day[starts]) * slots, np.diff(starts, append=len(cell)))
    is_loose = np.flatnonzero(np.equal(spans.seconds, 0))
    loose_kwh = np.bincount(cell[is_loose] // slots, spans.kwh[is_loose], len(keys)).astype(float)
    placed = np.where(spans.seconds, spans.kwh, 0) if len(is_loose) else spans.kwh
    kwh = np.bincount(cell, placed, len(keys) * slots).astype(np.float64, copy=False)
    if isinstance(spans.seconds, int):
        covered = np.bincount(cell, minlength=len(kwh)) * spans.seconds
    else:
        covered = np.bincount(cell, spans.seconds, len(kwh))
    marks = np.zeros(len(keys), np.uint8)
    np.bitwise_or.at(marks, run_row, np.bitwise_or.reduceat(spans.marks, starts))
    is_overfull = covered >= slot_seconds + min(slot_seconds, HOUR)
    marks[np.flatnonzero(is_overfull) // slots] |= Mark.REPEAT.value
    short = np.flatnonzero(covered < _WHOLE * slot_seconds)
    loose_kwh += np.bincount(short // slots, kwh[short], len(keys))
    kwh[short] = np.nan
    revision = np.zeros(len(keys), np.int64)
    if spans.revision is not None and len(starts):
        revision[run_row] = np.maximum.reduceat(spans.revision, starts)
    rows = keys >> 32, keys & 0xFFFFFFFF, kwh.reshape(-1, slots)
    return Grid(*rows, _as_flags(marks), revision, loose_kwh)


def to_periods(spans: Spans) -> Grid:
    """A row of one slot for each span of whole days."""
    day = spans.start // DAY << LENGTH_BITS | spans.seconds // DAY
    revision = np.zeros(len(day), np.int64) if spans.revision is None else spans.revision
    flags = _as_flags(spans.marks & np.uint8(Mark.ESTIMATED))
    grid = Grid(spans.series, day, spans.kwh[:, None], flags, revision, np.zeros(len(day)))
    return grid.take(np.unique(spans.series << 32 | day, return_index=True)[1])


def within_slots(spans: Spans, slot_seconds: int) -> tuple[Spans, Ints]:
    """Share out any span that crosses slots. Slots are numbered from 1970."""
    first = spans.start // slot_seconds
    count = (spans.start + np.maximum(spans.seconds - 1, 0)) // slot_seconds - first + 1
    if not len(count) or count.max() == 1:
        return spans, first
    whole, cell = spans.take(np.repeat(np.arange(len(count)), count)), stretches(first, count)
    start = np.maximum(whole.start, cell * slot_seconds)
    seconds = np.minimum(whole.start + whole.seconds, (cell + 1) * slot_seconds) - start
    # A day's total says nothing of the day's shape.
    is_spread = np.greater_equal(whole.seconds, DAY) & (slot_seconds < DAY)
    marks = whole.marks | is_spread * np.uint8(Mark.ESTIMATED)
    kwh = whole.kwh * (np.maximum(seconds, 1) / np.maximum(whole.seconds, 1))
    return replace(whole, start=start, seconds=seconds, kwh=kwh, marks=marks), cell


def _as_flags(marks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    meanings = {
        Mark.ESTIMATED: DayFlag.ESTIMATED,
        Mark.REPEAT: DayFlag.CLOCK_CHANGE,
        Mark.SPREAD: DayFlag.FILLED,
    }
    flags = [(marks & mark.value != 0) * np.uint8(flag) for mark, flag in meanings.items()]
    return np.bitwise_or.reduce(flags)


def _ranks(keys: list[NDArray]) -> Codes:
    """Number the distinct combinations of the keys, in the order of `np.lexsort`."""
    order = np.lexsort(keys)
    starts, ranks = run_starts(*(key[order] for key in keys)), np.empty_like(order)
    ranks[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    return ranks


@dataclass
class Merger:
    """Brings one direction's series together, and counts what it met on the way.

    Rates, phases and devices add up. The same energy, given twice, is counted once: the whole
    before its parts, a later revision before an earlier, a finer interval before a coarser, and
    energy before power. Net and gross generation serve only where nothing else has a value.
    """

    table: SeriesTable
    seconds: Ints  # each series' interval
    is_net: Mask
    conflicts: str | None  # how the user settles them

    def __post_init__(self) -> None:
        table = self.table
        self.contributed = np.ones(len(table), np.bool_)
        self.counts: Counter[str] = Counter()
        self.disputed_kwh = np.zeros(len(table.ids))  # by which each meter's sources differ
        self.is_power = table.each(lambda channel: unit_named(channel.unit).is_power)
        self.form = 4 * self.seconds + 2 * self.is_power + table.each(lambda c: c.named_register)

    def merge(self, grid: Grid) -> Grid:
        """One row for each meter and day."""
        table = self.table
        used = grid.series[run_starts(grid.series)]
        if len(np.unique(table.meter[used])) == len(used):
            return grid
        names = sorted({"", *(channel.part for channel in table.channels)})
        part = table.each(lambda channel: names.index(channel.part))
        tier = self.is_net + 2 * table.each(lambda channel: channel.flow == "generation")
        device = table.device * table.each(lambda channel: not channel.one_device_at_a_time)
        grid = self._combine(grid, [tier, device, part], self._revised, self.form)
        grid = self._combine(grid, [tier, device, part > 0], self._added)
        grid = self._combine(grid, [tier, device], self._whole, part > 0)
        grid = self._combine(grid, [tier, device > 0], self._added)
        grid = self._combine(grid, [tier], self._revised, device > 0)
        return self._combine(grid, [], self._filled, tier)

    def _combine(
        self,
        grid: Grid,
        keys: list[NDArray],
        join: Callable[[Grid, Grid], Grid],
        preference: NDArray | None = None,
    ) -> Grid:
        """Join the rows that share meter, day and `keys`, starting from the most preferred."""
        group = _ranks([*reversed(keys), self.table.meter])
        used = np.flatnonzero(np.bincount(grid.series))
        if len(np.unique(group[used])) == len(used):
            return grid
        priority = _ranks(
            [np.arange(len(group)), *([] if preference is None else [preference]), group]
        )
        days, group = self.table.meter[grid.series] << 32 | grid.day, group[grid.series]
        revisions = [-grid.revision, group] if join == self._revised and grid.revision.any() else []
        order = np.lexsort([priority[grid.series], *revisions, days])
        starts = run_starts(days[order], group[order])
        sizes, merged = np.diff(starts, append=len(order)), grid.take(order[starts])
        for rank in range(1, sizes.max()):
            rows = np.flatnonzero(sizes > rank)
            joined = join(merged.take(rows), grid.take(order[starts[rows] + rank]))
            merged.kwh[rows], merged.flags[rows] = joined.kwh, joined.flags
        return merged

    def _added(self, held: Grid, other: Grid) -> Grid:
        lacks, other_lacks = np.isnan(held.kwh), np.isnan(other.kwh)
        # Rates take turns. Circuits run together, so a gap in one leaves the sum too low.
        is_short = (lacks != other_lacks).any(axis=1) & ((~lacks & ~other_lacks).mean(axis=1) > 0.5)
        self.counts["part_missing"] += int(is_short.sum())
        kwh = np.where(lacks, other.kwh, held.kwh + np.where(other_lacks, 0, other.kwh))
        flags = held.flags | other.flags | is_short * np.uint8(DayFlag.ESTIMATED)
        return replace(held, kwh=kwh, flags=flags)

    def _filled(self, held: Grid, other: Grid) -> Grid:
        lacks, has = np.isnan(held.kwh), ~np.isnan(other.kwh)
        self.contributed[other.series[(has & ~lacks).any(axis=1)]] = False
        flags = held.flags | other.flags * (lacks & has).any(axis=1)
        return replace(held, kwh=np.where(lacks, other.kwh, held.kwh), flags=flags)

    def _whole(self, whole: Grid, parts: Grid) -> Grid:
        own, theirs = whole.kwh.sum(axis=1), parts.kwh.sum(axis=1)
        self.counts["parts_over_total"] += int((theirs > 1.1 * own + 2).sum())
        return self._filled(whole, parts)

    def _revised(self, held: Grid, other: Grid) -> Grid:
        """Join two sources of the same energy. They conflict where they differ and rank alike."""
        table, meter = self.table, self.table.meter[held.series]
        # On the day of a change, each meter has zeros for the hours of the other.
        device, other_device = table.device[held.series], table.device[other.series]
        is_swap = ((device != other_device) & (device > 0) & (other_device > 0))[:, None]
        is_swap = is_swap & ~((held.kwh > 0) & (other.kwh > 0)).any(axis=1, keepdims=True)
        is_guess = held.flags & DayFlag.ESTIMATED.value != 0
        other_is_guess = other.flags & DayFlag.ESTIMATED.value != 0
        is_alike = self.form[held.series] == self.form[other.series]
        is_tie = held.revision == other.revision
        is_outranked = is_tie & is_alike & is_guess & ~other_is_guess
        yields = (is_swap & (other.kwh > 0)) | is_outranked[:, None]
        held = replace(held, kwh=np.where(yields & ~np.isnan(other.kwh), np.nan, held.kwh))
        is_tie &= ~is_swap[:, 0] & ((is_guess == other_is_guess) | ~(is_alike | is_guess))
        gap = np.where(is_tie[:, None], held.kwh - other.kwh, np.nan)
        in_slot = (np.abs(gap) > 0.01 * held.kwh + 0.002) & is_alike[:, None]
        # Sources of different forms are compared by the day, and by a wider margin.
        day_gap = np.where(is_alike, np.nan, gap.sum(axis=1))
        in_day = np.abs(day_gap) > 0.1 * held.kwh.sum(axis=1) + 0.5
        self.counts["duplicates"] += int((~np.isnan(gap[is_alike]) & ~in_slot[is_alike]).sum())
        self.counts["same_energy_twice"] += int((~np.isnan(day_gap) & ~in_day).sum())
        self.counts["sources_disagree"] += int((in_slot.any(axis=1) | in_day).sum())
        joined = self._filled(held, other)
        if self.conflicts is None:
            # Days that merely start at another hour differ both ways, and so cancel.
            rows = np.abs(np.where(in_slot, gap, 0)).sum(axis=1), day_gap, held.kwh.sum(axis=1)
            slots, days, whole = (
                np.bincount(meter, own, len(table.ids)) for own in np.nan_to_num(rows)
            )
            self.disputed_kwh += slots + np.abs(days) * (np.abs(days) > 0.1 * whole)
            return joined
        is_later = (table.source[other.series] > table.source[held.series])[:, None]
        is_less = np.where(is_alike[:, None], gap, day_gap[:, None]) > 0
        takes = {"last": is_later, "first": ~is_later, "largest": ~is_less, "smallest": is_less}
        if self.conflicts == "sum":
            return replace(joined, kwh=np.where(np.isnan(gap), joined.kwh, held.kwh + other.kwh))
        is_taken = (in_slot | in_day[:, None]) & takes[self.conflicts]
        return replace(joined, kwh=np.where(is_taken, other.kwh, joined.kwh))
