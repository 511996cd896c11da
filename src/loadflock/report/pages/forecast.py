"""The forecast report and its files."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent, prefix_for
from loadflock.planning.forecasts.api import REGRESSORS
from loadflock.planning.forecasts.backtest import ENERGY_COLUMNS, PEAK_COLUMNS
from loadflock.planning.forecasts.results import Backtest, Forecast
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages.planning import by_segment, homes, largest_areas, method_list, remarks
from loadflock.report.theme import GREY, INK, colour

make, phrase = Blocks("forecast"), phrases_of("forecast")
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

_DAY_MS = 86_400_000
_METHOD_COLOURS = {
    "forecast": colour(1),
    "direct": colour(5),
    "classic": colour(2),
    "linear": colour(4),
    "last_week": GREY,
}


def _files(result: Forecast, lang: Language) -> dict[str, Any]:
    return page.with_workbook(
        ("forecast.csv", phrase("total"), result.total),
        ("forecast_segments.csv", phrase("section_segments"), result.by_segment_in(lang)),
        ("forecast_areas.csv", phrase("section_areas"), result.by_area),
        ("backtest.csv", phrase("section_backtest"), result.backtest),
        ("backtest_peak.csv", phrase("section_peak"), result.peak.days if result.peak else None),
        ("accuracy.csv", phrase("accuracy"), result.energy.accuracy),
    )


def _page(result: Forecast) -> Page:
    dates = result.total["date"]
    who = homes(result.homes) if result.homes > 1 else phrase("one_series")
    name = phrase(result.regressor) if result.regressor in REGRESSORS else result.regressor
    facts = {"regressor": name, "level": result.interval}
    method = [phrase("method_model", **facts), phrase("method_interval", **facts)]
    return Page(
        phrase("title"),
        phrase("planning.subtitle", homes=who, first=dates[0], last=dates[-1]),
        list(_key_figures(result)),
        [_ahead_chart(result, "kwh")],
        make.sections(
            days=[_day_table(result), _ahead_chart(result, "kw") if result.peak else None],
            segments=_segments(result) if result.groups else [],
            areas=[] if result.by_area is None else [_areas(result.by_area)],
            backtest=_energy_backtest(result),
            peak=_peak_backtest(result, result.peak) if result.peak else [],
            method=method_list(result, method),
        ),
    )


def _outlook(result: Forecast) -> dict[str, Any]:
    """Return the span ahead, its energy, and any highest peak with its date."""
    energy = number(float(result.total["forecast_kwh"].sum()), "kWh")
    facts = {"span": phrase("next_days", count=len(result.total)), "energy": energy}
    if result.peak:
        day = result.total.sort("peak_kw").row(-1, named=True)
        facts |= {"kw": number(day["peak_kw"], "kW"), "date": str(day["date"])}
    return facts


def _key_figures(result: Forecast) -> Iterator[KeyFigure]:
    outlook, errors = _outlook(result), result.energy.errors
    yield make.figure("key_energy", outlook["energy"], span=outlook["span"])
    if result.peak:
        yield KeyFigure(outlook["kw"], phrase("key_peak"), outlook["date"])
    ours, classic = (number(errors[name], ".1%") for name in ("forecast", "classic"))
    yield make.figure("key_error", ours, error=classic)
    if not math.isnan(result.energy.coverage):
        yield make.figure("key_coverage", percent(result.energy.coverage), level=result.interval)


def _findings(result: Forecast) -> Iterator[Phrase]:
    errors, coverage = result.energy.errors, result.energy.coverage
    outlook = _outlook(result)
    energy = phrase("found_energy", **outlook)
    yield phrase("found_peak", **outlook | {"energy": energy}) if result.peak else energy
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


def _weather(result: Forecast) -> Phrase:
    if not result.has_weather:
        return phrase("found_no_weather")
    typical = result.total["weather"].to_list().count("typical")
    if 0 < typical < len(result.total):
        return phrase("found_some_weather", typical=typical, days=len(result.total))
    return phrase("found_typical_weather" if typical else "found_given_weather")


def _unit(result: Forecast, unit: str) -> tuple[str, float]:
    """Return the name and size of the unit in which to draw "kwh" or "kw"."""
    prefix, size = prefix_for(result.total["forecast_kwh" if unit == "kwh" else "peak_kw"][0])
    return prefix + {"kwh": "Wh", "kw": "W"}[unit], size


def _spec(values: pl.Series) -> str:
    return ",.0f" if (values >= 200).any() else ",.1f" if (values >= 10).any() else ",.2f"


def _day_axis(n_days: int) -> dict[str, Any]:
    """Make an axis with ticks on whole days. Left alone, it would repeat each date at noon."""
    return charts.date_axis(dtick=_DAY_MS * math.ceil(n_days / 8))


def _against_actual(result: Forecast, name: str, ahead: Any, past: Any, **style: Any) -> Chart:
    """Draw `ahead` (date, forecast, low, high) with its interval, and `past` (date, actual)."""
    unit, size = _unit(result, name.rpartition("_")[2])
    ahead, past = (frame.with_columns(pl.col(pl.Float64) / size) for frame in (ahead, past))
    dates, _, low, high = ahead.drop_nulls(ahead.columns[2])
    shade = charts.band(dates, low, high, phrase("interval", level=result.interval), colour(1))
    ours = line(ahead[:, 0], ahead[:, 1], phrase("forecast"), colour(1), **style)
    actual = line(past[:, 0], past[:, 1], phrase("actual"), INK, width=1.5)
    x = _day_axis(len({*ahead["date"], *past["date"]}))
    return make.chart(name, [*(shade if len(dates) else []), ours, actual], x, axis(unit, ","))


def _ahead_chart(result: Forecast, unit: str) -> Chart:
    column, columns = ("kwh", ENERGY_COLUMNS) if unit == "kwh" else ("peak_kw", PEAK_COLUMNS)
    ahead = result.total.select("date", *columns)
    past = result.history.select("date", column).tail(max(28, 2 * len(ahead)))
    return _against_actual(result, f"forecast_{unit}", ahead, past, mode="lines+markers")


def _day_table(result: Forecast) -> Table:
    total, interval = result.total, phrase("interval", level=result.interval)
    days = [phrase(f"weekday_{day.weekday()}", date=day) for day in total["date"]]
    columns: list[Any] = [("date", days)]
    for quantity, names in {"kwh": ENERGY_COLUMNS, "kw": PEAK_COLUMNS}.items():
        if names[0] in total:
            unit, size = _unit(result, quantity)
            middle, low, high = total[names] / size
            spec, ends = _spec(middle), zip(low, high, strict=True)
            ranges = [None if a is None else f"{a:{spec}} – {b:{spec}}" for a, b in ends]
            heading = phrase(f"{quantity}_column", unit=unit)
            columns += [(heading, middle, spec), (interval, ranges, "")]
    if result.has_weather:
        columns.append(("temperature", total["temperature_c"], "z.1f"))
        columns.append(("weather", map(phrase, total["weather"])))
    return make.table("days", columns)


def _summed(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return a row per group: its energy over the days ahead, its highest peak, and the rest."""
    peak = [pl.col("peak_kw").max()] if "peak_kw" in frame else []
    same = pl.col("homes", "backtest_error", "backtest_coverage").first()
    return frame.group_by(key, maintain_order=True).agg(pl.col("forecast_kwh").sum(), *peak, same)


def _group_table(name: str, first: Any, sums: pl.DataFrame, **facts: Any) -> Table:
    amounts = {"forecast_kwh": "period_energy", "peak_kw": "highest"}
    columns = [
        first,
        ("planning.homes", sums["homes"], ","),
        *((heading, sums[n], _spec(sums[n])) for n, heading in amounts.items() if n in sums),
        ("day_ahead_error", sums["backtest_error"], ".1%"),
        ("inside", sums["backtest_coverage"], ".0%"),
    ]
    return make.table(name, columns, **facts)


def _segments(result: Forecast) -> list[Block]:
    (names, colours), frame = by_segment(result), result.coded_by_segment
    parts = zip(frame.partition_by("segment", maintain_order=True), names, colours, strict=True)
    traces = [bars(part["date"], part["forecast_kwh"], name, shade) for part, name, shade in parts]
    x, y = _day_axis(len(result.total)), axis("kWh", ",")
    sums = _summed(frame, "segment")
    table = _group_table("segments", ("planning.segment", names), sums, colours=colours)
    return [make.chart("forecast_by_segment", traces, x, y, charts.STACKED), table]


def _areas(by_area: pl.DataFrame) -> Table:
    shown, facts = largest_areas(_summed(by_area, "area"), by="forecast_kwh")
    return _group_table("areas", ("planning.area", shown["area"]), shown, **facts)


def _methods(result: Forecast, backtest: Backtest) -> dict[str, Phrase]:
    """Name the methods. Without segments, the two on the total only repeat the two by segment."""
    by_segment = backtest is result.energy and result.segmenting != "untested"
    if by_segment:
        return {name: phrase(f"by_{name}") for name in _METHOD_COLOURS}
    return {name: phrase(f"plain_{name}") for name in ("forecast", "linear", "last_week")}


def _backtest_blocks(result: Forecast, backtest: Backtest, unit: str) -> list[Block]:
    methods, accuracy, days = _methods(result, backtest), backtest.accuracy, backtest.days
    ahead = backtest.intervals.select("date", days[f"forecast_{unit}"], "low", "high")
    past = days.select("date", f"actual_{unit}")
    chart = _against_actual(result, f"backtest_{unit}", ahead, past) if len(days) > 1 else None
    errors = ("day_ahead_error", [backtest.errors[method] for method in methods], ".2%")
    table = make.table("methods", [("method", methods.values()), errors], highlight=0)
    if accuracy["forecast"].count() <= 1:
        return [chart, table]
    # Alone, the linear fit is the classic method, and so takes its colour.
    colours = _METHOD_COLOURS | ({} if "classic" in methods else {"linear": colour(2)})
    drawn = [method for method in methods if method != "direct"]
    traces = [line(accuracy["days_ahead"], accuracy[n], methods[n], colours[n]) for n in drawn]
    x = axis(phrase("days_ahead"), "d", dtick=math.ceil(len(accuracy) / 10))
    y = axis("", ".1%", rangemode="tozero")
    by_lead = make.chart("lead", traces, x, y, key=f"error_by_days_ahead_{unit}")
    return [chart, Row([table, by_lead])]


def _energy_backtest(result: Forecast) -> list[Block]:
    days, accuracy = result.backtest["date"], result.energy.accuracy
    specs = {"days_ahead": "d", "forecast": ".1%", "coverage": ".0%"}
    if result.has_weather and "typical" in result.total["weather"]:
        specs |= {"error_as_issued": ".1%", "coverage_as_issued": ".0%"}
    shown = accuracy.filter(pl.col("days_ahead").is_in([1, 2, 3, 7, 14, 21, len(accuracy)]))
    columns = [(f"lead_{name}", shown[name], spec) for name, spec in specs.items()]
    return [
        phrase("backtest_text", first=days[0], last=days[-1]),
        Note(phrase("observed_weather")) if result.has_weather else None,
        *_backtest_blocks(result, result.energy, "kwh"),
        make.table("coverage", columns, level=result.interval),
    ]


def _peak_backtest(result: Forecast, peak: Backtest) -> list[Block]:
    inside = phrase("peak_coverage", share=peak.coverage, level=result.interval)
    return [*_backtest_blocks(result, peak, "kw"), None if math.isnan(peak.coverage) else inside]


REPORT = page.Report(FILES, _files, _findings, remarks, _page)
