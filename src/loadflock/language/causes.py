"""Why the system or a library failed, in both languages. Their own messages are English only."""

import errno
import os
import re

from loadflock.language import Phrase, Verbatim, has_phrase, phrases_of

phrase = phrases_of("causes")

_MOST_LETTERS = 200
_WINDOWS_IN_USE = (32, 33)  # a sharing or a lock violation, which Python reports as EACCES
# How the messages of `tomllib` begin, for the mistakes that people make.
_TOML_MISTAKES = {
    "Cannot overwrite": "twice",
    "Cannot declare": "twice",
    "Expected '='": "no_equals",
}


def cause_of(error: BaseException) -> Phrase:
    """Return the cause of `error` in a few words, without any path.

    The English is the library's. The Chinese gives the kind of failure, and the line if known.
    """
    if isinstance(error, OSError) and (code := errno_of(error)):
        return _of_system(code, getattr(error, "winerror", None))
    text = str(error).partition("\n")[0][:_MOST_LETTERS]
    kinds = (kind for start, kind in _TOML_MISTAKES.items() if text.startswith(start))
    said = phrase(next(kinds, "failed" if isinstance(error, OSError) else "unreadable"))
    if at := re.search(r"line (\d+),? column (\d+)", text):
        said = phrase("at", line=at[1], column=at[2], what=said)
    return Verbatim(text or str(said), said.render("zh"))


def errno_of(error: OSError) -> int | None:
    """Return the error's number. Polars gives it only in the message, and NumPy not at all."""
    if error.errno is not None:
        return error.errno
    if found := re.search(r"os error (\d+)", str(error)):
        return OSError(int(found[1]), "", None, int(found[1])).errno  # translated on Windows
    return errno.ENOSPC if re.search(r"\d+ requested and \d+ written", str(error)) else None


def _of_system(code: int, windows_code: int | None) -> Phrase:
    if windows_code in _WINDOWS_IN_USE:
        return phrase("in_use")
    name = errno.errorcode.get(code, str(code))
    if has_phrase(f"causes.errno_{name}"):
        return phrase(f"errno_{name}")
    return Verbatim(os.strerror(code), phrase("system", code=name).render("zh"))
