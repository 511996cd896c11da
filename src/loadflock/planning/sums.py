"""Sums by group over a day table's buckets, for any number of groups in one pass."""

import math
import tempfile
import weakref
from threading import Lock

import numpy as np

from loadflock.arrays import Floats, Indices

_MAX_BYTES_IN_MEMORY = 200_000_000
_BYTES_AT_ONCE = 25_000_000


class _RowsOnDisk:
    """An array in a nameless temporary file, read and written a row at a time.

    A memory map would do, but that all its pages count towards the process's memory.
    """

    def __init__(self, n_rows: int, *shape: int) -> None:
        self._shape, self._row_bytes, self._lock = shape, 8 * math.prod(shape), Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.truncate(n_rows * self._row_bytes)
        weakref.finalize(self, self._file.close)

    def __getitem__(self, row: int) -> Floats:
        values = np.empty(self._shape)
        with self._lock:
            self._file.seek(row * self._row_bytes)
            self._file.readinto(values.data)
        return values

    def __setitem__(self, row: int, values: Floats) -> None:
        with self._lock:
            self._file.seek(row * self._row_bytes)
            self._file.write(values.data)


class GroupSums:
    """An array of one shape for each group, all zero at first.

    A group's meters may lie in every bucket, so no sum is complete before the last one. Sums that
    would outgrow a fixed amount of memory wait on disk.
    """

    def __init__(self, n_groups: int, *shape: int) -> None:
        self.n_groups, self._bytes_each = n_groups, 8 * math.prod(shape)
        fits = n_groups * self._bytes_each <= _MAX_BYTES_IN_MEMORY
        self._sums = np.zeros((n_groups, *shape)) if fits else _RowsOnDisk(n_groups, *shape)

    def add(self, groups: Indices, parts: Floats) -> None:
        """Add each of `parts` to its group's sum."""
        for group, part in zip(groups.tolist(), parts, strict=True):
            self._sums[group] += part

    def of(self, groups: Indices) -> Floats:
        """Return the sums of some groups."""
        return np.stack([self._sums[group] for group in groups.tolist()])

    def batches(self) -> list[Indices]:
        """Split the groups into runs that are small enough to work on."""
        size = max(1, _BYTES_AT_ONCE // self._bytes_each)
        return np.split(np.arange(self.n_groups), range(size, self.n_groups, size))
