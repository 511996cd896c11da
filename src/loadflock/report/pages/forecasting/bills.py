"""The page of a forecast that has only monthly bills to go by."""

from collections.abc import Iterator

from loadflock.language import Phrase, in_a_row, phrases_of
from loadflock.language.numbers import number
from loadflock.planning.forecasts.results import MonthsForecast
from loadflock.report.page import Blocks, KeyFigure, Page
from loadflock.report.pages.forecasting import months
from loadflock.report.pages.planning import homes, method_list

make, phrase = Blocks("forecast"), phrases_of("forecast")


def findings(result: MonthsForecast) -> Iterator[Phrase]:
    """Say the first month, all of them, and how far to trust that."""
    monthly = result.monthly
    typical = monthly.ahead.filter(weather="typical")
    first, highest = typical.row(0, named=True), typical.sort("forecast_kwh").row(-1, named=True)
    said = [
        phrase(name, month=f"{row['month']:%Y-%m}", kwh=row["forecast_kwh"])
        for name, row in (("found_first_month", first), ("found_highest_month", highest))
    ]
    yield in_a_row(said[:1] if first == highest else said)
    yield in_a_row(list(months.findings(monthly)))
    if scores := monthly.scores():
        yield phrase("found_months_error", level=result.interval, **scores)
    yield phrase("found_only_months")


def page(result: MonthsForecast) -> Page:
    """Return the page."""
    monthly = result.monthly
    ahead = monthly.ahead["month"].dt.to_string("%Y-%m")
    text, chart, *rest = months.blocks(monthly, result.interval)
    return Page(
        phrase("title_months"),
        phrase("planning.subtitle", homes=homes(result.homes), first=ahead[0], last=ahead[-1]),
        list(_key_figures(result)),
        [chart],
        make.sections(
            months=[text, *rest],
            segments=months.segment_blocks(monthly, result.groups),
            areas=months.area_blocks(monthly),
            method=method_list(result, [phrase("method_months")]),
        ),
    )


def _key_figures(result: MonthsForecast) -> Iterator[KeyFigure]:
    typical = result.monthly.ahead.filter(weather="typical")
    first = typical.row(0, named=True)
    ends = {end: number(first[f"{end}_kwh"], "kWh") for end in ("low", "high")}
    yield KeyFigure(
        number(first["forecast_kwh"], "kWh"),
        phrase("key_month", month=f"{first['month']:%Y-%m}"),
        phrase("key_interval", level=result.interval, **ends),
    )
    if len(typical) > 1:
        kwh = number(float(typical["forecast_kwh"].sum()), "kWh")
        yield KeyFigure(kwh, phrase("key_months", count=len(typical)))
    if scores := result.monthly.scores():
        simple = phrase("key_last_year", error=scores["last_year"])
        yield KeyFigure(number(scores["forecast"], ".1%"), phrase("key_months_error"), simple)
