"""The few candidates worth proposing, billed home by home as `compare_tariffs` bills them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask, ratio
from loadflock.language import Phrase
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.design import shapes
from loadflock.planning.design.drafting import draft
from loadflock.planning.design.results import Reason, file_name
from loadflock.planning.design.search import Candidates, Scorer, leaders_of
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.tariffs.bills import Bills
from loadflock.planning.tariffs.comparison import bill_plans
from loadflock.planning.tariffs.market import Market
from loadflock.planning.tariffs.metering import lay
from loadflock.planning.tariffs.rates import Rates

GENTLER = (0.5, 0.25)  # shares of the best candidate's losers

_NEUTRAL_WITHIN = 1e-4  # of revenue
_MOST_STEPS = 8
_LEAST_CUT = 1e-4
_GOAL_MARGIN = 2e-4  # of the peak, for the sums' error
_RUNNERS_UP = 500


def shortlist(found: Candidates, today_kwh: float, options: DesignSettings) -> dict[int, Reason]:
    """Pick candidates that differ in their windows or their losers, the lowest peak first."""
    picks: dict[int, Reason] = {}
    for index, reason in _nominations(found, today_kwh, options):
        if len(picks) == options.proposals:
            break
        has_same_windows = (found.levels[list(picks)] == found.levels[index]).all(axis=1).any()
        if not (reason == "runner_up" and has_same_windows):
            picks.setdefault(index, reason)
    return dict(sorted(picks.items(), key=lambda pick: found.cost[pick[0]]))


def _nominations(
    found: Candidates, today_kwh: float, options: DesignSettings
) -> Iterator[tuple[int, Reason]]:
    cut = 1 - found.peak_kwh / today_kwh
    allowed = found.meeting(options.limits) & ((cut > _LEAST_CUT) | (options.periods == 1))
    leaders = [index for index in leaders_of(found, options.limits, GENTLER) if allowed[index]]
    yield from ((index, "lowest_peak") for index in leaders[:1])
    if options.peak_cut:
        reaching = found.frontier(allowed & (cut >= options.peak_cut + _GOAL_MARGIN))
        yield from ((int(index), "reaches_goal") for index in reaching[:1])
    yield from ((index, "fewer_losers") for index in leaders[1:2])
    if (simplest := found.best(allowed & (shapes.stretches(found.levels) <= 2))) is not None:
        yield simplest, "simplest"
    yield from ((index, "fewer_losers") for index in leaders[2:])
    rows = np.flatnonzero(allowed)
    for index in rows[np.argsort(found.cost[rows])[:_RUNNERS_UP]].tolist():
        yield index, "runner_up"


@dataclass(frozen=True)
class Proposals:
    """Tariffs with their exact bills."""

    rates: list[Rates]
    bills: Bills
    reasons: list[Reason]

    @property
    def excess(self) -> Floats:
        """Each proposal's revenue after shifting, less today's."""
        return self.bills.shifted[:, 1:].sum(axis=0) - self.bills.total[:, 0].sum()

    @property
    def tolerance(self) -> float:
        """The excess that counts as none."""
        return _NEUTRAL_WITHIN * abs(float(self.bills.total[:, 0].sum()))

    def hard_hit(self, options: DesignSettings, among: Mask, *, shifted: bool = False) -> Floats:
        """Return the share of some homes that each proposal hits hard."""
        bills, own = self.bills, among[self.bills.billed]
        change = (bills.shifted if shifted else bills.total)[:, 1:] - bills.total[:, :1]
        allowed = options.loss.allowed(bills.total[:, 0], bills.months)
        return (change > allowed[:, None])[own].sum(axis=0) / max(own.sum(), 1)

    def within_limits(self, options: DesignSettings, protected: Mask) -> Mask:
        """Tell which proposals keep the limits, and the revenue, on every home's own bill."""
        is_neutral = np.abs(self.excess) <= self.tolerance
        is_kind = self.hard_hit(options, self.bills.billed) <= options.max_losers
        protects = self.hard_hit(options, protected) <= options.max_protected_losers
        return is_neutral & is_kind & protects

    def table(self, options: DesignSettings, protected: Mask) -> pl.DataFrame:
        """Return designs.csv, with codes for the plans' names."""
        rows = pl.DataFrame(map(self._row, range(1, len(self.rates) + 1)))
        shares = {
            "hard_hit_share": self.hard_hit(options, self.bills.billed),
            "hard_hit_share_after_shifting": self.hard_hit(
                options, self.bills.billed, shifted=True
            ),
        }
        if protected.any():
            own = self.bills.total[protected[self.bills.billed]].sum(axis=0)
            shares["protected_hard_hit_share"] = self.hard_hit(options, protected)
            shares["protected_change_share"] = ratio(own[1:], own[0]) - 1
        return rows.with_columns(**shares).with_columns(pl.col(pl.Float64).round(6))

    def _row(self, plan: int) -> dict[str, Any]:
        bills, rates = self.bills, self.rates[plan - 1]
        before, after = bills.peak(bills.ledger.load_kwh), bills.shifting(plan)
        peak, prices = after.peak if after else before, rates.prices.patterns[0]
        assert before and peak, "a design has curves"
        slot = (peak.start.hour * 60 + peak.start.minute) * len(prices) // MINUTES_PER_DAY
        winners, losers = bills.sides(bills.total[:, plan])
        later_winners, later_losers = bills.sides(bills.shifted[:, plan])
        return {
            "plan": plan,
            "file": file_name(plan),
            "reason": self.reasons[plan - 1],
            "periods": len(rates.tariff.windows) or 1,
            "windows": "; ".join(f"{each.hours} = {each.price:g}" for each in rates.tariff.windows),
            "lowest_price": prices.min(),
            "price_ratio": prices.max() / prices.min(),
            "peak_kw": before.kw,
            "peak_kw_after_shifting": peak.kw,
            "peak_cut_share": 1 - peak.kw / before.kw,
            "peak_time": peak.start,
            "is_new_peak": bool(prices[slot] < prices.max()),
            "current_revenue": bills.total[:, 0].sum(),
            "revenue": bills.total[:, plan].sum(),
            "revenue_after_shifting": bills.shifted[:, plan].sum(),
            "winners": winners,
            "losers": losers,
            "winners_after_shifting": later_winners,
            "losers_after_shifting": later_losers,
        }


def settle(
    market: Market,
    shared: Mapping[str, Any],
    picked: Candidates,
    reasons: list[Reason],
    scorer: Scorer,
) -> Proposals:
    """Bill the picks, and move their prices until revenue is neutral on the exact bills."""
    drafted = partial(draft, shared, bool(market.days.rates))

    def billed_at(lowest_price: Floats) -> Proposals:
        prices = lowest_price[:, None] * np.exp(picked.log_prices)
        names = (Phrase("design.name", number=n + 1) for n in range(len(prices)))
        tariffs = list(map(drafted, prices, picked.steepness, names))
        rates = [lay(tariff, market.days, market.country) for tariff in tariffs]
        return Proposals(rates, bill_plans(market, tariffs), reasons)

    price = picked.lowest_price
    slope = scorer.revenue_per_price(picked.log_prices)
    proposals = billed_at(price)
    for _ in range(_MOST_STEPS):
        excess = proposals.excess
        if not (is_off := np.abs(excess) > proposals.tolerance).any():
            break
        step = np.where(is_off, np.minimum(excess / slope, price / 2), 0)
        price = price - step
        proposals = billed_at(price)
        # A minimum bill makes the slope less than the sums say, so the secant takes over.
        secant = ratio(np.abs(excess - proposals.excess), np.abs(step))
        slope = np.fmax(secant, np.where(is_off, slope / 10, slope))
    return proposals
