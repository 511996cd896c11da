"""The fused pass: distances, memberships and weighted sums while a block is in cache."""

import math
from functools import partial

import numpy as np

from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.stepping import Path, Paths
from loadflock.cluster.kernels.tiles import Blocks, Tiles
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable
from loadflock.cluster.kernels.work_queue import WorkQueue, claimed_pieces, dismiss_helpers
from loadflock.cluster.params import MembershipParams


class _Pass:
    """Emits the sweep of a stripe, and holds one thread's scratch for it."""

    def __init__(
        self, code: Code, tiles: Tiles, params: MembershipParams, tables: Array, n_clusters: Value
    ) -> None:
        self._code, self._tiles, self._params, self._tables = code, tiles, params, tables
        self._blocks = blocks = Blocks(code, tiles.source, tiles.stored.dtype, n_clusters)
        self._centres = code.scratch(tiles.stored.dtype, n_clusters, tiles.source.n_features)
        self._pairs, self._least = blocks.scratch(n_clusters), blocks.scratch()
        self._factors, self._places = blocks.scratch(), code.vectors(np.int64, blocks.size)
        # Threads' places in the totals share cache lines, so sums are gathered apart.
        self._weight_sum = code.scratch(float, n_clusters)
        self._sums = code.scratch(float, *self._centres.shape)

    def sweep(self, centres: Array, stripe: Value, n_stripes: Value, totals: Array) -> None:
        """Fill `totals`, in the data's units."""
        code, tiles, blocks = self._code, self._tiles, self._blocks
        self._start(centres)
        has_gaps = tiles.source.has_gaps
        fillers = None if has_gaps is None else self._centres
        objective = Variable(code.number(0.0))
        for block in blocks.in_stripe(stripe, n_stripes, tiles):
            least = self._least.part(0, block.rows.shape[0])
            stages.fill(code, least, self._params.noise_cost)
            stages.measure_distances(
                code, block.rows, self._centres, self._pairs, least, block.ahead, has_gaps=has_gaps
            )
            self._to_weights(least)
            weights = partial(blocks.weights_of, block, tiles.weights)
            objective.add(
                stages.add_weights(
                    code, self._pairs, least, self._factors, weights, self._weight_sum
                )
            )
            stages.add_sums(code, block.rows, self._pairs, self._sums, fillers)
        totals[0] = objective * (tiles.weight_unit / (tiles.scale * tiles.scale))
        self._finish(*_split(totals, *centres.shape))

    def _start(self, centres: Array) -> None:
        tiles = self._tiles
        for centre in self._code.range(centres.shape[0]):
            self._weight_sum[centre] = 0.0
            for feature in self._code.range(centres.shape[1]):
                moved = centres[centre, feature] - tiles.origin[feature]
                self._centres[centre, feature] = moved * tiles.scale
                self._sums[centre, feature] = 0.0

    def _to_weights(self, least: Array) -> None:
        code, params = self._code, self._params
        arrays = self._pairs, least, self._factors
        if least.dtype == np.float32:
            return stages.to_weights(code, *arrays, params)
        is_plain = ~(params.temperature > 0) & ~(params.noise_cost < math.inf)
        for is_tabled in code.either(is_plain & (self._tables.shape[1] > 0)):
            if is_tabled:
                stages.tabled_weights_and_costs(code, *arrays, params.m, self._tables, self._places)
            else:
                stages.to_weights(code, *arrays, params)
        return None

    def _finish(self, weight_sum: Array, residual: Array) -> None:
        """Turn sums of tiled rows into sums of (row - centre)."""
        tiles = self._tiles
        for centre in self._code.range(residual.shape[0]):
            weight = self._weight_sum[centre]
            weight_sum[centre] = weight * tiles.weight_unit
            for feature in self._code.range(residual.shape[1]):
                gap = self._sums[centre, feature] - weight * self._centres[centre, feature]
                residual[centre, feature] = gap * (tiles.weight_unit / tiles.scale)


def _split(totals: Array, n_clusters: Value, n_features: Value) -> tuple[Array, Array]:
    residual = totals.part(n_clusters + 1, n_clusters * n_features)
    return totals.part(1, n_clusters), residual.reshape(n_clusters, n_features)


@kernel
def sweep_and_advance(
    code: Code,
    tiles: Tiles,
    params: MembershipParams,
    tables: Array,
    paths: Paths,
    totals: Array,
    history: Array,
    queue: WorkQueue,
) -> None:
    """Make a pass and a step on each moving path, once for each row of `history`.

    A piece of work is one set of centres over one stripe of rows. `totals`, (sets, stripes, 1 + k +
    k * features), takes its J, weight sums and weighted residuals; the leader adds them, in order,
    into the first stripe's place. `params` are in the tiles' units.
    """
    n_sets, n_stripes, _ = totals.shape
    one_pass, turn = _Pass(code, tiles, params, tables, paths.n_clusters), Variable(code.number(0))
    with code.while_true(lambda: turn < history.shape[0]):
        for piece in claimed_pieces(code, queue, n_sets * n_stripes):
            stripe = piece // n_sets
            index = piece - stripe * n_sets
            path = Path(code, paths, index)
            with code.when(path.is_moving):
                one_pass.sweep(path.trial, stripe, n_stripes, totals.sub(index, stripe))
        n_moving = Variable(code.number(0))
        for index in code.range(n_sets.where(queue.is_leader, 0)):
            path, own = Path(code, paths, index), totals.sub(index)
            with code.when(path.is_moving):
                for stripe in code.range(n_stripes - 1):
                    for place in code.range(own.shape[1]):
                        own[0, place] = own[0, place] + own[stripe + 1, place]
                path.advance(own[0, 0], *_split(own.sub(0), paths.n_clusters, paths.n_features))
                history[turn, index] = path.objective
                n_moving.add(n_moving.like(1).where(path.is_moving, 0))
        turn.set((turn + 1).where(n_moving > 0, history.shape[0]))
    dismiss_helpers(code, queue)
