"""Any result to its files, its offline HTML page, and its figures."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from loadflock import progress
from loadflock.errors import InputError, warn
from loadflock.language import LANGUAGES, Language, phrases_of, say
from loadflock.language.headings import workbook_in
from loadflock.language.plain import as_json
from loadflock.language.results import Result
from loadflock.report.charts import as_chart_text
from loadflock.report.linking import link_reports
from loadflock.report.page import MODEL, REPORT_FILE, WORKBOOK, Report
from loadflock.report.rendering import report_html
from loadflock.report.theme import TEMPLATE
from loadflock.segments.model import HasModel
from loadflock.segments.rewording import REPLACED_MODEL, would_lose_words
from loadflock.tables.writing.output import write_outputs

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

phrase = phrases_of("page")


@dataclass(frozen=True)
class Saved:
    """What `save` returns.

    Attributes
    ----------
    paths : list of pathlib.Path
        The files that were written.
    findings : list of str
        The result's findings, in the report's language.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> sales = pl.DataFrame({"customer": ["A", "B"], "date": "2025-01-05", "amount": [60, 15]})
    >>> [path.name for path in loadflock.save(loadflock.rfm(sales), "sales").paths]
    ['customers.csv', 'rfm_summary.json']
    """

    paths: list[Path]
    findings: list[str]


def save(
    result: Result,
    out: str | Path,
    lang: Language = "en",
    *,
    inputs: Collection[str | Path] = (),
    single_file: bool = False,
) -> Saved:
    """Write a result's report and tables, as its command does.

    Earlier outputs are replaced whole or not at all. Reports in a folder and its subfolders link to
    each other and share one copy of Plotly, and the first carries each one's main finding.

    Parameters
    ----------
    result : Result
        What any job returned.
    out : path
        The folder. It is made if need be.
    lang : {"en", "zh"}
        The language of the report, of the text in the tables, and of the workbook's headings.
    inputs : list of paths
        Files that must never be replaced.
    single_file : bool
        Whether report.html keeps its own copy of Plotly, and no links, so that it can be mailed.
        A report with no other beside it is such a file anyway.

    Returns
    -------
    Saved
        The paths that were written, and the findings in `lang`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.save(loadflock.segment(days, k=2), "segments", lang="zh").paths[-1].name
    'report.html'
    """
    report = _report_of(result, lang)
    with progress.stage(phrase("writing")):
        stale = {name: None for name in report.file_names if name != MODEL}
        files = report.files(result, lang)
        if WORKBOOK in files:
            labels = report.labels(result) if report.labels else {}
            files[WORKBOOK] = workbook_in(lang, files[WORKBOOK], labels)
        contents = as_json(stale | files, lang)
        new = result.model if contents.get(MODEL) and isinstance(result, HasModel) else None
        if old := new and would_lose_words(Path(out), new):
            contents[REPLACED_MODEL] = old.to_json()
        if report.page:
            contents[REPORT_FILE] = report_html(result, lang, single_file=single_file)
        paths = write_outputs(Path(out), contents, [Path(path) for path in inputs])
        if report.page:
            link_reports(Path(out))
    if old:
        warn(phrase("segments.words_kept", path=Path(out, REPLACED_MODEL)))
    return Saved(paths, [finding.render(lang) for finding in report.all_findings(result)])


def figures(result: Result, lang: Language = "en") -> dict[str, "Figure"]:
    """Return the charts of a result's report.

    Parameters
    ----------
    result : Result
        What any job returned.
    lang : {"en", "zh"}
        The language of the titles and labels.

    Returns
    -------
    dict of plotly.graph_objects.Figure
        The figures by name, in the report's order.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> list(loadflock.figures(loadflock.segment(days, k=2)))[:2]
    ['typical_day', 'day_shape']
    """
    from plotly.graph_objects import Figure

    report = _report_of(result, lang)
    charts = report.page(result.for_management()).charts() if report.page else {}
    by_name = {}
    for name, chart in charts.items():
        figure = chart.figure(lang)
        title = {"text": as_chart_text(say(chart.title, lang)), "x": 0.01, "y": 0.99}
        margin = figure["layout"].get("margin", {}) | {"t": 80}
        figure["layout"] |= {"template": TEMPLATE, "title": title, "margin": margin}
        figure["layout"]["height"] += 70
        by_name[name] = Figure(figure)
    return by_name


def _report_of(result: Result, lang: str) -> Report:
    if lang not in LANGUAGES:
        raise InputError(phrase("no_such_language", lang=lang))
    if not isinstance(result, Result):
        raise InputError(phrase("no_report", kind=type(result).__name__))
    return result.report()
