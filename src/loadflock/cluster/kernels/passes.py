"""The fused pass: distances, memberships and weighted sums while a block is in cache."""

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.tiles import Tiles
from loadflock.cluster.params import MembershipParams

# Long enough to repay the sums across lanes, short enough for the second-level cache.
BLOCK_GROUPS = 32


@kernel
def add_totals(
    tiles: Tiles,
    centre_sets: Floats,
    params: MembershipParams,
    tables: Floats,
    first: int,
    stop: int,
    objective: Floats,
    weight_sum: Floats,
    weighted_residual: Floats,
) -> None:
    """Fill the totals of stripes `first` to `stop`. Their shapes start with (stripes, sets)."""
    n_stripes, n_sets, n_clusters = weight_sum.shape
    n_groups, _, lanes = tiles.rows.shape
    centres = np.empty(centre_sets.shape, tiles.rows.dtype)
    pairs = np.empty((BLOCK_GROUPS, n_clusters, lanes), tiles.rows.dtype)
    per_row = np.empty((2, BLOCK_GROUPS, lanes), tiles.rows.dtype)
    places = np.empty((BLOCK_GROUPS, lanes), np.int64)
    noise, tau = params.noise_cost * tiles.scale**2, params.temperature * tiles.scale**2
    for index in range(n_sets):
        stages.to_tile_units(centre_sets[index], tiles.origin, tiles.scale, centres[index])
    for stripe in range(first, stop):
        for index in range(n_sets):
            objective[stripe, index] = 0.0
            stages.clear(weight_sum[stripe, index], weighted_residual[stripe, index])
        end = n_groups * (stripe + 1) // n_stripes
        for start in range(n_groups * stripe // n_stripes, end, BLOCK_GROUPS):
            rows = tiles.rows[start : min(start + BLOCK_GROUPS, end)]
            least, factors = per_row[0][: len(rows)], per_row[1]
            offset = start + len(tiles.weights) - n_groups
            for index in range(n_sets):
                stages.fill(least, noise)
                stages.measure_distances(rows, centres[index], pairs, least)
                if tau > 0:
                    stages.entropy_terms(pairs, least, factors, tau)
                    stages.entropy_costs(least, factors, tau)
                elif tables.shape[1] and rows.itemsize == 8 and noise == np.inf:
                    stages.tabled_weights_and_costs(pairs, least, factors, params.m, tables, places)
                else:
                    stages.fuzzy_weights(pairs, least, factors, params.m, noise)
                    stages.fuzzy_costs(least, factors, params.m)
                cost = objective[stripe][index:]
                stages.add_masses(
                    pairs, least, factors, tiles.weights, offset, weight_sum[stripe, index], cost
                )
                stages.add_sums(rows, pairs, weighted_residual[stripe, index])
        for index in range(n_sets):
            objective[stripe, index] *= tiles.weight_unit / tiles.scale**2
            stages.to_pulls(
                centres[index],
                tiles.scale,
                tiles.weight_unit,
                weight_sum[stripe, index],
                weighted_residual[stripe, index],
            )


@kernel
def score_rows(
    rows: Floats,
    centres: Floats,
    params: MembershipParams,
    labels: Floats,
    least: Floats,
    table: Floats,
    soften: bool,
) -> None:
    """Each row's nearest centre and its squared distance to it.

    Unless it is empty, `table` takes all squared distances or, to `soften` them, memberships.
    """
    scratch = np.empty((BLOCK_GROUPS, len(centres), rows.shape[2]))
    totals = np.empty((BLOCK_GROUPS, rows.shape[2]))
    for start in range(0, len(rows), BLOCK_GROUPS):
        block = slice(start, start + BLOCK_GROUPS)
        pairs, nearest = table[block] if len(table) else scratch, least[block]
        stages.fill(nearest, params.noise_cost)
        stages.measure_distances(rows[block], centres, pairs, nearest)
        stages.rank_centres(pairs, labels[block], totals)
        if soften:
            if params.temperature > 0:
                stages.entropy_terms(pairs, nearest, totals, params.temperature)
            else:
                stages.fuzzy_terms(pairs, nearest, totals, params.m, params.noise_cost)
            stages.divide_rows(pairs, totals)
