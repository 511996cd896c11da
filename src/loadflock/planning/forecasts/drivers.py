"""What moves daily load: the calendar, the season and the weather.

Each term is multiplied by a weight that says how large an effect to expect of it. The ridge penalty
is the same for all, so a light term needs more evidence before it is believed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices
from loadflock.meters.calendar import Calendar, Dates, DayType, month_of_year, weekday
from loadflock.planning.forecasts.series import Origins

_LONG_BREAK_DAYS = 4
_MARGIN_DAYS = 14

# Load lingers after these (rest, holiday, temperature, degree days), so yesterday's count too.
N_LINGERING = 7


@dataclass(frozen=True)
class Drivers:
    """The calendar's terms for each date."""

    rhythm: Floats  # (dates, terms) that repeat, and so need no comparison with recent days
    days_off: Floats  # (dates, terms); the first two linger
    midwinter: Floats  # (dates,) 1 at the turn of the year, -1 half a year on

    @classmethod
    def of(cls, dates: Dates, calendar: Calendar) -> Self:
        wider = np.arange(dates[0] - _MARGIN_DAYS, dates[-1] + _MARGIN_DAYS + 1)
        types = calendar.day_types(wider)
        rest, holiday = types != DayType.WORKING, types == DayType.HOLIDAY
        angle = 2 * np.pi * (wider - wider.astype("datetime64[Y]")).astype(float) / 365.25
        rhythm = [
            *np.eye(7)[weekday(wider)].T,
            np.roll(rest, -1),
            0.5 * (np.roll(holiday, -1) & ~holiday),
            0.3 * np.sin(angle),
            0.3 * np.cos(angle),
        ]
        days_off = [
            2.0 * rest,
            holiday,
            _in_long_break(rest, holiday),
            0.2 * holiday * np.convolve(holiday, np.ones(7), "same"),
            _at_year_end(wider) & ~rest,
        ]
        own = slice(_MARGIN_DAYS, -_MARGIN_DAYS)
        return cls(np.column_stack(rhythm)[own], np.column_stack(days_off)[own], np.cos(angle)[own])

    def conditions(self, days: Indices, temperature_c: Floats) -> Floats:
        """Return (*days.shape, terms) to compare with recent days'. The lingering come first."""
        mean, lowest, highest = np.moveaxis(temperature_c, -1, 0) / 10
        days_off = list(np.moveaxis(self.days_off[days], -1, 0))
        cold_afternoon = _above(1.8, highest)
        terms = [
            *days_off[:2],
            mean,
            1.5 * _above(1.5, mean),  # heating degree days
            1.5 * _above(mean, 2.2),  # cooling degree days
            1.5 * cold_afternoon,
            1.5 * _above(highest, 2.6),
            *days_off[2:],
            _above(0.8, mean),
            _above(mean, 1.8),
            _above(mean, 2.7),
            highest - lowest,  # a wide range means a clear sky, and so less lighting
            cold_afternoon * self.midwinter[days],
            *(_flattening(_above(mean, base)) for base in (2.0, 2.2, 2.4, 2.6)),
            *(_flattening(_above(base, mean)) for base in (1.5, 1.2)),
        ]
        return np.stack(terms, axis=-1)


def _above(value: Floats | float, base: Floats | float) -> Floats:
    return np.maximum(np.subtract(value, base), 0)


def _flattening(degrees: Floats) -> Floats:
    """Level degrees off: heating and cooling add the same kWh per degree, so less log load."""
    return 2 * np.log1p(3 * degrees)


def _in_long_break(rest: np.ndarray, holiday: np.ndarray) -> np.ndarray:
    """Mark days in an unbroken run of rest days that is long and holds a holiday."""
    run = np.cumsum(~rest)
    length, holidays = np.bincount(run, rest), np.bincount(run, holiday)
    return rest & (length[run] >= _LONG_BREAK_DAYS) & (holidays[run] > 0)


def _at_year_end(dates: Dates) -> np.ndarray:
    """Mark 24 December to 1 January, when many take leave on days that no calendar lists."""
    return (month_of_year(dates + 8) == 1) & (month_of_year(dates - 1) == 12)


_MILD_C = 18.0
_RECENT_DAYS = 14
_SEASON_HALF_WIDTH_DAYS = 10
_YEARS_BACK = 30
# How much of an unusual day's warmth is left the day after.
_PERSISTENCE = 0.7


@dataclass(frozen=True)
class Temperatures:
    """The weather of each date. A last axis holds the mean, lowest and highest in Celsius."""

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
        """Return what to expect on `target`, knowing the weather up to `origin`."""
        seasonal = self.seasonal[target]
        normal = np.where(np.isnan(seasonal), self.recent[origin], seasonal)
        left = _PERSISTENCE ** (target - origin)[..., None]
        return normal + (self.latest[origin] - normal) * left

    @property
    def observed(self) -> Floats:
        """Every date's temperatures, typical ones standing in where none is known."""
        days = np.arange(len(self.known))
        return self.typical(np.maximum.accumulate(days * self.known), days)

    def ahead(self, origins: Origins, given: NDArray[np.bool_]) -> Floats:
        """Return (origins, horizon, 3): observed on the `given` days ahead, typical on others."""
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
