"""The exchange on disk that gathers each meter's readings, in whatever order they came.

A spill file holds one task's readings, sorted by a hash of the id: an index, the series, and
the records. A bucket is a range of hashes, and so one stretch of each file.
"""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.days import Days
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, stretches
from loadflock.meters.reading.records import RECORD, Batch, Channel
from loadflock.tables.files import new_path
from loadflock.tables.parsing.cells import Codes, factorize
from loadflock.tables.table import quoted

MAX_ID_BYTES = 256
_HASH_BITS = 14
PARTITIONS = 1 << _HASH_BITS
_INDEX = np.dtype([("series", "i8"), ("records", "i8")])


@dataclass(frozen=True)
class Spill:
    path: Path
    series_type: np.dtype[Any]
    series_count: int
    record_count: int

    def read(self, first: int, last: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The series and records of the partitions from `first` up to `last`."""
        with self.path.open("rb", buffering=0) as file:

            def items(kind: np.dtype[Any], base: int, start: int, stop: int) -> NDArray[Any]:
                found = np.empty(stop - start, kind)
                file.seek(base + start * kind.itemsize)
                if file.readinto(found.view(np.uint8).data) != found.nbytes:
                    raise OSError(f"The work file {self.path} is shorter than it was written")
                return found

            low, high = items(_INDEX, 0, first, last + 1)[[0, -1]].tolist()
            base = (PARTITIONS + 1) * _INDEX.itemsize
            series = items(self.series_type, base, low[0], high[0])
            base += self.series_count * self.series_type.itemsize
            return series, items(RECORD, base, low[1], high[1])


def channel_key(channel: Channel) -> int:
    """The same on every machine."""
    return int.from_bytes(
        hashlib.blake2b(repr(channel).encode(errors="replace"), digest_size=7).digest()
    )


def write_spill(batches: Sequence[Batch], folder: Path) -> Spill:
    """Each call makes a file of its own, so a task that runs twice spoils nothing."""
    frame, owner, records = _joined(batches)
    counts = np.bincount(owner, minlength=len(frame))
    used = np.flatnonzero(counts)
    series, partition = _as_array(frame[used], counts[used])
    order = np.argsort(partition, kind="stable")
    rank = np.zeros(len(frame), np.uint16 if len(frame) <= 1 << 16 else np.uint32)
    rank[used[order]] = np.arange(len(used))
    index = np.empty(PARTITIONS + 1, _INDEX)
    index["series"] = np.r_[0, np.cumsum(np.bincount(partition, minlength=PARTITIONS))]
    index["records"] = np.r_[0, np.cumsum(series["count"][order])][index["series"]]
    path = new_path(folder)
    with path.open("wb") as file:
        for array in (index, series[order], records.take(_sorting(rank[owner]))):
            file.write(array.view(np.uint8).data)
    return Spill(path, series.dtype, len(series), len(records))


def _joined(batches: Sequence[Batch]) -> tuple[pl.DataFrame, Codes, NDArray[Any]]:
    frames = [
        batch.series.with_columns(
            channel=pl.Series(list(map(channel_key, batch.channels))).gather(
                batch.series["channel"]
            )
        ).select("id", "device", "multiplier", "channel")
        for batch in batches
    ]
    if len(batches) == 1:
        return frames[0], batches[0].owner, batches[0].records
    firsts = np.cumsum([0, *map(len, frames[:-1])])
    owner = np.concatenate([b.owner + first for b, first in zip(batches, firsts, strict=True)])
    return (
        pl.concat(frames),
        owner,
        np.concatenate([b.records.view("V16") for b in batches]).view(RECORD),
    )


def _as_array(frame: pl.DataFrame, counts: Codes) -> tuple[NDArray[Any], NDArray[np.uint16]]:
    """The series with fields of fixed width, and the partition of each."""
    widths = {name: frame[name].str.len_bytes() for name in ("id", "device")}
    for name, lengths in widths.items():
        if (lengths > MAX_ID_BYTES).any():
            longest = quoted(frame[name][lengths.arg_max() or 0])
            raise InputError(f"The id {longest} is longer than the limit of {MAX_ID_BYTES} bytes.")
    texts = [(name, f"S{max(1, lengths.max() or 0)}") for name, lengths in widths.items()]  # type: ignore[str-bytes-safe]
    series = np.zeros(
        len(frame), [*texts, ("multiplier", "f8"), ("channel", "i8"), ("count", "i8")]
    )
    ids = frame["id"].cast(pl.Binary).to_list()
    series["id"], series["count"] = ids, counts
    series["multiplier"], series["channel"] = frame["multiplier"], frame["channel"]
    if widths["device"].max():
        series["device"] = frame["device"].cast(pl.Binary).to_list()
    # A CRC is linear, and would deal out numbered ids unevenly without the multiplication.
    hashes = np.fromiter(map(zlib.crc32, ids), np.uint32, len(ids)) * np.uint32(2_654_435_761)
    return series, (hashes >> (32 - _HASH_BITS)).astype(np.uint16)


def _sorting(rank: NDArray[Any]) -> Codes:
    """A stable argsort. NumPy sorts 16-bit keys by radix, in linear time."""
    changes = np.flatnonzero(rank[1:] != rank[:-1]) + 1
    if len(changes) < len(rank) // 8:
        starts = np.r_[0, changes]
        order = np.argsort(rank[starts], kind="stable")
        return stretches(starts[order], np.diff(starts, append=len(rank))[order])
    order = np.argsort(rank.astype(np.uint16, copy=False), kind="stable")
    if rank.itemsize > 2:
        order = order[
            np.argsort(
                (rank >> 16).astype(np.uint8 if rank.max() < 1 << 24 else np.uint16)[order],
                kind="stable",
            )
        ]
    return order


def read_bucket(
    spills: Sequence[Spill], channels: Sequence[Channel], first: int, last: int
) -> tuple[SeriesTable, Readings] | None:
    """Every reading of the meters in these partitions, by series and then time."""
    stretches_read = [found for spill in spills if len((found := spill.read(first, last))[0])]
    if not stretches_read:
        return None
    runs = {
        name: np.concatenate([series[name] for series, _ in stretches_read])
        for name in ("id", "device", "multiplier", "channel", "count")
    }
    records = np.concatenate([records.view("V16") for _, records in stretches_read]).view(RECORD)
    del stretches_read
    table, series = _series_table(runs, channels)
    order, counts = np.argsort(series, kind="stable"), runs["count"]
    records = records.take(stretches((np.cumsum(counts) - counts)[order], counts[order]))
    return table, Readings.sorted(np.repeat(series[order], counts[order]), records, len(table))


def _series_table(
    runs: dict[str, NDArray[Any]], channels: Sequence[Channel]
) -> tuple[SeriesTable, Codes]:
    """The distinct series, in an order that depends on nothing but them, and each run's."""
    meter, ids = _ranked(runs["id"])
    device, devices = _ranked(runs["device"])
    keys = np.array([channel_key(channel) for channel in channels])
    by_key = np.argsort(keys)
    channel = by_key[np.searchsorted(keys[by_key], runs["channel"])]
    multipliers, multiplier = np.unique(runs["multiplier"], return_inverse=True)
    sizes = len(ids), len(channels), len(devices), len(multipliers)
    distinct, series = np.unique(
        np.ravel_multi_index((meter, channel, device, multiplier), sizes), return_inverse=True
    )
    meter, channel, device, multiplier = np.unravel_index(distinct, sizes)
    named_device = np.where(devices[device] == "", 0, device + 1)
    return SeriesTable(ids, channels, meter, channel, named_device, multipliers[multiplier]), series


def _ranked(texts: NDArray[np.bytes_]) -> tuple[Codes, NDArray[np.object_]]:
    """Each text's place among the distinct texts, and those in order."""
    codes, distinct = factorize(pl.Series(texts).cast(pl.String))
    order = distinct.arg_sort().to_numpy()
    return np.argsort(order)[codes], distinct.gather(order).to_numpy()


_ARRAYS = [field.name for field in fields(Days)]


def stored(days: Days, folder: Path | None) -> Callable[[], Days]:
    if folder is None:
        return partial(replace, days)
    path = new_path(folder)
    with path.open("wb") as file:
        for name in _ARRAYS:
            array = getattr(days, name)
            np.save(
                file,
                np.empty(0) if array is None else array.astype(str) if name == "ids" else array,
            )
    return partial(_loaded, path)


def _loaded(path: Path) -> Days:
    with path.open("rb") as file:
        arrays = {name: np.load(file) for name in _ARRAYS}
    arrays["ids"] = arrays["ids"].astype(object)
    days = Days(**arrays)
    return days if arrays["export_kwh"].size else replace(days, export_kwh=None)


def with_export(load: Callable[[], Days]) -> Days:
    """Where some meters export, every bucket has the array."""
    days = load()
    return replace(days, export_kwh=np.zeros_like(days.import_kwh))
