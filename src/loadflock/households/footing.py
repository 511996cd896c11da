"""Peak and valley shares from different kinds of meter, put on one footing.

Rate registers keep the utility's hours, which the data does not give and which are seldom the
windows that intervals are measured in. As they are, the shares would sort homes by their meters.
A valley lies in the night everywhere, so another kind's valley shares are moved and stretched to
those of the model's own kind. A peak may lie by day or in the evening, so its share is set aside.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from loadflock.arrays import Floats, Indices, quantiles
from loadflock.meters.features.catalogue import RATE_SHARES
from loadflock.meters.features.measuring import HomeFeatures, Values
from loadflock.segments.scoring import Share
from loadflock.settings import Settings

Basis = Literal["hours", "two_rates", "more_rates"]
BASES = get_args(Basis)
MIN_HOMES = 20
_MOST_STRETCH, _LEAST_SPREAD = 1.5, 0.01


class Footing(Settings):
    """The median peak and valley shares of the homes that have one kind of meter."""

    basis: Basis
    homes: int = Field(ge=1)
    peak: Share
    valley: Share
    spread: float = Field(gt=0)  # of valley shares below the median, where no timers widen it

    def differs(self, other: "Footing", share: str) -> bool:
        """Tell whether the two medians of a share differ by more than chance."""
        error = max(self.spread, other.spread) * np.sqrt(1 / self.homes + 1 / other.homes)
        return bool(abs(getattr(self, share) - getattr(other, share)) > 0.02 + 3 * error)


def footings_of(found: HomeFeatures) -> tuple[Footing, ...]:
    """Describe each kind of meter among the homes. The first is the one for a model to take.

    That is the one that tells most, of those that a fifth of the homes have.
    """
    if not set(RATE_SHARES) <= set(found.values):
        return ()
    basis, footings = _bases(found), []
    for index, name in enumerate(BASES):
        peak, valley = (found.values[share][basis == index] for share in RATE_SHARES)
        if len(valley):
            low, middle = quantiles(valley, [0.25, 0.5])
            figures = {"valley": middle, "spread": max(2 * (middle - low), _LEAST_SPREAD)}
            figures["peak"] = np.nan_to_num(quantiles(peak, 0.5))
            footings.append(Footing(basis=name, homes=len(valley), **_rounded(figures)))
    least = sum(each.homes for each in footings) / 5
    return tuple(sorted(footings, key=lambda e: (e.homes < least, e.basis == "two_rates")))


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 6) for name, value in figures.items()}


def on_one_footing(found: HomeFeatures, fitted: Sequence[Footing]) -> tuple[HomeFeatures, int]:
    """Return the features on the footing of the first of `fitted`, and how many homes changed.

    A kind that the model never saw is judged by these homes themselves. Where they are too few
    for that, their valley shares stay as they are.
    """
    present = footings_of(found)
    own = fitted[0].basis if fitted else "hours"  # a model from before registers were read
    known = {each.basis: each for each in (*present, *fitted) if each.homes >= MIN_HOMES}
    target = known.get(own) if fitted else None
    # x becomes shift + stretch * x, for each basis and then none, and each of the two shares.
    shift, stretch = np.zeros((len(BASES) + 1, 2)), np.ones((len(BASES) + 1, 2))
    for each in (each for each in present if each.basis != own):
        index, source = BASES.index(each.basis), known.get(each.basis)
        if not (source and target) or source.differs(target, "peak"):
            shift[index, 0] = np.nan
        if source and target and source.differs(target, "valley"):
            times = np.clip(target.spread / source.spread, 1 / _MOST_STRETCH, _MOST_STRETCH)
            shift[index, 1], stretch[index, 1] = target.valley - times * source.valley, times
    if not shift.any():
        return found, 0
    basis = _bases(found)

    def moved(values: Values, rows: Indices) -> Values:
        return values | {
            name: _moved(values[name], shift[rows, column], stretch[rows, column])
            for column, name in enumerate(RATE_SHARES)
            if name in values
        }

    halves, months = (moved(each, basis[found.sample]) for each in (found.halves, found.months))
    found = replace(found, values=moved(found.values, basis), halves=halves, months=months)
    return found, int(shift[basis].any(axis=1).sum())


def _moved(shares: Floats, shift: Floats, stretch: Floats) -> Floats:
    return (shift + stretch * shares.T).T.clip(0, 1)


def _bases(found: HomeFeatures) -> Indices:
    """Return each home's place among `BASES`; one past them for a home without rates."""
    peak, valley = (found.values[name] for name in RATE_SHARES)
    by_rates = np.where(np.isnan(valley), len(BASES), np.where(peak + valley < 0.98, 2, 1))
    return np.where(found.has_intervals, 0, by_rates)
