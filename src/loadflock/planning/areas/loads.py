"""Each area's net load at the data's own interval, with an estimate for its silent meters.

Unlike `fleet`, which serves backtests, this looks both ways in time and slot by slot. A silent
meter is given its own curve of the weeks around, as a share of all homes' daily energy. That is
raised or lowered as far as its neighbours' day lay from their own usual share.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.language import Phrase
from loadflock.language.status import Status
from loadflock.meters.calendar import Dates
from loadflock.meters.days import MINUTES_PER_DAY, Days, DayTable, sum_by_group
from loadflock.planning.fleet import SILENT_DAYS, Fleet
from loadflock.planning.groups import OUTSIDE, Grouping
from loadflock.planning.sums import GroupSums

_BLOCK_DAYS = 14
_BLOCK_FADE = 0.3  # the weight of the next block of days against a day's own
# Exports often fill in zeros for what was not collected. They count as silence where so many of an
# area's meters, with this share of its load, use nothing on one day, as they seldom do.
_MANY_ZEROED, _ZEROED_SHARE, _SELDOM = 3, 0.25, 0.1
_N_TALLIES = 8


@dataclass(frozen=True)
class AreaLoad:
    """The load of some areas. Arrays are (areas, dates) or (areas, dates, slots)."""

    kw: Floats  # import less export, silent meters included
    metered_kw: Floats  # the plain sum of the readings
    homes: Floats  # in service
    size: Floats  # of those homes together: their usual share of all homes' energy
    is_known: Mask  # enough of them reported to learn from the day

    @property
    def growth(self) -> Floats:
        """How many times larger the homes of the last date are than those of each date."""
        return np.nan_to_num(ratio(self.size[:, -1:], self.size), nan=1)

    def fleet(self) -> Fleet:
        """Return the forward flow, as the forecasts take it."""
        slot_kwh = self.kw.clip(0) * (24 / self.kw.shape[2])
        kwh = slot_kwh.sum(axis=2)
        growth = np.where(self.size > 0, -np.log(self.growth.clip(1e-9)), 0)
        return Fleet(
            kwh=np.where(self.is_known, kwh, np.nan),
            shape=slot_kwh / np.where(kwh > 0, kwh, 1)[..., None],
            homes=self.homes,
            growth=growth * (self.size[:, -1:] > 0),
            estimated_kwh=np.zeros_like(kwh),
        )


@dataclass(frozen=True)
class AreaLoads:
    """What every area's load is made from, to be taken a few areas at a time."""

    curves: GroupSums  # (2, dates, slots): the metered kW, then the silent meters' usual kW
    tallies: GroupSums  # (dates, tallies), as `of` unpacks them
    shape: Floats  # (dates, slots): each slot's share of the day, in all homes that have curves

    @classmethod
    def add_up(cls, days: DayTable, areas: Grouping, total: Fleet, shape: Floats) -> Self:
        """Go once through the day table. `total` is the load of all its homes."""
        size = len(areas.groups), len(days.dates)
        loads = cls(
            GroupSums(size[0], 2, size[1], days.slots_per_day), GroupSums(*size, _N_TALLIES), shape
        )
        level = np.nan_to_num(total.kwh[0] * np.exp(total.growth[0, -1] - total.growth[0]))
        work = partial(_add_up_bucket, areas, _service(days), days.dates, level)
        for present, curves, tallies in days.map(work, Phrase("areas.adding_up")):
            loads.curves.add(present, curves)
            loads.tallies.add(present, tallies)
        if (is_billed := days.meters["interval_minutes"].fill_null(0) > MINUTES_PER_DAY).any():
            position = np.where(is_billed, areas.position, OUTSIDE)
            loads._add_bills(days, replace(areas, position=position), level)
        return loads

    def _add_bills(self, days: DayTable, areas: Grouping, level: Floats) -> None:
        """Count the homes that have only bills as silent meters whose daily energy is known."""
        work = partial(_share_out_bills, areas, days.dates, level)
        for present, kwh in days.by_resolution["monthly"].map(work, Phrase("areas.adding_up")):
            curves = np.zeros((len(present), 2, len(level), days.slots_per_day))
            tallies = np.zeros((len(present), len(level), _N_TALLIES))
            curves[:, 1], tallies[..., -1] = kwh[..., None] / 24, kwh
            self.curves.add(present, curves)
            self.tallies.add(present, tallies)

    def of(self, areas: Indices) -> AreaLoad:
        """Return the load of the areas at these positions."""
        metered_kw, silent_kw = self.curves.of(areas).swapaxes(0, 1)
        tallies = np.moveaxis(self.tallies.of(areas), 2, 0)
        used, usual, zeroed, n_zeroed, reporting, homes, size, daily_kwh = tallies
        is_void = (n_zeroed >= _MANY_ZEROED) & (zeroed > _ZEROED_SHARE * usual)
        usual, reporting = usual - is_void * zeroed, reporting - is_void * n_zeroed
        # With few neighbours to go by, a silent meter keeps nearer to its usual share.
        prior = 3 * (usual / reporting.clip(1)) + 1e-9
        kw = metered_kw + silent_kw * ((used + prior) / (usual + prior))[..., None]
        for_zeros = np.nan_to_num(ratio(is_void * zeroed, usual * (reporting >= _MANY_ZEROED)))
        kw += metered_kw * for_zeros[..., None]
        if daily_kwh.any():
            kw = _with_shape_for_daily(kw, daily_kwh[..., None] / 24, self.shape)
        return AreaLoad(kw, metered_kw, homes, size, (reporting > 0) & (2 * reporting >= homes))


def _with_shape_for_daily(kw: Floats, flat_kw: Floats, shape: Floats) -> Floats:
    """Give the load of meters that keep no curve, which lies flat, the others' shape.

    The more of an area's load that is, the more the `shape` of all areas counts beside its own.
    """
    others_kw = (kw - flat_kw).clip(0) + flat_kw * shape * shape.shape[1] + 1e-6
    return kw + flat_kw * (others_kw / others_kw.mean(axis=2, keepdims=True) - 1)


def _share_out_bills(
    areas: Grouping, dates: Dates, level: Floats, days: Days
) -> tuple[Indices, Floats]:
    """Return a bucket's areas and their kWh on each date, which follows `level` within a bill."""
    assert days.period_start is not None
    (present, area), day = areas.present_in(days), (days.date - dates[0]).astype(np.intp)
    rows = days.usable & (day >= 0) & (day < len(dates)) & (area[days.meter] != OUTSIDE)
    weight = np.where(rows, level[day.clip(0, len(dates) - 1)], 0)
    is_new = (np.diff(days.meter) != 0) | (np.diff(days.period_start).astype(int) != 0)
    bill = np.r_[0, is_new.cumsum()]
    mean = ratio(np.bincount(bill, weight), np.bincount(bill, weight > 0))[bill]
    kwh = days.daily_kwh * np.nan_to_num(ratio(weight, mean))
    cells, n_cells = area[days.meter] * len(dates) + day, len(present) * len(dates)
    return present, sum_by_group(kwh, cells, n_cells, rows).reshape(len(present), len(dates))


def net_kw(days: Days, rows: Indices | slice = slice(None)) -> Floats:
    """Return some rows' import less their export in kW; NaN where it is missing or implausible."""
    kwh = days.without_repeated_hour(days.known_kwh)[rows]
    if days.export_kwh is not None:
        kwh = kwh - np.fmax(days.export_kwh[rows], 0)
    return np.where(days.is_known[rows], kwh * (kwh.shape[1] / 24), np.nan)


def _service(days: DayTable) -> Indices:
    """Return each meter's first and last date in service, as positions, and its interval.

    A meter that is silent at either end of the data is taken to be there all the same, unless it
    starts late, has closed, or has a successor or a forerunner.
    """
    first, last = (
        (pl.col(n) - days.first_date.item()).dt.total_days() for n in ("first_date", "last_date")
    )
    handovers = last.filter("handed_over").implode()
    succeeds = first.is_in(handovers) | (first - 1).is_in(handovers)
    has_left = pl.col("handed_over") | (pl.col("status") == Status.CLOSED)
    ends = days.meters.select(
        first=pl.when((first >= SILENT_DAYS) | succeeds).then(first).otherwise(0),
        last=pl.when(has_left).then(last).otherwise(len(days.dates) - 1),
        minutes="interval_minutes",
    )
    return ends.fill_null(-1).to_numpy()


def _add_up_bucket(
    areas: Grouping, service: Indices, dates: Dates, level: Floats, days: Days
) -> tuple[Indices, Floats, Floats]:
    """Return the bucket's areas, their curves and their tallies.

    `level` is all homes' kWh on each date, or zero where that is unknown.
    """
    (present, area), n_dates = areas.present_in(days), len(dates)
    day, kw = (days.date - dates[0]).astype(np.intp), net_kw(days)
    first, last, minutes = service[np.searchsorted(areas.ids, days.ids)].T[..., None]
    serves = (np.arange(n_dates) >= first) & (np.arange(n_dates) <= last)
    shares = _usual_shares(days, day, kw, level)
    row = np.full(serves.shape, -1)
    row[days.meter, day] = np.arange(len(day))
    meter, date = np.nonzero(serves & ~((row >= 0) & days.usable[row]))
    is_missing = np.isnan(kw[row[meter, date]]) | (row[meter, date] < 0)[:, None]
    silent_kw = shares[meter, date // _BLOCK_DAYS, :-1] * level[date, None] * is_missing
    parts = np.vstack([np.nan_to_num(kw, copy=False), silent_kw])
    own = np.r_[area[days.meter], area[meter]]
    cells = 2 * n_dates * own + np.r_[day, n_dates + date]
    curves = sum_by_group(parts, cells, 2 * n_dates * len(present), own != OUTSIDE)
    tallies = _meter_tallies(days, row, serves, shares[..., -1], level)
    tallies.append(tallies[0] * (minutes >= MINUTES_PER_DAY))
    sums = [sum_by_group(each, area, len(present), area != OUTSIDE) for each in tallies]
    return present, curves.reshape(len(present), 2, n_dates, kw.shape[1]), np.stack(sums, axis=2)


def _usual_shares(days: Days, day: Indices, kw: Floats, level: Floats) -> Floats:
    """Return (meters, blocks, slots + 1): each slot's kW, then the day's kWh, over `level`."""
    n_meters, n_blocks = len(days.ids), len(level) // _BLOCK_DAYS + 1
    cells, rows = days.meter * n_blocks + day // _BLOCK_DAYS, days.usable & (level[day] > 0)
    apart = np.abs(np.subtract.outer(np.arange(n_blocks), np.arange(n_blocks)))
    own, everyones = (
        _BLOCK_FADE**apart
        @ sum_by_group(each, cells, n_meters * n_blocks, rows).reshape(n_meters, n_blocks, -1)
        for each in (np.c_[kw, days.daily_kwh], level[day, None])
    )
    return np.nan_to_num(ratio(own, everyones))


def _meter_tallies(
    days: Days, row: Indices, serves: Mask, shares: Floats, level: Floats
) -> list[np.ndarray]:
    """Return all but the last of the tallies, each as (meters, dates)."""
    reports = (row >= 0) & days.usable[row] & (level > 0)
    used = np.where(reports, days.daily_kwh[row], 0)
    usual = reports * shares[:, np.arange(len(level)) // _BLOCK_DAYS] * level
    is_zero = reports & (used == 0)
    zeroed = is_zero & (is_zero.sum(axis=1) < _SELDOM * reports.sum(axis=1))[:, None]
    size = np.nan_to_num(ratio(used.sum(axis=1), reports @ level))[:, None]
    return [used, usual, usual * zeroed, zeroed, reports, serves, size * serves]
