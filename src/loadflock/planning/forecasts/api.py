"""Forecasts of days, curves and months, with the backtests that say how far to trust them."""

from dataclasses import replace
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
from loadflock.meters.sources import takes_store
from loadflock.planning import groups
from loadflock.planning.fleet import SILENT_DAYS
from loadflock.planning.forecasts.backtest import clear_winner
from loadflock.planning.forecasts.billed import HomeMonths
from loadflock.planning.forecasts.daily import SeriesForecast
from loadflock.planning.forecasts.history import (
    MAX_HORIZON,
    MIN_DAYS,
    History,
    check_training_days,
    make_context,
    measure_history,
)
from loadflock.planning.forecasts.levels import Levels
from loadflock.planning.forecasts.model import ForecastContext, Regressor, learner_for
from loadflock.planning.forecasts.monthly import MIN_MONTHS, YEAR, forecast_months, whole_months
from loadflock.planning.forecasts.results import (
    Backtest,
    Forecast,
    MonthsForecast,
    Verdict,
    rounded_frame,
)
from loadflock.planning.groups import Grouping, PlanningSettings
from loadflock.planning.resolution import findings_with_bills, is_monthly, measured_days
from loadflock.segments.model import ModelSource, SegmentModel
from loadflock.settings import AnyCase
from loadflock.tables.source import TableSource

phrase = phrases_of("forecast")
REGRESSORS = ("ridge", "forest", "boosting")

_HISTORY_DAYS = 56
_VERDICTS: dict[int, Verdict] = {1: "helped", 0: "tie", -1: "hurt"}


class ForecastSettings(PlanningSettings):
    """The table [forecast] of a settings file."""

    horizon: int = Field(ge=1, le=MAX_HORIZON)
    months: int = Field(ge=0, le=YEAR)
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


@takes_store
def forecast(
    days: DayTable,
    weather: TableSource | None = None,
    *,
    model: ModelSource | None = None,
    horizon: int = 7,
    months: int = 12,
    test_days: int | None = None,
    interval: float = 0.9,
    regressor: str | Regressor = "ridge",
    refit_days: int = 28,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> Forecast | MonthsForecast:
    """Forecast the days ahead for the total, each segment and each area, and the months ahead.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It needs 21 complete days, or 11 months of bills.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them. Days past the readings serve as the
        weather forecast, and typical weather stands in for the others.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    horizon : int
        How many days ahead, from 1 to 30.
    months : int
        How many months ahead, from 0 to 12. They need a year of readings.
    test_days : int, optional
        The last days, to backtest on. By default a third of the data, and at most 92.
    interval : float
        The level of the forecast intervals.
    regressor : str or scikit-learn regressor
        "ridge", "forest", "boosting", or your own, for the days of the total and the segments.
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
    Forecast or MonthsForecast
        The days ahead in `total`, their `curve`, the `monthly` forecast, and the backtests. From
        monthly bills alone, a `MonthsForecast`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.forecast(days, horizon=3, k=1).total["date"].cast(str).to_list()
    ['2025-01-29', '2025-01-30', '2025-01-31']
    """
    options, source, model = ForecastSettings.for_job(locals())
    areas = _areas(days)
    if not is_monthly(days).any():
        return _forecast_days(source, model, areas, options)
    # A table from `daily()` has rows for the bills, which must not pass for measured days.
    source = replace(source, days=measured_days(days))
    try:
        of_days = _forecast_days(source, model, areas, options) if source.days.buckets else None
    except TooLittleData:
        of_days = None
    try:
        of_months = _forecast_bills(source, model, areas, options, by_segment=of_days is None)
    except TooLittleData:
        if of_days is None:
            raise
        return replace(of_days, billed_homes=int(is_monthly(days).sum()))
    if of_days is None:
        return of_months
    return replace(
        of_days,
        monthly=of_months.monthly,
        billed_homes=int(is_monthly(days).sum()),
        months_homes=of_months.homes,
    )


def _forecast_bills(
    source: Source,
    model: SegmentModel | None,
    areas: Grouping | None,
    options: ForecastSettings,
    *,
    by_segment: bool,
) -> MonthsForecast:
    """Forecast the months of every home, however it is read."""
    days = source.days
    used = HomeMonths.of(days.daily())
    monthly = forecast_months(
        used.total(), source.weather, options, options.months, options.interval
    )
    if monthly is None:
        why = "too_few_bills" if options.months else "only_months"
        raise TooLittleData(phrase(why, least=MIN_MONTHS, count=len(used.months), days=MIN_DAYS))
    grouping, how_grouped = (
        groups.segments(source, model, options)
        if by_segment
        else (groups.everyone(days), Phrase("planning.not_asked"))
    )
    monthly = used.shared_out(monthly, grouping, areas)
    estimated = phrase("note_estimated_months", share=max(used.estimated_share, 0.0001))
    notes = [
        (used.estimated_share, estimated),
        (days.books.export_kwh, Phrase("planning.import_only")),
        (not options.country, Phrase("planning.no_country")),
    ]
    rows = monthly.coded_by_segment
    return MonthsForecast(
        monthly=monthly,
        homes=int(used.in_service.sum()),
        interval=options.interval,
        coded_by_segment=grouping.keys().clear().with_columns(homes=0) if rows is None else rows,
        groups=() if rows is None else grouping.groups,
        segment_names=grouping.names,
        remarks=(*(note for applies, note in notes if applies), how_grouped),
        quality=findings_with_bills(days),
    )


def _forecast_days(
    source: Source, model: SegmentModel | None, areas: Grouping | None, options: ForecastSettings
) -> Forecast:
    days = source.days
    history = measure_history(source, days.dates, model, areas, options, options.test_days)
    check_training_days(history, source.weather)
    context = _context(history, source.weather, options)
    with progress.stage(phrase("forecasting")):
        levels = Levels.of(history, context)
        energy, total = levels.energy_backtest(), levels.total()
        segments = levels.segments().adding_up_to(total)
        past = _past_days(history.dates, levels.totals)
        monthly = forecast_months(
            whole_months(past), source.weather, options, options.months, options.interval
        )
    future, keys = context.drivers.dates[-options.horizon :], history.grouping.keys()
    by_area = curve_by_area = None
    if areas and history.by_area:
        issued = levels.areas(history.by_area).adding_up_to(total)
        names = areas.labels.to_frame()
        by_area, curve_by_area = issued.day_table(future, names), issued.curve_table(future, names)
    by_segment, segmented = segments.day_table(future, keys), len(keys) > 1
    regressor = options.regressor
    return Forecast(
        total=total.day_table(future, None, **_weather_ahead(context)),
        coded_by_segment=by_segment if segmented else by_segment.clear(),
        by_area=by_area,
        curve=total.curve_table(future, None),
        coded_curve_by_segment=segments.curve_table(future, keys) if segmented else None,
        curve_by_area=curve_by_area,
        curve_backtest=levels.curve_backtest(history.dates),
        monthly=monthly,
        energy=energy,
        peak=levels.totals[1].backtest({}) if levels.shapes else None,
        segmenting="untested" if levels.tested is levels.totals[0] else _verdict(energy),
        groups=history.grouping.groups if segmented else (),
        history=past.tail(_HISTORY_DAYS),
        homes=round(levels.summed.series.homes[0, -1]),
        interval=options.interval,
        regressor=regressor if isinstance(regressor, str) else type(regressor).__name__,
        has_weather=source.weather is not None,
        segment_names=history.grouping.names,
        remarks=_remarks(days, history, context, options, monthly is not None),
        quality=findings_with_bills(days),
    )


def _areas(days: DayTable) -> Grouping | None:
    areas = groups.areas(days)
    if not areas and days.customers is not None:
        warn(Phrase("planning.no_area_column"))
    return areas


def _verdict(energy: Backtest) -> Verdict:
    rivals = energy.days.select("actual_kwh", "forecast_kwh", "direct_kwh").to_numpy().T
    return _VERDICTS[clear_winner(*rivals)]


def _context(
    history: History, weather: pl.DataFrame | None, options: ForecastSettings
) -> ForecastContext:
    context = make_context(history.dates, history.test_days, options.horizon, weather, options)
    learner, rates = learner_for(options.regressor, options.refit_days, options.seed)
    return replace(context, learner=learner, rates=rates, level=options.interval)


def _weather_ahead(context: ForecastContext) -> dict[str, np.ndarray]:
    if len(context.weather_scenarios) == 1:
        return {}
    return {
        "temperature_c": context.weather_scenarios[-1][-1, :, 0].round(1),
        "weather": np.where(context.weather_known[context.origins.targets[-1]], "given", "typical"),
    }


def _past_days(dates: Dates, totals: list[SeriesForecast]) -> pl.DataFrame:
    """Return each known day's energy and any peak, as if today's homes had always been there."""
    runs = dict(zip(("kwh", "peak_kw"), totals, strict=False))
    growth = totals[0].series.growth[0, -1]
    columns = {name: np.expm1(run.series.values[0] + growth).clip(0) for name, run in runs.items()}
    return rounded_frame({"date": dates, **columns})


def _remarks(
    days: DayTable,
    history: History,
    context: ForecastContext,
    options: ForecastSettings,
    has_months: bool,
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
        (
            options.months and not (has_months or is_monthly(days).any()),
            phrase("note_no_months", least=MIN_MONTHS),
        ),
        (days.books.export_kwh, Phrase("planning.import_only")),
        (not options.country, Phrase("planning.no_country")),
        (len(days.meters) > 1, history.note),
    ]
    return tuple(note for applies, note in notes if applies)
