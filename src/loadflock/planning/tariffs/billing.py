"""A bucket's bills: readings to monthly sums, and those to charges.

A bill covers the time that has readings. Where that is part of a month or year, the tier limits,
the fixed and demand charges and the minimum shrink in proportion, and no energy is invented.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask
from loadflock.meters.days import Days, sum_by_group
from loadflock.planning.tariffs.rates import (
    BillingPeriods,
    DayPatterns,
    DemandRate,
    Rates,
    dot_rows,
)
from loadflock.planning.tariffs.shifting import Shift

PARTS = ("energy", "fixed", "demand", "export", "minimum", "tax")


@dataclass(frozen=True)
class Usage:
    """A bucket's billable energy: zero wherever it is unknown or implausible."""

    days: Days
    months: BillingPeriods
    day: Indices  # (rows,) counted from the first date of the data
    kwh: Floats  # (rows, slots)
    covered: Floats  # (rows,) the share of the day that is billed

    @classmethod
    def of(cls, days: Days, first_date: np.datetime64, months: BillingPeriods) -> Self:
        day = (days.date - first_date).astype(np.intp)
        covered = days.usable.astype(np.float64)
        gappy = np.flatnonzero(~days.usable)
        covered[gappy] = days.is_known[gappy].mean(axis=1)
        return cls(days, months, day, days.known_kwh, covered)

    @cached_property
    def daily_kwh(self) -> Floats:
        return self.kwh @ np.ones(self.kwh.shape[1])

    @cached_property
    def load_kwh(self) -> Floats:
        """The energy from which peaks are taken."""
        return self.days.without_repeated_hour(self.kwh)

    @cached_property
    def export_kwh(self) -> Floats | None:
        export = self.days.export_kwh
        if export is None:
            return None
        return np.where(np.isnan(export) | (self.covered == 0)[:, None], 0, export)

    @cached_property
    def cells(self) -> Indices:
        """Each row's index into a flattened (meters, months) table."""
        months = self.months
        return self.days.meter.astype(np.intp) * len(months.days) + months.of_date[self.day]

    def cost(self, prices: DayPatterns) -> Floats:
        """Return what each row comes to. A day with one price is billed from its total."""
        is_flat = np.ptp(prices.patterns, axis=1) == 0
        pattern = prices.of_date[self.day]
        flat_cost = self.daily_kwh * prices.patterns[pattern, 0]
        if is_flat.all():
            return flat_cost
        return np.where(is_flat[pattern], flat_cost, prices.dot(self.kwh, self.day))

    def by_month(self, values: Floats) -> Floats:
        """Add up a value of each row, as (meters, months)."""
        shape = len(self.days.ids), len(self.months.days)
        return np.bincount(self.cells, values, shape[0] * shape[1]).astype(float).reshape(shape)

    @cached_property
    def monthly_kwh(self) -> Floats:
        return self.by_month(self.daily_kwh)

    @cached_property
    def monthly_days(self) -> Floats:
        return self.by_month(self.covered)

    def totals(self) -> Floats:
        """Return (meters, 4): kWh, export kWh, days billed and months billed."""
        export, days = self.export_kwh, self.monthly_days
        daily_export = np.zeros(len(self.day)) if export is None else export.sum(axis=1)
        monthly = self.monthly_kwh, self.by_month(daily_export), days, days / self.months.days
        return np.column_stack([each.sum(axis=1) for each in monthly])

    def total_load_kwh(self) -> Floats:
        """Return the load of all meters together, as (dates, slots)."""
        return sum_by_group(self.load_kwh, self.day, len(self.months.of_date), self.covered > 0)


@dataclass(frozen=True)
class Shifted:
    """A bucket's energy after it has shifted. Most sums need no copy of the readings."""

    usage: Usage
    shift: Shift
    cohort: Indices  # (rows,)

    @cached_property
    def _pattern(self) -> Indices:
        return self.shift.pattern[self.cohort, self.usage.day]

    @cached_property
    def _scale(self) -> Floats:
        """What brings each row back to its daily total."""
        weighted_kwh = dot_rows(self.usage.kwh, self.shift.factors, self._pattern)
        return self.usage.daily_kwh / np.where(weighted_kwh == 0, 1, weighted_kwh)

    def daily_cost(self) -> Floats:
        prices = self.shift.factors * self.shift.prices
        return self._scale * dot_rows(self.usage.kwh, prices, self._pattern)

    def load_kwh(self) -> Floats:
        return self.usage.load_kwh * self.shift.factors[self._pattern] * self._scale[:, None]

    def total_load_kwh(self) -> Floats:
        """Return the load of all meters together, as (dates, slots)."""
        (n_cohorts, n_dates), n_rows = self.shift.pattern.shape, len(self.cohort)
        cells = self.cohort * n_dates + self.usage.day
        adder = csr_array(
            (self._scale, cells, np.arange(n_rows + 1)), (n_rows, n_cohorts * n_dates)
        )
        by_cohort = (adder.T @ self.usage.load_kwh).reshape(n_cohorts, n_dates, -1)
        return np.einsum("cds,cds->ds", by_cohort, self.shift.factors[self.shift.pattern])


@dataclass(frozen=True)
class MonthlyUse:
    """All that a tariff's charges follow from. Arrays are (meters, months)."""

    rates: Rates
    kwh: Floats
    days: Floats  # billed
    timed_cost: Floats  # at the flat, windows' or dated prices
    demand_cost: Floats
    export_credit: Floats

    @classmethod
    def of(cls, usage: Usage, rates: Rates, shifted: Shifted | None = None) -> Self:
        daily_cost = shifted.daily_cost() if shifted else usage.cost(rates.prices)
        demand, credit = np.zeros((2, *usage.monthly_kwh.shape))
        load_kwh = shifted.load_kwh() if shifted and rates.demand else usage.load_kwh
        for rate in rates.demand:
            demand += rate.price_per_kw * _peak_kw(usage, load_kwh, rate)
        demand *= usage.monthly_days / rates.months.days
        if usage.export_kwh is not None and rates.export_credits.patterns.any():
            credit = usage.by_month(rates.export_credits.dot(usage.export_kwh, usage.day))
        timed_cost = usage.by_month(daily_cost)
        return cls(rates, usage.monthly_kwh, usage.monthly_days, timed_cost, demand, credit)

    def scaled(self, factor: float) -> Self:
        """Return the sums if every reading were `factor` times what it is."""
        scaled = {
            name: getattr(self, name) * factor for name in ("kwh", "timed_cost", "demand_cost")
        }
        return replace(self, **scaled)

    def within(self, is_billed: Mask) -> Self:
        """Return the sums as if only some of the months had readings."""
        names = "kwh", "days", "timed_cost", "demand_cost", "export_credit"
        return replace(self, **{name: getattr(self, name) * is_billed for name in names})

    @cached_property
    def energy_cost(self) -> Floats:
        """All that is charged by the kWh, before levies."""
        tiers = self.rates.tariff.tiers
        if not tiers:
            return self.timed_cost
        above_kwh = _kwh_above_limits(self.kwh, self.days, self.rates)
        return self.timed_cost + self.kwh * tiers.rates[0] + above_kwh @ np.diff(tiers.rates)

    @cached_property
    def _fixed_cost(self) -> Floats:
        tariff = self.rates.tariff
        return self.days * (tariff.daily_charge + tariff.monthly_charge / self.rates.months.days)

    @cached_property
    def energy_floor(self) -> Floats:
        """What the energy must come to for the minimum bill not to apply."""
        if not (minimum := self.rates.tariff.minimum_monthly_bill):
            return np.full(self.kwh.shape, -np.inf)
        return minimum * self.days / self.rates.months.days - self._fixed_cost - self.demand_cost

    def parts(self, by_month: bool = False) -> Floats:
        """Return the bills as (meters, PARTS), or else as (meters, months, PARTS).

        The export credit is negative, so parts add up.
        """
        tariff = self.rates.tariff
        top_up = np.maximum(self.energy_floor - self.energy_cost, 0)
        monthly = self.energy_cost, self._fixed_cost, self.demand_cost, top_up, self.kwh
        energy, fixed, demand, minimum, kwh, credit = (
            each if by_month else each.sum(axis=1) for each in (*monthly, self.export_credit)
        )
        levies = tariff.levy_per_kwh * kwh
        tax = levies + tariff.tax_rate * (energy + fixed + demand + minimum + levies)
        return np.stack([energy, fixed, demand, 0 - credit, minimum, tax], axis=-1)

    def total(self) -> Floats:
        """Return each meter's bill."""
        return self.parts().sum(axis=1)


def _kwh_above_limits(kwh: Floats, days: Floats, rates: Rates) -> Floats:
    """Return (meters, months, limits): the energy that each month adds above each tier limit."""
    periods, tiers = rates.tier_periods, rates.tariff.tiers
    period = np.searchsorted(periods.starts, rates.months.starts, side="right") - 1
    is_same = np.equal.outer(period, period).astype(float)
    limits_kwh = rates.tier_limits_kwh[period]
    if tiers and tiers.prorate:
        limits_kwh = (days @ is_same / periods.days[period])[..., None] * limits_kwh
    before, after = ((kwh @ np.triu(is_same, skip))[..., None] for skip in (1, 0))
    return np.maximum(after - limits_kwh, 0) - np.maximum(before - limits_kwh, 0)


def _peak_kw(usage: Usage, load_kwh: Floats, rate: DemandRate) -> Floats:
    """Return the highest mean power in a demand interval, as (meters, months)."""
    intervals = rate.counted.patterns.shape[1]
    step = load_kwh.shape[1] // intervals
    kwh = rate.counted.patterns[rate.counted.of_date[usage.day]]
    kwh *= sum((load_kwh[:, part::step] for part in range(1, step)), start=load_kwh[:, ::step])
    peak_kwh = np.zeros(usage.monthly_kwh.size)
    np.maximum.at(peak_kwh, usage.cells, kwh.max(axis=1))
    return peak_kwh.reshape(usage.monthly_kwh.shape) * intervals / 24
