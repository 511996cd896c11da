"""Placing customers among a model's centres."""

from dataclasses import dataclass

import numpy as np

from loadflock.arrays import Floats, Indices, Mask, sample_rows
from loadflock.segments.features import FeatureTable
from loadflock.segments.geometry import Geometry, Noise
from loadflock.segments.methods import memberships_of, squared_distances
from loadflock.segments.model import Baseline, SegmentModel
from loadflock.segments.scaling import MIN_REPEATS, scale_rows


@dataclass(frozen=True)
class Scores:
    """Labels are positions in the model's segments, not their numbers."""

    rows: Floats  # in scaled space, with unknown values filled
    labels: Indices
    second: Indices
    memberships: Floats
    distance: Floats  # to the centre of the row's segment
    far: Mask

    def membership_in(self, labels: Indices) -> Floats:
        return self.memberships[np.arange(len(labels)), labels]

    @property
    def margin(self) -> Floats:
        return self.membership_in(self.labels) - self.membership_in(self.second)

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.labels, minlength=self.memberships.shape[1])


def fill_from_nearest(rows: Floats, centres: Floats) -> Floats:
    """Give unknown values those of the centre that is nearest on the known ones."""
    partial = np.flatnonzero(np.isnan(rows).any(axis=1))
    if not len(partial):
        return rows
    gappy, rows = rows[partial], rows.copy()
    nearest = np.argmin([np.nansum((gappy - centre) ** 2, axis=1) for centre in centres], axis=0)
    rows[partial] = np.where(np.isnan(gappy), centres[nearest], gappy)
    return rows


def score(model: SegmentModel, values: Floats) -> Scores:
    """Score rows of the model's features, in real units. No row affects another."""
    reaches = np.array([segment.reach for segment in model.segments])
    rows = scale_rows(model.scales, values)
    if model.projection:
        rows = model.projection.flatten(rows)
    return place(rows, model.centres, model.m, reaches, model.geometry)


def place(
    rows: Floats,
    centres: Floats,
    m: float | None,
    reaches: Floats | float = np.inf,
    geometry: Geometry | None = None,
) -> Scores:
    rows = fill_from_nearest(rows, centres)
    squared = squared_distances(rows, centres)
    reaches = geometry.noise_distance if isinstance(geometry, Noise) else reaches
    far = np.all(squared > reaches**2, axis=1)
    ranked = geometry.squares(rows, centres) if geometry and not geometry.is_round else squared
    memberships = geometry.memberships(ranked, m) if geometry else memberships_of(rows, centres, m)
    each, labels = np.arange(len(rows)), ranked.argmin(axis=1)
    distance = np.sqrt(squared[each, labels])
    ranked[each, labels] = np.inf
    return Scores(rows, labels, ranked.argmin(axis=1), memberships, distance, far)


def score_table(model: SegmentModel, table: FeatureTable) -> Scores:
    return score(model, table.pick(table.comparable, model.feature_names))


def noise_floor(model: SegmentModel, table: FeatureTable) -> float | None:
    """The share of customers whose two measurements fall in different segments."""
    if table.repeats is None or len(table.repeats) < MIN_REPEATS:
        return None
    repeats = table.pick(table.repeats, model.feature_names)
    first, second = (score(model, repeats[:, half]).labels for half in (0, 1))
    return float(np.mean(first != second))


def baseline_of(scores: Scores, moved_share: float | None = None) -> Baseline:
    return Baseline(
        shares=(scores.sizes / len(scores.labels)).tolist(),
        means=scores.rows.mean(axis=0).tolist(),
        spreads=scores.rows[sample_rows(len(scores.rows), 50_000)].std(axis=0).tolist(),
        distance=float(np.median(scores.distance)),
        far_share=float(scores.far.mean()),
        moved_share=moved_share,
    )
