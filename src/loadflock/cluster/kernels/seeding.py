"""Placing centres where rows are served worst: greedy k-means++, and relocation.

Both work on fully weighted float64 tiles, in tile units, and take their random numbers as input.
"""

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.passes import BLOCK_GROUPS
from loadflock.cluster.kernels.powers import exp2, log2
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable, vector_stage
from loadflock.cluster.params import MembershipParams


@vector_stage
def _accumulate_costs(code: Code, least: Array, weights: Array, running: Array) -> None:
    total = Variable(least.full(0.0).sum())
    for group in code.range(least.shape[0]):
        total.add((least[group] * weights[group]).sum())
        running[group] = total


@vector_stage
def _measure_potentials(code: Code, pairs: Array, least: Array, weights: Array, out: Array) -> None:
    """The k-means cost that would remain if each candidate in `pairs` joined."""
    for candidate in code.range(pairs.shape[1]):
        total = Variable(least.full(0.0))
        for group in code.range(least.shape[0]):
            total.add(pairs[group, candidate].minimum(least[group]) * weights[group])
        out[candidate] = total.sum()


@vector_stage
def _take_in(code: Code, pairs: Array, candidate: Value, least: Array) -> None:
    for group in code.range(least.shape[0]):
        least.update(group, pairs[group, candidate].minimum)


@kernel
def _add_centre(
    rows: Floats, weights: Floats, least: Floats, draws: Floats, centre: Floats
) -> None:
    """Draw a row per uniform number in `draws`, by weighted cost, and keep the most useful."""
    n_groups, n_features, lanes = rows.shape
    running = np.empty(n_groups)
    _accumulate_costs(least, weights, running)
    candidates = np.empty((len(draws), n_features))
    for trial in range(len(draws)):
        wanted, group = draws[trial] * running[-1], 0
        while running[group] < wanted:
            group += 1
        lane, reached = -1, running[group - 1] if group else 0.0
        while lane < lanes - 1 and (lane < 0 or reached < wanted):
            lane += 1
            reached += least[group, lane] * weights[group, lane]
        for feature in range(n_features):
            candidates[trial, feature] = rows[group, feature, lane]
    pairs, potentials = np.empty((n_groups, len(draws), lanes)), np.empty(len(draws))
    stages.measure_distances(rows, candidates, pairs, np.empty(least.shape))
    _measure_potentials(pairs, least, weights, potentials)
    best = _smallest(potentials)
    _take_in(pairs, best, least)
    for feature in range(n_features):
        centre[feature] = candidates[best, feature]


@kernel
def _smallest(values: Floats) -> int:
    best = 0
    for index in range(len(values)):
        if values[index] < values[best]:
            best = index
    return best


@kernel
def seed_centres(
    rows: Floats, weights: Floats, most_cost: float, draws: Floats, centre_sets: Floats
) -> None:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007). `draws` is (sets, k, trials).

    No row counts for more than `most_cost`, so that outliers do not draw the centres.
    """
    least = np.empty(weights.shape)
    for index in range(len(centre_sets)):
        stages.fill(least, min(most_cost, 1e30))  # far beyond any distance between tiled rows
        for centre in range(centre_sets.shape[1]):
            trials = draws[index, centre] if centre else draws[index, 0][:1]
            _add_centre(rows, weights, least, trials, centre_sets[index, centre])


@vector_stage
def _weigh_losses(
    code: Code,
    pairs: Array,
    least: Array,
    totals: Array,
    weights: Array,
    m: Value,
    second: Array,
    shared: Array,
) -> None:
    """least = each row's share of J; second = its share if its nearest centre left.

    The second is (min d) (S - 1)^(1 - m). Any other centre's leaving would raise the share by
    about (m - 1) u of itself, which is added to that centre's lanes in `shared`.
    """
    for group in code.range(least.shape[0]):
        total = totals[group]
        powers = [log2(left.maximum(1e-12)) * (1.0 - m) for left in (total, total - 1.0)]
        cost, without = (least[group] * exp2(p.maximum(-900.0).minimum(900.0)) for p in powers)
        rise = cost * (m - 1.0) / total
        for centre in code.range(pairs.shape[1]):
            shared[centre] = shared[centre] + pairs[group, centre] * (rise * weights[group])
        # Below 1e-12, S - 1 is rounding. The nearest centre's `rise` must not count twice.
        without = without.minimum(second[group]).where(total > 1 + 1e-12, second[group])
        least[group], second[group] = cost, without - rise


@kernel
def relocate_centres(
    rows: Floats,
    weights: Floats,
    params: MembershipParams,
    draws: Floats,
    cost_jitter: Floats,
    centre_sets: Floats,
) -> None:
    """In each set, move the centre whose loss, times its entry in `cost_jitter`, would cost least.

    Costs are shares of J, not squared distances: fuzziness makes an outlier far cheaper to ignore.
    """
    n_groups, _, lanes = rows.shape
    n_clusters = centre_sets.shape[1]
    pairs, per_row = np.empty((BLOCK_GROUPS, n_clusters, lanes)), np.empty((3, BLOCK_GROUPS, lanes))
    totals, without = per_row[0], per_row[1]
    costs, by_lane = np.empty(weights.shape), np.empty((n_clusters, lanes))
    losses = np.empty(n_clusters)
    for index in range(len(centre_sets)):
        stages.fill(costs, params.noise_cost)
        stages.fill(by_lane, 0.0)
        for start in range(0, n_groups, BLOCK_GROUPS):
            block = slice(start, start + BLOCK_GROUPS)
            cost, weight = costs[block], weights[block]
            labels = per_row[2][: len(cost)]
            stages.measure_distances(rows[block], centre_sets[index], pairs, cost)
            stages.rank_centres(pairs, labels, without)
            if params.temperature == 0:
                stages.fuzzy_terms(pairs, cost, totals, params.m, params.noise_cost)
                _weigh_losses(pairs, cost, totals, weight, params.m, without, by_lane)
            for group in range(len(cost)):
                for lane in range(lanes):
                    loss = min(without[group, lane], params.noise_cost) - cost[group, lane]
                    by_lane[int(labels[group, lane]), lane] += loss * weight[group, lane]
        for centre in range(n_clusters):
            losses[centre] = 0.0
            for lane in range(lanes):
                losses[centre] += by_lane[centre, lane] * cost_jitter[index, centre]
        _add_centre(rows, weights, costs, draws[index], centre_sets[index, _smallest(losses)])
