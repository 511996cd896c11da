"""For the analyst: data quality, the choice of k, convergence and settings."""

from collections.abc import Sequence

import numpy as np

from loadflock.language import Text
from loadflock.language.status import status_phrase
from loadflock.report.charts import Chart, axis, line, marker_line
from loadflock.report.page import Block, Bullets, Cells, Column, Row, Table
from loadflock.report.pages.segmentation.findings import reason_for_k, settings_shown
from loadflock.report.pages.segmentation.labels import phrase
from loadflock.report.theme import GREY, PALETTE
from loadflock.segments.results import Fit, KScan, Segmentation

# The measures of a clustering, each with its format.
_SCANNED = {
    "objective": "",
    "sse": "",
    "mia": "",
    "silhouette": ".2f",
    "davies_bouldin": ".2f",
    "xie_beni": "",
    "stability": ".2f",
    "separation": ".2f",
    "leak": ".1%",
    "smallest_share": ".0%",
}
_MAX_FEATURES = 60
_CHARTED = tuple(name for name in _SCANNED if name != "smallest_share")
_MEASURED = (*_CHARTED, "fuzzy_silhouette", "partition_coefficient", "partition_entropy")


def quality_blocks(result: Segmentation, books: Table | None = None) -> list[Block]:
    """Return who was left out and why, any table of `books`, and the result's notes."""
    counts, sentences = result.status_counts, result.report().all_notes(result)
    rows: list[Cells] = [[status_phrase(s), n, n / sum(counts.values())] for s, n in counts.items()]
    columns: list[Column | Text] = [phrase("status"), Column(phrase("count"))]
    columns.append(Column(phrase("share"), ".0%"))
    statuses = Table(columns, rows, phrase("statuses"), phrase("statuses_caption"))
    return [Row([statuses, books]), Bullets(sentences) if sentences else None]


def choice_blocks(result: Segmentation) -> list[Block]:
    """Return the reason for the number of segments, and each measure against k."""
    if not result.fit or not (scan := result.fit.scan):
        return []
    table = scan.table
    names = [name for name in _SCANNED if name in table and table[name].is_finite().any()]
    rows = [
        [str(row["k"]), *(row[name] for name in names), phrase("yes" if row["eligible"] else "no")]
        for row in table.iter_rows(named=True)
    ]
    numbers = [Column(phrase(name), _SCANNED[name]) for name in names]
    return [
        reason_for_k(scan, result.noun),
        Row([_scan_chart(scan, name) for name in names if name in _CHARTED], columns=4),
        Table(
            ["k", *numbers, Column(phrase("eligible"))],
            rows,
            caption=phrase("scan_caption", count=scan.sample_size),
            highlight=table["k"].index_of(scan.chosen),
        ),
    ]


def _scan_chart(scan: KScan, name: str) -> Chart:
    ks = scan.table["k"]
    return Chart(
        f"choice_of_k_{name}",
        phrase(name),
        [line(ks, scan.table[name], "", PALETTE[0], mode="lines+markers")],
        axis("k", dtick=1 + len(ks) // 10),
        axis(nticks=5),
        {"shapes": [marker_line(x=scan.chosen)]},
        phrase(f"{name}_means"),
        height=150,
    )


def fit_blocks(result: Segmentation, first_settings: Sequence[Cells] = ()) -> list[Block]:
    """Return convergence, measures, settings and weights."""
    rows = [*first_settings, *settings_shown(result)]
    settings = Table([phrase("setting"), phrase("value")], rows, phrase("settings"))
    if result.fit is None:
        return [phrase("frozen"), settings, _weights(result)]
    return [
        phrase("method_text") if result.fit.m else None,
        Row([_convergence(result.fit), _measures(result.fit)]),
        settings,
        _weights(result),
    ]


def _convergence(fit: Fit) -> Chart | None:
    traces = []
    done = 0
    stages = {"swarm_rounds": fit.swarm_history, "passes": fit.objective_history}
    for (name, history), shade in zip(stages.items(), (GREY, PALETTE[0]), strict=True):
        if len(history):
            mode = "lines+markers" if len(history) < 40 else "lines"
            steps = done + np.arange(1, len(history) + 1)
            traces.append(line(steps, history, phrase(name), shade, mode=mode))
            done += len(history)
    if not traces:
        return None
    # Left to itself, the axis would blow a gain in the seventh digit up to a cliff.
    values = np.concatenate(list(stages.values()))
    room = max(np.ptp(values), values.max() / 100) or 1
    return Chart(
        "convergence",
        phrase("convergence"),
        traces,
        axis(phrase("step"), zeroline=False, dtick=1 if done < 12 else None),
        axis(phrase("objective"), range=[values.min() - room / 10, values.min() + 1.1 * room]),
        caption=phrase("convergence_caption", passes=fit.n_iter),
    )


def _measures(fit: Fit) -> Table:
    rows: list[Cells] = [
        [phrase(name), fit.measures[name], phrase(f"{name}_means")]
        for name in _MEASURED
        if name in fit.measures
    ]
    return Table([phrase("measure"), Column(phrase("value")), ""], rows, phrase("measures"))


def _weights(result: Segmentation) -> Table | None:
    rows: list[Cells] = [
        [each.feature.label, each.weight, each.explained, each.feature.meaning or ""]
        for each in result.profiles[:_MAX_FEATURES]
    ]
    columns = [Column(phrase("weight"), ".2f"), Column(phrase("explained"), ".0%")]
    title, caption = phrase("weights"), phrase("weights_caption")
    return Table([phrase("feature"), *columns, ""], rows, title, caption) if rows else None
