"""What moves daily load: the calendar, the season and the weather.

Each term is multiplied by a weight that says how large an effect to expect of it. The ridge penalty
is the same for all, so a light term needs more evidence before it is believed.
"""

from dataclasses import dataclass
from importlib.resources import files
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import ONE_DAY, Floats, Indices, Mask
from loadflock.meters.calendar import Calendar, Dates, DayType, month_of_year, weekday
from loadflock.meters.reading.assemble.timezones import offsets_in
from loadflock.planning.forecasts.series import Origins

_LONG_BREAK_DAYS = 4
_MARGIN_DAYS = 14
_SUMMER_TIMES = ("Europe/Paris", "America/New_York", "Australia/Sydney")

# Load lingers after these (rest, holiday, temperature, degree days), so yesterday's count too.
N_LINGERING = 7


@dataclass(frozen=True)
class Drivers:
    """The calendar's terms for each date."""

    dates: Dates
    rest: Mask
    before_rest: Mask
    holiday: Mask
    long_break: Mask
    year_end: Mask  # its working days
    near_holiday: Mask  # on or beside any of those three, when forecasts miss by more
    clock_hours: Floats  # (dates, zones) how far the clocks are ahead of UTC
    rhythm: Floats  # (dates, terms) that repeat, and so need no comparison with recent days
    days_off: Floats  # (dates, terms); the first two linger
    midwinter: Floats  # (dates,) 1 at the turn of the year, -1 half a year on

    @classmethod
    def of(cls, dates: Dates, calendar: Calendar) -> Self:
        margin = _MARGIN_DAYS * ONE_DAY
        wider = np.arange(dates[0] - margin, dates[-1] + margin + ONE_DAY)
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
        long_break, year_end = _in_long_break(rest, holiday), _at_year_end(wider) & ~rest
        crowding = 0.2 * holiday * np.convolve(holiday, np.ones(7), "same")
        by_date = {
            "dates": wider,
            "rest": rest,
            "before_rest": np.roll(rest, -1),
            "holiday": holiday,
            "long_break": long_break,
            "year_end": year_end,
            "near_holiday": np.convolve(holiday | long_break | year_end, np.ones(3), "same") > 0,
            "clock_hours": _clock_hours(wider, calendar.country),
            "rhythm": np.column_stack(rhythm),
            "days_off": np.column_stack([2.0 * rest, holiday, long_break, crowding, year_end]),
            "midwinter": np.cos(angle),
        }
        return cls(**{name: part[_MARGIN_DAYS:-_MARGIN_DAYS] for name, part in by_date.items()})

    def conditions(self, days: Indices, temperature_c: Floats) -> Floats:
        """Return (*days.shape, terms) to compare with recent days'. The lingering come first."""
        mean, lowest, highest = np.moveaxis(temperature_c, -1, 0) / 10
        days_off = list(np.moveaxis(self.days_off[days], -1, 0))
        cold_afternoon = above(1.8, highest)
        terms = [
            *days_off[:2],
            mean,
            1.5 * above(1.5, mean),  # heating degree days
            1.5 * above(mean, 2.2),  # cooling degree days
            1.5 * cold_afternoon,
            1.5 * above(highest, 2.6),
            *days_off[2:],
            above(0.8, mean),
            above(mean, 1.8),
            above(mean, 2.7),
            highest - lowest,  # a wide range means a clear sky, and so less lighting
            cold_afternoon * self.midwinter[days],
            *(_flattening(above(mean, base)) for base in (2.0, 2.2, 2.4, 2.6)),
            *(_flattening(above(base, mean)) for base in (1.5, 1.2)),
        ]
        return np.stack(terms, axis=-1)


def above(value: Floats | float, base: Floats | float) -> Floats:
    """Return how far `value` lies above `base`, or zero."""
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
    return (month_of_year(dates + 8 * ONE_DAY) == 1) & (month_of_year(dates - ONE_DAY) == 12)


def _clock_hours(dates: Dates, country: str | None) -> Floats:
    """Return (dates, zones): noon's offset from UTC in a country's first time zone.

    With no country, the zones stand for the common rules of summer time, and the load shows which
    of them it follows, if any.
    """
    table = (files("tzdata.zoneinfo") / "zone.tab").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines())
    own = [row[2] for row in rows if row[0] == (country or "")[:2]]
    noon = dates.astype("M8[s]").astype(np.int64) + 12 * 3600
    return np.column_stack([offsets_in(zone, noon) / 3600 for zone in own[:1] or _SUMMER_TIMES])


_MILD_C = 18.0
_RECENT_DAYS = 14
_SEASON_HALF_WIDTH_DAYS = 10
_YEARS_BACK = 30
# How much of an unusual day's warmth is left the day after.
_PERSISTENCE = 0.7
# A weather forecast is assumed to miss by this share of what typical weather misses by: the first
# figure a day ahead (about 1 C), and the second more with each further day.
_FORECAST_MISS, _FORECAST_MISS_A_DAY = 0.4, 0.06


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
        low = np.searchsorted(given, anniversaries - _SEASON_HALF_WIDTH_DAYS * ONE_DAY)
        high = np.searchsorted(
            given, anniversaries + _SEASON_HALF_WIDTH_DAYS * ONE_DAY, side="right"
        )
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

    def as_issued(self, origins: Origins) -> Floats:
        """Return what each origin would have known, had it the weather forecast that today has.

        Past weather forecasts are not at hand, so each is made to miss as real ones do.
        """
        given = self.known[origins.targets[-1]]
        known, typical = (self.ahead(origins, days) for days in (given, np.zeros_like(given)))
        miss = np.minimum(_FORECAST_MISS + _FORECAST_MISS_A_DAY * np.arange(origins.horizon), 1)
        known[:-1] += (miss[:, None] * (typical - known))[:-1]
        return known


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
