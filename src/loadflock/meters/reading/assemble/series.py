"""One bucket's readings, in series: a meter's readings on one channel of one device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.language import Phrase
from loadflock.meters.reading.records import Channel, Mark
from loadflock.tables.parsing.cells import Codes
from loadflock.tables.table import quoted

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class SeriesTable:
    """The arrays have an entry for each series, and are sorted by meter."""

    ids: NDArray[np.object_]
    channels: Sequence[Channel]
    meter: Codes
    channel: Codes
    device: Codes  # 0 where none is named
    multiplier: Floats
    source: Codes  # the place of its first file among those given
    device_names: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.meter)

    def each(self, fact: Callable[[Channel], Any]) -> NDArray[Any]:
        """A fact about each series' channel."""
        return np.array([fact(channel) for channel in self.channels])[self.channel]


@dataclass(frozen=True)
class Readings:
    """The arrays have an entry for each reading, and are sorted by series and then time."""

    series_count: int
    series: Codes
    time: Ints
    value: Floats
    offset_minutes: NDArray[np.int16]
    marks: NDArray[np.uint8]
    revision: Ints | None = None
    days: Ints | None = None  # how long a period is, where its row says so; else 0

    def __len__(self) -> int:
        return len(self.series)

    def take(self, kept: Mask | Codes) -> Self:
        if kept.dtype == np.bool_ and kept.all():
            return self
        names = ("series", "time", "value", "offset_minutes", "marks", "revision", "days")
        arrays = {name: own for name in names if (own := getattr(self, name)) is not None}
        return replace(self, **{name: own[kept] for name, own in arrays.items()})

    def in_order(self) -> Self:
        """Sort each series by time. Readings of one time keep their order."""
        back = np.flatnonzero(self.time[1:] < self.time[:-1])
        if (self.series[back] != self.series[back + 1]).all():
            return self
        return self.take(np.argsort(self.series << 32 | self.time, kind="stable"))

    @cached_property
    def bounds(self) -> Codes:
        """Series `s` runs from `bounds[s]` up to `bounds[s + 1]`."""
        return np.searchsorted(self.series, np.arange(self.series_count + 1))

    @cached_property
    def counts(self) -> Codes:
        return np.diff(self.bounds)

    @cached_property
    def present(self) -> Codes:
        """The series that have readings."""
        return np.flatnonzero(self.counts)

    @cached_property
    def firsts(self) -> Codes:
        return self.bounds[self.present]

    @cached_property
    def lasts(self) -> Codes:
        return self.bounds[self.present + 1] - 1

    @cached_property
    def local(self) -> Ints:
        if not self.offset_minutes.any():
            return self.time
        return self.time + 60 * self.offset_minutes.astype(np.int64)

    def marked(self, mark: Mark) -> Mask:
        return self.marks & mark.value != 0

    def to_next(self, values: NDArray[Any], at_end: Any = 0) -> NDArray[Any]:
        """How `values` changes from each reading to the next of its series."""
        change = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=change[:-1])
        change[self.lasts] = at_end
        return change

    def per_series(
        self, combine: np.ufunc, values: NDArray[Any], dtype: Any = np.float64
    ) -> NDArray[Any]:
        """Reduce `values` over each series. One with no readings gets zero."""
        result = np.zeros(self.series_count, dtype)
        result[self.present] = combine.reduceat(values, self.firsts, dtype=dtype)
        return result

    def count(self, holds: Mask) -> Codes:
        return self.per_series(np.add, holds.view(np.uint8), np.int32).astype(np.intp)

    def described(self, table: SeriesTable, positions: Codes) -> Iterator[Phrase]:
        """As in `meter "A" at 2024-07-01 10:00`."""
        for at in positions:
            moment = str(np.datetime64(int(self.local[at]), "s"))[:16].replace("T", " ")
            meter = quoted(table.ids[table.meter[self.series[at]]])
            yield Phrase("reading.meter_at", meter=meter, moment=moment)


def stretches(starts: Codes, lengths: Codes) -> Codes:
    """The positions of each stretch, one after another."""
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def run_starts(*keys: NDArray[Any]) -> Codes:
    """Where any of the keys differs from the entry before."""
    changes = np.ones(len(keys[0]), np.bool_)
    np.not_equal(keys[0][1:], keys[0][:-1], out=changes[1:])
    for key in keys[1:]:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)
