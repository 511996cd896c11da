"""What every command shares: option groups, progress, warnings and exit codes."""

import inspect
import signal
import sys
import warnings
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from threading import Event
from typing import Any

import typer

from loadflock.errors import InputError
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
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    # The many options of reading are seldom needed, so help lists them last.
    parameters = inspect.signature(function).parameters
    for name, parameter in sorted(parameters.items(), key=lambda each: each[0] == "source"):
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    flat = [each.replace(default=Path(folder)) if each.name == "out" else each for each in flat]

    def command(**values: Any) -> None:
        typed = [name for name, value in values.items() if value is not None]
        lang = values.get("lang", "en")
        grouped = {
            name: group(**{key: values.pop(key) for key in inspect.signature(group).parameters})
            for name, group in groups.items()
        }
        with naming_flags(typed):
            _run(lambda: function(**values, **grouped), lang)

    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    )
    return command


def _run(job: Callable[[], None], lang: Language) -> None:
    def tell(kind: str, what: Any = None) -> None:
        is_phrase = isinstance(what, Exception) and what.args and isinstance(what.args[0], Phrase)
        said = Phrase(f"page.{kind}", what=what.args[0] if is_phrase else what)
        print(said.render(lang), file=sys.stderr)

    try:
        from loadflock.cli.display import progress_display

        with warnings.catch_warnings(), progress_display(_stop_if_told, lang):
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            job()
        return
    except InputError as error:
        tell("error", error)
    except OSError as error:
        tell("error", f"{error.filename}: {error.strerror}." if error.filename else error)
    except MemoryError:
        tell("error", Phrase("page.no_memory"))
    except KeyboardInterrupt:
        tell("stopped")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    raise typer.Exit(EXIT_BAD_INPUT)
