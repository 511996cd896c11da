"""The one pass from files to the day table: parts to spills, then buckets to cleaned days."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.cleaning import (
    Cleaning,
    energy_books,
    renamed_ids,
    with_handovers,
    with_status,
)
from loadflock.meters.days import Days, DayTable
from loadflock.meters.findings import Notes
from loadflock.meters.reading import validation
from loadflock.meters.reading.accounts import Accounts, Corrections
from loadflock.meters.reading.assemble.bucket import BucketJob, BucketResult, build_bucket
from loadflock.meters.reading.assemble.inference import Conventions, Evidence
from loadflock.meters.reading.assemble.shuffle import PARTITIONS, Spill, with_export, write_spill
from loadflock.meters.reading.assemble.timezones import move_to_zone
from loadflock.meters.reading.inputs import Inputs
from loadflock.meters.reading.layout.rows import MoreBlocks, TablePart, in_runs
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.plan import ReadingPlan, plan_as_read
from loadflock.meters.reading.records import DAY, Channel, Input, Part
from loadflock.meters.workers import Workers, on_threads
from loadflock.tables import read_table
from loadflock.tables.parsing.dates import AmbiguousDates, DateOrder

# Buckets grow with the input, as pieces do.
BUCKET_READINGS = (1_000_000, 8_000_000)
_BUCKETS_WANTED, _PARTS_AT_ONCE = 512, 256
IN_MEMORY_READINGS = 20_000_000

_say = phrases_of("reading")


@dataclass(frozen=True, kw_only=True, repr=False)
class MeterData(DayTable):
    """The day table, with the plan by which its files were read."""

    plan: ReadingPlan


@dataclass
class _Spilled:
    spills: list[Spill] = field(default_factory=list)
    channels: set[Channel] = field(default_factory=set)
    notes: Notes = field(default_factory=Notes)
    # The date orders that parts showed, under their file's name and their family's.
    orders: dict[str, set[DateOrder]] = field(default_factory=dict)
    undecided: list[tuple[TablePart, Phrase | str]] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(spill.record_count for spill in self.spills)

    def settled(self) -> list[list[Part]]:
        """Dates that fit both orders follow the rest of their file, or files like it."""
        loads: list[list[Part]] = []
        for part, problem in self.undecided:
            orders = self.orders.get(part.name) or self.orders.get(part.plan.family, set())
            if len(orders) != 1:
                raise InputError(problem)
            loads.append([replace(part, order=min(orders))])
        return loads

    def include(self, other: "_Spilled") -> None:
        self.spills += other.spills
        self.channels |= other.channels
        self.notes.include(other.notes)
        self.undecided += other.undecided
        for key, orders in other.orders.items():
            self.orders.setdefault(key, set()).update(orders)


def read(source: Any, needs_local_time: bool, **keywords: Any) -> MeterData:
    """Read `source` with the keywords of `read_meters`."""
    given = {name: value for name, value in keywords.items() if value is not None}
    customers, scheduler = given.pop("customers", None), given.pop("scheduler", None)
    cleaning = Cleaning.parse(given.pop("cleaning", {}), "[cleaning]")
    parsed = ReadOptions.parse(given, "[read]")
    table = None if customers is None else read_table(customers, encoding=parsed.encoding)
    workers = Workers(scheduler, parsed.work_folder)
    try:
        days = _Run(source, parsed, cleaning, Accounts(table), workers).read(needs_local_time)
    except BaseException as error:
        if isinstance(error, InputError):
            error.render()  # counts the lines of any place in it, while unpacked files are there
        workers.close()
        raise
    if days.run is on_threads:
        workers.close()
    return days


@dataclass
class _Run:
    source: Any
    options: ReadOptions
    cleaning: Cleaning
    accounts: Accounts
    workers: Workers

    def read(self, needs_local_time: bool) -> MeterData:
        """Plan, spill and build. Where that shows meters to have been renamed, do it again."""
        first_notes, scratch = Notes(), self.workers.folder / "scratch"
        scratch.mkdir()
        with progress.stage(_say("looking")):
            files = Inputs(self.source, self.options, scratch, self.workers.map, first_notes)
        for is_first in (True, False):
            inputs, spilled = self._spill_all(files, scratch)
            on_disk = self.workers.is_cluster or spilled.count > IN_MEMORY_READINGS
            results, conventions = self._build_all(inputs, spilled, on_disk)
            evidence, notes = Evidence.of_all(result.evidence for result in results), spilled.notes
            validation.check_readings(evidence, conventions, notes, inputs, needs_local_time)
            meters = pl.concat(result.meters for result in results).sort("id")
            if not (is_first and self.accounts.rename(renamed_ids(meters, first_notes))):
                break
        notes.include(first_notes)
        validation.check_conflicts(evidence, meters, notes, inputs)
        meters = with_status(meters, conventions.slot_seconds // 60, self.cleaning)
        meters, customers = self.accounts.joined_to(with_handovers(meters, notes), notes)
        validation.note_quality(meters, notes, inputs)
        plan = plan_as_read(inputs, spilled.channels, spilled.orders, results, conventions)
        dates = meters.select(pl.col("first_date").min(), pl.col("last_date").max()).to_numpy()[0]
        facts = meters, DAY // conventions.slot_seconds, dates[0], dates[1], energy_books(meters)
        findings = (plan.as_finding(), *notes.findings())
        shutil.rmtree(scratch, ignore_errors=True)
        run = self.workers.map if on_disk else on_threads
        return MeterData(*facts, findings, _loaders(results), customers, run, plan=plan)

    def _spill_all(self, files: Inputs, folder: Path) -> tuple[list[Input], _Spilled]:
        """Plan and read. Blocks come to light only as rows are read, and call for a new plan."""
        while True:
            try:
                spilled = _Spilled()
                inputs, parts = files.plan(spilled.notes)
                zone = next(filter(None, (found.options.timezone for found in inputs)), None)
                self.options = self.options.model_copy(update={"timezone": zone})
                task = partial(_spill, zone, self.accounts.corrections, folder)
                with progress.stage(_say("reading"), sum(part.size for part in parts)) as advance:
                    loads = list(in_runs(parts, files.piece_bytes, _PARTS_AT_ONCE))
                    for own, result in zip(loads, self.workers.map(task, loads), strict=True):
                        spilled.include(result)
                        advance(sum(part.size for part in own))
                    for result in self.workers.map(task, spilled.settled()):
                        spilled.include(result)
                validation.check_cells(spilled.count, spilled.notes, inputs)
                return inputs, spilled
            except MoreBlocks as found:
                files.split(found.args[0])

    def _build_all(
        self, inputs: list[Input], spilled: _Spilled, on_disk: bool
    ) -> tuple[list[BucketResult], Conventions]:
        options = self.options, {found.family: found.options for found in inputs}, self.cleaning
        folder = self.workers.folder if on_disk else None
        job = BucketJob(spilled.spills, sorted(spilled.channels), *options, folder)
        size = min(max(spilled.count // _BUCKETS_WANTED, BUCKET_READINGS[0]), BUCKET_READINGS[1])
        buckets = min(-(-spilled.count // size), PARTITIONS)
        ranges = list(pairwise(number * PARTITIONS // buckets for number in range(buckets + 1)))
        results = self._build(job, ranges, _say("cleaning"))
        agreed = Conventions.from_evidence(Evidence.of_all(r.evidence for r in results.values()))
        astray = [own for own, r in results.items() if agreed.differ(r.conventions, r.evidence)]
        if astray:
            results |= self._build(replace(job, conventions=agreed), astray, _say("aligning"))
        for result in results.values():
            spilled.notes.include(result.notes)
        return list(results.values()), agreed

    def _build(self, job: BucketJob, ranges: list[Any], stage: Phrase) -> dict[Any, BucketResult]:
        built = iter(self.workers.map(partial(build_bucket, job), ranges))
        results = {partitions: next(built) for partitions in progress.track(ranges, stage)}
        return {partitions: result for partitions, result in results.items() if result}


def _spill(zone: str | None, known: Corrections, folder: Path, parts: Sequence[Part]) -> _Spilled:
    """The first task: some parts of files, to one spill."""
    result, batches = _Spilled(), []
    for part in parts:
        notes = Notes()
        try:
            own = [known.made_to(batch) for batch in part.read(notes) if len(batch.owner)]
        except AmbiguousDates as problem:
            assert isinstance(part, TablePart)
            result.undecided.append((part, problem.message))
            continue
        result.notes.include(notes)
        batches += own
        if isinstance(part, TablePart) and own and (order := own[0].date_order):
            for key in (part.name, part.plan.family):
                result.orders.setdefault(key, set()).add(order)
    if zone:
        for batch in batches:
            move_to_zone(batch.records, zone)
    result.channels = {channel for batch in batches for channel in batch.channels}
    result.spills = [write_spill(batches, folder)] if batches else []
    return result


def _loaders(results: list[BucketResult]) -> list[Callable[[], Days]]:
    any_export = any(result.has_export for result in results)
    loads = [(r.load, any_export and not r.has_export) for r in results if r.load]
    return [partial(with_export, load) if lacks_export else load for load, lacks_export in loads]
