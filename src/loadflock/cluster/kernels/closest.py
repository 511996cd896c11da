"""Each row's few nearest among some landmarks, by measuring them all."""

import math

from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.tiles import Blocks, Matrix
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable

_BATCH = 24  # landmarks: so few that most batches hold none worth keeping, and are skipped


@kernel
def keep_closest(
    code: Code,
    source: Matrix,
    landmarks: Array,
    squared: Array,
    positions: Array,
    n_stripes: Value,
    first: Value,
    stop: Value,
) -> None:
    """Fill `squared`, which starts as infinity, and `positions`. Both are (rows, count)."""
    blocks, last = Blocks(code, source, float, 0), squared.shape[1] - 1
    pairs, least = code.vectors(float, 1, _BATCH), code.vectors(float, 1)
    for offset in code.range(stop - first):
        for block in blocks.in_stripe(first + offset, n_stripes):
            for group in code.range(block.rows.shape[0]):
                first_row, rows = (
                    (block.first_group + group) * blocks.lanes,
                    block.rows.part(group, 1),
                )
                for start, count in code.spans(
                    code.number(0), landmarks.shape[0], code.number(_BATCH)
                ):
                    least[0] = math.inf
                    stages.measure_distances(code, rows, landmarks.part(start, count), pairs, least)
                    for lane in code.range((source.n_rows - first_row).minimum(blocks.lanes)):
                        kept, places = (
                            squared.sub(first_row + lane),
                            positions.sub(first_row + lane),
                        )
                        for index in code.range(count.where(least[0, lane] < kept[last], 0)):
                            _insert(code, kept, places, pairs[0, index, lane], start + index)


def _insert(code: Code, kept: Array, places: Array, value: Value, position: Value) -> None:
    """Put `value` into the ascending list `kept`, if it belongs there."""
    place = Variable(kept.shape[0] - 1)
    with code.when(value < kept[place]):
        with code.while_true(lambda: (place > 0) & (value < kept[(place - 1).maximum(0)])):
            kept[place], places[place] = kept[place - 1], places[place - 1]
            place.add(-1)
        kept[place], places[place] = value, position
