"""Each home's bill, from its own readings, in one pass over the day table.

A bill covers the time that has readings. Where that is part of a month or year, the tier limits
and the fixed and demand charges shrink in proportion, and no energy is invented for the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, ratio
from loadflock.language import Phrase
from loadflock.meters.days import Days, DayTable, sum_by_group
from loadflock.planning.tariffs.rates import BillingPeriods, DayPatterns, DemandRate, Rates

PARTS = ("energy", "fixed", "demand", "export")


@dataclass(frozen=True)
class Usage:
    """A bucket's billable energy: zero wherever it is unknown or implausible."""

    days: Days
    day: Indices  # (rows,) counted from the first date of the data
    kwh: Floats  # (rows, slots)
    covered: Floats  # (rows,) the share of the day that is billed

    @classmethod
    def of(cls, days: Days, first_date: np.datetime64) -> Self:
        day = (days.date - first_date).astype(np.intp)
        return cls(days, day, days.known_kwh, days.is_known.mean(axis=1))

    @cached_property
    def daily_kwh(self) -> Floats:
        return self.kwh @ np.ones(self.kwh.shape[1])

    @cached_property
    def export_kwh(self) -> Floats | None:
        export = self.days.export_kwh
        if export is None:
            return None
        return np.where(np.isnan(export) | (self.covered == 0)[:, None], 0, export)

    def by_meter(self, values: Floats) -> Floats:
        return np.bincount(self.days.meter, values, len(self.days.ids)).astype(np.float64)

    def cells(self, periods: BillingPeriods) -> Indices:
        """Return each row's index into a flattened (meters, periods) table."""
        return self.days.meter.astype(np.intp) * len(periods.days) + periods.of_date[self.day]

    def by_period(self, values: Floats, periods: BillingPeriods) -> Floats:
        size = len(self.days.ids) * len(periods.days)
        sums = np.bincount(self.cells(periods), values, size)
        return sums.astype(np.float64).reshape(-1, len(periods.days))

    def share_of(self, periods: BillingPeriods) -> Floats:
        """Return how much of each period is billed, as (meters, periods)."""
        return self.by_period(self.covered, periods) / periods.days

    def shifted(self, response: DayPatterns) -> Self:
        """Spread each day's energy anew, in proportion to its slots times `response`."""
        kwh = response.patterns[response.of_date[self.day]]
        kwh *= self.kwh
        total = kwh @ np.ones(kwh.shape[1])
        kwh *= np.nan_to_num(ratio(self.daily_kwh, total))[:, None]
        return replace(self, kwh=kwh)


def bill(usage: Usage, rates: Rates) -> Floats:
    """Bill a bucket as (meters, PARTS). The export credit is negative, so the parts add up."""
    tariff, months = rates.tariff, usage.share_of(rates.months)
    energy = usage.by_meter(rates.prices.dot(usage.kwh, usage.day)) + _tier_charges(usage, rates)
    fixed = tariff.daily_charge * usage.by_meter(usage.covered)
    fixed += tariff.monthly_charge * months.sum(axis=1)
    demand, credit = np.zeros((2, len(energy)))
    for rate in rates.demand:
        demand += rate.price_per_kw * (_peak_kw(usage, rate, rates.months) * months).sum(axis=1)
    if usage.export_kwh is not None:
        credit -= usage.by_meter(rates.export_credits.dot(usage.export_kwh, usage.day))
    return np.column_stack([energy, fixed, demand, credit])


def _tier_charges(usage: Usage, rates: Rates) -> Floats | float:
    if not rates.tariff.tiers:
        return 0.0
    prices = np.array(rates.tariff.tiers.rates)
    kwh = usage.by_period(usage.daily_kwh, rates.tier_periods)
    limits_kwh = rates.tier_limits_kwh
    if rates.tariff.tiers.prorate:
        limits_kwh = usage.share_of(rates.tier_periods)[..., None] * limits_kwh
    above_kwh = np.maximum(kwh[..., None] - limits_kwh, 0)
    return (kwh * prices[0] + above_kwh @ np.diff(prices)).sum(axis=1)


def _peak_kw(usage: Usage, rate: DemandRate, months: BillingPeriods) -> Floats:
    """Return the highest mean power in a demand interval, as (meters, months)."""
    intervals = rate.counted.patterns.shape[1]
    step = usage.kwh.shape[1] // intervals
    kwh = rate.counted.patterns[rate.counted.of_date[usage.day]]
    load = usage.days.without_repeated_hour(usage.kwh)
    kwh *= sum((load[:, part::step] for part in range(1, step)), start=load[:, ::step])
    peak_kwh = np.zeros(len(usage.days.ids) * len(months.days))
    np.maximum.at(peak_kwh, usage.cells(months), kwh.max(axis=1))
    return peak_kwh.reshape(-1, len(months.days)) * intervals / 24


# A tariff, and how homes respond to it.
Scenario = tuple[Rates, DayPatterns | None]


@dataclass(frozen=True)
class Ledger:
    """Some homes' bills under each scenario."""

    ids: NDArray[np.object_]
    totals: Floats  # (homes, 4): kWh, export kWh, days billed and months billed
    parts: Floats  # (homes, scenarios, PARTS)
    load_kwh: Floats  # (scenarios, dates, slots) of all homes together


def bill_everyone(days: DayTable, scenarios: Sequence[Scenario]) -> Ledger:
    """Bill the homes, in the order of `days.meters`. The first scenario must have no response."""
    ids = days.meters["id"].to_numpy()
    totals, parts = np.zeros((len(ids), 4)), np.zeros((len(ids), len(scenarios), len(PARTS)))
    load_kwh = np.zeros(1)
    for bucket in days.map(
        partial(_bill_bucket, days.first_date, scenarios), Phrase("tariff.billing")
    ):
        homes = np.searchsorted(ids, bucket.ids)
        totals[homes], parts[homes] = bucket.totals, bucket.parts
        load_kwh = load_kwh + bucket.load_kwh
    return Ledger(ids, totals, parts, load_kwh)


def _bill_bucket(first_date: np.datetime64, scenarios: Sequence[Scenario], days: Days) -> Ledger:
    usage, months = Usage.of(days, first_date), scenarios[0][0].months

    def load_kwh(of: Usage) -> Floats:
        kwh = days.without_repeated_hour(of.kwh)
        return sum_by_group(kwh, of.day, len(months.of_date), of.covered > 0)

    unchanged_kwh = load_kwh(usage)
    parts, loads = [], []
    for rates, response in scenarios:
        own = usage.shifted(response) if response else usage
        parts.append(bill(own, rates))
        loads.append(load_kwh(own) if response else unchanged_kwh)
    export = usage.export_kwh
    totals = [
        usage.by_meter(usage.daily_kwh),
        np.zeros(len(days.ids)) if export is None else usage.by_meter(export.sum(axis=1)),
        usage.by_meter(usage.covered),
        usage.share_of(months).sum(axis=1),
    ]
    return Ledger(days.ids, np.column_stack(totals), np.stack(parts, axis=1), np.stack(loads))
