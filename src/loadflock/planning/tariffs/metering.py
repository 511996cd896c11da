"""Each home billed from the finest that its meter keeps: a curve, rate registers or totals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.meters.measured import RATE
from loadflock.planning.resolution import has_bills, is_coarse, is_monthly, with_bills
from loadflock.planning.tariffs.ledger import Biller, Ledger
from loadflock.planning.tariffs.rates import BillingPeriods, Rates
from loadflock.planning.tariffs.registers import RegisterHours
from loadflock.planning.tariffs.shifting import Cohorts
from loadflock.planning.tariffs.tariff import Tariff

phrase = phrases_of("tariff")
# Homes together seldom draw more than this many times their mean over a whole register, or less.
_PLAUSIBLE_LOAD = (1 / 5, 2.5)


@dataclass(frozen=True)
class Billing:
    """Every home's bills. Masks and the ledger are in the order of the table's meters."""

    ledger: Ledger
    dates: Dates
    curves: DayTable | None  # the table whose slots the ledger's loads lie on, if any has slots
    on_curves: tuple[Rates, ...]  # each tariff, as it was laid on that table
    is_too_coarse: Mask
    cautions: tuple[Phrase, ...]  # homes that are left out, and hours that are assumed
    remarks: tuple[Phrase, ...]

    @property
    def is_billed(self) -> Mask:
        return self.ledger.totals[:, 3] > 0


def lay(tariff: Tariff, days: DayTable, country: str | None) -> Rates:
    """Return a tariff's prices on a day table's dates and slots."""
    rates = Rates.of(tariff, days.dates, days.slots_per_day, country)
    if rates.has_hours and days.slots_per_day > 1:
        require_local_clock(days.findings)
    return rates


def bill_homes(
    days: DayTable,
    currents: Sequence[Tariff],
    proposals: Sequence[Tariff] = (),
    *,
    country: str | None = None,
    cohorts: Cohorts | None = None,
    elasticities: Sequence[Floats] = (),
    registers: Tariff | None = None,
    keeps_months: bool = False,
) -> Billing:
    """Bill every home that can be billed under its current tariff and all the proposals.

    `cohorts` says who is on which of `currents`, and `registers` gives the registers' hours.
    """
    if cohorts is None:
        same = np.zeros(len(days.meters), np.intp)
        cohorts = Cohorts.of(same, same, [0])
    tariffs, ids = (*currents, *proposals), days.meters["id"].to_numpy()
    curves = _curves(days, tariffs, country)
    coarse = is_coarse(days) if curves else np.ones(len(ids), bool)
    on_curves: tuple[Rates, ...] = ()
    parts = []
    if curves:
        on_curves = tuple(lay(tariff, curves, country) for tariff in tariffs)
        rates = on_curves[: len(currents)], on_curves[len(currents) :]
        biller = Biller.of(ids, curves.first_date, *rates, cohorts, elasticities)
        parts.append((~coarse, replace(biller, keeps_months=keeps_months).bill_everyone(curves)))
    coarse &= (days.meters["status"] != "no_readings").to_numpy()
    totals = with_bills(days) if coarse.any() else days
    by_totals = _TotalsBiller(totals, currents, proposals, country, registers, keeps_months)
    for current in np.unique(cohorts.current[cohorts.of_home][coarse]).tolist():
        homes = coarse & (cohorts.current[cohorts.of_home] == current)
        parts += by_totals.bill(homes, current, cohorts, elasticities)
    ledger = Ledger.joined(parts) if parts else None
    if ledger is None or not ledger.totals[:, 3].any():
        raise InputError(next(iter(by_totals.refusals), phrase("nobody_billed")))
    is_too_coarse = coarse & (ledger.totals[:, 3] == 0) & bool(by_totals.refusals)
    left_out = (
        phrase("left_out", count=int(is_too_coarse.sum()), why=w) for w in by_totals.refusals
    )
    cautions = (*list(left_out)[:1], *by_totals.assumptions[:1])
    remarks = _remarks(days, coarse & ~is_too_coarse, by_totals, curves)
    return Billing(ledger, totals.dates, curves, on_curves, is_too_coarse, cautions, tuple(remarks))


def _curves(days: DayTable, tariffs: Sequence[Tariff], country: str | None) -> DayTable | None:
    """Return a table with the curves. Where most homes have none, they are fetched if needed."""
    if days.slots_per_day > 1:
        return days
    has_any = (days.meters["interval_minutes"] < MINUTES_PER_DAY).any()
    if not (has_any and any(lay(tariff, days, country).needs_intervals for tariff in tariffs)):
        return None
    curves = days.select({"resolution": "intervals"})
    return curves if curves.slots_per_day > 1 else None


@dataclass
class _TotalsBiller:
    """Bills the homes that have no curve, and keeps what there is to say of that."""

    days: DayTable
    currents: Sequence[Tariff]
    proposals: Sequence[Tariff]
    country: str | None
    registers: Tariff | None
    keeps_months: bool
    refusals: list[Phrase] = field(default_factory=list)
    assumptions: list[Phrase] = field(default_factory=list)
    used: list[RegisterHours] = field(default_factory=list)

    def bill(
        self, homes: Mask, current: int, cohorts: Cohorts, elasticities: Sequence[Floats]
    ) -> list[tuple[Mask, Ledger]]:
        """Bill some homes that are on one current tariff, unless a tariff forbids it."""
        days, tariffs = self.days, (self.currents[current], *self.proposals)
        hours = self._hours(tariffs)
        if refusal := next(filter(None, map(hours.refusal, tariffs)), None):
            self.refusals.append(refusal)
            return []
        now, *others = laid = [hours.lay(tariff) for tariff in tariffs]
        homes = self._fine_enough(homes, laid)
        on_one = replace(cohorts, current=np.zeros_like(cohorts.current))
        ids = days.meters["id"].to_numpy()
        biller = Biller.of(ids, days.first_date, [now], others, on_one, elasticities)
        biller = replace(
            biller, by_register=(hours.is_running, homes), keeps_months=self.keeps_months
        )
        ledger = biller.bill_everyone(days)
        if hours.rates:
            self._account_for(hours, homes, ledger, tariffs[0])
        return [(homes, ledger)]

    def _hours(self, tariffs: Sequence[Tariff]) -> RegisterHours:
        """Take the hours that were given, or else the homes' own tariff's, or else another's."""
        days = self.days
        timed = [t for t in (*tariffs, *self.currents) if lay(t, days, self.country).has_hours]
        if not days.rates or not any(tariff in timed for tariff in tariffs):
            return RegisterHours(tariffs[0], (), days.dates, self.country)
        timed = [tariff for tariff in timed if tariff.windows]
        in_force = [tariff for tariff in timed if tariff in self.currents][:1]
        sources = [self.registers] if self.registers else in_force or timed
        each = [RegisterHours(t, days.rates, days.dates, self.country) for t in sources]
        fitting = (hours for hours in each if not any(map(hours.refusal, tariffs)))
        bare = RegisterHours(tariffs[0], (), days.dates, self.country)
        return next(fitting, each[0] if each else bare)

    def _fine_enough(self, homes: Mask, laid: Sequence[Rates]) -> Mask:
        """Leave out bills where prices change within a month, and export that has its own hours."""
        month = BillingPeriods.of(self.days.dates).of_date
        monthly = is_monthly(self.days)
        for rates in laid:
            changes = (np.diff(each.of_date) != 0 for each in (rates.prices, rates.export_credits))
            by_day = any((own & (np.diff(month) == 0)).any() for own in changes)
            lacking = {"days_need_days": monthly & by_day}
            if np.ptp(rates.tariff.minute_prices(export=True), axis=1).any():
                lacking["export_needs_intervals"] = self.days.meters["export_kwh"].to_numpy() > 0
            for why, lacks in lacking.items():
                if (homes & lacks).any():
                    self.refusals.append(phrase(why, name=rates.tariff.label(phrase("a_tariff"))))
                homes = homes & ~lacks
        return homes

    def _account_for(self, hours: RegisterHours, homes: Mask, ledger: Ledger, now: Tariff) -> None:
        """Say why any homes were not billed, and on what hours the others were."""
        is_billed = ledger.totals[:, 3] > 0
        missed = self.days.meters.filter(homes & ~is_billed, pl.col("usable_days") > 0)
        if len(missed):
            held = [rate for rate in hours.rates if missed[RATE + rate].sum() > 0]
            unfit = phrase("registers_unfit", name=hours.tariff.label(phrase("a_tariff")))
            self.refusals.append((hours.mismatch(held) or unfit) if held else phrase("no_rates"))
        if not is_billed.any():
            return
        self.used.append(hours)
        if hours.tariff not in (self.registers, now):
            facts = {"name": hours.tariff.label(phrase("a_tariff")), "hours": hours.described()}
            is_odd = _is_implausible(hours, ledger.load_kwh)
            self.assumptions.append(
                phrase("hours_doubtful" if is_odd else "hours_assumed", **facts)
            )


def _is_implausible(hours: RegisterHours, load_kwh: Floats) -> bool:
    """Tell whether a register holds far more, or far less, than its hours could."""
    minutes = hours.minutes.sum(axis=2)[load_kwh.any(axis=1)].sum(axis=0)
    runs = minutes > 0
    load = load_kwh.sum(axis=0)[runs] / minutes[runs] / (load_kwh.sum() / minutes.sum() or 1)
    return bool(((load < _PLAUSIBLE_LOAD[0]) | (load > _PLAUSIBLE_LOAD[1])).any())


def _remarks(
    days: DayTable, by_totals: Mask, biller: _TotalsBiller, curves: DayTable | None
) -> Iterator[Phrase]:
    if biller.used:
        yield phrase("note_registers", hours=biller.used[0].described())
    if has_bills(days) and (count := int((by_totals & is_monthly(days)).sum())):
        yield phrase("note_monthly", count=count)
    if curves and by_totals.any():
        yield phrase("note_peak_of_curves", count=int((~is_coarse(days)).sum()))
