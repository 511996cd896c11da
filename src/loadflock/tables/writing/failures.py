"""Failures to write, as errors that name the path and the remedy."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadflock.errors import InputError
from loadflock.language import Phrase

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_disk_full(error: OSError) -> bool:
    """Tell whether `error` is for want of room: a full disk, a quota or a limit on file size."""
    return _errno_of(error) in _NO_ROOM


def reason_for(error: OSError) -> Phrase | str:
    """Return the cause of `error` in a few words, without the path."""
    code = _errno_of(error)
    if code in (errno.EACCES, errno.EPERM, errno.EROFS):
        return Phrase("outputs.denied")
    return os.strerror(code) if code else str(error)


def _errno_of(error: OSError) -> int | None:
    """Return the error's number. Polars gives it only in the message, and NumPy not at all."""
    if error.errno is not None:
        return error.errno
    if found := re.search(r"os error (\d+)", str(error)):
        return OSError(int(found[1]), "", None, int(found[1])).errno  # translated on Windows
    return errno.ENOSPC if re.search(r"\d+ requested and \d+ written", str(error)) else None


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn an `OSError` in this block into an `InputError` that names the output `path`."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise InputError(Phrase("outputs.disk_full", path=path)) from None
        name = "outputs.cannot_write" if path.is_dir() else "outputs.cannot_replace"
        raise InputError(Phrase(name, path=path, reason=reason_for(error))) from None
