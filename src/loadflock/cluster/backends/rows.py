"""The one place where `X` and `device` choose a back end."""

import mmap
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from loadflock.cluster import checks
from loadflock.cluster.backends.chunked import ChunkedSweep
from loadflock.cluster.backends.sparse import SparseRows
from loadflock.cluster.survey import as_rows, swept_type
from loadflock.cluster.sweep import ArraySweep, Sweep
from loadflock.cluster.threads import Threads

# joblib maps every array over 1 MB that it hands to a worker. Copying a small one saves time.
_MOST_BYTES_COPIED = 8 * 2**20


class Rows(Protocol):
    """Validated rows, wherever they lie."""

    dtype: np.dtype[Any]  # what they are swept in: float32 or float64

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        """Prepare for passes. Dropping the sweep frees whatever it holds."""

    def apply(
        self,
        work: Callable[..., NDArray[Any]],
        dtype: DTypeLike,
        *row_shape: int,
        n_jobs: int | None,
    ) -> Any:
        """`work(X, n_jobs=...)`, which treats each row alone. For Dask rows the result is lazy."""


def open_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Rows:
    """Validate `X` as scikit-learn does, without gathering it or copying a memory map."""
    if is_lazy(X):
        from loadflock.cluster.backends.dask import DaskRows

        return DaskRows(estimator, X, reset)
    if issparse(X):
        options = {"accept_sparse": "csr", "ensure_all_finite": False}
        return SparseRows(validate_data(estimator, X, reset=reset, **options))
    # Pieces are converted as they are used, and the kernels can say where a NaN lies.
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    kinds = None if is_numeric else [np.float64, np.float32]
    return HostRows(validate_data(estimator, X, reset=reset, dtype=kinds, ensure_all_finite=False))


def is_lazy(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(X), "__dask_graph__")


class HostRows:
    """An array in memory, or mapped from a file."""

    def __init__(self, X: NDArray[Any]) -> None:
        self.X, self.dtype = X, swept_type(X.dtype)

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        weights = checks.checked_weights(sample_weight, len(self.X))
        if device == "cuda":
            from loadflock.cluster.backends.gpu import GpuSweep

            return GpuSweep(self.X, weights, threads)
        if self.X.size * self.dtype.itemsize > _MOST_BYTES_COPIED and _is_mapped(self.X):
            return ChunkedSweep(self.X, weights, threads)
        return ArraySweep(as_rows(self.X), weights, threads)

    def apply(
        self,
        work: Callable[..., NDArray[Any]],
        dtype: DTypeLike,
        *row_shape: int,
        n_jobs: int | None,
    ) -> NDArray[Any]:
        return work(self.X, n_jobs=n_jobs)


def _is_mapped(X: Any) -> bool:
    """Views of a memory map lose its class, but still lead back to it."""
    while X is not None and not isinstance(X, mmap.mmap):
        X = X.obj if isinstance(X, memoryview) else getattr(X, "base", None)
    return X is not None
