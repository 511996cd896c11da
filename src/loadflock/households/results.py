"""What `segment` and `assign` return."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from loadflock.households.advice import home_advice, reasons, trait_list
from loadflock.households.groups import TraitTotals
from loadflock.households.load import Load
from loadflock.households.memory import Memory
from loadflock.households.revenue import Revenue
from loadflock.households.weather_comparison import WeatherComparison
from loadflock.language import Language, Phrase
from loadflock.language.plain import with_words
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import EnergyBooks, MeterResult
from loadflock.meters.traits.api import TRAITS
from loadflock.segments.results import Segmentation

TRAIT_COLUMNS = (
    *(f"likely_{trait}" for trait in TRAITS),
    *(f"{trait}_{figure}" for trait in TRAITS for figure in ("kwh", "peak_kw")),
)


@dataclass(frozen=True, repr=False)
class HouseholdSegmentation(Segmentation, MeterResult):
    """What `segment` and `assign` return: a `Segmentation` of homes, with their load and traits.

    After `far`, `assignments` goes on with `previous_segment` and `period_segment` where there is
    an earlier run; each trait's `likely_TRAIT`, `TRAIT_kwh` and `TRAIT_peak_kw`; the home's
    `advice`; and the customer table's columns.

    Attributes
    ----------
    load : Load
        Each segment's `energy_kwh`, `energy_share` and `peak_share`; the system `peak` with its
        `date` and `kw`; and `daily_kwh` and `curves` per home.
    traits : polars.DataFrame
        A row per input id: each trait's score, kWh and kW, and the evidence as numbers.
    trait_list : polars.DataFrame
        A row per home and trait that it has, with the `evidence` in words.
    trait_totals : tuple
        For each `trait`, its `homes`, `kwh` and `peak_kw`, and each segment's share and kW.
    areas : polars.DataFrame or None
        A row per transformer area: its homes and load, by segment and by trait.
    movers : polars.DataFrame
        The homes whose change of segment was confirmed in this period, each with its `reason`.
    history : polars.DataFrame
        Each home's settled segment in each of the last twelve periods.
    revenue : Revenue or None
        With a tariff, the `total` of the bills, and that `by_segment`.
    weather_comparison : WeatherComparison or None
        What the default segments explain `without` the weather's features and `with_weather`.
    books : EnergyBooks
        Where the measured energy went, as in the day table.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.segment(days, k=2)
    >>> float(result.load.peak_share.sum().round(6))
    1.0
    >>> result.trait_list["evidence"][0][:15]
    'Consistent with'
    """

    kind, main_table = "segment", "assignments"

    load: Load
    traits: pl.DataFrame
    trait_totals: tuple[TraitTotals, ...]
    areas: pl.DataFrame | None
    coded_movers: pl.DataFrame
    memory: Memory
    customers: pl.DataFrame | None
    has_weather: bool
    books: EnergyBooks
    remarks: tuple[Phrase, ...]
    revenue: Revenue | None = None
    weather_comparison: WeatherComparison | None = None

    def for_management(self) -> Self:
        """Return a copy that also leaves out figures that rest on few of a segment's homes."""
        shown = super().for_management()
        return replace(shown, load=shown.load.for_management())

    def with_traits(self) -> Self:
        """Return a copy whose `assignments` go on with traits, advice and customers' columns."""
        homes = self.assignments.hstack(self.traits.select(TRAIT_COLUMNS))
        homes = homes.with_columns(home_advice(homes, self.model, "en"))
        return replace(self, assignments=with_customer_columns(homes, self.customers))

    def assignments_in(self, lang: Language) -> pl.DataFrame:
        """Return `assignments` with the names and advice in `lang`."""
        homes = super().assignments_in(lang)
        return homes.with_columns(home_advice(homes, self.model, lang))

    @property
    def trait_list(self) -> pl.DataFrame:
        """A row per home and trait."""
        return self.trait_list_in("en")

    def trait_list_in(self, lang: Language) -> pl.DataFrame:
        """Return `trait_list` with its words in `lang`."""
        listed = trait_list(self.traits, lang, self.has_weather)
        segments = self.assignments.select("id", "segment")
        listed = listed.join(segments, on="id", maintain_order="left")
        return with_customer_columns(listed, self.customers)

    @property
    def movers(self) -> pl.DataFrame:
        """The confirmed movers."""
        return self.movers_in("en")

    def movers_in(self, lang: Language) -> pl.DataFrame:
        """Return `movers` with its words in `lang`."""
        coded, moves = self.coded_movers, self.migration
        names = {
            n: Phrase("segments.unnamed", number=n) for n in coded["previous_segment"].unique()
        }
        names |= dict(zip(moves.from_numbers, moves.from_names, strict=True)) if moves else {}
        names |= {each.number: each.name for each in self.segments}
        listed = coded.select(
            "id",
            "previous_segment",
            pl.col("previous_segment").alias("previous_segment_name"),
            "segment",
            pl.col("segment").alias("segment_name"),
            reasons(coded, self.features, lang),
            pl.exclude("id", "previous_segment", "segment"),
        )
        listed = with_words(listed, lang, previous_segment_name=names, segment_name=names)
        return with_customer_columns(listed, self.customers)

    @property
    def history(self) -> pl.DataFrame:
        """Each home's settled segment, period by period."""
        return with_customer_columns(self.memory.history, self.customers)

    def _shares(self) -> dict[str, Any]:
        return super()._shares() | {
            "energy_kwh": self.load.energy_kwh,
            "energy_share": self.load.energy_share,
            "system_peak_share": self.load.peak_share,
        }

    def _further(self) -> dict[str, Any]:
        columns = {"system_peak_kw": self.load.peak.load_kw[:, self.load.peak.slot]}
        if self.revenue:
            columns |= {"revenue": self.revenue.by_segment}
            columns |= {"monthly_bill": self.revenue.per_home_month}
        for each in self.trait_totals:
            columns[f"{each.trait}_share"] = each.segment_share
            columns[f"{each.trait}_peak_kw"] = each.segment_peak_kw
        return columns
