"""Day tables with the columns and flags that planning reads, and load that follows the weather."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tests.segments import building
from tests.segments.building import homes_kwh, same, weather_of


def day_table(kwh, start="2024-01-01", *, flags=None, interval_minutes=None, **more):
    """`flags` is (homes, days), for homes with the default ids."""
    table = building.day_table(kwh, start, **more)
    minutes = pl.Series(np.broadcast_to(interval_minutes or table.interval_minutes, len(kwh)))
    abnormal = 0 if flags is None else pl.Series((flags & 4 > 0).sum(axis=1))
    meters = table.meters.with_columns(interval_minutes=minutes, abnormal_days=abnormal)
    seen = ~np.isnan(kwh).all(axis=2)
    ends = {"first_date": seen.argmax(axis=1), "last_date": -1 - seen[:, ::-1].argmax(axis=1)}
    dates = {name: pl.Series(table.dates[position]) for name, position in ends.items()}
    meters = meters.with_columns(**dates)
    buckets = table.buckets
    if flags is not None:
        buckets = [partial(same, _flagged(load(), flags, table.first_date)) for load in buckets]
    return replace(table, meters=meters, buckets=buckets)


def _flagged(days, flags, first_date):
    homes = np.array([int(name[1:]) for name in days.ids])[days.meter]
    return replace(days, flags=flags[homes, (days.date - first_date).astype(int)].astype(np.uint8))


def town(n_each=15, n_days=150, ahead=0, seed=0):
    """Three kinds of home that use more when it is cold and at weekends, and the weather."""
    rng, day = np.random.default_rng(seed), np.arange(n_days + ahead)
    temperature_c = 8 - 6 * np.cos(day / 58) + rng.normal(0, 3, len(day))
    factor = (1 + 0.04 * np.maximum(15 - temperature_c, 0)) * np.where(day % 7 >= 5, 1.15, 1)
    kwh, _ = homes_kwh(dict.fromkeys(("low", "evening", "night"), n_each), n_days, seed)
    return kwh * factor[:n_days, None], weather_of(temperature_c)


def areas_of(n_homes, n_areas):
    ids = [f"H{home:07}" for home in range(n_homes)]
    return pl.DataFrame({"id": ids, "area": [f"A{home % n_areas}" for home in range(n_homes)]})
