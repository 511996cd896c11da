"""Work spread over threads in a way that cannot change a result."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any

from loadflock.cluster.kernels.work_queue import WorkQueue
from loadflock.cores import available_cores

# What waking a thread costs, in multiply-adds. The best count is the root of the work over this.
_WAKING_WORK = 400_000


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so makes a pool of its own."""
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="loadflock")


def _submit(task: Callable[..., None], *arguments: Any) -> Future[None]:
    return _pool(os.getpid()).submit(copy_context().run, task, *arguments)


class Threads:
    """Up to `n_jobs` threads: the caller's, and some of a pool that the process keeps."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        n_jobs, cores = int(n_jobs or -1), available_cores()
        # More threads than cores would only take turns.
        self.count = min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)

    def split(self, task: Callable[[int, int], None], n_items: int, work: float) -> None:
        """Run `task(first, stop)` over ranges that cover `n_items` independent items.

        `work` is their rough cost, in multiply-adds.
        """
        n_shares = self._worth_waking(n_items, work)
        if n_shares <= 1:
            return task(0, n_items)
        edges = [n_items * share // n_shares for share in range(n_shares + 1)]
        others = [_submit(task, edges[share], edges[share + 1]) for share in range(1, n_shares)]
        task(0, edges[1])
        for other in others:
            other.result()
        return None

    def share(self, kernel: Callable[[WorkQueue], None], n_pieces: int, work: float) -> None:
        """Run a kernel that takes its pieces of work from a queue. Helpers are not waited for."""
        queue = WorkQueue.for_leader()
        try:
            for _ in range(self._worth_waking(n_pieces, work) - 1):
                _submit(kernel, queue._replace(is_leader=False))
            kernel(queue)
        finally:
            queue.dismiss()  # after Ctrl-C, helpers would wait for a leader that never started

    def _worth_waking(self, n_items: int, work: float) -> int:
        return int(min(self.count, n_items, math.sqrt(work / _WAKING_WORK)))

    def over_rows(self, kernel: Callable[..., None], n_rows: int, row_work: float) -> None:
        """Run `kernel(n_stripes, first, stop)` over rows whose results do not mix."""
        n_stripes = min(self.count, 1 + n_rows // 256)
        self.split(lambda first, stop: kernel(n_stripes, first, stop), n_stripes, n_rows * row_work)
