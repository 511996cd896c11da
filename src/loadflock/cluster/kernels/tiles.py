"""Rows as tiles, (groups, features, lanes), so that vector lanes run across rows.

A kernel makes the tiles of one block at a time, in cache, from rows in any memory order. Rows that
will be swept many times are tiled once instead.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from loadflock.arrays import Floats
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.vector import CACHE_LINE_BYTES, VECTOR_BYTES, Array, Code, Value

# A block is long enough to repay the sums across lanes, and short enough for the second cache.
_BLOCK_VECTORS, _FEWEST_BLOCK_GROUPS, _MOST_BLOCK_GROUPS = 4096, 4, 32
_PREFETCH_BYTES = 8192


class Matrix(NamedTuple):
    """Rows in any memory order, as one type for the compiler. It must not outlive its array."""

    first: Any  # a view of the first value
    n_rows: Any
    n_features: Any
    row_bytes: Any
    column_bytes: Any
    has_gaps: Any  # True or None, which compile apart: whether NaN stands for a missing value

    @classmethod
    def of(cls, X: NDArray[Any], has_gaps: bool = False) -> "Matrix":
        first, (n_rows, n_features), (row_bytes, column_bytes) = X[0, :1], X.shape, X.strides
        first.flags.writeable = False
        return cls(first, n_rows, n_features, row_bytes, column_bytes, has_gaps or None)


class Tiles(NamedTuple):
    """`(source - origin) * scale`, with weights. In a kernel the fields are symbols."""

    source: Matrix
    stored: Any  # the tiles; or, where blocks are made as needed, none of the same type
    weights: Any  # from `tile_weights`
    origin: Any
    scale: Any
    weight_unit: Any


def empty_tiles(n_rows: int, n_features: int, dtype: DTypeLike) -> NDArray[Any]:
    """Allocate tiles that start on a cache line: a vector that straddles two loads slowly."""
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    n_groups = -(-n_rows // lanes)
    size = n_groups * n_features * VECTOR_BYTES
    raw = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(n_groups, n_features, lanes)


def tile_weights(weights: Floats | None, n_rows: int, dtype: DTypeLike, unit: float) -> Any:
    """Return `weights / unit` as (groups, lanes), with zeros for the padding.

    They cover the last groups, and earlier ones share the first, so no weights cost no memory.
    """
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    n_groups = -(-n_rows // lanes)
    stored = np.zeros((min(2, n_groups) if weights is None else n_groups, lanes), dtype)
    real = stored.reshape(-1)[: stored.size - (n_groups * lanes - n_rows)]
    np.divide(1 if weights is None else weights, unit, out=real)
    return stored


class Block(NamedTuple):
    """Some consecutive groups of rows."""

    first_group: Value
    rows: Array
    ahead: Value  # the address of the memory to fetch while they are worked on


class Blocks:
    """Cuts rows into blocks for a kernel that keeps `width` more vectors for each group."""

    def __init__(self, code: Code, source: Matrix, dtype: DTypeLike, width: Any) -> None:
        self._code, self._source, self._dtype = code, source, dtype
        fitting = _BLOCK_VECTORS // (source.n_features + width)
        self.size = fitting.maximum(_FEWEST_BLOCK_GROUPS).minimum(_MOST_BLOCK_GROUPS)
        self._made = code.vectors(dtype, self.size, source.n_features)
        self.lanes = self._made.lanes
        self.n_groups = (source.n_rows + (self.lanes - 1)) // self.lanes

    def scratch(self, *shape: Any) -> Array:
        """Allocate vectors of the given shape for each group of a block."""
        return self._code.vectors(self._dtype, self.size, *shape)

    def in_stripe(
        self, stripe: Value, n_stripes: Value, tiles: Tiles | None = None
    ) -> Iterator[Block]:
        """Yield a stripe's blocks: in the units of `tiles` if it is given, and else as they are."""
        code, made = self._code, self._made
        first, stop = (self.n_groups * edge // n_stripes for edge in (stripe, stripe + 1))
        for start, count in code.spans(first, stop, self.size):
            address = made.address
            ahead = (
                self._source.first.address + (start + count) * self.lanes * self._source.row_bytes
            )
            if tiles is None:
                transpose(code, self._source, start, made.part(0, count))
            else:
                is_made = tiles.stored.shape[0].equals(0)
                with code.when(is_made):
                    transpose(code, self._source, start, made.part(0, count), tiles)
                address = address.where(is_made, tiles.stored.address_of(start))
                ahead = ahead.where(is_made, address + _PREFETCH_BYTES)
            yield Block(start, Array(address, self._dtype, [count, *made.shape[1:]]), ahead)

    def weights_of(self, block: Block, weights: Array, group: Value) -> Value:
        """One group's vector from the result of `tile_weights`."""
        return weights[(block.first_group + group + weights.shape[0] - self.n_groups).maximum(0)]


def transpose(
    code: Code, source: Matrix, first_group: Value, out: Array, units: Tiles | None = None
) -> None:
    """Fill `out` with the groups from `first_group` on. The last row pads the last group."""
    dtype, half = source.first.dtype, out.lanes // 2

    def put(group: Value, feature: Value, lane: Value, values: Value) -> None:
        if dtype.itemsize < out.dtype.itemsize:
            values = values.astype(out.dtype)
        if units is not None:
            values = (values - units.origin[feature]) * units.scale
        code.store(out.address_of(group, feature, lane), values.astype(out.dtype))

    # A way of loading is named by how many features it takes at once; -1 takes a run of rows.
    way, has_runs = code.number(0), source.column_bytes.equals(dtype.itemsize)
    for width in (2, 4):
        way = way.like(width).where(has_runs & (source.n_features > width - 1), way)
    way = way.like(-1).where(source.row_bytes.equals(dtype.itemsize), way)
    for step in code.range(out.shape[0] * 2):
        first_row = first_group * out.lanes + step * half
        is_whole = first_row + (half - 1) < source.n_rows
        for width in code.cases(way.where(is_whole, 0), (4, 2, -1)):
            for feature, lane, values in _load_columns(code, source, first_row, half, width):
                put(step >> 1, feature, (step & 1) * half + lane, values)


def _load_columns(
    code: Code, source: Matrix, first_row: Value, count: int, width: int | None
) -> Iterator[tuple[Value, Any, Value]]:
    """Emit loops over `count` rows. Yields a feature, a row's offset, and values from there on."""
    dtype, (n_rows, n_features, row_bytes, column_bytes) = source.first.dtype, source[1:-1]
    start = source.first.address + first_row * row_bytes
    if width is None:
        for offset in code.range(code.number(count)):
            row_start = start + offset.minimum(n_rows - 1 - first_row) * row_bytes
            for feature in code.range(n_features):
                yield feature, offset, code.load(row_start + feature * column_bytes, dtype, 1)
    elif width == -1:
        for feature in code.range(n_features):
            yield feature, 0, code.load(start + feature * column_bytes, dtype, count)
    else:
        for batch in code.range((n_features + (width - 1)) // width):
            feature = (batch * width).minimum(n_features - width)  # the last may overlap
            address = start + feature * dtype.itemsize
            runs = [code.load(address + row_bytes * row, dtype, width) for row in range(count)]
            for place, values in enumerate(_columns_of(runs)):
                yield feature + place, 0, values


def _columns_of(runs: list[Value]) -> list[Value]:
    """Transpose short runs of values, one from each row, into a vector for each feature."""
    n_columns, packed = runs[0].lanes, runs
    while len(packed) > n_columns:
        pairs = zip(packed[::2], packed[1::2], strict=True)
        packed = [low.pick(range(2 * low.lanes), high) for low, high in pairs]
    # Each round deals the even lanes to one half of the vectors, and the odd lanes to the other.
    for _ in range(n_columns.bit_length() - 1):
        pairs = zip(packed[::2] * 2, packed[1::2] * 2, strict=True)
        packed = [
            low.pick(range(2 * index // n_columns, 2 * low.lanes, 2), high)
            for index, (low, high) in enumerate(pairs)
        ]
    return packed


def untranspose(code: Code, tiles: Array, first_row: Value, out: Array) -> None:
    """Write `tiles`, less any padding, into the matrix `out` from `first_row` on."""
    count = (tiles.shape[0] * tiles.lanes).minimum(out.shape[0] - first_row)
    shift = tiles.lanes.bit_length() - 1
    for row in code.range(count):
        for column in code.range(out.shape[1]):
            out[first_row + row, column] = tiles[row >> shift, column, row & (tiles.lanes - 1)]


def write_rows(code: Code, per_row: Array, first_row: Value, out: Array) -> None:
    """Write a value for each row, less any padding, into `out` from `first_row` on."""
    lanes = per_row.lanes
    count = (per_row.shape[0] * lanes).minimum(out.shape[0] - first_row).maximum(0)
    n_whole = count // lanes
    for group in code.range(n_whole):
        code.store(out.address_of(first_row + group * lanes), per_row[group].astype(out.dtype))
    for lane in code.range(count - n_whole * lanes):
        out[first_row + n_whole * lanes + lane] = per_row[n_whole, lane]


@kernel
def store_tiles(code: Code, tiles: Tiles, first: Value, stop: Value) -> None:
    """Fill groups `first` to `stop` of `tiles.stored`."""
    transpose(code, tiles.source, first, tiles.stored.part(first, stop - first), tiles)
