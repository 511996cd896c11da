"""The few candidates worth proposing, billed home by home as `compare_tariffs` bills them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask, ratio
from loadflock.language import Phrase
from loadflock.planning.design import shapes
from loadflock.planning.design.drafting import draft
from loadflock.planning.design.results import Reason, file_name
from loadflock.planning.design.search import Candidates, Scorer, leaders_of
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.design.shapes import TOP
from loadflock.planning.tariffs.bills import Bills, peak_of
from loadflock.planning.tariffs.comparison import bill_plans
from loadflock.planning.tariffs.market import Market, lay
from loadflock.planning.tariffs.rates import Rates

GENTLER = (0.5, 0.25)  # shares of the best candidate's losers

_NEUTRAL_WITHIN = 1e-4  # of revenue
_MOST_BILLINGS = 6
_LEAST_CUT = 1e-4
_GOAL_MARGIN = 2e-4  # of the peak, for the sums' error
_RUNNERS_UP = 500


def shortlist(found: Candidates, today_kwh: float, options: DesignSettings) -> dict[int, Reason]:
    """Pick candidates that differ in their windows or their losers, the lowest peak first."""
    picks: dict[int, Reason] = {}
    for index, reason in _nominations(found, today_kwh, options):
        is_new = reason != "runner_up" or not any(
            (found.levels[n] == found.levels[index]).all() for n in picks
        )
        if index is not None and is_new and len(picks) < options.proposals:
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
    yield from (
        (int(index), "runner_up") for index in rows[np.argsort(found.cost[rows])[:_RUNNERS_UP]]
    )


@dataclass(frozen=True)
class Proposals:
    """Tariffs with their exact bills."""

    rates: list[Rates]
    bills: Bills
    reasons: list[Reason]

    def hard_hit(self, options: DesignSettings, among: Mask, *, shifted: bool = False) -> Floats:
        """Return the share of some homes that each proposal hits hard."""
        bills, own = self.bills, among[self.bills.billed]
        change = (bills.shifted if shifted else bills.total)[:, 1:] - bills.total[:, :1]
        allowed = options.loss.allowed(bills.total[:, 0], bills.months)
        return (change > allowed[:, None])[own].sum(axis=0) / max(own.sum(), 1)

    def within_limits(self, options: DesignSettings, protected: Mask) -> Mask:
        """Tell which proposals keep the limits, and the revenue, on every home's own bill."""
        now = self.bills.total[:, 0].sum()
        is_neutral = np.abs(
            self.bills.shifted[:, 1:].sum(axis=0) - now
        ) <= 10 * _NEUTRAL_WITHIN * abs(now)
        is_kind = self.hard_hit(options, self.bills.billed) <= options.max_losers
        return (
            is_neutral
            & is_kind
            & (self.hard_hit(options, protected) <= options.max_protected_losers)
        )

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
        before, after = peak_of(bills.days, bills.ledger.load_kwh), bills.shifting(plan)
        peak, prices = after.peak if after else before, rates.prices.patterns[0]
        slot = (peak.start.hour * 60 + peak.start.minute) // bills.days.interval_minutes
        sides = zip(
            ("winners", "losers"),
            bills.sides(bills.total[:, plan]),
            bills.sides(bills.shifted[:, plan]),
            strict=True,
        )
        counts = {
            key: n
            for side, *own in sides
            for key, n in zip((side, f"{side}_after_shifting"), own, strict=True)
        }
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
            **counts,
        }


def settle(
    market: Market,
    shared: Mapping[str, Any],
    picked: Candidates,
    reasons: list[Reason],
    scorer: Scorer,
) -> Proposals:
    """Bill the picks, and move their prices until revenue is neutral on the exact bills."""
    log_prices = picked.levels * (picked.log_ratio[:, None] / TOP)
    lowest, slope, last = picked.lowest_price, scorer.revenue_per_price(log_prices), None
    for _ in range(_MOST_BILLINGS):
        prices = zip(lowest[:, None] * np.exp(log_prices), picked.steepness, strict=True)
        tariffs = [
            draft(shared, *own, Phrase("design.name", number=n)) for n, own in enumerate(prices, 1)
        ]
        rates = [lay(tariff, market.days, market.country) for tariff in tariffs]
        bills = bill_plans(market, rates)
        now = bills.total[:, 0].sum()
        excess = bills.shifted[:, 1:].sum(axis=0) - now
        if (np.abs(excess) <= _NEUTRAL_WITHIN * abs(now)).all():
            break
        if last is not None:  # a minimum bill makes the slope less than the sums say
            seen = ratio(np.abs(excess - last[1]), np.abs(lowest - last[0]))
            slope = np.where(
                np.abs(last[1]) > 10 * _NEUTRAL_WITHIN * abs(now), np.fmax(seen, slope / 10), slope
            )
        last, lowest = (lowest, excess), np.maximum(lowest - excess / slope, lowest / 2)
    return Proposals(rates, bills, reasons)
