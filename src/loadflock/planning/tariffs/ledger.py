"""Every home's bill under each plan, before and after shifting, in one pass over the day table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Phrase
from loadflock.meters.days import Days, DayTable
from loadflock.planning.tariffs.billing import MonthlyUse, Shifted, Usage
from loadflock.planning.tariffs.rates import DayPatterns, Rates
from loadflock.planning.tariffs.registers import RegisterUsage
from loadflock.planning.tariffs.shifting import Cohorts, Shift

ADVISED_SHARE = 0.1  # of use, that a home is imagined to save or to move


@dataclass(frozen=True)
class Ledger:
    """Homes' bills. The first plan is each home's own current tariff."""

    totals: Floats  # (homes, 4): kWh, export kWh, days billed and months billed
    parts: Floats  # (homes, plans, PARTS)
    shifted: Floats  # (homes, plans): the bill at the headline elasticity
    # (homes, plans, 2): what using less would save, and moving use out of the dearest hours.
    savings: Floats
    # (homes, plans with a minimum bill, 2, months): `energy_cost` and `energy_floor`.
    floors: Floats
    monthly: Floats  # (homes, months): the current plan's bills, if they are kept
    load_kwh: Floats  # (dates, slots) of all homes together
    shifted_load_kwh: Floats  # (shifts, dates, slots), for each proposal's shifts in turn

    @classmethod
    def joined(cls, parts: Sequence[tuple[Mask, Self]]) -> Self:
        """Take each home from the part that marks it, and the loads from the first part."""
        by_home = {}
        for name in _BY_HOME:
            shape = np.max([getattr(part, name).shape for _, part in parts], axis=0)
            by_home[name] = np.zeros(shape)
            for homes, part in parts:  # parts may span different numbers of months
                own = getattr(part, name)
                by_home[name][homes, ..., : own.shape[-1]] = own[homes]
        return replace(parts[0][1], **by_home)


_BY_HOME = [each.name for each in fields(Ledger)[:6]]


@dataclass(frozen=True)
class Biller:
    """The tariffs, and who is on which."""

    ids: NDArray[np.object_]
    first_date: np.datetime64
    currents: Sequence[Rates]
    proposals: Sequence[Rates]
    cohorts: Cohorts
    shifts: Sequence[Sequence[Shift | None]]  # of each proposal: the headline, then other ends
    # For rates by register: when each runs, and the homes to bill.
    by_register: tuple[Mask, Mask] | None = None
    keeps_months: bool = False

    @classmethod
    def of(
        cls,
        ids: NDArray[np.object_],
        first_date: np.datetime64,
        currents: Sequence[Rates],
        proposals: Sequence[Rates],
        cohorts: Cohorts,
        elasticities: Sequence[Floats],
    ) -> Self:
        """`elasticities` are by group, the headline first."""
        shifts = [
            [Shift.of(currents, rates, cohorts, e) for e in elasticities] for rates in proposals
        ]
        return cls(ids, first_date, currents, proposals, cohorts, shifts)

    def bill_everyone(self, days: DayTable) -> Ledger:
        """Bill the homes, in the order of `ids`."""
        by_home: dict[str, Floats] = {}
        load_kwh = shifted_load_kwh = np.zeros(1)
        for homes, bucket in days.map(self._bill_bucket, Phrase("tariff.billing")):
            for name in _BY_HOME:
                own = getattr(bucket, name)
                if name not in by_home:
                    by_home[name] = np.zeros((len(self.ids), *own.shape[1:]))
                by_home[name][homes] = own
            load_kwh = load_kwh + bucket.load_kwh
            shifted_load_kwh = shifted_load_kwh + bucket.shifted_load_kwh
        return Ledger(**by_home, load_kwh=load_kwh, shifted_load_kwh=shifted_load_kwh)

    def _bill_bucket(self, days: Days) -> tuple[Indices, Ledger]:
        homes = np.searchsorted(self.ids, days.ids)
        cohort = self.cohorts.of_home[homes]
        usage = self._usage(days, homes)
        uses = [MonthlyUse.of(usage, rates) for rates in (*self.currents, *self.proposals)]
        savings = [
            _savings(usage, *pair) for pair in zip(uses, self._dearest_premiums, strict=True)
        ]
        parts = self._by_plan([use.parts() for use in uses], cohort)
        load_kwh = usage.total_load_kwh()
        shifted, shifted_loads = parts.sum(axis=2), []
        for plan, (rates, shifts) in enumerate(zip(self.proposals, self.shifts, strict=True), 1):
            moved = [shift and Shifted(usage, shift, cohort[days.meter]) for shift in shifts]
            shifted_loads += [each.total_load_kwh() if each else load_kwh for each in moved]
            if moved[0]:
                shifted[:, plan] = MonthlyUse.of(usage, rates, moved[0]).total()
        return homes, Ledger(
            totals=usage.totals(),
            parts=parts,
            shifted=shifted,
            savings=self._by_plan(savings, cohort),
            floors=_floors(usage, uses[len(self.currents) :]),
            monthly=self._monthly(uses, cohort),
            load_kwh=load_kwh,
            shifted_load_kwh=np.array(shifted_loads),
        )

    def _usage(self, days: Days, homes: Indices) -> Usage:
        span = self.first_date, self.currents[0].months
        if self.by_register is None:
            return Usage.of(days, *span)
        is_running, is_wanted = self.by_register
        return RegisterUsage.by_register(days, *span, is_running, is_wanted[homes])

    def _monthly(self, uses: Sequence[MonthlyUse], cohort: Indices) -> Floats:
        if not self.keeps_months:
            return np.zeros((len(cohort), 0))
        bills = self._by_plan([use.parts(by_month=True).sum(axis=2) for use in uses], cohort)[:, 0]
        return np.where(uses[0].days > 0, bills, np.nan)

    def _by_plan(self, of_tariffs: list[Floats], cohort: Indices) -> Floats:
        """Stack each tariff's figures by plan, with each home's own current tariff first."""
        current = self.cohorts.current[cohort]
        own = np.array(of_tariffs[: len(self.currents)])[current, np.arange(len(current))]
        return np.stack([own, *of_tariffs[len(self.currents) :]], axis=1)

    @cached_property
    def _dearest_premiums(self) -> list[DayPatterns]:
        """For each tariff: in a day's dearest hours, their price less that of its cheapest."""
        premiums = []
        for rates in (*self.currents, *self.proposals):
            prices = rates.prices.patterns
            is_dearest = prices == prices.max(axis=1, keepdims=True)
            premium = is_dearest * np.ptp(prices, axis=1, keepdims=True)
            premiums.append(DayPatterns(premium, rates.prices.of_date))
        return premiums


def _floors(usage: Usage, proposals: Sequence[MonthlyUse]) -> Floats:
    floored = [use for use in proposals if use.rates.tariff.minimum_monthly_bill]
    floors = np.array([[use.energy_cost, use.energy_floor] for use in floored])
    return np.moveaxis(floors.reshape(len(floored), 2, *usage.monthly_kwh.shape), 2, 0)


def _savings(usage: Usage, use: MonthlyUse, premium: DayPatterns) -> Floats:
    """Return (meters, 2): what using less would save, and what moving use would."""
    changed = [use.scaled(1 - ADVISED_SHARE), use]
    if premium.patterns.any():
        saved = ADVISED_SHARE * usage.by_month(premium.dot(usage.kwh, usage.day))
        changed[1] = replace(use, timed_cost=use.timed_cost - saved)
    return use.total()[:, None] - np.column_stack([each.total() for each in changed])
