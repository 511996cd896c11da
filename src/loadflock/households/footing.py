"""Peak and valley shares from different kinds of meter, put on one footing.

Rate registers keep the utility's hours, which the data does not give and which are seldom the
windows that intervals are measured in. As they are, the shares would sort homes by their meters.
So each other kind's are moved and stretched to the median and spread of the model's own kind.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from loadflock.arrays import Floats, Indices, quantiles
from loadflock.meters.features.catalogue import RATE_SHARES
from loadflock.meters.features.measuring import HomeFeatures, Values
from loadflock.settings import Settings

Basis = Literal["hours", "two_rates", "more_rates"]
BASES = get_args(Basis)
MIN_HOMES = 20
_MOST_STRETCH, _LEAST_SPREAD = 2.0, 0.01


class Footing(Settings):
    """The peak and valley shares of the homes that have one kind of meter."""

    basis: Basis
    homes: int = Field(ge=1)
    medians: tuple[float, float]
    spreads: tuple[float, float]  # twice the distance to the quartile that timers leave alone

    def is_like(self, other: "Footing") -> bool:
        """Tell whether the two differ by no more than chance."""
        error = np.maximum(self.spreads, other.spreads) * np.sqrt(1 / self.homes + 1 / other.homes)
        return bool((np.abs(np.subtract(self.medians, other.medians)) < 0.01 + 3 * error).all())


def footings_of(found: HomeFeatures) -> tuple[Footing, ...]:
    """Describe each kind of meter among the homes, the commonest first."""
    if not set(RATE_SHARES) <= set(found.values):
        return ()
    basis, footings = _bases(found), []
    for index, name in enumerate(BASES):
        peak, valley = (found.values[share][basis == index] for share in RATE_SHARES)
        if len(valley):
            (p50, p75), (v50, v25) = quantiles(peak, [0.5, 0.75]), quantiles(valley, [0.5, 0.25])
            medians = np.nan_to_num([p50, v50]).tolist()
            spreads = np.fmax([2 * (p75 - p50), 2 * (v50 - v25)], _LEAST_SPREAD).tolist()
            footings.append(
                Footing(basis=name, homes=len(valley), medians=medians, spreads=spreads)
            )
    return tuple(sorted(footings, key=lambda each: -each.homes))


def on_one_footing(found: HomeFeatures, fitted: Sequence[Footing]) -> tuple[HomeFeatures, int]:
    """Return the features on the footing of the first of `fitted`, and how many homes changed.

    A kind that the model never saw is judged by these homes themselves. Where they are too few
    for that, only the valley share counts, since valleys lie in much the same hours everywhere.
    """
    present = footings_of(found)
    own_basis = fitted[0].basis if fitted else "hours"  # a model from before registers were read
    known = {each.basis: each for each in (*present, *fitted) if each.homes >= MIN_HOMES}
    target = fitted[0] if fitted and fitted[0].homes >= MIN_HOMES else None
    # (bases and then no basis, shares) of x' = shift + stretch * x.
    shift, stretch = np.zeros((len(BASES) + 1, 2)), np.ones((len(BASES) + 1, 2))
    n_changed = 0
    for each in (each for each in present if each.basis != own_basis):
        index, source = BASES.index(each.basis), known.get(each.basis)
        if source is None or target is None:
            shift[index, 0] = np.nan
        elif source.is_like(target):
            continue
        else:
            times = np.divide(target.spreads, source.spreads).clip(1 / _MOST_STRETCH, _MOST_STRETCH)
            shift[index], stretch[index] = target.medians - times * source.medians, times
        n_changed += each.homes
    if not n_changed:
        return found, 0
    basis = _bases(found)

    def moved(values: Values, rows: Indices) -> Values:
        return values | {
            name: _moved(values[name], shift[rows, column], stretch[rows, column])
            for column, name in enumerate(RATE_SHARES)
            if name in values
        }

    sampled = {
        name: moved(getattr(found, name), basis[found.sample]) for name in ("halves", "months")
    }
    return replace(found, values=moved(found.values, basis), **sampled), n_changed


def _moved(shares: Floats, shift: Floats, stretch: Floats) -> Floats:
    return (shift + stretch * shares.T).T.clip(0, 1)


def _bases(found: HomeFeatures) -> Indices:
    """Return each home's place among `BASES`; one past them for a home without rates."""
    peak, valley = (found.values[name] for name in RATE_SHARES)
    by_rates = np.where(np.isnan(valley), len(BASES), np.where(peak + valley < 0.98, 2, 1))
    return np.where(found.has_intervals, 0, by_rates)
