"""The command line: a thin function for each command. Heavy imports wait until a command runs."""

import atexit
import gc
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from keyword import iskeyword
from typing import Any

import typer

import loadflock
from loadflock.cli.help import PROGRAM, Field, fields_of
from loadflock.cli.options.shared import Lang
from loadflock.cli.parsing import Program
from loadflock.cli.running import EXIT_INTERRUPTED, as_command, stop_on_signals
from loadflock.cli.terminal import allow_chinese

# Each command's module in `commands`, which holds a function of its name, and its default --out.
# A job that follows `segment` spares that report. Listed as `--help` shows them.
COMMANDS = {
    "demo": ("demo", "out"),
    "app": ("app", ""),
    "inspect": ("inspect", ""),
    "import": ("store", "out/import"),
    "imports": ("store", ""),
    "undo": ("store", ""),
    "erase": ("store", ""),
    "segment": ("households", "out"),
    "assign": ("households", "out/assign"),
    "rename": ("households", ""),
    "home": ("home", "out/home"),
    "tariff": ("tariffs", "out/tariff"),
    "design": ("tariffs", "out/design"),
    "target": ("response", "out/target"),
    "evaluate": ("response", "out/evaluate"),
    "forecast": ("planning", "out/forecast"),
    "areas": ("areas", "out/areas"),
    "cluster": ("customers", "out"),
    "rfm": ("customers", "out"),
    "classify": ("customers", "out"),
    "compare": ("customers", "out/compare"),
}


def build_app() -> typer.Typer:
    """Return the Typer application, with every command."""
    app = typer.Typer(
        name=PROGRAM,
        cls=Program,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        # With `color`, Typer drops no escape sequence unseen: `terminal` shows it as text.
        context_settings={"color": True},
    )
    app.callback()(_root)
    for name, (_, folder) in COMMANDS.items():
        app.command(name)(as_command(function_of(name), folder))
    return app


def function_of(command: str) -> Callable[..., None]:
    """Return the function that does a command."""
    module = import_module(f"loadflock.cli.commands.{COMMANDS[command][0]}")
    return getattr(module, f"{command}_" if iskeyword(command) else command)


def options_of(command: str) -> list[Field]:
    """Return a command's arguments and options, with their labels and help in both languages."""
    return fields_of(_parsers()[command])


@cache
def _parsers() -> Mapping[str, Any]:
    return typer.main.get_group(build_app()).commands


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"loadflock {loadflock.__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True),
    lang: Lang = "en",
) -> None:
    """Take the options that belong to no command."""


def main() -> None:
    """Run the command line."""
    # The libraries make a million lasting objects. Searching them for garbage, while they load and
    # again on exit, would take a fifth of a small run.
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)
    stop_on_signals()
    allow_chinese(sys.stdout, sys.stderr)
    try:
        build_app()(prog_name=PROGRAM)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
