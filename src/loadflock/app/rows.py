"""A few rows of a file as they are written, for settling a doubt by eye."""

from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from loadflock.tables.files import list_files, unpack
from loadflock.tables.reader import open_sheets
from loadflock.tables.table import Piece, Sheet
from loadflock.tables.writing.work_folder import work_folder

_ROWS, _COLUMNS, _LETTERS, _SHEETS = 12, 120, 80, 3
_PIECE_BYTES = 4 << 20


@dataclass(frozen=True)
class Excerpt:
    """The titles above a table, its headings, and some rows under their line numbers."""

    name: str
    titles: list[str]
    columns: tuple[str, ...]
    rows: dict[int, list[str]]


def excerpts(
    path: Path, name: str = "", line: int = 0, encoding: str | None = None, sheet: str | None = None
) -> list[Excerpt]:
    """Return the first rows of a file's tables, or those around a line.

    In a folder or an archive, the file whose name is in `name` is shown, or else the first.
    """
    with work_folder() as folder:
        files = [file for file in list_files(path) if file.may_be_table]
        outer = next((file for file in files if Path(file.name).name in name), files[0])
        inner = [file for file in unpack(outer, folder) if file.may_be_table]
        file = next((file for file in inner if Path(file.name).name in name), inner[0])
        sheets = open_sheets(file, folder, encoding, sheet, _PIECE_BYTES)
        named = [own for own in sheets if own.tab and name.endswith(f"[{own.tab}]")]
        return [_excerpt(own, line) for own in named or sheets[:_SHEETS]]


def _excerpt(sheet: Sheet, line: int) -> Excerpt:
    titles = [" · ".join(filter(None, row))[: 3 * _LETTERS] for row in sheet.preamble[:4]]
    name, rows = Path(sheet.name).name, {}
    if sheet.pieces:
        index = bisect_right(sheet.pieces, line, 1, key=_first_line) - 1 if line else 0
        table = sheet.pieces[index].read()
        at = bisect_right(range(len(table)), line, key=lambda row: table.place(row).number)
        start = max(at - _ROWS // 2, 0)
        some = table.frame[start : start + _ROWS, :_COLUMNS].select(pl.all().cast(pl.String))
        for row, cells in enumerate(some.iter_rows(), start):
            rows[table.place(row).number] = [(cell or "")[:_LETTERS] for cell in cells]
    return Excerpt(name, titles, sheet.columns[:_COLUMNS], rows)


def _first_line(piece: Piece) -> int:
    return piece.read().origin.number(0)
