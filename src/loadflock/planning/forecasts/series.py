"""Daily series as the models see them: logarithms, with changes of fleet taken out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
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

    def day_ahead(self) -> Self:
        """Return the same origins, each for the next day alone."""
        return replace(self, horizon=1)

    def today(self) -> Self:
        """Return the last origin alone."""
        return replace(self, days=self.days[-1:], first_tested=0)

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
    shape: Floats = field(repr=False)  # (series, dates, slots): each slot's share of the day

    @classmethod
    def of(cls, fleet: Fleet, n_dates: int, *, peak: bool = False) -> Self:
        """Take a fleet's daily kWh, or the daily peak in kW."""
        kwh, shape, growth = (part[:, :n_dates] for part in (fleet.kwh, fleet.shape, fleet.growth))
        value = kwh * shape.max(axis=2) * shape.shape[2] / 24 if peak else kwh
        return cls(np.log1p(value) - growth, growth, fleet.homes[:, :n_dates], shape)

    @cached_property
    def has_shape(self) -> Mask:
        """Days that are known, and on which anything was used."""
        return self.values + self.growth > 1e-9

    @cached_property
    def day_parts(self) -> Floats:
        """The log shares of the telling hours, as (series, dates, parts)."""
        slots = self.shape.shape[2]
        windows = np.column_stack([window_weights(hours, slots) for hours in _TELLING_HOURS])
        return np.where(self.has_shape[..., None], np.log(self.shape @ windows + 0.01), np.nan)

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
    smooth = values.swapaxes(0, 1).copy()
    smooth[1:] *= rate
    for before, day in pairwise(smooth):
        day += (1 - rate) * before
    return smooth.swapaxes(0, 1)
