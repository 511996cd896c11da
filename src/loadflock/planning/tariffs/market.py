"""The homes as they are today: their tariffs, their segments and how readily they shift load."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from loadflock.arrays import Floats, Indices
from loadflock.errors import InputError
from loadflock.households.features import Source
from loadflock.language import Phrase, Verbatim
from loadflock.meters.days import DayTable
from loadflock.planning.events.response import optional_response
from loadflock.planning.groups import Grouping, PlanningSettings, segments
from loadflock.planning.tariffs.currents import Currents
from loadflock.planning.tariffs.elasticity import Elasticities, Elasticity
from loadflock.planning.tariffs.metering import Billing, bill_homes, lay
from loadflock.planning.tariffs.rates import Rates
from loadflock.planning.tariffs.shifting import Cohorts
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff
from loadflock.segments.model import SegmentModel


class MarketSettings(PlanningSettings):
    """What `compare_tariffs` and `design_tariff` share."""

    elasticity: Elasticity | None = None
    response_kind: str | None = None
    current_column: str | None = None


@dataclass(frozen=True)
class Market:
    """What any proposal is billed against."""

    days: DayTable
    country: str | None
    currents: tuple[Rates, ...]
    grouping: Grouping
    elasticities: Elasticities
    cohorts: Cohorts
    advice: dict[int, Verbatim]  # by the number of a segment
    remarks: tuple[Phrase, ...]
    registers: Tariff | None = None  # whose windows have the rate registers' hours

    @classmethod
    def of(
        cls,
        source: Source,
        model: SegmentModel | None,
        options: MarketSettings,
        currents: Currents,
        response: Any,
        registers: TariffSource | None = None,
    ) -> Self:
        days, country = source.days, options.country
        if response is not None and options.elasticity is not None:
            raise InputError(Phrase("tariff.two_responses"))
        measured = optional_response(response, options.response_kind, priced=True)
        rates = tuple(lay(tariff, days, country) for tariff in currents.tariffs)
        current, remarks = currents.of_homes(days, options.current_column)
        grouping, how_grouped = segments(source, model, options)
        elasticities = Elasticities.of(options.elasticity, measured, grouping)
        remarks += measured.remarks(grouping.groups) if measured else []
        if measured and not elasticities.headline:
            remarks.append(Phrase("tariff.note_no_response", kind=measured.kind))
        cohorts = Cohorts.of(current, grouping.position, elasticities.of_groups)
        advice = {each.number: each.advice.text for each in model.segments} if model else {}
        remarks.append(how_grouped)
        hours = None if registers is None else load_tariff(registers)
        return cls(
            days, country, rates, grouping, elasticities, cohorts, advice, tuple(remarks), hours
        )

    def bill(self, proposals: Sequence[Tariff], elasticities: Sequence[Floats]) -> Billing:
        """Bill every home, and shift its load at each of `elasticities`, which are by group."""
        return bill_homes(
            self.days,
            [rates.tariff for rates in self.currents],
            proposals,
            country=self.country,
            cohorts=self.cohorts,
            elasticities=elasticities,
            registers=self.registers,
        )

    @property
    def current_of_homes(self) -> Indices:
        """Each meter's index into `currents`."""
        return self.cohorts.current[self.cohorts.of_home]
