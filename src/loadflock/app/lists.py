"""Searching, filtering and sorting a table, as a spreadsheet does."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl
import polars.selectors as cs

from loadflock.app.columns import Columns
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("app")

BLANK = "(blank)"  # the filter that keeps empty cells
_MOST_CHOICES = 60
_NAMES = ("id", "area", "segment_name", "group", "kind", "plan")
# Digits that name something: with a leading zero, or too many for an amount.
_CODE = r"^(0\d|\d{10,}$)"
_AMOUNT = r"([-+]?\d[\d,]*\.?\d*|[-+]?\.\d+)%?"
_COMPARISONS = {">": "gt", "<": "lt", ">=": "ge", "<=": "le"}
_COMPARISONS |= {"≥": "ge", "≤": "le", "<>": "ne", "!=": "ne"}


def read_list(path: Path) -> pl.DataFrame:
    """Read one of our own CSV files. Ids stay text, whatever they look like."""
    texts = pl.read_csv(path.read_bytes(), infer_schema=False)
    texts.columns = pl.select(unguarded(pl.lit(pl.Series(texts.columns)))).to_series().to_list()
    return pl.DataFrame([_as_written(typed(column)) for column in texts])


def typed(texts: pl.Series) -> pl.Series:
    """Return a column of text as numbers, if it holds only amounts."""
    if texts.dtype != pl.String:
        return texts
    some = texts.drop_nulls().head(1000)
    if texts.name not in _NAMES and not some.str.contains(_CODE).any():
        for dtype in (pl.Int64, pl.Float64):
            if not some.cast(dtype, strict=False).has_nulls():
                numbers = texts.cast(dtype, strict=False)
                if numbers.null_count() == texts.null_count():
                    return numbers
    return texts


def _as_written(texts: pl.Series) -> pl.Series:
    if texts.dtype == pl.String and texts.str.starts_with("'").any():
        return pl.select(unguarded(pl.lit(texts)).alias(texts.name)).to_series()
    return texts


@dataclass(frozen=True)
class Query:
    """Words to find, a filter for any column, and a column to sort by."""

    search: str = ""
    filters: Mapping[str, str] = field(default_factory=dict)
    sort_by: str = ""
    descending: bool = False


class Listing:
    """A table that is looked at again and again."""

    def __init__(self, frame: pl.DataFrame, columns: Columns) -> None:
        self.columns = columns
        as_text = cs.boolean() | cs.enum() | cs.categorical() | cs.temporal()
        self.frame = frame.with_columns(as_text.cast(pl.String))

    def prepare(self) -> None:
        """Do ahead what the first search would."""
        _ = self._texts, self.choices

    @cached_property
    def _texts(self) -> pl.Series:
        searched = [own for own in self.frame if own.dtype == pl.String and own.name != "advice"]
        joined = pl.concat_str(
            pl.lit(""), *map(pl.lit, searched), separator="\n", ignore_nulls=True
        )
        return self.frame.with_columns(joined.str.to_lowercase().alias("\0"))["\0"]

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The values of each column of text that has only a few."""
        texts = (own for own in self.frame if own.dtype == pl.String and own.name != "id")
        few = (own.unique() for own in texts if own.head(2000).n_unique() <= _MOST_CHOICES)
        return {
            values.name: values.sort(nulls_last=True).fill_null(BLANK).to_list()
            for values in few
            if len(values) <= _MOST_CHOICES
        }

    @cached_property
    def specs(self) -> dict[str, str]:
        """The format of each column of numbers."""
        some = self.frame.gather_every(len(self.frame) // 1000 + 1)
        return {own.name: self.columns.spec(own) for own in some if own.dtype.is_numeric()}

    def find(self, query: Query) -> pl.Series:
        """Return the numbers of the rows that match, in order."""
        is_found = pl.repeat(True, len(self.frame), eager=True)
        for word in query.search.lower().split():
            is_found &= self._texts.str.contains(word, literal=True)
        for name, wanted in query.filters.items():
            if name in self.frame.columns:
                is_found &= self._passing(self.frame[name], wanted).fill_null(False)
        rows = is_found.arg_true()
        if query.sort_by not in self.frame.columns:
            return rows
        keys = pl.DataFrame({"key": self.frame[query.sort_by].gather(rows), "row": rows})
        order = {"descending": query.descending, "nulls_last": True, "maintain_order": True}
        return keys.sort("key", **order)["row"]

    def _passing(self, cells: pl.Series, wanted: str) -> pl.Series:
        if wanted == BLANK:
            return cells.is_null()
        if cells.dtype.is_numeric():
            return _within(cells, wanted, self.columns)
        if cells.name in self.choices:
            return cells == wanted
        if wanted.startswith("="):
            return cells == wanted[1:]
        return cells.cast(pl.String).str.to_lowercase().str.contains(wanted.lower(), literal=True)


def _within(cells: pl.Series, wanted: str, columns: Columns) -> pl.Series:
    """Test numbers against "> 5", "2-8" or "3". Shares are typed as they are shown, in percent."""
    text = re.sub(r"\s", "", unicodedata.normalize("NFKC", wanted))
    scale = 100 if columns.is_share(cells.name) else 1

    def amount(digits: str) -> float:
        return float(digits.replace(",", "")) / scale

    if found := re.fullmatch(rf"([<>=!≥≤]*){_AMOUNT}", text):
        if found[1] in ("", "="):  # to as many decimals as were typed
            half = 0.5 / 10 ** len(found[2].partition(".")[2]) / scale
            return (cells - amount(found[2])).abs() < half
        if found[1] in _COMPARISONS:
            return getattr(cells.cast(pl.Float64), _COMPARISONS[found[1]])(amount(found[2]))
    elif found := re.fullmatch(rf"{_AMOUNT}(?:-|–|~|to|至|到){_AMOUNT}", text):
        low, high = sorted(map(amount, found.groups()))
        return cells.cast(pl.Float64).is_between(low, high)
    raise InputError(phrase("bad_filter", text=wanted[:40], column=columns.heading(cells.name)))
