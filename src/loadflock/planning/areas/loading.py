"""How heavily some areas were loaded: their peaks, their hours over a limit, and reverse flow."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.meters.calendar import Dates
from loadflock.planning.areas.loads import AreaLoad
from loadflock.planning.forecasts.results import rounded_frame, slot_starts


class AreaStatus(StrEnum):
    """The values of `status`, from the worst down."""

    OVERLOADED = "overloaded"
    HEAVY = "heavy"
    NORMAL = "normal"
    NO_CAPACITY = "no_capacity"
    NO_READINGS = "no_readings"


@dataclass(frozen=True)
class Threshold:
    """A loading that counts once it has been passed for so many hours on end."""

    loading: float
    hours: float


def measure_loading(
    load: AreaLoad, limit_kw: Floats, dates: Dates, heavy: Threshold, overload: Threshold
) -> pl.DataFrame:
    """Return a row for each area. `limit_kw` is its full load, or NaN. Either direction counts."""
    n_areas, _, slots = load.kw.shape
    kw, each = load.kw.reshape(n_areas, -1), np.arange(n_areas)
    has_readings = load.homes.max(axis=1) > 0
    # Rounded, so that equal peaks go by time and not by the last bits of a sum.
    rounded = kw.round(6)
    top, bottom = rounded.argmax(axis=1), rounded.argmin(axis=1)
    peak_kw, reverse_kw = np.where(has_readings, [kw[each, top], -rounded[each, bottom]], np.nan)
    loading, unknown = np.abs(rounded) / limit_kw[:, None], 0 * limit_kw * peak_kw
    longest = [_longest_run(loading > each.loading) * 24 / slots for each in (overload, heavy)]
    passed = [
        (hours > 0) & (hours >= each.hours)
        for hours, each in zip(longest, (overload, heavy), strict=True)
    ]
    metered_kw = load.metered_kw.reshape(n_areas, -1)

    def hours(is_counted: Mask) -> Floats:
        return is_counted.sum(axis=1) * 24 / slots

    def time_of(at: Indices, exists: Mask) -> Dates:
        return slot_starts(dates[at // slots], np.where(exists, at % slots, np.nan), slots)

    causes = [~has_readings, np.isnan(limit_kw), *passed]
    statuses = [
        AreaStatus.NO_READINGS,
        AreaStatus.NO_CAPACITY,
        AreaStatus.OVERLOADED,
        AreaStatus.HEAVY,
    ]
    return rounded_frame(
        {
            "peak_kw": peak_kw,
            "peak_time": time_of(top, has_readings),
            "loading": peak_kw / limit_kw,
            "status": np.select(causes, statuses, AreaStatus.NORMAL),
            "headroom_kw": overload.loading * limit_kw - peak_kw,
            "hours_above_80": hours(loading > 0.8) + unknown,
            "hours_above_100": hours(loading > 1) + unknown,
            "longest_heavy_hours": longest[1] + unknown,
            "longest_overload_hours": longest[0] + unknown,
            "metered_peak_kw": metered_kw.max(axis=1) + 0 * peak_kw,
            "estimated_kw": peak_kw - metered_kw[each, top],
            "load_factor": ratio(
                kw.sum(axis=1) / (load.homes > 0).sum(axis=1).clip(1), slots * peak_kw
            ),
            "reverse_kw": reverse_kw.clip(0) + 0.0,
            "reverse_time": time_of(bottom, reverse_kw > 0),
            "reverse_loading": reverse_kw.clip(0) / limit_kw + 0.0,
            "reverse_hours": hours(rounded < 0) + 0 * peak_kw,
        }
    )


def _longest_run(is_over: Mask) -> Indices:
    """Return the length of each row's longest run of True."""
    row, edge = np.nonzero(np.diff(is_over, axis=1, prepend=False, append=False))
    longest = np.zeros(len(is_over), np.intp)
    np.maximum.at(longest, row[::2], edge[1::2] - edge[::2])
    return longest


def peak_days(load: AreaLoad, names: pl.Series, peak_time: pl.Series, dates: Dates) -> pl.DataFrame:
    """Return each area's load through the day of its peak: `area`, `start` and two loads."""
    areas, slots = np.flatnonzero(peak_time.is_not_null()), load.kw.shape[2]
    day = np.searchsorted(dates, peak_time.drop_nulls().dt.date().to_numpy())
    columns = {
        "start": slot_starts(dates[day, None], np.arange(slots), slots),
        "load_kw": load.kw[areas, day],
        "metered_kw": load.metered_kw[areas, day],
    }
    frame = rounded_frame({name: each.ravel() for name, each in columns.items()})
    return frame.insert_column(0, names.gather(np.repeat(areas, slots)))


def by_month(load: AreaLoad, names: pl.Series, limit_kw: Floats, dates: Dates) -> pl.DataFrame:
    """Return each area's `peak_kw` and `loading` in each month that it has readings of."""
    months, firsts = np.unique(dates.astype("M8[M]"), return_index=True)
    peak_kw = np.maximum.reduceat(load.kw.max(axis=2), firsts, axis=1)
    columns = {
        "month": np.tile(months.astype("M8[D]"), len(names)),
        "peak_kw": peak_kw.ravel(),
        "loading": (peak_kw / limit_kw[:, None]).ravel(),
    }
    frame = rounded_frame(columns).insert_column(
        0, names.gather(np.arange(len(names)).repeat(len(months)))
    )
    return frame.filter(np.logical_or.reduceat(load.metered_kw.any(axis=2), firsts, axis=1).ravel())
