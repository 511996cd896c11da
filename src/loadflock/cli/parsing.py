"""The command line's language, and its help and mistakes in that language.

Typer parses. Its own words are English only, so its errors are said again here as phrases.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, cast
from unicodedata import normalize

import typer
from typer.core import TyperGroup

from loadflock.cli import help
from loadflock.cli.running import EXIT_BAD_INPUT
from loadflock.cli.terminal import visible
from loadflock.errors import InputError
from loadflock.language import LANGUAGES, Language, Phrase, naming_flags, phrases_of
from loadflock.language.system import system_language

phrase = phrases_of("terminal")

# Click's `UsageError`. Typer does not export it, and newer releases keep their own copy.
_UsageError: Any = typer.BadParameter.__base__


class Program(TyperGroup):
    """The group of all commands."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Choose the language, and print the help if it is asked for."""
        args = self._in_plain_letters(args)
        lang = ctx.meta["lang"] = _language_in(args)
        ctx.default_map = {name: {"lang": lang} for name in self.commands}
        words = args[: args.index("--")] if "--" in args else args
        command = next((self.commands[word] for word in words if word in self.commands), self)
        if not args or {"-h", "--help"} & set(words):
            typer.echo(help.page(command, lang), err=not args)
            raise typer.Exit(0 if args else EXIT_BAD_INPUT)
        with self._explaining(ctx):
            return super().parse_args(ctx, args)

    def _in_plain_letters(self, args: list[str]) -> list[str]:
        """Mend what a Chinese input method makes of a flag, and of the sign in COLUMN=VALUE."""
        if all(word.isascii() for word in args):
            return args
        fields = (help.fields_of(self.commands[word]) for word in args if word in self.commands)
        metavars = {flag: field.metavar for field in next(fields, ()) for flag in field.flags}
        mended = [""]
        for word in args:
            flag = re.sub("^[-–—]+", "--", normalize("NFKC", word))
            if flag in metavars:
                word = flag
            elif "=" in metavars.get(mended[-1], "") and "=" not in word:
                word = word.replace("＝", "=", 1)
            mended.append(word)
        return mended[1:]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Find the command that is named, or suggest one."""
        if args[0] not in self.commands:
            advice = _perhaps(args[0], list(self.commands))
            raise InputError(phrase("no_such_command", name=args[0], advice=advice))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Parse the command's own options, and run it."""
        with self._explaining(ctx):
            return super().invoke(ctx)

    @contextmanager
    def _explaining(self, ctx: Any) -> Iterator[None]:
        try:
            yield
        except (_UsageError, InputError) as error:
            lang, command = ctx.meta["lang"], self.commands.get(ctx.invoked_subcommand, self)
            typed = help.PROGRAM if command is self else f"{help.PROGRAM} {command.name}"
            with naming_flags():
                lines = (
                    help.usage(command, lang),
                    phrase("try_help", command=typed).render(lang),
                    "",
                    phrase("error", what=mistake(error, command, lang)).render(lang),
                )
            typer.echo(visible("\n".join(lines)), err=True)
            raise typer.Exit(EXIT_BAD_INPUT) from None


def _language_in(args: Sequence[str]) -> Language:
    """Return the language that `--lang` asks for, wherever it stands, or else the system's."""
    asked = re.findall(r"\0--lang[\0=]([^\0]*)", "\0".join(["", *args]).lower())
    return cast(Language, asked[-1]) if asked and asked[-1] in LANGUAGES else system_language()


def mistake(error: Any, command: Any, lang: Language) -> Phrase:
    """Say what is wrong with a command line that Typer refused."""
    if isinstance(error, InputError):
        return error.message
    fields = help.fields_of(command)
    flags = {flag: field for field in fields for flag in field.flags}
    if parameter := getattr(error, "param", None):
        [field] = (each for each in fields if each.name == parameter.name)
        name = field.flags[0] if field.flags else field.placeholder(lang)
        if type(error).__name__ == "MissingParameter":
            return phrase(f"missing_{parameter.param_type_name}", name=name, help=field.help)
        return phrase("invalid", name=name, why=_rule(field))
    if (name := getattr(error, "option_name", "")) in flags:
        return phrase("takes_no_value" if flags[name].kind is bool else "needs_value", name=name)
    if name:
        return phrase("no_such_option", name=name, advice=_perhaps(name, list(flags)))
    extra = re.search(r" \((.*)\)$", error.message, re.DOTALL)
    return phrase("extra", words=extra[1]) if extra else phrase("missing_command")


def _rule(field: help.Field) -> Phrase:
    """Say what Typer requires of a value."""
    if field.choices:
        return Phrase("settings.must_literal", expected=field.choices)
    if field.minimum is not None:
        return phrase("whole_from", minimum=field.minimum)
    rules = {int: "settings.must_int", float: "settings.must_float"}
    return phrase(rules.get(field.kind, "unreadable"))


def _perhaps(word: str, known: list[str]) -> Phrase | str:
    close = get_close_matches(word.lower()[:100], known, n=1, cutoff=0.65)
    return phrase("perhaps", close=close) if close else ""
