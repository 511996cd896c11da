"""Any result to its files and figures.

Each kind of result has a module here with three names:

- `FILES`: every file that it can write besides report.html. One that a run does not write is
  removed, so that an earlier run's cannot mislead.
- `files(result, lang)`: their contents by name, as `tables.output.write_outputs` takes them.
  JSON values and sheet names may be phrases.
- `page(result)`: its `Page`. A kind with no report has `findings(result)` instead.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, get_args

from loadflock import progress
from loadflock.errors import InputError
from loadflock.language import Language
from loadflock.language.plain import plain
from loadflock.report.charts import as_chart_text
from loadflock.report.html import render
from loadflock.report.text import say
from loadflock.report.theme import TEMPLATE
from loadflock.tables.writing.output import write_outputs

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

REPORT = "report.html"
MODEL = "model.json"  # outlives the run that made it, so it is never stale

# By class name, so that saving one kind of result imports no other.
_MODULE_FOR: dict[str, str] = {
    "Segmentation": "segment",
    "TariffComparison": "tariff",
    "Targets": "target",
    "Forecast": "forecast",
    "HouseholdSegmentation": "segment",
    "TableSegmentation": "cluster",
    "MethodComparison": "compare",
    "Rfm": "rfm",
    "Classification": "classify",
}


@dataclass(frozen=True)
class Saved:
    """The files that `save` wrote, and the report's findings."""

    paths: Sequence[Path]
    findings: Sequence[str]


def save(
    result: Any, out: str | Path, lang: Language = "en", *, inputs: Collection[str | Path] = ()
) -> Saved:
    """Write the report and tables of any Loadflock result into the folder `out`.

    Earlier outputs are replaced whole or not at all. A file among `inputs` is never replaced.
    """
    module = _module_for(result, lang)
    with progress.stage("Writing the results"):
        stale = {name: None for name in module.FILES if name != MODEL}
        contents = stale | module.files(result, lang)
        contents = {name: plain(content, lang) for name, content in contents.items()}
        if hasattr(module, "page"):
            page = module.page(result)
            contents[REPORT], findings = render(page, lang), page.findings
        else:
            findings = module.findings(result)
        paths = write_outputs(Path(out), contents, [Path(path) for path in inputs])
    return Saved(paths, [say(finding, lang) for finding in findings])


def figures(result: Any, lang: Language = "en") -> dict[str, "Figure"]:
    """The charts of a result's report, as Plotly figures by name."""
    from plotly.graph_objects import Figure

    module = _module_for(result, lang)
    by_name = {}
    for name, chart in module.page(result).charts().items() if hasattr(module, "page") else ():
        figure = chart.figure(lang)
        title = {"text": as_chart_text(say(chart.title, lang)), "x": 0.01, "y": 0.99}
        margin = figure["layout"].get("margin", {}) | {"t": 80}
        figure["layout"] |= {"template": TEMPLATE, "title": title, "margin": margin}
        figure["layout"]["height"] += 70
        by_name[name] = Figure(figure)
    return by_name


def output_names(kind: str) -> list[str]:
    """Every file that the module `kind` may write or remove."""
    module = import_module(f"loadflock.report.pages.{kind}")
    return [*module.FILES, REPORT] if hasattr(module, "page") else list(module.FILES)


def _module_for(result: Any, lang: str) -> ModuleType:
    if lang not in get_args(Language):
        raise InputError(f'lang is "{lang}", but must be "en" or "zh".')
    kind = type(result).__name__
    if kind not in _MODULE_FOR:
        raise InputError(f"A {kind} has no report. Pass one of: {', '.join(_MODULE_FOR)}.")
    return import_module(f"loadflock.report.pages.{_MODULE_FOR[kind]}")
