"""A first look at the rows: their box, and whether every value is usable."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loadflock.arrays import Floats
from loadflock.cluster.checks import refusal

# Beyond these, squared distances and their sums leave the range of float64.
_WIDEST, _NARROWEST = 1e140, 1e-140
_FURTHEST = 1e150
_TYPICAL_ROWS = 63
# float32 serves a reach within these, and of no more than this many spreads.
_WIDEST_SINGLE, _NARROWEST_SINGLE, _MOST_SINGLE_SPREADS = 1e30, 1e-30, 1e4
_SEARCHED_VALUES = 2**20


class Box(NamedTuple):
    """Each column's lowest, highest and typical value."""

    low: Floats
    high: Floats
    middle: Floats  # a median, which a fill value such as 1e20 cannot drag away from the rows
    spread: float = math.inf  # how far a typical row lies from it

    @property
    def reach(self) -> float:
        return float((self.high - self.low).max())

    @property
    def scale(self) -> float:
        """A power of two that brings the reach near 1: exact, and it keeps squares in range."""
        return 2.0 ** -math.frexp(self.reach)[1]

    def precision(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        """The type to sweep in. In float32, the rounding of far outliers would drown the rest."""
        widest = min(_WIDEST_SINGLE, _MOST_SINGLE_SPREADS * self.spread)
        return swept_type(stored) if _NARROWEST_SINGLE < self.reach < widest else np.dtype(float)

    def checked(self) -> "Box":
        """Refuse a range whose squares cannot be held."""
        if (reach := self.reach) > _WIDEST or 0 < reach < _NARROWEST:
            raise refusal("range", reach=reach, narrowest=_NARROWEST, widest=_WIDEST)
        return self


def swept_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    return stored if stored == np.float32 else np.dtype(np.float64)


def as_rows(X: ArrayLike) -> NDArray[Any]:
    """Return `X` as a float32 or float64 array, copied only if it is neither."""
    X = np.asarray(X)
    return X.astype(swept_type(X.dtype), copy=False)


def spaced_rows(X: Any) -> Any:
    """A few evenly spaced rows."""
    return X[:: 1 + len(X) // _TYPICAL_ROWS]


def typical_row(X: NDArray[Any]) -> tuple[Floats, float]:
    """Return the middle and the spread of a few rows."""
    rows = spaced_rows(X).astype(float)
    if (gaps := np.isnan(rows)).any():
        rows = np.where(gaps, np.ma.median(np.ma.masked_invalid(rows), axis=0).filled(0), rows)
    middle = np.sort(rows, axis=0)[len(rows) // 2].copy()
    return middle, float(np.sort(np.abs(rows - middle).max(axis=1))[len(rows) // 2])


def join_boxes(parts: list[tuple[Box, int]]) -> Box:
    """The box of all rows, from each part's box and number of rows."""
    boxes, counts = zip(*parts, strict=True)
    lows, highs, middles, spreads = map(np.array, zip(*boxes, strict=True))
    middle, spread = (
        np.quantile(part, 0.5, axis=0, weights=counts, method="inverted_cdf")
        for part in (middles, spreads)
    )
    return Box(lows.min(axis=0), highs.max(axis=0), middle, float(spread)).checked()


def refuse_non_finite(X: Any, first_row: int = 0, has_gaps: bool = False) -> None:
    """Raise an error that names any first infinity, or NaN unless it `has_gaps`."""
    size = 1 + _SEARCHED_VALUES // X.shape[1]
    for start in range(0, len(X), size):
        part = X[start : start + size]
        rows, columns = np.nonzero(np.isinf(part) if has_gaps else ~np.isfinite(part))
        if len(rows):
            row, column = start + int(rows[0]), int(columns[0])
            value = float(X[row, column])
            name = "nan" if math.isnan(value) else "infinity"
            raise refusal(name, value=value, row=first_row + row, column=column)


def refuse_far_rows(X: NDArray[Any]) -> NDArray[Any]:
    """Return `X`, unless a row is too far out for its squared distances to be held."""
    if len(X) and max(float(X.max()), -float(X.min())) > _FURTHEST:
        raise refusal("too_far", row=int(np.abs(X).max(axis=1).argmax()))
    return X
