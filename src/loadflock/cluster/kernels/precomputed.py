"""The steps of a pass that follow the distances, for distances that were measured elsewhere."""

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.tiles import empty_rows, fill_rows
from loadflock.cluster.params import MembershipParams


def shares_from(squared: Floats, params: MembershipParams) -> Floats:
    """Memberships from squared distances. Both are (rows, centres)."""
    pairs, least = _with_least(squared, params)
    _soften(pairs, least, params)
    return by_row(pairs, len(squared))


def weights_from(
    squared: Floats, weights: Floats, params: MembershipParams
) -> tuple[float, Floats]:
    """J, and w u^m as (rows, centres)."""
    pairs, least = _with_least(squared, params)
    padded, objective = np.zeros(least.shape), np.zeros(1)
    padded.reshape(-1)[: len(squared)] = weights
    _weigh(pairs, least, padded, params, objective)
    return float(objective[0]), by_row(pairs, len(squared))


def tiled(rows: Floats, origin: Floats | float = 0.0) -> Floats:
    """`rows - origin` as float64 tiles."""
    tiles = empty_rows(len(rows), rows.shape[1], float)
    fill_rows(np.require(rows, float, ["C", "W"]), np.zeros(rows.shape[1]) + origin, 1.0, tiles)
    return tiles


def by_row(tiles: Floats, n_rows: int) -> Floats:
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_rows]


def _with_least(squared: Floats, params: MembershipParams) -> tuple[Floats, Floats]:
    pairs = tiled(squared)
    return pairs, pairs.min(axis=1, initial=params.noise_cost)


@kernel
def _soften(pairs: Floats, least: Floats, params: MembershipParams) -> None:
    totals = np.empty(least.shape)
    if params.temperature > 0:
        stages.entropy_terms(pairs, least, totals, params.temperature)
    else:
        stages.fuzzy_terms(pairs, least, totals, params.m, params.noise_cost)
    stages.divide_rows(pairs, totals)


@kernel
def _weigh(
    pairs: Floats, least: Floats, weights: Floats, params: MembershipParams, objective: Floats
) -> None:
    factors, weight_sum = np.empty(least.shape), np.zeros(pairs.shape[1])
    if params.temperature > 0:
        stages.entropy_terms(pairs, least, factors, params.temperature)
        stages.entropy_costs(least, factors, params.temperature)
    else:
        stages.fuzzy_weights(pairs, least, factors, params.m, params.noise_cost)
        stages.fuzzy_costs(least, factors, params.m)
    stages.add_masses(pairs, least, factors, weights, 0, weight_sum, objective)
