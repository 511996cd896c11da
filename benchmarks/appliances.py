"""Appliances simulated from their physical state every five minutes, to plant in real homes.

Each function returns kW as (homes, steps) for a year.
"""

import numpy as np
from numpy.random import Generator

STEPS_PER_DAY, STEP_HOURS, N_DAYS = 288, 1 / 12, 365
STEPS = STEPS_PER_DAY * N_DAYS
HOUR = np.arange(STEPS) % STEPS_PER_DAY * STEP_HOURS
DAY = np.arange(STEPS) // STEPS_PER_DAY
IS_WEEKEND = (np.arange(N_DAYS) + 1) % 7 >= 5  # 2013 began on a Tuesday


def within(hour: float | np.ndarray, start: np.ndarray, hours: np.ndarray | float) -> np.ndarray:
    return (hour - start) % 24 < hours


def cars(n: int, rng: Generator) -> np.ndarray:
    """A battery that driving empties. It is plugged in below a level, and tapers when near full."""
    rating_kw = rng.choice([2.3, 3.0, 3.6, 3.6, 6.6, 7.2, 7.2, 11.0], n)
    battery_kwh, mean_trip_kwh = rng.choice([12, 24, 40, 60, 75], n), rng.uniform(3, 13, n)
    plug_below, timer = rng.uniform(0.4, 0.95, n), rng.choice([0, 0, 0, 23, 24.5, 26], n)
    home_at, empty_kwh = rng.uniform(16, 20.5, n), np.zeros(n)
    kw = np.zeros((n, STEPS + 2 * STEPS_PER_DAY), np.float32)
    for day in range(N_DAYS):
        trip_kwh = rng.gamma(2.5, mean_trip_kwh / 2.5) * (rng.random(n) < 0.85)
        empty_kwh = np.minimum(empty_kwh + trip_kwh, 0.95 * battery_kwh)
        arrival = home_at + rng.normal(0, 1, n) - IS_WEEKEND[day] * rng.uniform(0, 6, n)
        step = ((day * 24 + np.maximum(arrival, timer)) / STEP_HOURS).astype(int)
        charging = np.flatnonzero(1 - empty_kwh / battery_kwh < plug_below)
        while len(charging := charging[step[charging] < (day * 24 + 32) / STEP_HOURS]):
            taper = np.clip(empty_kwh[charging] / (0.06 * battery_kwh[charging]), 0.25, 1)
            kw[charging, step[charging]] = power = rating_kw[charging] * taper
            empty_kwh[charging] -= power * STEP_HOURS
            step += 1
            charging = charging[empty_kwh[charging] > 0]
    return kw[:, :STEPS]


def _thermostats(
    outside_c: np.ndarray, sign: int, set_c: np.ndarray, allowed: np.ndarray, rng: Generator
) -> np.ndarray:
    """Return the heat, in kW, that keeps a one-room building at `set_c`. `sign` is -1 to cool."""
    n = len(set_c)
    loss_kw_per_c, hours = rng.uniform(0.1, 0.35, n), rng.uniform(6, 25, n)
    gains_c, most_kw = rng.uniform(2, 5, n), loss_kw_per_c * rng.uniform(20, 30, n)
    modulates, inside_c, on = rng.random(n) < 0.5, set_c.copy(), np.zeros(n)
    kw = np.zeros((STEPS, n), np.float32)
    sun = np.clip(np.cos((HOUR - 14) * np.pi / 12), 0, 1) * (sign < 0)
    for step in range(STEPS):
        lack_c = sign * (set_c - inside_c)
        on = np.where(np.abs(lack_c) > 0.4, lack_c > 0, on)
        kw[step] = most_kw * np.where(modulates, np.clip(lack_c, 0, 1), on) * allowed[:, step]
        target_c = outside_c[step] + gains_c + 3 * sun[step] + sign * kw[step] / loss_kw_per_c
        inside_c += (target_c - inside_c) * STEP_HOURS / hours
    return kw.T


def _in_use(n: int, spans: list[tuple[int, int]], least: float, rng: Generator) -> np.ndarray:
    start, hours = np.array(spans)[rng.integers(len(spans), size=n)].T[..., None]
    return (
        within(HOUR, start, hours)
        & (rng.random((n, N_DAYS)) < rng.uniform(least, 1, (n, 1)))[:, DAY]
    )


def air_conditioners(n: int, outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    allowed = _in_use(n, [(0, 24), (9, 14), (13, 11), (17, 8), (19, 12)], 0.7, rng)
    heat_kw = _thermostats(outside_c, -1, rng.uniform(21, 24, n), allowed, rng)
    return heat_kw / np.clip(4.6 - 0.07 * outside_c, 2, 4).astype(np.float32)


def heaters(n: int, outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    """Half are heat pumps, whose efficiency falls with the cold."""
    allowed = _in_use(n, [(0, 24), (0, 24), (5, 18)], 0.95, rng)
    heat_kw = _thermostats(outside_c, 1, rng.uniform(17, 21, n), allowed, rng)
    efficiency = np.where(rng.random((n, 1)) < 0.5, 2.6 + 0.07 * outside_c, 1.4)
    return (heat_kw / efficiency).astype(np.float32)


def night_stores(n: int, outside_c: np.ndarray, rng: Generator) -> np.ndarray:
    """A tank that each day's draw empties, and in half of the homes two storage heaters too."""
    rating_kw = np.c_[rng.choice([2.0, 2.7, 3.0, 4.5], n), rng.uniform(1.7, 3.4, (n, 2))]
    litres_kwh, has_heaters = rng.uniform(3, 9, n), rng.random((n, 1)) < 0.5
    cold = np.clip(14 - outside_c.reshape(N_DAYS, -1).mean(axis=1), 0, 14) / 14
    start = rng.choice([22, 23, 23.5, 24, 24.5, 25.5], (n, 1))
    kw = np.zeros((n, STEPS), np.float32)
    since_start = (HOUR - start) % 24
    night = np.minimum(DAY + (HOUR >= 12), N_DAYS - 1)
    draws = 1 + rng.gamma(8, litres_kwh[:, None] / 8, (n, N_DAYS)) * (1 + 0.2 * cold)
    heater_hours = (7 * cold * rng.uniform(0.6, 1.1, (2, n, 1)) * has_heaters).clip(0, 7)
    for rating, hours in zip(rating_kw.T, [draws / rating_kw[:, :1], *heater_hours], strict=True):
        kw += rating[:, None] * (since_start < np.minimum(hours, 7)[:, night])
    return kw


def panels(n: int, rng: Generator) -> np.ndarray:
    """Roofs facing east to west at 51.5° N, under cloud that comes and goes within the day."""
    declination = np.radians(-23.44) * np.cos(2 * np.pi * (DAY + 10) / 365)
    angle, latitude = np.radians(15 * (HOUR - 12)), np.radians(51.5)
    up = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
        angle
    )
    south = np.sin(latitude) * np.cos(declination) * np.cos(angle) - np.cos(latitude) * np.sin(
        declination
    )
    west = np.cos(declination) * np.sin(angle)
    beam = 1.35 * 0.7 ** (1 / np.maximum(up, 0.01)) ** 0.678 * (up > 0)
    sunny_share = rng.beta(0.8, 1.4, N_DAYS)
    is_clear = np.repeat(rng.random(STEPS // 8), 8) < sunny_share[DAY]
    tilt, facing = np.radians(rng.uniform([[[15]], [[-80]]], [[[45]], [[80]]], (2, n, 1)))
    towards = np.cos(tilt) * up + np.sin(tilt) * (np.cos(facing) * south + np.sin(facing) * west)
    light = beam * (is_clear * towards.clip(0) + np.where(is_clear, 0.12, 0.3) * up.clip(0))
    return -(0.85 * rng.uniform(1.2, 5, (n, 1)) * light).astype(np.float32)
