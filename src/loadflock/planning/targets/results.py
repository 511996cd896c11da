"""What a ranking for demand response found, and whether it holds up in a later period."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Phrase
from loadflock.planning.groups import PlanningResult
from loadflock.planning.targets.exclusions import Exclusion
from loadflock.planning.targets.promise import Assumption, Programme, persistence

MIN_HOMES = 10

_CURVE_POINTS = 200
_TIE_WITHIN = 0.02
REASONS = {
    code: Phrase(f"target.reason_{code}")
    for code in ("peaky", "steady", "irregular", "little", "unswitched")
}


@dataclass(frozen=True)
class LaterCheck:
    """Rankings made from the earlier days, scored in the peak hours of the later ones."""

    first_later_date: date
    homes: int
    # enrolled (homes), then the share of the later potential that they hold when picked by:
    # ranking, biggest_users, random and hindsight.
    curves: pl.DataFrame = field(repr=False)
    top_homes: int  # a tenth of the homes
    top_shares: dict[str, float]  # the curves at `top_homes`
    top_expected_kw: float  # what the ranking gave those homes
    top_later_kw: float  # and what they then had
    persistence: float  # how much of the best homes' lead over the average can be counted on

    @property
    def verdict(self) -> Literal["better", "tie", "worse"]:
        """The ranking against picking the biggest users."""
        ours, biggest = self.top_shares["ranking"], self.top_shares["biggest_users"]
        if abs(ours - biggest) <= _TIE_WITHIN * biggest or round(ours, 2) == round(biggest, 2):
            return "tie"
        return "better" if ours > biggest else "worse"


def curve_points(n_homes: int) -> Indices:
    """Return numbers of homes from none to all, few enough to draw."""
    return np.unique(np.linspace(0, n_homes, _CURVE_POINTS).round().astype(np.intp))


def running_total(values: Floats, by: Floats) -> Floats:
    """Add up from none to all of `values`, taken in falling order of `by`."""
    return np.concatenate([[0], values[np.argsort(-by, kind="stable")].cumsum()])


def check_later(
    earlier_kw: Floats, earlier_use: Floats, later_kw: Floats, shed: Floats, first_later_date: date
) -> LaterCheck | None:
    """Score a ranking from earlier days, and its rivals, on the later potential.

    The kW are flexible load, of which each home sheds its share `shed`.
    """
    kept = persistence(earlier_kw, later_kw) if len(later_kw) else 1.0
    earlier_kw, later_kw = earlier_kw * shed, later_kw * shed
    n_homes, total_kw = len(later_kw), later_kw.sum()
    if n_homes < MIN_HOMES or total_kw <= 0:
        return None
    shares = {
        "ranking": running_total(later_kw, earlier_kw) / total_kw,
        "biggest_users": running_total(later_kw, earlier_use) / total_kw,
        "random": np.arange(n_homes + 1) / n_homes,  # the mean over all orders
        "hindsight": running_total(later_kw, later_kw) / total_kw,
    }
    top, points = round(n_homes / 10), curve_points(n_homes)
    return LaterCheck(
        first_later_date=first_later_date,
        homes=n_homes,
        curves=pl.DataFrame({"enrolled": points} | {n: at[points] for n, at in shares.items()}),
        top_homes=top,
        top_shares={name: float(curve[top]) for name, curve in shares.items()},
        top_expected_kw=float(running_total(earlier_kw, earlier_kw)[top]),
        top_later_kw=float(shares["ranking"][top] * total_kw),
        persistence=kept,
    )


@dataclass(frozen=True, repr=False)
class Targets(PlanningResult):
    """What `rank_targets` returns.

    A home's potential is its share of the load that it drew in peak hours. Its promise is that,
    less what it is likely to fall back by.

    Attributes
    ----------
    homes : polars.DataFrame
        A row per ranked home, the best first: `id`, `rank`, `potential_kw`, `low_kw`, `high_kw`,
        `cumulative_kw`, `selected`, `promised_kw`, `segment`, `reason` and more.
    calls : polars.DataFrame
        For each number of `homes` called: `promised_kw`, its range, and the `chance` of the target.
    left_out : polars.DataFrame
        The `id` and `status` of every other input id.
    by_segment, by_reason, by_area : polars.DataFrame
        Homes and potential in all and as selected. `by_area` is None without areas.
    peak_hours : polars.DataFrame
        Each one's `start`, and its `area` when ranked by area.
    peak_load_kw : float
        The mean load in the peak hours, summed over areas.
    potential_kw, selected_kw, selected_homes
        The potential of all ranked homes and of the selected ones, and how many those are.
    promised_kw, chance, reaches_target
        What the selected homes promise, their chance of the target in one event, and whether they
        were enough. The last two are None without a target; by area, `by_area` has each chance.
    assumption : Assumption
        The `basis` of the kW, with its `low`, `expected` and `high` share.
    check : LaterCheck or None
        `top_shares`: what a tenth of the homes, picked on earlier days, held of the later
        potential. None where the data is too short, or has too few homes.
    exclusion : Exclusion or None
        What became of the exclusion list: the number of entries that `matched`, and the place
        and text of each that stayed `unmatched`. None without a list, or with an empty one.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.rank_targets(days, k=1).homes["rank"].head(3).to_list()
    [1, 2, 3]
    """

    kind, main_table = "target", "homes"

    coded_homes: pl.DataFrame
    left_out: pl.DataFrame
    calls: pl.DataFrame
    outcomes: pl.DataFrame  # `reaches_target` and `chance` for the system, or for each `area`
    coded_by_reason: pl.DataFrame
    by_area: pl.DataFrame | None
    peak_hours: pl.DataFrame
    hours_by_clock: Floats  # (24,) shares of the peak hours
    hours_by_month: Floats  # (12,)
    peak_load_kw: float
    by: Literal["system", "area"]
    programme: Programme
    assumption: Assumption
    persistence: float  # of a home's lead over the average, as the promises take it
    target_kw: float | None
    wanted_chance: float | None
    control_homes: int  # held back
    shed_share: float  # of all flexible load, at the headline
    check: LaterCheck | None
    exclusion: Exclusion | None
    first_date: date
    last_date: date

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        return {"reason": REASONS}

    @cached_property
    def homes(self) -> pl.DataFrame:
        """A row per ranked home."""
        return self.worded(self.coded_homes, "en")

    @property
    def by_reason(self) -> pl.DataFrame:
        """A row per pattern of use."""
        return self.worded(self.coded_by_reason, "en")

    @cached_property
    def _supply_kw(self) -> Floats:
        potential_kw = self.homes["potential_kw"].to_numpy()
        return running_total(potential_kw, potential_kw)

    @property
    def supply(self) -> pl.DataFrame:
        """`cumulative_kw` against `enrolled`, from the best home down, at 200 points or fewer."""
        points = curve_points(len(self.homes))
        return pl.DataFrame({"enrolled": points, "cumulative_kw": self._supply_kw[points]})

    @property
    def potential_kw(self) -> float:
        """The potential of all ranked homes."""
        return float(self._supply_kw[-1])

    @property
    def homes_for_half(self) -> int:
        """The fewest homes that hold half of the potential."""
        return int(np.searchsorted(self._supply_kw, self.potential_kw / 2))

    @property
    def selected_homes(self) -> int:
        """How many homes are selected."""
        return int(self.homes["selected"].sum())

    @property
    def selected_kw(self) -> float:
        """Their potential together."""
        return float(self.homes.filter("selected")["potential_kw"].sum())

    @property
    def promised_kw(self) -> float:
        """What they promise together."""
        return round(float(self.homes.filter("selected")["promised_kw"].sum()), 4)

    @property
    def chance(self) -> float | None:
        """The chance that the selected homes reach the system's target in one event."""
        return self.outcomes["chance"][0] if self.by == "system" else None

    @property
    def reaches_target(self) -> bool | None:
        """Whether there were enough homes for the target, in every area."""
        return self.outcomes["reaches_target"].all() if self.target_kw else None
