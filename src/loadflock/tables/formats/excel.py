"""Excel workbooks. Each sheet is rewritten as text, and from there on is read as CSV is."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fastexcel
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.causes import cause_of
from loadflock.tables.files import File, new_path
from loadflock.tables.formats.csv import TextFile
from loadflock.tables.table import quoted

MAX_SHEET_CELLS = 150_000_000

_say = phrases_of("files")


def workbook_texts(file: File, folder: Path, wanted: str | None) -> dict[str | None, TextFile]:
    """Rewrite every visible sheet that has cells, or the one wanted, by name or number from 1.

    The key is the name on the sheet's tab, or None if the workbook has no other.
    """
    _refuse_vast_sheets(file)
    texts = dict(_texts(file, folder, wanted))
    if not texts:
        raise InputError(_say("empty", name=file.name))
    return texts


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    """Take a failure for damage. Only a library's own reading may go inside this block."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError, OSError):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        raise InputError(_say("damaged_workbook", name=file.name, cause=cause_of(error))) from None


def _texts(file: File, folder: Path, wanted: str | None) -> Iterator[tuple[str | None, TextFile]]:
    with _blaming(file):
        workbook = fastexcel.read_excel(file.path.read_bytes())
        tabs = workbook.sheet_names
    for tab in tabs if wanted is None else [_tab(tabs, wanted, file)]:
        with _blaming(file):
            loaded = workbook.load_sheet(tab, header_row=None, skip_rows=0, dtypes="string")
            frame = loaded.to_polars()
        if (loaded.visible != "visible" and wanted is None) or not any(c.count() for c in frame):
            continue
        cells = pl.all().str.replace_all(r"[\t\r\n]", " ")
        # A workbook that counts from 1904 holds a time of day as a moment on its first day.
        cells = cells.str.strip_prefix("1904-01-01 ").replace("1904-01-02 00:00:00", "24:00")
        cut = pl.all().str.contains(r"^[1-9]\d{14}0+$").any()
        if any(frame.head(1000).select(cut).row(0)) and _has_long_numbers(file):
            # Excel keeps 15 digits of a number. Written so, such an id is known to be ruined.
            for zeros in range(1, 10):
                digits = rf"^([1-9])(\d{{14}})0{{{zeros}}}$"
                cells = cells.str.replace(digits, f"$1.${{2}}E+{14 + zeros}")
        path = new_path(folder)
        frame.select(cells).write_csv(path, separator="\t", include_header=False)
        name = f"{file.name} [{quoted(tab)[1:-1]}]" if len(tabs) > 1 else file.name
        yield tab if len(tabs) > 1 else None, TextFile(name, path, "utf-8", "row")


def _tab(tabs: list[str], wanted: str, file: File) -> str:
    known = {str(number): tab for number, tab in enumerate(tabs, 1)}
    known |= {tab.strip().casefold(): tab for tab in tabs}
    if (tab := known.get(wanted.strip().casefold())) is None:
        listed = [quoted(tab) for tab in tabs]
        raise InputError(_say("no_sheet", name=file.name, sheet=quoted(wanted), sheets=listed))
    return tab


def _sheets_xml(file: File, size: int = -1) -> Iterator[bytes]:
    with _blaming(file):
        if not zipfile.is_zipfile(file.path):
            return
        archive = zipfile.ZipFile(file.path)
    with archive:
        for entry in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with _blaming(file), archive.open(entry) as sheet:
                xml = sheet.read(size)
            yield xml


def _has_long_numbers(file: File) -> bool:
    """Whether long runs of digits are stored as numbers. Only .xlsx shows that they are not."""
    found = [bool(re.search(rb"<v>(\d{16}|[\d.]+[eE]\+?[12]\d)", xml)) for xml in _sheets_xml(file)]
    return any(found) or not found


def _refuse_vast_sheets(file: File) -> None:
    """The reader allocates the whole rectangle, even if one stray value marks its far corner."""

    def reach(pattern: bytes, xml: bytes) -> tuple[int, str]:
        cells = re.findall(pattern, xml) or [(b"A", b"1")]
        column = max((letters for letters, _ in cells), key=lambda letters: (len(letters), letters))
        row = max(int(number) for _, number in cells)
        width = sum((letter - 64) * 26**n for n, letter in enumerate(column[::-1]))
        return width * row, f"{column.decode()}{row}"

    stated = (reach(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', x) for x in _sheets_xml(file, 4096))
    if any(size > MAX_SHEET_CELLS for size, _ in stated):
        # The stated size also counts cells that only have a style, which close at once.
        filled = rb'<c [^>]*?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>'
        size, corner = max(reach(filled, xml) for xml in _sheets_xml(file))
        if size > MAX_SHEET_CELLS:
            raise InputError(_say("vast_sheet", name=file.name, cell=corner, limit=MAX_SHEET_CELLS))
