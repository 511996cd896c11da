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
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.time_columns import times_of
from loadflock.meters.reading.layout.vocabulary import UNITS, Direction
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
from loadflock.tables.parsing.numbers import parse_numbers
from loadflock.tables.table import Origin, Place, quoted

# Market time is Australian Eastern Standard Time all year.
_MARKET_OFFSET_MINUTES = 600
# The market names flows from its own side: its "export" E is what the home takes in.
_DIRECTIONS: dict[str, Direction] = {"E": "import", "B": "export"}
_UNITS = {name.lower(): name for name, unit in UNITS.items()}
_START = re.compile(
    r'(?im)^[ "]*(?:100[ "]*([,;\t])[ "]*NEM1([23])'
    r'|200[ "]*([,;\t])(?:[^\n,;\t]*\3){7}[^\n]*\n[\s,;"]*300[ "]*\3[ "]*\d{8}\b)'
)
_SKIPPED_RECORDS = ("100", "300", "400", "500", "550", "900")


def separator_if_nem12(file: TextFile) -> str | None:
    """Some retailers leave out the 100 record, and start at the first 200."""
    start = _START.search(file.decode(file.content(0, 1024)))
    if start and start[2] == "3":
        raise InputError(f"{file.name} is NEM13, which holds only quarterly totals. Ask for NEM12.")
    return start and (start[1] or start[3])


def plan_nem12(file: TextFile, separator: str, piece_bytes: int) -> tuple[Input, list["Nem12Part"]]:
    size = file.path.stat().st_size
    has_header = b"NEM12" in file.content(0, 1024).upper()
    if has_header and not re.search(rb'(?m)^[ "]*900\b', file.content(max(0, size - 8192), size)):
        raise InputError(
            f"{file.name} has no closing 900 record, so it is truncated. Fetch it again."
        )
    cuts = [0]
    with file.path.open("rb") as opened:
        while size - cuts[-1] > 1.25 * piece_bytes:
            opened.seek(cuts[-1] + piece_bytes)
            file.rest_of_line(opened)
            while (line := file.rest_of_line(opened)) and not line.lstrip(b'"').startswith(b"200"):
                pass
            cuts.append(opened.tell() - len(line))
    parts = [Nem12Part(file, separator, *span) for span in pairwise([*cuts, size])]
    columns = {"id": "NMI", "import": "E channels", "export": "B channels"}
    return Input("NEM12", (file.name,), "NEM12", "row_per_channel", columns, "market"), parts


@dataclass
class _Stream:
    """A 200 record, and the days under it."""

    nmi: str
    channel: Channel
    lines: list[int] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    # The quality letter of each interval of each day.
    quality: list[bytearray] = field(default_factory=list)


@dataclass(frozen=True)
class Nem12Part:
    file: TextFile
    separator: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def read(self, notes: Notes) -> list[Batch]:
        alike: dict[Channel, list[_Stream]] = {}
        for stream in self._streams(notes):
            alike.setdefault(stream.channel, []).append(stream)
        return [self._batch(channel, streams, notes) for channel, streams in alike.items()]

    def _place(self, line: int, column: str | None = None, remark: str | None = None) -> Place:
        return Place(
            Origin(self.file.name, path=self.file.path, byte=self.start), line, column, remark
        )

    def _streams(self, notes: Notes) -> Iterator[_Stream]:
        text = self.file.decode(self.file.content(self.start, self.stop)).replace('"', "")
        stream = None
        for line, record in enumerate(text.split("\n")):
            fields = record.strip().split(self.separator)
            fields[0] = fields[0].strip()
            try:
                if fields[0] == "200":
                    stream = _opened(fields)
                    notes.add(
                        "other_channels", not stream, [self._place(line, remark=quoted(fields[4]))]
                    )
                elif fields[0] == "300" and stream:
                    _add_day(stream, fields, line)
                    if len(stream.lines) == 1:
                        yield stream
                elif fields[0] == "400" and stream:
                    _add_quality(stream, fields)
                elif fields[0][:1].isdigit() and fields[0] not in _SKIPPED_RECORDS:
                    raise ValueError
            except (ValueError, IndexError):
                remark = (
                    f"this {quoted(fields[0])} record is damaged, or does not fit the one above."
                )
                raise InputError(str(self._place(line, remark=remark))) from None

    def _batch(self, channel: Channel, streams: list[_Stream], notes: Notes) -> Batch:
        slots = DAY // channel.seconds
        lines = [line for stream in streams for line in stream.lines]
        dates = pl.Series([date for stream in streams for date in stream.dates])
        cells = pl.concat([pl.Series(stream.cells) for stream in streams]).str.split("\n").explode()
        numbers, broken = parse_numbers(
            cells, "comma" if cells.str.contains(",").any() else "point"
        )
        faults = (
            self._place(
                lines[at // slots],
                f"interval {at % slots + 1}",
                f"{quoted(cells[at])} is not a number.",
            )
            for at in broken.tolist()
        )
        notes.add("bad_numbers", len(broken), faults)
        midnight = times_of(dates, self.file.name, "dmy").local
        dated = midnight >= 0
        faults = (
            self._place(lines[at], remark=f"{quoted(dates[at])} is not a date.")
            for at in np.flatnonzero(~dated).tolist()
        )
        notes.add("bad_times", (~dated).sum(), faults)
        quality = np.frombuffer(b"".join(day for s in streams for day in s.quality), "S1").reshape(
            -1, slots
        )
        values = np.where(quality == b"N", np.nan, numbers.to_numpy().reshape(-1, slots))
        marks = np.isin(quality, [b"E", b"F", b"S"]) * Mark.ESTIMATED.value | Mark.ZONED.value
        time = midnight[:, None] + np.arange(slots) * channel.seconds - 60 * _MARKET_OFFSET_MINUTES
        records = as_records(values[dated], time[dated], _MARKET_OFFSET_MINUTES, marks[dated])
        owner = np.repeat(np.arange(len(streams)), [len(stream.lines) for stream in streams])
        series = series_frame([stream.nmi for stream in streams], 0)
        return Batch([channel], series, np.repeat(owner[dated], slots), records)


def _opened(fields: list[str]) -> _Stream | None:
    """None for a channel that is not active energy, or only checks another."""
    nmi, suffix, unit, minutes = (
        fields[1].strip(),
        fields[4].strip().upper(),
        fields[7],
        int(fields[8]),
    )
    if not nmi or minutes <= 0 or 1440 % minutes:
        raise ValueError
    direction, unit_name = _DIRECTIONS.get(suffix[:1]), _UNITS.get(unit.strip().lower())
    if direction is None:
        return None
    if unit_name is None:
        raise ValueError
    return _Stream(
        nmi, Channel("NEM12", direction, unit_name, suffix, False, "fixed", 60 * minutes, True)
    )


def _add_day(stream: _Stream, fields: list[str], line: int) -> None:
    slots = DAY // stream.channel.seconds
    quality = fields[2 + slots].strip().upper()[:1]
    if not quality or quality not in "AEFNSV":
        raise ValueError
    stream.lines.append(line)
    stream.dates.append(fields[1])
    stream.cells.append("\n".join(fields[2 : 2 + slots]))
    stream.quality.append(bytearray(quality.encode() * slots))


def _add_quality(stream: _Stream, fields: list[str]) -> None:
    first, last, day = int(fields[1]), int(fields[2]), stream.quality[-1]
    if not 1 <= first <= last <= len(day):
        raise ValueError
    day[first - 1 : last] = fields[3].strip().upper()[0].encode("ascii") * (last - first + 1)
