"""The report on what events delivered, and its files."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, Text, in_a_row, phrases_of
from loadflock.language.numbers import number
from loadflock.planning.events.baselines import LIKE_DAYS, N_LIKE_DAYS
from loadflock.planning.events.results import WITH_CONTROL, Evaluation
from loadflock.report import charts, page
from loadflock.report.charts import Chart, Trace, axis, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages import planning
from loadflock.report.pages.planning import homes
from loadflock.report.theme import GREY, INK, colour, faded
from loadflock.segments.privacy import is_reportable

make, phrase = Blocks("evaluate"), phrases_of("evaluate")
FILES = (
    "effects.csv",
    "effects_by_event.csv",
    "effects_by_trait.csv",
    "effects_by_area.csv",
    "rebound.csv",
    "placebo.csv",
    "baselines.csv",
    "deliveries.csv",
    "results.xlsx",
)

_KINDS_TOLD = 4  # in findings and charts. The tables hold all
_SHARE, _KW = "+z.1%", "+z.3f"
_Row = dict[str, Any]


def _files(result: Evaluation, lang: Language) -> dict[str, Any]:
    return page.with_workbook(
        ("effects.csv", phrase("effects"), result.effects_in(lang)),
        ("effects_by_event.csv", phrase("section_events"), result.by_event),
        ("effects_by_trait.csv", phrase("by_trait"), result.by_trait),
        ("effects_by_area.csv", phrase("section_areas"), result.by_area),
        ("rebound.csv", phrase("rebound"), result.rebound),
        ("placebo.csv", phrase("placebo"), result.placebo),
        ("baselines.csv", phrase("section_baselines"), result.baselines),
        ("deliveries.csv", phrase("deliveries"), result.deliveries_in(lang)),
    )


def _kinds(result: Evaluation) -> list[_Row]:
    """Return the rows of all homes for the kinds that are told of, the deepest cut first."""
    return result.overall.head(_KINDS_TOLD).to_dicts()


def _page(result: Evaluation) -> Page:
    kinds = [row["kind"] for row in _kinds(result)]
    weaker = Note(phrase("no_control_text"), phrase("no_control"), warning=True)
    return Page(
        phrase("title"),
        planning.subtitle(result.homes, result.first_date, result.last_date),
        _key_figures(result),
        [None if result.control_homes else weaker, _phase_chart(result, kinds)],
        make.sections(
            load=[
                _overall(result),
                Row([_profile(result, *each) for each in enumerate(kinds)], min(len(kinds), 2)),
            ],
            who=[block for kind in kinds for block in _who(result, kind)],
            areas=[_areas(result, kind) for kind in kinds],
            events=[_event_chart(result, kinds)] if len(result.by_event) > 1 else [],
            baselines=[phrase("baselines_text"), *(_baselines(result, kind) for kind in kinds)],
            method=planning.method_list(result, list(_method(result))),
        ),
    )


def _key_figures(result: Evaluation) -> list[KeyFigure]:
    row = _kinds(result)[0]
    placebo = _row_of(result.placebo, kind=row["kind"])
    change = number(row["change_share"], _SHARE)
    kw = number(row["change_kw_per_home"], _KW)
    figures = [
        make.figure("key_change", change, kind=row["kind"], interval=_interval(row)),
        make.figure("key_kw", f"{kw} kW", kw=row["change_kw"]),
        make.figure("key_homes", number(result.homes), control=homes(result.control_homes)),
    ]
    if placebo:
        share = number(placebo["change_share"], _SHARE)
        figures.append(make.figure("key_placebo", share, interval=_interval(placebo)))
    return figures


def _row_of(frame: pl.DataFrame, **keys: Any) -> _Row | None:
    return next(iter(frame.filter(**keys).drop_nulls("change_share").to_dicts()), None)


def _interval(row: _Row) -> Phrase:
    if row["low_share"] is None:
        return phrase("no_interval")
    return phrase("interval", low=row["low_share"], high=row["high_share"])


def _is_clear(row: _Row | None) -> bool:
    """Tell whether the interval leaves out zero."""
    return bool(row and row["low_share"] is not None and row["low_share"] * row["high_share"] > 0)


def _findings(result: Evaluation) -> Iterator[Phrase]:
    kinds = _kinds(result)
    for row in kinds:
        verb, interval = "found_unclear", _interval(row)
        if _is_clear(row):
            verb = "found_cut" if row["change_share"] < 0 else "found_rise"
            low, high = sorted([abs(row["low_share"]), abs(row["high_share"])])
            interval = phrase("interval_of_size", low=low, high=high)
        events = phrase("some_events", count=row["events"], kind=row["kind"])
        sizes = {key: abs(row[key] or 0) for key in ("change_kw_per_home", "change_kw")}
        facts = {"share": abs(row["change_share"] or 0), "change": row["change_share"]} | sizes
        yield phrase(verb, events=events, homes=homes(row["homes"]), interval=interval, **facts)
    yield from _on_placebo(result, [row["kind"] for row in kinds])
    yield _on_basis(result, kinds[0])
    if _is_clear(kinds[0]):
        yield from _on_response(result, kinds[0])
    yield from _on_settlement(result, kinds[0]["kind"])


def _on_placebo(result: Evaluation, kinds: Sequence[str]) -> Iterator[Phrase]:
    rows = [row for kind in kinds if (row := _row_of(result.placebo, kind=kind))]
    for row in [row for row in rows if _is_clear(row)][:1] or rows[:1]:
        key = "found_placebo_fails" if _is_clear(row) else "found_placebo"
        facts = {"count": row["days"], "change": row["change_share"], "kind": row["kind"]}
        yield phrase(key, interval=_interval(row), **facts)


def _on_basis(result: Evaluation, row: _Row) -> Phrase:
    errors = dict(result.baselines.filter(kind=row["kind"])["baseline", "error_share"].rows())
    if result.control_homes:
        facts = {"error": errors[WITH_CONTROL], "alone": errors[result.baseline]}
        is_noisy = None not in facts.values() and facts["error"] > facts["alone"]
        advice = phrase("control_is_small") if is_noisy else ""
        return phrase("found_control", homes=homes(result.control_homes), advice=advice, **facts)
    with_one = result.margins_with_a_control[row["kind"]]
    error = errors[result.baseline]
    if row["low_share"] is None or error is None or not np.isfinite(with_one):
        return phrase("found_no_control")
    margins = {"margin": 100 * (row["high_share"] - row["change_share"]), "other": 100 * with_one}
    return phrase("found_weaker", first=phrase("found_no_control"), error=error, **margins)


def _on_response(result: Evaluation, row: _Row) -> Iterator[Phrase]:
    """Say where the energy went, how homes answer to price, and which of them gave most."""
    before, after = (
        _row_of(result.rebound, kind=row["kind"], phase=p) for p in ("before", "after")
    )
    if before and after:
        share = -(before["change_kwh"] + after["change_kwh"]) / row["change_kwh"]
        moved = any(
            _is_clear(n) and n["change_kwh"] * row["change_kwh"] < 0 for n in (before, after)
        )
        verdict = phrase("made_up", share=share) if moved and share > 0 else phrase("no_rebound")
        changes = {"before": before["change_share"], "after": after["change_share"]}
        yield phrase("found_rebound", hours=result.rebound_hours, verdict=verdict, **changes)
    if row["elasticity"] is not None:
        ends = {"low": row["low_elasticity"], "high": row["high_elasticity"]}
        said = [
            phrase("found_elasticity", ratio=row["price_ratio"], value=row["elasticity"], **ends)
        ]
        # `tariff` and `design` quote this one as the measured elasticity.
        if (shifting := row["shifting_elasticity"]) is not None:
            said.append(phrase("found_shifting", value=shifting))
        yield in_a_row(said)
    segments = result.coded_by_segment.filter(kind=row["kind"]).drop_nulls(
        ["segment", "change_share"]
    )
    if len(segments) > 1:
        ranked = segments.sort(pl.col("change_kw_per_home") * row["change_share"]).to_dicts()
        least, most = (result.segment_names[ranked[at]["segment_name"]] for at in (0, -1))
        kw = {"low": ranked[0]["change_kw_per_home"], "high": ranked[-1]["change_kw_per_home"]}
        yield phrase("found_segments", most=most, least=least, **kw)


def _on_settlement(result: Evaluation, kind: str) -> Iterator[Phrase]:
    others = ~pl.col("baseline").is_in([LIKE_DAYS, WITH_CONTROL])
    rows = result.baselines.filter(others, kind=kind).drop_nulls()
    if len(rows):
        worst = rows.sort(pl.col("bias_share").abs()).row(-1, named=True)
        facts = {"change": worst["change_share"], "bias": worst["bias_share"], "kind": kind}
        yield phrase("found_settlement", name=_baseline_name(worst["baseline"]), **facts)


def _baseline_name(name: str) -> Phrase:
    if name in (LIKE_DAYS, WITH_CONTROL):
        return phrase("like_days" if name == LIKE_DAYS else "with_control")
    x, y = re.findall(r"\d+", name)
    return phrase("last_y" if x == y else "high_x_of_y", x=x, y=y)


def _whiskers(rows: pl.DataFrame, shade: str) -> Trace:
    """Return Plotly's error bars for rows' intervals."""
    change, low, high = (rows[f"{each}_share"].to_numpy() for each in ("change", "low", "high"))
    lengths = {"array": charts.compact(high - change), "arrayminus": charts.compact(change - low)}
    return {
        "type": "data",
        "symmetric": False,
        "color": shade,
        "thickness": 1.5,
        "width": 0,
        **lengths,
    }


def _phase_chart(result: Evaluation, kinds: Sequence[str]) -> Chart:
    phases = {
        "before": result.rebound.filter(phase="before"),
        "during": result.overall,
        "after": result.rebound.filter(phase="after"),
        "placebo": result.placebo,
    }
    columns = "kind", "change_share", "low_share", "high_share"
    rows = pl.concat(own.select(*columns, at=pl.lit(n)) for n, own in enumerate(phases.values()))
    traces = []
    for index, kind in enumerate(kinds):
        own, shade = rows.filter(kind=kind), colour(index + 1)
        at = own["at"].to_numpy() + 0.16 * (index - (len(kinds) - 1) / 2)
        look: Trace = {
            "size": 10,
            "opacity": 1,
            "error_x": _whiskers(own, shade),
        }
        traces.append(charts.points(own["change_share"], at, kind, shade, **look))
    x = axis(phrase("change"), "+.0%", zerolinecolor=INK, hoverformat="+.1%", showgrid=True)
    y = charts.row_axis([phrase(f"phase_{name}") for name in phases], width=16)
    return make.chart("change_by_phase", traces, x, y, hours=result.rebound_hours)


def _figure_columns(rows: pl.DataFrame) -> list[Any]:
    return [
        ("planning.homes", rows["homes"], ","),
        ("change", rows["change_share"], _SHARE),
        ("low", rows["low_share"], _SHARE),
        ("high", rows["high_share"], _SHARE),
        ("kw_per_home", rows["change_kw_per_home"], _KW),
        ("kw", rows["change_kw"], "+z,.1f"),
    ]


def _overall(result: Evaluation) -> Table:
    rows = result.overall
    columns = [("kind", rows["kind"]), ("events", rows["events"], ","), *_figure_columns(rows)]
    if rows["elasticity"].count():
        columns.append(("elasticity", rows["elasticity"], "z.3f"))
    return make.table("overall", columns)


def _profile(result: Evaluation, index: int, kind: str) -> Chart:
    rows = result.profiles.filter(kind=kind)
    length, hours = rows["length_hours"][0], rows["hours"]
    traces = [
        line(hours, rows["expected_kw"], phrase("expected"), GREY, dash="dash"),
        line(hours, rows["actual_kw"], phrase("actual"), colour(index + 1)),
    ]
    across = {"x0": 0, "x1": min(length, hours[-1]), "y0": 0, "y1": 1, "yref": "y domain"}
    shade = {"type": "rect", "fillcolor": faded(GREY, 0.15), "line": {"width": 0}, **across}
    x = axis(phrase("hours_from_start"), ",", zeroline=False, hoverformat=".2f")
    y = axis(phrase("kw_per_home"), ".2f", rangemode="tozero", hoverformat=".3f")
    facts = {"kind": kind, "count": rows["events"][0], "hours": length}
    return make.chart(
        "event_load", traces, x, y, {"shapes": [shade]}, key=f"event_load_{index + 1}", **facts
    )


def _who(result: Evaluation, kind: str) -> list[Block]:
    tables: list[Block] = []
    segments = result.coded_by_segment.filter(kind=kind).drop_nulls("segment")
    if len(segments):
        groups = [group.code for group in result.groups]
        at = [groups.index(code) for code in segments["segment_name"]]
        names, colours = ([each[n] for n in at] for each in planning.by_segment(result))
        columns = [("planning.segment", names), *_figure_columns(segments)]
        tables.append(make.table("segments", columns, kind=kind, colours=colours))
    traits = result.by_trait.filter(is_reportable(pl.col("homes")), kind=kind)
    if len(traits):
        labels: list[Text] = [Phrase(f"traits.{trait}") for trait in traits["trait"]]
        tables.append(
            make.table("traits", [("trait", labels), *_figure_columns(traits)], kind=kind)
        )
    return tables


def _areas(result: Evaluation, kind: str) -> Table | None:
    if result.by_area is None:
        return None
    shown, facts = planning.largest_areas(result.by_area.filter(kind=kind), by="homes")
    columns = [("planning.area", shown["area"]), *_figure_columns(shown)]
    return make.table("areas", columns, kind=kind, **facts) if len(shown) else None


def _event_chart(result: Evaluation, kinds: Sequence[str]) -> Chart:
    traces = []
    for index, kind in enumerate(kinds):
        rows, shade = result.by_event.filter(kind=kind), colour(index + 1)
        look: Trace = {"size": 6, "opacity": 1, "error_y": _whiskers(rows, faded(shade, 0.35))}
        starts = rows["start"].dt.to_string("%Y-%m-%d %H:%M")
        traces.append(charts.points(starts, rows["change_share"], kind, shade, **look))
    y = axis(phrase("change"), "+.0%", zerolinecolor=INK, hoverformat="+.1%")
    return make.chart("change_by_event", traces, charts.date_axis(), y, height=340)


def _baselines(result: Evaluation, kind: str) -> Table:
    rows = result.baselines.filter(kind=kind)
    columns = [
        ("baseline", map(_baseline_name, rows["baseline"])),
        ("change_by_it", rows["change_share"], _SHARE),
        ("bias", rows["bias_share"], _SHARE),
        ("error", rows["error_share"], ".1%"),
    ]
    return make.table("baselines", columns, kind=kind, count=rows["days"][0], highlight=0)


def _method(result: Evaluation) -> Iterator[Phrase]:
    if result.baseline == LIKE_DAYS:
        yield phrase("method_like_days", count=N_LIKE_DAYS)
    else:
        yield phrase("method_settlement", name=_baseline_name(result.baseline))
    if result.control_homes:
        yield phrase("method_control")
    elif result.baseline == LIKE_DAYS:
        yield phrase("method_same_day")
    yield from (phrase(f"method_{part}") for part in ("intervals", "placebo", "deliveries"))


REPORT = page.Report(FILES, _files, _findings, planning.remarks, _page)
