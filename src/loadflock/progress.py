"""Long work announces itself here. Nothing is shown unless a display listens."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from loadflock.language import Phrase

T = TypeVar("T")
Advance = Callable[[float], None]
Display = Callable[[Phrase | str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send the stages that start inside this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def stage(description: Phrase | str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Mark a stage of work. The block gets a function to call with each amount done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda amount: None)


def track(items: Collection[T], description: Phrase | str) -> Iterator[T]:
    """Iterate over `items` as one stage."""
    with stage(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
