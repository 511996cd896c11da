"""From real units to the space in which distances are measured."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import ConfigDict, Field

from loadflock.arrays import Floats, Kind, column_medians, principal_axes, sample_rows
from loadflock.segments.features import HOURS_PER_DAY, Feature, FeatureTable
from loadflock.segments.settings import ClusterSettings
from loadflock.settings import Scaling, Settings

SAMPLE_SIZE = 100_000
MIN_REPEATS = 20
# Differences below these mean nothing, and must not be blown up to the size of real ones.
_MIN_SCALE = {"number": 0.0, "amount": 0.03, "share": 0.01, "clock": 0.1, "curve": 0.03}
_FEATURES_A_CURVE_COUNTS_FOR = 3
_RADIANS_PER_HOUR = 2 * np.pi / HOURS_PER_DAY


class Scale(Settings):
    """One feature becomes (f(x) - offset) / scale * sqrt(weight).

    With an `asinh_scale` s, f(x) = asinh(x / s): a logarithm for large x that is still defined at
    and below zero. A clock becomes two columns, its cosine and sine.
    """

    model_config = ConfigDict(serialize_by_alias=True)

    name: str
    kind: Kind
    asinh_scale: float | None = Field(default=None, gt=0, alias="knee")
    offset: float = Field(default=0.0, ge=-1e150, le=1e150)
    scale: float = Field(default=1.0, gt=0)
    weight: float = Field(default=1.0, ge=0, le=1e12)  # of its squared difference

    @property
    def width(self) -> int:
        return 2 if self.kind == "clock" else 1

    def transform(self, values: Floats) -> Floats:
        """Return f(x), as (rows, width)."""
        if self.kind == "clock":
            angles = values * _RADIANS_PER_HOUR
            return np.column_stack([np.cos(angles), np.sin(angles)])
        return (np.arcsinh(values / self.asinh_scale) if self.asinh_scale else values)[:, None]

    def real_units(self, transformed: Floats) -> Floats:
        """Undo `transform`."""
        if self.kind == "clock":
            return (
                np.arctan2(transformed[:, 1], transformed[:, 0]) / _RADIANS_PER_HOUR % HOURS_PER_DAY
            )
        column = transformed[:, 0]
        return np.sinh(column) * self.asinh_scale if self.asinh_scale else column

    def standardise(self, values: Floats) -> Floats:
        return (self.transform(values) - self.offset) / self.scale


def scale_rows(scales: Sequence[Scale], values: Floats) -> Floats:
    """Return the rows in scaled space. Unknown values stay NaN."""
    rows = np.empty((len(values), sum(scale.width for scale in scales)))
    # In blocks, so that a wide table is walked column by column while it is in the cache.
    for start in range(0, len(values), 4096):
        block = values[start : start + 4096]
        columns = [s.standardise(x) * s.weight**0.5 for s, x in zip(scales, block.T, strict=True)]
        rows[start : start + 4096] = np.hstack(columns)
    return rows


def unweighted(scales: Sequence[Scale]) -> tuple[Scale, ...]:
    """Return the scales with a weight of 1, under which scaling can be undone."""
    return tuple(scale.model_copy(update={"weight": 1.0}) for scale in scales)


def unscale_rows(scales: Sequence[Scale], rows: Floats) -> Floats:
    """Undo `scale_rows`, for scales without weights."""
    parts = np.split(rows, np.cumsum([scale.width for scale in scales])[:-1], axis=1)
    pairs = zip(scales, parts, strict=True)
    return np.column_stack([s.real_units(part * s.scale + s.offset) for s, part in pairs])


def feature_of_column(scales: Sequence[Scale]) -> list[int]:
    """Return the position in `scales` of each scaled column's feature."""
    return [index for index, scale in enumerate(scales) for _ in range(scale.width)]


def fill_with_medians(rows: Floats) -> Floats:
    """Give unknown values their column's median."""
    unknown = np.isnan(rows)
    return np.where(unknown, np.nan_to_num(column_medians(rows)), rows) if unknown.any() else rows


def fit_scales(table: FeatureTable, settings: ClusterSettings) -> tuple[Scale, ...]:
    """Fit each fitted feature's scale and weight."""
    names = [feature.name for feature in table.fitted]
    rows = sample_rows(len(table.values), SAMPLE_SIZE)
    rows = rows if table.outliers is None else rows[~table.outliers[rows]]
    values = table.pick(table.comparable[rows], names)
    scales = [fit_scale(f, x, settings) for f, x in zip(table.fitted, values.T, strict=True)]
    weights = np.array([scale.weight for scale in scales])
    curve = np.array([scale.kind == "curve" for scale in scales])
    if curve.any():
        shared = np.sqrt(np.mean([scale.scale**2 for scale in scales if scale.kind == "curve"]))
        scales = [
            s.model_copy(update={"scale": shared}) if s.kind == "curve" else s for s in scales
        ]
        weights[curve] = _FEATURES_A_CURVE_COUNTS_FOR / curve.sum()
    if settings.weighting and settings.scaling != "none" and not curve.all():
        single = [scale for scale in scales if scale.kind != "curve"]
        weights[~curve] *= _weights(single, values[:, ~curve], table)
    return tuple(
        Scale(**scale.model_dump(exclude={"weight"}, warnings=False), weight=weight)
        for scale, weight in zip(scales, weights, strict=True)
    )


def fit_scale(feature: Feature, values: Floats, settings: ClusterSettings) -> Scale:
    """Fit one feature's scale. One that never varies has no weight."""
    known = values[~np.isnan(values)]
    plain = Scale(name=feature.name, kind=feature.kind)
    if feature.category:  # two kinds differ in two such columns, and so by 1
        return plain.model_copy(update={"scale": 2.0})
    if settings.scaling == "none":
        return plain
    if settings.method == "cosine":  # a shift or a logarithm would change proportions
        return plain.model_copy(
            update={"scale": float(np.abs(known).mean()) if known.any() else 1.0}
        )
    if not len(known) or np.ptp(known) <= 1e-12 * np.abs(known).max():
        floor = _MIN_SCALE[feature.kind] or 1.0
        offset = float(known[0]) if len(known) and feature.kind != "clock" else 0.0
        return plain.model_copy(update={"offset": offset, "scale": floor, "weight": 0.0})
    asinh_scale = _asinh_scale(feature.kind, known) if settings.logs else None
    bent = plain.model_copy(update={"asinh_scale": asinh_scale})
    transformed = bent.transform(known)
    if feature.kind == "clock":
        offset, scale = 0.0, float(np.sqrt(transformed.var(axis=0).sum()))
    else:
        offset, scale = _offset_and_scale(transformed[:, 0], settings.scaling)
    floor = _MIN_SCALE[feature.kind] if bent.asinh_scale or feature.kind != "amount" else 0.0
    return bent.model_copy(update={"offset": offset, "scale": max(scale, floor)})


def _offset_and_scale(values: Floats, method: Scaling) -> tuple[float, float]:
    if method == "minmax":
        return float(values.min()), float(np.ptp(values))
    if method == "robust":
        return float(np.median(values)), _robust_range(values)
    return float(values.mean()), float(values.std())


def _robust_range(values: Floats) -> float:
    """Return the interquartile range, held near that of a bell curve as wide as the bulk.

    Left bare, it is tiny for a column of mostly zeros, which would outweigh all others, and wide
    for one that splits the rows in two, which would count for least.
    """
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    away = np.abs(values - median)
    is_share = values.min() >= 0 and values.max() <= 1  # so that no value is a gross error
    reach = np.inf if is_share else 5 * np.quantile(away[away > 0], 0.85, method="lower")
    normal_range = 1.349 * values[away <= reach].std()
    # Or the steps of a count that is mostly 0 would look like gaps between groups.
    step = away[away > 0].min()
    return float(max(np.clip(high - low, 0.9 * normal_range, 1.1 * normal_range), step))


def _asinh_scale(kind: Kind, values: Floats) -> float | None:
    """Return where the logarithm sets in, or None where the feature is better left as it is."""
    if kind not in ("number", "amount"):
        return None
    signed = values.min() < 0
    knee = float(np.median(np.abs(values[values != 0]))) * (1.0 if signed else 0.2)
    if kind == "amount":
        return knee
    if (values == values.round()).all():  # in a count, 0 to 1 is no great leap
        knee = max(knee, 1.0)
    # A few strays are not skew, unless nothing else varies.
    bulk = values.clip(*np.quantile(values, [0.01, 0.99]))
    bulk = bulk if np.ptp(bulk) else values
    before, after = abs(_skewness(bulk)), abs(_skewness(np.arcsinh(bulk / knee)))
    return knee if before > (2 if signed else 1) and after < 0.7 * before else None


def _skewness(values: Floats) -> float:
    standard = (values - values.mean()) / values.std()
    return float(np.mean(standard * standard * standard))


def _times_counted(scales: Sequence[Scale], values: Floats) -> Floats:
    """Count the features that say what each one says: 1 if it stands alone, 2 if it has a twin.

    A correlation below 0.5 counts for nothing, since real groups bring that much about.
    """
    rows = fill_with_medians(scale_rows(scales, values))
    rows = rows - rows.mean(axis=0)
    lengths = np.linalg.norm(rows, axis=0)
    rows /= np.where(lengths > 0, lengths, 1)
    overlap = np.clip(((rows.T @ rows) ** 2 - 0.25) / 0.75, 0, 1)
    np.fill_diagonal(overlap, 1)
    owner = feature_of_column(scales)
    return np.bincount(owner, overlap.sum(axis=1)) / np.bincount(owner)


def _weights(scales: Sequence[Scale], values: Floats, table: FeatureTable) -> Floats:
    trust = [1.0] * len(scales)
    if table.repeats is not None:
        repeats = table.pick(table.repeats, [scale.name for scale in scales])
        trust = [_reliability(scale, repeats[..., at]) ** 2 for at, scale in enumerate(scales)]
    for_gaps = [
        weight_for_gaps(scale.transform(column)[:, 0]) if scale.kind != "clock" else 0.0
        for scale, column in zip(scales, values.T, strict=True)
    ]
    return np.maximum(trust, for_gaps) / _times_counted(scales, values)


def _reliability(scale: Scale, repeats: Floats) -> float:
    """Return the share of a feature's variance that is not chance (Spearman-Brown, two halves)."""
    both = repeats[~np.isnan(repeats).any(axis=1)]
    if len(both) < MIN_REPEATS:
        return 1.0
    first, second = scale.transform(both[:, 0]), scale.transform(both[:, 1])
    chance, total = (first - second).var(axis=0).sum(), (first + second).var(axis=0).sum()
    return float(np.clip(1 - chance / total, 0.1, 1)) if total > 0 else 1.0


class Projection(Settings):
    """Flattens scaled rows onto their leading principal axes.

    The rows keep their columns, so centres and drift can still be read feature by feature, while
    distances are those between the component scores.
    """

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    explained: float  # the share of the variance that is kept

    @classmethod
    def fit(cls, rows: Floats, keep: float) -> Self:
        """Keep `keep` axes or, if it is below 1, enough for that share of the variance."""
        variances, axes = principal_axes(rows)
        shares = np.cumsum(variances) / (variances.sum() or 1)
        count = min(len(shares), int(keep if keep >= 1 else np.searchsorted(shares, keep) + 1))
        leading = axes[:, :count].T.tolist()
        return cls(mean=rows.mean(axis=0).tolist(), axes=leading, explained=shares[count - 1])

    def flatten(self, rows: Floats) -> Floats:
        """Project the rows onto the axes. An unknown value counts as the mean."""
        axes = np.array(self.axes)
        return np.nan_to_num(rows - self.mean) @ axes.T @ axes + self.mean


# The distance between two means over the sum of their standard deviations. Halves of a flat
# distribution give 1.73.
MIN_SEPARATION = 2.0
MIN_SHARE, MIN_MEMBERS = 0.04, 6
# Cutting a bell curve in two gains as much as closing a gap of 1.6 standard deviations.
WANTED_GAP_SD = 3.0
MAX_WEIGHT = 16.0
_MOST_MODES = 8


def weight_for_gaps(values: Floats) -> float:
    """Return the least weight at which every gap among `values` counts; 0 under three modes.

    Z-scores let one distant mode squeeze the others together, until a feature with no groups in it,
    such as the size of the homes, outweighs the gap between them. So a feature with modes gets the
    weight that its narrowest gap needs. One that is a continuum, as most real ones are, gains none.
    """
    values = np.sort(values[~np.isnan(values)])
    # Counts, and shares of a few months, have gaps that are only their steps.
    if len(values) < 3 * MIN_MEMBERS or np.count_nonzero(np.diff(values)) < len(values) / 2:
        return 0.0
    modes = _joined(_cut(values))
    if len(modes) < 3:
        return 0.0
    narrowest = np.diff([mode.mean() for mode in modes]).min()
    return float(min((WANTED_GAP_SD * values.std() / narrowest) ** 2, MAX_WEIGHT))


def _cut(values: Floats) -> list[Floats]:
    """Cut sorted values into more parts than they have modes, where that most lowers the SSE."""
    least = max(MIN_MEMBERS, int(MIN_SHARE * len(values)))
    parts = [values]
    while len(parts) < _MOST_MODES:
        cuts = [_best_cut(part, least) for part in parts]
        at = max(range(len(parts)), key=cuts.__getitem__)
        gain, size = cuts[at]
        if not gain:
            break
        parts[at : at + 1] = np.split(parts[at], [size])
    return parts


def _best_cut(part: Floats, least: int) -> tuple[float, int]:
    """Return how much the SSE can fall, and the size of the lower side then (Otsu, 1979)."""
    sizes = np.arange(least, len(part) - least + 1)
    if not len(sizes):
        return 0.0, 0
    sums = np.cumsum(part - part.mean())[sizes - 1]
    gains = sums**2 * len(part) / (sizes * (len(part) - sizes))
    return float(gains.max()), int(sizes[gains.argmax()])


def _joined(parts: list[Floats]) -> list[Floats]:
    """Join neighbours, the least distinct first, until a gap lies between every two."""
    while len(parts) > 1:
        apart = [_separation(*pair) for pair in pairwise(parts)]
        at = int(np.argmin(apart))
        if apart[at] >= MIN_SEPARATION:
            break
        parts[at : at + 2] = [np.concatenate(parts[at : at + 2])]
    return parts


def _separation(lower: Floats, upper: Floats) -> float:
    """Return how far apart two parts lie, less what a few values can show by chance."""
    spread = lower.std(ddof=1) + upper.std(ddof=1) + 1e-12
    return (upper.mean() - lower.mean()) / spread - 4 / len(lower) - 4 / len(upper)
