"""The one pass from files to the day table: parts to spills, then buckets to cleaned days."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.meters.cleaning import Cleaning, energy_books, with_status
from loadflock.meters.days import Days, DayTable
from loadflock.meters.reading import validation
from loadflock.meters.reading.accounts import with_customers
from loadflock.meters.reading.assemble.bucket import BucketJob, BucketResult, build_bucket
from loadflock.meters.reading.assemble.inference import Conventions, Evidence
from loadflock.meters.reading.assemble.shuffle import PARTITIONS, Spill, with_export, write_spill
from loadflock.meters.reading.assemble.timezones import move_to_zone
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.inputs import Plan, plan_reading
from loadflock.meters.reading.layout.rows import TablePart
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, Channel, Input, Part
from loadflock.meters.workers import Workers, on_threads
from loadflock.tables import read_table
from loadflock.tables.parsing.dates import AmbiguousDates, DateOrder
from loadflock.tables.table import Table

# Buckets grow with the input, as pieces do.
BUCKET_READINGS = (1_000_000, 8_000_000)
_BUCKETS_WANTED = 512
IN_MEMORY_READINGS = 20_000_000


@dataclass(frozen=True)
class Reading:
    """The day table, and how the files were understood."""

    days: DayTable
    inputs: Sequence[Input]
    treated_as: set[tuple[str, str]]
    channels: Sequence[Channel]
    typical_seconds: int
    first_start: int


@dataclass
class _Spilled:
    spills: list[Spill] = field(default_factory=list)
    channels: set[Channel] = field(default_factory=set)
    notes: Notes = field(default_factory=Notes)
    # The date orders that parts showed, under their file's name and their family's.
    orders: dict[tuple[str, str], set[DateOrder]] = field(default_factory=dict)
    undecided: list[tuple[TablePart, str]] = field(default_factory=list)

    def include(self, other: "_Spilled") -> None:
        self.spills += other.spills
        self.channels |= other.channels
        self.notes.include(other.notes)
        self.undecided += other.undecided
        for key, orders in other.orders.items():
            self.orders.setdefault(key, set()).update(orders)


def read(
    source: Any,
    customers: Any,
    cleaning: Mapping[str, Any] | Cleaning | None,
    scheduler: Any,
    read_options: dict[str, Any],
    *,
    needs_local_time: bool,
) -> Reading:
    options = ReadOptions.parse({k: v for k, v in read_options.items() if v is not None}, "Reading")
    thresholds = Cleaning.parse(cleaning or {}, "Cleaning")
    accounts = None if customers is None else read_table(customers)
    workers = Workers(scheduler, options.work_folder)
    try:
        reading = _read(source, options, thresholds, accounts, workers, needs_local_time)
    except BaseException:
        workers.close()
        raise
    if reading.days.run is on_threads:
        workers.close()
    return reading


def _read(
    source: Any,
    options: ReadOptions,
    cleaning: Cleaning,
    accounts: Table | None,
    workers: Workers,
    needs_local_time: bool,
) -> Reading:
    notes, scratch = Notes(), Path(tempfile.mkdtemp(dir=workers.folder))
    with progress.stage("Looking at the files"):
        plan = plan_reading(source, options, scratch, workers.map, notes)
    spilled = _spill_all(plan, options, scratch, workers)
    notes.include(spilled.notes)
    count = sum(spill.record_count for spill in spilled.spills)
    validation.check_cells(count, notes, plan.inputs)
    on_disk = workers.is_cluster or count > IN_MEMORY_READINGS
    channels = sorted(spilled.channels)
    job = BucketJob(
        spilled.spills, channels, options, cleaning, workers.folder if on_disk else None
    )
    results, evidence, conventions = _build_all(job, count, workers)
    for result in results:
        notes.include(result.notes)
    validation.check_readings(evidence, conventions, notes, plan.inputs, needs_local_time)
    meters = with_status(
        pl.concat(result.meters for result in results).sort("id"),
        conventions.slot_seconds // 60,
        cleaning,
    )
    meters, customers = with_customers(meters, accounts, notes.add)
    validation.note_quality(meters, notes, plan.inputs)
    first, last = meters.select(pl.col("first_date").min(), pl.col("last_date").max()).row(0)
    treated_as = set().union(*(result.treated_as for result in results))
    read_as = validation.read_as(channels, treated_as, conventions, plan.inputs, options)
    days = DayTable(
        meters,
        DAY // conventions.slot_seconds,
        np.datetime64(first, "D"),
        np.datetime64(last, "D"),
        energy_books(meters),
        (read_as, *notes.findings()),
        _loaders(results),
        customers,
        workers.map if on_disk else on_threads,
    )
    shutil.rmtree(scratch, ignore_errors=True)
    first_start = min(result.first_start for result in results if result.first_start is not None)
    return Reading(
        days, plan.inputs, treated_as, channels, conventions.typical_seconds, first_start
    )


def _spill_all(plan: Plan, options: ReadOptions, folder: Path, workers: Workers) -> _Spilled:
    spilled, task = _Spilled(), partial(_spill, options.timezone, folder)
    with progress.stage("Reading", sum(part.size for part in plan.parts)) as advance:
        loads = _loads(plan.parts, plan.piece_bytes)
        for parts, result in zip(loads, workers.map(task, loads), strict=True):
            spilled.include(result)
            advance(sum(part.size for part in parts))
        # Dates that fit both orders follow the rest of their file, or files like it.
        settled = [
            replace(part, order=_order_of(part, problem, spilled))
            for part, problem in spilled.undecided
        ]
        for result in workers.map(task, _loads(settled, plan.piece_bytes)):
            spilled.include(result)
    return spilled


def _order_of(part: TablePart, problem: str, spilled: _Spilled) -> DateOrder:
    orders = spilled.orders.get(("file", part.name)) or spilled.orders.get(
        ("family", part.family), set()
    )
    if len(orders) != 1:
        raise InputError(problem)
    return min(orders)


def _loads(parts: Sequence[Part], piece_bytes: int) -> list[list[Part]]:
    """Small files share a task."""
    loads: list[list[Part]] = []
    size = 0
    for part in parts:
        if not loads or size + part.size > piece_bytes or len(loads[-1]) == 256:
            loads.append([])
            size = 0
        loads[-1].append(part)
        size += part.size
    return loads


def _spill(zone: str | None, folder: Path, parts: Sequence[Part]) -> _Spilled:
    """The first task: some parts of files, to one spill."""
    result, batches = _Spilled(), []
    for part in parts:
        notes = Notes()
        try:
            own = [batch for batch in part.read(notes) if len(batch.records)]
        except AmbiguousDates as problem:
            assert isinstance(part, TablePart)
            result.undecided.append((part, str(problem)))
            continue
        result.notes.include(notes)
        batches += own
        if isinstance(part, TablePart) and own and (order := own[0].date_order):
            for key in (("file", part.name), ("family", part.family)):
                result.orders.setdefault(key, set()).add(order)
    if zone:
        for batch in batches:
            move_to_zone(batch.records, zone)
    result.channels = {channel for batch in batches for channel in batch.channels}
    result.spills = [write_spill(batches, folder)] if batches else []
    return result


def _build_all(
    job: BucketJob, count: int, workers: Workers
) -> tuple[list[BucketResult], Evidence, Conventions]:
    size = min(max(count // _BUCKETS_WANTED, BUCKET_READINGS[0]), BUCKET_READINGS[1])
    buckets = min(-(-count // size), PARTITIONS)
    ranges = list(pairwise(number * PARTITIONS // buckets for number in range(buckets + 1)))
    results = _build(job, ranges, workers, "Checking and cleaning")
    evidence = Evidence()
    for result in results.values():
        evidence.include(result.evidence)
    agreed = Conventions.from_evidence(evidence)
    astray = [
        partitions
        for partitions, result in results.items()
        if agreed.as_they_bear_on(result.evidence)
        != result.conventions.as_they_bear_on(result.evidence)
    ]
    if astray:
        results |= _build(
            replace(job, conventions=agreed), astray, workers, "Bringing all meters to one interval"
        )
    return list(results.values()), evidence, agreed


def _build(
    job: BucketJob, ranges: list[tuple[int, int]], workers: Workers, description: str
) -> dict[tuple[int, int], BucketResult]:
    built = iter(workers.map(partial(build_bucket, job), ranges))
    results = {partitions: next(built) for partitions in progress.track(ranges, description)}
    return {partitions: result for partitions, result in results.items() if result}


def _loaders(results: list[BucketResult]) -> list[Callable[[], Days]]:
    any_export = any(result.has_export for result in results)
    return [
        partial(with_export, result.load) if any_export and not result.has_export else result.load
        for result in results
        if result.load
    ]
