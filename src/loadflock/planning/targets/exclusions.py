"""The homes that must not be approached."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import polars as pl

from loadflock.errors import InputError
from loadflock.tables.reader import read_every_sheet
from loadflock.tables.table import Table, quoted
from loadflock.tables.text import read_small_text
from loadflock.tables.vocabulary import ID_WORDS
from loadflock.tables.writing.output import unguarded

_SEPARATORS = "[,;\t|，；、]"
# Where a remark begins after an id.
_REMARK = r"[\s#(（,;，；:：].*"

# An id of this length is not mistaken for a row number, an age or a sum of money.
_UNMISTAKABLE_LENGTH = 7


@dataclass(frozen=True)
class _Sheet:
    """Which column holds the ids is settled only against the meters, since headings vary."""

    named: list[list[str]]  # the column whose heading says "id", if one does
    others: list[list[str]]

    def match(self, ids: pl.Series) -> tuple[pl.Series, int]:
        found = [_match(ids, column) for column in self.named + self.others]
        by_heading = self.named and found[0][0].any()
        excluded, n_unknown = found[0] if by_heading else max(found, key=lambda f: f[0].sum())
        for listed, _ in found:
            excluded |= listed & (ids.str.len_chars() >= _UNMISTAKABLE_LENGTH)
        return excluded, n_unknown


@dataclass(frozen=True)
class ExclusionList:
    sheets: list[_Sheet]

    def match(self, ids: pl.Series) -> tuple[pl.Series, int]:
        """Which of `ids` are listed, and how many listed ids name no meter."""
        found = [sheet.match(ids) for sheet in self.sheets]
        excluded = reduce(or_, (listed for listed, _ in found))
        n_unknown = sum(count for _, count in found)
        if n_unknown and not excluded.any():
            raise InputError(
                f"No id on the exclusion list is among the meters, such as {quoted(ids[0])}. "
                "Give a list that names homes as the readings do, or leave it out."
            )
        return excluded, n_unknown


Exclusions = ExclusionList | str | Path | Iterable[Any] | None


def read_exclusions(source: Exclusions) -> ExclusionList:
    """Ids from a list, from a text file of them, or from a table."""
    if isinstance(source, ExclusionList):
        return source
    if isinstance(source, str | Path) and Path(source).suffix.lower() in ("", ".txt", ".csv"):
        lines = [line for line in read_small_text(Path(source)).splitlines() if line.strip()]
        cells = [re.split(_SEPARATORS, line) for line in lines]
        if len(lines) == 1 and ID_WORDS.best(cells[0]) and not re.search(r"\d", lines[0]):
            return _plain([])  # a header, and nobody listed yet
        if len(lines) == 1 or 2 * sum(len(row) > 1 for row in cells) <= len(lines):
            return _plain([cell.strip(' "') for row in cells for cell in row])
    if isinstance(source, str | Path) or hasattr(source, "columns"):
        return ExclusionList([_columns(table) for table in read_every_sheet(source)])
    return _plain([] if source is None else [str(item) for item in source])


def _plain(ids: list[str]) -> ExclusionList:
    return ExclusionList([_Sheet([], [ids])])


def _columns(table: Table) -> _Sheet:
    def cells(column: str) -> list[str]:
        # The list may have no header, and then its first id was taken for one.
        heading = [] if re.fullmatch(r"column_\d+", column) else [column]
        return heading + table.ids(column).drop_nulls().to_list()

    named = table.find(ID_WORDS)
    others = [cells(column) for column in table.columns if column != named]
    return _Sheet([cells(named)] if named else [], others)


def _match(ids: pl.Series, listed: list[str]) -> tuple[pl.Series, int]:
    """Lists are typed by hand or pass through spreadsheets, so an entry that matches no id exactly
    matches whatever its letter case and leading zeros, and whatever remark follows it.
    """
    entries = pl.DataFrame({"id": listed}, {"id": pl.String}).filter(pl.col("id") != "")
    wanted = entries.select(unguarded(pl.col("id").str.strip_chars())).to_series().unique()
    loose, known = _loosely(wanted.filter(~wanted.is_in(ids.implode()))), _loosely(ids)
    loose = loose.zip_with(loose.is_in(known.implode()), loose.str.replace(_REMARK, ""))
    excluded = ids.is_in(wanted.implode()) | known.is_in(loose.filter(loose != "").implode())
    unknown = loose.filter(~loose.is_in(known.implode()))
    # Beside ids that all hold digits, words are headings and remarks.
    wordy = unknown.filter(~unknown.str.contains(r"\d"))
    headings = len(wordy) if excluded.any() and ids.str.contains(r"\d").all() else 0
    return excluded, len(unknown) - max(headings, bool(ID_WORDS.best(wordy)))


def _loosely(ids: pl.Series) -> pl.Series:
    return ids.str.normalize("NFKC").str.to_lowercase().str.replace(r"^0+(.)", "${1}")
