"""A tariff as a table of what it charges, and when."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from loadflock.language import Phrase, Text, phrases_of
from loadflock.planning.tariffs.tariff import WHOLE_DAY, Schedule, Tariff, Tiers
from loadflock.report.page import Blocks, Table

make, phrase = Blocks("tariff"), phrases_of("tariff")
# What is charged, when, its price, and whether the revenue-neutral factor applies to it.
_Item = tuple[Phrase, Text, float, bool]


def price_table(
    tariff: Tariff, name: Text, unit: Text, *, is_current: bool, neutral_factor: float | None = None
) -> Table:
    """Tabulate a tariff's prices, and those at `neutral_factor` beside them."""
    what, when, prices, scaled = zip(*_energy_items(tariff), *_other_items(tariff), strict=True)
    columns: list[Any] = [("charge", what), ("applies", when), ("price", prices, ",.4f")]
    if neutral_factor:
        columns.append(("neutral_price", np.where(scaled, neutral_factor, 1) * prices, ",.4f"))
    title = "prices_current" if is_current else "prices_proposed"
    return make.table(title, columns, plan=name, currency=unit)


def _energy_items(tariff: Tariff) -> Iterator[_Item]:
    always = phrase("always")
    if tariff.price is not None:
        yield phrase("item_energy"), always, tariff.price, True
    for window in tariff.windows:
        name = phrase("item_window", name=window.label(phrase("part_energy")))
        yield name, _when(window, tariff), window.price, True
        if window.export_credit is not None:
            yield phrase("item_export"), _when(window, tariff), window.export_credit, False
    if dated := [each.price for each in tariff.dated_prices]:
        span = {
            "first": tariff.dated_prices[0].start.date(),
            "last": tariff.dated_prices[-1].end.date(),
        }
        when = phrase("dated_spans", count=len(dated), **span)
        yield (
            phrase("item_dated_highest" if min(dated) < max(dated) else "item_dated"),
            when,
            max(dated),
            True,
        )
        if min(dated) < max(dated):
            yield phrase("item_dated_lowest"), when, min(dated), True
    if tariff.tiers:
        yield from _tier_items(tariff.tiers, tariff)


def _other_items(tariff: Tariff) -> Iterator[_Item]:
    always = phrase("always")
    for charge in tariff.demand:
        name = phrase("item_demand", minutes=charge.interval_minutes)
        yield name, _when(charge, tariff), charge.price_per_kw, False
    fixed = {"daily": tariff.daily_charge, "monthly": tariff.monthly_charge}
    fixed |= {"minimum": tariff.minimum_monthly_bill, "export": tariff.export_credit}
    yield from ((phrase(f"item_{key}"), always, each, False) for key, each in fixed.items() if each)
    for tax in tariff.taxes:
        key = "item_levy" if tax.rate is None else "item_tax"
        yield (
            phrase(key, name=tax.label(phrase("part_tax"))),
            always,
            tax.rate or tax.per_kwh or 0,
            False,
        )


def _tier_items(tiers: Tiers, tariff: Tariff) -> Iterator[_Item]:
    def span(limits: tuple[float, ...], tier: int) -> Phrase:
        if tier == len(limits):
            return phrase("tier_above", low=limits[-1])
        return phrase("tier_between", low=(0, *limits)[tier], high=limits[tier])

    for tier, price in enumerate(tiers.rates):
        own = span(tiers.limits_kwh, tier)
        when = [phrase(f"per_{tiers.period}", span=own, month=tiers.start_month)]
        when += [
            phrase("tier_season", span=span(limits, tier), months=tariff.seasons[season])
            for season, limits in tiers.season_limits_kwh.items()
        ]
        name = phrase("item_tier" if tiers.prices else "item_surcharge", n=tier + 1)
        yield name, phrase("list", items=when), price, True


def _when(schedule: Schedule, tariff: Tariff) -> Phrase:
    parts: list[Text] = [schedule.hours] if schedule.hours != WHOLE_DAY else []
    if schedule.days != "all":
        parts.append(phrase(f"days_{schedule.days}"))
    if schedule.season:
        parts.append(phrase("in_months", months=tariff.seasons[schedule.season]))
    return phrase("list", items=parts) if parts else phrase("always")
