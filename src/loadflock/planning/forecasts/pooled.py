"""One model for all areas: how each one's share of the total will lie from its recent share.

An area of a few dozen homes is too noisy to learn the calendar and the weather by itself. It takes
those from the total's forecast, and adds its own recent days, weekdays and response to the weather.
How far to trust each of these is learnt from all areas together, as are the intervals.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask, ratio, sample_rows
from loadflock.planning.forecasts.backtest import CALIBRATION_DAYS, Calibration
from loadflock.planning.forecasts.daily import Outlook, SeriesForecast
from loadflock.planning.forecasts.drivers import above
from loadflock.planning.forecasts.model import last_week
from loadflock.planning.forecasts.series import WEEK, Series, fill_from_past, smoothed

_MOST_LEARNT_FROM, _MOST_CALIBRATED_ON = 100, 25
_MOST_PATHS = 2000
# The weight of the newest day in the usual share, and in the other means of it.
_RATE, _QUICK_RATE, _SLOW_RATE, _WEEKDAY_RATE = 0.1, 0.4, 0.025, 0.12
# What each of `_Shares.terms` counts for before any day is seen, and how firmly.
_PRIOR = np.array([0.0, 0.3, 0.3, 0.0, 0.1, 0.3, 0.6])
_PRIOR_WEIGHT = 20.0
# How large a response to expect to the total's log load, a rest day, and heating and cooling.
_RESPONSE_WEIGHTS = np.array([10.0, 1.0, 1.0, 1.0])
_LEAST_NOISE = 0.01
_MAX_STEP = 2.0


def sample_of(n_areas: int, most: int = _MOST_LEARNT_FROM) -> Indices:
    """Return the areas to learn from: all, or so many that more would add nothing."""
    return np.arange(0, n_areas, -(-n_areas // most))


@dataclass(frozen=True)
class _Shares:
    """What is known of some areas' log shares at the end of each day: (areas, dates, ...)."""

    share: Floats
    known: Mask
    usual: Floats
    noise: Floats  # how far a day has lain from the usual, on average
    recent: Floats  # (..., terms) that do not depend on the day to forecast
    by_weekday: Floats  # how far this weekday has lain from the usual
    response: Floats  # (..., conditions): what each adds to the share
    usual_conditions: Floats  # (dates, conditions)

    @classmethod
    def of(cls, areas: Series, energy: Series, total: SeriesForecast, total_energy: Series) -> Self:
        days, whole = np.arange(areas.values.shape[1]), total.series
        known = ~np.isnan(areas.values - whole.values)
        share = fill_from_past(areas.values - whole.values)
        usual, yesterday = smoothed(share, _RATE), (days - 1).clip(0)
        surprise = known * (share - usual[:, yesterday])
        conditions = _conditions(total, days, whole.filled[0], total.context.temperature_c[days])
        usual_conditions = smoothed(conditions[None], _RATE)[0]
        response = _ridge_so_far(conditions - usual_conditions[yesterday], surprise)
        # A peak is one reading, so the whole of the last days says more of the next peak.
        energy_share = fill_from_past(energy.values - total_energy.values)
        recent = [
            share - usual,
            smoothed(share, _QUICK_RATE) - usual,
            smoothed(share, _SLOW_RATE) - usual,
            np.vecdot(response, conditions - usual_conditions),
            smoothed(energy_share, 0.6) - smoothed(energy_share, _RATE),
        ]
        noise = np.abs(surprise).cumsum(axis=1) / known.cumsum(axis=1).clip(1) + _LEAST_NOISE
        terms = np.stack(recent, axis=2), _by_weekday(surprise), response, usual_conditions
        return cls(share, known, usual, noise, *terms)

    def terms(self, total: SeriesForecast, origins: slice, lead: int) -> tuple[Floats, Floats]:
        """Return (areas, origins, terms) for `lead` + 1 days on, and the level that they move."""
        context = total.context
        days = context.origins.days[origins]
        expected = np.log1p(total.paths[-1][0, origins, lead]) - total.series.growth[0, days]
        temperature_c = context.weather_scenarios[-1][origins, lead]
        conditions = _conditions(total, days + lead + 1, expected, temperature_c)
        response = np.vecdot(self.response[:, days], conditions - self.usual_conditions[days])
        weekday = self.by_weekday[:, days + lead % WEEK + 1 - WEEK]
        return np.dstack([self.recent[:, days], weekday, response]), self.usual[:, days] + expected


def _conditions(total: SeriesForecast, days: Indices, load: Floats, degrees: Floats) -> Floats:
    mean = degrees[:, 0] / 10
    terms = [load, total.context.drivers.rest[days], above(1.5, mean), above(mean, 2.2)]
    return np.column_stack(terms) * _RESPONSE_WEIGHTS


def _ridge_so_far(x: Floats, y: Floats) -> Floats:
    """Regress each row of `y` on `x`, up to each date, as (rows, dates, terms)."""
    inverse = np.linalg.inv((x[:, :, None] * x[:, None]).cumsum(axis=0) + np.eye(x.shape[1]))
    return ((y.T[..., None] * x[:, None]).cumsum(axis=0) @ inverse).swapaxes(0, 1)


def _by_weekday(surprise: Floats) -> Floats:
    effect = _WEEKDAY_RATE * surprise
    for start in range(WEEK, effect.shape[1], WEEK):
        week = effect[:, start : start + WEEK]
        week += (1 - _WEEKDAY_RATE) * effect[:, start - WEEK : start][:, : week.shape[1]]
    return effect


@dataclass(frozen=True)
class AreaModel:
    """What some areas have taught about one quantity of any area."""

    total: SeriesForecast
    total_energy: Series
    weights: Floats  # (origins, horizon, terms), each from the days up to its origin
    calibration: Calibration

    @classmethod
    def learn(
        cls, areas: Series, energy: Series, total: SeriesForecast, total_energy: Series
    ) -> Self:
        """Learn from some areas' series of the `total`'s quantity, and of their `energy`."""
        context, shares = total.context, _Shares.of(areas, energy, total, total_energy)
        weights, logs = [], []
        for lead in range(context.origins.horizon):
            terms, level = shares.terms(total, slice(None), lead)
            weights.append(_weights(shares, terms, context.origins.days, lead))
            logs.append(_moved(level, terms, weights[-1]))
        paths = context.backtested(areas.in_units(np.stack(logs, axis=2), context.origins), areas)
        some = sample_of(len(areas.values), _MOST_CALIBRATED_ON)
        paths = replace(paths, forecast=paths.forecast[some], actual=paths.actual[some])
        calibration = Calibration.of(paths, context.near_holiday, pooled=True)
        return cls(total, total_energy, np.stack(weights, axis=1), calibration)

    def outlook(self, areas: Series, energy: Series) -> Outlook:
        """Forecast some areas from today, and a day ahead from every origin."""
        context, shares = (
            self.total.context,
            _Shares.of(areas, energy, self.total, self.total_energy),
        )
        origins = context.origins

        def logs(among: slice, lead: int) -> Floats:
            terms, level = shares.terms(self.total, among, lead)
            return _moved(level, terms, self.weights[among, lead])

        ahead = np.stack([logs(slice(-1, None), lead) for lead in range(origins.horizon)], axis=2)
        paths = context.backtested(areas.in_units(logs(slice(None), 0)[..., None], origins), areas)
        today, simple = (
            areas.in_units(ahead, origins.today()),
            last_week(areas, origins.day_ahead()),
        )
        return Outlook(areas, today[:, 0], paths, simple, paths.half_width(self.calibration))

    def chance_above(self, outlook: Outlook, limit: Floats) -> Floats:
        """Return each area's chance of passing its `limit` on any day ahead.

        It is the share of past runs of errors, of any area, that would take it there. NaN where the
        history is too short to have any.
        """
        calibration, horizon = self.calibration, outlook.today.shape[1]
        runs = calibration.misses[:, -CALIBRATION_DAYS:].reshape(-1, horizon)
        runs = runs[~np.isnan(runs).any(axis=1)]
        runs = runs[sample_rows(len(runs), _MOST_PATHS)]
        scale = outlook.day_ahead.scale[:, -1:] * calibration.allowance[-1]
        room = (np.log1p(limit)[:, None] - np.log1p(outlook.today)) / scale
        passing = (runs > room[:, None]).any(axis=2).sum(axis=1)
        return np.where(np.isnan(room).any(axis=1), np.nan, ratio(passing, len(runs)))


def _weights(shares: _Shares, terms: Floats, days: Indices, lead: int) -> Floats:
    """Return the weighted ridge of all areas, on the outcomes known at each origin."""
    n_scored = max(len(days) - lead - 1, 0)
    days, terms = days[:n_scored], terms[:, :n_scored]
    missed = shares.share[:, days + lead + 1] - shares.usual[:, days] - terms @ _PRIOR
    is_scored = shares.known[:, days + lead + 1] & (shares.known.cumsum(axis=1)[:, days] >= WEEK)
    # An area counts for less the noisier it is, and so does a day that is far off.
    weight = is_scored / np.maximum(shares.noise[:, days], np.abs(missed) / 3) ** 2
    weighted = (terms * weight[..., None]).transpose(1, 2, 0)
    products = weighted @ np.dstack([terms, missed]).swapaxes(0, 1)
    sums = np.pad(products, ((lead + 1, 0), (0, 0), (0, 0))).cumsum(axis=0)
    penalty = _PRIOR_WEIGHT * np.eye(len(_PRIOR))
    return _PRIOR + np.linalg.solve(sums[..., :-1] + penalty, sums[..., -1:])[..., 0]


def _moved(level: Floats, terms: Floats, weights: Floats) -> Floats:
    return level + np.vecdot(terms, weights[: terms.shape[1]]).clip(-_MAX_STEP, _MAX_STEP)
