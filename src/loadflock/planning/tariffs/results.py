"""What a comparison of tariffs found."""

from dataclasses import dataclass, field
from datetime import date, datetime

import polars as pl

from loadflock.arrays import Floats
from loadflock.language import Phrase
from loadflock.planning.groups import Group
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
    name: Phrase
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


@dataclass(frozen=True)
class TariffComparison:
    plans: tuple[Plan, ...]  # the current one first
    # A row per input id: id, kwh, bill_current, bill_proposed, change, ...
    bills: pl.DataFrame = field(repr=False)
    # A row per plan and segment, then one for all homes: winners, losers and percentiles.
    by_segment: pl.DataFrame = field(repr=False)
    groups: tuple[Group, ...]  # the rows of `by_segment` within a plan
    homes: int  # billed
    kwh: float
    currency: str
    first_date: date
    last_date: date
    elasticity: float
    peak: Peak | None  # None for daily data
    peak_day_kw: Floats = field(repr=False)
    notes: tuple[Phrase, ...]

    @property
    def current(self) -> Plan:
        return self.plans[0]

    @property
    def proposed(self) -> Plan:
        return self.plans[1]

    @property
    def plan_table(self) -> pl.DataFrame:
        """A row per plan, with the column of `bills` that holds its bills."""
        rows = [
            {
                "plan": str(plan.name),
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
