"""A chart's layout for a narrow screen, and the width below which each layout would overprint."""

from collections.abc import Iterable
from dataclasses import replace
from html import unescape
from typing import Any

from loadflock.language import Language, Text, say
from loadflock.report.charts import Axis, Chart, Wrapped, letters_in

_LETTER_PX, _LINE_PX = 6.1, 15
_ROW_LETTERS, _HEADING_LETTERS, _TITLE_LETTERS = 18, 11, 30
_FRAME_PX = 50  # margins, and an axis that has numbers


def for_any_width(chart: Chart, lang: Language) -> dict[str, Any]:
    """Return a chart's data, and its layouts from the widest down, each with its least width."""
    figure, narrow = chart.figure(lang), _narrowed(chart, lang)
    layouts = [figure["layout"]]
    if narrow is not None:
        layouts.append(narrow.figure(lang)["layout"])
    data = figure["data"]
    return {"data": data, "layouts": [(_least_px(data, each), each) for each in layouts]}


def _narrowed(chart: Chart, lang: Language) -> Chart | None:
    """Break names and titles into shorter lines, and make room for those. None if none is long."""
    x, more_x = _rewrapped(chart.x, lang, _HEADING_LETTERS, _TITLE_LETTERS)
    y, more_y = _rewrapped(chart.y, lang, _ROW_LETTERS)
    if not more_x and not more_y:
        return None
    rows = [say(name, lang) for name in y.get("ticktext", ())]
    rows_px = len(rows) * (_LINE_PX * max(map(_n_lines, rows), default=0) + 4)
    height = max(chart.height, rows_px + 2 * _FRAME_PX) + more_x * _LINE_PX
    return replace(chart, x=x, y=y, height=height)


def _rewrapped(axis: Axis, lang: Language, letters: int, title: int = 0) -> tuple[Axis, int]:
    """Return an axis with shorter lines, and how many lines that can add to a label."""
    narrow, changes = dict(axis), list[tuple[Text, Text]]()
    if names := axis.get("ticktext"):
        narrow["ticktext"] = [Wrapped.within(name, letters) for name in names]
        changes += zip(names, narrow["ticktext"], strict=True)
    if title and (text := axis.get("title", {}).get("text")):
        narrow["title"] = {"text": Wrapped.within(text, title)}
        changes.append((text, narrow["title"]["text"]))
    added = (_n_lines(say(new, lang)) - _n_lines(say(old, lang)) for old, new in changes)
    return narrow, max(added, default=0)


def _n_lines(text: str) -> int:
    return text.count("\n") + 1


def _longest_px(texts: Iterable[Any]) -> float:
    lines = (line for text in texts for line in unescape(str(text)).split("<br>"))
    letters = (letters_in(line) + 0.45 * sum(map(str.isupper, line)) for line in lines)
    return _LETTER_PX * max(letters, default=0)


def _least_px(data: list[dict[str, Any]], layout: dict[str, Any]) -> int:
    x, y = layout["xaxis"], layout["yaxis"]
    plot_px = _longest_px([x.get("title", {}).get("text", "")])
    if x.get("side") == "top" and (headings := x.get("ticktext", ())):
        cells = [cell for trace in data for row in trace.get("text", ()) for cell in row]
        column_px = _longest_px([*cells, *(() if x.get("tickangle") else headings)])
        plot_px = len(headings) * (column_px + 6)
    elif "ticktext" in y:
        plot_px = max(plot_px, 150)
    return round(_FRAME_PX / 2 + _longest_px(y.get("ticktext", ())) + plot_px)
