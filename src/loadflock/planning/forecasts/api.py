"""Daily energy and peak forecasts, with the backtest that says how far to trust them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.errors import InputError, warn
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import DayTable
from loadflock.meters.features.support import checked_weather
from loadflock.planning import groups
from loadflock.planning.fleet import SILENT_DAYS, Fleet, groups_at_once, tally
from loadflock.planning.forecasts.backtest import (
    ENERGY_COLUMNS,
    PEAK_COLUMNS,
    SeriesForecast,
    clear_winner,
    forecast_parts,
    forecast_total,
    group_table,
    rounded_frame,
)
from loadflock.planning.forecasts.model import ForecastContext, last_week, linear
from loadflock.planning.forecasts.preparing import (
    ForecastSettings,
    History,
    make_context,
    measure_history,
)
from loadflock.planning.forecasts.results import Backtest, Forecast, Verdict
from loadflock.segments.model import ModelSource, load_model

phrase = phrases_of("forecast")
_HISTORY_DAYS = 56
_VERDICTS: dict[int, Verdict] = {1: "helped", 0: "tie", -1: "hurt"}


def forecast(
    days: DayTable,
    weather: Any = None,
    *,
    model: ModelSource | None = None,
    **settings: Any,
) -> Forecast:
    """Forecast daily energy and peak for the total, each segment and each transformer area.

    `weather` is a file or a frame of temperatures; days past the readings are used as the forecast
    weather. `regressor` is "ridge", "forest", "boosting" or any scikit-learn regressor. Settings:
    `horizon`, `test_days`, `interval`, `country`, `refit_days`, `k` and `seed`.
    """
    model = None if model is None else load_model(model)
    options = ForecastSettings.under(model, settings)
    weather = checked_weather(days, weather)
    history = measure_history(Source(days, weather), days.dates, model, options)
    dates = np.arange(history.dates[0], history.dates[-1] + options.horizon + 1)
    context = make_context(history, dates, weather, options)
    future, segmented = dates[-options.horizon :], len(history.grouping.groups) > 1
    with progress.stage(phrase("forecasting")):
        direct = forecast_total(history.total, context, options.interval)
        peak = None
        if days.slots_per_day > 1:
            peak = forecast_total(history.total, context, options.interval, peak=True)
        shown = _parts(history.shown, direct, peak)
        same = history.tested is history.shown
        tested = shown[0] if same else _parts(history.tested, direct, None)[0]
        summed = replace(direct, paths=[path.sum(axis=0)[None] for path in tested.paths])
        energy = _energy_backtest(dates, summed, direct, tested)
    by_segment = group_table(history.grouping.keys(), future, *shown) if segmented else None
    regressor = options.regressor
    return Forecast(
        total=_total_table(future, summed, shown[0], peak, has_weather=weather is not None),
        coded_by_segment=by_segment,
        by_area=_area_table(days, future, direct, peak),
        energy=energy,
        peak=peak.backtest(dates, "kw", _baselines(peak)) if peak else None,
        segmenting=_verdict(energy) if tested is not direct else "untested",
        groups=history.grouping.groups if segmented else (),
        history=_recent_days(history.dates, direct, peak),
        homes=round(direct.series.homes[0, -1]),
        interval=options.interval,
        regressor=regressor if isinstance(regressor, str) else type(regressor).__name__,
        has_weather=weather is not None,
        segment_names=history.grouping.names,
        remarks=_remarks(days, history, context, options),
        quality=days.findings,
    )


def _parts(
    fleet: Fleet, energy: SeriesForecast, peak: SeriesForecast | None
) -> tuple[SeriesForecast, SeriesForecast | None]:
    everyone = energy.series.homes
    if np.array_equal(fleet.homes[:, : everyone.shape[1]], everyone):
        return energy, peak  # the one part is the whole
    return forecast_parts(fleet, energy), peak and forecast_parts(fleet, peak, peak=True)


def _total_table(
    future: Dates,
    summed: SeriesForecast,
    segments: SeriesForecast,
    peak: SeriesForecast | None,
    *,
    has_weather: bool,
) -> pl.DataFrame:
    columns = {
        "date": future,
        **summed.ahead(ENERGY_COLUMNS, segments.paths[-1].sum(axis=0)[None]),
        **(peak.ahead(PEAK_COLUMNS) if peak else {}),
    }
    if has_weather:
        given = summed.context.weather_known[-len(future) :]
        columns["temperature_c"] = summed.context.weather_scenarios[-1][-1, :, 0].round(1)
        columns["weather"] = np.where(given, "given", "typical")
    return rounded_frame(columns)


def _area_table(
    days: DayTable, future: Dates, energy: SeriesForecast, peak: SeriesForecast | None
) -> pl.DataFrame | None:
    if not (areas := groups.areas(days)):
        if days.customers is not None:
            warn(Phrase("planning.no_area_column"))
        return None
    tables = []
    for batch in progress.track(
        list(areas.batches(groups_at_once(days))), phrase("forecasting_areas")
    ):
        keys = pl.DataFrame({"area": [str(group.name) for group in batch.groups]})
        fleet = tally(days, [batch])[0].fleet()
        tables.append(group_table(keys, future, *_parts(fleet, energy, peak)))
    return pl.concat(tables)


def _baselines(run: SeriesForecast) -> dict[str, np.ndarray]:
    return {
        "last_week": last_week(run.series, run.context.origins),
        "linear": linear(run.series, run.context),
    }


def _energy_backtest(
    dates: Dates, summed: SeriesForecast, direct: SeriesForecast, by_segment: SeriesForecast
) -> Backtest:
    simple = _baselines(direct)
    baselines = {
        "last_week": simple["last_week"],
        "classic": linear(by_segment.series, direct.context).sum(axis=0)[None],
        "direct": direct.paths[0],
        "linear": simple["linear"],
    }
    backtest = summed.backtest(dates, "kwh", baselines)
    if backtest.days.is_empty():
        raise InputError(phrase("nothing_tested"))
    return backtest


def _verdict(backtest: Backtest) -> Verdict:
    columns = backtest.days.select("actual_kwh", "forecast_kwh", "direct_kwh").to_numpy().T
    return _VERDICTS[clear_winner(*columns)]


def _recent_days(dates: Dates, energy: SeriesForecast, peak: SeriesForecast | None) -> pl.DataFrame:
    runs = {"kwh": energy} | ({"peak_kw": peak} if peak else {})
    growth = energy.series.growth[0, -1]
    columns = {name: np.expm1(run.series.values[0] + growth).clip(0) for name, run in runs.items()}
    return rounded_frame({"date": dates, **columns}).tail(_HISTORY_DAYS)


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
