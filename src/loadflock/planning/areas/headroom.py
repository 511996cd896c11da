"""The chance that an area overloads: in the coming days, in extreme weather, and with new loads.

Each chance is that of passing the limit in any one interval.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.errors import TooLittleData
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.traits.climate import COLD_C, HOT_C
from loadflock.meters.workers import on_threads
from loadflock.planning.areas.loads import AreaLoad, AreaLoads
from loadflock.planning.areas.new_loads import Addition
from loadflock.planning.areas.results import Scenarios
from loadflock.planning.fleet import Fleet
from loadflock.planning.forecasts.daily import SeriesForecast
from loadflock.planning.forecasts.history import count_complete_days, count_test_days, make_context
from loadflock.planning.forecasts.pooled import AreaModel, sample_of
from loadflock.planning.forecasts.results import rounded_frame
from loadflock.planning.forecasts.series import Series

# The extreme day is by default so much beyond any in the weather file.
BEYOND_RECORD_C = 2.0
# It must lie within so many degrees of days that have readings.
MAX_REACH_C = 10.0

_ADDITION_COLUMNS = ("without_{}", "more_{}", "more_{}_peak_kw", "more_{}_chance", "room_for_{}")
_TAIL_SHARE, _FEWEST_TAIL_DAYS = 0.25, 14


@dataclass(frozen=True)
class ComingDays:
    """The forecast of any area's peak."""

    model: AreaModel
    dates: Dates  # the days ahead

    @classmethod
    def learn(
        cls,
        loads: AreaLoads,
        total: Fleet,
        dates: Dates,
        weather: pl.DataFrame | None,
        calendar: Calendar,
        horizon: int,
    ) -> Self | None:
        """Forecast the total, and learn from some of the areas. None if the data is too short."""
        n_dates = count_complete_days(total)
        try:
            test_days = count_test_days(n_dates, None)
        except TooLittleData:
            return None
        context = make_context(dates[:n_dates], test_days, horizon, weather, calendar)
        peaks, energy = _series(loads.of(sample_of(loads.curves.n_groups)), n_dates)
        whole = SeriesForecast.of(total, context, peak=True)
        model = AreaModel.learn(peaks, energy, whole, Series.of(total, n_dates))
        return cls(model, context.drivers.dates[n_dates:])

    def peaks(self, load: AreaLoad, limit_kw: Floats) -> tuple[Floats, Floats]:
        """Return each area's highest forecast peak, and its chance of overload."""
        outlook = self.model.outlook(*_series(load, self.model.total_energy.values.shape[1]))
        unknown = np.where(load.is_known.any(axis=1), 0, np.nan)
        chance = self.model.chance_above(outlook, limit_kw)
        return outlook.today.max(axis=1) + unknown, chance + unknown


def _series(load: AreaLoad, n_dates: int) -> tuple[Series, Series]:
    fleet = load.fleet()
    return Series.of(fleet, n_dates, peak=True), Series.of(fleet, n_dates)


@dataclass(frozen=True)
class ExtremeDay:
    """A day of great heat or cold, and the days of the data that come nearest to it."""

    temperature_c: float  # the day's mean
    days: Indices
    short_by_c: Floats  # how far each of those days is from it

    @classmethod
    def of(
        cls, observed_c: Floats, weather: pl.DataFrame | None, sign: int, asked_c: float | None
    ) -> Self | None:
        """Take the heat (`sign` 1) or the cold (-1). None where the readings never came near."""
        if weather is None:
            return None
        known = np.flatnonzero(~np.isnan(observed_c))
        record = np.nanmax(sign * weather["temperature_c"].to_numpy())
        if asked_c is None and record < (HOT_C if sign > 0 else -COLD_C):
            return None
        temperature_c = sign * (record + BEYOND_RECORD_C) if asked_c is None else asked_c
        count = max(_FEWEST_TAIL_DAYS, round(_TAIL_SHARE * len(known)))
        days = known[np.argsort(-sign * observed_c[known], kind="stable")[:count]]
        short_by_c = sign * (temperature_c - observed_c[days])
        if len(days) < count or short_by_c[0] > MAX_REACH_C:
            return None
        return cls(round(float(temperature_c), 1), days, short_by_c)

    def peaks(self, load: AreaLoad, limit_kw: Floats) -> tuple[Floats, Floats]:
        """Return each area's median peak on such a day, and its chance of overload.

        A line through the nearest days' peaks is carried on to it, and so is their scatter.
        """
        known = load.is_known[:, self.days]
        peak_kw = load.kw[:, self.days].max(axis=2).clip(0) * load.growth[:, self.days]
        count = np.where(known.sum(axis=1) >= _FEWEST_TAIL_DAYS / 2, known.sum(axis=1), np.nan)
        mean_c, mean_kw = (
            (known * each).sum(axis=1) / count for each in (self.short_by_c, peak_kw)
        )
        nearer_c = known * (mean_c[:, None] - self.short_by_c)
        slope = (np.vecdot(nearer_c, peak_kw) / (np.vecdot(nearer_c, nearer_c) + 1)).clip(0)
        fitted_kw = (mean_kw[:, None] + slope[:, None] * nearer_c).clip(mean_kw[:, None] / 2)
        draws = (mean_kw + slope * mean_c)[:, None] * peak_kw / (fitted_kw + 1e-9)
        draws = np.sort(np.where(known, draws, np.nan), axis=1)
        median_kw = draws[np.arange(len(draws)), known.sum(axis=1) // 2]
        return median_kw, (draws > limit_kw[:, None]).sum(axis=1) / count + 0 * limit_kw


@dataclass(frozen=True)
class Headroom:
    """The scenarios, by the names in their columns. None marks one that the data cannot give."""

    coming: ComingDays | None
    extremes: dict[str, ExtremeDay | None]
    additions: dict[str, Addition | None]

    @property
    def scenarios(self) -> Scenarios:
        """What they stand for."""
        return Scenarios(
            tuple(self.coming.dates[[0, -1]].tolist()) if self.coming else None,
            {name: day.temperature_c if day else None for name, day in self.extremes.items()},
            {name: more.share if more else None for name, more in self.additions.items()},
        )

    def columns(self, loads: AreaLoads, limit_kw: Floats) -> pl.DataFrame:
        """Return a row for each area, empty under the scenarios that cannot be had."""
        work = partial(self._of_batch, loads, limit_kw)
        frame = pl.concat(on_threads(work, loads.curves.batches()))
        starts = "without", "more", "room_for"
        return frame.cast({f"{start}_{n}": pl.Int64 for n in self.additions for start in starts})

    def _of_batch(self, loads: AreaLoads, limits_kw: Floats, areas: Indices) -> pl.DataFrame:
        load, limit_kw = loads.of(areas), limits_kw[areas]
        nothing = np.full((len(_ADDITION_COLUMNS), len(areas)), np.nan)
        columns: dict[str, Floats] = {}
        for name, scenario in {"coming": self.coming, **self.extremes}.items():
            found = scenario.peaks(load, limit_kw) if scenario else nothing
            columns |= {f"{name}_peak_kw": found[0], f"{name}_chance": found[1]}
        for name, more in self.additions.items():
            names = (each.format(name) for each in _ADDITION_COLUMNS)
            found = more.effects(load, limit_kw, areas) if more else nothing
            columns |= dict(zip(names, found, strict=True))
        return rounded_frame(columns)
