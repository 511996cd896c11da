"""Finding the columns that say when."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.reading.assemble.intervals import nearest_usual
from loadflock.meters.reading.assemble.series import run_starts
from loadflock.meters.reading.layout.headings import slots_for
from loadflock.meters.reading.layout.times import (
    SECONDS_IN,
    TimeColumns,
    as_numbers,
    times_of,
)
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import (
    DAY,
    HOUR,
    NotMeterData,
)
from loadflock.tables.parsing import dates as spelt
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.parsing.dates import DateOrder, parse_clocks
from loadflock.tables.table import Table
from loadflock.tables.vocabulary import plain

_CELLS_TRIED = 60
_CLOCK_CELL = (
    r"^(?:1899-12-3\d |1900-01-01 |[上下]午 ?)?\d\d?(?:[:：h时点]|\s?[aApP]\.?[mM]|-\d\d?$)"
)


def some_cells(sample: Table, column: str) -> pl.Series:
    """A spread of the column's distinct cells."""
    cells = sample.frame[column].drop_nulls().unique(maintain_order=True)
    if len(cells) <= _CELLS_TRIED:
        return cells
    return pl.concat([cells[:20], cells.gather_every(len(cells) // 40)])


class _DateColumn(NamedTuple):
    name: str
    has_times: bool


def find_times(
    sample: Table, candidates: Sequence[str], options: ReadOptions, dated_rows: bool
) -> tuple[TimeColumns, set[str]]:
    """Find the columns to read the time from, and all that hold dates or times.

    With `dated_rows`, the headings hold the time of day, so only a date is looked for.
    """
    wanted = sample.columns_named(options.time_column)
    clocks = [name for name in candidates if _holds_clocks(sample, name)]
    tried = (_as_dates(sample, name, name in wanted) for name in candidates if name not in clocks)
    dates = list(filter(None, tried))
    rivals = [d for d in dates if d.name in wanted] or _without_collection_times(sample, dates)
    best = min(rivals, key=lambda d: _drawbacks(d.name, d.has_times == dated_rows), default=None)
    times = TimeColumns((best.name,) if best else _year_month_day(wanted or candidates))
    if not times.date and not clocks:
        times = _counted_days(sample, wanted or candidates, options)
    if wanted and not times.date and wanted[0] not in clocks:
        row = sample.frame[wanted[0]].is_not_null().arg_max() or 0
        raise InputError(sample.fault(row, wanted[0], "not_a_date"))
    if not (dated_rows or times.clock or (best and best.has_times)):
        chosen = [name for name in wanted if name not in times.date]
        taken = {*times.date, *sample.columns_named(options.id_column)}
        others = [name for name in chosen or candidates if name not in taken]
        times = _with_clock(times, sample, others, clocks, bool(chosen))
    times = _with_conventions(replace(times, zone=options.timezone), sample)
    if times.date and not dated_rows:
        times = _with_end(times, sample, [date.name for date in dates], clocks)
    spent = {*clocks, *(date.name for date in dates), *wanted, *times.columns}
    return times, spent | {*words("date_part").ranked(candidates)}


def _counted_days(sample: Table, candidates: Sequence[str], options: ReadOptions) -> TimeColumns:
    """Days that are numbered, perhaps with the half hour in two more digits: 19548 ends day 195."""
    day_one = int(np.datetime64(options.day_one).astype(int)) if options.day_one else None
    for name in filter(sample.is_numeric, candidates):
        numbers = _distinct_numbers(sample, name)
        if len(numbers) > 48 and {*range(1, 49)} <= {*numbers % 100} <= {*range(1, 51)}:
            if day_one is None:
                raise NotMeterData(Phrase("reading.day_codes", name=sample.name, column=name))
            return TimeColumns((name,), (name,), "numbered", 1, 1, 1800, "fixed", day_one=day_one)
    named = candidates if options.time_column else words("day").ranked(candidates)
    return TimeColumns(tuple(named[:1]), day_one=day_one) if day_one else TimeColumns()


def _with_end(
    times: TimeColumns, sample: Table, dates: list[str], clocks: list[str]
) -> TimeColumns:
    """Add the columns that say when a row ends: at the next one's start, or by name sooner."""
    others = [(name,) for name in dates if name not in times.date and not _drawbacks(name)[0]]
    ends = [TimeColumns(date, zone=times.zone) for date in others]
    if times.clock:
        later = [(name,) for name in clocks if name not in times.clock]
        ends = [TimeColumns(date, clock) for date in (*others, times.date) for clock in later]
    start = times.glance(sample)
    stamps = start.local[is_dated := start.local >= 0]
    gaps = np.diff(np.unique(stamps))
    for end in [*ends[:4], *_duration_columns(sample)]:
        lengths, counts = np.unique(times.lasting(end, sample, start)[is_dated], return_counts=True)
        usual = int(nearest_usual(lengths[counts > 0.2 * len(stamps)])[:1].sum())
        is_duration = end.clock_kind == "duration"
        is_named = is_duration or words("end").occur_in(end.columns[-1])
        is_sparse = is_named and 60 <= usual < gaps.min(initial=DAY) < DAY
        if is_sparse or usual in gaps:
            times = times if is_duration else replace(times, stamps=times.stamps or "start")
            # Among rows that end at the next one's start, so does a long one.
            times = replace(times, end=replace(end, includes_day=False), usual_seconds=usual)
            return replace(times, step=usual) if is_sparse else times
    return times


def _duration_columns(sample: Table) -> Iterator[TimeColumns]:
    """Those that say how long rows last. With no unit, in each that may fit, longest first."""
    for name in sample.columns[:30]:
        rest, _, unit = plain(name).rpartition(" ")
        is_timed = unit[:1] in SECONDS_IN and words("duration").name(rest)
        if is_timed or words("duration").name(name):
            scales = [SECONDS_IN[unit[0]]] if is_timed else SECONDS_IN.values()
            yield from (TimeColumns((), (name,), "duration", scale) for scale in scales)


def side_by_side(sample: Table) -> list[tuple[str, ...]]:
    """The columns of each table, where several with times of their own share a header."""
    names, bare = sample.columns, [re.sub(r"_\d+$", "", name) for name in sample.columns]
    texts = [c.cast(pl.String) for c in sample.frame.head(2000)[:, :60]]
    has_dates = (cells.str.contains(f"^ *{spelt.DATE_SHAPE}").any() for cells in texts)
    dated = [column for column, is_dated in enumerate(has_dates) if is_dated]
    tables = [(0, dated[0] if dated else 0)]  # where each starts, and where its dates are
    for before, at in pairwise(dated):
        sides = names[before + 1 : at], names[at + 1 : at + 9]
        if not all(any(map(sample.is_numeric, side)) for side in sides):
            continue
        first, own = tables[-1]
        a, b = (TimeColumns((names[n],)).glance(sample).local for n in (own, at))
        lead = at - own + first  # where its id would stand
        has_id = before < lead < at and words("meter_heading").name(bare[lead])
        is_twin = bare[at] != names[at] or bare[at - 1] == "column"
        is_series = all(len(np.unique(t[t >= 0])) > max(0.8 * (t >= 0).sum(), 1) for t in (a, b))
        is_apart = (np.abs(a - b) > (0 if is_twin else 3 * DAY)).mean() > 0.3
        if has_id or (is_apart and (is_twin or is_series) and not _drawbacks(names[at])[0]):
            tables.append((lead if has_id else at, at))
    ids = words("meter_heading").ranked(names[: tables[0][1]])
    cuts = pairwise([*tables, (len(names), 0)])
    own_columns = [(names[first:end], 0 < first == at) for (first, at), (end, _) in cuts]
    return [(*ids, *own) if lacks_id else tuple(own) for own, lacks_id in own_columns]


def _holds_clocks(sample: Table, column: str) -> bool:
    cells = some_cells(sample, column)
    if cells.dtype != pl.String or not tidy(cells).str.contains(_CLOCK_CELL).any():
        return False
    is_clock = tidy(cells).str.contains(_CLOCK_CELL) & parse_clocks(cells).is_not_null()
    return bool(is_clock.sum() > 0.6 * len(cells))


def _as_dates(sample: Table, column: str, is_wanted: bool) -> _DateColumn | None:
    cells = some_cells(sample, column)
    if not cells.dtype.is_temporal():
        text = tidy(cells)
        if not text.str.contains(r"\d.*\d.*\d").any():
            return None
        # Bare numbers may be ids or readings. They are dates if the heading or their form says so.
        is_named = is_wanted or words("time").occur_in(column)
        is_calendar = text.str.contains(rf"^{spelt.PACKED_DATE_SHAPE}(?:\d{{4}}|\d{{6}})?$").all()
        is_code = text.str.contains(r"^\d\.\d+\.\d$").all()  # as OBIS 1.8.0 is
        is_id = is_code or words("meter_heading").name(column)
        if is_id or (sample.is_numeric(column) and not (is_named or is_calendar)):
            return None
    orders: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
    for order in orders:
        times = times_of(cells, sample.name, order)
        valid = times.local >= 0
        if valid.any() and valid.mean() >= 0.3:
            return _DateColumn(column, bool((times.local[valid] % DAY).any()))
        if times.order is None:
            break
    return None


def _without_collection_times(sample: Table, dates: list[_DateColumn]) -> list[_DateColumn]:
    """A stamp that keeps pace with a column of dates, but on other days, says when it was read."""
    if len({date.has_times for date in dates}) < 2:
        return dates
    days = {d.name: TimeColumns((d.name,)).glance(sample).local // DAY for d in dates}

    def trails(stamps: _DateColumn, date: _DateColumn) -> bool:
        late = days[stamps.name] - days[date.name]
        return not date.has_times and ((late > 0) & (late <= 3)).mean() > 0.9

    return [d for d in dates if not (d.has_times and any(trails(d, other) for other in dates))]


def _drawbacks(name: str, is_unfit: bool = False) -> tuple[bool, ...]:
    """Of columns that hold dates or times, the one with the least of these is read."""
    is_secondary, *others = (words(t).occur_in(name) for t in ("secondary_time", "utc", "end"))
    return is_secondary, is_unfit, *others


def _year_month_day(columns: Sequence[str]) -> tuple[str, ...]:
    found = [words(topic).ranked(columns) for topic in ("year", "month", "day")]
    return tuple(names[0] for names in found) if all(found) else ()


def _with_clock(
    times: TimeColumns, sample: Table, columns: list[str], clocks: list[str], is_given: bool
) -> TimeColumns:
    if clocks := [name for name in clocks if name in columns]:
        return replace(times, clock=(min(clocks, key=_drawbacks),))
    named = [name for name in columns if is_given or _names_an_hour(name)]
    minutes = words("minute").ranked(columns)
    parts = [*minutes, *words("quarter").ranked(columns), *named[1:] * is_given]
    hours = [name for name in named if name not in parts]
    if hours and parts and (divided := _hour_and_part(times, sample, hours[0], parts[0])):
        return divided
    named += minutes
    # Twenty-four homes may be numbered as the hours are.
    unnamed = [n for n in columns if times.date and not words("not_hour").occur_in(n)]
    for name in [*named, *filter(sample.is_numeric, unnamed)]:
        numbers = _distinct_numbers(sample, name)
        if name not in named and _numbers_a_day(numbers) and words("key").occur_in(name):
            facts = {"name": sample.name, "date": ",".join(times.date), "column": name}
            raise InputError(Phrase("reading.hours_or_homes", **facts))
        if (name in named or _numbers_a_day(numbers)) and (kind := _counting(numbers, name, times)):
            return kind
    return times


def _distinct_numbers(sample: Table, column: str) -> NDArray[np.float64]:
    numbers = as_numbers(sample.frame[column].unique()).drop_nulls().to_numpy()
    return np.unique(numbers[np.isfinite(numbers)])


def _hour_and_part(times: TimeColumns, sample: Table, hour: str, part: str) -> TimeColumns | None:
    """The part is a minute, or the number of a quarter or a half. Hours may count from 1."""
    hours, parts = _distinct_numbers(sample, hour), _distinct_numbers(sample, part).tolist()
    is_numbered = parts in ([1, 2], [1, 2, 3, 4])
    are_minutes = words("minute").name(part) or (len(parts) > 1 and {*parts} <= {0, 15, 30, 45, 60})
    if not len(hours) or not (is_numbered or are_minutes):
        return None
    first, scale = int(hours[0] > 0 and hours[-1] >= 24), HOUR // len(parts) if is_numbered else 60
    times = replace(times, stamps="fixed") if is_numbered else times
    times = replace(times, clock=(hour, part), clock_kind="hour and part")
    return replace(times, scale=scale, first_number=first)


def _names_an_hour(name: str) -> bool:
    rest = words("hour").removed_from(name)
    rest = words("end").removed_from(words("start").removed_from(rest))
    return words("hour").occur_in(name) and not words("hour_filler").removed_from(rest)


def _numbers_a_day(numbers: NDArray[np.float64]) -> bool:
    """Whether an unnamed column counts the slots of a day."""
    counts_up = len(numbers) in (24, 48, 96) and (np.diff(numbers) == 1).all()
    return bool(counts_up and numbers[0] in (0, 1))


def _counting(numbers: NDArray[np.float64], column: str, times: TimeColumns) -> TimeColumns | None:
    """How a column of numbers tells the time of day."""
    if len(numbers) < 2 or numbers[0] < 0:
        return None
    # One damaged cell should not change the reading of the rest.
    highest = numbers[-2] if len(numbers) > 12 and numbers[-1] > 1.5 * numbers[-2] else numbers[-1]
    times = replace(times, clock=(column,))
    if (fractions := numbers % 1).any():
        # 7.30 is half past seven, and so is 7.5.
        if 1 < highest <= 24 and fractions.max() < 0.6 and (fractions % 0.25).any():
            return replace(times, clock_kind="hhmm", scale=100)
        counted = replace(times, clock_kind="counted", scale=DAY if highest <= 1 else HOUR)
        return counted if highest <= 24 else None
    if np.diff(numbers).min() >= 5:
        if 100 <= highest <= 2400 and (numbers % 100 < 60).all():
            return replace(times, clock_kind="hhmm")
        return replace(times, clock_kind="counted", scale=60) if 1200 < highest <= 1440 else None
    if (slots := slots_for(int(highest))) is None:
        return None
    first = int(numbers[0] > 0)
    times = replace(times, clock_kind="numbered", first_number=first, step=DAY // slots)
    return replace(times, stamps="fixed") if first else times


def _with_conventions(times: TimeColumns, sample: Table) -> TimeColumns:
    if not times.columns:
        return times
    name = (times.clock or times.date)[0]
    said: list[Any] = [end for end in ("start", "end") if words(end).occur_in(name)]
    zones = [{*sample.text(n).drop_nulls().unique()} for n in words("zone").ranked(sample.columns)]
    in_utc = any(map(says_utc, times.columns)) or zones[:1] == [{"UTC"}]
    stamps = times.stamps or (said[0] if len(said) == 1 else "")
    times = replace(times, stamps=stamps or "", named_utc=in_utc)
    if times.is_numbered or not times.date:
        return times
    return replace(times, midnight_is_late=_midnight_is_late(times, sample))


def says_utc(column: str) -> bool:
    """`Time (UTC)` does, but `Time (UTC+8)` is on the local clock."""
    return words("utc").occur_in(column) and not re.search(r"[+-] ?0?[1-9]", column)


def _midnight_is_late(times: TimeColumns, sample: Table) -> bool:
    """Whether days run 00:15, ..., 23:45, 00:00 under one date."""
    head = replace(sample, frame=sample.frame.head(3000))
    local = times.glance(head).local
    local = local[run_starts(local)] if len(local) else local
    steps = np.diff(local)
    if len(local) < 3 or max((steps == step).mean() for step in steps[:4]) < 0.75:
        return False  # in no order, so the neighbours say nothing
    local = local if np.median(steps) > 0 else local[::-1]
    if local[0] % DAY == 0:
        return False
    after_evening = (local[1:] % DAY == 0) & (local[:-1] % DAY >= DAY - HOUR) & (local[1:] > 0)
    went_back = local[1:] // DAY == local[:-1] // DAY
    return bool(after_evening.any() and went_back[after_evening].all())
