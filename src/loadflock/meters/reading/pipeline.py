"""The one pass from files to the day table: parts to spills, then buckets to shelves."""

import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.cleaning import Cleaning, fill_gaps
from loadflock.meters.findings import Notes
from loadflock.meters.measured import Measured
from loadflock.meters.measured import Part as Wanted
from loadflock.meters.meter_table import by_meter, renamed_ids
from loadflock.meters.reading import labels, validation
from loadflock.meters.reading.accounts import Accounts, Corrections
from loadflock.meters.reading.assemble.bucket import BucketJob, BucketResult, build_bucket
from loadflock.meters.reading.assemble.inference import Conventions, Evidence
from loadflock.meters.reading.assemble.shuffle import PARTITIONS, Spill, write_spill
from loadflock.meters.reading.assemble.timezones import move_to_zone
from loadflock.meters.reading.inputs import Inputs
from loadflock.meters.reading.layout.rows import MoreBlocks, TablePart, in_runs
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.plan import ReadingPlan, plan_as_read
from loadflock.meters.reading.records import Channel, Input, Part
from loadflock.meters.views import MeterData as MeterData
from loadflock.meters.views import View
from loadflock.meters.workers import Workers, on_threads
from loadflock.tables import read_table
from loadflock.tables.files import new_path
from loadflock.tables.parsing.dates import AmbiguousDates, DateOrder

# Buckets grow with the input, as pieces do.
BUCKET_READINGS = (1_000_000, 8_000_000)
_BUCKETS_WANTED, _PARTS_AT_ONCE = 512, 256
IN_MEMORY_READINGS = 20_000_000

_say = phrases_of("reading")


@dataclass
class Spilled:
    """What the first tasks made of some parts of files."""

    spills: list[Spill] = field(default_factory=list)
    channels: set[Channel] = field(default_factory=set)
    notes: Notes = field(default_factory=Notes)
    # The date orders that parts showed, under their file's name and their family's.
    orders: dict[str, set[DateOrder]] = field(default_factory=dict)
    undecided: list[tuple[TablePart, Phrase]] = field(default_factory=list)
    labels: list[pl.DataFrame] = field(default_factory=list)
    times: tuple[int, ...] = ()  # of the first and the last reading

    @property
    def count(self) -> int:
        return sum(spill.record_count for spill in self.spills)

    def ids(self) -> pl.Series:
        return reduce(
            lambda ids, more: pl.concat([ids, more]).unique(), map(Spill.ids, self.spills)
        )

    def settled(self) -> list[list[Part]]:
        """Dates that fit both orders follow the rest of their file, or files like it."""
        loads: list[list[Part]] = []
        for part, problem in self.undecided:
            orders = self.orders.get(part.name) or self.orders.get(part.plan.family, set())
            if len(orders) != 1:
                raise InputError(problem)
            loads.append([replace(part, order=min(orders))])
        return loads

    def include(self, other: "Spilled") -> None:
        self.spills += other.spills
        self.channels |= other.channels
        self.notes.include(other.notes)
        self.undecided += other.undecided
        self.labels += other.labels
        self.times = _ends([*self.times, *other.times])
        # In a file that is ordered by time, every part names every home.
        if len(self.labels) > 1 and sum(map(len, self.labels[1:])) > 4 * len(self.labels[0]):
            self.labels = [labels.latest(self.labels)]
        for key, orders in other.orders.items():
            self.orders.setdefault(key, set()).update(orders)


def _ends(times: list[int]) -> tuple[int, ...]:
    return (min(times), max(times)) if times else ()


class Reading(NamedTuple):
    """What came of reading files."""

    kept: list[Any]  # for each bucket, what `Run.keep` gave
    counts: pl.DataFrame  # as `cleaning.count` gives them, with the place in `kept` as `shelf`
    labels: pl.DataFrame | None
    plan: ReadingPlan
    notes: Notes


def read(source: Any, needs_local_time: bool, **keywords: Any) -> View:
    """Read `source` with the keywords of `read_meters` that say how."""
    given = {name: value for name, value in keywords.items() if value is not None}
    customers, scheduler = given.pop("customers", None), given.pop("scheduler", None)
    cleaning = Cleaning.parse(given.pop("cleaning", {}), "[cleaning]")
    parsed = ReadOptions.parse(given, "[read]")
    table = None if customers is None else read_table(customers, encoding=parsed.encoding)
    workers = Workers(scheduler, parsed.work_folder)
    with workers.closing_on_error():
        run = Run(source, parsed, cleaning, Accounts(table), workers)
        found, name = run.read(), validation.named(run.inputs)
        if not found.counts["days"].sum():
            raise InputError(_say("no_values", name=name))
        if needs_local_time:
            validation.check_clock(found.counts, run.inputs)
        ids = found.counts["id"].unique().sort()
        customers = run.accounts.customers_of(ids, found.labels, found.notes)
        findings = (found.plan.as_finding(), *found.notes.findings())
    if not run.is_on_disk:
        workers.close()
    facts = customers, cleaning, found.plan, findings, name
    return View(found.kept, found.counts, *facts, workers.map if run.is_on_disk else on_threads)


@dataclass(frozen=True)
class _Shelf:
    """One bucket, in memory or in a file of the work folder."""

    content: Measured | Path

    def __call__(self, part: Wanted, with_curves: bool) -> Measured:
        measured = self.content
        if isinstance(measured, Path):
            with measured.open("rb") as file:
                measured = Measured(*pickle.load(file), *(pickle.load(file) if with_curves else ()))
        return (measured if with_curves else Measured(measured.days, measured.periods)).within(part)


def _shelve(cleaning: Cleaning, folder: Path | None, measured: Measured) -> tuple[Measured, _Shelf]:
    measured = fill_gaps(measured, cleaning)
    if folder is None:
        return measured, _Shelf(measured)
    with (path := new_path(folder)).open("wb") as file:
        pickle.dump((measured.days, measured.periods), file, protocol=5)
        pickle.dump((measured.import_kwh, measured.export_kwh), file, protocol=5)
    return measured, _Shelf(path)


@dataclass
class Run:
    """One reading of some files."""

    source: Any
    options: ReadOptions
    cleaning: Cleaning
    accounts: Accounts
    workers: Workers
    inputs: list[Input] = field(default_factory=list)
    is_on_disk: bool = False
    is_for_store: ClassVar[bool] = False

    def read(self) -> Reading:
        """Plan, spill and build. Where that shows meters to have been renamed, do it again."""
        first_notes, scratch = Notes(), self.workers.folder / "scratch"
        scratch.mkdir()
        with progress.stage(_say("looking")):
            files = Inputs(self.source, self.options, scratch, self.workers.map, first_notes)
        for is_first in (True, False):
            self.inputs, spilled = self._spill_all(files, scratch)
            spilled.spills += self.earlier(spilled)
            self.is_on_disk = self.workers.is_cluster or spilled.count > IN_MEMORY_READINGS
            results, conventions = self._build_all(spilled)
            evidence, notes = Evidence.of_all(result.evidence for result in results), spilled.notes
            validation.check_readings(evidence, conventions, notes, self.inputs)
            shelved = (result.counts.with_columns(shelf=n) for n, result in enumerate(results))
            counts = pl.concat(shelved, how="diagonal")
            if not (is_first and self.accounts.rename(self.renamed(counts, first_notes))):
                break
        notes.include(first_notes)
        validation.check_conflicts(evidence, counts, notes, self.inputs)
        known = spilled.channels, spilled.orders, results, conventions, counts
        notes.write_out()
        shutil.rmtree(scratch, ignore_errors=True)
        said = labels.latest(spilled.labels) if spilled.labels else None
        kept = [result.kept for result in results]
        return Reading(kept, counts, said, plan_as_read(self.inputs, *known), notes)

    def keeper(self) -> Callable[..., tuple[Measured, Any]]:
        """Return what puts each bucket away."""
        return partial(_shelve, self.cleaning, self.workers.folder if self.is_on_disk else None)

    def earlier(self, spilled: Spilled) -> list[Spill]:
        """Return readings from before that those of the files go on from."""
        return []

    def renamed(self, counts: pl.DataFrame, notes: Notes) -> dict[str, str]:
        """Return the earlier id of each meter that goes on under another."""
        return renamed_ids(by_meter(counts), notes)

    def _spill_all(self, files: Inputs, folder: Path) -> tuple[list[Input], Spilled]:
        """Plan and read. Blocks come to light only as rows are read, and call for a new plan."""
        while True:
            try:
                spilled = Spilled()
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

    def _build_all(self, spilled: Spilled) -> tuple[list[BucketResult], Conventions]:
        options = self.options, {own.family: own.options for own in self.inputs}, self.cleaning
        job = BucketJob(
            spilled.spills, sorted(spilled.channels), *options, self.keeper(), self.is_for_store
        )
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


def _spill(zone: str | None, known: Corrections, folder: Path, parts: Sequence[Part]) -> Spilled:
    """The first task: some parts of files, to one spill."""
    result, batches = Spilled(), []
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
    result.labels = [batch.labels for batch in batches if batch.labels is not None]
    result.times = _ends([int(end(b.records["time"])) for b in batches for end in (np.min, np.max)])
    result.spills = [write_spill(batches, folder)] if batches else []
    return result
