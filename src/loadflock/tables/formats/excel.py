"""Excel workbooks: each sheet is rewritten as Parquet text, so that many fit in memory."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from loadflock.errors import InputError
from loadflock.tables.files import File, new_path
from loadflock.tables.formats.parquet import open_parquet
from loadflock.tables.header import HEAD_ROWS, find_header
from loadflock.tables.sheet import Sheet
from loadflock.tables.table import Origin, quoted

MAX_SHEET_CELLS = 150_000_000


def open_workbook(file: File, folder: Path, wanted: str | None, piece_bytes: int) -> list[Sheet]:
    """Every visible sheet that has cells, or only the one wanted, by name or by number from 1."""
    try:
        _refuse_vast_sheets(file)
        sheets = list(_sheets(file, folder, wanted, piece_bytes))
    except InputError:
        raise
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        cause = str(error).partition("\n")[0][:100]
        raise InputError(
            f"{file.name} is damaged, cut short or protected by a password ({cause})."
        ) from None
    if not sheets:
        raise InputError(f"{file.name} is empty.")
    return sheets


def _sheets(file: File, folder: Path, wanted: str | None, piece_bytes: int) -> Iterator[Sheet]:
    workbook = fastexcel.read_excel(file.path.read_bytes())
    several = len(workbook.sheet_names) > 1
    for tab in (
        workbook.sheet_names if wanted is None else [_tab(workbook.sheet_names, wanted, file)]
    ):
        loaded = workbook.load_sheet(tab, header_row=None, skip_rows=0, dtypes="string")
        frame = loaded.to_polars()
        if (loaded.visible != "visible" and wanted is None) or not _has_cells(frame):
            continue
        name = f"{file.name}, sheet {quoted(tab)}" if several else file.name
        header = find_header(frame.head(HEAD_ROWS).fill_null("").rows(), name)
        body = frame[header.rows_used :, : len(header.names)]
        path = new_path(folder)
        body.rename(dict(zip(body.columns, header.names, strict=True))).write_parquet(
            path, compression="lz4"
        )
        sheet = open_parquet(path, Origin(name, header.rows_used + 1, "row"), piece_bytes)
        sheet = replace(sheet, preamble=header.preamble, bare_names=header.bare_names)
        yield replace(sheet, tab=tab if several else None, format="Excel")


def _has_cells(frame: pl.DataFrame) -> bool:
    return any(column.count() for column in frame.head(HEAD_ROWS))


def _tab(tabs: list[str], wanted: str, file: File) -> str:
    known = {str(number): tab for number, tab in enumerate(tabs, 1)}
    known |= {tab.strip().casefold(): tab for tab in tabs}
    if (tab := known.get(wanted.strip().casefold())) is None:
        listing = ", ".join(map(quoted, tabs))
        raise InputError(f"{file.name} has no sheet {quoted(wanted)}. It has {listing}.")
    return tab


def _refuse_vast_sheets(file: File) -> None:
    """The reader allocates the whole rectangle, even if one stray cell marks its far corner."""
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        for entry in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(entry) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', sheet.read(4096))
            columns = sum((c - 64) * 26**n for n, c in enumerate(corner[1][::-1])) if corner else 0
            if corner and columns * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {file.name} reaches to cell {(corner[1] + corner[2]).decode()}, "
                    f"past the limit of {MAX_SHEET_CELLS:,} cells. Delete any stray cells."
                )
