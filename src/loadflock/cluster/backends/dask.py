"""Dask arrays and frames. Rows stay on the workers: only totals and a sample come back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from numpy.typing import DTypeLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.chunked import ChunkedSweep, survey_in_chunks
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, as_rows, join_boxes, swept_type
from loadflock.cluster.sweep import ArraySweep, Chunk, Sweep, Totals
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

T = TypeVar("T")

# Workers start to spill at 60% of their memory, and hold tiles beside the rows.
_MOST_MEMORY_SHARE = 0.5


@dataclass(frozen=True)
class _Partition:
    sweep: Sweep
    first_row: int
    n_bytes: int

    def __sizeof__(self) -> int:
        return self.n_bytes  # or the scheduler takes it for small, and moves it to any idle worker


class DaskSweep:
    """Totals are added in the rows' order, so which worker ran a task changes no bit.

    Every chunk derives from the caller's graph, so the scheduler can rebuild a lost one.
    """

    def __init__(self, X: da.Array, weights: da.Array | None) -> None:
        self.n_rows, self._client = X.shape[0], _client_of(X)
        if not self.n_rows:
            raise InputError("X has no rows.")
        lengths = X.chunks[0]
        rows, firsts = X.to_delayed().ravel(), list(accumulate(lengths, initial=0))
        shares = [None] * len(rows) if weights is None else weights.to_delayed()
        filled = [index for index, length in enumerate(lengths) if length]
        surveys = dask.compute(*(dask.delayed(_survey)(rows[i], firsts[i]) for i in filled))
        self.box = join_boxes(list(surveys))
        open_chunk = dask.delayed(partial(_open, self.box, self._has_room_for_tiles(X)))
        self._chunks = [open_chunk(rows[i], shares[i], firsts[i]) for i in filled]
        if self._client:
            self._chunks = self._client.compute(self._chunks)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        found = self._each_chunk(partial(_totals, centre_sets, params))
        return Totals(*(np.add.reduce(parts) for parts in zip(*found, strict=True)))

    def map_chunks(self, work: Callable[[Chunk], T]) -> list[T]:
        return [one for chunk in self._each_chunk(partial(_map_chunks, work)) for one in chunk]

    def _each_chunk(self, work: Callable[[_Partition], T]) -> list[T]:
        if self._client:
            # Releasing the last round first would make this one wait for Dask's next message batch.
            self._round = self._client.map(work, self._chunks, pure=False)
            return self._client.gather(self._round)
        return list(dask.compute(*map(dask.delayed(work), self._chunks)))

    def _has_room_for_tiles(self, X: da.Array) -> bool:
        if not self._client:
            return False
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        memory = sum(worker["memory_limit"] or np.inf for worker in workers)
        item_bytes = self.box.precision(X.dtype).itemsize
        return X.nbytes + X.size * item_bytes <= _MOST_MEMORY_SHARE * memory


def _client_of(array: da.Array) -> Any:
    """The `distributed` client that would compute `array`, if there is one."""
    return getattr(get_scheduler(collections=[array]), "__self__", None)


def kept_on_workers(array: da.Array) -> da.Array:
    """Workers spill to disk. A local scheduler cannot, so it reads the chunks again each pass."""
    return array.persist() if _client_of(array) else array


def _survey(X: NDArray[Any], first_row: int) -> tuple[Box, int]:
    return survey_in_chunks(np.asarray(X), Threads(), first_row), len(X)


def _open(
    box: Box, tiled: bool, X: NDArray[Any], weights: Floats | None, first_row: int
) -> _Partition:
    X = as_rows(X) if tiled else np.asarray(X)
    sweep = (ArraySweep if tiled else ChunkedSweep)(X, weights, Threads(), box)
    return _Partition(sweep, first_row, X.nbytes * (1 + tiled))


def _totals(centre_sets: Floats, params: MembershipParams, chunk: _Partition) -> Totals:
    return chunk.sweep.totals(centre_sets, params)


def _map_chunks(work: Callable[[Chunk], T], chunk: _Partition) -> list[T]:
    return chunk.sweep.map_chunks(
        lambda part: work(part._replace(first_row=chunk.first_row + part.first_row))
    )


class DaskRows:
    """Opening computes nothing. The values are checked as they are used."""

    def __init__(self, estimator: BaseEstimator, X: Any, reset: bool) -> None:
        array = _as_matrix(X)
        header = X._meta if hasattr(X, "columns") else np.empty((0, array.shape[1]))
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        self._X, self.dtype = array.rechunk({1: -1}), swept_type(array.dtype)

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> DaskSweep:
        if device != "cpu":
            raise InputError(
                f'A Dask collection is swept on its workers\' CPUs, not on device="{device}". '
                "For a GPU, pass an array or a memory map."
            )
        rows = _with_lengths(kept_on_workers(self._X))
        # A frame's lengths are known now, so that labels can be sliced.
        self._X = da.Array(self._X.dask, self._X.name, rows.chunks, meta=self._X)
        return DaskSweep(rows, _checked_weights(sample_weight, rows.chunks[0]))

    def apply(
        self,
        work: Callable[..., NDArray[Any]],
        dtype: DTypeLike,
        *row_shape: int,
        n_jobs: int | None,
    ) -> da.Array:
        return self._X.map_blocks(
            partial(_apply_to_chunk, work),
            chunks=(self._X.chunks[0], *row_shape),
            drop_axis=[] if row_shape else 1,
            meta=np.empty((0, *row_shape), dtype),
        )


def _apply_to_chunk(
    work: Callable[..., NDArray[Any]], X: NDArray[Any], block_id: tuple[int, ...] = (0,)
) -> NDArray[Any]:
    try:
        return work(X, n_jobs=1)  # Dask's own threads fill the cores
    except InputError as error:
        raise InputError(f"In chunk {block_id[0]}: {error}") from None


def _as_matrix(X: Any) -> da.Array:
    if getattr(X, "ndim", None) != 2:
        raise InputError("X must be a Dask frame, or a Dask array of shape (rows, features).")
    if hasattr(X, "columns"):
        for name, kind in X.dtypes.items():
            if kind.kind not in "biuf":
                raise InputError(f'Column "{name}" of X holds {kind}. Drop it, or encode it.')
        X = X.astype(np.float32 if (X.dtypes == np.float32).all() else float).to_dask_array()
    if X.dtype.kind not in "biuf" or type(X._meta) not in (np.ndarray, np.memmap):
        held = f"{type(X._meta).__name__} of {X.dtype}"
        raise InputError(f"X's chunks must be NumPy arrays of real numbers, not {held}.")
    if not X.shape[1] >= 1:
        raise InputError(f"X has shape {X.shape}: it needs a known number of columns, 1 or more.")
    return X


def _with_lengths(array: da.Array) -> da.Array:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _checked_weights(sample_weight: Any, lengths: tuple[int, ...]) -> da.Array | None:
    """Weights, cut where the rows are."""
    if not hasattr(sample_weight, "dask"):
        weights = checks.checked_weights(sample_weight, sum(lengths))
        return None if weights is None else da.from_array(weights, (lengths,), name=False)
    lazy = sample_weight.astype(float)
    lazy = _with_lengths(kept_on_workers(lazy if isinstance(lazy, da.Array) else lazy.values))
    if lazy.shape != (sum(lengths),):
        raise InputError(f"sample_weight has shape {lazy.shape}, but X has {sum(lengths)} rows.")
    least, most = da.compute(lazy.min(), lazy.max())
    if not (least >= 0 and 0 < most < np.inf):
        raise InputError(
            "sample_weight must be finite, not negative and not all zero; "
            f"it runs from {least} to {most}."
        )
    return lazy.rechunk((lengths,))
