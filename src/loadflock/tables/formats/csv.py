"""CSV and its relatives: finding the dialect, and cutting a file into blocks and pieces."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.tables.files import File, new_path
from loadflock.tables.header import HEAD_ROWS, MAX_PREAMBLE_ROWS, find_header, holds_data
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.table import Origin, Piece, Place, Sheet, Table
from loadflock.tables.text import detect_encoding

MAX_LINE_BYTES = 4_000_000
_HEAD_BYTES = 1 << 16
_PROBES, _MOST_NOTES = 8, 12
_SAMPLED_WHOLE_BYTES = 2_000_000
# Lines and bytes to look for the header in. The longer the lines, the fewer are needed.
_HEAD_SIZES = ((HEAD_ROWS, 1 << 14), (32, 1 << 18), (8, 8 * MAX_LINE_BYTES))
# Commas come last, because decimal commas make them look regular in any file.
_SEPARATORS = "\t;|,"
_SPARE = "\0spare"

_say = phrases_of("files")

Span = tuple[int, int]  # of bytes


@dataclass(frozen=True)
class TextFile:
    """A file whose lines end in a line feed, and whose encoding leaves ASCII as it is."""

    name: str
    path: Path
    encoding: str
    counts: str = "line"  # what messages call its lines

    def decode(self, content: bytes) -> str:
        return content.decode(self.encoding, errors="replace").removeprefix("\ufeff")

    def content(self, start: int, stop: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            file.seek(start)
            return file.read(stop - start)

    def rest_of_line(self, file: BinaryIO) -> bytes:
        line = file.readline(MAX_LINE_BYTES + 1)
        if len(line) > MAX_LINE_BYTES:
            raise InputError(_say("long_line", name=self.name, limit=MAX_LINE_BYTES // 10**6))
        return line

    def origin(self, byte: int, separator: str | None = None) -> Origin:
        return Origin(self.name, 1, self.counts, self.path, byte, separator)


def open_text(file: File, folder: Path, encoding: str | None) -> TextFile:
    """UTF-16, and lines that end in a bare carriage return, are rewritten into `folder`."""
    start = file.start(16 * _HEAD_BYTES)
    # The name UTF-16 leaves the byte order open.
    if encoding is None or re.fullmatch("(?i)utf.?16", encoding):
        is_cut = len(start) < file.size and b"\0" not in start
        encoding = detect_encoding(start[: start.rfind(b"\n")] if is_cut else start)
    try:
        encoding = codecs.lookup(encoding).name
        text = start[:_HEAD_BYTES].decode(encoding, errors="replace")
    except (LookupError, UnicodeError):
        raise InputError(_say("unknown_encoding", encoding=encoding)) from None
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", text)) > len(text) / 100 or text.startswith("%PDF"):
        raise InputError(_say("not_a_table", name=file.name))
    if not encoding.startswith(("utf-16", "utf-32")) and text.count("\r") <= 2 * text.count("\n"):
        return TextFile(file.name, file.path, encoding)
    path = new_path(folder)
    with file.path.open("rb") as source, path.open("wb") as copy:
        decoded = io.TextIOWrapper(source, encoding, "replace")
        while block := decoded.read(1 << 20):
            copy.write(block.encode())
    return TextFile(file.name, path, "utf-8")


@dataclass(frozen=True)
class Lines:
    """Some lines under a header. Each, even an empty one, gives a row."""

    file: TextFile
    separator: str
    names: tuple[str, ...]
    spans: tuple[Span, ...]

    @property
    def size(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    @property
    def origin(self) -> Origin:
        return self.file.origin(self.spans[0][0], self.separator)

    def as_utf8(self) -> bytes:
        content = b"".join(self.file.content(*span) for span in self.spans)
        # Polars' own lossy decoding takes half as long again.
        return content if content.isascii() else self.file.decode(content).encode()

    def read(self) -> Table:
        try:
            return self.parse(self.as_utf8())
        except InputError:
            if len(self.spans) == 1:
                raise
            return replace(self, spans=self.spans[:1]).read()  # one began inside a quoted cell

    def parse(self, content: bytes) -> Table:
        if self.separator == " ":
            content = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", content)
        quote = '"' if b'"' in content else None
        frame = self._cells(content, quote)
        spare = frame.drop_in_place(_SPARE) if frame.width > len(self.names) else pl.Series()
        overlong = tidy(spare).is_not_null().arg_true() if spare.count() else ()
        lines = _line_numbers(frame, content) if quote else None
        return Table(frame, self.origin, lines, tuple(overlong))

    def _cells(self, content: bytes, quote: str | None) -> pl.DataFrame:
        read = partial(pl.read_csv, content, has_header=False, separator=self.separator)
        read = partial(read, quote_char=quote, missing_columns="insert", raise_if_empty=False)
        with suppress(pl.exceptions.PolarsError):
            return read(schema=dict.fromkeys(self.names, pl.String))
        # A spare column shows rows with too many cells, whose values may have slipped along.
        schema = dict.fromkeys([*self.names, _SPARE], pl.String)
        with suppress(pl.exceptions.PolarsError):
            return read(schema=schema, extra_columns="ignore", truncate_ragged_lines=True)
        # Polars refuses a quote in the middle of a cell, as in 5" pipe.
        rows = _rows(content.decode(errors="replace"), self.separator, self.origin)
        cells = [[c or None for c in [*row, *[""] * len(schema)][: len(schema)]] for row, _ in rows]
        return pl.DataFrame(cells, schema, orient="row")


def read_together(pieces: Sequence[Piece]) -> tuple[Table, list[int]]:
    """Read pieces with the same columns as one table, and count the rows of each.

    The text of many small files is parsed in one call, which costs far less than a call each.
    """
    lines = [piece for piece in pieces if isinstance(piece, Lines)]
    if len(lines) == len(pieces) > 1 and len({piece.separator for piece in lines}) == 1:
        texts = [piece.as_utf8().removesuffix(b"\n") + b"\n" for piece in lines]
        heights = [int(np.count_nonzero(_line_ends(text))) for text in texts]
        table = lines[0].parse(b"".join(texts))
        if len(table) == sum(heights):
            origin = Origin.of_all([piece.origin for piece in lines], heights)
            return replace(table, origin=origin), heights
    tables = [piece.read() for piece in pieces]
    return Table.end_to_end(tables), [len(table) for table in tables]


def _line_ends(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8) == ord("\n")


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
            raise InputError(Place(origin, done, remark=_say("stray_quote"))) from None


def _line_numbers(frame: pl.DataFrame, content: bytes) -> np.ndarray | None:
    """Each row's line, if quoted cells hold line breaks."""
    if np.count_nonzero(_line_ends(content)) <= frame.height:
        return None
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    heights = frame.select(breaks).to_series().to_numpy().astype(np.intp) + 1
    return np.cumsum(heights) - heights


def open_delimited(
    file: TextFile, piece_bytes: int, separator: str | None = None, within: Span | None = None
) -> list[Sheet]:
    """Find the table in a file or a part of it, and any short table of another shape above it."""
    begin, stop = within or (0, file.path.stat().st_size)
    lines = _head_lines(file, begin, stop)
    text = file.decode(b"".join(lines))
    separator = separator or _guess_separator(text)
    rows = list(_rows(text, separator))
    # Excel takes a first line such as `sep=;` for a hint.
    cells = [[] if "".join(row[:1]).lower().startswith("sep=") else row for row, _ in rows]
    header = find_header(cells, file.name)
    offsets = begin + np.cumsum([0, *map(len, lines)])[[0, *(end for _, end in rows)]]
    top, start = (int(offsets[row]) for row in (header.first_row, header.rows_used))
    start = start or len(codecs.BOM_UTF8) * lines[0].startswith(codecs.BOM_UTF8)
    body = Lines(file, separator, tuple(header.names), ((start, stop),))
    closing = _closing_notes(body, file.content(max(start, stop - _HEAD_BYTES), stop))
    pieces = _pieces(body, piece_bytes, mind_quotes='"' in text)
    spans_lines = any(end - before > 1 for (_, before), (_, end) in pairwise(rows))
    sample = _pieces(body, _SAMPLED_WHOLE_BYTES, True)[0] if spans_lines else _probed(body)
    sheet = Sheet(file.name, body.names, pieces, sample, header.preamble, header.bare_names)
    sheet = replace(sheet, format=f"CSV ({file.encoding}, {separator!r})", closing=closing)
    sheet = replace(sheet, header=file.content(top, start) if header.rows_used else b"")
    if not header.is_below_a_table:
        return [sheet]
    above = open_delimited(file, piece_bytes, separator, (begin, int(offsets[header.title_row])))
    title = tuple(tuple(row) for row in cells[header.title_row : header.first_row] if any(row))
    return [*above, replace(sheet, preamble=title, follows=True)]


def open_alike(known: Sheet, file: TextFile, within: Span) -> Sheet | None:
    """Open a small file or block if it has the header of `known`, which saves the search."""
    like = known.sample
    if not isinstance(like, Lines) or not known.header or within[1] - within[0] > 16 * _HEAD_BYTES:
        return None
    content = file.content(*within)
    above, header, below = content.partition(known.header)
    is_same_encoding = file.path == like.file.path or content.isascii() or not header.isascii()
    if not (header and is_same_encoding and above[-1:] in (b"", b"\n") and len(above) < 4096):
        return None
    file = replace(file, encoding=like.file.encoding)
    preamble = [row for row, _ in _rows(file.decode(above), like.separator) if any(row)]
    if len(preamble) > len(known.preamble):
        return None
    body = replace(like, file=file, spans=((within[1] - len(below), within[1]),))
    stripped = tuple(tuple(cell.strip() for cell in row) for row in preamble)
    sheet = replace(known, name=file.name, pieces=[body], sample=body, preamble=stripped)
    return replace(sheet, closing=_closing_notes(body, below))


def split_blocks(sheet: Sheet, titles: Sequence[tuple[int, int, bool]], size: int) -> list[Sheet]:
    """Cut a sheet into the blocks that are stacked in it, with pieces of about `size` bytes.

    Each of `titles` gives the lines from where a block starts up to its data, counted from the
    sheet's first row, and whether they hold a header. A block with none keeps the one above.
    """
    pieces: Sequence[Any] = sheet.pieces
    ends = (np.flatnonzero(_line_ends(p.file.content(*p.spans[0]))) + p.spans[0][0] for p in pieces)
    like, stop = pieces[0], pieces[-1].spans[0][1]
    offsets = np.concatenate([[like.spans[0][0] - 1], *ends, [stop - 1]]) + 1
    cuts = [int(offsets[first]) for first, _, _ in titles] + [stop]

    def resized(block: Any, start: int, end: int) -> Sheet:
        body = replace(block.sample, spans=((start, end),))
        return replace(block, pieces=_pieces(body, size, True), sample=_probed(body))

    blocks = [replace(resized(sheet, int(offsets[0]), cuts[0]), is_one_block=True)]
    for (_, data, has_header), span in zip(titles, pairwise(cuts), strict=True):
        if has_header:
            alike = (open_alike(known, like.file, span) for known in blocks[:-4:-1])
            found = list(islice(filter(None, alike), 1))
            found = found or open_delimited(like.file, size, like.separator, span)
        else:
            start = int(offsets[data])
            rows = _rows(like.file.decode(like.file.content(span[0], start)), like.separator)
            title = tuple(tuple(row) for row, _ in rows if any(row))
            found = [replace(resized(blocks[-1], start, span[1]), preamble=title)]
        for block in found:
            block = replace(block, tab=sheet.tab, format=sheet.format, follows=True)
            blocks.append(replace(block, is_one_block=block.columns == sheet.columns))
    if cuts[0] == offsets[0] and titles:  # a title right under the header
        return [replace(blocks[1], preamble=sheet.preamble + blocks[1].preamble), *blocks[2:]]
    return blocks


def _head_lines(file: TextFile, begin: int, stop: int) -> list[bytes]:
    """The lines to look for the header in, which go on past a long preamble."""
    lines: list[bytes] = []
    size = text_lines = text_bytes = 0
    with file.path.open("rb") as opened:
        opened.seek(begin)
        while begin + size < stop and any(
            len(lines) - 2 * text_lines < most_lines and size - 2 * text_bytes < most_bytes
            for most_lines, most_bytes in _HEAD_SIZES
        ):
            lines.append(line := file.rest_of_line(opened))
            size += len(line)
            is_preamble = len(lines) == text_lines + 1 <= MAX_PREAMBLE_ROWS and len(line) < 999
            if is_preamble and not holds_data(file.decode(line)):
                text_lines, text_bytes = len(lines), size
    return lines


def _guess_separator(text: str) -> str:
    widths = {s: [len(row) for row, _ in _rows(text, s) if row] for s in _SEPARATORS if s in text}
    # A tab before a cell, or after it, keeps Excel from rounding a long id.
    pads = re.search(r'[,;]"?\t|\t"?[,;]', text) or not re.search(r"\S *\t[\t ]*\S", text)
    if pads and len(widths) > 1:
        widths.pop("\t", None)
    usual = {s: Counter(w[len(w) // 2 :] or [1]).most_common(1)[0][0] for s, w in widths.items()}
    scores = {s: widths[s].count(usual[s]) for s in widths if usual[s] > 1}
    if not scores:
        return " " if re.search(r"(?m)^ *[-\d.][-+\d.eE]*( +[-+\d.eE]+)+ *\r?$", text) else ","
    rivals = [s for s, score in scores.items() if score >= 0.8 * max(scores.values())]
    # A mark that only the data holds, under a header that another divides, is inside the cells.
    lines = [line for line in text.split("\n") if line.strip("\r")]
    first = next((n for n, line in enumerate(lines) if rivals[0] in line), 0)
    if first and len(rivals) > 1 and holds_data(lines[first]) and not re.search("[:：]", lines[0]):
        rivals.sort(key=lambda s: widths[s][first - 1 : first] != [usual[s]])
    return rivals[0]


def _closing_notes(body: Lines, tail: bytes) -> tuple[str, ...]:
    """The last lines, as far up as they hold no data.

    Refuses a last line with no line end that starts as the one before does, but stops early.
    """
    file, separator = body.file, body.separator
    lines = [file.decode(line) for line in tail.rsplit(b"\n", _MOST_NOTES)[1:]]
    before, last = (re.sub(r"\d+", "0", line) for line in ["", "", *lines][-2:])
    missing = before.rstrip().rstrip(separator).count(separator) - last.count(separator)
    if missing > 0 and "0" in last and before[:12].startswith(last[:12]):
        raise InputError(_say("cut_off", place=Place(file.origin(body.spans[0][1]), 0)))
    notes = takewhile(lambda line: not holds_data(line), reversed(lines))
    return tuple(note for line in notes if (note := line.strip(separator + '"\r ')))


def _pieces(body: Lines, piece_bytes: int, mind_quotes: bool) -> list[Lines]:
    [(start, stop)] = body.spans
    cuts = [start]
    with body.file.path.open("rb") as opened:
        while stop - cuts[-1] > 1.25 * piece_bytes:
            opened.seek(cuts[-1] if mind_quotes else cuts[-1] + piece_bytes)
            skipped = np.frombuffer(opened.read(piece_bytes * mind_quotes), np.uint8)
            quotes = np.count_nonzero(skipped == ord('"'))
            # Go on to the end of a quoted cell, but not for ever after a stray quote.
            for _ in range(HEAD_ROWS):
                quotes += body.file.rest_of_line(opened).count(b'"')
                if quotes % 2 == 0 or not mind_quotes:
                    break
            cuts.append(min(opened.tell(), stop))
    cuts = [*cuts, stop] if cuts[-1] < stop or len(cuts) == 1 else cuts
    return [replace(body, spans=(span,)) for span in pairwise(cuts)]


def _probed(body: Lines) -> Lines:
    """A sample: the whole of a small table, or else stretches from all over it."""
    [(start, stop)] = body.spans
    if stop - start <= _SAMPLED_WHOLE_BYTES:
        return body
    spans: list[Span] = []
    with body.file.path.open("rb") as opened:
        for probe in np.linspace(start, stop - _HEAD_BYTES, _PROBES).astype(int).tolist():
            opened.seek(probe)
            begin = probe + (len(body.file.rest_of_line(opened)) if probe > start else 0)
            opened.seek(begin + _HEAD_BYTES)
            body.file.rest_of_line(opened)
            begin = min(max(begin, spans[-1][1]) if spans else begin, stop)
            spans.append((begin, min(opened.tell(), stop)))
    return replace(body, spans=tuple(spans))
