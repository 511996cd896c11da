"""The day table: one row per meter and local day. Every reader ends here."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import IntFlag
from functools import cached_property, partial
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from loadflock import progress
from loadflock.arrays import ONE_DAY, Floats, ratio
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.language.results import Result
from loadflock.meters.findings import Finding

MINUTES_PER_DAY = 1440
_CLOCKS_CHANGE = (23, 4)  # wherever they do, it is between these hours
_SLOT_MINUTES = (15, 30, *(60 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24)))
VALLEY_RATES = ("valley", "deep_valley", "night")
_RATE_PERIODS = (("sharp", "peak"), ("day",), VALLEY_RATES)

# Columns and the value, or any of the values, that each must have. Or texts such as "area=A1".
Where = Mapping[str, Any] | Sequence[str] | str
T = TypeVar("T")
Resolution = Literal["intervals", "daily", "monthly"]
OrderedMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class DayFlag(IntFlag):
    FILLED = 1  # a short gap was interpolated
    ESTIMATED = 2  # the source marks a reading as estimated
    ABNORMAL = 4  # implausible, so kept out of features and forecasts
    CLOCK_CHANGE = 8  # a repeated hour is added into its slots; a skipped hour is zero
    FILLED_AHEAD = 16  # its last gap was interpolated towards a reading of the next day
    SPREAD = 32  # an even share of a longer period. Only `DayTable.daily()` has such rows


def slot_minutes_for(interval_minutes: float) -> int:
    """Return the shortest slot that readings of this interval fill without being spread."""
    return next((slot for slot in _SLOT_MINUTES if slot % interval_minutes == 0), 60)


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
    rates: tuple[str, ...] = ()  # as the table's
    # (rows, rates): the import in each rate's register, or NaN. None if the table has no rates.
    # A row's rates may add up to less than its import, if the source lists only some.
    rate_kwh: Floats | None = None
    # (rows,) the first day of the period that a SPREAD row is a share of, and else the row's own
    # date. None where no row can be SPREAD.
    period_start: NDArray[np.datetime64] | None = None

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

    @cached_property
    def rate_periods_kwh(self) -> Floats:
        """(3, rows): the import in peak, day and valley registers. NaN where a row has no rates.

        A customer on a single price often has zeros there, which say nothing.
        """
        kwh = np.zeros((len(self.meter), 0)) if self.rate_kwh is None else self.rate_kwh
        own = np.array([[rate in names for rate in self.rates] for names in _RATE_PERIODS], float)
        periods = own @ np.nan_to_num(kwh).T
        return np.where(periods.any(axis=0), periods, np.nan)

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


class Origin(Protocol):
    """What a day table was made from, which can make others of the same readings."""

    def select(self, where: Where | None, first_date: Any, last_date: Any) -> "DayTable": ...

    def daily(self) -> "DayTable": ...

    def by_resolution(self, table: "DayTable") -> dict[Resolution, "DayTable"]: ...

    def days_of(self, table: "DayTable", ids: Sequence[str]) -> Days: ...

    def stored_beside(self, id_: str) -> pl.Series: ...


@dataclass(frozen=True, repr=False)
class DayTable:
    """Cleaned meter data, as `read_meters` returns it and every job on meters takes it.

    The readings lie in buckets that load one at a time, so that memory stays flat.

    Attributes
    ----------
    meters : polars.DataFrame
        A row for every input id, sorted: `id`, `status` ("ok", or why it is left out), then counts
        of days and energy. `resolution` is the finest that the meter has: "intervals", "daily", or
        "monthly" for any longer period. A sound meter with only such periods has the status
        "monthly", and has days only in `daily()`.
    slots_per_day : int
        48 for half-hourly data, and 1 for daily totals.
    first_date, last_date : numpy.datetime64
        The first and last day with a reading.
    books : EnergyBooks
        `measured_kwh`, which is `used_kwh` plus `dropped_kwh`; also `filled_kwh` and `export_kwh`.
    findings : tuple of Finding
        How the files were read, and what was wrong with them.
    customers : polars.DataFrame or None
        The customer table and the labels among the readings: `id`, `area` where either names
        transformer areas, and the other columns.
    rates : tuple of str
        The rate registers that any meter has: "sharp", "peak", "shoulder", "flat", "valley",
        "deep_valley", "day", "night", or a name as written.
    weather : polars.DataFrame or None
        A store's weather, which jobs use if they are given none.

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
    buckets: Sequence[Callable[[], Days]]  # of every meter that has days, whatever its status
    customers: pl.DataFrame | None = None
    run: OrderedMap = map
    rates: tuple[str, ...] = ()
    weather: pl.DataFrame | None = None
    origin: Origin | None = None

    def __repr__(self) -> str:
        span = f"{self.first_date} to {self.last_date}, every {self.interval_minutes} minutes"
        return f"<DayTable: {len(self.meters):,} meters, {span}>"

    @property
    def dates(self) -> NDArray[np.datetime64]:
        """Every day from the first to the last."""
        return np.arange(self.first_date, self.last_date + ONE_DAY)

    @property
    def interval_minutes(self) -> int:
        """The length of a slot."""
        return MINUTES_PER_DAY // self.slots_per_day

    def map(self, work: Callable[[Days], T], description: Phrase | str) -> Iterator[T]:
        """Apply `work` to each bucket, in a fixed order. It may run on another machine."""
        if not self.buckets:
            raise InputError(Phrase("selection.needs_days"))
        with progress.stage(description, len(self.buckets)) as advance:
            for result in self.run(partial(_load_and_apply, work), self.buckets):
                advance(1)
                yield result

    def select(
        self,
        where: Where | None = None,
        *,
        first_date: date | str | None = None,
        last_date: date | str | None = None,
    ) -> "DayTable":
        """Return some homes and dates, judged as if the files had held no others.

        The keywords are those of `read_meters`.

        Examples
        --------
        >>> import loadflock
        >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
        >>> days.select({"id": days.meters["id"][:5]}, first_date="2025-01-15")
        <DayTable: 5 meters, 2025-01-15 to 2025-01-28, every 30 minutes>
        """
        return self._origin.select(where, first_date, last_date)

    def daily(self) -> "DayTable":
        """Return every home by the day, with monthly bills shared evenly among their days.

        Those rows are flagged `DayFlag.SPREAD`: their sum over a period is measured, and their
        pattern within it is not.

        Examples
        --------
        >>> import loadflock, polars as pl
        >>> bills = pl.DataFrame({"id": "A", "month": ["2025-01", "2025-02"], "kWh": [310, 140]})
        >>> loadflock.read_meters(bills).daily().days_of(["A"]).daily_kwh[[0, -1]]
        array([10.,  5.])
        """
        return self._origin.daily()

    @cached_property
    def by_resolution(self) -> dict[Resolution, "DayTable"]:
        """A table for each kind of home in the data, from the finest. Each home is in one.

        So each is seen as finely as it was read. The "monthly" table is as `daily()` gives it.
        """
        if self.origin is None:
            return {"intervals" if self.slots_per_day > 1 else "daily": self}
        return self.origin.by_resolution(self)

    def days_of(self, ids: Sequence[str]) -> Days:
        """Load the days of a few meters, and no others. An id that has none is left out."""
        return self._origin.days_of(self, ids)

    def stored_beside(self, id_: str) -> pl.Series:
        """Return every id, from this one to those that take longest to load with it."""
        return self._origin.stored_beside(id_)

    @property
    def _origin(self) -> Origin:
        assert self.origin, "only a table from read_meters or open_store has its readings"
        return self.origin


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
