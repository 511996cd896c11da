"""Files that were brought in. Each upload gets a numbered folder, named for what it is for."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from threading import Lock

from loadflock.app.runs import next_number
from loadflock.errors import InputError
from loadflock.language import Phrase, Text, phrases_of
from loadflock.meters.store.workbench import UPLOADS

phrase = phrases_of("app")

PIECE_BYTES = 8 << 20  # a file arrives in pieces, so no request is larger
MAX_UPLOAD_BYTES = 100 * 10**9
MAX_FILES = 20_000
_SPARE_BYTES = 200 * 10**6  # of the disk, to leave free
_MAX_NAME_BYTES = 150
_UNFIT = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\u202a-\u202e\u2066-\u2069\ud800-\udfff]')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\w|lpt\w|conin\$|conout\$) *(\.|$)")
_FOLDER = re.compile(r"(\d+)-([a-z_]+)")


@dataclass(frozen=True)
class Upload:
    """Files that were picked together."""

    number: int
    purpose: str  # the option that it was brought for
    folder: Path
    names: tuple[str, ...]

    @property
    def place(self) -> str:
        """The path that a command is given, from the store's folder."""
        folder = f"{UPLOADS}/{self.folder.name}"
        return f"{folder}/{self.names[0]}" if len(self.names) == 1 else folder

    @property
    def title(self) -> Text:
        first, *others = self.names
        return Phrase("inspect.files", first=first, count=len(others)) if others else first

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.folder.stat().st_mtime)


class Uploads:
    """A store's uploads. One counts only when all of it has arrived, and until then is hidden."""

    def __init__(self, store: Path) -> None:
        self._folder, self._lock = store / UPLOADS, Lock()
        self._expected: dict[int, tuple[Path, list[tuple[Path, int]]]] = {}
        self._folder.mkdir(parents=True, exist_ok=True)
        for unfinished in self._folder.glob("*/.arriving"):
            shutil.rmtree(unfinished, ignore_errors=True)

    def all(self) -> list[Upload]:
        """List the uploads, the newest first."""
        found = filter(None, map(_upload_in, self._folder.iterdir()))
        return sorted(found, key=lambda upload: -upload.number)

    def begin(self, purpose: str, files: Sequence[tuple[str, int]]) -> int:
        """Make room for files of these names and sizes, and return the upload's number."""
        total = sum(size for _, size in files)
        if not 0 < len(files) <= MAX_FILES or total > MAX_UPLOAD_BYTES:
            limits = {"files": MAX_FILES, "gigabytes": MAX_UPLOAD_BYTES // 10**9}
            raise InputError(phrase("upload_too_large", **limits))
        if total + _SPARE_BYTES > shutil.disk_usage(self._folder).free:
            raise InputError(phrase("upload_no_room", megabytes=total / 1e6))
        names = [safe_name(name) for name, _ in files]
        if len({name.casefold() for name in names}) < len(names):
            raise InputError(phrase("upload_same_names"))
        with self._lock:
            number = next_number(self._folder)
            (arriving := self._folder / f"{number:04}-{purpose}" / ".arriving").mkdir(parents=True)
        paths = [arriving / name for name in names]
        for path in paths:
            path.touch()
        self._expected[number] = arriving, list(zip(paths, (s for _, s in files), strict=True))
        return number

    def write(self, number: int, index: int, offset: int, piece: bytes) -> None:
        """Add the next piece to one of an upload's files."""
        with self._lock:
            _, files = self._expected.get(number, (None, []))
            path, size = files[index] if index < len(files) else (None, 0)
            if path is None or path.stat().st_size != offset or offset + len(piece) > size:
                raise InputError(phrase("upload_broken"))
            with path.open("ab") as file:
                file.write(piece)

    def finish(self, number: int) -> Upload:
        """Put a whole upload in place."""
        with self._lock:
            arriving, files = self._expected.pop(number, (None, []))
        if arriving is None or any(path.stat().st_size != size for path, size in files):
            raise InputError(phrase("upload_broken"))
        for path, _ in files:
            path.rename(arriving.parent / path.name)
        arriving.rmdir()
        upload = _upload_in(arriving.parent)
        assert upload
        return upload

    def add(self, purpose: str, name: str, content: bytes) -> Upload:
        """Keep a file that was made here."""
        number = self.begin(purpose, [(name, len(content))])
        self.write(number, 0, 0, content)
        return self.finish(number)

    def delete(self, upload: Upload) -> None:
        """Delete an upload's files. Its folder stays, to keep its number taken."""
        for name in upload.names:
            (upload.folder / name).unlink(missing_ok=True)


def _upload_in(folder: Path) -> Upload | None:
    if not (found := _FOLDER.fullmatch(folder.name)) or not folder.is_dir() or folder.is_symlink():
        return None
    names = sorted(entry.name for entry in folder.iterdir())
    if not names or ".arriving" in names:
        return None
    return Upload(int(found[1]), found[2], folder, tuple(names))


def safe_name(name: str) -> str:
    """Return a file's own name, fit for any system. It may hold a date or an id, so it is kept."""
    name = _UNFIT.sub("_", PureWindowsPath(name).name).strip(" .") or "file"
    name = f"_{name}" if _DEVICE.match(name) else name
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(phrase("upload_long_name", name=name[:40]))
    return name
