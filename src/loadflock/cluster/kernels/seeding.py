"""Placing centres where rows are served worst: greedy k-means++, and relocation.

Both work on stored tiles with a weight for every row, in the tiles' units, and take their random
numbers as input.
"""

import math
from functools import partial
from typing import Any, NamedTuple

from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.powers import exp2, log2
from loadflock.cluster.kernels.tiles import Tiles
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable
from loadflock.cluster.kernels.work_queue import WorkQueue, claimed_pieces, dismiss_helpers
from loadflock.cluster.params import MembershipParams

_BLOCK_GROUPS = 8
_SETTLED_GAIN = 3.0  # FCM's steps raise a move's gain over its loss by about this factor
_FAR = 1e30  # beyond any squared distance between tiled rows
_LEAST_REST = {32: 1e-5, 64: 1e-12}  # below it, S - 1 is rounding


class Placements(NamedTuple):
    """Sets of centres to change in place, and the chances that they take."""

    centres: Any  # (sets, k, features)
    draws: Any  # (sets, many) uniform numbers, each of which draws a candidate row
    first_trials: Any  # how many candidates the first placement has
    later_trials: Any
    most: Any  # placements in a set
    cost_jitter: Any  # (sets, k) multiplies the cost of losing each centre; no sets for k-means++


@kernel
def place_centres(
    code: Code,
    tiles: Tiles,
    params: MembershipParams,
    placements: Placements,
    queue: WorkQueue,
) -> None:
    """In each set, put centres on rows that are badly served.

    With no jitter, each is placed in turn: greedy k-means++ (Arthur and Vassilvitskii 2007). With
    it, one that is little needed is moved on chance, and then more while each plainly pays. No row
    counts for more than the noise cost, so that outliers do not draw the centres.
    """
    centre_sets, draws, first_trials, later_trials, most, cost_jitter = placements
    n_clusters, is_fresh = centre_sets.shape[1], cost_jitter.shape[0].equals(0)
    costs, losses = (
        code.vectors(tiles.stored.dtype, tiles.stored.shape[0]),
        code.scratch(float, 2, n_clusters),
    )
    weigher = _Losses(code, tiles, params, n_clusters)
    greedy = _Greedy(code, tiles, costs, first_trials.maximum(later_trials))
    for index in claimed_pieces(code, queue, centre_sets.shape[0]):
        centres, turn = centre_sets.sub(index), Variable(code.number(0))
        stages.fill(code, costs, params.noise_cost.minimum(_FAR))
        with code.when(~is_fresh):
            weigher.measure(centres, cost_jitter.sub(index), costs, losses)
        with code.while_true(partial(turn.__lt__, most)):
            moved, loss = Variable(turn), Variable(code.number(-math.inf))
            with code.when(~is_fresh):
                moved.set(_smallest(code, losses.sub(turn.like(0).where(turn > 0, 1))))
                loss.set(losses[0, moved].where(turn > 0, loss))
                _strike_off(code, centres, moved, losses.sub(0))
            n_trials = later_trials.where(turn > 0, first_trials)
            candidate, gain = greedy.propose(draws.sub(index).part(turn * later_trials, n_trials))
            pays = ~(gain * _SETTLED_GAIN < loss)
            with code.when(pays):
                greedy.accept(candidate, centres.sub(moved))
            turn.set((turn + 1).where(pays, most))
    dismiss_helpers(code, queue)


def _smallest(code: Code, values: Array) -> Value:
    best = Variable(code.number(0))
    for index in code.range(values.shape[0]):
        best.set(index.where(values[index] < values[best], best))
    return best + 0


def _strike_off(code: Code, centres: Array, chosen: Value, losses: Array) -> None:
    """A centre moves once. Its nearest neighbour, which takes over its rows, must stay."""
    neighbour, least = Variable(chosen), Variable(code.number(math.inf))
    for centre in code.range(centres.shape[0]):
        squared = Variable(code.number(0.0))
        for feature in code.range(centres.shape[1]):
            gap = centres[centre, feature] - centres[chosen, feature]
            squared.add(gap * gap)
        is_nearer = (squared < least) & ~centre.equals(chosen)
        neighbour.set(centre.where(is_nearer, neighbour))
        least.set(squared.where(is_nearer, least))
    losses[neighbour] = losses[chosen] = math.inf


class _Greedy:
    """Emits the choice of one centre among rows drawn in proportion to their weighted cost."""

    def __init__(self, code: Code, tiles: Tiles, costs: Array, most: Value) -> None:
        rows, weights = tiles.stored, tiles.weights
        self._measure = partial(stages.measure_distances, code, has_gaps=tiles.source.has_gaps)
        self._code, self._rows, self._weights, self._costs = code, rows, weights, costs
        self._running = code.scratch(float, rows.shape[0] + 1)
        self._candidates = code.scratch(rows.dtype, most, rows.shape[1])
        self._pairs = code.vectors(rows.dtype, _BLOCK_GROUPS, most)
        self._by_lane, self._left = code.vectors(rows.dtype, most), code.scratch(float, most)

    def propose(self, draws: Array) -> tuple[Array, Value]:
        """Return the candidate that leaves the least cost, and the cost that it saves."""
        code, costs, running = self._code, self._costs, self._running
        running[0] = total = Variable(code.number(0.0))
        for group in code.range(costs.shape[0]):
            total.add((costs[group] * self._weights[group]).sum())
            running[group + 1] = total
        candidates = self._candidates.part(0, draws.shape[0])
        for trial in code.range(draws.shape[0]):
            self._draw(total * draws[trial], candidates.sub(trial))
        best = self._most_useful(candidates)
        return candidates.sub(best), total - self._left[best]

    def accept(self, best: Array, centre: Array) -> None:
        """Put `centre` on a candidate, and update the costs."""
        code, costs = self._code, self._costs
        for feature in code.range(centre.shape[0]):
            centre[feature] = best[feature]
        chosen = best.reshape(1, best.shape[0])
        for start, count in code.spans(code.number(0), costs.shape[0], code.number(_BLOCK_GROUPS)):
            rows, least = self._rows.part(start, count), costs.part(start, count)
            self._measure(rows, chosen, self._pairs, least, most_batch=1)

    def _draw(self, wanted: Value, candidate: Array) -> None:
        """Copy the row at which the running cost passes `wanted`."""
        code, rows, running = self._code, self._rows, self._running
        group, stop = Variable(code.number(0)), Variable(rows.shape[0])
        with code.while_true(lambda: group + 1 < stop):
            middle = (group + stop) >> 1
            is_past = running[middle] > wanted
            stop.set(middle.where(is_past, stop))
            group.set(group.where(is_past, middle))
        lane, reached = Variable(code.number(0)), Variable(running[group])
        for each in code.range(code.number(rows.lanes)):
            cost = self._costs[group, each] * self._weights[group, each]
            lane.set(each.where((cost > 0) & ~(reached > wanted), lane))
            reached.add(cost)
        for feature in code.range(rows.shape[1]):
            value = rows[group, feature, lane]
            candidate[feature] = value.where(value.equals(value), 0.0)  # a gap takes the origin's

    def _most_useful(self, candidates: Array) -> Value:
        code, costs, by_lane = self._code, self._costs, self._by_lane
        stages.fill(code, by_lane, 0.0)
        for start, count in code.spans(code.number(0), costs.shape[0], code.number(_BLOCK_GROUPS)):
            rows = self._rows.part(start, count)
            self._measure(rows, candidates, self._pairs, most_batch=4)
            for trial in code.range(candidates.shape[0]):
                left = Variable(by_lane.full(0.0))
                for group in code.range(count):
                    cost = self._pairs[group, trial].minimum(costs[start + group])
                    left.add(cost * self._weights[start + group])
                by_lane[trial] = by_lane[trial] + left
        for trial in code.range(candidates.shape[0]):
            self._left[trial] = by_lane[trial].sum()
        return _smallest(code, self._left.part(0, candidates.shape[0]))


class _Losses:
    """Emits each row's cost, and the cost of losing each centre.

    Costs are shares of J, not squared distances: fuzziness makes an outlier far cheaper to ignore.
    """

    def __init__(
        self, code: Code, tiles: Tiles, params: MembershipParams, n_clusters: Value
    ) -> None:
        rows, weights = tiles.stored, tiles.weights
        self._measure = partial(stages.measure_distances, code, has_gaps=tiles.source.has_gaps)
        self._code, self._rows, self._weights, self._params = code, rows, weights, params
        self._centres = code.scratch(rows.dtype, n_clusters, rows.shape[1])
        self._pairs = code.vectors(rows.dtype, _BLOCK_GROUPS, n_clusters)
        self._per_row = code.vectors(rows.dtype, 3, _BLOCK_GROUPS)
        self._by_lane = code.vectors(rows.dtype, n_clusters)

    def measure(self, centres: Array, jitter: Array, costs: Array, losses: Array) -> None:
        """Fill `costs`, and `losses` with a row as they are and a row times `jitter`."""
        code = self._code
        for centre in code.range(centres.shape[0]):
            self._by_lane[centre] = 0.0
            for feature in code.range(centres.shape[1]):
                self._centres[centre, feature] = centres[centre, feature]
        for start, count in code.spans(code.number(0), costs.shape[0], code.number(_BLOCK_GROUPS)):
            self._add_block(
                *(each.part(start, count) for each in (self._rows, self._weights, costs))
            )
        for centre in code.range(centres.shape[0]):
            losses[0, centre] = self._by_lane[centre].sum()
            losses[1, centre] = losses[0, centre] * jitter[centre]

    def _add_block(self, rows: Array, weights: Array, costs: Array) -> None:
        code, pairs, by_lane, (m, noise, temperature, _) = (
            self._code,
            self._pairs,
            self._by_lane,
            self._params,
        )
        labels, without, totals = (
            self._per_row.sub(row).part(0, rows.shape[0]) for row in range(3)
        )
        self._measure(rows, self._centres, pairs, costs, most_batch=4)
        stages.rank_centres(code, pairs, labels, without)
        is_fuzzy = ~(temperature > 0)
        with code.when(is_fuzzy):
            stages.fuzzy_terms(code, pairs, costs, totals, m, noise, for_fit=False)
        for group in code.range(rows.shape[0]):
            rise, weight = Variable(costs.full(0.0)), weights[group]
            with code.when(is_fuzzy):
                costs[group], without[group], share = _fuzzy_losses(
                    costs[group], without[group], totals[group], m
                )
                rise.set(share * weight)
            # The nearest centre's `rise` must not count twice.
            loss, label = (
                (without[group].minimum(noise) - costs[group]) * weight - rise,
                labels[group],
            )
            for centre in code.range(pairs.shape[1]):
                own = loss.where(label.equals(centre), 0.0)
                by_lane[centre] = by_lane[centre] + own + pairs[group, centre] * rise


def _fuzzy_losses(least: Value, second: Value, total: Value, m: Any) -> tuple[Value, Value, Value]:
    """Return a row's share of J, its share if its nearest centre left, and a rate for the others.

    The second is (min d) (S - 1)^(1 - m). Any other centre's leaving would raise the share by about
    (m - 1) u of itself, which is the rate times that centre's t.
    """
    least_rest, limit = _LEAST_REST[least.bits], -stages.NEGLIGIBLE[least.bits]
    exponents = [log2(left.maximum(least_rest)) * (1.0 - m) for left in (total, total - 1.0)]
    cost, without = (least * exp2(each.maximum(-limit).minimum(limit)) for each in exponents)
    return (
        cost,
        without.minimum(second).where(total > 1 + least_rest, second),
        cost * (m - 1.0) / total,
    )
