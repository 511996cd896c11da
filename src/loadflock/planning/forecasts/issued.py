"""Today's forecast of some groups, made to add up to the total's, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, ratio
from loadflock.meters.calendar import Dates
from loadflock.planning.forecasts.backtest import interval
from loadflock.planning.forecasts.curves import HOURS, Curves, peak_slots
from loadflock.planning.forecasts.daily import Outlook
from loadflock.planning.forecasts.results import (
    CURVE_COLUMNS,
    ENERGY_COLUMNS,
    PEAK_COLUMNS,
    PEAK_TIME_COLUMNS,
    rounded_frame,
    slot_starts,
)

_RAKING_ROUNDS = 20
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Issued:
    """What is forecast for some groups. The first axis of every array is the groups."""

    days: Columns  # (groups, horizon): energy and, from interval data, the peak
    curves: Columns  # (groups, horizon, slots); empty for daily data
    record: Columns  # (groups,): homes, and how their forecasts did a day ahead
    peak_slack: Floats  # (groups, 1, 1), as in `Margins`

    @classmethod
    def of(cls, energy: Outlook, peak: Outlook | None, curves: Curves | None) -> Self:
        """Put intervals around today's forecasts."""
        error, last_week, coverage = energy.scores
        days, homes = _with_interval(ENERGY_COLUMNS, energy), energy.series.homes[:, -1]
        record: Columns = {"homes": homes.round().astype(np.int64), "backtest_error": error}
        record["backtest_coverage"] = coverage
        if peak is None or curves is None:
            return cls(
                days, {}, record | {"last_week_error": last_week}, np.zeros((len(homes), 1, 1))
            )
        peak_error, peak_last_week, _ = peak.scores
        record |= {
            "backtest_peak_error": peak_error,
            "backtest_curve_error": curves.error(curves.forecast),
            "last_week_error": last_week,
            "last_week_peak_error": peak_last_week,
            "last_week_curve_error": curves.error(curves.last_week),
        }
        margins = curves.margins()
        kw = curves.today, *margins.around(curves.today, energy.half_width[:, -1])
        days |= _with_interval(PEAK_COLUMNS, peak)
        return cls(days, dict(zip(CURVE_COLUMNS, kw, strict=True)), record, margins.peak_slack)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several runs of groups end to end."""
        days, curves, record = (
            {name: np.concatenate([each[name] for each in same]) for name in same[0]}
            for same in zip(*((part.days, part.curves, part.record) for part in parts), strict=True)
        )
        return cls(days, curves, record, np.concatenate([part.peak_slack for part in parts]))

    def adding_up_to(self, total: Self) -> Self:
        """Scale the groups so that their energy, and their load in each slot, is the total's."""
        kwh = self.days["forecast_kwh"]
        factor = _factor(total.days["forecast_kwh"], kwh.sum(axis=0))
        days = self.days | {name: self.days[name] * factor for name in ENERGY_COLUMNS}
        if not self.curves:
            return replace(self, days=days)
        kw = self.curves["forecast_kw"].copy()
        for _ in range(_RAKING_ROUNDS):  # iterative proportional fitting
            kw *= _factor(total.curves["forecast_kw"], kw.sum(axis=0))
            kw *= _factor(days["forecast_kwh"], kw.mean(axis=2) * HOURS)[..., None]
        moved = kw - self.curves["forecast_kw"]
        curves = {name: (column + moved).clip(0) for name, column in self.curves.items()}
        return replace(self, days=days, curves=curves)

    def day_table(
        self, dates: Dates, keys: pl.DataFrame | None, **more: np.ndarray
    ) -> pl.DataFrame:
        """Return a row per day ahead for each group that has `keys`, or else for the total."""
        days, times = dict(self.days), {}
        if self.curves:
            kw = self.curves["forecast_kw"]
            # The two come from different models, and no curve may stand above its day's peak.
            lift = (kw.max(axis=2) - days["peak_kw"]).clip(0)
            days |= {name: days[name] + lift for name in PEAK_COLUMNS}
            slots = peak_slots(kw, self.peak_slack)
            starts = (slot_starts(dates, slot, kw.shape[2]) for slot in slots)
            times = dict(zip(PEAK_TIME_COLUMNS, starts, strict=True))
        if keys is not None:
            more = {name: column[:, None] for name, column in self.record.items()}
        return _rows(keys, {"date": dates, **days, **more, **times})

    def curve_table(self, dates: Dates, keys: pl.DataFrame | None) -> pl.DataFrame | None:
        """Return a row per slot ahead, likewise; None for daily data."""
        if not self.curves:
            return None
        slots = self.curves["forecast_kw"].shape[2]
        return _rows(
            keys, {"start": slot_starts(dates[:, None], np.arange(slots), slots), **self.curves}
        )


def _with_interval(names: Sequence[str], outlook: Outlook) -> Columns:
    ends = interval(outlook.today, outlook.half_width[:, -1])
    return dict(zip(names, (outlook.today, *ends), strict=True))


def _factor(wanted: Floats, found: Floats) -> Floats:
    return np.nan_to_num(ratio(wanted, found), nan=1)


def _rows(keys: pl.DataFrame | None, columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """Flatten arrays whose first axis is the groups. Those past the last key are left out."""
    n_groups = 1 if keys is None else keys.height
    arrays = [array[:n_groups] for array in np.broadcast_arrays(*columns.values())]
    frame = rounded_frame({name: each.ravel() for name, each in zip(columns, arrays, strict=True)})
    if keys is None:
        return frame
    return keys[np.repeat(np.arange(n_groups), arrays[0][0].size)].hstack(frame)
