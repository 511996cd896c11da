"""Threads that share the stripes of pass after pass without returning to Python.

Waking a sleeping thread takes as long as a pass over some 10,000 rows. So, for one burst of passes,
helpers stay awake and claim stripes from shared counters. Each stripe's totals have their own
place and are added in order, so it changes no bit who sweeps which, or whether a helper turns up.
"""

import os
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from loadflock.arrays import Floats
from loadflock.cluster.kernels.jit import inlined
from loadflock.cluster.kernels.passes import add_totals
from loadflock.cluster.kernels.tiles import Tiles
from loadflock.cluster.params import MembershipParams

# Counts of stripes, and a flag. They lie a cache line apart.
_UNCLAIMED, _UNFINISHED, _DISMISSED = 0, 8, 16


class StripeQueue(NamedTuple):
    counters: np.ndarray
    centres: Floats  # (1, k, features), those being swept
    objective: Floats  # (stripes, 1)
    weight_sum: Floats  # (stripes, 1, k)
    weighted_residual: Floats  # (stripes, 1, k, features)

    @classmethod
    def for_stripes(cls, n_stripes: int, n_clusters: int, n_features: int) -> "StripeQueue":
        shape = n_stripes, 1, n_clusters, n_features
        totals = np.empty(shape[:2]), np.empty(shape[:3]), np.empty(shape)
        return cls(np.zeros(_DISMISSED + 1, np.int64), np.empty(shape[1:]), *totals)

    def dismiss(self) -> None:
        self.counters[_DISMISSED] = 1


def _atomic(operation: str) -> Any:
    """`(counters, place, operand)`, which returns what the place held before."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        counters = context.make_array(signature.args[0])(context, builder, values[0])
        pointer = builder.gep(counters.data, [values[1]])
        return builder.atomic_rmw(operation, pointer, values[2], "seq_cst")

    def infer(typing_context: Any, counters: Any, place: Any, operand: Any) -> Any:
        return types.int64(counters, types.int64, types.int64), generate

    return intrinsic(infer)


_add, _swap = _atomic("add"), _atomic("xchg")


@intrinsic
def _yield_core(typing_context: Any) -> Any:
    """Let another thread run, in case threads outnumber cores."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.int32(), generate


@inlined
def sweep_stripes(
    tiles: Tiles, params: MembershipParams, tables: Floats, queue: StripeQueue, leading: bool
) -> None:
    """The leader offers one pass, and returns when it is swept. Helpers stay until dismissed."""
    n_stripes, counters = len(queue.objective), queue.counters
    if leading:
        _swap(counters, _UNFINISHED, n_stripes)
        _swap(counters, _UNCLAIMED, n_stripes)
    while _add(counters, _UNFINISHED, 0) if leading else not _add(counters, _DISMISSED, 0):
        stripe = n_stripes - _add(counters, _UNCLAIMED, -1)
        if stripe < n_stripes:
            totals = queue.objective, queue.weight_sum, queue.weighted_residual
            add_totals(tiles, queue.centres, params, tables, stripe, stripe + 1, *totals)
            _add(counters, _UNFINISHED, -1)
        else:
            _yield_core()  # type: ignore[call-arg]


@inlined
def sweep_together(
    tiles: Tiles, params: MembershipParams, tables: Floats, centres: Floats, queue: StripeQueue
) -> None:
    """One pass at `centres`. The totals end up in the first stripe's place."""
    n_clusters, n_features = centres.shape
    for centre in range(n_clusters):
        for feature in range(n_features):
            queue.centres[0, centre, feature] = centres[centre, feature]
    sweep_stripes(tiles, params, tables, queue, True)
    for stripe in range(1, len(queue.objective)):
        queue.objective[0, 0] += queue.objective[stripe, 0]
        for centre in range(n_clusters):
            queue.weight_sum[0, 0, centre] += queue.weight_sum[stripe, 0, centre]
            for feature in range(n_features):
                queue.weighted_residual[0, 0, centre, feature] += queue.weighted_residual[
                    stripe, 0, centre, feature
                ]
