"""Forecasts from every origin: their errors, intervals made from earlier errors, and tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from loadflock.arrays import Floats, ratio
from loadflock.meters.calendar import Dates
from loadflock.planning.fleet import Fleet
from loadflock.planning.forecasts.model import ForecastContext, forecast_paths, last_week, linear
from loadflock.planning.forecasts.results import Backtest
from loadflock.planning.forecasts.series import Series, fill_from_past, smoothed

CALIBRATION_DAYS = 180

# The weight of the newest day-ahead error in the recent ones, and how closely widths follow those.
_ERROR_RATE = 0.1
_FOLLOWING = 0.7
_FEWEST_ERRORS = 3
_NEGLIGIBLE_ERROR = 0.002


@dataclass(frozen=True)
class BacktestPaths:
    """Forecasts from consecutive origins. Arrays are (series, origins, horizon)."""

    forecast: Floats
    actual: Floats  # NaN where unknown
    first_tested: int
    level: float  # of the intervals

    @cached_property
    def half_width(self) -> Floats:
        """Half of each interval's width in logarithms, from the first tested origin on.

        It is a conformal quantile of the errors that were known by then, each in proportion to
        the recent errors of its time. NaN where those are too few.
        """
        errors = np.abs(np.log1p(self.actual) - np.log1p(self.forecast))
        scale = _recent_errors(errors[..., 0])[..., None] ** _FOLLOWING
        errors /= scale
        n_origins = errors.shape[1]
        widths = []
        for ahead in range(1, errors.shape[2] + 1):
            margin = ((0, 0), (CALIBRATION_DAYS + ahead - 1, 0))
            padded = np.pad(errors[..., ahead - 1], margin, constant_values=np.nan)
            windows = sliding_window_view(padded, CALIBRATION_DAYS, axis=1)
            known = np.sort(windows[:, self.first_tested : n_origins], axis=2)  # NaN goes last
            counts = (~np.isnan(known)).sum(axis=2, keepdims=True)
            rank = np.ceil((counts + 1) * self.level - 1e-9).astype(int)
            width = np.take_along_axis(known, np.minimum(rank, CALIBRATION_DAYS) - 1, axis=2)
            widths.append(width[..., 0])
        return np.stack(widths, axis=2) * self.tested(scale)

    def interval(self, around: Floats) -> tuple[Floats, Floats]:
        """Return the low and high ends. `around` broadcasts against `half_width`."""
        centre = np.log1p(around)
        return np.expm1(centre - self.half_width).clip(0), np.expm1(centre + self.half_width)

    def tested(self, values: Floats) -> Floats:
        return values[:, self.first_tested :]

    def error(self, forecast: Floats | None = None) -> Floats:
        """Return absolute error over actual, each summed over the tested days, by horizon."""
        actual = self.tested(self.actual)
        missed = np.abs(self.tested(self.forecast if forecast is None else forecast) - actual)
        return ratio(np.nansum(missed, axis=1), np.nansum(actual, axis=1))

    def coverage(self) -> Floats:
        """Return the share of tested days inside their interval, as (series, horizon)."""
        actual, (low, high) = self.tested(self.actual), self.interval(self.tested(self.forecast))
        inside = (actual >= low - 1e-9) & (actual <= high + 1e-9)
        return ratio(inside.sum(axis=1), (~np.isnan(actual + low)).sum(axis=1))


def _recent_errors(errors: Floats) -> Floats:
    """Return a running mean of the earlier origins' errors; NaN while those are few."""
    recent = np.empty_like(errors)
    mean, seen = np.zeros((2, len(errors)))
    for origin, error in enumerate(errors.T):
        recent[:, origin] = np.where(seen >= _FEWEST_ERRORS, mean + _NEGLIGIBLE_ERROR, np.nan)
        seen += ~np.isnan(error)
        mean += np.nan_to_num(error - mean) / seen.clip(1, 1 / _ERROR_RATE)
    return recent


def clear_winner(actual: Floats, first: Floats, second: Floats) -> int:
    """Return 1 if `first` is closer by more than chance explains, -1 if `second` is, else 0."""
    gain = np.abs(second - actual) - np.abs(first - actual)
    noticeable = abs(gain.sum()) > 0.01 * np.abs(second - actual).sum()
    beyond_chance = abs(gain.mean()) > 2 * gain.std() / np.sqrt(len(gain))
    return int(np.sign(gain.mean())) if noticeable and beyond_chance and len(gain) > 5 else 0


ENERGY_COLUMNS = ("forecast_kwh", "low_kwh", "high_kwh")
PEAK_COLUMNS = ("peak_kw", "peak_low_kw", "peak_high_kw")

_GROWN_DAYS = 90
_SHARE_RATE = 0.3


@dataclass(frozen=True)
class SeriesForecast:
    """One quantity of some series, forecast from every origin."""

    series: Series
    paths: Sequence[Floats]  # for each of the context's weather_scenarios
    context: ForecastContext
    level: float
    is_peak: bool

    @classmethod
    def of(cls, fleet: Fleet, context: ForecastContext, level: float, *, peak: bool) -> Self:
        """Forecast a fleet's daily energy, or its daily peak."""
        series = Series.of(fleet, context.origins.days[-1] + 1, peak=peak)
        return cls(series, forecast_paths(series, context), context, level, peak)

    def of_parts(self, fleet: Fleet) -> Self:
        """Forecast this total's segments or areas. One that is much younger leans on the total."""
        total, origins = self.series, self.context.origins
        if np.array_equal(fleet.homes[:, : total.homes.shape[1]], total.homes):
            return self  # the one part is the whole
        parts = self.of(fleet, self.context, self.level, peak=self.is_peak)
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
    def observed(self) -> BacktestPaths:
        """The backtest with the weather that came to pass."""
        return self._backtested(self.paths[0])

    @cached_property
    def as_issued(self) -> BacktestPaths:
        """The backtest with no more knowledge of the weather than today's forecast has."""
        return self._backtested(self.paths[1]) if len(self.paths) > 1 else self.observed

    def _backtested(self, paths: Floats) -> BacktestPaths:
        origins = self.context.origins
        return BacktestPaths(paths, self.series.outcomes(origins), origins.first_tested, self.level)

    def ahead(self, forecast: Floats | None = None) -> dict[str, Floats]:
        """Return columns of today's forecast, its low and its high, series after series."""
        today = (self.paths[-1] if forecast is None else forecast)[:, -1:]
        names = PEAK_COLUMNS if self.is_peak else ENERGY_COLUMNS
        columns = (today, *self.as_issued.interval(today))
        return {name: part[:, -1].ravel() for name, part in zip(names, columns, strict=True)}

    def backtest(self, dates: Dates, others: Mapping[str, Floats]) -> Backtest:
        """Return the first series' backtest, beside last week, `others` and a linear fit."""
        observed, unit = self.observed, "kw" if self.is_peak else "kwh"
        simple = last_week(self.series, self.context.origins), linear(self.series, self.context)
        methods = {"forecast": self.paths[0], "last_week": simple[0], **others, "linear": simple[1]}
        tested = dates[self.context.origins.targets[observed.first_tested :, 0]]
        columns = {"actual": observed.actual, **methods}
        days = {f"{name}_{unit}": observed.tested(part)[0, :, 0] for name, part in columns.items()}
        low, high = observed.interval(observed.tested(observed.forecast))
        ends = {"low": low[0, :, 0], "high": high[0, :, 0]}
        known = ~np.isnan(days[f"actual_{unit}"])
        errors = {name: observed.error(part)[0] for name, part in methods.items()}
        accuracy = errors | {
            "coverage": observed.coverage()[0],
            "error_as_issued": self.as_issued.error()[0],
            "coverage_as_issued": self.as_issued.coverage()[0],
        }
        return Backtest(
            days=rounded_frame({"date": tested, **days}).filter(known),
            intervals=rounded_frame({"date": tested, **ends}).filter(known),
            accuracy=rounded_frame(
                {"days_ahead": np.arange(len(errors["forecast"])) + 1, **accuracy}
            ),
            errors={name: float(error[0]) for name, error in errors.items()},
            coverage=float(accuracy["coverage"][0]),
        )


def group_table(keys: pl.DataFrame, dates: Dates, runs: list[SeriesForecast]) -> pl.DataFrame:
    """Return a row per group and day ahead. `runs` holds the energy, then any peak."""
    group, energy = np.repeat(np.arange(len(keys)), len(dates)), runs[0]
    columns = {
        "date": np.tile(dates, len(keys)),
        **{name: column for run in runs for name, column in run.ahead().items()},
        "homes": energy.series.homes[group, -1].round().astype(np.int64),
        "backtest_error": energy.observed.error()[group, 0],
        "backtest_coverage": energy.observed.coverage()[group, 0],
    }
    for peak in runs[1:]:
        columns["backtest_peak_error"] = peak.observed.error()[group, 0]
    return keys[group].hstack(rounded_frame(columns))


def rounded_frame(columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Return a frame with nulls for NaN, and without the last bits that sums leave to chance."""
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col(pl.Float64).round(5))
