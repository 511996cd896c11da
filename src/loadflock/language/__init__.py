"""Sentences in English and Chinese.

Each TOML file in this folder holds the phrases of one topic, as `name.en` and `name.zh` with
`str.format` fields. A phrase's key is `topic.name`. `name.en_one`, if given, is said when the
field `count` is 1.

`[[date_order]]` and `[[date_order=dmy]]` name an option. A Python caller reads `date_order="dmy"`,
and a command-line one `--date-order dmy`. `[[keyword|flag]]` serves where the two differ.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, reduce
from importlib.resources import files
from typing import Any, Literal

Language = Literal["en", "zh"]

_LIST_SEPARATOR = {"en": ", ", "zh": "、"}
OPTION = re.compile(r"\[\[([a-z_]+)(?:\|([a-z-]+))?(?:=(.+?))?\]\]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

_on_command_line = ContextVar("on_command_line", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Name options by their command-line flags in phrases that are rendered inside this block."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


@cache
def _topic(name: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))


@dataclass(init=False)
class Phrase:
    """A sentence whose language is chosen later. Values may be phrases, or lists to be joined."""

    key: str
    values: dict[str, Any]

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key, self.values = key, values

    def render(self, lang: Language = "en") -> str:
        topic, name = self.key.split(".", 1)
        values = {field: _translated(value, lang) for field, value in self.values.items()}
        forms = _topic(topic)[name]
        is_singular = f"{lang}_one" in forms and values["count"] == 1
        # Options are found in the template, so that a user's text is never taken for one.
        template = OPTION.sub(
            lambda found: _option_text(found[1], found[2], found[3], values),
            forms[f"{lang}_one" if is_singular else lang],
        )
        return template.format(**values)

    def __str__(self) -> str:
        return self.render()


class Verbatim(Phrase):
    """Text that is already written, such as a column's name or a name edited in a model."""

    def __init__(self, en: str, zh: str | None = None) -> None:
        super().__init__("", en=en, zh=en if zh is None else zh)

    def render(self, lang: Language = "en") -> str:
        return self.values[lang]


def phrases_of(topic: str) -> Callable[..., Phrase]:
    """A maker of one topic's phrases, from their names and values."""
    return lambda name, /, **values: Phrase(f"{topic}.{name}", **values)


def in_a_row(sentences: Sequence[Phrase]) -> Phrase:
    """Sentences as one paragraph."""
    return reduce(lambda first, then: Phrase("segments.then", first=first, then=then), sentences)


def with_semicolons(clauses: Sequence[Phrase]) -> Phrase:
    return reduce(lambda first, then: Phrase("segments.also", first=first, then=then), clauses)


def _option_text(keyword: str, flag: str | None, value: str | None, values: dict[str, Any]) -> str:
    """An option as the caller would type it, escaped for `str.format`."""
    value = value and value.format(**values)
    if _on_command_line.get():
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


def _translated(value: Any, lang: Language) -> Any:
    if isinstance(value, list | tuple):
        return _LIST_SEPARATOR[lang].join(str(_translated(item, lang)) for item in value)
    return value.render(lang) if isinstance(value, Phrase) else value
