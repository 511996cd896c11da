"""Choosing m, and noticing when it is too high for the data."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from loadflock.arrays import Floats
from loadflock.cluster.descent import descend
from loadflock.cluster.params import NEARLY_HARD, WHOLE_POWERS, MembershipParams
from loadflock.cluster.sampling import Sample, default_size, draw_sample
from loadflock.cluster.survey import as_rows
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads

# From the textbook 2 down to nearly hard clusters. The last rungs are for thousands of columns.
LADDER = tuple(1 + 1 / power for power in (*WHOLE_POWERS, 50, 200, 1000))

MIN_CRISPNESS = 0.4
# Two clusters count as one when their memberships, as vectors over the rows, are this alike.
_MERGED_LIKENESS = 0.99


class Partition(NamedTuple):
    crispness: float  # Dave's modified partition coefficient: 0 for equal shares, 1 for hard
    n_distinct: int  # clusters that remain when merged ones count once


def examine(sample: Sample, centres: Floats, params: MembershipParams) -> Partition:
    """Return how crisp and distinct the clusters are.

    Memberships decide, not distances, so that tight clusters beside a wide one stay apart.
    """
    n_clusters = len(centres)
    shares = sample.memberships(centres, params._replace(noise_cost=np.inf))
    overlap = (shares.T * sample.weights) @ shares / sample.weights.sum()
    own = overlap.diagonal()
    alike = 2 * overlap >= _MERGED_LIKENESS * (own + own[:, None])
    crispness = (n_clusters * own.sum() - 1) / (n_clusters - 1) if n_clusters > 1 else 1.0
    return Partition(crispness, n_clusters - int(np.triu(alike, 1).any(axis=0).sum()))


def first_uncollapsed(
    sample: Sample, n_clusters: int, candidates: list[MembershipParams], rng: Generator
) -> int:
    """Return the first candidate under which centres stay apart and memberships inform."""
    n_clusters = min(n_clusters, len(sample.weights))
    starts = sample.kmeans_plusplus(2, n_clusters, rng, candidates[0].noise_cost)
    for index, params in enumerate(candidates[:-1]):
        trial = descend(sample.sweep_for(params), starts, params, max_passes=40, tol=3e-3)
        found = examine(sample, trial.centres[trial.objective.argmin()], params)
        if found.n_distinct == n_clusters and found.crispness >= MIN_CRISPNESS:
            return index
    return len(candidates) - 1


def rough_centres(sample: Sample, n_clusters: int, rng: Generator) -> Floats:
    """Return a quick, nearly hard clustering, by which to judge a setting."""
    starts = sample.kmeans_plusplus(4, min(n_clusters, len(sample.weights)), rng)
    rough = descend(sample.sweep_for(NEARLY_HARD), starts, NEARLY_HARD, max_passes=10, tol=1e-2)
    return rough.stepped[rough.objective.argmin()]


def choose_m(X: ArrayLike, n_clusters: int, random_state: int | None = 0) -> float:
    """The m that `m="auto"` starts from. J is not comparable across m: scan k with one m."""
    rng, candidates = np.random.default_rng(random_state), [MembershipParams(m) for m in LADDER]
    threads = Threads(None)
    sweep = ArraySweep(as_rows(X), None, threads)
    sample = draw_sample(sweep, default_size(n_clusters), n_clusters, rng, threads)
    return LADDER[first_uncollapsed(sample, n_clusters, candidates, rng)]
