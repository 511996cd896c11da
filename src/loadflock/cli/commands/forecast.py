"""`loadflock forecast`."""

from dataclasses import dataclass

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Planning, option, planning_arguments
from loadflock.cli.options.sources import MeterSource, WeatherSource


@dataclass
class Forecasting:
    horizon: int | None = option("DAYS", "How far ahead, from 1 to 30.", 7)
    test_days: int | None = option("N", "Last days to backtest.", "a third, at most 92")
    interval: float | None = option("LEVEL", "Of the forecast intervals.", 0.9)
    regressor: str | None = option("NAME", "ridge, forest or boosting.", "ridge")


def forecast(
    weather: WeatherSource,
    forecasting: Forecasting,
    planning: Planning,
    output: Output,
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
    from loadflock.planning.forecasts.api import Forecast, ForecastSettings, forecast

    output.prepare(Forecast, *source.files, source.customers, weather.weather)
    settings = config.table("forecast", forecasting, planning)
    output.save(forecast(**planning_arguments(settings, ForecastSettings, source, weather, config)))
