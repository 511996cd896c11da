"""From paths, folders and archives to plain files."""

import glob
import gzip
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Literal

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.causes import cause_of
from loadflock.tables.text import detect_encoding

MAX_UNPACKED_BYTES = 500 * 10**9
# Meter data packs to between a fifth and a fiftieth of its size.
MAX_UNPACK_RATIO = 300
_RATIO_APPLIES_FROM_BYTES = 64 * 10**6
MAX_NESTING = 3

Kind = Literal["text", "excel", "parquet", "zip", "gzip", "xml"]

_SIGNATURES: dict[bytes, Kind] = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "excel",
}
# In a folder or an archive, these are listed but not opened. Content decides for all others.
_OTHER_SUFFIXES = re.compile(
    r"(?i)\.(md|rst|json|toml|ya?ml|ini|log|py|ipynb|r|js|css|xsd|xslt?|sql|pdf|docx?|pptx?|odt"
    r"|png|jpe?g|gif|svg|bak|tmp|crc|exe|rar|7z)$"
)
_HIDDEN = re.compile(r"(^|/)(\.[^/]|~\$|__MACOSX|_SUCCESS)")
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)

_say = phrases_of("files")


@dataclass(frozen=True)
class File:
    name: str  # for messages
    path: Path
    # False for what was only found in a folder or an archive, and so may be something else.
    asked_for: bool = True

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def may_be_table(self) -> bool:
        return self.asked_for or not _OTHER_SUFFIXES.search(self.name)

    def start(self, size: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            return file.read(size)

    @cached_property
    def kind(self) -> Kind:
        """What the content is. Portals often give a CSV file the name of a workbook."""
        start = self.start(512)
        kind = next((k for mark, k in _SIGNATURES.items() if start.startswith(mark)), None)
        if kind == "zip" and _is_workbook(self):
            return "excel"
        text = start.replace(b"\0", b"")
        markup = re.match(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<[?!\w]", text)
        return kind or ("xml" if markup else "text")


def list_files(source: str | PathLike[str]) -> list[File]:
    """The file at `source`, the tables in that folder and below, or those matching a pattern."""
    path = Path(source).expanduser()
    if path.is_file():
        return [File(str(source), path.absolute())]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.is_file())
        shown = (f for f in found if not _HIDDEN.search("/".join(f.parts[len(path.parts) :])))
        files = [File(str(file), file.absolute(), False) for file in shown]
        if not any(file.may_be_table for file in files):
            raise InputError(_say("no_tables", name=source))
        return sorted(files, key=lambda file: file.name)
    if path.exists():
        raise InputError(_say("not_ordinary", name=source))
    # Windows shells hand patterns over unexpanded.
    if matches := sorted(glob.glob(str(path))):  # noqa: PTH207
        return [file for match in matches if Path(match).exists() for file in list_files(match)]
    raise InputError(_say("absent", name=source))


def new_path(folder: Path) -> Path:
    """A path in `folder` that no other task, or other run of this task, is given."""
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        return Path(file.name)


def unpack(file: File, folder: Path) -> list[File]:
    """`file` itself, or the files packed in it, written to `folder`."""
    try:
        return list(_unpacked(file, folder, _Allowance(file), MAX_NESTING))
    except _DAMAGE as error:
        raise InputError(_say("damaged", name=file.name, cause=cause_of(error))) from None


class _Allowance:
    """How many more bytes one archive may unpack to."""

    def __init__(self, file: File) -> None:
        by_ratio = max(MAX_UNPACK_RATIO * file.size, _RATIO_APPLIES_FROM_BYTES)
        self.name, self.left = file.name, min(by_ratio, MAX_UNPACKED_BYTES)

    def check(self, size: int) -> None:
        if size > self.left:
            limits = {"ratio": MAX_UNPACK_RATIO, "size": MAX_UNPACKED_BYTES // 10**9}
            raise InputError(_say("unpacks_too_far", name=self.name, **limits))

    def copy(self, packed: IO[bytes] | gzip.GzipFile, folder: Path) -> Path:
        path = new_path(folder)
        with path.open("wb") as unpacked:
            while block := packed.read(1 << 20):
                self.check(len(block))
                self.left -= unpacked.write(block)
        return path


def _unpacked(file: File, folder: Path, allowance: _Allowance, depth: int) -> Iterator[File]:
    if not file.may_be_table or file.kind not in ("gzip", "zip"):
        yield file
        return
    if not depth:
        raise InputError(_say("nested", name=file.name, limit=MAX_NESTING))
    if file.kind == "gzip":
        with gzip.open(file.path) as packed:
            members = [replace(file, path=allowance.copy(packed, folder))]
    else:
        members = _zip_members(file, folder, allowance)
    for member in members:
        yield from _unpacked(member, folder, allowance, depth - 1)


def _zip_members(file: File, folder: Path, allowance: _Allowance) -> list[File]:
    with zipfile.ZipFile(file.path) as archive:
        entries = [e for e in archive.infolist() if not (e.is_dir() or _HIDDEN.search(e.filename))]
        tables = [entry for entry in entries if not _OTHER_SUFFIXES.search(entry.filename)]
        if not tables:
            raise InputError(_say("no_tables", name=file.name))
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(_say("password", name=file.name))
        allowance.check(sum(entry.file_size for entry in entries))
        members, alone = [], file.asked_for and len(tables) == 1
        for entry in sorted(entries, key=lambda entry: entry.filename):
            with archive.open(entry) as packed:
                path = allowance.copy(packed, folder)
            name = f"{file.name}/{_entry_name(entry)}"
            members.append(File(name, path, alone and entry in tables))
    return members


def _entry_name(entry: zipfile.ZipInfo) -> str:
    """Chinese Windows writes names in GBK, which `zipfile` shows as code page 437."""
    if entry.flag_bits & 0x800 or entry.filename.isascii():
        return entry.filename
    written = entry.filename.encode("cp437", errors="replace")
    return written.decode(detect_encoding(written), errors="replace")


def _is_workbook(file: File) -> bool:
    with zipfile.ZipFile(file.path) as archive:
        entries = archive.infolist()
    if not any(re.match(r"xl/workbook\.|content\.xml$", entry.filename) for entry in entries):
        return False
    _Allowance(file).check(sum(entry.file_size for entry in entries))
    return True
