"""Work spread over threads in a way that cannot change a result."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import Any, Self

from threadpoolctl import ThreadpoolController

from loadflock.cluster.kernels.work_queue import WorkQueue
from loadflock.cores import available_cores

# What a thread costs, in multiply-adds. The best count is the root of the work over this.
_STARTING_WORK, _WAKING_WORK = 2_000_000, 200_000

_libraries = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit linear algebra to one thread, whose idle ones would spin and slow the sweep's."""
    return _libraries().limit(limits=1, user_api="blas")


class Threads:
    """A pool that lives for one call, so that nothing is left to break a later fork."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        n_jobs, cores = int(n_jobs or -1), available_cores()
        # More threads than cores would only take turns.
        self.count = min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def split(self, task: Callable[[int, int], None], n_items: int, work: float) -> None:
        """Run `task(first, stop)` over ranges that cover `n_items` independent items.

        `work` is their rough cost, in multiply-adds.
        """
        n_shares = self._worth_waking(n_items, work)
        if n_shares <= 1:
            return task(0, n_items)
        edges = [n_items * share // n_shares for share in range(n_shares + 1)]
        others = [
            self._submit(task, edges[share], edges[share + 1]) for share in range(1, n_shares)
        ]
        task(0, edges[1])
        for other in others:
            other.result()
        return None

    def share(self, kernel: Callable[[WorkQueue], None], n_pieces: int, work: float) -> None:
        """Run a kernel that takes its pieces of work from a queue. Helpers are not waited for."""
        queue = WorkQueue.for_leader()
        try:
            for _ in range(self._worth_waking(n_pieces, work) - 1):
                self._submit(kernel, queue._replace(is_leader=False))
            kernel(queue)
        finally:
            queue.dismiss()  # after Ctrl-C, helpers would wait for a leader that never started

    def _worth_waking(self, n_items: int, work: float) -> int:
        cost = _WAKING_WORK if self._pool else _STARTING_WORK
        return int(min(self.count, n_items, math.sqrt(work / cost)))

    def _submit(self, task: Callable[..., None], *arguments: Any) -> Future[None]:
        self._pool = self._pool or ThreadPoolExecutor(self.count - 1)
        return self._pool.submit(copy_context().run, task, *arguments)

    def over_rows(self, kernel: Callable[..., None], n_rows: int, row_work: float) -> None:
        """Run `kernel(n_stripes, first, stop)` over rows whose results do not mix."""
        n_stripes = min(self.count, 1 + n_rows // 256)
        self.split(lambda first, stop: kernel(n_stripes, first, stop), n_stripes, n_rows * row_work)
