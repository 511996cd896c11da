"""Fitting a batch at a time, in memory that does not grow with the rows seen.

Each batch moves each centre by its share of all the membership that the centre has gathered. Such
steps cannot leave a poor optimum, so a bounded random sample of the rows is kept too, and the
estimator's own search is repeated on it as the rows seen grow.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from loadflock.arrays import Floats
from loadflock.cluster.base import BaseFuzzyClustering
from loadflock.cluster.checks import refusal
from loadflock.cluster.descent import descend
from loadflock.cluster.fuzzifier import MIN_CRISPNESS, examine
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.params import MembershipParams, on_unit_sphere
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.reservoir import Reservoir
from loadflock.cluster.swarm.particles import matched
from loadflock.cluster.sweep import Sweep, Totals
from loadflock.cluster.threads import Threads

# Centres fitted to n rows a cluster miss the best J by about 1 / n of it.
_KEPT_PER_CLUSTER, _FEWEST_KEPT, _MOST_KEPT_VALUES = 1000, 20_000, 2**24
# The search is repeated when the rows seen have grown this much; sooner after a costly batch.
_USUAL_GROWTH, _GROWTH_IF_SURPRISED, _SURPRISE = 1.5, 1.02, 3.0
# Shares of J on the kept rows: what marks a better optimum, and centres that have fallen behind.
_BETTER_OPTIMUM, _FALLEN_BEHIND = 0.001, 0.01
_SETTLED, _MOST_SETTLING_PASSES = 3e-3, 100


@dataclass
class Stream:
    """What `partial_fit` remembers between batches."""

    centres: Floats
    weight_sum: Floats  # each centre's sum of w u^m over the rows so far
    squared_radius: float
    rng: Generator
    kept: Reservoir | None  # None after `fit`, whose rows are gone, and for sparse rows
    searched_at: int = 0  # rows seen

    def totals(self, rows: Sweep, params: MembershipParams) -> Totals:
        return Totals(*(part[0] for part in rows.totals(self.centres[None], params)))

    def wants_search(self, batch: Totals) -> bool:
        surprised = batch.objective > _SURPRISE * self.squared_radius * batch.weight_sum.sum()
        growth = _GROWTH_IF_SURPRISED if surprised else _USUAL_GROWTH
        return self.kept is not None and self.kept.n_seen >= growth * self.searched_at

    def step(self, batch: Totals) -> None:
        self.weight_sum = self.weight_sum + batch.weight_sum
        self.centres = (
            self.centres
            + batch.weighted_residual / np.where(self.weight_sum, self.weight_sum, 1)[:, None]
        )

    def settle(self, kept: Sweep, params: MembershipParams) -> None:
        descent = descend(kept, self.centres[None], params, _MOST_SETTLING_PASSES, _SETTLED)
        self.centres = descent.stepped[0]
        self.weight_sum = self.totals(kept, params).weight_sum

    def is_sound(self, problem: Problem, params: MembershipParams) -> bool:
        descent = descend(
            problem.sweep, self.centres[None], params, _MOST_SETTLING_PASSES, _SETTLED
        )
        found = examine(problem.sample, descent.centres[0], params)
        return found.n_distinct == len(self.centres) and found.crispness >= MIN_CRISPNESS

    def is_beaten_by(self, found: Solution, kept: Sweep, params: MembershipParams) -> bool:
        """A search fits the kept rows' noise too, so a slightly lower J there proves nothing."""
        descent = descend(kept, self.centres[None], params, _MOST_SETTLING_PASSES, _SETTLED)
        gains = descent.history_of(0)[[0, -1]] - found.objective
        return bool(
            (gains > abs(found.objective) * np.array([_FALLEN_BEHIND, _BETTER_OPTIMUM])).any()
        )

    def adopt(self, centres: Floats, kept: Sweep, params: MembershipParams) -> None:
        """Take new centres, in the order of the old ones that they lie nearest."""
        (self.centres,) = matched(centres[None], self.centres[None])
        self.weight_sum = self.totals(kept, params).weight_sum


class MiniBatchClustering(BaseFuzzyClustering):
    """Adds `partial_fit` to an estimator whose centres lie among the rows as they are given."""

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one more batch. The first needs at least `n_clusters` rows.

        `labels_` and `objective_` then describe this batch. Clusters keep their numbers from call
        to call. With `m="auto"`, `m_` may change as more rows are seen.
        """
        self._check_settings()
        is_first = not self.__sklearn_is_fitted__()
        rows = self._open(X, reset=is_first)
        threads = Threads(self.n_jobs)
        batch = rows.sweep(sample_weight, threads, self.device)
        if is_first:
            self._check_fits(batch, rows.dtype)
        stream = self._start(batch, threads) if is_first else self._go_on(batch, threads)
        objective = float(stream.totals(batch, self._params).objective)
        del batch
        history = np.array([objective])
        self._keep(
            Solution(stream.centres, objective, history, True, stream.squared_radius), rows.dtype
        )
        self.cluster_centers_, self.converged_ = stream.centres.astype(rows.dtype), False
        self._stream = stream
        self.labels_ = self._score_rows(rows, Content.LABELS)
        return self

    def _start(self, batch: Sweep, threads: Threads) -> Stream:
        rng = self._rng()
        self._params, found = self._solve_unmerged(self._make_problem(batch, rng, threads))
        centres = self._ordered(found.centres)
        kept = None if batch.problem_type else self._reservoir_of(batch, centres, rng)
        weight_sum = batch.totals(centres[None], self._params).weight_sum[0]
        return Stream(
            centres, weight_sum, found.squared_radius, rng, kept, kept.n_seen if kept else 0
        )

    def _reservoir_of(self, batch: Sweep, centres: Floats, rng: Generator) -> Reservoir:
        n_clusters, n_features = centres.shape
        wanted = max(_FEWEST_KEPT, _KEPT_PER_CLUSTER * n_clusters)
        capacity = max(min(wanted, _MOST_KEPT_VALUES // n_features), 10 * n_clusters)
        kept = Reservoir(capacity, rng)
        kept.add(batch, centres)
        return kept

    def _go_on(self, batch: Sweep, threads: Threads) -> Stream:
        stream = self._stream or self._resume_fit()
        if len(stream.centres) != self.n_clusters:
            raise refusal("clusters_changed", before=len(stream.centres), now=self.n_clusters)
        asked = getattr(self, self._fuzzifier_name)
        if asked != "auto":  # `set_params` may have changed it
            (self._params,) = self._softened(self._params, [float(asked)])
        totals = stream.totals(batch, self._params)
        if batch.problem_type:
            stream.kept = None
        if stream.kept:
            stream.kept.add(batch, stream.centres)
        stream.step(totals)
        if self._params.on_sphere:
            stream.centres = on_unit_sphere(stream.centres)
        if stream.kept:
            if stream.wants_search(totals):
                stream.searched_at = stream.kept.n_seen
                self._search_again(stream, stream.kept.sweep(threads), threads)
            if stream.kept.is_whole:
                stream.settle(stream.kept.sweep(threads), self._params)
        return stream

    def _resume_fit(self) -> Stream:
        """Go on from `fit`, whose rows count as if spread evenly over the centres."""
        radius, n_clusters = self._squared_radius, len(self.cluster_centers_)
        weight_sum = np.full(
            n_clusters, abs(self.objective_) / radius / n_clusters if radius else 1.0
        )
        return Stream(self.cluster_centers_.astype(float), weight_sum, radius, self._rng(), None)

    def _search_again(self, stream: Stream, kept: Sweep, threads: Threads) -> None:
        problem = self._make_problem(kept, stream.rng, threads)
        params, found = self._solve_unmerged(problem)
        held = params._replace(m=self._params.m)
        if params.m < held.m and self.m == "auto" and stream.is_sound(problem, held):
            # It was the search's starts that were poor, and not m.
            params, found = held, self._solve(problem, held)
        if params != self._params:
            stream.settle(kept, params)
        if stream.is_beaten_by(found, kept, params):
            stream.adopt(found.centres, kept, params)
        self._params, stream.squared_radius = params, found.squared_radius
