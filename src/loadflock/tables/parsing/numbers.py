"""Numbers as people write them: decimal commas, thousands marks, padding, signs and symbols."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.parsing.cells import Codes, is_missing, tidy

Decimal = Literal["point", "comma"]

SYMBOLS = r"[$€£¥%元]|eur|usd|gbp|cny|rmb"

_SPACED_THOUSANDS = r"(\d)[ '’](\d{3})"
_SHAPES = {
    "point": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$",
    "comma": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?$",
}


class Numbers(NamedTuple):
    values: pl.Series  # Float64; null where a cell is missing or broken
    broken: Codes  # positions of cells that are neither numbers nor missing


def parse_numbers(cells: pl.Series, decimal: Decimal = "point", symbols: str = SYMBOLS) -> Numbers:
    """Read a column. `symbols` is a lower-case pattern for what may stand beside a number."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64).fill_nan(None)
        endless = _positions(values.is_infinite())
        return Numbers(values.scatter(endless, None) if len(endless) else values, endless)
    cells = cells.cast(pl.String)
    values = _quickly(cells, decimal)
    odd = _positions(cells.is_not_null() & ~values.is_finite().fill_null(False))
    if not len(odd):
        return Numbers(values, odd)
    # Only the cells that the quick cast turned down pay for the patterns.
    text = tidy(cells.gather(odd))
    mended = _carefully(text, decimal, symbols)
    broken = odd[_positions(mended.is_null() & ~is_missing(text))]
    return Numbers(values.scatter(odd, mended), broken)


def _positions(mask: pl.Series) -> Codes:
    return mask.arg_true().to_numpy().astype(np.intp)


def _quickly(cells: pl.Series, decimal: Decimal) -> pl.Series:
    if any(cell != cell.strip() for cell in cells.head(3).drop_nulls()):
        cells = cells.str.strip_chars()
    if decimal == "comma":
        # A point is spoilt on purpose: here it can only be a thousands mark.
        cells = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _bare(symbols: str) -> pl.Expr:
    """The first column with nothing left but sign, digits and marks."""
    text = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace("[−–]", "-")
    text = text.str.replace(rf"^([(+-]?)\s*(?:{symbols})\s*", "${1}")
    text = text.str.replace(rf"\s*(?:{symbols})(\)?)$", "${1}")
    text = text.str.replace(r"^\((.+)\)$|^([\d.,]+)-$", "-${1}${2}")
    for _ in range(2):  # matches cannot overlap, and in 1 234 567 they would
        text = text.str.replace_all(_SPACED_THOUSANDS, "${1}${2}")
    return text


def _carefully(text: pl.Series, decimal: Decimal, symbols: str) -> pl.Series:
    thousands = "," if decimal == "point" else "."
    digits = pl.first().str.replace_all(thousands, "", literal=True).str.replace(",", ".")
    number = digits.cast(pl.Float64, strict=False)
    valid = pl.first().str.contains(_SHAPES[decimal]) & number.is_finite()
    return text.to_frame().select(_bare(symbols)).select(pl.when(valid).then(number)).to_series()


def looks_numeric(cells: pl.Series, symbols: str = SYMBOLS, share: float = 0.5) -> bool:
    """Whether more than `share` of the filled cells are numbers, with either decimal mark."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric() and cells.null_count() < len(cells)
    cells = cells.drop_nulls()
    if cells.cast(pl.Float64, strict=False).is_finite().sum() > share * len(cells):
        return True
    text = tidy(cells)
    text = text.filter(~is_missing(text))
    numbers = text.to_frame().select(_bare(symbols).str.contains("|".join(_SHAPES.values())).sum())
    return bool(numbers.item() > share * len(text))


def guess_decimal(
    cells: pl.Series,
    name: Phrase | str,
    separator: str | None = None,
    symbols: str = SYMBOLS,
    in_thousands: bool = False,
) -> Decimal | None:
    """The decimal mark that the cells show; None if they have no marks. Raises if both fit.

    With `in_thousands`, the unit is so small that 1.234 may well be a whole number.
    """
    if cells.dtype != pl.String:
        return "point"
    if separator != ";" and not in_thousands and not cells.str.contains(",", literal=True).any():
        return "point" if cells.str.contains(".", literal=True).any() else None
    text = tidy(cells.drop_nulls().unique()).to_frame().select(_bare(symbols)).to_series()
    point, comma = (text.str.contains(_SHAPES[mark]) for mark in ("point", "comma"))
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point != only_comma:
        return "point" if only_point > only_comma else "comma"
    doubtful = text.filter(point & comma & text.str.contains("[.,]")).sort()
    if not len(doubtful):
        return None
    example = doubtful[0]
    mark = _by_custom(example, text, separator)
    if in_thousands and not doubtful.str.contains(r"\d{3}[.,]").any():
        # Beside 230 and 870, 1.040 is a thousand and forty.
        has_hundreds = text.str.contains(r"^-?\d{3}$").any() and "." in example and separator == ";"
        mark = "comma" if has_hundreds else "point" if "," in example and separator == "," else None
    if mark is None:
        raise InputError(Phrase("files.decimal_mark", name=name, example=example))
    return mark


def _by_custom(example: str, text: pl.Series, separator: str | None) -> Decimal | None:
    """Every mark has three digits after it, as in 1,234."""
    hundreds_occur = text.str.contains(r"^-?\d{3}$").any()
    if "." in example and not (hundreds_occur and separator == ";"):
        return "point"
    if "," in example and hundreds_occur and separator != ";":
        return "point"
    if "," in example and not hundreds_occur and separator == ";":
        return "comma"
    return None
