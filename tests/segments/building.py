"""Day tables and feature tables made straight from arrays."""

from functools import partial

import numpy as np
import polars as pl

from loadflock.customers.segment.results import TableSegmentation
from loadflock.language import Verbatim
from loadflock.meters.days import Days, DayTable, EnergyBooks
from loadflock.segments.api import Population, fit_segments
from loadflock.segments.features import Feature, FeatureTable
from loadflock.segments.naming import name_by_contrast
from loadflock.segments.settings import ClusterSettings

HOURS = np.arange(24) + 0.5


def bump(hour, width):
    return np.exp(-0.5 * (((HOURS - hour + 12) % 24 - 12) / width) ** 2)


# Each kind of home: its day, its daily kWh, and how much its days vary.
KINDS = {
    "low": (1 + 0.6 * bump(19, 3) + 0.4 * bump(8, 2), 4, 0.1),
    "day": (0.3 + 2 * bump(13, 3), 10, 0.18),
    "evening": (0.3 + 2.5 * bump(20.5, 1.5), 10, 0.18),
    "night": (0.3 + 3 * bump(2.5, 2), 15, 0.2),
    "large": (1 + 0.5 * bump(16, 4), 40, 0.55),
}


def homes_kwh(counts, n_days=56, seed=0):
    """(homes, days, 24) kWh for `counts` homes of each kind, and each home's kind."""
    rng, kinds = np.random.default_rng(seed), np.repeat(list(counts), list(counts.values()))
    kwh = np.empty((len(kinds), n_days, 24))
    for home, kind in enumerate(kinds):
        day, daily_kwh, spread = KINDS[kind]
        day = day * rng.lognormal(0, 0.1, 24)
        levels = daily_kwh * rng.lognormal(0, 0.12) * rng.lognormal(0, spread, (n_days, 1))
        kwh[home] = levels * day / day.sum() * rng.lognormal(0, 0.1, (n_days, 24))
    return kwh, kinds


def same(value):
    return value


def day_table(
    kwh, start="2024-01-01", *, ids=None, export=None, buckets=1, status=None, customers=None
):
    """From (homes, days, slots) kWh. A day that is all NaN gets no row."""
    n_homes, n_days, slots = kwh.shape
    ids = np.array([f"H{home:07}" for home in range(n_homes)] if ids is None else ids, object)
    dates, order = np.datetime64(start) + np.arange(n_days), np.argsort(ids)
    present, loaders = ~np.isnan(kwh).all(axis=2), []
    for bucket in range(buckets):
        homes = order[bucket::buckets]
        homes = homes[present[homes].any(axis=1)]
        meter, day = np.nonzero(present[homes])
        days = Days(
            ids[homes],
            meter.astype(np.int32),
            dates[day],
            kwh[homes[meter], day],
            None if export is None else export[homes[meter], day],
            np.zeros(len(day), np.uint8),
        )
        loaders.append(partial(same, days))
    status = np.where(present.any(axis=1), "ok", "no_readings") if status is None else status
    meters = pl.DataFrame(
        {
            "id": list(ids),
            "status": list(status),
            "handed_over": False,
            "period_days": 0,
            "interval_minutes": 1440 // slots,
        }
    ).sort("id")
    total = float(np.nansum(kwh))
    books = EnergyBooks(total, total, 0.0, 0.0, 0.0 if export is None else float(export.sum()))
    return DayTable(meters, slots, dates[0], dates[-1], books, (), loaders, customers)


def weather_of(temperature_c, start="2024-01-01"):
    dates = np.datetime64(start) + np.arange(len(temperature_c))
    return pl.DataFrame({"date": dates, "temperature_c": temperature_c})


def feature_table(values, kinds=None, **rest):
    values = np.asarray(values, float)
    kinds = kinds or ["number"] * values.shape[1]
    features = tuple(Feature(f"x{i}", Verbatim(f"x{i}"), kind) for i, kind in enumerate(kinds))
    roster = pl.DataFrame({"id": [f"C{row:07}" for row in range(len(values))], "status": "ok"})
    return FeatureTable(roster, features, values, **rest)


class Plain(Population):
    """Any feature table, with nothing particular to its source."""

    def values_for(self, model):
        return self.table.values

    def name_segments(self, profiles, labels, k):
        return name_by_contrast(profiles, k)

    def origin(self, fitted):
        return {}

    def result(self, labels, **shared):
        nothing = {"columns": (), "screened": (), "agreement": None, "money_share": None}
        outliers = np.zeros(len(shared["segments"]), int)
        return TableSegmentation(**shared, **nothing, outliers=outliers, remarks=())


def segment_table(table, **settings):
    return fit_segments(Plain(table), ClusterSettings(**settings))
