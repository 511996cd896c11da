"""For the analyst: data quality, the choice of k, convergence and settings."""

from collections.abc import Sequence

import numpy as np

from loadflock.language import Verbatim
from loadflock.language.status import status_phrase
from loadflock.report import charts
from loadflock.report.charts import Chart, axis, line
from loadflock.report.page import Block, Bullets, Cells, Row, Table
from loadflock.report.pages.segmentation.cards import make, phrase
from loadflock.report.pages.segmentation.findings import reason_for_k, settings_shown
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
    sizes, sentences = np.array([*result.status_counts.values()]), result.report().all_notes(result)
    statuses = ("status", map(status_phrase, result.status_counts))
    columns = [statuses, ("count", sizes, ""), ("share", sizes / sizes.sum(), ".0%")]
    tables = Row([make.table("statuses", columns), books])
    return [tables, Bullets(sentences) if sentences else None]


def choice_blocks(result: Segmentation) -> list[Block]:
    """Return the reason for the number of segments, and each measure against k."""
    if not result.fit or not (scan := result.fit.scan):
        return []
    table = scan.table
    names = [name for name in _SCANNED if name in table and table[name].is_finite().any()]
    columns = [
        (Verbatim("k"), table["k"].cast(str)),
        *((name, table[name], _SCANNED[name]) for name in names),
        ("eligible", [phrase("yes" if each else "no") for each in table["eligible"]], ""),
    ]
    drawn = Row([_scan_chart(scan, name) for name in names if name in _CHARTED], columns=4)
    chosen = table["k"].index_of(scan.chosen)
    listed = make.table("scan", columns, highlight=chosen, count=scan.sample_size)
    return [reason_for_k(scan, result.noun), drawn, listed]


def _scan_chart(scan: KScan, name: str) -> Chart:
    ks, layout = scan.table["k"], {"shapes": [charts.marker_line(x=scan.chosen)]}
    curve = line(ks, scan.table[name], "", PALETTE[0], mode="lines+markers")
    axes, caption = (axis("k", dtick=1 + len(ks) // 10), axis(nticks=5)), phrase(f"{name}_means")
    return Chart(f"choice_of_k_{name}", phrase(name), [curve], *axes, layout, caption, height=150)


def fit_blocks(result: Segmentation, first_settings: Sequence[Cells] = ()) -> list[Block]:
    """Return convergence, measures, settings and weights."""
    rows = [*first_settings, *settings_shown(result)]
    settings = Table([phrase("setting"), phrase("value")], rows, phrase("settings_title"))
    if (fit := result.fit) is None:
        return [phrase("frozen"), settings, _weights(result)]
    text = phrase("method_text") if fit.m else None
    return [text, Row([_convergence(fit), _measures(fit)]), settings, _weights(result)]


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
    x = axis(phrase("step"), zeroline=False, dtick=1 if done < 12 else None)
    y = axis(phrase("objective"), range=[values.min() - room / 10, values.min() + 1.1 * room])
    return make.chart("convergence", traces, x, y, passes=fit.n_iter)


def _measures(fit: Fit) -> Table:
    names = [name for name in _MEASURED if name in fit.measures]
    columns = [("measure", map(phrase, names)), ("value", map(fit.measures.get, names), "")]
    return make.table("measures", [*columns, (Verbatim(""), [phrase(f"{n}_means") for n in names])])


def _weights(result: Segmentation) -> Table | None:
    profiles = result.profiles[:_MAX_FEATURES]
    columns = [
        ("feature", [each.feature.label for each in profiles]),
        ("weight", [each.weight for each in profiles], ".2f"),
        ("explained", [each.explained for each in profiles], ".0%"),
        (Verbatim(""), [each.feature.meaning or "" for each in profiles]),
    ]
    return make.table("weights", columns) if profiles else None
