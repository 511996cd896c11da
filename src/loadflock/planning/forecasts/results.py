"""What a forecast found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.language import Language
from loadflock.meters.calendar import Dates
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.groups import PlanningResult

Verdict = Literal["helped", "tie", "hurt", "untested"]

ENERGY_COLUMNS = ("forecast_kwh", "low_kwh", "high_kwh")
PEAK_COLUMNS = ("peak_kw", "peak_low_kw", "peak_high_kw")
PEAK_TIME_COLUMNS = ("peak_time", "peak_earliest", "peak_latest")
CURVE_COLUMNS = ("forecast_kw", "low_kw", "high_kw")


def rounded_frame(columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Return a frame with nulls for NaN, and without the last bits that sums leave to chance."""
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col(pl.Float64).round(5))


def slot_starts(dates: Dates, slot: Floats | np.ndarray, slots_per_day: int) -> Dates:
    """Return when each slot of a date begins; NaT for a slot that is NaN."""
    minutes = (slot * (MINUTES_PER_DAY // slots_per_day)).astype("m8[m]")
    return (dates + minutes).astype("M8[us]")


@dataclass(frozen=True)
class Backtest:
    """The total's daily energy or peak, forecast from each origin of the test period."""

    # A row per tested day, forecast the day before: date, actual_kwh, forecast_kwh, a column
    # per baseline, and as_issued_kwh. For the peak, names end in _kw.
    days: pl.DataFrame = field(repr=False)
    intervals: pl.DataFrame = field(repr=False)  # date, low, high: the same days' intervals
    # A row per day ahead: days_ahead, each method's error (`forecast` first), the `coverage` of
    # the intervals, then `error_as_issued` and `coverage_as_issued`, measured with no more
    # knowledge of the weather than today's forecast has.
    accuracy: pl.DataFrame = field(repr=False)
    errors: dict[str, float]  # each method's, a day ahead: absolute error over actual
    coverage: float  # a day ahead; NaN where the data is too short for intervals
    errors_as_issued: dict[str, float]
    coverage_as_issued: float


@dataclass(frozen=True)
class CurveBacktest:
    """The total's load curve, forecast a day ahead on each day of the test period."""

    # start, actual_kw, forecast_kw, low_kw, high_kw, last_week_kw, as_issued_kw
    slots: pl.DataFrame = field(repr=False)
    errors: dict[str, float]  # of "forecast" and "last_week": absolute error over actual
    coverage: float
    error_as_issued: float
    coverage_as_issued: float
    peak_within_hour: float  # the share of days whose peak came within an hour of the issued time


@dataclass(frozen=True)
class MonthlyForecast:
    """Energy and peak for the months ahead."""

    # A row per weather ("typical", then "hot" and "cold" where a year of it is known) and month.
    ahead: pl.DataFrame = field(repr=False)
    history: pl.DataFrame = field(repr=False)  # month, kwh, peak_kw
    # month, months_ahead, then actual, forecast, low, high and last_year in _kwh and in _kw.
    # Forecast with typical weather. Empty where there is no more than a year to learn from.
    backtest: pl.DataFrame = field(repr=False)
    # From bills, a row per group and month: forecast_kwh, last_year_kwh and homes.
    coded_by_segment: pl.DataFrame | None = field(default=None, repr=False)
    by_area: pl.DataFrame | None = field(default=None, repr=False)

    def scores(self, unit: str = "kwh") -> dict[str, float]:
        """Return the errors of "forecast" and "last_year", and the "coverage", in "kwh" or "kw"."""
        actual = pl.col(f"actual_{unit}")
        if f"actual_{unit}" not in self.backtest:
            return {}
        tested = self.backtest.drop_nulls(f"last_year_{unit}").filter(actual > 0)
        scores = {
            name: (pl.col(f"{name}_{unit}") - actual).abs().sum() / actual.sum()
            for name in ("forecast", "last_year")
        }
        scores["coverage"] = actual.is_between(f"low_{unit}", f"high_{unit}").mean()
        return tested.select(**scores).row(0, named=True) if len(tested) else {}


@dataclass(frozen=True, repr=False)
class MonthsForecast(PlanningResult):
    """What `forecast` returns for data with too few daily readings, such as monthly bills.

    Attributes
    ----------
    total : polars.DataFrame
        A row per `weather` and `month` ahead: `forecast_kwh`, `low_kwh`, `high_kwh`.
    by_segment, by_area : polars.DataFrame or None
        A row per group and month, under typical weather: `forecast_kwh`, `last_year_kwh`, `homes`.
    monthly : MonthlyForecast
        With the `history`, the `backtest` and its `scores()`.
    homes : int
        In service in the last month.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> months = [f"2025-{month:02}" for month in range(1, 13)]
    >>> bills = pl.DataFrame({"id": "A", "month": months, "kWh": range(200, 320, 10)})
    >>> str(loadflock.forecast(loadflock.read_meters(bills)).total["month"][0])
    '2026-01-01'
    """

    kind, main_table = "forecast", "total"

    monthly: MonthlyForecast
    homes: int
    interval: float

    @property
    def total(self) -> pl.DataFrame:
        """A row per weather and month ahead."""
        return self.monthly.ahead

    @property
    def by_area(self) -> pl.DataFrame | None:
        """A row per transformer area and month ahead."""
        return self.monthly.by_area


@dataclass(frozen=True, repr=False)
class Forecast(PlanningResult):
    """What `forecast` returns.

    Attributes
    ----------
    total : polars.DataFrame
        A row per day ahead: `date`, `forecast_kwh`, `low_kwh`, `high_kwh`; from interval data
        `peak_kw`, `peak_low_kw`, `peak_high_kw`, and `peak_time` with its `peak_earliest` and
        `peak_latest`; with weather `temperature_c`, and whether that `weather` is given or typical.
    by_segment, by_area : polars.DataFrame or None
        The same for each segment or area, with its `homes`, and its own day-ahead
        `backtest_error` and `backtest_coverage` beside its `last_week_error`.
    curve : polars.DataFrame or None
        A row per interval ahead: `start`, `forecast_kw`, `low_kw`, `high_kw`. None for daily data.
    curve_by_segment, curve_by_area : polars.DataFrame or None
        The same for each segment or area.
    curve_backtest : CurveBacktest or None
        The tested `slots`, and the day-ahead `errors` of the curve and of last week's.
    monthly : MonthlyForecast or None
        The months `ahead` by weather, their `backtest` and its `scores()`. It needs a year of data.
    backtest : polars.DataFrame
        A row per tested day: `actual_kwh`, `forecast_kwh`, then a column per baseline.
    energy, peak : Backtest
        Each method's day-ahead `errors`, the intervals' `coverage`, and `accuracy` by days ahead,
        with the weather that was observed; `errors_as_issued` has no such hindsight.
        `peak` is None for daily data.
    segmenting : {"helped", "tie", "hurt", "untested"}
        The sum of the segments, against a direct forecast of the total.
    homes : int
        In service on the last day.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> list(loadflock.forecast(days, k=1).energy.errors)
    ['forecast', 'last_week', 'classic', 'direct', 'linear']
    """

    kind, main_table = "forecast", "total"

    total: pl.DataFrame
    by_area: pl.DataFrame | None
    curve: pl.DataFrame | None
    coded_curve_by_segment: pl.DataFrame | None
    curve_by_area: pl.DataFrame | None
    curve_backtest: CurveBacktest | None
    monthly: MonthlyForecast | None
    energy: Backtest
    peak: Backtest | None
    segmenting: Verdict
    history: pl.DataFrame  # date, kwh, peak_kw: recent days, for today's homes
    homes: int
    interval: float
    regressor: str
    has_weather: bool
    billed_homes: int = 0  # known only by their bills, and so in no figure of days
    months_homes: int | None = None  # in `monthly`, where that has those homes too

    @property
    def backtest(self) -> pl.DataFrame:
        """A row per tested day."""
        return self.energy.days

    @property
    def curve_by_segment(self) -> pl.DataFrame | None:
        """Each segment's load curve."""
        return self.curve_by_segment_in("en")

    def curve_by_segment_in(self, lang: Language) -> pl.DataFrame | None:
        """Return `curve_by_segment` with its text in `lang`."""
        coded = self.coded_curve_by_segment
        return None if coded is None else self.worded(coded, lang)

    @property
    def beaten_by(self) -> str | None:
        """The baseline, "last_week" or "classic", that was closer a day ahead, if one was."""
        errors = self.energy.errors_as_issued
        best = min(("last_week", "classic"), key=errors.__getitem__)
        return best if errors[best] < 0.98 * errors["forecast"] else None
