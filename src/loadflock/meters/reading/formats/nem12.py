"""Australia's NEM12 files, after AEMO's Meter Data File Format Specification.

The libraries for it make a Python object of every interval, which gigabytes do not allow, and
aemo-mdff-reader turns an empty cell into zero. Only three kinds of record matter here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout.times import times_of
from loadflock.meters.reading.layout.vocabulary import Direction, units_in
from loadflock.meters.reading.records import (
    DAY,
    Batch,
    Channel,
    Input,
    Mark,
    as_records,
    series_frame,
)
from loadflock.tables.formats.csv import TextFile
from loadflock.tables.parsing.numbers import Decimal, parse_numbers
from loadflock.tables.table import Place, quoted

# Market time is Australian Eastern Standard Time all year.
_MARKET_OFFSET_MINUTES = 600
# The market names flows from its own side: its "export" E is what the home takes in.
_DIRECTIONS: dict[str, Direction] = {"E": "import", "B": "export"}
_START = re.compile(
    r'(?im)^[ "]*(?:100[ "]*([,;\t])[ "]*NEM1([23])'
    r'|200[ "]*([,;\t])(?:[^\n,;\t]*\3){7}[^\n]*\n[\s,;"]*300[ "]*\3[ "]*\d{8}\b)'
)
_SKIPPED_RECORDS = ("100", "300", "400", "500", "550", "900")
# A forward estimate replaces no reading, however late it was made.
_BELOW_ANY_READING = 10**14

_say = phrases_of("reading")


def separator_if_nem12(file: TextFile) -> str | None:
    """Some retailers leave out the 100 record, and start at the first 200."""
    start = _START.search(file.decode(file.content(0, 1024)))
    if start and start[2] == "3":
        raise InputError(_say("nem13", name=file.name))
    return start and (start[1] or start[3])


def plan_nem12(
    file: TextFile, separator: str, piece_bytes: int, number: int
) -> tuple[Input, list["Nem12Part"]]:
    size = file.path.stat().st_size
    header = re.search(rb"(?i)NEM12\W*(\d{12})?", file.content(0, 1024))
    if header and not re.search(rb'(?m)^[ "]*900\b', file.content(max(0, size - 8192), size)):
        raise InputError(_say("nem12_cut_off", name=file.name))
    cuts = [0]
    with file.path.open("rb") as opened:
        while size - cuts[-1] > 1.25 * piece_bytes:
            opened.seek(cuts[-1] + piece_bytes)
            file.rest_of_line(opened)
            while (line := file.rest_of_line(opened)) and not line.lstrip(b'"').startswith(b"200"):
                pass
            cuts.append(opened.tell() - len(line))
    written = 100 * int(header[1] or 0) if header else 0
    parts = [Nem12Part(file, separator, *span, number, written) for span in pairwise([*cuts, size])]
    columns = {"id": "NMI", "import": "E channels", "export": "B channels"}
    return Input("NEM12", (file.name,), "NEM12", "row_per_channel", columns, "market"), parts


@dataclass
class _Stream:
    """A 200 record, and the days under it."""

    nmi: str
    serial: str
    channel: Channel
    lines: list[int] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    updates: list[int] = field(default_factory=list)  # as the digits of date and time
    # The quality letter of each interval of each day.
    quality: list[bytearray] = field(default_factory=list)


@dataclass(frozen=True)
class Nem12Part:
    file: TextFile
    separator: str
    start: int
    stop: int
    number: int  # its file's place among those given
    written: int  # when the file was made, which stands for any missing update time

    @property
    def size(self) -> int:
        return self.stop - self.start

    def read(self, notes: Notes) -> list[Batch]:
        alike: dict[Channel, list[_Stream]] = {}
        for stream in self._streams(notes):
            alike.setdefault(stream.channel, []).append(stream)
        return [self._batch(channel, streams, notes) for channel, streams in alike.items()]

    def _place(self, line: int, column: str | None = None, remark: Phrase | None = None) -> Place:
        return Place(self.file.origin(self.start), line, column, remark)

    def _streams(self, notes: Notes) -> Iterator[_Stream]:
        text = self.file.decode(self.file.content(self.start, self.stop)).replace('"', "")
        stream, before = None, ""
        for line, record in enumerate([*text.split("\n"), "900"]):
            fields = record.strip("\r ").split(self.separator)
            kind = fields[0].strip()
            ends_qualities = before == "400" and kind not in ("", "400")
            if stream and ends_qualities and b"V" in stream.quality[-1]:
                raise InputError(self._place(stream.lines[-1], remark=_say("nem12_quality")))
            try:
                if kind == "200":
                    stream = _opened(fields)
                    notes.add("other_channels", not stream, [self._place(line, fields[4])])
                elif kind == "300" and stream:
                    _add_day(stream, fields, line, self.written)
                    if len(stream.lines) == 1:
                        yield stream
                elif kind == "400" and stream:
                    _add_quality(stream, fields)
                elif kind not in _SKIPPED_RECORDS and re.match(r"\d|.*\b\d{8}\W+\d", record):
                    raise ValueError
            except (ValueError, IndexError):
                remark = _say("nem12_record", kind=quoted(kind))
                raise InputError(self._place(line, remark=remark)) from None
            before = kind or before

    def _batch(self, channel: Channel, streams: list[_Stream], notes: Notes) -> Batch:
        slots = DAY // channel.seconds
        lines = [line for stream in streams for line in stream.lines]
        dates = pl.Series([date for stream in streams for date in stream.dates])
        cells = pl.concat([pl.Series(stream.cells) for stream in streams]).str.split("\n").explode()
        decimal: Decimal = "comma" if cells.str.contains(",").any() else "point"
        numbers, broken = parse_numbers(cells, decimal)
        midnight = times_of(dates, self.file.name, "dmy").local
        dated = midnight >= 0

        def number_fault(at: int) -> Place:
            remark = Phrase("files.not_a_number", cell=quoted(cells[at]))
            return self._place(lines[at // slots], str(at % slots + 1), remark)

        def date_fault(at: int) -> Place:
            return self._place(lines[at], None, Phrase("files.not_a_date", cell=quoted(dates[at])))

        notes.add("bad_numbers", len(broken), map(number_fault, broken.tolist()))
        notes.add("bad_times", (~dated).sum(), map(date_fault, np.flatnonzero(~dated).tolist()))
        letters = b"".join(day for stream in streams for day in stream.quality)
        quality = np.frombuffer(letters, "S1").reshape(-1, slots)
        values = np.where(quality == b"N", np.nan, numbers.to_numpy().reshape(-1, slots))
        marks = np.isin(quality, [b"E", b"F", b"S"]) * Mark.ESTIMATED.value | Mark.ZONED.value
        time = midnight[:, None] + np.arange(slots) * channel.seconds - 60 * _MARKET_OFFSET_MINUTES
        records = as_records(values[dated], time[dated], _MARKET_OFFSET_MINUTES, marks[dated])
        days = [(s.nmi, s.serial, update) for s in streams for update in s.updates]
        nmis, serials, updates = map(list, zip(*days, strict=True))
        series = series_frame(nmis, serials, revision=updates, source=self.number)
        # Only Queensland, whose NMIs start with 3 or Q, keeps market time all year.
        notes.add("market_time", len({nmi for nmi in nmis if nmi[0] not in "3Q"}) > 0)
        owner = np.repeat(np.flatnonzero(dated), slots)
        return Batch([channel], series, owner, records, has_multipliers=True)


def _opened(fields: list[str]) -> _Stream | None:
    """None for a channel that is not active energy, or only checks another."""
    nmi, suffix, minutes = fields[1].strip(), fields[4].strip().upper(), int(fields[8])
    if not nmi or minutes <= 0 or 1440 % minutes:
        raise ValueError
    if (flow := _DIRECTIONS.get(suffix[:1])) is None:
        return None
    channel = Channel("NEM12", flow, units_in(fields[7].upper())[0], suffix, stamps="fixed")
    channel = channel._replace(seconds=60 * minutes, zoned=True, one_device_at_a_time=True)
    return _Stream(nmi, fields[6].strip(), channel)


def _add_day(stream: _Stream, fields: list[str], line: int, written: int) -> None:
    slots = DAY // stream.channel.seconds
    quality = fields[2 + slots].strip().upper()[:1]
    if not quality or quality not in "AEFNSV":
        raise ValueError
    update = "".join(fields[5 + slots : 6 + slots]).strip()
    updated = int(update.ljust(14, "0")) if re.fullmatch("[0-9]{8,14}", update) else written
    stream.updates.append(updated - _BELOW_ANY_READING if quality == "E" else updated)
    stream.lines.append(line)
    stream.dates.append(fields[1])
    stream.cells.append("\n".join(fields[2 : 2 + slots]))
    stream.quality.append(bytearray(quality.encode() * slots))


def _add_quality(stream: _Stream, fields: list[str]) -> None:
    first, last, day = int(fields[1]), int(fields[2]), stream.quality[-1]
    if not 1 <= first <= last <= len(day):
        raise ValueError
    day[first - 1 : last] = fields[3].strip().upper()[0].encode("ascii") * (last - first + 1)
