"""The load to learn from, its test period, and what else the models are given."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from loadflock.arrays import ONE_DAY
from loadflock.errors import InputError, TooLittleData
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Calendar, Dates
from loadflock.planning import groups
from loadflock.planning.fleet import Fleet, Tallies, add_up
from loadflock.planning.forecasts.backtest import CALIBRATION_DAYS
from loadflock.planning.forecasts.drivers import Drivers, Temperatures
from loadflock.planning.forecasts.model import ForecastContext
from loadflock.planning.forecasts.series import WEEK, Origins
from loadflock.planning.groups import Grouping, PlanningSettings
from loadflock.segments.model import SegmentModel

phrase = phrases_of("forecast")
MIN_TRAINING_DAYS = 14
MIN_DAYS = 21
MAX_HORIZON = 30

_USUAL_TEST_DAYS = 92
# A few meters that run on after all the others have ended do not move the forecast's start.
_STRAGGLER_SHARE = 0.1
_MANY_HOMES = 10


@dataclass(frozen=True)
class History:
    """The load up to the last complete day."""

    dates: Dates
    test_days: int
    total: Fleet
    tested: Fleet  # by segments that knew nothing of the test period
    shown: Fleet  # by the model's segments, or the same where there is no model
    grouping: Grouping  # of `shown`
    by_area: Tallies | None  # then, as one more, any homes that have no area
    note: Phrase


def measure_history(
    source: Source,
    dates: Dates,
    model: SegmentModel | None,
    areas: Grouping | None,
    options: PlanningSettings,
    asked_test_days: int | None,
) -> History:
    """Add up the load by segment and area, and find the last complete day and the test period."""
    test_days = count_test_days(len(dates), asked_test_days)
    # A gap that ends a day is filled from the next, so the eve of the test is left out as well.
    cutoff = dates[-test_days - 2].item()
    tested, note = groups.segments(replace(source, until=cutoff), model, options)
    groupings = [tested, groups.segments(source, model, options)[0]] if model else [tested]
    sums = add_up(source.days, [*groupings, areas.with_the_rest()] if areas else groupings)
    tallies = [each.whole() for each in sums[: len(groupings)]]
    total = tallies[0].together().fleet()
    # Data often ends with incomplete days. They are forecast, not tested. A test period whose
    # length was not asked for just ends earlier, which saves fitting the segments again.
    n_dates = count_complete_days(total)
    incomplete = len(dates) - n_dates
    if incomplete > (0 if asked_test_days else test_days // 2):
        return measure_history(source, dates[:n_dates], model, areas, options, asked_test_days)
    fleets = [part.fleet() for part in tallies]
    if len(tested.groups) > 1:
        note = phrase("note_model" if model else "note_fitted", date=cutoff)
    return History(
        dates=dates[:n_dates],
        test_days=test_days - incomplete,
        total=total,
        tested=fleets[0],
        shown=fleets[-1],
        grouping=groupings[-1],
        by_area=sums[-1] if areas else None,
        note=note,
    )


def count_complete_days(total: Fleet) -> int:
    """Count the dates up to the last one that is known."""
    stragglers = total.homes[0] < _STRAGGLER_SHARE * total.homes.max()
    # An export may fill the rest of its month with zeros. Many homes never all use nothing.
    padding = (total.kwh[0] == 0) & (total.homes[0] >= _MANY_HOMES)
    known = np.flatnonzero(~np.isnan(total.kwh[0]) & ~stragglers & ~padding)
    return int(known[-1]) + 1 if len(known) else 0


def count_test_days(n_dates: int, asked: int | None) -> int:
    """Return the length of the test period, or refuse data that is too short for one."""
    if n_dates < MIN_DAYS:
        raise TooLittleData(phrase("too_short", least=MIN_DAYS, days=n_dates))
    if asked and asked > n_dates - MIN_TRAINING_DAYS:
        most = n_dates - MIN_TRAINING_DAYS
        raise InputError(phrase("test_too_long", asked=asked, days=n_dates, most=most))
    return asked or min(_USUAL_TEST_DAYS, n_dates // 3)


def check_training_days(history: History, weather: pl.DataFrame | None) -> None:
    """Refuse a history with under a week of readings, or of weather, before its test period."""
    training = history.dates[: -history.test_days]
    dates = training[~np.isnan(history.total.kwh[0, : len(training)])]
    span = {"first": training[0], "last": training[-1]}
    if len(dates) < WEEK:
        raise TooLittleData(phrase("too_few_to_learn", days=len(dates), **span))
    if weather is not None and np.isin(dates, weather["date"].to_numpy()).sum() < WEEK:
        known = {"start": weather["date"].min(), "end": weather["date"].max()}
        raise InputError(phrase("weather_elsewhere", **known, **span))


def make_context(
    known: Dates,
    test_days: int,
    horizon: int,
    weather: pl.DataFrame | None,
    calendar: Calendar,
) -> ForecastContext:
    """Gather the origins, the calendar and the weather, for the default learner and level."""
    dates, today = np.arange(known[0], known[-1] + (horizon + 1) * ONE_DAY), len(known) - 1
    cutoff = today - test_days
    first = max(WEEK, cutoff - CALIBRATION_DAYS - MAX_HORIZON)
    origins = Origins(np.arange(first, today + 1), horizon, cutoff - first)
    temperatures = Temperatures.of(weather, dates)
    scenarios = [temperatures.ahead(origins, np.ones(horizon, bool))]
    if weather is not None:
        scenarios.append(temperatures.as_issued(origins))
    return ForecastContext(
        origins=origins,
        drivers=Drivers.of(dates, calendar),
        temperature_c=temperatures.observed,
        weather_known=temperatures.known,
        weather_scenarios=tuple(scenarios),
    )
