"""Loads drawn from plain rules by the half hour, as a check on those of `appliances`.

Each function returns one home's kW as (365, 48), given the temperature in that shape.
"""

import numpy as np
from numpy.random import Generator

HOUR = np.arange(48) / 2
_CLEARNESS = np.random.default_rng(3).beta(1.5, 1.5, (365, 1))


def car(_: np.ndarray, rng: Generator, ratings_kw: tuple[float, ...]) -> np.ndarray:
    """One to seven sessions a week around a home's own hour. The power wobbles, and tapers."""
    kw, rating_kw = np.zeros(367 * 48), rng.choice(ratings_kw)
    hour, spread = rng.choice([10, 18, 19, 20, 22, 23, 24, 25]), rng.choice([0, 0.5, 1.5])
    usual_kwh = rng.uniform(6, 25)
    for day in np.flatnonzero(rng.random(365) < rng.uniform(1, 7) / 7):
        first = round(2 * (24 * day + rng.normal(hour, spread)))
        left = np.arange(round(2 * min(usual_kwh * rng.lognormal(0, 0.35) / rating_kw, 9)), 0, -1)
        taper = np.minimum(1, 0.35 + left / 4)
        kw[first : first + len(left)] = rating_kw * taper * rng.normal(1, 0.06, len(left))
    return kw[: 365 * 48].reshape(365, 48)


def cooling_by_degrees(outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.uniform(0.1, 0.35) * (outside_c - rng.uniform(18, 22)).clip(0)


def cooling_on_and_off(outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    is_on = rng.random(outside_c.shape) < (outside_c - rng.uniform(18, 23)) / 8
    return rng.uniform(0.8, 2.5) * is_on * (rng.choice([0, 9, 12, 17]) <= HOUR)


def cooling_bedrooms(outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    is_hot = outside_c.max(axis=1, keepdims=True) > rng.uniform(22, 26)
    return rng.uniform(0.4, 1.2) * is_hot * ((HOUR >= 22) | (HOUR < 6))


def panels(_: np.ndarray, rng: Generator, sizes_kw: tuple[float, float]) -> np.ndarray:
    daylight_h = 12.2 - 4.3 * np.cos(2 * np.pi * (np.arange(365)[:, None] + 10) / 365)
    from_noon = np.abs(HOUR - rng.uniform(10.75, 12.75)) / daylight_h
    sun = np.cos(np.pi * np.minimum(from_noon, 0.5)) ** 1.3 * (daylight_h / 16.5) ** 1.5
    return -0.85 * rng.uniform(*sizes_kw) * sun * _CLEARNESS
