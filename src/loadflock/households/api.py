"""`segment` and `assign`."""

from typing import Any, Self

import polars as pl

from loadflock.households.features import Source, measure_to_fit, measure_to_score
from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.meters.days import DayTable
from loadflock.meters.features.settings import FeatureSettings
from loadflock.meters.features.support import checked_weather, expand
from loadflock.segments.api import build_model, fit_segments, score_segments
from loadflock.segments.changes import AssignmentsSource, as_scored_by, load_assignments
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.settings import ClusterSettings


class SegmentSettings(FeatureSettings, ClusterSettings):
    """The keywords of `segment`: the tables [features] and [clustering] of a settings file."""

    @classmethod
    def following(cls, model: SegmentModel | None, given: dict[str, Any]) -> Self:
        """Validate what was `given`, over the settings that `model` was fitted with."""
        inherited = model.inherited | recipe_of(model).settings.model_dump() if model else {}
        settings = cls.parse(inherited | given)
        expand(settings.features or ())  # refuses an unknown name
        return settings


def segment(
    days: DayTable,
    *,
    weather: Any = None,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    **keywords: Any,
) -> HouseholdSegmentation:
    """Divide homes into named segments."""
    model = None if previous is None else load_model(previous)
    settings = SegmentSettings.following(model, keywords)
    earlier = load_assignments(previous_assignments)
    source = Source(days, checked_weather(days, weather))
    homes = measure_to_fit(source, FeatureSettings.picked_from(settings))
    return fit_segments(homes, settings, model, earlier)


def assign(
    days: DayTable,
    model: ModelSource,
    *,
    weather: Any = None,
    previous_assignments: AssignmentsSource | None = None,
) -> HouseholdSegmentation:
    """Place homes in the segments of a frozen model, and say whether it still fits them."""
    model, earlier = load_model(model), load_assignments(previous_assignments)
    source = Source(days, checked_weather(days, weather))
    return score_segments(measure_to_score(source, recipe_of(model), repeats=True), model, earlier)


def fit_homes(source: Source, settings: SegmentSettings) -> tuple[SegmentModel, pl.DataFrame]:
    """Fit a model, without a report's figures. Return it with each home's `id` and `segment`."""
    homes = measure_to_fit(source, FeatureSettings.picked_from(settings))
    fitted = homes.fit(settings, None)
    model, _ = build_model(homes, fitted, settings, None)
    return model, as_scored_by(model, homes.table, fitted.scores.labels).segments


def label_homes(source: Source, model: SegmentModel) -> pl.DataFrame:
    """Return the `id` and `segment` of each home that has one under `model`."""
    table = measure_to_score(source, recipe_of(model)).table
    return as_scored_by(model, table, model.scorer.score_table(table).labels).segments
