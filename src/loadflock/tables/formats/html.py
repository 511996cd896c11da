"""Web pages and Excel 2003 XML, which many portals hand out under the name of a workbook."""

import csv
import re
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.files import new_path
from loadflock.tables.formats.csv import TextFile

_MOST_SPANNED = 2000


class _Rows(HTMLParser):
    """Hands each row to `write`. A merged cell's text stands in its first place, as in Excel."""

    def __init__(self, write: Callable[[list[str]], object]) -> None:
        super().__init__()
        self.write, self.count = write, 0
        self.cells: list[str] = []
        self.open: int | None = None
        self.covered_until: dict[int, int] = {}  # for columns under a cell of several rows

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("tr", "row"):
            self.handle_endtag(tag)
        elif tag in ("td", "th", "cell"):
            self._start_cell({k: int(v) for k, v in attrs if v and re.fullmatch("[0-9]{1,6}", v)})

    def _start_cell(self, numbers: dict[str, int]) -> None:
        column = max(len(self.cells), min(numbers.get("ss:index", 1), _MOST_SPANNED) - 1)
        while self.covered_until.get(column, 0) > self.count:
            column += 1
        width = numbers.get("colspan") or numbers.get("ss:mergeacross", 0) + 1
        end = column + max(1, min(width, _MOST_SPANNED - column))
        if numbers.get("rowspan", 1) > 1:
            self.covered_until |= dict.fromkeys(range(column, end), self.count + numbers["rowspan"])
        self.cells += [""] * (end - len(self.cells))
        self.open = column

    def handle_data(self, data: str) -> None:
        if self.open is not None:
            self.cells[self.open] += data

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "cell", "tr", "row", "table"):
            self.open = None
        if tag in ("tr", "row", "table") and self.cells:
            self.write([" ".join(cell.split()) for cell in self.cells])
            self.cells, self.count = [], self.count + 1


def as_delimited(file: TextFile, folder: Path) -> TextFile:
    """The file's table, rewritten in `folder` with a line for each row."""
    path = new_path(folder)
    with (
        file.path.open(encoding=file.encoding, errors="replace") as source,
        path.open("w", encoding="utf-8", errors="replace", newline="") as copy,
    ):
        rows = _Rows(csv.writer(copy, delimiter="\t").writerow)
        opened = sheets = 0
        for block in iter(lambda: source.read(1 << 20) + source.readline(1 << 20), ""):
            opened += len(re.findall("(?i)<table", block)) - len(re.findall("(?i)</table", block))
            sheets += block.count("<Worksheet ")
            rows.feed(block.replace("<![", "<!-"))
    if rows.count < 2 or sheets > 1:
        raise InputError(Phrase("files.web_page", name=file.name))
    if opened > 0:
        raise InputError(Phrase("files.open_table", name=file.name))
    return TextFile(file.name, path, "utf-8")
