"""What the stages of reading hand to each other: plans, readings as written, and notes."""

from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout.vocabulary import Direction, Flow
from loadflock.meters.reading.options import FLOWS, ReadOptions
from loadflock.tables.parsing.dates import DateOrder

DAY = 86_400
HOUR = 3_600
MONTH = 30 * DAY  # as an interval, it stands for any month
MOST_PERIOD_DAYS = 3660
# Where the 25th of the numbered hours of a day waits, marked REPEAT, to be put in its place.
EXTRA_HOUR = 2 * HOUR
FIRST_YEAR, LAST_YEAR = 1980, 2099
EARLIEST = int(np.datetime64(str(FIRST_YEAR), "s").astype(np.int64))
LATEST = int(np.datetime64(str(LAST_YEAR + 1), "s").astype(np.int64))

# `time` counts seconds from 1970. The local clock shows `time + 60 * offset_minutes`.
# `days` is the length of a period whose row gives its first and last day, and else 0.
RECORD = {"time": "u4", "value": "f8", "offset_minutes": "i2", "marks": "u1", "days": "u2"}
Records = dict[str, NDArray[Any]]  # an array for each field of RECORD


# "fixed" marks starts that follow from the format, which no option can change.
Stamps = Literal["start", "end", "fixed", ""]


class NotMeterData(InputError):
    """The table holds something else. In a folder or workbook, it is passed over."""


class Mark(IntFlag):
    ESTIMATED = 1
    CLOSES_DAY = 2  # written as 24:00
    REPEAT = 4  # in the second pass of a repeated hour
    ZONED = 8  # its offset from UTC is known
    SPREAD = 16  # a share of what a register gained over a gap
    VOID = 32  # the source says that the value is no reading
    FROM_MIDNIGHT = 64  # it was written as 00:00, and has been moved to another clock
    EARLIER = 128  # a store holds it already, and it is read again only for its neighbours' sake


class Channel(NamedTuple):
    """How to take some readings. Whatever is not known yet is settled from the data."""

    # Channels of one family come from the same kind of file, and so share their conventions.
    family: str
    flow: Flow
    unit: str
    # Names one rate, phase or circuit of several that add up. Empty for the whole.
    part: str = ""
    rate: str = ""  # where the part is a rate: `peak`, `valley` and the like, or its own name
    named_register: bool = False
    stamps: Stamps = ""
    seconds: int = 0
    zoned: bool = False
    # Slots are counted from midnight, so a day on which clocks change has more or fewer.
    is_numbered: bool = False
    # Each value is what a register gained, before its multiplier.
    is_gain: bool = False
    # Its devices replace each other. Otherwise they run side by side, and add up.
    one_device_at_a_time: bool = False
    # A rate that is read for its own sake: another channel holds its energy too.
    is_in_total: bool = False
    # Its dates are those of bills, or of visits to the meter.
    is_billed: bool = False

    @property
    def direction(self) -> Direction:
        return "export" if self.flow in ("export", "generation") else "import"


class Part(Protocol):
    """Some of a file, which can be read by itself on any machine."""

    @property
    def size(self) -> int: ...

    def read(self, notes: Notes) -> list["Batch"]: ...


@dataclass(frozen=True)
class Role:
    """What a column, a kind of row or a block was taken for, and why.

    Attributes
    ----------
    name : str
        The heading, then any labels of the rows and the title or number of the block.
    role : str
        "import", "export", "net" or "generation" for what is read. Otherwise "rate", "part",
        "total", "register" or "copy" for energy that is counted elsewhere; or "other", "label",
        "empty", "ignored" or "unknown".
    evidence : str
        A code, such as "name", "sum", "rise", "difference" or "given".
    others : tuple of str
        The streams that the evidence refers to.
    rate : str
        "sharp", "peak", "shoulder", "flat", "valley", "day", "night" or the name as written.
    unit : str or None
        Where the file states or shows it.
    """

    name: str
    role: str
    evidence: str
    others: tuple[str, ...] = ()
    rate: str = ""
    unit: str | None = None

    def as_setting(self) -> str:
        return f"{self.role} {self.rate}".strip() if self.role in FLOWS else self.role


@dataclass(frozen=True)
class Input:
    """Files of one kind, and the plan for them. `family` is the fingerprint of their header."""

    family: str
    files: tuple[str, ...]
    format: str
    layout: str
    columns: dict[str, str]
    clock: str
    roles: tuple[Role, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    assumes_unit: bool = False


@dataclass(frozen=True)
class Batch:
    """`series` is made by `series_frame`. Its `channel` is an index into `channels`."""

    channels: list[Channel]
    series: pl.DataFrame
    owner: NDArray[np.intp]  # for each record, its row of `series`
    records: Records
    date_order: DateOrder | None = None  # where the dates needed one
    has_multipliers: bool = False
    labels: pl.DataFrame | None = None  # `id`, `date`, and what its rows then said of the home


def period_seconds(days: NDArray[Any]) -> NDArray[np.int64]:
    """The `Channel.seconds` of periods. Quarters and years are kept apart from their months."""
    return MONTH * np.select([days > 135, days > 75], [12, 3], 1)


def series_frame(
    ids: Any, device: Any = "", multiplier: Any = 1.0, revision: Any = 0, source: Any = 0
) -> pl.DataFrame:
    """Each argument after the first is a column, or one value for all rows.

    Of two readings for one time, that of the higher `revision` holds. `source` is the place of
    their file among those given.
    """
    columns = {"id": ids, "device": device, "multiplier": multiplier}
    columns |= {"revision": revision, "source": source, "channel": 0}
    types = pl.String, pl.String, pl.Float64, pl.Int64, pl.Int32, pl.Int32
    return pl.DataFrame(columns, dict(zip(columns, types, strict=True)))


def as_records(value: Any, time: Any, offset_minutes: Any, marks: Any, days: Any = 0) -> Records:
    """Flat arrays. The other arguments are broadcast to the shape of `value`."""
    given = zip(RECORD.items(), (time, value, offset_minutes, marks, days), strict=True)
    return {n: np.broadcast_to(own, value.shape).astype(k, "C").ravel() for (n, k), own in given}
