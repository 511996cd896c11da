"""The first screen of the tariff report, and prices as a reader sees them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from loadflock.language import Phrase, Verbatim
from loadflock.planning.tariffs.currency import code_of
from loadflock.planning.tariffs.outcomes import HALF_CENT
from loadflock.planning.tariffs.results import Plan, TariffComparison
from loadflock.planning.tariffs.schedule import WHOLE_DAY, Schedule
from loadflock.planning.tariffs.tariff import Tariff, Tiers
from loadflock.report.page import Column, KeyFigure, Table
from loadflock.report.text import Text, number, percent

# What is charged, when, its price, and whether the revenue-neutral factor applies to it.
_Item = tuple[Phrase, Text, float, bool]


def _currency(result: TariffComparison) -> Phrase:
    return Verbatim(result.currency, "元" if code_of(result.currency) == "CNY" else None)


def money(result: TariffComparison, amount: float, sign: str = "") -> Phrase:
    digits = format(amount, f"{sign}z,.{0 if abs(amount) >= 1000 and result.homes > 1 else 2}f")
    if not result.currency:
        return Verbatim(digits)
    if result.currency[-1] in "£$¥￥€":
        size = digits.lstrip("+-")
        return Verbatim(digits.removesuffix(size) + result.currency + size)
    return Phrase("tariff.money", amount=digits, currency=_currency(result))


def priced(result: TariffComparison, key: str, **values: Any) -> Phrase:
    """A title with the currency after it."""
    title = Phrase(f"tariff.{key}", **values)
    if not result.currency:
        return title
    return Phrase("tariff.in_currency", title=title, currency=_currency(result))


def change(new: float, old: float) -> float | None:
    """None where there was nothing, or a credit, to compare with."""
    return new / old - 1 if old > 0 else None


def moment(start: datetime) -> str:
    return f"{start:%Y-%m-%d %H:%M}"


def rows_of(result: TariffComparison, plan: Plan) -> pl.DataFrame:
    """A row for each of `result.groups`."""
    return result.by_segment.filter(pl.col("plan") == str(plan.name))


def price_table(result: TariffComparison, plan: Plan) -> Table:
    factor = plan.neutral_factor if plan is not result.current and result.homes > 1 else None
    neutral = [Column(Phrase("tariff.neutral_price"), ",.4f")] if factor else []
    role = "prices_current" if plan is result.current else "prices_proposed"
    return Table(
        [
            Phrase("tariff.charge"),
            Phrase("tariff.applies"),
            Column(Phrase("tariff.price"), ",.4f"),
            *neutral,
        ],
        [
            [what, when, price, *([price * factor if scaled else price] if factor else [])]
            for what, when, price, scaled in _items(plan.tariff)
        ],
        title=priced(result, role, plan=plan.name),
    )


def _items(tariff: Tariff) -> Iterator[_Item]:
    always = Phrase("tariff.always")
    if tariff.price is not None:
        yield Phrase("tariff.item_energy"), always, tariff.price, True
    for window in tariff.windows:
        name = Phrase("tariff.item_window", name=window.label(Phrase("tariff.part_energy")))
        yield name, _when(window, tariff), window.price, True
        if window.export_credit is not None:
            yield Phrase("tariff.item_export"), _when(window, tariff), window.export_credit, False
    if tariff.tiers:
        yield from _tier_items(tariff.tiers, tariff)
    for charge in tariff.demand:
        name = Phrase("tariff.item_demand", minutes=charge.interval_minutes)
        yield name, _when(charge, tariff), charge.price_per_kw, False
    fixed = {"daily": tariff.daily_charge, "monthly": tariff.monthly_charge}
    for key, price in (fixed | {"export": tariff.export_credit}).items():
        if price:
            yield Phrase(f"tariff.item_{key}"), always, price, False


def _tier_items(tiers: Tiers, tariff: Tariff) -> Iterator[_Item]:
    def span(limits: tuple[float, ...], tier: int) -> Phrase:
        if tier == len(limits):
            return Phrase("tariff.tier_above", low=limits[-1])
        return Phrase("tariff.tier_between", low=(0, *limits)[tier], high=limits[tier])

    for tier, price in enumerate(tiers.rates):
        own = span(tiers.limits_kwh, tier)
        when = [Phrase(f"tariff.per_{tiers.period}", span=own, month=tiers.start_month)]
        when += [
            Phrase("tariff.tier_season", span=span(limits, tier), months=tariff.seasons[season])
            for season, limits in tiers.season_limits_kwh.items()
        ]
        name = Phrase("tariff.item_tier" if tiers.prices else "tariff.item_surcharge", n=tier + 1)
        yield name, Phrase("tariff.list", items=when), price, True


def _when(schedule: Schedule, tariff: Tariff) -> Phrase:
    parts: list[Text] = [schedule.hours] if schedule.hours != WHOLE_DAY else []
    if schedule.days != "all":
        parts.append(Phrase(f"tariff.days_{schedule.days}"))
    if schedule.season:
        parts.append(Phrase("tariff.in_months", months=tariff.seasons[schedule.season]))
    return Phrase("tariff.list", items=parts) if parts else Phrase("tariff.always")


# Percentiles say little about fewer homes.
_MANY_HOMES = 10
_SUSPECT_RATIO = 10


def key_figures(result: TariffComparison) -> list[KeyFigure]:
    plan, now = result.proposed, result.current.revenue
    difference = KeyFigure(
        number(change(plan.revenue, now), "+z.1%"),
        Phrase("tariff.key_revenue" if result.homes > 1 else "tariff.change"),
        money(result, plan.revenue - now, "+"),
    )
    if result.homes == 1:
        bills = [KeyFigure(money(result, each.revenue), each.name) for each in result.plans[:2]]
        return [*bills, difference]
    middle = rows_of(result, plan)["change_per_month_p50"][-1]
    return [
        difference,
        *(
            KeyFigure(
                percent(n / result.homes), Phrase(key), Phrase("tariff.of", n=n, all=result.homes)
            )
            for key, n in (("tariff.key_less", plan.winners), ("tariff.key_more", plan.losers))
        ),
        KeyFigure(
            money(result, middle, "+"), Phrase("tariff.key_middle"), Phrase("tariff.a_month")
        ),
    ]


def findings(result: TariffComparison) -> list[Phrase]:
    plan = result.proposed
    if not plan.winners and not plan.losers:
        opening = [Phrase("tariff.found_same", plan=plan.name)]
    elif result.homes == 1:
        opening = [_one_home(result)]
    else:
        opening = [_revenue(result), *_homes(result), *_segments(result), *_choices(result)]
    return [*_mixed_units(result), *opening, *_cheapest(result), *_shifting(result)]


def _mixed_units(result: TariffComparison) -> list[Phrase]:
    """Pence among pounds, or 分 among 元, put one sum a hundred times above its like."""
    energy = [plan.parts["energy"] for plan in result.plans]
    largest = max(*energy, *(plan.parts["fixed"] for plan in result.plans))
    return [Phrase("tariff.found_mixed_units")] * (0 < _SUSPECT_RATIO * min(energy) < largest)


def _moves(result: TariffComparison, revenue: float) -> Phrase:
    now = result.current.revenue
    if abs(revenue - now) < HALF_CENT:
        return Phrase("tariff.stays")
    size, share = money(result, abs(revenue - now)), change(revenue, now)
    if share is not None:
        size = Phrase("tariff.share_and_amount", share=abs(share), amount=size)
    return Phrase("tariff.rises" if revenue > now else "tariff.falls", size=size)


def _one_home(result: TariffComparison) -> Phrase:
    before, after = (money(result, plan.revenue) for plan in result.plans[:2])
    moves = _moves(result, result.proposed.revenue)
    values = {"plan": result.proposed.name, "kwh": result.kwh}
    return Phrase("tariff.found_one_home", moves=moves, before=before, after=after, **values)


def _revenue(result: TariffComparison) -> Phrase:
    plan = result.proposed
    return Phrase("tariff.found_revenue", plan=plan.name, moves=_moves(result, plan.revenue))


def _homes(result: TariffComparison) -> list[Phrase]:
    plan, everyone = result.proposed, rows_of(result, result.proposed).row(-1, named=True)
    less, more = (percent(count / result.homes) for count in (plan.winners, plan.losers))
    sentence = Phrase("tariff.found_homes", less=less, more=more)
    if result.homes >= _MANY_HOMES and (worst := everyone["change_per_month_p90"]) > HALF_CENT:
        return [Phrase("tariff.found_hardest_hit", homes=sentence, amount=money(result, worst))]
    return [sentence]


def _segments(result: TariffComparison) -> list[Phrase]:
    before, after = (rows_of(result, plan)["revenue"] for plan in result.plans[:2])
    rows = zip(after, before, result.groups, strict=True)
    pairs = [(new / old - 1, group.name) for new, old, group in rows if group.number and old > 0]
    if len(pairs) < 2:
        return []
    (low, best), *_, (high, worst) = sorted(pairs, key=lambda pair: pair[0])
    return [Phrase("tariff.found_segments", best=best, worst=worst, low=low, high=high)]


def _choices(result: TariffComparison) -> list[Phrase]:
    plan = result.proposed
    found = [Phrase("tariff.found_opt_in", moves=_moves(result, plan.opt_in_revenue))]
    if plan.neutral_factor is None or plan.neutral_winners is None:
        return [*found, Phrase("tariff.found_no_neutral")]
    key = "tariff.found_neutral_" + ("lower" if plan.neutral_factor < 1 else "higher")
    less = percent(plan.neutral_winners / result.homes)
    return [*found, Phrase(key, by=abs(plan.neutral_factor - 1), less=less)]


def _cheapest(result: TariffComparison) -> list[Phrase]:
    if len(result.plans) == 2:
        return []
    plans = sorted(result.plans, key=lambda plan: -plan.cheapest_for)
    if result.homes == 1:
        return [Phrase("tariff.found_cheapest_one", plan=plans[0].name)]
    shares = [
        Phrase("tariff.plan_share", plan=plan.name, share=percent(plan.cheapest_for / result.homes))
        for plan in plans
        if plan.cheapest_for
    ]
    return [Phrase("tariff.found_cheapest", shares=shares)]


def _shifting(result: TariffComparison) -> list[Phrase]:
    if not (after := result.proposed.shifting) or not (peak := result.peak):
        return []
    return [
        Phrase(
            "tariff.found_shifting" if result.homes > 1 else "tariff.found_shifting_one",
            elasticity=result.elasticity,
            before=number(peak.kw),
            after=number(after.peak.kw),
            change=number(change(after.peak.kw, peak.kw), "+z.1%"),
            time=moment(after.peak.start),
            moves=_moves(result, after.revenue),
        )
    ]
