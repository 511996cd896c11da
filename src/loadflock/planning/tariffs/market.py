"""The homes as they are today: their tariffs, their segments and how readily they shift load."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.errors import InputError
from loadflock.households.features import Source
from loadflock.language import Phrase, Verbatim
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.planning.events.response import optional_response
from loadflock.planning.groups import Grouping, PlanningSettings, segments
from loadflock.planning.tariffs.currents import Currents
from loadflock.planning.tariffs.elasticity import Elasticities, Elasticity
from loadflock.planning.tariffs.ledger import Biller, Ledger
from loadflock.planning.tariffs.rates import Rates
from loadflock.planning.tariffs.shifting import Cohorts
from loadflock.planning.tariffs.tariff import Tariff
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

    @classmethod
    def of(
        cls,
        source: Source,
        model: SegmentModel | None,
        options: MarketSettings,
        currents: Currents,
        response: Any,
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
        return cls(days, country, rates, grouping, elasticities, cohorts, advice, tuple(remarks))

    def bill(self, proposals: Sequence[Rates], elasticities: Sequence[Floats]) -> Ledger:
        """Bill every home, and shift its load at each of `elasticities`, which are by group."""
        biller = Biller.of(self.days, self.currents, proposals, self.cohorts, elasticities)
        return biller.bill_everyone(self.days)

    @property
    def current_of_homes(self) -> Indices:
        """Each meter's index into `currents`."""
        return self.cohorts.current[self.cohorts.of_home]

    @property
    def is_daily(self) -> Mask:
        """The meters that have daily totals only."""
        return (self.days.meters["interval_minutes"].fill_null(0) >= MINUTES_PER_DAY).to_numpy()

    def too_coarse(self, proposals: Sequence[Rates]) -> Mask:
        """Mark those of them whose own plan, or a proposal, needs intervals."""
        own = np.array([rates.needs_intervals for rates in self.currents])[self.current_of_homes]
        return self.is_daily & (own | any(rates.needs_intervals for rates in proposals))


def lay(tariff: Tariff, days: DayTable, country: str | None) -> Rates:
    """Return a tariff's prices on a day table's dates and slots."""
    rates = Rates.of(tariff, days.dates, days.slots_per_day, country)
    if rates.has_hours:
        require_local_clock(days.findings)
    return rates
