"""Fitting and scoring homes, without the descriptions that a report needs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from loadflock.households.features import (
    Homes,
    Source,
    measure_to_fit,
    measure_to_score,
    stacked,
)
from loadflock.households.naming import name_homes
from loadflock.households.recipe import columns_of, recipe_of
from loadflock.households.seasonal_adjustment import Seasons
from loadflock.meters.days import DayTable
from loadflock.meters.features.settings import FeatureSettings
from loadflock.meters.features.support import expand
from loadflock.segments.fitting import Fitted, fit_model
from loadflock.segments.matching import Predecessor
from loadflock.segments.migration import as_scored_by
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.scoring import score_table
from loadflock.segments.settings import INHERITED, ClusterSettings


class SegmentSettings(FeatureSettings, ClusterSettings):
    """The keywords of `segment`."""

    @classmethod
    def following(cls, model: SegmentModel | None, given: dict[str, Any]) -> "SegmentSettings":
        """What was `given`, over the settings that `model` was fitted with."""
        inherited = {}
        if model:
            inherited = {key: value for key, value in model.fitted_with.items() if key in INHERITED}
            inherited |= recipe_of(model).settings.model_dump()
        settings = cls.parse(inherited | {k: v for k, v in given.items() if v is not None})
        expand(settings.features or ())  # refuses an unknown name
        return settings

    @property
    def of_features(self) -> FeatureSettings:
        return FeatureSettings(
            **{name: getattr(self, name) for name in FeatureSettings.model_fields}
        )


@dataclass(frozen=True)
class FittedHomes:
    homes: Homes
    fitted: Fitted
    previous: Predecessor | None


def fit_source(
    source: Source, settings: SegmentSettings, previous: SegmentModel | None = None
) -> FittedHomes:
    homes = measure_to_fit(source, settings.of_features)
    predecessor = _predecessor(source, homes, previous) if previous else None
    namer = partial(name_homes, homes.traits)
    fitted = fit_model(homes.table, settings, namer=namer, previous=predecessor)
    found, recipe = homes.survey, homes.recipe
    known = homes.known[found.sample]
    months = homes.seasons.with_baselines(
        fitted.model,
        stacked(found.months, recipe.features)[known],
        found.days_by_month[found.sample[known]],
        fitted.scores.labels[(np.cumsum(homes.known) - 1)[found.sample[known]]],
    )
    origin = {
        "source": "meters",
        "recipe": recipe.model_copy(update={"months": months}).model_dump(mode="json"),
        "fitted_from": source.dates[0].item(),
        "fitted_until": source.dates[-1].item(),
    }
    model = fitted.model.model_copy(update=origin)
    seasons = replace(homes.seasons, effects=months)
    scores = seasons.excuse(fitted.scores, model, homes.day_counts)
    return FittedHomes(homes, replace(fitted, model=model, scores=scores), predecessor)


def _predecessor(source: Source, homes: Homes, model: SegmentModel) -> Predecessor:
    recipe, found = recipe_of(model), homes.survey
    if recipe.settings != homes.recipe.settings or not set(recipe.features) <= set(found.values):
        found = measure_to_score(source, recipe).survey
    seasons = Seasons(columns_of(recipe.features, recipe.settings), recipe.months)
    values = seasons.adjust(stacked(found.values, recipe.features), found.days_by_month)
    return Predecessor.of(model, values[homes.known])


def fit_homes(
    days: DayTable,
    *,
    weather: Any = None,
    until: Any = None,
    like: ModelSource | None = None,
    **settings: Any,
) -> tuple[SegmentModel, pl.DataFrame]:
    """Fit a model. Returns it with the `id` and `segment` of each home that has one.

    With `until`, the last date to use, nothing later affects the result: not even the homes'
    statuses. `like` is a model whose settings and number of segments are copied, and nothing else.
    """
    pattern = None if like is None else load_model(like)
    copied = {"k": len(pattern.segments), "m": pattern.m} if pattern else {}
    parsed = SegmentSettings.following(pattern, copied | settings)
    result = fit_source(Source.of(days, weather, until), parsed)
    model = result.fitted.model
    return model, as_scored_by(model, result.homes.table, result.fitted.scores.labels).segments


def label_homes(
    days: DayTable, model: ModelSource, *, weather: Any = None, until: Any = None
) -> pl.DataFrame:
    """The `id` and `segment` of each home that has one under `model`, from days up to `until`."""
    model = load_model(model)
    table = measure_to_score(Source.of(days, weather, until), recipe_of(model)).table
    return as_scored_by(model, table, score_table(model, table).labels).segments
