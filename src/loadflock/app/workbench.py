"""A store as the workbench sees it: its homes, with the uploads and runs that are kept in it."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import polars as pl
import polars.selectors as cs

import loadflock
from loadflock.app.columns import columns_of
from loadflock.app.lists import Listing, read_list, typed
from loadflock.app.queue import Queue
from loadflock.app.runs import Run, Runs
from loadflock.app.uploads import Upload, Uploads
from loadflock.errors import InputError
from loadflock.home.results import HomeDescription
from loadflock.households.advice import home_advice
from loadflock.language import Language, Phrase
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.store.folder import Folder, changing
from loadflock.meters.store.manifest import MANIFEST
from loadflock.meters.store.opening import Store, StoreSummary
from loadflock.planning.tariffs.tariff import example_files
from loadflock.report.rendering import report_html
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
        self._locks: dict[str, Any] = {}
        self._kept: dict[str, tuple[Any, Any]] = {}
        self.runs, self.uploads = Runs(store), Uploads(store)
        self._loader, self._has_described = ThreadPoolExecutor(1), False
        self.queue = Queue(store, self.runs, lambda: self.contents.revision, self._start_loading)
        self._start_loading()

    def wait(self) -> None:
        """Wait for the runs in line, and for what is then loaded ahead."""
        self.queue.wait()
        self._loader.submit(int).result()

    def close(self) -> None:
        self.queue.close()
        self._loader.shutdown(cancel_futures=True)

    def _keeping(self, name: str, paths: list[Path], load: Callable[[], T]) -> T:
        stats = (path.stat() for path in paths)
        stamp = paths, [(own.st_mtime_ns, own.st_size, own.st_ino) for own in stats]
        with self._locks.setdefault(name, RLock()):
            if self._kept.get(name, (None,))[0] != stamp:
                self._kept[name] = stamp, load()
            return self._kept[name][1]

    def _start_loading(self) -> None:
        """Do ahead what pages would wait for. If that fails, the page will say why."""
        self._loader.submit(self._load)

    def _load(self) -> None:
        if not self.contents.has_readings:
            return
        (customers := self.customers(self.lang)).prepare()
        if areas := self.runs.latest("areas"):
            self.listing(areas, "area_homes.csv")
        if self.placing and not self._has_described:
            self._has_described = True  # the first customer's page loads the libraries
            report_html(self.describe(customers.frame["id"][0]), self.lang)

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
        """Return where the model lies that a run of `segment` made, or that another used."""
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
        homes = store.meters.select("id", "status", "days", "used_kwh")
        if run:
            placed = self._placed(run, lang).drop(homes.columns[1:], strict=False)
            homes = homes.join(placed, on="id", how="left", maintain_order="left")
        every = with_customer_columns(homes, store.customers)
        described = [typed(own) for own in every if own.name not in homes]
        first = homes.select(cs.by_name("id", "segment_name", require_all=False))
        return Listing(
            pl.DataFrame([*first, *described, *homes.drop(first.columns)]), columns_of("segment")
        )

    def _placed(self, run: Run, lang: Language) -> pl.DataFrame:
        """Return a run's assignments in today's words, without the customer table's columns."""
        placed, model = self.listing(run, ASSIGNMENTS).frame, self.model_of(run)
        names = {each.number: each.name.text.render(lang) for each in model.segments}
        return placed[:, : placed.get_column_index("advice")].with_columns(
            pl.col("segment").replace_strict(names, default=None).alias("segment_name"),
            home_advice(placed, model, lang),
        )
