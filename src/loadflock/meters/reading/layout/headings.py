"""Columns whose headings are times: `00:15..24:00`, `P1..P96`, `T0000`, `00:00-00:15` or dates."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from loadflock.meters.reading.records import DAY, EXTRA_HOUR, HOUR, Stamps
from loadflock.tables.parsing.dates import DATE_SHAPE, PACKED_DATE_SHAPE, parse_clocks
from loadflock.tables.vocabulary import plain

_TIME = r"(?:1899-12-3\d |1900-01-01 )?\d\d?(?:[:h时点._]\d\d(?::\d\d)?分?(?: ?[ap]m)?| ?[ap]m)"
_CLOCK_HEADING = re.compile(rf"(\D*?)({_TIME})( ?(?:[-~–至]|to) ?{_TIME})?(\D*)", re.IGNORECASE)
_NUMBER_HEADING = re.compile(r"(\D*?)(\d{1,4})(?:\.0|([点时h]?[-~–至_]\d{1,4}))?(\D*)")
_DATE_HEADING = re.compile(rf"{DATE_SHAPE}(?!\d).*|{PACKED_DATE_SHAPE}")
_DECIMAL_HOUR = re.compile(r"\d\d?(?:[.,]\d\d?)?")
# These leave the year, and perhaps the month, to the title.
PART_OF_A_DATE = re.compile(r"(?P<month>\d\d?月)?\d\d?日?")
# A day's last heading may say that it is the next day's midnight, or give midnight in both ways.
_NEXT_DAY = re.compile(
    r"(?i) ?\(?(?:[次翌]日|next day|Folgetag|[dj]? ?\+ ?1 ?d?(?![\d:]))\)?| ?\((?:0?0|24):00\)"
)
_SLOTS_PER_DAY = (24, 48, 96, 144, 288, 1440)


@dataclass(frozen=True)
class Headings:
    """Columns that hold one quantity through a day."""

    columns: tuple[str, ...]
    label: str  # what the headings say besides the time
    seconds: tuple[int, ...]  # after midnight
    step: int
    stamps: Stamps
    # How many columns at the end are for the extra hour of the day on which clocks go back.
    spare: int = 0
    is_numbered: bool = False


def date_headings(columns: Sequence[str]) -> list[str]:
    dates = {
        name
        for name in filter(_DATE_HEADING.fullmatch, columns)
        if name[:4] not in ("1899", "1900")
    }
    found = [name for name in columns if name in dates or PART_OF_A_DATE.fullmatch(name)]
    found = [name for name in found if name in dates or not name.isdecimal()]
    return found if len(found) > 1 else []


def days_of_month(columns: Sequence[str]) -> tuple[str, ...]:
    """Headings that count from 1 to a month's last day."""
    days = tuple(name for name in columns if name.isdecimal())
    return days if 28 <= len(days) <= 31 and [*map(int, days)] == [*range(1, len(days) + 1)] else ()


def clock_headings(columns: Sequence[str]) -> list[Headings]:
    if len(hours := [name for name in columns if _DECIMAL_HOUR.fullmatch(name)]) in (48, 96):
        seconds = np.array([float(name.replace(",", ".")) * HOUR for name in hours]).astype(int)
        if (np.diff(seconds) == DAY // len(hours)).all():  # 0.0, 0.5 ... 23.5
            return list(filter(None, [_from_seconds("", hours, seconds, False)]))
    groups = _grouped(columns, _CLOCK_HEADING)
    found = (_from_clocks(label, own, columns) for label, own in groups.items() if len(own) >= 4)
    return list(filter(None, found))


def numbered_headings(columns: Sequence[str]) -> list[Headings]:
    groups = _grouped(columns, _NUMBER_HEADING)
    found = (_from_numbers(label, own, columns) for label, own in groups.items() if len(own) >= 22)
    return list(filter(None, found))


def _mended(
    names: list[str], places: np.ndarray, columns: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """Give a damaged heading, in a run of evenly spaced ones, the time or number of its place."""
    at = np.array([columns.index(name) for name in names])
    step = int(np.median(np.diff(places)))
    start = int(np.median(places - step * (at - at[0])))
    run = start + step * np.arange(at[-1] - at[0] + 1)
    if step > 0 and (run[at - at[0]] == places).sum() >= 0.9 * len(run) and len(run) > 20:
        return list(columns[at[0] : at[-1] + 1]), run
    return names, places


def slots_for(highest_number: int) -> int | None:
    """How many slots a day has if they are numbered up to this, allowing for a 25-hour day."""
    return next((n for n in _SLOTS_PER_DAY if highest_number <= n + n // 24), None)


def slot_starts(numbers: np.ndarray, step: int) -> np.ndarray:
    """Seconds after midnight of slots numbered from 0. Those of a 25th hour fall after 02:00."""
    seconds = numbers * step
    return np.where(seconds >= DAY, seconds - DAY + EXTRA_HOUR, seconds)


def _grouped(
    columns: Sequence[str], pattern: re.Pattern[str]
) -> dict[str, dict[str, re.Match[str]]]:
    groups: dict[str, dict[str, re.Match[str]]] = defaultdict(dict)
    for name in columns:
        if match := pattern.fullmatch(_NEXT_DAY.sub("", unicodedata.normalize("NFKC", name))):
            groups[plain(f"{match[1]} {match[4]}")][name] = match
    return groups


def _from_clocks(
    label: str, matches: dict[str, re.Match[str]], columns: Sequence[str]
) -> Headings | None:
    clocks = parse_clocks(pl.Series([match[2].replace("_", ":") for match in matches.values()]))
    names, seconds = _mended(list(matches), clocks.fill_null(-1).to_numpy().copy(), columns)
    is_span = all(match[3] for match in matches.values())
    return _from_seconds(label, names, seconds, is_span) if seconds.min() >= 0 else None


def _from_numbers(
    label: str, matches: dict[str, re.Match[str]], columns: Sequence[str]
) -> Headings | None:
    written = np.array([int(match[2]) for match in matches.values()])
    names, numbers = _mended(list(matches), written, columns)
    first, count = int(numbers.min()), len(numbers)
    if first > 1 or not np.array_equal(np.sort(numbers), np.arange(first, first + count)):
        seconds = numbers // 100 * HOUR + numbers % 100 * 60
        is_long_day = seconds.max() == DAY + HOUR and seconds[0] and HOUR % seconds[0] == 0
        if is_long_day and (np.diff(seconds, prepend=0) == seconds[0]).all():
            return _numbered(label, tuple(names), int(seconds[0]))
        is_clock = (numbers % 100 < 60).all() and DAY - HOUR <= seconds.max() <= DAY
        is_span = all(match[3] for match in matches.values())
        return _from_seconds(label, names, seconds, is_span) if is_clock else None
    slots = slots_for(count)
    if slots is None or count not in (slots, slots + 1, slots + slots // 24):
        return None
    step = DAY // slots
    if count == slots + 1 and (first == 0 or slots > 24):
        return _from_seconds(label, names, (numbers - first) * step, False)
    return _numbered(label, tuple(names[at] for at in np.argsort(numbers)), step)


def _numbered(label: str, columns: tuple[str, ...], step: int) -> Headings:
    starts = tuple(slot_starts(np.arange(len(columns)), step).tolist())
    return Headings(columns, label, starts, step, "fixed", len(columns) - DAY // step, True)


def _from_seconds(
    label: str, columns: list[str], seconds: np.ndarray, is_span: bool
) -> Headings | None:
    if seconds[-1] == 0 and (np.diff(seconds[:-1]) > 0).all():  # ..., 23:30, 00:00
        seconds[-1] = DAY
    seconds = (seconds + 30) // 60 * 60
    steps = np.diff(np.sort(seconds))
    step = int(steps.min())
    if not step or DAY % step or (steps % step).any():
        return None
    ends_day = seconds.max() > DAY - step and seconds.min() >= step - 60
    stamps: Stamps = "fixed" if is_span else "end" if ends_day else "" if seconds.min() else "start"
    return Headings(tuple(columns), label, tuple(seconds.tolist()), step, stamps)
