"""Winners, losers and revenue, from every home's bills."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Phrase
from loadflock.planning.groups import Group
from loadflock.planning.tariffs.billing import PARTS
from loadflock.planning.tariffs.results import Plan, Shifting
from loadflock.planning.tariffs.tariff import Tariff

# A smaller change is no change.
HALF_CENT = 0.005
PERCENTILES = (10, 50, 90)

_HISTOGRAM_BINS = 30


def plan_column(plan: int) -> str:
    return ("bill_current", "bill_proposed", f"bill_proposed_{plan}")[min(plan, 2)]


@dataclass(frozen=True)
class Bills:
    """The billed homes under each plan, the current one first."""

    parts: Floats  # (homes, plans, PARTS)
    months: Floats  # (homes,) billed

    @cached_property
    def total(self) -> Floats:
        return self.parts.sum(axis=2)

    @cached_property
    def change(self) -> Floats:
        return self.total - self.total[:, :1]

    @cached_property
    def change_per_month(self) -> Floats:
        return self.change / self.months[:, None]

    @cached_property
    def change_percent(self) -> Floats:
        """NaN where the current bill is nothing, or a credit."""
        now = self.total[:, :1]
        return 100 * self.change / np.where(now > HALF_CENT, now, np.nan)

    @cached_property
    def cheapest(self) -> Indices:
        return _cheapest(self.total)

    def winners_at(self, bills: Floats) -> int:
        return int((bills < self.total[:, 0] - HALF_CENT).sum())

    def plan(self, index: int, tariff: Tariff, name: Phrase, shifting: Shifting | None) -> Plan:
        total, energy = self.total[:, index], self.parts[:, index, PARTS.index("energy")]
        factor = 1 - self.change[:, index].sum() / energy.sum() if energy.sum() > HALF_CENT else 0
        counts, edges = _histogram(self.change_per_month[:, index])
        return Plan(
            tariff=tariff,
            name=name,
            column=plan_column(index),
            revenue=float(total.sum()),
            parts=dict(zip(PARTS, self.parts[:, index].sum(axis=0).tolist(), strict=True)),
            winners=self.winners_at(total),
            losers=int((self.change[:, index] > HALF_CENT).sum()),
            opt_in_revenue=float(np.minimum(total, self.total[:, 0]).sum()),
            neutral_factor=float(factor) if factor > 0 else None,
            neutral_winners=self.winners_at(total + (factor - 1) * energy) if factor > 0 else None,
            cheapest_for=int((self.cheapest == index).sum()),
            change_edges=edges,
            change_counts=counts,
            shifting=shifting,
        )

    def by_group(
        self, members: Sequence[tuple[Group, np.ndarray]], names: Sequence[Phrase]
    ) -> pl.DataFrame:
        rows = [
            {"plan": str(name), "segment": group.number, "segment_name": str(group.name)}
            | self._describe(plan, inside)
            for plan, name in enumerate(names)
            for group, inside in members
        ]
        frame = pl.DataFrame(rows, schema_overrides={"segment": pl.Int64}, infer_schema_length=None)
        return frame.with_columns(pl.col(pl.Float64).fill_nan(None).round(6))

    def _describe(self, plan: int, inside: np.ndarray) -> dict[str, float]:
        change, revenue = self.change[inside, plan], self.total[inside].sum(axis=0)
        row = {
            "homes": len(change),
            "winners": int((change < -HALF_CENT).sum()),
            "losers": int((change > HALF_CENT).sum()),
            "revenue": revenue[plan],
            "revenue_change": revenue[plan] - revenue[0],
            "bill_per_month": revenue[plan] / self.months[inside].sum(),
            "cheapest_for_homes": int((self.cheapest[inside] == plan).sum()),
            "cheapest_for_segment": bool(_cheapest(revenue[None])[0] == plan),
        }
        for measure in ("change_per_month", "change_percent"):
            values = getattr(self, measure)[inside, plan]
            known = values[~np.isnan(values)]
            levels = np.percentile(known if len(known) else [np.nan], PERCENTILES)
            row |= {f"{measure}_p{p}": at for p, at in zip(PERCENTILES, levels, strict=True)}
        return row


def _cheapest(bills: Floats) -> Indices:
    """A tie goes to the earlier plan, so nobody is told to switch for nothing."""
    return (bills <= bills.min(axis=1, keepdims=True) + HALF_CENT).argmax(axis=1)


def _histogram(values: Floats) -> tuple[Floats, Floats]:
    """Bins with an edge at zero, so that none mixes winners and losers. The ends take the tails."""
    values = values[np.abs(values) > HALF_CENT]
    if not len(values):
        return np.zeros(0), np.zeros(1)
    low, high = np.percentile(values, [1, 99])
    width = (max(high, 0) - min(low, 0)) / _HISTOGRAM_BINS or 1.0
    edges = np.arange(np.floor(min(low, 0) / width), np.floor(max(high, 0) / width) + 2) * width
    return np.histogram(values.clip(low, high), edges)
