"""A tariff laid over the dates and slots of some data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import Calendar, Dates, month_of_year, weekday
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.tariffs.dated import lay_dated_prices
from loadflock.planning.tariffs.tariff import Tariff, Tiers

# With no more than these, multiplying by all of them is quicker than picking one for each row.
_FEW_PATTERNS = 16


@dataclass(frozen=True)
class DayPatterns:
    """A value for every date and slot, held as the few distinct days that occur."""

    patterns: Floats  # (patterns, slots)
    of_date: Indices  # (dates,)

    @classmethod
    def of(cls, by_date: Floats) -> Self:
        seen: dict[bytes, int] = {}
        of_date = np.array([seen.setdefault(day.tobytes(), len(seen)) for day in by_date])
        return cls(by_date[np.unique(of_date, return_index=True)[1]], of_date)

    @property
    def by_date(self) -> Floats:
        return self.patterns[self.of_date]

    def dot(self, kwh: Floats, day: Indices) -> Floats:
        """Return each row of `kwh` times its date's pattern, summed."""
        return dot_rows(kwh, self.patterns, self.of_date[day])


def dot_rows(kwh: Floats, patterns: Floats, which: Indices) -> Floats:
    """Return each row of `kwh` times the pattern that `which` names for it, summed."""
    if len(patterns) > _FEW_PATTERNS:
        return np.einsum("rs,rs->r", kwh, patterns[which])
    return np.take_along_axis(kwh @ patterns.T, which[:, None], axis=1)[:, 0]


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

    def cut_at(self, day: int) -> Self:
        """Return these periods with one cut in two before `day`. Both keep its start and length."""
        own = self.of_date[day]
        of_date = self.of_date + (np.arange(len(self.of_date)) >= day)
        kept = np.insert(np.arange(len(self.days)), own, own)
        return type(self)(of_date, self.starts[kept], self.days[kept])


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
        kinds = day_kinds(tariff, dates, country)
        prices = minute_prices(tariff, dates, kinds)
        credits = DayPatterns(tariff.minute_prices(export=True), kinds)
        minutes = np.vstack([prices.patterns, credits.patterns])
        charged = [charge.applies(tariff.seasons) for charge in tariff.demand]
        has_hours = bool(np.ptp(np.vstack([minutes, *charged]), axis=1).any())
        demand = []
        for charge, applies in zip(tariff.demand, charged, strict=True):
            intervals = int(np.gcd(slots, MINUTES_PER_DAY // charge.interval_minutes))
            counted = _by_slot(DayPatterns(applies.astype(float), kinds), intervals) >= 0.5
            demand.append(DemandRate(charge.price_per_kw, DayPatterns.of(counted.astype(float))))
        periods = _tier_periods(tariff.tiers, dates)
        return cls(
            tariff,
            DayPatterns.of(_by_slot(prices, slots)),
            DayPatterns.of(_by_slot(credits, slots)),
            tuple(demand),
            BillingPeriods.of(dates),
            periods,
            _tier_limits_kwh(tariff, periods),
            has_hours or bool(tariff.demand),
            has_hours,
            bool(np.ptp(minutes.reshape(len(minutes), slots, -1), axis=2).any()),
        )

    @property
    def first_tier_prices(self) -> Floats:
        """(dates, slots): the whole price of a kWh in the lowest tier."""
        return self.prices.by_date + (self.tariff.tiers.rates[0] if self.tariff.tiers else 0)


def _by_slot(by_minute: DayPatterns, slots: int) -> Floats:
    """Return (dates, slots) of means."""
    patterns = by_minute.patterns
    return patterns.reshape(len(patterns), slots, -1).mean(axis=2)[by_minute.of_date]


def minute_prices(tariff: Tariff, dates: Dates, kinds: Indices) -> DayPatterns:
    """Return a kWh's price in each minute. A dated price stands for the first tier's."""
    usual = DayPatterns(tariff.minute_prices(), kinds)
    if not tariff.dated_prices:
        return usual
    prices = lay_dated_prices(tariff.dated_prices, dates)
    if tariff.has_only_dated_prices and np.isnan(prices).any():
        gap = dates[0] + np.timedelta64(np.isnan(prices).argmax(), "m")
        raise InputError(Phrase("tariff.unpriced", name=tariff.label(), time=gap.item()))
    if np.isnan(prices).all():
        return usual
    prices -= tariff.tiers.prices[0] if tariff.tiers and tariff.tiers.prices else 0
    return DayPatterns.of(np.where(np.isnan(prices), usual.by_date, prices))


def _tier_periods(tiers: Tiers | None, dates: Dates) -> BillingPeriods:
    if tiers and tiers.period == "year":
        return BillingPeriods.of(dates, 12, tiers.start_month)
    return BillingPeriods.of(dates)


def _tier_limits_kwh(tariff: Tariff, periods: BillingPeriods) -> Floats:
    limits = np.tile(tariff.tiers.limits_kwh if tariff.tiers else (), (len(periods.starts), 1))
    for season, own in tariff.tiers.season_limits_kwh.items() if tariff.tiers else ():
        limits[np.isin(month_of_year(periods.starts), tariff.seasons[season])] = own
    return limits


def day_kinds(tariff: Tariff, dates: Dates, country: str | None) -> Indices:
    """Return each date's index into the tariff's `DAY_KINDS`."""
    rest = ~Calendar(country=tariff.country or country).is_working_day(dates)
    return (month_of_year(dates) - 1) * 4 + (weekday(dates) >= 5) * 2 + rest
