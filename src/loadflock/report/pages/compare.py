"""The report of a comparison of methods, and its files."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.customers.columns import Role
from loadflock.customers.compare.api import MethodComparison
from loadflock.customers.compare.methods import DEFAULT, METHODS
from loadflock.customers.compare.statistics import QUANTITIES, TIE
from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.report.charts import Chart, axis, line, points
from loadflock.report.page import Block, Bullets, Column, KeyFigure, Page, Row, Section, Table
from loadflock.report.pages.columns import columns_section
from loadflock.report.record import Report, with_workbook
from loadflock.report.theme import GREY, colour

FILES = ("comparison.csv", "runs.csv", "convergence.csv", "results.xlsx")

_COLOURS = dict(zip(METHODS, (GREY, *map(colour, (2, 3, 4, 1, 7))), strict=True))
_SUMMARIES = ("best", "mean", "worst", "spread")
# Where curves end on their logarithmic axis, as a share of J.
_FLOOR = TIE / 100


phrase = phrases_of("compare")


def _name(method: str) -> Phrase:
    return phrase(method.replace("-", "_"))


def _files(result: MethodComparison, lang: Language) -> dict[str, Any]:
    tables = {"comparison": result.methods, "runs": result.runs, "convergence": result.convergence}
    return with_workbook(*((f"{n}.csv", phrase(f"sheet_{n}"), each) for n, each in tables.items()))


def _page(result: MethodComparison) -> Page:
    sizes = {"rows": result.rows, "features": result.features, "k": result.k, "m": result.m}
    return Page(
        title=phrase("title"),
        subtitle=phrase("subtitle", runs=result.methods["runs"][0], **sizes),
        key_figures=_key_figures(result),
        overview=[_overview_table(result), _runs_chart(result)],
        sections=[
            Section(phrase("convergence"), [Row([_fcm_chart(result), _swarm_chart(result)])]),
            Section(phrase("measures"), _measures(result)),
            columns_section([use for use in result.columns if use.role != Role.RESULT]),
            Section(phrase("method"), [Bullets(_method(result))]),
        ],
    )


def _row(result: MethodComparison, method: str) -> dict[str, Any]:
    return result.methods.row(by_predicate=pl.col("method") == method, named=True)


def _duration(seconds: float) -> Phrase:
    if seconds < 1:
        return phrase("milliseconds", n=number(1000 * seconds))
    return phrase("seconds_taken", n=number(seconds))


def _key_figures(result: MethodComparison) -> list[KeyFigure]:
    shown = (DEFAULT, "fcm-restarts", "textbook-pso-fcm", "fcm-random")
    rows = [_row(result, method) for method in shown]
    return [
        KeyFigure(
            f"{row['reached_best']} / {row['runs']}",
            _name(row["method"]),
            phrase("key_detail", time=_duration(row["seconds_mean"])),
        )
        for row in rows
    ]


def _findings(result: MethodComparison) -> list[Phrase]:
    default = _row(result, DEFAULT)
    if (result.methods["reached_best"] == default["runs"]).all():
        return [phrase("found_all_tie", tie=TIE), *_quickest(result)]
    found = [phrase("found_default", n=default["reached_best"], runs=default["runs"], tie=TIE)]
    for verdict in ("better", "tie", "unclear", "worse"):
        rivals = result.methods.filter(versus_default=verdict).to_dicts()
        if scores := [_score(row) for row in rivals]:
            found.append(phrase(f"found_{verdict}", methods=scores))
    worst = result.runs.sort("excess", "moved_share").row(-1, named=True)
    facts = {"excess": number(worst["excess"], ".1%"), "moved": percent(worst["moved_share"])}
    return [
        *found,
        phrase("found_worst", method=_name(worst["method"]), **facts),
        *_quickest(result),
    ]


def _score(row: dict[str, Any]) -> Phrase:
    return phrase("score", method=_name(row["method"]), n=row["reached_best"], runs=row["runs"])


def _quickest(result: MethodComparison) -> list[Phrase]:
    sure = result.methods.filter(pl.col("reached_best") == pl.col("runs")).sort("seconds_mean")
    if sure.is_empty():
        return [phrase("found_none_sure")]
    method, seconds = sure["method", "seconds_mean"].row(0)
    default = _duration(_row(result, DEFAULT)["seconds_mean"])
    key = "found_default_quickest" if method == DEFAULT else "found_quickest"
    return [phrase(key, method=_name(method), time=_duration(seconds), default=default)]


def _by_method(
    result: MethodComparison, columns: list[Any], cells: list[list[Any]], **more: Any
) -> Table:
    methods = result.methods["method"].to_list()
    return Table(
        [phrase("method_column"), *columns],
        [[_name(method), *row] for method, row in zip(methods, cells, strict=True)],
        colours=[_COLOURS[method] for method in methods],
        highlight=methods.index(DEFAULT),
        **more,
    )


def _overview_table(result: MethodComparison) -> Table:
    formats = {"reached": "", "excess": ".2%", "moved": ".1%", "ms": ""}
    cells = [
        [
            f"{row['reached_best']} / {row['runs']}",
            row["excess_mean"],
            row["moved_share_worst"],
            1000 * row["seconds_mean"],
            row["versus_default"] and phrase(row["versus_default"]),
        ]
        for row in result.methods.to_dicts()
    ]
    columns = [Column(phrase(name), spec) for name, spec in formats.items()]
    return _by_method(
        result, [*columns, phrase("versus")], cells, caption=phrase("overview_caption")
    )


def _runs_chart(result: MethodComparison) -> Chart:
    methods = result.methods["method"].to_list()
    traces = []
    for place, method in enumerate(methods):
        excess = result.runs.filter(method=method)["excess"].to_numpy()
        apart = place + np.linspace(-0.3, 0.3, len(excess))  # so that equal runs all show
        traces.append(points(excess, apart, "", _COLOURS[method], size=8, hoverinfo="x"))
    widest = max(result.runs["excess"].to_numpy().max(), 10 * TIE)
    ticks: dict[str, Any] = {"tickvals": range(len(methods)), "ticktext": [*map(_name, methods)]}
    return Chart(
        "runs",
        phrase("runs_title"),
        traces,
        x=axis(phrase("excess_axis"), ".1%", range=[-0.02 * widest, 1.03 * widest], showgrid=True),
        y=axis(zeroline=False, showgrid=False, range=[len(methods) - 0.5, -0.5], **ticks),
        caption=phrase("runs_caption"),
        height=70 + 40 * len(methods),
    )


def _curves(result: MethodComparison, stage: str, value: pl.Expr) -> list[dict[str, Any]]:
    curves = result.convergence.filter(stage=stage).with_columns(value=value)
    # The mode is given, since a swarm may need a single pass.
    style: dict[str, Any] = {"mode": "lines+markers", "marker": {"size": 3}}
    return [
        line(part["step"], part["value"].to_list(), _name(method), _COLOURS[method], **style)
        for (method,), part in curves.group_by("method", maintain_order=True)
    ]


def _fcm_chart(result: MethodComparison) -> Chart:
    excess = (pl.col("objective") / (result.best_objective or 1) - 1).clip(_FLOOR, 1e3)
    return Chart(
        "convergence",
        phrase("fcm_title"),
        _curves(result, "fcm", excess),
        x=axis(phrase("passes"), "d", type="log", dtick="D2"),
        y=axis(phrase("excess_axis"), ".3~%", type="log", dtick=1),
        caption=phrase("fcm_caption", floor=_FLOOR),
        height=360,
    )


def _swarm_chart(result: MethodComparison) -> Chart:
    return Chart(
        "swarm_convergence",
        phrase("swarm_title"),
        _curves(result, "swarm", pl.col("objective")),
        x=axis(phrase("rounds"), "d"),
        y=axis("J"),
        caption=phrase("swarm_caption"),
        height=360,
    )


def _measures(result: MethodComparison) -> list[Block]:
    best = result.best_objective
    objective = ".4e" if best >= 1e8 or best < 0.1 else ",.0f" if best >= 1e4 else ",.3f"
    specs = dict(zip(QUANTITIES, (objective, ".3f", ".3f", ".4f"), strict=True))
    return [
        _by_method(
            result,
            [Column(phrase(summary), spec) for summary in _SUMMARIES],
            result.methods[[f"{quantity}_{summary}" for summary in _SUMMARIES]].rows(),  # type: ignore[arg-type]
            title=phrase(quantity),
            caption=phrase(f"{quantity}_caption"),
        )
        for quantity, spec in specs.items()
    ]


def _method(result: MethodComparison) -> list[Phrase]:
    restarts = "how_equal_time" if result.equal_time else "how_restarts"
    return [
        *result.remarks,
        phrase("how_fcm"),
        phrase(restarts, starts=result.restarts),
        phrase("how_swarms"),
        phrase("how_verdict", tie=TIE),
    ]


REPORT = Report(FILES, _files, _findings, lambda result: result.remarks, _page)
