"""Dask arrays and frames. Rows stay on the workers: only totals and a sample come back."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.partitioned import PartitionedSweep, open_part
from loadflock.cluster.checks import refusal
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import score
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, swept_type
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

T = TypeVar("T")


class DaskRows:
    """Opening computes nothing. The values are checked as they are used."""

    def __init__(self, estimator: BaseEstimator, X: Any, reset: bool) -> None:
        array = _as_matrix(X)
        self._frame = X if hasattr(X, "columns") else None
        header = np.empty((0, array.shape[1])) if self._frame is None else X._meta
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        self._X, self.dtype = array.rechunk({1: -1}), swept_type(array.dtype)
        self._change: Callable[[Any], Any] = np.asarray

    def convert(self, change: Callable[[Any], Any]) -> None:
        self._X = self._X.map_blocks(change, meta=np.empty((0, 0), self.dtype))
        self._change = change

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> "DaskSweep":
        if device != "cpu":
            raise refusal("dask_device")
        weights: Any
        if self._frame is not None and _is_cut_alike(self._frame, sample_weight):
            # One graph must give both, because a shuffle orders the rows anew each time it runs.
            frame = self._frame.astype(self.dtype)
            meta = np.empty((0, self._X.shape[1] + 1))
            both = frame.map_partitions(
                _with_weights, sample_weight, self._change, meta=meta, align_dataframes=False
            )
            rows, weights = _measured(both), self.dtype
            _check_lazy_weights(rows[:, -1], rows.shape[0])
        else:
            rows = _measured(self._X)
            weights = _checked_weights(sample_weight, rows.chunks[0])
        # A frame's lengths are known now, so that labels can be sliced.
        chunks = rows.chunks[0], self._X.chunks[1]
        self._X = da.Array(self._X.dask, self._X.name, chunks, meta=self._X)
        return DaskSweep(rows, weights)

    def score(
        self, centres: Floats, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> da.Array:
        row_shape = () if content == Content.LABELS else (len(centres),)
        return self._X.map_blocks(
            partial(_score_chunk, centres, params, content),
            chunks=(self._X.chunks[0], *row_shape),
            drop_axis=[] if row_shape else 1,
            meta=np.empty((0, *row_shape), self.dtype if row_shape else np.int32),
        )


class DaskSweep(PartitionedSweep):
    """A pass is one round of tasks, a task for each chunk.

    `weights` is an array cut like `X`; or, if they are its last column, the type of the others.
    Every chunk derives from the caller's graph, so the scheduler can rebuild a lost one.
    """

    def __init__(self, X: da.Array, weights: da.Array | np.dtype[Any] | None) -> None:
        self.n_rows, self._client = X.shape[0], _client_of(X)
        if not self.n_rows:
            raise refusal("no_rows")
        lengths = X.chunks[0]
        shares = (
            self._chunks_of(weights) if isinstance(weights, da.Array) else [weights] * len(lengths)
        )
        parts = zip(self._chunks_of(X), shares, accumulate(lengths, initial=0), strict=False)
        self._parts = [part for part, length in zip(parts, lengths, strict=True) if length]

    def _chunks_of(self, array: da.Array) -> list[Any]:
        chunks = list(array.to_delayed().ravel())
        return self._client.compute(chunks) if self._client else chunks

    def _run(self, box: Box | None, work: Callable[[ArraySweep], T]) -> list[T]:
        task = partial(_on_chunk, work, box)
        if self._client:
            # Releasing the last round first would make this one wait for Dask's next message batch.
            self._round = self._client.map(task, *zip(*self._parts, strict=True), pure=False)
            return self._client.gather(self._round)
        return list(dask.compute(*(dask.delayed(task)(*part) for part in self._parts)))


def _on_chunk(
    work: Callable[[ArraySweep], T], box: Box | None, X: Any, weights: Any, first_row: int
) -> T:
    if isinstance(weights, np.dtype):
        X, weights = X[:, :-1].astype(weights, copy=False), X[:, -1]
    return work(open_part(box, X, weights, first_row))


def _score_chunk(
    centres: Floats,
    params: MembershipParams,
    content: Content,
    X: NDArray[Any],
    block_id: Any = (0,),
) -> NDArray[Any]:
    try:
        return score(X, centres, params, content, n_jobs=1)  # Dask's own threads fill the cores
    except InputError as error:
        raise refusal("in_chunk", chunk=block_id[0], error=error.message) from None


def _client_of(array: da.Array) -> Any:
    """The `distributed` client that would compute `array`, if there is one."""
    return getattr(get_scheduler(collections=[array]), "__self__", None)


def _measured(array: da.Array) -> da.Array:
    """Return `array` with known lengths. Workers keep it; a local scheduler reads it each pass."""
    array = array.persist() if _client_of(array) else array
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _as_matrix(X: Any) -> da.Array:
    if getattr(X, "ndim", None) != 2:
        raise refusal("dask_shape")
    if hasattr(X, "columns"):
        for name, kind in X.dtypes.items():
            if kind.kind not in "biuf":
                raise refusal("dask_column", name=name, dtype=kind)
        X = X.astype(np.float32 if (X.dtypes == np.float32).all() else float).to_dask_array()
    if X.dtype.kind not in "biuf" or type(X._meta) not in (np.ndarray, np.memmap):
        raise refusal("dask_chunks", kind=type(X._meta).__name__, dtype=X.dtype)
    if not X.shape[1] >= 1:
        raise refusal("dask_shape")
    return X


def _is_cut_alike(frame: Any, weights: Any) -> bool:
    return getattr(weights, "divisions", None) == frame.divisions and weights.ndim == 1


def _with_weights(rows: Any, weights: Any, change: Callable[[Any], Any]) -> Floats:
    if len(rows) != len(weights):
        raise refusal("weights_shape", shape=str(weights.shape), rows=len(rows))
    return np.column_stack([change(rows.to_numpy()), weights.to_numpy(float)])


def _checked_weights(sample_weight: Any, lengths: tuple[int, ...]) -> da.Array | None:
    """Return the weights, cut where the rows are."""
    if not hasattr(sample_weight, "dask"):
        weights = checks.checked_weights(sample_weight, sum(lengths))
        return None if weights is None else da.from_array(weights, (lengths,), name=False)
    lazy = sample_weight.astype(float)
    lazy = _measured(lazy if isinstance(lazy, da.Array) else lazy.values)
    _check_lazy_weights(lazy, sum(lengths))
    return lazy.rechunk((lengths,))


def _check_lazy_weights(weights: da.Array, n_rows: int) -> None:
    if weights.shape != (n_rows,):
        raise refusal("weights_shape", shape=str(weights.shape), rows=n_rows)
    checks.check_weight_range(*da.compute(weights.min(), weights.max()))
