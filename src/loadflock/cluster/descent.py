"""Fuzzy c-means from given starts, a batch at a time, on any sweep."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.powers import power_tables
from loadflock.cluster.kernels.stepping import CONVERGED, Paths, advance, advance_on_tiles
from loadflock.cluster.kernels.work_queue import StripeQueue
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import ArraySweep, Sweep

# Compiled code cannot be interrupted, so it comes back after about this many multiply-adds.
_BURST_WORK = 500_000_000
_BURST_PASSES = 512
_SHORT_PASS_WORK = 8_000_000


class Descent(NamedTuple):
    centres: Floats  # (sets, k, features)
    objective: Floats  # (sets,) J at those centres
    converged: NDArray[np.bool_]  # (sets,)
    history: Floats  # (passes, sets) the lowest J so far; NaN once a set has converged
    stepped: Floats  # one plain step on from `centres`: no worse, but not yet swept
    weight_sum: Floats  # (sets,) the sum of w u^m

    def history_of(self, index: int) -> Floats:
        history = self.history[:, index]
        return history[~np.isnan(history)]


def descend(
    sweep: Sweep,
    starts: Floats,
    params: MembershipParams,
    max_passes: int,
    tol: float,
    accelerate: bool = True,
) -> Descent:
    """Run FCM from each start, until its centres move by less than `tol` cluster radii."""
    paths = Paths.starting_at(starts, float(tol), bool(accelerate))
    bursts, done = [], 0
    while done < max_passes and (paths.phase != CONVERGED).any():
        if isinstance(sweep, ArraySweep):
            bursts.append(_advance_compiled(sweep, params, paths, max_passes - done))
        else:
            bursts.append(_advance_once(sweep, params, paths))
        done += len(bursts[-1])
    converged, history = paths.phase == CONVERGED, np.concatenate(bursts)
    return Descent(paths.kept, paths.objective, converged, history, paths.stepped, paths.weight_sum)


def _advance_compiled(
    sweep: ArraySweep, params: MembershipParams, paths: Paths, most_passes: int
) -> Floats:
    """Threads share out the sets when those are many and short, and else each pass's stripes."""
    n_sets, *shape = paths.trial.shape
    pass_work = sweep.work(shape[0])
    n_passes = min(most_passes, _BURST_PASSES, 1 + _BURST_WORK // (n_sets * pass_work))
    history, tables = np.full((n_passes, n_sets), np.nan), power_tables(params.m)
    n_stripes = 1 if n_sets >= 4 and pass_work < _SHORT_PASS_WORK else sweep.n_stripes(pass_work)
    queue = StripeQueue.for_stripes(n_stripes, *shape)

    def take_sets(first: int, stop: int) -> None:
        alone = StripeQueue.for_stripes(1, *shape) if first else queue
        advance_on_tiles(sweep.tiles, params, tables, alone, paths, first, stop, history)

    def join_queue(first: int, _: int) -> None:
        try:
            stop = 0 if first else n_sets
            advance_on_tiles(sweep.tiles, params, tables, queue, paths, 0, stop, history)
        finally:
            queue.dismiss()

    task, n_items = (take_sets, n_sets) if n_stripes == 1 else (join_queue, n_stripes)
    try:
        sweep.threads.split(task, n_items, n_sets * pass_work * min(n_passes, 8))
    finally:
        queue.dismiss()  # after Ctrl-C, helpers would wait for a leader that never started
    return history


def _advance_once(sweep: Sweep, params: MembershipParams, paths: Paths) -> Floats:
    moving = np.flatnonzero(paths.phase != CONVERGED)
    for index, *totals in zip(moving, *sweep.totals(paths.trial[moving], params), strict=True):
        advance(paths, index, *totals)
    history = np.full((1, len(paths.phase)), np.nan)
    history[0, moving] = paths.objective[moving]
    return history
