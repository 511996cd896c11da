"""What moves daily load: the calendar, the season and the weather.

Each term is multiplied by a weight that says how large an effect to expect of it. The ridge penalty
is the same for all, so a light term needs more evidence before it is believed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices
from loadflock.meters.calendar import Calendar, Dates, DayType, month_of_year, weekday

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
        """(*days.shape, terms) to compare with those of recent days. The lingering come first."""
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
    """Air conditioners and heaters add much the same kWh per degree, so log load levels off."""
    return 2 * np.log1p(3 * degrees)


def _in_long_break(rest: np.ndarray, holiday: np.ndarray) -> np.ndarray:
    """Days in an unbroken run of rest days that is long and holds a holiday."""
    run = np.cumsum(~rest)
    length, holidays = np.bincount(run, rest), np.bincount(run, holiday)
    return rest & (length[run] >= _LONG_BREAK_DAYS) & (holidays[run] > 0)


def _at_year_end(dates: Dates) -> np.ndarray:
    """24 December to 1 January, when many take leave on days that no calendar lists."""
    return (month_of_year(dates + 8) == 1) & (month_of_year(dates - 1) == 12)
