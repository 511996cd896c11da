"""Columns that name periods longer than a day: a month, or the first and last day of a bill."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl

from loadflock.meters.reading.layout.time_columns import find_times, some_cells
from loadflock.meters.reading.layout.times import RANGE, TimeColumns, Times
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.parsing.dates import parse_months
from loadflock.tables.table import Table

_LEAST_DAYS, _MOST_DAYS = 6, 370


def find_periods(
    sample: Table, candidates: Sequence[str], options: ReadOptions
) -> tuple[TimeColumns, set[str]]:
    """As `find_times`, but the columns of a period are preferred to the date of its bill."""
    ranges = [name for name in candidates if _holds_ranges(sample, name)]
    months = _month_columns(sample, candidates)
    named = {*ranges, *(name for columns in months for name in columns.date)}
    wanted = set(sample.columns_named(options.time_column))
    is_told = bool(wanted) and wanted <= named
    options = options.model_copy(update={"time_column": None}) if is_told else options
    alone = {*ranges, *(own.date[0] for own in months if own.only_months)}
    times, spent = find_times(sample, [n for n in candidates if n not in alone], options, False)
    dates = [
        n for n in candidates if n in spent and (TimeColumns((n,)).glance(sample).local > 0).any()
    ]
    bounded = [(TimeColumns((n,), half=1), TimeColumns((n,), half=2)) for n in ranges]
    bounded += [(TimeColumns((a,)), TimeColumns((b,))) for a, b in permutations(dates, 2)]
    found = [own for pair in bounded if (own := _with_last_day(sample, *pair))] + months
    found = [own for own in found if wanted <= {*own.columns, *(own.end.date if own.end else ())}]
    for period in () if times.end else found:
        if is_told or not _has_finer_times(sample, period, times):
            return period, spent | named
    return times, spent | named


def _holds_ranges(sample: Table, column: str) -> bool:
    if sample.frame[column].dtype != pl.String:
        return False
    cells = tidy(some_cells(sample, column)).drop_nulls()
    return bool(cells.str.contains(RANGE).sum() > len(cells) / 2)


def _month_columns(sample: Table, candidates: Sequence[str]) -> list[TimeColumns]:
    """Columns of months such as 202501, or of their first days, or a year and a month apart."""
    found = []
    for name in candidates:
        is_named = words("month_heading").occur_in(name)
        if sample.frame[name].dtype.is_nested() or words("meter_heading").name(name):
            continue
        cells = tidy(some_cells(sample, name)).drop_nulls()
        if cells.str.contains(r"^\D*\d\d").any() and parse_months(cells).count() > 0.8 * len(cells):
            is_bare = sample.is_numeric(name) and not (is_named or words("time").occur_in(name))
            if not is_bare or cells.str.contains(r"^20\d{4}$").all():
                found.append((not is_named, TimeColumns((name,), only_months=True)))
        elif is_named and _starts_months(TimeColumns((name,)).glance(sample)):
            found.append((False, TimeColumns((name,), only_months=True)))
    year, month = (words(topic).ranked(candidates)[:1] for topic in ("year", "month"))
    if year and month and not words("day").ranked(candidates):
        apart = TimeColumns((*year, *month), only_months=True)
        found += [(False, apart)] if (apart.glance(sample).local > 0).any() else []
    return [columns for _, columns in sorted(found, key=lambda each: each[0])]


def _starts_months(times: Times) -> bool:
    stamps = times.local[times.local > 0].astype("datetime64[s]")
    return len(stamps) > len(times.local) / 2 and bool(
        (stamps.astype("datetime64[M]") == stamps).all()
    )


def _says(topics: tuple[str, ...], columns: TimeColumns) -> bool:
    return any(words(topic).occur_in(columns.date[0]) for topic in topics)


def _with_last_day(sample: Table, start: TimeColumns, end: TimeColumns) -> TimeColumns | None:
    """The start with its end, if those bound periods of a week or more."""
    opens = start.glance(sample)
    first, last = (own.local // DAY for own in (opens, end.glance(sample, opens.order)))
    if _varies_within(sample, first, last) or any(_says(("payment",), own) for own in (start, end)):
        return None
    first, last = first[(first > 0) & (last > 0)], last[(first > 0) & (last > 0)]
    is_possible = (last >= first) & (last - first <= _MOST_DAYS)
    if not (is_possible & (last - first >= _LEAST_DAYS)).any() or is_possible.mean() < 0.8:
        return None
    # How many periods start on the day that their neighbour ends, and how many on the next.
    meets, follows = (
        int((first[1:] == last[:-1] + step).sum() + (first[:-1] == last[1:] + step).sum())
        for step in (0, 1)
    )
    is_chain = 3 * max(meets, follows) > len(first)
    is_named = _says(("start", "period_start"), start) and _says(
        ("end", "period_end", "visit"), end
    )
    if not (start.half or is_named or is_chain):
        return None
    is_open_ended = (
        meets > follows if is_chain else _share_a_day(first, last) or _says(("visit",), end)
    )
    end = replace(end, includes_day=not is_open_ended)
    return replace(start, end=end, usual_seconds=DAY, stamps="start")


def _share_a_day(first: np.ndarray, last: np.ndarray) -> bool:
    """Whether most periods start and end on the same day of the month."""
    start, end = (pl.Series(days).cast(pl.Int32).cast(pl.Date).dt.day() for days in (first, last))
    return bool(2 * (start == end).sum() > len(first))


def _varies_within(sample: Table, period: np.ndarray, time: np.ndarray) -> bool:
    """Whether a named meter has rows of several times in one period."""
    if not (ids := words("meter_heading").ranked(sample.columns)):
        return False
    rows = pl.DataFrame({"id": sample.frame[ids[0]], "period": period, "time": time})
    return rows.n_unique() > 1.5 * rows.drop("time").n_unique()


def _has_finer_times(sample: Table, period: TimeColumns, times: TimeColumns) -> bool:
    """Whether the rows are of days or hours, and the period is only the one that they lie in."""
    if times.clock and not words("secondary_time").occur_in(times.clock[0]):
        return True
    if set(times.date) <= {*period.columns, *(period.end.date if period.end else ())}:
        return False
    is_of_bill = _says(("visit", "payment", "secondary_time"), times)
    starts = (own.glance(sample).local for own in (period, times))
    return not is_of_bill or _varies_within(sample, *starts)


_YEAR, _NAME = r"(?:19|20)\d\d", r"[^\W\d_]{3,9}\.?"
_MONTH_IN_HEADING = re.compile(
    rf"(?<![\d.])(?:{_YEAR}(?:0[1-9]|1[0-2])(?:\.0)?|{_YEAR} ?[-/.年_M] ?\d\d?(?:月份?)?"
    rf"|\d\d?[-/.]{_YEAR}|{_NAME}[-_ '/]*(?:{_YEAR}|(?<=[-'])\d\d)|{_YEAR}[-_ /]*{_NAME}"
    r")(?![-/.]?\d)"
)
# These leave the year to a column, the title or the file's name.
_BARE_MONTH = re.compile(
    r"(?<![\d年])(?:\d\d?|十?[一二三四五六七八九十])月份?(?!\d)|^[A-Za-z]{3,9}\b\.?"
)


def month_headings(columns: Sequence[str], least: int) -> dict[str, dict[str, str]]:
    """Group the columns that are headed by months, by what else their headings say.

    Gives each one's month, as `2025-01`, or as `-01` where the heading has no year.
    """
    for pattern, year, fewest in ((_MONTH_IN_HEADING, "", least), (_BARE_MONTH, " 2000", 3)):
        searches = ((name, pattern.search(unicodedata.normalize("NFKC", name))) for name in columns)
        matches = {name: found for name, found in searches if found}
        texts = pl.Series([f"{found[0]}{year}" for found in matches.values()], dtype=pl.String)
        groups: dict[str, dict[str, str]] = {}
        for (name, found), month in zip(matches.items(), parse_months(texts), strict=True):
            label = " ".join(pattern.sub(" ", found.string, count=1).split()).strip("_- ")
            if month and not re.search(r"^\d|\d\d", label):
                groups.setdefault(label, {})[name] = str(month)[4 if year else 0 : 7]
        groups = {label: own for label, own in groups.items() if len({*own.values()}) >= fewest}
        if groups and all(_are_near(sorted(own.values())) for own in groups.values()):
            return groups
    return {}


def _are_near(months: list[str]) -> bool:
    """Flats may be numbered 200101, 200201 and so on, but no table has a month in each year."""
    numbers = np.array([int(month[:-3] or 0) * 12 + int(month[-2:]) for month in months])
    return len(months) < 2 or bool(np.median(np.diff(numbers)) <= 3)
