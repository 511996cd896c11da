"""A bucket's load as the traits see it: by half hour or hour, by day, and as blocks of power."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask
from loadflock.meters.days import DayFlag, Days
from loadflock.meters.features.periods import rebin
from loadflock.meters.traits.conditions import Conditions

THRESHOLD = 0.5  # a score of this or more counts
MIN_DAYS = 7


def ramp(value: Any, none: Any, half: Any, full: Any = None) -> Floats:
    """Score evidence from 0 at `none`, through 0.5 at `half`, to 1 at `full`. NaN stays NaN.

    `full` is by default as far beyond `half` as `none` is before it.
    """
    full = 2 * half - none if full is None else full
    beyond = (value - half) / (full - half)
    return np.clip(0.5 + 0.5 * np.where(beyond > 0, beyond, (value - half) / (half - none)), 0, 1)


def all_of(*scores: Floats) -> Floats:
    """Return the weakest of several scores. Evidence that is lacking scores 0."""
    return np.nan_to_num(np.min(scores, axis=0))


@dataclass(frozen=True)
class Estimate:
    """One trait in the meters of a bucket."""

    score: Floats  # (meters,) from 0 to 1; NaN where the data cannot tell
    daily_kwh: Floats  # (rows,) what it adds to the net load; zero in homes without it
    # The same in kW, for some rows: (rows, slots of `Power`).
    load_kw: Callable[[Indices], Floats]
    evidence: dict[str, Floats]  # (meters,) each
    parts_kwh: Floats | float = 0.0  # (rows, 2) in `Power.part_hours`, if found before cooling is

    @property
    def is_found(self) -> Mask:
        """The meters that have the trait."""
        return self.score >= THRESHOLD


@dataclass(frozen=True)
class Blocks:
    """Spells in which one appliance seems to be on, in order of time. Slots count through rows."""

    meter: Indices
    first: Indices
    last: Indices
    tail: Indices  # where the load is back at its base, as when several heaters stop in turn
    kw: Floats
    base_kw: Floats
    kwh: Floats
    steadiness: Floats  # the share of the time at its own power; NaN if too short to tell

    def take(self, picked: Mask | Indices) -> Self:
        """Return some of the blocks."""
        return type(self)(*(each[picked] for each in vars(self).values()))


@dataclass(frozen=True)
class Power:
    """The complete days of a bucket, with what several traits need of them."""

    days: Days
    conditions: Conditions

    @property
    def n_meters(self) -> int:
        return len(self.days.ids)

    @cached_property
    def meter(self) -> Indices:
        """Each row's meter."""
        return self.days.meter.astype(np.intp)

    @cached_property
    def day(self) -> Indices:
        """Each row's position among the dates."""
        positions = (self.days.date - self.conditions.dates[0]).view(np.int64)
        return positions.clip(0, len(self.conditions.dates) - 1)

    @cached_property
    def usable(self) -> Mask:
        """The rows that are complete, not abnormal, within the dates, and measured by the day.

        Shares of bills count only under the conditions of bills.
        """
        is_measured = (self.days.flags & DayFlag.SPREAD.value == 0) | self.conditions.is_billed
        return self.days.usable & is_measured & (self.days.date == self.conditions.dates[self.day])

    @cached_property
    def n_days(self) -> Floats:
        """Each meter's usable days."""
        return self.total(self.usable)

    @cached_property
    def daily_kwh(self) -> Floats:
        """Each row's import; zero where it is not usable."""
        return np.where(self.usable, self.days.daily_kwh, 0)

    @cached_property
    def daily_export_kwh(self) -> Floats:
        """Each row's export; zero where it is not usable, or not known in full."""
        if (kwh := self.days.export_kwh) is None:
            return np.zeros(len(self.meter))
        return np.fmax(kwh @ np.ones(kwh.shape[1]), 0) * self.usable

    @cached_property
    def slots(self) -> int:
        """48 or 24; or 1 where readings are coarser than hourly.

        Finer readings are added up to half hours, so that the same load gives the same answer.
        """
        own = self.days.import_kwh.shape[1]
        return 48 if own >= 48 else 24 if own >= 24 else 1

    @cached_property
    def hours(self) -> Floats:
        """The hour of the day in the middle of each slot."""
        return (np.arange(self.slots) + 0.5) * 24 / self.slots

    @cached_property
    def kwh(self) -> Floats:
        """(rows, slots) of import. Rows that are not usable may hold NaN."""
        kwh = self.days.without_repeated_hour(self.days.import_kwh)
        return np.ascontiguousarray(rebin(kwh, self.slots), np.float64)

    def kw(self, rows: Indices) -> Floats:
        """Return the import of some usable rows, as (rows, slots) of kW."""
        return self.kwh[rows] * (self.slots / 24)

    def export_kw(self, rows: Indices) -> Floats:
        """Return their export likewise; zero where there is none, or it is not known in full."""
        kw, active = np.zeros((len(rows), self.slots)), np.flatnonzero(self.daily_export_kwh[rows])
        if self.days.export_kwh is not None:
            kw[active] = rebin(self.days.export_kwh[rows[active]], self.slots) * (self.slots / 24)
        return kw

    @cached_property
    def part_hours(self) -> Floats:
        """(slots, 2): the hours of each slot that lie after noon, and those in the night.

        A daily total counts as after noon.
        """
        return np.c_[self.hours >= 12, (self.hours < 6) | (self.hours > 22)] * (24 / self.slots)

    @cached_property
    def extremes_kw(self) -> Floats:
        """Each row's lowest, highest, lowest midday and lowest dark hour, as (4, rows)."""
        from loadflock.meters.traits.kernels import hourly_extremes  # Numba is slow to import

        extremes = np.empty((4, len(self.kwh)))
        hourly_extremes(self.kwh, extremes)
        extremes[:, np.flatnonzero(~self.usable)] = 0
        return extremes

    @cached_property
    def has_shape(self) -> Mask:
        """The usable rows but those that are a day's total, shared evenly among its slots."""
        is_flat = self.extremes_kw[1] - self.extremes_kw[0] < 1e-9
        return self.usable & ~(is_flat & (self.days.flags & DayFlag.ESTIMATED.value != 0))

    @cached_property
    def n_shaped_days(self) -> Floats:
        """Each meter's days that have a shape."""
        return self.total(self.has_shape)

    @cached_property
    def follows(self) -> Mask:
        """The usable rows that come the day after a usable row of the same meter."""
        is_next = (np.diff(self.day) == 1) & (np.diff(self.meter) == 0)
        return np.r_[False, is_next & self.usable[1:] & self.usable[:-1]]

    @cached_property
    def blocks(self) -> Blocks:
        """Every spell of a kilowatt or more."""
        is_hourly = np.zeros(len(self.meter), bool)
        if self.slots == 48:  # an hourly meter among finer ones has its readings shared out
            is_stepped = (self.kwh[:, 2:48:6] == self.kwh[:, 3:48:6]).all(axis=1)
            is_hourly = (self.total(is_stepped & self.usable) >= self.n_days)[self.meter]
        places, sizes = self._find_blocks(self.kwh, self.usable & ~is_hourly)
        if (is_hourly & self.usable).any():
            by_hour, more = self._find_blocks(rebin(self.kwh, 24), self.usable & is_hourly)
            places, sizes = np.r_[places, 2 * by_hour + [0, 1, 1]], np.r_[sizes, more]
            order = np.argsort(places[:, 0], kind="stable")
            places, sizes = places[order], sizes[order]
        return Blocks(self.meter[places[:, 0] // self.slots], *places.T.copy(), *sizes.T.copy())

    def _find_blocks(self, kwh: Floats, picked: Mask) -> tuple[Indices, Floats]:
        from loadflock.meters.traits.kernels import find_blocks

        starts = np.flatnonzero(picked & ~self.follows)
        ends = np.flatnonzero(picked & ~np.r_[self.follows[1:], False]) + 1
        slots, most = kwh.shape[1], kwh.size // 2  # only the pages that are written take memory
        places, sizes = np.empty((most, 3), np.intp), np.empty((most, 4))
        stretches, floor_kw = np.column_stack([starts, ends]) * slots, self.extremes_kw[0]
        count = find_blocks(kwh.reshape(-1), slots, stretches, floor_kw, places, sizes)
        return places[:count], sizes[:count]

    def start_slots(self, blocks: Blocks) -> Floats:
        """Return when blocks start. That is late in a first slot that is hardly filled."""
        first_kw = self.kwh.reshape(-1)[blocks.first] * (self.slots / 24) - blocks.base_kw
        return blocks.first + (1 - first_kw / blocks.kw).clip(0, 1)

    def load_of(self, blocks: Blocks, last: Indices, most_kw: Floats) -> csr_array:
        """Return (rows, slots) of kW above the blocks' bases, up to their `last` slots."""
        taken = np.r_[0, np.maximum.accumulate(last)[:-1] + 1][: len(last)]
        first = np.maximum(blocks.first, taken)
        lengths = (last + 1 - first).clip(0)
        block = np.repeat(np.arange(len(last)), lengths)
        slot = np.arange(len(block)) + (first - np.cumsum(lengths) + lengths)[block]
        kw = self.kwh.reshape(-1)[slot] * (self.slots / 24) - blocks.base_kw[block]
        row_starts = np.searchsorted(slot, np.arange(len(self.kwh) + 1) * self.slots)
        return csr_array(
            (kw.clip(0, most_kw[block]), slot % self.slots, row_starts), self.kwh.shape
        )

    def of_load(self, score: Floats, load_kw: csr_array, evidence: dict[str, Floats]) -> Estimate:
        """Return the estimate whose load is `load_kw`."""
        daily_kwh = load_kw @ np.full(self.slots, 24 / self.slots)
        return Estimate(
            score,
            daily_kwh,
            lambda rows: load_kw[rows].toarray(),
            evidence,
            load_kw @ self.part_hours,
        )

    def untold(self, *evidence: str) -> Estimate:
        """Return the estimate of a trait that this data cannot show."""
        unknown = np.full(self.n_meters, np.nan)
        nothing = csr_array((len(self.meter), self.slots))
        return self.of_load(unknown, nothing, dict.fromkeys(evidence, unknown))

    @cached_property
    def bounds(self) -> Indices:
        """The first row of each meter, and then the number of rows."""
        return np.searchsorted(self.meter, np.arange(self.n_meters + 1))

    def total(self, values: NDArray[Any]) -> Floats:
        """Add up the rows' values for each meter."""
        return np.add.reduceat(values, self.bounds[:-1], dtype=np.float64)

    def mean_day_kw(self, where: Mask) -> Floats:
        """Return (meters, slots) of mean import on the picked rows, which must be usable."""
        return self.days.mean_by_meter(self.kwh, where) * (self.slots / 24)

    def quantile(self, values: Floats, where: Mask, share: float) -> Floats:
        """Return a quantile of the picked rows' values for each meter."""
        return quantile_by_group(values[where], self.meter[where], self.n_meters, share)


def quantile_by_group(values: Floats, group: Indices, n_groups: int, share: float) -> Floats:
    """Return a quantile of each group's values, to four decimals; NaN for a group with none.

    The values must not be negative.
    """
    # One sort of whole numbers is several times faster than a sort by two keys.
    keys = np.sort(group << 40 | (np.minimum(values, 1e8) * 1e4 + 0.5).astype(np.int64))
    bounds = np.searchsorted(keys, np.arange(n_groups + 1) << 40)
    counts = np.diff(bounds)
    picked = np.append(keys, 0)[bounds[:-1] + np.rint(share * (counts - 1).clip(0)).astype(np.intp)]
    return np.where(counts > 0, (picked & (1 << 40) - 1) / 1e4, np.nan)
