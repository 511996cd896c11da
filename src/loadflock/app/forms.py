"""A command's options as the fields of a form, and a form's texts as that command's arguments."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from loadflock.app.runs import Run
from loadflock.cli import help, options_of
from loadflock.language import LANGUAGES, Language, Phrase, Text, Verbatim, has_phrase, phrases_of
from loadflock.meters.store.workbench import FOLDER

phrase = phrases_of("app")

# The commands that have a form, each with the options that it shows at first.
FIRST_OPTIONS = {
    "import": ("files", "customers", "weather"),
    "segment": ("k", "features", "country", "tariff", "previous", "previous_assignments"),
    "assign": ("first_date", "last_date", "model", "previous_assignments", "tariff"),
    "tariff": ("current", "proposed", "response", "model"),
    "design": ("current", "peak_cut", "max_losers", "loss", "response", "model"),
    "target": ("target_kw", "programme", "hold_back", "exclude", "response", "model"),
    "evaluate": ("events", "control", "country", "model"),
    "forecast": ("horizon", "months", "country", "model"),
    "areas": ("capacities", "power_factor", "model"),
    "cluster": ("table", "k", "ignore"),
    "rfm": ("transactions", "as_of"),
    "classify": ("table", "label_column", "predict", "labels"),
    "compare": ("table", "k", "runs"),
    "undo": ("number",),
    "erase": ("ids",),
}
METER_JOBS = ("segment", "assign", "tariff", "design", "target", "evaluate", "forecast", "areas")
TABLE_JOBS = ("cluster", "rfm", "classify", "compare")

_STORE = ("into", "store")
# These would let a page reach beyond the store, or belong to a terminal.
_NEVER = ("config", "scheduler", "work_folder", "show_example", "single_file")
# These help to read a job's own files, such as its events.
_FOR_OTHER_FILES: dict[str, tuple[str, ...]] = {
    "evaluate": ("timezone", "date_order", "decimal", "encoding")
} | dict.fromkeys(("design", "target", "areas"), ("encoding",))
_PATH = re.compile(r"\b(FILE|DIR|CSV|TABLE|TRANSACTIONS|MODEL|TARIFF|T)\b")

Kind = Literal["text", "choice", "path"]


@dataclass(frozen=True)
class Field:
    """One option. A `path` is only ever picked from a list."""

    command: str
    option: help.Field

    @property
    def name(self) -> str:
        return self.option.name

    @property
    def flag(self) -> str | None:
        """None for an argument."""
        return self.option.flags[0].removeprefix("--") if self.option.flags else None

    @property
    def choices(self) -> list[str]:
        return ["True", "False"] if self.option.kind is bool else self.option.choices

    @property
    def kind(self) -> Kind:
        if self.option.kind is Path or _PATH.search(self.option.metavar):
            return "path"
        return "choice" if self.choices else "text"

    @property
    def label(self) -> Text:
        return Verbatim(*map(self.option.label, LANGUAGES))

    @property
    def hint(self) -> Text:
        """The rest of its help, unless that speaks of paths, which nobody types here."""
        if has_phrase(key := f"app.hint_{self.name}"):
            return Phrase(key)
        hints = [self.option.hint(lang) for lang in LANGUAGES]
        for code in self.choices:  # which a list shows in words
            hints = [hint.replace(f"（{code}）", "") for hint in hints]
        return Verbatim(*hints)

    @property
    def default(self) -> Text:
        shown = self.option.default
        return "" if shown is None else self.word_for(str(shown))

    def word_for(self, value: str) -> Text:
        """Return one of the field's values as a reader sees it."""
        key = "app.choice_" + re.sub(r"\W", "_", value.lower())
        is_worded = (self.choices or value == "auto") and has_phrase(key)
        return Phrase(key) if is_worded else value

    def quoted(self, value: str | None) -> Phrase:
        """Name the field, and perhaps a value for it, inside a sentence."""
        if value is None:
            return phrase("quoted_field", label=self.label)
        return phrase("quoted_setting", label=self.label, value=self.word_for(value))

    def arguments(self, value: str) -> list[str]:
        """Return one value as it is typed on the command line."""
        if self.flag is None:
            return [value]
        if self.option.kind is bool:
            return list(self.option.flags[:1] if value == "True" else self.option.flags[1:])
        return [f"--{self.flag}", value]


@dataclass(frozen=True)
class Form:
    """A command. The workbench itself names the store, the results' folder and the language."""

    command: str
    fields: dict[str, Field]
    store: Field | None
    has_results: bool

    @property
    def title(self) -> Phrase:
        return phrase(f"job_{self.command}")

    @property
    def summary(self) -> Text:
        about = help.about(self.command)
        return Verbatim(*(about.render(lang).split("\n\n")[0] for lang in LANGUAGES))

    @property
    def groups(self) -> dict[str, list[Field]]:
        """The fields that show at `first`, those for `reading` files, and any `more`."""
        groups: dict[str, list[Field]] = {"first": [], "more": [], "reading": []}
        for name, each in self.fields.items():
            later = "reading" if each.option.is_for_reading else "more"
            groups["first" if name in FIRST_OPTIONS[self.command] else later].append(each)
        return groups

    def field_of(self, flag: str) -> Field | None:
        return next((each for each in self.fields.values() if each.flag == flag), None)

    def name_option(self, lang: Language, flag: str, value: str | None = None) -> str:
        """Name an option by its field's label. One that only another form has is named as there."""
        field = self.field_of(flag) or form_of("import").field_of(flag)
        return field.quoted(value).render(lang) if field else f"--{flag} {value or ''}".strip()

    def arguments(self, run: Run, store: Path = Path()) -> list[str]:
        """Return a run's command line, for a store at this path, without `--out`."""
        given = list(self._given(run, store))
        named = [word for each, value in given if each.flag for word in each.arguments(value)]
        named += ["--lang", run.lang]
        bare = [value for each, value in given if not each.flag]
        if any(value.startswith("-") for value in bare):
            return [self.command, *named, "--", *bare]
        return [self.command, *bare, *named]

    def _given(self, run: Run, store: Path) -> Iterator[tuple[Field, str]]:
        if self.store:
            yield self.store, str(store)
        for name, each in self.fields.items():
            for value in run.values.get(name, ()):
                is_inside = each.kind == "path" and value.startswith(f"{FOLDER}/")
                yield each, str(store / value) if is_inside else value


@cache
def form_of(command: str) -> Form:
    """Make the form of one of `FIRST_OPTIONS`' commands."""
    every = {each.name: Field(command, each) for each in options_of(command)}
    is_on_store = command in METER_JOBS
    store = next((name for name in ("files",) * is_on_store + _STORE if name in every), "")
    hidden = {store, "out", "lang", *_NEVER}
    if is_on_store:  # which has been read already
        hidden |= {name for name, each in every.items() if each.option.is_for_reading}
        hidden -= set(_FOR_OTHER_FILES.get(command, ()))
        hidden |= {"customers", "weather"}
    order = dict.fromkeys([*FIRST_OPTIONS[command], *every])
    shown = {name: every[name] for name in order if name not in hidden}
    return Form(command, shown, every.get(store), "out" in every)


def as_typed(arguments: list[str], is_windows: bool = os.name == "nt") -> str:
    """Write a command for a POSIX shell, or on Windows for PowerShell."""
    quote = _for_powershell if is_windows else shlex.quote
    return " ".join(map(quote, ["loadflock", *arguments]))


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"--[a-z-]+|\w[\w.:\\/=-]*", word):
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
