"""Rows in consecutive parts, each of which is swept as an array of its own."""

from collections.abc import Callable
from functools import cached_property
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices
from loadflock.cluster.kernels.scoring import Lottery
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, as_rows, join_boxes
from loadflock.cluster.sweep import ArraySweep, Draw, Sweep, Totals
from loadflock.cluster.threads import Threads

T = TypeVar("T")

_PART_VALUES = 2**18


class PartitionedSweep(Sweep):
    """The parts' results are added in the rows' order, so who swept which changes no bit."""

    def _run(self, box: Box | None, work: Callable[[ArraySweep], T]) -> list[T]:
        """Apply `work` to each part, opened with `box`."""
        raise NotImplementedError

    def _each_part(self, work: Callable[[ArraySweep], T]) -> list[T]:
        return self._run(self.box, work)

    @cached_property
    def box(self) -> Box:  # type: ignore[override]
        return join_boxes(self._run(None, _survey))

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        return Totals.of_parts(self._each_part(methodcaller("totals", centre_sets, params)))

    def take(self, numbers: Indices) -> tuple[Floats, Floats]:
        rows, weights = zip(*self._each_part(methodcaller("take", numbers)), strict=True)
        return np.concatenate(rows), np.concatenate(weights)

    def draw(self, lottery: Lottery) -> Draw:
        *drawn, cluster_weights, costs = zip(
            *self._each_part(methodcaller("draw", lottery)), strict=True
        )
        numbers, rows, weights = map(np.concatenate, drawn)
        return Draw(numbers, rows, weights, np.add.reduce(cluster_weights), sum(costs))


def open_part(box: Box | None, X: Any, weights: Floats | None, first_row: int) -> ArraySweep:
    """Return a sweep of one part that holds no tiles."""
    return ArraySweep(as_rows(X), weights, Threads(), box, first_row, may_copy=False)


def _survey(part: ArraySweep) -> tuple[Box, int]:
    return part.box, part.n_rows


class ConvertedSweep(PartitionedSweep):
    """A memory map of integers or other odd types, converted a part at a time in each pass."""

    def __init__(self, X: NDArray[Any], weights: Floats | None, threads: Threads) -> None:
        self._X, self._weights, self._threads, self.n_rows = X, weights, threads, len(X)
        size = 1 + _PART_VALUES // X.shape[1]
        self._spans = [slice(start, start + size) for start in range(0, len(X), size)]

    def _run(self, box: Box | None, work: Callable[[ArraySweep], T]) -> list[T]:
        results: list[Any] = [None] * len(self._spans)

        def run(first: int, stop: int) -> None:
            for index, span in enumerate(self._spans[first:stop], first):
                weights = None if self._weights is None else self._weights[span]
                results[index] = work(open_part(box, self._X[span], weights, span.start))

        self._threads.split(run, len(results), 20 * self._X.size)
        return results
