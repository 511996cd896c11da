"""Tidying text cells, comparing ids, and working on each distinct cell once."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.tables.vocabulary import MISSING_WORDS

Codes = NDArray[np.intp]

# Spreadsheets keep digits as text by writing ="007" or '007.
_TEXT_GUARD = r"""^(?:=?"(.*)"|'(.*?)'?)$"""
_INVISIBLE = " \t\r\n\u00a0\u3000\u200b\ufeff\x1a\0"


def tidy(cells: pl.Series) -> pl.Series:
    """Cells as text, without padding or text guards. An empty cell is null."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = pl.first().cast(pl.String).str.strip_chars(_INVISIBLE)
    text = text.str.replace(_TEXT_GUARD, "${1}${2}").str.strip_chars(_INVISIBLE)
    return cells.to_frame().select(text.replace("", None)).to_series()


def is_missing(text: pl.Series) -> pl.Series:
    """Which tidy cells are empty, or hold a word such as `NULL`."""
    return text.fill_null("").str.to_lowercase().is_in(list(MISSING_WORDS))


def loose_ids(ids: pl.Series) -> pl.Series:
    """Ids without what typing and spreadsheets change: letter case, width, `.0`, leading zeros."""
    text = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace(r"^(\d+)\.0$", "${1}")
    return ids.to_frame().select(text.str.replace(r"^0+(.)", "${1}")).to_series()


def id_numbers(ids: pl.Series) -> pl.Series:
    """The long number in each id, which survives a new prefix or suffix; null if it has none."""
    return ids.str.extract(r"^\D*(\d{5,})(?:\D+\d?)?$").str.strip_chars_start("0")


def match_ids(ids: pl.Series, known: pl.Series) -> pl.Series:
    """For each id, the one of `known` that it names, exactly or else loosely; null if unclear."""
    matched = ids.set(~ids.is_in(known.implode()).fill_null(False), None)
    if matched.has_nulls():
        keys = loose_ids(known)
        clear = keys.is_unique()
        keys, known = keys.filter(clear), known.filter(clear)
        others = loose_ids(ids).replace_strict(keys, known, default=None, return_dtype=pl.String)
        matched = matched.fill_null(others)
    return matched


def factorize(cells: pl.Series) -> tuple[Codes, pl.Series]:
    """Each cell's index among the distinct cells, and those in no set order. Null counts as one."""
    cells = tidy(cells) if cells.dtype.is_float() else cells.cast(pl.String)
    coded = cells.cast(pl.Categorical(pl.Categories.random()))
    codes: Any = coded.to_physical()
    count = codes.max() + 1 if codes.count() else 0
    numbers = pl.Series(cells.name, np.arange(count), codes.dtype)
    distinct = numbers.cat.to(coded.dtype).cast(pl.String)
    if cells.has_nulls():
        codes, distinct = codes.fill_null(len(distinct)), distinct.extend_constant(None, 1)
    return codes.to_numpy().astype(np.intp), distinct


def combined(coded: dict[str, tuple[Codes, pl.Series]]) -> tuple[Codes, dict[str, pl.Series]]:
    """From factorized columns: a code for each combination that occurs, and its cell in each."""
    (name, (codes, distinct)), *others = coded.items()
    count, cells = len(distinct), {name: distinct}
    for name, (own, distinct) in others:
        if count == 1:
            codes, occurring = own, np.arange(len(distinct))
        elif count * len(distinct) > 8 * len(codes):
            occurring, codes = np.unique(codes * len(distinct) + own, return_inverse=True)
        else:
            codes = codes * len(distinct) + own
            occurs = np.bincount(codes) > 0
            codes, occurring = (np.cumsum(occurs) - 1)[codes], np.flatnonzero(occurs)
        earlier, this = np.divmod(occurring, max(len(distinct), 1))
        cells = {other: column.gather(earlier) for other, column in cells.items()}
        cells[name], count = distinct.gather(this), len(occurring)
    return codes, cells
