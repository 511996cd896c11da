"""The forecast report and its files."""

import math
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase
from loadflock.planning.forecasts.results import Backtest, Forecast
from loadflock.report.charts import Chart, axis, band, bars, date_axis, line
from loadflock.report.page import Block, Column, KeyFigure, Note, Page, Row, Section, Table
from loadflock.report.pages.planning import group_colour, homes, method_section, translated
from loadflock.report.text import Text, number, percent
from loadflock.report.theme import GREY, INK, colour

# Fewer tested days than this say little about the error.
_FEW_DAYS = 21


def _scaled(value: float, unit: str) -> str:
    """Kilo, mega or giga, whichever keeps the number short."""
    prefix, size = ("G", 1e6) if value >= 1e8 else ("M", 1e3) if value >= 1e5 else ("k", 1)
    return f"{number(value / size)} {prefix}{unit}"


def _span(result: Forecast) -> Phrase:
    n_days = len(result.total)
    return Phrase("forecast.next_day") if n_days == 1 else Phrase("forecast.next_days", n=n_days)


def _highest(result: Forecast) -> tuple[str, str]:
    day = result.total.sort("peak_kw").row(-1, named=True)
    return _scaled(day["peak_kw"], "W"), str(day["date"])


def key_figures(result: Forecast) -> list[KeyFigure]:
    kwh, errors = float(result.total["forecast_kwh"].sum()), result.energy.errors
    figures = [KeyFigure(_scaled(kwh, "Wh"), Phrase("forecast.key_energy", span=_span(result)))]
    if result.peak:
        kw, date = _highest(result)
        figures.append(KeyFigure(kw, Phrase("forecast.key_peak"), date))
    classic = Phrase("forecast.key_classic", error=number(errors["classic"], ".1%"))
    figures.append(
        KeyFigure(number(errors["forecast"], ".1%"), Phrase("forecast.key_error"), classic)
    )
    if not math.isnan(coverage := result.energy.coverage):
        label = Phrase("forecast.key_coverage", level=result.interval)
        figures.append(KeyFigure(percent(coverage), label))
    return figures


def findings(result: Forecast) -> list[Phrase]:
    errors = {name: number(error, ".1%") for name, error in result.energy.errors.items()}
    n_tested, coverage = len(result.backtest), result.energy.coverage
    found = [
        _outlook(result),
        _weather(result),
        Phrase("forecast.found_error", days=n_tested, **errors),
    ]
    best = min(("last_week", "classic"), key=result.energy.errors.__getitem__)
    if result.energy.errors[best] < 0.98 * result.energy.errors["forecast"]:
        found.append(Phrase(f"forecast.found_beaten_by_{best}"))
    if result.segmenting != "untested":
        exact = {name: number(result.energy.errors[name], ".2%") for name in ("forecast", "direct")}
        found.append(Phrase(f"forecast.found_{result.segmenting}", **exact))
    if not math.isnan(coverage):
        found.append(
            Phrase("forecast.found_coverage", level=result.interval, share=percent(coverage))
        )
    if result.total["low_kwh"].null_count():
        found.append(Phrase("forecast.found_no_interval"))
    return found + [Phrase("forecast.found_few_days")] * (n_tested < _FEW_DAYS)


def _outlook(result: Forecast) -> Phrase:
    kwh = float(result.total["forecast_kwh"].sum())
    sentence = Phrase("forecast.found_energy", span=_span(result), energy=_scaled(kwh, "Wh"))
    if not result.peak:
        return sentence
    kw, date = _highest(result)
    return Phrase("forecast.found_peak", energy=sentence, kw=kw, date=date)


def _weather(result: Forecast) -> Phrase:
    if not result.has_weather:
        return Phrase("forecast.found_no_weather")
    typical = result.total["weather"].to_list().count("typical")
    if 0 < typical < len(result.total):
        return Phrase("forecast.found_some_weather", typical=typical, days=len(result.total))
    return Phrase("forecast.found_typical_weather" if typical else "forecast.found_given_weather")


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
_MEGA_FROM_KWH = 1e6
_DAY_MS = 86_400_000
_METHOD_COLOURS = {
    "forecast": colour(1),
    "direct": colour(5),
    "classic": colour(2),
    "linear": colour(4),
    "last_week": GREY,
}


def files(result: Forecast, lang: Language) -> dict[str, Any]:
    by_segment = result.by_segment
    if by_segment is not None:
        by_segment = translated(by_segment, lang, segment_name=[g.name for g in result.groups])
    tables = [
        ("forecast.csv", "forecast.total", result.total),
        ("forecast_segments.csv", "planning.by_segment", by_segment),
        ("forecast_areas.csv", "planning.by_area", result.by_area),
        ("backtest.csv", "forecast.backtest", result.backtest),
        ("backtest_peak.csv", "forecast.peak_backtest", result.peak and result.peak.days),
        ("accuracy.csv", "forecast.accuracy", result.energy.accuracy),
    ]
    sheets = [(Phrase(sheet), frame) for _, sheet, frame in tables if frame is not None]
    return {name: frame for name, _, frame in tables} | {"results.xlsx": sheets}


def page(result: Forecast) -> Page:
    dates = result.total["date"]
    who = homes(result.homes) if result.homes > 1 else Phrase("forecast.one_series")
    peak_ahead = [_ahead_chart(result, "kw")] if result.peak else []
    method = [
        Phrase("forecast.method_model", regressor=_regressor(result)),
        Phrase("forecast.method_interval", level=result.interval),
    ]
    return Page(
        title=Phrase("forecast.title"),
        subtitle=Phrase("planning.subtitle", homes=who, first=dates[0], last=dates[-1]),
        findings=findings(result),
        key_figures=key_figures(result),
        overview=[_ahead_chart(result, "kwh")],
        sections=[
            Section(Phrase("forecast.day_by_day"), [_day_table(result), *peak_ahead]),
            Section(Phrase("planning.by_segment"), _segments(result)),
            Section(Phrase("planning.by_area"), _areas(result)),
            Section(Phrase("forecast.backtest"), _energy_backtest(result)),
            Section(Phrase("forecast.peak_backtest"), _peak_backtest(result)),
            method_section([*method, *result.notes]),
        ],
    )


def _regressor(result: Forecast) -> Text:
    named = result.regressor in ("ridge", "forest", "boosting")
    return Phrase(f"forecast.{result.regressor}") if named else result.regressor


def _unit(result: Forecast, unit: str) -> tuple[str, float]:
    """The name and size of the unit to show for "kwh" or "kw". A region's load is in mega."""
    mega = (result.total["forecast_kwh"] >= _MEGA_FROM_KWH).any()
    return ("M" if mega else "k") + {"kwh": "Wh", "kw": "W"}[unit], 1000 if mega else 1


def _spec(values: pl.Series) -> str:
    return ",.0f" if (values >= 200).any() else ",.1f" if (values >= 10).any() else ",.2f"


def _day_axis(n_days: int) -> dict[str, Any]:
    """Left alone, a few days would get ticks at noon too, each with its date repeated."""
    return date_axis(dtick=_DAY_MS * math.ceil(n_days / 8), tickangle=0)


def _interval_band(result: Forecast, dates: pl.Series, low: pl.Series, high: pl.Series) -> list:
    known, name = low.is_not_null(), Phrase("forecast.interval", level=result.interval)
    dates, low, high = (series.filter(known) for series in (dates, low, high))
    return band(dates, low, high, name, colour(1)) if known.any() else []


def _ahead_chart(result: Forecast, unit: str) -> Chart:
    past, columns = "kwh", ("forecast_kwh", "low_kwh", "high_kwh")
    if unit == "kw":
        past, columns = "peak_kw", ("peak_kw", "peak_low_kw", "peak_high_kw")
    name, size = _unit(result, unit)
    dates, (middle, low, high) = result.total["date"], result.total[columns] / size
    history = result.history.tail(max(28, 2 * len(dates))).with_columns(pl.col(past) / size)
    return Chart(
        f"forecast_{unit}",
        Phrase(f"forecast.ahead_{unit}"),
        [
            *_interval_band(result, dates, low, high),
            line(dates, middle, Phrase("forecast.forecast"), colour(1), mode="lines+markers"),
            line(history["date"], history[past], Phrase("forecast.actual"), INK, width=1.5),
        ],
        x=_day_axis(len(history) + len(dates)),
        y=axis(name, ","),
    )


def _day_table(result: Forecast) -> Table:
    size = _unit(result, "kwh")[1]
    total = result.total.with_columns(pl.col("^.*_kwh?$") / size)
    quantities = {"kwh": ("forecast_kwh", "low_kwh", "high_kwh")}
    if result.peak:
        quantities["kw"] = ("peak_kw", "peak_low_kw", "peak_high_kw")
    columns: list[Column | Text] = [Phrase("forecast.date")]
    cells: list[list[Any]] = [
        [Phrase(f"forecast.weekday_{day.weekday()}", date=day) for day in total["date"]]
    ]
    for quantity, (middle, low, high) in quantities.items():
        spec, interval = _spec(total[middle]), Phrase("forecast.interval", level=result.interval)
        heading = Phrase(f"forecast.{quantity}_column", unit=_unit(result, quantity)[0])
        columns += [Column(heading, spec), Column(interval)]
        ranges = [
            None if a is None else f"{number(a, spec)} – {number(b, spec)}"
            for a, b in total[low, high].rows()
        ]
        cells += [total[middle].to_list(), ranges]
    if result.has_weather:
        columns += [Column(Phrase("forecast.temperature"), "z.1f"), Phrase("forecast.weather")]
        cells += [list(total["temperature_c"]), [Phrase(f"forecast.{w}") for w in total["weather"]]]
    return Table(columns, list(zip(*cells, strict=True)))


def _summed(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    peak = [pl.col("peak_kw").max()] if "peak_kw" in frame else []
    tested = pl.col("backtest_error", "backtest_coverage").first()
    sums = pl.col("homes").first(), pl.col("forecast_kwh").sum(), *peak, tested
    return frame.group_by(key, maintain_order=True).agg(sums)


def _group_table(heading: str, names: list[Any], sums: pl.DataFrame, **more: Any) -> Table:
    columns: list[Column | Text] = [
        Phrase(heading),
        Column(Phrase("planning.homes"), ","),
        Column(Phrase("forecast.period_energy"), _spec(sums["forecast_kwh"])),
        *(
            [Column(Phrase("forecast.highest"), _spec(sums["peak_kw"]))]
            if "peak_kw" in sums
            else []
        ),
        Column(Phrase("forecast.day_ahead_error"), ".1%"),
        Column(Phrase("forecast.inside"), ".0%"),
    ]
    rows = [[name, *row[1:]] for name, row in zip(names, sums.rows(), strict=True)]
    return Table(columns, rows, **more)


def _segments(result: Forecast) -> list[Block]:
    if result.by_segment is None:
        return []
    names, colours = [g.name for g in result.groups], [group_colour(g) for g in result.groups]
    parts = result.by_segment.partition_by("segment", maintain_order=True)
    chart = Chart(
        "forecast_by_segment",
        Phrase("forecast.segments_title"),
        [
            bars(part["date"], part["forecast_kwh"], name, shade)
            for part, name, shade in zip(parts, names, colours, strict=True)
        ],
        x=_day_axis(len(result.total)),
        y=axis("kWh", ","),
        layout={"barmode": "stack", "legend": {"traceorder": "normal"}},
    )
    sums, caption = _summed(result.by_segment, "segment"), Phrase("forecast.segments_caption")
    return [chart, _group_table("planning.segment", names, sums, colours=colours, caption=caption)]


def _areas(result: Forecast) -> list[Block]:
    if result.by_area is None:
        return []
    sums = _summed(result.by_area, "area")
    largest = sums.sort("forecast_kwh", descending=True).head(_AREAS_SHOWN)
    caption = Phrase("forecast.areas_caption", shown=len(largest), areas=len(sums))
    return [_group_table("planning.area", largest["area"].to_list(), largest, caption=caption)]


def _methods(result: Forecast, backtest: Backtest) -> dict[str, Phrase]:
    """Without segments, the two methods on the total only repeat the two by segment."""
    by_segment = backtest is result.energy and result.segmenting != "untested"
    if by_segment:
        return {name: Phrase(f"forecast.by_{name}") for name in _METHOD_COLOURS}
    return {name: Phrase(f"forecast.plain_{name}") for name in ("forecast", "linear", "last_week")}


def _backtest_chart(result: Forecast, backtest: Backtest, unit: str) -> Chart:
    name, size = _unit(result, unit)
    days, intervals = (
        frame.with_columns(pl.col(pl.Float64) / size)
        for frame in (backtest.days, backtest.intervals)
    )
    return Chart(
        f"backtest_{unit}",
        Phrase(f"forecast.backtest_{unit}"),
        [
            *_interval_band(result, *intervals),
            line(days["date"], days[f"forecast_{unit}"], Phrase("forecast.forecast"), colour(1)),
            line(days["date"], days[f"actual_{unit}"], Phrase("forecast.actual"), INK, width=1.5),
        ],
        x=_day_axis(len(days)),
        y=axis(name, ","),
    )


def _backtest_blocks(result: Forecast, backtest: Backtest, unit: str) -> list[Block]:
    methods, accuracy = _methods(result, backtest), backtest.accuracy
    # Alone, the linear fit is the classic method, and so takes its colour.
    colours = _METHOD_COLOURS | ({} if "classic" in methods else {"linear": colour(2)})
    table = Table(
        [Phrase("forecast.method"), Column(Phrase("forecast.day_ahead_error"), ".2%")],
        [[name, backtest.errors[method]] for method, name in methods.items()],
        title=Phrase("forecast.methods_title"),
        caption=Phrase("forecast.error_caption"),
        highlight=0,
    )
    by_lead = Chart(
        f"error_by_days_ahead_{unit}",
        Phrase("forecast.lead_title"),
        [
            line(accuracy["days_ahead"], accuracy[method], name, colours[method])
            for method, name in methods.items()
            if method != "direct"
        ],
        x=axis(Phrase("forecast.days_ahead"), "d", dtick=math.ceil(len(accuracy) / 10)),
        y=axis("", ".1%", rangemode="tozero"),
    )
    several = accuracy["forecast"].count() > 1
    chart = _backtest_chart(result, backtest, unit) if len(backtest.days) > 1 else None
    return [chart, Row([table, by_lead]) if several else table]


def _energy_backtest(result: Forecast) -> list[Block]:
    days = result.backtest["date"]
    text = Phrase("forecast.backtest_text", first=days[0], last=days[-1])
    note = Note(Phrase("forecast.observed_weather")) if result.has_weather else None
    return [text, note, *_backtest_blocks(result, result.energy, "kwh"), _coverage_table(result)]


def _coverage_table(result: Forecast) -> Table:
    formats = {"days_ahead": "d", "forecast": ".1%", "coverage": ".0%"}
    if result.uses_typical_weather:
        formats |= {"error_as_issued": ".1%", "coverage_as_issued": ".0%"}
    accuracy = result.energy.accuracy
    shown = pl.col("days_ahead").is_in([1, 2, 3, 7, 14, 21, len(accuracy)])
    return Table(
        [Column(Phrase(f"forecast.lead_{name}"), spec) for name, spec in formats.items()],
        accuracy.filter(shown).select(*formats).rows(),
        title=Phrase("forecast.coverage_title", level=result.interval),
    )


def _peak_backtest(result: Forecast) -> list[Block]:
    if not result.peak:
        return []
    inside = Phrase("forecast.peak_coverage", share=result.peak.coverage, level=result.interval)
    known = not math.isnan(result.peak.coverage)
    return [*_backtest_blocks(result, result.peak, "kw"), inside if known else None]
