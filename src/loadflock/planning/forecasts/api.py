"""Daily energy and peak forecasts, with the backtest that says how far to trust them."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from loadflock import progress
from loadflock.errors import InputError, TooLittleData, warn
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import DayTable
from loadflock.planning import groups
from loadflock.planning.fleet import SILENT_DAYS, Fleet, groups_at_once, tally
from loadflock.planning.forecasts import backtest
from loadflock.planning.forecasts.backtest import SeriesForecast
from loadflock.planning.forecasts.drivers import Drivers, Temperatures
from loadflock.planning.forecasts.model import ForecastContext, learner_for, linear
from loadflock.planning.forecasts.results import Forecast, Verdict
from loadflock.planning.forecasts.series import WEEK, Origins
from loadflock.planning.groups import Grouping, PlanningSettings
from loadflock.segments.model import ModelSource, SegmentModel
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
_HISTORY_DAYS = 56
_VERDICTS: dict[int, Verdict] = {1: "helped", 0: "tie", -1: "hurt"}


class ForecastSettings(PlanningSettings):
    """The table [forecast] of a settings file."""

    horizon: int = Field(ge=1, le=MAX_HORIZON)
    test_days: int | None = Field(default=None, ge=1)
    interval: float = Field(ge=0.5, le=0.98)
    regressor: Annotated[Any, AnyCase]
    refit_days: int = Field(ge=1)  # for other regressors than ridge

    @field_validator("regressor")
    @classmethod
    def _can_fit(cls, given: Any) -> Any:
        can_fit = hasattr(given, "fit") and hasattr(given, "predict")
        if isinstance(given, type) or not (can_fit or given in REGRESSORS):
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


def forecast(
    days: DayTable,
    weather: Any = None,
    *,
    model: ModelSource | None = None,
    horizon: int = 7,
    test_days: int | None = None,
    interval: float = 0.9,
    regressor: Any = "ridge",
    refit_days: int = 28,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> Forecast:
    """Forecast daily energy and peak for the total, each segment and each transformer area.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It needs at least 21 complete days.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them. Days past the readings serve as the
        weather forecast, and typical weather stands in for the others.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    horizon : int
        How many days ahead, from 1 to 30.
    test_days : int, optional
        The last days, to backtest on. By default a third of the data, and at most 92.
    interval : float
        The level of the forecast intervals.
    regressor : str or scikit-learn regressor
        "ridge", "forest", "boosting", or your own.
    refit_days : int
        How often any regressor but "ridge" is fitted anew in the backtest.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    Forecast
        The days ahead in `total`, and the `backtest` that says how far to trust them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.forecast(days, horizon=3, k=1).total["date"].cast(str).to_list()
    ['2025-01-29', '2025-01-30', '2025-01-31']
    """
    options, source, model = ForecastSettings.for_job(locals())
    history = measure_history(source, days.dates, model, options)
    dates = np.arange(history.dates[0], history.dates[-1] + options.horizon + 1)
    context = make_context(history, dates, source.weather, options)
    future, segmented = dates[-options.horizon :], len(history.grouping.groups) > 1
    with progress.stage(phrase("forecasting")):
        level = options.interval
        # The total's energy then, from interval data, its peak.
        quantities = (False, True) if days.slots_per_day > 1 else (False,)
        totals = [SeriesForecast.of(history.total, context, level, peak=q) for q in quantities]
        direct, shown = totals[0], [total.of_parts(history.shown) for total in totals]
        tested = shown[0] if history.tested is history.shown else direct.of_parts(history.tested)
        summed = replace(direct, paths=[path.sum(axis=0)[None] for path in tested.paths])
        classic = linear(tested.series, context).sum(axis=0)[None]
        energy = summed.backtest(dates, {"classic": classic, "direct": direct.paths[0]})
    if energy.days.is_empty():
        raise InputError(phrase("nothing_tested"))
    rivals = energy.days.select("actual_kwh", "forecast_kwh", "direct_kwh").to_numpy().T
    by_segment = backtest.group_table(history.grouping.keys(), future, shown)
    regressor = options.regressor
    return Forecast(
        total=_total_table(future, summed, [shown[0], *totals[1:]], weather is not None),
        coded_by_segment=by_segment if segmented else by_segment.clear(),
        by_area=_area_table(days, future, totals),
        energy=energy,
        peak=totals[1].backtest(dates, {}) if totals[1:] else None,
        segmenting="untested" if tested is direct else _VERDICTS[backtest.clear_winner(*rivals)],
        groups=history.grouping.groups if segmented else (),
        history=_recent_days(history.dates, totals),
        homes=round(direct.series.homes[0, -1]),
        interval=options.interval,
        regressor=regressor if isinstance(regressor, str) else type(regressor).__name__,
        has_weather=weather is not None,
        segment_names=history.grouping.names,
        remarks=_remarks(days, history, context, options),
        quality=days.findings,
    )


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
    first = max(WEEK, cutoff - backtest.CALIBRATION_DAYS - MAX_HORIZON)
    origins = Origins(np.arange(first, today + 1), options.horizon, cutoff - first)
    _check_training_days(history, weather, cutoff)
    temperatures = Temperatures.of(weather, dates)
    given = temperatures.known[today + 1 :]
    scenarios = [given] if given.all() else [np.ones_like(given), given]
    learner, rates = learner_for(options.regressor, options.refit_days, options.seed)
    return ForecastContext(
        origins=origins,
        drivers=Drivers.of(dates, options),
        temperature_c=temperatures.observed,
        weather_known=temperatures.known,
        weather_scenarios=tuple(temperatures.ahead(origins, known) for known in scenarios),
        learner=learner,
        rates=rates,
    )


def _check_training_days(history: History, weather: pl.DataFrame | None, cutoff: int) -> None:
    dates = history.dates[: cutoff + 1][~np.isnan(history.total.kwh[0, : cutoff + 1])]
    span = {"first": history.dates[0], "last": history.dates[cutoff]}
    if len(dates) < WEEK:
        raise TooLittleData(phrase("too_few_to_learn", days=len(dates), **span))
    if weather is not None and np.isin(dates, weather["date"].to_numpy()).sum() < WEEK:
        known = {"start": weather["date"].min(), "end": weather["date"].max()}
        raise InputError(phrase("weather_elsewhere", **known, **span))


def _total_table(
    future: Dates, summed: SeriesForecast, runs: list[SeriesForecast], has_weather: bool
) -> pl.DataFrame:
    """Return the sum of today's segments in `runs`, with the backtest's interval, and any peak."""
    columns = {"date": future} | summed.ahead(runs[0].paths[-1].sum(axis=0)[None])
    for peak in runs[1:]:
        columns |= peak.ahead()
    if has_weather:
        given = summed.context.weather_known[-len(future) :]
        columns["temperature_c"] = summed.context.weather_scenarios[-1][-1, :, 0].round(1)
        columns["weather"] = np.where(given, "given", "typical")
    return backtest.rounded_frame(columns)


def _area_table(days: DayTable, future: Dates, totals: list[SeriesForecast]) -> pl.DataFrame | None:
    if not (areas := groups.areas(days)):
        if days.customers is not None:
            warn(Phrase("planning.no_area_column"))
        return None
    tables, batches = [], list(areas.batches(groups_at_once(days)))
    for batch in progress.track(batches, phrase("forecasting_areas")):
        keys = pl.DataFrame({"area": [str(group.name) for group in batch.groups]})
        fleet = tally(days, [batch])[0].fleet()
        tables.append(backtest.group_table(keys, future, [each.of_parts(fleet) for each in totals]))
    return pl.concat(tables)


def _recent_days(dates: Dates, totals: list[SeriesForecast]) -> pl.DataFrame:
    runs = dict(zip(("kwh", "peak_kw"), totals, strict=False))
    growth = totals[0].series.growth[0, -1]
    columns = {name: np.expm1(run.series.values[0] + growth).clip(0) for name, run in runs.items()}
    return backtest.rounded_frame({"date": dates, **columns}).tail(_HISTORY_DAYS)


def _remarks(
    days: DayTable, history: History, context: ForecastContext, options: ForecastSettings
) -> tuple[Phrase, ...]:
    past = slice(len(history.dates))
    kwh, homes = history.total.kwh[0, past], history.total.homes[0, past]
    estimated = history.total.estimated_kwh[0, past].sum() / (np.nansum(kwh) or 1)
    fewest, most = round(homes[homes > 0].min()), round(homes.max())
    unknown, no_weather = int(np.isnan(kwh).sum()), int((~context.weather_known[past]).sum())
    left_off = len(days.dates) - len(history.dates)
    weather_gaps = phrase("note_weather_gaps", days=no_weather)
    if no_weather > history.test_days / 2:
        warn(weather_gaps)
    notes = [
        (left_off, phrase("note_left_off", days=left_off)),
        (fewest < most, phrase("note_fleet", low=fewest, high=most, days=SILENT_DAYS)),
        (estimated, phrase("note_estimated", share=max(estimated, 0.0001))),
        (unknown, phrase("note_unknown", days=unknown)),
        (no_weather, weather_gaps),
        (days.books.export_kwh, Phrase("planning.import_only")),
        (not options.country, Phrase("planning.no_country")),
        (len(days.meters) > 1, history.note),
    ]
    return tuple(note for applies, note in notes if applies)
