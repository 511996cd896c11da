"""Rolling forecasts of a fleet, and the tables made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.meters.calendar import Dates
from loadflock.planning.fleet import Fleet
from loadflock.planning.forecasts.model import Setting, forecast_paths
from loadflock.planning.forecasts.results import Backtest
from loadflock.planning.forecasts.scoring import Rolling
from loadflock.planning.forecasts.series import Series, fill_from_past, smoothed

ENERGY_COLUMNS = ("forecast_kwh", "low_kwh", "high_kwh")
PEAK_COLUMNS = ("peak_kw", "peak_low_kw", "peak_high_kw")

_GROWN_DAYS = 90
_SHARE_RATE = 0.3


@dataclass(frozen=True)
class Run:
    """One quantity of some series, forecast from every origin."""

    series: Series
    paths: Sequence[Floats]  # for each of the setting's outlooks
    setting: Setting
    level: float

    @cached_property
    def observed(self) -> Rolling:
        """With the weather that came to pass."""
        return self._rolling(self.paths[0])

    @cached_property
    def as_issued(self) -> Rolling:
        """With no more knowledge of the weather than today's forecast has."""
        return self._rolling(self.paths[1]) if len(self.paths) > 1 else self.observed

    def _rolling(self, paths: Floats) -> Rolling:
        origins = self.setting.origins
        return Rolling(paths, self.series.outcomes(origins), origins.first_tested, self.level)

    def ahead(self, names: Sequence[str], forecast: Floats | None = None) -> dict[str, Floats]:
        """Columns of today's forecast, its low and its high, series after series."""
        today = (self.paths[-1] if forecast is None else forecast)[:, -1:]
        columns = (today, *self.as_issued.interval(today))
        return {name: part[:, -1].ravel() for name, part in zip(names, columns, strict=True)}

    def backtest(self, dates: Dates, unit: str, baselines: Mapping[str, Floats]) -> Backtest:
        """Of the first series."""
        rolling, methods = self.observed, {"forecast": self.paths[0], **baselines}
        tested = dates[self.setting.origins.targets[rolling.first_tested :, 0]]
        columns = {"actual": rolling.actual, **methods}
        days = {f"{name}_{unit}": rolling.tested(part)[0, :, 0] for name, part in columns.items()}
        low, high = (edge[0, :, 0] for edge in rolling.interval(rolling.tested(rolling.forecast)))
        known = ~np.isnan(days[f"actual_{unit}"])
        errors = {name: rolling.error(part)[0] for name, part in methods.items()}
        accuracy = errors | {
            "coverage": rolling.coverage()[0],
            "error_as_issued": self.as_issued.error()[0],
            "coverage_as_issued": self.as_issued.coverage()[0],
        }
        return Backtest(
            days=tidy({"date": tested, **days}).filter(known),
            intervals=tidy({"date": tested, "low": low, "high": high}).filter(known),
            accuracy=tidy({"days_ahead": np.arange(len(errors["forecast"])) + 1, **accuracy}),
            errors={name: float(error[0]) for name, error in errors.items()},
            coverage=float(accuracy["coverage"][0]),
        )


def run_total(fleet: Fleet, setting: Setting, level: float, *, peak: bool = False) -> Run:
    series = Series.of(fleet, setting.origins.days[-1] + 1, peak=peak)
    return Run(series, forecast_paths(series, setting), setting, level)


def run_parts(fleet: Fleet, total: Run, *, peak: bool = False) -> Run:
    """Segments or areas. One that is much younger than the total leans on the total's forecast."""
    origins = total.setting.origins
    series = Series.of(fleet, origins.days[-1] + 1, peak=peak)
    learnt, most = (each.trainable.cumsum(axis=1) for each in (series, total.series))
    enough = (0.8 * most).clip(1, _GROWN_DAYS)
    trust = np.minimum(learnt / enough, 1)[:, origins.days, None]
    share = smoothed(fill_from_past(series.values - total.series.values), _SHARE_RATE)
    offset = (share - total.series.growth)[:, origins.days, None]
    paths = [
        trust * own + (1 - trust) * series.in_units(np.log1p(whole) + offset, origins)
        for own, whole in zip(forecast_paths(series, total.setting), total.paths, strict=True)
    ]
    return Run(series, paths, total.setting, total.level)


def group_table(keys: pl.DataFrame, dates: Dates, energy: Run, peak: Run | None) -> pl.DataFrame:
    """A row per group and day ahead. `keys` names the groups."""
    group = np.repeat(np.arange(len(keys)), len(dates))
    columns = {
        "date": np.tile(dates, len(keys)),
        **energy.ahead(ENERGY_COLUMNS),
        **(peak.ahead(PEAK_COLUMNS) if peak else {}),
        "homes": energy.series.homes[group, -1].round().astype(np.int64),
        "backtest_error": energy.observed.error()[group, 0],
        "backtest_coverage": energy.observed.coverage()[group, 0],
    }
    if peak:
        columns["backtest_peak_error"] = peak.observed.error()[group, 0]
    return keys[group].hstack(tidy(columns))


def tidy(columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """A frame with nulls for NaN, and without the last bits that sums leave to chance."""
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col(pl.Float64).round(5))
