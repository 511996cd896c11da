"""The table of transformers: each area's capacity, and any power factor of its own."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.layout.vocabulary import words as meter_words
from loadflock.tables import read_table
from loadflock.tables.parsing.cells import is_missing, match_ids
from loadflock.tables.parsing.numbers import Decimal, guess_decimal, parse_numbers
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import Words, names_for

phrase = phrases_of("areas")
MIN_POWER_FACTOR = 0.5

_CAPACITY, _NOT_CAPACITY, _TRANSFORMER, _POWER_FACTOR, _UNIT = (
    Words(names_for(topic, __package__))
    for topic in ("capacity", "not_capacity", "transformer", "power_factor", "unit")
)
_UNITS = re.compile(r"(万)?\s*((?<![a-z])[km]?|千|兆)[·. ]?(v[·. ]?a|w|伏安|瓦)(?![a-z])")
_SCALES = {"": 1e-3, "k": 1, "千": 1, "m": 1e3, "兆": 1e3}
# Several transformers, as in 315+400 or 2×315.
_PLUS = r"(?<!\de)\+"
_TIMES = r"^(\d)\s*台?\s*[x×*]\s*(.+)$|^(.+?)\s*[x×*]\s*(\d)\s*台?$"


@dataclass(frozen=True)
class Capacities:
    """The capacities of some areas.

    Attributes
    ----------
    by_area : polars.DataFrame
        `capacity_kva` and `power_factor` for each area asked for; the first is null if unknown.
    unmatched : tuple of str
        The table's areas that no meter lies in.
    """

    by_area: pl.DataFrame
    unmatched: tuple[str, ...] = ()


@dataclass(frozen=True)
class CapacityTable:
    """A table that has been read. Which column names the areas is settled only against them."""

    table: Table
    column: str
    # For each row: its `rating` in kVA or kW, `is_kw`, and its own `power_factor` if it has one.
    ratings: pl.DataFrame

    def of(self, areas: pl.Series, power_factor: float) -> Capacities:
        """Look the areas up. Raises if none is listed, or if one is listed in two ways."""
        listed, matched = self._area_column(areas)
        own = pl.col("power_factor").fill_null(power_factor)
        capacity = pl.when("is_kw").then(pl.col("rating") / own).otherwise("rating").round(6)
        rows = self.ratings.select(area=matched, capacity_kva=capacity, power_factor=own)
        rows = rows.with_row_index("row").drop_nulls()
        rows = rows.unique(pl.exclude("row"), keep="first", maintain_order=True)
        for row, area, *_ in rows.filter(~pl.col("area").is_first_distinct()).iter_rows():
            said = phrase("listed_twice", area=quoted(area))
            raise InputError(self.table.place(row, self.column, said))
        by_area = areas.to_frame("area").join(rows, "area", "left", maintain_order="left")
        unmatched = listed.filter(matched.is_null() & ~is_missing(listed))
        return Capacities(
            by_area.select("capacity_kva", own), tuple(unmatched.unique(maintain_order=True))
        )

    def _area_column(self, areas: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return the cells that name the areas, as written and as the meters' areas are."""
        table, word = self.table, meter_words("area")
        others = [name for name in table.columns if name != self.column]
        named = [name for name in others if word.occur_in(name) or _TRANSFORMER.occur_in(name)]
        # Row numbers could pass for numbered areas, so any other column is a last resort.
        for columns in (named, others):
            found = {name: match_ids(table.text(name), areas) for name in columns}
            best = max(found, key=lambda name: found[name].drop_nulls().n_unique(), default=None)
            if best and found[best].count():
                return table.ids(best), found[best]
        listed = table.ids((named or others)[0])[0]
        facts = {"name": table.name, "listed": quoted(listed), "area": quoted(areas[0])}
        raise InputError(phrase("no_area_listed", **facts))


def read_capacities(
    source: Any, column: str | None = None, encoding: str | None = None
) -> CapacityTable:
    """Read a file or a data frame with a row for each area, or a mapping from areas to kVA."""
    if isinstance(source, CapacityTable):
        return source
    if isinstance(source, Mapping):
        rows = [(str(area), str(kva)) for area, kva in source.items()]
        source = pl.DataFrame(rows, {"area": pl.String, "capacity_kva": pl.String}, orient="row")
    table = read_table(source, encoding=encoding)
    column = table.column(column) if column else _capacity_column(table)
    if len(table.columns) < 2:
        raise InputError(phrase("no_areas_in_table", name=table.name))
    ratings = _ratings(table, column).with_columns(power_factor=_power_factors(table))
    return CapacityTable(table, column, ratings)


def among_customers(customers: pl.DataFrame) -> CapacityTable | None:
    """Return the capacities in a customer table, if their heading names the transformer."""
    named = [name for name in _capacity_columns(customers.columns) if _TRANSFORMER.occur_in(name)]
    if len(named) != 1:
        return None
    return read_capacities(customers.select("area", *named), named[0])


def _capacity_columns(columns: list[str]) -> list[str]:
    """Return the headings that may be the capacity's, or only the one that plainly is."""
    bare = {name: _UNITS.sub(" ", _folded(name)) for name in columns}
    found = [n for n in columns if _CAPACITY.occur_in(n) and not _NOT_CAPACITY.occur_in(bare[n])]
    best = _CAPACITY.ranked(bare[name] for name in found)[:1]
    return [name for name in found if bare[name] in best] or found


def _capacity_column(table: Table) -> str:
    found = _capacity_columns(table.columns)
    if not found and table.columns == ["column_1", "column_2"]:
        return "column_2"
    if len(found) != 1:
        name = "several_capacities" if found else "no_capacity_column"
        raise InputError(
            phrase(name, name=table.name, columns=table.only(found or table.columns).listing())
        )
    return found[0]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _unit_in(text: str | None) -> tuple[float, bool] | None:
    """Return the kVA or kW in one of the unit that `text` names, and whether they are kW."""
    if not (found := _UNITS.search(_folded(text or ""))):
        return None
    return _SCALES[found[2]] * (1e4 if found[1] else 1), found[3] in ("w", "瓦")


def _ratings(table: Table, column: str) -> pl.DataFrame:
    """Return each row's `rating`, which is null where it is empty or zero, and `is_kw`."""
    cells, units = table.text(column).fill_null(""), _row_units(table, column)
    rows = [
        (row, *(_unit_in(part) or _unit_in(cell) or unit), *_counted(part))
        for row, (cell, unit) in enumerate(zip(cells, units, strict=True))
        for part in re.split(_PLUS, _folded(cell))
    ]
    schema = {"row": pl.Int64, "scale": pl.Float64, "is_kw": pl.Boolean}
    parts = pl.DataFrame(rows, schema | {"count": pl.Int64, "text": pl.String}, orient="row")
    values, broken = parse_numbers(parts["text"], _decimal_mark(table, parts))
    for part in [*broken.tolist(), *(values < 0).arg_true()]:
        said = phrase("not_a_capacity", cell=quoted(cells[parts["row"][part]]))
        raise InputError(table.place(parts["row"][part], column, said))
    rating = (pl.col("value") * pl.col("scale") * pl.col("count")).sum().replace(0, None)
    by_row = parts.with_columns(value=values).group_by("row", maintain_order=True)
    return by_row.agg(rating=rating, is_kw=pl.col("is_kw").any())


def _row_units(table: Table, column: str) -> list[tuple[float, bool]]:
    """Return each row's unit: that of a column of units, of the heading, or else kVA."""
    usual, columns = _unit_in(column) or (1, False), _UNIT.ranked(table.columns)
    cells = table.text(columns[0]).fill_null("") if columns else [""] * len(table)
    # 单位 may instead head the offices, whose names can hold a unit's letters.
    return [(_UNITS.fullmatch(_folded(cell)) and _unit_in(cell)) or usual for cell in cells]


def _decimal_mark(table: Table, parts: pl.DataFrame) -> Decimal:
    """1.250 is a decimal in MVA, and else a thousand and more: no area has 1.25 kVA."""
    marked = parts.filter(pl.col("text").str.contains("[.,]"))
    if len(marked) and marked["text"].str.contains(r"^[1-9][.,]\d{3}$").all():
        return "point" if ("." in marked["text"][0]) == (marked["scale"][0] > 1) else "comma"
    return guess_decimal(parts["text"], table.name, table.origin.separator) or "point"


def _counted(part: str) -> tuple[int, str]:
    """Split "2×315kVA" into the number of transformers and the text of their rating."""
    text = _UNITS.sub("", part).strip()
    if found := re.match(_TIMES, text):
        return int(found[1] or found[4]), found[2] or found[3]
    return 1, text


def _power_factors(table: Table) -> pl.Series:
    if not (column := _POWER_FACTOR.best(table.columns)):
        return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    values = table.numbers(column)
    values = values.zip_with(values <= 1, values / 100)
    for row in (~values.is_between(MIN_POWER_FACTOR, 1)).arg_true():
        cell = quoted(table.text(column)[row])
        said = phrase("not_a_power_factor", cell=cell, least=MIN_POWER_FACTOR)
        raise InputError(table.place(row, column, said))
    return values
