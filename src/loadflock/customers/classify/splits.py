"""Which labelled rows are held out for the test, and the folds of the rest."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold

from loadflock.arrays import Indices, Mask
from loadflock.customers.classify.inputs import ClassifySettings
from loadflock.customers.reading import read_categories
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.tables.table import quoted

phrase = phrases_of("classify")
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
    """Return how many rows to measure an accuracy on. Each costs a search among all the others."""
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
    """Split so that no group lies on both sides. Rows that name no group count as one."""
    codes, names = read_categories(cells.gather(rows))
    present = np.unique(codes)
    if len(present) < MIN_GROUPS:
        facts = {"column": quoted(cells.name), "least": MIN_GROUPS, "count": len(present)}
        raise InputError(phrase("too_few_groups", **facts))
    count = np.clip(round(settings.test_share * len(present)), 1, len(present) - 2)
    chosen = np.random.default_rng(settings.seed).permutation(present)[:count]
    held = _named(codes, names, settings) if settings.test_groups else np.isin(codes, chosen)
    left = len(np.unique(codes[~held]))
    if left < 2:
        raise InputError(phrase("leave_two_groups"))
    fold = np.empty(np.count_nonzero(~held), np.intp)
    folds = GroupKFold(min(settings.folds, left)).split(fold, groups=codes[~held])
    for turn, (_, own) in enumerate(folds):
        fold[own] = turn
    tested = tuple(names[code] for code in np.unique(codes[held]) if code >= 0)
    return Split(rows[~held], rows[held], fold, tested)


def _named(codes: Indices, names: list[str], settings: ClassifySettings) -> Mask:
    given = settings.test_groups
    wanted = [
        name.strip() for name in (re.split("[,，]", given) if isinstance(given, str) else given)
    ]
    known = {name.casefold(): code for code, name in enumerate(names)}
    for name in wanted:
        if name.casefold() not in known:
            some = [quoted(each) for each in names[:12]]
            raise InputError(phrase("no_such_group", name=quoted(name), groups=some))
    return np.isin(codes, [known[name.casefold()] for name in wanted])
