"""Readings that mean something only beside their neighbours: registers, and bills with one date.

A store keeps them as they were written. Each import reads the nearest again with its own, so that
the use between two files is counted, and a glitch or a missing bill at the join is seen for one.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from loadflock.meters.reading.assemble.shuffle import Spill, write_spill
from loadflock.meters.reading.records import RECORD, Batch, Channel, Mark, series_frame
from loadflock.meters.store.manifest import Entry
from loadflock.meters.store.shards import Shard, month_of

# So many days with readings, or so many bills, are taken from each side.
_DAYS, _BILLS = 10, 4
_MONTHS_SEARCHED = 4
_KIND = ("flow", "unit", "part", "rate", "seconds", "zoned", "is_gain")


def neighbours(
    channels: Collection[Channel],
    dates: tuple[date, date],
    folder: Path,
    task: tuple[Shard, Sequence[str]],
) -> Spill | None:
    """Spill the stored readings of some homes from within and around `dates`, marked as EARLIER."""
    (shard, ids), (first, last) = task, map(month_of, dates)
    entries = shard.of("registers")
    frames = [shard.folder.read(entry) for entry in entries if first <= entry.month <= last]
    frames += _outwards(shard, [entry for entry in entries if entry.month < first][::-1], ids)
    frames += _outwards(shard, [entry for entry in entries if entry.month > last], ids)
    rows = pl.concat(frames).filter(pl.col("id").is_in(ids))
    known = sorted(channels)
    places = {text: _place_among(text, known) for text in rows["channel"].unique()}
    rows = rows.with_columns(pl.col("channel").replace_strict(places, return_dtype=pl.Int32))
    rows = _nearest(rows.drop_nulls("channel"), *dates)
    return write_spill([_as_batch(rows, known)], folder) if len(rows) else None


def _outwards(shard: Shard, entries: list[Entry], ids: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Read the nearest months, and further ones for as long as some home has shown no reading."""
    unseen = set(ids)
    for distance, entry in enumerate(entries):
        if distance >= _MONTHS_SEARCHED and not unseen:
            return
        rows = shard.folder.read(entry)
        if distance >= _MONTHS_SEARCHED:
            rows = rows.filter(pl.col("id").is_in(unseen))
        unseen -= set(rows["id"].unique())
        yield rows


def _place_among(text: str, channels: list[Channel]) -> int | None:
    """The channel that goes on from a stored one: of its kind of file, or else a named register."""
    stored = json.loads(text)
    alike = [c for c in channels if all(getattr(c, name) == stored[name] for name in _KIND)]
    same = [channel for channel in alike if channel.family == stored["family"]]
    same += [channel for channel in alike if channel.named_register and stored["is_register"]]
    return channels.index(same[0]) if same else None


def _nearest(rows: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
    """A run of zeros may be readings that failed, so they do not count as near."""
    days = rows.filter(pl.col("value") > 0).select("id", "date", "is_long").unique()
    day, most = pl.col("date"), pl.when(pl.col("is_long").any()).then(_BILLS).otherwise(_DAYS)
    before, after = day.filter(day < first), day.filter(day > last)
    reach = days.group_by("id").agg(
        start=before.filter(before.rank("dense", descending=True) == most).min(),
        stop=after.filter(after.rank("dense") == most).max(),
    )
    is_far = (day < pl.col("start")) | (day > pl.col("stop"))
    return rows.join(reach, on="id", how="left").filter(~is_far.fill_null(False))


def _as_batch(rows: pl.DataFrame, channels: list[Channel]) -> Batch:
    keys = ["id", "device", "multiplier", "channel"]
    owner = rows.select(pl.struct(keys).rle_id()).to_series().to_numpy().astype(np.intp)
    own = rows[np.flatnonzero(np.diff(owner, prepend=-1))]
    series = series_frame(own["id"], own["device"], own["multiplier"], revision=-1, source=-1)
    records = {name: rows[name].to_numpy().astype(kind) for name, kind in RECORD.items()}
    records["marks"] |= Mark.EARLIER.value
    return Batch(channels, series.with_columns(own["channel"]), owner, records)


def overlaid(old: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame | None:
    """Return one month's readings, or None if none is new. One replaces that of the same time."""
    rows = new if old is None else pl.concat([old, new.select(old.columns)])
    if old is not None:
        kinds = {
            text: str([json.loads(text)[n] for n in _KIND]) for text in rows["channel"].unique()
        }
        keys = [pl.col("id", "device", "time"), pl.col("channel").replace_strict(kinds)]
        is_new = pl.struct(*keys, "value", "multiplier", "marks").is_first_distinct()
        if not rows.select(is_new.tail(len(new)).any()).item():
            return None
        rows = rows.filter(pl.struct(keys).is_last_distinct())
    return rows.sort("id", "device", "channel", "time")
