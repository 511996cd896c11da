"""A shard: some homes that lie together, with a file for each month of each table."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from loadflock.arrays import ONE_MONTH, Floats, Indices
from loadflock.language.numbers import clock_text
from loadflock.meters.cleaning import Cleaning, fill_gaps
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.meters.measured import DAY_COLUMNS, Measured, Part, rate_columns
from loadflock.meters.reading.assemble.series import stretches
from loadflock.meters.store.folder import Folder
from loadflock.meters.store.manifest import Entry, TableName

# A shard takes homes until they have this many slots a day. Its year is then one bucket.
SLOTS_A_SHARD = 20_000
_LEAST_SLOTS = 4  # what a home with no curve counts for
_MWH_A_KWH = 1_000_000  # milliwatt-hours, as whole numbers, are exact and pack well
_MISSING = -1

MONTH = pl.col("date").dt.month_start()


def month_of(day: date) -> str:
    """Name a day's month as the manifest does."""
    return f"{day.year:04}-{day.month:02}"


def months_around(months: Iterable[str]) -> set[str]:
    """Return these months, with the one before and the one after each."""
    return {str(np.datetime64(month) + step * ONE_MONTH) for month in months for step in (-1, 0, 1)}


def with_shards(homes: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame:
    """Add the `new` homes, in their order, to the last shard and then to further ones."""
    weight = (MINUTES_PER_DAY // pl.col("interval_minutes").clip(15)).clip(_LEAST_SLOTS)
    last, filled = 0, 0
    if homes is not None:
        last = homes.select(pl.col("shard").max()).item()
        filled = homes.filter(shard=last).select(weight.sum()).item()
    shard = last + (weight.cast(pl.Int64).cum_sum() + filled - 1) // SLOTS_A_SHARD
    new = new.with_columns(shard=shard.cast(pl.Int32))
    return (new if homes is None else pl.concat([homes, new.select(homes.columns)])).sort("id")


@dataclass(frozen=True)
class Shard:
    """The files of one shard. As a `Shelf`, it loads parts of them."""

    folder: Folder
    number: int
    entries: tuple[Entry, ...]
    cleaning: Cleaning
    is_filled_alike: bool = True  # its days were last filled by this `cleaning`

    def __call__(self, part: Part, with_curves: bool) -> Measured:
        """Load a part, with its short gaps filled."""
        with_curves |= not self.is_filled_alike
        # A gap at midnight is filled towards the next day, which may lie in another month.
        margin = timedelta(with_curves)
        first = month_of(part.first - margin) if part.first else ""
        last = month_of(part.last + margin) if part.last else "9"
        months = {entry.month for entry in self.entries if first <= entry.month <= last}
        measured = self.days(months, part.ids, with_curves)
        measured = fill_gaps(measured, self.cleaning) if with_curves else measured
        periods = self.rows("periods", {e.month for e in self.entries if e.month <= last}, part.ids)
        measured = measured if periods is None else replace(measured, periods=periods)
        return measured.within(replace(part, ids=None))

    def of(self, table: TableName, months: Collection[str] | None = None) -> list[Entry]:
        """List a table's files, from the earliest month."""
        found = (entry for entry in self.entries if entry.table == table)
        found = (entry for entry in found if months is None or entry.month in months)
        return sorted(found, key=lambda entry: entry.month)

    def rows(
        self, table: TableName, months: Collection[str] | None, ids: Sequence[str] | None = None
    ) -> pl.DataFrame | None:
        """Read the periods or registers of some months and homes, sorted by id."""
        if (rows := self.folder.table(self.of(table, months), table)) is None:
            return None
        return rows[_by_home(rows, ids)]

    def days(
        self, months: Collection[str], ids: Sequence[str] | None = None, with_curves: bool = True
    ) -> Measured:
        """Read the days of some months and homes, with their gaps as they were measured."""
        entries = self.of("days", months)
        if not entries:
            return Measured()
        frames = [self.folder.read(entry) for entry in entries]
        rows = pl.concat(frames, how="diagonal", rechunk=True)
        order = _by_home(rows, ids)
        measured = Measured(rows[order])
        if not with_curves:
            return measured
        # Where each month starts among the rows as they were read.
        bounds = dict(
            zip((e.month for e in entries), np.cumsum([0, *map(len, frames)]), strict=False)
        )
        slots, exports = rows["slots"].to_numpy(), rows["export_kwh"].is_not_null().to_numpy()
        for count in sorted(set(np.unique(measured.days["slots"]).tolist()) - {1}):
            wanted = order[slots[order] == count]
            place = np.full(len(rows), -1)
            place[wanted] = np.arange(len(wanted))
            measured.import_kwh[count] = np.empty((len(wanted), count))
            if exports[wanted].any():
                measured.export_kwh[count] = np.full((len(wanted), count), np.nan)
            for entry, frame in zip(entries, frames, strict=True):
                own = slice(bounds[entry.month], bounds[entry.month] + len(frame))
                is_held = slots[own] == count
                self._load(("curves", entry.month, count), place[own][is_held], measured)
                is_held &= exports[own]
                self._load(("exports", entry.month, count), place[own][is_held], measured)
        return measured

    def _load(self, which: tuple[str, str, int], places: Indices, measured: Measured) -> None:
        """Copy a file's curves to their `places`, of which -1 stands for none."""
        if not (is_wanted := places >= 0).any():
            return
        entry = next(e for e in self.entries if (e.table, e.month, e.slots) == which)
        curves = self.folder.read(entry, _slot_names(entry.slots))
        curves = curves if is_wanted.all() else curves.filter(is_wanted)
        mwh = curves.fill_null(_MISSING).to_numpy()
        kwh = np.divide(mwh, _MWH_A_KWH, order="C")
        if sum(curves.null_count().row(0)):
            kwh[kwh < 0] = np.nan
        into = measured.import_kwh if entry.table == "curves" else measured.export_kwh
        into[entry.slots][places[is_wanted]] = kwh

    def write_curves(self, month: str, measured: Measured) -> list[Entry]:
        """Write the curves of one month's days. Only days with an export have a row of it."""
        entries = []
        for slots, import_kwh in measured.import_kwh.items():
            keys = measured.days.filter(slots=slots)
            rows = _curve_table(keys, import_kwh)
            entries.append(self.folder.write(rows, ("curves", month, self.number), slots))
            if (exports := keys["export_kwh"].is_not_null().to_numpy()).any():
                rows = _curve_table(keys.filter(exports), measured.export_kwh[slots][exports])
                entries.append(self.folder.write(rows, ("exports", month, self.number), slots))
        return entries

    def write_rows(self, table: TableName, month: str, rows: pl.DataFrame) -> list[Entry]:
        """Write one month of a table, without the rates that it does not use."""
        rows = rows.drop(name for name in rate_columns(rows) if not rows[name].count())
        rows = rows.select(*DAY_COLUMNS, *sorted(rate_columns(rows))) if table == "days" else rows
        return [self.folder.write(rows, (table, month, self.number))] if len(rows) else []


def _by_home(rows: pl.DataFrame, ids: Sequence[str] | None) -> Indices:
    """The places of some homes' rows, in order of id. Each month's are so sorted already."""
    runs = rows["id"].rle().struct.unnest()
    runs = runs.with_columns(start=pl.col("len").cum_sum() - pl.col("len"))
    runs = runs if ids is None else runs.filter(pl.col("value").is_in(ids))
    starts, lengths = runs.sort("value", "start").select("start", "len").cast(pl.Int64)
    return stretches(starts.to_numpy(), lengths.to_numpy())


def _slot_names(slots: int) -> list[str]:
    return [clock_text(slot * 24 / slots) for slot in range(slots)]


def _curve_table(keys: pl.DataFrame, kwh: Floats) -> pl.DataFrame:
    """Whole numbers, unless some reading is finer than a milliwatt-hour."""
    exact = np.multiply(kwh, _MWH_A_KWH, order="F")
    whole = np.rint(exact)
    is_whole = not (np.abs(whole - exact) > 1e-6).any()
    curves = pl.DataFrame(whole if is_whole else exact, _slot_names(kwh.shape[1]), orient="row")
    curves = curves.fill_nan(None)
    return keys.select("id", "date").hstack(curves.cast(pl.Int64) if is_whole else curves)
