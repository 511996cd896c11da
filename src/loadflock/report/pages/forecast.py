"""The forecast report and its files."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, Text, in_a_row, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.forecasts.api import REGRESSORS
from loadflock.planning.forecasts.results import (
    CURVE_COLUMNS,
    PEAK_TIME_COLUMNS,
    Forecast,
    MonthsForecast,
)
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Page, Table
from loadflock.report.pages.forecasting import backtests, bills, months
from loadflock.report.pages.forecasting.drawing import (
    COLUMNS,
    against_actual,
    day_axis,
    spec_for,
    with_intervals,
)
from loadflock.report.pages.planning import by_segment, homes, largest_areas, method_list, remarks

make, phrase = Blocks("forecast"), phrases_of("forecast")
# Fewer tested days than this say little about the error.
_FEW_DAYS = 21
_CURVE_DAYS_SHOWN = 7

FILES = (
    "forecast.csv",
    "forecast_segments.csv",
    "forecast_areas.csv",
    "forecast_curve.csv",
    "forecast_curve_segments.csv",
    "forecast_curve_areas.csv",
    "forecast_monthly.csv",
    "forecast_monthly_segments.csv",
    "forecast_monthly_areas.csv",
    "backtest.csv",
    "backtest_peak.csv",
    "backtest_curve.csv",
    "backtest_monthly.csv",
    "accuracy.csv",
    "results.xlsx",
)


def _month_files(result: Forecast | MonthsForecast, lang: Language) -> list[Any]:
    if (monthly := result.monthly) is None:
        return []
    coded, tested = monthly.coded_by_segment, monthly.backtest
    by_segment = None if coded is None else result.worded(coded, lang)
    return [
        ("forecast_monthly.csv", phrase("section_months"), monthly.ahead),
        ("forecast_monthly_segments.csv", phrase("sheet_month_segments"), by_segment),
        ("forecast_monthly_areas.csv", phrase("sheet_month_areas"), monthly.by_area),
        ("backtest_monthly.csv", None, tested if len(tested) else None),
    ]


def _files(result: Forecast | MonthsForecast, lang: Language) -> dict[str, Any]:
    if isinstance(result, MonthsForecast):
        return page.with_workbook(*_month_files(result, lang))
    curve, tested = result.curve, result.curve_backtest
    if curve is not None:  # with the backtest's columns, so that the two can be stacked
        curve = curve.select("start", pl.lit(None, pl.Float64).alias("actual_kw"), *CURVE_COLUMNS)
    return page.with_workbook(
        ("forecast.csv", phrase("total"), result.total),
        ("forecast_segments.csv", phrase("section_segments"), result.by_segment_in(lang)),
        ("forecast_areas.csv", phrase("section_areas"), result.by_area),
        ("forecast_curve.csv", phrase("curve"), curve),
        ("forecast_curve_segments.csv", None, result.curve_by_segment_in(lang)),
        ("forecast_curve_areas.csv", None, result.curve_by_area),
        *_month_files(result, lang),
        ("backtest.csv", phrase("section_backtest"), result.backtest),
        ("backtest_peak.csv", phrase("section_peak"), result.peak.days if result.peak else None),
        ("backtest_curve.csv", None, tested.slots if tested else None),
        ("accuracy.csv", phrase("accuracy"), result.energy.accuracy),
    )


def _page(result: Forecast | MonthsForecast) -> Page:
    if isinstance(result, MonthsForecast):
        return bills.page(result)
    dates, curve, monthly = result.total["date"], result.curve_backtest, result.monthly
    who = homes(result.homes) if result.homes > 1 else phrase("one_series")
    name = phrase(result.regressor) if result.regressor in REGRESSORS else result.regressor
    method = [phrase("method_model", regressor=name)]
    method += [phrase("method_curve")] if curve else []
    method += [phrase("method_areas")] if result.by_area is not None else []
    method.append(phrase("method_interval", level=result.interval))
    return Page(
        phrase("title"),
        phrase("planning.subtitle", homes=who, first=dates[0], last=dates[-1]),
        list(_key_figures(result)),
        [_curve_chart(result), _ahead_chart(result, "kwh")],
        make.sections(
            days=[_day_table(result), _ahead_chart(result, "kw") if result.peak else None],
            months=[*months.blocks(monthly, result.interval), *months.area_blocks(monthly)]
            if monthly
            else [],
            segments=_segments(result) if result.groups else [],
            areas=[] if result.by_area is None else [_areas(result.by_area)],
            backtest=backtests.energy_blocks(result),
            peak=backtests.peak_blocks(result, result.peak) if result.peak else [],
            curve=backtests.curve_blocks(result, curve) if curve else [],
            method=method_list(result, method),
        ),
    )


def _key_figures(result: Forecast) -> Iterator[KeyFigure]:
    """Yield the first day's figures, then the errors that such figures have had."""
    day = result.total.row(0, named=True)

    label = phrase("key_energy", date=day["date"])
    yield KeyFigure(number(day["forecast_kwh"], "kWh"), label, _interval(result, "kwh"))
    if result.peak:
        time = day["peak_time"] and f"{day['peak_time']:%H:%M}"
        label = phrase("key_peak_at", time=time) if time else phrase("key_peak")
        yield KeyFigure(number(day["peak_kw"], "kW"), label, _interval(result, "kw"))
    for name, backtest in {"key_error": result.energy, "key_peak_error": result.peak}.items():
        if backtest:
            ours, simple = (backtest.errors_as_issued[each] for each in ("forecast", "last_week"))
            yield KeyFigure(
                number(ours, ".1%"), phrase(name), phrase("key_last_week", error=simple)
            )


def _interval(result: Forecast, quantity: str) -> Text:
    low, high = result.total[COLUMNS[quantity][1:]].row(0)
    if low is None:
        return ""
    unit = {"kwh": "kWh", "kw": "kW"}[quantity]
    ends = {"low": number(low, unit), "high": number(high, unit)}
    return phrase("key_interval", level=result.interval, **ends)


def _outlook(result: Forecast) -> Iterator[Phrase]:
    """Say the first day's figures, then those of all days."""
    first, total = result.total.row(0, named=True), result.total
    facts = {"date": first["date"], "kwh": first["forecast_kwh"]}
    if first.get("peak_time"):
        time = f"{first['peak_time']:%H:%M}"
        yield phrase("found_first_peak", **facts, kw=first["peak_kw"], time=time)
    else:
        yield phrase("found_first", **facts)
    if len(total) > 1:
        energy = phrase("found_energy", count=len(total), kwh=total["forecast_kwh"].sum())
        if result.peak:
            day = total.sort("peak_kw").row(-1, named=True)
            energy = phrase("found_peak", energy=energy, kw=day["peak_kw"], date=day["date"])
        yield energy


def _findings(result: Forecast | MonthsForecast) -> Iterator[Phrase]:
    if isinstance(result, MonthsForecast):
        yield from bills.findings(result)
        return
    errors, coverage = result.energy.errors_as_issued, result.energy.coverage_as_issued
    yield from _outlook(result)
    if result.billed_homes:
        counts = {"homes": result.homes, "count": result.billed_homes}
        said = [phrase("found_without_bills", **counts)]
        said += (
            [phrase("found_with_bills", homes=result.months_homes)] if result.months_homes else []
        )
        yield in_a_row(said)
    yield _weather(result)
    if result.monthly:
        yield in_a_row(list(months.findings(result.monthly)))
    tested = [phrase("found_error", days=len(result.backtest), **errors)]
    if result.peak and (curve := result.curve_backtest):
        peak, simple = result.peak.errors_as_issued["forecast"], curve.errors["last_week"]
        tested.append(phrase("found_curve", peak=peak, curve=curve.error_as_issued, simple=simple))
    if not math.isnan(coverage):
        tested.append(phrase("found_coverage", level=result.interval, share=percent(coverage)))
    yield in_a_row(tested)
    if result.beaten_by:
        yield phrase(f"found_beaten_by_{result.beaten_by}")
    if result.segmenting != "untested":
        exact = {name: number(result.energy.errors[name], ".2%") for name in ("forecast", "direct")}
        compared = [phrase(f"found_{result.segmenting}", **exact)]
        if result.energy.errors["forecast"] != errors["forecast"]:
            compared.append(phrase("found_observed"))
        yield in_a_row(compared)
    if result.total["low_kwh"].null_count():
        yield phrase("found_no_interval")
    if len(result.backtest) < _FEW_DAYS:
        yield phrase("found_few_days")


def _weather(result: Forecast) -> Phrase:
    if not result.has_weather:
        return phrase("found_no_weather")
    typical = result.total["weather"].to_list().count("typical")
    if 0 < typical < len(result.total):
        return phrase("found_some_weather", typical=typical, days=len(result.total))
    return phrase("found_typical_weather" if typical else "found_given_weather")


def _first_days(curve: pl.DataFrame, n_days: int) -> pl.DataFrame:
    return curve.filter(pl.col("start") < pl.col("start").min() + pl.duration(days=n_days))


def _curve_chart(result: Forecast) -> Chart | None:
    if result.curve is None:
        return None
    ahead = _first_days(result.curve, _CURVE_DAYS_SHOWN)
    return against_actual("forecast_curve_kw", ahead, None, charts.date_axis(), result.interval)


def _ahead_chart(result: Forecast, quantity: str) -> Chart:
    ahead = result.total.select("date", *COLUMNS[quantity])
    past = result.history.select("date", "kwh" if quantity == "kwh" else "peak_kw")
    past = past.tail(max(28, 2 * len(ahead)))
    x, name = day_axis(len(ahead) + len(past)), f"forecast_{quantity}"
    return against_actual(name, ahead, past, x, result.interval, mode="lines+markers")


def _day_table(result: Forecast) -> Table:
    total = result.total
    days = [phrase(f"weekday_{day.weekday()}", date=day) for day in total["date"]]
    columns: list[Any] = [("date", days), *with_intervals(total, "kwh", result.interval)]
    if result.peak:
        time, first, last = total.select(pl.col(PEAK_TIME_COLUMNS).dt.to_string("%H:%M"))
        columns += with_intervals(total, "kw", result.interval)
        columns.append(
            ("peak_time", (time + " (" + first + " – " + last + ")").fill_null(time), "")
        )
    if result.has_weather:
        columns.append(("temperature", total["temperature_c"], "z.1f"))
        columns.append(("weather", map(phrase, total["weather"]), ""))
    return make.table("days", columns)


def _summed(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return a row per group: its energy over the days ahead, its highest peak, and the rest."""
    peak = [pl.col("peak_kw").max()] if "peak_kw" in frame else []
    same = pl.col("homes", "backtest_error", "last_week_error", "backtest_coverage").first()
    return frame.group_by(key, maintain_order=True).agg(pl.col("forecast_kwh").sum(), *peak, same)


def _group_table(name: str, first: Any, sums: pl.DataFrame, **facts: Any) -> Table:
    amounts = {"forecast_kwh": "period_energy", "peak_kw": "highest"}
    columns = [
        first,
        ("planning.homes", sums["homes"], ","),
        *((heading, sums[n], spec_for(sums[n])) for n, heading in amounts.items() if n in sums),
        ("day_ahead_error", sums["backtest_error"], ".1%"),
        ("plain_last_week", sums["last_week_error"], ".1%"),
        ("inside", sums["backtest_coverage"], ".0%"),
    ]
    return make.table(name, columns, **facts)


def _segments(result: Forecast) -> list[Block]:
    (names, colours), frame = by_segment(result), result.coded_by_segment
    parts = zip(frame.partition_by("segment", maintain_order=True), names, colours, strict=True)
    traces = [bars(part["date"], part["forecast_kwh"], name, shade) for part, name, shade in parts]
    x, y = day_axis(len(result.total)), axis("kWh", ",")
    sums = _summed(frame, "segment")
    table = _group_table("segments", ("planning.segment", names), sums, colours=colours)
    energy = make.chart("forecast_by_segment", traces, x, y, charts.STACKED)
    return [energy, _segment_curves(result), table]


def _segment_curves(result: Forecast) -> Chart | None:
    if result.coded_curve_by_segment is None:
        return None
    tomorrow, traces = _first_days(result.coded_curve_by_segment, 1), []
    for group, name, shade in zip(result.groups, *by_segment(result), strict=True):
        own = tomorrow.filter(segment_name=group.code)
        traces.append(line(own["start"], own["forecast_kw"], name, shade))
    x, y = charts.date_axis(), axis("kW", ",")
    return make.chart("curve_by_segment", traces, x, y, date=result.total["date"][0])


def _areas(by_area: pl.DataFrame) -> Table:
    shown, facts = largest_areas(_summed(by_area, "area"), by="forecast_kwh")
    return _group_table("areas", ("planning.area", shown["area"]), shown, **facts)


REPORT = page.Report(FILES, _files, _findings, remarks, _page)
