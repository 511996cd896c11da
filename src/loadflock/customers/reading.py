"""Opening a customer table, and reading its columns as measures or as categories."""

from dataclasses import replace

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.errors import InputError
from loadflock.tables.parsing.cells import factorize, is_missing, tidy
from loadflock.tables.parsing.numbers import Decimal
from loadflock.tables.table import Table
from loadflock.tables.vocabulary import MISSING_CODES

MAX_SIZE = 1e50
_SAMPLE_CELLS = 2000
_MULTIPLES = {"k": 1e3, "万": 1e4, "亿": 1e8}
_MULTIPLE = r"(\d) ?(k|万|亿)元?\s*$"
_UNIT = r"^-?[\d.,]+ ?([\p{L}°℃㎡][\p{L}/²³]*[23]?)$"
# As a category these are answers, as in "heating: none".
_NOT_MISSING = ("none", "无")

# A list, or one string with commas between the names.
Names = str | tuple[str, ...]


def columns_named(table: Table, names: Names | None) -> list[str]:
    if not names:
        return []
    found = table.columns_named(names) if isinstance(names, str) else map(table.column, names)
    return list(dict.fromkeys(found))


def read_ids(source: Table, column: str | None) -> pl.Series:
    """The ids or, where the table has none, the row numbers from 1."""
    if column is None:
        return pl.int_range(1, len(source) + 1, eager=True).cast(pl.String).alias("id")
    return source.ids(column).alias("id")


def sample_text(table: Table, column: str) -> pl.Series:
    """Filled cells from all over a column, as text."""
    cells = table.frame[column].drop_nulls()
    text = tidy(cells.gather_every(1 + len(cells) // _SAMPLE_CELLS))
    return text.filter(~is_missing(text))


def is_percentage(table: Table, column: str) -> bool:
    cells = table.frame[column]
    if cells.dtype != pl.String or _all_plain(cells.drop_nulls().head(50)):
        return False
    text = sample_text(table, column)
    return bool(2 * text.str.contains("[%％]$").sum() > len(text))


def without_unit(cells: pl.Series, sample: pl.Series) -> pl.Series:
    """Text without multiples such as 万, or a unit that nearly all of its `sample` ends in."""
    units = sample.str.extract(_UNIT).drop_nulls()
    if len(units) > 0.8 * len(sample.filter(sample.str.contains(r"\d"))) and units.n_unique() == 1:
        return cells.str.strip_chars().str.strip_suffix(units[0]).str.replace(_MULTIPLE, "${1}")
    return cells.str.replace(_MULTIPLE, "${1}")


def read_measure(table: Table, column: str, decimal: Decimal | None) -> Floats:
    """A column as numbers, with NaN for an empty cell, a word such as "unknown" or #DIV/0!.

    Percentages become shares, as a spreadsheet holds them. A garbled number raises.
    """
    cells, factor = table.frame[column], np.ones(1)
    if cells.dtype.is_float():
        cells = cells.set(cells.is_infinite().fill_null(False), None)
    elif cells.dtype == pl.String and not _all_plain(cells):
        cells = cells.set(cells.str.contains(r"^\D*$|^\s*#DIV/0").fill_null(True), None)
        multiples = cells.str.extract(_MULTIPLE, 2).replace_strict(_MULTIPLES, default=1.0)
        factor = multiples.to_numpy() / (100 if is_percentage(table, column) else 1)
        cells = without_unit(cells, sample_text(table, column))
    else:
        return _within_reason(table.numbers(column, decimal).to_numpy(), table, column)
    values = replace(table, frame=table.frame.with_columns(cells)).numbers(column, decimal)
    return _within_reason(values.to_numpy() * factor, table, column)


def _all_plain(cells: pl.Series) -> bool:
    return 0 < cells.cast(pl.Float64, strict=False).is_finite().sum() == cells.count()


def _within_reason(values: Floats, table: Table, column: str) -> Floats:
    """Beyond these sizes, squares and cubes overflow or vanish."""
    size = np.abs(values)
    if len(absurd := np.flatnonzero(size > MAX_SIZE)):
        raise InputError(table.fault(absurd[0], column, "beyond_limit", limit=MAX_SIZE))
    return _without_null_codes(np.where(size < 1 / MAX_SIZE, 0.0, values))


def _without_null_codes(values: Floats) -> Floats:
    """-999 stands for no value, unless the column has others like it, as overdrafts may."""
    low = values[values < -100]
    codes = np.isin(low, MISSING_CODES)
    return np.where(np.isin(values, low), np.nan, values) if len(low) and codes.all() else values


def read_categories(cells: pl.Series) -> tuple[Indices, list[str]]:
    """Each cell's index among the sorted categories, or -1, and their commonest spellings."""
    codes, distinct = factorize(cells)
    text = tidy(distinct).str.replace(r"^(-?\d+)[.,]0+$", "${1}")
    key = category_key(text)
    is_null_code = text.cast(pl.Float64, strict=False).is_in(MISSING_CODES).fill_null(False)
    spellings = pl.DataFrame(
        {"text": text, "key": key, "count": np.bincount(codes, minlength=len(text))}
    ).filter(~(is_missing(text) | is_null_code) | key.is_in(_NOT_MISSING))
    kinds = (
        spellings.sort(["count", "text"], descending=[True, False])
        .unique("key", keep="first")
        .sort(pl.col("key").cast(pl.Float64, strict=False), "key", nulls_last=True)
    )
    index = key.replace_strict(kinds["key"], np.arange(len(kinds)), default=-1)
    return index.to_numpy().astype(np.intp)[codes], kinds["text"].to_list()


def category_key(text: pl.Series) -> pl.Series:
    """What two spellings of one category have in common."""
    return text.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".。")


def beside(frame: pl.DataFrame, carried: pl.DataFrame) -> pl.DataFrame:
    """`frame`, then the user's columns, renamed where their names are taken."""
    taken, renamed = {*frame.columns, *carried.columns}, {}
    for name in (name for name in carried.columns if name in frame):
        free = name
        while free in taken:
            free += " (input)"
        taken.add(free)
        renamed[name] = free
    return frame.hstack(carried.rename(renamed)) if carried.width else frame
