"""Segmenting any feature table, and scoring one with a frozen model."""

from dataclasses import replace
from typing import Any

import numpy as np

from loadflock.language import Phrase
from loadflock.segments import frames, views, wording
from loadflock.segments.composition import make_up
from loadflock.segments.drift import measure_drift
from loadflock.segments.features import FeatureTable
from loadflock.segments.fitting import Fitted
from loadflock.segments.matching import Predecessor
from loadflock.segments.migration import Earlier, as_scored_by, migrate
from loadflock.segments.model import Baseline, SegmentModel
from loadflock.segments.profiles import defining, description, profile_features
from loadflock.segments.results import Drift, FeatureProfile, Fit, Migration, Segment, Segmentation
from loadflock.segments.scoring import Scores, noise_floor
from loadflock.segments.settings import ClusterSettings


def describe_fit(
    table: FeatureTable,
    fitted: Fitted,
    settings: ClusterSettings,
    previous: Predecessor | None = None,
    earlier: Earlier | None = None,
) -> Segmentation:
    """The result of `fit_model`. Migration is from `earlier`, or else from the previous model."""
    model, scores, migration = fitted.model, fitted.scores, None
    if earlier is None and previous:
        earlier = as_scored_by(previous.model, table, previous.scored)
    if earlier:
        migration = migrate(earlier, table, model, scores.labels, model.baseline.moved_share)
    segments = _segments(model, scores, fitted.profiles, previous)
    used: dict[str, Any] = {"seed": settings.seed, "device": settings.device}
    if settings.swarm:
        used["swarm"] = repr(replace(settings.swarm, callback=None))
    return _result(table, model, scores, fitted.profiles, segments, used, fitted.fit, migration)


def describe_scores(
    table: FeatureTable,
    model: SegmentModel,
    scores: Scores,
    earlier: Earlier | None = None,
    expected: Baseline | None = None,
) -> Segmentation:
    """The result of `score_table`. Drift is from `expected`, or else from the model's baseline."""
    expected, migration = expected or model.baseline, None
    if earlier:
        floors = [f for f in (expected.moved_share, noise_floor(model, table)) if f is not None]
        migration = migrate(earlier, table, model, scores.labels, max(floors, default=None))
    profiles = profile_features(table, model.scales, scores.labels, len(model.segments))
    segments, drift = (
        _segments(model, scores, profiles),
        measure_drift(table, model, scores, expected),
    )
    return _result(table, model, scores, profiles, segments, {}, None, migration, drift)


def _segments(
    model: SegmentModel,
    scores: Scores,
    profiles: tuple[FeatureProfile, ...],
    previous: Predecessor | None = None,
) -> tuple[Segment, ...]:
    return tuple(
        Segment(
            number=saved.number,
            name=saved.name.phrase,
            advice=saved.advice.phrase,
            description=description(profiles, index, size),
            colour=saved.colour,
            size=size,
            share=size / len(scores.labels),
            defining=tuple(profile.feature.name for profile in defining(profiles, index)),
            is_new=previous is not None and saved.number not in previous.model.numbers,
        )
        for index, (saved, size) in enumerate(
            zip(model.segments, scores.sizes.tolist(), strict=True)
        )
    )


def _result(
    table: FeatureTable,
    model: SegmentModel,
    scores: Scores,
    profiles: tuple[FeatureProfile, ...],
    segments: tuple[Segment, ...],
    used: dict[str, Any],
    fit: Fit | None,
    migration: Migration | None,
    drift: Drift | None = None,
) -> Segmentation:
    mixing = views.mixing(scores)
    settings = {
        "k": len(segments),
        "method": model.method,
        "m": model.m,
        **(model.geometry.own_setting if model.geometry else {}),
        **model.fitted_with,
        **used,
    }
    changes: list[Phrase] = [each.sentence for each in (drift, migration) if each]
    return Segmentation(
        model=model,
        segments=segments,
        assignments=frames.assignments(table, model, scores),
        segment_table=frames.segment_table(table, segments, profiles, scores.labels),
        findings=(
            wording.headline(table, segments, frozen=fit is None),
            *changes,
            *wording.renewal(segments, fit),
            wording.largest(segments, table.noun),
            *wording.clarity(fit, int(scores.far.sum()), table.noun),
        ),
        notes=wording.notes(
            table, model, fit, np.isnan(table.pick(table.values, model.feature_names))
        ),
        noun=table.noun,
        status_counts=frames.status_counts(table),
        profiles=profiles,
        scatter=views.scatter(table, model, scores),
        mixing=mixing,
        make_up=make_up(table, scores.labels, len(segments)),
        fit=fit,
        migration=migration,
        drift=drift,
        settings=settings | {"features": model.feature_names},
        settings_shown=wording.settings_shown(settings),
    )
