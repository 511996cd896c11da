"""The exchange on disk that gathers each meter's readings, in whatever order they came.

A spill holds one task's readings, sorted by a hash of the id: an index, the series, and an array
for each field of the records. A bucket is a range of hashes, and so one stretch of each array.
"""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, run_starts, stretches
from loadflock.meters.reading.records import RECORD, Batch, Channel, Records
from loadflock.tables.files import new_path
from loadflock.tables.parsing.cells import Codes, factorize
from loadflock.tables.table import quoted

MAX_ID_BYTES = 256
_HASH_BITS = 14
PARTITIONS = 1 << _HASH_BITS
_NUMBERS = {"multiplier": "f8", "channel": "i8", "revision": "i8", "source": "i4"}
_NO_VALUE = -(2**31)
_INDEX = np.dtype([("series", "i8"), ("records", "i8")])


@dataclass(frozen=True)
class Spill:
    path: Path
    arrays: dict[str, tuple[np.dtype[Any], int]]  # the type of each, and where it starts
    record_count: int

    def ids(self) -> pl.Series:
        """The distinct ids of its series."""
        (kind, start), (_, stop) = self.arrays["series"], self.arrays["time"]
        series = np.fromfile(self.path, kind, (stop - start) // kind.itemsize, offset=start)
        return pl.Series("id", series["id"]).cast(pl.String).unique()

    def read(self, first: int, last: int) -> dict[str, NDArray[Any]]:
        """The series and records of the partitions from `first` up to `last`."""
        with self.path.open("rb", buffering=0) as file:

            def items(name: str, start: int, stop: int) -> NDArray[Any]:
                kind, base = self.arrays[name]
                file.seek(base + start * kind.itemsize)
                return np.frombuffer(file.read((stop - start) * kind.itemsize), kind, stop - start)

            ends = items("index", first, last + 1)[[0, -1]]
            own = {name: items(name, *ends["records"]) for name in RECORD if name in self.arrays}
            return own | {"series": items("series", *ends["series"])}


def channel_key(channel: Channel) -> int:
    """The same on every machine."""
    text = repr(channel).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())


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
    columns = {name: own for name, own in records.items() if name in ("time", "value") or own.any()}
    columns["value"], sorting = _packed(records["value"]), _sorting(rank[owner])
    arrays = {"index": index, "series": series[order]}
    arrays |= {name: own.take(sorting) for name, own in columns.items()}
    places: dict[str, Any] = {}
    with (path := new_path(folder)).open("wb") as file:
        for name, array in arrays.items():
            places[name] = array.dtype, file.tell()
            file.write(array.view(np.uint8).data)
    return Spill(path, places, len(owner))


def _packed(values: Floats) -> NDArray[Any]:
    """As whole thousandths, in half the room, if that loses nothing."""
    with np.errstate(invalid="ignore", over="ignore"):
        packed = np.rint(values * 1000).astype(np.int32)
    differ = np.flatnonzero(packed / 1000 != values)
    is_exact = np.isnan(values[differ]).all() and not (values == _NO_VALUE / 1000).any()
    packed[differ] = _NO_VALUE
    return packed if is_exact else values


def _joined(batches: Sequence[Batch]) -> tuple[pl.DataFrame, Codes, Records]:
    frames = []
    for batch in batches:
        keys = pl.Series([channel_key(channel) for channel in batch.channels])
        series = batch.series.with_columns(channel=keys.gather(batch.series["channel"]))
        frames.append(series.select("id", "device", *_NUMBERS))
    if len(batches) == 1:
        return frames[0], batches[0].owner, batches[0].records
    firsts = np.cumsum([0, *map(len, frames[:-1])])
    owner = np.concatenate([b.owner + first for b, first in zip(batches, firsts, strict=True)])
    records = {name: np.concatenate([b.records[name] for b in batches]) for name in RECORD}
    return pl.concat(frames), owner, records


def _as_array(frame: pl.DataFrame, counts: Codes) -> tuple[NDArray[Any], NDArray[np.uint16]]:
    """The series with fields of fixed width, and the partition of each."""
    widths: dict[str, Any] = {n: frame[n].str.len_bytes().max() or 1 for n in ("id", "device")}
    for name in (name for name, width in widths.items() if width > MAX_ID_BYTES):
        longest = quoted(max(frame[name], key=len))
        raise InputError(Phrase("reading.long_id", id=longest, limit=MAX_ID_BYTES))
    texts = [(name, f"S{width}") for name, width in widths.items()]
    series = np.zeros(len(frame), [*texts, *_NUMBERS.items(), ("count", "i4")])
    series["id"] = ids = frame["id"].cast(pl.Binary).to_list()
    series["count"] = counts
    for name in _NUMBERS:
        series[name] = frame[name]
    if (frame["device"] != "").any():
        series["device"] = frame["device"].cast(pl.Binary).to_list()
    # A CRC is linear, and would deal out numbered ids unevenly without the multiplication.
    hashes = np.fromiter(map(zlib.crc32, ids), np.uint32, len(ids)) * np.uint32(2_654_435_761)
    return series, (hashes >> (32 - _HASH_BITS)).astype(np.uint16)


def _sorting(rank: NDArray[Any]) -> Codes:
    """A stable argsort. NumPy sorts 16-bit keys by radix, in linear time."""
    if np.count_nonzero(rank[1:] != rank[:-1]) < len(rank) // 8:
        starts = run_starts(rank)
        order = np.argsort(rank[starts], kind="stable")
        return stretches(starts[order], np.diff(starts, append=len(rank))[order])
    order = np.argsort(rank.astype(np.uint16, copy=False), kind="stable")
    if rank.itemsize > 2:
        order = order[np.argsort((rank >> 16).astype(np.uint16)[order], kind="stable")]
    return order


def read_bucket(
    spills: Sequence[Spill], channels: Sequence[Channel], first: int, last: int
) -> tuple[SeriesTable, Readings] | None:
    """Every reading of the meters in these partitions, by series and then time."""
    if not (found := [own for spill in spills if len((own := spill.read(first, last))["time"])]):
        return None
    names = "id", "device", "count", *_NUMBERS
    runs = {name: np.concatenate([own["series"][name] for own in found]) for name in names}
    table, series = _series_table(runs, channels)
    order, counts = np.argsort((series << 32) + runs["source"], kind="stable"), runs["count"]
    places = stretches((np.cumsum(counts) - counts)[order], counts[order])
    for own in (own for own in found if own["value"].dtype == np.int32):
        is_missing, own["value"] = own["value"] == _NO_VALUE, own["value"] / 1000
        own["value"][is_missing] = np.nan

    def field(name: str) -> NDArray[Any]:
        if not any(name in own for own in found):
            return np.zeros(len(places), RECORD[name])
        arrays = [own.get(name, np.zeros(len(own["time"]), RECORD[name])) for own in found]
        return np.concatenate(arrays).take(places)

    revision = np.repeat(runs["revision"][order], counts[order]) if runs["revision"].any() else None
    time, value, offset_minutes, marks = map(field, ("time", "value", "offset_minutes", "marks"))
    days = field("days").astype(np.int64) if any("days" in own for own in found) else None
    owner = np.repeat(series[order], counts[order])
    fields = (time.astype(np.int64), value, offset_minutes, marks, revision, days)
    return table, Readings(len(table), owner, *fields).in_order()


def _series_table(
    runs: dict[str, NDArray[Any]], channels: Sequence[Channel]
) -> tuple[SeriesTable, Codes]:
    """The distinct series, in an order that depends on nothing but them, and each run's."""
    meter, ids = _ranked(runs["id"])
    device, devices = _ranked(runs["device"])
    keys = np.array([channel_key(channel) for channel in channels])
    by_key = np.argsort(keys)
    channel = by_key[np.searchsorted(keys[by_key], runs["channel"])]
    ratios, ratio = np.unique(runs["multiplier"], return_inverse=True)
    sizes = len(ids), len(channels), len(devices), len(ratios)
    combinations = np.ravel_multi_index((meter, channel, device, ratio), sizes)
    distinct, series = np.unique(combinations, return_inverse=True)
    meter, channel, device, ratio = np.unravel_index(distinct, sizes)
    named = np.where(devices[device] == "", 0, device + 1)
    source = np.full(len(meter), runs["source"].max())
    np.minimum.at(source, series, runs["source"])
    return SeriesTable(
        ids, channels, meter, channel, named, ratios[ratio], source, devices[device]
    ), series


def _ranked(texts: NDArray[np.bytes_]) -> tuple[Codes, NDArray[np.object_]]:
    """Each text's place among the distinct texts, and those in order."""
    codes, distinct = factorize(pl.Series(texts).cast(pl.String))
    order = distinct.arg_sort().to_numpy()
    return np.argsort(order)[codes], distinct.gather(order).to_numpy()
