"""What `classify` found."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.customers.columns import ColumnUse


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


@dataclass(frozen=True)
class Classification:
    # A row per row of the table to predict or, without one, of the table itself: id, prediction,
    # confidence, part, status, then the input's columns.
    predictions: pl.DataFrame = field(repr=False)
    # The same for the table itself, whether or not there is another to predict.
    evaluation: pl.DataFrame = field(repr=False)
    k: int
    accuracy_by_k: dict[int, float]  # cross-validated on the training rows
    test: Score
    predicted: Score | None  # where the table to predict has labels too
    classes: tuple[str, ...]
    training_rows: int
    validated_rows: int  # those of them that k was chosen on
    folds: int
    group_column: str | None  # the id, where ids repeat and no group was named
    test_groups: tuple[str, ...] = field(repr=False)
    depth_column: str | None
    tracks: tuple[Track, ...] = field(repr=False)
    # Of the test rows, those whose nearest training row stands right beside them in the file.
    adjacent_share: float
    columns: tuple[ColumnUse, ...] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)

    @property
    def new_rows(self) -> pl.DataFrame:
        """The predictions that were wanted, as opposed to those that test the method."""
        wanted = "unlabelled" if self.predictions is self.evaluation else "new"
        return self.predictions.filter(part=wanted)
