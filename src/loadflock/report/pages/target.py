"""The demand-response report and its files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.language.status import count_statuses, status_phrase
from loadflock.planning.targets.results import REASONS, LaterCheck, Targets
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages import planning
from loadflock.report.pages.planning import homes
from loadflock.report.theme import GREY, INK, colour

make, phrase = Blocks("target"), phrases_of("target")
FILES = ("targets.csv", "left_out.csv", "peak_hours.csv", "target_areas.csv", "results.xlsx")

_SPECS = {
    "homes": ",",
    "peak_load_kw": ",.1f",
    "potential_kw": ",.1f",
    "share": "bar",
    "median_kw": ".2f",
}
_CURVES = {
    "ranking": (colour(1), "solid", 3),
    "biggest_users": (colour(2), "solid", 2),
    "random": (GREY, "dot", 2),
    "hindsight": (INK, "dash", 1),
}


def _files(result: Targets, lang: Language) -> dict[str, Any]:
    return page.with_workbook(
        ("targets.csv", phrase("ranking"), result.worded(result.coded_homes, lang)),
        (None, phrase("planning.by_segment"), result.by_segment_in(lang)),
        ("target_areas.csv", phrase("section_areas"), result.by_area),
        ("left_out.csv", phrase("section_left_out"), result.left_out),
        ("peak_hours.csv", None, result.peak_hours),
    )


def _page(result: Targets) -> Page:
    scope = "system" if result.by_area is None else "area"
    facts = {"hours": len(result.peak_hours), "share": result.shed_share}
    method = [phrase(f"method_{part}", **facts) for part in (scope, "potential", "range")]
    caveat = Note(phrase("caveat"), phrase("caveat_label"), warning=True)
    return Page(
        phrase("title"),
        planning.subtitle(len(result.coded_homes), result.first_date, result.last_date),
        list(_key_figures(result)),
        [caveat, _supply_chart(result) if len(result.coded_homes) > 1 else None],
        make.sections(
            who=_who(result),
            areas=[] if result.by_area is None else [_areas(result, result.by_area)],
            when=[_when(result)],
            check=_check(result.check) if result.check else [phrase("no_check")],
            left_out=_left_out(result),
            method=planning.method_list(result, method),
        ),
    )


def _key_figures(result: Targets) -> Iterator[KeyFigure]:
    yield make.figure("key_peak", number(result.peak_load_kw, "kW"))
    share = percent(result.potential_kw / result.peak_load_kw)
    yield make.figure("key_potential", number(result.potential_kw, "kW"), share=share)
    if result.target_kw:
        yield make.figure("key_chosen", number(result.selected_homes), kw=result.selected_kw)
    elif len(result.coded_homes) > 1:
        yield make.figure("key_half", number(result.homes_for_half))
    if result.check:
        ours, biggest = (percent(result.check.top_shares[n]) for n in ("ranking", "biggest_users"))
        yield make.figure("key_check", ours, share=biggest)


def _findings(result: Targets) -> Iterator[Phrase]:
    ranked = len(result.coded_homes)
    key = "found_potential" if result.by_area is None else "found_potential_areas"
    yield phrase(key, homes=homes(ranked), kw=result.potential_kw, load=result.peak_load_kw)
    if result.target_kw:
        yield _cut_off(result, result.target_kw)
    if listed := result.exclusion:
        counts = {"matched": listed.matched, "unmatched": len(listed.unmatched)}
        yield phrase("found_excluded", homes=homes(int(listed.excluded.sum())), **counts)
    if ranked > 1:
        count = result.homes_for_half
        yield phrase("found_half", homes=homes(count), share=percent(count / ranked))
    segments = result.coded_by_segment.with_row_index().drop_nulls("segment")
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
    marks = [charts.marker_line(y=target, label=phrase("target", kw=target))] if target else []
    curve = line(result.supply["enrolled"], result.supply["cumulative_kw"], "", colour(1), width=3)
    x, y = _enrolled_axis(len(result.coded_homes)), axis("kW", ",", rangemode="tozero")
    return make.chart("cumulative_potential", [curve], x, y, {"shapes": marks})


def _enrolled_axis(n_homes: int) -> dict[str, Any]:
    return axis(phrase("enrolled"), ",d", **({"dtick": 1} if n_homes <= 12 else {}))


def _potential_table(result: Targets, name: str, first: Any, frame: Any, **facts: Any) -> Table:
    frame = frame.with_columns(share=pl.col("potential_kw") / (result.potential_kw or 1))
    specs = _SPECS | ({"selected_homes": ",", "selected_kw": ",.1f"} if result.target_kw else {})
    columns = [(column, frame[column], spec) for column, spec in specs.items() if column in frame]
    return make.table(name, [first, *columns], **facts)


def _who(result: Targets) -> list[Block]:
    (names, colours), frame = planning.by_segment(result), result.coded_by_segment
    segments = _potential_table(result, "who", ("planning.segment", names), frame, colours=colours)
    reasons = ("pattern", [REASONS[code] for code in result.coded_by_reason["reason"]])
    patterns = _potential_table(result, "reason", reasons, result.coded_by_reason)
    return [segments if names else None, patterns]


def _areas(result: Targets, areas: pl.DataFrame) -> Table:
    shown, facts = planning.largest_areas(areas, by="potential_kw")
    return _potential_table(result, "areas", ("planning.area", shown["area"]), shown, **facts)


def _when(result: Targets) -> Row:
    share = axis(phrase("share_of_hours"), ".0%")
    clock = bars(np.arange(24) + 0.5, result.hours_by_clock, "", colour(1), hoverinfo="y")
    hours = charts.hour_axis(title={"text": phrase("clock")})
    by_clock = make.chart("peak_clock", [clock], hours, share, height=240)
    year = bars([str(month + 1) for month in range(12)], result.hours_by_month, "", colour(1))
    months = charts.category_axis(phrase("month"))
    return Row([by_clock, make.chart("peak_months", [year], months, share, height=240)])


def _check(check: LaterCheck) -> list[Block]:
    enrolled, names = check.curves["enrolled"], {n: phrase(f"by_{n}") for n in _CURVES}
    curves = [
        line(enrolled, check.curves[name], names[name], shade, dash=dash, width=width)
        for name, (shade, dash, width) in _CURVES.items()
    ]
    x, y = _enrolled_axis(check.homes), axis("", ".0%", range=[0, 1.02])
    columns = [("picked", names.values()), ("later_share", map(check.top_shares.get, names), ".1%")]
    table = make.table("top", columns, highlight=0, homes=homes(check.top_homes))
    text = phrase("check_text", date=check.first_later_date, homes=homes(check.homes))
    return [text, Row([make.chart("later_check", curves, x, y, height=360), table])]


def _left_out(result: Targets) -> list[Block]:
    counts = count_statuses(result.left_out["status"])
    columns = [("why", map(status_phrase, counts)), ("planning.homes", counts.values(), ",")]
    return [make.table("left_out", columns)] if counts else []


REPORT = page.Report(FILES, _files, _findings, planning.remarks, _page)
