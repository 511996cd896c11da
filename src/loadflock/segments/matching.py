"""Which new segment carries on which old one."""

from dataclasses import dataclass

import numpy as np

from loadflock.arrays import Floats, Indices, cross_counts, group_means
from loadflock.segments.methods import centre_gaps, squared_distances
from loadflock.segments.model import SavedSegment, SegmentModel
from loadflock.segments.scoring import score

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
        """`values` holds the features of `model`, in real units."""
        scores = score(model, values)
        shifted = scores.rows - (scores.rows.mean(axis=0) - model.baseline.means)
        squared = squared_distances(shifted, model.centres)
        if model.is_round and np.median(squared.min(axis=1)) < 0.95 * np.median(scores.distance**2):
            return cls(model, scores.labels, shifted, squared.argmin(axis=1))
        return cls(model, scores.labels, scores.rows, scores.labels)

    def successors(self, labels: Indices, k: int) -> dict[int, SavedSegment]:
        """For each new segment, any old one with much the same place and members."""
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
        return {int(new): old.segments[was] for new, was in pairs if alike[new, was]}
