"""A few rows of a file as they are written, for settling a doubt by eye."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.files import File, list_files, unpack
from loadflock.tables.reader import open_sheets
from loadflock.tables.table import Piece, Sheet
from loadflock.tables.text import detect_encoding
from loadflock.tables.writing.work_folder import work_folder

_ROWS, _COLUMNS, _LETTERS, _SHEETS = 12, 120, 80, 3
_PIECE_BYTES, _SMALL_BYTES = 4 << 20, 2 << 20


@dataclass(frozen=True)
class Excerpt:
    """The titles above a table, its headings, and some rows under their line numbers."""

    name: str
    titles: list[str]
    columns: tuple[str, ...]
    rows: dict[int, list[str]]


def opens_quickly(path: Path) -> bool:
    """Tell whether rows can be shown at once. A workbook or an archive is read whole."""
    return path.suffix.lower() in (".csv", ".txt", ".parquet") or path.stat().st_size < _SMALL_BYTES


def excerpts(
    path: Path, name: str = "", line: int = 0, encoding: str | None = None, sheet: str | None = None
) -> list[Excerpt]:
    """Return the first rows of a file's tables, or those around a line.

    In a folder or an archive, the file whose name is in `name` is shown, or else the first.
    """
    with work_folder() as folder:
        file = _named(unpack(_named(list_files(path), name), folder), name)
        try:
            sheets = open_sheets(file, folder, encoding, sheet, _PIECE_BYTES)
            named = [own for own in sheets if own.tab and name.endswith(f"[{own.tab}]")]
            return [_excerpt(own, line) for own in named or sheets[:_SHEETS]]
        except InputError:
            if file.kind not in ("text", "xml"):
                raise
        return [_plain_lines(file, line)]


def _plain_lines(file: File, line: int) -> Excerpt:
    """Show text that is not one table, such as NEM12, or that is damaged."""
    first, encoding = max(line - _ROWS // 2, 1), detect_encoding(file.start(50_000))
    with file.path.open(encoding=encoding, errors="replace") as text:
        lines = enumerate(iter(partial(text.readline, _PIECE_BYTES), ""), 1)
        some = islice(lines, first - 1, first - 1 + _ROWS)
        rows = {number: [own.rstrip()[: 5 * _LETTERS]] for number, own in some}
    return Excerpt(Path(file.name).name, [], ("",), rows)


def _named(files: Iterable[File], name: str) -> File:
    if not (tables := [file for file in files if file.may_be_table]):
        raise InputError(Phrase("app.no_rows"))
    return next((file for file in tables if Path(file.name).name in name), tables[0])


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
