"""The steps of a pass that follow the distances, for distances that were measured elsewhere."""

from functools import partial

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.tiles import Blocks, Matrix, tile_weights, untranspose
from loadflock.cluster.kernels.vector import Array, Code, Variable
from loadflock.cluster.params import MembershipParams


def shares_from(squared: Floats, params: MembershipParams) -> Floats:
    """Return memberships from squared distances. Both are (rows, centres)."""
    squared = np.asarray(squared, float)
    shares = np.empty(squared.shape)
    if len(squared):
        _soften(Matrix.of(squared), params.scaled(1), None, np.empty(0), shares)
    return shares


def weights_from(
    squared: Floats, weights: Floats | None, params: MembershipParams
) -> tuple[float, Floats, Floats]:
    """Return J, each centre's sum of w u^m, and w u^m as (rows, centres)."""
    sums, shares = np.zeros(1 + squared.shape[1]), np.empty(squared.shape)
    tiled = tile_weights(weights, len(squared), float, 1.0)
    _soften(Matrix.of(squared), params.scaled(1), tiled, sums, shares)
    return float(sums[0]), sums[1:], shares


@kernel
def _soften(
    code: Code,
    squared: Matrix,
    params: MembershipParams,
    weights: Array | None,
    sums: Array,
    out: Array,
) -> None:
    blocks = Blocks(code, squared, float, 0)
    per_row, factors = blocks.scratch(), blocks.scratch()
    for block in blocks.in_stripe(code.number(0), code.number(1)):
        pairs, least = block.rows, per_row.part(0, block.rows.shape[0])
        find_least(code, pairs, least, params)
        if weights is None:
            stages.to_memberships(code, pairs, least, factors, params)
        else:
            stages.to_weights(code, pairs, least, factors, params)
            by_group, weight_sum = (
                partial(blocks.weights_of, block, weights),
                sums.part(1, pairs.shape[1]),
            )
            sums[0] = sums[0] + stages.add_weights(
                code, pairs, least, factors, by_group, weight_sum
            )
        untranspose(code, pairs, block.first_group * blocks.lanes, out)


def find_least(code: Code, pairs: Array, least: Array, params: MembershipParams) -> None:
    """least = the smallest of a row's distances and the noise cost. None stays below zero."""
    for group in code.range(least.shape[0]):
        smallest = Variable(least.full(params.noise_cost))
        for centre in code.range(pairs.shape[1]):
            # Rounding can leave an expanded square a little below zero.
            pairs[group, centre] = distance = pairs[group, centre].maximum(0.0)
            smallest.set(smallest.minimum(distance))
        least[group] = smallest
