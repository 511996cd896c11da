"""Why homes' settled segments changed, and the segments' sizes from period to period."""

from collections import Counter

import polars as pl

from loadflock.households.results import HouseholdSegmentation
from loadflock.report import charts
from loadflock.report.charts import Chart, axis, bars
from loadflock.report.page import Block, Table
from loadflock.report.pages.segmentation.cards import colour, label, make, phrase

_MAX_CAUSES = 10


def mover_blocks(result: HouseholdSegmentation) -> list[Block]:
    """Return why the confirmed movers moved, and the segments' sizes through the history."""
    return [_causes(result), _history(result)] if len(result.memory.header.periods) > 1 else []


def _causes(result: HouseholdSegmentation) -> Table | None:
    labels = {e.name: e.label for e in result.features if e.kind not in ("curve", "clock")}
    counts = Counter[tuple[str, str]]()
    for cause, name, rose in result.coded_movers.select(
        "cause", "feature", pl.col("now") > pl.col("before")
    ).rows():
        is_plain = cause == "changed" and name in labels
        counts[("rose" if rose else "fell", name) if is_plain else (cause, "")] += 1
    rows = counts.most_common(_MAX_CAUSES)
    reasons = [phrase(f"cause_{cause}", feature=labels.get(name)) for (cause, name), _ in rows]
    columns = [("cause", reasons), ("homes", [count for _, count in rows], "")]
    return make.table("causes", columns) if rows else None


def _history(result: HouseholdSegmentation) -> Chart:
    history = result.memory.history.drop("id")
    names = [name.replace("_", " – ") for name in history.columns]
    traces = [
        bars(
            names, history.select((pl.all() == each.number).sum()).row(0), label(each), colour(each)
        )
        for each in result.segments
    ]
    x, y = charts.category_axis(), axis(phrase("homes"))
    return make.chart("history", traces, x, y, charts.STACKED)
