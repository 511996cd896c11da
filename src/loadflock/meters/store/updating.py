"""Bringing shards up to date, and the tables and totals that follow from them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import polars as pl

from loadflock import progress
from loadflock.meters.cleaning import Cleaning, count, fill_gaps
from loadflock.meters.days import OrderedMap
from loadflock.meters.measured import Measured, Part
from loadflock.meters.store import merging, registers
from loadflock.meters.store.folder import Change, Folder
from loadflock.meters.store.manifest import Entry, TableName, Unit, phrase
from loadflock.meters.store.shards import MONTH, Shard, month_of, months_around
from loadflock.meters.store.staging import Staged, fetch

_FILLING = ("filled_kwh", "fill_flags", "is_complete")
_CHANGES = pl.col("outcome").is_in(merging.OUTCOMES[:3])


def shards_of(folder: Folder, files: Iterable[Entry], cleaning: Cleaning) -> dict[int, Shard]:
    """Gather files by shard. A shard that has none is empty."""
    entries = defaultdict(list)
    for entry in files:
        entries[entry.shard].append(entry)
    return _Shards(folder, entries, cleaning)


class _Shards(dict[int, Shard]):
    def __init__(self, folder: Folder, entries: dict[int, list[Entry]], cleaning: Cleaning) -> None:
        self._empty = Shard(folder, -1, (), cleaning)
        own = {
            n: Shard(folder, n, tuple(files), cleaning) for n, files in entries.items() if n >= 0
        }
        super().__init__(own)

    def __missing__(self, number: int) -> Shard:
        return replace(self._empty, number=number)


@dataclass
class Update:
    """One shard's task, and what came of it."""

    shard: Shard
    staged: Staged | None = None  # the readings to lay over it
    part: Part = field(default_factory=Part)  # which dates of those
    stale_months: Collection[str] = ()  # whose gaps must be filled anew, whatever else changes
    changed: set[Unit] = field(default_factory=set)  # the units whose readings differ
    counts: pl.DataFrame | None = None
    outcomes: pl.DataFrame | None = None  # by home, month and outcome

    def put(self, table: TableName, month: str, entries: list[Entry], is_news: bool = True) -> None:
        """Replace files of a month. Unless readings changed, the curves of its days stay."""
        unit: Unit = (table, month, self.shard.number)
        old = self.shard.entries
        kept = (e for e in old if e.unit != unit or (e.slots and not is_news))
        self.shard = replace(self.shard, entries=(*kept, *entries))
        self.changed |= {unit} if is_news else set()


def carry_out(task: Update) -> Update:
    """Write a shard's new files, and count its homes again. Safe to repeat."""
    update = Update(task.shard)
    new, readings = fetch(task.staged) if task.staged else (Measured(), None)
    new = new.within(task.part)
    outcomes = [_update_days(update, new, set(task.stale_months)).with_columns(is_period=False)]
    if len(new.periods):
        outcomes.append(_update_periods(update, new.periods).with_columns(is_period=True))
    if readings is not None:
        last = task.part.last + timedelta(1) if task.part.last else date.max
        _update_registers(
            update, readings.filter(pl.col("date").is_between(task.part.first or date.min, last))
        )
    if update.changed or not task.staged or task.stale_months:
        counts = count(update.shard(Part(), False), task.shard.cleaning)
        update.counts = counts.with_columns(shard=pl.lit(task.shard.number, pl.Int32))
    update.outcomes = (
        pl.concat(outcomes)
        .group_by("id", "outcome", "is_period", month=MONTH)
        .agg(
            pl.col("before_kwh", "after_kwh").sum(),
            count=pl.len(),
            first_date=pl.col("date").min(),
            last_date=pl.col("date").max(),
        )
    )
    return update


def _months_in(rows: pl.DataFrame) -> set[str]:
    return set(map(month_of, rows["date"].unique()))


def _in_month(month: str) -> pl.Expr:
    first = date.fromisoformat(f"{month}-01")
    return pl.col("date").is_between(first, (first + timedelta(31)).replace(day=1), closed="left")


def _update_days(update: Update, new: Measured, stale: set[str]) -> pl.DataFrame:
    shard = update.shard
    months = months_around(_months_in(new.days) | stale)
    stored = shard.days(months)
    merged, outcomes = merging.overlaid_days(stored, new)
    changed = _months_in(outcomes.filter(_CHANGES))
    curves = {
        month: shard.write_curves(month, merged.keeping(_in_month(month))) for month in changed
    }
    filled = fill_gaps(merged, shard.cleaning).days
    for month in sorted(changed):
        update.put(
            "days",
            month,
            curves[month] + shard.write_rows("days", month, filled.filter(_in_month(month))),
        )
    # Of the months around, only the nearest day can have been filled differently.
    is_near = pl.lit(False)
    for month in changed | stale:
        first = date.fromisoformat(f"{month}-01")
        is_near |= pl.col("date").is_between(
            first - timedelta(1), (first + timedelta(31)).replace(day=1)
        )
    for month in sorted(months_around(changed | stale) - changed):
        old, fresh = stored.days.filter(_in_month(month)), filled.filter(_in_month(month))
        rows = old.with_columns(
            pl.when(is_near).then(fresh[name]).otherwise(name).alias(name) for name in _FILLING
        )
        if not rows.equals(old):
            update.put("days", month, shard.write_rows("days", month, rows), is_news=False)
    return outcomes


def _update_periods(update: Update, new: pl.DataFrame) -> pl.DataFrame:
    shard = update.shard
    old = shard.rows("periods", None)
    old = new.clear() if old is None else old
    periods, outcomes = merging.overlaid_periods(old, new)
    changes = outcomes.filter(_CHANGES)
    # A period that was replaced may have begun in another month.
    gone = old.join(periods, on=["id", "date", "days"], how="anti")
    for month in sorted(_months_in(changes) | _months_in(gone)):
        update.put(
            "periods", month, shard.write_rows("periods", month, periods.filter(_in_month(month)))
        )
    return outcomes


def _update_registers(update: Update, new: pl.DataFrame) -> None:
    shard = update.shard
    for month in sorted(_months_in(new)):
        old = shard.rows("registers", [month])
        rows = registers.overlaid(old, new.filter(_in_month(month)))
        if rows is not None:
            update.put("registers", month, shard.write_rows("registers", month, rows))


def apply(change: Change, tasks: Sequence[Update], run: OrderedMap) -> list[Update]:
    """Carry out the tasks, and take their files and counts into the change."""
    change.begin()
    done = iter(run(carry_out, tasks))
    updates = [next(done) for _ in progress.track(tasks, phrase("storing"))]
    numbers = {update.shard.number for update in updates}
    change.files = [entry for entry in change.files if entry.shard not in numbers]
    change.files += [entry for update in updates for entry in update.shard.entries]
    if counted := {u.shard.number: u.counts for u in updates if u.counts is not None}:
        old = change.table("counts")
        frames = [] if old is None else [old.filter(~pl.col("shard").is_in(counted.keys()))]
        counts = pl.concat([*frames, *counted.values()], how="diagonal")
        change.put("counts", counts.sort("id", "interval_minutes"))
    return updates
