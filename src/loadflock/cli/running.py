"""What every command shares: option groups, progress, warnings and exit codes."""

import inspect
import signal
import warnings
from collections.abc import Callable
from dataclasses import is_dataclass
from threading import Event
from typing import Any

import typer

from loadflock.errors import InputError
from loadflock.language import naming_flags

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

_told_to_stop = Event()


def stop_on_signals() -> None:
    """A scheduler's request to stop clears up temporary files, as Ctrl-C does."""

    def stop(*_: Any) -> None:
        _told_to_stop.set()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is for a job in the background
            signal.signal(number, stop)


def _stop_if_told() -> None:
    """Some libraries swallow an interrupt that comes while they are being imported."""
    if _told_to_stop.is_set():
        raise KeyboardInterrupt


def as_command(function: Callable[..., None]) -> Callable[..., None]:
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

    def command(**values: Any) -> None:
        grouped = {
            name: group(**{key: values.pop(key) for key in inspect.signature(group).parameters})
            for name, group in groups.items()
        }
        with naming_flags():
            _run(lambda: function(**values, **grouped))

    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    )
    return command


def _run(job: Callable[[], None]) -> None:
    try:
        from loadflock.cli.display import progress_display

        with warnings.catch_warnings(), progress_display(before_stage=_stop_if_told):
            warnings.showwarning = _show_warning
            job()
    except InputError as error:
        _stop(f"Error: {error}", EXIT_BAD_INPUT)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        _stop(f"Error: {cause}", EXIT_BAD_INPUT)
    except MemoryError:
        _stop("Error: there is not enough memory for this job.", EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        _stop("Stopped.", EXIT_INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)


def _stop(message: str, status: int) -> None:
    typer.echo(message, err=True)
    raise typer.Exit(status)
