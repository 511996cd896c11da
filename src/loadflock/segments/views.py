"""Bounded views of the scores: a scatter, and how mixed the memberships are."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist

from loadflock.arrays import Floats, cross_counts, group_means, sample_by_segment, sample_rows
from loadflock.language import Phrase
from loadflock.segments.features import FeatureTable
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Mixing, Scatter
from loadflock.segments.scaling import feature_of_column
from loadflock.segments.scoring import Scores

SCATTER_POINTS = 2500
MIN_POINTS_A_SEGMENT = 40
BORDERLINE_MARGIN = 0.2
_BINS = 20


def scatter(table: FeatureTable, model: SegmentModel, scores: Scores) -> Scatter:
    fair = sample_rows(len(scores.labels), SCATTER_POINTS)
    few_of_each = sample_by_segment(scores.labels, len(model.segments), MIN_POINTS_A_SEGMENT)
    # Shuffled, so that a point's place in the page says nothing of its id.
    shown = np.random.default_rng(0).permutation(np.unique(np.concatenate([fair, *few_of_each])))
    middle = scores.rows[fair].mean(axis=0)
    centred = scores.rows[fair] - middle
    variances, axes = np.linalg.eigh(centred.T @ centred)
    shares = variances[::-1][:3].clip(0) / (variances.sum() or 1)
    axes = axes[:, ::-1][:, : len(shares)]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(shares))])
    order = _best_plane_first(model.centres @ axes, shares)
    axes, shares = axes[:, order], shares[order]
    return Scatter(
        points=(scores.rows[shown] - middle) @ axes,
        segment=scores.labels[shown],
        membership=scores.membership_in(scores.labels)[shown],
        centres=(model.centres - middle) @ axes,
        axes=tuple(_title(table, model, *each) for each in zip(axes.T, shares, strict=True)),
    )


def _best_plane_first(centres: Floats, shares: Floats) -> list[int]:
    """On the two leading axes, one segment may hide behind another."""
    if len(shares) < 3:
        return list(range(len(shares)))
    planes = map(list, combinations(range(3), 2))
    best = max(planes, key=lambda two: np.sqrt(pdist(centres[:, two]).min()) * shares[two].sum())
    return [*best, 3 - sum(best)]


def _title(table: FeatureTable, model: SegmentModel, axis: Floats, share: float) -> Phrase:
    labels = {feature.name: feature.label for feature in table.features}
    loadings = np.bincount(feature_of_column(model.scales), axis**2)
    order = np.argsort(-loadings, kind="stable")[:2]
    main = [index for index in order if loadings[index] > loadings.max() / 2]
    signs = np.bincount(feature_of_column(model.scales), axis)
    parts = []
    for index in main:
        scale = model.scales[index]
        way = "listed" if scale.kind == "clock" else "rising" if signs[index] > 0 else "falling"
        parts.append(Phrase(f"segments.{way}", parts=labels[scale.name]))
    return Phrase("segments.axis", features=parts, share=share)


def mixing(scores: Scores) -> Mixing:
    k = scores.memberships.shape[1]
    bins = np.minimum(scores.membership_in(scores.labels) * _BINS, _BINS - 1).astype(np.intp)
    return Mixing(
        mean_membership=group_means(scores.memberships, scores.labels, k),
        bin_edges=np.linspace(0, 1, _BINS + 1),
        counts=cross_counts(scores.labels, bins, (k, _BINS)),
        borderline_share=float(np.mean(scores.margin < BORDERLINE_MARGIN)),
        far_share=float(scores.far.mean()),
    )
