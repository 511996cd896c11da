"""What a report is made of. One template draws any page.

Among blocks, a bare phrase is a paragraph, and None is skipped.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from loadflock.language import Phrase, Text
from loadflock.report.charts import Chart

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


def table_of(columns: Iterable[tuple[Column | Text, Any]], **more: Any) -> Table:
    """Make a table from each column's heading and cells."""
    headings, cells = zip(*columns, strict=True)
    return Table(headings, list(zip(*cells, strict=True)), **more)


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

    A section with no blocks is left out.
    """

    title: Text
    subtitle: Text
    key_figures: Sequence[KeyFigure] = ()
    overview: Sequence[Block] = ()
    sections: Sequence[Section] = ()

    def charts(self) -> dict[str, Chart]:
        """Return the page's charts by name."""
        blocks = [*self.overview, *(block for section in self.sections for block in section.blocks)]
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
