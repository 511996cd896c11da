"""Some proposals billed against the tariffs in force, and summed up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from loadflock.language import LANGUAGES, Phrase, Verbatim, phrases_of
from loadflock.language.status import Status
from loadflock.meters.calendar import Dates
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import DayTable
from loadflock.planning.groups import Group, all_homes, areas
from loadflock.planning.resolution import findings_with_bills, is_coarse
from loadflock.planning.tariffs.bills import Bills, plan_column
from loadflock.planning.tariffs.dated import lay_dated_prices
from loadflock.planning.tariffs.market import Market
from loadflock.planning.tariffs.results import TariffComparison
from loadflock.planning.tariffs.tariff import Tariff, shared_currency

phrase = phrases_of("tariff")


def bill_plans(market: Market, proposals: Sequence[Tariff]) -> Bills:
    """Bill the homes that can be billed under every plan."""
    billing = market.bill(proposals, market.elasticities.at_ends())
    return Bills(billing, (market.currents[0].tariff, *proposals))


def comparison_of(market: Market, bills: Bills) -> TariffComparison:
    """Sum up the bills."""
    days, currents = market.days, [rates.tariff for rates in market.currents]
    current_names, names = _name_plans(currents, bills.tariffs[1:])
    by_segment, groups = _by_segment(bills, market)
    by_current = bills.by_group(market.current_of_homes).rename({"group": "current_plan"})
    return TariffComparison(
        plans=tuple(bills.plan(index, name) for index, name in enumerate(names)),
        currents=dict(zip(current_names, currents, strict=True)),
        coded_bills=with_customer_columns(_bill_table(bills, market), days.customers),
        coded_by_segment=by_segment,
        coded_by_area=_by_area(bills, days),
        coded_by_current=_not_by_segment(by_current) if len(current_names) > 1 else None,
        groups=groups,
        advice=market.advice,
        homes=int(bills.billed.sum()),
        kwh=float(bills.ledger.totals[bills.billed, 0].sum()),
        currency=shared_currency(each.currency for each in (*currents, *bills.tariffs)),
        first_date=bills.billing.dates[0].item(),
        last_date=bills.billing.dates[-1].item(),
        elasticities=market.elasticities,
        peak=bills.peak(bills.ledger.load_kwh),
        peak_day_kw=bills.peak_day_kw(bills.ledger.load_kwh),
        segment_names=market.grouping.names,
        cautions=bills.billing.cautions,
        remarks=(*_billing_remarks(bills, market), *market.remarks),
        quality=findings_with_bills(days),
    )


def _name_plans(
    currents: Sequence[Tariff], proposals: Sequence[Tariff]
) -> tuple[list[Verbatim], list[Verbatim]]:
    """Name the current tariffs, and the plans, all apart: a proposal is often a copied file."""
    roles = [phrase("current_numbered", number=n) for n in range(1, len(currents) + 1)]
    roles = roles if len(currents) > 1 else [phrase("current")]
    roles += [phrase("proposal", number=n) for n in range(1, len(proposals) + 1)]
    names = [t.label(role) for t, role in zip((*currents, *proposals), roles, strict=True)]
    if any(len({name.render(lang) for name in names}) < len(names) for lang in LANGUAGES):
        pairs = zip(names, roles, strict=True)
        names = [phrase("name_and_role", name=name, role=role) for name, role in pairs]
    written = [Verbatim.of(name) for name in names]
    together = Verbatim.of(phrase("currents")) if len(currents) > 1 else written[0]
    return written[: len(currents)], [together, *written[len(currents) :]]


def _by_segment(bills: Bills, market: Market) -> tuple[pl.DataFrame, tuple[Group, ...]]:
    """Return each plan's rows for each segment and then for all homes, and those groups."""
    groups = [*market.grouping.groups, all_homes(0)]
    position = market.grouping.position
    rows = bills.by_group(np.full(len(position), len(groups) - 1))
    if len(groups) > 2:
        rows = pl.concat([bills.by_group(position), rows]).sort("plan", "group")
    keys = pl.concat(
        [market.grouping.keys(), pl.DataFrame({"segment_name": [groups[-1].code]})], how="diagonal"
    )
    found = rows.filter(plan=0)["group", "homes"].rows()
    table = rows.select("plan", *keys[rows["group"]], pl.exclude("plan", "group"))
    return table, tuple(replace(groups[index], homes=homes) for index, homes in found)


def _by_area(bills: Bills, days: DayTable) -> pl.DataFrame | None:
    """Return each plan's rows for each transformer area, if there are areas."""
    if (grouping := areas(days)) is None:
        return None
    rows = _not_by_segment(bills.by_group(grouping.position))
    names = pl.Series([str(area.name) for area in grouping.groups])
    return rows.with_columns(group=names.gather(rows["group"])).rename({"group": "area"})


def _not_by_segment(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.rename({"cheapest_for_segment": "cheapest_for_group"})


def _bill_table(bills: Bills, market: Market) -> pl.DataFrame:
    kwh, export_kwh, days_billed, _ = bills.ledger.totals[bills.billed].T
    figures = {
        "kwh": kwh,
        **{plan_column(n): total for n, total in enumerate(bills.total.T)},
        "change": bills.change[:, 1],
        "change_percent": bills.change_percent[:, 1],
        "change_per_month": bills.change_per_month[:, 1],
        "export_kwh": export_kwh,
        "days_billed": days_billed,
        "cheapest_plan": bills.cheapest,
    }
    billed = pl.DataFrame(figures, nan_to_null=True).with_columns(pl.col(pl.Float64).round(6))
    unbilled = np.where(bills.billing.is_too_coarse, Status.COARSE_INTERVAL, Status.NO_READINGS)
    homes = market.grouping.segment_of_homes().with_columns(
        status=np.where(bills.billed, Status.OK, unbilled)
    )
    if len(market.currents) > 1:
        homes = homes.with_columns(current_plan=market.current_of_homes)
    row = pl.Series(bills.billed.cumsum() - 1).set(pl.Series(~bills.billed), None)
    return billed[row].select(market.days.meters["id"], *figures, *homes)


def _billing_remarks(bills: Bills, market: Market) -> list[Phrase]:
    """Return what the bills leave out or assume."""
    days, billing, billed = market.days, bills.billing, bills.billed
    tariffs = [*(rates.tariff for rates in market.currents), *bills.tariffs[1:]]
    _, export_kwh, days_billed, _ = bills.ledger.totals[billed].T
    coverage = days_billed.mean() / len(billing.dates)
    abnormal = int(days.meters["abnormal_days"].sum())
    unread = int((~billed & ~billing.is_too_coarse).sum())
    asks_workdays = any(
        part.days in ("working", "rest") and not (tariff.country or market.country)
        for tariff in tariffs
        for part in (*tariff.windows, *tariff.demand)
    )
    shortest = min((charge.interval_minutes for t in tariffs for charge in t.demand), default=0)
    minutes = (billing.curves or days).interval_minutes
    own_minutes = days.meters["interval_minutes"].filter(billed & ~is_coarse(days))
    coarsest = max([minutes, *own_minutes.drop_nulls().unique()])
    whole_limits = [t.label() for t in tariffs if t.tiers and not t.tiers.prorate]
    undated = [t.label() for t in tariffs if t.dated_prices and _are_outside(t, billing.dates)]
    notes = [
        (undated, phrase("note_no_dated_prices", names=undated)),
        (any(tariff.taxes for tariff in tariffs), phrase("note_taxes")),
        (whole_limits, phrase("note_whole_limits", names=whole_limits)),
        (True, phrase("note_coverage", share=np.floor(coverage * 1000) / 1000)),
        (abnormal, phrase("note_abnormal", days=abnormal)),
        (unread, phrase("note_unread", homes=unread)),
        (export_kwh.any(), phrase("note_export", kwh=export_kwh.sum())),
        (any(r.splits_intervals for r in billing.on_curves), phrase("note_split", minutes=minutes)),
        (0 < shortest < coarsest, phrase("note_demand", minutes=coarsest, asked=shortest)),
        (asks_workdays, Phrase("planning.no_country")),
    ]
    return [*billing.remarks, *(note for applies, note in notes if applies)]


def _are_outside(tariff: Tariff, dates: Dates) -> bool:
    return bool(np.isnan(lay_dated_prices(tariff.dated_prices, dates)).all())
