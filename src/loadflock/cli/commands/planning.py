"""`loadflock forecast`."""

from dataclasses import dataclass

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option


@dataclass
class Forecasting:
    horizon: int | None = option("DAYS", default=7)
    months: int | None = option("N", default=12)
    test_days: int | None = option("N")
    interval: float | None = option("LEVEL", default=0.9)
    regressor: str | None = option("NAME", default="ridge")


def forecast(forecasting: Forecasting, planning: Planning, job: MeterJob) -> None:
    """Run `loadflock forecast`."""
    from loadflock.planning.forecasts.api import ForecastSettings

    settings = job.config.table("forecast", forecasting, planning)
    ForecastSettings.check(settings, loadflock.forecast)
    job.run(loadflock.forecast, **settings)
