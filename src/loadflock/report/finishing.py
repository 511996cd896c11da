"""What every figure gets once it is plain JSON: times on its axes, fitting units, and hovers."""

import re
from typing import Any

import numpy as np

from loadflock.language import Language
from loadflock.language.numbers import unit_for
from loadflock.language.plain import as_json

Json = dict[str, Any]

HOURS = "hours"  # our own type of axis, for values from 0 to 24
_ANY_DAY = np.datetime64("2000-01-01T00:00:00")
_HOUR_MS, _DAY_MS = 3_600_000, 86_400_000
_UNIT = re.compile("[kMG]Wh?|[万亿]千瓦时?")
_TOTAL = re.compile("^kWh?$|(?<=[(（])kWh?(?=[)）]$)")  # in the title of an axis


def finished(figure: Json, lang: Language) -> Json:
    """Complete a figure in place, and return it."""
    layout = figure["layout"]
    _to_larger_unit(figure, lang)
    if layout["yaxis"].get("type") == HOURS:
        _to_times_of_day("y", layout["yaxis"], figure["data"], _marks_on(layout, "y"))
    for name in [name for name in layout if name.startswith("xaxis")]:
        x, reference = layout[name], name.replace("axis", "")
        traces = [trace for trace in figure["data"] if trace.get("xaxis", "x") == reference]
        if x.get("type") == HOURS:
            _to_times_of_day("x", x, traces, _marks_on(layout, reference))
        elif x.get("type") == "date":
            _format_dates(x, traces)
        for trace in traces:
            if not trace.keys() & {"hovertemplate", "hoverinfo"}:
                trace["hovertemplate"] = _hover(trace, x, layout["yaxis"])
    return figure


def slot_hours(n_slots: int) -> Any:
    """Return the middle of each slot of a day, in hours."""
    return (np.arange(n_slots) + 0.5) * 24 / n_slots


def _to_larger_unit(figure: Json, lang: Language) -> None:
    """Draw a city's kW or kWh in the unit that its findings use."""
    layout, y = figure["layout"], figure["layout"]["yaxis"]
    if not (found := _TOTAL.search(title := y.get("title", {}).get("text", ""))):
        return
    values = [each for trace in figure["data"] for each in trace["y"] if each is not None]
    unit, size = unit_for(max(map(abs, values), default=0), found[0], lang)
    if size == 1:
        return
    y["title"]["text"] = _TOTAL.sub(unit, title)
    marks = _marks_on(layout, "y")
    places = [(y, "range"), *((trace, "y") for trace in figure["data"])]
    for owner, key in places + [(mark, key) for mark in marks for key in ("y", "y0", "y1")]:
        if key in owner:
            owner[key] = as_json(np.round(np.array(owner[key], float) / size, 6), lang)


def _marks_on(layout: Json, reference: str) -> list[Json]:
    marks = [*layout.get("annotations", ()), *layout.get("shapes", ())]
    return [mark for mark in marks if mark.get(f"{reference[0]}ref", reference[0]) == reference]


def _times(hours: Any) -> Any:
    seconds = np.round(np.array(hours, float) * 3600).astype("m8[s]")
    return np.datetime_as_string(_ANY_DAY + seconds).tolist()


def _to_times_of_day(name: str, axis: Json, traces: list[Json], marks: list[Json]) -> None:
    """Make hours into times of one day: only on an axis of dates can Plotly tick the minutes."""
    axis |= {"type": "date", "range": _times(axis["range"]), "hoverformat": "%H:%M"}
    axis["tickformatstops"] = [_stop(None, _HOUR_MS - 1, "%H:%M")]
    for trace in traces:
        hours, n = np.array(trace[name], float), len(trace[name])
        # A slot is drawn at its middle, and named by its start, as the findings name it.
        if n > 1 and np.allclose(hours, slot_hours(n), atol=1e-3):
            hours = np.arange(n) * 24 / n
            trace |= {f"{name}period": _DAY_MS / n, f"{name}periodalignment": "middle"}
        trace[name] = _times(hours)
    for mark in marks:
        mark |= {key: _times(mark[key]) for key in (name, f"{name}0", f"{name}1") if key in mark}


def _stop(shortest_ms: int | None, longest_ms: int | None, label: str) -> Json:
    return {"dtickrange": [shortest_ms, longest_ms], "value": label}


def _format_dates(x: Json, traces: list[Json]) -> None:
    """Label ticks in digits, which both languages read, and as finely as the zoom calls for."""
    x["tickformatstops"] = [  # Plotly writes a second line only where it changes
        _stop(None, _DAY_MS - 1, "%H:%M\n%Y-%m-%d"),
        _stop(_DAY_MS, 27 * _DAY_MS, "%m-%d\n%Y"),
        _stop(27 * _DAY_MS, None, "%Y-%m"),
    ]
    has_times = any(str(each)[11:16].strip("0:") for trace in traces for each in trace["x"])
    x.setdefault("hoverformat", "%Y-%m-%d %H:%M" if has_times else "%Y-%m-%d")


def _hover(trace: Json, x: Json, y: Json) -> str:
    """Say the trace's name, and each value under the title of its axis."""
    lines = ["<b>%{fullData.name}</b>"] if trace.get("name") else []
    axes = {"y": y, "x": x} if trace.get("orientation") == "h" else {"x": x, "y": y}
    # A row's name stands beside it already.
    lines += [_value(name, each, trace) for name, each in axes.items() if "ticktext" not in each]
    return "<br>".join(lines) + "<extra></extra>"


def _value(name: str, axis: Json, trace: Json) -> str:
    if axis.get("type") == "date":
        return f"%{{{name}}}"
    spec = "" if axis.get("type") == "category" else f":{_spec(axis, trace.get(name, ()))}"
    # A title may hold the user's text, which must not be read as a field.
    title = axis.get("title", {}).get("text", "").replace("%{", "%&#123;")
    value = f"%{{{name}{spec}}}"
    if _UNIT.fullmatch(title):
        return f"{value} {title}"
    return f"{title}{': ' if title.isascii() else '：'}{value}" if title else value


def _spec(axis: Json, values: Any) -> str:
    """Return d3's format for a hover, which may need more digits than the ticks."""
    ticks = axis.get("tickformat", "")
    if "hoverformat" in axis or "~" in ticks:
        return str(axis.get("hoverformat", ticks))
    if "%" in ticks:
        return "+.1%" if "+" in ticks else ".1%"
    is_large = any(isinstance(each, int | float) and abs(each) >= 1000 for each in values)
    return ",.0f" if is_large else ",.3~r"
