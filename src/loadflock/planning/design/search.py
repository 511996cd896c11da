"""A local search along the trade-off between the peak and the homes that lose.

It starts from every tariff with one dear window, at a ladder of price ratios. Then it takes the
best candidate at each of a few shares of losers, tries all that lie one step from it, and repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.planning.design import shapes
from loadflock.planning.design.shapes import TOP, Levels, Shapes
from loadflock.planning.design.sums import CELLS, CURRENT, MONTHS, OTHER, TIERS, Sums
from loadflock.planning.tariffs.bills import HALF_CENT

# A further stretch must cut the peak by this share to be worth explaining to customers.
_STRETCH_COST = 1e-4
_RATIO_LADDER = 10
# Factors on the logarithm of the price ratio: with another shape, and with the same.
_COARSE_STEPS, _FINE_STEPS = np.array([0.92, 1, 1.08]), np.linspace(0.7, 1.3, 61)
_MOST_ROUNDS = 12
_PRODUCTS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Loss:
    """How much more a home may pay without counting as hard hit."""

    per_month: float = 0.0
    share: float = 0.0  # of its current bill

    def allowed(self, current: Floats, months: Floats) -> Floats:
        return np.maximum(self.per_month * months + self.share * np.abs(current), HALF_CENT)


@dataclass(frozen=True)
class Limits:
    """The highest shares of hard-hit homes: of all, and of the protected ones."""

    losers: float
    protected: float


@dataclass(frozen=True)
class Candidates:
    """Tariffs, with what the sums say of each."""

    levels: Levels
    log_ratio: Floats  # of the dearest price to the cheapest
    steepness: Floats  # the factor on the tiers' surcharges
    lowest_price: Floats  # that leaves revenue as it is
    peak_kwh: Floats
    losers: Floats  # the share that is hard hit
    protected_losers: Floats

    def __getitem__(self, rows: Indices | Sequence[int]) -> Self:
        return type(self)(**{name: getattr(self, name)[rows] for name in self.__dataclass_fields__})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        fields = cls.__dataclass_fields__
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in fields))

    @property
    def log_prices(self) -> Floats:
        """(candidates, cells), over the lowest price."""
        return self.levels * (self.log_ratio[:, None] / TOP)

    @cached_property
    def cost(self) -> Floats:
        """What is minimised. It is endless where no positive price is neutral."""
        cost = self.peak_kwh * (1 + _STRETCH_COST * shapes.stretches(self.levels))
        # Of tariffs with one peak, the kindest.
        return np.where(self.lowest_price > 0, cost.round(9) * (1 + 1e-7 * self.losers), np.inf)

    def meeting(self, limits: Limits) -> Mask:
        is_kind = (self.losers <= limits.losers) & (self.protected_losers <= limits.protected)
        return is_kind & np.isfinite(self.cost)

    def best(self, allowed: Mask) -> int | None:
        """Return the index of the lowest peak among the `allowed`."""
        return int(np.where(allowed, self.cost, np.inf).argmin()) if allowed.any() else None

    def kindest(self, limits: Limits) -> int:
        """Return the index of the candidate that passes the limits by least."""
        excess = (self.losers - limits.losers).clip(0) + (
            self.protected_losers - limits.protected
        ).clip(0)
        return int(np.lexsort([self.cost, excess, ~np.isfinite(self.cost)])[0])

    def frontier(self, allowed: Mask) -> Indices:
        """Return those of the `allowed` that no other beats on both counts, the kindest first."""
        rows = np.flatnonzero(allowed & np.isfinite(self.cost))
        rows = rows[np.lexsort([self.cost[rows], self.losers[rows]])]
        lowest_before = np.minimum.accumulate(np.r_[np.inf, self.cost[rows]])[:-1]
        return rows[self.cost[rows] < lowest_before]


@dataclass(frozen=True)
class Scorer:
    """Prices candidates from one span's sums."""

    sums: Sums
    gross: float  # 1 plus the rate of tax
    loss: Loss
    # (2, sampled homes): who stands for all homes, and who for the protected ones.
    counted: Mask
    margin: float = 0.0  # of a bill, taken off what a home may lose, for the sums' error

    def revenue_per_price(self, log_prices: Floats) -> Floats:
        """Return the revenue after shifting that each unit of the lowest price brings."""
        return self.gross * (np.exp(log_prices) * self.sums.energy.shifted(log_prices)).sum(axis=1)

    def shortfall(self, steepness: Floats) -> Floats:
        """Return the revenue that the prices by the hour must bring."""
        total = self.sums.total
        return total[CURRENT] - total[OTHER] - self.gross * steepness * total[TIERS]

    @cached_property
    def _homes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the billed homes: what prices multiply, what that may come to, and their weights."""
        is_billed = self.sums.sample[:, MONTHS] > 0
        homes, counted = self.sums.sample[is_billed], self.counted[:, is_billed]
        current = homes[:, CURRENT]
        allowed = self.loss.allowed(current, homes[:, MONTHS])
        allowed = np.maximum(allowed - self.margin * np.abs(current), allowed / 2)
        room = (current + allowed - homes[:, OTHER]) / self.gross
        use = np.vstack([homes[:, CELLS:].T, homes[:, TIERS]])
        return use.astype(np.float32), room.astype(np.float32), counted.T.astype(np.float32)

    def score(
        self,
        levels: Levels,
        log_ratio: Floats,
        steepness: Floats,
        lowest_price: Floats | None = None,
    ) -> Candidates:
        """Score candidates, at their revenue-neutral prices unless `lowest_price` is given."""
        use, room, counted = self._homes
        size, parts = max(_PRODUCTS_AT_ONCE // max(len(room), 500), 1), []
        for own in (slice(first, first + size) for first in range(0, len(levels), size)):
            log_prices = levels[own] * (log_ratio[own, None] / TOP)
            if lowest_price is None:
                price = self.shortfall(steepness[own]) / self.revenue_per_price(log_prices)
            else:
                price = lowest_price[own]
            prices = np.c_[price[:, None] * np.exp(log_prices), steepness[own]].astype(np.float32)
            hard_hit = (prices @ use > room).astype(np.float32) @ counted
            losers = hard_hit.astype(float) / np.maximum(counted.sum(axis=0, dtype=float), 1)
            peak_kwh = self.sums.intervals.shifted(log_prices).max(axis=1)
            parts.append(
                Candidates(levels[own], log_ratio[own], steepness[own], price, peak_kwh, *losers.T)
            )
        return Candidates.join(parts)


@dataclass(frozen=True)
class Space:
    """What may be tried."""

    shapes: Shapes
    most_ratio: float
    steepnesses: tuple[float, ...]

    def starts(self) -> tuple[Levels, Floats, Floats]:
        ladder = np.log(self.most_ratio) * np.arange(1, _RATIO_LADDER + 1) / _RATIO_LADDER
        return _every(self.shapes.simplest(), ladder, np.array(self.steepnesses))

    def around(
        self, found: Candidates, index: int, load: Floats
    ) -> list[tuple[Levels, Floats, Floats]]:
        shape, steepness = found.levels[index], found.steepness[index, None]
        coarse, fine = (
            np.unique((found.log_ratio[index] * steps).clip(max=np.log(self.most_ratio)))
            for steps in (_COARSE_STEPS, _FINE_STEPS)
        )
        others = _every(self.shapes.around(shape, load), coarse, steepness)
        return [others, _every(shape[None], fine, np.array(self.steepnesses))]


def _every(
    levels: Levels, log_ratios: Floats, steepnesses: Floats
) -> tuple[Levels, Floats, Floats]:
    shape, ratio, steepness = np.indices((len(levels), len(log_ratios), len(steepnesses))).reshape(
        3, -1
    )
    return levels[shape], log_ratios[ratio], steepnesses[steepness]


def search(
    space: Space, scorer: Scorer, limits: Limits, gentler: Sequence[float] = ()
) -> Candidates:
    """Return all that was tried for the best within `limits`.

    It also seeks the best at each of the `gentler` shares of that one's losers.
    """
    found, followed = scorer.score(*space.starts()), set[int]()
    for _ in range(_MOST_ROUNDS):
        leaders = set(leaders_of(found, limits, gentler) or [found.kindest(limits)]) - followed
        if not leaders:
            break
        followed |= leaders
        steps = [
            step
            for index in sorted(leaders)
            for step in space.around(found, index, scorer.sums.highest_kwh)
        ]
        found = Candidates.join(
            [found, scorer.score(*map(np.concatenate, zip(*steps, strict=True)))]
        )
    return found


def leaders_of(found: Candidates, limits: Limits, gentler: Sequence[float]) -> list[int]:
    """Return the best within `limits`, then the best at each share of its losers."""
    allowed = found.meeting(limits)
    if (best := found.best(allowed)) is None:
        return []
    others = (
        found.best(allowed & (found.losers <= share * found.losers[best])) for share in gentler
    )
    return [best, *(index for index in others if index is not None)]
