"""What an assessment of transformer areas found."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Language, Phrase
from loadflock.planning.areas.loading import AreaStatus, Threshold
from loadflock.planning.groups import PlanningResult
from loadflock.segments.privacy import is_reportable
from loadflock.tables.table import quoted


@dataclass(frozen=True)
class AreaDetail:
    """One area's rows of each table of an `AreaAssessment`. Its `homes` hold customer ids."""

    figures: dict[str, object]  # its row of `areas`
    peak_day: pl.DataFrame = field(repr=False)
    months: pl.DataFrame = field(repr=False)
    segments: pl.DataFrame = field(repr=False)
    traits: pl.DataFrame = field(repr=False)
    homes: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Scenarios:
    """What the chances of overload are for. None marks a scenario that the data cannot give."""

    coming: tuple[date, date] | None  # the first and last day ahead
    extreme_c: dict[str, float | None]  # the daily means of the "hot" and the "cold" day
    added_share: dict[str, float | None]  # of the homes, for "cars" and for "cooling"


@dataclass(frozen=True, repr=False)
class AreaAssessment(PlanningResult):
    """What `assess_areas` returns. `area(name)` gathers all that is known of one area.

    Attributes
    ----------
    areas : polars.DataFrame
        A row per area, the most loaded first: `area`, `homes`, `capacity_kva`, `peak_kw`,
        `peak_time`, `loading`, `status`, then its hours, reverse flow and chances of overload.
    overloaded, heavy : polars.DataFrame
        The rows of that status.
    peak_days : polars.DataFrame
        Each area's `load_kw` and `metered_kw` through the day of its peak.
    months : polars.DataFrame
        Each area's `peak_kw` and `loading` by month.
    segments, traits : polars.DataFrame
        Each area's `homes`, `peak_kw` and `share` of its peak, by segment and by trait.
    homes : polars.DataFrame
        Each home's `peak_kw` at its area's peak, the highest first, with its segment and traits.
    by_segment, by_trait : polars.DataFrame
        Each segment's and each trait's `homes`, `peak_kw` and `share`, over the peaks of all areas.
    scenarios : Scenarios
        The days, temperatures and added homes that the chances are for.
    unmatched : tuple of str
        Areas in the table of capacities that no meter lies in.

    Examples
    --------
    >>> import loadflock
    >>> homes = loadflock.demo_homes(100, 28)
    >>> days = loadflock.read_meters(homes.readings, customers=homes.customers)
    >>> result = loadflock.assess_areas(days, {"T01": 50, "T02": 630}, k=1)
    >>> result.overloaded["area"].to_list(), len(result.area("T01").peak_day)
    (['T01'], 48)
    """

    kind, main_table = "areas", "areas"

    areas: pl.DataFrame
    peak_days: pl.DataFrame
    months: pl.DataFrame
    coded_segments: pl.DataFrame
    traits: pl.DataFrame
    coded_homes: pl.DataFrame
    by_trait: pl.DataFrame
    scenarios: Scenarios
    heavy_from: Threshold
    overloaded_from: Threshold
    unmatched: tuple[str, ...]
    n_unread: int  # customers with no readings at all, whose load is missing
    n_without_curve: int  # homes whose daily or monthly totals were given the others' shape
    n_without_area: int
    first_date: date
    last_date: date
    # The statuses of the areas that `for_management` took out.
    withheld: tuple[str, ...] = ()

    @property
    def overloaded(self) -> pl.DataFrame:
        """The overloaded areas."""
        return self.areas.filter(status=AreaStatus.OVERLOADED)

    @property
    def heavy(self) -> pl.DataFrame:
        """The areas that are heavily loaded, but not overloaded."""
        return self.areas.filter(status=AreaStatus.HEAVY)

    @property
    def segments(self) -> pl.DataFrame:
        """Each area's peak by segment."""
        return self.worded(self.coded_segments, "en")

    @property
    def homes(self) -> pl.DataFrame:
        """Each home at its area's peak."""
        return self.worded(self.coded_homes, "en")

    def area(self, name: str, lang: Language = "en") -> AreaDetail:
        """Return one area's figures, peak day, months, make-up and homes."""
        if name not in self.areas["area"]:
            raise InputError(Phrase("areas.no_such_area", area=quoted(name)))
        tables = self.peak_days, self.months, self.coded_segments, self.traits, self.coded_homes
        own = (self.worded(table.filter(pl.col("area") == pl.lit(name)), lang) for table in tables)
        return AreaDetail(
            self.areas.row(by_predicate=pl.col("area") == pl.lit(name), named=True), *own
        )

    def for_management(self) -> Self:
        """Return a copy without the small areas, and without the small groups within the others."""
        is_large, shown = is_reportable(pl.col("metered_homes")), super().for_management()
        areas, small = self.areas.filter(is_large), self.areas.filter(~is_large)
        in_areas = pl.col("area").is_in(areas["area"].implode())
        # A lone small segment could be had by subtraction, so the next smallest goes with it.
        homes = pl.col("homes")
        is_small = ~is_reportable(homes)
        hidden = homes.filter(is_small).sum().over("area")
        is_next = homes.rank("ordinal").over("area") == is_small.sum().over("area") + 1
        is_hidden = is_small | (is_next & (hidden > 0) & ~is_reportable(hidden))
        return replace(
            shown,
            areas=areas,
            coded_segments=self.coded_segments.filter(in_areas, ~is_hidden),
            traits=self.traits.filter(in_areas, is_reportable(homes)),
            by_trait=self.by_trait.filter(is_reportable(homes)),
            withheld=(*self.withheld, *small["status"]),
        )
