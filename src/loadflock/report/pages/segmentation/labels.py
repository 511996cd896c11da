"""How segments and features appear, the same in every chart."""

from collections.abc import Sequence
from typing import Any

from loadflock.language import Phrase, phrases_of
from loadflock.report import theme
from loadflock.report.charts import Axis, Trace, axis, points
from loadflock.report.text import Text, Wrapped
from loadflock.segments.results import Segment, Segmentation

phrase = phrases_of("segment_report")


def label(segment: Segment) -> Phrase:
    return phrase("numbered", number=segment.number, name=segment.name)


def colour(segment: Segment) -> str:
    return theme.colour(segment.colour + 1)


def numbered_marks(result: Segmentation, x: Any, y: Any, size: float) -> Trace:
    """A circle for each segment, with its number inside."""
    edge = {"color": [*map(colour, result.segments)], "width": 2}
    return points(x, y, "", "white") | {
        "mode": "markers+text",
        "marker": {"color": "white", "size": size, "line": edge},
        "text": [str(segment.number) for segment in result.segments],
        "textposition": "middle center",
        "textfont": {"color": theme.INK, "size": 11},
        "hoverinfo": "skip",
    }


def named_axis(names: Sequence[Text], width: int, title: Text = "", **more: Any) -> Axis:
    """Names at 0, 1, 2...: as categories, two that are spelt alike would merge."""
    ticks = {"tickvals": range(len(names)), "ticktext": [Wrapped(name, width) for name in names]}
    bare = {"showgrid": False, "zeroline": False, "showline": False}
    return axis(title, **more) | ticks | bare


def row_axis(names: Sequence[Text], title: Text = "", width: int = 34) -> Axis:
    return named_axis(names, width, title, range=[len(names) - 0.5, -0.5])


def column_axis(names: Sequence[Text], title: Text = "", room: int = 110) -> Axis:
    """Headings above a matrix that is `room` letters wide."""
    width = room // len(names)
    return named_axis(names, max(width, 8), title, side="top", tickangle=0 if width >= 8 else -45)
