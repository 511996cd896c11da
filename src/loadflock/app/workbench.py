"""A store as the workbench sees it: its homes, with the uploads and runs that are kept in it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import polars as pl

import loadflock
from loadflock.app.columns import columns_of
from loadflock.app.lists import Listing, read_list
from loadflock.app.queue import Queue
from loadflock.app.runs import Run, Runs
from loadflock.app.uploads import Upload, Uploads
from loadflock.errors import InputError
from loadflock.home.results import HomeDescription
from loadflock.language import Language, Phrase
from loadflock.meters.store.folder import Folder, changing
from loadflock.meters.store.manifest import MANIFEST
from loadflock.meters.store.opening import Store, StoreSummary
from loadflock.planning.tariffs.tariff import example_files
from loadflock.segments.model import SegmentModel

ASSIGNMENTS = "assignments.csv"

T = TypeVar("T")


@dataclass(frozen=True)
class Contents:
    """What the store holds at one time."""

    path: Path
    summary: StoreSummary
    imports: pl.DataFrame

    @property
    def has_readings(self) -> bool:
        return self.summary.first_date is not None

    @property
    def revision(self) -> str:
        """Changes with every import and undo."""
        standing = self.imports.filter(~pl.col("is_undone"))["number"]
        return f"{len(standing)}.{standing.max() or 0!s}"

    @cached_property
    def days(self) -> Store:
        return loadflock.open_store(self.path)


def make_store(path: Path) -> Path:
    """Return a store's full path. An empty one is made where there is none."""
    folder = Folder.made_at(path)
    if not (folder.path / MANIFEST).exists():
        with changing(folder) as change:
            change.begin()
    return folder.path.resolve()


class Workbench:
    """Keeps what is slow to load until the files that it came from change."""

    def __init__(self, store: Path, lang: Language, *, is_demo: bool = False) -> None:
        self.store, self.lang, self.is_demo = store, lang, is_demo
        self._lock = RLock()
        self._kept: dict[str, tuple[Any, Any]] = {}
        self.runs, self.uploads = Runs(store), Uploads(store)
        self.queue = Queue(store, self.runs, lambda: self.contents.revision)
        self.queue.when_idle(self._load_ahead)

    def close(self) -> None:
        self.queue.close()

    def _keeping(self, name: str, paths: list[Path], load: Callable[[], T]) -> T:
        stats = (path.stat() for path in paths)
        stamp = paths, [(own.st_mtime_ns, own.st_size, own.st_ino) for own in stats]
        with self._lock:
            if self._kept.get(name, (None,))[0] != stamp:
                self._kept[name] = stamp, load()
            return self._kept[name][1]

    def _load_ahead(self) -> None:
        with suppress(InputError, OSError):  # the page that needs it will say what is wrong
            if self.contents.has_readings:
                self.customers(self.lang).prepare()

    @property
    def contents(self) -> Contents:
        def load() -> Contents:
            summary = loadflock.describe_store(self.store)
            return Contents(self.store, summary, loadflock.list_imports(self.store))

        return self._keeping("contents", [self.store / MANIFEST], load)

    @property
    def new_uploads(self) -> list[Upload]:
        """The meter files that no import has taken, the newest first."""
        imports = (run for run in self.runs.all() if run.state == "done" or run.is_active)
        taken = {place for run in imports for place in run.values.get("files", ())}
        return [
            own for own in self.uploads.all() if own.purpose == "files" and own.place not in taken
        ]

    def path(self, place: str) -> Path:
        """Return the path of a place in the store. No link may lead out of it."""
        if not (path := (self.store / place).resolve()).is_relative_to(self.store):
            raise InputError(Phrase("app.outside", path=place))
        return path

    def result(self, run: Run, name: str) -> Path:
        """Return the path of one of a run's results."""
        return self.path(f"{run.place}/{name}")

    def listing(self, run: Run, name: str) -> Listing:
        """Return one of a run's tables. The last of each name is kept."""
        path = self.result(run, name)
        return self._keeping(
            name, [path], lambda: Listing(read_list(path), columns_of(run.command, name))
        )

    @property
    def placing(self) -> Run | None:
        """The run that last placed the homes in segments."""
        return self.runs.latest("segment", "assign")

    def model_place(self, run: Run) -> str:
        """Return where the model lies that a run of `segment` made, or one of `assign` used."""
        return f"{run.place}/model.json" if run.command == "segment" else run.values["model"][0]

    def model_of(self, run: Run) -> SegmentModel:
        return loadflock.load_model(self.path(self.model_place(run)))

    def period_of(self, run: Run) -> tuple[date, date]:
        """Return the first and last day of the readings that a run placed the homes by."""
        summary = json.loads(self.result(run, "summary.json").read_bytes())
        return date.fromisoformat(summary["first_date"]), date.fromisoformat(summary["last_date"])

    def describe(self, home_id: str) -> HomeDescription:
        """Describe a home by the latest segments, and by the tariff that they were given."""
        given: dict[str, Any] = {}
        if run := self.placing:
            tariffs = (
                example_files().get(own) or self.path(own) for own in run.values.get("tariff", ())
            )
            given = {"run": self.path(run.place), "model": self.model_of(run)}
            given["tariff"] = [path for path in tariffs if path.is_file()]
        return loadflock.describe_home(self.contents.days, home_id, **given)

    def customers(self, lang: Language) -> Listing:
        """Return every home, with its latest segment under the name that it has now."""
        run, paths = self.placing, [self.store / MANIFEST]
        paths += [self.result(run, ASSIGNMENTS), self.path(self.model_place(run))] if run else []
        return self._keeping(f"customers {lang}", paths, lambda: self._customers(run, lang))

    def _customers(self, run: Run | None, lang: Language) -> Listing:
        store = self.contents.days
        described = store.homes.drop(store.meters.columns[1:])
        facts = store.meters.select("id", "status", "days", "used_kwh")
        homes = described.join(facts, on="id", suffix=" (readings)", maintain_order="left")
        if run is None:
            return Listing(homes, columns_of("segment"))
        placed, segments = self.listing(run, ASSIGNMENTS).frame, self.model_of(run).segments
        names = {each.number: each.name.text.render(lang) for each in segments}
        # A home's own advice also speaks of its traits, so it stays unless it is out of date.
        advice = {
            each.number: each.advice.text.render(lang)
            for each in segments
            if each.is_reworded or lang != run.lang
        }
        number = pl.col("segment").cast(pl.Int64)
        placed = placed.drop(set(homes.columns) - {"id"}, strict=False).with_columns(
            segment_name=number.replace_strict(names, default=None),
            advice=number.replace_strict(advice, default=pl.col("advice").cast(pl.String)),
        )
        both = homes.join(placed, on="id", how="left", maintain_order="left")
        return Listing(
            both.select("id", "segment_name", pl.exclude("id", "segment_name")),
            columns_of("segment"),
        )
