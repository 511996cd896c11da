"""Daily energy or peak, forecast from every origin by a model of each series' own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.planning.fleet import Fleet
from loadflock.planning.forecasts.backtest import BacktestPaths, Calibration, interval
from loadflock.planning.forecasts.model import ForecastContext, forecast_paths, last_week, linear
from loadflock.planning.forecasts.results import Backtest, rounded_frame
from loadflock.planning.forecasts.series import Series, fill_from_past, smoothed

_GROWN_DAYS = 90
_SHARE_RATE = 0.3


@dataclass(frozen=True)
class Outlook:
    """One quantity of some series: today's forecast, and how such forecasts did a day ahead."""

    series: Series
    today: Floats  # (series, horizon)
    day_ahead: BacktestPaths  # with a horizon of one day
    last_week: Floats  # like its forecast
    half_width: Floats  # (series, tested origins, horizon), in logarithms

    @property
    def scores(self) -> tuple[Floats, Floats, Floats]:
        """Each series' error, that of the same day last week, and its intervals' coverage."""
        paths = self.day_ahead
        found = paths.error(), paths.error(self.last_week), paths.coverage(self.half_width)
        return found[0][:, 0], found[1][:, 0], found[2][:, 0]


@dataclass(frozen=True)
class SeriesForecast:
    """One quantity of some series, forecast from every origin."""

    series: Series
    paths: Sequence[Floats]  # for each of the context's weather_scenarios
    context: ForecastContext
    is_peak: bool

    @classmethod
    def of(cls, fleet: Fleet, context: ForecastContext, *, peak: bool) -> Self:
        """Forecast a fleet's daily energy, or its daily peak."""
        series = Series.of(fleet, context.origins.days[-1] + 1, peak=peak)
        return cls(series, forecast_paths(series, context), context, peak)

    def of_parts(self, fleet: Fleet) -> Self:
        """Forecast this total's segments. One that is much younger leans on the total."""
        total, origins = self.series, self.context.origins
        if np.array_equal(fleet.homes[:, : total.homes.shape[1]], total.homes):
            return self  # the one part is the whole
        parts = self.of(fleet, self.context, peak=self.is_peak)
        learnt, most = (each.trainable.cumsum(axis=1) for each in (parts.series, total))
        trust = np.minimum(learnt / (0.8 * most).clip(1, _GROWN_DAYS), 1)[:, origins.days, None]
        share = smoothed(fill_from_past(parts.series.values - total.values), _SHARE_RATE)
        offset = (share - total.growth)[:, origins.days, None]
        paths = [
            trust * own + (1 - trust) * parts.series.in_units(np.log1p(whole) + offset, origins)
            for own, whole in zip(parts.paths, self.paths, strict=True)
        ]
        return replace(parts, paths=paths)

    @cached_property
    def observed(self) -> tuple[BacktestPaths, Floats]:
        """The backtest with the weather that came to pass, and its intervals' half widths."""
        return self._backtested(self.paths[0]) if len(self.paths) > 1 else self.as_issued

    @cached_property
    def as_issued(self) -> tuple[BacktestPaths, Floats]:
        """The same, with no more knowledge of the weather than today's forecast has."""
        return self._backtested(self.paths[-1])

    def _backtested(self, forecast: Floats) -> tuple[BacktestPaths, Floats]:
        paths = self.context.backtested(forecast, self.series)
        return paths, paths.half_width(Calibration.of(paths, self.context.near_holiday))

    def outlook(self, *, observed: bool = False) -> Outlook:
        """Return today's forecast with its record as issued, or with the `observed` weather."""
        paths, half_width = self.observed if observed else self.as_issued
        day_ahead = replace(paths, forecast=paths.forecast[..., :1], actual=paths.actual[..., :1])
        simple = last_week(self.series, self.context.origins.day_ahead())
        return Outlook(self.series, paths.forecast[:, -1], day_ahead, simple, half_width)

    def backtest(self, others: Mapping[str, Sequence[Floats]]) -> Backtest:
        """Return the first series' backtest, beside last week, `others` and a linear fit."""
        (observed, widths), (issued, issued_widths) = self.observed, self.as_issued
        methods = {
            "forecast": self.paths,
            "last_week": [last_week(self.series, self.context.origins)],
            **others,
            "linear": linear(self.series, self.context),
        }
        errors = {name: observed.error(paths[0])[0] for name, paths in methods.items()}
        errors_as_issued = {name: observed.error(paths[-1])[0] for name, paths in methods.items()}
        accuracy = errors | {
            "coverage": observed.coverage(widths)[0],
            "error_as_issued": errors_as_issued["forecast"],
            "coverage_as_issued": issued.coverage(issued_widths)[0],
        }
        columns = {name: paths[0] for name, paths in methods.items()}
        days, intervals = self._tested_days({**columns, "as_issued": issued.forecast})
        return Backtest(
            days=days,
            intervals=intervals,
            accuracy=rounded_frame({"days_ahead": np.arange(widths.shape[2]) + 1, **accuracy}),
            errors={name: float(error[0]) for name, error in errors.items()},
            coverage=float(accuracy["coverage"][0]),
            errors_as_issued={name: float(error[0]) for name, error in errors_as_issued.items()},
            coverage_as_issued=float(accuracy["coverage_as_issued"][0]),
        )

    def _tested_days(self, methods: Mapping[str, Floats]) -> list[pl.DataFrame]:
        """Return the tested days' actual values and day-ahead forecasts, then their intervals."""
        (paths, widths), unit = self.observed, "kw" if self.is_peak else "kwh"
        dates = self.context.drivers.dates[self.context.origins.targets[paths.first_tested :, 0]]
        columns = {"actual": paths.actual, **methods}
        days = {f"{name}_{unit}": paths.tested(part)[0, :, 0] for name, part in columns.items()}
        low, high = interval(days[f"forecast_{unit}"], widths[0, :, 0])
        known = ~np.isnan(days[f"actual_{unit}"])
        frames = days, {"low": low, "high": high}
        return [rounded_frame({"date": dates, **each}).filter(known) for each in frames]
