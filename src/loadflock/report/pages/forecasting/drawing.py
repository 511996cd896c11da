"""Forecasts drawn beside what came to pass, and listed with their intervals."""

from typing import Any

import polars as pl

from loadflock.language import phrases_of
from loadflock.language.numbers import Bilingual, number, unit_for
from loadflock.planning.forecasts.results import ENERGY_COLUMNS, PEAK_COLUMNS
from loadflock.report import charts
from loadflock.report.charts import Chart, Trace, axis, line
from loadflock.report.page import Blocks
from loadflock.report.theme import INK, colour

make, phrase = Blocks("forecast"), phrases_of("forecast")
COLUMNS = {"kwh": ENERGY_COLUMNS, "kw": PEAK_COLUMNS}
_UNITS = {"kwh": "kWh", "kw": "kW"}


def spec_for(values: pl.Series) -> str:
    """Return a format that gives a column about three significant digits."""
    return ",.0f" if (values >= 200).any() else ",.1f" if (values >= 10).any() else ",.2f"


def day_axis(n_days: int) -> dict[str, Any]:
    """Make an axis with ticks on whole days. Left alone, it would repeat each date at noon."""
    return charts.date_axis(nticks=n_days if n_days < 6 else 0)


def against_actual(
    name: str,
    ahead: pl.DataFrame,
    past: pl.DataFrame | None,
    x: dict[str, Any],
    level: float,
    others: tuple[tuple[pl.DataFrame, Any, str], ...] = (),
    **style: Any,
) -> Chart:
    """Draw `ahead` (time, forecast, low, high) with its interval, and `past` (time, actual).

    `name` ends in the quantity. `others` are further lines: each a frame, a name and a colour.
    """
    unit = _UNITS[name.rpartition("_")[2]]

    def drawn(frame: pl.DataFrame, label: Any, shade: str, **more: Any) -> Trace:
        return line(frame[:, 0], frame[:, 1], label, shade, **more)

    times, _, low, high = ahead.drop_nulls(ahead.columns[2])
    interval = phrase("interval", level=level)
    traces = charts.band(times, low, high, interval, colour(1)) if len(times) else []
    traces += [drawn(*other, width=1.5, dash="dash") for other in others]
    traces.append(drawn(ahead, phrase("forecast"), colour(1), **style))
    if past is not None:
        traces.append(drawn(past, phrase("actual"), INK, width=1.5))
    return make.chart(name, traces, x, axis(unit, ","))


def with_intervals(frame: pl.DataFrame, quantity: str, level: float) -> list[Any]:
    """Return two columns of a table: the forecasts of a quantity, and their intervals."""
    middle, low, high = frame[COLUMNS[quantity]]

    def unit(lang: str) -> tuple[str, float]:
        return unit_for(middle[0], _UNITS[quantity], lang)

    def cell(*values: float) -> str:
        def write(lang: str) -> str:
            size = unit(lang)[1]
            return " – ".join(number(each / size, spec_for(middle / size)) for each in values)

        return Bilingual.of(write)

    ranges = [None if a is None else cell(a, b) for a, b in zip(low, high, strict=True)]
    heading = phrase(f"{quantity}_column", unit=Bilingual.of(lambda lang: unit(lang)[0]))
    return [(heading, map(cell, middle), ""), (phrase("interval", level=level), ranges, "")]
