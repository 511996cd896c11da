"""What a search for a tariff found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

import polars as pl

from loadflock.language import Phrase
from loadflock.planning.design.search import Limits, Loss
from loadflock.planning.groups import PlanningResult
from loadflock.planning.tariffs.elasticity import Elasticities
from loadflock.planning.tariffs.results import TariffComparison
from loadflock.planning.tariffs.tariff import Tariff

MAX_DESIGNS = 9
Reason = Literal["lowest_peak", "reaches_goal", "fewer_losers", "simplest", "runner_up"]


def file_name(number: int) -> str:
    """Return the name of a proposal's tariff file."""
    return f"design_{number}.toml"


@dataclass(frozen=True, repr=False)
class TariffDesign(PlanningResult):
    """What `design_tariff` returns. Every proposal is revenue-neutral after load has shifted.

    Attributes
    ----------
    designs : polars.DataFrame
        A row per proposal, the lowest peak first: its `file`, `windows`, `price_ratio`,
        `peak_kw_after_shifting`, `revenue_after_shifting`, `hard_hit_share` and more. Empty if no
        tariff within the limits cuts the peak.
    tariffs : tuple of Tariff
        The proposals themselves, as `compare_tariffs` takes them.
    comparison : TariffComparison or None
        Every home's bill under them.
    trade_off : polars.DataFrame
        The deepest `peak_cut_share` that was found at each `hard_hit_share`, and whether that is
        `within_limits`.
    check : polars.DataFrame or None
        The best tariff for the earlier days: a row for those, and one for the later days.
    reaches_goal : bool or None
        Whether a proposal cuts the peak by `peak_cut`, if that was given.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.design_tariff(days, "basic", peak_cut=0.5, k=1)
    >>> result.reaches_goal, result.designs["file"][0]
    (False, 'design_1.toml')
    """

    kind, main_table = "design", "designs"

    coded_designs: pl.DataFrame
    comparison: TariffComparison | None
    trade_off: pl.DataFrame = field(repr=False)
    check: pl.DataFrame | None
    candidates: int  # how many were priced
    peak_kw: float
    peak_cut: float | None
    loss: Loss
    limits: Limits
    most_ratio: float
    most_periods: int
    protected_homes: int
    elasticities: Elasticities
    homes: int
    currency: str
    first_date: date
    last_date: date

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        plans = self.comparison.plans if self.comparison else ()
        return {"plan": {index: plan.name for index, plan in enumerate(plans)}} if plans else {}

    @cached_property
    def designs(self) -> pl.DataFrame:
        """A row per proposal."""
        return self.worded(self.coded_designs, "en")

    @property
    def tariffs(self) -> tuple[Tariff, ...]:
        """The proposals."""
        return tuple(plan.tariff for plan in self.comparison.plans[1:]) if self.comparison else ()

    @property
    def reaches_goal(self) -> bool | None:
        """Whether a proposal cuts the peak as far as was asked."""
        if self.peak_cut is None:
            return None
        return bool((self.coded_designs["peak_cut_share"] >= self.peak_cut).any())
