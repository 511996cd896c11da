"""Rows that stay where they are, such as a memory map. Each pass tiles them a chunk at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.passes import add_totals
from loadflock.cluster.kernels.powers import power_tables
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, join_boxes, survey
from loadflock.cluster.sweep import Chunk, Totals, map_array, tiles_in
from loadflock.cluster.threads import Threads

T = TypeVar("T")

_CHUNK_VALUES, _FEWEST_CHUNK_ROWS = 262_144, 64
_MOST_STRIPES = 64


class ChunkedSweep:
    """Any numeric type and memory order. What it allocates does not grow with the rows."""

    def __init__(
        self, X: NDArray[Any], weights: Floats | None, threads: Threads, box: Box | None = None
    ) -> None:
        self._X, self._weights, self._threads, self.n_rows = X, weights, threads, len(X)
        self.box = box or survey_in_chunks(X, threads)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        # Stripes depend on the data alone and are added in order, so threads change no bit.
        size = max(1, _CHUNK_VALUES // self._X.shape[1] // _FEWEST_CHUNK_ROWS) * _FEWEST_CHUNK_ROWS
        n_chunks = -(-self.n_rows // size)
        n_stripes = min(n_chunks, _MOST_STRIPES)
        stripes = Totals.zeros((n_stripes, *centre_sets.shape))

        def sweep_stripes(first: int, stop: int) -> None:
            found = Totals.zeros((1, *centre_sets.shape))
            for stripe in range(first, stop):
                for chunk in range(
                    n_chunks * stripe // n_stripes, n_chunks * (stripe + 1) // n_stripes
                ):
                    self._sweep_chunk(
                        slice(chunk * size, (chunk + 1) * size), centre_sets, params, found
                    )
                    for total, part in zip(stripes, found, strict=True):
                        total[stripe] += part[0]

        self._threads.split(sweep_stripes, n_stripes, self.n_rows * centre_sets.size)
        return Totals(*(np.add.reduce(part) for part in stripes))

    def _sweep_chunk(
        self, span: slice, centre_sets: Floats, params: MembershipParams, found: Totals
    ) -> None:
        weights = None if self._weights is None else self._weights[span]
        tiles = tiles_in(self.box, np.asarray(self._X[span]), weights, Threads())
        add_totals(tiles, centre_sets, params, power_tables(params.m), 0, 1, *found)

    def map_chunks(self, work: Callable[[Chunk], T]) -> list[T]:
        return map_array(work, self._X, self._weights, self._threads)


def survey_in_chunks(X: NDArray[Any], threads: Threads, first_row: int = 0) -> Box:
    def measure(chunk: Chunk) -> tuple[Box, int]:
        return survey(chunk.X, Threads(), first_row + chunk.first_row), len(chunk.X)

    return join_boxes(map_array(measure, X, None, threads))
