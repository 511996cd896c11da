"""Sentences in English and Chinese.

Each TOML file in this folder holds the phrases of one topic, as `name.en` and `name.zh` with
`str.format` fields. A phrase's key is `topic.name`. `name.en_one`, if given, is said when the
field `count` is 1. A number's format spec goes through `numbers.number`, so `{peak:kW}` works too.

`[[date_order]]` and `[[date_order=dmy]]` name an option. A Python caller reads `date_order="dmy"`,
and a command-line one `--date-order dmy`. `[[keyword|flag]]` serves where the two differ.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, reduce
from importlib.resources import files
from numbers import Real
from string import Formatter
from typing import Any, Literal, Self

from loadflock.language.numbers import Bilingual, number

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = ("en", "zh")
OptionNamer = Callable[[str, str | None], str]  # from a flag, and perhaps its value

_LIST_SEPARATOR = {"en": ", ", "zh": "、"}
OPTION = re.compile(r"\[\[([a-z_]+)(?:\|([a-z-]+))?(?:=(.+?))?\]\]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

# On the command line, the keywords that were given there as flags. None for a Python caller.
_typed_flags: ContextVar[Collection[str] | None] = ContextVar("typed_flags", default=None)
_option_namer: ContextVar[OptionNamer | None] = ContextVar("option_namer", default=None)


@contextmanager
def naming_options(namer: OptionNamer) -> Iterator[None]:
    """Let a form name the options in phrases that are rendered inside this block."""
    token = _option_namer.set(namer)
    try:
        yield
    finally:
        _option_namer.reset(token)


@contextmanager
def naming_flags(typed: Collection[str] = ()) -> Iterator[None]:
    """Name options by their command-line flags in phrases that are rendered inside this block."""
    token = _typed_flags.set(typed)
    try:
        yield
    finally:
        _typed_flags.reset(token)


@cache
def _topic(name: str) -> dict[str, dict[str, str]]:
    """Return a topic's phrases by name. One in a table of the file is named `table.name`."""
    entries = tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))
    for table in [key for key, forms in entries.items() if "en" not in forms]:
        entries |= {f"{table}.{key}": forms for key, forms in entries.pop(table).items()}
    return entries


@dataclass
class _Formatter(Formatter):
    lang: Language

    def format_field(self, value: Any, spec: str) -> str:
        is_number = value is None or isinstance(value, Real)
        return say(number(value, spec), self.lang) if spec and is_number else format(value, spec)


@dataclass(init=False)
class Phrase:
    """A code with its facts, to be said in a language that is chosen later.

    Values may be phrases, or lists to be joined.
    """

    key: str
    values: dict[str, Any]

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key, self.values = key, values

    def render(self, lang: Language = "en") -> str:
        """Return the text in English ("en") or Chinese ("zh")."""
        topic, name = self.key.split(".", 1)
        values = {field: say(value, lang) for field, value in self.values.items()}
        forms = _topic(topic)[name]
        is_singular = f"{lang}_one" in forms and values["count"] == 1
        # Options are found in the template, so that a user's text is never taken for one.
        template = OPTION.sub(
            lambda found: _option_text(found[1], found[2], found[3], values),
            forms[f"{lang}_one" if is_singular else lang],
        )
        return _Formatter(lang).format(template, **values)

    def __str__(self) -> str:
        return self.render()


class Verbatim(str, Phrase):
    """Text that is already written. It is a string of the English, and `render` has the Chinese."""

    def __new__(cls, en: str, zh: str | None = None) -> Self:
        return super().__new__(cls, en)

    def __init__(self, en: str, zh: str | None = None) -> None:
        Phrase.__init__(self, "", en=en, zh=en if zh is None else zh)

    @classmethod
    def of(cls, phrase: Phrase) -> Self:
        """Write out a phrase in both languages."""
        return cls(phrase.render("en"), phrase.render("zh"))

    def render(self, lang: Language = "en") -> str:
        """Return the text in English ("en") or Chinese ("zh")."""
        return str(self.values[lang])


# A plain string is the user's own text, or a number that is already formatted.
Text = Phrase | str


def phrases_of(topic: str) -> Callable[..., Phrase]:
    """Return a maker of one topic's phrases, from their names and values.

    A whole key, such as "planning.homes", names a phrase of another topic.
    """
    return lambda name, /, **values: Phrase(name if "." in name else f"{topic}.{name}", **values)


def has_phrase(key: str) -> bool:
    """Tell whether there is a phrase of this key."""
    topic, name = key.split(".", 1)
    return name in _topic(topic)


def say(value: Any, lang: Language) -> Any:
    """Render a phrase, or join a list of them. Anything else is returned as it is."""
    if isinstance(value, list | tuple):
        return _LIST_SEPARATOR[lang].join(str(say(item, lang)) for item in value)
    if isinstance(value, Bilingual):
        return value.zh if lang == "zh" else str(value)
    return value.render(lang) if isinstance(value, Phrase) else value


def setting_text(key: str, value: Any) -> str:
    """Return a setting as the user gave it: as a flag, or else as a keyword or a file's key."""
    if key in (_typed_flags.get() or ()):
        return _flag_text(key.replace("_", "-"), f"{value!s:.60}")
    return f"{key} = {value!r:.60}"


def label_name(column: str) -> Text:
    """Name a column of the customer table. Whatever a file called its areas, they are "area"."""
    return Verbatim(column, Phrase("planning.area").render("zh")) if column == "area" else column


def in_a_row(sentences: Sequence[Phrase]) -> Phrase:
    """Join sentences into one paragraph."""
    return reduce(lambda first, then: Phrase("segments.then", first=first, then=then), sentences)


def with_semicolons(clauses: Sequence[Phrase]) -> Phrase:
    """Join clauses with semicolons."""
    return reduce(lambda first, then: Phrase("segments.also", first=first, then=then), clauses)


def _option_text(keyword: str, flag: str | None, value: str | None, values: dict[str, Any]) -> str:
    """Write an option as the caller would type it, escaped for `str.format`."""
    value = value and value.format(**values)
    if namer := _option_namer.get():
        text = namer(flag or keyword.replace("_", "-"), value)
    elif _typed_flags.get() is not None:
        text = _flag_text(flag or keyword.replace("_", "-"), value)
    elif value is None:
        text = keyword
    else:
        is_literal = value in ("True", "False") or _NUMBER.fullmatch(value)
        text = f"{keyword}={value if is_literal else json.dumps(value, ensure_ascii=False)}"
    return text.replace("{", "{{").replace("}", "}}")


def _flag_text(flag: str, value: str | None) -> str:
    if value in (None, "True", "False"):
        return f"--no-{flag}" if value == "False" else f"--{flag}"
    # Double quotes, because every shell reads them, Windows's too.
    return f"--{flag} {value}" if re.fullmatch(r"[\w./:,=+-]+", value) else f'--{flag} "{value}"'
