"""What all homes share: the calendar, the weather or a stand-in for it, and the system peak."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask, ratio
from loadflock.meters.calendar import Calendar, Dates, month_means
from loadflock.meters.days import Days, DayTable, Resolution, sum_by_group
from loadflock.meters.features.periods import rebin
from loadflock.meters.features.support import temperatures_on

# A temperate year, which stands in for the weather where none is given.
_MEAN_C, _SEASONAL_C, _DAY_TO_DAY_C = 13.0, 9.0, 3.0
SOLSTICE, _COLDEST_DAY = -10, 20  # days from 1 January, in the north
_DAYS_FOR_SEASONS = 120
# The homes' joint swings show the weather in full once they are this share of their load.
_TELLING_SWING = 0.04
_MIN_HOMES_FOR_SWINGS = 20
_LARGE_HOME_KWH = 60  # a day. A larger one counts as no more, or it would follow its own swings.
_USUAL_DAILY_RANGE_C = 8.0
MONTH_DAYS = 365 / 12
# The share of energy in the valley register of a home with no timers, whatever its hours.
_VALLEY_SHARES, _USUAL_VALLEY_SHARE, _MOST_VALLEY_SHARE = 100, 0.3, 0.42


def peak_resolutions(days: DayTable) -> tuple[Resolution, ...]:
    """Return the kinds of home that the system peak is of: those read as finely as `days`."""
    if days.slots_per_day > 1:
        return ("intervals",)
    return tuple(kind for kind in days.by_resolution if kind != "monthly") or ("monthly",)


@dataclass(frozen=True)
class Totals:
    """Sums over homes for each date. Those of buckets add up."""

    load_kwh: Floats  # (dates, slots) of every meter
    # (dates, 3) of the homes with a complete day: its kWh, their own mean kWh, and their number.
    by_date: Floats
    valley_counts: Floats  # of the homes with a valley register, by its share in hundredths

    @classmethod
    def zero(cls, dates: Dates, slots: int) -> Self:
        """Return the totals of no homes."""
        return cls(
            np.zeros((len(dates), slots)), np.zeros((len(dates), 3)), np.zeros(_VALLEY_SHARES)
        )

    @classmethod
    def of(cls, dates: Dates, days: Days) -> Self:
        """Add up one bucket. Days outside `dates` are ignored."""
        day = (days.date - dates[0]).view(np.int64)
        in_time = (day >= 0) & (day < len(dates))
        picked = in_time & days.usable
        mean_kwh = days.mean_by_meter(days.daily_kwh, picked)
        weight = (_LARGE_HOME_KWH / np.maximum(mean_kwh, _LARGE_HOME_KWH))[days.meter[picked]]
        parts = (days.daily_kwh[picked] * weight, mean_kwh[days.meter[picked]] * weight, None)
        return cls(
            sum_by_group(days.without_repeated_hour(days.known_kwh), day, len(dates), in_time),
            np.column_stack([np.bincount(day[picked], each, len(dates)) for each in parts]),
            _valley_counts(days, picked),
        )

    def within(self, whole: Self, is_in_peak: bool) -> Self:
        """Return these totals in the slots of `whole`. Homes outside its peak add no load."""
        load_kwh = rebin(self.load_kwh, whole.load_kwh.shape[1]) * is_in_peak
        return replace(self, load_kwh=load_kwh)

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.add, vars(self).values(), vars(other).values()))

    @property
    def is_well_read(self) -> Mask:
        """The dates with a complete day for at least half as many homes as the best has."""
        return self.by_date[:, 2] >= self.by_date[:, 2].max() / 2

    @property
    def peak(self) -> tuple[int, int]:
        """The system peak's position among the dates, and its slot."""
        day, slot = np.unravel_index(self.load_kwh.round(6).argmax(), self.load_kwh.shape)
        return int(day), int(slot)

    @property
    def usual_valley_share(self) -> float:
        """A little below the median, since many who choose such a meter have a load for it."""
        counted = self.valley_counts.cumsum()
        if counted[-1] < _MIN_HOMES_FOR_SWINGS:
            return _USUAL_VALLEY_SHARE
        share = (np.searchsorted(counted, 0.4 * counted[-1]) + 0.5) / _VALLEY_SHARES
        return min(float(share), _MOST_VALLEY_SHARE)


def _valley_counts(days: Days, picked: Mask) -> Floats:
    if days.rate_kwh is None:
        return np.zeros(_VALLEY_SHARES)
    valley_kwh = days.rate_periods_kwh[2]
    picked = picked & ~np.isnan(valley_kwh)
    shares = ratio(*(days.sum_by_meter(kwh, picked) for kwh in (valley_kwh, days.daily_kwh)))
    return np.histogram(shares[shares > 0], _VALLEY_SHARES, (0, 1))[0].astype(float)


@dataclass(frozen=True)
class Conditions:
    """All that `find_traits` needs to know beyond one bucket. It is small, and can be pickled."""

    dates: Dates  # consecutive; other days are ignored
    is_rest_day: Mask
    temperature_c: Floats  # daily means; NaN where unknown
    range_c: Floats  # from each day's lowest to its highest
    has_weather: bool  # or else the temperatures are inferred from the season and the homes
    peak_date: np.datetime64
    peak_slot: int
    peak_slots_per_day: int
    usual_valley_share: float
    days_per_reading: float = 1  # more where the days are even shares of bills

    @classmethod
    def of(
        cls, dates: Dates, calendar: Calendar, weather: pl.DataFrame | None, totals: Totals
    ) -> Self:
        """Work out the conditions from the totals of all buckets. `weather` is already read."""
        is_rest_day, (day, slot) = ~calendar.is_working_day(dates), totals.peak
        temperature_c, range_c = temperatures_on(dates, weather), np.full(len(dates), np.nan)
        if weather is None:
            temperature_c = _inferred_c(dates, is_rest_day, calendar.southern, totals)
        elif {"min_c", "max_c"} <= set(weather.columns):
            ranges = weather.with_columns(temperature_c=pl.col("max_c") - pl.col("min_c"))
            range_c = temperatures_on(dates, ranges)
        range_c = np.nan_to_num(range_c, nan=_USUAL_DAILY_RANGE_C)
        climate = temperature_c, range_c, weather is not None
        peak = dates[day], slot, totals.load_kwh.shape[1]
        return cls(dates, is_rest_day, *climate, *peak, totals.usual_valley_share)

    def for_bills(self) -> Self:
        """Return the conditions as monthly bills see them: each day is its month's mean day.

        Its range takes in the month's warm and cold spells, so that degree-days add up as before.
        """
        mean_c = month_means(self.dates, self.temperature_c)
        squares = self.range_c**2 + 8 * (self.temperature_c - mean_c) ** 2  # a sine's variance
        return replace(
            self,
            is_rest_day=np.zeros_like(self.is_rest_day),
            temperature_c=mean_c,
            range_c=np.nan_to_num(np.sqrt(month_means(self.dates, squares))),
            days_per_reading=MONTH_DAYS,
        )

    @property
    def is_billed(self) -> bool:
        """Whether these are the conditions of bills."""
        return self.days_per_reading > 1

    @property
    def spans_seasons(self) -> bool:
        """Whether the period is long enough to tell the season's effect from the weather's."""
        return len(self.dates) > _DAYS_FOR_SEASONS

    @cached_property
    def _hourly_c(self) -> Floats:
        """(12, dates): a sine wave through each day's range."""
        wave = np.cos(np.pi * (np.arange(12) + 0.5) / 12) / 2
        return self.temperature_c + self.range_c * wave[:, None]

    def degrees_above(self, bases_c: Floats) -> Floats:
        """Return (dates, bases) of cooling degree-days, counted by the hour; zero where unknown."""
        return np.fmax(self._hourly_c[..., None] - bases_c, 0).mean(axis=0)

    def degrees_below(self, bases_c: Floats) -> Floats:
        """Return heating degree-days likewise."""
        return np.fmax(bases_c - self._hourly_c[..., None], 0).mean(axis=0)


def yearly_wave(dates: Dates, top_day: int) -> Floats:
    """Return a cosine that is 1 on one day of the year, and -1 six months later."""
    day_of_year = (dates - dates.astype("datetime64[Y]")).astype(float)
    return np.cos(2 * np.pi * (day_of_year - top_day) / 365.25)


def _inferred_c(dates: Dates, is_rest_day: Mask, southern: bool, totals: Totals) -> Floats:
    """Return a usual temperature for each date, made more extreme where homes used more at once."""
    usual_c = _MEAN_C + _SEASONAL_C * yearly_wave(dates, _COLDEST_DAY) * (1 if southern else -1)
    used_kwh, own_mean_kwh, homes = totals.by_date.T
    level = ratio(used_kwh, own_mean_kwh)
    known = totals.is_well_read & (homes >= _MIN_HOMES_FOR_SWINGS) & (level > 0)
    if known.sum() < 14:
        return usual_c
    is_long = len(dates) > _DAYS_FOR_SEASONS
    seasons = [np.fmax(15 - usual_c, 0), np.fmax(usual_c - 18, 0)] if is_long else []
    design = np.column_stack([np.ones(len(dates)), is_rest_day, *seasons])[known]
    logs = np.log(level[known])
    swings = logs - design @ np.linalg.lstsq(design, logs)[0]
    degrees = _DAY_TO_DAY_C * swings / max(swings.std(), _TELLING_SWING)
    if not is_long:  # the swings hold the season's trend too, as far as they tell anything
        trust = min(swings.std() / _TELLING_SWING, 1)
        usual_c += trust * (usual_c.mean() - usual_c)
    usual_c[known] += np.where(usual_c[known] > 17, degrees, -degrees).clip(-12, 12)
    return usual_c.round(6)
