"""The simple methods that a forecast has to beat."""

import numpy as np

from loadflock.arrays import Floats
from loadflock.planning.forecasts.learners import DailyRidge
from loadflock.planning.forecasts.model import Setting
from loadflock.planning.forecasts.series import WEEK, Origins, Series

# Features this large leave the ridge penalty nothing to do, which makes it least squares.
_UNPENALISED = 1000.0


def last_week(series: Series, origins: Origins) -> Floats:
    """The latest known day of the same weekday."""
    weeks_back = np.arange(origins.horizon) // WEEK + 1
    return series.in_units(series.filled[:, origins.targets - WEEK * weeks_back], origins)


def linear(series: Series, setting: Setting) -> Floats:
    """Least squares on the past seven days and the day's mean temperature, refitted daily."""
    origins, first = setting.origins, series.filled[:, :1]
    load, days = np.exp(series.filled - first), np.arange(series.values.shape[1])
    weeks = load[:, (days[:, None] - np.arange(WEEK)).clip(0)]  # the latest day first
    eves = weeks[:, (days - 1).clip(0)]
    # The change since yesterday is fitted, so that a series too young to fit stays where it is.
    predict = DailyRidge()(
        _features(eves, setting.temperature_c[days]),
        load - eves[..., 0],
        series.trainable & setting.weather_known[days],
        origins.days,
    )
    week, paths = weeks[:, origins.days], []
    for temperature_c in np.moveaxis(setting.outlooks[0], 1, 0):
        paths.append((week[..., 0] + predict(_features(week, temperature_c))).clip(1e-9))
        week = np.concatenate([paths[-1][..., None], week[..., :-1]], axis=2)
    return series.in_units(np.log(np.stack(paths, axis=2)) + first[..., None], origins)


def _features(week: Floats, temperature_c: Floats) -> Floats:
    shared = np.column_stack([np.ones(len(temperature_c)), temperature_c[:, 0] / 10])
    shared = np.broadcast_to(shared, (len(week), *shared.shape))
    return _UNPENALISED * np.concatenate([week - 1, shared], axis=2)
