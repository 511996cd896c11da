"""The tariff report and its files."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Text, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.tariffs.bills import PERCENTILES
from loadflock.planning.tariffs.results import Peak, Plan, Shifting, TariffComparison
from loadflock.report import charts, page
from loadflock.report.charts import Axis, Chart, Trace, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages.billing.advice import advice_cards
from loadflock.report.pages.billing.findings import findings, money_of, rows_of, shifted_peaks
from loadflock.report.pages.billing.money import change, elasticity_in_full, moment
from loadflock.report.pages.billing.prices import price_table
from loadflock.report.pages.planning import (
    by_segment,
    largest_areas,
    method_list,
    remarks,
    subtitle,
)
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour, faded
from loadflock.segments.privacy import is_reportable

make, phrase = Blocks("tariff"), phrases_of("tariff")
FILES = (
    "bills.csv",
    "bills_by_segment.csv",
    "bills_by_area.csv",
    "bills_by_current.csv",
    "plans.csv",
    "results.xlsx",
)

_CURRENT_COLOUR = "#B4BEC9"
_Shifted = list[tuple[int, Plan, Shifting]]  # the plans that would move load, with their positions


def _files(result: TariffComparison, lang: Language) -> dict[str, Any]:
    by_area, by_current = (
        None if frame is None else result.worded(frame, lang)
        for frame in (result.coded_by_area, result.coded_by_current)
    )
    return page.with_workbook(
        ("plans.csv", phrase("section_plans"), result.plan_table_in(lang)),
        ("bills_by_segment.csv", phrase("planning.by_segment"), result.by_segment_in(lang)),
        ("bills_by_area.csv", phrase("section_areas"), by_area),
        ("bills_by_current.csv", phrase("section_currents"), by_current),
        ("bills.csv", phrase("section_bills"), result.worded(result.coded_bills, lang)),
    )


def _page(result: TariffComparison) -> Page:
    proposals = {plan.name: plan.tariff for plan in result.plans[1:]}
    examples = [name for name, tariff in (result.currents | proposals).items() if tariff.example]
    warning = Note(phrase("examples", names=examples), warning=True) if examples else None
    many, several = result.homes > 1, len(proposals) > 1
    method = [phrase(f"method_{part}") for part in ("bills", "gaps", "partial")]
    proposed = phrase("some_proposals", count=len(proposals)) if several else result.proposed.name
    return Page(
        phrase("title", current=result.current.name, proposed=proposed),
        subtitle(result.homes, result.first_date, result.last_date),
        _leaders(result) if several and many else _key_figures(result),
        [warning, _spread_chart(result) if many else None],
        make.sections(
            winners=_winners(result) if many else [],
            revenue=[_revenue(result, "revenue"), _options(result)] if many else [],
            bills=[] if many else [_revenue(result, "bill")],
            cheapest=_cheapest(result) if many else [],
            advice=advice_cards(result) if many else [],
            currents=[_by_current(result, n) for n in range(1, len(result.plans))],
            areas=[area_table(result, n) for n in range(1, len(result.plans))],
            shifting=shifting_blocks(result),
            plans=_price_tables(result),
            method=method_list(result, method),
        ),
    )


def _spread_chart(result: TariffComparison) -> Chart:
    """Draw the changes of the one proposal by segment, or those of each of several."""
    name, rows = "change_by_segment", rows_of(result, result.proposed)
    names, colours = by_segment(result)
    if len(result.plans) > 2:
        name = "change_by_plan"
        rows = pl.concat(rows_of(result, p)[-1] for p in result.plans[1:])
        names = [plan.name for plan in result.plans[1:]]
        colours = [plan_colour(index) for index in rows["plan"]]
    low, middle, high = (rows[f"change_per_month_p{level}"].to_numpy() for level in PERCENTILES)
    shades, at = [faded(each, 0.5) for each in colours], np.arange(len(names))
    spans = bars(high - low, at, "", shades, orientation="h", base=low, hoverinfo="skip")
    traces = [spans, charts.points(middle, at, "", INK, size=10, opacity=1)]
    x = _change_axis(result) | {"showgrid": True, "zerolinecolor": INK}
    height, y = 80 + 42 * len(names), charts.row_axis(names, width=24)
    return make.chart(name, traces, x, y, height=height, plan=result.proposed.name)


def _change_axis(result: TariffComparison) -> Axis:
    return axis(phrase("change_axis", currency=money_of(result).unit), ",")


def _winners(result: TariffComparison) -> list[Block]:
    first, *others = (winner_table(result, plan) for plan in result.plans[1:])
    first = replace(first, caption=phrase("winners_explained"))
    return [first, _histogram(result, result.proposed), *others]


def _group_columns(rows: pl.DataFrame) -> list[Any]:
    before = rows["revenue"] - rows["revenue_change"]
    return [
        ("planning.homes", rows["homes"], ","),
        ("pay_less", rows["winners"] / rows["homes"], ".0%"),
        ("pay_more", rows["losers"] / rows["homes"], ".0%"),
        ("bills_together", map(change, rows["revenue"], before), "+z.1%"),
        *((f"p{p}", rows[f"change_per_month_p{p}"], "+z,.2f") for p in PERCENTILES),
    ]


def area_table(
    result: TariffComparison, plan: int, file: str = "bills_by_area.csv"
) -> Table | None:
    """Tabulate a proposal's winners and losers by transformer area, if there are areas."""
    if result.coded_by_area is None:
        return None
    rows = result.coded_by_area.filter(plan=plan)
    shown, facts = largest_areas(
        rows.with_columns(hit=pl.col("losers") / pl.col("homes")), by="hit"
    )
    columns = [("planning.area", shown["area"]), *_group_columns(shown)]
    facts |= {"plan": result.plans[plan].name, "currency": money_of(result).unit}
    return make.table("areas", columns, file=file, **facts) if len(shown) else None


def _by_current(result: TariffComparison, plan: int) -> Table | None:
    if result.coded_by_current is None:
        return None
    rows = result.coded_by_current.filter(is_reportable(pl.col("homes")), plan=plan)
    names: list[Text] = [list(result.currents)[index] for index in rows["current_plan"]]
    facts = {"plan": result.plans[plan].name, "currency": money_of(result).unit}
    return make.table("winners", [("current", names), *_group_columns(rows)], **facts)


def winner_table(result: TariffComparison, plan: Plan) -> Table:
    """Tabulate a proposal's winners and losers by segment."""
    rows = rows_of(result, plan)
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
    facts |= {"colours": colours, "highlight": len(names) - 1, "currency": money_of(result).unit}
    return make.table(name, [("planning.segment", names), *columns], **facts)


def _histogram(result: TariffComparison, plan: Plan) -> Chart | None:
    if plan.winners + plan.losers < 20:
        return None
    middles = (plan.change_edges[:-1] + plan.change_edges[1:]) / 2
    counts = plan.change_counts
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
        ("change", [None, *(change(plan.revenue, now) for plan in plans[1:])], "+z.1%"),
    ]
    return make.table(name, columns, currency=money_of(result).unit)


def _options(result: TariffComparison) -> Table:
    now, n, plans = result.current.revenue, result.homes, result.plans[1:]
    columns = [
        ("plan", [plan.name for plan in plans]),
        ("if_all_move", [change(plan.revenue, now) for plan in plans], "+z.1%"),
        ("if_winners_move", [change(plan.opt_in_revenue, now) for plan in plans], "+z.1%"),
        ("pay_less", [plan.winners / n for plan in plans], ".0%"),
        ("neutral_change", [p.neutral_factor and p.neutral_factor - 1 for p in plans], "+z.1%"),
        ("neutral_winners", [p.neutral_winners and p.neutral_winners / n for p in plans], ".0%"),
    ]
    return make.table("options", columns)


def _cheapest(result: TariffComparison) -> list[Block]:
    names, _ = by_segment(result)
    labels: Trace = {"textposition": "inside", "textangle": 0}
    columns: list[Any] = []
    traces, cheapest = [], []
    for index, plan in enumerate(result.plans):
        rows = rows_of(result, plan)
        columns.append((plan.name, rows["bill_per_month"], "z,.2f"))
        share = rows["cheapest_for_homes"] / rows["homes"]
        labels["text"] = [*map(percent, share)]
        traces.append(
            bars(share, range(len(names)), plan.name, plan_colour(index), orientation="h", **labels)
        )
        cheapest.append(rows["cheapest_for_segment"])
    columns.append(("section_cheapest", [result.plans[n].name for n in np.argmax(cheapest, 0)]))
    x = axis("", ".0%", range=[0, 1])
    y = charts.row_axis(names)
    layout = charts.STACKED | {"uniformtext": {"mode": "hide", "minsize": 11}}
    chart = make.chart("cheapest_plan", traces, x, y, layout, height=80 + 42 * len(names))
    return [_segment_table(result, "mean_bill", columns), chart]


def plan_colour(index: int) -> str:
    """Return a colour from the palette's far end, so that a plan is not taken for a segment."""
    return colour(index + 6) if index else _CURRENT_COLOUR


def shifting_blocks(result: TariffComparison) -> list[Block]:
    """Return the section on load shifting, if any would."""
    shifted = [(n, plan, plan.shifting) for n, plan in enumerate(result.plans) if plan.shifting]
    if not shifted:
        return []
    label = phrase("measured" if result.elasticities.basis == "measured" else "assumption")
    note = Note(elasticity_in_full(result.elasticities), label)
    if not (peak := result.peak):
        return [note, _shifted_bills(result, shifted)]
    tables = _shifted_peaks(result, peak, shifted), _shifted_bills(result, shifted)
    return [note, *tables, _peak_day(result, peak, shifted)]


def _shifted_peaks(result: TariffComparison, peak: Peak, shifted: _Shifted) -> Table:
    (_, plans, after) = zip(*shifted, strict=True)
    peaks = [peak, *(each.peak for each in after if each.peak)]
    names = [plan.name for plan in plans]
    ranges = [[change(kw, peak.kw) for kw in each.peak_range_kw or ()] for each in after]
    load: list[Any] = [
        ("plan", [phrase("as_measured"), *names]),
        ("peak_kw", [each.kw for each in peaks], ""),
        ("change", [None, *(change(each.kw, peak.kw) for each in peaks[1:])], "+z.1%"),
        ("peak_time", [moment(each.start) for each in peaks]),
        ("moved", [None, *(each.moved_share for each in after)], ".1%"),
    ]
    if result.elasticities.low < result.elasticities.high:
        spans = [phrase("share_range", low=low, high=high) for low, high in ranges]
        load.insert(3, ("over_the_range", [None, *spans], ""))
    return make.table("shifting", load)


def _shifted_bills(result: TariffComparison, shifted: _Shifted) -> Table:
    now, n = result.current.revenue, result.homes
    (_, plans, after) = zip(*shifted, strict=True)
    bills = [
        ("plan", [plan.name for plan in plans]),
        ("revenue_unmoved", [change(each.revenue, now) for each in plans], "+z.1%"),
        ("revenue_moved", [change(each.revenue, now) for each in after], "+z.1%"),
        ("less_unmoved", [each.winners / n for each in plans], ".0%"),
        ("less_moved", [each.winners / n for each in after], ".0%"),
        ("more_unmoved", [each.losers / n for each in plans], ".0%"),
        ("more_moved", [each.losers / n for each in after], ".0%"),
    ]
    return make.table("shifting", bills if n > 1 else bills[:3])


def _peak_day(result: TariffComparison, peak: Peak, shifted: _Shifted) -> Row:
    """Draw the peak day, and the shift alone: a few percent hardly show on the whole load."""
    before_kw = result.peak_day_kw
    hours = charts.slot_hours(len(result.peak_day_kw))
    shade: Trace = {"fill": "tozeroy", "fillcolor": faded(GREY, 0.12)}
    whole = [line(hours, before_kw, phrase("as_measured"), GREY, **shade)]
    moved = []
    for index, plan, after in shifted:
        whole.append(line(hours, after.peak_day_kw, plan.name, plan_colour(index)))
        moved.append(line(hours, after.peak_day_kw - before_kw, plan.name, plan_colour(index)))
    x, y = charts.hour_axis(), axis("kW", ",")
    day = make.chart("peak_day", whole, x, y | {"rangemode": "tozero"}, date=peak.start.date())
    return Row([day, make.chart("peak_day_change", moved, x, y)])


def _price_tables(result: TariffComparison) -> list[Block]:
    unit = money_of(result).unit
    tables: list[Block] = [
        price_table(tariff, name, unit, is_current=True) for name, tariff in result.currents.items()
    ]
    for plan in result.plans[1:]:
        factor = plan.neutral_factor if result.homes > 1 else None
        tables.append(
            price_table(plan.tariff, plan.name, unit, is_current=False, neutral_factor=factor)
        )
    return tables


def _leaders(result: TariffComparison) -> list[KeyFigure]:
    """Name the best of several proposals by each measure."""
    plans, now, n = result.plans[1:], result.current.revenue, result.homes
    nearest = min(plans, key=lambda plan: abs(plan.revenue - now))
    kindest = min(plans, key=lambda plan: plan.losers)
    cheapest = max(result.plans, key=lambda plan: plan.cheapest_for)
    figures = [
        KeyFigure(
            number(change(nearest.revenue, now), "+z.1%"), phrase("key_nearest"), nearest.name
        ),
        KeyFigure(percent(kindest.losers / n), phrase("key_fewest"), kindest.name),
        KeyFigure(percent(cheapest.cheapest_for / n), phrase("key_cheapest"), cheapest.name),
    ]
    if result.peak and (peaks := [(kw, plan.name) for plan, kw in shifted_peaks(result)]):
        kw, name = min(peaks)
        figures.append(
            KeyFigure(number(change(kw, result.peak.kw), "+z.1%"), phrase("key_peak"), name)
        )
    return figures


def _key_figures(result: TariffComparison) -> list[KeyFigure]:
    plan, now, count = result.proposed, result.current.revenue, result.homes
    if count == 1:
        plan = min(result.plans[1:], key=lambda each: each.revenue)
    label = phrase("key_revenue" if count > 1 else "change")
    share = number(change(plan.revenue, now), "+z.1%")
    difference = KeyFigure(share, label, money_of(result)(plan.revenue - now, "+"))
    if count == 1:
        bills = [
            KeyFigure(money_of(result)(each.revenue), each.name) for each in (result.current, plan)
        ]
        return [*bills, difference]
    sides = [
        KeyFigure(percent(n / count), phrase(key), phrase("of", n=n, all=count))
        for key, n in (("key_less", plan.winners), ("key_more", plan.losers))
    ]
    middle = rows_of(result, plan)["change_per_month_p50"][-1]
    return [difference, *sides, make.figure("key_middle", money_of(result)(middle, "+"))]


REPORT = page.Report(FILES, _files, findings, remarks, _page)
