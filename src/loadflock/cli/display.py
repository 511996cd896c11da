"""Progress on standard error: bars on a terminal, a line per stage in a log."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from loadflock import progress
from loadflock.language import Language, Text, say


def progress_display(
    before_stage: Callable[[], None], lang: Language
) -> AbstractContextManager[None]:
    """Show the stages that start inside this block."""
    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    bars = Progress(
        label,
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(description: str, total: float | None) -> Iterator[progress.Advance]:
        task = bars.add_task(description, total=total)
        bars.start()
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    @contextmanager
    def line(description: str, total: float | None) -> Iterator[progress.Advance]:
        console.out(f"{description}...", highlight=False)
        yield lambda amount: None

    def show(description: Text, total: float | None) -> AbstractContextManager[progress.Advance]:
        before_stage()
        return (bar if console.is_terminal else line)(say(description, lang), total)

    return progress.shown_on(show)
