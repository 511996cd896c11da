"""Private folders for temporary files, which outlive a killed run only until the next one."""

import os
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from filelock import FileLock

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.language.causes import cause_of
from loadflock.tables.writing.failures import is_disk_full

# The lock is taken before the files' folder is made, and freed after it is removed. So files
# whose lock is free have lost their run.
_LOCK, _FILES = "in-use.lock", "files"


@contextmanager
def work_folder(parent: Path | None = None) -> Iterator[Path]:
    """Make a folder that only this user can open, and remove it at the end of the block.

    It lies in `parent`, or in the system's temporary folder. Those that killed runs of this user
    left there are removed first, because they hold readings and ids.
    """
    parent = Path(parent or tempfile.gettempdir()).absolute()
    if not parent.is_dir():
        raise InputError(Phrase("outputs.no_work_folder", path=parent))
    # Some network disks lock within one machine only, so each machine clears up its own.
    prefix = f"loadflock-{re.sub(r'[^A-Za-z0-9]', '_', socket.gethostname())[:40]}-"
    for folder in parent.glob(f"{prefix}*"):
        _remove_if_stale(folder)
    folder = parent / f"{prefix}{token_hex(6)}"
    with ExitStack() as cleanup:
        try:
            folder.mkdir(mode=0o700)
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            # The garbage collector may end this block, on any thread.
            cleanup.enter_context(FileLock(folder / _LOCK, thread_local=False))
            (folder / _FILES).mkdir()
            cleanup.callback(shutil.rmtree, folder / _FILES, ignore_errors=True)
        except OSError as error:
            raise _cannot_work_in(parent, error) from None
        with naming_full_disk(folder / _FILES):
            yield folder / _FILES


@contextmanager
def naming_full_disk(folder: Path) -> Iterator[None]:
    """Say where the work `folder` lies, if its disk fills up in this block."""
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise _cannot_work_in(folder.parents[1], error) from None


def _cannot_work_in(parent: Path, error: OSError) -> InputError:
    if is_disk_full(error):
        return InputError(Phrase("outputs.work_disk_full", path=parent))
    return InputError(Phrase("outputs.cannot_work", path=parent, reason=cause_of(error)))


def _remove_if_stale(folder: Path) -> None:
    with suppress(OSError):  # the lock's Timeout is one
        is_mine = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
        if is_mine and (folder / _FILES).is_dir() and (folder / _LOCK).is_file():
            with FileLock(folder / _LOCK, timeout=0):
                shutil.rmtree(folder / _FILES)
            shutil.rmtree(folder)
