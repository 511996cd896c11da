"""A page to one offline HTML file."""

from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from loadflock.language import Language, Phrase, Text, say
from loadflock.language.numbers import number
from loadflock.report.page import Column, Page
from loadflock.report.theme import FONT, TEMPLATE


def render(page: Page, findings: Sequence[Text], lang: Language) -> str:
    """Return the page, with its scripts and styles inside it."""
    return _template().render(
        page=page,
        findings=findings,
        sections=[section for section in page.sections if any(section.blocks)],
        lang=lang,
        say=partial(say, lang=lang),
        word=lambda name: Phrase(f"page.{name}").render(lang),
        cell=lambda value, column: say(_cell(value, column), lang),
        figures={name: chart.figure(lang) for name, chart in page.charts().items()},
        theme=TEMPLATE,
        font=FONT,
        style=_asset("page.css"),
        script=_asset("page.js"),
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8"),
    )


def _cell(value: Text | float | None, column: Column | Text) -> Text:
    if isinstance(value, Phrase | str):
        return value
    return number(value, column.spec if isinstance(column, Column) else "")


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja.from_string(_asset("page.html"))
