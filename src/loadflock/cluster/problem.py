"""One fit's rows, with the steps that every estimator takes on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist

from loadflock.arrays import Floats
from loadflock.cluster.checks import phrase, refusal
from loadflock.cluster.descent import descend
from loadflock.cluster.fuzzifier import examine, first_uncollapsed
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import Sample, default_size, draw_sample
from loadflock.cluster.sweep import Sweep
from loadflock.cluster.threads import Threads
from loadflock.language import Phrase

# Centres further apart than this share of a cluster's squared radius have plainly not merged.
_PLAINLY_APART = 0.1
_FEWEST_PER_CLUSTER = 5  # rows of the sample
_MOST_SPREADS = 1e13  # from the middle. Further out, a centre rounds by a share of the spread


class Solution(NamedTuple):
    centres: Floats
    objective: float
    history: Floats
    converged: bool
    squared_radius: float


@dataclass
class Problem:
    """The rows, the number of clusters, and the sample and random numbers that a fit shares."""

    sweep: Sweep
    n_clusters: int
    sample_size: int | None
    rng: Generator
    threads: Threads

    @classmethod
    def on(cls, sweep: Sweep, *fields: Any) -> "Problem":
        """Return the kind of problem that `sweep` calls for."""
        return (sweep.problem_type or cls)(sweep, *fields)

    @cached_property
    def sample(self) -> Sample:
        asked = self.sample_size or default_size(self.n_clusters)
        size = max(int(asked), _FEWEST_PER_CLUSTER * self.n_clusters)
        return draw_sample(self.sweep, size, self.n_clusters, self.rng, self.threads)

    @property
    def searched(self) -> "Problem":
        """Where the swarm flies: these rows, or a stand-in whose centres `lift` brings back."""
        return self

    def lift(self, centre_sets: Floats) -> Floats:
        return centre_sets

    def first_uncollapsed(self, candidates: list[MembershipParams]) -> int:
        return first_uncollapsed(self.sample, self.n_clusters, candidates, self.rng)

    def finish(
        self,
        starts: Floats,
        params: MembershipParams,
        max_passes: int,
        tol: float,
        accelerate: bool = True,
        screening_tol: float = 0.0,
    ) -> Solution:
        """FCM on all rows from each start. Only the best goes on from `screening_tol` to `tol`."""
        history, heats = np.empty(0), len(starts) > 1 and screening_tol > tol
        for stop_at in [screening_tol, tol] if heats else [tol]:
            descent = descend(
                self.sweep, starts, params, int(max_passes) - len(history), stop_at, accelerate
            )
            best = int(descent.objective.argmin())
            if not np.isfinite(descent.objective[best]):
                raise refusal("overflow")
            history = np.concatenate([history, descent.history_of(best)])
            starts = descent.stepped[best : best + 1]
            if len(history) == max_passes:
                break
        centres, objective = descent.centres[best], descent.objective[best]
        converged = bool(descent.converged[best]) and stop_at == tol
        if not converged:  # the last pass earned one more step, which has yet to be scored
            centres, objective = starts[0], self.sweep.totals(starts, params).objective[0]
        history[-1] = objective
        radius = max(abs(objective) / (descent.weight_sum[best] or 1), params.temperature)
        return Solution(
            centres, float(objective), np.minimum.accumulate(history), converged, radius
        )

    def count_distinct(self, solution: Solution, params: MembershipParams) -> int:
        """How many clusters remain when merged ones count once."""
        gaps = pdist(solution.centres, "sqeuclidean")
        if (gaps > _PLAINLY_APART * solution.squared_radius).all() and solution.objective:
            return self.n_clusters
        found = examine(self.sample, solution.centres, params).n_distinct
        return min(found, len(self.sample.weights))

    def doubt_rounding(self, centres: Floats) -> Phrase | None:
        """Return a warning if a centre lies so far out that its rounding may spoil the others."""
        box = self.sweep.box
        gaps = np.abs(centres - box.middle[: centres.shape[1]])
        scale = max(box.spread, *np.sort(gaps.max(axis=1))[:2])  # of the clusters among the many
        if not 0 < _MOST_SPREADS * scale < gaps.max():
            return None
        centre, column = np.unravel_index(gaps.argmax(), gaps.shape)
        return phrase("far_centre", value=centres[centre, column], column=column)
