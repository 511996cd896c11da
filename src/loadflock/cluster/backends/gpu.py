"""Rows on an NVIDIA card, held by CuPy and swept by one fused kernel."""

import math
import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.cluster.backends.chunked import ChunkedSweep
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import Totals
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

# Shares of the card's free memory. A chunk is held three times while it is tiled.
_RESIDENT_SHARE, _CHUNK_SHARE, _SCRATCH_SHARE = 0.7, 0.04, 0.1
_MOST_CHUNK_BYTES = 2**28
# Enough blocks to fill the largest cards, in rounds that leave few of their processors idle.
_MOST_STRIPES = 4096
_TINY = {4: 1e-32, 8: 1e-280}  # by item size: a row lying on a centre gives 1, not 0 / 0


def load_cupy() -> Any:
    """CuPy, once it is certain that there is a card to use."""
    try:
        import cupy
    except ImportError as error:
        raise InputError(
            'device "cuda" needs an NVIDIA GPU and CuPy, which did not import. Install it with: '
            'pip install "loadflock[gpu]". Or use device "cpu".'
        ) from error
    if not cupy.is_available():
        raise InputError(
            'device "cuda" found no usable NVIDIA GPU. Check that nvidia-smi lists one, with a '
            'driver no older than the CUDA that CuPy was built for. Or use device "cpu".'
        )
    return cupy


def _free_bytes(cupy: Any) -> int:
    return cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()


class GpuSweep:
    """The rows that fit on the card are uploaded once. Any others are uploaded in each pass."""

    def __init__(self, X: NDArray[Any], weights: Floats | None, threads: Threads) -> None:
        self._cupy = cupy = load_cupy()
        host = ChunkedSweep(X, weights, threads)
        self.n_rows, self.box, self.map_chunks = host.n_rows, host.box, host.map_chunks
        self._X, self._weights, self._dtype = X, weights, self.box.precision(X.dtype)
        self._origin = self.box.middle.astype(self._dtype)
        self._scale = 2.0 ** -math.frexp(self.box.reach)[1]  # exact, and keeps squares in range
        self._weight_unit = 1.0 if weights is None else float(weights.max()) or 1.0
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
            self._module = import_module("loadflock.cluster.backends.gpu_kernel")
            self._kernel = self._module.kernel_for(self._dtype.type)
        self._share_out(_free_bytes(cupy))

    def _share_out(self, free_bytes: int) -> None:
        lanes = self._module.LANES
        tile_bytes = lanes * (self._X.shape[1] + 1) * self._dtype.itemsize
        chunk_bytes = min(int(_CHUNK_SHARE * free_bytes), _MOST_CHUNK_BYTES)
        self._n_tiles, self._chunk_tiles = -(-self.n_rows // lanes), chunk_bytes // tile_bytes or 1
        self._scratch_bytes = int(_SCRATCH_SHARE * free_bytes)
        self._resident = self._upload(0, int(_RESIDENT_SHARE * free_bytes) // tile_bytes)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        n_clusters, n_features = centre_sets.shape[1:]
        centres = (centre_sets - self._origin) * self._scale
        sums, costs = (part * self._weight_unit for part in self._add_up(centres, params))
        weight_sum = sums[:, :n_clusters, n_features].copy()
        weighted_residual = sums[:, :n_clusters, :n_features] - weight_sum[:, :, None] * centres
        return Totals(costs / self._scale**2, weight_sum, weighted_residual / self._scale)

    def _add_up(self, centres: Floats, params: MembershipParams) -> tuple[Floats, Floats]:
        """Each set's sums and J, in the tiles' units. All sets share one launch."""
        cupy, batch, lanes = self._cupy, self._module.BATCH, self._module.LANES
        n_sets, n_clusters, n_features = centres.shape
        padded = np.pad(centres, [(0, 0), (0, -n_clusters % batch), (0, 0)])
        n_padded = padded.shape[1]
        stripe_bytes = 8 * n_sets * (n_padded + 1) * (n_features + 1 + lanes)
        n_stripes = max(1, min(self._n_tiles, _MOST_STRIPES, self._scratch_bytes // stripe_bytes))
        tables = cupy.empty((n_stripes * n_sets, n_padded, lanes), self._dtype)
        sums = cupy.zeros((n_stripes * n_sets, n_padded, n_features + 1), np.float64)
        costs = cupy.zeros((n_stripes * n_sets, lanes), np.float64)
        given = self._send(padded), np.int32(n_clusters), self._send(self._numbers(params))
        grid, block = (n_sets, n_stripes, 1), (self._module.SLAB, batch, 1)
        for tiles in self._all_tiles():
            self._kernel(grid, block, (tiles, *given, tables, sums, costs))
        return (
            cupy.asnumpy(sums.reshape(n_stripes, n_sets, n_padded, -1).sum(axis=0)),
            cupy.asnumpy(costs.reshape(n_stripes, n_sets, lanes).sum(axis=0)).sum(axis=1),
        )

    def _numbers(self, params: MembershipParams) -> Floats:
        noise, tau = params.noise_cost * self._scale**2, params.temperature * self._scale**2
        return np.array([params.m, 1 / (params.m - 1), noise, tau, _TINY[self._dtype.itemsize]])

    def _all_tiles(self) -> Iterator[Any]:
        if len(self._resident):
            yield self._resident
        for first in range(len(self._resident), self._n_tiles, self._chunk_tiles):
            yield self._upload(first, first + self._chunk_tiles)

    def _upload(self, first: int, stop: int) -> Any:
        """Tiles, (tiles, features + 1, lanes): centred, scaled rows and then their weights."""
        lanes, n_tiles = self._module.LANES, min(stop, self._n_tiles) - first
        tiles = self._cupy.empty((n_tiles, self._X.shape[1] + 1, lanes), self._dtype)
        for start in range(0, n_tiles, self._chunk_tiles):
            chunk = tiles[start : start + self._chunk_tiles]
            rows = self._padded_rows((first + start) * lanes, len(chunk) * lanes)
            chunk[...] = rows.reshape(len(chunk), lanes, -1).transpose(0, 2, 1)
        return tiles

    def _padded_rows(self, first: int, n_rows: int) -> Any:
        """Padding has no weight."""
        span = slice(first, first + n_rows)
        values, weights = self._send(self._X[span]), self._weights
        values -= self._send(self._origin)
        values *= self._scale
        rows = self._cupy.zeros((n_rows, values.shape[1] + 1), self._dtype)
        rows[: len(values), :-1] = values
        shares = 1 if weights is None else self._send(weights[span] / self._weight_unit)
        rows[: len(values), -1] = shares
        return rows

    def _send(self, array: NDArray[Any]) -> Any:
        return self._cupy.asarray(np.ascontiguousarray(array, self._dtype), blocking=True)
