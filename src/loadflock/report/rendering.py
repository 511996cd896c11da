"""Pages and blocks as HTML."""

from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from loadflock.language import Language, Phrase, Text, phrases_of, say
from loadflock.language.numbers import number
from loadflock.language.results import Result
from loadflock.report.charts import Chart
from loadflock.report.listing import Listing
from loadflock.report.narrowing import for_any_width
from loadflock.report.page import Block, Column, cautions, charts_by_name
from loadflock.report.theme import FONT, TEMPLATE, asset

phrase = phrases_of("page")


def report_html(result: Result, lang: Language, *, single_file: bool = False) -> str:
    """Return a result's page, with its styles and scripts inside it and no links."""
    report = result.report()
    page, findings = report.page(result.for_management()), report.own_findings(result)
    listing = Listing.of(page, result.kind, findings[0] if findings else "", lang, single_file)
    template = _templates().get_template("page.html")
    html = template.render(
        _helpers(lang),
        page=page,
        findings=findings,
        cautions=cautions(result),
        sections=[section for section in page.sections if any(section.blocks)],
        charts=_figures(page.charts(), lang),
        listing=listing.to_json(),
        style=stylesheet(),
        script=page_script(),
    )
    return with_part(html, "plotly", f"<script>{plotly_script()}</script>")


def blocks_html(blocks: Sequence[Block], lang: Language) -> Markup:
    """Return blocks for another page, which loads `stylesheet`, `plotly_script` and `page_script`.

    The two scripts come after the blocks, in that order. A page may hold several sets of blocks.
    """
    macros = macros_of("blocks.html", lang)
    return macros.draw(blocks) + macros.figures(_figures(charts_by_name(blocks), lang))


def stylesheet() -> str:
    """Return the CSS of a page and its blocks."""
    return f":root {{ --font: {FONT}; }}\n{asset('page.css')}"


def page_script() -> str:
    """Return the JavaScript that draws a page's charts."""
    return asset("page.js")


def plotly_script() -> str:
    """Return Plotly's JavaScript."""
    return (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")


def with_part(html: str, name: str, content: str) -> str:
    """Replace a marked part of a page. Users' text is escaped, so it cannot hold a mark."""
    before, opening, rest = html.partition(f"<!--{name}-->")
    _, closing, after = rest.partition(f"<!--/{name}-->")
    return "".join((before, opening, content, closing, after))


def macros_of(template: str, lang: Language) -> Any:
    """Return an object whose attributes are a template's macros."""
    return _templates().get_template(template).make_module(_helpers(lang))


def _figures(charts: dict[str, Chart], lang: Language) -> dict[str, Any]:
    return {name: for_any_width(chart, lang) for name, chart in charts.items()}


def _helpers(lang: Language) -> dict[str, Any]:
    return {
        "lang": lang,
        "say": partial(say, lang=lang),
        "word": lambda name, **facts: phrase(name, **facts).render(lang),
        "cell": lambda value, column: say(_cell(value, column), lang),
        "theme": TEMPLATE,
    }


def _cell(value: Text | float | None, column: Column | Text) -> Text:
    if isinstance(value, Phrase | str):
        return value
    return number(value, column.spec if isinstance(column, Column) else "")


@cache
def _templates() -> Environment:
    jinja = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja
