"""From a feature table to a model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from loadflock import progress
from loadflock.arrays import Floats, Indices, Mask, group_means, sample_by_segment
from loadflock.errors import InputError
from loadflock.segments import methods
from loadflock.segments.choose_k import scan_k
from loadflock.segments.features import FeatureTable
from loadflock.segments.matching import Predecessor
from loadflock.segments.methods import Solution
from loadflock.segments.model import Baseline, SavedSegment, SegmentModel
from loadflock.segments.naming import Namer, Story, distinct_names, name_by_contrast
from loadflock.segments.profiles import profile_features
from loadflock.segments.projection import Projection
from loadflock.segments.results import FeatureProfile, Fit
from loadflock.segments.scaling import Scale, fill_with_medians, fit_scales, scale_rows
from loadflock.segments.scoring import Scores, baseline_of, noise_floor, place
from loadflock.segments.settings import INHERITED, ClusterSettings

# A refit leaves last time's segments only for a solution that is better by more than this.
REFIT_TOLERANCE = 0.03
# In root-mean-square distances from the mean.
STRAY_DISTANCE = 3.5


@dataclass(frozen=True)
class Fitted:
    model: SegmentModel
    scores: Scores
    profiles: tuple[FeatureProfile, ...]
    fit: Fit


class Space(NamedTuple):
    """A table's rows where distances are measured."""

    scales: tuple[Scale, ...]
    projection: Projection | None
    rows: Floats
    picked: Mask  # those that shape the centres
    training: Floats  # the picked rows, with their gaps filled


def fit_model(
    table: FeatureTable,
    settings: ClusterSettings,
    *,
    namer: Namer = name_by_contrast,
    previous: Predecessor | None = None,
    pca: float | None = None,
    scales: tuple[Scale, ...] | None = None,
) -> Fitted:
    """Fit segments. `pca` is how many principal axes to keep, or what share of the variance."""
    scales, projection, rows, picked, training = scale_for_fit(table, settings, pca, scales)
    scan = None
    if settings.k is None:
        scan = scan_k(
            training, settings, table.noun, len(previous.model.segments) if previous else None
        )
    k = scan.chosen if scan else settings.k
    assert k is not None
    m = scan.m if scan else methods.auto_m(training, k, settings)
    with progress.stage("Fitting segments"):
        solution = _solve(training, k, m, settings, previous, picked)
    scores = place(rows, solution.centres, solution.m, geometry=solution.geometry)
    kept = previous.successors(scores.labels, k) if previous else {}
    first_free = previous.model.highest_number + 1 if previous else 1
    numbers = _numbers(scores.sizes, kept, first_free)
    order = np.argsort(numbers)
    reaches, solution = _reaches(scores, solution.centres)[order], solution.reordered(order)
    centres, numbers = solution.centres, numbers[order]
    scores = place(rows, centres, solution.m, reaches, solution.geometry)
    profiles = profile_features(table, scales, scores.labels, k)
    stories = namer(profiles, scores.labels, k)
    segments = _segments(numbers, centres, reaches, stories, list(kept.values()))
    model = _model(segments, scales, solution, settings, baseline_of(scores), first_free, len(rows))
    model = model.model_copy(update={"projection": projection})
    baseline = model.baseline.model_copy(update={"moved_share": noise_floor(model, table)})
    before = previous.model.segments if previous else ()
    fit = Fit(
        method=settings.method,
        m=solution.m,
        objective_history=solution.history,
        swarm_history=solution.swarm_history,
        n_iter=solution.n_iter,
        measures=methods.measure(training, solution),
        scan=scan,
        kept_out=int((~picked).sum()),
        gone=tuple(old.name.phrase for old in before if old.number not in numbers),
    )
    return Fitted(model.model_copy(update={"baseline": baseline}), scores, profiles, fit)


def scale_for_fit(
    table: FeatureTable,
    settings: ClusterSettings,
    pca: float | None,
    scales: tuple[Scale, ...] | None = None,
) -> Space:
    _check_size(table, settings)
    scales, rows, filled = _scaled(table, settings, scales)
    picked = without_strays(filled, settings) if table.outliers is None else ~table.outliers
    if table.outliers is None and not picked.all():
        scales, rows, filled = _scaled(replace(table, outliers=~picked), settings)
    training = filled if picked.all() else filled[picked]
    if projection := Projection.fit(training, pca) if pca else None:
        rows = projection.flatten(rows)
        training = rows[picked]
    _check_variety(training, table, settings)
    return Space(scales, projection, rows, picked, training)


def _scaled(
    table: FeatureTable, settings: ClusterSettings, scales: tuple[Scale, ...] | None = None
) -> tuple[tuple[Scale, ...], Floats, Floats]:
    """The scales, the scaled rows, and those rows with their gaps filled."""
    scales = scales or fit_scales(table, settings)
    rows = scale_rows(scales, table.pick(table.comparable, [scale.name for scale in scales]))
    return scales, rows, fill_with_medians(rows)


def _check_size(table: FeatureTable, settings: ClusterSettings) -> None:
    k, n = settings.k or settings.k_min, len(table.values)
    if n < k:
        remedy = "Lower --k" if n >= 2 else "Add more data, or use `assign` with a saved model"
        raise InputError(
            f"{k} segments need at least {k} {table.noun}, but {n} can be used. {remedy}."
        )


def _check_variety(rows: Floats, table: FeatureTable, settings: ClusterSettings) -> None:
    k, distinct = settings.k or settings.k_min, methods.count_distinct(rows)
    if distinct < k:
        names = ", ".join(feature.name for feature in table.fitted[:6])
        raise InputError(
            f"{k} segments cannot be told apart: the {len(table.values)} {table.noun} have only "
            f"{distinct} distinct set of features ({names}). Lower --k, or use other features."
        )


def without_strays(rows: Floats, settings: ClusterSettings) -> Mask:
    """Extreme rows that are too few to be a segment would each take a centre for themselves."""
    squared = methods.squared_distances(rows, rows.mean(axis=0, keepdims=True))[:, 0]
    near = squared <= STRAY_DISTANCE**2 * squared.mean()
    too_few = (~near).sum() < max(settings.min_share * len(rows), 2)
    enough_left = methods.count_distinct(rows[near][:5000]) > (settings.k or settings.k_min)
    return near if too_few and enough_left else np.ones(len(rows), bool)


def _solve(
    rows: Floats,
    k: int,
    m: float | None,
    settings: ClusterSettings,
    previous: Predecessor | None,
    picked: Mask,
) -> Solution:
    if previous is None or len(previous.model.segments) != k:
        return methods.fit(rows, k, m, settings)
    if m and previous.model.m and not settings.m:
        m = min(m, previous.model.m)
    best = methods.fit(rows, k, m, settings)
    start = group_means(rows, previous.labels[picked], k)
    if np.isnan(start).any():
        return best
    carried_on = methods.carry_on(rows, best, settings, start)
    worse_by = carried_on.objective - best.objective
    return carried_on if worse_by <= REFIT_TOLERANCE * abs(best.objective) else best


def _numbers(sizes: Indices, kept: dict[int, SavedSegment], first_free: int) -> Indices:
    """Successors keep their numbers. The rest are numbered from the largest down."""
    numbers = np.array([kept[index].number if index in kept else 0 for index in range(len(sizes))])
    fresh = [index for index in np.argsort(-sizes, kind="stable") if index not in kept]
    numbers[fresh] = first_free + np.arange(len(fresh))
    return numbers


def _reaches(scores: Scores, centres: Floats) -> Floats:
    """Tukey's outer fence on members' distances, and not tiny beside the gaps between centres."""
    fences = []
    for members in sample_by_segment(scores.labels, len(centres), 20_000):
        distances = scores.distance[members] if len(members) >= 20 else scores.distance
        low, high = np.quantile(distances, [0.25, 0.75])
        fences.append(high + 3 * (high - low))
    return np.maximum(fences, methods.centre_gaps(centres) / 4)


def _segments(
    numbers: Indices,
    centres: Floats,
    reaches: Floats,
    stories: list[Story],
    kept: list[SavedSegment],
) -> list[SavedSegment]:
    old = {segment.number: segment.model_dump() for segment in kept}
    fresh = {n: story for n, story in zip(numbers.tolist(), stories, strict=True) if n not in old}
    names = distinct_names(fresh, [segment.name.phrase for segment in kept])
    free_colours = (c for c in range(len(numbers)) if all(c != each.colour for each in kept))
    new = {
        number: {"number": number, "name": names[number], "advice": story.advice, "colour": colour}
        for (number, story), colour in zip(fresh.items(), free_colours, strict=False)
    }
    return [
        SavedSegment.model_validate((old | new)[number] | {"centre": centre, "reach": reach})
        for number, centre, reach in zip(numbers.tolist(), centres.tolist(), reaches, strict=True)
    ]


def _model(
    segments: list[SavedSegment],
    scales: tuple[Scale, ...],
    solution: Solution,
    settings: ClusterSettings,
    baseline: Baseline,
    first_free: int,
    n_fitted: int,
) -> SegmentModel:
    return SegmentModel(
        segments=tuple(segments),
        highest_number=max(first_free - 1, segments[-1].number),
        method=settings.method,
        m=solution.m,
        geometry=solution.geometry,
        scales=scales,
        baseline=baseline,
        n_fitted=n_fitted,
        fitted_with=settings.model_dump(include=INHERITED),
    )
