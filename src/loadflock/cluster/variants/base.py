"""What the variants share."""

from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.descent import descend
from loadflock.cluster.params import NEARLY_HARD, MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.sampling import Sample


class Variant(SwarmClustering):
    """The swarm searches for the centres, unless `init` says where to start."""

    init: ArrayLike | None

    def _solve(self, problem: Problem, params: MembershipParams) -> Solution:
        if self.init is None:
            return super()._solve(problem, params)
        return problem.finish(self._given_start(problem), params, self.max_iter, self.tol)

    def _given_start(self, problem: Problem) -> Floats:
        return checks.checked_centres(self.init, self.n_clusters, self.n_features_in_)[None]

    def _ordered(self, centres: NDArray[Any]) -> NDArray[Any]:
        return super()._ordered(centres) if self.init is None else centres


def rough_centres(sample: Sample, n_clusters: int, rng: Generator) -> Floats:
    """A quick, nearly hard clustering, by which to judge a setting."""
    starts = sample.kmeans_plusplus(4, min(n_clusters, len(sample.weights)), rng)
    rough = descend(sample.sweep, starts, NEARLY_HARD, max_passes=10, tol=1e-2)
    return rough.stepped[rough.objective.argmin()]
