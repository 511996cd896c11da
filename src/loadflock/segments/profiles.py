"""Each feature's distribution by segment, and what sets each segment apart."""

from collections.abc import Sequence

import numpy as np

from loadflock.arrays import (
    Floats,
    Indices,
    Mask,
    group_means,
    quantiles,
    sample_by_segment,
    sample_rows,
)
from loadflock.language import Phrase, with_semicolons
from loadflock.segments.features import HOURS_PER_DAY, Feature, FeatureTable
from loadflock.segments.results import FeatureProfile
from loadflock.segments.scaling import Scale, fit_scale
from loadflock.segments.settings import ClusterSettings

PERCENTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
SAMPLE_SIZE = 20_000
MIN_EFFECT = 0.3
MAX_DEFINING = 4


def profile_features(
    table: FeatureTable, scales: Sequence[Scale], labels: Indices, k: int
) -> tuple[FeatureProfile, ...]:
    fitted = {scale.name: scale for scale in scales}
    counted = _counted(table, labels, k)
    labels = labels[counted]
    members, everyone = sample_by_segment(labels, k, SAMPLE_SIZE), sample_rows(len(labels), 50_000)
    profiles = []
    for feature, column in zip(table.features, table.values.T, strict=True):
        if feature.kind == "curve":
            continue
        values = np.ascontiguousarray(column[counted])
        scale = fitted.get(feature.name) or fit_scale(feature, values[everyone], ClusterSettings())
        centres, mean = means_in_real_units(feature, values, labels, k)
        effect, explained = _effects(scale, values, labels, k)
        profiles.append(
            FeatureProfile(
                feature=feature,
                centres=centres,
                mean=mean,
                quantiles=np.array([_spread(feature, values[rows]) for rows in members]),
                overall=_spread(feature, values[everyone]),
                effect=effect,
                explained=explained,
                weight=scale.weight if feature.name in fitted else 0.0,
                logarithmic=scale.knee is not None,
            )
        )
    return tuple(profiles)


def _counted(table: FeatureTable, labels: Indices, k: int) -> Mask | slice:
    """All rows but the outliers, unless a segment has no others."""
    if table.outliers is None:
        return slice(None)
    return ~table.outliers | (np.bincount(labels, ~table.outliers, k) == 0)[labels]


def means_in_real_units(
    feature: Feature, values: Floats, labels: Indices, k: int
) -> tuple[Floats, float]:
    """Each segment's mean, and the mean of all. Times of day are averaged round the clock."""
    plain = Scale(name=feature.name, kind=feature.kind)
    straight = plain.straighten(values)
    overall = plain.real_units(group_means(straight, labels * 0, 1))
    return plain.real_units(group_means(straight, labels, k)), float(overall[0])


def _spread(feature: Feature, values: Floats) -> Floats:
    """Percentiles. Those of a clock are taken around its mean, and may pass 0 or 24."""
    if feature.kind == "clock":
        _, middle = means_in_real_units(feature, values, np.zeros(len(values), np.intp), 1)
        values = middle + _hours_after(middle, values)
    return quantiles(values, PERCENTILES)


def _hours_after(start: float | Floats, hours: Floats) -> Floats:
    return (hours - start + HOURS_PER_DAY / 2) % HOURS_PER_DAY - HOURS_PER_DAY / 2


def _effects(scale: Scale, values: Floats, labels: Indices, k: int) -> tuple[Floats, float]:
    known = ~np.isnan(values)
    straight, labels = scale.straighten(values[known]), labels[known]
    if not len(straight) or np.ptp(straight, axis=0).max() <= 1e-9 * scale.scale:
        return np.zeros(k), 0.0
    means, overall = group_means(straight, labels, k), straight.mean(axis=0, keepdims=True)
    size = np.linalg.norm(means - overall, axis=1) / np.sqrt(straight.var(axis=0).sum())
    direction = means[:, 0] - overall[0, 0]
    if scale.kind == "clock":
        direction = _hours_after(scale.real_units(overall), scale.real_units(means))
    explained = np.nansum(np.bincount(labels, minlength=k) * size**2) / len(labels)
    return np.copysign(size, direction), float(explained)


def defining(profiles: Sequence[FeatureProfile], segment: int) -> list[FeatureProfile]:
    """The features on which a segment stands out, the most distinctive first."""
    clear = [profile for profile in profiles if abs(profile.effect[segment]) >= MIN_EFFECT]
    return sorted(clear, key=lambda profile: -abs(profile.effect[segment]))[:MAX_DEFINING]


def description(profiles: Sequence[FeatureProfile], segment: int, size: int) -> Phrase:
    if not size:
        return Phrase("segments.empty")
    contrasts = [
        Phrase(
            "segments.contrast",
            feature=profile.feature.label,
            value=profile.feature.format(profile.centres[segment]),
            overall=profile.feature.format(profile.mean),
        )
        for profile in defining(profiles, segment)[:3]
    ]
    return (
        Phrase("segments.contrasts", parts=with_semicolons(contrasts))
        if contrasts
        else Phrase("segments.middling")
    )
