"""A first look at the rows: their box, and whether every value is usable."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.tiles import empty_rows, survey_rows
from loadflock.cluster.kernels.vector import VECTOR_BYTES
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

_STRIPE_VALUES = 400_000
# Beyond these, squared distances and their sums leave the range of float64.
_WIDEST, _NARROWEST = 1e140, 1e-140
_TYPICAL_ROWS = 63
# float32 serves a reach within these, and of no more than this many spreads.
_WIDEST_SINGLE, _NARROWEST_SINGLE, _MOST_SINGLE_SPREADS = 1e30, 1e-30, 1e4


class Box(NamedTuple):
    """Each column's lowest, highest and typical value."""

    low: Floats
    high: Floats
    middle: Floats  # a median, which a fill value such as 1e20 cannot drag away from the rows
    spread: float = math.inf  # how far a typical row lies from it

    @property
    def reach(self) -> float:
        return float((self.high - self.low).max())

    def precision(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        """The type to sweep in. In float32, the rounding of far outliers would drown the rest."""
        widest = min(_WIDEST_SINGLE, _MOST_SINGLE_SPREADS * self.spread)
        return swept_type(stored) if _NARROWEST_SINGLE < self.reach < widest else np.dtype(float)


def swept_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    return stored if stored == np.float32 else np.dtype(np.float64)


def as_rows(X: ArrayLike) -> NDArray[Any]:
    """`X` as a float32 or float64 array, copied only if it is neither."""
    X = np.asarray(X)
    return X.astype(swept_type(X.dtype), copy=False)


def survey(X: NDArray[Any], threads: Threads, first_row: int = 0) -> Box:
    """Measure `X`, and refuse NaN, infinities and ranges whose squares cannot be held."""
    lanes = VECTOR_BYTES // 8
    size = 256 * (1 + _STRIPE_VALUES // (256 * X.shape[1]))  # whole vectors of any width
    n_stripes = -(-len(X) // size)
    found = np.empty((n_stripes, 2, X.shape[1]))

    def measure(first: int, stop: int) -> None:
        by_lane = empty_rows(3 * lanes, X.shape[1], float)
        for stripe in range(first, stop):
            rows = X[stripe * size : (stripe + 1) * size]
            by_lane[0], by_lane[1], by_lane[2] = np.inf, -np.inf, 0.0
            survey_rows(rows, by_lane)
            if not np.isfinite(by_lane[2]).all():  # any NaN or infinity spoils the sums
                refuse_non_finite(rows, first_row + stripe * size)
            found[stripe] = by_lane[0].min(axis=1), by_lane[1].max(axis=1)

    threads.split(measure, n_stripes, work=4 * X.size)
    return _checked(Box(found[:, 0].min(axis=0), found[:, 1].max(axis=0), *typical_row(X)))


def typical_row(X: NDArray[Any]) -> tuple[Floats, float]:
    """The middle and spread of a few evenly spaced rows."""
    rows = X[:: 1 + len(X) // _TYPICAL_ROWS].astype(float)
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
    return _checked(Box(lows.min(axis=0), highs.max(axis=0), middle, float(spread)))


def _checked(box: Box) -> Box:
    if box.reach > _WIDEST or 0 < box.reach < _NARROWEST:
        raise InputError(
            f"The widest column of X spans {box.reach:.3g}, outside {_NARROWEST:g} to "
            f"{_WIDEST:g}, so squared distances cannot be held. Rescale X."
        )
    return box


def refuse_non_finite(X: NDArray[Any], first_row: int = 0) -> None:
    rows, columns = np.nonzero(~np.isfinite(X))
    if len(rows):
        value = X[rows[0], columns[0]]
        raise InputError(
            f"Input X contains {'NaN' if np.isnan(value) else f'infinity ({value})'} at row "
            f"{first_row + rows[0]}, column {columns[0]}. Drop or impute such values first."
        )
