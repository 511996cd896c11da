"""The demand-response report and its files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.language.status import count_statuses, status_phrase
from loadflock.planning.targets.results import REASONS, LaterCheck, Targets
from loadflock.report.charts import Chart, axis, bars, category_axis, hour_axis, line, marker_line
from loadflock.report.page import Block, Column, KeyFigure, Note, Page, Row, Section, Table
from loadflock.report.pages.planning import group_colour, homes, method_section, remarks, subtitle
from loadflock.report.record import Report, with_workbook
from loadflock.report.theme import GREY, INK, colour

phrase = phrases_of("target")
FILES = ("targets.csv", "left_out.csv", "peak_hours.csv", "target_areas.csv", "results.xlsx")

_AREAS_SHOWN = 30
_CURVES = {
    "ranking": (colour(1), "solid", 3),
    "biggest_users": (colour(2), "solid", 2),
    "random": (GREY, "dot", 2),
    "hindsight": (INK, "dash", 1),
}


def _files(result: Targets, lang: Language) -> dict[str, Any]:
    return with_workbook(
        ("targets.csv", phrase("ranking"), result.worded(result.coded_homes, lang)),
        (None, Phrase("planning.by_segment"), result.worded(result.coded_by_segment, lang)),
        ("target_areas.csv", Phrase("planning.by_area"), result.by_area),
        ("left_out.csv", phrase("left_out"), result.left_out),
        ("peak_hours.csv", None, result.peak_hours),
    )


def _page(result: Targets) -> Page:
    scope = "system" if result.by_area is None else "area"
    method = [
        phrase(f"method_{scope}", hours=len(result.peak_hours)),
        phrase("method_potential", share=result.shed_share),
        phrase("method_range"),
    ]
    several = len(result.coded_homes) > 1
    return Page(
        title=phrase("title"),
        subtitle=subtitle(len(result.coded_homes), result.first_date, result.last_date),
        key_figures=_key_figures(result),
        overview=[
            Note(phrase("caveat"), phrase("caveat_label"), warning=True),
            _supply_chart(result) if several else None,
        ],
        sections=[
            Section(phrase("who"), [_segment_table(result), _reason_table(result)]),
            Section(Phrase("planning.by_area"), _areas(result)),
            Section(phrase("when"), [_when(result)]),
            Section(phrase("check"), _check(result.check)),
            Section(phrase("left_out"), _left_out(result)),
            method_section(result, method),
        ],
    )


def _key_figures(result: Targets) -> list[KeyFigure]:
    load = phrase("of_peak", share=percent(result.potential_kw / result.peak_load_kw))
    figures = [
        KeyFigure(number(result.peak_load_kw, "kW"), phrase("key_peak")),
        KeyFigure(number(result.potential_kw, "kW"), phrase("key_potential"), load),
    ]
    if result.target_kw:
        detail = phrase("together", kw=result.selected_kw)
        figures.append(KeyFigure(f"{result.selected_homes:,}", phrase("key_chosen"), detail))
    elif len(result.coded_homes) > 1:
        figures.append(KeyFigure(f"{result.homes_for_half:,}", phrase("key_half")))
    if check := result.check:
        detail = phrase("key_biggest", share=percent(check.top_shares["biggest_users"]))
        label = phrase("key_check")
        figures.append(KeyFigure(percent(check.top_shares["ranking"]), label, detail))
    return figures


def _findings(result: Targets) -> Iterator[Phrase]:
    ranked = len(result.coded_homes)
    key = "found_potential" if result.by_area is None else "found_potential_areas"
    yield phrase(key, homes=homes(ranked), kw=result.potential_kw, load=result.peak_load_kw)
    if result.target_kw:
        yield _cut_off(result, result.target_kw)
    if ranked > 1:
        count = result.homes_for_half
        yield phrase("found_half", homes=homes(count), share=percent(count / ranked))
    segments = result.by_segment.with_row_index().drop_nulls("segment")
    if len(segments) > 1 and result.potential_kw:
        best = segments.sort("median_kw").row(-1, named=True)
        name, share = result.groups[best["index"]].name, best["potential_kw"] / result.potential_kw
        facts = {"homes": percent(best["homes"] / ranked), "share": percent(share)}
        yield phrase("found_segment", name=name, kw=best["median_kw"], **facts)
    if result.check:
        yield _on_check(result.check)
    yield phrase("found_caveat", share=result.shed_share)


def _cut_off(result: Targets, target_kw: float) -> Phrase:
    chosen = homes(result.selected_homes)
    facts = {"target": f"{target_kw:,g} kW", "kw": result.selected_kw, "homes": chosen}
    if result.by_area is not None:
        reached = (result.by_area["selected_kw"] >= target_kw).sum()
        return phrase("found_areas", n=reached, areas=len(result.by_area), **facts)
    is_reached = round(result.selected_kw, 4) >= target_kw
    return phrase("found_reached" if is_reached else "found_short", **facts)


def _on_check(check: LaterCheck) -> Phrase:
    shares = {name: percent(share) for name, share in check.top_shares.items()}
    verdict = phrase(check.verdict, share=shares["biggest_users"])
    kw = {"before": check.top_expected_kw, "after": check.top_later_kw}
    return phrase("found_check", homes=homes(check.top_homes), verdict=verdict, **kw, **shares)


def _supply_chart(result: Targets) -> Chart:
    target = result.target_kw if result.by_area is None else None
    marks = [marker_line(y=target, label=phrase("target", kw=target))] if target else []
    supply = result.supply
    return Chart(
        "cumulative_potential",
        phrase("supply_title"),
        [line(supply["enrolled"], supply["cumulative_kw"], "", colour(1), width=3)],
        x=_enrolled_axis(len(result.coded_homes)),
        y=axis("kW", ",", rangemode="tozero"),
        layout={"shapes": marks},
    )


def _enrolled_axis(n_homes: int) -> dict[str, Any]:
    return axis(phrase("enrolled"), ",d", **({"dtick": 1} if n_homes <= 12 else {}))


def _potential_table(
    result: Targets, frame: pl.DataFrame, heading: Phrase, names: list[Any], **more: Any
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
    columns = [Column(phrase(name), spec, name == "share") for name, spec in formats.items()]
    rows = [[name, *row] for name, row in zip(names, frame[list(formats)].rows(), strict=True)]
    return Table([heading, *columns], rows, **more)


def _segment_table(result: Targets) -> Table:
    names, colours = [g.name for g in result.groups], [group_colour(g) for g in result.groups]
    heading = Phrase("planning.segment")
    return _potential_table(result, result.by_segment, heading, names, colours=colours)


def _reason_table(result: Targets) -> Table:
    names = [REASONS[code] for code in result.coded_by_reason["reason"]]
    caption = phrase("reason_caption")
    return _potential_table(result, result.by_reason, phrase("pattern"), names, caption=caption)


def _areas(result: Targets) -> list[Block]:
    if result.by_area is None:
        return []
    largest = result.by_area.sort("potential_kw", descending=True).head(_AREAS_SHOWN)
    caption = phrase("areas_caption", shown=len(largest), areas=len(result.by_area))
    names = largest["area"].to_list()
    return [_potential_table(result, largest, Phrase("planning.area"), names, caption=caption)]


def _when(result: Targets) -> Row:
    share = axis(phrase("share_of_hours"), ".0%")
    clock = [bars(np.arange(24) + 0.5, result.hours_by_clock, "", colour(1), hoverinfo="y")]
    months = [bars([str(month + 1) for month in range(12)], result.hours_by_month, "", colour(1))]
    month_axis = category_axis(phrase("month"))
    hours = hour_axis(title={"text": phrase("clock")})
    return Row(
        [
            Chart("peak_clock", phrase("by_clock"), clock, hours, share, height=240),
            Chart("peak_months", phrase("by_month"), months, month_axis, share, height=240),
        ]
    )


def _check(check: LaterCheck | None) -> list[Block]:
    if not check:
        return [phrase("no_check")]
    enrolled, names = check.curves["enrolled"], {n: phrase(f"by_{n}") for n in _CURVES}
    curves = [
        line(enrolled, check.curves[name], names[name], shade, dash=dash, width=width)
        for name, (shade, dash, width) in _CURVES.items()
    ]
    chart = Chart(
        "later_check",
        phrase("check_title"),
        curves,
        x=_enrolled_axis(check.homes),
        y=axis("", ".0%", range=[0, 1.02]),
        height=360,
    )
    table = Table(
        [phrase("picked"), Column(phrase("later_share"), ".1%")],
        [[names[name], check.top_shares[name]] for name in _CURVES],
        title=phrase("top_title", homes=homes(check.top_homes)),
        caption=phrase("check_caption"),
        highlight=0,
    )
    text = phrase("check_text", date=check.first_later_date, homes=homes(check.homes))
    return [text, Row([chart, table])]


def _left_out(result: Targets) -> list[Block]:
    counts = count_statuses(result.left_out["status"])
    rows: list[Any] = [[status_phrase(status), count] for status, count in counts.items()]
    columns: list[Column | Phrase] = [phrase("why"), Column(Phrase("planning.homes"), ",")]
    return [Table(columns, rows, caption=phrase("left_out_caption"))] if rows else []


REPORT = Report(FILES, _files, _findings, remarks, _page)
