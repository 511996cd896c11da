"""Threads that share pieces of work inside a kernel, without returning to Python.

Waking a sleeping thread takes as long as a pass over some 10,000 rows. So the leader starts at once
and never sleeps, and helpers claim pieces from shared counters until they are dismissed. Each piece
has its own place for its result, so it changes no bit who does which, or whether a helper turns up.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from loadflock.cluster.kernels.vector import Code, Value, Variable

# Counts of pieces, and a flag. They lie a cache line apart.
_UNCLAIMED, _UNFINISHED, _DISMISSED = 0, 8, 16


class WorkQueue(NamedTuple):
    """One thread's view of the shared counters."""

    counters: Any
    is_leader: Any

    @classmethod
    def for_leader(cls) -> "WorkQueue":
        return cls(np.zeros(_DISMISSED + 1, np.int64), True)

    def dismiss(self) -> None:
        """From Python, tell the helpers to return."""
        self.counters[_DISMISSED] = 1


def claimed_pieces(code: Code, queue: WorkQueue, n_pieces: Value) -> Iterator[Value]:
    """Emit a loop over pieces. The leader offers them, and goes on when all are done."""
    counters, is_leader = queue

    def is_wanted() -> Value:
        unfinished, dismissed = counters.read_shared(_UNFINISHED), counters.read_shared(_DISMISSED)
        return unfinished.where(is_leader, 1 - dismissed) > 0

    with code.when(is_leader):
        counters.change_shared(_UNFINISHED, "xchg", n_pieces)
        counters.change_shared(_UNCLAIMED, "xchg", n_pieces)
    with code.while_true(is_wanted):
        left = Variable(counters.read_shared(_UNCLAIMED))
        for has_work in code.either(left > 0):
            if has_work:
                left.set(counters.change_shared(_UNCLAIMED, "add", -1))
            else:
                code.yield_core()
        with code.when(left > 0):
            yield n_pieces - left
            counters.change_shared(_UNFINISHED, "add", -1)


def dismiss_helpers(code: Code, queue: WorkQueue) -> None:
    """Emit the leader's last act."""
    with code.when(queue.is_leader):
        queue.counters.change_shared(_DISMISSED, "xchg", 1)
