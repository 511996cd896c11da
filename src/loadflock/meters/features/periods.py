"""The settings of features, and days gathered into the periods that features are measured on."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator
from scipy.sparse import coo_array

from loadflock.arrays import Floats, Mask, ratio, row_shares
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import (
    Calendar,
    Dates,
    Window,
    month_means,
    month_of_year,
    window_weights,
)
from loadflock.meters.days import MINUTES_PER_DAY, Days, Resolution, sum_by_group


class FeatureSettings(Calendar):
    """The table [features] of a settings file."""

    # Sets or single features. None takes `basic`, or `daily` where the data has no intervals.
    features: tuple[str, ...] | None = None
    peak_window: Window = "08:00-20:00"
    valley_window: Window = "23:00-07:00"
    # The monthly kWh above which tier 2 and tier 3 begin.
    tier_limits_kwh: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(200.0, 400.0), min_length=1
    )
    hot_above_c: float = Field(default=22.0, ge=-20, le=50)
    cold_below_c: float = Field(default=15.0, ge=-20, le=50)
    # Slots in `shape`. None takes the data's own, up to 96.
    shape_slots: int | None = Field(default=None, ge=2, le=288)

    @field_validator("features", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        if isinstance(names, str):
            names = re.findall(r"[^\s,，]+", names)
        if isinstance(names, list | tuple):
            if not names:
                raise InputError(Phrase("features.none_named"))
            return tuple(str(name).strip().lower().replace("-", "_") for name in names)
        return names

    @field_validator("tier_limits_kwh")
    @classmethod
    def _rising(cls, limits: tuple[float, ...]) -> tuple[float, ...]:
        if list(limits) != sorted(set(limits)):
            raise InputError(Phrase("features.limits_not_rising"))
        return limits

    @field_validator("shape_slots")
    @classmethod
    def _whole_minutes(cls, slots: int | None) -> int | None:
        if slots and 1440 % slots:
            raise InputError(Phrase("features.odd_slots"))
        return slots


@dataclass(frozen=True)
class DateFeatures:
    """What is known of each date, worked out once so that rows need only look it up."""

    dates: Dates  # consecutive
    day_type: NDArray[np.int8]
    season: NDArray[np.int8]
    month_of_year: NDArray[np.int64]  # from 0
    month: NDArray[np.int64]  # counted from the first
    temperature_c: Floats  # NaN where unknown

    @classmethod
    def of(cls, dates: Dates, settings: FeatureSettings, temperature_c: Floats) -> "DateFeatures":
        months = dates.astype("datetime64[M]").astype(np.int64)
        types, seasons = settings.day_types(dates), settings.seasons(dates)
        months_of_year = month_of_year(dates) - 1
        return cls(dates, types, seasons, months_of_year, months - months[0], temperature_c)

    def positions(self, dates: Dates) -> NDArray[np.int64]:
        return (dates - self.dates[0]).view(np.int64)

    @cached_property
    def month_lengths(self) -> NDArray[np.int64]:
        starts = self.dates[0].astype("datetime64[M]") + np.arange(self.month[-1] + 2)
        return np.diff(starts.astype("datetime64[D]")).astype(np.int64)


def rebin(kwh: Floats, slots: int) -> Floats:
    """Spread the same days' energy over another number of slots."""
    if kwh.shape[1] == slots:
        return kwh
    minutes = np.arange(MINUTES_PER_DAY)
    old, new = (minutes // (MINUTES_PER_DAY // count) for count in (kwh.shape[1], slots))
    shares = np.zeros((kwh.shape[1], slots))
    np.add.at(shares, (old, new), 1)
    return kwh @ (shares / (MINUTES_PER_DAY // kwh.shape[1]))


@dataclass(frozen=True)
class DegreeSums:
    """Each period's days that have a temperature. Hot degrees come first, then cold ones."""

    n_days: Floats
    n_beyond: Floats  # (2, periods) days with any such degrees
    covariance: Floats  # (2, 3, periods) of those degrees with both kinds, and with daily kWh


@dataclass(frozen=True)
class Periods:
    """Some complete days of a bucket. A period is usually a home, or else part of a home's days."""

    days: Days
    picked: Mask  # (rows of `days`,)
    period_of_row: NDArray[Any]  # (rows of `days`,)
    count: int
    date_features: DateFeatures
    settings: FeatureSettings
    thinned: bool = False  # every other week is left out on purpose
    resolution: Resolution = "intervals"  # "monthly" days are even shares of bills

    # These hold a value for each picked day.

    @cached_property
    def period(self) -> NDArray[np.intp]:
        return self.period_of_row[self.picked].astype(np.intp)

    @cached_property
    def kwh(self) -> Floats:
        return self.days.daily_kwh[self.picked]

    @cached_property
    def day(self) -> NDArray[np.int64]:
        """The position among the dates."""
        return self.date_features.positions(self.days.date[self.picked])

    @cached_property
    def month(self) -> NDArray[np.int64]:
        """An index into a flattened (periods, months) table."""
        return (
            self.period * len(self.date_features.month_lengths) + self.date_features.month[self.day]
        )

    @cached_property
    def hourly_kw(self) -> Floats:
        """(24, days). Hourly means give the same extremes whatever the meter's interval."""
        return np.ascontiguousarray(rebin(self.days.import_kwh[self.picked], 24).T)

    # These hold a value for each period.

    def total(self, values: NDArray[Any] | None) -> Floats:
        return np.bincount(self.period, values, self.count).astype(np.float64)

    def mean(self, values: Floats, where: Mask | None = None, min_days: int = 1) -> Floats:
        if where is None:
            return ratio(self.total(values), self.n_days)
        n_days = self.total(where)
        return ratio(self.total(np.where(where, values, 0)), n_days * (n_days >= min_days))

    def by_month(self, values: NDArray[Any] | None) -> Floats:
        """Total the days' values as (periods, months). None counts the days."""
        n_months = len(self.date_features.month_lengths)
        totals = np.bincount(self.month, values, self.count * n_months)
        return totals.astype(np.float64).reshape(-1, n_months)

    @cached_property
    def n_days(self) -> Floats:
        return self.total(None)

    @cached_property
    def mean_kwh(self) -> Floats:
        return self.mean(self.kwh)

    @cached_property
    def day_shares(self) -> Floats:
        """(periods, slots): each slot's share of the energy."""
        totals = sum_by_group(self.days.import_kwh, self.period_of_row, self.count, self.picked)
        return row_shares(totals)

    @cached_property
    def degree_sums(self) -> DegreeSums:
        """What both slopes against the weather are made of."""
        temperature_c, settings = self.date_features.temperature_c, self.settings
        hot = np.fmax(temperature_c - settings.hot_above_c, 0)
        cold = np.fmax(settings.cold_below_c - temperature_c, 0)
        if self.resolution == "monthly":  # a bill answers to the whole month's degrees
            hot, cold = (month_means(self.date_features.dates, each) for each in (hot, cold))
        terms = np.c_[
            ~np.isnan(temperature_c), hot, cold, hot > 0, cold > 0, hot**2, hot * cold, cold**2
        ]
        places, shape = (self.period, self.day), (self.count, len(terms))
        sums = (coo_array((np.ones(len(self.day)), places), shape) @ terms).T
        with_kwh = (coo_array((self.kwh, places), shape) @ terms[:, :3]).T
        means = ratio(np.array([sums[1], sums[2], with_kwh[0]]), sums[0])
        products = np.array([[sums[5], sums[6], with_kwh[1]], [sums[6], sums[7], with_kwh[2]]])
        return DegreeSums(sums[0], sums[3:5], ratio(products, sums[0]) - means[:2, None] * means)

    @cached_property
    def rate_shares(self) -> Floats:
        """(2, periods): the shares of energy in the peak registers and in the valley ones.

        A day register is the peak one in a home that has no other. A share of nothing or of
        everything is unknown: the meter does not use that register.
        """
        by_rate = self.days.rate_periods_kwh[:, self.picked]
        known = ~np.isnan(by_rate[0])
        peak, day, valley = (self.mean(each, known) for each in by_rate)
        shares = ratio(
            np.array([np.where(peak > 0, peak, day), valley]), self.mean(self.kwh, known)
        )
        return np.where((shares > 0) & (shares < 0.999), shares, np.nan)

    def window_share(self, window: str) -> Floats:
        # Not a matrix product: its last bits would depend on which homes share the bucket.
        return (self.day_shares * window_weights(window, self.day_shares.shape[1])).sum(axis=1)
