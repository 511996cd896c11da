"""The day table: one row per meter and local day. Every reader ends here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from loadflock import progress
from loadflock.arrays import Floats
from loadflock.language import Phrase
from loadflock.meters.findings import Finding

MINUTES_PER_DAY = 1440

T = TypeVar("T")
OrderedMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class DayFlag(IntFlag):
    FILLED = 1  # a short gap was interpolated
    ESTIMATED = 2  # the source marks a reading as estimated
    ABNORMAL = 4  # implausible, so kept out of features and forecasts
    CLOCK_CHANGE = 8  # a repeated hour is added into its slots; a skipped hour is zero
    FILLED_AHEAD = 16  # its last gap was interpolated towards a reading of the next day


@dataclass(frozen=True)
class Days:
    """One bucket: every day of some meters, sorted by meter and then date.

    A day with no reading has no row. A missing slot is NaN, never zero. Daily-only data has one
    slot. Every id has at least one row.
    """

    ids: NDArray[np.object_]  # (meters,) text, sorted
    meter: NDArray[np.int32]  # (rows,) index into ids
    date: NDArray[np.datetime64]  # (rows,) local day, datetime64[D]
    import_kwh: Floats  # (rows, slots); slot 0 starts at 00:00
    export_kwh: Floats | None  # the same shape, where the data has export
    flags: NDArray[np.uint8]  # (rows,) DayFlag

    @cached_property
    def daily_kwh(self) -> Floats:
        """Each row's import; NaN where any slot is missing."""
        return self.import_kwh.sum(axis=1)

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        """Rows that are complete and not abnormal."""
        return ~np.isnan(self.daily_kwh) & (self.flags & DayFlag.ABNORMAL.value == 0)

    def sum_by_meter(self, values: NDArray[Any], where: NDArray[np.bool_]) -> Floats:
        """Add up the rows of `values` that `where` picks, for each meter."""
        return sum_by_group(values, self.meter, len(self.ids), where)

    def mean_by_meter(self, values: NDArray[Any], where: NDArray[np.bool_]) -> Floats:
        """Average the rows of `values` that `where` picks; NaN for a meter with none."""
        counts = np.bincount(self.meter[where], minlength=len(self.ids))
        with np.errstate(invalid="ignore"):
            return (self.sum_by_meter(values, where).T / counts).T


def sum_by_group(
    values: NDArray[Any], group: NDArray[Any], n_groups: int, where: NDArray[np.bool_]
) -> Floats:
    """Add up the picked rows of `values` by group, without copying them."""
    rows = np.flatnonzero(where)
    return csr_array((np.ones(len(rows)), (group[rows], rows)), (n_groups, len(group))) @ values


@dataclass(frozen=True)
class EnergyBooks:
    """measured = used + dropped. Filled energy was never measured, so it stands apart."""

    measured_kwh: float
    used_kwh: float
    dropped_kwh: float
    filled_kwh: float
    export_kwh: float


@dataclass(frozen=True)
class DayTable:
    """Cleaned meter data, in buckets that load one at a time so that memory stays flat."""

    # A row for every input id, sorted: `id`, `status` ("ok", or why it is left out), then counts.
    meters: pl.DataFrame
    slots_per_day: int
    first_date: np.datetime64
    last_date: np.datetime64
    books: EnergyBooks
    findings: tuple[Finding, ...]
    # Buckets hold every meter that has readings, whatever its status.
    buckets: Sequence[Callable[[], Days]] = field(repr=False)
    # The customer table, if given: `id`, `area` where it names transformer areas, attributes.
    customers: pl.DataFrame | None = field(default=None, repr=False)
    run: OrderedMap = field(default=map, repr=False)

    @property
    def interval_minutes(self) -> int:
        return MINUTES_PER_DAY // self.slots_per_day

    def map(self, work: Callable[[Days], T], description: Phrase | str) -> Iterator[T]:
        """Apply `work` to each bucket, in a fixed order. It may run on another machine."""
        with progress.stage(description, len(self.buckets)) as advance:
            for result in self.run(partial(_load_and_apply, work), self.buckets):
                advance(1)
                yield result


def _load_and_apply(work: Callable[[Days], T], load: Callable[[], Days]) -> T:
    return work(load())
