"""`classify`."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency

from loadflock import progress
from loadflock.arrays import Floats, Indices, cross_counts, sample_rows
from loadflock.customers.classify import inputs, splits
from loadflock.customers.classify.inputs import CANDIDATE_KS, ClassifySettings, Examples, namesake
from loadflock.customers.classify.neighbours import Votes, poll, scaled_rows, searcher
from loadflock.customers.classify.results import Classification, Score, Track, depth_tracks
from loadflock.customers.classify.splits import Split
from loadflock.customers.columns import ColumnUse, Role, find_id
from loadflock.customers.reading import beside, read_categories, read_ids, read_measure
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.language.results import Result, as_table
from loadflock.language.status import Status
from loadflock.tables.source import TableSource
from loadflock.tables.table import Table
from loadflock.tables.vocabulary import ID_WORDS

phrase = phrases_of("classify")
_ROWS_TO_JUDGE_A_CATEGORY = 50


def classify(
    table: TableSource | Result,
    label_column: str | None = None,
    *,
    predict: TableSource | Result | None = None,
    labels: TableSource | Result | None = None,
    group_column: str | None = None,
    depth_column: str | None = None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    k: int | str = "auto",
    metric: str = "euclidean",
    vote: str = "majority",
    scaling: str = "robust",
    logs: bool = True,
    test_share: float | None = None,
    test_groups: str | Sequence[str] | None = None,
    folds: int = 5,
    seed: int = 0,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Classification:
    """Test nearest-neighbour classification on a table's labelled rows, and label the others.

    Parameters
    ----------
    table : path, DataFrame or result
        A CSV, Excel or Parquet file, a pandas or Polars frame, or a result such as that of `rfm`.
    label_column : str
        The classes to learn.
    predict : path or DataFrame, optional
        Another table to label. By default, the table's own unlabelled rows.
    labels : path, DataFrame or result, optional
        Take the label column from here, matched by id: for example, a segmentation.
    group_column : str, optional
        Keep rows that share this, such as a well, on one side of every split.
    depth_column : str, optional
        Draw the classes along this.
    columns : str or list of str, optional
        Use exactly these. By default, those that hold measures or telling categories.
    ignore : str or list of str, optional
        Columns to leave out.
    k : int or "auto"
        The neighbours that vote.
    metric : {"euclidean", "manhattan", "chebyshev"}
        How distance is measured.
    vote : {"majority", "distance"}
        Equal votes, or more for the nearer.
    scaling : {"robust", "zscore", "minmax", "none"}
        How the columns are scaled.
    logs : bool
        Compare skewed columns by ratio.
    test_share : float, default 0.25
        The share that is held out for the test. Unless it is given, a very large table spares less.
    test_groups : str or list of str, optional
        Hold out exactly these groups.
    folds : int
        Of the cross-validation that chooses k.
    seed : int
        Of the splits.
    id_column : str, optional
        The column that names the customer. By default it is found by its heading and values.
    encoding, sheet, decimal, date_order : str, optional
        How to read a file, as for `read_meters`.

    Returns
    -------
    Classification
        The `predictions`, and the accuracy on the `test`.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_iris
    >>> result = loadflock.classify(load_iris(as_frame=True).frame, "target")
    >>> result.test.accuracy > 0.9 > result.test.baseline
    True
    """
    parsed = ClassifySettings.picked_from(locals())
    if label_column is None:
        raise InputError(phrase("no_label_column"))
    with progress.stage(Phrase("tables.reading")):
        own, other = parsed.open(as_table(table)), parsed.model_copy(update={"sheet": None})
        if labels is not None:
            own = inputs.with_labels(own, other.open(as_table(labels)), parsed)
        new = None if predict is None else other.open(as_table(predict))
        examples = inputs.read_examples(own, new, parsed)
    group = examples.named(Role.GROUP) or _repeating_id(examples)
    split = _split(examples, group)
    examples = examples.without(_idle_categories(examples, split), Role.UNSELECTED)
    return _classify(examples, split, group)


def _split(examples: Examples, group: str | None) -> Split:
    settings, rows = examples.settings, examples.labelled
    if (settings.k or 1) > len(rows):
        raise InputError(phrase("k_too_large", k=settings.k, rows=len(rows)))
    if group:
        return splits.by_group(rows, examples.own.frame[group], settings)
    if settings.test_groups:
        raise InputError(phrase("groups_need_column"))
    return splits.by_class(rows, examples.classes, settings)


def _repeating_id(examples: Examples) -> str | None:
    """Return an id column whose ids repeat: split apart, a customer would be recognised."""
    codes = [each.name for each in examples.columns if each.role == Role.CODE]
    if (column := examples.named(Role.ID) or next(iter(ID_WORDS.ranked(codes)), None)) is None:
        return None
    ids = examples.own.ids(column).gather(examples.labelled)
    repeats = splits.MIN_GROUPS <= ids.n_unique() < len(ids) - ids.null_count()
    return column if repeats and ids.null_count() < 0.05 * len(ids) else None


def _idle_categories(examples: Examples, split: Split) -> list[str]:
    """Name categories with no link to the label in the training rows: they part neighbours."""
    if examples.settings.columns or len(split.training) < _ROWS_TO_JUDGE_A_CATEGORY:
        return []
    idle, classes = [], examples.classes[split.training]
    for feature, values in zip(examples.features, examples.values[split.training].T, strict=True):
        if feature.role == Role.CATEGORY:
            codes = [np.unique(each, return_inverse=True)[1] for each in (values, classes)]
            counts = cross_counts(codes[0], codes[1], (codes[0].max() + 1, codes[1].max() + 1))
            if chi2_contingency(counts).pvalue > 0.05:
                idle.append(feature.name)
    return idle if len(idle) < len(examples.features) else []


def _cross_validate(examples: Examples, split: Split) -> tuple[list[int], Indices, Votes]:
    """Return the values of k, the training rows that were tried, and the other folds' votes."""
    settings = examples.settings
    fewest = len(split.training) - np.bincount(split.fold).max()
    ks = sorted({k for k in CANDIDATE_KS if k <= fewest} | {settings.k or 1})
    tried = sample_rows(len(split.training), splits.most_scored(len(split.training)), settings.seed)
    rows, shape = split.training[tried], (len(ks), len(tried))
    votes = Votes(np.empty(shape, np.intp), np.empty(shape))
    for fold in progress.track(range(split.fold.max() + 1), phrase("choosing_k")):
        own = split.fold[tried] == fold
        found = poll(examples, split.training[split.fold != fold], rows[own], ks)
        votes.winner[:, own], votes.confidence[:, own] = found.winner, found.confidence
    return ks, rows, votes


def _classify(examples: Examples, split: Split, group: str | None) -> Classification:
    """Choose k, then give every row a class from a model that has not seen that row."""
    settings, classes, n_own = examples.settings, examples.classes, len(examples.own)
    ks, rows, votes = _cross_validate(examples, split)
    accuracy = np.mean(votes.winner == classes[rows], axis=1)
    k = settings.k or ks[accuracy.argmax()]
    # A training row that was not needed to choose k stays at -1.
    predicted, confidence = np.full(len(classes), -1), np.zeros(len(classes))
    predicted[rows], confidence[rows] = votes.winner[ks.index(k)], votes.confidence[ks.index(k)]
    others = np.setdiff1d(np.arange(len(classes)), examples.labelled)
    with progress.stage(phrase("classifying")):
        for train, test in ((split.training, split.test), (examples.labelled, others)):
            votes = poll(examples, train, test, [k])
            predicted[test], confidence[test] = votes.winner[0], votes.confidence[0]

    def score(train: Indices, test: Indices) -> Score:
        majority = int(np.bincount(classes[train]).argmax())
        return Score.of(classes[test], predicted[test], len(examples.class_names), majority)

    evaluation, predictions = _frames(examples, split, predicted, confidence)
    checked = n_own + np.flatnonzero(classes[n_own:] >= 0)
    used = {each.name for each in examples.features}
    return Classification(
        predictions=predictions,
        evaluation=evaluation,
        k=k,
        accuracy_by_k=dict(zip(ks, accuracy.tolist(), strict=True)),
        test=score(split.training, split.test),
        predicted=score(examples.labelled, checked) if len(checked) else None,
        classes=tuple(examples.class_names),
        training_rows=len(split.training),
        validated_rows=len(rows),
        folds=int(split.fold.max()) + 1,
        group_column=group,
        test_groups=split.test_groups,
        depth_column=inputs.depth_column(examples.own, settings),
        tracks=_tracks(examples, split, predicted),
        adjacent_share=0.0 if group else _adjacent_share(examples, split),
        columns=tuple(ColumnUse.of(column, column.name in used) for column in examples.columns),
        settings=settings.model_dump(exclude_none=True),
    )


def _frames(
    examples: Examples, split: Split, predicted: Indices, confidence: Floats
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """List the table's rows, and those of the table to predict or else the same again."""
    own, new, own_id = examples.own, examples.new, examples.named(Role.ID)
    part = (examples.classes >= 0).astype(np.intp)
    part[split.training], part[split.test], part[len(own) :] = 2, 3, 4
    frame = pl.select(
        prediction=pl.Series([*examples.class_names, None]).gather(predicted),
        confidence=pl.Series(confidence.round(6)).replace(0, None),
        part=pl.Series(["unlabelled", "unused", "training", "test", "new"]).gather(part),
        status=pl.Series(np.where(examples.measured, Status.OK, Status.UNMEASURED)),
    )
    evaluation = _listed(frame[: len(own)], own, own_id or examples.settings.id_column)
    if new is None:
        return evaluation, evaluation
    taken = [column.name for column in examples.columns if column.role != Role.ID]
    new_id = (own_id and namesake(own_id, new)) or find_id(new, None, taken)
    return evaluation, _listed(frame[len(own) :], new, new_id)


def _listed(answers: pl.DataFrame, table: Table, id_column: str | None) -> pl.DataFrame:
    id_column = id_column and table.column(id_column)
    carried = table.frame.drop([id_column] if id_column else [])
    return beside(read_ids(table, id_column).to_frame().hstack(answers), carried)


def _tracks(examples: Examples, split: Split, predicted: Indices) -> tuple[Track, ...]:
    """Return tracks of the held-out wells and those to predict or, with no groups, of all rows."""
    own, new, settings = examples.own, examples.new, examples.settings
    if (column := inputs.depth_column(own, settings)) is None:
        return ()
    depths = np.full(len(examples.classes), np.nan)
    depths[: len(own)] = read_measure(own, column, settings.decimal)
    if new is not None and (theirs := namesake(column, new)):
        depths[len(own) :] = read_measure(new, theirs, settings.decimal)
    wells, names = np.full(len(depths), -1), list[str]()
    if group := examples.named(Role.GROUP):
        wells, names = read_categories(inputs.cells_of(group, own, new))
        depths[: len(own)][~np.isin(wells[: len(own)], wells[split.test])] = np.nan
    predicted = np.where(examples.measured, predicted, -1)
    tracks: list[Track] = []
    for part in (slice(len(own)), slice(len(own), None)):
        true = examples.classes[part]
        tracks += depth_tracks(depths[part], wells[part], names, true, predicted[part])
    return tuple(tracks)


def _adjacent_share(examples: Examples, split: Split) -> float:
    """Return the share of test rows whose nearest training row is next to them in the file."""
    if len(examples.features) < 2 or len(split.test) < 50:  # one sorted column would do the same
        return 0.0
    test = split.test[sample_rows(len(split.test), 200)]
    points, queries = scaled_rows(examples, split.training, test)
    queries = np.where(np.isnan(queries), np.median(points, axis=0), queries)
    _, nearest = searcher(points, queries, 1, examples.settings.metric).kneighbors(queries, 1)
    return float(np.mean(np.abs(split.training[nearest[:, 0]] - test) <= 2))
