"""Each row's few nearest among some landmarks, by measuring them all."""

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel

_BATCH = 24  # landmarks: so few that most batches hold none worth keeping, and are skipped


@kernel
def keep_closest(
    rows: Floats, landmarks: Floats, squared: Floats, positions: NDArray[np.intp]
) -> None:
    """For tiled `rows`. The results are (padded rows, count), and `squared` starts as infinity."""
    lanes, last = rows.shape[2], squared.shape[1] - 1
    pairs, least = np.empty((1, _BATCH, lanes)), np.empty((1, lanes))
    for group in range(len(rows)):
        for start in range(0, len(landmarks), _BATCH):
            batch = landmarks[start : start + _BATCH]
            stages.fill(least, np.inf)
            stages.measure_distances(rows[group : group + 1], batch, pairs, least)
            for lane in range(lanes):
                row = group * lanes + lane
                for index in range(len(batch) if least[0, lane] < squared[row, last] else 0):
                    value, place = pairs[0, index, lane], last
                    if value < squared[row, last]:
                        while place and value < squared[row, place - 1]:
                            squared[row, place] = squared[row, place - 1]
                            positions[row, place] = positions[row, place - 1]
                            place -= 1
                        squared[row, place], positions[row, place] = value, start + index
