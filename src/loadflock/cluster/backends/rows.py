"""The one place where `X` and `device` choose a back end."""

import mmap
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.gpu import is_on_card, load_cupy
from loadflock.cluster.backends.partitioned import ConvertedSweep
from loadflock.cluster.backends.sparse import SparseRows
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import score
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import as_rows, swept_type
from loadflock.cluster.sweep import ArraySweep, Sweep
from loadflock.cluster.threads import Threads

# joblib maps every array over 1 MB that it hands to a worker. Copying a small one saves time.
_MOST_BYTES_COPIED = 8 * 2**20


class Rows(Protocol):
    """Validated rows, wherever they lie."""

    dtype: np.dtype[Any]  # what they are swept in: float32 or float64

    def convert(self, change: Callable[[Any], Any]) -> None:
        """Replace the rows by `change(X)`, which treats each alone and keeps its shape."""

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        """Prepare for passes. Dropping the sweep frees whatever it holds."""

    def score(
        self, centres: Floats, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> Any:
        """Return labels or a table of rows by centres, where the rows lie: lazy for Dask's."""


def open_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Rows:
    """Validate `X` as scikit-learn does, without gathering it or copying a memory map."""
    if is_lazy(X):
        from loadflock.cluster.backends.dask import DaskRows

        return DaskRows(estimator, X, reset)
    if is_on_card(X):
        load_cupy()
        from loadflock.cluster.backends.gpu.rows import CardRows

        return CardRows(estimator, X, reset)
    if issparse(X):
        options = {"accept_sparse": "csr", "ensure_all_finite": False}
        return SparseRows(validate_data(estimator, X, reset=reset, **options))
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return HostRows(validate_data(estimator, X, reset=reset, skip_check_array=True))
    # Parts are converted as they are used, and the kernels can say where a NaN lies.
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    kinds = None if is_numeric else [np.float64, np.float32]
    return HostRows(validate_data(estimator, X, reset=reset, dtype=kinds, ensure_all_finite=False))


def is_lazy(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(X), "__dask_graph__")


class HostRows:
    """An array in memory, or mapped from a file."""

    def __init__(self, X: NDArray[Any]) -> None:
        self.X, self.dtype = X, swept_type(X.dtype)

    def convert(self, change: Callable[[Any], Any]) -> None:
        self.X = change(self.X)

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        X, weights = self.X, checks.checked_weights(sample_weight, len(self.X))
        is_kept = X.size * self.dtype.itemsize > _MOST_BYTES_COPIED and _is_mapped(X)
        sweep: Sweep
        if is_kept and X.dtype != self.dtype:
            sweep = ConvertedSweep(X, weights, threads)
        else:
            sweep = ArraySweep(as_rows(X), weights, threads, may_copy=not is_kept)
        if device == "cpu":
            return sweep
        load_cupy()
        from loadflock.cluster.backends.gpu.rows import SentSweep

        return SentSweep(sweep, X, weights, threads)

    def score(
        self, centres: Floats, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> NDArray[Any]:
        return score(self.X, centres, params, content, n_jobs)


def _is_mapped(X: Any) -> bool:
    """Views of a memory map lose its class, but still lead back to it."""
    while X is not None and not isinstance(X, mmap.mmap):
        X = X.obj if isinstance(X, memoryview) else getattr(X, "base", None)
    return X is not None
