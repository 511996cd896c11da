"""An import: files are read once, and laid over what the store holds."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import PurePath
from typing import Any, ClassVar

import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.meters import selection
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.days import Where
from loadflock.meters.findings import Notes
from loadflock.meters.measured import Part
from loadflock.meters.meter_table import by_meter, renamed_ids, resolutions
from loadflock.meters.reading import labels, validation
from loadflock.meters.reading.accounts import Accounts
from loadflock.meters.reading.assemble.shuffle import Spill
from loadflock.meters.reading.inputs import listed
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.pipeline import Reading, Run, Spilled
from loadflock.meters.reading.records import NotMeterData
from loadflock.meters.store import customers, registers, staging, updating
from loadflock.meters.store.folder import Change
from loadflock.meters.store.manifest import Import, Manifest, TableName, Unit, phrase
from loadflock.meters.store.opening import accounts_of, summary_of, totals_after
from loadflock.meters.store.results import MeterImport, tally
from loadflock.meters.store.shards import with_shards
from loadflock.meters.workers import Workers, on_threads
from loadflock.tables.files import File
from loadflock.tables.table import Origin, Table, quoted
from loadflock.tables.writing.manifest import sha256_of

# Only the latest imports keep the files that they replaced.
UNDO_DEPTH = 12


@dataclass(frozen=True)
class Request:
    """What is to be imported, and how."""

    files: Sequence[File]
    frames: Sequence[Any]
    customers: Table | None
    weather: pl.DataFrame | None
    options: ReadOptions
    cleaning: Mapping[str, Any]
    where: dict[str, list[str]]
    part: Part
    readmit: Sequence[str]
    notes: Notes

    @classmethod
    def of(
        cls, source: Any, where: Where | None, dates: tuple[Any, Any], **others: Any
    ) -> "Request":
        """List the files, and refuse what can be refused before the store is touched."""
        notes, part = Notes(), Part(None, *selection.date_range(*dates))
        has_source = not (source is None or (isinstance(source, list | tuple) and not source))
        if not has_source and others["customers"] is None and others["weather"] is None:
            raise InputError(phrase("nothing_given"))
        files, frames = listed(source, notes) if has_source else ([], [])
        return cls(
            files, frames, where=selection.conditions(where), part=part, notes=notes, **others
        )


@dataclass(kw_only=True)
class _Run(Run):
    """Reading that goes on from a store's registers and ids, and leaves its buckets staged."""

    change: Change
    homes: pl.DataFrame | None
    is_for_store: ClassVar[bool] = True

    def keeper(self) -> Callable[..., Any]:
        return partial(staging.stage, self.workers.folder)

    def earlier(self, spilled: Spilled) -> list[Spill]:
        numbers = {entry.shard for entry in self.change.files if entry.table == "registers"}
        if self.homes is None or not numbers:
            return []
        homes = self.homes.filter(
            pl.col("shard").is_in(numbers), pl.col("id").is_in(spilled.ids().implode())
        )
        shards = updating.shards_of(self.change.folder, self.change.files, self.cleaning)
        tasks = [
            (shards[n], ids) for n, ids in homes.group_by("shard").agg("id").sort("shard").rows()
        ]
        first, last = (date(1970, 1, 1) + timedelta(seconds=own) for own in spilled.times)
        work = partial(registers.neighbours, spilled.channels, (first, last), self.workers.folder)
        with progress.stage(phrase("joining")):
            return list(filter(None, self.workers.map(work, tasks)))

    def renamed(self, counts: pl.DataFrame, notes: Notes) -> dict[str, str]:
        """A home keeps the id that it has in the store, whichever came first."""
        if self.homes is None:
            return super().renamed(counts, notes)
        if counts["id"].is_in(self.homes["id"].implode()).all():
            return {}
        stored = self.change.table("counts")
        frames = [counts.drop("shelf")] + ([] if stored is None else [stored.drop("shard")])
        earlier = renamed_ids(by_meter(pl.concat(frames, how="diagonal")), Notes())
        known = set(self.homes["id"])
        pairs = ((old, new) if new in known else (new, old) for new, old in earlier.items())
        found = {new: old for new, old in pairs if new not in known}
        notes.add("renamed", len(found), (f"{quoted(a)} → {quoted(b)}" for b, a in found.items()))
        return found


@dataclass
class Importer:
    """Carries out one import, as a change of a store."""

    change: Change
    request: Request
    workers: Workers
    changed: set[Unit] = field(default_factory=set)

    def __post_init__(self) -> None:
        before = self.change.before
        self.number = len(before.imports) + 1
        self.homes = self.change.table("homes")
        self.cleaning = Cleaning.parse(
            dict(before.cleaning) | dict(self.request.cleaning), "[cleaning]"
        )
        self.notes = self.request.notes

    @property
    def _known(self) -> pl.Series:
        return pl.Series("id", dtype=pl.String) if self.homes is None else self.homes["id"]

    def _put(self, name: TableName, frame: pl.DataFrame | None) -> None:
        if self.change.put(name, frame):
            self.changed.add((name, "", -1))

    def run(self) -> MeterImport:
        """Read, merge and commit. An import that changes nothing leaves no trace."""
        known, readmits = len(self._known), self._readmit()
        accounts = self._accounts()
        options = self._digests(accounts)
        sources = self._sources(options, readmits)
        found = self._read(sources.filter(~pl.col("is_known"))["place"], accounts)
        kept_out = self._take_homes(found, accounts) if found else 0
        kept_out = max(kept_out, self._take_customers(accounts, found is not None))
        self._take_weather()
        outcomes = self._take_readings(found)
        totals, months, corrections = tally(outcomes)
        totals |= {"files": len(sources) - sources["is_known"].sum() + len(self.request.frames)}
        totals |= {"new_homes": len(self._known) - known}
        is_change = bool(self.changed) or readmits or self.cleaning != self.change.before.cleaning
        after = self.change.before
        if is_change:
            after = self._commit(found, sources, options, totals, outcomes)
        return MeterImport(
            number=self.number if is_change else None,
            totals=totals,
            months=months,
            corrections=corrections,
            known_files=int(sources["is_known"].sum()),
            erased_homes=kept_out,
            tables=tuple(sorted(name for name, month, _ in self.changed if not month)),
            plan=found.plan if found else None,
            summary=summary_of(after),
            quality=(*([found.plan.as_finding()] if found else []), *self.notes.findings()),
        )

    def _readmit(self) -> bool:
        if not self.request.readmit or (erased := self.change.table("erased")) is None:
            return False
        digests = customers.digests(self.change.before.salt, pl.Series(self.request.readmit))
        return self.change.put("erased", erased.filter(~pl.col("digest").is_in(digests.implode())))

    def _accounts(self) -> Accounts:
        """Registers take their multipliers from the table given, or else from the store's."""
        change, given = self.change, self.request.customers
        if given is not None and (old := change.table("customers")) is not None:
            new = customers.as_text(given)
            keys = (customers.key_of(rows, self._known) for rows in (old, new))
            given = Table(customers.merged(old, next(keys), new, next(keys)), Origin(given.name))
        return accounts_of(change.folder, change.files, given)

    def _digests(self, accounts: Accounts) -> dict[str, str]:
        """What could make a file read differently. An option may hold an id, so none is kept."""
        given = self.request.options.model_dump(
            mode="json", exclude={"work_folder"}, exclude_none=True
        )
        if (
            self.request.customers is not None
            and (ratios := accounts.corrections.multipliers) is not None
        ):
            given["multipliers"] = ratios.filter(pl.col("multiplier") != 1).sort("key").rows()
        return {name: self._digest(value) for name, value in given.items()}

    def _digest(self, *values: Any) -> str:
        return hashlib.sha256(repr((self.change.before.salt, values)).encode()).hexdigest()[:32]

    def _sources(self, options: dict[str, str], reads_all: bool) -> pl.DataFrame:
        """A row for each file. It is known if an import read it, with these options or more."""
        files, part = (
            self.request.files,
            (self.request.where, self.request.part.first, self.request.part.last),
        )
        with progress.stage(phrase("comparing")):
            contents = list(on_threads(sha256_of, [file.path for file in files]))
        rows = {
            "place": range(len(files)),
            "name": [file.name for file in files],
            "key": [self._digest(content, part) for content in contents],
            "named_key": [
                self._digest(own, part, PurePath(f.name).name)
                for own, f in zip(contents, files, strict=True)
            ],
        }
        sources = pl.DataFrame(rows, {"place": pl.Int64} | dict.fromkeys(list(rows)[1:], pl.String))
        alike = [
            each.number
            for each in self.change.before.standing
            if options.items() <= each.options.items()
        ]
        stored = self.change.table("sources")
        keys = (
            []
            if stored is None or reads_all
            else stored.filter(pl.col("import").is_in(alike))["key"].to_list()
        )
        return sources.with_columns(
            is_known=pl.col("key").is_in(keys) | pl.col("named_key").is_in(keys)
        )

    def _read(self, places: pl.Series, accounts: Accounts) -> Reading | None:
        request = self.request
        if not (source := [*(request.files[place] for place in places), *request.frames]):
            return None
        layouts = ReadOptions.parse({"layouts": self.change.before.layouts}).layouts or {}
        options = request.options.model_copy(
            update={"layouts": layouts | (request.options.layouts or {})}
        )
        run = _Run(
            source,
            options,
            self.cleaning,
            accounts,
            self.workers,
            change=self.change,
            homes=self.homes,
        )
        try:
            found = run.read()
        except NotMeterData:
            if len(places) == len(request.files) or any(request.files[n].asked_for for n in places):
                raise
            return None  # all that is new in a folder is something else
        validation.check_clock(found.counts, run.inputs)
        if all(bucket.index.is_empty() for bucket in found.kept):
            raise InputError(phrase("reading.no_readings", name=validation.named(run.inputs)))
        self.notes.include(found.notes)
        return found

    def _take_homes(self, found: Reading, accounts: Accounts) -> int:
        """Give new homes a shard, beside others of their area. Returns how many are kept out."""
        roster = by_meter(found.counts.drop("shelf"))
        erased = customers.erased_among(self.change, roster["id"], self._known)
        roster = roster.filter(~pl.col("id").is_in(erased.implode()))
        said = [rows for rows in (self.change.table("labels"), found.labels) if rows is not None]
        latest = labels.latest(said) if said else None
        described = accounts.customers_of(roster["id"], latest, Notes()) if len(roster) else None
        homes = resolutions(roster).join(roster.select("id", "interval_minutes"), on="id")
        if self.request.where and len(homes):
            chosen = selection.chosen_ids(
                homes.drop("interval_minutes"), described, self.request.where
            )
            homes = homes.filter(pl.col("id").is_in(chosen.implode()))
        self.taken = homes["id"]
        new = homes.filter(~pl.col("id").is_in(self._known.implode())).sort("id")
        if described is not None and "area" in described.columns:
            new = new.join(described.select("id", "area"), "id", "left").sort("area", "id")
        if len(new):
            new = new.select(
                "id", "interval_minutes", pl.lit(self.number, pl.Int32).alias("import")
            )
            self.homes = with_shards(self.homes, new)
            self._put("homes", self.homes)
        if latest is not None:
            old, is_taken = self.change.table("labels"), pl.col("id").is_in(self.taken.implode())
            rest = [] if old is None else [old.filter(~is_taken)]
            self._put(
                "labels", pl.concat([latest.filter(is_taken), *rest], how="diagonal").sort("id")
            )
        pairs = pl.DataFrame(
            list(accounts.corrections.earlier_ids.items()),
            {"later_id": pl.String, "id": pl.String},
            orient="row",
        )
        self._put(
            "renamed", pairs.filter(pl.col("id").is_in(self._known.implode())).sort("later_id")
        )
        return len(erased)

    def _take_customers(self, accounts: Accounts, has_readings: bool) -> int:
        """Keep the merged customer table. Returns how many of its customers are kept out."""
        if (given := self.request.customers) is None or accounts.table is None:
            return 0
        customers.key_of(customers.as_text(given), self._known, given.name)
        rows = customers.as_text(accounts.table)
        key = customers.key_of(rows, self._known)
        erased = customers.erased_among(self.change, rows[key], self._known)
        rows = rows.filter(~rows[key].is_in(erased.implode()).fill_null(False))
        self._put("customers", rows.sort(key, maintain_order=True))
        return len(erased)

    def _take_weather(self) -> None:
        if (weather := self.request.weather) is not None:
            old = self.change.table("weather")
            both = weather if old is None else pl.concat([old, weather], how="diagonal_relaxed")
            self._put("weather", both.unique("date", keep="last").sort("date"))

    def _take_readings(self, found: Reading | None) -> list[pl.DataFrame]:
        change, tasks = self.change, {}
        shards = updating.shards_of(change.folder, change.files, self.cleaning)
        if self.cleaning != change.before.cleaning:
            for number, shard in shards.items():
                tasks[number] = updating.Update(
                    shard, stale_months={e.month for e in shard.entries}
                )
        if found and self.homes is not None:
            staged = staging.together(found.kept)
            homes = self.homes.filter(pl.col("id").is_in(self.taken.implode())).select(
                "id", "shard"
            )
            index = staged.index.join(homes, on="id", maintain_order="left")
            for (number,), own in index.partition_by("shard", as_dict=True).items():
                task = tasks.get(number) or updating.Update(shards[number])
                tasks[number] = replace(
                    task, staged=replace(staged, index=own), part=self.request.part
                )
        updates = updating.apply(change, [tasks[n] for n in sorted(tasks)], self.workers.map)
        self.changed.update(unit for update in updates for unit in update.changed)
        return [update.outcomes for update in updates if update.outcomes is not None]

    def _commit(
        self,
        found: Reading | None,
        sources: pl.DataFrame,
        options: dict[str, str],
        totals: dict[str, Any],
        outcomes: list[pl.DataFrame],
    ) -> Manifest:
        change, plan = self.change, found.plan if found else None
        is_named = plan and any(
            "id" not in own.columns or "time" not in own.columns for own in plan.inputs
        )
        read = sources.filter(~pl.col("is_known")).select(
            pl.lit(self.number, pl.Int32).alias("import"),
            "name",
            key="named_key" if is_named else "key",
        )
        old = change.table("sources")
        change.put("sources", read if old is None else pl.concat([old, read]))
        dates = pl.concat(outcomes) if outcomes else None
        record = Import(
            number=self.number,
            time=datetime.now(UTC).replace(microsecond=0),
            plan=plan
            and replace(plan, inputs=tuple(replace(own, files=()) for own in plan.inputs)),
            findings=dict(self.notes.counts),
            options=options,
            totals=totals,
            first_date=None if dates is None else dates["first_date"].min(),  # type: ignore[arg-type]
            last_date=None if dates is None else dates["last_date"].max(),  # type: ignore[arg-type]
            changed=tuple(sorted(self.changed)),
            replaced=tuple(entry for entry in change.before.files if entry.unit in self.changed),
        )
        old_ones = {each.number for each in change.before.standing[: 1 - UNDO_DEPTH or None]}
        imports = [
            each.model_copy(update={"replaced": None}) if each.number in old_ones else each
            for each in change.before.imports
        ]
        return change.commit(
            **totals_after(change, imports=(*imports, record), cleaning=self.cleaning)
        )
