"""Which labelled rows are held out for the test, and the folds of the rest."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold

from loadflock.arrays import Indices, Mask
from loadflock.customers.classify.settings import ClassifySettings
from loadflock.customers.reading import read_categories
from loadflock.errors import InputError
from loadflock.tables.table import quoted

MIN_GROUPS = 3
_ALL_SCORED_UP_TO = 40_000
_ENOUGH_SCORED = 10_000  # to fix an accuracy within a point


@dataclass(frozen=True)
class Split:
    """Positions among all the rows."""

    training: Indices
    test: Indices
    fold: Indices  # of each training row, from 0
    test_groups: tuple[str, ...] = ()


def most_scored(n_rows: int) -> int:
    """How many rows to measure an accuracy on. Each costs a search among all the others."""
    return max(_ENOUGH_SCORED, _ALL_SCORED_UP_TO**2 // n_rows)


def by_class(rows: Indices, classes: Indices, settings: ClassifySettings) -> Split:
    """Deal out each class's rows in turn, so that every part has its share of even a rare one."""
    shuffled = np.random.default_rng(settings.seed).permutation(rows)
    dealt = shuffled[np.argsort(classes[shuffled], kind="stable")]
    share = max(settings.test_share, 1.001 / len(rows))
    if "test_share" not in settings.model_fields_set:
        share = min(share, most_scored(len(rows)) / len(rows))
    held = np.diff(np.floor(np.arange(len(rows) + 1) * share)) > 0
    training = dealt[~held]
    order = np.argsort(training)
    return Split(training[order], np.sort(dealt[held]), order % settings.folds)


def by_group(rows: Indices, cells: pl.Series, settings: ClassifySettings) -> Split:
    """No group lies on both sides of any split. Rows that name no group count as one."""
    codes, names = read_categories(cells.gather(rows))
    present = np.unique(codes)
    if len(present) < MIN_GROUPS:
        raise InputError(
            f"Splitting by {quoted(cells.name)} needs labelled rows in at least {MIN_GROUPS} "
            f"groups, one to test on and two to choose k with, but there are {len(present)}."
        )
    count = np.clip(round(settings.test_share * len(present)), 1, len(present) - 2)
    chosen = np.random.default_rng(settings.seed).permutation(present)[:count]
    held = _named(codes, names, settings) if settings.test_groups else np.isin(codes, chosen)
    left = len(np.unique(codes[~held]))
    if left < 2:
        raise InputError("--test-groups must leave at least two groups to choose k with.")
    fold = np.empty(np.count_nonzero(~held), np.intp)
    for turn, (_, own) in enumerate(
        GroupKFold(min(settings.folds, left)).split(fold, groups=codes[~held])
    ):
        fold[own] = turn
    tested = tuple(names[code] for code in np.unique(codes[held]) if code >= 0)
    return Split(rows[~held], rows[held], fold, tested)


def _named(codes: Indices, names: list[str], settings: ClassifySettings) -> Mask:
    given = settings.test_groups
    wanted = [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]
    known = {name.casefold(): code for code, name in enumerate(names)}
    for name in wanted:
        if name.casefold() not in known:
            raise InputError(
                f"--test-groups: no labelled row is in a group called {quoted(name)}. The groups "
                f"include {', '.join(map(quoted, names[:12]))}."
            )
    return np.isin(codes, [known[name.casefold()] for name in wanted])
