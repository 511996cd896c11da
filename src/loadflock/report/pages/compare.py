"""The report of a comparison of methods, and its files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.customers.columns import Role
from loadflock.customers.compare.api import MethodComparison
from loadflock.customers.compare.methods import DEFAULT, METHODS, QUANTITIES, TIE
from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, line
from loadflock.report.page import Blocks, Bullets, KeyFigure, Page, Row, Table
from loadflock.report.pages.columns import columns_section
from loadflock.report.theme import GREY, colour

FILES = ("comparison.csv", "runs.csv", "convergence.csv", "results.xlsx")

_COLOURS = dict(zip(METHODS, (GREY, *map(colour, (2, 3, 4, 1, 7))), strict=True))
_KEY_METHODS = (DEFAULT, "fcm-restarts", "textbook-pso-fcm", "fcm-random")
_SUMMARIES = ("best", "mean", "worst", "spread")
# Where curves end on their logarithmic axis, as a share of J.
_FLOOR = TIE / 100


make, phrase = Blocks("compare"), phrases_of("compare")


def _name(method: str) -> Phrase:
    return phrase(method.replace("-", "_"))


def _files(result: MethodComparison, lang: Language) -> dict[str, Any]:
    tables = {"comparison": result.methods, "runs": result.runs, "convergence": result.convergence}
    return page.with_workbook(
        *((f"{n}.csv", phrase(f"sheet_{n}"), each) for n, each in tables.items())
    )


def _page(result: MethodComparison) -> Page:
    sizes = {"rows": result.rows, "features": result.features, "k": result.k, "m": result.m}
    parts = ("fcm", "equal_time" if result.equal_time else "restarts", "swarms", "verdict")
    how = [phrase(f"how_{part}", starts=result.restarts, tie=TIE) for part in parts]
    return Page(
        phrase("title"),
        phrase("subtitle", runs=result.methods["runs"][0], **sizes),
        [_key_figure(_row(result, method)) for method in _KEY_METHODS],
        [_overview_table(result), _runs_chart(result)],
        [
            *make.sections(convergence=[_convergence(result)], measures=list(_measures(result))),
            columns_section([use for use in result.columns if use.role != Role.RESULT]),
            *make.sections(method=[Bullets([*result.remarks, *how])]),
        ],
    )


def _row(result: MethodComparison, method: str) -> dict[str, Any]:
    return result.methods.row(by_predicate=pl.col("method") == method, named=True)


def _duration(seconds: float) -> Phrase:
    if seconds < 1:
        return phrase("milliseconds", n=number(1000 * seconds))
    return phrase("seconds_taken", n=number(seconds))


def _reached(row: dict[str, Any]) -> str:
    return f"{row['reached_best']} / {row['runs']}"


def _key_figure(row: dict[str, Any]) -> KeyFigure:
    detail = phrase("key_detail", time=_duration(row["seconds_mean"]))
    return KeyFigure(_reached(row), _name(row["method"]), detail)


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


def _by_method(result: MethodComparison, name: str, columns: list[Any]) -> Table:
    methods = result.methods["method"].to_list()
    look = {"colours": [_COLOURS[each] for each in methods], "highlight": methods.index(DEFAULT)}
    return make.table(name, [("method_column", map(_name, methods)), *columns], **look)


def _overview_table(result: MethodComparison) -> Table:
    methods = result.methods
    columns = [
        ("reached", map(_reached, methods.to_dicts()), ""),
        ("excess", methods["excess_mean"], ".2%"),
        ("moved", methods["moved_share_worst"], ".1%"),
        ("ms", 1000 * methods["seconds_mean"], ""),
        ("versus", [verdict and phrase(verdict) for verdict in methods["versus_default"]]),
    ]
    return _by_method(result, "overview", columns)


def _runs_chart(result: MethodComparison) -> Chart:
    methods = result.methods["method"].to_list()
    traces = []
    for place, method in enumerate(methods):
        excess = result.runs.filter(method=method)["excess"].to_numpy()
        apart = place + np.linspace(-0.3, 0.3, len(excess))  # so that equal runs all show
        traces.append(charts.points(excess, apart, "", _COLOURS[method], size=8))
    widest = max(result.runs["excess"].to_numpy().max(), 10 * TIE)
    x = axis(phrase("excess_axis"), ".1%", range=[-0.02 * widest, 1.03 * widest], showgrid=True)
    y = charts.row_axis([*map(_name, methods)], width=44)
    return make.chart("runs", traces, x, y, height=70 + 40 * len(methods))


def _curves(result: MethodComparison, stage: str, value: pl.Expr) -> list[dict[str, Any]]:
    curves = result.convergence.filter(stage=stage).with_columns(value=value)
    # The mode is given, since a swarm may need a single pass.
    style: dict[str, Any] = {"mode": "lines+markers", "marker": {"size": 3}}
    return [
        line(part["step"], part["value"].to_list(), _name(method), _COLOURS[method], **style)
        for (method,), part in curves.group_by("method", maintain_order=True)
    ]


def _convergence(result: MethodComparison) -> Row:
    excess = (pl.col("objective") / (result.best_objective or 1) - 1).clip(_FLOOR, 1e3)
    x = axis(phrase("passes"), "d", type="log", dtick="D2")
    y = axis(phrase("excess_axis"), ".3~%", type="log", dtick=1)
    fcm = make.chart("convergence", _curves(result, "fcm", excess), x, y, height=360, floor=_FLOOR)
    swarms, rounds = _curves(result, "swarm", pl.col("objective")), axis(phrase("rounds"), "d")
    return Row([fcm, make.chart("swarm_convergence", swarms, rounds, axis("J"), height=360)])


def _measures(result: MethodComparison) -> Iterator[Table]:
    best = result.best_objective
    objective = ".4e" if best >= 1e8 or best < 0.1 else ",.0f" if best >= 1e4 else ",.3f"
    for quantity, spec in zip(QUANTITIES, (objective, ".3f", ".3f", ".4f"), strict=True):
        columns = [(each, result.methods[f"{quantity}_{each}"], spec) for each in _SUMMARIES]
        yield _by_method(result, quantity, columns)


REPORT = page.Report(FILES, _files, _findings, lambda result: result.remarks, _page)
