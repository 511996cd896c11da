"""Reading each row's time from the columns that say when."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.reading.assemble.intervals import nearest_usual
from loadflock.meters.reading.assemble.timezones import abbreviations
from loadflock.meters.reading.layout.headings import slot_starts
from loadflock.meters.reading.records import (
    DAY,
    EARLIEST,
    HOUR,
    LATEST,
    MONTH,
    MOST_PERIOD_DAYS,
    Mark,
    Stamps,
    period_seconds,
)
from loadflock.tables.parsing import dates as spelt
from loadflock.tables.parsing.cells import factorize, tidy
from loadflock.tables.parsing.dates import DateOrder, parse_clocks, parse_months, parse_stamps
from loadflock.tables.table import Table

_INVALID = -(2**40)
_ZONE_NAME = r"([\dM]) ?\(?([A-Z]{3,4})\)?$"

SECONDS_IN = {"h": HOUR, "m": 60, "s": 1}
_A_DATE = rf"(?:{spelt.DATE_SHAPE}日?|{spelt.PACKED_DATE_SHAPE})"
RANGE = rf"^({_A_DATE})\s*(?:[-~～–—至到/]+|to|bis|au)\s*({_A_DATE})$"

ClockKind = Literal["clock", "hour and part", "counted", "hhmm", "numbered", "duration"]


class Times(NamedTuple):
    """For each row. `local` is negative where the row has no usable time."""

    local: NDArray[np.int64]
    offset_minutes: NDArray[np.int16]
    marks: NDArray[np.uint8]
    order: DateOrder | None = None
    # How long a row lasts, if it says that it lasts longer than most; else 0.
    seconds: NDArray[np.int64] | None = None
    # The days from a period's first to its last, if it gives both. A named month has `seconds`.
    days: NDArray[np.int64] | None = None

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Times":
        def of(array: NDArray[Any]) -> NDArray[Any]:
            return array[rows] if array.any() else np.zeros(len(local), array.dtype)

        local = self.local[rows]
        lengths = (None if own is None else own[rows] for own in (self.seconds, self.days))
        return Times(local, of(self.offset_minutes), of(self.marks), self.order, *lengths)


@dataclass(frozen=True)
class TimeColumns:
    date: tuple[str, ...] = ()  # a date, a stamp or a month; or year and month, with any day
    clock: tuple[str, ...] = ()
    clock_kind: ClockKind = "clock"
    # The seconds in one step of a counted clock or of an hour's part. In hhmm, 100 for 7.30.
    scale: int = 1
    first_number: int = 0
    step: int = 0  # in seconds, where the columns themselves fix it
    stamps: Stamps = ""
    named_utc: bool = False
    # 00:00 is written under the date that it closes.
    midnight_is_late: bool = False
    # The columns that say when each row ends, and how long most rows last.
    end: "TimeColumns | None" = None
    usual_seconds: int = 0
    day_one: int | None = None  # where days are counted and not dated: day 1, from 1970
    zone: str | None = None  # the homes', to which stamps such as `10:00 EST` are moved
    only_months: bool = False  # a date stands for its whole month
    half: int = 0  # the first or second date of cells such as `2025-01-15 to 2025-02-14`
    includes_day: bool = True  # as an end, its date is the last day of a period, not the next

    @property
    def is_periodic(self) -> bool:
        """Whether the rows are of months or billing periods, as far as their columns say."""
        return self.only_months or (self.end is not None and self.usual_seconds == DAY)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.date + self.clock))

    @property
    def is_numbered(self) -> bool:
        return self.clock_kind == "numbered" and self.first_number == 1

    def read(self, table: Table, order: DateOrder | None) -> Times:
        times = self._dates(table, order)
        if self.clock:
            seconds, marks = self._clocks(table)
            local = np.where(times.local < 0, _INVALID, times.local // DAY * DAY)
            seconds = seconds if times.seconds is None else np.where(times.seconds, 0, seconds)
            times = times._replace(local=local + seconds, marks=times.marks | marks)
        if self.midnight_is_late:
            late = (times.local % DAY == 0) & (times.marks & Mark.CLOSES_DAY.value == 0)
            times.local[late] += DAY
            times.marks[late] |= Mark.CLOSES_DAY.value
        if self.end:
            times = self._with_lengths(self.end, table, times)
        return times._replace(marks=times.marks | np.uint8(Mark.ZONED)) if self.named_utc else times

    def _with_lengths(self, end: "TimeColumns", table: Table, times: Times) -> Times:
        seconds = self.lasting(end, table, times)
        # A row that holds a change of clocks is an hour longer, by the clock alone.
        is_changed = (seconds == self.usual_seconds + HOUR) & (end.clock_kind != "duration")
        longer = (seconds > self.usual_seconds) & ~is_changed
        if not (longer := longer & (times.local >= 0) & (seconds < MOST_PERIOD_DAYS * DAY)).any():
            return times
        is_long = longer & (seconds > DAY + 2 * HOUR)
        first, last = times.local // DAY, end.glance(table, times.order).local
        closes = (last % DAY > DAY - 120) | (end.includes_day & (last % DAY == 0))
        days = (last // DAY + closes - first) * is_long
        lengths = np.where(is_long, period_seconds(days), nearest_usual(seconds) * longer)
        return times._replace(seconds=lengths, days=days if is_long.any() else None)

    def glance(self, table: Table, order: DateOrder | None = None) -> Times:
        """Read the times of a sample, with the day first where its dates do not settle that."""
        with suppress(InputError):
            return self.read(table, order)
        return self.read(table, "dmy")._replace(order=None)

    def lasting(self, end: "TimeColumns", table: Table, times: Times) -> NDArray[np.int64]:
        """Seconds from each row's start to its end, to the minute. 23:59 closes a day."""
        if end.clock_kind == "duration":
            return end._clocks(table)[0]
        seconds = (end.glance(table, times.order).local - times.local + 30) // 60 * 60
        seconds += 60 * (seconds % 300 == 240)
        return (seconds - 1) % DAY + 1 if end.date == self.date and not end.half else seconds

    def _dates(self, table: Table, order: DateOrder | None) -> Times:
        if not self.date:
            return Times(*(np.zeros(len(table), kind) for kind in ("i8", "i2", "u1")))  # type: ignore[arg-type]
        cells = table.frame[self.date[0]]
        if len(self.date) == 3:
            year, month, day = map(table.text, self.date)
            cells = year + "-" + month + "-" + day
        elif len(self.date) == 2:
            year, month = (table.text(name).str.strip_chars("年月份") for name in self.date)
            cells = year + "-" + month
        if cells.dtype.is_temporal():
            return _as_months(times_of(cells, table.name, order), cells[:0], self.only_months)
        codes, cells = factorize(cells)
        if self.half:
            cells = tidy(cells).str.extract(RANGE, self.half)
        if self.day_one is not None:
            days = as_numbers(cells).clip(-1e7, 1e7) // (100 if self.clock == self.date else 1)
            cells = (days + (self.day_one - 1)).cast(pl.Int32, strict=False).cast(pl.Date)
        elif self.zone:
            name, known = cells.str.extract(_ZONE_NAME, 2), abbreviations(self.zone)
            offset = name.replace_strict(known, default=None, return_dtype=pl.String)
            cells = (cells.str.replace(_ZONE_NAME, "${1}") + offset).fill_null(cells)
        times = times_of(cells, table.name, order)
        return _as_months(times, cells, self.only_months).take(codes)

    def _clocks(self, table: Table) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        codes, distinct = factorize(table.frame[self.clock[0]])
        if self.clock_kind == "hour and part":
            parts, distinct_parts = factorize(table.frame[self.clock[1]])
            hours = as_numbers(distinct).to_numpy()[codes] - self.first_number
            part = as_numbers(distinct_parts).to_numpy()[parts] - (self.scale > 60)
            seconds = hours.clip(-1, 99) * HOUR + part.clip(-1, 99) * self.scale
            codes = np.arange(len(table))
        elif self.clock_kind == "clock":
            seconds = parse_clocks(distinct).cast(pl.Float64).to_numpy()
        elif self.clock_kind == "duration":
            seconds = _durations(distinct, self.scale)
        else:
            seconds = self._counted(as_numbers(distinct).to_numpy())
        marks = np.where(seconds == DAY, Mark.CLOSES_DAY.value, 0)
        if self.clock_kind == "numbered":
            marks = np.where(seconds >= DAY, Mark.REPEAT.value, 0)
            seconds = np.where(seconds < DAY + HOUR, slot_starts(seconds, 1), np.nan)
        whole = np.where((seconds >= 0) & (seconds <= DAY), seconds.round(), _INVALID)
        return whole.astype(np.int64)[codes], marks.astype(np.uint8)[codes]

    def _counted(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        numbers = np.where(np.abs(numbers) < 1e6, numbers, np.nan)
        numbers = numbers % 100 if self.clock == self.date else numbers
        if self.clock_kind == "hhmm":
            numbers = (numbers * self.scale).round()
            return np.where(numbers % 100 < 60, numbers // 100 * HOUR + numbers % 100 * 60, np.nan)
        if self.clock_kind == "numbered":
            return np.where(numbers % 1 == 0, (numbers - self.first_number) * self.step, np.nan)
        return (numbers * self.scale / 60).round() * 60


def times_of(cells: pl.Series, name: str, order: DateOrder | None) -> Times:
    frame, order = parse_stamps(cells, name, order)
    local = frame["seconds"].fill_null(_INVALID).to_numpy()
    offsets = frame["offset_minutes"]
    marks = offsets.is_not_null().to_numpy() * np.uint8(Mark.ZONED)
    marks |= frame["closes_day"].to_numpy() * np.uint8(Mark.CLOSES_DAY)
    local = np.where((local >= EARLIEST) & (local < LATEST), local, _INVALID)
    return Times(local, offsets.fill_null(0).to_numpy().astype(np.int16), marks, order)


def _as_months(times: Times, cells: pl.Series, are_all: bool) -> Times:
    """Read the cells that name a month and no day, or with `are_all` take every date for one."""
    is_month = (times.local >= 0) & are_all
    local = np.where(is_month, month_starts(times.local.clip(0)), times.local)
    if cells.dtype == pl.String and len(undated := np.flatnonzero(times.local < 0)):
        named = times_of(parse_months(cells.gather(undated)), "", None).local
        local[undated], is_month[undated] = named, named >= 0
    return times._replace(local=local, seconds=is_month * MONTH) if is_month.any() else times


def month_starts(local: NDArray[np.int64], later: Any = 0) -> NDArray[np.int64]:
    """When the month of each moment starts, or the one so many months later."""
    months = local.astype("datetime64[s]").astype("datetime64[M]") + np.asarray(later, "m8[M]")
    return months.astype("datetime64[s]").view(np.int64)


def years_in(table: Table, column: str) -> Times:
    """The first moment of each row's year."""
    return times_of(table.text(column).str.strip_chars("年度") + "-01-01", table.name, None)


def as_numbers(cells: pl.Series) -> pl.Series:
    """`HE01` and `第1点` are numbers too."""
    digits = tidy(cells).str.replace(r"^\p{L}{0,8} ?([\d.,]+) ?\p{L}{0,4}$", "${1}")
    return digits.str.replace(",", ".").cast(pl.Float64, strict=False)


def _durations(cells: pl.Series, scale: int) -> NDArray[np.float64]:
    """The seconds in `0:15`, `15 min` or `PT1H`. A bare number counts steps of `scale`."""
    letter = cells.str.to_lowercase().str.extract(r"\d ?([hms])")
    counted = as_numbers(cells) * letter.replace_strict(SECONDS_IN, default=scale)
    return counted.fill_null(parse_clocks(cells)).to_numpy()
