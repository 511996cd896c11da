"""Where tasks run, on threads or on a Dask cluster, and the work folder that they share."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from loadflock.cores import available_cores, memory_bytes, one_blas_thread
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.files import new_path
from loadflock.tables.writing.work_folder import naming_full_disk, work_folder

# The most that one thread or local Dask worker holds: the largest bucket, while it is built.
_BYTES_PER_THREAD = 600_000_000
_MEMORY_SHARE = 0.5
# A Dask task costs milliseconds, more than a look at a small file does.
_TASKS_PER_THREAD, _MOST_ITEMS_PER_TASK = 64, 64


def thread_count() -> int:
    """Return how many tasks may run at once: one a core, as far as half of the memory allows."""
    affordable = int(_MEMORY_SHARE * memory_bytes() / _BYTES_PER_THREAD)
    return max(1, min(available_cores(), affordable))


def _in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Yield results in order. `futures` is lazy, so only `ahead` of them are ever held."""
    futures = iter(futures)
    pending = deque(islice(futures, ahead))
    try:
        while pending:
            result = pending[0].result()
            pending.popleft()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        pending.clear()  # Dask cancels a task that nothing refers to


def on_threads(work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`map`, on this machine's cores. NumPy and Polars let go of the interpreter's lock."""
    threads = min(thread_count(), len(items))
    if threads < 2:
        yield from map(work, items)
        return
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            yield from _in_order((pool.submit(work, item) for item in items), 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


class Workers:
    """Threads or a Dask cluster, with a work folder.

    The folder is removed, and a cluster started here is shut down, on `close`, on exit, or when
    nothing refers to this object any longer.
    """

    def __init__(self, scheduler: Any, parent: Path | None) -> None:
        with ExitStack() as resources:
            self.folder = resources.enter_context(work_folder(parent))
            self._client: Any = (
                None if scheduler is None else _connect(scheduler, self.folder, resources)
            )
            self.close = weakref.finalize(self, resources.pop_all().close)

    @contextmanager
    def closing_on_error(self) -> Iterator[None]:
        """Close at once if the block fails, and not when the traceback is freed."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, InputError):
                error.render()  # counts the lines of any place in it, while its file is there
            self.close()
            raise

    @property
    def is_cluster(self) -> bool:
        return self._client is not None

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Apply `work` to each item, and yield the results in order.

        Dask runs a task again if its worker dies, so `work` must be safe to repeat.
        """
        with naming_full_disk(self.folder):
            yield from (self._on_cluster if self.is_cluster else on_threads)(work, items)

    def _on_cluster(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        from loadflock.meters.scheduler import explaining_losses, submitter, unwrap

        with explaining_losses():
            submit = submitter(self._client, work, new_path(self.folder))
            n_threads = max(sum(self._client.nthreads().values()), available_cores())
            size = min(1 + len(items) // (_TASKS_PER_THREAD * n_threads), _MOST_ITEMS_PER_TASK)
            tasks = (submit(items[first : first + size]) for first in range(0, len(items), size))
            for results in _in_order(tasks, 4 * n_threads):
                yield from unwrap(results)


def _connect(scheduler: Any, folder: Path, resources: ExitStack) -> Any:
    try:
        from loadflock.meters.scheduler import connect
    except ImportError:
        raise InputError(Phrase("workers.needs_dask")) from None
    return connect(scheduler, thread_count(), folder, resources)
