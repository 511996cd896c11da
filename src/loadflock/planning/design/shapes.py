"""The shape of a time-of-use tariff: a level for each hour or half hour of the day.

Levels run from 0, the cheapest, to `TOP`, in equal steps of the logarithm of the price.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, Mask

TOP = 4
Levels = NDArray[np.int8]  # (shapes, cells)

_STRETCHES_PER_PERIOD = 2


def stretches(levels: Levels) -> Indices:
    """Count the stretches at one price in each shape. One may run over midnight."""
    return np.maximum((levels != np.roll(levels, 1, axis=1)).sum(axis=1), 1)


def periods(levels: Levels) -> Indices:
    """Count each shape's different prices."""
    return np.bitwise_count(np.bitwise_or.reduce(1 << levels, axis=1)).astype(np.intp)


def _follow(levels: Levels, load: Floats) -> Mask:
    """Tell the shapes in which no cell has less load than the average cheaper one.

    Otherwise the count of losers would be cut by making the night dear for the few who heat then.
    """
    follows = np.ones(len(levels), bool)
    for level in range(1, TOP + 1):
        is_cheaper = levels < level
        least = np.where(levels == level, load, np.inf).min(axis=1)
        follows &= least >= is_cheaper @ load / is_cheaper.sum(axis=1).clip(1)
    return follows


@dataclass(frozen=True)
class Shapes:
    """The shapes that are allowed."""

    cells: int
    most_periods: int
    least_cells: int  # in a stretch

    @cached_property
    def _windows(self) -> Mask:
        """(windows, cells): every run of cells but the whole day."""
        since = (np.arange(self.cells) - np.arange(self.cells)[:, None]) % self.cells
        return (since < np.arange(1, self.cells)[:, None, None]).reshape(-1, self.cells)

    def simplest(self) -> Levels:
        """Return every shape with one dear window; or the flat one, where one price is the most."""
        if self.most_periods == 1:
            return np.zeros((1, self.cells), np.int8)
        return self._allowed(self._windows * np.int8(TOP))

    def around(self, shape: Levels, load: Floats) -> Levels:
        """Return the shapes one step from `shape`: a window at one level, a level moved, a turn.

        Their prices follow `load`, which is each cell's highest.
        """
        levels = np.arange(TOP + 1, dtype=np.int8)[:, None, None]
        painted = np.where(self._windows[: self.cells * self.cells // 2], levels, shape)
        moved = np.where(shape == np.unique(shape)[:, None], levels, shape)
        turned = [np.roll(shape, 1), np.roll(shape, -1)]
        found = self._allowed(np.vstack([*painted, *moved, *turned]))
        found = np.vstack([found[_follow(found, load)], shape])
        rows = np.ascontiguousarray(found).view(f"V{self.cells}")
        return found[np.unique(rows, return_index=True)[1]]

    def _allowed(self, levels: Levels) -> Levels:
        is_edge = levels != np.roll(levels, 1, axis=1)
        is_allowed = is_edge.sum(axis=1) <= _STRETCHES_PER_PERIOD * self.most_periods
        for step in range(1, self.least_cells):
            is_allowed &= ~(is_edge & np.roll(is_edge, step, axis=1)).any(axis=1)
        levels = levels[is_allowed]
        spans_all = (levels.min(axis=1) == 0) & (levels.max(axis=1) == TOP)
        return levels[(periods(levels) <= self.most_periods) & spans_all]
