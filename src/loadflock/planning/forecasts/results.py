"""What a forecast found."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from loadflock.planning.groups import PlanningResult

Verdict = Literal["helped", "tie", "hurt", "untested"]


@dataclass(frozen=True)
class Backtest:
    """The total's daily energy or peak, forecast from each origin of the test period."""

    # A row per tested day, forecast the day before: date, actual_kwh, forecast_kwh, then a column
    # per baseline. For the peak, names end in _kw.
    days: pl.DataFrame = field(repr=False)
    intervals: pl.DataFrame = field(repr=False)  # date, low, high: the same days' intervals
    # A row per day ahead: days_ahead, each method's error (`forecast` first), the `coverage` of
    # the intervals, then `error_as_issued` and `coverage_as_issued`, measured with typical weather
    # wherever today's forecast uses it.
    accuracy: pl.DataFrame = field(repr=False)
    errors: dict[str, float]  # each method's, a day ahead: absolute error over actual
    coverage: float  # a day ahead; NaN where the data is too short for intervals


@dataclass(frozen=True, repr=False)
class Forecast(PlanningResult):
    """What `forecast` returns.

    Attributes
    ----------
    total : polars.DataFrame
        A row per day ahead: `date`, `forecast_kwh`, `low_kwh`, `high_kwh`; from interval data
        `peak_kw`, `peak_low_kw` and `peak_high_kw`; with weather `temperature_c`, and whether that
        `weather` was given or typical.
    by_segment, by_area : polars.DataFrame or None
        The same for each segment or area, with its `homes` and its own day-ahead
        `backtest_error` and `backtest_coverage`.
    backtest : polars.DataFrame
        A row per tested day: `actual_kwh`, `forecast_kwh`, then a column per baseline.
    energy, peak : Backtest
        Each method's day-ahead `errors`, the intervals' `coverage`, and `accuracy` by days ahead.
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
    energy: Backtest
    peak: Backtest | None
    segmenting: Verdict
    history: pl.DataFrame  # date, kwh, peak_kw: recent days, for today's homes
    homes: int
    interval: float
    regressor: str
    has_weather: bool

    @property
    def backtest(self) -> pl.DataFrame:
        """A row per tested day."""
        return self.energy.days

    @property
    def beaten_by(self) -> str | None:
        """The baseline, "last_week" or "classic", that was closer a day ahead, if one was."""
        errors = self.energy.errors
        best = min(("last_week", "classic"), key=errors.__getitem__)
        return best if errors[best] < 0.98 * errors["forecast"] else None
