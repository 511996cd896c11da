"""Each home's bill, from its own readings.

A bill covers the time that has readings. Where that is part of a month or year, the tier limits
and the fixed and demand charges shrink in proportion, and no energy is invented for the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices
from loadflock.meters.calendar import window_weights
from loadflock.meters.days import DayFlag, Days
from loadflock.planning.clock_change import CLOCK_CHANGE_HOURS, clock_change_rows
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
        kwh, covered = days.import_kwh, days.usable.astype(np.float64)
        if len(broken := np.flatnonzero(~days.usable)):
            plausible = days.flags[broken] & DayFlag.ABNORMAL.value == 0
            known = ~np.isnan(kwh[broken]) & plausible[:, None]
            kwh = kwh.copy()
            kwh[broken], covered[broken] = np.where(known, kwh[broken], 0), known.mean(axis=1)
        return cls(days, (days.date - first_date).astype(np.intp), kwh, covered)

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
        """Each row's index into a flattened (meters, periods) table."""
        return self.days.meter.astype(np.intp) * len(periods.days) + periods.of_date[self.day]

    def by_period(self, values: Floats, periods: BillingPeriods) -> Floats:
        size = len(self.days.ids) * len(periods.days)
        sums = np.bincount(self.cells(periods), values, size)
        return sums.astype(np.float64).reshape(-1, len(periods.days))

    def share_of(self, periods: BillingPeriods) -> Floats:
        """(meters, periods): how much of each period is billed."""
        return self.by_period(self.covered, periods) / periods.days

    def shifted(self, response: DayPatterns) -> Self:
        """Each day's energy, spread anew in proportion to its slots times `response`."""
        kwh = response.patterns[response.of_date[self.day]]
        kwh *= self.kwh
        total = kwh @ np.ones(kwh.shape[1])
        kwh *= np.divide(self.daily_kwh, total, out=np.zeros_like(total), where=total > 0)[:, None]
        return replace(self, kwh=kwh)


def bill(usage: Usage, rates: Rates) -> Floats:
    """(meters, PARTS). The export credit is negative, so that a bill is the sum of its parts."""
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
    """(meters, months)."""
    intervals = rate.counted.patterns.shape[1]
    step = usage.kwh.shape[1] // intervals
    kwh = rate.counted.patterns[rate.counted.of_date[usage.day]]
    kwh *= sum((usage.kwh[:, part::step] for part in range(1, step)), start=usage.kwh[:, ::step])
    kwh[clock_change_rows(usage.days)] *= window_weights(CLOCK_CHANGE_HOURS, intervals) == 0
    peak_kwh = np.zeros(len(usage.days.ids) * len(months.days))
    np.maximum.at(peak_kwh, usage.cells(months), kwh.max(axis=1))
    return peak_kwh.reshape(-1, len(months.days)) * intervals / 24
