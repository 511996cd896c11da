"""Help pages in English and Chinese. Their words are in `language/help.toml`."""

import inspect
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from unicodedata import east_asian_width

from loadflock.cli.options.sources import READING_OPTIONS
from loadflock.language import Language, Phrase, has_phrase, phrases_of

PROGRAM = "loadflock"

phrase = phrases_of("terminal")

_NAME_WIDTH = 32
_SENTENCE_END = re.compile(r"\.(?: |$)|。")
# A line may break at a space or beside a Chinese character, but not inside its punctuation.
_UNBREAKABLE = re.compile(
    r" *(?:\[[^\]]{1,24}\]|[“（]*(?:[一-鿿]|[^ 一-鿿“（，。、；：）”]+)?[，。、；：）”]*)"
)


@dataclass(frozen=True)
class Field:
    """An option or an argument of a command, as a help page or a form shows it."""

    name: str
    flags: tuple[str, ...]  # none for an argument; a switch may have a second, to turn it off
    metavar: str
    kind: type  # of one value: str, int, float, bool or Path
    default: Any
    minimum: float | None
    is_required: bool
    is_repeated: bool
    help: Phrase

    @property
    def choices(self) -> list[str]:
        """The words that it takes, if it takes only those."""
        words = self.metavar.split("|")
        is_open = "auto" in words or re.search("[A-Z]{2}", self.metavar)
        return [] if is_open or len(words) == 1 else words

    @property
    def is_for_reading(self) -> bool:
        """Whether it only settles a doubt about how a file is read."""
        return self.name in READING_OPTIONS and self.help.key == f"help.{self.name}"

    def label(self, lang: Language) -> str:
        """Return the first sentence of its help, without the full stop."""
        return _SENTENCE_END.split(self.help.render(lang), maxsplit=1)[0]

    def hint(self, lang: Language) -> str:
        """Return the rest of its help."""
        return "".join(_SENTENCE_END.split(self.help.render(lang), maxsplit=1)[1:])

    def placeholder(self, lang: Language) -> str:
        """Return what stands for its value, such as FILE."""
        words = phrase("placeholders")
        said = dict(zip(words.render().split(), words.render(lang).split(), strict=True))
        return re.sub("[A-Z]{2,}", lambda word: said.get(word[0], word[0]), self.metavar)


_HELP = Field("help", ("-h, --help",), "", bool, None, None, False, False, Phrase("help.help"))


def fields_of(command: Any) -> list[Field]:
    """Return the arguments and options of one of Typer's commands."""
    declared = inspect.signature(command.callback).parameters
    shown = (each for each in command.params if not each.hidden)
    return [_field(command.name, each, declared[each.name].annotation) for each in shown]


def _field(command: str, parameter: Any, annotation: Any) -> Field:
    keys = f"help.{command}.{parameter.name}", f"help.{parameter.name}"
    is_option = parameter.param_type_name == "option"
    has_shown_default = isinstance(parameter.show_default, str)
    return Field(
        name=parameter.name,
        flags=(*parameter.opts, *parameter.secondary_opts) if is_option else (),
        metavar=parameter.metavar or ("en|zh" if parameter.name == "lang" else ""),
        kind=_kind(annotation),
        default=parameter.show_default if has_shown_default else parameter.default,
        minimum=getattr(getattr(annotation, "__metadata__", [None])[0], "min", None),
        is_required=parameter.required,
        is_repeated=parameter.multiple or parameter.nargs == -1,
        help=Phrase(next(filter(has_phrase, keys), keys[0])),
    )


def _kind(annotation: Any) -> type:
    while get_origin(annotation) in (Annotated, Union, UnionType, list):
        annotation = next(each for each in get_args(annotation) if each is not NoneType)
    return str if get_origin(annotation) is Literal else annotation


def about(command: str) -> Phrase:
    """Return what a command does. The first paragraph is its summary."""
    return Phrase(f"help.{command}.about")


def usage(command: Any, lang: Language) -> str:
    """Return the line that shows how a command is typed."""
    words = [PROGRAM, command.name, phrase("options_here").render(lang)]
    if command.name == PROGRAM:
        words = [*words[1:], phrase("command_here").render(lang)]
    for field in (each for each in fields_of(command) if not each.flags):
        word = field.placeholder(lang) + "..." * field.is_repeated
        words.append(word if field.is_required else f"[{word}]")
    return phrase("usage", line=" ".join(words)).render(lang)


def page(command: Any, lang: Language) -> str:
    """Return the help page of one of Typer's commands, or of the program."""
    width = max(min(shutil.get_terminal_size().columns, 100) - 2, 50)
    blocks = [[usage(command, lang)]]
    for paragraph in about(command.name).render(lang).split("\n\n"):
        blocks.append([f"  {line}" for line in _wrapped(paragraph, width - 2)])
    examples = Phrase(f"help.{command.name}.examples").render(lang).splitlines()
    blocks.append([f"  {phrase('examples').render(lang)}", *(f"    {line}" for line in examples)])
    for title, rows in _sections(command, lang).items():
        if rows:
            blocks.append([phrase(title).render(lang), *_two_columns(rows, width)])
    return "\n\n".join("\n".join(block) for block in blocks)


def _sections(command: Any, lang: Language) -> dict[str, list[tuple[str, str]]]:
    fields = [*fields_of(command), _HELP]
    names = getattr(command, "commands", ())
    return {
        "arguments": [_row(each, lang) for each in fields if not each.flags],
        "options": [_row(each, lang) for each in fields if each.flags and not each.is_for_reading],
        "reading_options": [_row(each, lang) for each in fields if each.is_for_reading],
        "commands": [(name, about(name).render(lang).split("\n\n")[0]) for name in names],
    }


def _row(field: Field, lang: Language) -> tuple[str, str]:
    notes = [field.help]
    if field.is_required:
        notes.append(phrase("required"))
    elif field.default not in (None, False) and field.name != "lang":
        is_on = field.kind is bool
        notes.append(phrase("default", value=phrase("yes") if is_on else field.default))
    name = f"{' / '.join(field.flags)} {field.placeholder(lang)}".strip()
    return name, "  ".join(note.render(lang) for note in notes)


def _two_columns(rows: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    indent = min(max(_width(name) for name, _ in rows) + 2, _NAME_WIDTH) + 2
    for name, text in rows:
        start = f"  {name}"
        if _width(start) + 2 > indent:
            yield start
            start = ""
        for line in _wrapped(text, width - indent):
            yield start + " " * (indent - _width(start)) + line
            start = ""


def _wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for piece in _UNBREAKABLE.findall(text):
        if lines[-1] and _width(lines[-1] + piece) > width:
            lines.append(piece.lstrip())
        else:
            lines[-1] += piece
    return lines


def _width(text: str) -> int:
    """Return the columns that text takes on a terminal: two for a Chinese character."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
