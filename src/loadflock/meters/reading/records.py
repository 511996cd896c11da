"""Readings as every format hands them over: still as written, but in one shape."""

from dataclasses import dataclass
from enum import IntFlag
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.vocabulary import Direction
from loadflock.tables.parsing.dates import DateOrder

DAY = 86_400
HOUR = 3_600
# Where the 25th of the numbered hours of a day waits, marked REPEAT, to be put in its place.
EXTRA_HOUR = 2 * HOUR
FIRST_YEAR, LAST_YEAR = 1980, 2099
EARLIEST, LATEST = (
    int(np.datetime64(str(year), "s").astype(np.int64)) for year in (FIRST_YEAR, LAST_YEAR + 1)
)

# Starts the `part` of a channel that holds gross generation.
GENERATION = "generation "

# `time` counts seconds from 1970. The local clock shows `time + 60 * offset_minutes`.
RECORD = np.dtype(
    [("value", "f8"), ("time", "u4"), ("offset_minutes", "i2"), ("marks", "u1")], align=True
)


# "fixed" marks starts that follow from the format, which no option can change.
Stamps = Literal["start", "end", "fixed", ""]


class Mark(IntFlag):
    ESTIMATED = 1
    CLOSES_DAY = 2  # written as 24:00
    REPEAT = 4  # in the second pass of a repeated hour
    ZONED = 8  # its offset from UTC is known
    SPREAD = 16  # a share of what a register gained over a gap
    VOID = 32  # the source says that the value is no reading


class Channel(NamedTuple):
    """How to take some readings. Whatever is not known yet is settled from the data."""

    # Channels of one family come from the same kind of file, and so share their conventions.
    family: str
    direction: Direction
    unit: str
    # Names one rate, phase or circuit of several that add up. Empty for the whole.
    part: str = ""
    named_register: bool = False
    stamps: Stamps = ""
    seconds: int = 0
    zoned: bool = False
    # Slots are counted from midnight, so a day on which clocks change has more or fewer.
    is_numbered: bool = False
    # Each value is what a register gained, before its multiplier.
    is_gain: bool = False


class Part(Protocol):
    """Some of a file, which can be read by itself on any machine."""

    @property
    def size(self) -> int: ...

    def read(self, notes: Notes) -> list["Batch"]: ...


@dataclass(frozen=True)
class Input:
    """Files of one kind, and what was made of them."""

    family: str
    files: tuple[str, ...]
    format: str
    layout: str
    columns: dict[str, str]
    clock: str
    # Every stamp is in UTC, and nothing says where the homes are.
    lacks_zone: bool = False


@dataclass(frozen=True)
class Batch:
    """`series` has the columns `id`, `device`, `multiplier` and `channel`, which is an index."""

    channels: list[Channel]
    series: pl.DataFrame
    owner: NDArray[np.intp]  # for each record, its row of `series`
    records: NDArray[Any]
    date_order: DateOrder | None = None  # where the dates needed one


def series_frame(ids: Any, channel: Any, device: Any = "", multiplier: Any = 1.0) -> pl.DataFrame:
    """Each argument is a column, or one value for all rows."""
    columns = {"id": ids, "device": device, "multiplier": multiplier, "channel": channel}
    schema = {"id": pl.String, "device": pl.String, "multiplier": pl.Float64, "channel": pl.Int32}
    return pl.DataFrame(columns, schema)


def as_records(value: Any, time: Any, offset_minutes: Any = 0, marks: Any = 0) -> NDArray[Any]:
    """A flat array of records. The other arguments are broadcast to the shape of `value`."""
    records = np.empty(np.shape(value), RECORD)
    records["value"], records["time"] = value, time
    records["offset_minutes"], records["marks"] = offset_minutes, marks
    return records.ravel()
