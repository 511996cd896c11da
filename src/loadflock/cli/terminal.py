"""What reaches the terminal: progress, and text that cannot act on it."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from loadflock import progress
from loadflock.language import Language, Text, say

# Control characters other than the tab and the line feed, and those that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def allow_chinese(*streams: Any) -> None:
    """Write UTF-8 to a file or pipe whose code page has no Chinese, and never fail on a letter."""
    for stream in streams:
        is_kept = stream.isatty() or "电".encode(stream.encoding, "ignore")
        stream.reconfigure(encoding=None if is_kept else "utf-8", errors="backslashreplace")


def visible(text: str) -> str:
    """Return text with its control characters written out."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Escaping(io.TextIOBase):
    """A stream that writes control characters out as text, such as \\x1b."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(visible(text))
        self._stream.flush()
        return len(text)


@contextmanager
def showing(lang: Language, before_stage: Callable[[], None]) -> Iterator[None]:
    """Show progress on standard error, and escape all else that is printed inside this block.

    A terminal gets bars, and a log a line for each stage.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(file=sys.stderr)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)

    @contextmanager
    def show(description: Text, total: float | None) -> Iterator[progress.Advance]:
        before_stage()
        text = visible(say(description, lang))
        task = bars.add_task(text, total=total)
        if console.is_terminal:
            bars.start()
        else:
            console.out(f"{text}...", highlight=False)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)
            if console.is_terminal and not bars.tasks:
                bars.stop()

    out, err = _Escaping(sys.stdout), _Escaping(sys.stderr)
    with progress.shown_on(show), redirect_stdout(out), redirect_stderr(err):
        yield
