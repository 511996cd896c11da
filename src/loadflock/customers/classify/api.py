"""`classify`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency

from loadflock import progress
from loadflock.arrays import Floats, Indices, cross_counts, sample_rows
from loadflock.customers.classify import splits
from loadflock.customers.classify.inputs import (
    Examples,
    cells_of,
    depth_column,
    namesake,
    read_examples,
    with_labels,
)
from loadflock.customers.classify.neighbours import Votes, predict, scaled_rows, searcher
from loadflock.customers.classify.results import Classification, Score, Track, depth_tracks
from loadflock.customers.classify.settings import CANDIDATE_KS, ClassifySettings
from loadflock.customers.classify.splits import Split
from loadflock.customers.columns import ColumnUse, Role, find_id
from loadflock.customers.reading import beside, read_categories, read_ids, read_measure
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status
from loadflock.tables.table import Table
from loadflock.tables.vocabulary import ID_WORDS

phrase = phrases_of("classify")
_ROWS_TO_JUDGE_A_CATEGORY = 50


@dataclass(frozen=True)
class _Answers:
    """For every row of both tables, a class from a model that had not seen that row."""

    k: int
    accuracy_by_k: dict[int, float]
    validated_rows: int
    predicted: Indices  # -1 for a training row that was not needed to choose k
    confidence: Floats


def classify(
    table: Any,
    label_column: str | None = None,
    *,
    predict: Any = None,
    labels: Any = None,
    **settings: Any,
) -> Classification:
    """Test nearest-neighbour classification on a table's labelled rows, and label the others.

    Tables are paths, or pandas or Polars frames. `predict` is another table to label. `labels`
    is a table that holds the label column, matched by id, such as an earlier run's assignments.
    `settings` are the keys of [classify], such as `group_column="well"` or `vote="distance"`.
    """
    if label_column is None:
        raise InputError(phrase("no_label_column"))
    parsed = ClassifySettings.parse(settings | {"label_column": label_column})
    with progress.stage(Phrase("tables.reading")):
        own, other = parsed.open(table), parsed.model_copy(update={"sheet": None})
        own = own if labels is None else with_labels(own, other.open(labels), parsed)
        new = None if predict is None else other.open(predict)
        examples = read_examples(own, new, parsed)
    group = examples.named(Role.GROUP) or _repeating_id(own, examples)
    split = _split(own, examples, group, parsed)
    examples = examples.without(_idle_categories(examples, split, parsed), Role.UNSELECTED)
    return _result(own, new, examples, split, group, _answer(examples, split, parsed), parsed)


def _repeating_id(table: Table, examples: Examples) -> str | None:
    """Return an id column whose ids repeat: split apart, a customer would be recognised."""
    codes = [each.name for each in examples.columns if each.role == Role.CODE]
    if (column := examples.named(Role.ID) or next(iter(ID_WORDS.ranked(codes)), None)) is None:
        return None
    ids = table.ids(column).gather(examples.labelled)
    repeats = splits.MIN_GROUPS <= ids.n_unique() < len(ids) - ids.null_count()
    return column if repeats and ids.null_count() < 0.05 * len(ids) else None


def _split(
    table: Table, examples: Examples, group: str | None, settings: ClassifySettings
) -> Split:
    if (settings.k or 1) > len(examples.labelled):
        raise InputError(phrase("k_too_large", k=settings.k, rows=len(examples.labelled)))
    if group:
        return splits.by_group(examples.labelled, table.frame[group], settings)
    if settings.test_groups:
        raise InputError(phrase("groups_need_column"))
    return splits.by_class(examples.labelled, examples.classes, settings)


def _idle_categories(examples: Examples, split: Split, settings: ClassifySettings) -> list[str]:
    """Name categories with no link to the label in the training rows: they part neighbours."""
    if settings.columns or len(split.training) < _ROWS_TO_JUDGE_A_CATEGORY:
        return []
    idle, classes = [], examples.classes[split.training]
    for feature, values in zip(examples.features, examples.values[split.training].T, strict=True):
        if feature.role == Role.CATEGORY:
            codes = [np.unique(each, return_inverse=True)[1] for each in (values, classes)]
            counts = cross_counts(codes[0], codes[1], (codes[0].max() + 1, codes[1].max() + 1))
            if chi2_contingency(counts).pvalue > 0.05:
                idle.append(feature.name)
    return idle if len(idle) < len(examples.features) else []


def _answer(examples: Examples, split: Split, settings: ClassifySettings) -> _Answers:
    ks, rows, votes = _cross_validate(examples, split, settings)
    accuracy = np.mean(votes.winner == examples.classes[rows], axis=1)
    k = settings.k or ks[accuracy.argmax()]
    predicted, confidence = np.full(len(examples.classes), -1), np.zeros(len(examples.classes))
    predicted[rows], confidence[rows] = votes.winner[ks.index(k)], votes.confidence[ks.index(k)]
    others = np.setdiff1d(np.arange(len(predicted)), examples.labelled)
    with progress.stage(phrase("classifying")):
        for train, test in ((split.training, split.test), (examples.labelled, others)):
            votes = predict(examples, train, test, [k], settings)
            predicted[test], confidence[test] = votes.winner[0], votes.confidence[0]
    by_k = dict(zip(ks, accuracy.tolist(), strict=True))
    return _Answers(k, by_k, len(rows), predicted, confidence)


def _cross_validate(
    examples: Examples, split: Split, settings: ClassifySettings
) -> tuple[list[int], Indices, Votes]:
    """Return the values of k, the training rows that were tried, and the other folds' votes."""
    fewest = len(split.training) - np.bincount(split.fold).max()
    ks = sorted({k for k in CANDIDATE_KS if k <= fewest} | {settings.k or 1})
    tried = sample_rows(len(split.training), splits.most_scored(len(split.training)), settings.seed)
    rows, shape = split.training[tried], (len(ks), len(tried))
    votes = Votes(np.empty(shape, np.intp), np.empty(shape))
    for fold in progress.track(range(split.fold.max() + 1), phrase("choosing_k")):
        own = split.fold[tried] == fold
        found = predict(examples, split.training[split.fold != fold], rows[own], ks, settings)
        votes.winner[:, own], votes.confidence[:, own] = found.winner, found.confidence
    return ks, rows, votes


def _result(
    own: Table,
    new: Table | None,
    examples: Examples,
    split: Split,
    group: str | None,
    answers: _Answers,
    settings: ClassifySettings,
) -> Classification:
    frame, used = _frame(examples, split, answers), {each.name for each in examples.features}
    evaluation = _listed(frame[: len(own)], own, examples.named(Role.ID) or settings.id_column)
    checked = len(own) + np.flatnonzero(examples.classes[len(own) :] >= 0)
    predictions = evaluation
    if new is not None:
        predictions = _listed(frame[len(own) :], new, _id_of(new, examples))
    return Classification(
        predictions=predictions,
        evaluation=evaluation,
        k=answers.k,
        accuracy_by_k=answers.accuracy_by_k,
        test=_score(examples, split.training, split.test, answers),
        predicted=_score(examples, examples.labelled, checked, answers) if len(checked) else None,
        classes=tuple(examples.class_names),
        training_rows=len(split.training),
        validated_rows=answers.validated_rows,
        folds=int(split.fold.max()) + 1,
        group_column=group,
        test_groups=split.test_groups,
        depth_column=depth_column(own, settings),
        tracks=_tracks(own, new, examples, split, answers, settings),
        adjacent_share=0.0 if group else _adjacent_share(examples, split, settings),
        columns=tuple(ColumnUse.of(column, column.name in used) for column in examples.columns),
        settings=settings.model_dump(exclude_none=True),
    )


def _score(examples: Examples, train: Indices, test: Indices, answers: _Answers) -> Score:
    majority = int(np.bincount(examples.classes[train]).argmax())
    true, predicted = examples.classes[test], answers.predicted[test]
    return Score.of(true, predicted, len(examples.class_names), majority)


def _frame(examples: Examples, split: Split, answers: _Answers) -> pl.DataFrame:
    part = (examples.classes >= 0).astype(np.intp)
    part[split.training], part[split.test], part[examples.n_own :] = 2, 3, 4
    return pl.DataFrame(
        {
            "prediction": pl.Series([*examples.class_names, None]).gather(answers.predicted),
            "confidence": pl.Series(answers.confidence.round(6)).replace(0, None),
            "part": pl.Series(["unlabelled", "unused", "training", "test", "new"]).gather(part),
            "status": pl.Series([Status.UNMEASURED, Status.OK]).gather(
                examples.measured.astype(np.intp)
            ),
        }
    )


def _id_of(new: Table, examples: Examples) -> str | None:
    own_id = examples.named(Role.ID)
    taken = [column.name for column in examples.columns if column.role != Role.ID]
    return (own_id and namesake(own_id, new)) or find_id(new, None, taken)


def _listed(answers: pl.DataFrame, table: Table, id_column: str | None) -> pl.DataFrame:
    id_column = id_column and table.column(id_column)
    carried = table.frame.drop([id_column] if id_column else [])
    return beside(read_ids(table, id_column).to_frame().hstack(answers), carried)


def _tracks(
    own: Table,
    new: Table | None,
    examples: Examples,
    split: Split,
    answers: _Answers,
    settings: ClassifySettings,
) -> tuple[Track, ...]:
    """Return tracks of the held-out wells and those to predict or, with no groups, of all rows."""
    if (column := depth_column(own, settings)) is None:
        return ()
    depths = np.full(len(examples.classes), np.nan)
    depths[: len(own)] = read_measure(own, column, settings.decimal)
    if new is not None and (theirs := namesake(column, new)):
        depths[len(own) :] = read_measure(new, theirs, settings.decimal)
    wells, names = np.full(len(depths), -1), list[str]()
    if group := examples.named(Role.GROUP):
        wells, names = read_categories(cells_of(group, own, new))
        depths[: len(own)][~np.isin(wells[: len(own)], wells[split.test])] = np.nan
    predicted = np.where(examples.measured, answers.predicted, -1)
    return tuple(
        track
        for part in (slice(len(own)), slice(len(own), None))
        for track in depth_tracks(
            depths[part], wells[part], names, examples.classes[part], predicted[part]
        )
    )


def _adjacent_share(examples: Examples, split: Split, settings: ClassifySettings) -> float:
    """Return the share of test rows whose nearest training row is next to them in the file."""
    if len(examples.features) < 2 or len(split.test) < 50:  # one sorted column would do the same
        return 0.0
    test = split.test[sample_rows(len(split.test), 200)]
    points, queries = scaled_rows(examples, split.training, test, settings)
    queries = np.where(np.isnan(queries), np.median(points, axis=0), queries)
    _, nearest = searcher(points, queries, 1, settings.metric).kneighbors(queries, 1)
    return float(np.mean(np.abs(split.training[nearest[:, 0]] - test) <= 2))
