"""What a comparison of tariffs found: winners, losers and revenue, from every home's bills."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

import polars as pl

from loadflock.arrays import Floats
from loadflock.language import Language, Phrase, Verbatim
from loadflock.planning.groups import PlanningResult
from loadflock.planning.tariffs.elasticity import Elasticities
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
    losers: int
    moved_share: float  # of all energy
    peak: Peak | None  # None where no home has a curve
    peak_range_kw: tuple[float, float] | None  # lowest and highest, over the range of elasticity
    peak_day_kw: Floats = field(repr=False)  # on the day of the peak without response


@dataclass(frozen=True)
class Plan:
    """One tariff's outcome, against the current one and with no response to price."""

    tariff: Tariff = field(repr=False)  # of the current plan, the first of those in force
    name: Verbatim
    column: str  # in `bills`
    revenue: float
    parts: dict[str, float]  # of the revenue: energy, fixed, demand, export, minimum and tax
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
    by_area, by_current : polars.DataFrame or None
        The same by transformer area, and by current tariff where there are several.
    elasticity : float
        The headline of load shifting. `elasticities` has its `basis`, `low` and `high`.
    homes, kwh
        How many homes, and how much energy, were billed.
    peak : Peak or None
        The system peak's `kw` and `start`. None where no home has a curve.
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
    currents: dict[Verbatim, Tariff]  # all that are in force, by name
    coded_bills: pl.DataFrame
    coded_by_area: pl.DataFrame | None
    coded_by_current: pl.DataFrame | None
    advice: dict[int, Verbatim]  # by the number of a segment
    homes: int
    kwh: float
    currency: str
    first_date: date
    last_date: date
    elasticities: Elasticities
    peak: Peak | None
    peak_day_kw: Floats
    cautions: tuple[Phrase, ...]  # homes that are left out, and hours that are assumed

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        names = {index: plan.name for index, plan in enumerate(self.plans)}
        return {
            "plan": names,
            "cheapest_plan": names,
            "current_plan": dict(enumerate(self.currents)),
        }

    @property
    def elasticity(self) -> float:
        """The headline of the load-shifting scenario."""
        return self.elasticities.headline

    @property
    def by_area(self) -> pl.DataFrame | None:
        """A row per plan and transformer area."""
        return None if self.coded_by_area is None else self.worded(self.coded_by_area, "en")

    @property
    def by_current(self) -> pl.DataFrame | None:
        """A row per plan and current tariff."""
        return None if self.coded_by_current is None else self.worded(self.coded_by_current, "en")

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
                **_peaks(plan.shifting),
                "winners_after_shifting": plan.shifting and plan.shifting.winners,
                "losers_after_shifting": plan.shifting and plan.shifting.losers,
            }
            for plan in self.plans
        ]
        return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(6))


def _peaks(shifting: Shifting | None) -> dict[str, float | None]:
    names = (f"{end}peak_kw_after_shifting" for end in ("", "low_", "high_"))
    if shifting and shifting.peak and shifting.peak_range_kw:
        return dict(zip(names, (shifting.peak.kw, *shifting.peak_range_kw), strict=True))
    return dict.fromkeys(names)
