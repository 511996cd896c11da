"""Finding and reading the ratios by which a meter's readings are multiplied."""

from collections.abc import Iterable, Sequence
from itertools import chain

import polars as pl

from loadflock.meters.reading.layout import vocabulary
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.tables.parsing.cells import is_missing
from loadflock.tables.parsing.numbers import parse_numbers
from loadflock.tables.table import Table


def multiplier_columns(table: Table) -> list[str]:
    """The column with a multiplier's name or, failing that, those of each transformer's ratio."""

    def with_numbers(names: Iterable[str]) -> list[str]:
        return [name for name in names if table.text(name).str.contains(r"^\d").any()]

    loose = with_numbers(filter(vocabulary.names_multiplier, table.columns))
    wholes = [name for name in loose if not words("one_transformer").occur_in(name)]
    sides = zip(
        *(words(own).ranked(table.columns) for own in ("primary", "secondary")), strict=False
    )
    ratios = with_numbers(words("transformer_ratio").ranked(table.columns))
    ratios = list(dict.fromkeys([*ratios, *loose])) or with_numbers(chain(*sides))
    weak = map(table.text, words("weak_multiplier").ranked(table.columns))
    weak_ones = [own.name for own in weak if own.str.contains(r"^[1-9][\d/:]*(\.0+)?$").all()]
    return (words("multiplier").ranked(table.columns) or wholes)[:1] or ratios or weak_ones[:1]


def multipliers_in(columns: Sequence[pl.Series]) -> pl.Series:
    """The product of cells such as `40` or `200/5`. An empty cell is 1; a broken one gives null."""
    product = pl.ones(len(columns[0]), eager=True)
    for cells in (cells for cells in columns if (cells != "1").any()):
        cells = cells.set(is_missing(cells), "1").str.replace(r"^(\d+),(\d\d?)$", "${1}.${2}")
        cells = "1/" + cells if words("secondary").name(cells.name) else cells
        above, below = cells.str.replace("[:：]", "/").str.splitn("/", 2).struct.unnest()
        product *= parse_numbers(above, symbols="[av倍x×]").values
        product /= parse_numbers(below.fill_null("1"), symbols="[av]").values
    return product.set(~product.is_between(1e-9, 1e9).fill_null(False), None)
