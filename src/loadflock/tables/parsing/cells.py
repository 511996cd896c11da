"""Tidying text cells, and working on each distinct cell once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.tables.vocabulary import MISSING_WORDS

Codes = NDArray[np.intp]

# Spreadsheets keep digits as text by writing ="007" or '007.
_TEXT_GUARD = r"""^(?:=?"(.*)"|'(.*?)'?)$"""
_INVISIBLE = " \t\r\n\u00a0\u3000\u200b\ufeff\x1a"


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


def factorize(cells: pl.Series) -> tuple[Codes, pl.Series]:
    """Each cell's index among the distinct cells, and those cells in no set order.

    Null counts as one. Cells are equal if 64 bits of hash are, which is four times as fast as a
    cast to Categorical.
    """
    if cells.dtype != pl.String:
        cells = cells.cast(pl.String) if not cells.dtype.is_float() else tidy(cells)
    hashes = cells.hash().to_numpy().view(np.int64)
    changes = hashes[1:] != hashes[:-1]
    # Ids and dates mostly come in long runs, of which only the first cell needs a place.
    if np.count_nonzero(changes) < len(cells) // 8:
        starts = np.r_[0, np.flatnonzero(changes) + 1]
        codes, examples = _numbered(hashes[starts])
        return np.repeat(codes, np.diff(starts, append=len(cells))), cells.gather(starts[examples])
    codes, examples = _numbered(hashes)
    return codes, cells.gather(examples)


def _numbered(hashes: NDArray[np.int64]) -> tuple[Codes, Codes]:
    """A number for each distinct hash, and a position at which each number occurs."""
    codes = np.empty(len(hashes), np.intp)
    firsts, left = [codes[:0]], np.arange(len(hashes))
    while len(left):
        # Each place in a table goes to one hash. Those that lose go on to a new table.
        size = 1 << min(len(left).bit_length(), 14 + 2 * len(firsts))
        place = hashes >> (13 * len(firsts) % 40) & size - 1
        holder = np.full(size, -1)
        holder[place] = np.arange(len(left))
        taken = np.flatnonzero(holder >= 0)
        lost = np.flatnonzero(hashes.take(holder).take(place) != hashes)
        found = left[holder[taken]]
        holder[taken] = np.arange(len(taken)) + sum(map(len, firsts))
        codes[left if len(firsts) > 1 else ...] = holder.take(place)
        firsts.append(found)
        left, hashes = left[lost], hashes[lost]
    return codes, np.concatenate(firsts)
