"""The files and page of a classification."""

from collections.abc import Iterator
from dataclasses import asdict
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices, row_shares
from loadflock.customers.classify.results import Classification, Score
from loadflock.language import Language, Phrase, Text, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.language.status import Status
from loadflock.report import theme
from loadflock.report.charts import (
    Chart,
    Trace,
    Wrapped,
    axis,
    bars,
    column_axis,
    compact,
    count_matrix,
    line,
    marker_line,
    row_axis,
)
from loadflock.report.page import Block, Column, KeyFigure, Page, Row, Section, Table
from loadflock.report.pages.columns import column_findings, columns_section
from loadflock.report.record import Report

FILES = ("predictions.csv", "evaluation.csv", "summary.json")

_CLASSES_SHOWN = 20
_TELLING_ADJACENCY = 0.2


phrase = phrases_of("classify")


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
    cross_validated = result.accuracy_by_k[result.k]
    yield phrase(
        how, k=result.k, folds=result.folds, rows=result.validated_rows, accuracy=cross_validated
    )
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
    method = phrase("voting", metric=phrase(settings["metric"]), vote=phrase(settings["vote"]))
    scores = {"confusion": test, "confusion_predicted": result.predicted}
    confusions = [_confusion(result, score, name) for name, score in scores.items() if score]
    return Page(
        phrase("title", label=settings["label_column"]),
        phrase("subtitle", rows=result.training_rows + test.rows, classes=len(result.classes)),
        [
            KeyFigure(
                percent(test.accuracy), phrase("accuracy"), phrase("on_test", rows=test.rows)
            ),
            KeyFigure(percent(test.baseline), phrase("baseline"), phrase("baseline_means")),
            KeyFigure(
                percent(test.balanced_accuracy), phrase("balanced"), phrase("balanced_means")
            ),
            KeyFigure(number(result.k), phrase("neighbours"), method),
        ],
        [Row([_by_k(result), _by_class(result)])],
        [
            Section(phrase("section_mistakes"), confusions),
            Section(phrase("section_depth"), [_along_depth(result)] if result.tracks else []),
            Section(phrase("section_new"), _new_rows(result)),
            columns_section(result.columns),
        ],
    )


def _by_k(result: Classification) -> Chart:
    ks, accuracy = list(result.accuracy_by_k), np.array(list(result.accuracy_by_k.values()))
    return Chart(
        "accuracy_by_k",
        phrase("by_k"),
        [line(ks, accuracy, "", theme.BETTER, mode="lines+markers")],
        axis(phrase("neighbours_axis"), tickvals=ks),
        axis(phrase("accuracy"), ".1%"),
        {"shapes": [marker_line(x=result.k)]},
        phrase("by_k_caption"),
    )


def _shown(score: Score) -> Indices:
    """Return the classes that occur most, in their own order."""
    sizes = score.confusion.sum(axis=0) + score.confusion.sum(axis=1)
    commonest = np.argsort(-sizes, kind="stable")[:_CLASSES_SHOWN]
    return np.sort(commonest[sizes[commonest] > 0])


def _by_class(result: Classification) -> Table:
    counts = result.test.confusion
    recall, precision = (row_shares(each).diagonal() for each in (counts, counts.T))
    shares = [Column(phrase(name), ".0%") for name in ("recall", "precision")]
    return Table(
        [phrase("class"), Column(phrase("test_rows")), *shares],
        [
            [result.classes[c], counts[c].sum(), recall[c], precision[c]]
            for c in _shown(result.test)
        ],
        phrase("by_class"),
        phrase("by_class_caption"),
    )


def _confusion(result: Classification, score: Score, name: str) -> Chart:
    shown = _shown(score)
    names = [result.classes[each] for each in shown]
    return Chart(
        name,
        phrase(name),
        [count_matrix(score.confusion[np.ix_(shown, shown)])],
        column_axis(names, phrase("predicted_class")),
        row_axis(names, phrase("true_class")),
        caption=phrase("confusion_caption"),
        height=110 + 32 * len(shown),
    )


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
    return Chart(
        "along_depth",
        phrase("depth_chart"),
        [
            _beds(strips, each, result.classes[each], turn)
            for turn, each in enumerate(drawn[drawn >= 0])
        ],
        axis(tickvals=[x for x, *_ in strips], ticktext=titles, side="top", zeroline=False),
        axis(result.depth_column or "", ",~r", autorange="reversed", zeroline=False),
        {"barmode": "overlay", "legend": {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}},
        phrase("depth_caption"),
        height=720,
    )


def _beds(strips: list[tuple[int, Any, Indices]], drawn: int, name: str, turn: int) -> Trace:
    """Draw a bar for each unbroken run of one class."""
    beds = []
    for x, edges, classes in strips:
        changes = np.flatnonzero(np.diff(np.r_[False, classes == drawn, False]))
        beds += [(x, top, bottom - top) for top, bottom in edges[changes].reshape(-1, 2)]
    xs, tops, thicknesses = np.array(beds).T
    marker = {"color": theme.colour(turn + 1), "line": {"width": 0}}
    return bars(
        xs, thicknesses, name, "", base=compact(tops), width=0.9, hoverinfo="name", marker=marker
    )


def _new_rows(result: Classification) -> list[Block]:
    new = result.new_rows
    if not len(new):
        return []
    counts = new.group_by("prediction").agg(rows=pl.len(), sure=pl.col("confidence").mean())
    rows = counts.sort(["rows", "prediction"], descending=[True, False]).head(_CLASSES_SHOWN).rows()
    columns = [
        Column(phrase("rows")),
        Column(phrase("share"), ".0%", bar=True),
        Column(phrase("confidence"), ".0%"),
    ]
    cells = [[name, count, count / len(new), sure] for name, count, sure in rows]
    return [Table([phrase("predicted_class"), *columns], cells, caption=phrase("new_caption"))]


def _notes(result: Classification) -> Iterator[Phrase]:
    return column_findings(result.columns)


REPORT = Report(FILES, _files, _findings, _notes, _page)
