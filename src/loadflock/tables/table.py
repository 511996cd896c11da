"""A table's cells, with where each came from, so that errors can name file, line and column."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.language import Language, Phrase, phrases_of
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
ROUNDED_ID = r"^\d(?:[.,]\d+)?[eE]\+\d\d$|^\d[.,]\d+[eE]\d\d$"

_say = phrases_of("files")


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
    # Where tables were put end to end: the first row of each, and its own origin.
    joined: tuple[tuple[int, "Origin"], ...] = ()

    @staticmethod
    def of_all(origins: Sequence["Origin"], heights: Sequence[int]) -> "Origin":
        firsts = accumulate([0, *heights])
        return replace(origins[0], joined=tuple(zip(firsts, origins, strict=False)))

    def number(self, row: int) -> int:
        if self.path:
            row += _lines_before(self.path, self.byte, self.path.stat().st_mtime_ns)
        return self.first + row


@cache
def _lines_before(path: Path, byte: int, _version: int) -> int:
    lines = 0
    with path.open("rb") as file:
        while block := file.read(min(1 << 22, byte - file.tell())):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return lines


class Place(Phrase):
    """A line or a cell, and what is wrong with it. Lines are counted only if it is shown."""

    def __init__(
        self, origin: Origin, row: int, column: str | None = None, remark: Phrase | None = None
    ) -> None:
        if origin.joined:
            first, origin = origin.joined[bisect_right(origin.joined, row, key=lambda j: j[0]) - 1]
            row -= first
        super().__init__(remark.key if remark else "files.line", column=column, remark=remark)
        self.origin, self.row = origin, row

    @cached_property
    def number(self) -> int:
        return self.origin.number(self.row)

    def render(self, lang: Language = "en") -> str:
        text = _say(self.origin.counts, name=self.origin.name, number=self.number)
        for part in ("column", "remark"):
            if self.values[part]:
                text = _say(f"with_{part}", place=text, **self.values)
        return text.render(lang)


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

    @staticmethod
    def end_to_end(tables: Sequence["Table"]) -> "Table":
        """Join tables that have the same columns."""
        if len(tables) == 1:
            return tables[0]
        rows = [np.arange(len(table)) if table.rows is None else table.rows for table in tables]
        heights = [int(own.max(initial=-1)) + 1 for own in rows]
        firsts = zip(tables, accumulate([0, *map(len, tables)]), strict=False)
        overlong = tuple(first + row for table, first in firsts for row in table.overlong)
        frame = pl.concat([table.frame for table in tables], how="vertical_relaxed")
        origin = Origin.of_all([table.origin for table in tables], heights)
        lines = [own + above for own, above in zip(rows, accumulate([0, *heights]), strict=False)]
        return Table(frame, origin, np.concatenate(lines), overlong)

    def listing(self) -> list[str]:
        """The column names, for a message."""
        more = [f"… ({self.frame.width})"] if self.frame.width > 12 else []
        return [*map(quoted, self.columns[:12]), *more]

    def column(self, name: str) -> str:
        """The column that a user means by `name`, whatever its case or spacing."""
        if name in self.frame:
            return name
        if matches := Words([name]).ranked(self.columns):
            return matches[0]
        facts = {"name": self.name, "column": quoted(name), "columns": self.listing()}
        raise InputError(_say("no_column", **facts))

    def columns_named(self, names: str | None) -> list[str]:
        """The column called `names`, or else each of a list with commas between."""
        parts, found = re.split("[,，]", names) if names else [], []
        while parts:  # a name may hold commas itself
            tried = (",".join(parts[:count]) for count in range(len(parts), 0, -1))
            name = next((n for n in tried if Words([n]).ranked(self.columns)), parts[0])
            found.append(self.column(name))
            parts = parts[name.count(",") + 1 :]
        return found

    def place(self, row: int, column: str | None = None, remark: Phrase | None = None) -> Place:
        return Place(self.origin, int(row if self.rows is None else self.rows[row]), column, remark)

    def fault(self, row: int, column: str, what: str, **values: object) -> Place:
        """As in `a.csv, line 7, column "kWh": "1,2.3" is not a number.` `what` names the phrase."""
        cell = quoted(self.frame[int(row), column])
        return self.place(row, column, _say(what, cell=cell, **values))

    def filter(self, keep: pl.Series) -> Self:
        kept = keep.fill_null(False).arg_true().to_numpy().astype(np.intp)
        rows = kept if self.rows is None else self.rows[kept]
        overlong = np.flatnonzero(np.isin(kept, self.overlong))
        return replace(self, frame=self.frame[kept], rows=rows, overlong=tuple(overlong.tolist()))

    def only(self, columns: Sequence[str]) -> Self:
        if len(columns) == self.frame.width:
            return self
        return replace(self, frame=pl.DataFrame([self.frame[name] for name in columns]))

    def distinct(self, column: str) -> tuple[NDArray[np.intp], pl.Series]:
        """Each row's index among the distinct cells, and those as trimmed text."""
        codes, cells = factorize(self.frame[column])
        return codes, tidy(cells)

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
        codes, ids = self.distinct(column)
        damage = {"rounded_id": self._rounded(ids, column), "undecoded": ids.str.contains("\ufffd")}
        for what, damaged in damage.items():
            if damaged.any():
                row = int(np.argmax(damaged.fill_null(False).to_numpy()[codes]))
                raise InputError(self.fault(row, column, what))
        return codes, ids

    def _rounded(self, ids: pl.Series, column: str) -> pl.Series:
        rounded = ids.str.contains(ROUNDED_ID)
        if self.frame[column].dtype.is_float():
            exact_up_to = 2**24 if self.frame[column].dtype == pl.Float32 else 2**53
            return rounded | (ids.cast(pl.Float64, strict=False).abs() > exact_up_to)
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
            raise InputError(self.fault(broken[0], column, "not_a_number"))
        return values

    def _decimal_mark(self, column: str) -> Decimal:
        name = _say("with_column", place=self.name, column=column)
        separator = self.origin.separator
        try:
            return guess_decimal(self.frame[column], name, separator) or "point"
        except InputError:
            # Another column may settle it.
            head = self.frame.head(200)
            others = [c for c in head if c.dtype == pl.String and looks_numeric(c)]
            cells = pl.concat([self.frame[column], *others])
            return guess_decimal(cells, name, separator) or "point"

    def dates(self, column: str, order: DateOrder | None = None) -> pl.Series:
        """A column as Datetime, by the clock as written. Empty cells are null; others raise."""
        cells = self.frame[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            cells = cells if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
            return cells.cast(pl.Datetime("us"))
        codes, distinct = factorize(cells)
        seconds = parse_stamps(distinct, self.name, order).frame["seconds"]
        broken = (seconds.is_null() & ~is_missing(tidy(distinct))).to_numpy()
        if broken.any():
            raise InputError(self.fault(int(np.argmax(broken[codes])), column, "not_a_date"))
        return (seconds * 1_000_000).cast(pl.Datetime("us")).gather(codes).alias(column)


class Piece(Protocol):
    """Some rows of a sheet. Pieces can be pickled, and read in any order or more than once."""

    @property
    def size(self) -> int:
        """In bytes of text, or about what that would be."""

    def read(self) -> Table: ...


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table that has been found but not yet read: a file, a tab, or a block of either."""

    name: str
    columns: tuple[str, ...]
    pieces: Sequence[Piece]
    sample: Piece  # a few thousand rows from all over it
    preamble: tuple[tuple[str, ...], ...] = ()  # the filled rows above the header
    bare_names: tuple[str, ...] = ()  # the columns' names without a row of units below them
    closing: tuple[str, ...] = ()  # the notes below the last row
    tab: str | None = None  # in a workbook that has several
    format: str = "table"
    header: bytes = b""  # as written
    follows: bool = False  # it lies below another block
    is_one_block: bool = False  # it has been searched for further blocks

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @property
    def file(self) -> str:
        return self.name.rpartition(" [")[0] if self.tab else self.name
