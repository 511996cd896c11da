"""Charts of household load."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from loadflock.arrays import Floats, ratio
from loadflock.households.results import Curves, HouseholdSegmentation
from loadflock.language import Phrase
from loadflock.language.numbers import number
from loadflock.report import charts
from loadflock.report.charts import Chart, Trace, axis, band, hour_axis, line, slot_hours
from loadflock.report.page import Block, Row
from loadflock.report.pages.segmentation.labels import colour, label, numbered_marks, phrase
from loadflock.report.theme import GREY, INK, faded

_GRID_COLUMNS = 4
_CELL_HOURS, _CELL_HEIGHT = 28, 1.55  # a day and the tallest curve, each with a gap after it
_OTHERS = "#C5CDD6"
_SMALL_FONT = {"size": 10, "color": "#52606D"}
_PEAK_LABELS: Trace = {"mode": "text", "textposition": "top right", "textfont": _SMALL_FONT}
_DAY_HOVER = {"hovertemplate": "%{y:.2f}<extra>%{fullData.name}</extra>"}


def _lines(result: HouseholdSegmentation, x: Any, rows: Floats, **style: Any) -> list[Trace]:
    return [
        line(x, row, label(segment), colour(segment), **style)
        for segment, row in zip(result.segments, rows, strict=True)
        if segment.size
    ]


def _from_zero(title: Phrase, **more: Any) -> charts.Axis:
    return axis(title, rangemode="tozero", **more)


def typical_days(result: HouseholdSegmentation) -> Block:
    """Draw each segment's mean day for the first screen, where the table above is the legend."""
    if not result.load.curves:
        return daily_energy(result)
    mean_kw = result.load.curves[0].mean_kw
    hours = slot_hours(mean_kw.shape[1])
    shapes = ratio(mean_kw, mean_kw.mean(axis=1, keepdims=True))

    def chart(name: str, rows: Floats, unit: str) -> Chart:
        traces = _lines(result, hours, rows, width=2.5, **_DAY_HOVER)
        traces.append(_numbers_on_curves(result, hours, rows))
        y = _from_zero(phrase(unit))
        return Chart(name, phrase(name), traces, hour_axis(3), y, height=260, legend_nearby=True)

    return Row(
        [chart("typical_day", mean_kw, "kw_per_home"), chart("day_shape", shapes, "times_mean")]
    )


def _numbers_on_curves(result: HouseholdSegmentation, hours: Floats, rows: Floats) -> Trace:
    """Number each curve where it is furthest from the rest, so that colour is not needed."""
    gaps = np.nan_to_num(np.abs(rows[:, None] - rows[None]), nan=np.inf)
    gaps[np.diag_indices(len(rows))] = np.inf
    slots = np.where((hours > 1) & (hours < 23), gaps.min(axis=1), -1).argmax(axis=1)
    return numbered_marks(result, hours[slots], rows[range(len(rows)), slots], size=16)


def peak_day(result: HouseholdSegmentation) -> Chart:
    """Draw the day of the system peak, stacked by segment."""
    load = result.load
    hours = slot_hours(load.slots_per_day)
    layers = _lines(result, hours, load.peak.load_kw, width=0.5, stackgroup="load")
    for layer in layers:
        layer |= {"fillcolor": faded(layer["line"]["color"], 0.85), "hoverinfo": "y+name"}
    text = phrase("peak_marker", kw=number(load.peak.kw))
    arrow = {"x": hours[load.peak.slot], "y": load.peak.kw, "text": text, "ax": 0, "ay": -22}
    return Chart(
        "peak_day",
        phrase("peak_day", date=str(load.peak.date)),
        layers,
        hour_axis(3),
        _from_zero(phrase("total_kw")),
        {"annotations": [arrow | {"arrowwidth": 1}], "legend": {"traceorder": "normal"}},
        phrase("peak_day_caption"),
        height=360,
    )


def daily_energy(result: HouseholdSegmentation) -> Chart:
    """Draw each segment's daily use through the period."""
    traces = _lines(result, result.load.dates, result.load.daily_kwh, width=1.5)
    y = _from_zero(phrase("kwh_per_home_day"))
    return Chart("daily_energy", phrase("daily_energy"), traces, charts.date_axis(), y, height=320)


def card_charts(result: HouseholdSegmentation, index: int) -> list[Block]:
    """Draw a card's seasons, then real homes and the response to temperature or the year."""
    context = _temperature(result, index) or _through_the_period(result, index)
    if not result.load.curves:
        return [Row([_week(result, index), context])]
    return [_seasons(result, index), Row([_real_homes(result, index), context])]


def _week(result: HouseholdSegmentation, index: int) -> Chart:
    segment, days = result.segments[index], [phrase(f"weekday_{day}") for day in range(7)]
    return Chart(
        f"segment_{segment.number}_week",
        phrase("week"),
        [charts.bars(days, result.load.weekday_kwh[index], "", colour(segment))],
        charts.category_axis(),
        _from_zero(phrase("kwh_per_home_day")),
        height=220,
    )


def _seasons(result: HouseholdSegmentation, index: int) -> Chart:
    """Draw a panel per season, on one scale."""
    segment, curves = result.segments[index], result.load.curves
    split = [each for each in curves if "all" not in (each.season, each.day_type)] or curves[:1]
    seasons = list(dict.fromkeys(each.season for each in split))
    layout: dict[str, Any] = {
        "annotations": [],
        "legend": {"y": -0.16, "yanchor": "top", "traceorder": "normal", "itemsizing": "trace"},
    }
    traces: list[Trace] = []
    for panel, season in enumerate(seasons):
        suffix = str(panel + 1) if panel else ""
        left, right = panel / len(seasons), (panel + 1) / len(seasons) - 0.02
        layout[f"xaxis{suffix}"] = hour_axis(
            domain=[left, right], anchor="y", tickfont={"size": 11}
        )
        layout["annotations"].append(_panel_title(phrase(season), (left + right) / 2))
        for each in reversed([each for each in split if each.season == season]):
            traces += (
                trace | {"xaxis": f"x{suffix}"} for trace in _day(each, index, colour(segment))
            )
    return Chart(
        f"segment_{segment.number}_seasons",
        phrase("seasons"),
        _each_in_legend_once(traces),
        y=_from_zero(phrase("kw_per_home")),
        layout=layout | {"margin": {"t": 22, "r": 0}},
        height=235,
    )


def _panel_title(text: Phrase, x: float) -> dict[str, Any]:
    place = {"x": x, "y": 1, "xref": "paper", "yref": "paper"}
    return {"text": text, "showarrow": False, "xanchor": "center", "yanchor": "bottom", **place}


def _day(curves: Curves, index: int, own_colour: str) -> Iterator[Trace]:
    hours, (low, _, high) = slot_hours(curves.mean_kw.shape[1]), curves.band_kw[index]
    name, rest = phrase(f"{curves.day_type}_days"), curves.day_type == "rest"
    group = {"legendgroup": curves.day_type, "legendrank": 4 if rest else 2}
    shade = band(hours, low, high, phrase("band", days=name), GREY if rest else own_colour, **group)
    style = {"dash": "3px,2px", "width": 1.5} if rest else {"width": 2.2}
    mean = line(hours, curves.mean_kw[index], name, INK if rest else own_colour, **style)
    yield from (*shade, mean | group | _DAY_HOVER | {"legendrank": 3 if rest else 1})


def _each_in_legend_once(traces: list[Trace]) -> list[Trace]:
    names = [trace["name"] for trace in traces]
    return [
        trace | {"showlegend": bool(name) and name not in names[:place]}
        for place, (trace, name) in enumerate(zip(traces, names, strict=True))
    ]


def _real_homes(result: HouseholdSegmentation, index: int) -> Chart | None:
    """Draw a grid of small curves on one pair of axes, which is far faster than panels."""
    segment, homes_kw = result.segments[index], result.load.example_kw[index]
    if not len(homes_kw):
        return None
    peaks_kw = np.nanmax(homes_kw, axis=1, initial=0)
    rows, columns = np.divmod(np.arange(len(homes_kw)), _GRID_COLUMNS)
    lefts, floors = columns * _CELL_HOURS, -rows * _CELL_HEIGHT
    heights = np.nan_to_num(ratio(homes_kw, peaks_kw[:, None]))
    # Each outline starts and ends on its floor, and a NaN parts it from the next.
    x = np.r_[0, 0, slot_hours(homes_kw.shape[1]), 24, 24, np.nan] + lefts[:, None]
    y = np.pad(np.pad(heights, ((0, 0), (1, 1)), "edge"), ((0, 0), (1, 2))) + floors[:, None]
    shade: Trace = {"fill": "toself", "fillcolor": faded(colour(segment), 0.25)}
    texts = [f"{peak:.2g} kW" if peak < 10 else f"{peak:,.0f} kW" for peak in peaks_kw]
    return Chart(
        f"segment_{segment.number}_homes",
        phrase("real_homes", count=len(homes_kw)),
        [
            line(x.ravel(), y.ravel(), "", colour(segment), width=1.2, hoverinfo="skip", **shade),
            line(lefts, floors + 1.0, "", INK, text=texts, hoverinfo="skip", **_PEAK_LABELS),
        ],
        _grid_hours(),
        {"visible": False, "fixedrange": True, "range": [floors[-1] - 0.05, _CELL_HEIGHT - 0.1]},
        {"margin": {"t": 0, "l": 4}},
        height=220,
    )


def _grid_hours() -> charts.Axis:
    hours = (0, 6, 12, 18)
    return axis(
        phrase("hour"),
        tickvals=[column * _CELL_HOURS + hour for column in range(_GRID_COLUMNS) for hour in hours],
        ticktext=[str(hour) for hour in hours] * _GRID_COLUMNS,
        tickfont={"size": 10},
        range=[-1, (_GRID_COLUMNS - 1) * _CELL_HOURS + 25],
        zeroline=False,
        showline=False,
        fixedrange=True,
    )


def _among_others(result: HouseholdSegmentation, index: int, x: Any, rows: Floats) -> list[Trace]:
    others = [
        line(x, row, label(segment), _OTHERS, width=1.2)
        for place, (segment, row) in enumerate(zip(result.segments, rows, strict=True))
        if place != index
    ]
    own = result.segments[index]
    return [*others, line(x, rows[index], label(own), colour(own), mode="lines+markers")]


def _temperature(result: HouseholdSegmentation, index: int) -> Chart | None:
    response = result.load.temperature
    if response is None:
        return None
    # A much larger segment must not flatten this one's curve.
    highest_kwh = np.nanmax(response.daily_kwh, axis=1, initial=0)
    top_kwh = 1.08 * min(highest_kwh.max(), 2.2 * highest_kwh[index])
    return Chart(
        f"segment_{result.segments[index].number}_temperature",
        phrase("temperature"),
        _among_others(result, index, response.temperature_c, response.daily_kwh),
        axis(phrase("temperature_c"), zeroline=False),
        axis(phrase("kwh_per_home_day"), range=[0, top_kwh]),
        {"showlegend": False},
        height=220,
    )


def _through_the_period(result: HouseholdSegmentation, index: int) -> Chart:
    segment, load = result.segments[index], result.load
    return Chart(
        f"segment_{segment.number}_daily_energy",
        phrase("daily_energy"),
        [line(load.dates, load.daily_kwh[index], "", colour(segment), width=1.5)],
        charts.date_axis(nticks=5, tickangle=0),
        _from_zero(phrase("kwh_per_home_day")),
        height=220,
    )
