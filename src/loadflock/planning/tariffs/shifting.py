"""How load might move between a day's hours when their prices change.

A home keeps each day's total. Each slot's use is multiplied by its change in price to the power of
minus the elasticity, and the day is scaled back: a constant elasticity of substitution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, ratio
from loadflock.planning.tariffs.rates import DayPatterns, Rates

# Without a floor, a free hour would draw the whole day's load at any elasticity.
LOWEST_PRICE_SHARE = 0.05


@dataclass(frozen=True)
class Cohorts:
    """Homes that shift alike, since they have the same current tariff and group."""

    of_home: Indices
    current: Indices  # (cohorts,)
    group: Indices

    @classmethod
    def of(cls, current: Indices, group: Indices, elasticity: Sequence[float]) -> Self:
        """`current` and `group` are by home. Groups of one `elasticity` go together."""
        _, first, like = np.unique(elasticity, return_index=True, return_inverse=True)
        keys = current * len(elasticity) + first[like][group]
        occurring, of_home = np.unique(keys, return_inverse=True)
        return cls(of_home, *np.divmod(occurring, len(elasticity)))


@dataclass(frozen=True)
class Shift:
    """The factor on each slot's load under a proposal, before the day is scaled back."""

    factors: Floats  # (patterns, slots)
    prices: Floats  # the proposal's, for each of those patterns
    pattern: Indices  # (cohorts, dates)

    @classmethod
    def of(
        cls, currents: Sequence[Rates], proposed: Rates, cohorts: Cohorts, elasticity: Floats
    ) -> Self | None:
        """Return None where the proposal makes no hour dearer than it makes the others."""
        changes = [relative_prices(proposed) / relative_prices(rates) for rates in currents]
        pairs = zip(cohorts.current, elasticity[cohorts.group], strict=True)
        factors = np.array([changes[current] ** -own for current, own in pairs])
        if np.allclose(factors, factors[..., :1], rtol=1e-9):
            return None
        prices = np.broadcast_to(proposed.prices.by_date, factors.shape)
        both = DayPatterns.of(
            np.concatenate([factors, prices], axis=2).reshape(-1, 2 * factors.shape[2])
        )
        factors_of, prices_of = np.hsplit(both.patterns, 2)
        return cls(factors_of, prices_of, both.of_date.reshape(len(factors), -1))


def relative_prices(rates: Rates) -> Floats:
    """Return (dates, slots): the price of a kWh over that in the day's dearest hour."""
    prices = rates.first_tier_prices
    dearest = prices.max(axis=1, keepdims=True)
    return np.maximum(np.nan_to_num(ratio(prices, dearest), nan=1), LOWEST_PRICE_SHARE)
