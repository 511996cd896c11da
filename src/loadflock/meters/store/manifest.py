"""The manifest: the one file of a store that is ever replaced."""

import json
import zlib
from datetime import date, datetime
from pathlib import Path
from secrets import token_hex
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.reading.plan import ReadingPlan
from loadflock.settings import Settings

MANIFEST, LOCK = "loadflock-store.json", ".loadflock-store.lock"
VERSION = 1
# A data file's path. It cannot lead out of the store, and no other file is ever deleted.
DATA_FILE = r"[a-z]+/(?:\d{4}-\d\d/\d+-)?[0-9a-f]{16}\.parquet"

TableName = Literal[
    "days", "curves", "exports", "periods", "registers",
    "homes", "counts", "labels", "customers", "weather", "renamed", "sources", "erased",
]  # fmt: skip
# Files that change together: a table, with a month and a shard if it has them.
Unit = tuple[TableName, str, int]

phrase = phrases_of("store")


class Entry(Settings):
    """One Parquet file. It is never changed once it is written."""

    table: TableName
    month: Annotated[str, Field(pattern=r"^(\d{4}-(0[1-9]|1[0-2]))?$")] = ""
    shard: int = -1
    slots: int = 0  # of curves and exports
    path: Annotated[str, Field(pattern=f"^{DATA_FILE}$")]
    rows: int
    homes: int
    bytes: int
    crc32: int

    @property
    def unit(self) -> Unit:
        """The curves of a month's days belong with those days."""
        return "days" if self.slots else self.table, self.month, self.shard


class Import(Settings):
    """What one import read and changed."""

    number: int
    time: datetime
    is_undone: bool = False
    plan: ReadingPlan | None  # None if it brought only customers or weather
    findings: dict[str, int]
    options: dict[str, str]  # a digest of each reading option that was given
    totals: dict[str, int | float]
    first_date: date | None
    last_date: date | None
    changed: tuple[Unit, ...]
    replaced: tuple[Entry, ...] | None  # the files of those units before. None once they are gone


class Totals(Settings):
    """The store as a whole, as the last change left it."""

    homes: int = 0
    first_date: date | None = None
    last_date: date | None = None
    import_kwh: float = 0
    export_kwh: float = 0
    status_counts: dict[str, int] = Field(default_factory=dict)
    resolutions: dict[str, int] = Field(default_factory=dict)
    rates: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    areas: int = 0


class Manifest(Settings):
    """Everything that a store holds. A file that it does not list is no part of the store."""

    format: Literal["loadflock-store"] = "loadflock-store"
    version: int = VERSION
    salt: str = Field(default_factory=lambda: token_hex(16))
    cleaning: Cleaning = Field(default_factory=lambda: Cleaning.parse({}))
    totals: Totals = Field(default_factory=Totals)
    imports: tuple[Import, ...] = ()
    files: tuple[Entry, ...] = ()
    # Files that a reader of an earlier manifest may still want, and since when.
    retired: dict[str, datetime] = Field(default_factory=dict)

    @property
    def standing(self) -> list[Import]:
        """The imports that have not been undone."""
        return [each for each in self.imports if not each.is_undone]

    @property
    def needed(self) -> list[Entry]:
        """The files of the store, and those that an undo would bring back."""
        return [*self.files, *(entry for each in self.standing for entry in each.replaced or ())]

    @property
    def layouts(self) -> dict[str, dict[str, Any]]:
        """How files with each header were last read. Another file's days may count from another."""
        plans = (each.plan.layouts for each in self.standing if each.plan)
        kept = {header: choices for layouts in plans for header, choices in layouts.items()}
        return {h: {n: v for n, v in own.items() if n != "day_one"} for h, own in kept.items()}

    def as_bytes(self) -> bytes:
        """Return it as JSON. The first line holds a checksum of the others."""
        body = self.model_dump_json(indent=1).encode().removeprefix(b"{\n")
        return b'{"crc32": %d,\n' % zlib.crc32(body) + body


def parse_manifest(content: bytes, folder: Path) -> Manifest:
    """Check and read the bytes of a manifest."""
    try:
        document = json.loads(content)
        if document["version"] > VERSION:
            raise InputError(phrase("newer", path=folder, version=document["version"]))
        if document.pop("crc32") == zlib.crc32(content.replace(b"\r", b"").partition(b"\n")[2]):
            return Manifest.model_validate(document)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, ValidationError):
        pass
    raise damaged(folder, MANIFEST)


def damaged(folder: Path, name: str) -> InputError:
    """Return the error for a file of a store that is missing or changed."""
    return InputError(phrase("damaged", path=folder, name=name))
