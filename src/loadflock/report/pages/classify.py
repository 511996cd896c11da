"""The files and page of a classification."""

from collections.abc import Iterator
from dataclasses import asdict
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices
from loadflock.customers.classify.results import Classification, Score
from loadflock.customers.wording import column_findings
from loadflock.language import Language, Phrase, phrases_of
from loadflock.report import theme
from loadflock.report.charts import Chart, Trace, axis, bars, compact, line, marker_line
from loadflock.report.page import Block, Column, KeyFigure, Page, Row, Section, Table
from loadflock.report.pages.columns import columns_section
from loadflock.report.pages.segmentation.features import matrix, row_shares
from loadflock.report.pages.segmentation.labels import column_axis, row_axis
from loadflock.report.text import Text, Wrapped, number, percent
from loadflock.segments.features import UNMEASURED

FILES = ("predictions.csv", "evaluation.csv", "summary.json")

_CLASSES_SHOWN = 20
_TELLING_ADJACENCY = 0.2


_say = phrases_of("classify")


def files(result: Classification, lang: Language) -> dict[str, Any]:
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
        yield _say("no_better")
    if result.adjacent_share > _TELLING_ADJACENCY:
        yield _say("adjacent", share=result.adjacent_share)
    if result.group_column:
        yield _say("grouped", column=result.group_column, count=len(result.test_groups))
    how = "k_given" if "k" in result.settings else "k_chosen"
    cross_validated = result.accuracy_by_k[result.k]
    yield _say(
        how, k=result.k, folds=result.folds, rows=result.validated_rows, accuracy=cross_validated
    )
    yield from _worst_mistake(result)
    if len(new := result.new_rows):
        yield _say("predicted", count=len(new), unsure=(new["confidence"] <= 0.5).sum())
        if blank := len(new.filter(status=UNMEASURED)):
            yield _say("unmeasured", count=blank)
    if result.predicted:
        yield _verdict(result, result.predicted, "checked")
    yield from column_findings(result.columns)


def _verdict(result: Classification, score: Score, key: str) -> Phrase:
    return _say(key, **vars(score), name=result.classes[score.majority])


def _worst_mistake(result: Classification) -> Iterator[Phrase]:
    wrong = result.test.confusion * (1 - np.eye(len(result.classes), dtype=int))
    true, predicted = np.unravel_index(wrong.argmax(), wrong.shape)
    if wrong.max() > 1:
        names = {"true": result.classes[true], "predicted": result.classes[predicted]}
        yield _say("mistake", count=wrong.max(), total=result.test.confusion[true].sum(), **names)


def page(result: Classification) -> Page:
    test, settings = result.test, result.settings
    method = _say("voting", metric=_say(settings["metric"]), vote=_say(settings["vote"]))
    scores = {"confusion": test, "confusion_predicted": result.predicted}
    confusions = [_confusion(result, score, name) for name, score in scores.items() if score]
    return Page(
        _say("title", label=settings["label_column"]),
        _say("subtitle", rows=result.training_rows + test.rows, classes=len(result.classes)),
        list(_findings(result)),
        [
            KeyFigure(percent(test.accuracy), _say("accuracy"), _say("on_test", rows=test.rows)),
            KeyFigure(percent(test.baseline), _say("baseline"), _say("baseline_means")),
            KeyFigure(percent(test.balanced_accuracy), _say("balanced"), _say("balanced_means")),
            KeyFigure(number(result.k), _say("neighbours"), method),
        ],
        [Row([_by_k(result), _by_class(result)])],
        [
            Section(_say("section_mistakes"), confusions),
            Section(_say("section_depth"), [_along_depth(result)] if result.tracks else []),
            Section(_say("section_new"), _new_rows(result)),
            columns_section(result.columns),
        ],
    )


def _by_k(result: Classification) -> Chart:
    ks, accuracy = list(result.accuracy_by_k), np.array(list(result.accuracy_by_k.values()))
    return Chart(
        "accuracy_by_k",
        _say("by_k"),
        [line(ks, accuracy, "", theme.BETTER, mode="lines+markers")],
        axis(_say("neighbours_axis"), tickvals=ks),
        axis(_say("accuracy"), ".1%"),
        {"shapes": [marker_line(x=result.k)]},
        _say("by_k_caption"),
    )


def _shown(score: Score) -> Indices:
    """The classes that occur most, in their own order."""
    sizes = score.confusion.sum(axis=0) + score.confusion.sum(axis=1)
    commonest = np.argsort(-sizes, kind="stable")[:_CLASSES_SHOWN]
    return np.sort(commonest[sizes[commonest] > 0])


def _by_class(result: Classification) -> Table:
    counts = result.test.confusion
    recall, precision = (row_shares(each.astype(float)).diagonal() for each in (counts, counts.T))
    shares = [Column(_say(name), ".0%") for name in ("recall", "precision")]
    return Table(
        [_say("class"), Column(_say("test_rows")), *shares],
        [
            [result.classes[c], counts[c].sum(), recall[c], precision[c]]
            for c in _shown(result.test)
        ],
        _say("by_class"),
        _say("by_class_caption"),
    )


def _confusion(result: Classification, score: Score, name: str) -> Chart:
    shown = _shown(score)
    cut, names = np.ix_(shown, shown), [result.classes[each] for each in shown]
    cells = [[f"{count:,}" if count else "" for count in row] for row in score.confusion[cut]]
    shades = np.nan_to_num(row_shares(score.confusion.astype(float)))[cut]
    return Chart(
        name,
        _say(name),
        [matrix(shades, cells, zmin=0, zmax=1)],
        column_axis(names, _say("predicted_class")),
        row_axis(names, _say("true_class")),
        caption=_say("confusion_caption"),
        height=110 + 32 * len(shown),
    )


def _along_depth(result: Classification) -> Chart:
    strips = [
        (3 * index + side, track.edges, classes)
        for index, track in enumerate(result.tracks)
        for side, classes in enumerate((track.true, track.predicted))
    ]
    titles: list[Text] = [
        _say(side, name=Wrapped(track.name, 20))
        for track in result.tracks
        for side in ("true_strip", "predicted_strip")
    ]
    drawn = np.unique(np.concatenate([classes for *_, classes in strips]))
    return Chart(
        "along_depth",
        _say("depth_chart"),
        [
            _beds(strips, each, result.classes[each], turn)
            for turn, each in enumerate(drawn[drawn >= 0])
        ],
        axis(tickvals=[x for x, *_ in strips], ticktext=titles, side="top", zeroline=False),
        axis(result.depth_column or "", ",~r", autorange="reversed", zeroline=False),
        {"barmode": "overlay", "legend": {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}},
        _say("depth_caption"),
        height=720,
    )


def _beds(strips: list[tuple[int, Any, Indices]], drawn: int, name: str, turn: int) -> Trace:
    """A bar for each unbroken run of one class."""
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
        Column(_say("rows")),
        Column(_say("share"), ".0%", bar=True),
        Column(_say("confidence"), ".0%"),
    ]
    cells = [[name, count, count / len(new), sure] for name, count, sure in rows]
    return [Table([_say("predicted_class"), *columns], cells, caption=_say("new_caption"))]
