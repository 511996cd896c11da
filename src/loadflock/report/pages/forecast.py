"""The forecast report and its files."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, Text, phrases_of
from loadflock.language.numbers import number, percent, prefix_for
from loadflock.planning.forecasts.backtest import ENERGY_COLUMNS, PEAK_COLUMNS
from loadflock.planning.forecasts.preparing import REGRESSORS
from loadflock.planning.forecasts.results import Backtest, Forecast
from loadflock.report.charts import Chart, axis, band, bars, date_axis, line
from loadflock.report.page import (
    Block,
    Column,
    KeyFigure,
    Note,
    Page,
    Row,
    Section,
    Table,
    table_of,
)
from loadflock.report.pages.planning import group_colour, homes, method_section, remarks
from loadflock.report.record import Report, with_workbook
from loadflock.report.theme import GREY, INK, colour

phrase = phrases_of("forecast")
# Fewer tested days than this say little about the error.
_FEW_DAYS = 21


FILES = (
    "forecast.csv",
    "forecast_segments.csv",
    "forecast_areas.csv",
    "backtest.csv",
    "backtest_peak.csv",
    "accuracy.csv",
    "results.xlsx",
)

_AREAS_SHOWN = 30
_DAY_MS = 86_400_000
_METHOD_COLOURS = {
    "forecast": colour(1),
    "direct": colour(5),
    "classic": colour(2),
    "linear": colour(4),
    "last_week": GREY,
}


def _files(result: Forecast, lang: Language) -> dict[str, Any]:
    coded = result.coded_by_segment
    by_segment = None if coded is None else result.worded(coded, lang)
    return with_workbook(
        ("forecast.csv", phrase("total"), result.total),
        ("forecast_segments.csv", Phrase("planning.by_segment"), by_segment),
        ("forecast_areas.csv", Phrase("planning.by_area"), result.by_area),
        ("backtest.csv", phrase("backtest"), result.backtest),
        ("backtest_peak.csv", phrase("peak_backtest"), result.peak.days if result.peak else None),
        ("accuracy.csv", phrase("accuracy"), result.energy.accuracy),
    )


def _page(result: Forecast) -> Page:
    dates = result.total["date"]
    who = homes(result.homes) if result.homes > 1 else phrase("one_series")
    peak_ahead = [_ahead_chart(result, "kw")] if result.peak else []
    method = [
        phrase("method_model", regressor=_regressor(result)),
        phrase("method_interval", level=result.interval),
    ]
    return Page(
        title=phrase("title"),
        subtitle=Phrase("planning.subtitle", homes=who, first=dates[0], last=dates[-1]),
        key_figures=_key_figures(result),
        overview=[_ahead_chart(result, "kwh")],
        sections=[
            Section(phrase("day_by_day"), [_day_table(result), *peak_ahead]),
            Section(Phrase("planning.by_segment"), _segments(result)),
            Section(Phrase("planning.by_area"), _areas(result)),
            Section(phrase("backtest"), _energy_backtest(result)),
            Section(phrase("peak_backtest"), _peak_backtest(result)),
            method_section(result, method),
        ],
    )


def _span(result: Forecast) -> Phrase:
    return phrase("next_days", count=len(result.total))


def _highest(result: Forecast) -> tuple[str, str]:
    day = result.total.sort("peak_kw").row(-1, named=True)
    return number(day["peak_kw"], "kW"), str(day["date"])


def _key_figures(result: Forecast) -> list[KeyFigure]:
    kwh, errors = float(result.total["forecast_kwh"].sum()), result.energy.errors
    figures = [KeyFigure(number(kwh, "kWh"), phrase("key_energy", span=_span(result)))]
    if result.peak:
        kw, date = _highest(result)
        figures.append(KeyFigure(kw, phrase("key_peak"), date))
    classic = phrase("key_classic", error=number(errors["classic"], ".1%"))
    figures.append(KeyFigure(number(errors["forecast"], ".1%"), phrase("key_error"), classic))
    if not math.isnan(coverage := result.energy.coverage):
        label = phrase("key_coverage", level=result.interval)
        figures.append(KeyFigure(percent(coverage), label))
    return figures


def _findings(result: Forecast) -> Iterator[Phrase]:
    errors, coverage = result.energy.errors, result.energy.coverage
    yield _outlook(result)
    yield _weather(result)
    shown = {name: number(error, ".1%") for name, error in errors.items()}
    yield phrase("found_error", days=len(result.backtest), **shown)
    if result.beaten_by:
        yield phrase(f"found_beaten_by_{result.beaten_by}")
    if result.segmenting != "untested":
        exact = {name: number(errors[name], ".2%") for name in ("forecast", "direct")}
        yield phrase(f"found_{result.segmenting}", **exact)
    if not math.isnan(coverage):
        yield phrase("found_coverage", level=result.interval, share=percent(coverage))
    if result.total["low_kwh"].null_count():
        yield phrase("found_no_interval")
    if len(result.backtest) < _FEW_DAYS:
        yield phrase("found_few_days")


def _outlook(result: Forecast) -> Phrase:
    kwh = float(result.total["forecast_kwh"].sum())
    sentence = phrase("found_energy", span=_span(result), energy=number(kwh, "kWh"))
    if not result.peak:
        return sentence
    kw, date = _highest(result)
    return phrase("found_peak", energy=sentence, kw=kw, date=date)


def _weather(result: Forecast) -> Phrase:
    if not result.has_weather:
        return phrase("found_no_weather")
    typical = result.total["weather"].to_list().count("typical")
    if 0 < typical < len(result.total):
        return phrase("found_some_weather", typical=typical, days=len(result.total))
    return phrase("found_typical_weather" if typical else "found_given_weather")


def _regressor(result: Forecast) -> Text:
    named = result.regressor in REGRESSORS
    return phrase(result.regressor) if named else result.regressor


def _unit(result: Forecast, unit: str) -> tuple[str, float]:
    """Return the name and size of the unit in which to draw "kwh" or "kw"."""
    prefix, size = prefix_for(result.total["forecast_kwh" if unit == "kwh" else "peak_kw"][0])
    return prefix + {"kwh": "Wh", "kw": "W"}[unit], size


def _spec(values: pl.Series) -> str:
    return ",.0f" if (values >= 200).any() else ",.1f" if (values >= 10).any() else ",.2f"


def _day_axis(n_days: int) -> dict[str, Any]:
    """Make an axis with ticks on whole days. Left alone, it would repeat each date at noon."""
    return date_axis(dtick=_DAY_MS * math.ceil(n_days / 8), tickangle=0)


def _interval_band(result: Forecast, dates: pl.Series, low: pl.Series, high: pl.Series) -> list:
    known, name = low.is_not_null(), phrase("interval", level=result.interval)
    dates, low, high = (series.filter(known) for series in (dates, low, high))
    return band(dates, low, high, name, colour(1)) if known.any() else []


def _ahead_chart(result: Forecast, unit: str) -> Chart:
    past, columns = ("kwh", ENERGY_COLUMNS) if unit == "kwh" else ("peak_kw", PEAK_COLUMNS)
    name, size = _unit(result, unit)
    dates, (middle, low, high) = result.total["date"], result.total[columns] / size
    history = result.history.tail(max(28, 2 * len(dates))).with_columns(pl.col(past) / size)
    return Chart(
        f"forecast_{unit}",
        phrase(f"ahead_{unit}"),
        [
            *_interval_band(result, dates, low, high),
            line(dates, middle, phrase("forecast"), colour(1), mode="lines+markers"),
            line(history["date"], history[past], phrase("actual"), INK, width=1.5),
        ],
        x=_day_axis(len(history) + len(dates)),
        y=axis(name, ","),
    )


def _day_table(result: Forecast) -> Table:
    total, interval = result.total, phrase("interval", level=result.interval)
    days = [phrase(f"weekday_{day.weekday()}", date=day) for day in total["date"]]
    columns: list[Any] = [(phrase("date"), days)]
    for quantity, names in {"kwh": ENERGY_COLUMNS, "kw": PEAK_COLUMNS}.items():
        if names[0] in total:
            unit, size = _unit(result, quantity)
            middle, low, high = total[names] / size
            spec, ends = _spec(middle), zip(low, high, strict=True)
            ranges = [None if a is None else f"{a:{spec}} – {b:{spec}}" for a, b in ends]
            heading = phrase(f"{quantity}_column", unit=unit)
            columns += [(Column(heading, spec), middle), (Column(interval), ranges)]
    if result.has_weather:
        columns.append((Column(phrase("temperature"), "z.1f"), total["temperature_c"]))
        columns.append((phrase("weather"), [phrase(kind) for kind in total["weather"]]))
    return table_of(columns)


def _summed(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    peak = [pl.col("peak_kw").max()] if "peak_kw" in frame else []
    tested = pl.col("backtest_error", "backtest_coverage").first()
    sums = pl.col("homes").first(), pl.col("forecast_kwh").sum(), *peak, tested
    return frame.group_by(key, maintain_order=True).agg(sums)


def _group_table(heading: str, names: Any, sums: pl.DataFrame, **more: Any) -> Table:
    amounts = (("forecast_kwh", "period_energy"), ("peak_kw", "highest"))
    columns: list[Any] = [
        (Phrase(heading), names),
        (Column(Phrase("planning.homes"), ","), sums["homes"]),
        *((Column(phrase(key), _spec(sums[n])), sums[n]) for n, key in amounts if n in sums),
        (Column(phrase("day_ahead_error"), ".1%"), sums["backtest_error"]),
        (Column(phrase("inside"), ".0%"), sums["backtest_coverage"]),
    ]
    return table_of(columns, **more)


def _segments(result: Forecast) -> list[Block]:
    if (by_segment := result.coded_by_segment) is None:
        return []
    names, colours = [g.name for g in result.groups], [group_colour(g) for g in result.groups]
    parts = by_segment.partition_by("segment", maintain_order=True)
    chart = Chart(
        "forecast_by_segment",
        phrase("segments_title"),
        [
            bars(part["date"], part["forecast_kwh"], name, shade)
            for part, name, shade in zip(parts, names, colours, strict=True)
        ],
        x=_day_axis(len(result.total)),
        y=axis("kWh", ","),
        layout={"barmode": "stack", "legend": {"traceorder": "normal"}},
    )
    sums, caption = _summed(by_segment, "segment"), phrase("segments_caption")
    return [chart, _group_table("planning.segment", names, sums, colours=colours, caption=caption)]


def _areas(result: Forecast) -> list[Block]:
    if result.by_area is None:
        return []
    sums = _summed(result.by_area, "area")
    largest = sums.sort("forecast_kwh", descending=True).head(_AREAS_SHOWN)
    caption = phrase("areas_caption", shown=len(largest), areas=len(sums))
    return [_group_table("planning.area", largest["area"].to_list(), largest, caption=caption)]


def _methods(result: Forecast, backtest: Backtest) -> dict[str, Phrase]:
    """Name the methods. Without segments, the two on the total only repeat the two by segment."""
    by_segment = backtest is result.energy and result.segmenting != "untested"
    if by_segment:
        return {name: phrase(f"by_{name}") for name in _METHOD_COLOURS}
    return {name: phrase(f"plain_{name}") for name in ("forecast", "linear", "last_week")}


def _backtest_chart(result: Forecast, backtest: Backtest, unit: str) -> Chart:
    name, size = _unit(result, unit)
    days, intervals = (
        frame.with_columns(pl.col(pl.Float64) / size)
        for frame in (backtest.days, backtest.intervals)
    )
    return Chart(
        f"backtest_{unit}",
        phrase(f"backtest_{unit}"),
        [
            *_interval_band(result, *intervals),
            line(days["date"], days[f"forecast_{unit}"], phrase("forecast"), colour(1)),
            line(days["date"], days[f"actual_{unit}"], phrase("actual"), INK, width=1.5),
        ],
        x=_day_axis(len(days)),
        y=axis(name, ","),
    )


def _backtest_blocks(result: Forecast, backtest: Backtest, unit: str) -> list[Block]:
    methods, accuracy = _methods(result, backtest), backtest.accuracy
    # Alone, the linear fit is the classic method, and so takes its colour.
    colours = _METHOD_COLOURS | ({} if "classic" in methods else {"linear": colour(2)})
    table = Table(
        [phrase("method"), Column(phrase("day_ahead_error"), ".2%")],
        [[name, backtest.errors[method]] for method, name in methods.items()],
        title=phrase("methods_title"),
        caption=phrase("error_caption"),
        highlight=0,
    )
    by_lead = Chart(
        f"error_by_days_ahead_{unit}",
        phrase("lead_title"),
        [
            line(accuracy["days_ahead"], accuracy[method], name, colours[method])
            for method, name in methods.items()
            if method != "direct"
        ],
        x=axis(phrase("days_ahead"), "d", dtick=math.ceil(len(accuracy) / 10)),
        y=axis("", ".1%", rangemode="tozero"),
    )
    several = accuracy["forecast"].count() > 1
    chart = _backtest_chart(result, backtest, unit) if len(backtest.days) > 1 else None
    return [chart, Row([table, by_lead]) if several else table]


def _energy_backtest(result: Forecast) -> list[Block]:
    days = result.backtest["date"]
    text = phrase("backtest_text", first=days[0], last=days[-1])
    note = Note(phrase("observed_weather")) if result.has_weather else None
    return [text, note, *_backtest_blocks(result, result.energy, "kwh"), _coverage_table(result)]


def _coverage_table(result: Forecast) -> Table:
    formats = {"days_ahead": "d", "forecast": ".1%", "coverage": ".0%"}
    if result.has_weather and "typical" in result.total["weather"]:
        formats |= {"error_as_issued": ".1%", "coverage_as_issued": ".0%"}
    accuracy = result.energy.accuracy
    shown = pl.col("days_ahead").is_in([1, 2, 3, 7, 14, 21, len(accuracy)])
    return Table(
        [Column(phrase(f"lead_{name}"), spec) for name, spec in formats.items()],
        accuracy.filter(shown).select(*formats).rows(),
        title=phrase("coverage_title", level=result.interval),
    )


def _peak_backtest(result: Forecast) -> list[Block]:
    if not result.peak:
        return []
    inside = phrase("peak_coverage", share=result.peak.coverage, level=result.interval)
    known = not math.isnan(result.peak.coverage)
    return [*_backtest_blocks(result, result.peak, "kw"), inside if known else None]


REPORT = Report(FILES, _files, _findings, remarks, _page)
