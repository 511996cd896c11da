"""Fuzzy c-means from given starts, a batch at a time, on any sweep."""

from typing import NamedTuple

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.cluster.kernels.stepping import Paths
from loadflock.cluster.params import MembershipParams, on_unit_sphere
from loadflock.cluster.sweep import Sweep

_MOST_BATCH_VALUES = 2**18  # each takes a dozen copies while it descends


class Descent(NamedTuple):
    centres: Floats  # (sets, k, features)
    objective: Floats  # (sets,) J at those centres
    converged: Mask  # (sets,)
    history: Floats  # (passes, sets) the lowest J so far; NaN once a set has stopped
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
    bars: Floats | float = np.inf,
    patience: float = 0.0,
) -> Descent:
    """Run FCM from each start, until its centres move by less than `tol` cluster radii.

    A descent also stops when `patience` times its last gain would not bring J below its bar.
    """
    if len(starts) > 1 and starts.size > _MOST_BATCH_VALUES:
        pairs = zip(starts, np.broadcast_to(bars, len(starts)), strict=True)
        given = params, max_passes, tol, accelerate
        return _joined([descend(sweep, start[None], *given, bar, patience) for start, bar in pairs])
    starts = on_unit_sphere(starts) if params.on_sphere else starts
    paths = Paths.starting_at(starts, tol, accelerate, bars, patience, params.on_sphere)
    bursts = [sweep.advance(paths, params, max_passes)]
    while (left := max_passes - sum(map(len, bursts))) and not paths.stopped.all():
        bursts.append(sweep.advance(paths, params, left))
    history = np.concatenate(bursts)
    centres, objective = paths.kept.copy(), paths.objective.copy()
    return Descent(
        centres, objective, paths.stopped, history, paths.stepped, paths.weight_sum.copy()
    )


def _joined(descents: list[Descent]) -> Descent:
    history = np.full((max(len(each.history) for each in descents), len(descents)), np.nan)
    for column, descent in zip(history.T, descents, strict=True):
        column[: len(descent.history)] = descent.history[:, 0]
    by_set = zip(*(each._replace(history=np.empty(0)) for each in descents), strict=True)
    return Descent(*map(np.concatenate, by_set))._replace(history=history)
