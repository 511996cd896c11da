"""Forecasts from every origin: their errors, and intervals made from earlier errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadflock.arrays import Floats, Mask, ratio

CALIBRATION_DAYS = 180

# The weight of the newest day-ahead error in the recent ones, and how closely widths follow those.
_ERROR_RATE = 0.1
_FOLLOWING = 0.7
_FEWEST_ERRORS = 3
_NEGLIGIBLE_ERROR = 0.002
# Errors around holidays are taken to be so many times the usual, with the weight of so many days.
_HOLIDAY_ERROR, _HOLIDAY_PRIOR_DAYS = 2.0, 5


@dataclass(frozen=True)
class Calibration:
    """How far forecasts have missed, in units of each series' own errors of the time."""

    misses: Floats  # (series, origins, horizon), upwards or downwards, less the allowance
    allowance: Floats  # (origins, horizon): 1, or more around holidays
    quantiles: Floats  # (series or 1, tested origins, horizon) of the size of the earlier misses

    @classmethod
    def of(cls, paths: "BacktestPaths", near_holiday: Mask, *, pooled: bool = False) -> Self:
        """Learn from each series' own errors or, if `pooled`, from those of all together."""
        misses = paths.log_errors / paths.scale[..., None]
        allowance = _holiday_allowance(np.abs(misses), near_holiday)
        misses /= allowance
        quantiles = [
            _conformal(np.abs(misses[..., lead]), lead + 1, paths.first_tested, paths.level, pooled)
            for lead in range(misses.shape[2])
        ]
        return cls(misses, allowance, np.stack(quantiles, axis=2))


def _holiday_allowance(sizes: Floats, near_holiday: Mask) -> Floats:
    """Return how many times larger the errors known at each origin were around holidays."""
    allowance = np.ones(near_holiday.shape)
    by_origin = ratio(np.nansum(sizes, axis=0), (~np.isnan(sizes)).sum(axis=0))
    for lead, (size, is_near) in enumerate(zip(by_origin.T, near_holiday.T, strict=True)):
        kinds = np.stack([is_near, ~is_near]) & ~np.isnan(size)
        sums = np.pad([kinds * np.nan_to_num(size), kinds], ((0, 0), (0, 0), (lead + 1, 0)))
        (near, other), (n_near, n_other) = sums.cumsum(axis=2)[..., : len(size)]
        relative = np.nan_to_num(ratio(near * n_other, other))
        times = (relative + _HOLIDAY_ERROR * _HOLIDAY_PRIOR_DAYS) / (n_near + _HOLIDAY_PRIOR_DAYS)
        allowance[is_near, lead] = times.clip(1)[is_near]
    return allowance


def _conformal(sizes: Floats, days_ahead: int, first: int, level: float, pooled: bool) -> Floats:
    """Return the quantile of the errors known at each origin from `first`; NaN if they are few."""
    margin = ((0, 0), (CALIBRATION_DAYS + days_ahead - 1, 0))
    padded = np.pad(sizes, margin, constant_values=np.nan)
    windows = sliding_window_view(padded, CALIBRATION_DAYS, axis=1)[:, first : sizes.shape[1]]
    if pooled:
        windows = np.hstack(list(windows))[None]
    # Forecasts from neighbouring days that reach far ahead miss together, so they count as fewer.
    return conformal_quantile(windows, level, alike=(days_ahead + 1) / 2)


def conformal_quantile(values: Floats, level: float, alike: float = 1) -> Floats:
    """Return what a new value stays within with chance `level`, along the last axis.

    NaN is passed over, and is the result where too few values are left to tell. So many values
    that are `alike` are worth one that is independent.
    """
    known = np.sort(values, axis=-1)  # NaN goes last
    counts = (~np.isnan(known)).sum(axis=-1, keepdims=True)
    least, wanted = (np.ceil((counts + more) * level - 1e-9).astype(int) for more in (1, alike))
    rank = np.maximum(least, np.minimum(wanted, counts))
    return np.take_along_axis(known, np.minimum(rank, known.shape[-1]) - 1, axis=-1)[..., 0]


@dataclass(frozen=True)
class BacktestPaths:
    """Forecasts from consecutive origins. Arrays are (series, origins, horizon)."""

    forecast: Floats
    actual: Floats  # NaN where unknown
    first_tested: int
    level: float  # of the intervals

    @property
    def log_errors(self) -> Floats:
        """How far the actual lay above the forecast, in logarithms."""
        return np.log1p(self.actual) - np.log1p(self.forecast)

    @cached_property
    def scale(self) -> Floats:
        """The size of the day-ahead errors before each origin, recent ones above all.

        It is (series, origins), and NaN while those are few.
        """
        errors = np.abs(self.log_errors[..., 0])
        recent, usual = (_earlier_mean(errors, n) for n in (1 / _ERROR_RATE, CALIBRATION_DAYS))
        return recent**_FOLLOWING * usual ** (1 - _FOLLOWING)

    def half_width(self, calibration: Calibration) -> Floats:
        """Return half of each interval's width in logarithms, from the first tested origin on."""
        allowance = calibration.allowance[self.first_tested :]
        return self.tested(self.scale)[..., None] * allowance * calibration.quantiles

    def tested(self, values: Floats) -> Floats:
        """Return the origins of the test period, and today."""
        return values[:, self.first_tested :]

    def error(self, forecast: Floats | None = None) -> Floats:
        """Return absolute error over actual, each summed over the tested days, by horizon."""
        actual = self.tested(self.actual)
        missed = np.abs(self.tested(self.forecast if forecast is None else forecast) - actual)
        return ratio(np.nansum(missed, axis=1), np.nansum(actual, axis=1))

    def coverage(self, half_width: Floats) -> Floats:
        """Return the share of tested days inside their interval, as (series, horizon)."""
        errors = self.tested(self.log_errors)
        margin = half_width[..., : errors.shape[2]] + 1e-9 - np.abs(errors)
        return ratio((margin >= 0).sum(axis=1), (~np.isnan(margin)).sum(axis=1))


def interval(around: Floats, half_width: Floats) -> tuple[Floats, Floats]:
    """Return the low and high ends of intervals whose half widths are in logarithms."""
    centre = np.log1p(around)
    return np.expm1(centre - half_width).clip(0), np.expm1(centre + half_width)


def _earlier_mean(errors: Floats, n_days: float) -> Floats:
    """Return a running mean of the earlier origins' errors; NaN while those are few."""
    known = ~np.isnan(errors)
    seen, errors = known.cumsum(axis=1), np.nan_to_num(errors)
    rate, mean = known / seen.clip(1, n_days), np.zeros_like(errors)
    for origin in range(errors.shape[1] - 1):
        last = mean[:, origin]
        mean[:, origin + 1] = last + rate[:, origin] * (errors[:, origin] - last)
    return np.where(seen - known >= _FEWEST_ERRORS, mean + _NEGLIGIBLE_ERROR, np.nan)


def clear_winner(actual: Floats, first: Floats, second: Floats) -> int:
    """Return 1 if `first` is closer by more than chance explains, -1 if `second` is, else 0."""
    gain = np.abs(second - actual) - np.abs(first - actual)
    noticeable = abs(gain.sum()) > 0.01 * np.abs(second - actual).sum()
    beyond_chance = abs(gain.mean()) > 2 * gain.std() / np.sqrt(len(gain))
    return int(np.sign(gain.mean())) if noticeable and beyond_chance and len(gain) > 5 else 0
