"""The months ahead for homes of which some are known only by their bills."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import ONE_MONTH, Floats, Indices, Mask, ratio
from loadflock.language import Phrase
from loadflock.language.status import Status
from loadflock.meters.calendar import Dates
from loadflock.meters.days import Days, DayTable, sum_by_group
from loadflock.planning.forecasts.monthly import WHOLE_MONTH, YEAR, month_lengths
from loadflock.planning.forecasts.results import MonthlyForecast, rounded_frame
from loadflock.planning.groups import OUTSIDE, Grouping

_ENOUGH_HOMES = 0.25  # of those in the fullest month, for a month to count
_LATE_MONTHS = 2  # by which a bill may lag the others before its home has left
_ROUNDS = 20


@dataclass(frozen=True)
class HomeMonths:
    """What today's homes used in each month, as if all of them had always been there."""

    months: Dates
    kwh: Floats  # (meters, months); zero for a meter that has left
    in_service: Mask
    estimated_share: float

    @classmethod
    def of(cls, days: DayTable) -> Self:
        """`days` has rows for the bills. A missing month is a home's usual share of the others'."""
        ids, months = days.meters["id"].to_numpy(), np.unique(days.dates.astype("M8[M]"))
        kwh = np.full((len(ids), len(months)), np.nan)
        for own, by_month in days.map(partial(_by_month, months), Phrase("planning.adding_load")):
            kwh[np.searchsorted(ids, own)] = by_month
        homes = (~np.isnan(kwh)).sum(axis=0)
        is_full = homes >= max(_ENOUGH_HOMES * homes.max(), 1)
        kwh = kwh[:, is_full]
        is_known = ~np.isnan(kwh)
        has_left = days.meters["handed_over"] | (days.meters["status"] == Status.CLOSED.value)
        in_service = is_known[:, -1 - _LATE_MONTHS :].any(axis=1) & ~has_left.to_numpy()
        kwh = _filled(np.nan_to_num(kwh), is_known) * in_service[:, None]
        estimated = float(kwh[~is_known].sum() / (kwh.sum() or 1))
        return cls(months[is_full], kwh, in_service, estimated)

    def total(self) -> pl.DataFrame:
        """Return `month` and `kwh`, as `forecast_months` takes them."""
        return rounded_frame({"month": self.months.astype("M8[D]"), "kwh": self.kwh.sum(axis=0)})

    def shared_out(
        self, monthly: MonthlyForecast, segments: Grouping, areas: Grouping | None
    ) -> MonthlyForecast:
        """Give each segment and area its share of the same month a year before."""
        ahead = monthly.ahead.filter(weather="typical")
        by_segment = self._rows(ahead, segments, segments.keys())
        return replace(
            monthly,
            coded_by_segment=by_segment if len(segments.groups) > 1 else None,
            by_area=self._rows(ahead, areas, areas.labels.to_frame()) if areas else None,
        )

    def _rows(self, ahead: pl.DataFrame, grouping: Grouping, keys: pl.DataFrame) -> pl.DataFrame:
        year_before = ahead["month"].to_numpy().astype("M8[M]") - YEAR * ONE_MONTH
        apart = np.abs((year_before[:, None] - self.months).astype(int))
        past = self.kwh[:, apart.argmin(axis=1)]
        inside = self.in_service & (grouping.position != OUTSIDE)
        own = sum_by_group(past, grouping.position, len(keys), inside)
        shares = np.nan_to_num(ratio(own, past.sum(axis=0)))
        group = np.repeat(np.arange(len(keys)), len(ahead))
        columns = {
            "month": np.tile(ahead["month"].to_numpy(), len(keys)),
            "forecast_kwh": (shares * ahead["forecast_kwh"].to_numpy()).ravel(),
            "last_year_kwh": np.where(apart.min(axis=1) == 0, own, np.nan).ravel(),
            "homes": np.bincount(grouping.position[inside], minlength=len(keys))[group],
        }
        return keys[group].hstack(rounded_frame(columns))


def _by_month(months: Dates, days: Days) -> tuple[np.ndarray, Floats]:
    """Return each meter's whole months. A few missing days count at the month's mean."""
    month: Indices = (days.date.astype("M8[M]") - months[0]).astype(np.intp)
    cells, shape = days.meter * len(months) + month, (len(days.ids), len(months))
    kwh, n_days = (
        sum_by_group(each, cells, shape[0] * shape[1], days.usable).reshape(shape)
        for each in (days.daily_kwh, np.ones(len(cells)))
    )
    share = n_days / month_lengths(months)
    return days.ids, np.where(share >= WHOLE_MONTH, ratio(kwh, share), np.nan)


def _filled(kwh: Floats, is_known: Mask) -> Floats:
    """Fill gaps with a size for each home times a factor for each month, fitted in turn."""
    known, factor = is_known.astype(float), np.ones(kwh.shape[1])
    by_home, by_month = kwh.sum(axis=1), kwh.sum(axis=0)
    for _ in range(_ROUNDS):
        size = np.nan_to_num(ratio(by_home, known @ factor))
        factor = np.nan_to_num(ratio(by_month, size @ known))
    return np.where(is_known, kwh, np.outer(size, factor))
