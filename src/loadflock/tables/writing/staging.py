"""Swapping a set of new files into a folder, whole or not at all.

A hidden folder holds `new/`, and later `old/`. All earlier files move out before any new one moves
in, so the folder never shows files of two runs. The manifest moves in last. Until then the swap is
undone on failure or, after a kill, by the next run that uses the folder.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from filelock import FileLock

from loadflock.tables.writing.failures import writing_to
from loadflock.tables.writing.manifest import MANIFEST, origin_of, read_manifest

_LOCK = ".loadflock.lock"
_STAGING_PATTERN = ".loadflock-" + "?" * 8


def has_had_a_writer(folder: Path) -> bool:
    return any(folder.glob(_STAGING_PATTERN)) or (folder / MANIFEST).exists()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other runs to finish with `folder`, and clear up after any that were killed."""
    # The system frees the lock when its holder dies, so whatever is staged now is stale.
    with FileLock(folder / _LOCK):
        for staging in folder.glob(_STAGING_PATTERN):
            if staging.is_dir() and not staging.is_symlink():
                _discard(staging)
        yield


@contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Make a folder for new files and their manifest. The caller holds the lock."""
    # Not mkdtemp: on Windows, files moved out of its folder stay readable by their owner alone.
    staging = folder / f".loadflock-{token_hex(4)}"
    try:
        (staging / "new").mkdir(parents=True)
        yield staging / "new"
    finally:
        _discard(staging)


def swap_in(new: Path, replaced: Iterable[Path]) -> None:
    """Move the files `replaced` out of their folder, and then those in `new` into it."""
    old, folder = new.with_name("old"), new.parents[1]
    old.mkdir()
    for path in replaced:
        with writing_to(path):
            if (new / path.name).exists():
                shutil.copymode(path, new / path.name)  # a file that was made private stays so
            path.rename(old / path.name)
    for path in sorted(new.iterdir(), key=lambda path: path.name == MANIFEST):
        with writing_to(folder / path.name):
            path.replace(folder / path.name)


def _discard(staging: Path) -> None:
    new, old = staging / "new", staging / "old"
    if old.is_dir() and (new / MANIFEST).exists():
        _undo_swap(new, old, staging.parent)
    shutil.rmtree(staging, ignore_errors=True)


def _undo_swap(new: Path, old: Path, folder: Path) -> None:
    """Put the earlier files back. Safe to repeat, and spares any file that was changed since."""
    recorded, staged = read_manifest(folder), read_manifest(new)
    for path in list(folder.iterdir()):
        moved_in = staged.get(path.name) != recorded.get(path.name) and path.name in staged
        if moved_in and not (new / path.name).exists() and origin_of(path, staged) == "ours":
            path.rename(new / path.name)
    for path in list(old.iterdir()):
        if not (folder / path.name).exists():
            path.rename(folder / path.name)
