"""Reading rows against fixed centres, in float64: scores of each row, and the first look at all."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.powers import log2
from loadflock.cluster.kernels.tiles import Block, Blocks, Matrix, untranspose, write_rows
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable
from loadflock.cluster.params import MembershipParams

RANDOM_BITS = 52
# Columns of `Scores.sums`.
FIRST_FAULT, SQUARED_MEMBERSHIPS, ENTROPY = range(3)


class Content(IntEnum):
    """What scoring gives: a label for each row, or a table of rows by centres."""

    LABELS = 0
    SQUARES = 1
    DISTANCES = 2
    MEMBERSHIPS = 3


class Scores(NamedTuple):
    """What `score_rows` fills. An array with no rows is not wanted."""

    labels: Any  # (rows,) the nearest centre, the first on a tie; -1 beyond the noise cost
    least: Any  # (rows,) the squared distance to it, or the noise cost if that is less
    table: Any  # (rows, centres)
    sums: Any  # (stripes, 3): the first row of the first block that is not finite, and two sums


@kernel
def score_rows(
    code: Code,
    source: Matrix,
    centres: Array,
    params: MembershipParams,
    content: Value,
    scores: Scores,
    first: Value,
    stop: Value,
) -> None:
    """Score stripes `first` to `stop`. Memberships that no table takes are summed."""
    blocks = Blocks(code, source, float, centres.shape[0])
    scratch = blocks.scratch(centres.shape[0]), blocks.scratch(), blocks.scratch()
    for offset in code.range(stop - first):
        sums = scores.sums.sub(first + offset)
        for block in blocks.in_stripe(first + offset, scores.sums.shape[0]):
            pairs, least, labels = (each.part(0, block.rows.shape[0]) for each in scratch)
            first_row = block.first_group * blocks.lanes
            stages.fill(code, least, params.noise_cost)
            stages.measure_distances(
                code, block.rows, centres, pairs, least, block.ahead, 4, source.has_gaps
            )
            with code.when(~_is_finite(code, pairs)):
                sums[FIRST_FAULT] = sums[FIRST_FAULT].minimum(first_row)
            with code.when(scores.labels.shape[0] > 0):
                _label(code, pairs, least, labels)
                write_rows(code, labels, first_row, scores.labels)
            write_rows(code, least, first_row, scores.least)
            with code.when(content.equals(Content.MEMBERSHIPS.value)):
                stages.to_memberships(code, pairs, least, labels, params)
                with code.when(scores.table.shape[0].equals(0)):
                    _add_fuzziness(code, pairs, source.n_rows - first_row, sums)
            with code.when(content.equals(Content.DISTANCES.value)):
                for group in code.range(pairs.shape[0]):
                    for centre in code.range(pairs.shape[1]):
                        pairs[group, centre] = pairs[group, centre].sqrt()
            untranspose(code, pairs, first_row, scores.table)


def _is_finite(code: Code, pairs: Array) -> Value:
    """Any NaN or infinity in a row spoils its distance to the first centre."""
    zeros = Variable(pairs.full(0.0))
    for group in code.range(pairs.shape[0]):
        zeros.add(pairs[group, 0] * 0.0)
    return zeros.sum().equals(0.0)


def _label(code: Code, pairs: Array, least: Array, labels: Array) -> None:
    n_clusters = pairs.shape[1]
    for group in code.range(pairs.shape[0]):
        label = Variable(labels.full(-1.0))
        for step in code.range(n_clusters):
            centre = n_clusters - 1 - step
            label.set(label.like(centre).where(pairs[group, centre].equals(least[group]), label))
        labels[group] = label


def _add_fuzziness(code: Code, shares: Array, n_real: Value, sums: Array) -> None:
    squares, entropy = Variable(shares.full(0.0)), Variable(shares.full(0.0))
    for group in code.range(shares.shape[0]):
        is_real = squares.lane_numbers() < n_real - group * shares.lanes
        for centre in code.range(shares.shape[1]):
            share = shares[group, centre].where(is_real, 0.0)
            squares.add(share * share)
            entropy.add(share * log2(share.maximum(1e-300)))
    sums[SQUARED_MEMBERSHIPS] = sums[SQUARED_MEMBERSHIPS] + squares.sum()
    sums[ENTROPY] = sums[ENTROPY] - entropy.sum() * math.log(2)


def random_bits(row: Any) -> Any:
    """Hash unsigned 64-bit row numbers to `RANDOM_BITS` uniform bits, by SplitMix64.

    It takes symbols, NumPy arrays and CuPy arrays, so that every back end draws the same rows.
    """
    bits = row * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits >> (64 - RANDOM_BITS)


class Lottery(NamedTuple):
    """A row is drawn with chance w (by_cost d + by_cluster[i]), where centre i is nearest, at d."""

    centres: Any
    by_cost: Any
    by_cluster: Any
    seed: Any  # added to the rows' numbers


class Tickets(NamedTuple):
    """The arrays that `scan_rows` needs to hold a lottery."""

    lottery: Lottery
    weights: Any  # from `tile_weights`
    drawn: Any  # (groups,) takes a bit for each row
    sums: Any  # (stripes, k + 1) takes each cluster's weight, and then the weighted sum of d


@kernel
def scan_rows(
    code: Code, source: Matrix, found: Array, tickets: Tickets | None, first: Value, stop: Value
) -> None:
    """Survey stripes `first` to `stop`, and hold any lottery while their rows are in cache.

    `found`, (stripes, 3, features), takes the lowest and highest values, and 0 if all are finite.
    """
    n_clusters = 0 if tickets is None else tickets.lottery.centres.shape[0]
    blocks = Blocks(code, source, float, n_clusters)
    by_lane = code.vectors(float, 3, source.n_features)
    draw = None if tickets is None else _Draw(code, blocks, tickets, source.has_gaps)
    for offset in code.range(stop - first):
        stripe = first + offset
        for row, start in enumerate((math.inf, -math.inf, 0.0)):
            stages.fill(code, by_lane.sub(row), start)
        for block in blocks.in_stripe(stripe, found.shape[0]):
            _survey(code, block, by_lane, prefetch=draw is None)
            if draw:
                draw.hold(block)
        for feature in code.range(source.n_features):
            for row, combine in enumerate((Value.minimum, Value.maximum, Value.__add__)):
                found[stripe, row, feature] = by_lane[row, feature].fold(combine)
        if draw:
            draw.close(stripe)


def _survey(code: Code, block: Block, by_lane: Array, prefetch: bool) -> None:
    rows = block.rows
    for feature in code.range(rows.shape[1]):
        low, high, zeros = (Variable(by_lane[row, feature]) for row in range(3))
        for group in code.range(rows.shape[0]):
            if prefetch:
                code.prefetch(block.ahead + (feature * rows.shape[0] + group) * (rows.lanes * 8))
            values = rows[group, feature]
            low.set(values.minimum(low))
            high.set(values.maximum(high))
            zeros.add(values * 0.0)
        by_lane[0, feature], by_lane[1, feature], by_lane[2, feature] = low, high, zeros


class _Draw:
    """Emits a lottery, and holds one thread's scratch for it."""

    def __init__(self, code: Code, blocks: Blocks, tickets: Tickets, has_gaps: Any) -> None:
        self._has_gaps = has_gaps
        self._code, self._blocks, self._tickets = code, blocks, tickets
        self._n_clusters = tickets.lottery.centres.shape[0]
        self._pairs, self._least = blocks.scratch(self._n_clusters), blocks.scratch()
        self._sums = code.vectors(float, self._n_clusters + 1)
        stages.fill(code, self._sums, 0.0)

    def hold(self, block: Block) -> None:
        code, pairs, sums, lottery = self._code, self._pairs, self._sums, self._tickets.lottery
        least = self._least.part(0, block.rows.shape[0])
        stages.fill(code, least, math.inf)
        stages.measure_distances(
            code, block.rows, lottery.centres, pairs, least, block.ahead, 4, self._has_gaps
        )
        for group in code.range(least.shape[0]):
            weight = self._blocks.weights_of(block, self._tickets.weights, group)
            chance, unplaced = Variable(least[group] * weight * lottery.by_cost), Variable(weight)
            for centre in code.range(self._n_clusters):
                share = unplaced.where(pairs[group, centre].equals(least[group]), 0.0)
                unplaced.set(unplaced - share)
                chance.add(share * lottery.by_cluster[centre])
                sums[centre] = sums[centre] + share
            sums[self._n_clusters] = sums[self._n_clusters] + least[group] * weight
            lanes, number = weight.lane_numbers(), block.first_group + group
            bits = random_bits(lanes + (number * least.lanes + lottery.seed))
            # Placed in the mantissa of 1, the bits make a number from 1 to 2.
            uniform = (bits | weight.like(1.0).reinterpret()).reinterpret() - 1.0
            self._tickets.drawn[number] = (lanes.like(1) << lanes).where(uniform < chance, 0).sum()

    def close(self, stripe: Value) -> None:
        for place in self._code.range(self._n_clusters + 1):
            self._tickets.sums[stripe, place] = self._sums[place].sum()
            self._sums[place] = 0.0
