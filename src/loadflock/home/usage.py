"""A home's days, months, mean days and faults, beside those of its peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask, ratio
from loadflock.home.results import MeanDay
from loadflock.meters.calendar import SEASONS, Calendar, Dates
from loadflock.meters.days import DayFlag, Days, sum_by_group
from loadflock.meters.measured import RATE
from loadflock.segments.privacy import is_reportable

# What can be wrong with a day. One that has several faults is given the first.
FAULTS = ("missing", "abnormal", "incomplete", "estimated", "filled")
_LEAST_DAYS = 5  # for a mean day of their own


@dataclass(frozen=True)
class Use:
    """One home's readings, and those of the homes that it is compared with."""

    own: Days
    dates: Dates  # every day that is looked at
    others: Days
    is_peer: Mask  # of each of the others' meters
    calendar: Calendar

    @cached_property
    def _peer_rows(self) -> Mask:
        others = self.others
        is_in_time = (others.date >= self.dates[0]) & (others.date <= self.dates[-1])
        return self.is_peer[others.meter] & others.usable & is_in_time

    def _by_date(self, values: np.ndarray) -> Floats:
        """Lay the home's rows out by date, with NaN on a day that has none."""
        laid = np.full((len(self.dates), *values.shape[1:]), np.nan)
        laid[np.searchsorted(self.dates, self.own.date)] = values
        return laid

    @cached_property
    def days(self) -> pl.DataFrame:
        """A row for each date. An abnormal day has no energy, as in every other job."""
        own = self.own
        is_known = own.is_known.any(axis=1)
        columns = {"kwh": own.known_kwh.sum(axis=1)}
        if own.export_kwh is not None:
            columns["export_kwh"] = np.nansum(own.export_kwh, axis=1)
        if (slots := own.import_kwh.shape[1]) > 1:
            columns["peak_kw"] = own.without_repeated_hour(own.known_kwh).max(axis=1) * slots / 24
        if own.rate_kwh is not None:
            columns |= {
                RATE + rate: kwh for rate, kwh in zip(own.rates, own.rate_kwh.T, strict=True)
            }
        laid = {name: self._by_date(np.where(is_known, v, np.nan)) for name, v in columns.items()}
        frame = pl.DataFrame({"date": self.dates, **laid, "segment_kwh": self._peers_by_date()})
        return frame.fill_nan(None).with_columns(pl.col(pl.Float64).round(6), fault=self._faults())

    def _peers_by_date(self) -> Floats:
        others, rows = self.others, self._peer_rows
        day = (others.date - self.dates[0]).astype(np.intp)
        counts = np.bincount(day[rows], minlength=len(self.dates))
        means = ratio(sum_by_group(others.daily_kwh, day, len(self.dates), rows), counts)
        return np.where(is_reportable(counts), means, np.nan)

    def _faults(self) -> pl.Series:
        own = self.own
        holds = [
            np.isnan(own.import_kwh).all(axis=1),
            own.flags & DayFlag.ABNORMAL.value != 0,
            np.isnan(own.daily_kwh),
            own.flags & DayFlag.ESTIMATED.value != 0,
            own.flags & DayFlag.FILLED.value != 0,
        ]
        places = np.nan_to_num(self._by_date(np.select(holds, range(len(FAULTS)), len(FAULTS))))
        return pl.Series([*FAULTS, None]).gather(places.astype(int))

    def faults(self) -> pl.DataFrame:
        """Return a row for each stretch of days with the same fault."""
        stretches = self.days.group_by(run=pl.col("fault").rle_id(), maintain_order=True).agg(
            pl.col("fault").first(),
            first_date=pl.col("date").min(),
            last_date=pl.col("date").max(),
            days=pl.len().cast(pl.Int64),
        )
        return stretches.drop("run").drop_nulls("fault")

    def months(self) -> pl.DataFrame:
        """Return a row for each month. The peers' energy is over the days that the home has."""
        is_known, peers = pl.col("kwh").is_not_null(), pl.col("segment_kwh")
        figures = {
            name: pl.col(name).max() if name == "peak_kw" else pl.col(name).sum()
            for name in self.days.columns[1:-2]
        }
        months = self.days.group_by(month=pl.col("date").dt.strftime("%Y-%m"), maintain_order=True)
        return months.agg(
            days=is_known.sum().cast(pl.Int64),
            **{
                name: pl.when(pl.col(name).count() > 0).then(each) for name, each in figures.items()
            },
            segment_kwh=peers.filter(is_known).mean() * is_known.sum(),
        ).with_columns(pl.col(pl.Float64).round(6))

    def load_kw(self) -> Floats | None:
        """Return (dates, slots) of power, for interval data."""
        own, slots = self.own, self.own.import_kwh.shape[1]
        kwh = np.where(own.is_known, own.without_repeated_hour(own.known_kwh), np.nan)
        return self._by_date(kwh) * slots / 24 if slots > 1 else None

    def mean_days(self) -> Iterator[MeanDay]:
        """Yield the mean day of all dates, of each type of day and, if several, of each season."""
        if self.own.import_kwh.shape[1] == 1:
            return
        is_working, season = (
            self.calendar.is_working_day(self.dates),
            self.calendar.seasons(self.dates),
        )
        kinds = {"all": np.ones(len(self.dates), bool), "working": is_working, "rest": ~is_working}
        if len(set(season)) > 1:
            kinds |= {name: season == place for place, name in enumerate(SEASONS)}
        for name, is_picked in kinds.items():
            rows = self.own.usable & np.isin(self.own.date, self.dates[is_picked])
            if rows.sum() >= (1 if name == "all" else _LEAST_DAYS):
                yield self._mean_day(name, rows)

    def _mean_day(self, name: str, rows: Mask) -> MeanDay:
        own, others, export = self.own, self.others, self.own.export_kwh
        home_kw = _mean_kw(own, own.import_kwh, rows)[0]
        export_kw = None if export is None else _mean_kw(own, np.nan_to_num(export), rows)[0]
        peers_kw = _mean_kw(
            others, others.import_kwh, self._peer_rows & np.isin(others.date, own.date[rows])
        )
        peers_kw = peers_kw[~np.isnan(peers_kw[:, 0])]
        if not is_reportable(len(peers_kw)) or peers_kw.shape[1] == 1:
            return MeanDay(name, home_kw, export_kw, None)
        low, high = np.percentile(peers_kw, [10, 90], axis=0)
        return MeanDay(name, home_kw, export_kw, np.array([low, peers_kw.mean(axis=0), high]))


def _mean_kw(days: Days, kwh: Floats, rows: Mask) -> Floats:
    return days.mean_by_meter(days.without_repeated_hour(kwh), rows) * kwh.shape[1] / 24
