"""`loadflock forecast`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Folder, Output
from loadflock.cli.options.planning import Planning
from loadflock.cli.options.sources import MeterSource, WeatherSource


@dataclass
class Forecasting:
    horizon: Annotated[
        int | None, Option(metavar="DAYS", help="How far ahead, from 1 to 30.  [default: 7]")
    ] = None
    test_days: Annotated[
        int | None,
        Option(metavar="N", help="Last days to backtest.  [default: a third, at most 92]"),
    ] = None
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Of the forecast intervals.  [default: 0.9]")
    ] = None
    regressor: Annotated[
        str | None, Option(metavar="NAME", help="ridge, forest or boosting.  [default: ridge]")
    ] = None


@dataclass
class ForecastOutput(Output):
    out: Folder = Path("out/forecast")


def forecast(
    weather: WeatherSource,
    forecasting: Forecasting,
    planning: Planning,
    output: ForecastOutput,
    config: Config,
    source: MeterSource,
) -> None:
    """Forecast daily energy and peak, and backtest the forecast.

    Days in the weather file that lie past the readings serve as the weather forecast. Typical
    weather stands in for the others.

    \b
    Examples:
      loadflock forecast readings.csv --weather weather.csv --country CN
      loadflock forecast readings.csv --weather weather.csv --customers customers.csv --horizon 30
    """
    from loadflock.planning.forecasts import api
    from loadflock.planning.forecasts.preparing import ForecastSettings

    output.prepare("forecast", *source.files, source.customers, weather.weather)
    settings = config.table("forecast", **asdict(forecasting))
    arguments = planning.arguments(settings, ForecastSettings, source, weather, config)
    output.save(api.forecast(**arguments))
