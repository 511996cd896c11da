"""`segment` and `assign`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices
from loadflock.households.features import Homes, Source, measure_to_score
from loadflock.households.findings import findings_with_load
from loadflock.households.fitting import SegmentSettings, fit_source
from loadflock.households.load_curves import measure_load
from loadflock.households.recipe import Recipe, recipe_of
from loadflock.households.results import HouseholdSegmentation, Load
from loadflock.language import Phrase, in_a_row
from loadflock.meters.days import DayTable
from loadflock.meters.features.support import label
from loadflock.segments.api import describe_fit, describe_scores
from loadflock.segments.migration import AssignmentsSource, load_assignments
from loadflock.segments.model import ModelSource, load_model
from loadflock.segments.results import Segmentation
from loadflock.segments.scoring import score_table


def segment(
    days: DayTable,
    *,
    weather: Any = None,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    **settings: Any,
) -> HouseholdSegmentation:
    """Divide homes into named segments.

    `weather` is the result of `read_weather`, or a file for it. `previous` is an earlier model or
    its file: its settings are the defaults, and its segments keep their numbers, names and colours.
    `previous_assignments` is an earlier result or its assignments.csv, to count migration from.
    `settings` are the keys of [features] and [clustering], such as `k=4` or `features="extended"`.
    """
    model = None if previous is None else load_model(previous)
    parsed = SegmentSettings.following(model, settings)
    earlier = None if previous_assignments is None else load_assignments(previous_assignments)
    source = Source.of(days, weather)
    made = fit_source(source, parsed, model)
    result = describe_fit(made.homes.table, made.fitted, parsed, made.previous, earlier)
    return _with_load(result, source, made.homes, made.fitted.scores.labels)


def assign(
    days: DayTable,
    model: ModelSource,
    *,
    weather: Any = None,
    previous_assignments: AssignmentsSource | None = None,
) -> HouseholdSegmentation:
    """Place homes in the segments of a frozen model, and say whether it still fits them.

    `previous_assignments` is an earlier result or its assignments.csv, to count migration from.
    """
    model = load_model(model)
    earlier = None if previous_assignments is None else load_assignments(previous_assignments)
    source = Source.of(days, weather)
    homes = measure_to_score(source, recipe_of(model), repeats=True)
    scores = homes.seasons.excuse(score_table(model, homes.table), model, homes.day_counts)
    expected = homes.seasons.expected(model.baseline, homes.day_counts)
    result = describe_scores(homes.table, model, scores, earlier, expected)
    return _with_load(_allowing_for_season(result, homes), source, homes, scores.labels)


def _allowing_for_season(result: Segmentation, homes: Homes) -> Segmentation:
    """Drift may be nothing but a season that the model never saw, or a few weeks' weather."""
    drift, day_counts = result.drift, homes.survey.days_by_month.sum(axis=0)
    seen = np.isin(np.arange(1, 13), homes.recipe.months_seen)
    known = day_counts[seen].sum() > day_counts.sum() / 2
    is_short = np.count_nonzero(day_counts) <= 3 and seen.all()
    if not drift or not drift.refit or (known and not is_short):
        return result
    cause = Phrase("homes.short_period" if known else "homes.other_season")
    sentence = in_a_row([drift.sentence, cause])
    findings = tuple(sentence if each is drift.sentence else each for each in result.findings)
    return replace(result, drift=replace(drift, sentence=sentence), findings=findings)


def _with_load(
    result: Segmentation, source: Source, homes: Homes, labels: Indices
) -> HouseholdSegmentation:
    settings, every_label = homes.recipe.settings, np.full(len(homes.known), -1)
    every_label[homes.known] = labels
    almanac = source.almanac(settings)
    load = measure_load(source.days, almanac, homes.survey, every_label, len(result.segments))
    energy = {
        "energy_kwh": load.energy_kwh,
        "energy_share": load.energy_share,
        "system_peak_share": load.peak_share,
    }
    table = result.segment_table
    at = table.columns.index("share") + 1
    whole = replace(
        result,
        segment_table=table[:, :at]
        .hstack(pl.DataFrame(energy).fill_nan(None))
        .hstack(table[:, at:]),
        findings=tuple(findings_with_load(result, load)),
        notes=(*homes.notes, *result.notes),
        settings=settings.model_dump(mode="json") | result.settings,
        settings_shown=(*_settings_shown(homes.recipe, load), *result.settings_shown),
    )
    days = source.days
    return HouseholdSegmentation(**vars(whole), load=load, books=days.books, quality=days.findings)


def _settings_shown(recipe: Recipe, load: Load) -> Iterator[tuple[Phrase, Phrase | str]]:
    settings, used = recipe.settings, set(recipe.features)
    values: dict[str, Phrase | str] = {
        "features": Phrase("segments.listed", parts=[label(name) for name in recipe.features])
    }
    if load.slots_per_day > 1:
        values |= {"peak_window": settings.peak_window, "valley_window": settings.valley_window}
    if used & {"tier2_share", "tier3_share"}:
        values["tier_limits"] = " / ".join(f"{limit:g}" for limit in settings.tier_limits_kwh)
    if used & {"cooling_slope", "heating_slope"}:
        values["degrees"] = f"{settings.cold_below_c:g} / {settings.hot_above_c:g}"
    values["holidays"] = settings.country or Phrase("homes.no_holidays")
    values["hemisphere"] = Phrase("homes.south" if settings.southern else "homes.north")
    return ((Phrase(f"homes.setting_{name}"), value) for name, value in values.items())
