"""The demand-response report and its files."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase
from loadflock.planning.targets.check import LaterCheck
from loadflock.planning.targets.results import REASONS, Targets
from loadflock.report.charts import Chart, axis, bars, category_axis, hour_axis, line, marker_line
from loadflock.report.page import Block, Column, KeyFigure, Note, Page, Row, Section, Table
from loadflock.report.pages.planning import (
    group_colour,
    homes,
    method_section,
    subtitle,
    translated,
)
from loadflock.report.text import number, percent
from loadflock.report.theme import GREY, INK, colour

FILES = ("targets.csv", "left_out.csv", "peak_hours.csv", "target_areas.csv", "results.xlsx")

_AREAS_SHOWN = 30
_TIE_WITHIN = 0.02
_OWN_STATUSES = ("excluded", "no_area", "too_few_peak_days")
_CURVES = {
    "ranking": (colour(1), "solid", 3),
    "biggest_users": (colour(2), "solid", 2),
    "random": (GREY, "dot", 2),
    "hindsight": (INK, "dash", 1),
}


def _reason(code: str) -> Phrase:
    return Phrase(f"target.reason_{code}")


def files(result: Targets, lang: Language) -> dict[str, Any]:
    names = [group.name for group in result.groups]
    ranked = translated(result.homes, lang, segment_name=names, reason=map(_reason, REASONS))
    sheets = {
        "target.ranking": ranked,
        "planning.by_segment": translated(result.by_segment, lang, segment_name=names),
        "planning.by_area": result.by_area,
        "target.left_out": result.left_out,
    }
    return {
        "targets.csv": ranked,
        "left_out.csv": result.left_out,
        "peak_hours.csv": result.peak_hours,
        "target_areas.csv": result.by_area,
        "results.xlsx": [
            (Phrase(key), frame) for key, frame in sheets.items() if frame is not None
        ],
    }


def page(result: Targets) -> Page:
    scope = "system" if result.by_area is None else "area"
    method = [
        Phrase(f"target.method_{scope}", hours=len(result.peak_hours)),
        Phrase("target.method_potential", share=result.shed_share),
        Phrase("target.method_range"),
    ]
    several = len(result.homes) > 1
    return Page(
        title=Phrase("target.title"),
        subtitle=subtitle(len(result.homes), result.first_date, result.last_date),
        findings=_findings(result),
        key_figures=_key_figures(result),
        overview=[
            Note(
                Phrase("target.caveat"),
                Phrase("target.caveat_label"),
                warning=True,
            ),
            _supply_chart(result) if several else None,
        ],
        sections=[
            Section(Phrase("target.who"), [_segment_table(result), _reason_table(result)]),
            Section(Phrase("planning.by_area"), _areas(result)),
            Section(Phrase("target.when"), [_when(result)]),
            Section(Phrase("target.check"), _check(result.check)),
            Section(Phrase("target.left_out"), _left_out(result)),
            method_section([*method, *result.notes]),
        ],
    )


def _kw(value: float) -> str:
    return f"{number(value)} kW"


def _key_figures(result: Targets) -> list[KeyFigure]:
    load = Phrase("target.of_peak", share=percent(result.potential_kw / result.peak_load_kw))
    figures = [
        KeyFigure(_kw(result.peak_load_kw), Phrase("target.key_peak")),
        KeyFigure(_kw(result.potential_kw), Phrase("target.key_potential"), load),
    ]
    if result.target_kw:
        detail = Phrase("target.together", kw=_kw(result.selected_kw))
        figures.append(KeyFigure(f"{result.selected_homes:,}", Phrase("target.key_chosen"), detail))
    elif len(result.homes) > 1:
        figures.append(KeyFigure(f"{result.homes_for_half:,}", Phrase("target.key_half")))
    if check := result.check:
        detail = Phrase("target.key_biggest", share=percent(check.top_shares["biggest_users"]))
        label = Phrase("target.key_check")
        figures.append(KeyFigure(percent(check.top_shares["ranking"]), label, detail))
    return figures


def _findings(result: Targets) -> list[Phrase]:
    ranked = len(result.homes)
    found = [
        Phrase(
            "target.found_potential" + ("" if result.by_area is None else "_areas"),
            homes=homes(ranked),
            kw=_kw(result.potential_kw),
            load=_kw(result.peak_load_kw),
        ),
        *_cut_off(result),
    ]
    if ranked > 1:
        count = result.homes_for_half
        found.append(Phrase("target.found_half", homes=homes(count), share=percent(count / ranked)))
    segments = result.by_segment.with_row_index().drop_nulls("segment")
    if len(segments) > 1 and result.potential_kw:
        best = segments.sort("median_kw").row(-1, named=True)
        found.append(
            Phrase(
                "target.found_segment",
                name=result.groups[best["index"]].name,
                kw=_kw(best["median_kw"]),
                homes=percent(best["homes"] / ranked),
                share=percent(best["potential_kw"] / result.potential_kw),
            )
        )
    return [
        *found,
        *_check_findings(result.check),
        Phrase("target.found_caveat", share=result.shed_share),
    ]


def _cut_off(result: Targets) -> list[Phrase]:
    if not result.target_kw:
        return []
    values: dict[str, Any] = {"target": f"{result.target_kw:,g} kW", "kw": _kw(result.selected_kw)}
    values["homes"] = homes(result.selected_homes)
    if result.by_area is not None:
        reached = (result.by_area["selected_kw"] >= result.target_kw).sum()
        return [Phrase("target.found_areas", n=reached, areas=len(result.by_area), **values)]
    reached = round(result.selected_kw, 4) >= result.target_kw
    return [Phrase("target.found_reached" if reached else "target.found_short", **values)]


def _check_findings(check: LaterCheck | None) -> list[Phrase]:
    if not check:
        return []
    ours, biggest = check.top_shares["ranking"], check.top_shares["biggest_users"]
    verdict = "better" if ours > biggest else "worse"
    if abs(ours - biggest) <= _TIE_WITHIN * biggest or percent(ours) == percent(biggest):
        verdict = "tie"
    shares = {name: percent(check.top_shares[name]) for name in ("ranking", "random")}
    return [
        Phrase(
            "target.found_check",
            homes=homes(check.top_homes),
            verdict=Phrase(f"target.{verdict}", share=percent(biggest)),
            before=_kw(check.top_expected_kw),
            after=_kw(check.top_later_kw),
            **shares,
        )
    ]


def _supply_chart(result: Targets) -> Chart:
    target = result.target_kw if result.by_area is None else None
    marks = [marker_line(y=target, label=Phrase("target.target", kw=target))] if target else []
    supply = result.supply
    return Chart(
        "cumulative_potential",
        Phrase("target.supply_title"),
        [line(supply["enrolled"], supply["cumulative_kw"], "", colour(1), width=3)],
        x=_enrolled_axis(len(result.homes)),
        y=axis("kW", ",", rangemode="tozero"),
        layout={"shapes": marks},
    )


def _enrolled_axis(n_homes: int) -> dict[str, Any]:
    return axis(Phrase("target.enrolled"), ",d", **({"dtick": 1} if n_homes <= 12 else {}))


def _potential_table(
    result: Targets, frame: pl.DataFrame, heading: str, names: list[Any], **more: Any
) -> Table:
    formats = {
        "homes": ",",
        "peak_load_kw": ",.1f",
        "potential_kw": ",.1f",
        "share": ".0%",
        "median_kw": ".2f",
    }
    if result.target_kw:
        formats |= {"selected_homes": ",", "selected_kw": ",.1f"}
    frame = frame.with_columns(share=pl.col("potential_kw") / (result.potential_kw or 1))
    formats = {name: spec for name, spec in formats.items() if name in frame}
    columns = [
        Column(Phrase(f"target.{name}"), spec, name == "share") for name, spec in formats.items()
    ]
    rows = [[name, *row] for name, row in zip(names, frame[list(formats)].rows(), strict=True)]
    return Table([Phrase(heading), *columns], rows, **more)


def _segment_table(result: Targets) -> Table:
    names, colours = [g.name for g in result.groups], [group_colour(g) for g in result.groups]
    return _potential_table(result, result.by_segment, "planning.segment", names, colours=colours)


def _reason_table(result: Targets) -> Table:
    reasons = {str(_reason(code)): _reason(code) for code in REASONS}
    names = [reasons[reason] for reason in result.by_reason["reason"]]
    caption = Phrase("target.reason_caption")
    return _potential_table(result, result.by_reason, "target.pattern", names, caption=caption)


def _areas(result: Targets) -> list[Block]:
    if result.by_area is None:
        return []
    largest = result.by_area.sort("potential_kw", descending=True).head(_AREAS_SHOWN)
    caption = Phrase("target.areas_caption", shown=len(largest), areas=len(result.by_area))
    names = largest["area"].to_list()
    return [_potential_table(result, largest, "planning.area", names, caption=caption)]


def _when(result: Targets) -> Row:
    share = axis(Phrase("target.share_of_hours"), ".0%")
    clock = [bars(np.arange(24) + 0.5, result.hours_by_clock, "", colour(1), hoverinfo="y")]
    months = [bars([str(month + 1) for month in range(12)], result.hours_by_month, "", colour(1))]
    month_axis = category_axis(Phrase("target.month"))
    hours = hour_axis(title={"text": Phrase("target.clock")})
    return Row(
        [
            Chart("peak_clock", Phrase("target.by_clock"), clock, hours, share, height=240),
            Chart("peak_months", Phrase("target.by_month"), months, month_axis, share, height=240),
        ]
    )


def _check(check: LaterCheck | None) -> list[Block]:
    if not check:
        return [Phrase("target.no_check")]
    curves = [
        line(
            check.curves["enrolled"],
            check.curves[name],
            Phrase(f"target.by_{name}"),
            shade,
            dash=dash,
            width=width,
        )
        for name, (shade, dash, width) in _CURVES.items()
    ]
    chart = Chart(
        "later_check",
        Phrase("target.check_title"),
        curves,
        x=_enrolled_axis(check.homes),
        y=axis("", ".0%", range=[0, 1.02]),
        height=360,
    )
    table = Table(
        [Phrase("target.picked"), Column(Phrase("target.later_share"), ".1%")],
        [[Phrase(f"target.by_{name}"), check.top_shares[name]] for name in _CURVES],
        title=Phrase("target.top_title", homes=homes(check.top_homes)),
        caption=Phrase("target.check_caption"),
        highlight=0,
    )
    text = Phrase("target.check_text", date=check.first_later_date, homes=homes(check.homes))
    return [text, Row([chart, table])]


def _left_out(result: Targets) -> list[Block]:
    counts = result.left_out["status"].value_counts().sort("count", "status", descending=True)
    rows = [
        [Phrase(f"{'target' if status in _OWN_STATUSES else 'status'}.{status}"), count]
        for status, count in counts.iter_rows()
    ]
    columns: list[Column | Phrase] = [Phrase("target.why"), Column(Phrase("planning.homes"), ",")]
    return [Table(columns, rows, caption=Phrase("target.left_out_caption"))] if rows else []
