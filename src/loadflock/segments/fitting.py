"""From a feature table to centres, carrying on from a previous model where there is one."""

from dataclasses import dataclass, replace

import numpy as np

from loadflock import progress
from loadflock.arrays import Floats, Indices, Mask, cross_counts, group_means, sample_by_segment
from loadflock.errors import TooLittleData
from loadflock.language import phrases_of
from loadflock.segments import methods
from loadflock.segments.choose_k import scan_k
from loadflock.segments.features import FeatureTable
from loadflock.segments.methods import Solution, centre_gaps, squared_distances
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Fit
from loadflock.segments.scaling import Projection, Scale, fill_with_medians, fit_scales, scale_rows
from loadflock.segments.scoring import Baseline, Scorer, Scores, place
from loadflock.segments.settings import METHODS, ClusterSettings

phrase = phrases_of("segments")
MIN_OVERLAP = 0.25


@dataclass(frozen=True)
class Predecessor:
    """Today's customers as a previous model sees them."""

    model: SegmentModel
    scored: Indices  # by the frozen model
    # The same after taking out any shift common to all, such as growth or a change of season.
    rows: Floats
    labels: Indices

    @classmethod
    def of(cls, model: SegmentModel, values: Floats) -> "Predecessor":
        """Score `values`, which holds the features of `model` in real units."""
        scores = model.scorer.score(values)
        shifted = scores.rows - (scores.rows.mean(axis=0) - model.baseline.means)
        squared = squared_distances(shifted, model.centres)
        if model.is_round and np.median(squared.min(axis=1)) < 0.95 * np.median(scores.distance**2):
            return cls(model, scores.labels, shifted, squared.argmin(axis=1))
        return cls(model, scores.labels, scores.rows, scores.labels)

    def successors(self, labels: Indices, k: int) -> dict[int, int]:
        """Return for each new segment the number of any old one with much its place and members."""
        from scipy.optimize import linear_sum_assignment  # slow to import; `assign` does without

        old = self.model
        shared = cross_counts(labels, self.labels, (k, len(old.segments)))
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlap = shared / np.maximum(either, 1)
        moved = np.sqrt(squared_distances(group_means(self.rows, labels, k), old.centres))
        gaps, reaches = centre_gaps(old.centres), [segment.reach for segment in old.segments]
        # Segments that are not round may share a centre, as rings do.
        leeway = np.clip(reaches, gaps / 2, gaps if old.is_round else np.inf)
        alike = (overlap >= MIN_OVERLAP) & (moved <= leeway)
        pairs = zip(*linear_sum_assignment(overlap * alike, maximize=True), strict=True)
        return {int(new): old.numbers[was] for new, was in pairs if alike[new, was]}


# A refit leaves last time's segments only for a solution that is better by more than this.
REFIT_TOLERANCE = 0.03
# In root-mean-square distances from the mean.
STRAY_DISTANCE = 3.5
Scales = tuple[Scale, ...]


@dataclass(frozen=True)
class Fitted:
    """Centres, and the customers among them. The segments have numbers, but no names yet."""

    numbers: list[int]
    scorer: Scorer
    scores: Scores
    baseline: Baseline
    fit: Fit


def fit_centres(
    table: FeatureTable,
    settings: ClusterSettings,
    previous: Predecessor | None = None,
    *,
    pca: float | None = None,
    scales: Scales | None = None,
    keep_gaps: bool = False,
) -> Fitted:
    """Scale, choose k and fit.

    `pca` is how many principal axes to keep, or their share. With `keep_gaps`, a method that can
    is fitted on the known values alone. Otherwise unknown ones take their column's median.
    """
    scales, projection, rows, picked, training = _scale_for_fit(table, settings, pca, scales)
    has_gaps = keep_gaps and METHODS[settings.method].takes_gaps and np.isnan(rows).any()
    known = _with_gaps(rows[picked], training) if has_gaps else training
    before = previous.model.segments if previous else ()
    scan = None if settings.k else scan_k(known, settings, len(before) or None)
    k = scan.chosen if scan else settings.k or 0
    m = scan.m if scan else methods.auto_m(training, k, settings)
    with progress.stage(phrase("fitting")):
        solution = _solve(known, k, m, settings, previous, picked)

    scores = place(rows, solution.centres, solution.m, geometry=solution.geometry)
    kept = previous.successors(scores.labels, k) if previous else {}
    numbers = _numbers(scores.sizes, kept, previous.model.highest_number + 1 if previous else 1)
    order = np.argsort(numbers)
    reaches = _reaches(scores, solution.centres)[order]
    solution = solution.reordered(order)
    scorer = Scorer(scales, projection, solution.centres, solution.m, reaches, solution.geometry)
    scores = place(rows, solution.centres, solution.m, reaches, solution.geometry)
    fit = Fit(
        method=settings.method,
        m=solution.m,
        objective_history=solution.history,
        swarm_history=solution.swarm_history,
        n_iter=solution.n_iter,
        measures=methods.measures_of(scores.rows[picked] if has_gaps else training, solution),
        scan=scan,
        kept_out=int((~picked).sum()),
        gone=tuple(old.name.text for old in before if old.number not in numbers),
    )
    baseline = scores.baseline(scorer.noise_floor(table))
    return Fitted(numbers[order].tolist(), scorer, scores, baseline, fit)


def _scale_for_fit(
    table: FeatureTable, settings: ClusterSettings, pca: float | None, scales: Scales | None
) -> tuple[Scales, Projection | None, Floats, Mask, Floats]:
    """Return the scales, any projection, the rows, which shape the centres, and those filled."""
    k, n = settings.k or settings.k_min, len(table.values)
    if n < k:
        raise TooLittleData(phrase("too_few", k=k, noun=table.noun, count=n))
    scales, rows, filled = _scaled(table, settings, scales)
    picked = without_strays(filled, settings) if table.outliers is None else ~table.outliers
    if table.outliers is None and not picked.all():
        scales, rows, filled = _scaled(replace(table, outliers=~picked), settings)
    training = filled if picked.all() else filled[picked]
    if projection := Projection.fit(training, pca) if pca else None:
        rows = projection.flatten(rows)
        training = rows[picked]
    if (distinct := methods.count_distinct(methods.as_compared(training, settings))) < k:
        facts = {"count": distinct, "names": [feature.name for feature in table.fitted[:6]]}
        raise TooLittleData(phrase("too_alike", k=k, n=n, noun=table.noun, **facts))
    return scales, projection, rows, picked, training


def _scaled(
    table: FeatureTable, settings: ClusterSettings, scales: Scales | None = None
) -> tuple[Scales, Floats, Floats]:
    """Return the scales, the scaled rows, and those rows with their gaps filled."""
    scales = scales or fit_scales(table, settings)
    rows = scale_rows(scales, table.pick(table.comparable, [scale.name for scale in scales]))
    return scales, rows, fill_with_medians(rows)


def _with_gaps(rows: Floats, filled: Floats) -> Floats:
    """Return the rows with their gaps, but for any row or column that has nothing else."""
    unknown = np.isnan(rows)
    return np.where(unknown.all(axis=0) | unknown.all(axis=1, keepdims=True), filled, rows)


def without_strays(rows: Floats, settings: ClusterSettings) -> Mask:
    """Pick all but extreme rows that are too few for a segment: each would take a centre."""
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
    """Search for the best centres, but carry on from the previous model's if they are nearly so."""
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


def _numbers(sizes: Indices, kept: dict[int, int], first_free: int) -> Indices:
    """Number the segments. Successors keep their numbers, and the rest go from the largest down."""
    numbers = np.array([kept.get(index, 0) for index in range(len(sizes))])
    fresh = [index for index in np.argsort(-sizes, kind="stable") if index not in kept]
    numbers[fresh] = first_free + np.arange(len(fresh))
    return numbers


def _reaches(scores: Scores, centres: Floats) -> Floats:
    """Return Tukey's outer fence on members' distances, at least a quarter of the centres' gap."""
    fences = []
    for members in sample_by_segment(scores.labels, len(centres), 20_000):
        distances = scores.distance[members] if len(members) >= 20 else scores.distance
        low, high = np.quantile(distances, [0.25, 0.75])
        fences.append(high + 3 * (high - low))
    return np.maximum(fences, methods.centre_gaps(centres) / 4)
