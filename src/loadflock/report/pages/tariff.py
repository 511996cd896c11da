"""The tariff report and its files."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase
from loadflock.planning.tariffs.results import Peak, Plan, TariffComparison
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
from loadflock.report.page import Block, Column, Note, Page, Row, Section, Table
from loadflock.report.pages.planning import group_colour, method_section, subtitle, translated
from loadflock.report.pages.tariff_findings import (
    change,
    findings,
    key_figures,
    moment,
    price_table,
    priced,
    rows_of,
)
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour, faded

FILES = ("bills.csv", "bills_by_segment.csv", "plans.csv", "results.xlsx")

_CURRENT_COLOUR = "#B4BEC9"


def files(result: TariffComparison, lang: Language) -> dict[str, Any]:
    plans, segments = [plan.name for plan in result.plans], [g.name for g in result.groups]
    bills = translated(result.bills, lang, cheapest_plan=plans, segment_name=segments)
    by_segment = translated(result.by_segment, lang, plan=plans, segment_name=segments)
    totals = translated(result.plan_table, lang, plan=plans)
    return {
        "bills.csv": bills,
        "bills_by_segment.csv": by_segment,
        "plans.csv": totals,
        "results.xlsx": [
            (Phrase("tariff.plans"), totals),
            (Phrase("planning.by_segment"), by_segment),
            (Phrase("tariff.bills"), bills),
        ],
    }


def page(result: TariffComparison) -> Page:
    examples = [plan.name for plan in result.plans if plan.tariff.example]
    many = result.homes > 1
    method = [Phrase(f"tariff.method_{part}") for part in ("bills", "gaps", "partial")]
    return Page(
        title=Phrase("tariff.title", current=result.current.name, proposed=result.proposed.name),
        subtitle=subtitle(result.homes, result.first_date, result.last_date),
        findings=findings(result),
        key_figures=key_figures(result),
        overview=[
            Note(Phrase("tariff.examples", names=examples), warning=True) if examples else None,
            _spread_chart(result) if many else None,
        ],
        sections=[
            Section(Phrase("tariff.winners_and_losers"), _winners(result) if many else []),
            Section(Phrase("tariff.revenue" if many else "tariff.bills"), _revenue(result)),
            Section(Phrase("tariff.cheapest"), _cheapest(result) if many else []),
            Section(Phrase("tariff.shifting"), _shifting(result)),
            Section(Phrase("tariff.plans"), [price_table(result, plan) for plan in result.plans]),
            method_section([*method, *result.notes]),
        ],
    )


def _spread_chart(result: TariffComparison) -> Chart:
    rows, names = rows_of(result, result.proposed), [group.name for group in result.groups]
    low, middle, high = (rows[f"change_per_month_p{level}"].to_numpy() for level in (10, 50, 90))
    shades = [faded(group_colour(group), 0.5) for group in result.groups]
    return Chart(
        "change_by_segment",
        Phrase("tariff.spread_title", plan=result.proposed.name),
        [
            bars(high - low, names, "", shades, orientation="h", base=low, hoverinfo="skip"),
            points(middle, names, "", INK, size=10, opacity=1, hoverinfo="x+y"),
        ],
        x=axis(priced(result, "change_axis"), ",", showgrid=True, zerolinecolor=INK),
        y=category_axis(autorange="reversed"),
        caption=Phrase("tariff.spread_caption"),
        height=80 + 42 * len(names),
    )


def _winners(result: TariffComparison) -> list[Block]:
    tables = [_winner_table(result, plan) for plan in result.plans[1:]]
    return [tables[0], _histogram(result, result.proposed), *tables[1:]]


def _winner_table(result: TariffComparison, plan: Plan) -> Table:
    levels = (10, 50, 90)
    return Table(
        [
            Phrase("planning.segment"),
            Column(Phrase("planning.homes"), ","),
            Column(Phrase("tariff.pay_less"), ".0%"),
            Column(Phrase("tariff.pay_more"), ".0%"),
            *(Column(Phrase(f"tariff.p{level}"), "+z,.2f") for level in levels),
            *(Column(Phrase(f"tariff.p{level}_percent"), "+z.1f") for level in levels),
        ],
        [
            [
                group.name,
                row["homes"],
                row["winners"] / row["homes"],
                row["losers"] / row["homes"],
                *(row[f"change_per_month_p{level}"] for level in levels),
                *(row[f"change_percent_p{level}"] for level in levels),
            ]
            for group, row in zip(result.groups, rows_of(result, plan).to_dicts(), strict=True)
        ],
        title=priced(result, "winners_title", plan=plan.name),
        caption=Phrase("tariff.winners_caption") if plan is result.proposed else "",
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
        Phrase("tariff.histogram_title", plan=plan.name),
        [
            bars(middles[side], counts[side], Phrase(f"tariff.{name}"), shade)
            for name, side, shade in sides
            if counts[side].any()
        ],
        x=axis(priced(result, "change_axis"), ","),
        y=axis(Phrase("planning.homes"), ","),
        layout={"barmode": "overlay", "bargap": 0.08, "showlegend": True},
        caption=Phrase("tariff.histogram_caption"),
        height=260,
    )


def _revenue(result: TariffComparison) -> list[Block]:
    now, many = result.current.revenue, result.homes > 1
    money = "z,.0f" if abs(now) >= 10_000 else "z,.2f"
    parts = [part for part in result.current.parts if any(p.parts[part] for p in result.plans)]
    makeup = Table(
        [
            Phrase("tariff.plan"),
            *(Column(Phrase(f"tariff.part_{part}"), money) for part in parts if len(parts) > 1),
            Column(Phrase("tariff.total"), money),
            Column(Phrase("tariff.change"), "+z.1%"),
        ],
        [
            [
                plan.name,
                *(plan.parts[part] for part in parts if len(parts) > 1),
                plan.revenue,
                None if plan is result.current else change(plan.revenue, now),
            ]
            for plan in result.plans
        ],
        title=priced(result, "revenue_title" if many else "bill_title"),
    )
    return [makeup, _options(result) if many else None]


def _options(result: TariffComparison) -> Table:
    now, homes = result.current.revenue, result.homes
    return Table(
        [
            Phrase("tariff.plan"),
            Column(Phrase("tariff.if_all_move"), "+z.1%"),
            Column(Phrase("tariff.if_winners_move"), "+z.1%"),
            Column(Phrase("tariff.pay_less"), ".0%"),
            Column(Phrase("tariff.neutral_change"), "+z.1%"),
            Column(Phrase("tariff.neutral_winners"), ".0%"),
        ],
        [
            [
                plan.name,
                change(plan.revenue, now),
                change(plan.opt_in_revenue, now),
                plan.winners / homes,
                plan.neutral_factor and plan.neutral_factor - 1,
                plan.neutral_winners and plan.neutral_winners / homes,
            ]
            for plan in result.plans[1:]
        ],
        title=Phrase("tariff.options_title"),
        caption=Phrase("tariff.options_caption"),
    )


def _cheapest(result: TariffComparison) -> list[Block]:
    rows, names = [rows_of(result, plan) for plan in result.plans], [g.name for g in result.groups]
    best = np.argmax([plan["cheapest_for_segment"].to_numpy() for plan in rows], axis=0)
    table = Table(
        [
            Phrase("planning.segment"),
            *(Column(plan.name, "z,.2f") for plan in result.plans),
            Phrase("tariff.cheapest"),
        ],
        [
            [name, *(plan["bill_per_month"][n] for plan in rows), result.plans[best[n]].name]
            for n, name in enumerate(names)
        ],
        title=priced(result, "mean_bill_title"),
        colours=[group_colour(group) for group in result.groups],
        highlight=len(names) - 1,
    )
    shares = [plan.select(pl.col("cheapest_for_homes") / pl.col("homes"))[:, 0] for plan in rows]
    labels = {"texttemplate": "%{x:.0%}", "textposition": "inside", "textangle": 0}
    chart = Chart(
        "cheapest_plan",
        Phrase("tariff.cheapest_title"),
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
        caption=Phrase("tariff.cheapest_caption"),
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
    assumption = Phrase("tariff.assumption_text", elasticity=result.elasticity, fall=fall)
    note = Note(assumption, Phrase("tariff.assumption"))
    return [note, _shifting_table(result, result.peak), _peak_day_charts(result, result.peak)]


def _shifting_table(result: TariffComparison, peak: Peak) -> Table:
    now = result.current.revenue
    measured: list[Any] = [Phrase("tariff.as_measured"), peak.kw, None, moment(peak.start)]
    shifted = [
        [
            plan.name,
            after.peak.kw,
            change(after.peak.kw, peak.kw),
            moment(after.peak.start),
            after.moved_share,
            change(plan.revenue, now),
            change(after.revenue, now),
        ]
        for plan in result.plans
        if (after := plan.shifting)
    ]
    return Table(
        [
            Phrase("tariff.plan"),
            Column(Phrase("tariff.peak_kw")),
            Column(Phrase("tariff.change"), "+z.1%"),
            Phrase("tariff.peak_time"),
            Column(Phrase("tariff.moved"), ".1%"),
            Column(Phrase("tariff.revenue_unmoved"), "+z.1%"),
            Column(Phrase("tariff.revenue_moved"), "+z.1%"),
        ],
        [measured + [None] * 3, *shifted],
    )


def _peak_day_charts(result: TariffComparison, peak: Peak) -> Row:
    """A shift of a few percent hardly shows on the whole load, so it is also drawn alone."""
    before_kw, hours = result.peak_day_kw, slot_hours(len(result.peak_day_kw))
    shade: dict[str, Any] = {"fill": "tozeroy", "fillcolor": faded(GREY, 0.12)}
    whole, moved = [line(hours, before_kw, Phrase("tariff.as_measured"), GREY, **shade)], []
    for n, plan in enumerate(result.plans):
        if after := plan.shifting:
            whole.append(line(hours, after.peak_day_kw, plan.name, _plan_colour(n)))
            moved.append(line(hours, after.peak_day_kw - before_kw, plan.name, _plan_colour(n)))
    title, kw = Phrase("tariff.peak_day_title", date=peak.start.date()), axis("kW", ",")
    return Row(
        [
            Chart("peak_day", title, whole, hour_axis(), kw | {"rangemode": "tozero"}),
            Chart("peak_day_change", Phrase("tariff.peak_day_change"), moved, hour_axis(), kw),
        ]
    )
