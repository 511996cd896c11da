"""Spans to rows of slots, and a meter's series to one row a day in each direction."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.meters.days import DayFlag
from loadflock.meters.reading.assemble.series import Ints, SeriesTable, run_starts, stretches
from loadflock.meters.reading.assemble.spans import Spans
from loadflock.meters.reading.layout.vocabulary import UNITS
from loadflock.meters.reading.records import DAY, GENERATION, HOUR, Mark
from loadflock.tables.parsing.cells import Codes

# A slot is whole if readings cover this much of it.
_WHOLE = 0.95


@dataclass(frozen=True)
class Grid:
    """A row for each series and day, in that order."""

    series: Codes
    day: Ints
    kwh: Floats
    flags: NDArray[np.uint8]

    def take(self, rows: Codes | Mask) -> Self:
        return type(self)(self.series[rows], self.day[rows], self.kwh[rows], self.flags[rows])


def to_grid(spans: Spans, slot_seconds: int, series_count: int) -> tuple[Grid, Floats]:
    """The grid, and each series' kWh in slots that its readings cover only in part."""
    slots = DAY // slot_seconds
    spans, cell = _within_slots(spans, slot_seconds)
    day = cell // slots
    starts = run_starts(day, spans.series)
    keys, run_row = np.unique(spans.series[starts] << 32 | day[starts], return_inverse=True)
    cell += np.repeat((run_row - day[starts]) * slots, np.diff(starts, append=len(cell)))
    kwh = np.bincount(cell, spans.kwh, len(keys) * slots).astype(np.float64, copy=False)
    if isinstance(spans.seconds, int):
        covered = np.bincount(cell, minlength=len(kwh)) * spans.seconds
    else:
        covered = np.bincount(cell, spans.seconds, len(kwh))
    marks = np.zeros(len(keys), np.uint8)
    np.bitwise_or.at(marks, run_row, np.bitwise_or.reduceat(spans.marks, starts))
    marks[np.flatnonzero(covered >= slot_seconds + min(slot_seconds, HOUR)) // slots] |= (
        Mark.REPEAT.value
    )
    short = np.flatnonzero(covered < _WHOLE * slot_seconds)
    unplaced = np.bincount((keys >> 32)[short // slots], kwh[short], series_count).astype(float)
    kwh[short] = np.nan
    return Grid(keys >> 32, keys & 0xFFFFFFFF, kwh.reshape(-1, slots), _as_flags(marks)), unplaced


def _within_slots(spans: Spans, slot_seconds: int) -> tuple[Spans, Ints]:
    """Share out any span that crosses slots. Slots are numbered from 1970."""
    first = spans.start // slot_seconds
    count = (spans.start + (spans.seconds - 1)) // slot_seconds - first + 1
    if not len(count) or count.max() == 1:
        return spans, first
    whole, cell = spans.take(np.repeat(np.arange(len(count)), count)), stretches(first, count)
    start = np.maximum(whole.start, cell * slot_seconds)
    seconds = np.minimum(whole.start + whole.seconds, (cell + 1) * slot_seconds) - start
    # A day's total says nothing of the day's shape.
    marks = whole.marks | np.greater_equal(whole.seconds, DAY) * np.uint8(
        Mark.ESTIMATED * (slot_seconds < DAY)
    )
    return Spans(whole.series, start, seconds, whole.kwh * (seconds / whole.seconds), marks), cell


def _as_flags(marks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    meanings = {
        Mark.ESTIMATED: DayFlag.ESTIMATED,
        Mark.REPEAT: DayFlag.CLOCK_CHANGE,
        Mark.SPREAD: DayFlag.FILLED,
    }
    return np.bitwise_or.reduce(
        [(marks & mark.value != 0) * np.uint8(flag) for mark, flag in meanings.items()]
    )


@dataclass
class Merger:
    """Brings one direction's series together, and counts what it met on the way.

    Rates, phases and devices add up. The same energy, given twice, is counted once: the whole
    before its parts, a finer interval before a coarser, and energy before power.
    """

    table: SeriesTable
    seconds: Ints  # each series' interval
    is_fallback: Mask  # series to use only where no other has a value

    def __post_init__(self) -> None:
        self.contributed = np.ones(len(self.table), np.bool_)
        self.repeats = self.conflicts = self.days_lacking_a_part = 0

    def merge(self, grid: Grid) -> Grid:
        """One row for each meter and day."""
        table = self.table
        used = grid.series[run_starts(grid.series)]
        if len(np.unique(table.meter[used])) == len(used):
            return grid
        names = sorted({"", *(channel.part for channel in table.channels)})
        part = table.each(lambda channel: names.index(channel.part))
        tier = self.is_fallback + 2 * table.each(
            lambda channel: channel.part.startswith(GENERATION)
        )
        is_power = table.each(lambda channel: UNITS[channel.unit].is_power)
        grid = self._combine(grid, [tier, table.device, part], 2 * self.seconds + is_power)
        grid = self._combine(grid, [tier, table.device, part > 0])
        grid = self._combine(grid, [tier, table.device], part > 0)
        grid = self._combine(grid, [tier, table.device > 0])
        return self._combine(grid, [], 2 * tier + (table.device > 0))

    def _combine(self, grid: Grid, keys: list[NDArray], preference: NDArray | None = None) -> Grid:
        """Join rows that share meter, day and `keys`: by `preference`, or else by adding."""
        columns = [self.table.meter[grid.series], grid.day, *(key[grid.series] for key in keys)]
        ranks = [] if preference is None else [preference[grid.series]]
        order = np.lexsort([grid.series, *ranks, *reversed(columns)])
        starts = run_starts(*(column[order] for column in columns))
        sizes, merged = np.diff(starts, append=len(order)), grid.take(order[starts])
        for rank in range(1, sizes.max()):
            rows = np.flatnonzero(sizes > rank)
            held, other = merged.take(rows), grid.take(order[starts[rows] + rank])
            joined = (
                self._added(held, other) if preference is None else self._preferred(held, other)
            )
            merged.kwh[rows], merged.flags[rows] = joined.kwh, joined.flags
        return merged

    def _added(self, held: Grid, other: Grid) -> Grid:
        lacks, other_lacks = np.isnan(held.kwh), np.isnan(other.kwh)
        # Rates take turns. Circuits run together, so a gap in one leaves the sum too low.
        is_short = (lacks != other_lacks).any(axis=1) & ((~lacks & ~other_lacks).mean(axis=1) > 0.5)
        self.days_lacking_a_part += int(is_short.sum())
        kwh = np.where(lacks, other.kwh, held.kwh + np.where(other_lacks, 0, other.kwh))
        return replace(
            held, kwh=kwh, flags=held.flags | other.flags | is_short * np.uint8(DayFlag.ESTIMATED)
        )

    def _preferred(self, held: Grid, other: Grid) -> Grid:
        lacks = np.isnan(held.kwh)
        both = ~lacks & ~np.isnan(other.kwh)
        is_alike = (self.seconds[held.series] == self.seconds[other.series]) & ~self.is_fallback[
            other.series
        ]
        is_alike &= ~self.table.each(lambda channel: channel.part.startswith(GENERATION))[
            other.series
        ]
        differs = np.abs(held.kwh - other.kwh) > 0.01 * np.abs(held.kwh) + 0.002
        self.conflicts += int((differs & is_alike[:, None]).sum())
        self.repeats += int((both & ~differs & is_alike[:, None]).sum())
        self.contributed[other.series[both.any(axis=1)]] = False
        adds = (lacks & ~np.isnan(other.kwh)).any(axis=1)
        return replace(
            held, kwh=np.where(lacks, other.kwh, held.kwh), flags=held.flags | other.flags * adds
        )
