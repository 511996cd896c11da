"""The swarm's search: the one loop in which its parts compose."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats
from loadflock.cluster.descent import descend
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import Sample, draw_sample
from loadflock.cluster.swarm.particles import Particles, accepts, confine, fly, pulls, vary
from loadflock.cluster.swarm.settings import Round, Swarm
from loadflock.cluster.sweep import Sweep

_MOST = 10  # many turn out to be one optimum once they settle, and must not crowd out a rival
_MARGIN = 0.02  # of J: a sample is not wrong by more
_SAME_PLACE = 0.1  # of a row's mean cost, as a squared distance between centres


class Finalists:
    """`positions` and their `costs`, best first."""

    def __init__(self, total_weight: float) -> None:
        self._total_weight = total_weight
        self.positions, self.costs = np.empty(0), np.empty(0)

    def consider(self, positions: Floats, costs: Floats) -> None:
        if len(self.costs):
            positions = np.concatenate([self.positions, positions])
            costs = np.concatenate([self.costs, costs])
        self.replace(positions, costs)

    def replace(self, positions: Floats, costs: Floats) -> None:
        order, best = costs.argsort(kind="stable"), costs.min()
        waiting = order[costs[order] <= best + _MARGIN * abs(best)]
        chosen: list[int] = []
        while len(waiting) and len(chosen) < _MOST:
            chosen.append(waiting[0])
            gaps = _furthest_gaps(positions[waiting], positions[waiting[0]])
            waiting = waiting[gaps > _SAME_PLACE * abs(best) / self._total_weight]
        self.positions, self.costs = positions[chosen], costs[chosen]


def _furthest_gaps(positions: Floats, other: Floats) -> Floats:
    """For each position, the squared Hausdorff distance between its centres and `other`'s."""
    gaps = cdist(positions.reshape(-1, other.shape[1]), other, "sqeuclidean")
    gaps = gaps.reshape(len(positions), len(other), len(other))
    return np.maximum(gaps.min(axis=1).max(axis=1), gaps.min(axis=2).max(axis=1))


_REFINE_TOL = 1e-3
_SETTLING_PASSES = 100
_MOST_FINISHED = 4


class Search:
    """One search. After `run`, `history` holds the best J by round and `stop_reason` says why."""

    def __init__(
        self,
        swarm: Swarm,
        all_rows: Sweep,
        sample: Sample,
        params: MembershipParams,
        rng: Generator,
    ) -> None:
        self._swarm, self._all_rows, self._params, self._rng = swarm, all_rows, params, rng
        self._first_sample = self._sample = sample
        self._eval_rows: Sweep = sample.sweep  # the rows that particles are scored on
        self._finalists = Finalists(sample.weights.sum())
        self.history: list[float] = []
        self.stop_reason = ""

    def run(self, n_clusters: int) -> Floats:
        """Returns a few sets of centres that are worth finishing on all rows."""
        for _ in range(1 + self._swarm.restarts):
            self.stop_reason = self._fly_until_stopped(n_clusters)
            if self.stop_reason == "callback":
                break
        return self._settle_finalists()[:_MOST_FINISHED]

    def _fly_until_stopped(self, n_clusters: int) -> str:
        swarm = self._swarm
        self._evaluate_on(self._all_rows if swarm.sample_rounds == 0 else self._sample.sweep)
        particles = Particles.at_rest(*self._refine(self._starts(n_clusters)))
        self.history = self.history or [float(particles.cost.min())]
        watched = swarm.min_diversity or swarm.callback or swarm.coefficients == "adaptive"
        first_spread, diversity, stalled = particles.spread() if watched else 0.0, 1.0, 0
        for turn in range(swarm.max_rounds):
            before = particles.best_cost.min()
            self._move(particles, turn, diversity)
            gained = before - particles.best_cost.min() > swarm.min_gain * abs(before)
            stalled = 0 if gained else stalled + 1
            diversity = particles.spread() / first_spread if first_spread else 0.0
            if self._report(diversity):
                return "callback"
            reason = _reason_to_stop(swarm, diversity, stalled)
            if judge := self._next_eval_rows(turn + 1, spent=reason is not None):
                self._evaluate_on(judge)
                particles, stalled = Particles.at_rest(*self._refine(self._regroup(particles))), 0
            elif reason:
                return reason
        return "max_rounds"

    def _starts(self, n_clusters: int) -> Floats:
        n_particles, box = self._swarm.size(n_clusters), self._all_rows.box
        if self._swarm.start == "box":
            return self._rng.uniform(box.low, box.high, (n_particles, n_clusters, len(box.low)))
        if self._swarm.start == "rows":
            return self._sample.random_rows(n_particles, n_clusters, self._rng)
        return self._sample.kmeans_plusplus(
            n_particles, n_clusters, self._rng, self._params.noise_cost
        )

    def _move(self, particles: Particles, turn: int, diversity: float) -> None:
        swarm, box, rng = self._swarm, self._all_rows.box, self._rng
        strengths = pulls(
            swarm, len(particles.cost), turn / max(swarm.max_rounds - 1, 1), diversity
        )
        position = fly(particles, swarm, strengths, box, rng)
        vary(position, particles, swarm, self._sample, self._params, rng)
        position, cost = self._refine(confine(position, particles.velocity, swarm, box))
        particles.learn(position, cost, accepts(particles.cost, cost, swarm, turn, rng))
        if swarm.exchange_every and (turn + 1) % swarm.exchange_every == 0:
            particles.exchange()

    def _refine(self, position: Floats) -> tuple[Floats, Floats]:
        """A few FCM passes from each position. The last one scores it."""
        passes = self._swarm.refine_passes + 1
        refined = descend(self._eval_rows, position, self._params, passes, _REFINE_TOL)
        self._finalists.consider(refined.centres, refined.objective)
        return refined.centres, refined.objective

    def _report(self, diversity: float) -> bool:
        """Record the round. True if the callback asks to stop."""
        self.history.append(float(self._finalists.costs[0]))
        on_sample = self._eval_rows is self._sample.sweep and not self._sample.is_whole
        state = Round(len(self.history) - 1, self.history[-1], diversity, on_sample)
        return bool(self._swarm.callback and self._swarm.callback(state))

    def _next_eval_rows(self, rounds_done: int, spent: bool) -> Sweep | None:
        """More rows to go on with, if it is time for them."""
        swarm, sample = self._swarm, self._sample
        if self._eval_rows is self._all_rows or sample.is_whole:
            return None
        if swarm.sample_rounds is not None:
            return self._all_rows if spent or rounds_done >= swarm.sample_rounds else None
        may_grow = spent and sample is self._first_sample and swarm.sample_growth > 1
        if not may_grow or len(finalists := self._settle_finalists()) == 1:
            return None
        # Rival optima lie within this sample's error, so it may have hidden the best one.
        size, threads = swarm.sample_growth * len(sample.rows), sample.sweep.threads
        self._sample = draw_sample(self._all_rows, size, finalists.shape[1], self._rng, threads)
        return self._sample.sweep

    def _evaluate_on(self, judge: Sweep) -> None:
        """Costs from different rows are not comparable, so the finalists are scored again."""
        changed, self._eval_rows = judge is not self._eval_rows, judge
        if changed and len(self._finalists.costs):
            positions = self._finalists.positions
            self._finalists.replace(positions, judge.totals(positions, self._params).objective)

    def _regroup(self, particles: Particles) -> Floats:
        """The particles' bests, with the finalists in place of the worst of them."""
        finalists = self._finalists.positions[: len(particles.best)]
        particles.best[particles.best_cost.argsort()[-len(finalists) :]] = finalists
        return particles.best

    def _settle_finalists(self) -> Floats:
        positions = self._finalists.positions
        if not self._swarm.refine_passes:  # unrefined particles are not at distinct optima
            return positions[:1]
        settled = descend(self._eval_rows, positions, self._params, _SETTLING_PASSES, _REFINE_TOL)
        self._finalists.replace(settled.centres, settled.objective)
        return self._finalists.positions


def _reason_to_stop(swarm: Swarm, diversity: float, stalled: int) -> str | None:
    if diversity < swarm.min_diversity:
        return "diversity"
    return "stall" if 0 < swarm.stall_rounds <= stalled else None
