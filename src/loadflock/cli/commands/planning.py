"""`loadflock forecast`."""

from dataclasses import dataclass

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option


@dataclass
class Forecasting:
    horizon: int | None = option("DAYS", "How far ahead, from 1 to 30.", 7)
    months: int | None = option("N", "Months ahead, from 0 to 12.", 12)
    test_days: int | None = option("N", "Last days to backtest.", "a third, at most 92")
    interval: float | None = option("LEVEL", "Of the forecast intervals.", 0.9)
    regressor: str | None = option("NAME", "ridge, forest or boosting.", "ridge")


def forecast(forecasting: Forecasting, planning: Planning, job: MeterJob) -> None:
    """Forecast energy, peak and the load curve by day and by month, and backtest them.

    Days in the weather file that lie past the readings serve as the weather forecast. Typical
    weather stands in for the others.

    \b
    Examples:
      loadflock forecast readings.csv --weather weather.csv --country CN
      loadflock forecast readings.csv --weather weather.csv --customers customers.csv --horizon 30
    """
    from loadflock.planning.forecasts.api import ForecastSettings

    settings = job.config.table("forecast", forecasting, planning)
    ForecastSettings.check(settings, loadflock.forecast)
    job.run(loadflock.forecast, **settings)
