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
from loadflock.arrays import Floats, ratio
from loadflock.language import Phrase
from loadflock.language.results import Result
from loadflock.meters.findings import Finding

MINUTES_PER_DAY = 1440
_CLOCKS_CHANGE = (23, 4)  # wherever they do, it is between these hours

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

    @cached_property
    def is_known(self) -> NDArray[np.bool_]:
        """(rows, slots) that have a reading, on a day that is not abnormal."""
        return ~np.isnan(self.import_kwh) & (self.flags & DayFlag.ABNORMAL.value == 0)[:, None]

    @cached_property
    def known_kwh(self) -> Floats:
        """The import, with zero for what is not known. Bills and the system's load add this up."""
        return self.import_kwh if self.usable.all() else np.where(self.is_known, self.import_kwh, 0)

    def without_repeated_hour(self, kwh: Floats) -> Floats:
        """Return these rows' `kwh` with no false peak on a night when the clocks change.

        A repeated hour lies added into one hour's slots, so that night is capped at its median.
        Every peak and load curve is taken from this; energy and bills are not.
        """
        rows, slots = np.flatnonzero(self.flags & DayFlag.CLOCK_CHANGE.value), kwh.shape[1]
        if not len(rows) or slots < 24:
            return kwh
        hours = np.arange(slots) * 24 / slots
        night = np.ix_(rows, (hours >= _CLOCKS_CHANGE[0]) | (hours < _CLOCKS_CHANGE[1]))
        kwh = kwh.copy()
        kwh[night] = np.minimum(kwh[night], np.median(kwh[night], axis=1, keepdims=True))
        return kwh

    def sum_by_meter(self, values: NDArray[Any], where: NDArray[np.bool_]) -> Floats:
        """Add up the rows of `values` that `where` picks, for each meter."""
        return sum_by_group(values, self.meter, len(self.ids), where)

    def mean_by_meter(self, values: NDArray[Any], where: NDArray[np.bool_]) -> Floats:
        """Average the rows of `values` that `where` picks; NaN for a meter with none."""
        counts = np.bincount(self.meter[where], minlength=len(self.ids))
        return ratio(self.sum_by_meter(values, where).T, counts).T


def sum_by_group(
    values: NDArray[Any], group: NDArray[Any], n_groups: int, where: NDArray[np.bool_]
) -> Floats:
    """Add up the picked rows of `values` by group, without copying them."""
    rows = np.flatnonzero(where)
    return csr_array((np.ones(len(rows)), (group[rows], rows)), (n_groups, len(group))) @ values


@dataclass(frozen=True)
class EnergyBooks:
    """Where the energy went: measured is used plus dropped.

    Filled energy was never measured, so it stands apart.
    """

    measured_kwh: float
    used_kwh: float
    dropped_kwh: float
    filled_kwh: float
    export_kwh: float


@dataclass(frozen=True, repr=False)
class DayTable:
    """Cleaned meter data, as `read_meters` returns it and every job on meters takes it.

    The readings lie in buckets that load one at a time, so that memory stays flat.

    Attributes
    ----------
    meters : polars.DataFrame
        A row for every input id, sorted: `id`, `status` ("ok", or why it is left out), then counts
        of days and energy.
    slots_per_day : int
        48 for half-hourly data, and 1 for daily totals.
    first_date, last_date : numpy.datetime64
        The first and last day with a reading.
    books : EnergyBooks
        `measured_kwh`, which is `used_kwh` plus `dropped_kwh`; also `filled_kwh` and `export_kwh`.
    findings : tuple of Finding
        How the files were read, and what was wrong with them.
    customers : polars.DataFrame or None
        The customer table: `id`, `area` where it names transformer areas, and its attributes.

    Examples
    --------
    >>> import loadflock
    >>> loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    <DayTable: 40 meters, 2025-01-01 to 2025-01-28, every 30 minutes>
    """

    meters: pl.DataFrame
    slots_per_day: int
    first_date: np.datetime64
    last_date: np.datetime64
    books: EnergyBooks
    findings: tuple[Finding, ...]
    buckets: Sequence[Callable[[], Days]]  # of every meter that has readings, whatever its status
    customers: pl.DataFrame | None = None
    run: OrderedMap = map

    def __repr__(self) -> str:
        span = f"{self.first_date} to {self.last_date}, every {self.interval_minutes} minutes"
        return f"<DayTable: {len(self.meters):,} meters, {span}>"

    @property
    def dates(self) -> NDArray[np.datetime64]:
        """Every day from the first to the last."""
        return np.arange(self.first_date, self.last_date + 1)

    @property
    def interval_minutes(self) -> int:
        """The length of a slot."""
        return MINUTES_PER_DAY // self.slots_per_day

    def map(self, work: Callable[[Days], T], description: Phrase | str) -> Iterator[T]:
        """Apply `work` to each bucket, in a fixed order. It may run on another machine."""
        with progress.stage(description, len(self.buckets)) as advance:
            for result in self.run(partial(_load_and_apply, work), self.buckets):
                advance(1)
                yield result


@dataclass(frozen=True, repr=False)
class MeterResult(Result):
    """The base of every result made from a day table. Its report shows how the files were read.

    Attributes
    ----------
    quality : tuple of Finding
        The day table's `findings`. Those that are `material` end the result's own `findings`.
    """

    quality: tuple[Finding, ...] = field(kw_only=True)


def _load_and_apply(work: Callable[[Days], T], load: Callable[[], Days]) -> T:
    return work(load())
