"""A store's folder: reading its files, and changing it whole or not at all.

New files get new names, and count only once the manifest that lists them has replaced the old one.
So a reader needs no lock, and a writer that is killed leaves only files for the next to clear up.
"""

import io
import os
import re
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from secrets import token_hex
from typing import TypeVar, get_args

import polars as pl
from filelock import FileLock, Timeout

from loadflock import progress
from loadflock.errors import InputError
from loadflock.language.causes import cause_of
from loadflock.meters.store.manifest import (
    DATA_FILE,
    LOCK,
    MANIFEST,
    Entry,
    Manifest,
    TableName,
    Unit,
    damaged,
    parse_manifest,
    phrase,
)
from loadflock.tables.writing.failures import is_disk_full

_NEXT_MANIFEST = ".loadflock-store.next"
# A job that opened the store before a change can go on reading for this long.
_GRACE = timedelta(days=1)
_PATIENCE_SECONDS = 5

T = TypeVar("T")


def is_store(source: object) -> bool:
    """Tell whether `source` is the path of a store, even of one that has lost its manifest."""
    if not isinstance(source, str | PathLike):
        return False
    path = Path(source).expanduser()
    marks = (path / name for name in (MANIFEST, LOCK))
    return any(map(os.path.isfile, marks)) or any(Folder(path).data_files(["homes"]))


@dataclass(frozen=True)
class Folder:
    """Where a store lies. It can be sent to another machine."""

    path: Path

    @classmethod
    def at(cls, path: str | PathLike[str]) -> "Folder":
        """Return the folder of a store that exists."""
        if not is_store(path):
            raise InputError(phrase("not_a_store", path=path))
        return cls(Path(path).expanduser().absolute())

    @classmethod
    def made_at(cls, path: str | PathLike[str]) -> "Folder":
        """Return the folder of a store, which may be new. It must hold nothing else."""
        folder = cls(Path(path).expanduser().absolute())
        if folder.path.is_file():
            raise InputError(phrase("not_empty", path=path))
        with folder.explaining_failures():
            folder.path.mkdir(parents=True, exist_ok=True)
            if any(folder.path.iterdir()) and not is_store(path):
                raise InputError(phrase("not_empty", path=path))
        return folder

    def manifest(self) -> Manifest:
        """Read the manifest. A store that no import has yet written to is empty."""
        # Looked for first: a first import writes its manifest before any of these.
        has_data = any(self.data_files())
        try:
            return parse_manifest(_patiently((self.path / MANIFEST).read_bytes), self.path)
        except FileNotFoundError:
            if has_data:
                raise damaged(self.path, MANIFEST) from None
            return Manifest()

    def data_files(self, tables: Iterable[str] = get_args(TableName)) -> Iterator[str]:
        """List the files that are named as ours are, whether or not the manifest has them."""
        for table in tables:
            for folder, _, names in os.walk(self.path / table):
                inner = Path(folder).relative_to(self.path).as_posix()
                paths = (f"{inner}/{name}" for name in names)
                yield from (path for path in paths if re.fullmatch(DATA_FILE, path))

    def holds_other_files(self) -> bool:
        """Tell whether any file in the folder is no part of a store."""
        ours = {self.path / name for name in (MANIFEST, LOCK, _NEXT_MANIFEST, *self.data_files())}
        return any(path not in ours for path in self.path.rglob("*") if not path.is_dir())

    def check_sizes(self, entries: Iterable[Entry]) -> None:
        """Refuse a store of which a file is missing or cut short. No file is opened."""
        for entry in entries:
            with suppress(FileNotFoundError):
                if os.stat(f"{self.path}/{entry.path}").st_size == entry.bytes:  # noqa: PTH116
                    continue
            raise self._lost(entry)

    def content(self, entry: Entry) -> bytes:
        """Read a file whole, so that none stays open, and check it."""
        with suppress(FileNotFoundError):
            content = (self.path / entry.path).read_bytes()
            if zlib.crc32(content) == entry.crc32:
                return content
        raise self._lost(entry)

    def _lost(self, entry: Entry) -> InputError:
        if all(entry.path != other.path for other in self.manifest().needed):
            return InputError(phrase("changed_meanwhile", path=self.path))
        return damaged(self.path, entry.path)

    def read(self, entry: Entry, columns: list[str] | None = None) -> pl.DataFrame:
        """Read one file's table."""
        return pl.read_parquet(self.content(entry), columns=columns, parallel="none")

    def table(self, entries: Iterable[Entry], name: TableName) -> pl.DataFrame | None:
        """Read all that these files hold of a table; None if they hold none of it."""
        frames = [self.read(entry) for entry in entries if entry.table == name]
        return pl.concat(frames, how="diagonal") if frames else None

    def write(self, frame: pl.DataFrame, unit: Unit, slots: int = 0) -> Entry:
        """Write a table under a new name. It is no part of the store until a manifest lists it."""
        table, month, shard = unit
        buffer = io.BytesIO()
        frame.write_parquet(buffer, compression="lz4" if slots else "zstd", statistics=False)
        content = buffer.getvalue()
        name = f"{month}/{shard:04}-{token_hex(8)}" if month else token_hex(8)
        path = self.path / table / f"{name}.parquet"
        with self.explaining_failures():
            path.parent.mkdir(parents=True, exist_ok=True)
            _write_durably(path, content)
        homes = frame["id"].rle_id().max() if "id" in frame.columns and month else None
        return Entry(
            table=table,
            month=month,
            shard=shard,
            slots=slots,
            path=path.relative_to(self.path).as_posix(),
            rows=len(frame),
            homes=0 if homes is None else homes + 1,  # type: ignore[arg-type, operator]
            bytes=len(content),
            crc32=zlib.crc32(content),
        )

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn a failure to write in this block into an error that names the store."""
        try:
            yield
        except OSError as error:
            key = "disk_full" if is_disk_full(error) else "cannot_write"
            raise InputError(phrase(key, path=self.path, reason=cause_of(error))) from None

    def publish(self, manifest: Manifest) -> None:
        """Replace the manifest, in one step."""
        with self.explaining_failures():
            _write_durably(self.path / _NEXT_MANIFEST, manifest.as_bytes())
            _patiently(lambda: (self.path / _NEXT_MANIFEST).replace(self.path / MANIFEST))

    def sweep(self) -> list[str]:
        """Delete the files that the manifest has no use for. Returns those that would not go."""
        manifest, stuck = self.manifest(), []
        wanted = {entry.path for entry in manifest.needed} | manifest.retired.keys()
        for name in [*(name for name in self.data_files() if name not in wanted), _NEXT_MANIFEST]:
            try:
                (self.path / name).unlink(missing_ok=True)
            except OSError:  # on Windows, another program has it open
                stuck.append(name)
        return stuck


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _patiently(action: Callable[[], T]) -> T:
    """Windows refuses to replace a file that is being read, and to read one being replaced."""
    deadline = time.monotonic() + (_PATIENCE_SECONDS if os.name == "nt" else 0)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


class Change:
    """The files of a store as a writer, who holds its lock, means to leave them."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.before = folder, folder.manifest()
        self.files = list(self.before.files)

    def table(self, name: TableName) -> pl.DataFrame | None:
        """Read a table that has one file, as it now stands."""
        return self.folder.table(self.files, name)

    def put(self, name: TableName, frame: pl.DataFrame | None) -> bool:
        """Replace a table that has one file. Returns whether it differs from what was there."""
        old, frame = self.table(name), None if frame is None or frame.is_empty() else frame
        if old is frame or (old is not None and frame is not None and old.equals(frame)):
            return False
        self.begin()
        unit: Unit = (name, "", -1)
        self.replace({unit}, [] if frame is None else [self.folder.write(frame, unit)])
        return True

    def replace(self, units: Collection[Unit], entries: Sequence[Entry]) -> None:
        """Put `entries` in place of all files of these units."""
        self.files = [entry for entry in self.files if entry.unit not in units] + list(entries)

    def begin(self) -> None:
        """Give a new store its empty manifest, since data files without one would be damage."""
        if not (self.folder.path / MANIFEST).exists():
            self.folder.publish(self.before)

    def commit(self, *, spares_readers: bool = True, **fields: object) -> Manifest:
        """Make the change, with these other fields of the manifest."""
        files = tuple(sorted(self.files, key=lambda e: (e.table, e.month, e.shard, e.slots)))
        after = self.before.model_copy(update={"files": files, **fields})
        now, needed = datetime.now(UTC), {entry.path for entry in after.needed}
        retired = {
            path: since for path, since in self.before.retired.items() if now - since < _GRACE
        }
        retired |= {entry.path: now for entry in self.before.files if entry.path not in needed}
        after = after.model_copy(update={"retired": retired if spares_readers else {}})
        self.folder.publish(after)
        return after


@contextmanager
def changing(folder: Folder) -> Iterator[Change]:
    """Wait for any other writer, and clear up after this one and any that was killed."""
    lock = FileLock(folder.path / LOCK)
    with folder.explaining_failures():
        try:
            lock.acquire(timeout=0)
        except Timeout:
            with progress.stage(phrase("waiting")):
                lock.acquire()
    try:
        change = Change(folder)
        folder.check_sizes(change.files)
        folder.sweep()
        try:
            yield change
        finally:
            folder.sweep()
    finally:
        lock.release()
