"""The two jobs that homes and tables share: fitting segments, and scoring with a frozen model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Verbatim
from loadflock.language.status import Status, count_statuses
from loadflock.segments import profiling
from loadflock.segments.changes import Earlier, Expectation, as_scored_by, measure_drift, migrate
from loadflock.segments.composition import make_up
from loadflock.segments.features import FeatureTable
from loadflock.segments.fitting import Fitted, Predecessor, fit_centres
from loadflock.segments.geometry import Typicalities
from loadflock.segments.model import SavedSegment, SegmentModel
from loadflock.segments.naming import SegmentLabel, description, distinct_names
from loadflock.segments.results import FeatureProfile, Segment, Segmentation, around_features
from loadflock.segments.scoring import Scores
from loadflock.segments.settings import INHERITED, ClusterSettings, own_setting

R = TypeVar("R", bound=Segmentation)
Profiles = tuple[FeatureProfile, ...]


@dataclass(frozen=True)
class Population(ABC, Generic[R]):
    """Measured customers, and the steps of segmenting that depend on where they came from."""

    table: FeatureTable

    @abstractmethod
    def values_for(self, model: SegmentModel) -> Floats:
        """Return these customers' values of another model's features."""

    @abstractmethod
    def name_segments(self, profiles: Profiles, labels: Indices, k: int) -> list[SegmentLabel]:
        """Return each new segment's name and advice."""

    @abstractmethod
    def origin(self, fitted: Fitted) -> dict[str, Any]:
        """Return the model's fields that say how the features were made."""

    @abstractmethod
    def result(self, labels: Indices, **shared: Any) -> R:
        """Make the result from the fields of `Segmentation`, and those of its own."""

    def fit(self, settings: Any, previous: Predecessor | None) -> Fitted:
        """Fit the centres."""
        return fit_centres(self.table, settings, previous)

    def allow_for_period(self, scores: Scores, model: SegmentModel) -> Scores:
        """Return the scores, with any allowance for a period unlike the model's."""
        return scores

    def expected(self, model: SegmentModel) -> Expectation:
        """Return what to judge drift against."""
        return Expectation(model.baseline)

    def settle(self, model: SegmentModel, scores: Scores) -> tuple[Indices, dict[str, Any]]:
        """Return each customer's segment in the light of any past, and more for `result`."""
        return scores.labels, {}

    @property
    def remembers(self) -> bool:
        """Whether `settle` has a past to go by."""
        return False


def fit_segments(
    population: Population[R],
    settings: ClusterSettings,
    previous: SegmentModel | None = None,
    earlier: Earlier | None = None,
) -> R:
    """Fit, name and describe segments. Migration is from `earlier`, or else from `previous`."""
    table = population.table
    before = Predecessor.of(previous, population.values_for(previous)) if previous else None
    fitted = population.fit(settings, before)
    model, profiles = build_model(population, fitted, settings, previous)
    scores = population.allow_for_period(fitted.scores, model)
    if before and not earlier:
        earlier = as_scored_by(before.model, table, before.scored)
    used: dict[str, Any] = {"seed": settings.seed, "device": settings.device}
    if settings.swarm:
        used["swarm"] = repr(replace(settings.swarm, callback=None))
    labels, own = population.settle(model, scores)
    if population.remembers:
        profiles = profiling.profile_features(table, model.scales, labels, len(model.segments))
    floor, alone = model.baseline.moved_share, scores.labels if population.remembers else None
    return population.result(
        labels,
        **_describe(table, model, scores, labels, profiles, previous, used),
        **own,
        fit=fitted.fit,
        migration=earlier and migrate(earlier, table, model, labels, floor, alone),
        drift=None,
    )


def score_segments(population: Population[R], model: SegmentModel, earlier: Earlier | None) -> R:
    """Place customers in a frozen model's segments, and measure drift and any migration."""
    table = population.table
    scores = population.allow_for_period(model.scorer.score_table(table), model)
    expected, (labels, own) = population.expected(model), population.settle(model, scores)
    migration = None
    if earlier:
        floors = (expected.baseline.moved_share, model.scorer.noise_floor(table))
        floor = max((each for each in floors if each is not None), default=None)
        alone = scores.labels if population.remembers else None
        migration = migrate(earlier, table, model, labels, floor, alone)
    profiles = profiling.profile_features(table, model.scales, labels, len(model.segments))
    return population.result(
        labels,
        **_describe(table, model, scores, labels, profiles, None, {}),
        **own,
        fit=None,
        migration=migration,
        drift=measure_drift(table, model, scores, expected),
    )


def build_model(
    population: Population, fitted: Fitted, settings: ClusterSettings, previous: SegmentModel | None
) -> tuple[SegmentModel, Profiles]:
    """Name fitted segments, and return their model with the profiles that the names rest on."""
    scorer, labels, k = fitted.scorer, fitted.scores.labels, len(fitted.numbers)
    profiles = profiling.profile_features(population.table, scorer.scales, labels, k)
    model = SegmentModel(
        segments=_saved_segments(fitted, population.name_segments(profiles, labels, k), previous),
        highest_number=max(previous.highest_number if previous else 0, *fitted.numbers),
        method=settings.method,
        m=scorer.m,
        scales=scorer.scales,
        projection=scorer.projection,
        geometry=scorer.geometry,
        baseline=fitted.baseline,
        n_fitted=len(labels),
        fitted_with=settings.model_dump(include=INHERITED),
        **population.origin(fitted),
    )
    return model, profiles


def _saved_segments(
    fitted: Fitted, named: Sequence[SegmentLabel], previous: SegmentModel | None
) -> tuple[SavedSegment, ...]:
    """Build the model's segments. One that carries on keeps its name, advice and colour."""
    numbers, scorer = fitted.numbers, fitted.scorer
    kept = [each for each in previous.segments if each.number in numbers] if previous else []
    parts = {segment.number: segment.model_dump() for segment in kept}
    fresh = {n: label for n, label in zip(numbers, named, strict=True) if n not in parts}
    names = distinct_names(fresh, [segment.name.text for segment in kept])
    colours = (c for c in range(len(numbers)) if all(c != each.colour for each in kept))
    for (n, label), colour in zip(fresh.items(), colours, strict=False):
        parts[n] = {"number": n, "name": names[n], "advice": label.advice, "colour": colour}
    return tuple(
        SavedSegment.model_validate(parts[number] | {"centre": centre, "reach": reach})
        for number, centre, reach in zip(
            numbers, scorer.centres.tolist(), scorer.reaches, strict=True
        )
    )


def _describe(
    table: FeatureTable,
    model: SegmentModel,
    scores: Scores,
    labels: Indices,
    profiles: Profiles,
    previous: SegmentModel | None,
    used: dict[str, Any],
) -> dict[str, Any]:
    """Return the fields of `Segmentation` that fitting and scoring fill in alike."""
    k = len(model.segments)
    unknown = np.isnan(table.pick(table.values, model.feature_names))
    method = {"k": k, "method": model.method, "m": model.m} | own_setting(model.geometry)
    return {
        "model": model,
        "segments": _segments(model, labels, profiles, previous),
        "assignments": _assignments(table, model, scores, labels),
        "status_counts": count_statuses(table.roster["status"]),
        "noun": table.noun,
        "features": table.features,
        "profiles": profiles,
        "curve_means": {
            feature.name: profiling.means_in_real_units(feature, values, labels, k)[0]
            for feature, values in zip(table.features, table.values.T, strict=True)
            if feature.kind == "curve"
        },
        "partly_known": int(unknown[:, ~unknown.all(axis=0)].any(axis=1).sum()),
        "scatter": profiling.scatter(model.centres, scores),
        "mixing": profiling.mixing(scores),
        "make_up": make_up(table, labels, k),
        "settings": method | model.inherited | used | {"features": model.feature_names},
    }


def _segments(
    model: SegmentModel, labels: Indices, profiles: Profiles, previous: SegmentModel | None
) -> tuple[Segment, ...]:
    sizes = np.bincount(labels, minlength=len(model.segments)).tolist()
    return tuple(
        Segment(
            number=saved.number,
            name=saved.name.text,
            advice=saved.advice.text,
            description=Verbatim.of(description(profiles, index, sizes[index])),
            colour=saved.colour,
            size=sizes[index],
            share=sizes[index] / len(labels),
            defining=tuple(profile.feature.name for profile in profiling.defining(profiles, index)),
            is_new=previous is not None and saved.number not in previous.numbers,
        )
        for index, saved in enumerate(model.segments)
    )


def _assignments(
    table: FeatureTable, model: SegmentModel, scores: Scores, labels: Indices
) -> pl.DataFrame:
    numbers = np.array(model.numbers, np.int32)
    first = {
        "segment": numbers[labels],
        "segment_name": pl.Series([each.name.en for each in model.segments]).gather(labels),
        **{f"membership_{n}": x for n, x in zip(numbers, scores.memberships.T, strict=True)},
    }
    last: dict[str, Any] = {
        "second_segment": numbers[scores.second],
        "margin": scores.margin,
        "distance": scores.distance,
        "far": scores.far,
    }
    if isinstance(model.geometry, Typicalities):
        last["typicality"] = model.geometry.typicality(scores.distance, scores.labels)
    columns = zip(table.features, table.values.T, strict=True)
    features = {each.name: values for each, values in columns if not each.category}
    scored, roster = around_features(first, features, last), table.roster.select("id", "status")
    if len(scored) < len(roster):
        ok = pl.col("status") == Status.OK
        row = roster.select(pl.when(ok).then(ok.cum_sum().cast(pl.Int64) - 1)).to_series()
        scored = scored.select(pl.all().gather(row))
    return roster.hstack(scored)
