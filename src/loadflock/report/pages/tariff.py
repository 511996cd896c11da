"""The tariff report and its files."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.tariffs.results import HALF_CENT, PERCENTILES, Peak, Plan, TariffComparison
from loadflock.planning.tariffs.tariff import WHOLE_DAY, Schedule, Tariff, Tiers, code_of
from loadflock.report.charts import (
    Chart,
    axis,
    bars,
    category_axis,
    hour_axis,
    line,
    points,
    slot_hours,
)
from loadflock.report.page import (
    Block,
    Column,
    KeyFigure,
    Note,
    Page,
    Row,
    Section,
    Table,
    table_of,
)
from loadflock.report.pages.planning import group_colour, method_section, remarks, subtitle
from loadflock.report.record import Report, with_workbook
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour, faded

phrase = phrases_of("tariff")
FILES = ("bills.csv", "bills_by_segment.csv", "plans.csv", "results.xlsx")

_CURRENT_COLOUR = "#B4BEC9"


def _files(result: TariffComparison, lang: Language) -> dict[str, Any]:
    by_segment = result.worded(result.coded_by_segment, lang)
    return with_workbook(
        ("plans.csv", phrase("plans"), result.plan_table_in(lang)),
        ("bills_by_segment.csv", Phrase("planning.by_segment"), by_segment),
        ("bills.csv", phrase("bills"), result.worded(result.coded_bills, lang)),
    )


def _page(result: TariffComparison) -> Page:
    examples = [plan.name for plan in result.plans if plan.tariff.example]
    many = result.homes > 1
    method = [phrase(f"method_{part}") for part in ("bills", "gaps", "partial")]
    return Page(
        title=phrase("title", current=result.current.name, proposed=result.proposed.name),
        subtitle=subtitle(result.homes, result.first_date, result.last_date),
        key_figures=_key_figures(result),
        overview=[
            Note(phrase("examples", names=examples), warning=True) if examples else None,
            _spread_chart(result) if many else None,
        ],
        sections=[
            Section(phrase("winners_and_losers"), _winners(result) if many else []),
            Section(phrase("revenue" if many else "bills"), _revenue(result)),
            Section(phrase("cheapest"), _cheapest(result) if many else []),
            Section(phrase("shifting"), _shifting(result)),
            Section(phrase("plans"), [_price_table(result, plan) for plan in result.plans]),
            method_section(result, method),
        ],
    )


def _spread_chart(result: TariffComparison) -> Chart:
    rows, names = _rows_of(result, result.proposed), [group.name for group in result.groups]
    low, middle, high = (rows[f"change_per_month_p{level}"].to_numpy() for level in PERCENTILES)
    shades = [faded(group_colour(group), 0.5) for group in result.groups]
    return Chart(
        "change_by_segment",
        phrase("spread_title", plan=result.proposed.name),
        [
            bars(high - low, names, "", shades, orientation="h", base=low, hoverinfo="skip"),
            points(middle, names, "", INK, size=10, opacity=1, hoverinfo="x+y"),
        ],
        x=axis(_priced(result, "change_axis"), ",", showgrid=True, zerolinecolor=INK),
        y=category_axis(autorange="reversed"),
        caption=phrase("spread_caption"),
        height=80 + 42 * len(names),
    )


def _winners(result: TariffComparison) -> list[Block]:
    tables = [_winner_table(result, plan) for plan in result.plans[1:]]
    return [tables[0], _histogram(result, result.proposed), *tables[1:]]


def _winner_table(result: TariffComparison, plan: Plan) -> Table:
    rows = _rows_of(result, plan)
    columns: list[Any] = [
        (Phrase("planning.segment"), [group.name for group in result.groups]),
        (Column(Phrase("planning.homes"), ","), rows["homes"]),
        (Column(phrase("pay_less"), ".0%"), rows["winners"] / rows["homes"]),
        (Column(phrase("pay_more"), ".0%"), rows["losers"] / rows["homes"]),
        *((Column(phrase(f"p{p}"), "+z,.2f"), rows[f"change_per_month_p{p}"]) for p in PERCENTILES),
    ]
    for p in PERCENTILES:
        columns.append((Column(phrase(f"p{p}_percent"), "+z.1f"), rows[f"change_percent_p{p}"]))
    return table_of(
        columns,
        title=_priced(result, "winners_title", plan=plan.name),
        caption=phrase("winners_caption") if plan is result.proposed else "",
        colours=[group_colour(group) for group in result.groups],
        highlight=len(result.groups) - 1,
    )


def _histogram(result: TariffComparison, plan: Plan) -> Chart | None:
    if plan.winners + plan.losers < 20:
        return None
    middles, counts = (plan.change_edges[:-1] + plan.change_edges[1:]) / 2, plan.change_counts
    sides = (("pay_less", middles < 0, BETTER), ("pay_more", middles > 0, WORSE))
    return Chart(
        "change_histogram",
        phrase("histogram_title", plan=plan.name),
        [
            bars(middles[side], counts[side], phrase(f"{name}"), shade)
            for name, side, shade in sides
            if counts[side].any()
        ],
        x=axis(_priced(result, "change_axis"), ","),
        y=axis(Phrase("planning.homes"), ","),
        layout={"barmode": "overlay", "bargap": 0.08, "showlegend": True},
        caption=phrase("histogram_caption"),
        height=260,
    )


def _revenue(result: TariffComparison) -> list[Block]:
    now, plans, many = result.current.revenue, result.plans, result.homes > 1
    spec = "z,.0f" if abs(now) >= 10_000 else "z,.2f"
    parts = {part: [plan.parts[part] for plan in plans] for part in result.current.parts}
    used = [(Column(phrase(f"part_{n}"), spec), sums) for n, sums in parts.items() if any(sums)]
    changes = [None, *(_change(plan.revenue, now) for plan in plans[1:])]
    columns: list[Any] = [
        (phrase("plan"), [plan.name for plan in plans]),
        *(used if len(used) > 1 else []),
        (Column(phrase("total"), spec), [plan.revenue for plan in plans]),
        (Column(phrase("change"), "+z.1%"), changes),
    ]
    makeup = table_of(columns, title=_priced(result, "revenue_title" if many else "bill_title"))
    return [makeup, _options(result) if many else None]


def _options(result: TariffComparison) -> Table:
    now, count, plans = result.current.revenue, result.homes, result.plans[1:]
    opted = [_change(plan.opt_in_revenue, now) for plan in plans]
    factors = [plan.neutral_factor and plan.neutral_factor - 1 for plan in plans]
    winners = [plan.neutral_winners and plan.neutral_winners / count for plan in plans]
    columns: list[Any] = [
        (phrase("plan"), [plan.name for plan in plans]),
        (Column(phrase("if_all_move"), "+z.1%"), [_change(p.revenue, now) for p in plans]),
        (Column(phrase("if_winners_move"), "+z.1%"), opted),
        (Column(phrase("pay_less"), ".0%"), [plan.winners / count for plan in plans]),
        (Column(phrase("neutral_change"), "+z.1%"), factors),
        (Column(phrase("neutral_winners"), ".0%"), winners),
    ]
    return table_of(columns, title=phrase("options_title"), caption=phrase("options_caption"))


def _cheapest(result: TariffComparison) -> list[Block]:
    rows, names = [_rows_of(result, plan) for plan in result.plans], [g.name for g in result.groups]
    best = np.argmax([plan["cheapest_for_segment"].to_numpy() for plan in rows], axis=0)
    means = zip(result.plans, rows, strict=True)
    table = table_of(
        [
            (Phrase("planning.segment"), names),
            *((Column(plan.name, "z,.2f"), own["bill_per_month"]) for plan, own in means),
            (phrase("cheapest"), [result.plans[index].name for index in best]),
        ],
        title=_priced(result, "mean_bill_title"),
        colours=[group_colour(group) for group in result.groups],
        highlight=len(names) - 1,
    )
    shares = [plan.select(pl.col("cheapest_for_homes") / pl.col("homes"))[:, 0] for plan in rows]
    labels = {"texttemplate": "%{x:.0%}", "textposition": "inside", "textangle": 0}
    chart = Chart(
        "cheapest_plan",
        phrase("cheapest_title"),
        [
            bars(share, names, plan.name, _plan_colour(n), orientation="h", **labels)
            for n, (plan, share) in enumerate(zip(result.plans, shares, strict=True))
        ],
        x=axis("", ".0%", range=[0, 1]),
        y=category_axis(autorange="reversed"),
        layout={
            "barmode": "stack",
            "legend": {"traceorder": "normal"},
            "uniformtext": {"mode": "hide", "minsize": 11},
        },
        caption=phrase("cheapest_caption"),
        height=80 + 42 * len(names),
    )
    return [table, chart]


def _plan_colour(index: int) -> str:
    # From the palette's far end, so that a plan is not taken for a segment.
    return colour(index + 6) if index else _CURRENT_COLOUR


def _shifting(result: TariffComparison) -> list[Block]:
    if not any(plan.shifting for plan in result.plans) or not result.peak:
        return []
    fall = 1 - 2**-result.elasticity
    assumption = phrase("assumption_text", elasticity=result.elasticity, fall=fall)
    note = Note(assumption, phrase("assumption"))
    return [note, _shifting_table(result, result.peak), _peak_day_charts(result, result.peak)]


def _shifting_table(result: TariffComparison, peak: Peak) -> Table:
    now = result.current.revenue
    measured: list[Any] = [phrase("as_measured"), peak.kw, None, _moment(peak.start)]
    shifted = [
        [
            plan.name,
            after.peak.kw,
            _change(after.peak.kw, peak.kw),
            _moment(after.peak.start),
            after.moved_share,
            _change(plan.revenue, now),
            _change(after.revenue, now),
        ]
        for plan in result.plans
        if (after := plan.shifting)
    ]
    return Table(
        [
            phrase("plan"),
            Column(phrase("peak_kw")),
            Column(phrase("change"), "+z.1%"),
            phrase("peak_time"),
            Column(phrase("moved"), ".1%"),
            Column(phrase("revenue_unmoved"), "+z.1%"),
            Column(phrase("revenue_moved"), "+z.1%"),
        ],
        [measured + [None] * 3, *shifted],
    )


def _peak_day_charts(result: TariffComparison, peak: Peak) -> Row:
    """Draw the peak day, and the shift alone: a few percent hardly show on the whole load."""
    before_kw, hours = result.peak_day_kw, slot_hours(len(result.peak_day_kw))
    shade: dict[str, Any] = {"fill": "tozeroy", "fillcolor": faded(GREY, 0.12)}
    whole, moved = [line(hours, before_kw, phrase("as_measured"), GREY, **shade)], []
    for n, plan in enumerate(result.plans):
        if after := plan.shifting:
            whole.append(line(hours, after.peak_day_kw, plan.name, _plan_colour(n)))
            moved.append(line(hours, after.peak_day_kw - before_kw, plan.name, _plan_colour(n)))
    title, kw = phrase("peak_day_title", date=peak.start.date()), axis("kW", ",")
    return Row(
        [
            Chart("peak_day", title, whole, hour_axis(), kw | {"rangemode": "tozero"}),
            Chart("peak_day_change", phrase("peak_day_change"), moved, hour_axis(), kw),
        ]
    )


# What is charged, when, its price, and whether the revenue-neutral factor applies to it.
_Item = tuple[Phrase, Text, float, bool]


def _currency(result: TariffComparison) -> Phrase:
    return Verbatim(result.currency, "元" if code_of(result.currency) == "CNY" else None)


def _money(result: TariffComparison, amount: float, sign: str = "") -> Phrase:
    digits = format(amount, f"{sign}z,.{0 if abs(amount) >= 1000 and result.homes > 1 else 2}f")
    if not result.currency:
        return Verbatim(digits)
    if result.currency[-1] in "£$¥￥€":
        size = digits.lstrip("+-")
        return Verbatim(digits.removesuffix(size) + result.currency + size)
    return phrase("money", amount=digits, currency=_currency(result))


def _priced(result: TariffComparison, key: str, **values: Any) -> Phrase:
    """Return a title with the currency after it."""
    title = phrase(f"{key}", **values)
    if not result.currency:
        return title
    return phrase("in_currency", title=title, currency=_currency(result))


def _change(new: float, old: float) -> float | None:
    """Return the relative change; None where there was nothing, or a credit, to compare with."""
    return new / old - 1 if old > 0 else None


def _moment(start: datetime) -> str:
    return f"{start:%Y-%m-%d %H:%M}"


def _rows_of(result: TariffComparison, plan: Plan) -> pl.DataFrame:
    """Return a plan's row for each of `result.groups`."""
    index = next(n for n, each in enumerate(result.plans) if each is plan)
    return result.coded_by_segment.filter(plan=index)


def _price_table(result: TariffComparison, plan: Plan) -> Table:
    what, when, prices, scaled = zip(*_items(plan.tariff), strict=True)
    columns: list[Any] = [(phrase("charge"), what), (phrase("applies"), when)]
    columns.append((Column(phrase("price"), ",.4f"), prices))
    if plan.neutral_factor and plan is not result.current and result.homes > 1:
        neutral = np.where(scaled, plan.neutral_factor, 1) * prices
        columns.append((Column(phrase("neutral_price"), ",.4f"), neutral))
    role = "prices_current" if plan is result.current else "prices_proposed"
    return table_of(columns, title=_priced(result, role, plan=plan.name))


def _items(tariff: Tariff) -> Iterator[_Item]:
    always = phrase("always")
    if tariff.price is not None:
        yield phrase("item_energy"), always, tariff.price, True
    for window in tariff.windows:
        name = phrase("item_window", name=window.label(phrase("part_energy")))
        yield name, _when(window, tariff), window.price, True
        if window.export_credit is not None:
            yield phrase("item_export"), _when(window, tariff), window.export_credit, False
    if tariff.tiers:
        yield from _tier_items(tariff.tiers, tariff)
    for charge in tariff.demand:
        name = phrase("item_demand", minutes=charge.interval_minutes)
        yield name, _when(charge, tariff), charge.price_per_kw, False
    fixed = {"daily": tariff.daily_charge, "monthly": tariff.monthly_charge}
    for key, price in (fixed | {"export": tariff.export_credit}).items():
        if price:
            yield phrase(f"item_{key}"), always, price, False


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


# Percentiles say little about fewer homes.
_MANY_HOMES = 10
_SUSPECT_RATIO = 10


def _key_figures(result: TariffComparison) -> list[KeyFigure]:
    plan, now = result.proposed, result.current.revenue
    difference = KeyFigure(
        number(_change(plan.revenue, now), "+z.1%"),
        phrase("key_revenue" if result.homes > 1 else "change"),
        _money(result, plan.revenue - now, "+"),
    )
    if result.homes == 1:
        bills = [KeyFigure(_money(result, each.revenue), each.name) for each in result.plans[:2]]
        return [*bills, difference]
    middle = _rows_of(result, plan)["change_per_month_p50"][-1]
    counts = {"key_less": plan.winners, "key_more": plan.losers}
    return [
        difference,
        *(_share_of_homes(result, key, n) for key, n in counts.items()),
        KeyFigure(_money(result, middle, "+"), phrase("key_middle"), phrase("a_month")),
    ]


def _share_of_homes(result: TariffComparison, key: str, n: int) -> KeyFigure:
    return KeyFigure(percent(n / result.homes), phrase(key), phrase("of", n=n, all=result.homes))


def _findings(result: TariffComparison) -> list[Phrase]:
    plan = result.proposed
    if not plan.winners and not plan.losers:
        opening = [phrase("found_same", plan=plan.name)]
    elif result.homes == 1:
        opening = [_on_one_home(result)]
    else:
        opening = [
            _on_revenue(result),
            *_on_homes(result),
            *_on_segments(result),
            *_on_choices(result),
        ]
    return [*_on_mixed_units(result), *opening, *_on_cheapest(result), *_on_shifting(result)]


def _on_mixed_units(result: TariffComparison) -> list[Phrase]:
    """Warn of pence among pounds, or 分 among 元: they put one sum far above its like."""
    energy = [plan.parts["energy"] for plan in result.plans]
    largest = max(*energy, *(plan.parts["fixed"] for plan in result.plans))
    return [phrase("found_mixed_units")] if 0 < _SUSPECT_RATIO * min(energy) < largest else []


def _moves(result: TariffComparison, revenue: float) -> Phrase:
    now = result.current.revenue
    if abs(revenue - now) < HALF_CENT:
        return phrase("stays")
    size, share = _money(result, abs(revenue - now)), _change(revenue, now)
    if share is not None:
        size = phrase("share_and_amount", share=abs(share), amount=size)
    return phrase("rises" if revenue > now else "falls", size=size)


def _on_one_home(result: TariffComparison) -> Phrase:
    before, after = (_money(result, plan.revenue) for plan in result.plans[:2])
    moves = _moves(result, result.proposed.revenue)
    values = {"plan": result.proposed.name, "kwh": result.kwh}
    return phrase("found_one_home", moves=moves, before=before, after=after, **values)


def _on_revenue(result: TariffComparison) -> Phrase:
    plan = result.proposed
    return phrase("found_revenue", plan=plan.name, moves=_moves(result, plan.revenue))


def _on_homes(result: TariffComparison) -> list[Phrase]:
    plan, everyone = result.proposed, _rows_of(result, result.proposed).row(-1, named=True)
    less, more = (percent(count / result.homes) for count in (plan.winners, plan.losers))
    sentence = phrase("found_homes", less=less, more=more)
    if result.homes >= _MANY_HOMES and (worst := everyone["change_per_month_p90"]) > HALF_CENT:
        return [phrase("found_hardest_hit", homes=sentence, amount=_money(result, worst))]
    return [sentence]


def _on_segments(result: TariffComparison) -> list[Phrase]:
    before, after = (_rows_of(result, plan)["revenue"] for plan in result.plans[:2])
    rows = zip(after, before, result.groups, strict=True)
    pairs = [(new / old - 1, group.name) for new, old, group in rows if group.number and old > 0]
    if len(pairs) < 2:
        return []
    (low, best), *_, (high, worst) = sorted(pairs, key=lambda pair: pair[0])
    return [phrase("found_segments", best=best, worst=worst, low=low, high=high)]


def _on_choices(result: TariffComparison) -> list[Phrase]:
    plan = result.proposed
    found = [phrase("found_opt_in", moves=_moves(result, plan.opt_in_revenue))]
    if plan.neutral_factor is None or plan.neutral_winners is None:
        return [*found, phrase("found_no_neutral")]
    key = "found_neutral_lower" if plan.neutral_factor < 1 else "found_neutral_higher"
    less = percent(plan.neutral_winners / result.homes)
    return [*found, phrase(key, by=abs(plan.neutral_factor - 1), less=less)]


def _on_cheapest(result: TariffComparison) -> list[Phrase]:
    if len(result.plans) == 2:
        return []
    plans = sorted(result.plans, key=lambda plan: -plan.cheapest_for)
    if result.homes == 1:
        return [phrase("found_cheapest_one", plan=plans[0].name)]
    shares = [
        phrase("plan_share", plan=plan.name, share=percent(plan.cheapest_for / result.homes))
        for plan in plans
        if plan.cheapest_for
    ]
    return [phrase("found_cheapest", shares=shares)]


def _on_shifting(result: TariffComparison) -> list[Phrase]:
    if not (after := result.proposed.shifting) or not (peak := result.peak):
        return []
    return [
        phrase(
            "found_shifting" if result.homes > 1 else "found_shifting_one",
            elasticity=result.elasticity,
            before=number(peak.kw),
            after=number(after.peak.kw),
            change=number(_change(after.peak.kw, peak.kw), "+z.1%"),
            time=_moment(after.peak.start),
            moves=_moves(result, after.revenue),
        )
    ]


REPORT = Report(FILES, _files, _findings, remarks, _page)
