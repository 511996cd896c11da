"""How segments and features appear, the same in every chart."""

from collections.abc import Sequence
from typing import Any

from loadflock.language import Phrase, phrases_of
from loadflock.language.numbers import number
from loadflock.report import theme
from loadflock.report.charts import Trace, points
from loadflock.report.page import Block, KeyFigure, Section
from loadflock.segments.results import Segment, Segmentation

phrase = phrases_of("segment_report")


def label(segment: Segment) -> Phrase:
    """Return a segment's number and name."""
    return phrase("numbered", number=segment.number, name=segment.name)


def colour(segment: Segment) -> str:
    """Return a segment's colour."""
    return theme.colour(segment.colour + 1)


def numbered_marks(result: Segmentation, x: Any, y: Any, size: float) -> Trace:
    """Draw a circle for each segment, with its number inside."""
    edge = {"color": [*map(colour, result.segments)], "width": 2}
    return points(x, y, "", "white") | {
        "mode": "markers+text",
        "marker": {"color": "white", "size": size, "line": edge},
        "text": [str(segment.number) for segment in result.segments],
        "textposition": "middle center",
        "textfont": {"color": theme.INK, "size": 11},
        "hoverinfo": "skip",
    }


def counts(result: Segmentation, counted: Phrase) -> list[KeyFigure]:
    """Return the first two key figures: how many were `counted`, and how many segments."""
    total, placed = sum(result.status_counts.values()), sum(each.size for each in result.segments)
    left_out = phrase("left_out", count=total - placed, total=total)
    how = "k_frozen" if result.fit is None else "k_chosen" if result.fit.scan else "k_given"
    return [
        KeyFigure(number(placed), counted, left_out if total > placed else phrase("none_left_out")),
        KeyFigure(number(len(result.segments)), phrase("segments"), phrase(how)),
    ]


def sections(**blocks: Sequence[Block]) -> list[Section]:
    """Return a section for each list of blocks, titled by the phrase `section_NAME`."""
    return [Section(phrase(f"section_{name}"), content) for name, content in blocks.items()]
