"""Load curves in kW: a day's forecast energy spread by its forecast shape, with intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from loadflock.arrays import Floats, ratio
from loadflock.meters.calendar import Dates
from loadflock.planning.forecasts.backtest import conformal_quantile
from loadflock.planning.forecasts.daily import Outlook
from loadflock.planning.forecasts.results import CurveBacktest, rounded_frame, slot_starts
from loadflock.planning.forecasts.series import WEEK
from loadflock.planning.forecasts.shapes import WARM_UP_DAYS, Shapes, blur

HOURS = 24


@dataclass(frozen=True)
class Margins:
    """How far the curves of the last weeks missed. Loads are over the day's mean forecast."""

    below: Floats  # (series, 1, slots) how far an interval reaches down
    above: Floats
    energy: Floats  # (series, 1, 1) the part of that which is the whole day's error
    peak_slack: Floats  # (series, 1, 1) how far below its top a curve stood at the actual peak

    def around(self, kw: Floats, energy_half_width: Floats) -> tuple[Floats, Floats]:
        """Return the ends of the intervals around (series, days, slots) curves.

        They widen on days whose energy is less sure than it was in those weeks.
        """
        mean_kw = kw.mean(axis=2, keepdims=True)
        more = kw**2 * (energy_half_width[..., None] ** 2 - self.energy**2).clip(0)
        down, up = (np.sqrt((mean_kw * reach) ** 2 + more) for reach in (self.below, self.above))
        return (kw - down).clip(0), kw + up


@dataclass(frozen=True)
class Curves:
    """Some series' curves on the last known days, each forecast the day before, and ahead.

    Arrays are (series, days, slots) in kW.
    """

    forecast: Floats
    actual: Floats  # NaN where unknown
    last_week: Floats
    today: Floats
    energy_half_width: Floats  # (series, tested days) of the days' own intervals
    n_tested: int  # the last days; those before serve only for intervals
    level: float

    @classmethod
    def of(cls, energy: Outlook, shapes: Shapes) -> Self:
        """Spread the forecasts of energy by the forecast shapes."""
        paths, (_, n_days, slots) = energy.day_ahead, shapes.day_ahead.shape
        known, days = energy.series.shape, slice(-n_days - 1, -1)
        had_shape = energy.series.has_shape[:, -n_days - WEEK : -WEEK, None]
        week_before = np.where(
            had_shape, known[:, -n_days - WEEK : -WEEK] * slots, shapes.day_ahead
        )
        return cls(
            forecast=shapes.day_ahead * (paths.forecast[:, days] / HOURS),
            actual=known[:, -n_days:] * (paths.actual[:, days] * slots / HOURS),
            last_week=week_before * (energy.last_week[:, days] / HOURS),
            today=shapes.today * (energy.today[..., None] / HOURS),
            energy_half_width=energy.half_width[:, :-1, 0],
            n_tested=paths.forecast.shape[1] - 1 - paths.first_tested,
            level=paths.level,
        )

    def tested(self, kw: Floats) -> Floats:
        """Return the days of the test period."""
        return kw[:, -self.n_tested :]

    def error(self, kw: Floats) -> Floats:
        """Return each series' absolute error over actual, summed over the tested slots."""
        missed = np.abs(self.tested(kw) - self.tested(self.actual)).sum(axis=2)
        return ratio(np.nansum(missed, axis=1), self._tested_kw)

    @cached_property
    def _tested_kw(self) -> Floats:
        return np.nansum(self.tested(self.actual).sum(axis=2), axis=1)

    def margins(self, days_back: int = 0) -> Margins:
        """Measure the misses that were known `days_back` days before today."""
        end = self.forecast.shape[1] - days_back
        forecast, actual = (
            kw[:, max(0, end - WARM_UP_DAYS) : end] for kw in (self.forecast, self.actual)
        )
        if not end:
            return Margins(*np.full((4, len(forecast), 1, 1), np.nan))
        misses = (actual - forecast) / (forecast.mean(axis=2, keepdims=True) + 1e-9)
        n_known = (~np.isnan(misses[..., :1])).sum(axis=1)
        by_slot = ratio(np.nansum(np.abs(misses), axis=1), n_known) @ blur(misses.shape[2]) + 1e-9
        sizes = (misses / by_slot[:, None]).reshape(len(misses), -1)
        below, above = (conformal_quantile(sign * sizes, (1 + self.level) / 2) for sign in (-1, 1))
        at_peak = np.take_along_axis(forecast, actual.argmax(axis=2, keepdims=True), axis=2)[..., 0]
        slack = 1 - ratio(at_peak, forecast.max(axis=2)) + 0 * actual[..., 0]
        by_day = (
            conformal_quantile(each, self.level) for each in (abs(misses.mean(axis=2)), slack)
        )
        reaches = (side[:, None].clip(0) * by_slot for side in (below, above))
        return Margins(
            *(each[:, None] for each in reaches), *(each[:, None, None] for each in by_day)
        )

    def tested_intervals(self) -> tuple[Floats, Floats]:
        """Return the low and high ends of the tested days' intervals."""
        forecast, half_width = self.tested(self.forecast), self.energy_half_width
        days = [
            self.margins(self.n_tested - day).around(forecast[:, [day]], half_width[:, [day]])
            for day in range(self.n_tested)
        ]
        low, high = np.concatenate(days, axis=2)
        return low, high


def backtest_curve(dates: Dates, observed: Curves, issued: Curves) -> CurveBacktest:
    """Return one series' backtest, with the `observed` weather and as it would have been issued."""
    actual, slots = observed.tested(observed.actual), observed.actual.shape[2]
    (low, high), issued_ends = observed.tested_intervals(), issued.tested_intervals()
    columns = {
        "start": slot_starts(dates[-observed.n_tested :, None], np.arange(slots), slots),
        "actual_kw": actual,
        "forecast_kw": observed.tested(observed.forecast),
        "low_kw": low,
        "high_kw": high,
        "last_week_kw": observed.tested(observed.last_week),
        "as_issued_kw": issued.tested(issued.forecast),
    }
    apart = np.abs(columns["as_issued_kw"].argmax(axis=2) - actual.argmax(axis=2)) * HOURS / slots
    has_peak = actual.max(axis=2) > 0
    methods = {"forecast": observed.forecast, "last_week": observed.last_week}
    return CurveBacktest(
        slots=rounded_frame({n: each.ravel() for n, each in columns.items()}).drop_nulls(
            "actual_kw"
        ),
        errors={name: float(observed.error(kw)[0]) for name, kw in methods.items()},
        coverage=_share_inside(actual, low, high),
        error_as_issued=float(issued.error(issued.forecast)[0]),
        coverage_as_issued=_share_inside(actual, *issued_ends),
        peak_within_hour=float(ratio((has_peak & (apart <= 1)).sum(), has_peak.sum())),
    )


def _share_inside(actual: Floats, low: Floats, high: Floats) -> float:
    inside = (actual >= low - 1e-6) & (actual <= high + 1e-6)
    return float(ratio(inside.sum(), (~np.isnan(actual + low)).sum()))


def peak_slots(kw: Floats, slack: Floats) -> tuple[Floats, ...]:
    """Return each curve's highest slot, and the first and last within `slack` of it; or NaN."""
    top = kw.max(axis=2, keepdims=True)
    is_near = kw >= top * (1 - slack - 1e-9)
    first, last = is_near.argmax(axis=2), kw.shape[2] - 1 - is_near[..., ::-1].argmax(axis=2)
    has_load, is_told = top[..., 0] > 0, is_near.any(axis=2)
    highest = np.where(has_load, kw.argmax(axis=2), np.nan)
    return highest, *(np.where(has_load & is_told, slot, np.nan) for slot in (first, last))
