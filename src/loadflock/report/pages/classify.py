"""The files and page of a classification."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices, row_shares
from loadflock.customers.classify.results import Classification, Score
from loadflock.language import Language, Phrase, Text, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.language.status import Status
from loadflock.report import charts
from loadflock.report.charts import Chart, Trace, Wrapped, axis, bars, line, row_axis
from loadflock.report.page import Blocks, Page, Report, Row, Table
from loadflock.report.pages.columns import column_findings, columns_section
from loadflock.report.theme import BETTER, colour

FILES = ("predictions.csv", "evaluation.csv", "summary.json")

_CLASSES_SHOWN = 20
_LEGEND_BESIDE = {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}
_TELLING_ADJACENCY = 0.2


make, phrase = Blocks("classify"), phrases_of("classify")


def _files(result: Classification, lang: Language) -> dict[str, Any]:
    summary = {
        "k": result.k,
        "accuracy_by_k": {str(k): value for k, value in result.accuracy_by_k.items()},
        **_figures(result, result.test),
        "classes": result.classes,
        "training_rows": result.training_rows,
        "folds": result.folds,
        "group_column": result.group_column,
        "test_groups": result.test_groups,
        "predicted_rows": len(result.new_rows),
        "predicted": result.predicted and _figures(result, result.predicted),
        "findings": list(_findings(result)),
        "columns": [asdict(use) for use in result.columns],
        "settings": result.settings,
    }
    evaluation = None if result.evaluation is result.predictions else result.evaluation
    return dict(zip(FILES, (result.predictions, evaluation, summary), strict=True))


def _figures(result: Classification, score: Score) -> dict[str, Any]:
    return {
        "test_rows": score.rows,
        "accuracy": score.accuracy,
        "balanced_accuracy": score.balanced_accuracy,
        "baseline_accuracy": score.baseline,
        "majority_class": result.classes[score.majority],
        "confusion_matrix": score.confusion,
    }


def _findings(result: Classification) -> Iterator[Phrase]:
    test = result.test
    yield _verdict(result, test, "tested")
    if test.accuracy - test.baseline < 2 * sqrt(test.baseline * (1 - test.baseline) / test.rows):
        yield phrase("no_better")
    if result.adjacent_share > _TELLING_ADJACENCY:
        yield phrase("adjacent", share=result.adjacent_share)
    if result.group_column:
        yield phrase("grouped", column=result.group_column, count=len(result.test_groups))
    how = "k_given" if "k" in result.settings else "k_chosen"
    facts = {"folds": result.folds, "rows": result.validated_rows}
    yield phrase(how, k=result.k, accuracy=result.accuracy_by_k[result.k], **facts)
    yield from _worst_mistake(result)
    if len(new := result.new_rows):
        yield phrase("predicted", count=len(new), unsure=(new["confidence"] <= 0.5).sum())
        if blank := len(new.filter(status=Status.UNMEASURED)):
            yield phrase("unmeasured", count=blank)
    if result.predicted:
        yield _verdict(result, result.predicted, "checked")
    yield from column_findings(result.columns)


def _verdict(result: Classification, score: Score, key: str) -> Phrase:
    return phrase(key, **vars(score), name=result.classes[score.majority])


def _worst_mistake(result: Classification) -> Iterator[Phrase]:
    wrong = result.test.confusion * (1 - np.eye(len(result.classes), dtype=int))
    true, predicted = np.unravel_index(wrong.argmax(), wrong.shape)
    if wrong.max() > 1:
        names = {"true": result.classes[true], "predicted": result.classes[predicted]}
        yield phrase("mistake", count=wrong.max(), total=result.test.confusion[true].sum(), **names)


def _page(result: Classification) -> Page:
    test, settings = result.test, result.settings
    voting = {"metric": phrase(settings["metric"]), "vote": phrase(settings["vote"])}
    scores = {"confusion": test, "confusion_predicted": result.predicted}
    sections = make.sections(
        mistakes=[_confusion(result, score, name) for name, score in scores.items() if score],
        depth=[_along_depth(result)] if result.tracks else [],
        new=[_new_rows(result.new_rows)] if len(result.new_rows) else [],
    )
    return Page(
        phrase("title", label=settings["label_column"]),
        phrase("subtitle", rows=result.training_rows + test.rows, classes=len(result.classes)),
        [
            make.figure("accuracy", percent(test.accuracy), rows=test.rows),
            make.figure("baseline", percent(test.baseline)),
            make.figure("balanced", percent(test.balanced_accuracy)),
            make.figure("neighbours", number(result.k), **voting),
        ],
        [Row([_by_k(result), _by_class(result)])],
        [*sections, columns_section(result.columns)],
    )


def _by_k(result: Classification) -> Chart:
    ks, accuracy = list(result.accuracy_by_k), np.array(list(result.accuracy_by_k.values()))
    curve = line(ks, accuracy, "", BETTER, mode="lines+markers")
    x, y = axis(phrase("neighbours_axis"), tickvals=ks), axis(phrase("accuracy"), ".1%")
    return make.chart("accuracy_by_k", [curve], x, y, {"shapes": [charts.marker_line(x=result.k)]})


def _shown(score: Score) -> Indices:
    """Return the classes that occur most, in their own order."""
    sizes = score.confusion.sum(axis=0) + score.confusion.sum(axis=1)
    commonest = np.argsort(-sizes, kind="stable")[:_CLASSES_SHOWN]
    return np.sort(commonest[sizes[commonest] > 0])


def _by_class(result: Classification) -> Table:
    counts, shown = result.test.confusion, _shown(result.test)
    recall, precision = (row_shares(each).diagonal()[shown] for each in (counts, counts.T))
    names = ("class", [result.classes[each] for each in shown])
    shares = [("recall", recall, ".0%"), ("precision", precision, ".0%")]
    return make.table("by_class", [names, ("test_rows", counts[shown].sum(axis=1), ""), *shares])


def _confusion(result: Classification, score: Score, name: str) -> Chart:
    shown = _shown(score)
    names = [result.classes[each] for each in shown]
    x = charts.column_axis(names, phrase("predicted_class"))
    y = row_axis(names, phrase("true_class"))
    cells = charts.count_matrix(score.confusion[np.ix_(shown, shown)])
    chart = make.chart(name, [cells], x, y, height=110 + 32 * len(shown))
    return replace(chart, caption=phrase("confusion_explained"))


def _along_depth(result: Classification) -> Chart:
    strips = [
        (3 * index + side, track.edges, classes)
        for index, track in enumerate(result.tracks)
        for side, classes in enumerate((track.true, track.predicted))
    ]
    titles: list[Text] = [
        phrase(side, name=Wrapped(track.name, 20))
        for track in result.tracks
        for side in ("true_strip", "predicted_strip")
    ]
    drawn = np.unique(np.concatenate([classes for *_, classes in strips]))
    beds = [_beds(strips, n, result.classes[n], turn) for turn, n in enumerate(drawn[drawn >= 0])]
    x = axis(tickvals=[x for x, *_ in strips], ticktext=titles, side="top", zeroline=False)
    y = axis(result.depth_column or "", ",~r", autorange="reversed", zeroline=False)
    layout = {"barmode": "overlay", "legend": _LEGEND_BESIDE}
    return make.chart("along_depth", beds, x, y, layout, height=720)


def _beds(strips: list[tuple[int, Any, Indices]], drawn: int, name: str, turn: int) -> Trace:
    """Draw a bar for each unbroken run of one class."""
    beds = []
    for x, edges, classes in strips:
        changes = np.flatnonzero(np.diff(np.r_[False, classes == drawn, False]))
        beds += [(x, top, bottom - top) for top, bottom in edges[changes].reshape(-1, 2)]
    xs, tops, thicknesses = np.array(beds).T
    marker = {"color": colour(turn + 1), "line": {"width": 0}}
    style: Trace = {"width": 0.9, "hoverinfo": "name", "marker": marker}
    return bars(xs, thicknesses, name, "", base=charts.compact(tops), **style)


def _new_rows(new: pl.DataFrame) -> Table:
    counts = new.group_by("prediction").agg(rows=pl.len(), sure=pl.col("confidence").mean())
    names, rows, sure = counts.sort(-pl.col("rows").cast(int), "prediction").head(_CLASSES_SHOWN)
    sizes = [("rows", rows, ""), ("share", rows / len(new), "bar")]
    return make.table("new", [("predicted_class", names), *sizes, ("confidence", sure, ".0%")])


REPORT = Report(FILES, _files, _findings, lambda result: column_findings(result.columns), _page)
