"""What the segments look like: each feature's distribution, a scatter, and how mixed they are."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist

from loadflock import arrays
from loadflock.arrays import Floats, Indices, Mask
from loadflock.segments.features import HOURS_PER_DAY, Feature, FeatureTable
from loadflock.segments.results import FeatureProfile, Mixing, Scatter
from loadflock.segments.scaling import Scale, fit_scale
from loadflock.segments.scoring import Scores
from loadflock.segments.settings import ClusterSettings

PERCENTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
SAMPLE_SIZE = 20_000
MIN_EFFECT = 0.3
MAX_DEFINING = 4


def profile_features(
    table: FeatureTable, scales: Sequence[Scale], labels: Indices, k: int
) -> tuple[FeatureProfile, ...]:
    """Describe each feature by segment, in real units. The slots of a curve get no profile."""
    fitted = {scale.name: scale for scale in scales}
    counted = _counted(table, labels, k)
    outliers = len(labels) - len(labels[counted])
    labels = labels[counted]
    members, everyone = (
        arrays.sample_by_segment(labels, k, SAMPLE_SIZE),
        arrays.sample_rows(len(labels), 50_000),
    )
    profiles = []
    for feature, column in zip(table.features, table.values.T, strict=True):
        if feature.kind == "curve":
            continue
        values = np.ascontiguousarray(column[counted])
        scale = fitted.get(feature.name) or fit_scale(feature, values[everyone], ClusterSettings())
        centres, mean = means_in_real_units(feature, values, labels, k)
        effect, explained = _effects(scale, values, labels, k)
        contrast = effect if feature.kind == "clock" else _contrasts(scale, values, centres, mean)
        profiles.append(
            FeatureProfile(
                feature=feature,
                centres=centres,
                mean=mean,
                outliers=outliers,
                quantiles=np.array([_spread(feature, values[rows]) for rows in members]),
                overall=_spread(feature, values[everyone]),
                effect=effect,
                contrast=contrast,
                explained=explained,
                weight=scale.weight if feature.name in fitted else 0.0,
                logarithmic=scale.asinh_scale is not None,
            )
        )
    return tuple(profiles)


def _counted(table: FeatureTable, labels: Indices, k: int) -> Mask | slice:
    """Pick all rows but the outliers, unless a segment has no others."""
    if table.outliers is None:
        return slice(None)
    return ~table.outliers | (np.bincount(labels, ~table.outliers, k) == 0)[labels]


def means_in_real_units(
    feature: Feature, values: Floats, labels: Indices, k: int
) -> tuple[Floats, float]:
    """Return each segment's mean, and that of all. Times of day are averaged round the clock."""
    plain = Scale(name=feature.name, kind=feature.kind)
    transformed = plain.transform(values)
    overall = plain.real_units(arrays.group_means(transformed, labels * 0, 1))
    return plain.real_units(arrays.group_means(transformed, labels, k)), float(overall[0])


def _spread(feature: Feature, values: Floats) -> Floats:
    """Return percentiles. Those of a clock are taken around its mean, and may pass 0 or 24."""
    if feature.kind == "clock":
        _, middle = means_in_real_units(feature, values, np.zeros(len(values), np.intp), 1)
        values = middle + _hours_after(middle, values)
    return arrays.quantiles(values, PERCENTILES)


def _hours_after(start: float | Floats, hours: Floats) -> Floats:
    return (hours - start + HOURS_PER_DAY / 2) % HOURS_PER_DAY - HOURS_PER_DAY / 2


def _effects(scale: Scale, values: Floats, labels: Indices, k: int) -> tuple[Floats, float]:
    known = ~np.isnan(values)
    transformed, labels = scale.transform(values[known]), labels[known]
    if not len(transformed) or np.ptp(transformed, axis=0).max() <= 1e-9 * scale.scale:
        return np.zeros(k), 0.0
    means, overall = (
        arrays.group_means(transformed, labels, k),
        transformed.mean(axis=0, keepdims=True),
    )
    size = np.linalg.norm(means - overall, axis=1) / np.sqrt(transformed.var(axis=0).sum())
    direction = means[:, 0] - overall[0, 0]
    if scale.kind == "clock":
        direction = _hours_after(scale.real_units(overall), scale.real_units(means))
    explained = np.nansum(np.bincount(labels, minlength=k) * size**2) / len(labels)
    return np.copysign(size, direction), float(explained)


def explained_share(scale: Scale, values: Floats, labels: Indices, k: int) -> float:
    """Return the share of a feature's variance that lies between segments."""
    return _effects(scale, values, labels, k)[1]


def _contrasts(scale: Scale, values: Floats, centres: Floats, mean: float) -> Floats:
    """Return how far each printed centre lies from the printed mean, in standard deviations.

    For a skewed feature this can differ in sign from the effect, which compares means of logs.
    """
    known = scale.transform(values[~np.isnan(values)])
    gaps = (scale.transform(centres) - scale.transform(np.array([mean])))[:, 0]
    return gaps / known.std() if len(known) and np.ptp(known) > 1e-9 * scale.scale else gaps * 0


def defining(profiles: Sequence[FeatureProfile], segment: int) -> list[FeatureProfile]:
    """Return the features on which a segment stands out, the most distinctive first."""
    clear = [profile for profile in profiles if abs(profile.effect[segment]) >= MIN_EFFECT]
    # "High" must not stand beside a figure that is below the average.
    clear = [each for each in clear if each.effect[segment] * each.contrast[segment] > 0]
    # A segment is known by the kinds that it holds, not by all those that it lacks.
    clear = [each for each in clear if not each.feature.category or each.effect[segment] > 0]
    return sorted(clear, key=lambda profile: -abs(profile.effect[segment]))[:MAX_DEFINING]


SCATTER_POINTS = 2500
MIN_POINTS_A_SEGMENT = 40
BORDERLINE_MARGIN = 0.2
_BINS = 20


def scatter(centres: Floats, scores: Scores) -> Scatter:
    """Project a sample of the customers, and the centres, onto up to three principal axes."""
    fair = arrays.sample_rows(len(scores.labels), SCATTER_POINTS)
    few_of_each = arrays.sample_by_segment(scores.labels, len(centres), MIN_POINTS_A_SEGMENT)
    # Shuffled, so that a point's place in the page says nothing of its id.
    shown = np.random.default_rng(0).permutation(np.unique(np.concatenate([fair, *few_of_each])))
    middle = scores.rows[fair].mean(axis=0)
    variances, axes = arrays.principal_axes(scores.rows[fair])
    shares = variances[:3].clip(0) / (variances.sum() or 1)
    axes = axes[:, : len(shares)]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(shares))])
    order = _best_plane_first(centres @ axes, shares)
    axes, shares = axes[:, order], shares[order]
    return Scatter(
        points=(scores.rows[shown] - middle) @ axes,
        segment=scores.labels[shown],
        membership=scores.highest[shown],
        centres=(centres - middle) @ axes,
        loadings=axes,
        explained=shares,
    )


def _best_plane_first(centres: Floats, shares: Floats) -> list[int]:
    """Order the axes so that, on the first two, no segment hides behind another."""
    if len(shares) < 3:
        return list(range(len(shares)))
    planes = map(list, combinations(range(3), 2))
    best = max(planes, key=lambda two: np.sqrt(pdist(centres[:, two]).min()) * shares[two].sum())
    return [*best, 3 - sum(best)]


def mixing(scores: Scores) -> Mixing:
    """Measure how clear-cut the memberships are."""
    k = scores.memberships.shape[1]
    bins = np.minimum(scores.highest * _BINS, _BINS - 1).astype(np.intp)
    return Mixing(
        mean_membership=arrays.group_means(scores.memberships, scores.labels, k),
        bin_edges=np.linspace(0, 1, _BINS + 1),
        counts=arrays.cross_counts(scores.labels, bins, (k, _BINS)),
        borderline_share=float(np.mean(scores.margin < BORDERLINE_MARGIN)),
        far_share=float(scores.far.mean()),
        far_count=int(scores.far.sum()),
    )
