"""CSV and its relatives: finding the dialect, and cutting a file into pieces at line ends."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.tables.files import File, new_path
from loadflock.tables.header import HEAD_ROWS, find_header
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.sheet import Piece, Sheet
from loadflock.tables.table import Origin, Place, Table
from loadflock.tables.text import detect_encoding

MAX_LINE_BYTES = 4_000_000
_HEAD_BYTES = 1 << 16
_PROBES = 8
# Lines and bytes to look for the header in. The longer the lines, the fewer are needed.
_HEAD_SIZES = ((HEAD_ROWS, 1 << 14), (32, 1 << 18), (8, 8 * MAX_LINE_BYTES))
# Commas come last, because decimal commas make them look regular in any file.
_SEPARATORS = "\t;|,"
_SPARE = "\0spare"


@dataclass(frozen=True)
class TextFile:
    """A file whose lines end in a line feed, and whose encoding leaves ASCII as it is."""

    name: str
    path: Path
    encoding: str

    def decode(self, content: bytes) -> str:
        return content.decode(self.encoding, errors="replace").removeprefix("\ufeff")

    def content(self, start: int, stop: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(stop - start)

    def rest_of_line(self, file: BinaryIO) -> bytes:
        line = file.readline(MAX_LINE_BYTES + 1)
        if len(line) > MAX_LINE_BYTES:
            limit = MAX_LINE_BYTES // 10**6
            raise InputError(f"{self.name} has a line over {limit} MB long, which is the limit.")
        return line


def open_text(file: File, folder: Path, encoding: str | None) -> TextFile:
    """UTF-16, and lines that end in a bare carriage return, are rewritten into `folder`."""
    start = file.start(_HEAD_BYTES)
    try:
        encoding = codecs.lookup(encoding or detect_encoding(_telling_bytes(file, start))).name
        text = start.decode(encoding, errors="replace")
    except (LookupError, UnicodeError):
        raise InputError(f'"{encoding}" is not a known encoding. Try utf-8 or gbk.') from None
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", text)) > len(text) / 100 or text.startswith("%PDF"):
        raise InputError(f"{file.name} is not CSV, Excel or Parquet. Is it the right file?")
    if not encoding.startswith(("utf-16", "utf-32")) and text.count("\r") <= 2 * text.count("\n"):
        return TextFile(file.name, file.path, encoding)
    path = new_path(folder)
    with file.path.open(encoding=encoding, errors="replace") as source, path.open("wb") as copy:
        while block := source.read(1 << 20):
            copy.write(block.encode())
    return TextFile(file.name, path, "utf-8")


def _telling_bytes(file: File, start: bytes) -> bytes:
    """Whole lines to judge the encoding by: the first, or if they are ASCII, the first others."""
    if len(start) < _HEAD_BYTES or b"\0" in start:
        return start
    if start.isascii():
        later = file.start(16 * _HEAD_BYTES)
        lines = [] if later.isascii() else later.splitlines()[:-1]
        return b"\n".join(line for line in lines if not line.isascii())
    return start[: start.rfind(b"\n")]


@dataclass(frozen=True)
class _Dialect:
    file: TextFile
    separator: str
    names: tuple[str, ...]

    def read(self, *spans: tuple[int, int]) -> Table:
        """The rows in these spans of bytes. Each line, even an empty one, gives a row."""
        content = b"".join(self.file.content(*span) for span in spans)
        if not content.isascii():  # Polars' own lossy decoding takes half as long again
            content = self.file.decode(content).encode()
        if self.separator == " ":
            content = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", content)
        origin = Origin(
            self.file.name, path=self.file.path, byte=spans[0][0], separator=self.separator
        )
        has_quotes = b'"' in content
        frame = self._cells(content, has_quotes, origin)
        spare = frame.drop_in_place(_SPARE)
        overlong = tidy(spare).is_not_null().arg_true() if spare.count() else ()
        return Table(frame, origin, _lines(frame, content) if has_quotes else None, tuple(overlong))

    def _cells(self, content: bytes, has_quotes: bool, origin: Origin) -> pl.DataFrame:
        # A spare column shows rows with too many cells, whose values may have slipped along.
        schema = dict.fromkeys([*self.names, _SPARE], pl.String)
        try:
            return pl.read_csv(
                content,
                has_header=False,
                schema=schema,
                separator=self.separator,
                quote_char='"' if has_quotes else None,
                missing_columns="insert",
                extra_columns="ignore",
                truncate_ragged_lines=True,
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            # Polars refuses a quote in the middle of a cell, as in 5" pipe.
            rows = _rows(content.decode(errors="replace"), self.separator, origin)
            padded = [
                [cell or None for cell in [*row, *[""] * len(schema)][: len(schema)]]
                for row, _ in rows
            ]
            return pl.DataFrame(padded, schema, orient="row")


def _rows(
    text: str, separator: str, origin: Origin | None = None
) -> Iterator[tuple[list[str], int]]:
    """Each row, with the count of lines up to its end. With no `origin`, faults pass unseen."""
    lines = (line.replace("\r", "") for line in io.StringIO(text, newline="\n"))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(origin))
    done = 0
    try:
        for row in reader:
            done = reader.line_num
            yield row, done
    except csv.Error:
        if origin:
            remark = "a quotation mark is out of place or never closed."
            raise InputError(str(Place(origin, done, remark=remark))) from None


def _lines(frame: pl.DataFrame, content: bytes) -> np.ndarray | None:
    """Each row's line, if quoted cells hold line breaks."""
    if np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")) <= frame.height:
        return None
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    heights = frame.select(breaks).to_series().to_numpy().astype(np.intp) + 1
    return np.cumsum(heights) - heights


def open_delimited(file: TextFile, piece_bytes: int) -> Sheet:
    lines = _head_lines(file)
    text = file.decode(b"".join(lines))
    separator = _guess_separator(text)
    rows = list(islice(_rows(text, separator), HEAD_ROWS))
    header = find_header([[] if _is_hint(row) else row for row, _ in rows], file.name)
    start = sum(map(len, lines[: rows[header.rows_used - 1][1]])) if header.rows_used else 0
    start = start or len(codecs.BOM_UTF8) * lines[0].startswith(codecs.BOM_UTF8)
    size = file.path.stat().st_size
    _refuse_cut_off_end(file, separator, start, size)
    dialect = _Dialect(file, separator, tuple(header.names))
    spans_lines = any(end - begin > 1 for (_, begin), (_, end) in pairwise(rows))
    cuts = _cuts(file, start, size, piece_bytes, mind_quotes=spans_lines or '"' in text)
    pieces = [Piece(partial(dialect.read, span), span[1] - span[0]) for span in pairwise(cuts)]
    sample = partial(_sample, dialect, start, size, spans_lines)
    format = f"CSV ({file.encoding}, {separator!r})"
    sheet = Sheet(file.name, dialect.names, pieces, sample, header.preamble, format=format)
    return replace(sheet, bare_names=header.bare_names)


def _is_hint(row: list[str]) -> bool:
    """Excel takes a first line such as `sep=;` for a hint."""
    return bool(row) and row[0].lower().startswith("sep=")


def _head_lines(file: TextFile) -> list[bytes]:
    lines: list[bytes] = []
    size = 0
    with file.path.open("rb") as opened:
        while any(len(lines) < most_lines and size < most for most_lines, most in _HEAD_SIZES):
            if not (line := file.rest_of_line(opened)):
                break
            lines.append(line)
            size += len(line)
    return lines


def _guess_separator(text: str) -> str:
    def regular_rows(separator: str) -> int:
        widths = [len(row) for row, _ in _rows(text, separator) if row]
        width, count = Counter(widths[len(widths) // 3 :] or [1]).most_common(1)[0]
        return widths.count(width) if width > 1 and count else 0

    scores = {separator: regular_rows(separator) for separator in _SEPARATORS if separator in text}
    # A tab before a cell, or after it, keeps Excel from rounding a long id.
    pads = re.search(r'[,;]"?\t|\t"?[,;]', text) or not re.search(r"\S *\t[\t ]*\S", text)
    if pads and len(scores) > 1:
        scores.pop("\t", None)
    if best := max(scores.values(), default=0):
        return next(separator for separator, score in scores.items() if score >= 0.8 * best)
    return " " if re.search(r"(?m)^ *[-\d.][-+\d.eE]*( +[-+\d.eE]+)+ *\r?$", text) else ","


def _refuse_cut_off_end(file: TextFile, separator: str, start: int, size: int) -> None:
    """A last line with no line end, which starts as the one before it does but stops early."""
    tail = file.content(max(start, size - _HEAD_BYTES), size)
    if tail.count(b"\n") < 2 or tail.endswith(b"\n"):
        return
    before, last = (re.sub(r"\d+", "0", file.decode(line)) for line in tail.rsplit(b"\n", 2)[1:])
    missing = before.rstrip().rstrip(separator).count(separator) - last.count(separator)
    if missing > 0 and "0" in last and before[:12].startswith(last[:12]):
        place = Place(Origin(file.name, path=file.path, byte=size), 0)
        raise InputError(
            f"{place} stops in the middle, so the file seems to be truncated. "
            "Fetch it again, or delete that line."
        )


def _cuts(file: TextFile, start: int, size: int, piece_bytes: int, mind_quotes: bool) -> list[int]:
    cuts = [start]
    with file.path.open("rb") as opened:
        while size - cuts[-1] > 1.25 * piece_bytes:
            opened.seek(cuts[-1] if mind_quotes else cuts[-1] + piece_bytes)
            skipped = np.frombuffer(opened.read(piece_bytes * mind_quotes), np.uint8)
            quotes = np.count_nonzero(skipped == ord('"')) + file.rest_of_line(opened).count(b'"')
            # Go on to the end of a quoted cell, but not for ever after a stray quote.
            for _ in range(HEAD_ROWS if mind_quotes else 0):
                if quotes % 2 == 0:
                    break
                quotes += file.rest_of_line(opened).count(b'"')
            cuts.append(opened.tell())
    return [*cuts, size] if cuts[-1] < size or len(cuts) == 1 else cuts


def _sample(dialect: _Dialect, start: int, size: int, spans_lines: bool) -> Table:
    if size - start <= 2 * _PROBES * _HEAD_BYTES or spans_lines:
        cuts = _cuts(dialect.file, start, size, 2 * _PROBES * _HEAD_BYTES, spans_lines)
        return dialect.read((start, cuts[1]))
    spans: list[tuple[int, int]] = []
    with dialect.file.path.open("rb") as opened:
        for probe in np.linspace(start, size - _HEAD_BYTES, _PROBES).astype(int).tolist():
            opened.seek(probe)
            begin = probe + (len(dialect.file.rest_of_line(opened)) if probe > start else 0)
            opened.seek(begin + _HEAD_BYTES)
            dialect.file.rest_of_line(opened)
            spans.append((max(begin, spans[-1][1]) if spans else begin, min(opened.tell(), size)))
    try:
        return replace(dialect.read(*spans), rows=None)
    except InputError:  # a probe began inside a quoted cell
        return dialect.read(spans[0])
