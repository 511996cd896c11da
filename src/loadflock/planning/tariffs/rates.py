"""A tariff laid over the dates and slots of some data, and how load might respond to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, ratio
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import Calendar, Dates, month_of_year, weekday
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.tariffs.tariff import Tariff, Tiers


@dataclass(frozen=True)
class DayPatterns:
    """A value for every date and slot, held as the few distinct days that occur."""

    patterns: Floats  # (patterns, slots)
    of_date: Indices  # (dates,)

    @classmethod
    def of(cls, by_date: Floats) -> Self:
        patterns, of_date = np.unique(by_date, axis=0, return_inverse=True)
        return cls(patterns, of_date.ravel())

    @property
    def by_date(self) -> Floats:
        return self.patterns[self.of_date]

    def dot(self, kwh: Floats, day: Indices) -> Floats:
        """Return each row of `kwh` times its date's pattern, summed."""
        return (kwh @ self.patterns.T)[np.arange(len(day)), self.of_date[day]]


@dataclass(frozen=True)
class BillingPeriods:
    """Calendar months, or years that begin in `start_month`."""

    of_date: Indices
    starts: Dates
    days: Floats

    @classmethod
    def of(cls, dates: Dates, months: int = 1, start_month: int = 1) -> Self:
        serial = (dates.astype("datetime64[M]").astype(np.int64) - (start_month - 1)) // months
        edges = np.arange(serial[0], serial[-1] + 2) * months + start_month - 1
        starts = edges.astype("datetime64[M]").astype("datetime64[D]")
        return cls(serial - serial[0], starts[:-1], np.diff(starts).astype(np.float64))


@dataclass(frozen=True)
class DemandRate:
    price_per_kw: float
    counted: DayPatterns  # 1 in the demand intervals that can set the peak, else 0


@dataclass(frozen=True)
class Rates:
    """One tariff's prices for each date and slot."""

    tariff: Tariff
    prices: DayPatterns
    export_credits: DayPatterns
    demand: tuple[DemandRate, ...]
    months: BillingPeriods
    tier_periods: BillingPeriods
    tier_limits_kwh: Floats  # (tier periods, limits)
    needs_intervals: bool
    has_hours: bool  # a price or a demand charge depends on the time of day
    splits_intervals: bool  # a price changes within one of the data's intervals

    @classmethod
    def of(cls, tariff: Tariff, dates: Dates, slots: int, country: str | None = None) -> Self:
        kinds = _day_kinds(dates, Calendar(country=tariff.country or country))
        prices, credits = tariff.minute_prices(), tariff.minute_prices(export=True)
        minutes = np.vstack([prices, credits])
        charged = [charge.applies(tariff.seasons) for charge in tariff.demand]
        has_hours = bool(np.ptp(np.vstack([minutes, *charged]), axis=1).any())
        needs_intervals = has_hours or bool(tariff.demand)
        if needs_intervals and slots == 1:
            why = "demand_needs_intervals" if tariff.demand else "hours_need_intervals"
            raise InputError(Phrase(f"tariff.{why}", name=tariff.label()))

        def lay(by_minute: np.ndarray, n_slots: int) -> Floats:
            return by_minute.reshape(len(by_minute), n_slots, -1).mean(axis=2)[kinds]

        demand = []
        for charge, applies in zip(tariff.demand, charged, strict=True):
            intervals = int(np.gcd(slots, MINUTES_PER_DAY // charge.interval_minutes))
            counted = lay(applies, intervals) >= 0.5
            demand.append(DemandRate(charge.price_per_kw, DayPatterns.of(counted.astype(float))))
        periods = _tier_periods(tariff.tiers, dates)
        return cls(
            tariff,
            DayPatterns.of(lay(prices, slots)),
            DayPatterns.of(lay(credits, slots)),
            tuple(demand),
            BillingPeriods.of(dates),
            periods,
            _tier_limits_kwh(tariff, periods),
            needs_intervals,
            has_hours,
            bool(np.ptp(minutes.reshape(len(minutes), slots, -1), axis=2).any()),
        )

    @property
    def first_tier_prices(self) -> Floats:
        """(dates, slots): the whole price of a kWh in the lowest tier."""
        return self.prices.by_date + (self.tariff.tiers.rates[0] if self.tariff.tiers else 0)


def _tier_periods(tiers: Tiers | None, dates: Dates) -> BillingPeriods:
    if tiers and tiers.period == "year":
        return BillingPeriods.of(dates, 12, tiers.start_month)
    return BillingPeriods.of(dates)


def _tier_limits_kwh(tariff: Tariff, periods: BillingPeriods) -> Floats:
    limits = np.tile(tariff.tiers.limits_kwh if tariff.tiers else (), (len(periods.starts), 1))
    for season, own in tariff.tiers.season_limits_kwh.items() if tariff.tiers else ():
        limits[np.isin(month_of_year(periods.starts), tariff.seasons[season])] = own
    return limits


# Without a floor, a free hour would draw the whole day's load at any elasticity.
_LOWEST_PRICE_SHARE = 0.05


def price_response(current: Rates, proposed: Rates, elasticity: float) -> DayPatterns | None:
    """Return the factor on each slot's load, before the day is scaled back to its total.

    It follows from a constant elasticity of substitution between a day's hours.
    None where the proposal makes no hour dearer than it makes the others.
    """
    change = _relative_prices(proposed) / _relative_prices(current)
    if elasticity == 0 or np.allclose(change, change[:, :1]):
        return None
    return DayPatterns.of(change**-elasticity)


def _relative_prices(rates: Rates) -> np.ndarray:
    prices = rates.first_tier_prices
    dearest = prices.max(axis=1, keepdims=True)
    return np.maximum(np.nan_to_num(ratio(prices, dearest), nan=1), _LOWEST_PRICE_SHARE)


def _day_kinds(dates: Dates, calendar: Calendar) -> Indices:
    """Return each date's index into the tariff's `DAY_KINDS`."""
    rest = ~calendar.is_working_day(dates)
    return (month_of_year(dates) - 1) * 4 + (weekday(dates) >= 5) * 2 + rest
