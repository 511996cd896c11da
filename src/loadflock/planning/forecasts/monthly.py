"""Energy and peak for the months ahead, from nothing but a monthly series.

Log load is a level that takes a step each month, a trend, the month of the year, heating and
cooling degrees, days off and the Spring Festival. All are Gaussian with modest priors, so one year
is enough to start from. Steps and misses have heavy tails, so that a sudden change of level is not
taken for a trend, nor one odd month for a season.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import ONE_MONTH, Floats, Indices, ratio
from loadflock.meters.calendar import Calendar, Dates, DayType, month_of_year
from loadflock.planning.forecasts.backtest import conformal_quantile, interval
from loadflock.planning.forecasts.drivers import above
from loadflock.planning.forecasts.results import (
    ENERGY_COLUMNS,
    PEAK_COLUMNS,
    MonthlyForecast,
    rounded_frame,
)

YEAR = 12
WEATHERS = ("typical", "hot", "cold")
# A year of days that does not begin with a month has only so many whole months.
MIN_MONTHS = 11

_COLUMNS = {"kwh": ENERGY_COLUMNS, "peak_kw": PEAK_COLUMNS}
_MOST_MONTHS_LEARNT, _MOST_ORIGINS, _CALIBRATION_MONTHS = 120, 36, 12
WHOLE_MONTH = 0.8  # of its days must have a value
# Prior standard deviations, in logarithms: a month's step and its noise, a year's trend, a month of
# the year, a yearly wave, 10 C of heating or cooling, all days being off, and the festival.
_STEP, _NOISE, _TREND, _MONTH, _WAVE = 0.01, 0.015, 0.05, 0.025, 0.08
_DEGREES, _DAYS_OFF, _FESTIVAL = 0.2, 0.2, 0.4
# Homes swing far more with the seasons than regions do, so the data picks a factor on those priors.
_SWINGS, _SEASONAL = (1, 2.5, 6), slice(1, YEAR + 3)
_FREEDOM, _ROUNDS = 2, 12  # of the Student t tails, and of reweighting for them
_FESTIVAL_DAYS = 6  # how far its effect spreads
_HEATING_BELOW_C, _COOLING_ABOVE_C = 15, 20
# One month in ten is this many deviations hotter than usual. A deviation is taken to be so many
# degrees, with the weight of so many months.
_ONE_IN_TEN, _DEVIATION_C, _DEVIATION_MONTHS = 1.28, 1.3, 6


def whole_months(days: pl.DataFrame) -> pl.DataFrame:
    """Return `month`, `kwh` and any `peak_kw`, from a frame of days in which some may be null.

    A month needs most of its days, and the others count at its mean.
    """
    month = pl.col("date").dt.month_start()
    length = pl.col("date").dt.month_end().dt.day().first()
    totals = [
        pl.col("kwh").mean() * length,
        *([pl.col("peak_kw").max()] if "peak_kw" in days else []),
    ]
    is_whole = pl.col("kwh").count() >= WHOLE_MONTH * length
    months = days.group_by(month=month, maintain_order=True).agg(*totals, is_whole=is_whole)
    return months.filter("is_whole").drop("is_whole")


@dataclass(frozen=True)
class _Climate:
    """The whole months of a weather file."""

    months: Dates
    mean_c: Floats  # (months, 31), NaN on days that are missing

    @classmethod
    def of(cls, weather: pl.DataFrame) -> Self:
        dates = weather["date"].to_numpy()
        months, row = np.unique(dates.astype("M8[M]"), return_inverse=True)
        mean_c = np.full((len(months), 31), np.nan)
        mean_c[row, (dates - months[row]).astype(int)] = weather["temperature_c"].to_numpy()
        is_whole = (~np.isnan(mean_c)).sum(axis=1) >= WHOLE_MONTH * month_lengths(months)
        return cls(months[is_whole], mean_c[is_whole])

    def before(self, month: np.datetime64) -> Self | None:
        """Return the earlier months, if they go round the year."""
        earlier = type(self)(self.months[self.months < month], self.mean_c[self.months < month])
        return earlier if len(set(month_of_year(earlier.months))) >= MIN_MONTHS else None

    def by_weather(self, months: Dates) -> Floats:
        """Return (weathers, months, 3): the mean, heating and cooling degrees of each month."""
        unusual_c = _ONE_IN_TEN * self.deviation_c
        return np.stack(
            [self._degrees(months, warmer_c) for warmer_c in (0, unusual_c, -unusual_c)]
        )

    def _degrees(self, months: Dates, warmer_c: float) -> Floats:
        """Use a month's own days, or else those of the nearest months of the year."""
        mean_c = self.mean_c + warmer_c
        degrees = [mean_c, above(_HEATING_BELOW_C, mean_c), above(mean_c, _COOLING_ABOVE_C)]
        is_own = months[:, None] == self.months
        apart = np.abs(((months[:, None] - self.months).astype(int) + 6) % YEAR - 6)
        is_like = apart == apart.min(axis=1, keepdims=True)
        weights = np.where(is_own.any(axis=1, keepdims=True), is_own, is_like)
        return weights @ np.nanmean(degrees, axis=2).T / weights.sum(axis=1, keepdims=True)

    @property
    def deviation_c(self) -> float:
        """How far a month's mean usually lies from that month's in other years."""
        mean_c = np.nanmean(self.mean_c, axis=1)
        of_year = np.unique(month_of_year(self.months), return_inverse=True)[1]
        usual_c = np.bincount(of_year, mean_c) / np.bincount(of_year)
        squares = ((mean_c - usual_c[of_year]) ** 2).sum() + _DEVIATION_MONTHS * _DEVIATION_C**2
        return float(np.sqrt(squares / (len(mean_c) - len(usual_c) + _DEVIATION_MONTHS)))


def month_lengths(months: Dates) -> Floats:
    """Return the days in each month."""
    return ((months + ONE_MONTH).astype("M8[D]") - months.astype("M8[D]")).astype(float)


def _calendar_terms(months: Dates, calendar: Calendar) -> Floats:
    """Return (months, terms), each times its prior deviation. The festival's is the last."""
    dates = np.arange(months[0], months[-1] + ONE_MONTH, dtype="M8[D]")
    with warnings.catch_warnings(action="ignore"):  # next year's make-up days move no month
        types = calendar.day_types(dates)
    row = (dates.astype("M8[M]") - months[0]).astype(int)
    # It is a run of holidays that wanders between late January and late February.
    day_of_year = (dates - dates.astype("M8[Y]")).astype(int)
    in_run = np.convolve(types == DayType.HOLIDAY, np.ones(3), "same") == 3
    festive = in_run & (day_of_year >= 19) & (day_of_year <= 55)
    year = dates.astype("M8[Y]").astype(int) - months[0].astype("M8[Y]").astype(int)
    spread = np.exp(-0.5 * np.linspace(-3, 3, 6 * _FESTIVAL_DAYS + 1) ** 2)
    festival = np.convolve(festive / np.bincount(year, festive).clip(1)[year], spread, "same")
    angle = 2 * np.pi * month_of_year(months) / YEAR
    return np.column_stack(
        [
            _TREND * np.arange(len(months)) / YEAR,
            _MONTH * np.eye(YEAR)[month_of_year(months) - 1],
            _WAVE * np.sin(angle),
            _WAVE * np.cos(angle),
            _DAYS_OFF * np.bincount(row, types != DayType.WORKING) / month_lengths(months),
            _FESTIVAL * np.bincount(row, festival) / spread.sum(),
        ]
    )


@dataclass(frozen=True)
class _Fit:
    """A Gaussian process on the known months, with each step's and miss's variance settled."""

    terms: Floats  # (known months, terms)
    steps: Floats  # (all months, all months): the covariance of the level
    noise: Floats  # (all months,) variances
    known: Indices
    precision: Floats
    logs: Floats
    scales: Floats  # (terms,) on the prior deviations
    evidence: float = 0  # a lower bound on the log likelihood, up to a constant

    @classmethod
    def of(cls, logs: Floats, terms: Floats, festival: Floats) -> Self:
        """Fit `logs`, which are NaN in the months to come and in any that are unknown."""
        scales = np.ones((len(_SWINGS), terms.shape[1]))
        scales[:, _SEASONAL] = np.array(_SWINGS)[:, None]
        fits = (cls._at_scales(logs, terms * own, festival, own) for own in scales)
        return max(fits, key=lambda fit: fit.evidence)

    @classmethod
    def _at_scales(cls, logs: Floats, terms: Floats, festival: Floats, scales: Floats) -> Self:
        known = np.flatnonzero(~np.isnan(logs))
        has_stepped = np.tri(len(logs))
        usual_noise = _NOISE**2 * (1 + (3 * festival) ** 2)
        step, noise, y = np.full(len(logs), _STEP**2), usual_noise.copy(), logs[known]
        for _ in range(_ROUNDS):  # expectation maximisation
            steps = 100 + (has_stepped * step) @ has_stepped.T  # the first level is free
            covariance = (steps + terms @ terms.T + np.diag(noise))[np.ix_(known, known)]
            precision = np.linalg.inv(covariance)
            fit = cls(terms[known], steps, noise, known, precision, y, scales)
            step = _reweighted(step, _STEP**2, has_stepped[known], fit)
            noise = _reweighted(noise, usual_noise, np.eye(len(logs))[known], fit)
        tightness = np.r_[_STEP**2 / step, usual_noise / noise]
        of_tails = _FREEDOM * (np.log(tightness) - tightness).sum()
        of_logs = np.linalg.slogdet(precision)[1] - fit.pulls @ (y - y.mean())
        return replace(fit, evidence=float(of_tails + of_logs) / 2)

    def last(self, terms: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of the last months' logs, given their `terms`."""
        months, terms = slice(-len(terms), None), terms * self.scales
        cross = self.steps[months, self.known] + terms @ self.terms.T
        prior = np.diag(self.steps)[months] + (terms**2).sum(axis=1) + self.noise[months]
        mean = self.logs.mean() + cross @ self.pulls
        return mean, prior - np.vecdot(cross @ self.precision, cross)

    @property
    def pulls(self) -> Floats:
        """The weight of each known month in any forecast."""
        return self.precision @ (self.logs - self.logs.mean())


def _reweighted(variances: Floats, usual: Floats | float, reach: Floats, fit: _Fit) -> Floats:
    """Return the variances of Student t effects. `reach` says which known months each moves."""
    mean = variances * (fit.pulls @ reach)
    variance = variances - variances**2 * (reach * (fit.precision @ reach)).sum(axis=0)
    return (_FREEDOM * usual + mean**2 + variance) / (_FREEDOM + 1)


@dataclass(frozen=True)
class _Months:
    """Every month from the first known to the last to forecast."""

    months: Dates
    values: dict[str, Floats]  # `kwh`, and any `peak_kw`; NaN where unknown
    calendar_terms: Floats
    climate: _Climate | None
    level: float

    def forecast(self, n_known: int, n_ahead: int) -> pl.DataFrame:
        """Return a row per weather and month ahead, from the first `n_known` months alone."""
        span = slice(max(0, n_known - _MOST_MONTHS_LEARNT), n_known + n_ahead)
        months, calendar = self.months[span], self.calendar_terms[span]
        climate = self.climate.before(self.months[n_known]) if self.climate else None
        degrees = climate.by_weather(months) if climate else np.full((1, len(months), 1), np.nan)
        terms = np.stack([np.hstack([calendar, _DEGREES * each[:, 1:] / 10]) for each in degrees])
        columns = {
            "month": np.tile(months[-n_ahead:].astype("M8[D]"), len(terms)),
            "weather": np.repeat(WEATHERS[: len(terms)], n_ahead),
        }
        for name, values in self.values.items():
            log_days = np.log(month_lengths(months)) * (name == "kwh")
            logs = np.log1p(values[span]) - log_days
            logs[-n_ahead:] = np.nan
            fit = _Fit.of(logs, terms[0], calendar[:, -1] / _FESTIVAL)
            ends = np.expm1(self._with_intervals(fit, terms[:, -n_ahead:]) + log_days[-n_ahead:])
            columns |= dict(zip(_COLUMNS[name], ends.clip(0).reshape(3, -1), strict=True))
        return rounded_frame(columns | {"temperature_c": degrees[:, -n_ahead:, 0].ravel().round(1)})

    def _with_intervals(self, fit: _Fit, terms: Floats) -> Floats:
        """Return (3, weathers, months): the logs, then the ends of their intervals."""
        means, variances = np.stack([fit.last(each) for each in terms], axis=1)
        # The typical month's interval allows for the weather turning out otherwise.
        variances[0] += (((means[1:] - means[0]) / _ONE_IN_TEN) ** 2).sum(axis=0) / 2
        half_width = NormalDist().inv_cdf((1 + self.level) / 2) * np.sqrt(variances)
        return np.stack([means, means - half_width, means + half_width])

    def backtest(self, n_known: int, n_ahead: int) -> pl.DataFrame:
        """Return a row for each known month and each earlier month that it was forecast from."""
        enough = np.flatnonzero((~np.isnan(self.values["kwh"])).cumsum() >= MIN_MONTHS)[0] + 1
        origins = range(max(YEAR, enough, n_known - _MOST_ORIGINS), n_known)
        frames = [self._tested(origin, min(n_ahead, n_known - origin)) for origin in origins]
        return pl.concat(frames).drop_nulls("actual_kwh") if frames else pl.DataFrame()

    def _tested(self, origin: int, n_ahead: int) -> pl.DataFrame:
        typical, rows = self.forecast(origin, n_ahead).head(n_ahead), origin + np.arange(n_ahead)
        columns = {"month": typical["month"].to_numpy(), "months_ahead": np.arange(n_ahead) + 1}
        for (name, values), unit in zip(self.values.items(), ("kwh", "kw"), strict=False):
            parts = values[rows], *typical[_COLUMNS[name]].to_numpy().T, values[rows - YEAR]
            names = (
                f"{each}_{unit}" for each in ("actual", "forecast", "low", "high", "last_year")
            )
            columns |= dict(zip(names, parts, strict=True))
        return rounded_frame(columns)


def forecast_months(
    history: pl.DataFrame,
    weather: pl.DataFrame | None,
    calendar: Calendar,
    n_ahead: int = YEAR,
    level: float = 0.9,
) -> MonthlyForecast | None:
    """Forecast the months after a monthly series, and backtest that; None if it is too short.

    `history` has `month` (any date in it), the whole month's `kwh`, and perhaps its `peak_kw`.
    Months may be missing. `weather` is as `read_weather` returns it.
    """
    history = history.drop_nulls("kwh").sort("month")
    if len(history) < MIN_MONTHS or not n_ahead:
        return None
    known = history["month"].to_numpy().astype("M8[M]")
    months, n_known = (
        np.arange(known[0], known[-1] + (n_ahead + 1) * ONE_MONTH),
        int((known[-1] - known[0]).astype(int)) + 1,
    )
    values = {name: np.full(len(months), np.nan) for name in _COLUMNS if name in history}
    for name, column in values.items():
        column[np.searchsorted(months, known)] = history[name].to_numpy()
    climate = None if weather is None else _Climate.of(weather)
    series = _Months(months, values, _calendar_terms(months, calendar), climate, level)
    ahead, tested = series.forecast(n_known, n_ahead), series.backtest(n_known, n_ahead)
    if len(tested):
        ahead, tested = _widened(ahead, tested, months[n_known], level)
    return MonthlyForecast(ahead, history, tested)


def _widened(
    ahead: pl.DataFrame, tested: pl.DataFrame, today: np.datetime64, level: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Widen each origin's intervals to what would have held in the months just before it."""
    month = tested["month"].to_numpy().astype("M8[M]")
    origins = np.append(month - (tested["months_ahead"].to_numpy() - 1) * ONE_MONTH, today)
    months_before = (origins[:, None] - month).astype(int)
    is_known = (months_before > 0) & (months_before <= _CALIBRATION_MONTHS)
    for names, unit in zip(_COLUMNS.values(), ("kwh", "kw"), strict=True):
        if names[0] in ahead:
            own = [f"{each}_{unit}" for each in ("forecast", "low", "high")]
            actual, middle, _, high = np.log1p(tested[f"actual_{unit}", *own].to_numpy().T)
            misses = np.where(is_known, ratio(np.abs(actual - middle), high - middle), np.nan)
            factors = np.nan_to_num(conformal_quantile(misses, level)).clip(1)
            tested, ahead = (
                _stretched(tested, own, factors[:-1]),
                _stretched(ahead, names, factors[-1]),
            )
    return ahead, tested


def _stretched(frame: pl.DataFrame, names: Sequence[str], factor: Floats) -> pl.DataFrame:
    middle, _, high = frame[names].to_numpy().T
    ends = interval(middle, factor * (np.log1p(high) - np.log1p(middle)))
    return frame.with_columns(rounded_frame(dict(zip(names[1:], ends, strict=True))))
