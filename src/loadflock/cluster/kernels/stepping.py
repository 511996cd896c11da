"""What FCM does between passes, with SQUAREM acceleration (Varadhan and Roland 2008).

After two plain steps the path is extrapolated. The leap is kept only if it lowers J; otherwise
the plain step is taken, so J never rises.
"""

import math
from typing import NamedTuple

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.tiles import Tiles
from loadflock.cluster.kernels.work_queue import StripeQueue, sweep_stripes, sweep_together
from loadflock.cluster.params import MembershipParams

# What the centres under trial are: the first or second point of a cycle, or its leap.
FIRST, SECOND, LEAP, CONVERGED = range(4)
_FIRST_LEAP_LIMIT = 4.0


class Paths(NamedTuple):
    """The state of a batch of descents. Centres are (sets, k, features); the rest, (sets,)."""

    trial: Floats  # to be swept next
    kept: Floats  # the lowest point swept so far
    stepped: Floats  # one plain step on from `kept`
    objective: Floats  # J at `kept`
    weight_sum: Floats  # the sum of w u^m there
    phase: np.ndarray
    leap_limit: Floats
    tolerance: float
    accelerate: bool

    @classmethod
    def starting_at(cls, starts: Floats, tolerance: float, accelerate: bool) -> "Paths":
        trial = np.array(starts, np.float64, order="C")
        objective, limit = np.full(len(trial), np.inf), np.full(len(trial), _FIRST_LEAP_LIMIT)
        phase = np.zeros(len(trial), np.int64)
        points, weight_sum = (trial, trial.copy(), trial.copy()), np.zeros(len(trial))
        return cls(*points, objective, weight_sum, phase, limit, tolerance, accelerate)


@kernel
def advance(
    paths: Paths, index: int, objective: float, weight_sum: Floats, weighted_residual: Floats
) -> None:
    """Take in the totals at one set's trial centres, and choose its next trial."""
    trial, kept, stepped = paths.trial[index], paths.kept[index], paths.stepped[index]
    phase, fell = paths.phase[index], objective < paths.objective[index]
    if phase == LEAP and not fell:
        paths.phase[index] = FIRST
        paths.leap_limit[index] = max(_FIRST_LEAP_LIMIT, paths.leap_limit[index] / 4)
        for centre in range(trial.shape[0]):
            for feature in range(trial.shape[1]):
                trial[centre, feature] = stepped[centre, feature]
        return
    gain = travel = bend = paths.weight_sum[index] = 0.0
    for centre in range(trial.shape[0]):
        paths.weight_sum[index] += weight_sum[centre]
        inverse_mass = 1 / weight_sum[centre] if weight_sum[centre] > 0 else 0.0
        for feature in range(trial.shape[1]):
            step = weighted_residual[centre, feature] * inverse_mass
            before = trial[centre, feature] - kept[centre, feature]
            stepped[centre, feature] = trial[centre, feature] + step
            gain += weight_sum[centre] * step * step
            travel += weight_sum[centre] * before * before
            bend += weight_sum[centre] * (step - before) * (step - before)
    leaping = phase == SECOND and paths.accelerate and travel > bend > 0
    length = min(math.sqrt(travel / bend), paths.leap_limit[index]) if leaping else 1.0
    if leaping and length == paths.leap_limit[index]:
        paths.leap_limit[index] *= 4
    for centre in range(trial.shape[0]):
        for feature in range(trial.shape[1]):
            start, here, ahead = (
                kept[centre, feature],
                trial[centre, feature],
                stepped[centre, feature],
            )
            leap = 2 * length * (here - start) + length * length * ((ahead - here) - (here - start))
            kept[centre, feature], trial[centre, feature] = here, start + leap if leaping else ahead
    # A plain step that fails to lower J has reached the floor that rounding sets.
    settled = paths.tolerance > 0 and (not fell or gain <= paths.tolerance**2 * abs(objective))
    paths.phase[index] = CONVERGED if settled else LEAP if leaping else SECOND
    paths.objective[index] = objective


@kernel
def advance_on_tiles(
    tiles: Tiles,
    params: MembershipParams,
    tables: Floats,
    queue: StripeQueue,
    paths: Paths,
    first: int,
    stop: int,
    history: Floats,
) -> None:
    """Sweep and advance sets `first` to `stop`, once per row of `history`, without Python.

    A thread with no sets of its own helps the queue's leader.
    """
    if first == stop:
        sweep_stripes(tiles, params, tables, queue, False)
    for index in range(first, stop):
        for turn in range(len(history)):
            if paths.phase[index] == CONVERGED:
                break
            sweep_together(tiles, params, tables, paths.trial[index], queue)
            advance(
                paths,
                index,
                queue.objective[0, 0],
                queue.weight_sum[0, 0],
                queue.weighted_residual[0, 0],
            )
            history[turn, index] = paths.objective[index]
