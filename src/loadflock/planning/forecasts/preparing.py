"""The history that a forecast starts from, and the context that all its series share."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from loadflock.errors import InputError, TooLittleData
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.planning import groups
from loadflock.planning.fleet import Fleet, tally
from loadflock.planning.forecasts.backtest import CALIBRATION_DAYS
from loadflock.planning.forecasts.drivers import Drivers, Temperatures
from loadflock.planning.forecasts.learners import Refitted, named_regressor
from loadflock.planning.forecasts.model import RIDGE, RIDGE_RATES, SINGLE_RATE, ForecastContext
from loadflock.planning.forecasts.series import WEEK, Origins
from loadflock.planning.groups import Grouping, PlanningSettings
from loadflock.segments.model import SegmentModel
from loadflock.settings import AnyCase

phrase = phrases_of("forecast")
MIN_TRAINING_DAYS = 14
MIN_DAYS = 21
MAX_HORIZON = 30
REGRESSORS = ("ridge", "forest", "boosting")

_USUAL_TEST_DAYS = 92
# A few meters that run on after all the others have ended do not move the forecast's start.
_STRAGGLER_SHARE = 0.1
_MANY_HOMES = 10


class ForecastSettings(PlanningSettings):
    """The table [forecast] of a settings file."""

    horizon: int = Field(7, ge=1, le=MAX_HORIZON)
    test_days: int | None = Field(None, ge=1)  # None takes a third of the data, up to 92 days
    interval: float = Field(0.9, ge=0.5, le=0.98)
    regressor: Annotated[Any, AnyCase] = "ridge"
    refit_days: int = Field(28, ge=1)  # for other regressors than ridge

    @field_validator("regressor")
    @classmethod
    def _can_fit(cls, given: Any) -> Any:
        can_fit = (
            hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)
        )
        if not can_fit and given not in REGRESSORS:
            raise InputError(phrase("no_regressor", names=REGRESSORS))
        return given


@dataclass(frozen=True)
class History:
    """The load up to the last complete day."""

    dates: Dates
    test_days: int
    total: Fleet
    tested: Fleet  # by segments that knew nothing of the test period
    shown: Fleet  # by the model's segments, or the same where there is no model
    grouping: Grouping  # of `shown`
    note: Phrase


def measure_history(
    source: Source, dates: Dates, model: SegmentModel | None, options: ForecastSettings
) -> History:
    """Add up the load by segment, and find the last complete day and the test period."""
    test_days = _test_days(len(dates), options.test_days)
    cutoff = dates[-test_days - 1].item()
    tested, note = groups.segments(replace(source, until=cutoff), model, options)
    groupings = [tested, groups.segments(source, model, options)[0]] if model else [tested]
    tallies = tally(source.days, groupings)
    total = tallies[0].together().fleet()
    stragglers = total.homes[0] < _STRAGGLER_SHARE * total.homes.max()
    # An export may fill the rest of its month with zeros. Many homes never all use nothing.
    padding = (total.kwh[0] == 0) & (total.homes[0] >= _MANY_HOMES)
    known = np.flatnonzero(~np.isnan(total.kwh[0]) & ~stragglers & ~padding)
    # Data often ends with incomplete days. They are forecast, not tested. A test period whose
    # length was not asked for just ends earlier, which saves fitting the segments again.
    n_dates = int(known[-1]) + 1 if len(known) else 0
    incomplete = len(dates) - n_dates
    if incomplete > (0 if options.test_days else test_days // 2):
        return measure_history(source, dates[:n_dates], model, options)
    fleets = [part.fleet() for part in tallies]
    if len(tested.groups) > 1:
        note = phrase("note_model" if model else "note_fitted", date=cutoff)
    dates, grouping = dates[:n_dates], groupings[-1]
    return History(dates, test_days - incomplete, total, fleets[0], fleets[-1], grouping, note)


def _test_days(n_dates: int, asked: int | None) -> int:
    if n_dates < MIN_DAYS:
        raise TooLittleData(phrase("too_short", least=MIN_DAYS, days=n_dates))
    if asked and asked > n_dates - MIN_TRAINING_DAYS:
        most = n_dates - MIN_TRAINING_DAYS
        raise InputError(phrase("test_too_long", asked=asked, days=n_dates, most=most))
    return asked or min(_USUAL_TEST_DAYS, n_dates // 3)


def make_context(
    history: History, dates: Dates, weather: pl.DataFrame | None, options: ForecastSettings
) -> ForecastContext:
    """Gather the origins, the calendar, the weather and the learner."""
    today = len(history.dates) - 1
    cutoff = today - history.test_days
    first = max(WEEK, cutoff - CALIBRATION_DAYS - MAX_HORIZON)
    origins = Origins(np.arange(first, today + 1), options.horizon, cutoff - first)
    _check_training_days(history, weather, cutoff)
    temperatures = Temperatures.of(weather, dates)
    given = temperatures.known[today + 1 :]
    scenarios = [given] if given.all() else [np.ones_like(given), given]
    regressor, is_ridge = options.regressor, options.regressor == "ridge"
    if isinstance(regressor, str) and not is_ridge:
        regressor = named_regressor(regressor, options.seed)
    return ForecastContext(
        origins=origins,
        drivers=Drivers.of(dates, options),
        temperature_c=temperatures.observed,
        weather_known=temperatures.known,
        weather_scenarios=tuple(temperatures.ahead(origins, known) for known in scenarios),
        learner=RIDGE if is_ridge else Refitted(regressor, options.refit_days),
        rates=RIDGE_RATES if is_ridge else SINGLE_RATE,
    )


def _check_training_days(history: History, weather: pl.DataFrame | None, cutoff: int) -> None:
    dates = history.dates[: cutoff + 1][~np.isnan(history.total.kwh[0, : cutoff + 1])]
    span = {"first": history.dates[0], "last": history.dates[cutoff]}
    if len(dates) < WEEK:
        raise TooLittleData(phrase("too_few_to_learn", days=len(dates), **span))
    if weather is not None and np.isin(dates, weather["date"].to_numpy()).sum() < WEEK:
        known = {"start": weather["date"].min(), "end": weather["date"].max()}
        raise InputError(phrase("weather_elsewhere", **known, **span))
