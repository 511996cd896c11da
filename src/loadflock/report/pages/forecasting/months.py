"""The months ahead."""

from collections.abc import Iterator

from loadflock.language import Phrase, phrases_of
from loadflock.planning.forecasts.results import MonthlyForecast
from loadflock.report.charts import Chart, date_axis
from loadflock.report.page import Block, Blocks, Note, Table
from loadflock.report.pages.forecasting.drawing import COLUMNS, against_actual, with_intervals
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


def _chart(monthly: MonthlyForecast, quantity: str, level: float) -> Chart:
    by_weather = monthly.ahead.partition_by("weather", as_dict=True)
    ahead = {name: each.select("month", *COLUMNS[quantity]) for (name,), each in by_weather.items()}
    others = tuple(
        (ahead[name], phrase(f"weather_{name}"), shade)
        for name, shade in _UNUSUAL.items()
        if name in ahead
    )
    past = monthly.history.select("month", "kwh" if quantity == "kwh" else "peak_kw")
    x = date_axis(hoverformat="%Y-%m")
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


def blocks(monthly: MonthlyForecast, level: float) -> list[Block]:
    """Return the section."""
    has_weather = "hot" in monthly.ahead["weather"]
    return [
        phrase("months_text" if has_weather else "months_without_weather"),
        *(_chart(monthly, quantity, level) for quantity in _quantities(monthly)),
        _table(monthly, level),
        *_backtest(monthly, level),
    ]
