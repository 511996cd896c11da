"""The cores and the memory that this process may use."""

import os
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

# Where a container's memory limit stands, under versions 2 and 1 of Linux's control groups.
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def available_cores() -> int:
    """Return the number of cores, within any CPU affinity, container quota or NUMBA_NUM_THREADS.

    joblib sets that variable in its workers, so that nested work does not oversubscribe.
    """
    import joblib  # loads NumPy

    allowed = os.environ.get("NUMBA_NUM_THREADS", "")
    cores = joblib.cpu_count()
    return max(1, min(cores, int(allowed))) if allowed.isdecimal() else cores


@cache
def blas_libraries() -> Any:
    """Find NumPy's and SciPy's BLAS. This can deadlock while another thread loads a library."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit linear algebra to one thread. Its own would spin, and wait on ours."""
    return blas_libraries().limit(limits=1)


@cache
def memory_bytes() -> int:
    """Return the machine's memory, or its container's limit if that is less."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            sizes.append(int(Path(path).read_bytes()))
    return min(sizes)
