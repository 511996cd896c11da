"""The fused pass on the card, with the formulas of `kernels.stages`. CuPy turns it into CUDA.

A block of threads takes one set of centres through a stripe of tiles. While it measures and
weighs, a thread is a row. While it adds up, a thread is a feature. No sum is atomic, so a pass
gives the same bits every time. Distances come from differences, because expanding the square
loses tight clusters in float32.

In CuPy's Python a variable keeps the type of its first value, signed and unsigned numbers do not
mix, and there are no local arrays: `a, b, c, d` are the running sums of a batch of centres.
"""

from functools import cache
from typing import Any

import cupy
from cupyx import jit

# Centres and features are taken a batch and a slab at a time, so that one kernel fits any shape.
BATCH, SLAB = 4, 32
LANES = BATCH * SLAB
_PITCH = LANES + 1  # puts a row's features in different banks of shared memory


@jit.rawkernel(device=True)
def _place() -> tuple[int, int]:
    """This block's number, and this thread's row within a tile."""
    block = jit.blockIdx.y * jit.gridDim.x + jit.blockIdx.x
    return cupy.int32(block), cupy.int32(jit.threadIdx.y * SLAB + jit.threadIdx.x)


@jit.rawkernel(device=True)
def _measure(tiles: Any, tile: int, centres: Any, tables: Any, staged: Any, zero: float) -> None:
    """Fill this block's table with squared distances."""
    block, lane = _place()
    n_features = cupy.int32(centres.shape[2])
    for first in range(0, centres.shape[1], BATCH):
        a, b, c, d = zero, zero, zero, zero
        for start in range(0, n_features, SLAB):
            feature = min(start + cupy.int32(jit.threadIdx.x), n_features - 1)
            own = centres[jit.blockIdx.x, first + jit.threadIdx.y, feature]
            jit.syncthreads()
            staged[jit.threadIdx.x * BATCH + jit.threadIdx.y] = own
            jit.syncthreads()
            for step in range(min(SLAB, n_features - start)):
                value, at = tiles[tile, start + step, lane], step * BATCH
                a += cupy.square(value - staged[at])
                b += cupy.square(value - staged[at + 1])
                c += cupy.square(value - staged[at + 2])
                d += cupy.square(value - staged[at + 3])
        tables[block, first, lane], tables[block, first + 1, lane] = a, b
        tables[block, first + 2, lane], tables[block, first + 3, lane] = c, d


@jit.rawkernel(device=True)
def _fuzzy_terms(
    tables: Any, n_clusters: int, least: float, m: float, power: float, noise: float, tiny: float
) -> tuple[float, float]:
    """Turn a row's distances into terms. Returns the factor that makes them u^m, and its J."""
    block, lane = _place()
    ratio = (least + tiny) / (noise + tiny)
    total = ratio if power == 1 else ratio**power
    for centre in range(n_clusters):
        ratio = (least + tiny) / (tables[block, centre, lane] + tiny)
        term = ratio if power == 1 else ratio**power
        tables[block, centre, lane] = term * ratio
        total += term
    factor = 1 / (total * total) if power == 1 else total**-m
    return factor, factor * least * total


@jit.rawkernel(device=True)
def _entropy_terms(
    tables: Any, n_clusters: int, least: float, tau: float, noise: float
) -> tuple[float, float]:
    """The same for the entropy form."""
    block, lane = _place()
    total = cupy.exp((least - noise) / tau)
    for centre in range(n_clusters):
        term = cupy.exp((least - tables[block, centre, lane]) / tau)
        tables[block, centre, lane] = term
        total += term
    return 1 / total, least - tau * cupy.log(total)


@jit.rawkernel(device=True)
def _multiply(shares: Any, values: Any, parts: Any, is_needed: bool, zero: float) -> float:
    """This thread's cell of a (BATCH, SLAB) product. Each of BATCH warps sums SLAB of the rows."""
    feature, warp = cupy.int32(jit.threadIdx.x), cupy.int32(jit.threadIdx.y)
    a, b, c, d = zero, zero, zero, zero
    jit.syncthreads()
    if is_needed:
        for step in range(SLAB):
            row = warp * SLAB + step
            value, at = values[feature * _PITCH + row], row * BATCH
            a += value * shares[at]
            b += value * shares[at + 1]
            c += value * shares[at + 2]
            d += value * shares[at + 3]
    own, cell = warp * LANES + feature, warp * SLAB + feature
    parts[own], parts[own + SLAB], parts[own + 2 * SLAB], parts[own + 3 * SLAB] = a, b, c, d
    jit.syncthreads()
    return parts[cell] + parts[cell + LANES] + parts[cell + 2 * LANES] + parts[cell + 3 * LANES]


@jit.rawkernel(device=True)
def _add_sums(
    tiles: Any,
    tile: int,
    tables: Any,
    factor: float,
    sums: Any,
    shares: Any,
    values: Any,
    parts: Any,
) -> None:
    """sums += w u^m x, where the column after the features counts as 1 and so sums w u^m."""
    block, lane = _place()
    n_columns = cupy.int32(sums.shape[2])
    for start in range(0, n_columns, SLAB):
        for step in range(min(SLAB, n_columns - start)):
            is_feature = start + step < n_columns - 1
            values[step * _PITCH + lane] = tiles[tile, start + step, lane] if is_feature else 1
        column = start + cupy.int32(jit.threadIdx.x)
        for first in range(0, sums.shape[1], BATCH):
            for place in range(BATCH):
                shares[lane * BATCH + place] = factor * tables[block, first + place, lane]
            total = _multiply(shares, values, parts, column < n_columns, factor * 0)
            if column < n_columns:
                sums[block, first + jit.threadIdx.y, column] += total


@cache
def kernel_for(real: Any) -> Any:
    """The kernel for rows of one type. Its grid is (sets, stripes) and its blocks (SLAB, BATCH).

    It adds `tiles`, (tiles, features + 1, LANES) with the weights last, to `sums`, (blocks, k,
    features + 1), and `costs`, (blocks, LANES). `tables`, (blocks, k, LANES), is scratch. In these
    and in `centres`, k is padded to whole batches. `params` is m, 1 / (m - 1), the noise cost, the
    temperature and a tiny number.
    """

    @jit.rawkernel()
    def add_totals(
        tiles: Any, centres: Any, n_clusters: int, params: Any, tables: Any, sums: Any, costs: Any
    ) -> None:
        staged = jit.shared_memory(real, LANES, alignment=16)
        shares = jit.shared_memory(real, LANES * BATCH, alignment=16)
        values = jit.shared_memory(real, SLAB * _PITCH)
        parts = jit.shared_memory(real, BATCH * LANES)
        block, lane = _place()
        m, power, noise, tau, tiny = params[0], params[1], params[2], params[3], params[4]
        cost = costs[block, lane]
        for tile in range(jit.blockIdx.y, tiles.shape[0], jit.gridDim.y):
            _measure(tiles, tile, centres, tables, staged, real(0))
            least, weight = noise, tiles[tile, tiles.shape[1] - 1, lane]
            for centre in range(n_clusters):
                least = min(least, tables[block, centre, lane])
            if tau > 0:
                factor, share = _entropy_terms(tables, n_clusters, least, tau, noise)
            else:
                factor, share = _fuzzy_terms(tables, n_clusters, least, m, power, noise, tiny)
            cost += weight * share
            _add_sums(tiles, tile, tables, weight * factor, sums, shares, values, parts)
        costs[block, lane] = cost

    return add_totals
