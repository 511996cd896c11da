"""How much of its flexible load a home can be expected to give, and how sure that is."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import ndtr

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.planning.events.response import Z_95, Response
from loadflock.planning.groups import Grouping

Programme = Literal["price", "direct-control"]
Basis = Literal["london", "switches", "assumed", "measured"]

# Low, expected and high shares of a home's load in peak hours. In London's trial of 2013 a high
# price cut 30 W a home (95%: 22 to 39), where peak hours drew 770 W. The high end is what the
# top of that interval would be if the cut grew with the load.
LONDON_CUT = (0.03, 0.04, 0.08)
# The same shares of the switchable load, for switches that work and are not overridden. Assumed.
SWITCHES_ACTING = (0.5, 0.7, 0.9)
# What is left of a home's lead over the average, where the data is too short to tell. London's.
USUAL_PERSISTENCE = 0.8

# Standard deviations over the mean: of all homes together from event to event, as in London, and
# at least; and of one home in one event.
_LONDON_EVENT_SPREAD, _LEAST_EVENT_SPREAD, _HOME_SPREAD = 0.5, 0.2, 1.0
_TOP_SHARE = 0.2


@dataclass(frozen=True)
class Assumption:
    """What the kW rest on. The shares are of the load in peak hours, or of the flexible load."""

    basis: Basis
    low: float
    expected: float
    high: float
    event_spread: float  # over the mean
    kind: str = ""  # of the events in which it was measured

    @property
    def headline(self) -> float:
        """The cautious end, unless the response was measured."""
        return self.expected if self.basis == "measured" else self.low

    @property
    def spread(self) -> float:
        """The standard deviation of what many homes give in one event, over its mean."""
        return float(np.hypot((1 - self.low / self.expected) / Z_95, self.event_spread))


@dataclass(frozen=True)
class Shares:
    """The share of its flexible load that each home is put down for, at the headline."""

    assumption: Assumption
    of_homes: Floats
    overall: float  # of all ranked homes' flexible load

    @classmethod
    def assumed(
        cls, programme: Programme, shed_share: float | None, flexible_kw: Floats, peak_kw: Floats
    ) -> Self:
        """Take the user's share, or else the programme's range. Unranked homes' kW are NaN."""
        if shed_share is not None:
            assumption = Assumption(
                "assumed", shed_share, shed_share, shed_share, _LEAST_EVENT_SPREAD
            )
        elif programme == "direct-control":
            assumption = Assumption("switches", *SWITCHES_ACTING, _LEAST_EVENT_SPREAD)
        else:
            assumption = Assumption("london", *LONDON_CUT, _LONDON_EVENT_SPREAD)
        share = assumption.headline
        if assumption.basis == "london":
            share = min(share * np.nansum(peak_kw) / max(np.nansum(flexible_kw), 1e-9), 1)
        return cls(assumption, np.full(len(peak_kw), share), float(share))

    @classmethod
    def measured(
        cls,
        programme: Programme,
        response: Response,
        grouping: Grouping,
        flexible_kw: Floats,
        peak_kw: Floats,
    ) -> Self:
        """Take each segment's measured cut, but no more kW a home than was measured.

        In London homes gave no more kW on winter evenings than at other times, on far more load.
        """
        if response.cut <= 0:
            raise InputError(Phrase("target.no_cut", kind=response.kind, change=-response.cut))
        is_ranked = ~np.isnan(peak_kw)
        group = grouping.position
        n_groups = len(grouping.groups)
        homes, peak, flexible = (
            np.bincount(group[is_ranked], each[is_ranked], n_groups)
            for each in (np.ones(len(group)), peak_kw, flexible_kw)
        )
        cuts, loads_kw = response.by_group(grouping.groups)
        reach = float(np.fmin(ratio(response.load_kw * homes.sum(), peak.sum()), 1))
        own = cuts.clip(0) * np.fmin(ratio(loads_kw * homes, peak), 1)
        own = np.where(np.isnan(cuts), response.cut * reach, own)
        # Switches act on the homes that have the appliance; a price, on a segment's flexible load.
        scale = ratio(peak, flexible)[group]
        if programme == "direct-control":
            scale = ratio(peak_kw, flexible_kw)
        spread = np.nan_to_num(response.event_spread / response.cut, nan=_LONDON_EVENT_SPREAD)
        ends = max(response.low, 0) * reach, response.cut * reach, response.high
        assumption = Assumption("measured", *ends, max(spread, _LEAST_EVENT_SPREAD), response.kind)
        shares = np.nan_to_num(own[group] * scale).clip(0, 1)
        return cls(
            assumption, shares, float(np.nansum(shares * flexible_kw) / (flexible.sum() or 1))
        )


def persistence(earlier_kw: Floats, later_kw: Floats) -> float:
    """Return how much of the best homes' lead over the average home is left in later peaks.

    `earlier_kw` rests on two thirds of the days. A ranking from all of them holds better, by the
    Spearman-Brown formula.
    """
    top = np.argsort(-earlier_kw, kind="stable")[: max(round(_TOP_SHARE * len(earlier_kw)), 1)]
    before, after = (ratio(kw[top].mean(), kw.mean()) - 1 for kw in (earlier_kw, later_kw))
    kept = float(np.nan_to_num(ratio(after, before), nan=1).clip(0, 1))
    return 3 * kept / (2 + kept)


def after_fall_back(flexible_kw: Floats, persistence: float) -> Floats:
    """Return what is left of each home's load, once those above the mean have fallen back."""
    return flexible_kw - (1 - persistence) * (flexible_kw - np.nanmean(flexible_kw)).clip(0)


@dataclass(frozen=True)
class Calls:
    """What the first 1, 2, 3... homes of a list would give together, in one event."""

    assumption: Assumption
    each_kw: Floats  # promised

    @property
    def promised_kw(self) -> Floats:
        return self.each_kw.cumsum().round(4)

    def at(self, share: float) -> Floats:
        """Return the kW if homes gave `share`, which is one of the assumption's."""
        return self.promised_kw * share / self.assumption.headline

    @property
    def deviation_kw(self) -> Floats:
        assumption = self.assumption
        among_homes = _HOME_SPREAD * np.sqrt((self.each_kw**2).cumsum())
        at_headline = np.hypot(assumption.spread * self.promised_kw, among_homes)
        return at_headline * assumption.expected / assumption.headline

    def chance(self, target_kw: float) -> Floats:
        """Return the chance of `target_kw` or more."""
        margin = ratio(self.at(self.assumption.expected) - target_kw, self.deviation_kw)
        return np.nan_to_num(ndtr(margin))

    def needed(self, target_kw: float, chance: float | None) -> tuple[int, bool]:
        """Return how many to call, and whether they reach the target.

        If all together would not, only those that give at least the average are worth a call.
        """
        reached = self.chance(target_kw) >= chance if chance else self.promised_kw >= target_kw
        if reached.any():
            return int(reached.argmax()) + 1, True
        average_kw = self.each_kw.sum() / max(len(self.each_kw), 1)
        return int(((self.each_kw >= average_kw - 1e-9) & (self.each_kw > 0)).sum()), False


def held_back(n_homes: int, share: float, rng: np.random.Generator) -> Mask:
    """Draw a control group from a ranked list: one at random from each run of like ranks."""
    runs: Indices = np.floor(np.arange(n_homes) * share + 1e-9).astype(np.intp)
    is_held = np.zeros(n_homes, bool)
    if share and n_homes:
        # The last run is drawn from at its full length, so that a short one is no likelier.
        firsts, lengths = np.unique(runs, return_index=True, return_counts=True)[1:]
        drawn = firsts + rng.integers(np.maximum(lengths, int(1 / share)))
        is_held[drawn[drawn < n_homes]] = True
    return is_held
