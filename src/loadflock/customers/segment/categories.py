"""Columns of categories, as features: each common kind becomes a column of 0 and 1."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from loadflock.customers.columns import Column, Role
from loadflock.customers.reading import category_key, read_categories
from loadflock.segments.composition import is_personal
from loadflock.segments.privacy import is_reportable
from loadflock.tables.table import Table

MOST_KINDS = 20
Kinds = Mapping[str, tuple[str, ...]]  # by column


def common_kinds(source: Table, names: Iterable[str]) -> Kinds:
    """Return the commonest kinds of each column. One of names or remarks is left out."""
    found = {}
    for name in (name for name in names if not is_personal(name)):
        codes, kinds = read_categories(source.frame[name])
        counts = np.bincount(codes[codes >= 0], minlength=len(kinds))
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_KINDS])
        common = commonest[is_reportable(counts[commonest])]
        if len(kinds) > 1 and 2 * counts[common].sum() > counts.sum():
            found[name] = tuple(kinds[index] for index in common)
    return found


def feature_name(column: str, kind: str) -> str:
    return f"{column}={kind}"


def indicators(source: Table, kinds: Kinds) -> list[Column]:
    """Return a column for each kind. A rare or new kind is 0 in all, and an empty cell unknown."""
    columns = []
    for name, wanted in kinds.items():
        codes, present = read_categories(source.frame[name])
        keys = category_key(pl.Series(present, dtype=pl.String))
        for kind, key in zip(wanted, category_key(pl.Series(wanted)), strict=True):
            values = np.r_[(keys == key).to_numpy(), np.nan][codes]
            columns.append(
                Column(feature_name(name, kind), Role.MEASURE, values, kind=(name, kind))
            )
    return columns
