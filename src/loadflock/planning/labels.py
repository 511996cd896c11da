"""Picking homes by the customer table's columns."""

from pathlib import Path
from typing import Any

import polars as pl

from loadflock.arrays import Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.days import DayTable
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.selection import chosen_ids
from loadflock.tables.table import quoted
from loadflock.tables.vocabulary import Words

phrase = phrases_of("labels")
_SHOWN = 8


def column_of(days: DayTable, name: str) -> pl.Series:
    """Return a column of the customer table as text, for each of `days.meters`."""
    if days.customers is None:
        raise InputError(phrase("no_table", column=quoted(name)))
    columns = days.customers.columns
    found = [name] if name in columns else Words([name]).ranked(columns)
    found += ["area"] if "area" in columns and words("area").occur_in(name) else []
    if not found:
        known = [quoted(each) for each in columns[1 : 1 + 2 * _SHOWN]]
        raise InputError(phrase("no_column", column=quoted(name), columns=known))
    cells = days.customers.select("id", cell=days.customers[found[0]].cast(pl.String))
    joined = days.meters.select("id").join(cells, on="id", how="left", maintain_order="left")
    return joined["cell"].rename(found[0])


def folded(cells: pl.Series) -> pl.Series:
    """Return text without what typing changes: letter case, width, padding and a full stop."""
    return cells.str.normalize("NFKC").str.strip_chars(" \t.。").str.to_lowercase()


def examples_of(cells: pl.Series) -> list[str]:
    """Return a column's commonest values, for a message."""
    counts = (
        cells.drop_nulls().rename("cell").value_counts().sort(-pl.col("count").cast(int), "cell")
    )
    return [quoted(cell) for cell in counts["cell"].head(_SHOWN)]


def names_a_column(given: Any) -> bool:
    """Tell "COLUMN=VALUE" from the path of a file."""
    return isinstance(given, str) and "=" in given and not Path(given).exists()


def matching(days: DayTable, condition: str) -> tuple[Mask, Mask]:
    """Pick the meters that meet "COLUMN=VALUE", and those that have any value there."""
    name, _, value = condition.partition("=")
    cells = column_of(days, name.strip())
    homes = days.meters.select("id").with_columns(cells)
    is_met = homes["id"].is_in(chosen_ids(homes, None, {cells.name: [value.strip()]}).implode())
    return is_met.to_numpy(), cells.is_not_null().to_numpy()
