"""Every feature, as a function from periods to one number each. NaN means it cannot be told."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from loadflock.arrays import Floats, Kind, ratio
from loadflock.meters.calendar import SEASONS, DayType
from loadflock.meters.days import Resolution
from loadflock.meters.features.periods import Periods, rebin

Measure = Callable[[Periods], Floats]
Need = Literal["intervals", "rates", "weather", "export", "country", "tier_3"]

MAX_DAYS_MISSING_FROM_MONTH = 2
MIN_SEASON_DAYS = 14
MIN_WEATHER_DAYS = 5
MIN_DEGREE_SQUARES = 4.0  # summed over the days: with less, the slope is all noise
DAY_PARTS = {
    "morning": "06:00-10:00",
    "day": "10:00-17:00",
    "evening": "17:00-23:00",
    "night": "23:00-06:00",
}


@dataclass(frozen=True)
class Definition:
    """How a feature is measured, and what data it takes."""

    measure: Measure
    kind: Kind
    needs: Need | None
    span: str  # names the phrase that says which days it takes
    by_day: bool = False  # bills cannot give it

    def suits(self, resolution: Resolution) -> bool:
        """Tell whether readings of this kind can give the feature at all."""
        if self.needs == "intervals":
            return resolution == "intervals"
        return not (self.by_day and resolution == "monthly")


CATALOGUE: dict[str, Definition] = {}


def _feature(
    kind: Kind, needs: Need | None = None, span: str = "use", *, by_day: bool = False
) -> Callable[[Measure], Measure]:
    def register(measure: Measure) -> Measure:
        CATALOGUE[measure.__name__] = Definition(measure, kind, needs, span, by_day)
        return measure

    return register


@_feature("amount")
def mean_daily_kwh(homes: Periods) -> Floats:
    """Mean import on complete days."""
    return homes.mean_kwh


@_feature("share", "rates", "rates")
def peak_share(homes: Periods) -> Floats:
    """The share of energy used in the peak window, or else counted in the peak registers."""
    if homes.resolution != "intervals":
        return homes.rate_shares[0]
    return homes.window_share(homes.settings.peak_window)


@_feature("share", "rates", "rates")
def valley_share(homes: Periods) -> Floats:
    """The share of energy used in the valley window, or else counted in the valley registers."""
    if homes.resolution != "intervals":
        return homes.rate_shares[1]
    return homes.window_share(homes.settings.valley_window)


@_feature("amount", span="two_days", by_day=True)
def volatility(homes: Periods) -> Floats:
    """The sample standard deviation of daily kWh over its mean."""
    squares = homes.total((homes.kwh - homes.mean_kwh[homes.period]) ** 2)
    return ratio(np.sqrt(ratio(squares, homes.n_days - 1)), homes.mean_kwh)


def _share_of_months_above(homes: Periods, limit_kwh: float) -> Floats:
    """Return the share of each home's complete months that used more than a limit.

    A month that lacks a day or two counts as complete, and is scaled up to its length.
    """
    n_days, lengths = homes.by_month(None), homes.date_features.month_lengths
    complete = n_days >= (lengths // 3 if homes.thinned else lengths - MAX_DAYS_MISSING_FROM_MONTH)
    above = np.round(ratio(homes.by_month(homes.kwh) * lengths, n_days), 6) > limit_kwh
    return ratio((complete & above).sum(axis=1), complete.sum(axis=1))


@_feature("share", span="month")
def tier2_share(homes: Periods) -> Floats:
    """The share of complete months that reach tier 2."""
    return _share_of_months_above(homes, homes.settings.tier_limits_kwh[0])


@_feature("share", "tier_3", span="month")
def tier3_share(homes: Periods) -> Floats:
    """The share of complete months that reach tier 3."""
    return _share_of_months_above(homes, homes.settings.tier_limits_kwh[1])


def _degree_slope(homes: Periods, *, hot: bool) -> Floats:
    """Return kWh per hot or cold degree, from a least-squares fit to both together."""
    sums, (own, other) = homes.degree_sums, (0, 1) if hot else (1, 0)
    n_days, covariance = sums.n_days, sums.covariance
    # Take out what the other kind of degree explains, then fit to what remains.
    leaning = covariance[own, other] / (covariance[other, other] + 1e-9)
    spread = covariance[own, own] - leaning * covariance[own, other]
    enough = (sums.n_beyond[own] >= MIN_WEATHER_DAYS) & (spread * n_days >= MIN_DEGREE_SQUARES)
    return ratio(covariance[own, 2] - leaning * covariance[other, 2], spread * enough)


@_feature("number", "weather", span="hot_days")
def cooling_slope(homes: Periods) -> Floats:
    """Sensitivity to hot weather: extra kWh a day for each degree above `hot_above_c`."""
    return _degree_slope(homes, hot=True)


@_feature("number", "weather", span="cold_days")
def heating_slope(homes: Periods) -> Floats:
    """Extra kWh a day for each degree below `cold_below_c`."""
    return _degree_slope(homes, hot=False)


@_feature("clock", "intervals")
def peak_hour(homes: Periods) -> Floats:
    """The time of the mean day's maximum: the middle of its highest slot, in hours."""
    shares = np.round(homes.day_shares, 12)
    hours = (shares.argmax(axis=1) + 0.5) * 24 / shares.shape[1]
    return np.where(np.isnan(shares[:, 0]), np.nan, hours)


@_feature("amount", "intervals")
def daily_peak_kw(homes: Periods) -> Floats:
    """The mean of each day's highest hour."""
    return homes.mean(homes.hourly_kw.max(axis=0))


@_feature("amount", "intervals")
def base_load_kw(homes: Periods) -> Floats:
    """The mean of each day's lowest hour."""
    return homes.mean(homes.hourly_kw.min(axis=0))


@_feature("share", "intervals")
def load_factor(homes: Periods) -> Floats:
    """Mean power over `daily_peak_kw`."""
    return ratio(homes.mean_kwh / 24, daily_peak_kw(homes))


# The share of energy used in each part of the day.
for _part, _window in DAY_PARTS.items():
    _share = partial(Periods.window_share, window=_window)
    CATALOGUE[f"{_part}_share"] = Definition(_share, "share", "intervals", "use")


@_feature("amount", span="rest_days", by_day=True)
def rest_day_ratio(homes: Periods) -> Floats:
    """Mean kWh on weekends and holidays over that on working days."""
    working = homes.date_features.day_type[homes.day] == DayType.WORKING
    return ratio(homes.mean(homes.kwh, ~working, 2), homes.mean(homes.kwh, working, 2))


@_feature("amount", "country", span="holidays", by_day=True)
def holiday_ratio(homes: Periods) -> Floats:
    """Holidays' kWh over that of working days in the same months, so that season plays no part."""
    day_type = homes.date_features.day_type[homes.day]
    working = day_type == DayType.WORKING
    usual_kwh = ratio(homes.by_month(homes.kwh * working), homes.by_month(working))
    usual_kwh = usual_kwh.ravel()[homes.month]
    holiday = (day_type == DayType.HOLIDAY) & ~np.isnan(usual_kwh)
    return ratio(homes.mean(homes.kwh, holiday), homes.mean(usual_kwh, holiday))


def _season_ratio(homes: Periods, name: str) -> Floats:
    season = homes.date_features.season[homes.day]
    mild = (season == SEASONS.index("spring")) | (season == SEASONS.index("autumn"))
    return ratio(
        homes.mean(homes.kwh, season == SEASONS.index(name), MIN_SEASON_DAYS),
        homes.mean(homes.kwh, mild, MIN_SEASON_DAYS),
    )


@_feature("amount", span="summer")
def summer_ratio(homes: Periods) -> Floats:
    """Mean daily kWh in summer over that in spring and autumn."""
    return _season_ratio(homes, "summer")


@_feature("amount", span="winter")
def winter_ratio(homes: Periods) -> Floats:
    """Mean daily kWh in winter over that in spring and autumn."""
    return _season_ratio(homes, "winter")


@_feature("share", "export")
def export_share(homes: Periods) -> Floats:
    """Export over import plus export. Zero for a home that exports nothing."""
    if homes.days.export_kwh is None:
        return homes.mean_kwh * 0
    exported = homes.days.export_kwh.sum(axis=1)[homes.picked]
    known = ~np.isnan(exported)
    export_kwh = np.nan_to_num(homes.mean(exported, known))
    return ratio(export_kwh, export_kwh + homes.mean_kwh)


@_feature("curve", "intervals")
def shape(homes: Periods) -> Floats:
    """The mean day divided by its own mean: a column for each slot."""
    slots = homes.settings.shape_slots or homes.day_shares.shape[1]
    return rebin(homes.day_shares, slots) * slots


def measure(name: str, homes: Periods) -> Floats:
    """Measure a feature by name. It is unknown for homes that are read too seldom to give it."""
    if CATALOGUE[name].suits(homes.resolution):
        return CATALOGUE[name].measure(homes)
    slots = (homes.settings.shape_slots or 1,) if name == "shape" else ()
    return np.full((homes.count, *slots), np.nan)


RATE_SHARES = ("peak_share", "valley_share")
_BASIC = ("mean_daily_kwh", *RATE_SHARES, "volatility")
WEATHER_SLOPES = ("cooling_slope", "heating_slope")
SETS = {
    "basic": _BASIC,
    "weather": _BASIC + WEATHER_SLOPES,
    "daily": ("mean_daily_kwh", "volatility", "rest_day_ratio", "cooling_slope", "heating_slope"),
    "monthly": ("mean_daily_kwh", "summer_ratio", "winter_ratio"),
    "tiers": ("mean_daily_kwh", "tier2_share", "tier3_share", "cooling_slope"),
    "extended": tuple(name for name in CATALOGUE if name != "shape"),
}
