"""What every command shares: option groups, progress, warnings and exit codes."""

import inspect
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from threading import Event
from typing import Any

import typer

from loadflock.cli.terminal import showing, visible
from loadflock.errors import InputError, refusal_of
from loadflock.language import Language, Phrase, naming_flags

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

_told_to_stop = Event()


def stop_on_signals() -> None:
    """Make a scheduler's request to stop clear up temporary files, as Ctrl-C does."""

    def stop(*_: Any) -> None:
        _told_to_stop.set()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is for a job in the background
            signal.signal(number, stop)


def _stop_if_told() -> None:
    """Raise an interrupt again: some libraries swallow one that comes while they are imported."""
    if _told_to_stop.is_set():
        raise KeyboardInterrupt


def as_command(function: Callable[..., None], folder: str) -> Callable[..., None]:
    """Adapt `function` for Typer. A parameter typed as a dataclass becomes that class's options."""

    def command(**values: Any) -> None:
        typed = [name for name, value in values.items() if value is not None]
        with naming_flags(typed):
            _run(lambda: _call(function, values), values.get("lang", "en"))

    flat = [each.replace(kind=each.KEYWORD_ONLY) for each in _options(function)]
    flat = [each.replace(default=Path(folder)) if each.name == "out" else each for each in flat]
    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return command


def _options(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    """Yield the options of a command or a group. Those of reading, seldom needed, come last."""
    parameters = inspect.signature(function).parameters.values()
    for each in sorted(parameters, key=lambda each: each.name in ("job", "source", "home_id")):
        yield from _options(each.annotation) if is_dataclass(each.annotation) else [each]  # type: ignore[arg-type]


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    """Call a command, or make a group of options, from the flat `values`."""
    arguments = {}
    for name, each in inspect.signature(function).parameters.items():
        kind: Any = each.annotation
        arguments[name] = _call(kind, values) if is_dataclass(kind) else values[name]  # type: ignore[arg-type]
    return function(**arguments)


def _run(job: Callable[[], None], lang: Language) -> None:
    def tell(kind: str, what: Any = None) -> None:
        is_phrase = isinstance(what, Exception) and what.args and isinstance(what.args[0], Phrase)
        said = Phrase(f"terminal.{kind}", what=what.args[0] if is_phrase else what)
        print(visible(said.render(lang)), file=sys.stderr)

    def tell_once(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in warned:
            warned.add(str(message))
            tell("warning", message)

    warned: set[str] = set()
    try:
        with warnings.catch_warnings(), showing(lang, _stop_if_told):
            warnings.showwarning = tell_once
            job()
        return
    except InputError as error:
        tell("error", error)
    except OSError as error:
        tell("error", refusal_of(error))
    except MemoryError:
        tell("error", Phrase("terminal.no_memory"))
    except KeyboardInterrupt:
        tell("stopped")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    raise typer.Exit(EXIT_BAD_INPUT)
