"""Weather files to a temperature a day."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.assemble.timezones import offsets_in
from loadflock.meters.reading.layout.time_columns import find_times
from loadflock.meters.reading.layout.vocabulary import meaning_of, words
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, Mark
from loadflock.tables import read_table
from loadflock.tables.parsing.cells import is_missing
from loadflock.tables.parsing.numbers import guess_decimal, parse_numbers
from loadflock.tables.source import TableSource
from loadflock.tables.table import Table, quoted

Scale = Literal["C", "F", "K", "tenths"]

_DEGREES = r"°? ?[cf]|°|度"
_RANGE = r"^(.*\d.*?)\s*(?:[/~～至]|to)\s*(.*\d.*)$"  # as in 22℃/12℃
# Beyond these, a value is a code for "missing", such as -999, 9999.9 or 32766.
_EARTHLY_C, _ANY_SCALE = (-90, 60), (-900, 600)
# A day's readings must reach across this many hours to give its mean.
_LEAST_HOURS = 12
_TO_CELSIUS = {"C": (0, 1), "F": (32, 1.8), "K": (273.15, 1), "tenths": (0, 10)}  # zero, and step

_say = phrases_of("reading")


def read_weather(
    source: TableSource | Sequence[TableSource],
    *,
    unit: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read temperatures at any step into a row a day.

    Parameters
    ----------
    source : path or data frame
        Dates with means, with minima and maxima, or with ranges such as `22℃/12℃`.
    unit : {"C", "F"}, optional
        Needed only where neither the headings nor the values show it.
    timezone : str, optional
        Moves stamps that have an offset, such as UTC's, to the homes' own days.
    date_order, encoding, sheet : optional
        As for `read_meters`.

    Returns
    -------
    polars.DataFrame
        `date`, `temperature_c` (the mean, or the middle of the extremes), `min_c` and `max_c`.

    Examples
    --------
    >>> read_weather(pl.DataFrame({"日期": ["2024年7月1日"], "气温": ["32℃/24℃"]})).row(0)
    (datetime.date(2024, 7, 1), 28.0, 24.0, 32.0)
    """
    options = ReadOptions.parse({"timezone": timezone, "date_order": date_order}, "[read]")
    if unit is not None and unit.upper() not in ("C", "F"):
        raise InputError(_say("weather_unit", unit=quoted(unit)))
    table = read_table(source, encoding=encoding, sheet=sheet, alike=True)
    local, spent = _local_times(table, options)
    columns = _temperature_columns(table, [name for name in table.columns if name not in spent])
    degrees = _degrees(table, columns)
    named = [name for names in columns.values() for name in names]
    zero, step = _TO_CELSIUS[unit.upper() if unit else _scale(table, named, degrees, local)]
    celsius = (pl.all() - zero) / step
    too_hot = pl.concat(degrees.select(celsius.is_between(_EARTHLY_C[1], 500)).get_columns())
    if too_hot.sum() > 0.05 * too_hot.count():
        raise InputError(_say("too_hot", name=table.name))
    degrees = degrees.select(pl.when(celsius.is_between(*_EARTHLY_C)).then(celsius))
    daily = _daily(degrees.with_columns(local=local).filter(pl.col("local") >= 0))
    if daily.is_empty():
        raise InputError(_say("no_temperatures", name=table.name))
    return daily


def _local_times(table: Table, options: ReadOptions) -> tuple[np.ndarray, set[str]]:
    columns, spent = find_times(table, table.columns[:30], options, dated_rows=False)
    if not columns.date:
        raise InputError(_say("no_weather_dates", name=table.name, columns=table.listing()))
    times = columns.read(table, options.date_order)
    if times.seconds is not None and (times.seconds > DAY).any():
        raise InputError(table.fault(int(times.seconds.argmax()), columns.date[0], "not_a_date"))
    is_blank = is_missing(table.text(columns.date[0])).to_numpy()
    if len(broken := np.flatnonzero((times.local < 0) & ~is_blank)) > 0.02 * len(table) + 1:
        raise InputError(table.fault(broken[0], columns.date[0], "not_a_date"))
    local = times.local - (times.marks & Mark.CLOSES_DAY.value != 0)
    zoned = (times.marks & Mark.ZONED.value != 0) & (local >= 0)
    if options.timezone and zoned.any() and len(np.unique(local[zoned] % DAY)) > 1:
        utc = local[zoned] - 60 * times.offset_minutes[zoned].astype(np.int64)
        local[zoned] = utc + offsets_in(options.timezone, utc)
    return local, spent


def _temperature_columns(table: Table, free: list[str]) -> dict[str, list[str]]:
    """The columns for each of `mean`, `min`, `max` and `range` that the table has."""
    free = [n for n in free if table.frame[n].count() and not words("not_air").occur_in(n)]
    worded = {*filter(words("temperature").occur_in, free), *words("bare_temperature").ranked(free)}
    named = [name for name in free if name in worded or re.search("[℃℉]|°[CF]", name)]
    numeric = [name for name in free if table.is_numeric(name, _DEGREES)]
    if not named and len(numeric) == 1 and not meaning_of(numeric[0]).is_known:
        named = numeric
    named = [name for name in named if not words("fahrenheit").occur_in(name)] or named
    columns = defaultdict(list)
    for name in named:
        is_low, is_high = words("lowest").occur_in(name), words("highest").occur_in(name)
        if name in numeric:
            columns["min" if is_low else "max" if is_high else "mean"].append(name)
        elif table.text(name).str.contains(_RANGE).any():
            columns["range"].append(name)
    if not ({"mean", "range"} & {*columns} or {"min", "max"} <= {*columns}):
        raise InputError(_say("no_temperature_column", name=table.name, columns=table.listing()))
    return {role: [n for n in names if n in worded] or names for role, names in columns.items()}


def _degrees(table: Table, columns: dict[str, list[str]]) -> pl.DataFrame:
    """`mean`, `min` and `max` in the file's own scale. Stations side by side are averaged."""
    empty = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    found = dict.fromkeys(("mean", "min", "max"), empty)
    for role, names in columns.items():
        if role == "range":
            ends = table.text(names[0]).str.extract_groups(_RANGE).struct.unnest()
            ends = pl.DataFrame([parse_numbers(end, symbols=_DEGREES).values for end in ends])
            found["min"], found["max"] = ends.min_horizontal(), ends.max_horizontal()
        else:
            own = pl.DataFrame([_numbers(table, name) for name in names])
            own = own.select(pl.when(pl.all().is_between(*_ANY_SCALE)).then(pl.all()))
            found[role] = own.mean_horizontal()
    return pl.DataFrame(found)


def _numbers(table: Table, column: str) -> pl.Series:
    cells = table.text(column).str.replace("^零下", "-")
    decimal = guess_decimal(cells, table.name, table.origin.separator, _DEGREES) or "point"
    numbers, unread = parse_numbers(cells, decimal, _DEGREES)
    # Stations write M for a missing value.
    if faults := [row for row in unread.tolist() if re.search(r"\d", cells[row])]:
        raise InputError(table.fault(faults[0], column, "not_a_temperature"))
    return numbers / 10 if re.search(r"\b0[.,]1 ?(?:℃|°|deg|C|摄)", column) else numbers


def _scale(table: Table, columns: list[str], degrees: pl.DataFrame, local: np.ndarray) -> Scale:
    """What the headings or cells say, or else what the values and their daily changes allow."""
    cells = [str(cell) for name in columns for cell in table.frame[name].drop_nulls().head(3)]
    said = [s for s in ("celsius", "fahrenheit") if any(map(words(s).occur_in, [*columns, *cells]))]
    if len(said) == 1:
        return "C" if said == ["celsius"] else "F"
    values = degrees.to_numpy()[~np.isnan(degrees.to_numpy())]
    values = values[values != -99]
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98]) if len(values) else (0, 0, 0)
    days = _daily(degrees.with_columns(local=local))
    mean, spread = pl.col("temperature_c"), pl.col("max_c") - pl.col("min_c")
    usual = days.select(mean.diff().abs().median(), spread.median()).fill_null(0)
    change, width = usual.row(0) if len(days) >= 10 else (0, 0)
    if not (values % 1).any() and (high > 135 or change > 12 or width > 40):
        return "tenths"
    if low > 220:
        return "K"
    # A cold winter in Fahrenheit swings from day to day as no hot summer in Celsius does.
    if high <= 50 and middle <= 33 and (high < 36 or change < 3):
        return "C"
    if 55 < high <= 125:
        return "F"
    column = quoted(columns[0])
    raise InputError(_say("which_degrees", name=table.name, column=column, low=low, high=high))


def _daily(rows: pl.DataFrame) -> pl.DataFrame:
    """Repeated stamps and several stations are averaged, and each hour counts once."""
    mean, low, high = pl.col("mean"), pl.col("min"), pl.col("max")
    rows = rows.sort("local", "mean", "min", "max").with_columns(hour=pl.col("local") // 3600)
    hours = rows.group_by("hour", maintain_order=True).agg(mean.mean(), low.mean(), high.mean())
    known = pl.col("hour").filter(mean.is_not_null() | low.is_not_null())
    date = (pl.col("hour") // 24).cast(pl.Int32).cast(pl.Date)
    days = hours.group_by(date=date, maintain_order=True).agg(
        reach=known.max() - known.min(),
        temperature_c=mean.mean().fill_null((low.min() + high.max()) / 2),
        min_c=low.min().fill_null(pl.when(mean.count() > 1).then(mean.min())),
        max_c=high.max().fill_null(pl.when(mean.count() > 1).then(mean.max())),
    )
    is_whole = pl.col("reach") >= pl.min_horizontal(_LEAST_HOURS, pl.col("reach").median())
    return days.filter(is_whole, pl.col("temperature_c").is_not_null()).drop("reach").sort("date")
