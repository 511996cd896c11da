"""The months ahead."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from loadflock.language import Phrase, phrases_of
from loadflock.planning.forecasts.results import MonthlyForecast
from loadflock.planning.groups import Group
from loadflock.report import charts
from loadflock.report.charts import Chart, axis, date_axis
from loadflock.report.page import Block, Blocks, Note, Table
from loadflock.report.pages.forecasting.drawing import COLUMNS, against_actual, with_intervals
from loadflock.report.pages.planning import colour_of, largest_areas
from loadflock.report.theme import WORSE, colour

make, phrase = Blocks("forecast"), phrases_of("forecast")

_MONTHS_SHOWN = 24
_UNUSUAL = {"hot": WORSE, "cold": colour(3)}


def _quantities(monthly: MonthlyForecast) -> list[str]:
    return [quantity for quantity, names in COLUMNS.items() if names[0] in monthly.ahead]


def findings(monthly: MonthlyForecast) -> Iterator[Phrase]:
    """Say what the months ahead add up to, and their highest peak."""
    typical = monthly.ahead.filter(weather="typical")
    yield phrase("found_months", count=len(typical), kwh=typical["forecast_kwh"].sum())
    if "peak_kw" in typical:
        usual, worst = (
            each.sort("peak_kw").row(-1, named=True) for each in (typical, monthly.ahead)
        )
        facts = {"kw": usual["peak_kw"], "month": f"{usual['month']:%Y-%m}"}
        yield phrase("found_month_peak", **facts)
        if worst["peak_kw"] > 1.005 * usual["peak_kw"]:
            month = f"{worst['month']:%Y-%m}"
            yield phrase(f"found_{worst['weather']}_month", kw=worst["peak_kw"], month=month)
    if not monthly.scores():
        yield phrase("found_months_untested")


def _month_axis() -> charts.Axis:
    return date_axis(hoverformat="%Y-%m")


def _chart(monthly: MonthlyForecast, quantity: str, level: float) -> Chart:
    by_weather = monthly.ahead.partition_by("weather", as_dict=True)
    ahead = {name: each.select("month", *COLUMNS[quantity]) for (name,), each in by_weather.items()}
    others = tuple(
        (ahead[name], phrase(f"weather_{name}"), shade)
        for name, shade in _UNUSUAL.items()
        if name in ahead
    )
    past = monthly.history.select("month", "kwh" if quantity == "kwh" else "peak_kw")
    x = _month_axis()
    return against_actual(
        f"monthly_{quantity}", ahead["typical"], past.tail(_MONTHS_SHOWN), x, level, others
    )


def _table(monthly: MonthlyForecast, level: float) -> Table:
    typical = monthly.ahead.filter(weather="typical")
    columns: list = [("month", typical["month"].dt.to_string("%Y-%m"))]
    for quantity in _quantities(monthly):
        columns += with_intervals(typical, quantity, level)
        name = COLUMNS[quantity][0]
        for weather in _UNUSUAL:
            if len(unusual := monthly.ahead.filter(weather=weather)):
                change = (unusual[name] / typical[name] - 1).fill_nan(None)
                columns.append((f"weather_{weather}", change, "+z.1%"))
    return make.table("months", columns)


def _backtest(monthly: MonthlyForecast, level: float) -> list[Block]:
    scores = {quantity: monthly.scores(quantity) for quantity in _quantities(monthly)}
    if not all(scores.values()):
        return [Note(phrase("months_untested"))]
    specs = {"forecast": ".1%", "last_year": ".1%", "coverage": ".0%"}
    columns = [
        ("quantity", [phrase(f"monthly_{quantity}_title") for quantity in scores]),
        *(
            (f"months_{n}", [each[n] for each in scores.values()], spec)
            for n, spec in specs.items()
        ),
    ]
    tested = monthly.backtest["month"].n_unique()
    return [make.table("months_tested", columns, count=tested, level=level)]


def _group_table(name: str, first: Any, sums: pl.DataFrame, **facts: Any) -> Table:
    columns = [
        first,
        ("planning.homes", sums["homes"], ","),
        ("period_energy", sums["forecast_kwh"], ",.0f"),
        ("highest_month", sums["month"].dt.to_string("%Y-%m")),
        ("highest_month_kwh", sums["highest_kwh"], ",.0f"),
    ]
    return make.table(name, columns, **facts)


def _summed(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    kwh = pl.col("forecast_kwh")
    return frame.group_by(key, maintain_order=True).agg(
        pl.col("homes").first(),
        kwh.sum(),
        pl.col("month").get(kwh.arg_max()),
        highest_kwh=kwh.max(),
    )


def segment_blocks(monthly: MonthlyForecast, groups: Sequence[Group]) -> list[Block]:
    """Return the months of some segments."""
    if monthly.coded_by_segment is None or not groups:
        return []
    parts = [monthly.coded_by_segment.filter(segment_name=group.code) for group in groups]
    names, colours = [group.name for group in groups], [colour_of(group) for group in groups]
    traces = [
        charts.bars(part["month"], part["forecast_kwh"], name, shade)
        for part, name, shade in zip(parts, names, colours, strict=True)
    ]
    sums = _summed(pl.concat(parts), "segment_name")
    return [
        make.chart("months_by_segment", traces, _month_axis(), axis("kWh", ","), charts.STACKED),
        _group_table("month_segments", ("planning.segment", names), sums, colours=colours),
    ]


def area_blocks(monthly: MonthlyForecast) -> list[Block]:
    """Return the months of the largest areas."""
    if monthly.by_area is None:
        return []
    shown, facts = largest_areas(_summed(monthly.by_area, "area"), by="forecast_kwh")
    return [_group_table("month_areas", ("planning.area", shown["area"]), shown, **facts)]


def blocks(monthly: MonthlyForecast, level: float) -> list[Block]:
    """Return the section."""
    has_weather = "hot" in monthly.ahead["weather"]
    return [
        phrase("months_text" if has_weather else "months_without_weather"),
        *(_chart(monthly, quantity, level) for quantity in _quantities(monthly)),
        _table(monthly, level),
        *_backtest(monthly, level),
    ]
