"""What each home and segment pays under a tariff."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from loadflock.arrays import Floats, ratio
from loadflock.language import Phrase, Verbatim
from loadflock.meters.days import DayTable
from loadflock.planning.tariffs.metering import bill_homes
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
    ledger = bill_homes(days, [tariff], country=country).ledger
    label = segments.replace_strict(numbers, range(len(numbers)), default=len(numbers)).to_numpy()

    def by_segment(values: Floats) -> Floats:
        return np.bincount(label, values, len(numbers) + 1).astype(float)

    bills, months = by_segment(ledger.parts[:, 0].sum(axis=1)), by_segment(ledger.totals[:, 3])
    unit = tariff.currency or ""
    currency = Verbatim(unit, "元" if code_of(unit) == "CNY" else None)
    name = Verbatim.of(tariff.label(Phrase("homes.given_tariff")))
    return Revenue(name, currency, float(bills.sum()), bills[:-1], ratio(bills, months)[:-1])
