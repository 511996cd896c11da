"""Failures to write, as errors that name the path and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.language.causes import cause_of, errno_of

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_disk_full(error: OSError) -> bool:
    """Tell whether `error` is for want of room: a full disk, a quota or a limit on file size."""
    return errno_of(error) in _NO_ROOM


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn an `OSError` in this block into an `InputError` that names the output `path`."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise InputError(Phrase("outputs.disk_full", path=path)) from None
        name = "outputs.cannot_write" if path.is_dir() else "outputs.cannot_replace"
        raise InputError(Phrase(name, path=path, reason=cause_of(error))) from None
