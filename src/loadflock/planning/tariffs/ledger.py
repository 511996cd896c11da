"""One pass over the day table that bills every home under every plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.meters.days import Days, DayTable, sum_by_group
from loadflock.planning.clock_change import for_peaks
from loadflock.planning.tariffs.billing import PARTS, Usage, bill
from loadflock.planning.tariffs.rates import DayPatterns, Rates

# A tariff, and how homes respond to it.
Scenario = tuple[Rates, DayPatterns | None]


@dataclass(frozen=True)
class Ledger:
    ids: NDArray[np.object_]
    totals: Floats  # (homes, 4): kWh, export kWh, days billed and months billed
    parts: Floats  # (homes, scenarios, PARTS)
    load_kwh: Floats  # (scenarios, dates, slots) of all homes together


def bill_everyone(days: DayTable, scenarios: Sequence[Scenario]) -> Ledger:
    """Homes come in the order of `days.meters`. The first scenario must have no response."""
    ids = days.meters["id"].to_numpy()
    totals, parts = np.zeros((len(ids), 4)), np.zeros((len(ids), len(scenarios), len(PARTS)))
    load_kwh = np.zeros(1)
    for bucket in days.map(partial(_bill_bucket, days.first_date, scenarios), "Billing"):
        homes = np.searchsorted(ids, bucket.ids)
        totals[homes], parts[homes] = bucket.totals, bucket.parts
        load_kwh = load_kwh + bucket.load_kwh
    return Ledger(ids, totals, parts, load_kwh)


def _bill_bucket(first_date: np.datetime64, scenarios: Sequence[Scenario], days: Days) -> Ledger:
    usage, months = Usage.of(days, first_date), scenarios[0][0].months

    def load_kwh(of: Usage) -> Floats:
        return sum_by_group(for_peaks(of.kwh, days), of.day, len(months.of_date), of.covered > 0)

    parts, loads, unchanged_kwh = [], [], load_kwh(usage)
    for rates, response in scenarios:
        own = usage.shifted(response) if response else usage
        parts.append(bill(own, rates))
        loads.append(load_kwh(own) if response else unchanged_kwh)
    export = usage.export_kwh
    totals = [
        usage.by_meter(usage.daily_kwh),
        np.zeros(len(days.ids)) if export is None else usage.by_meter(export.sum(axis=1)),
        usage.by_meter(usage.covered),
        usage.share_of(months).sum(axis=1),
    ]
    return Ledger(days.ids, np.column_stack(totals), np.stack(parts, axis=1), np.stack(loads))
