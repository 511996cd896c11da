"""How the forecasts of energy, peak and curve did on past days."""

import math

import polars as pl

from loadflock.language import Phrase, phrases_of
from loadflock.planning.forecasts.results import Backtest, CurveBacktest, Forecast
from loadflock.report.charts import axis, date_axis, line
from loadflock.report.page import Block, Blocks, Note, Row
from loadflock.report.pages.forecasting.drawing import against_actual, day_axis
from loadflock.report.theme import GREY, colour

make, phrase = Blocks("forecast"), phrases_of("forecast")

_CURVE_DAYS_SHOWN = 7
_METHOD_COLOURS = {
    "forecast": colour(1),
    "direct": colour(5),
    "classic": colour(2),
    "linear": colour(4),
    "last_week": GREY,
}


def _methods(result: Forecast, backtest: Backtest) -> dict[str, Phrase]:
    """Name the methods. Without segments, the two on the total only repeat the two by segment."""
    by_segment = backtest is result.energy and result.segmenting != "untested"
    if by_segment:
        return {name: phrase(f"by_{name}") for name in _METHOD_COLOURS}
    return {name: phrase(f"plain_{name}") for name in ("forecast", "linear", "last_week")}


def _errors(result: Forecast, as_issued: list[float], observed: list[float]) -> list[tuple]:
    columns = [("day_ahead_error", as_issued, ".2%"), ("observed_error", observed, ".2%")]
    return columns if result.has_weather else columns[:1]


def _daily_blocks(result: Forecast, backtest: Backtest, unit: str) -> list[Block]:
    methods, accuracy, days = _methods(result, backtest), backtest.accuracy, backtest.days
    ahead = backtest.intervals.select("date", days[f"forecast_{unit}"], "low", "high")
    past, x = days.select("date", f"actual_{unit}"), day_axis(len(days))
    chart = against_actual(f"backtest_{unit}", ahead, past, x, result.interval)
    errors = ([each[n] for n in methods] for each in (backtest.errors_as_issued, backtest.errors))
    columns = [("method", methods.values()), *_errors(result, *errors)]
    table = make.table("methods", columns, highlight=0)
    if accuracy["forecast"].count() <= 1:
        return [chart if len(days) > 1 else None, table]
    # Alone, the linear fit is the classic method, and so takes its colour.
    colours = _METHOD_COLOURS | ({} if "classic" in methods else {"linear": colour(2)})
    drawn, lead = [method for method in methods if method != "direct"], accuracy["days_ahead"]
    traces = [line(lead, accuracy[n], methods[n], colours[n]) for n in drawn]
    if result.has_weather:
        issued = accuracy["error_as_issued"]
        traces.append(line(lead, issued, phrase("as_issued"), colour(1), dash="dash"))
    x = axis(phrase("days_ahead"), "d", dtick=math.ceil(len(accuracy) / 10))
    y = axis("", ".1%", rangemode="tozero")
    by_lead = make.chart("lead", traces, x, y, key=f"error_by_days_ahead_{unit}")
    return [chart, Row([table, by_lead])]


def energy_blocks(result: Forecast) -> list[Block]:
    """Return the section on daily energy."""
    days, accuracy = result.backtest["date"], result.energy.accuracy
    shown = accuracy.filter(pl.col("days_ahead").is_in([1, 2, 3, 7, 14, 21, len(accuracy)]))
    columns = [
        ("days_ahead", shown["days_ahead"], "d"),
        ("lead_error", shown["error_as_issued"], ".1%"),
        ("lead_coverage", shown["coverage_as_issued"], ".0%"),
    ]
    if result.has_weather:
        columns.append(("observed_error", shown["forecast"], ".1%"))
    return [
        phrase("backtest_text", first=days[0], last=days[-1]),
        Note(phrase("observed_weather")) if result.has_weather else None,
        *_daily_blocks(result, result.energy, "kwh"),
        make.table("coverage", columns, level=result.interval),
    ]


def peak_blocks(result: Forecast, peak: Backtest) -> list[Block]:
    """Return the section on the daily peak."""
    share = peak.coverage_as_issued
    inside = phrase("peak_coverage", share=share, level=result.interval)
    return [*_daily_blocks(result, peak, "kw"), None if math.isnan(share) else inside]


def curve_blocks(result: Forecast, curve: CurveBacktest) -> list[Block]:
    """Return the section on the load curve."""
    day = pl.col("start").dt.date()
    shown = curve.slots.filter(day > day.max() - pl.duration(days=_CURVE_DAYS_SHOWN))
    ahead = shown.select("start", "forecast_kw", "low_kw", "high_kw")
    past, last_week = shown.select("start", "actual_kw"), curve.errors["last_week"]
    errors = ([ours, last_week] for ours in (curve.error_as_issued, curve.errors["forecast"]))
    methods = ("method", [phrase("plain_forecast"), phrase("plain_last_week")])
    facts = {"inside": curve.coverage_as_issued, "on_time": curve.peak_within_hour}
    return [
        against_actual("backtest_curve_kw", ahead, past, date_axis(), result.interval),
        make.table("curve_methods", [methods, *_errors(result, *errors)], highlight=0),
        phrase("curve_coverage", level=result.interval, **facts),
    ]
