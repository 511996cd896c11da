"""What a comparison of tariffs found: winners, losers and revenue, from every home's bills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Language, Phrase, Verbatim
from loadflock.planning.groups import Group, PlanningResult
from loadflock.planning.tariffs.billing import PARTS
from loadflock.planning.tariffs.tariff import Tariff


@dataclass(frozen=True)
class Peak:
    """The highest interval of all homes' import together."""

    kw: float
    start: datetime


@dataclass(frozen=True)
class Shifting:
    """One plan's outcome if homes moved load as the elasticity says."""

    revenue: float
    winners: int
    moved_share: float  # of all energy
    peak: Peak
    peak_day_kw: Floats = field(repr=False)  # on the day of the peak without response


@dataclass(frozen=True)
class Plan:
    """One tariff's outcome, against the current one and with no response to price."""

    tariff: Tariff = field(repr=False)
    name: Verbatim
    column: str  # in `bills`
    revenue: float
    parts: dict[str, float]  # energy, fixed, demand and export, which add up to the revenue
    winners: int
    losers: int
    opt_in_revenue: float  # if only those who gain took it
    # The factor on its prices per kWh that restores the current revenue; None if there is none.
    neutral_factor: float | None
    neutral_winners: int | None
    cheapest_for: int  # homes
    change_edges: Floats = field(repr=False)  # a histogram of the change per month
    change_counts: Floats = field(repr=False)
    shifting: Shifting | None


@dataclass(frozen=True, repr=False)
class TariffComparison(PlanningResult):
    """What `compare_tariffs` returns.

    Attributes
    ----------
    plans : tuple of Plan
        The current one first. Each has its `name`, `revenue`, `winners`, `losers`, the
        `neutral_factor` on its prices that restores today's revenue, and `shifting`.
    current, proposed : Plan
        The first two of those.
    plan_table : polars.DataFrame
        The same, a row per plan.
    bills : polars.DataFrame
        A row per input id: `kwh`, `bill_current`, `bill_proposed`, `change`, `cheapest_plan`,
        `segment`, `status` and more.
    by_segment : polars.DataFrame
        A row per plan and segment, then one for all homes: winners, losers and percentiles.
    homes, kwh
        How many homes, and how much energy, were billed.
    peak : Peak or None
        The system peak's `kw` and `start`. None for daily data.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.compare_tariffs(days, {"price": 0.5}, {"price": 0.4}, k=1)
    >>> result.proposed.winners, round(result.proposed.neutral_factor, 2)
    (40, 1.25)
    """

    kind, main_table = "tariff", "bills"

    plans: tuple[Plan, ...]
    coded_bills: pl.DataFrame
    homes: int
    kwh: float
    currency: str
    first_date: date
    last_date: date
    elasticity: float
    peak: Peak | None
    peak_day_kw: Floats

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        names = {index: plan.name for index, plan in enumerate(self.plans)}
        return {"plan": names, "cheapest_plan": names}

    @cached_property
    def bills(self) -> pl.DataFrame:
        """A row per input id."""
        return self.worded(self.coded_bills, "en")

    @property
    def current(self) -> Plan:
        """The plan in force."""
        return self.plans[0]

    @property
    def proposed(self) -> Plan:
        """The first proposal."""
        return self.plans[1]

    @property
    def plan_table(self) -> pl.DataFrame:
        """A row per plan, with the column of `bills` that holds its bills."""
        return self.plan_table_in("en")

    def plan_table_in(self, lang: Language) -> pl.DataFrame:
        """Return `plan_table` with the names in `lang`."""
        rows = [
            {
                "plan": plan.name.render(lang),
                "column": plan.column,
                "revenue": plan.revenue,
                **plan.parts,
                "winners": plan.winners,
                "losers": plan.losers,
                "opt_in_revenue": plan.opt_in_revenue,
                "neutral_factor": plan.neutral_factor,
                "cheapest_for_homes": plan.cheapest_for,
                "peak_kw": self.peak and self.peak.kw,
                "revenue_after_shifting": plan.shifting and plan.shifting.revenue,
                "peak_kw_after_shifting": plan.shifting and plan.shifting.peak.kw,
            }
            for plan in self.plans
        ]
        return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(6))


# A smaller change is no change.
HALF_CENT = 0.005
PERCENTILES = (10, 50, 90)

_HISTOGRAM_BINS = 30


def plan_column(plan: int) -> str:
    """Return the column of `bills` that holds a plan's bills."""
    return {0: "bill_current", 1: "bill_proposed"}.get(plan, f"bill_proposed_{plan}")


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
        """The change in percent; NaN where the current bill is nothing, or a credit."""
        now = self.total[:, :1]
        return 100 * self.change / np.where(now > HALF_CENT, now, np.nan)

    @cached_property
    def cheapest(self) -> Indices:
        return _cheapest(self.total)

    def winners_at(self, bills: Floats) -> int:
        """Count the homes that would pay less with these bills than now."""
        return int((bills < self.total[:, 0] - HALF_CENT).sum())

    def plan(self, index: int, tariff: Tariff, name: Verbatim, shifting: Shifting | None) -> Plan:
        """Return one plan's outcome."""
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

    def by_group(self, members: Sequence[tuple[Group, np.ndarray]]) -> pl.DataFrame:
        """Return a row for each plan and group, with codes for their names."""
        rows = [
            {"plan": plan, "segment": group.number, "segment_name": group.code}
            | self._describe(plan, inside)
            for plan in range(self.total.shape[1])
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
    """Return each row's cheapest plan. A tie goes to the earlier: nobody switches for nothing."""
    return (bills <= bills.min(axis=1, keepdims=True) + HALF_CENT).argmax(axis=1)


def _histogram(values: Floats) -> tuple[Floats, Floats]:
    """Bin the changes, with an edge at zero between winners and losers. The ends take tails."""
    values = values[np.abs(values) > HALF_CENT]
    if not len(values):
        return np.zeros(0), np.zeros(1)
    low, high = np.percentile(values, [1, 99])
    width = (max(high, 0) - min(low, 0)) / _HISTOGRAM_BINS or 1.0
    edges = np.arange(np.floor(min(low, 0) / width), np.floor(max(high, 0) / width) + 2) * width
    return np.histogram(values.clip(low, high), edges)
