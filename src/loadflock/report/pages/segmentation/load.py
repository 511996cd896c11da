"""Charts of household load."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from loadflock.arrays import Floats, ratio
from loadflock.households.load import Curves, TemperatureResponse
from loadflock.households.results import HouseholdSegmentation
from loadflock.language.numbers import number
from loadflock.meters.reading.plan import rate_name
from loadflock.report import charts
from loadflock.report.charts import Axis, Chart, Trace, axis, bars, line
from loadflock.report.page import Block, Row
from loadflock.report.pages.segmentation import cards
from loadflock.report.pages.segmentation.cards import card_chart, colour, label, make, phrase
from loadflock.report.theme import GREY, INK, PALE, faded

_GRID_COLUMNS = 4
_CELL_HOURS, _CELL_HEIGHT = 28, 1.55  # a day and the tallest curve, each with a gap after it
_ABOVE_PANEL = {"xref": "paper", "yref": "paper", "xanchor": "center", "yanchor": "bottom"}
_SMALL_FONT = {"size": 10, "color": "#52606D"}
_PEAK_LABELS: Trace = {"mode": "text", "textposition": "top right", "textfont": _SMALL_FONT}


def _lines(result: HouseholdSegmentation, x: Any, rows: Floats, **style: Any) -> list[Trace]:
    return [line(x, rows[i], label(each), colour(each), **style) for i, each in cards.shown(result)]


def _from_zero(name: str) -> Axis:
    return axis(phrase(name), rangemode="tozero")


def typical_days(result: HouseholdSegmentation) -> Block:
    """Draw each segment's mean day for the first screen, where the table above is the legend."""
    if not result.load.curves:
        by_rate, through_time = _by_rate(result), daily_energy(result)
        return Row([by_rate, through_time]) if by_rate else through_time
    mean_kw = result.load.curves[0].mean_kw
    hours = charts.slot_hours(mean_kw.shape[1])
    shapes = ratio(mean_kw, mean_kw.mean(axis=1, keepdims=True))

    def chart(name: str, rows: Floats, unit: str) -> Chart:
        traces = _lines(result, hours, rows, width=2.5)
        traces.append(_numbers_on_curves(result, hours, rows))
        x, y = charts.hour_axis(), _from_zero(unit)
        return make.chart(name, traces, x, y, height=260, legend_nearby=True)

    typical = chart("typical_day", mean_kw, "kw_per_home")
    return Row([typical, chart("day_shape", shapes, "times_mean")])


def _by_rate(result: HouseholdSegmentation) -> Chart | None:
    """Draw how each segment's energy falls among the rate registers, the dearest darkest."""
    shown, rates = cards.shown(result), result.load.rates
    if len(rates) < 2:
        return None
    shares, shades = (
        result.load.rate_shares[[i for i, _ in shown]].T,
        np.linspace(1, 0.2, len(rates)),
    )
    traces = [
        bars(own, range(len(shown)), rate_name(rate), faded(INK, shade), orientation="h")
        for rate, own, shade in zip(rates, shares, shades, strict=True)
    ]
    x, y = (
        axis(tickformat=".0%", range=[0, 1]),
        charts.row_axis([label(s) for _, s in shown], width=20),
    )
    return make.chart("by_rate", traces, x, y, charts.STACKED, height=320)


def _numbers_on_curves(result: HouseholdSegmentation, hours: Floats, rows: Floats) -> Trace:
    """Number each curve where it is furthest from the rest, so that colour is not needed."""
    gaps = np.nan_to_num(np.abs(rows[:, None] - rows[None]), nan=np.inf)
    gaps[np.diag_indices(len(rows))] = np.inf
    slots = np.where((hours > 1) & (hours < 23), gaps.min(axis=1), -1).argmax(axis=1)
    return cards.numbered_marks(result, hours[slots], rows[range(len(rows)), slots], size=16)


def peak_day(result: HouseholdSegmentation) -> Chart:
    """Draw the day of the system peak, stacked by segment."""
    load = result.load
    hours = charts.slot_hours(load.slots_per_day)
    layers = _lines(result, hours, load.peak.load_kw, width=0.5, stackgroup="load")
    layers = [layer for layer in layers if np.isfinite(layer["y"]).any()]
    if (others_kw := load.peak.others_kw) is not None:
        others = phrase("planning.no_segment")
        layers.append(line(hours, others_kw, others, PALE, width=0.5, stackgroup="load"))
    for layer in layers:
        layer["fillcolor"] = faded(layer["line"]["color"], 0.85)
    text = phrase("peak_marker", kw=load.peak.kw)
    arrow = {"x": hours[load.peak.slot], "y": load.peak.kw, "text": text, "ax": 0, "ay": -22}
    layout = {"annotations": [arrow | {"arrowwidth": 1}], "legend": {"traceorder": "normal"}}
    x, y = charts.hour_axis(), _from_zero("total_kw")
    return make.chart("peak_day", layers, x, y, layout, height=360, date=load.peak.date)


def daily_energy(result: HouseholdSegmentation) -> Chart:
    """Draw each segment's daily use through the period."""
    traces = _lines(result, result.load.dates, result.load.daily_kwh, width=1.5)
    y = _from_zero("kwh_per_home_day")
    return make.chart("daily_energy", traces, charts.date_axis(), y, height=320)


def card_charts(result: HouseholdSegmentation, index: int) -> list[Block]:
    """Draw a card's seasons, then real homes and the response to temperature or the year."""
    segment, load, y = result.segments[index], result.load, _from_zero("kwh_per_home_day")
    if load.temperature:
        context = _temperature(result, index, load.temperature)
    else:
        year = line(load.dates, load.daily_kwh[index], "", colour(segment), width=1.5)
        context = card_chart(segment, "daily_energy", [year], charts.date_axis(), y)
    if load.curves and np.isnan(load.curves[0].mean_kw[index]).all():
        return [context]
    if load.curves:
        return [_seasons(result, index), Row([_real_homes(result, index), context])]
    if np.isnan(load.weekday_kwh[index]).all():
        return [context]
    days = [phrase(f"weekday_{day}") for day in range(7)]
    week = bars(days, load.weekday_kwh[index], "", colour(segment))
    return [Row([card_chart(segment, "week", [week], charts.category_axis(), y), context])]


def _seasons(result: HouseholdSegmentation, index: int) -> Chart:
    """Draw a panel per season, on one scale."""
    segment, curves = result.segments[index], result.load.curves
    split = [each for each in curves if "all" not in (each.season, each.day_type)] or curves[:1]
    seasons = list(dict.fromkeys(each.season for each in split))
    layout: dict[str, Any] = {
        "annotations": [],
        "margin": {"t": 22, "r": 0, "l": 52},
        "legend": {"y": -0.16, "yanchor": "top", "traceorder": "normal"},
    }
    traces: list[Trace] = []
    for panel, season in enumerate(seasons):
        suffix = str(panel + 1) if panel else ""
        left, right = panel / len(seasons), (panel + 1) / len(seasons) - 0.02
        place: Axis = {"domain": [left, right], "anchor": "y", "tickfont": {"size": 11}}
        place |= {"tickformat": "%-H", "nticks": 5}  # four panels of "06:00" overprint on a phone
        layout[f"xaxis{suffix}"] = charts.hour_axis() | place
        title = {"text": phrase(season), "x": (left + right) / 2, "y": 1, "showarrow": False}
        layout["annotations"].append(title | _ABOVE_PANEL)
        for each in reversed([each for each in split if each.season == season]):
            day = _day(each, index, colour(segment))
            traces += (trace | {"xaxis": f"x{suffix}"} for trace in day)
    traces, y = _each_in_legend_once(traces), _from_zero("kw_per_home")
    return card_chart(segment, "seasons", traces, {}, y, layout, height=235)


def _day(curves: Curves, index: int, own_colour: str) -> Iterator[Trace]:
    hours, (low, _, high) = charts.slot_hours(curves.mean_kw.shape[1]), curves.band_kw[index]
    name, rest = phrase(f"{curves.day_type}_days"), curves.day_type == "rest"
    group = {"legendgroup": curves.day_type, "legendrank": 4 if rest else 2}
    shade = charts.band(
        hours, low, high, phrase("band", days=name), GREY if rest else own_colour, **group
    )
    style = {"dash": "3px,2px", "width": 1.5} if rest else {"width": 2.2}
    mean = line(hours, curves.mean_kw[index], name, INK if rest else own_colour, **style)
    yield from (*shade, mean | group | {"legendrank": 3 if rest else 1})


def _each_in_legend_once(traces: list[Trace]) -> list[Trace]:
    names = [trace["name"] for trace in traces]
    return [
        trace | {"showlegend": bool(name) and name not in names[:place]}
        for place, (trace, name) in enumerate(zip(traces, names, strict=True))
    ]


def _real_homes(result: HouseholdSegmentation, index: int) -> Chart | None:
    """Draw a grid of small curves on one pair of axes, which is far faster than panels."""
    segment, homes_kw = result.segments[index], result.load.example_kw[index]
    if len(homes_kw) < 2:
        return None
    peaks_kw = np.nanmax(homes_kw, axis=1, initial=0)
    rows, columns = np.divmod(np.arange(len(homes_kw)), _GRID_COLUMNS)
    lefts, floors = columns * _CELL_HOURS, -rows * _CELL_HEIGHT
    heights = np.nan_to_num(ratio(homes_kw, peaks_kw[:, None]))
    # Each outline starts and ends on its floor, and a NaN parts it from the next.
    x = np.r_[0, 0, charts.slot_hours(homes_kw.shape[1]), 24, 24, np.nan] + lefts[:, None]
    y = np.pad(np.pad(heights, ((0, 0), (1, 1)), "edge"), ((0, 0), (1, 2))) + floors[:, None]
    shade: Trace = {"fill": "toself", "fillcolor": faded(colour(segment), 0.25)}
    texts = [f"{number(peak, '.2g' if peak < 10 else ',.0f')} kW" for peak in peaks_kw]
    curves = line(x.ravel(), y.ravel(), "", colour(segment), width=1.2, hoverinfo="skip", **shade)
    peaks = line(lefts, floors + 1, "", INK, text=texts, hoverinfo="skip", **_PEAK_LABELS)
    bare = {"visible": False, "fixedrange": True, "range": [floors[-1] - 0.05, _CELL_HEIGHT - 0.1]}
    frame = _grid_hours(), bare, {"margin": {"t": 0, "l": 4}}
    return card_chart(segment, "homes", [curves, peaks], *frame, count=len(homes_kw))


def _grid_hours() -> Axis:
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


def _temperature(result: HouseholdSegmentation, index: int, response: TemperatureResponse) -> Chart:
    own, degrees, kwh = result.segments[index], response.temperature_c, response.daily_kwh
    others = [(place, each) for place, each in cards.shown(result) if place != index]
    traces = [line(degrees, kwh[place], label(each), PALE, width=1.2) for place, each in others]
    traces.append(line(degrees, kwh[index], label(own), colour(own), mode="lines+markers"))
    # A much larger segment must not flatten this one's curve.
    highest_kwh = np.nanmax(kwh, axis=1, initial=0)
    top_kwh = 1.08 * min(highest_kwh.max(), 2.2 * highest_kwh[index])
    x = axis(phrase("temperature_c"), zeroline=False)
    y = axis(phrase("kwh_per_home_day"), range=[0, top_kwh])
    return card_chart(own, "temperature", traces, x, y, {"showlegend": False})
