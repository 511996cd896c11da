"""The report on a search for a tariff, and its files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, in_a_row, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.design.drafting import toml_text
from loadflock.planning.design.results import MAX_DESIGNS, TariffDesign, file_name
from loadflock.planning.tariffs.results import TariffComparison
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Table
from loadflock.report.pages import tariff
from loadflock.report.pages.billing.money import (
    Money,
    elasticity_in_brief,
    elasticity_in_full,
    moment,
)
from loadflock.report.pages.billing.prices import price_table
from loadflock.report.pages.planning import homes, method_list, remarks, subtitle
from loadflock.report.theme import GREY, INK
from loadflock.segments.privacy import is_reportable

make, phrase = Blocks("design"), phrases_of("design")
_TARIFF_FILES = [file_name(number) for number in range(1, MAX_DESIGNS + 1)]
FILES = (
    "designs.csv",
    *_TARIFF_FILES,
    "trade_off.csv",
    "design_check.csv",
    "designs_by_segment.csv",
    "designs_by_area.csv",
    "results.xlsx",
)
# A check that falls short of the promise by less than this share of it is said to hold.
_HOLDS_WITHIN = 0.25
_Row = dict[str, Any]


def _files(result: TariffDesign, lang: Language) -> dict[str, Any]:
    by_area = result.comparison.coded_by_area if result.comparison else None
    tables = page.with_workbook(
        ("designs.csv", phrase("section_proposals"), result.worded(result.coded_designs, lang)),
        ("trade_off.csv", phrase("trade_off"), result.trade_off),
        ("design_check.csv", phrase("section_check"), result.check),
        ("designs_by_segment.csv", phrase("planning.by_segment"), result.by_segment_in(lang)),
        (
            "designs_by_area.csv",
            phrase("tariff.section_areas"),
            None if by_area is None else result.worded(by_area, lang),
        ),
    )
    return tables | dict(zip(_TARIFF_FILES, map(toml_text, result.tariffs), strict=False))


def _page(result: TariffDesign) -> Page:
    comparison = result.comparison and result.comparison.for_management()
    sections = make.sections(check=_check(result.check))
    if comparison:
        sections = make.sections(
            proposals=[
                _proposals(result, comparison),
                _price_chart(comparison),
                *_prices(comparison),
            ],
            peak=tariff.shifting_blocks(comparison),
            check=_check(result.check),
            who=[tariff.winner_table(comparison, plan) for plan in comparison.plans[1:]],
            areas=[tariff.area_table(comparison, 1, "designs_by_area.csv")],
        )
    method = [
        phrase(
            "method_search",
            count=result.candidates,
            periods=result.most_periods,
            ratio=result.most_ratio,
        )
    ]
    method += [phrase(f"method_{part}") for part in ("kept", "losers", "exact")]
    method += [] if comparison else [elasticity_in_full(result.elasticities)]
    is_short = not comparison or result.reaches_goal is False
    return Page(
        phrase("title"),
        subtitle(result.homes, result.first_date, result.last_date),
        _key_figures(result),
        [Note(phrase("to_go_further"), warning=True) if is_short else None, _trade_off(result)],
        [*sections, *make.sections(method=method_list(result, method))],
    )


def _hard_hit(result: TariffDesign) -> Phrase:
    """Say what counts as hard hit."""
    if result.loss.share:
        return phrase("over_share", share=100 * result.loss.share)
    return phrase("over_amount", amount=Money(result.currency, result.homes)(result.loss.per_month))


def _key_figures(result: TariffDesign) -> list[KeyFigure]:
    if not result.comparison:
        return [make.figure("key_today", number(result.peak_kw, "kW"))]
    best = result.coded_designs.row(0, named=True)
    peaks = {"before": best["peak_kw"], "after": best["peak_kw_after_shifting"]}
    return [
        make.figure("key_peak", number(-best["peak_cut_share"], "+z.1%"), **peaks),
        make.figure("key_ratio", number(best["price_ratio"], ".2f"), count=best["periods"]),
        make.figure("key_hit", percent(best["hard_hit_share"]), over=_hard_hit(result)),
        make.figure("key_less", percent(best["winners_after_shifting"] / result.homes)),
    ]


def _findings(result: TariffDesign) -> Iterator[Phrase]:
    rows = result.coded_designs.to_dicts()
    if not result.comparison:
        yield _on_nothing(result)
        return
    names = [plan.name for plan in result.comparison.plans[1:]]
    if result.peak_cut is not None:
        yield _on_goal(result, result.peak_cut, names)
    yield _on_best(result, result.comparison, rows[0])
    less = rows[0]["winners_after_shifting"] / result.homes
    yield phrase("found_losers", share=rows[0]["hard_hit_share"], over=_hard_hit(result), less=less)
    if is_reportable(result.protected_homes):
        facts = {
            "share": rows[0]["protected_hard_hit_share"],
            "change": rows[0]["protected_change_share"],
        }
        yield phrase("found_protected", homes=homes(result.protected_homes), **facts)
    if rows[0]["is_new_peak"]:
        yield phrase("found_new_peak", time=moment(rows[0]["peak_time"]))
    for name, row in list(zip(names, rows, strict=True))[1:3]:
        facts = {"cut": row["peak_cut_share"], "share": row["hard_hit_share"]}
        yield phrase("found_other", name=name, why=phrase(f"why_{row['reason']}"), **facts)
    if result.check is not None:
        yield _on_check(result, *result.check.to_dicts())


def _on_nothing(result: TariffDesign) -> Phrase:
    cutting = result.trade_off.filter(pl.col("peak_cut_share") > 1e-4)
    if cutting.is_empty():
        return phrase("found_no_cut", elasticity=elasticity_in_brief(result.elasticities))
    kindest = cutting.row(0, named=True)
    facts = {"share": kindest["hard_hit_share"], "cut": kindest["peak_cut_share"]}
    protected = phrase("of_protected", share=kindest["protected_hard_hit_share"])
    return phrase(
        "found_none",
        over=_hard_hit(result),
        protected=protected if is_reportable(result.protected_homes) else "",
        **facts,
    )


def _on_goal(result: TariffDesign, goal: float, names: list[Any]) -> Phrase:
    cuts = result.coded_designs["peak_cut_share"]
    if result.reaches_goal:
        reaching = [name for name, cut in zip(names, cuts, strict=True) if cut >= goal]
        return phrase("found_goal", goal=goal, names=reaching)
    freely = result.trade_off.filter(~pl.col("within_limits"))["peak_cut_share"].max()
    without = phrase("without_limits", cut=freely) if freely and freely > cuts[0] + 0.001 else ""
    return phrase("found_goal_missed", goal=goal, cut=cuts[0], without=without)


def _on_best(result: TariffDesign, comparison: TariffComparison, row: _Row) -> Phrase:
    best = comparison.proposed
    if not best.tariff.windows:
        return phrase("found_one_price", name=best.name, change=-row["peak_cut_share"])
    peaks_kw = best.shifting and best.shifting.peak_range_kw
    ends = [1 - kw / row["peak_kw"] for kw in peaks_kw] if peaks_kw else [0, 0]
    return phrase(
        "found_best",
        name=best.name,
        hours=best.tariff.windows[0].hours,
        ratio=row["price_ratio"],
        elasticity=elasticity_in_brief(result.elasticities),
        cut=row["peak_cut_share"],
        before=row["peak_kw"],
        after=row["peak_kw_after_shifting"],
        range=phrase("tariff.peak_range", low=-ends[0], high=-ends[1])
        if ends[0] != ends[1]
        else "",
    )


def _on_check(result: TariffDesign, earlier: _Row, later: _Row) -> Phrase:
    holds = later["peak_cut_share"] >= (1 - _HOLDS_WITHIN) * earlier["peak_cut_share"] - 1e-4
    verdict = [phrase("holds" if holds else "does_not_hold")]
    shares = {"losers": later["hard_hit_share"], "protected": later["protected_hard_hit_share"]}
    for name, share in shares.items():
        if share and share > (most := getattr(result.limits, name)):
            verdict.append(phrase(f"later_{name}", share=share, most=most))
    return phrase(
        "found_check",
        date=later["first_date"],
        before=-earlier["peak_cut_share"],
        after=-later["peak_cut_share"],
        revenue=later["revenue_change_share"],
        verdict=in_a_row(verdict),
    )


def _trade_off(result: TariffDesign) -> Chart:
    traces = []
    for is_within, name, shade in ((False, "beyond_limits", GREY), (True, "within_limits", INK)):
        rows = result.trade_off.filter(within_limits=is_within).sort("hard_hit_share")
        rows = rows.filter(pl.col("peak_cut_share") == pl.col("peak_cut_share").cum_max())
        if len(rows):
            look: dict[str, Any] = {"mode": "lines+markers", "marker": {"size": 3}}
            traces.append(
                line(rows["hard_hit_share"], rows["peak_cut_share"], phrase(name), shade, **look)
            )
    for index, plan in enumerate(result.comparison.plans[1:] if result.comparison else ()):
        hit, cut = result.coded_designs[index]["hard_hit_share", "peak_cut_share"]
        traces.append(
            charts.points(hit, cut, plan.name, tariff.plan_colour(index + 1), size=13, opacity=1)
        )
    marks = [charts.marker_line(y=result.peak_cut, label=phrase("goal"))] if result.peak_cut else []
    x = axis(phrase("hit_axis"), ".0%", rangemode="tozero", hoverformat=".1%")
    y = axis(phrase("peak_cut"), ".1%", rangemode="tozero", hoverformat=".2%")
    return make.chart(
        "trade_off", traces, x, y, {"shapes": marks}, height=340, over=_hard_hit(result)
    )


def _proposals(result: TariffDesign, comparison: TariffComparison) -> Table:
    rows = result.coded_designs
    columns = [
        ("tariff.plan", [plan.name for plan in comparison.plans[1:]]),
        ("why", [phrase(f"why_{reason}") for reason in rows["reason"]]),
        ("peak_cut", rows["peak_cut_share"], "z.2%"),
        ("ratio", rows["price_ratio"], ".2f"),
        ("hit", rows["hard_hit_share"], ".1%"),
        ("hit_after", rows["hard_hit_share_after_shifting"], ".1%"),
    ]
    if is_reportable(result.protected_homes):
        columns.append(("hit_protected", rows["protected_hard_hit_share"], ".1%"))
    colours = [tariff.plan_colour(index) for index in rows["plan"]]
    return make.table("proposals", [*columns, ("file", rows["file"])], colours=colours)


def _price_chart(comparison: TariffComparison) -> Chart:
    traces, hours = [], np.arange(49) / 2
    for index, plan in enumerate(comparison.plans[1:], 1):
        prices = plan.tariff.minute_prices()[0, np.minimum(np.arange(49) * 30, 1439)]
        trace = line(hours, prices, plan.name, tariff.plan_colour(index))
        traces.append(trace | {"line": trace["line"] | {"shape": "hv"}})
    unit = Money(comparison.currency, comparison.homes).unit
    y = axis(phrase("price_axis", currency=unit), ",", rangemode="tozero")
    return make.chart("prices_by_hour", traces, charts.hour_axis(), y)


def _prices(comparison: TariffComparison) -> list[Block]:
    unit = Money(comparison.currency, comparison.homes).unit
    return [price_table(p.tariff, p.name, unit, is_current=False) for p in comparison.plans[1:]]


def _check(check: pl.DataFrame | None) -> list[Block]:
    if check is None:
        return [phrase("no_check")]
    spans = [phrase(f"on_{row['period']}", **row) for row in check.to_dicts()]
    columns = [
        ("days", spans),
        ("today_kw", check["peak_kw"], ""),
        ("peak_cut", check["peak_cut_share"], "z.2%"),
        ("revenue", check["revenue_change_share"], "+z.1%"),
        ("hit", check["hard_hit_share"], ".1%"),
    ]
    return [phrase("check_text", hours=check["dearest_hours"][0]), make.table("check", columns)]


REPORT = page.Report(FILES, _files, _findings, remarks, _page)
