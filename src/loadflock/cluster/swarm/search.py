"""The swarm's search: the one loop in which its parts compose."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats, Mask
from loadflock.cluster.descent import descend
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import Sample, draw_sample
from loadflock.cluster.swarm.particles import Particles, accepts, confine, fly, pulls, vary
from loadflock.cluster.swarm.settings import Round, Swarm
from loadflock.cluster.sweep import Sweep

_MOST_FINALISTS = 10  # many turn out to be one optimum once they settle, and must not hide a rival
_MOST_FINISHED = 4
# A sample is not wrong by more than this share of J, nor by more than this share of a cluster's.
_MARGIN, _MARGIN_BY_CLUSTER = 0.02, 0.4
_SAME_PLACE = 0.15  # of the way from a centre to its nearest neighbour
_REFINE_TOL, _SETTLING_PASSES = 1e-3, 100
_PATIENCE = 8.0  # a move is given up when this many times its last gain would not save it
# What a round without gain counts for: with no rival optimum in sight, with many, and on more rows.
_CLEAR_STALL, _RUGGED_STALL, _GROWN_STALL = 3.0, 0.5, 1.5
_RUGGED_FINALISTS = 8
_SAFE_LEAD = 2.0  # times the most that more rows shifted one finalist's J against another's


class Finalists:
    """The few best distinct optima seen: `positions` and their `costs`, best first.

    A sample can rank near ties wrongly, so all rows decide among them.
    """

    def __init__(self) -> None:
        self.positions, self.costs = np.empty(0), np.empty(0)
        self._bar = np.inf  # what a newcomer's cost must not exceed

    def consider(self, positions: Floats, costs: Floats) -> None:
        if len(self.costs):
            if costs.min() > self._bar:
                return
            positions = np.concatenate([self.positions, positions])
            costs = np.concatenate([self.costs, costs])
        self.replace(positions, costs)

    def replace(self, positions: Floats, costs: Floats) -> None:
        order = costs.argsort(kind="stable")
        best = costs[order[0]]
        chosen: list[int] = []
        self._bar = best + min(_MARGIN, _MARGIN_BY_CLUSTER / positions.shape[1]) * abs(best)
        waiting = order[costs[order] <= self._bar]
        while len(waiting) and len(chosen) < _MOST_FINALISTS:
            chosen.append(waiting[0])
            if len(waiting := waiting[1:]):
                waiting = waiting[_differ(positions[waiting], positions[chosen[-1]])]
        self.positions, self.costs = positions[chosen], costs[chosen]
        if len(chosen) == _MOST_FINALISTS:
            self._bar = self.costs[-1]


def _differ(positions: Floats, other: Floats) -> Mask:
    """Return, for each position, whether one of `other`'s centres has none of its centres near."""
    n_clusters, n_features = other.shape
    rows = np.concatenate([other, positions.reshape(-1, n_features)])
    gaps = cdist(rows, other, "sqeuclidean").reshape(-1, n_clusters, n_clusters)
    np.fill_diagonal(gaps[0], np.inf)
    least = gaps.min(axis=1)
    return (least[1:] > _SAME_PLACE**2 * least[0]).any(axis=1)


class Search:
    """One search. After `run`, `history` holds the best J by round and `stop_reason` says why."""

    def __init__(
        self,
        swarm: Swarm,
        all_rows: Sweep,
        sample: Sample,
        params: MembershipParams,
        n_clusters: int,
        rng: Generator,
    ) -> None:
        self._swarm, self._all_rows, self._params, self._rng = swarm, all_rows, params, rng
        self._n_clusters, self._first_sample = n_clusters, sample
        self._eval_rows = self._take(sample)  # what particles are scored on
        self._finalists = Finalists()
        self.history: list[float] = []
        self.stop_reason = ""

    def _take(self, sample: Sample) -> Sweep:
        self._sample = sample
        self._on_sample = self._all_rows.beside(sample.sweep_for(self._params), self._n_clusters)
        return self._on_sample

    @property
    def _is_on_sample(self) -> bool:
        return self._eval_rows is self._on_sample and not self._sample.is_whole

    def run(self, is_stand_in: bool) -> Floats:
        """Return the centres worth finishing: a few sets, if these rows cannot rank them."""
        for _ in range(1 + self._swarm.restarts):
            self.stop_reason = self._fly_until_stopped()
            if self.stop_reason == "callback":
                break
        is_ranked = not (is_stand_in or self._is_on_sample)
        return self._settle_finalists()[: 1 if is_ranked else _MOST_FINISHED]

    def _fly_until_stopped(self) -> str:
        swarm = self._swarm
        self._evaluate_on(self._all_rows if swarm.sample_rounds == 0 else self._on_sample)
        particles = Particles.at_rest(*self._refine(self._starts()))
        self.history = self.history or [float(particles.cost.min())]
        watched = swarm.min_diversity or swarm.callback or swarm.coefficients == "adaptive"
        first_spread, diversity, stalled = particles.spread() if watched else 0.0, 1.0, 0.0
        for turn in range(swarm.max_rounds):
            before = particles.best_cost.min()
            self._move(particles, turn, diversity)
            gained = before - particles.best_cost.min() > swarm.min_gain * abs(before)
            stalled = 0.0 if gained else stalled + self._weigh_stall()
            diversity = particles.spread() / first_spread if first_spread else 0.0
            if self._report(diversity):
                return "callback"
            reason = _reason_to_stop(swarm, diversity, stalled)
            if self._takes_more_rows(turn + 1, spent=reason is not None):
                particles, stalled = Particles.at_rest(*self._refine(self._regroup(particles))), 0.0
            elif reason:
                return reason
        return "max_rounds"

    def _weigh_stall(self) -> float:
        """Return how many rounds one without gain counts for. Near ties make the search patient."""
        n_finalists = len(self._finalists.costs)
        if not self._swarm.refine_passes:  # unrefined, the finalists are no optima
            return 1.0
        if n_finalists == 1:
            return min(_CLEAR_STALL, max(1.0, self._swarm.stall_rounds / 2))
        if self._sample is not self._first_sample:
            return _GROWN_STALL
        return _RUGGED_STALL if n_finalists >= _RUGGED_FINALISTS else 1.0

    def _starts(self) -> Floats:
        shape, box = (self._swarm.size(self._n_clusters), self._n_clusters), self._all_rows.box
        if self._swarm.start == "box":
            return self._rng.uniform(box.low, box.high, (*shape, len(box.low)))
        if self._swarm.start == "rows":
            return self._sample.random_rows(*shape, self._rng)
        return self._sample.kmeans_plusplus(*shape, self._rng, self._params.noise_cost)

    def _move(self, particles: Particles, turn: int, diversity: float) -> None:
        swarm, box, rng = self._swarm, self._all_rows.box, self._rng
        elapsed = turn / max(swarm.max_rounds - 1, 1)
        position = fly(
            particles, swarm, pulls(swarm, len(particles.cost), elapsed, diversity), box, rng
        )
        vary(position, particles, swarm, self._sample, self._params, rng)
        bars = particles.cost if swarm.acceptance == "better" else np.inf
        position, cost = self._refine(confine(position, particles.velocity, swarm, box), bars)
        particles.learn(position, cost, accepts(particles.cost, cost, swarm, turn, rng))
        if swarm.exchange_every and (turn + 1) % swarm.exchange_every == 0:
            particles.exchange()

    def _refine(self, position: Floats, bars: Floats | float = np.inf) -> tuple[Floats, Floats]:
        """Make a few FCM passes from each position. The last one scores it."""
        passes = self._swarm.refine_passes + 1
        refined = descend(
            self._eval_rows, position, self._params, passes, _REFINE_TOL, True, bars, _PATIENCE
        )
        self._finalists.consider(refined.centres, refined.objective)
        return refined.centres, refined.objective

    def _report(self, diversity: float) -> bool:
        """Record the round. Returns whether the callback asks to stop."""
        self.history.append(float(self._finalists.costs[0]))
        state = Round(len(self.history) - 1, self.history[-1], diversity, self._is_on_sample)
        return bool(self._swarm.callback and self._swarm.callback(state))

    def _takes_more_rows(self, rounds_done: int, spent: bool) -> bool:
        """Move to more rows if it is time for them. Returns whether to go on searching there."""
        swarm, sample = self._swarm, self._sample
        if not self._is_on_sample:
            return False
        if swarm.sample_rounds is not None:
            if is_due := spent or rounds_done >= swarm.sample_rounds:
                self._evaluate_on(self._all_rows)
            return is_due
        may_grow = sample.may_grow and sample is self._first_sample and swarm.sample_growth > 1
        if not (spent and may_grow) or len(self._settle_finalists()) == 1:
            return False
        # Rival optima lie within this sample's error, so it may have hidden the best one.
        size, threads = swarm.sample_growth * len(sample.rows), sample.sweep.threads
        self._eval_rows = self._take(
            draw_sample(self._all_rows, size, self._n_clusters, self._rng, threads)
        )
        before = self._finalists.costs
        after = descend(
            self._eval_rows,
            self._finalists.positions,
            self._params,
            swarm.refine_passes + 1,
            _REFINE_TOL,
        )
        self._finalists.replace(after.centres, after.objective)
        lead = after.objective[1:].min() - after.objective[0]
        return len(self._finalists.costs) > 1 and lead < _SAFE_LEAD * np.ptp(
            after.objective - before
        )

    def _evaluate_on(self, eval_rows: Sweep) -> None:
        """Change the rows. Costs on others do not compare, so the finalists are scored again."""
        changed, self._eval_rows = eval_rows is not self._eval_rows, eval_rows
        if changed and len(self._finalists.costs):
            positions = self._finalists.positions
            self._finalists.replace(positions, eval_rows.totals(positions, self._params).objective)

    def _regroup(self, particles: Particles) -> Floats:
        """Return where to go on from: the finalists, and then the particles' bests."""
        ranked = particles.best[particles.best_cost.argsort()]
        return np.concatenate([self._finalists.positions, ranked])[: len(ranked)]

    def _settle_finalists(self) -> Floats:
        positions = self._finalists.positions
        if len(positions) == 1 or not self._swarm.refine_passes:  # unrefined, they are no optima
            return positions[:1]
        settled = descend(self._eval_rows, positions, self._params, _SETTLING_PASSES, _REFINE_TOL)
        self._finalists.replace(settled.centres, settled.objective)
        return self._finalists.positions


def _reason_to_stop(swarm: Swarm, diversity: float, stalled: float) -> str | None:
    if diversity < swarm.min_diversity:
        return "diversity"
    return "stall" if 0 < swarm.stall_rounds <= stalled else None
