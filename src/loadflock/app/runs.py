"""The record of each run. It lies beside the run's results, in a folder of its own."""

import shutil
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from loadflock.language import LANGUAGES, Language, Text, say
from loadflock.meters.store.workbench import RECORD, RUNS

# The texts of a form, by the names of its command's options.
Values = dict[str, list[str]]
Said = dict[Language, str]
State = Literal["waiting", "running", "done", "failed", "cancelled", "interrupted"]


def said(text: Text) -> Said:
    """Write a phrase out in every language."""
    return {lang: str(say(text, lang)) for lang in LANGUAGES}


def page_name(lang: Language) -> str:
    """Name the file that holds a run's report in one language, without Plotly."""
    return f".page.{lang}.html"


class Remark(BaseModel):
    """A finding, warning or error, with any examples and the options that would change it."""

    text: Said
    examples: list[Said] = []
    options: Values = {}  # the values that it suggests for each, if any
    file: str | None = None
    line: int | None = None


class Reading(BaseModel):
    """How files of one kind were read."""

    files: list[str]
    facts: list[tuple[Said, Said]]
    columns: dict[str, Said]  # what each was taken for
    roles: list[Said]


class Outcome(BaseModel):
    """What a worker hands back."""

    error: Remark | None = None
    traceback: str = ""  # of an error that was not foreseen
    findings: list[Said] = []
    main_finding: Said | None = None
    warnings: list[Remark] = []
    quality: list[Remark] = []
    readings: list[Reading] = []
    import_number: int | None = None

    @property
    def headline(self) -> Said | None:
        return (
            self.error.text if self.error else self.main_finding or next(iter(self.findings), None)
        )


class Run(BaseModel):
    """One use of a command: run.json."""

    version: Literal[1] = 1
    number: int
    command: str = Field(pattern="^[a-z]+$")
    values: Values
    lang: Language
    started: datetime
    seconds: float = 0
    state: State = "waiting"
    revision: str = ""  # of the store that it read
    outcome: Outcome = Outcome()

    @property
    def place(self) -> str:
        """Its folder, from the store's."""
        return f"{RUNS}/{self.number:04}-{self.command}"

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


class Runs:
    """A store's runs. They are read from disk, where an erasure may have changed them."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._lock = RLock()  # Windows cannot replace a file that is being read

    def all(self) -> list[Run]:
        """List the runs, the newest first."""
        with self._lock:
            found = []
            for path in (self._store / RUNS).glob(f"*/{RECORD}"):
                with suppress(OSError, ValidationError):
                    stat = path.stat()
                    found.append((_read(path, stat.st_mtime_ns, stat.st_size), path.parent.name))
        own = (run for run, name in found if run.place == f"{RUNS}/{name}")
        return sorted(own, key=lambda run: -run.number)

    def done(self, *commands: str) -> list[Run]:
        """List the finished runs of some commands, the newest first."""
        return [run for run in self.all() if run.command in commands and run.state == "done"]

    def latest(self, *commands: str) -> Run | None:
        """Return the newest finished run on all homes or, if there is none, on some."""
        done = self.done(*commands)
        return min(done, key=lambda run: "where" in run.values, default=None)

    def add(self, command: str, values: Values, lang: Language) -> Run:
        """Record a run that is yet to start."""
        with self._lock:
            number = next_number(self._store / RUNS)
            now = datetime.now().astimezone()
            run = Run(number=number, command=command, values=values, lang=lang, started=now)
            (self._store / run.place).mkdir(parents=True)
            self.save(run)
        return run

    def save(self, run: Run) -> None:
        """Replace a run's record whole."""
        path = self._store / run.place / RECORD
        with self._lock:
            (new := path.with_name(f".{RECORD}")).write_text(run.model_dump_json(), "utf-8")
            new.replace(path)
            _read.cache_clear()  # two saves may fall within one tick of the file system's clock

    def delete(self, run: Run) -> None:
        """Delete a run and its results. Its empty folder stays, to keep its number taken."""
        folder = self._store / run.place
        with self._lock:
            for path in sorted(folder.iterdir(), key=lambda path: path.name == RECORD):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def next_number(folder: Path) -> int:
    """Return the number after those of subfolders that are named as 0007-segment is."""
    starts = (path.name.partition("-")[0] for path in folder.glob("*-*"))
    return max((int(start) for start in starts if start.isdecimal()), default=0) + 1


@lru_cache(maxsize=4096)
def _read(path: Path, _time_ns: int, _size: int) -> Run:
    return Run.model_validate_json(path.read_bytes())
