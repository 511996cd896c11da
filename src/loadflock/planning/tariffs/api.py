"""What a change of tariff would do to bills, revenue and the peak."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import LANGUAGES, Phrase, Verbatim, phrases_of
from loadflock.language.status import Status
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.planning.groups import Group, Grouping, PlanningSettings, all_homes, segments
from loadflock.planning.tariffs.billing import Ledger, Scenario, bill_everyone
from loadflock.planning.tariffs.rates import Rates, price_response
from loadflock.planning.tariffs.results import Bills, Peak, Shifting, TariffComparison, plan_column
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff, shared_currency
from loadflock.segments.model import ModelSource

phrase = phrases_of("tariff")
MAX_PROPOSALS = 30


class TariffSettings(PlanningSettings):
    """The table [tariff] of a settings file."""

    # Studies quote it with either sign.
    elasticity: Annotated[float, Field(ge=-2, le=2), AfterValidator(abs)]


def compare_tariffs(
    days: DayTable,
    current: TariffSource,
    proposed: TariffSource | Sequence[TariffSource],
    *,
    model: ModelSource | None = None,
    weather: Any = None,
    elasticity: float = 0.1,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> TariffComparison:
    """Bill every home under the current tariff, and under one or more proposed ones.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`.
    current : path, str, dict or Tariff
        The tariff in force, as `load_tariff` takes it.
    proposed : the same, or a list of them
        Up to 30 to compare with it.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, for a model whose features need them.
    elasticity : float
        How readily homes move load to cheaper hours, in the load-shifting scenario.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    TariffComparison
        Each home's `bills`, and each plan's revenue, winners and losers.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.compare_tariffs(days, "fujian-tiers", ["night", {"price": 0.55}], k=1)
    >>> result.plan_table["column"].to_list()
    ['bill_current', 'bill_proposed', 'bill_proposed_2']
    """
    options, source, model = TariffSettings.for_job(locals())
    tariffs = load_plans(current, proposed)
    rates = [Rates.of(t, days.dates, days.slots_per_day, options.country) for t in tariffs]
    if any(plan.has_hours for plan in rates):
        require_local_clock(days.findings)
    scenarios, shifted_at = _scenarios(rates, options.elasticity)
    grouping, how_grouped = segments(source, model, options)
    ledger = bill_everyone(days, scenarios)
    kwh, _, _, months = ledger.totals.T
    too_coarse = _too_coarse(days, rates)
    billed = (months > 0) & ~too_coarse
    if not billed.any():
        raise InputError(phrase("nobody_billed"))

    bills, names = Bills(ledger.parts[billed, : len(rates)], months[billed]), _names(tariffs)
    shifted = {n: _shifting(days, ledger, at, billed, bills) for n, at in shifted_at.items()}
    members = _members(grouping, billed)
    return TariffComparison(
        plans=tuple(bills.plan(n, t, names[n], shifted.get(n)) for n, t in enumerate(tariffs)),
        coded_bills=_bill_table(ledger, bills, billed, too_coarse, grouping),
        coded_by_segment=bills.by_group(members),
        groups=tuple(group for group, _ in members),
        homes=int(billed.sum()),
        kwh=float(kwh[billed].sum()),
        currency=shared_currency(tariff.currency for tariff in tariffs),
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        elasticity=options.elasticity,
        peak=_peak(days, ledger.load_kwh[0]) if days.slots_per_day > 1 else None,
        peak_day_kw=_peak_day_kw(ledger, 0),
        segment_names=grouping.names,
        remarks=(*_remarks(days, rates, ledger, billed, options.country), how_grouped),
        quality=days.findings,
    )


def load_plans(
    current: TariffSource, proposed: TariffSource | Sequence[TariffSource]
) -> list[Tariff]:
    """Load the current tariff, then the proposed ones, checked against each other."""
    others = [proposed] if isinstance(proposed, Tariff | str | Path | Mapping) else list(proposed)
    if not 1 <= len(others) <= MAX_PROPOSALS:
        raise InputError(phrase("proposals_wanted", most=MAX_PROPOSALS, count=len(others)))
    tariffs = [load_tariff(source) for source in (current, *others)]
    shared_currency(tariff.currency for tariff in tariffs)
    return tariffs


def _scenarios(rates: Sequence[Rates], elasticity: float) -> tuple[list[Scenario], dict[int, int]]:
    """List every plan with no response, then those that would move load, and where these are."""
    scenarios: list[Scenario] = [(plan, None) for plan in rates]
    shifted_at = {}
    for number, plan in enumerate(rates):
        if response := price_response(rates[0], plan, elasticity):
            shifted_at[number] = len(scenarios)
            scenarios.append((plan, response))
    return scenarios, shifted_at


def _too_coarse(days: DayTable, rates: Sequence[Rates]) -> Mask:
    """Mark homes with daily totals only, if a plan needs the intervals that others have."""
    daily = days.meters["interval_minutes"].fill_null(0) >= MINUTES_PER_DAY
    return daily.to_numpy() & any(plan.needs_intervals for plan in rates)


def _names(tariffs: Sequence[Tariff]) -> list[Verbatim]:
    """Give the plans distinct names: a proposal is often a copy of the current file."""
    roles = [phrase("current")]
    roles += [phrase("proposal", number=n) for n in range(1, len(tariffs))]
    names = [tariff.label(role) for tariff, role in zip(tariffs, roles, strict=True)]
    if any(len({name.render(lang) for name in names}) < len(names) for lang in LANGUAGES):
        pairs = zip(names, roles, strict=True)
        names = [phrase("name_and_role", name=name, role=role) for name, role in pairs]
    return [Verbatim.of(name) for name in names]


def _members(grouping: Grouping, billed: Mask) -> list[tuple[Group, Mask]]:
    """Return each segment that has billed homes, then all of them, with the members."""
    members = [(group, grouping.position[billed] == n) for n, group in enumerate(grouping.groups)]
    members = [member for member in members if member[1].any() and len(members) > 1]
    members.append((all_homes(0), billed[billed]))
    return [(replace(group, homes=int(inside.sum())), inside) for group, inside in members]


def _peak(days: DayTable, load_kwh: Floats) -> Peak:
    start = days.dates[0] + np.timedelta64(int(load_kwh.argmax()) * days.interval_minutes, "m")
    return Peak(float(load_kwh.max()) * days.slots_per_day / 24, start.item())


def _peak_day_kw(ledger: Ledger, scenario: int) -> Floats:
    day_kwh = ledger.load_kwh[scenario, ledger.load_kwh[0].max(axis=1).argmax()]
    return day_kwh * len(day_kwh) / 24


def _shifting(
    days: DayTable, ledger: Ledger, scenario: int, billed: Mask, bills: Bills
) -> Shifting:
    before, after = ledger.load_kwh[0], ledger.load_kwh[scenario]
    totals = ledger.parts[billed, scenario].sum(axis=1)
    return Shifting(
        revenue=float(totals.sum()),
        winners=bills.winners_at(totals),
        moved_share=float(np.maximum(before - after, 0).sum() / (before.sum() or 1)),
        peak=_peak(days, after),
        peak_day_kw=_peak_day_kw(ledger, scenario),
    )


def _bill_table(
    ledger: Ledger, bills: Bills, billed: Mask, too_coarse: Mask, grouping: Grouping
) -> pl.DataFrame:
    kwh, export_kwh, days_billed, _ = ledger.totals[billed].T
    figures = pl.DataFrame(
        {
            "kwh": kwh,
            **{plan_column(n): total for n, total in enumerate(bills.total.T)},
            "change": bills.change[:, 1],
            "change_percent": bills.change_percent[:, 1],
            "change_per_month": bills.change_per_month[:, 1],
            "export_kwh": export_kwh,
            "days_billed": days_billed,
            "cheapest_plan": bills.cheapest,
        },
        nan_to_null=True,
    ).with_columns(pl.col(pl.Float64).round(6))
    unbilled = np.where(too_coarse, Status.COARSE_INTERVAL, Status.NO_READINGS)
    status = np.where(billed, Status.OK, unbilled)
    ids = pl.Series(ledger.ids, dtype=pl.String)
    homes = grouping.segment_of_homes().with_columns(id=ids, status=status)
    figures = figures.with_columns(homes["id"].filter(billed))
    table = homes.join(figures, on="id", how="left", maintain_order="left")
    return table.select("id", *figures.drop("id").columns, *homes.drop("id").columns)


def _remarks(
    days: DayTable, rates: Sequence[Rates], ledger: Ledger, billed: Mask, country: str | None
) -> list[Phrase]:
    tariffs, too_coarse = [plan.tariff for plan in rates], _too_coarse(days, rates)
    _, export_kwh, days_billed, _ = ledger.totals[billed].T
    coverage = days_billed.mean() / len(days.dates)
    abnormal = int(days.meters["abnormal_days"].sum())
    unread = int((~billed & ~too_coarse).sum())
    asks_workdays = any(
        part.days in ("working", "rest") and not (tariff.country or country)
        for tariff in tariffs
        for part in (*tariff.windows, *tariff.demand)
    )
    shortest = min((charge.interval_minutes for t in tariffs for charge in t.demand), default=0)
    minutes = days.interval_minutes
    coarsest = max([minutes, *days.meters["interval_minutes"].filter(billed).drop_nulls().unique()])
    whole_limits = [t.label() for t in tariffs if t.tiers and not t.tiers.prorate]
    notes = [
        (whole_limits, phrase("note_whole_limits", names=whole_limits)),
        (True, phrase("note_coverage", share=np.floor(coverage * 1000) / 1000)),
        (abnormal, phrase("note_abnormal", days=abnormal)),
        (unread, phrase("note_unread", homes=unread)),
        (too_coarse.any(), phrase("note_coarse", homes=int(too_coarse.sum()))),
        (export_kwh.any(), phrase("note_export", kwh=export_kwh.sum())),
        (any(r.splits_intervals for r in rates), phrase("note_split", minutes=minutes)),
        (0 < shortest < coarsest, phrase("note_demand", minutes=coarsest, asked=shortest)),
        (asks_workdays, Phrase("planning.no_country")),
    ]
    return [note for applies, note in notes if applies]
