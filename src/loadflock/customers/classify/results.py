"""What `classify` found."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.customers.columns import ColumnUse
from loadflock.language.results import Result

MAX_TRACKS = 4
_STEPS = 400


@dataclass(frozen=True)
class Score:
    """Predictions beside the truth."""

    confusion: Indices = field(repr=False)  # (true class, predicted class)
    rows: int
    accuracy: float
    balanced_accuracy: float  # the mean recall of the classes that occur
    baseline: float  # the accuracy of always answering `majority`
    majority: int  # the commonest class of the rows that were learnt from

    @classmethod
    def of(cls, true: Indices, predicted: Indices, n_classes: int, majority: int) -> Self:
        confusion = cross_counts(true, predicted, (n_classes, n_classes))
        sizes, right = confusion.sum(axis=1), confusion.diagonal()
        recall = float(np.mean(right[sizes > 0] / sizes[sizes > 0]))
        accuracy, baseline = (float(count / len(true)) for count in (right.sum(), sizes[majority]))
        return cls(confusion, len(true), accuracy, recall, baseline, majority)


@dataclass(frozen=True)
class Track:
    """One well's classes in equal steps of depth: the commonest in each, or -1."""

    name: str
    edges: Floats
    true: Indices
    predicted: Indices


@dataclass(frozen=True, repr=False)
class Classification(Result):
    """What `classify` returns.

    Attributes
    ----------
    predictions : polars.DataFrame
        A row per row of the table to predict or, without one, of the table itself: `id`,
        `prediction`, `confidence`, `part`, `status`, then the input's columns.
    evaluation : polars.DataFrame
        The same for the table itself, whether or not there is another to predict.
    k : int
        How many neighbours voted.
    accuracy_by_k : dict
        Cross-validated on the training rows.
    test : Score
        `accuracy`, `balanced_accuracy`, `baseline` and `confusion` on the held-out rows.
    predicted : Score or None
        The same on the table to predict, where that has labels too.
    classes : tuple of str
        In the order of the confusion matrix.
    group_column : str or None
        What kept rows together in the splits: the id, where ids repeat and no group was named.
    test_groups : tuple of str
        The groups that were held out.
    columns : tuple
        Each input column's `name`, its `role`, and whether it was `used`.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_iris
    >>> loadflock.classify(load_iris(as_frame=True).frame, "target").classes
    ('0', '1', '2')
    """

    kind, main_table = "classify", "predictions"

    predictions: pl.DataFrame
    evaluation: pl.DataFrame
    k: int
    accuracy_by_k: dict[int, float]
    test: Score
    predicted: Score | None
    classes: tuple[str, ...]
    training_rows: int
    validated_rows: int  # those of them that k was chosen on
    folds: int
    group_column: str | None
    test_groups: tuple[str, ...]
    depth_column: str | None
    tracks: tuple[Track, ...]
    # Of the test rows, those whose nearest training row stands right beside them in the file.
    adjacent_share: float
    columns: tuple[ColumnUse, ...]
    settings: dict[str, Any]

    @property
    def new_rows(self) -> pl.DataFrame:
        """The predictions that were wanted, as opposed to those that test the method."""
        wanted = "unlabelled" if self.predictions is self.evaluation else "new"
        return self.predictions.filter(part=wanted)


def depth_tracks(
    depths: Floats, wells: Indices, names: list[str], true: Indices, predicted: Indices
) -> Iterator[Track]:
    """Yield a track for each of the wells with most rows. A well of -1 has no name."""
    found, sizes = np.unique(wells[~np.isnan(depths)], return_counts=True)
    for well in np.sort(found[np.argsort(-sizes, kind="stable")[:MAX_TRACKS]]):
        rows = np.flatnonzero((wells == well) & ~np.isnan(depths))
        # Two rows or more to a step, or uneven spacing would leave stripes of empty ones.
        edges = np.histogram_bin_edges(depths[rows], int(np.clip(len(rows) // 2, 1, _STEPS)))
        step = np.searchsorted(edges[1:-1], depths[rows], "right")
        commonest = (_commonest(step, each[rows], len(edges) - 1) for each in (true, predicted))
        yield Track(names[well] if well >= 0 else "", edges, *commonest)


def _commonest(step: Indices, classes: Indices, n_steps: int) -> Indices:
    """Return the commonest class of each step, or -1 where no row has one."""
    counts = cross_counts(step, classes + 1, (n_steps, classes.max() + 2))
    counts[:, 0] = 0
    return counts.argmax(axis=1) - 1
