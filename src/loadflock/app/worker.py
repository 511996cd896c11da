"""Runs commands for the workbench.

It reads each one's arguments as a line of JSON, and writes such lines of progress and outcome.
"""

import gc
import json
import os
import re
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial, wraps
from importlib import import_module
from io import StringIO
from pathlib import Path
from threading import Lock
from typing import Any, TextIO

import typer

from loadflock import progress
from loadflock.app.forms import Form, form_of
from loadflock.app.runs import Outcome, Reading, Remark, Values, page_name, said
from loadflock.cli import function_of
from loadflock.cli.commands.inspect import explained, understood
from loadflock.cli.options.shared import Output
from loadflock.cli.parsing import mistake
from loadflock.cli.running import as_command, stop_on_signals
from loadflock.errors import InputError, refusal_of
from loadflock.language import LANGUAGES, Language, Phrase, Text, naming_options, phrases_of
from loadflock.language.results import Result
from loadflock.meters.reading.plan import InputSummary
from loadflock.meters.store.results import MeterImport
from loadflock.report.listing import Listing
from loadflock.report.rendering import report_html, with_part
from loadflock.tables.table import Place
from loadflock.tables.writing.output import write_outputs

phrase = phrases_of("app")
_SECONDS_BETWEEN_NEWS = 0.1
_FILES_NAMED = 5
_UPLOAD = re.compile(r"workbench[/\\]uploads[/\\]\d+-[a-z_]+[/\\]")  # before a file's own name
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*)", re.ASCII)


class Witness:
    """Notes what a command says and finds, in every language."""

    def __init__(self, form: Form, channel: TextIO) -> None:
        self.outcome = Outcome()
        self._form, self._channel, self._lock = form, channel, Lock()
        self._last_news = 0.0

    def send(self, **event: Any) -> None:
        """Tell the workbench. If that has gone, the broken pipe ends the run."""
        with self._lock:
            print(json.dumps(event), file=self._channel, flush=True)

    @contextmanager
    def stage(self, description: Text, total: float | None) -> Iterator[progress.Advance]:
        text, done = said(description), 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            if total and time.monotonic() - self._last_news > _SECONDS_BETWEEN_NEWS:
                self._last_news = time.monotonic()
                self.send(stage=text, share=min(done / total, 1))

        self.send(stage=text, share=0 if total else None)
        yield advance
        self.send(stage=None, share=None)

    def remark(self, text: Text, examples: tuple[Phrase, ...] = ()) -> Remark:
        """Word a sentence with the form's labels in place of flags, and note which it names."""
        options: Values = {}

        def label(flag: str, value: str | None) -> str:
            if field := self._form.field_of(flag):
                suggested = options.setdefault(field.name, [])
                suggested += [value] if value and value not in suggested else []
            return self._form.name_option(lang, flag, value)

        words = {}
        for lang in LANGUAGES:
            with naming_options(label):
                # Warnings and mistakes of typing were written with their flags already.
                words[lang] = _FLAG.sub(lambda found: label(found[1], None), said(text)[lang])
                words[lang] = _UPLOAD.sub("", words[lang])
        words["en"] = words["en"].replace("Pass “", "Set “").replace(" pass “", " set “")
        place = next(_places_in([text, *examples]), None)
        where: dict[str, Any] = {"file": place.origin.name, "line": place.number} if place else {}
        return Remark(text=words, examples=list(map(said, examples)), options=options, **where)

    def warn(self, message: Any, *_: Any, **__: Any) -> None:
        if (remark := self.remark(_message_of(message))) not in self.outcome.warnings:
            self.outcome.warnings.append(remark)

    def see(self, result: Result, folder: Path) -> None:
        """Keep a result's findings and its page, and for an import how the files were read."""
        if result.report().page:
            with progress.stage(phrase("page.writing")):
                pages = {lang: self._page(result, lang) for lang in LANGUAGES}
                write_outputs(folder, {page_name(lang): html for lang, html in pages.items()})
            if listing := Listing.parse(pages["en"].encode()):
                self.outcome.main_finding = said(listing.finding)
        findings = result.report().own_findings(result)
        self.outcome.findings = [self.remark(finding).text for finding in findings]
        if isinstance(result, MeterImport):
            self.outcome.import_number = result.number
            self.outcome.quality = [self.remark(f.sentence, f.examples) for f in result.quality]
            self.outcome.readings = list(map(_reading, result.plan.inputs if result.plan else ()))

    def _page(self, result: Result, lang: Language) -> str:
        with naming_options(partial(self._form.name_option, lang)):
            return with_part(report_html(result, lang), "plotly", "")

    def watching(self, function: Callable[..., None]) -> Callable[..., None]:
        """Wrap a command's function, so that its progress, warnings and errors come here."""

        @wraps(function)
        def watched(**groups: Any) -> None:
            warnings.showwarning = self.warn
            with progress.shown_on(self.stage), redirect_stdout(StringIO()) as printed:
                try:
                    function(**{name: self._seeing(group) for name, group in groups.items()})
                except (InputError, OSError) as error:
                    self.outcome.error = self.remark(_message_of(error))
                except MemoryError:
                    self.outcome.error = self.remark(phrase("terminal.no_memory"))
            lines = filter(None, printed.getvalue().splitlines())
            self.outcome.findings = self.outcome.findings or list(map(said, lines))

        return watched

    def _seeing(self, group: Any) -> Any:
        """Return a group of options, with any `Output` in it replaced by one that shows us."""
        if isinstance(group, Output):
            return _SeenOutput(**vars(group), see=self.see)
        if isinstance(getattr(group, "output", None), Output):
            return replace(group, output=self._seeing(group.output))
        return group


@dataclass(kw_only=True)
class _SeenOutput(Output):
    see: Callable[[Result, Path], None]

    def save(self, result: Result) -> None:
        super().save(result)
        self.see(result, self.out)


def _message_of(error: Any) -> Text:
    if isinstance(error, OSError):
        return refusal_of(error).message
    first = next(iter(getattr(error, "args", ())), None)
    return first if isinstance(first, Phrase) else str(error)


def _places_in(value: Any) -> Iterator[Place]:
    if isinstance(value, Place):
        yield value
    elif isinstance(value, Phrase):
        yield from _places_in(list(value.values.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _places_in(item)


def _reading(summary: InputSummary) -> Reading:
    facts = {lang: understood(summary, lang) for lang in LANGUAGES}
    columns = {
        name: said(Phrase(f"inspect.{purpose}"))
        for purpose, names in summary.columns.items()
        for name in names.split(", ")
    }
    columns |= {role.name: said(Phrase(f"inspect.role_{role.role}")) for role in summary.roles}
    return Reading(
        files=list(summary.files[:_FILES_NAMED]),
        facts=[
            (
                said(Phrase(f"inspect.{name}")),
                {lang: said(facts[lang][name])[lang] for lang in facts},
            )
            for name in facts["en"]
        ],
        columns=columns,
        roles=[said(explained(role)) for role in summary.roles],
    )


def run(arguments: list[str], channel: TextIO) -> None:
    """Run a command as the command line does, and send what came of it."""
    name, *rest = arguments
    witness, commands = Witness(form_of(name), channel), typer.Typer(add_completion=False)
    commands.command(name)(as_command(witness.watching(function_of(name)), ""))
    command = typer.main.get_command(commands)
    try:
        if command(rest, standalone_mode=False):  # an exit code: it was told to stop
            raise KeyboardInterrupt
    except typer.BadParameter as error:
        witness.outcome.error = witness.remark(mistake(error, command, "en"))
    except Exception as error:
        witness.outcome.error = witness.remark(phrase("crashed", reason=type(error).__name__))
        witness.outcome.traceback = traceback.format_exc()
    gc.collect()  # which removes the run's temporary files
    witness.send(outcome=witness.outcome.model_dump())


if __name__ == "__main__":
    stop_on_signals()
    # Whatever a library prints must not be taken for news.
    news = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for module in ("households.api", "report.saving"):
            import_module(f"loadflock.{module}")
        gc.freeze()
        for line in sys.stdin:
            run(json.loads(line), news)
