"""The start and end of each row of a table, in the ways that people write them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.meters.reading.assemble.timezones import changing_hours, offsets_in
from loadflock.meters.reading.options import ReadOptions
from loadflock.tables import read_table
from loadflock.tables.parsing.cells import is_missing
from loadflock.tables.parsing.dates import DATE_SHAPE, parse_clocks, parse_stamps
from loadflock.tables.parsing.numbers import SYMBOLS, guess_decimal, parse_numbers
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import Words, names_for

phrase = phrases_of("events")
Minutes = NDArray[np.int64]  # by the homes' clock, counted from 1970

_RANGE = r"(?i)^(.*?\d(?::\d\d|\s*[ap]m|[时点]))\s*(?:-|–|—|~|～|至|到|to)\s*(?:次日)?\s*(\d.*)$"
_HAS_CLOCK = r"(?i):|：|[时点]|\d\s*[ap]m"
_LATER_CLOCK = r"[\sT](?:0?[1-9]|[12]\d):\d\d|[\sT]0?0:[1-5]\d"  # than midnight
_DAY_ZERO = r"^(?:1899|1900)-"  # on which a workbook puts a bare time of day
_DURATION_UNITS = "hours?|hrs?|h|小时|minutes?|mins?|分钟"


def words(topic: str) -> Words:
    """Return the headings that mean `topic`."""
    return Words(names_for(topic, __package__))


@dataclass(frozen=True)
class Spans:
    """A table's rows in order of time. None overlaps another, and an end is not included."""

    table: Table
    options: ReadOptions
    rows: NDArray[np.intp]  # of the table
    start: Minutes
    end: Minutes
    spare_columns: list[str]

    def prices(self, column: str) -> Floats:
        """Read a column of prices, as whole units of currency per kWh. NaN where empty."""
        scale = 0.001 if words("per_mwh").occur_in(column) else 1.0
        scale *= 0.01 if words("in_hundredths").occur_in(column) else 1.0
        return numbers_in(self.table, column, self.options.decimal)[self.rows] * scale


def numbers_in(table: Table, column: str, decimal: Any, symbols: str = SYMBOLS) -> Floats:
    """Read a column of numbers beside which `symbols` may stand. NaN where empty."""
    cells = table.frame[column]
    # The mark that was given for the readings may not be that of a list typed by hand.
    if decimal is None or len(parse_numbers(cells, decimal, symbols).broken):
        decimal = guess_decimal(cells, table.name, table.origin.separator, symbols)
    values, broken = parse_numbers(cells, decimal or "point", symbols)
    if len(broken):
        raise InputError(table.fault(broken[0], column, "not_a_number"))
    return values.to_numpy()


def read_spans(source: Any, options: ReadOptions, most: int, *, open_ended: bool = False) -> Spans:
    """Read a table of up to `most` spans. If `open_ended`, a row may last until the next."""
    table = read_table(source, encoding=options.encoding, sheet=options.sheet)
    if len(table) > most:
        raise InputError(phrase("too_many_rows", name=table.name, count=len(table), most=most))
    columns = _TimeColumns.of(table)
    start, end = columns.read(options)
    if end is None and not (open_ended and len(table) > 1):
        raise InputError(phrase("no_end", name=table.name, columns=table.listing()))
    rows = np.argsort(start, kind="stable")
    rows = rows[~_repeats_an_hour(start[rows], options.timezone)] if open_ended else rows
    start, end = start[rows], _until_next(start[rows]) if end is None else end[rows]
    _check_order(table, rows, start, end)
    spare = [name for name in table.columns if name not in columns.used]
    return Spans(table, options, rows, start, end, spare)


def _until_next(start: Minutes) -> Minutes:
    steps = np.diff(start)
    return np.r_[start[1:], start[-1] + (int(np.median(steps)) if len(steps) else 0)]


def _repeats_an_hour(start: Minutes, zone: str | None) -> Mask:
    """Mark a price series' second go through the hour that clocks repeat, which has no slots."""
    hours = changing_hours(zone, start * 60, repeated=True) // 60
    return np.r_[False, np.diff(start) == 0] & np.isin(start // 60 * 60, hours)


def _check_order(table: Table, rows: NDArray[np.intp], start: Minutes, end: Minutes) -> None:
    overlaps = np.flatnonzero((start[1:] < end[:-1]) | (start[1:] == start[:-1]))
    if len(overlaps):
        first, second = (
            phrase("listed", place=table.place(rows[n]), span=span_text(start[n], end[n]))
            for n in (overlaps[0], overlaps[0] + 1)
        )
        raise InputError(phrase("overlap", first=first, second=second))
    if len(backwards := np.flatnonzero(end <= start)):
        remark = phrase("backwards", span=span_text(start[backwards[0]], end[backwards[0]]))
        raise InputError(table.place(rows[backwards[0]], remark=remark))


def span_text(start: int, end: int) -> str:
    """Write a span as "2013-01-04 14:00 ~ 2013-01-04 17:00"."""
    return " ~ ".join(str(np.datetime64(int(at), "m")).replace("T", " ") for at in (start, end))


@dataclass(frozen=True)
class _TimeColumns:
    """The cells that give each end of a span: a date, a clock, both in one, or one of each."""

    table: Table
    dates: dict[str, pl.Series]  # under "start" and "end". A series keeps its column's name
    clocks: dict[str, pl.Series]
    duration: str | None

    @classmethod
    def of(cls, table: Table) -> "_TimeColumns":
        dates: dict[str, pl.Series] = {}
        clocks: dict[str, pl.Series] = {}
        for side, cells in _cells_by_side(table):
            (clocks if _are_clocks(cells) else dates).setdefault(side, cells)
        if "start" not in dates:
            raise InputError(phrase("no_start", name=table.name, columns=table.listing()))
        # Beside a whole stamp, a clock is something else, such as when homes were told.
        stamped = (side for side, cells in dates.items() if cells.str.contains(_LATER_CLOCK).any())
        clocks = {side: clocks[side] for side in clocks.keys() - set(stamped)}
        lengths = (name for name in table.columns if words("duration").occur_in(name))
        duration = next((n for n in lengths if table.is_numeric(n, _DURATION_UNITS)), None)
        return cls(table, dates, clocks, duration)

    @property
    def used(self) -> set[str | None]:
        cells = (*self.dates.values(), *self.clocks.values())
        return {each.name for each in cells} | {self.duration}

    def read(self, options: ReadOptions) -> tuple[Minutes, Minutes | None]:
        """Return the starts, and the ends if the table gives them."""
        # An end that is only a time of day takes its start's date, and may mean the next day.
        ends = self.dates.get("end", self.dates["start"])
        is_undated = _is_clock(ends) | ("end" not in self.dates)
        starts = self.dates["start"]
        start, end = self._dates([starts, ends.zip_with(~is_undated, starts)], options)
        if "start" in self.clocks:
            start = self._at_clock(start, self.clocks["start"])
        if "end" in self.clocks:
            end = self._at_clock(end, self.clocks["end"])
        elif "end" in self.dates:
            at_clock = self._at_clock(end, ends.set(~is_undated, "00:00"))
            end = np.where(
                is_undated, at_clock, end + MINUTES_PER_DAY * self._are_whole_days(start, end)
            )
        else:
            return start, start + self._lengths(self.duration, options) if self.duration else None
        end = end + (end % 15 == 14)  # "to 19:59" means until 20:00
        return start, end + MINUTES_PER_DAY * (is_undated.to_numpy() & (end < start))

    def _at_clock(self, moments: Minutes, clocks: pl.Series) -> Minutes:
        midnight = moments // MINUTES_PER_DAY * MINUTES_PER_DAY
        return midnight + self._minutes(parse_clocks(clocks), clocks, "not_a_clock")

    def _dates(self, columns: list[pl.Series], options: ReadOptions) -> list[Minutes]:
        """Read the columns together, since either may show whether the day comes first."""
        cells = pl.concat([each.rename("") for each in columns])
        stamps = parse_stamps(cells, self.table.name, options.date_order).frame
        seconds, offsets = stamps["seconds"], stamps["offset_minutes"]
        if offsets.count() and options.timezone:
            utc = (seconds - 60 * offsets).fill_null(strategy="min").to_numpy()
            local = pl.Series(utc + offsets_in(options.timezone, utc))
            seconds = local.zip_with(offsets.is_not_null(), seconds)
        elif offsets.count() and not offsets.abs().max():
            raise InputError(phrase("in_utc", name=self.table.name))
        size = len(self.table)
        return [
            self._minutes(seconds.slice(n * size, size), own, "files.not_a_date")
            for n, own in enumerate(columns)
        ]

    def _minutes(self, seconds: pl.Series, cells: pl.Series, fault: str) -> Minutes:
        if seconds.has_nulls():
            row = seconds.is_null().arg_true()[0]
            raise InputError(
                self.table.place(row, cells.name, phrase(fault, cell=quoted(cells[row])))
            )
        return (seconds.to_numpy() + 30) // 60

    def _are_whole_days(self, start: Minutes, end: Minutes) -> Mask:
        """Mark the rows such as "1 July to 3 July", which include their last day."""
        at_midnight = (start % MINUTES_PER_DAY == 0) & (end % MINUTES_PER_DAY == 0)
        if self.clocks:
            return np.zeros(len(start), bool)
        # A workbook writes 00:00:00 after a bare date.
        is_dated = words("date").occur_in(self.dates["end"].name) or (start == end).any()
        if at_midnight.all() and is_dated:
            return at_midnight
        starts, ends = (self.dates[side].str.contains(_HAS_CLOCK) for side in ("start", "end"))
        return at_midnight & ~(starts | ends).to_numpy()

    def _lengths(self, column: str, options: ReadOptions) -> Minutes:
        lengths = numbers_in(self.table, column, options.decimal, _DURATION_UNITS)
        if np.isnan(lengths).any():
            raise InputError(
                self.table.fault(int(np.isnan(lengths).argmax()), column, "not_a_number")
            )
        in_minutes = self.table.text(column).str.contains("(?i)min|分钟").to_numpy()
        in_minutes = in_minutes | words("minutes").occur_in(column)
        if not in_minutes.any() and lengths.min() >= 30 and not (lengths % 15).any():
            raise InputError(phrase("unclear_duration", name=self.table.name, column=column))
        return np.round(lengths * np.where(in_minutes, 1, 60)).clip(0, 1e9).astype(np.int64)


def _cells_by_side(table: Table) -> list[tuple[str, pl.Series]]:
    """List the columns of dates and clocks, each with the end of the span that it gives."""
    named, unnamed = [], []
    for name in table.columns:
        cells = table.text(name)
        is_start, is_end = (words(side).occur_in(name) for side in ("start", "end"))
        if not _are_times(cells, is_start or is_end):
            continue
        if ends := _range_ends(cells):
            named += ends
        elif is_start != is_end:
            named.append(("start" if is_start else "end", cells))
        else:
            unnamed.append(cells)
    if named:
        dates = [cells for cells in unnamed if words("date").occur_in(cells.name)]
        return [*named, *(("start", cells) for cells in (*dates, *unnamed))]
    # With no heading to go by, the first date or clock starts the span, and the second ends it.
    by_form = ([each for each in unnamed if _are_clocks(each) == form] for form in (False, True))
    return [pair for own in by_form for pair in zip(("start", "end"), own, strict=False)]


def _are_times(cells: pl.Series, is_named: bool) -> bool:
    """Tell whether a column holds dates or clocks. Bare numbers need a heading that says so."""
    sample = cells.filter(~is_missing(cells)).head(50)
    is_headed = is_named or words("date").occur_in(cells.name)
    is_written_out = sample.str.contains(f"{_HAS_CLOCK}|{DATE_SHAPE}").any()
    if not (is_headed or is_written_out):
        return False
    ends = _range_ends(sample)
    sample = ends[0][1] if ends else sample
    dates = (parse_stamps(sample, cells.name, order).frame["seconds"] for order in ("dmy", "mdy"))
    return 2 * max(each.count() for each in (parse_clocks(sample), *dates)) > len(sample)


def _are_clocks(cells: pl.Series) -> bool:
    """Tell a column of times of day from one in which any cell has a date."""
    return bool(_is_clock(cells.head(50)).any()) and not _has_date(cells).any()


def _has_date(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(DATE_SHAPE) & ~cells.str.contains(_DAY_ZERO)).fill_null(False)


def _is_clock(cells: pl.Series) -> pl.Series:
    """Mark the cells that are a time of day with no date."""
    is_clock = ~_has_date(cells)
    rows = is_clock.arg_true()
    return (
        is_clock.scatter(rows, parse_clocks(cells.gather(rows)).is_not_null())
        if len(rows)
        else is_clock
    )


def _range_ends(cells: pl.Series) -> list[tuple[str, pl.Series]]:
    """Split a column such as "17:00-20:00" into starts and ends. Empty for any other column."""
    start, end = cells.str.normalize("NFKC").str.extract_groups(_RANGE).struct.unnest()
    # In "2013-01-04T17:00-05:00", what follows the dash is an offset.
    has_offset = cells.str.contains(r"(?:\dT\d\d:\d\d|:\d\d:\d\d)-\d\d:?\d\d$").any()
    if has_offset or 2 * start.count() <= cells.count():
        return []
    return [("start", start.fill_null(cells).rename(cells.name)), ("end", end.rename(cells.name))]
