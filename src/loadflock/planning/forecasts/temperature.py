"""Temperatures for every day of a forecast: observed, given or typical."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices
from loadflock.meters.calendar import Dates
from loadflock.planning.forecasts.series import Origins

_MILD_C = 18.0
_RECENT_DAYS = 14
_SEASON_HALF_WIDTH_DAYS = 10
_YEARS_BACK = 30
# How much of an unusual day's warmth is left the day after.
_PERSISTENCE = 0.7


@dataclass(frozen=True)
class Temperatures:
    """The last axis of each array holds a day's mean, lowest and highest degrees Celsius."""

    known: NDArray[np.bool_]  # (dates,)
    latest: Floats  # (dates, 3) the last known day so far
    recent: Floats  # (dates, 3) the mean of the last known days so far
    seasonal: Floats  # (dates, 3) the same weeks of earlier years; NaN where there are none

    @classmethod
    def of(cls, weather: pl.DataFrame | None, dates: Dates) -> Self:
        if weather is None:
            mild = np.full((len(dates), 3), _MILD_C)
            return cls(np.ones(len(dates), bool), mild, mild, mild)
        given, degrees = _as_arrays(weather)
        totals = np.vstack([np.zeros(3), degrees.cumsum(axis=0)])
        count = np.searchsorted(given, dates, side="right").clip(1)
        start = (count - _RECENT_DAYS).clip(0)
        recent = (totals[count] - totals[start]) / (count - start)[:, None]
        anniversaries = dates[:, None] - (np.arange(1, _YEARS_BACK + 1) * 365.25).astype(int)
        low = np.searchsorted(given, anniversaries - _SEASON_HALF_WIDTH_DAYS)
        high = np.searchsorted(given, anniversaries + _SEASON_HALF_WIDTH_DAYS, side="right")
        n_days = (high - low).sum(axis=1, keepdims=True)
        enough = np.where(n_days >= _SEASON_HALF_WIDTH_DAYS, n_days, np.nan)
        seasonal = (totals[high] - totals[low]).sum(axis=1) / enough
        return cls(np.isin(dates, given), degrees[count - 1], recent, seasonal)

    def typical(self, origin: Indices, target: Indices) -> Floats:
        """What to expect on `target`, knowing the weather up to `origin`."""
        seasonal = self.seasonal[target]
        normal = np.where(np.isnan(seasonal), self.recent[origin], seasonal)
        return (
            normal + (self.latest[origin] - normal) * _PERSISTENCE ** (target - origin)[..., None]
        )

    @property
    def observed(self) -> Floats:
        """Every date's temperatures, typical ones standing in where none is known."""
        days = np.arange(len(self.known))
        return self.typical(np.maximum.accumulate(days * self.known), days)

    def ahead(self, origins: Origins, given: NDArray[np.bool_]) -> Floats:
        """(origins, horizon, 3): known for the days ahead that are `given`, typical for others."""
        last_given = np.maximum.accumulate(np.arange(1, origins.horizon + 1) * given)
        typical = self.typical(origins.days[:, None] + last_given, origins.targets)
        return np.where(given[:, None], self.observed[origins.targets], typical)


def _as_arrays(weather: pl.DataFrame) -> tuple[Dates, Floats]:
    mean = pl.col("temperature_c")
    absent = {name: mean for name in ("min_c", "max_c") if name not in weather}
    # A day with only a mean keeps the range of the day before.
    extremes = [
        (mean + (pl.col(name) - mean).fill_nan(None).forward_fill().fill_null(0)).alias(name)
        for name in ("min_c", "max_c")
    ]
    weather = weather.with_columns(**absent).filter(mean.is_finite()).sort("date")
    return weather["date"].to_numpy(), weather.select(mean, *extremes).cast(pl.Float64).to_numpy()
