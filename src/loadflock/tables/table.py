"""A table's cells, with where each came from, so that errors can name file, line and column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.tables.parsing.cells import factorize, is_missing, tidy
from loadflock.tables.parsing.dates import DateOrder, parse_stamps
from loadflock.tables.parsing.numbers import (
    SYMBOLS,
    Decimal,
    guess_decimal,
    looks_numeric,
    parse_numbers,
)
from loadflock.tables.vocabulary import Words

# Excel keeps 15 digits of a number, and saves long ones as 3.501E+17.
_RUINED_ID = r"^\d(?:[.,]\d+)?[eE]\+\d\d$|^\d[.,]\d+[eE]\d\d$"


@dataclass(frozen=True)
class Origin:
    """Where a run of rows starts."""

    name: str
    first: int = 1
    counts: str = "line"
    # Lines before `byte` are counted only when a message needs them.
    path: Path | None = None
    byte: int = 0
    separator: str | None = None

    def number(self, row: int) -> int:
        before = (
            _lines_before(self.path, self.byte, self.path.stat().st_mtime_ns) if self.path else 0
        )
        return before + self.first + row


@cache
def _lines_before(path: Path, byte: int, _version: int) -> int:
    lines = 0
    with path.open("rb") as file:
        while block := file.read(min(1 << 22, byte - file.tell())):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return lines


@dataclass(frozen=True)
class Place:
    """One cell, and what is wrong with it."""

    origin: Origin
    row: int
    column: str | None = None
    remark: str | None = None

    def __str__(self) -> str:
        text = f"{self.origin.name}, {self.origin.counts} {self.origin.number(self.row)}"
        text += f', column "{self.column}"' if self.column else ""
        return f"{text}: {self.remark}" if self.remark else text


def quoted(cell: object) -> str:
    """A cell for a message: short, and with nothing that a terminal would act on."""
    text = "".join(c if c.isprintable() else " " for c in str("" if cell is None else cell)[:61])
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'


@dataclass(frozen=True)
class Table:
    """The rows under a header. Cells of CSV and Excel files are text; others keep their types."""

    frame: pl.DataFrame
    origin: Origin
    # Each row's distance from the origin, where that is not just its position.
    rows: NDArray[np.intp] | None = field(default=None, repr=False)
    # Positions of rows that have more cells than the header has names.
    overlong: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def __len__(self) -> int:
        return self.frame.height

    def listing(self) -> str:
        """The column names, for a message."""
        more = f" and {self.frame.width - 12} more" if self.frame.width > 12 else ""
        return ", ".join(map(quoted, self.columns[:12])) + more

    def column(self, name: str) -> str:
        """The column that a user means by `name`, whatever its case or spacing."""
        if name in self.frame:
            return name
        if matches := Words([name]).ranked(self.columns):
            return matches[0]
        raise InputError(f"{self.name} has no column {quoted(name)}. It has {self.listing()}.")

    def columns_named(self, names: str) -> list[str]:
        """The column called `names`, or else each of a list with commas between."""
        whole = names in self.frame or Words([names]).ranked(self.columns)
        return [self.column(name) for name in ([names] if whole else names.split(","))]

    def find(self, words: Words) -> str | None:
        """The column whose name best fits `words`."""
        return words.best(self.columns)

    def place(self, row: int, column: str | None = None, remark: str | None = None) -> Place:
        return Place(self.origin, int(row if self.rows is None else self.rows[row]), column, remark)

    def where(self, row: int, column: str | None = None) -> str:
        """As in `readings.csv, line 7, column "kWh"`."""
        return str(self.place(row, column))

    def fault(self, row: int, column: str, what: str) -> Place:
        """As in `readings.csv, line 7, column "kWh": "1,2.3" is not a number.`"""
        return self.place(row, column, f"{quoted(self.frame[int(row), column])} {what}.")

    def filter(self, keep: pl.Series) -> Self:
        kept = keep.fill_null(False).arg_true().to_numpy().astype(np.intp)
        rows = kept if self.rows is None else self.rows[kept]
        overlong = np.flatnonzero(np.isin(kept, self.overlong))
        return replace(self, frame=self.frame[kept], rows=rows, overlong=tuple(overlong.tolist()))

    def text(self, column: str) -> pl.Series:
        """A column as text, trimmed. An empty cell is null."""
        return tidy(self.frame[column])

    def stacked(self, columns: Sequence[str]) -> pl.Series:
        """The columns end to end."""
        parts = [self.frame.get_column(name) for name in columns]
        if len({part.dtype for part in parts}) > 1:
            is_numeric = all(part.dtype.is_numeric() or not part.count() for part in parts)
            parts = [part.cast(pl.Float64 if is_numeric else pl.String) for part in parts]
        return pl.concat(parts, rechunk=len(parts) > 500)

    def ids(self, column: str) -> pl.Series:
        """A column of ids, as text. Refuses ids that may have become equal by damage."""
        codes, distinct = self.distinct_ids(column)
        return distinct.gather(codes)

    def distinct_ids(self, column: str) -> tuple[NDArray[np.intp], pl.Series]:
        """Each row's index among the distinct ids, and those ids."""
        codes, cells = factorize(self.frame[column])
        ids = tidy(cells)
        damage = {
            "is an id that a spreadsheet has rounded, so different customers may now share it. "
            "Export the file again with the ids as text": self._rounded(ids, column),
            "has letters that could not be decoded. Pass --encoding": ids.str.contains("\ufffd"),
        }
        for what, damaged in damage.items():
            if damaged.any():
                row = int(np.argmax(damaged.fill_null(False).to_numpy()[codes]))
                raise InputError(str(self.fault(row, column, what)))
        return codes, ids

    def _rounded(self, ids: pl.Series, column: str) -> pl.Series:
        rounded = ids.str.contains(_RUINED_ID)
        if self.frame[column].dtype.is_float():
            exact_up_to = 2**24 if self.frame[column].dtype == pl.Float32 else 2**53
            return rounded | (ids.cast(pl.Float64, strict=False).abs() > exact_up_to)
        long = ids.filter(ids.str.contains(r"^[1-9]\d{17,}$"))
        if self.origin.counts == "row" and len(long) and long.str.ends_with("00").all():
            return rounded | ids.is_in(long.implode())
        return rounded

    def is_numeric(self, column: str, symbols: str = SYMBOLS) -> bool:
        """Whether most of the filled cells are numbers."""
        cells = self.frame[column].drop_nulls()
        return looks_numeric(cells.gather_every(1 + len(cells) // 2000), symbols)

    def numbers(self, column: str, decimal: Decimal | None = None) -> pl.Series:
        """A column as Float64. Empty cells and words such as `NULL` are null; others raise."""
        decimal = decimal or self._decimal_mark(column)
        values, broken = parse_numbers(self.frame[column], decimal)
        if len(broken):
            raise InputError(str(self.fault(broken[0], column, "is not a number")))
        return values

    def _decimal_mark(self, column: str) -> Decimal:
        name, separator = f"{self.name}, column {quoted(column)}", self.origin.separator
        try:
            return guess_decimal(self.frame[column], name, separator) or "point"
        except InputError:
            # Another column may settle it.
            head = self.frame.head(200)
            others = [c for c in head if c.dtype == pl.String and looks_numeric(c)]
            return (
                guess_decimal(pl.concat([self.frame[column], *others]), name, separator) or "point"
            )

    def dates(self, column: str, order: DateOrder | None = None) -> pl.Series:
        """A column as Datetime, by the clock as written. Empty cells are null; others raise."""
        cells = self.frame[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            return (
                cells.cast(pl.Datetime("us"))
                if cells.dtype == pl.Date
                else (cells.dt.replace_time_zone(None).dt.cast_time_unit("us"))
            )
        codes, distinct = factorize(cells)
        seconds = parse_stamps(distinct, self.name, order).frame["seconds"]
        broken = (seconds.is_null() & ~is_missing(tidy(distinct))).to_numpy()
        if broken.any():
            raise InputError(
                str(self.fault(int(np.argmax(broken[codes])), column, "is not a date"))
            )
        return (seconds * 1_000_000).cast(pl.Datetime("us")).gather(codes).alias(column)
