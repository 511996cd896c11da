"""What a ranking for demand response found."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.language import Phrase
from loadflock.planning.groups import Group
from loadflock.planning.targets.check import LaterCheck, curve_points, running_total

REASONS = ("peaky", "steady", "irregular", "little")


@dataclass(frozen=True)
class Targets:
    # A row per ranked home, the best first: rank, id, potential_kw, low_kw, high_kw,
    # cumulative_kw, selected, segment, segment_name, reason, ...
    homes: pl.DataFrame = field(repr=False)
    left_out: pl.DataFrame = field(repr=False)  # id, status: every other input id
    by_segment: pl.DataFrame = field(repr=False)
    by_reason: pl.DataFrame = field(repr=False)
    by_area: pl.DataFrame | None = field(repr=False)  # when ranked by area
    groups: tuple[Group, ...]  # the rows of `by_segment`
    peak_hours: pl.DataFrame = field(repr=False)  # start, and area when ranked by area
    hours_by_clock: Floats = field(repr=False)  # (24,) shares of the peak hours
    hours_by_month: Floats = field(repr=False)  # (12,)
    peak_load_kw: float  # mean load in the peak hours, summed over areas
    target_kw: float | None
    shed_share: float
    check: LaterCheck | None  # None where the data is too short, or has too few homes
    first_date: date
    last_date: date
    notes: tuple[Phrase, ...]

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
        """Of all ranked homes."""
        return float(self._supply_kw[-1])

    @property
    def homes_for_half(self) -> int:
        """The fewest that hold half of the potential."""
        return int(np.searchsorted(self._supply_kw, self.potential_kw / 2))

    @property
    def selected_homes(self) -> int:
        return int(self.homes["selected"].sum())

    @property
    def selected_kw(self) -> float:
        return float(self.homes.filter("selected")["potential_kw"].sum())
