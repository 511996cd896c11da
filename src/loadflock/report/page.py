"""What a report is made of. One template draws any page.

Among blocks, a bare phrase is a paragraph, and None is skipped.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import polars as pl

from loadflock.language import Language, Phrase, Text, has_phrase, phrases_of
from loadflock.language.results import Result
from loadflock.meters.days import MeterResult
from loadflock.report.charts import Chart, Trace

Cells = Sequence[Text | float | None]


@dataclass(frozen=True)
class Note:
    """A sentence set apart: advice, a caveat or a warning."""

    text: Text
    label: Text = ""
    warning: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class KeyFigure:
    value: Text
    label: Text
    detail: Text = ""


@dataclass(frozen=True)
class KeyFigures:
    items: Sequence[KeyFigure]


@dataclass(frozen=True)
class Column:
    """A column of numbers. `spec` is Python's, such as ".0%"; `bar` draws shares as bars too."""

    title: Text
    spec: str = ""
    bar: bool = False


@dataclass(frozen=True)
class Table:
    """Rows under headings. A bare title makes a column of text. `colours` marks each row."""

    columns: Sequence[Column | Text]
    rows: Sequence[Cells]
    title: Text = ""
    caption: Text = ""
    colours: Sequence[str | None] = ()
    highlight: int | None = None  # the index of a row to set in bold


@dataclass(frozen=True)
class Row:
    """Blocks side by side, `columns` to a line."""

    blocks: Sequence["Block"]
    columns: int = 2


@dataclass(frozen=True)
class Card:
    title: Text
    colour: str
    blocks: Sequence["Block"]
    subtitle: Text = ""


Block = Phrase | Note | Bullets | KeyFigures | Table | Chart | Row | Card | None


@dataclass(frozen=True)
class Section:
    title: Text
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A report's page. Its first screen holds `key_figures`, the findings and `overview`.

    A section with no blocks is left out. The first report of the folder carries `main_finding`,
    which is by default the first finding. A `personal` page names a customer, so no other page
    links to it or quotes it.
    """

    title: Text
    subtitle: Text
    key_figures: Sequence[KeyFigure] = ()
    overview: Sequence[Block] = ()
    sections: Sequence[Section] = ()
    main_finding: Phrase | None = None
    command: str = ""  # the one that writes it, where that is not the result's `kind`
    personal: bool = False

    def charts(self) -> dict[str, Chart]:
        """Return the page's charts by name."""
        in_sections = (block for section in self.sections for block in section.blocks)
        return charts_by_name([*self.overview, *in_sections])


class Blocks:
    """Makes the blocks of a page, and finds their words among one topic's phrases.

    A chart or table called NAME is headed by the phrase `NAME_title`, over `NAME_caption`. A key
    figure is labelled `NAME`, over `NAME_means`. Those that exist are used, filled with `facts`.
    """

    def __init__(self, topic: str) -> None:
        self.topic, self.phrase = topic, phrases_of(topic)

    def _optional(self, name: str, facts: dict[str, Any]) -> Text:
        return self.phrase(name, **facts) if has_phrase(f"{self.topic}.{name}") else ""

    def chart(
        self, name: str, traces: list[Trace], *axes_and_layout: Any, key: str = "", **facts: Any
    ) -> Chart:
        """Make a chart. `key` names it among the figures, where the page has several of a name.

        `height` and `legend_nearby` among the facts are the chart's own.
        """
        look = {each: facts.pop(each) for each in ("height", "legend_nearby") if each in facts}
        caption = self._optional(f"{name}_caption", facts)
        title = self.phrase(f"{name}_title", **facts)
        chart = Chart(key or name, title, traces, *axes_and_layout)
        return replace(chart, caption=caption, **look)

    def table(self, name: str, columns: Iterable[Any], **facts: Any) -> Table:
        """Make a table from each column's (heading, cells) or, for numbers, (heading, cells, spec).

        A heading is a phrase or its name. The spec "bar" draws shares. `colours` and `highlight`
        among the facts are the table's own.
        """
        look = {each: facts.pop(each) for each in ("colours", "highlight") if each in facts}
        headings: list[Column | Text] = []
        cells = []
        for heading, values, *spec in columns:
            said = heading if isinstance(heading, Phrase) else self.phrase(heading)
            is_bar = spec == ["bar"]
            headings.append(Column(said, ".0%" if is_bar else spec[0], is_bar) if spec else said)
            cells.append(values)
        title, caption = (self._optional(f"{name}_{part}", facts) for part in ("title", "caption"))
        return Table(headings, list(zip(*cells, strict=True)), title, caption, **look)

    def figure(self, name: str, value: Text, **facts: Any) -> KeyFigure:
        """Make a key figure."""
        return KeyFigure(value, self.phrase(name, **facts), self._optional(f"{name}_means", facts))

    def sections(self, **blocks: Sequence[Block]) -> list[Section]:
        """Make a section of each list of blocks, headed by the phrase `section_NAME`."""
        return [Section(self.phrase(f"section_{name}"), each) for name, each in blocks.items()]


def charts_by_name(blocks: Sequence[Block]) -> dict[str, Chart]:
    """Return the charts among blocks, and within them, by name."""
    charts = list(_charts_in(blocks))
    by_name = {chart.name: chart for chart in charts}
    assert len(by_name) == len(charts), "two charts of one page share a name"
    return by_name


def _charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Chart):
            yield block
        elif isinstance(block, Row | Card):
            yield from _charts_in(block.blocks)


R = TypeVar("R", bound=Result)
REPORT_FILE = "report.html"
WORKBOOK = "results.xlsx"
MODEL = "model.json"  # outlives the run that made it, so it is never stale


@dataclass(frozen=True)
class Report(Generic[R]):
    """One kind of result's report. Each module of `pages` has one, as `REPORT`.

    Attributes
    ----------
    file_names
        Every file that it can write besides report.html. One that a run does not write is
        removed, so that an earlier run's cannot mislead.
    files
        Gives their contents by name, as `write_outputs` takes them. Sheet names and values for
        JSON may be phrases.
    findings, notes
        Give the sentences of the result's attributes of those names.
    page
        Gives the page, for a kind that has one.
    labels
        Gives the workbook's headings for columns that depend on the result, such as features.
    """

    file_names: tuple[str, ...]
    files: Callable[[R, Language], dict[str, Any]]
    findings: Callable[[R], Iterable[Phrase]]
    notes: Callable[[R], Iterable[Phrase]]
    page: Callable[[R], Page] | None = None
    labels: Callable[[R], Mapping[str, Text]] | None = None

    @property
    def output_names(self) -> list[str]:
        """Every file that saving may write or remove."""
        return [*self.file_names, REPORT_FILE] if self.page else list(self.file_names)

    def all_findings(self, result: R) -> list[Phrase]:
        """Return the result's own findings, then what reading found that could change them."""
        return [*self.own_findings(result), *cautions(result)]

    def own_findings(self, result: R) -> list[Phrase]:
        """Return what the job itself found."""
        return list(self.findings(result.for_management()))

    def all_notes(self, result: R) -> list[Phrase]:
        """Return what reading found, then the result's own notes."""
        read = result.quality if isinstance(result, MeterResult) else ()
        return [*(finding.sentence for finding in read), *self.notes(result.for_management())]


def cautions(result: Result) -> list[Phrase]:
    """Return how a result's meter files were read, and what was found that could change it."""
    read = result.quality if isinstance(result, MeterResult) else ()
    return [finding.sentence for finding in read if finding.material]


def with_workbook(*tables: tuple[str | None, Phrase | None, pl.DataFrame | None]) -> dict[str, Any]:
    """Return CSV files and results.xlsx, from each table's file name, sheet name and frame."""
    sheets = [(sheet, frame) for _, sheet, frame in tables if sheet and frame is not None]
    return {name: frame for name, _, frame in tables if name} | {WORKBOOK: sheets}
