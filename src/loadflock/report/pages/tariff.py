"""The tariff report and its files."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.tariffs import results
from loadflock.planning.tariffs.results import PERCENTILES, Peak, Plan, Shifting, TariffComparison
from loadflock.planning.tariffs.tariff import WHOLE_DAY, Schedule, Tariff, Tiers, code_of
from loadflock.report import charts, page
from loadflock.report.charts import Axis, Chart, Trace, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages.planning import by_segment, method_list, remarks, subtitle
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour, faded

make, phrase = Blocks("tariff"), phrases_of("tariff")
FILES = ("bills.csv", "bills_by_segment.csv", "plans.csv", "results.xlsx")

_CURRENT_COLOUR = "#B4BEC9"
# Percentiles say little about fewer homes.
_MANY_HOMES = 10
_SUSPECT_RATIO = 10
# What is charged, when, its price, and whether the revenue-neutral factor applies to it.
_Item = tuple[Phrase, Text, float, bool]
_Shifted = list[tuple[int, Plan, Shifting]]  # the plans that would move load, with their positions


def _files(result: TariffComparison, lang: Language) -> dict[str, Any]:
    return page.with_workbook(
        ("plans.csv", phrase("section_plans"), result.plan_table_in(lang)),
        ("bills_by_segment.csv", phrase("planning.by_segment"), result.by_segment_in(lang)),
        ("bills.csv", phrase("section_bills"), result.worded(result.coded_bills, lang)),
    )


def _page(result: TariffComparison) -> Page:
    examples = [plan.name for plan in result.plans if plan.tariff.example]
    warning = Note(phrase("examples", names=examples), warning=True) if examples else None
    many = result.homes > 1
    method = [phrase(f"method_{part}") for part in ("bills", "gaps", "partial")]
    return Page(
        phrase("title", current=result.current.name, proposed=result.proposed.name),
        subtitle(result.homes, result.first_date, result.last_date),
        _key_figures(result),
        [warning, _spread_chart(result) if many else None],
        make.sections(
            winners=_winners(result) if many else [],
            revenue=[_revenue(result, "revenue"), _options(result)] if many else [],
            bills=[] if many else [_revenue(result, "bill")],
            cheapest=_cheapest(result) if many else [],
            shifting=_shifting(result, result.peak) if result.peak else [],
            plans=[_price_table(result, plan) for plan in result.plans],
            method=method_list(result, method),
        ),
    )


def _spread_chart(result: TariffComparison) -> Chart:
    plan, (names, colours) = result.proposed, by_segment(result)
    rows = _rows_of(result, plan)
    low, middle, high = (rows[f"change_per_month_p{level}"].to_numpy() for level in PERCENTILES)
    shades = [faded(each, 0.5) for each in colours]
    spans = bars(high - low, names, "", shades, orientation="h", base=low, hoverinfo="skip")
    traces = [spans, charts.points(middle, names, "", INK, size=10, opacity=1, hoverinfo="x+y")]
    x = _change_axis(result) | {"showgrid": True, "zerolinecolor": INK}
    y = charts.category_axis(autorange="reversed")
    return make.chart("change_by_segment", traces, x, y, height=_height(result), plan=plan.name)


def _change_axis(result: TariffComparison) -> Axis:
    return axis(phrase("change_axis", currency=_in_currency(result)), ",")


def _height(result: TariffComparison) -> int:
    return 80 + 42 * len(result.groups)


def _winners(result: TariffComparison) -> list[Block]:
    first, *others = (_winner_table(result, plan) for plan in result.plans[1:])
    first = replace(first, caption=phrase("winners_explained"))
    return [first, _histogram(result, result.proposed), *others]


def _winner_table(result: TariffComparison, plan: Plan) -> Table:
    rows = _rows_of(result, plan)
    columns = [
        ("planning.homes", rows["homes"], ","),
        ("pay_less", rows["winners"] / rows["homes"], ".0%"),
        ("pay_more", rows["losers"] / rows["homes"], ".0%"),
        *((f"p{p}", rows[f"change_per_month_p{p}"], "+z,.2f") for p in PERCENTILES),
        *((f"p{p}_percent", rows[f"change_percent_p{p}"], "+z.1f") for p in PERCENTILES),
    ]
    return _segment_table(result, "winners", columns, plan=plan.name)


def _segment_table(result: TariffComparison, name: str, columns: Any, **facts: Any) -> Table:
    names, colours = by_segment(result)
    facts |= {"colours": colours, "highlight": len(names) - 1, "currency": _in_currency(result)}
    return make.table(name, [("planning.segment", names), *columns], **facts)


def _histogram(result: TariffComparison, plan: Plan) -> Chart | None:
    if plan.winners + plan.losers < 20:
        return None
    middles, counts = (plan.change_edges[:-1] + plan.change_edges[1:]) / 2, plan.change_counts
    sides = ((phrase("pay_less"), middles < 0, BETTER), (phrase("pay_more"), middles > 0, WORSE))
    traces = [bars(middles[at], counts[at], n, shade) for n, at, shade in sides if counts[at].any()]
    axes = _change_axis(result), axis(phrase("planning.homes"), ",")
    layout = {"barmode": "overlay", "bargap": 0.08, "showlegend": True}
    return make.chart("change_histogram", traces, *axes, layout, height=260, plan=plan.name)


def _revenue(result: TariffComparison, name: str) -> Table:
    now, plans = result.current.revenue, result.plans
    spec = "z,.0f" if abs(now) >= 10_000 else "z,.2f"
    parts = {part: [plan.parts[part] for plan in plans] for part in result.current.parts}
    used = [(f"part_{part}", sums, spec) for part, sums in parts.items() if any(sums)]
    columns = [
        ("plan", [plan.name for plan in plans]),
        *(used if len(used) > 1 else []),
        ("total", [plan.revenue for plan in plans], spec),
        ("change", [None, *(_change(plan.revenue, now) for plan in plans[1:])], "+z.1%"),
    ]
    return make.table(name, columns, currency=_in_currency(result))


def _options(result: TariffComparison) -> Table:
    now, n, plans = result.current.revenue, result.homes, result.plans[1:]
    columns = [
        ("plan", [plan.name for plan in plans]),
        ("if_all_move", [_change(plan.revenue, now) for plan in plans], "+z.1%"),
        ("if_winners_move", [_change(plan.opt_in_revenue, now) for plan in plans], "+z.1%"),
        ("pay_less", [plan.winners / n for plan in plans], ".0%"),
        ("neutral_change", [p.neutral_factor and p.neutral_factor - 1 for p in plans], "+z.1%"),
        ("neutral_winners", [p.neutral_winners and p.neutral_winners / n for p in plans], ".0%"),
    ]
    return make.table("options", columns)


def _cheapest(result: TariffComparison) -> list[Block]:
    names, _ = by_segment(result)
    labels = {"texttemplate": "%{x:.0%}", "textposition": "inside", "textangle": 0}
    columns: list[Any] = []
    traces, cheapest = [], []
    for index, plan in enumerate(result.plans):
        rows = _rows_of(result, plan)
        columns.append((plan.name, rows["bill_per_month"], "z,.2f"))
        share = rows["cheapest_for_homes"] / rows["homes"]
        traces.append(bars(share, names, plan.name, _plan_colour(index), orientation="h", **labels))
        cheapest.append(rows["cheapest_for_segment"])
    columns.append(("section_cheapest", [result.plans[n].name for n in np.argmax(cheapest, 0)]))
    x, y = axis("", ".0%", range=[0, 1]), charts.category_axis(autorange="reversed")
    layout = charts.STACKED | {"uniformtext": {"mode": "hide", "minsize": 11}}
    chart = make.chart("cheapest_plan", traces, x, y, layout, height=_height(result))
    return [_segment_table(result, "mean_bill", columns), chart]


def _plan_colour(index: int) -> str:
    # From the palette's far end, so that a plan is not taken for a segment.
    return colour(index + 6) if index else _CURRENT_COLOUR


def _shifting(result: TariffComparison, peak: Peak) -> list[Block]:
    shifted = [(n, plan, plan.shifting) for n, plan in enumerate(result.plans) if plan.shifting]
    if not shifted:
        return []
    fall = 1 - 2**-result.elasticity
    assumption = phrase("assumption_text", elasticity=result.elasticity, fall=fall)
    note = Note(assumption, phrase("assumption"))
    return [note, _shifting_table(result, peak, shifted), _peak_day(result, peak, shifted)]


def _shifting_table(result: TariffComparison, peak: Peak, shifted: _Shifted) -> Table:
    """Tabulate the peak as measured, then under each plan that would move load."""
    now, (_, plans, after) = result.current.revenue, zip(*shifted, strict=True)
    peaks = [peak, *(each.peak for each in after)]
    columns = [
        ("plan", [phrase("as_measured"), *(plan.name for plan in plans)]),
        ("peak_kw", [each.kw for each in peaks], ""),
        ("change", [None, *(_change(each.kw, peak.kw) for each in peaks[1:])], "+z.1%"),
        ("peak_time", [_moment(each.start) for each in peaks]),
        ("moved", [None, *(each.moved_share for each in after)], ".1%"),
        ("revenue_unmoved", [None, *(_change(each.revenue, now) for each in plans)], "+z.1%"),
        ("revenue_moved", [None, *(_change(each.revenue, now) for each in after)], "+z.1%"),
    ]
    return make.table("shifting", columns)


def _peak_day(result: TariffComparison, peak: Peak, shifted: _Shifted) -> Row:
    """Draw the peak day, and the shift alone: a few percent hardly show on the whole load."""
    before_kw, hours = result.peak_day_kw, charts.slot_hours(len(result.peak_day_kw))
    shade: Trace = {"fill": "tozeroy", "fillcolor": faded(GREY, 0.12)}
    whole, moved = [line(hours, before_kw, phrase("as_measured"), GREY, **shade)], []
    for index, plan, after in shifted:
        whole.append(line(hours, after.peak_day_kw, plan.name, _plan_colour(index)))
        moved.append(line(hours, after.peak_day_kw - before_kw, plan.name, _plan_colour(index)))
    x, y = charts.hour_axis(), axis("kW", ",")
    day = make.chart("peak_day", whole, x, y | {"rangemode": "tozero"}, date=peak.start.date())
    return Row([day, make.chart("peak_day_change", moved, x, y)])


def _currency(result: TariffComparison) -> Phrase:
    return Verbatim(result.currency, "元" if code_of(result.currency) == "CNY" else None)


def _in_currency(result: TariffComparison) -> Text:
    return phrase("in_currency", currency=_currency(result)) if result.currency else ""


def _money(result: TariffComparison, amount: float, sign: str = "") -> Phrase:
    digits = format(amount, f"{sign}z,.{0 if abs(amount) >= 1000 and result.homes > 1 else 2}f")
    if not result.currency:
        return Verbatim(digits)
    if result.currency[-1] in "£$¥￥€":
        size = digits.lstrip("+-")
        return Verbatim(digits.removesuffix(size) + result.currency + size)
    return phrase("money", amount=digits, currency=_currency(result))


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
    columns: list[Any] = [("charge", what), ("applies", when), ("price", prices, ",.4f")]
    if plan.neutral_factor and plan is not result.current and result.homes > 1:
        columns.append(("neutral_price", np.where(scaled, plan.neutral_factor, 1) * prices, ",.4f"))
    name = "prices_current" if plan is result.current else "prices_proposed"
    return make.table(name, columns, plan=plan.name, currency=_in_currency(result))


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


def _key_figures(result: TariffComparison) -> list[KeyFigure]:
    plan, now, count = result.proposed, result.current.revenue, result.homes
    label = phrase("key_revenue" if count > 1 else "change")
    share = number(_change(plan.revenue, now), "+z.1%")
    difference = KeyFigure(share, label, _money(result, plan.revenue - now, "+"))
    if count == 1:
        bills = [KeyFigure(_money(result, each.revenue), each.name) for each in result.plans[:2]]
        return [*bills, difference]
    sides = [
        KeyFigure(percent(n / count), phrase(key), phrase("of", n=n, all=count))
        for key, n in (("key_less", plan.winners), ("key_more", plan.losers))
    ]
    middle = _rows_of(result, plan)["change_per_month_p50"][-1]
    return [difference, *sides, make.figure("key_middle", _money(result, middle, "+"))]


def _findings(result: TariffComparison) -> Iterator[Phrase]:
    plan, energy = result.proposed, [plan.parts["energy"] for plan in result.plans]
    # Pence among pounds, or 分 among 元, put one sum far above its like.
    if 0 < _SUSPECT_RATIO * min(energy) < max(*energy, *(p.parts["fixed"] for p in result.plans)):
        yield phrase("found_mixed_units")
    moves = _moves(result, plan.revenue)
    if not plan.winners and not plan.losers:
        yield phrase("found_same", plan=plan.name)
    elif result.homes == 1:
        before, after = (_money(result, each.revenue) for each in result.plans[:2])
        facts = {"plan": plan.name, "kwh": result.kwh, "before": before, "after": after}
        yield phrase("found_one_home", moves=moves, **facts)
    else:
        yield phrase("found_revenue", plan=plan.name, moves=moves)
        yield from _on_winners(result, plan)
    if len(result.plans) > 2:
        yield _on_cheapest(result)
    if plan.shifting and result.peak:
        yield _on_shifting(result, result.peak, plan.shifting)


def _moves(result: TariffComparison, revenue: float) -> Phrase:
    now = result.current.revenue
    if abs(revenue - now) < results.HALF_CENT:
        return phrase("stays")
    size, share = _money(result, abs(revenue - now)), _change(revenue, now)
    if share is not None:
        size = phrase("share_and_amount", share=abs(share), amount=size)
    return phrase("rises" if revenue > now else "falls", size=size)


def _on_winners(result: TariffComparison, plan: Plan) -> Iterator[Phrase]:
    """Say who gains and loses, and what making the plan optional or neutral would do."""
    before, rows = _rows_of(result, result.current), _rows_of(result, plan)
    less, more = (percent(count / result.homes) for count in (plan.winners, plan.losers))
    sentence = phrase("found_homes", less=less, more=more)
    if (
        result.homes >= _MANY_HOMES
        and (hardest := rows["change_per_month_p90"][-1]) > results.HALF_CENT
    ):
        sentence = phrase("found_hardest_hit", homes=sentence, amount=_money(result, hardest))
    yield sentence
    sums = zip(rows["revenue"], before["revenue"], result.groups, strict=True)
    pairs = [(new / old - 1, group.name) for new, old, group in sums if group.number and old > 0]
    if len(pairs) > 1:
        (low, best), *_, (high, worst) = sorted(pairs, key=lambda pair: pair[0])
        yield phrase("found_segments", best=best, worst=worst, low=low, high=high)
    yield phrase("found_opt_in", moves=_moves(result, plan.opt_in_revenue))
    if plan.neutral_factor is None or plan.neutral_winners is None:
        yield phrase("found_no_neutral")
    else:
        key = "found_neutral_lower" if plan.neutral_factor < 1 else "found_neutral_higher"
        less = percent(plan.neutral_winners / result.homes)
        yield phrase(key, by=abs(plan.neutral_factor - 1), less=less)


def _on_cheapest(result: TariffComparison) -> Phrase:
    plans = [p for p in sorted(result.plans, key=lambda p: -p.cheapest_for) if p.cheapest_for]
    if result.homes == 1:
        return phrase("found_cheapest_one", plan=plans[0].name)
    shares = {plan.name: percent(plan.cheapest_for / result.homes) for plan in plans}
    said = [phrase("plan_share", plan=name, share=share) for name, share in shares.items()]
    return phrase("found_cheapest", shares=said)


def _on_shifting(result: TariffComparison, peak: Peak, after: Shifting) -> Phrase:
    return phrase(
        "found_shifting" if result.homes > 1 else "found_shifting_one",
        elasticity=result.elasticity,
        before=number(peak.kw),
        after=number(after.peak.kw),
        change=number(_change(after.peak.kw, peak.kw), "+z.1%"),
        time=_moment(after.peak.start),
        moves=_moves(result, after.revenue),
    )


REPORT = page.Report(FILES, _files, _findings, remarks, _page)
