"""The load of invented homes: habits, weather, cars and heaters. Power is in kW."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

SLOTS_PER_DAY = 48

Power = NDArray[np.float32]  # (homes, days, slots), or broadcastable to it
Bumps = tuple[tuple[float, float, float], ...]  # hour, width in hours, kW

_HOURS = ((np.arange(SLOTS_PER_DAY) + 0.5) * 24 / SLOTS_PER_DAY).astype(np.float32)
_COOLING_ABOVE_C, _HEATING_BELOW_C = 24.0, 12.0


@dataclass(frozen=True)
class Group:
    """A way of living. Each home scatters around these figures."""

    name: str
    share: float
    working_day: Bumps
    rest_day: Bumps
    base_kw: float = 0.07
    climate_per_degree: float = 0.11  # the rise in activity load per degree of heat
    day_to_day: float = 0.13  # the spread of the log of a day's activity
    charges_at_night: bool = False


_OUT_AT_WORK = ((7, 0.8, 0.32), (19.3, 1.3, 0.48), (22, 1.3, 0.30))
_DAY_OFF = ((8.8, 1.2, 0.22), (12.3, 1.6, 0.26), (19, 1.7, 0.42), (22, 1.4, 0.26))
_AT_HOME = ((7.5, 1.1, 0.34), (11.5, 1.5, 0.66), (14.8, 1.9, 0.40), (18, 1.4, 0.62))
_BUSY = ((9.5, 2.0, 0.95), (14.5, 2.4, 1.0), (20, 2.2, 1.45), (1, 2.0, 0.25))

GROUPS = (
    Group("working family", 0.42, _OUT_AT_WORK, _DAY_OFF),
    Group("home all day", 0.30, _AT_HOME, _AT_HOME, base_kw=0.08),
    Group("night charging", 0.17, _OUT_AT_WORK, _DAY_OFF, base_kw=0.09, charges_at_night=True),
    Group("large and erratic", 0.11, _BUSY, _BUSY, 0.2, climate_per_degree=0.15, day_to_day=0.62),
)


def invent_temperature_c(dates: NDArray[np.datetime64], rng: Generator) -> NDArray[np.float64]:
    """Daily means of a city on the lower Yangtze: hot summers, chilly winters, spells of both."""
    day_of_year = (dates - dates.astype("datetime64[Y]")).astype(float)
    seasonal = 17.5 - 12 * np.cos(2 * np.pi * (day_of_year - 20) / 365.25)
    return seasonal + 2.4 * _spells(rng, 1, len(dates), persistence=0.75)[0]


def invent_load_kw(
    group: Group,
    n_homes: int,
    rest_day: NDArray[np.bool_],
    temperature_c: NDArray[np.float64],
    rng: Generator,
) -> tuple[Power, NDArray[np.bool_]]:
    """Return the half-hourly power of `n_homes` homes of one group, and which have a car."""
    n_days = len(rest_day)
    felt_c = np.convolve(np.r_[temperature_c[0], temperature_c], [0.7, 0.3], "valid")
    present = ~_away(n_homes, n_days, rng)
    level = np.exp(group.day_to_day * _spells(rng, n_homes, n_days, persistence=0.5)) * present
    level *= 1 + group.climate_per_degree * _discomfort(felt_c, n_homes, rng)
    habits = _habits(group, n_homes, rng)[:, rest_day.astype(int)]
    # Kettles and ovens make single half hours far spikier than the habit behind them.
    spikes = 0.45 + 0.55 * rng.standard_exponential(habits.shape, dtype=np.float32)
    base = group.base_kw * _scatter(rng, 0.35, n_homes, 1, 1)
    load = (base * (0.8 + 0.2 * spikes)) + habits * spikes * level[..., None].astype(np.float32)
    has_car = np.zeros(n_homes, bool)
    if group.charges_at_night:
        has_car = rng.random(n_homes) < 0.65
        load += _night_load(felt_c, present, has_car[:, None], rng)
    return load * _scatter(rng, 0.2, n_homes, 1, 1), has_car


def _scatter(rng: Generator, spread: float, *shape: int) -> NDArray[np.float32]:
    return np.exp(spread * rng.standard_normal(shape, dtype=np.float32))


def _spells(rng: Generator, n_series: int, n_days: int, persistence: float) -> NDArray[np.float64]:
    """Noise of unit variance in which one day resembles the last."""
    noise = rng.standard_normal((n_days, n_series))
    for day in range(1, n_days):
        noise[day] = persistence * noise[day - 1] + np.sqrt(1 - persistence**2) * noise[day]
    return noise.T


def _away(n_homes: int, n_days: int, rng: Generator) -> NDArray[np.bool_]:
    """About two trips a year, of up to a week."""
    days = np.arange(n_days)
    starts = rng.random((n_homes, n_days)) < 2 / 365
    returns = np.where(starts, days + rng.integers(2, 8, starts.shape), 0)
    return np.maximum.accumulate(returns, axis=1) > days


def _discomfort(felt_c: NDArray[np.float64], n_homes: int, rng: Generator) -> NDArray[np.float64]:
    """Draw the degrees of heat and cold that each home answers with air conditioning."""
    heat, cold = (felt_c - _COOLING_ABOVE_C).clip(0), (_HEATING_BELOW_C - felt_c).clip(0)
    return _scatter(rng, 0.3, n_homes, 1) * heat + 0.4 * _scatter(rng, 0.45, n_homes, 1) * cold


def _habits(group: Group, n_homes: int, rng: Generator) -> Power:
    """Draw each home's own working day and rest day: (homes, 2, slots)."""
    lateness = rng.normal(0, 0.6, (n_homes, 1, 1))
    days = []
    for bumps in (group.working_day, group.rest_day):
        hour, width, power_kw = np.array(bumps).T[..., None]
        apart = (_HOURS - hour - lateness + 12) % 24 - 12
        heights = power_kw * _scatter(rng, 0.35, n_homes, len(bumps), 1)
        days.append(0.02 + (heights * np.exp(-0.5 * (apart / width) ** 2)).sum(axis=1))
    return np.stack(days, axis=1).astype(np.float32)


def _night_load(
    felt_c: NDArray[np.float64],
    present: NDArray[np.bool_],
    has_car: NDArray[np.bool_],
    rng: Generator,
) -> Power:
    """Draw a night timer's load: a car, or a hot-water tank and storage heater."""
    n_homes = len(present)
    car_kwh = 8.5 * _scatter(rng, 0.35, *present.shape) * (rng.random(present.shape) < 0.8)
    heat_kwh = (5 + 0.55 * (16 - felt_c).clip(0)) * _scatter(rng, 0.15, *present.shape)
    power_kw = np.where(has_car, 3.3, 2.0)[..., None]
    duration_h = (np.where(has_car, car_kwh, heat_kwh) * present)[..., None] / power_kw
    since_start_h = (_HOURS - 0.25 - rng.choice([23, 23.5, 0, 0.5, 1, 2], (n_homes, 1, 1))) % 24
    return (power_kw * (2 * (duration_h - since_start_h)).clip(0, 1)).astype(np.float32)


def invent_evening_charging_kw(n_homes: int, n_days: int, rng: Generator) -> Power:
    """Draw cars that are plugged into a 7 kW charger on coming home, twice a week or so."""
    shape = n_homes, n_days, 1
    start_h = rng.normal(19, 1, shape).clip(16, 21)
    duration_h = 1.7 * _scatter(rng, 0.3, *shape) * (rng.random(shape) < 0.3)
    started, ended = ((2 * (_HOURS + 0.25 - h)).clip(0, 1) for h in (start_h, start_h + duration_h))
    return (7 * (started - ended)).astype(np.float32)


def invent_solar_kw(n_homes: int, dates: NDArray[np.datetime64], rng: Generator) -> Power:
    """Draw the output of roofs of about 2 kW under one sky."""
    day_of_year = (dates - dates.astype("datetime64[Y]")).astype(float)[:, None]
    daylight_h = 12 - 2 * np.cos(2 * np.pi * (day_of_year + 10) / 365.25)
    sun = np.cos(np.pi * np.minimum(np.abs(_HOURS - 12) / daylight_h, 0.5))
    clearness = rng.beta(1.6, 1.1, (len(dates), 1)) * daylight_h / 14
    return (1.6 * _scatter(rng, 0.3, n_homes, 1, 1) * sun * clearness).astype(np.float32)
