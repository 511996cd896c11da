"""The one way in for tables of any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.tables.files import File, list_files, unpack
from loadflock.tables.formats.csv import TextFile, open_delimited, open_text
from loadflock.tables.formats.html import as_delimited
from loadflock.tables.formats.parquet import is_frame, open_frame, open_parquet
from loadflock.tables.table import Origin, Sheet, Table
from loadflock.tables.vocabulary import TOTAL_WORDS
from loadflock.tables.writing.work_folder import work_folder

_say = phrases_of("files")

_ALL_AT_ONCE = 1 << 60
_FOOTER_ROWS = 8
_RULE = r"^\s*[-=_*~`:+]{3,}\s*$"


def read_table(
    source: Any,
    *,
    encoding: str | None = None,
    sheet: str | int | None = None,
    units: bool = True,
    alike: bool = False,
) -> Table:
    """Read one table whole: CSV, TSV, Excel or Parquet, perhaps in gzip or zip, or a data frame.

    Titles above the header, empty rows, repeats of the header and footers are left out.
    Of a workbook's sheets, the largest is read unless `sheet` names or numbers another.
    With `alike`, so are the sheets that have its header.
    With `units`, a row of units below the header becomes part of the columns' names.
    """
    if is_frame(source):
        return open_frame(source, _ALL_AT_ONCE).pieces[0].read()
    with one_file(source) as (file, folder):
        sheets = open_sheets(file, folder, encoding, sheet, _ALL_AT_ONCE)
        largest = max(sheets, key=lambda found: found.size)
        kin = [own for own in sheets if own.columns == largest.columns] if alike else [largest]
        tables = [_with_lines_counted(own.pieces[0].read()) for own in kin]
    table = Table.end_to_end([own if largest.format == "Parquet" else _body(own) for own in tables])
    unused = [own.name for own in table.frame if own.name[:7] == "column_" and not own.count()]
    frame = table.frame.drop(unused)
    if not units:
        bare = dict(zip(largest.columns, largest.bare_names, strict=False))
        frame = frame.rename(bare, strict=False)
    return _checked(replace(table, frame=frame if frame.width else table.frame))


def _with_lines_counted(table: Table) -> Table:
    """The table, able to name its lines after its file is gone."""
    return replace(table, origin=replace(table.origin, first=table.origin.number(0), path=None))


@contextmanager
def one_file(source: Any) -> Iterator[tuple[File, Path]]:
    """Give the file that `source` names or packs, and a temporary folder to rewrite it in."""
    if not isinstance(source, str | PathLike):
        raise InputError(_say("not_a_source", kind=type(source).__name__))
    with work_folder() as folder:
        files = [f for file in list_files(source) for f in unpack(file, folder) if f.may_be_table]
        if len(files) > 1:
            raise InputError(_say("several_files", name=source, count=len(files)))
        try:
            yield files[0], folder
        except InputError as error:
            error.render()  # counts the lines of any place in it, while its file is there
            raise


def as_texts(
    file: File, folder: Path, encoding: str | None, sheet: str | int | None
) -> dict[str | None, TextFile]:
    """Any file but Parquet as delimited text, by the name on each sheet's tab."""
    if file.kind == "excel":
        from loadflock.tables.formats.excel import workbook_texts

        return workbook_texts(file, folder, None if sheet is None else str(sheet))
    text = open_text(file, folder, encoding)
    return {None: as_delimited(text, folder) if file.kind == "xml" else text}


def open_sheets(
    file: File, folder: Path, encoding: str | None, sheet: str | int | None, piece_bytes: int
) -> list[Sheet]:
    """Find the tables in an unpacked file. They can be read for as long as `folder` exists."""
    if file.kind == "parquet":
        return [open_parquet(file.path, Origin(file.name, 1, "record"), piece_bytes)]
    format = {"excel": "Excel", "xml": "HTML"}.get(file.kind)
    return [
        replace(found, tab=tab, format=format or found.format)
        for tab, text in as_texts(file, folder, encoding, sheet).items()
        for found in open_delimited(text, piece_bytes, format and "\t")
    ]


def _body(table: Table) -> Table:
    """Without empty rows, ruled lines, repeats of the header, and closing notes or totals."""
    cells = [pl.nth(n) for n in range(table.frame.width)]
    filled = pl.sum_horizontal(cell.str.strip_chars(" \t\r\x1a") != "" for cell in cells)
    named = zip(cells, table.columns, strict=True)
    headings = [cell.str.strip_chars("\ufeff ") == name for cell, name in named]
    is_header = pl.all_horizontal(headings[-8:]).fill_null(False)
    is_rule = cells[0].str.contains(_RULE).fill_null(False)
    is_rule &= pl.all_horizontal(cell.str.contains(_RULE).fill_null(True) for cell in cells[:8])
    keep = table.frame.select((filled > 0) & ~is_header & ~is_rule).to_series()
    # A row of units for columns that have none.
    if len(table) and all((cell or "").strip() in ("", "-") for cell in table.frame.row(0)):
        keep[0] = False
    table = table if keep.all() else table.filter(keep)
    end = len(table)
    usual = table.frame.head(1000).select(filled.median()).item() or 0
    while end > max(1, len(table) - _FOOTER_ROWS) and _is_footer(table.frame.row(end - 1), usual):
        if _named_like_the_others(table.frame[:end, 0]):
            break
        end -= 1
    return table if end == len(table) else table.filter(pl.int_range(len(table), eager=True) < end)


def _is_footer(row: tuple[str | None, ...], usually_filled: float) -> bool:
    cells = [cell.strip() for cell in row if cell and cell.strip()]
    # A lone word may be the id of a row whose values are all missing. A remark is longer.
    is_short = len(cells) <= min(2, usually_filled / 2)
    is_remark = is_short and any(mark in cells[0] for mark in " :：#*，。")
    return TOTAL_WORDS.name(cells[0]) or is_remark


def _named_like_the_others(names: pl.Series) -> bool:
    """The last of "Ann Lee", "Bo Wu", "Cy Ng" is a row, however few of its cells are filled."""
    shapes = names.tail(200).str.replace_all(r"\p{L}+", "a").str.replace_all(r"\d+", "0")
    is_named = shapes[-1] is not None and not TOTAL_WORDS.name(names[-1])
    return is_named and (shapes == shapes[-1]).sum() > len(shapes) / 2


def _checked(table: Table) -> Table:
    if not len(table):
        raise InputError(_say("no_rows", name=table.name))
    if table.overlong:
        raise InputError(_say("overlong", place=table.place(table.overlong[0])))
    return table
