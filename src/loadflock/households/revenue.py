"""What each home and segment pays under a tariff."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from loadflock.arrays import Floats, ratio
from loadflock.language import Phrase, Verbatim
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.planning.tariffs.billing import bill_everyone
from loadflock.planning.tariffs.rates import Rates
from loadflock.planning.tariffs.tariff import Tariff, code_of
from loadflock.segments.privacy import BySegment


@dataclass(frozen=True)
class Revenue:
    """The bills of the whole period."""

    tariff: Verbatim
    currency: Verbatim  # empty where the tariff names none
    total: float  # of all homes, with a segment or not
    by_segment: BySegment
    per_home_month: BySegment  # (segments,) the mean bill


def bill_segments(
    days: DayTable, tariff: Tariff, country: str | None, segments: pl.Series, numbers: list[int]
) -> Revenue:
    """Bill every home. `segments` has each one's number, or null, in the order of `days.meters`."""
    rates = Rates.of(tariff, days.dates, days.slots_per_day, country)
    if rates.has_hours:
        require_local_clock(days.findings)
    ledger = bill_everyone(days, [(rates, None)])
    is_daily = (days.meters["interval_minutes"].fill_null(0) >= MINUTES_PER_DAY).to_numpy()
    is_billed = ~(is_daily & rates.needs_intervals)
    label = segments.replace_strict(numbers, range(len(numbers)), default=len(numbers)).to_numpy()

    def by_segment(values: Floats) -> Floats:
        return np.bincount(label, values * is_billed, len(numbers) + 1).astype(float)

    bills, months = by_segment(ledger.parts[:, 0].sum(axis=1)), by_segment(ledger.totals[:, 3])
    unit = tariff.currency or ""
    currency = Verbatim(unit, "元" if code_of(unit) == "CNY" else None)
    name = Verbatim.of(tariff.label(Phrase("homes.given_tariff")))
    return Revenue(name, currency, float(bills.sum()), bills[:-1], ratio(bills, months)[:-1])
