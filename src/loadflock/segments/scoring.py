"""Placing customers among a set of centres."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from loadflock.arrays import Floats, Indices, Mask, sample_rows
from loadflock.cluster.memberships import memberships
from loadflock.segments.features import FeatureTable
from loadflock.segments.geometry import BaseGeometry, Geometry
from loadflock.segments.methods import squared_distances
from loadflock.segments.scaling import MIN_REPEATS, Projection, Scale, scale_rows
from loadflock.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class Baseline(Settings):
    """What the fitted customers looked like, to judge drift by."""

    shares: tuple[Share, ...]
    means: tuple[float, ...]  # in scaled space
    spreads: tuple[float, ...]  # standard deviations, likewise
    distance: float = Field(ge=0)  # the median, to the nearest centre
    far_share: Share
    moved_share: Share | None  # changed segment by chance alone; None where it is not known


@dataclass(frozen=True)
class Scores:
    """Where some customers lie. Labels are positions among the segments, not their numbers."""

    rows: Floats  # in scaled space, with unknown values filled
    labels: Indices
    second: Indices
    memberships: Floats
    distance: Floats  # to the centre of the row's segment
    far: Mask

    @property
    def highest(self) -> Floats:
        """Each row's membership in its own segment."""
        return self.memberships[np.arange(len(self.labels)), self.labels]

    @property
    def margin(self) -> Floats:
        """That membership, less the one in its second segment."""
        return self.highest - self.memberships[np.arange(len(self.labels)), self.second]

    @property
    def sizes(self) -> Indices:
        """How many rows each segment has."""
        return np.bincount(self.labels, minlength=self.memberships.shape[1])

    def baseline(self, moved_share: float | None = None) -> Baseline:
        """Summarise these customers, to judge later ones by."""
        return Baseline(
            shares=(self.sizes / len(self.labels)).tolist(),
            means=self.rows.mean(axis=0).tolist(),
            spreads=self.rows[sample_rows(len(self.rows), 50_000)].std(axis=0).tolist(),
            distance=float(np.median(self.distance)),
            far_share=float(self.far.mean()),
            moved_share=moved_share,
        )


@dataclass(frozen=True)
class Scorer:
    """The numbers of a model: all that it takes to place a customer."""

    scales: tuple[Scale, ...]
    projection: Projection | None
    centres: Floats
    m: float | None
    reaches: Floats
    geometry: Geometry | None

    @property
    def feature_names(self) -> list[str]:
        """The features that the centres are in."""
        return [scale.name for scale in self.scales]

    def scaled(self, values: Floats) -> Floats:
        """Take rows of the features from real units to scaled space."""
        rows = scale_rows(self.scales, values)
        return self.projection.flatten(rows) if self.projection else rows

    def score(self, values: Floats) -> Scores:
        """Score rows of the features, in real units. No row affects another."""
        return place(self.scaled(values), self.centres, self.m, self.reaches, self.geometry)

    def score_table(self, table: FeatureTable) -> Scores:
        """Score every measured customer of a table."""
        return self.score(table.pick(table.comparable, self.feature_names))

    def noise_floor(self, table: FeatureTable) -> float | None:
        """Return the share of customers whose two measurements fall in different segments."""
        if table.repeats is None or len(table.repeats) < MIN_REPEATS:
            return None
        repeats = table.pick(table.repeats, self.feature_names)
        first, second = (self.score(repeats[:, half]).labels for half in (0, 1))
        return float(np.mean(first != second))


def place(
    rows: Floats,
    centres: Floats,
    m: float | None,
    reaches: Floats | float = np.inf,
    geometry: Geometry | None = None,
) -> Scores:
    """Score rows that are in scaled space. One beyond every centre's reach is far."""
    rows = _fill_from_nearest(rows, centres)
    squared = squared_distances(rows, centres)
    far = (geometry or BaseGeometry()).far(rows, squared, reaches)
    ranked = geometry.squares(rows, centres) if geometry and not geometry.is_round else squared
    each, labels = np.arange(len(rows)), ranked.argmin(axis=1)
    if geometry:
        shares = geometry.memberships(ranked, m)
    else:
        shares = memberships(rows, centres, m) if m else np.eye(len(centres))[labels]
    distance = np.sqrt(squared[each, labels])
    ranked[each, labels] = np.inf
    return Scores(rows, labels, ranked.argmin(axis=1), shares, distance, far)


def _fill_from_nearest(rows: Floats, centres: Floats) -> Floats:
    """Give unknown values those of the centre that is nearest on the known ones."""
    partial = np.flatnonzero(np.isnan(rows).any(axis=1))
    if not len(partial):
        return rows
    gappy, rows = rows[partial], rows.copy()
    nearest = np.argmin([np.nansum((gappy - centre) ** 2, axis=1) for centre in centres], axis=0)
    rows[partial] = np.where(np.isnan(gappy), centres[nearest], gappy)
    return rows
