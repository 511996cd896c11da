"""Daily series as the models see them: logarithms, with changes of fleet taken out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices
from loadflock.meters.calendar import window_weights
from loadflock.planning.fleet import Fleet

WEEK = 7

# How a day ended, and its night, say more of tomorrow than its middle, which follows the cloud.
_TELLING_HOURS = ("18:00-24:00", "22:00-24:00", "00:00-06:00")


@dataclass(frozen=True)
class Origins:
    """The last known day of each forecast, as positions among the dates. The last is today."""

    days: Indices  # consecutive
    horizon: int
    first_tested: int  # position in `days`; earlier origins only calibrate the intervals

    @property
    def targets(self) -> Indices:
        """The days that are forecast, as (origins, horizon)."""
        return self.days[:, None] + np.arange(1, self.horizon + 1)


@dataclass(frozen=True)
class Series:
    """Some daily series. Arrays are (series, dates)."""

    values: Floats  # log(1 + value) - growth; NaN where unknown
    growth: Floats
    homes: Floats
    day_parts: Floats  # (series, dates, parts): log shares of the telling hours

    @classmethod
    def of(cls, fleet: Fleet, n_dates: int, *, peak: bool = False) -> Self:
        """Take a fleet's daily kWh, or the daily peak in kW."""
        kwh, shape, growth = (part[:, :n_dates] for part in (fleet.kwh, fleet.shape, fleet.growth))
        slots = shape.shape[2]
        value = kwh * shape.max(axis=2) * slots / 24 if peak else kwh
        windows = np.column_stack([window_weights(hours, slots) for hours in _TELLING_HOURS])
        parts = np.where(kwh[..., None] > 0, np.log(shape @ windows + 0.01), np.nan)
        return cls(np.log1p(value) - growth, growth, fleet.homes[:, :n_dates], parts)

    @cached_property
    def filled(self) -> Floats:
        return fill_from_past(self.values)

    @cached_property
    def trainable(self) -> np.ndarray:
        """Days that are known, and have a week of history behind them."""
        known = ~np.isnan(self.values)
        return known & (np.arange(known.shape[1]) >= known.argmax(axis=1)[:, None] + WEEK)

    def in_units(self, paths: Floats, origins: Origins) -> Floats:
        """Return `paths` in kWh or kW, for the meters in service at each origin."""
        values = np.expm1(paths + self.growth[:, origins.days, None]).clip(0)
        return np.where(self.homes[:, origins.days, None] > 0, values, 0)

    def outcomes(self, origins: Origins) -> Floats:
        """Return what came to pass for the meters in service at each origin; NaN if unknown."""
        values = np.pad(self.values, ((0, 0), (0, origins.horizon)), constant_values=np.nan)
        outcomes = self.in_units(values[:, origins.targets], origins)
        return np.where(self.homes[:, origins.days, None] > 0, outcomes, np.nan)


def fill_from_past(values: Floats) -> Floats:
    """Fill gaps along axis 1 with the value of a week before, and the start with the first."""
    missing = np.isnan(values)
    first = np.take_along_axis(values, (~missing).argmax(axis=1, keepdims=True), axis=1)
    filled = np.where(missing.cumprod(axis=1) > 0, np.nan_to_num(first), values)
    for day in np.unique(np.nonzero(np.isnan(filled))[1]):
        earlier = filled[:, day - WEEK if day >= WEEK else day - 1]
        filled[:, day] = np.where(np.isnan(filled[:, day]), earlier, filled[:, day])
    return filled


def smoothed(values: Floats, rate: float) -> Floats:
    """Return the exponentially weighted mean along axis 1. scipy.signal is slow to import."""
    smooth = values.copy()
    for day in range(1, values.shape[1]):
        smooth[:, day] += (1 - rate) * (smooth[:, day - 1] - smooth[:, day])
    return smooth
