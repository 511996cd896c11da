"""Errors, and intervals made from earlier errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadflock.arrays import Floats

CALIBRATION_DAYS = 180

# The weight of the newest day-ahead error in the recent ones, and how closely widths follow those.
_ERROR_RATE = 0.1
_FOLLOWING = 0.7
_FEWEST_ERRORS = 3
_NEGLIGIBLE_ERROR = 0.002


@dataclass(frozen=True)
class Rolling:
    """Forecasts from consecutive origins. Arrays are (series, origins, horizon)."""

    forecast: Floats
    actual: Floats  # NaN where unknown
    first_tested: int
    level: float  # of the intervals

    @cached_property
    def half_width(self) -> Floats:
        """In logarithms, from the first tested origin on: a conformal quantile of the errors that
        were known by then, each in proportion to the recent errors of its time. NaN where those
        are too few.
        """
        errors = np.abs(np.log1p(self.actual) - np.log1p(self.forecast))
        scale = _recent_errors(errors[..., 0])[..., None] ** _FOLLOWING
        errors /= scale
        n_origins, widths = errors.shape[1], []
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
        """`around` broadcasts against `half_width`."""
        centre = np.log1p(around)
        return np.expm1(centre - self.half_width).clip(0), np.expm1(centre + self.half_width)

    def tested(self, values: Floats) -> Floats:
        return values[:, self.first_tested :]

    def error(self, forecast: Floats | None = None) -> Floats:
        """(series, horizon): absolute error over actual, each summed over the tested days."""
        actual = self.tested(self.actual)
        missed = np.abs(self.tested(self.forecast if forecast is None else forecast) - actual)
        return _share(np.nansum(missed, axis=1), np.nansum(actual, axis=1))

    def coverage(self) -> Floats:
        """(series, horizon): the share of tested days that fell inside their interval."""
        actual, (low, high) = self.tested(self.actual), self.interval(self.tested(self.forecast))
        inside = (actual >= low - 1e-9) & (actual <= high + 1e-9)
        return _share(inside.sum(axis=1), (~np.isnan(actual + low)).sum(axis=1))


def _recent_errors(errors: Floats) -> Floats:
    """(series, origins): a running mean of the earlier origins' errors. NaN while those are few."""
    recent, mean, seen = np.empty_like(errors), *np.zeros((2, len(errors)))
    for origin, error in enumerate(errors.T):
        recent[:, origin] = np.where(seen >= _FEWEST_ERRORS, mean + _NEGLIGIBLE_ERROR, np.nan)
        seen += ~np.isnan(error)
        mean += np.nan_to_num(error - mean) / seen.clip(1, 1 / _ERROR_RATE)
    return recent


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def clear_winner(actual: Floats, first: Floats, second: Floats) -> int:
    """1 if `first` is closer by more than chance would explain, -1 if `second` is, else 0."""
    gain = np.abs(second - actual) - np.abs(first - actual)
    noticeable = abs(gain.sum()) > 0.01 * np.abs(second - actual).sum()
    beyond_chance = abs(gain.mean()) > 2 * gain.std() / np.sqrt(len(gain))
    return int(np.sign(gain.mean())) if noticeable and beyond_chance and len(gain) > 5 else 0
