"""A bounded, weighted sample of rows that arrive in batches."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from loadflock.arrays import Floats
from loadflock.cluster.kernels.scoring import Lottery
from loadflock.cluster.memberships import nearest
from loadflock.cluster.params import NEARLY_HARD
from loadflock.cluster.sampling import uniform_draws
from loadflock.cluster.sweep import ArraySweep, Sweep
from loadflock.cluster.threads import Threads

_SLACK = 1.25  # rows gather to this many times the capacity, so that a small batch copies nothing


class _Drawn(NamedTuple):
    rows: Floats
    weights: Floats
    importance: Floats
    keys: Floats  # a uniform random number over the importance


class Reservoir:
    """The rows whose keys are lowest (priority sampling: Duffield, Lund and Thorup 2005).

    Half of a row's importance is its weight and half its share of J on arrival. A uniform sample
    would miss the few far rows that decide where the centres of skewed data belong.
    """

    def __init__(self, capacity: int, rng: Generator) -> None:
        self._capacity, self._rng, self.n_seen = capacity, rng, 0
        self._parts: list[_Drawn] = []
        self._n_held, self._cost, self._mass, self._key_limit = 0, 0.0, 0.0, math.inf

    @property
    def is_whole(self) -> bool:
        return self.n_seen <= self._capacity

    def add(self, batch: Sweep, centres: Floats) -> None:
        (cost,), (weight_sum,), _ = batch.totals(centres[None], NEARLY_HARD)
        self._cost, self._mass = self._cost + cost, self._mass + weight_sum.sum()
        by_cost = self._mass / self._cost if self._cost > 0 else 0.0
        self.n_seen += batch.n_rows
        if batch.n_rows > 3 * self._capacity:  # leave most of a large batch where it lies
            enough = 3 * self._capacity / (weight_sum.sum() + by_cost * cost)
            self._key_limit = min(self._key_limit, enough)
        self._parts.append(self._draw(batch, centres, by_cost))
        self._n_held += len(self._parts[-1].keys)
        if self._n_held > _SLACK * self._capacity:
            self._trimmed()

    def _draw(self, batch: Sweep, centres: Floats, by_cost: float) -> _Drawn:
        """Return the batch's rows whose keys are under the limit."""
        limit, seed = self._key_limit, int(self._rng.integers(2**62))
        cost_rate = by_cost * limit if limit < math.inf else 0.0
        drawn = batch.draw(
            Lottery(centres, cost_rate, np.full(len(centres), min(limit, 1e300)), seed)
        )
        importance = drawn.weights * (1 + by_cost * nearest(drawn.rows, centres)[1])
        return _Drawn(
            drawn.rows, drawn.weights, importance, uniform_draws(drawn.numbers, seed) / importance
        )

    def sweep(self, threads: Threads) -> ArraySweep:
        """The kept rows, weighted to stand for all."""
        kept = self._trimmed()
        chance = np.minimum(self._key_limit * kept.importance, 1)
        return ArraySweep(
            kept.rows, kept.weights / chance, threads, has_gaps=bool(np.isnan(kept.rows).any())
        )

    def _trimmed(self) -> _Drawn:
        held = _Drawn(*map(np.concatenate, zip(*self._parts, strict=True)))
        if len(held.keys) > self._capacity:
            first_out = np.partition(held.keys, self._capacity)[self._capacity]
            self._key_limit = min(self._key_limit, first_out)
        kept = _picked(held, held.keys < self._key_limit)
        self._parts, self._n_held = [kept], len(kept.keys)
        return kept


def _picked(drawn: _Drawn, mask: Any) -> _Drawn:
    return _Drawn(*(column[mask] for column in drawn))
