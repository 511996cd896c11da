"""Charts as plain Plotly dictionaries: building validated figures would cost seconds a report.

A trace or layout may hold phrases, NumPy arrays and Polars series anywhere. All its text is escaped
for Plotly, except under `hovertemplate` and `texttemplate`, where users' text must never go.
A newline in text breaks the line. A trace with no hover of its own gets one from the axes' titles.
"""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from loadflock.arrays import row_shares
from loadflock.language import Language, Phrase, Text, say
from loadflock.language.numbers import number
from loadflock.language.plain import as_json
from loadflock.report.finishing import HOURS, finished
from loadflock.report.finishing import slot_hours as slot_hours
from loadflock.report.theme import GREY, INK, SEQUENTIAL, faded

Trace = dict[str, Any]
Axis = dict[str, Any]

_MARKUP_KEYS = ("hovertemplate", "texttemplate")
STACKED: dict[str, Any] = {"barmode": "stack", "legend": {"traceorder": "normal"}}  # a layout


def letters_in(text: str) -> int:
    """Return the room that text takes, in letters. A Chinese character takes that of two."""
    return sum(1 + (east_asian_width(each) in "WF") for each in text)


class Wrapped(Phrase):
    """Text broken into at most four lines of about `width` letters, for a chart's label."""

    def __init__(self, text: Text, width: int) -> None:
        super().__init__("", text=text, width=width)

    @classmethod
    def within(cls, text: Text, width: int) -> "Wrapped":
        """Wrap text anew, unless its lines are that short already."""
        if isinstance(text, Wrapped):
            return cls(text.values["text"], min(width, text.values["width"]))
        return cls(text, width)

    def render(self, lang: Language = "en") -> str:
        text = say(self.values["text"], lang)
        width = max(int(self.values["width"] * len(text) / max(letters_in(text), 1)), 1)
        # A word of usual length stays whole.
        width = max([width, *map(len, re.findall(r"(?<!\S)[!-~]{1,14}(?!\S)", text))])
        lines = [line for part in text.split("\n") for line in textwrap.wrap(part, width)]
        return "\n".join(lines[:4]) + "…" * (len(lines) > 4)


@dataclass(frozen=True)
class Chart:
    """One chart of a page. `name` is its key in `loadflock.figures`, and its SVG's file name."""

    name: str
    title: Text
    traces: Sequence[Trace]
    x: Axis = field(default_factory=dict)
    y: Axis = field(default_factory=dict)
    layout: Mapping[str, Any] = field(default_factory=dict)
    caption: Text = ""
    height: int = 300
    legend_nearby: bool = False  # the page omits its legend; a figure taken out of it keeps it

    def figure(self, lang: Language) -> dict[str, Any]:
        """Return the chart as Plotly's JSON, without title or theme."""
        layout = {"xaxis": self.x, "yaxis": self.y, "height": self.height, **self.layout}
        return finished(as_json({"data": self.traces, "layout": layout}, lang, as_chart_text), lang)


def as_chart_text(text: str, key: str = "") -> str:
    """Escape text for Plotly, unless it stands under a key of our own markup."""
    return text if key in _MARKUP_KEYS else escape(text, quote=False).replace("\n", "<br>")


def compact(values: Any) -> Any:
    """Round an array of floats to five digits of its range, which keeps pages small."""
    if not hasattr(values, "dtype") or (array := np.asarray(values)).dtype.kind != "f":
        return values
    finite = array[np.isfinite(array)]
    spread = np.ptp(finite) if finite.size else 0
    return array.astype(float).round(4 - int(np.floor(np.log10(spread)))) if spread else array


def axis(title: Text = "", tickformat: str = "", **more: Any) -> Axis:
    """Make an axis. `tickformat` is d3's, such as ".0%" or ",.1f"."""
    return {"title": {"text": title}, "tickformat": tickformat, **more}


def category_axis(title: Text = "", **more: Any) -> Axis:
    """Make an axis of names. Left to guess, Plotly would take "002" for a number."""
    return axis(title, type="category", showgrid=False, **more)


def month_axis() -> Axis:
    """Make an axis of months such as "2025-01", with few enough ticks to stand upright."""
    return category_axis(nticks=5, tickangle=0)


def date_axis(title: Text = "", **more: Any) -> Axis:
    """Make an axis of dates, or of dates with times. Its ticks follow the width and the zoom."""
    return axis(title, type="date", **more)


def hour_axis(**more: Any) -> Axis:
    """Make an axis of the time of day, for x values in hours. Its ticks do the same."""
    # It ends just short of midnight, which would be labelled 00:00 again.
    return {"type": HOURS, "tickformat": "%H:%M", "range": [0, 23.98], "tickangle": 0, **more}


def _trace(kind: str, x: Any, y: Any, name: Text) -> Trace:
    return {"type": kind, "x": compact(x), "y": compact(y), "name": name, "showlegend": bool(name)}


def line(
    x: Any, y: Any, name: Text, colour: str, *, dash: str = "solid", width: float = 2, **more: Any
) -> Trace:
    """Draw a line. Here and below, an empty `name` keeps the trace out of the legend."""
    style = {"color": colour, "dash": dash, "width": width}
    return _trace("scatter", x, y, name) | {"mode": "lines", "line": style, **more}


def band(x: Any, low: Any, high: Any, name: Text, colour: str, **more: Any) -> list[Trace]:
    """Shade the area between two lines."""
    edge = {"width": 0, "hoverinfo": "skip", **more}
    shade = {"fill": "tonexty", "fillcolor": faded(colour, 0.18)}
    return [line(x, low, "", colour, **edge), line(x, high, name, colour, **edge) | shade]


def points(
    x: Any, y: Any, name: Text, colour: str, *, size: float = 5, opacity: float = 0.6, **more: Any
) -> Trace:
    """Draw points."""
    style = {"color": colour, "size": size, "opacity": opacity}
    return _trace("scatter", x, y, name) | {"mode": "markers", "marker": style, **more}


def bars(x: Any, y: Any, name: Text, colour: str | Sequence[str], **more: Any) -> Trace:
    """Draw upright bars; with `orientation="h"`, `x` holds the values."""
    return _trace("bar", x, y, name) | {"marker": {"color": colour}, **more}


def matrix(shade: Any, cells: Any, **more: Any) -> Trace:
    """Draw a heatmap whose cells are coloured by `shade`, from 0 to 1, and say `cells`."""
    rows, columns = shade.shape
    return _trace("heatmap", range(columns), range(rows), "") | {
        "z": compact(shade),
        "text": cells,
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": INK},
        "hoverinfo": "skip",
        "colorscale": SEQUENTIAL,
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        **more,
    }


def count_matrix(counts: Any) -> Trace:
    """Draw a matrix of counts, each shaded by its share of its row."""
    cells = [[number(count) if count else "" for count in row] for row in counts]
    return matrix(np.nan_to_num(row_shares(counts)), cells)


def marker_line(*, x: Any = None, y: Any = None, label: Phrase | str = "") -> dict[str, Any]:
    """Draw a dotted line across the chart at `x` or at `y`, for `layout={"shapes": [...]}`."""
    across = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "y domain"}
    if x is None:
        across = {"y0": y, "y1": y, "x0": 0, "x1": 1, "xref": "x domain"}
    anchor = {"xanchor": "right", "yanchor": "bottom" if x is None else "top"}
    return {
        "type": "line",
        "line": {"color": GREY, "width": 1.5, "dash": "dot"},
        "label": {"text": label, "textposition": "end", "textangle": 0, **anchor},
        **across,
    }


def _named_axis(names: Sequence[Text], width: int, title: Text = "", **more: Any) -> Axis:
    """Put names at 0, 1, 2...: as categories, two that are spelt alike would merge."""
    ticks = {"tickvals": range(len(names)), "ticktext": [Wrapped(name, width) for name in names]}
    bare = {"showgrid": False, "zeroline": False, "showline": False}
    return axis(title, **more) | ticks | bare


def row_axis(names: Sequence[Text], title: Text = "", width: int = 34) -> Axis:
    """Make the axis of names beside a matrix or bars, from the top down."""
    return _named_axis(names, width, title, range=[len(names) - 0.5, -0.5])


def column_axis(names: Sequence[Text], title: Text = "", room: int = 110) -> Axis:
    """Make the axis of headings above a matrix that is `room` letters wide."""
    width = room // len(names)
    return _named_axis(names, max(width, 8), title, side="top", tickangle=0 if width >= 8 else -45)
