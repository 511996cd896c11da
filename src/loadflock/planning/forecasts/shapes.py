"""How a day's load will be spread over its slots. A shape is a curve whose mean is 1.

The total's shape comes from one ridge regression for all slots, of how far its logarithm will lie
from the usual. Its terms are what like days did at that time, how yesterday ended, a change of the
clocks, and the calendar and the weather, each times smooth waves over the day.

A segment or an area keeps, slot by slot, its recent proportion to the total's shape.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from loadflock.arrays import Floats, Indices, Mask
from loadflock.meters.calendar import weekday
from loadflock.planning.forecasts.daily import SeriesForecast
from loadflock.planning.forecasts.drivers import Drivers, above
from loadflock.planning.forecasts.model import ForecastContext
from loadflock.planning.forecasts.series import WEEK, Series, fill_from_past

# Day-ahead shapes begin so long before the test period, for its first intervals.
WARM_UP_DAYS = 42

_FLOOR = 0.05  # keeps the logarithm of a slot with no load finite
_HARMONICS = 6
# The weight of the newest day in each mean.
_RATE, _SLOW_RATE, _LIKE_RATE, _WEEKDAY_RATE = 0.15, 0.04, 0.1, 0.15
_BLUR_HOURS = 0.75
_FADING_HOURS = np.array([0.7, 3.0])  # of what is left of yesterday's last hours
_HOLIDAY = WEEK  # a kind of day, beside the weekdays
_MAX_STEP = 2.0
# For a part's means of all days, like days and the same weekday: their rates, and their weights.
_PART_RATES, _PART_WEIGHTS = (0.2, 0.1, 0.15), np.array([0.3, 0.45, 0.25])
_PART_DAYS_LEARNT = 56


@dataclass(frozen=True)
class Shapes:
    """Forecast shapes, as (series, days, slots)."""

    day_ahead: Floats  # for the last known days, each made the day before
    today: Floats  # for the days ahead


@cache
def blur(slots: int) -> Floats:
    """Return the matrix that smooths a curve over neighbouring times, as `curve @ blur`."""
    hours = np.arange(slots) * 24 / slots
    weights = np.exp(-0.5 * ((hours[:, None] - hours) / _BLUR_HOURS) ** 2)
    return np.where(weights > 1e-9, weights / weights.sum(axis=0), 0)


@cache
def _waves(slots: int) -> Floats:
    """Return sines and cosines over a day as (slots, waves), the quicker ones smaller."""
    angle = 2 * np.pi * (np.arange(slots) + 0.5) / slots
    harmonics = range(1, _HARMONICS + 1)
    return np.column_stack([2**0.5 * f(n * angle) / n for n in harmonics for f in (np.sin, np.cos)])


def _normalised(curves: Floats) -> Floats:
    """Scale curves to a mean of 1. One with no load becomes flat."""
    curves = curves.clip(1e-12)
    return curves / curves.mean(axis=-1, keepdims=True)


def _kinds(drivers: Drivers) -> Indices:
    """Return each date's weekday or `_HOLIDAY`. A make-up workday counts as a Wednesday."""
    day = weekday(drivers.dates)
    is_made_up = ~drivers.rest & (np.bincount(day, drivers.rest) > np.bincount(day) / 2)[day]
    return np.where(drivers.holiday, _HOLIDAY, np.where(is_made_up, 2, day))


def _conditions(drivers: Drivers, day: int, temperature_c: Floats) -> Floats:
    """Return what reshapes a day, each weighted by the effect to expect. The first three linger."""
    mean, lowest, highest = temperature_c / 10
    return np.array(
        [
            0.5 * drivers.rest[day],
            above(1.5, mean),
            above(mean, 2.2),
            drivers.before_rest[day],
            0.4 * drivers.holiday[day],
            0.4 * drivers.long_break[day],
            0.4 * drivers.year_end[day],
            0.5 * mean,
            highest - lowest,
            above(1.8, highest),
            above(highest, 2.6),
        ]
    )


class _Memory:
    """The days up to yesterday: log shapes by slot, log daily load, conditions and clocks."""

    def __init__(self, drivers: Drivers, logs: Floats, load: float, now: Floats) -> None:
        self.drivers, self.kinds = drivers, _kinds(drivers)
        self.usual = self.slow = self.latest = logs
        self.usual_load = self.latest_load = load
        self.usual_conditions = self.latest_conditions = now
        self.usual_clock = drivers.clock_hours[0].copy()
        self.surprise = np.zeros(len(logs))
        # How far working and rest days, and then each kind of day, have lain from the usual.
        self.by_rest, self.by_kind = np.zeros((2, len(logs))), np.zeros((_HOLIDAY + 1, len(logs)))
        self.n_by_rest, self.n_by_kind = np.zeros(2), np.zeros(_HOLIDAY + 1)

    def terms(self, day: int, now: Floats) -> Floats:
        """Return (slots, terms) for the next day, whose conditions are `now`."""
        waves = _waves(len(self.usual))
        daily = waves[:, None] * self._daily_terms(day, now)[:, None]
        terms = np.hstack([self._slot_terms(day), daily.reshape(len(waves), -1)])
        return terms - terms.mean(axis=0)

    def _daily_terms(self, day: int, now: Floats) -> Floats:
        level = self.latest_load - self.usual_load
        hours = np.arange(len(self.usual)) * 24 / len(self.usual)
        evening = (self.latest - self.usual)[hours >= min(18, hours[-1])].mean() + level
        weekdays = 0.75 * (np.arange(WEEK) == self.kinds[day])
        season = 0.4 * self.drivers.rhythm[day, -2:]
        lingering = (self.latest_conditions - self.usual_conditions)[:3]
        return np.r_[
            now - self.usual_conditions, lingering, weekdays, season, 3 * level, 7 * evening
        ]

    def _slot_terms(self, day: int) -> Floats:
        slots = len(self.usual)
        like, slow = self.by_rest[int(self.drivers.rest[day])], self.slow - self.usual
        latest, kind = self.latest - self.usual, self.by_kind[self.kinds[day]]
        smooth = np.stack([like, slow, latest, kind, self.surprise]) @ blur(slots)
        ending = latest[-max(1, slots // 12) :] + self.latest_load - self.usual_load
        fading = np.exp(-np.arange(slots)[:, None] * 24 / slots / _FADING_HOURS)
        # Stamps that ignore summer time show the whole routine moving by an hour.
        hour = max(1, slots // 24)
        slope = (np.roll(self.usual, -hour) - np.roll(self.usual, hour)) / 2
        moved = np.outer(self.drivers.clock_hours[day] - self.usual_clock, slope)
        plain = [5 * like, 5 * slow, 2 * self.usual, *20 * moved, 5 * smooth[0], *12 * smooth[3:]]
        by_time = (smooth[:3].T * [6, 6, 2.5])[:, :, None] * _waves(slots)[:, None, :4]
        carried = 30 * ending[-1] * fading, 30 * ending.mean() * fading
        return np.column_stack([*plain, *carried, by_time.reshape(slots, -1)])

    def add(self, day: int, logs: Floats, load: float, now: Floats) -> None:
        """Take in one more day."""
        rest, kind, step = int(self.drivers.rest[day]), self.kinds[day], logs - self.usual
        self.surprise = step - self.by_rest[rest]
        self.n_by_rest[rest] += 1
        self.n_by_kind[kind] += 1
        self.by_rest[rest] += max(_LIKE_RATE, 1 / (self.n_by_rest[rest] + 1)) * self.surprise
        rate = max(_WEEKDAY_RATE, 1 / (self.n_by_kind[kind] + 1))
        self.by_kind[kind] += rate * (self.surprise - self.by_kind[kind])
        self.usual = self.usual + _RATE * step
        self.slow = self.slow + _SLOW_RATE * (logs - self.slow)
        self.usual_load += _RATE * (load - self.usual_load)
        self.usual_conditions = self.usual_conditions + _RATE * (now - self.usual_conditions)
        self.usual_clock += _RATE * (self.drivers.clock_hours[day] - self.usual_clock)
        self.latest, self.latest_load, self.latest_conditions = logs, load, now

    def forecast(self, day: int, now: Floats, weights: Floats) -> Floats:
        """Return the next day's log shape."""
        return self.usual + (self.terms(day, now) @ weights).clip(-_MAX_STEP, _MAX_STEP)


class _Ridge:
    """Ridge regression with a unit penalty, in which each day's slots together weigh 1."""

    def __init__(self, n_terms: int) -> None:
        self._products, self._targets = np.eye(n_terms), np.zeros(n_terms)
        self.weights = np.zeros(n_terms)

    def add(self, terms: Floats, target: Floats) -> None:
        self._products += terms.T @ terms / len(terms)
        self._targets += target @ terms / len(terms)

    def refit(self) -> None:
        self.weights[:] = np.linalg.solve(self._products, self._targets)


def total_shapes(total: SeriesForecast) -> list[Shapes]:
    """Forecast the total's shape for each weather scenario, given the forecast of its energy."""
    with threadpool_limits(1, "blas"):  # the matrices are too small to share out
        memory, ridge, day_ahead = _learn(total.series, total.context)
        today = _days_ahead(memory, ridge.weights, total)
    return [Shapes(_from_logs(tested), _from_logs(today)) for tested in day_ahead.swapaxes(0, 1)]


def _learn(series: Series, context: ForecastContext) -> tuple[_Memory, _Ridge, Floats]:
    """Go through the days in order, forecasting each before learning from it.

    Returns the last memory and ridge, and day-ahead log shapes as (days, scenarios, slots).
    """
    origins, drivers = context.origins, context.drivers
    logs, load = np.log(_filled_shapes(series) + _FLOOR), series.filled[0]
    first = origins.days[max(0, origins.first_tested - WARM_UP_DAYS)] + 1
    now = _conditions(drivers, 0, context.temperature_c[0])
    memory = _Memory(drivers, logs[0], load[0], now)
    ridge, day_ahead = _Ridge(memory.terms(0, now).shape[1]), []
    for day in range(1, len(logs)):
        if day >= first:
            ridge.refit()
            weather = (each[day - 1 - origins.days[0], 0] for each in context.weather_scenarios)
            expected = (_conditions(drivers, day, temperature_c) for temperature_c in weather)
            day_ahead.append([memory.forecast(day, each, ridge.weights) for each in expected])
        now = _conditions(drivers, day, context.temperature_c[day])
        if series.has_shape[0, day] and context.weather_known[day]:
            ridge.add(memory.terms(day, now), logs[day] - memory.usual)
        memory.add(day, logs[day], load[day], now)
    ridge.refit()
    return memory, ridge, np.array(day_ahead)


def _days_ahead(memory: _Memory, weights: Floats, total: SeriesForecast) -> Floats:
    """Return the log shapes of the days ahead, each forecast from the ones before it."""
    context, logs = total.context, []
    loads = np.log1p(total.paths[-1][0, -1]) - total.series.growth[0, -1]
    days = zip(context.origins.targets[-1], context.weather_scenarios[-1][-1], loads, strict=True)
    for day, temperature_c, load in days:
        now = _conditions(context.drivers, day, temperature_c)
        logs.append(memory.forecast(day, now, weights))
        memory.add(day, logs[-1], load, now)
    return np.array(logs)


def _filled_shapes(total: Series) -> Floats:
    """Return the first series' shapes as (dates, slots), earlier ones standing in for gaps."""
    known = np.where(total.has_shape[..., None], _normalised(total.shape), np.nan)
    return fill_from_past(known)[0]


def _from_logs(logs: Floats) -> Floats:
    return _normalised(np.exp(logs) - _FLOOR)[None]


class _Proportions:
    """Running means of some parts' shapes over the total's: of all, like and the same days."""

    def __init__(self, drivers: Drivers, n_parts: int, slots: int) -> None:
        # For each date, the three means that it belongs to. A holiday has no weekday.
        like, kinds = 1 + drivers.rest, _kinds(drivers)
        same = np.where(kinds == _HOLIDAY, like, 3 + kinds)
        self._rows = np.column_stack([np.zeros_like(like), like, same])
        self._means = np.ones((3 + WEEK, n_parts, slots))
        self._counts = np.zeros((3 + WEEK, n_parts, 1))

    def add(self, day: int, proportion: Floats, known: Mask) -> None:
        """Take in one more day, of the parts for which it is `known`."""
        for row, rate in zip(dict.fromkeys(self._rows[day]), _PART_RATES, strict=False):
            self._counts[row] += known
            weight = known / self._counts[row].clip(1, 1 / rate)
            self._means[row] += weight * (proportion - self._means[row])

    def forecast(self, day: int, whole: Floats) -> Floats:
        """Return (parts, slots) shapes for a day on which the total has the shape `whole`."""
        rows = self._rows[day]
        weights = _PART_WEIGHTS * (self._counts[rows, :, 0].T + 1e-9).clip(0, 1)
        weights /= weights.sum(axis=1, keepdims=True)
        proportion = sum(weights[:, n, None] * self._means[row] for n, row in enumerate(rows))
        return _normalised(proportion * (whole + _FLOOR) - _FLOOR)


def part_shapes(parts: Series, total: SeriesForecast, whole: Shapes) -> Shapes:
    """Forecast the shapes of the total's segments or areas, from the total's own."""
    n_parts, n_dates, slots = parts.shape.shape
    first, totals = n_dates - whole.day_ahead.shape[1], _filled_shapes(total.series) + _FLOOR
    known = (parts.has_shape & total.series.has_shape)[..., None]
    proportions = _Proportions(total.context.drivers, n_parts, slots)
    day_ahead = np.empty((n_parts, n_dates - first, slots))
    for day in range(max(0, first - _PART_DAYS_LEARNT), n_dates):
        if day >= first:
            day_ahead[:, day - first] = proportions.forecast(day, whole.day_ahead[0, day - first])
        proportions.add(day, (parts.shape[:, day] * slots + _FLOOR) / totals[day], known[:, day])
    today = [proportions.forecast(day, shape) for day, shape in enumerate(whole.today[0], n_dates)]
    return Shapes(day_ahead, np.stack(today, axis=1))
