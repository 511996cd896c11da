"""What `describe_home` returns."""

from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, Literal

import polars as pl

from loadflock.arrays import Floats
from loadflock.households.advice import home_advice, trait_list
from loadflock.language import Language, Phrase
from loadflock.meters.days import MeterResult
from loadflock.planning.tariffs.tariff import Tariff
from loadflock.segments.features import Feature
from loadflock.segments.model import SavedSegment, SegmentModel


@dataclass(frozen=True)
class Reason:
    """One feature of the home, beside what is typical of its segment and of the rival one."""

    feature: Feature
    value: float
    typical: float
    rival_typical: float
    pull: float  # its share of all the evidence: positive for the home's segment, else negative


@dataclass(frozen=True)
class Placement:
    """Where a home stands among the segments."""

    model: SegmentModel
    # An earlier run placed it, or a given model did now, or segments were fitted for the purpose.
    basis: Literal["run", "model", "fitted", "fitted_on_some"]
    homes: int  # that were placed with it
    segment: SavedSegment
    rival: SavedSegment  # the nearest other
    memberships: dict[int, float]  # by segment number
    is_far: bool
    reasons: tuple[Reason, ...]  # the weightiest first


@dataclass(frozen=True)
class MeanDay:
    """The mean day in one season or on one type of day, in kW by slot."""

    name: str  # "all", "working", "rest" or a season
    home_kw: Floats
    export_kw: Floats | None
    # (3, slots): the 10th percentile, the mean and the 90th, of the mean days of its peers.
    segment_kw: Floats | None


@dataclass(frozen=True, repr=False)
class HomeDescription(MeterResult):
    """What `describe_home` returns. It is about one person, so its page is not for management.

    Attributes
    ----------
    id, status, resolution : str
        As in the day table's `meters`.
    attributes : dict
        The home's row of the customer table.
    first_date, last_date : datetime.date
        Of its readings.
    placement : Placement or None
        Its `segment`, the `rival` one, its `memberships`, and the `reasons`, feature by feature.
    peers : int
        How many other homes of its segment it is compared with.
    days : polars.DataFrame
        A row for each `date`: `kwh`, `export_kwh`, the peers' mean `segment_kwh`, and any `fault`.
    months : polars.DataFrame
        A row for each `month`: its known `days`, `kwh`, `export_kwh`, `peak_kw`, `segment_kwh` over
        the same days, each rate register, and `bill_1`, `bill_2`... under the `tariffs`.
    mean_days : tuple of MeanDay
        The home's `home_kw` beside its peers' `segment_kw`. Empty without interval data.
    load_kw : numpy.ndarray or None
        (days, slots) of all its readings.
    traits : polars.DataFrame
        One row, with each trait's score, kWh and evidence as numbers.
    trait_list : polars.DataFrame
        The traits that it has, with the `evidence` in words.
    history : polars.DataFrame
        Its settled `segment` in each `period` that the given run remembers.
    tariffs : tuple of Tariff
        Those that it was billed under.
    faults : polars.DataFrame
        A row for each stretch of days with one `fault`: `first_date`, `last_date` and `days`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28, faults=False).readings)
    >>> home = loadflock.describe_home(days, "00350001", tariff="basic")
    >>> home.months.select("month", "days").rows(), "bill_1" in home.months
    ([('2025-01', 28)], True)
    """

    kind: ClassVar[str] = "home"
    main_table: ClassVar[str] = "months"

    id: str
    status: str
    resolution: str
    attributes: dict[str, Any]
    first_date: date
    last_date: date
    placement: Placement | None
    peers: int
    days: pl.DataFrame
    months: pl.DataFrame
    mean_days: tuple[MeanDay, ...]
    load_kw: Floats | None
    traits: pl.DataFrame
    has_weather: bool
    history: pl.DataFrame
    tariffs: tuple[Tariff, ...]
    faults: pl.DataFrame
    remarks: tuple[Phrase, ...]

    @property
    def trait_list(self) -> pl.DataFrame:
        """A row for each trait that it has."""
        return self.trait_list_in("en")

    def trait_list_in(self, lang: Language) -> pl.DataFrame:
        """Return `trait_list` with its words in `lang`."""
        return trait_list(self.traits, lang, self.has_weather).drop("id", "peak_kw")

    def advice_in(self, lang: Language) -> str | None:
        """Return what to offer a home that has a segment: by its own traits first."""
        if self.placement is None:
            return None
        features = {each.feature.name: each.value for each in self.placement.reasons}
        home = self.traits.with_columns(**features, segment=self.placement.segment.number)
        home = home.fill_nan(None)
        return home_advice(home, self.placement.model, lang)[0]
