"""Readings that are weeks or months apart: which series they are, and which days each covers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.layout.vocabulary import unit_named
from loadflock.meters.reading.records import DAY, MONTH

_WEEK_DAYS = 6  # or more
_MONTH_DAYS = 30.44
# Less than this in a month is more likely one day's use.
_LEAST_BILL_KWH = 45
# Counted from 1970. NumPy's own calendar is far slower than these tables.
_MONTH_STARTS = np.arange("1970", "2120", dtype="datetime64[M]").astype("datetime64[D]").view("i8")
_MONTH_OF_DAY = np.repeat(np.arange(len(_MONTH_STARTS) - 1), np.diff(_MONTH_STARTS))


@dataclass(frozen=True)
class Sparseness:
    """What the dates and sizes of each series' readings show, where no length is stated."""

    is_stated: Mask
    is_dense: Mask  # most readings are under a week apart
    is_sure: Mask  # large readings, month after month
    is_likely: Mask
    is_lone_bill: Mask  # one large reading, at the turn of a month

    @classmethod
    def of(cls, readings: Readings, table: SeriesTable) -> Self:
        is_stated = table.each(lambda channel: channel.seconds > DAY)
        is_free = table.each(lambda channel: channel.seconds in (0, DAY))
        gaps = np.maximum(readings.counts - 1, 0)
        reach = np.zeros(len(table), np.int64)
        reach[readings.present] = readings.time[readings.lasts] - readings.time[readings.firsts]
        is_dense = ~is_stated & (~is_free | (reach < 0.8 * _WEEK_DAYS * DAY * gaps))
        is_open = ~is_stated & ~is_dense & (readings.counts > 0)
        if not is_open.any():
            return cls(is_stated, is_dense, is_open, is_open, is_open)
        some = readings.take(is_open[readings.series])
        days = some.to_next(some.time) / DAY
        is_dense |= is_open & (some.count(days >= _WEEK_DAYS) < 0.8 * gaps)
        is_open &= ~is_dense
        months = np.rint(days / _MONTH_DAYS)
        is_monthly = some.count((months > 0) & (np.abs(days - months * _MONTH_DAYS) < 6))
        is_regular = is_monthly >= np.maximum(0.7 * gaps, 1)
        is_dial = table.each(lambda channel: channel.named_register)
        is_billed = table.each(lambda channel: channel.is_billed)
        is_large = _mean_kwh(some, table) >= _LEAST_BILL_KWH
        is_sure = is_open & is_regular & (gaps > 1) & (is_large | is_dial | is_billed)
        is_likely = np.where(gaps, is_dial | is_billed | is_large, is_billed & is_large & ~is_dial)
        at_turn = some.count((some.local % DAY == 0) & _starts_month(some.local // DAY)) > 0
        is_lone_bill = is_open & (gaps == 0) & is_large & at_turn & ~is_dial
        return cls(is_stated, is_dense, is_sure, is_open & is_likely, is_lone_bill)

    @property
    def votes(self) -> dict[str, Mask]:
        return {"bills": self.is_likely, "lone_bills": self.is_lone_bill, "dense": self.is_dense}

    def is_periodic(self, family_is: Mask, is_denied: Mask) -> Mask:
        """A series that shows nothing by itself goes with its kind of file."""
        return self.is_stated | ((self.is_sure | (family_is & ~self.is_dense)) & ~is_denied)


def _mean_kwh(readings: Readings, table: SeriesTable) -> Floats:
    total = readings.per_series(np.add, np.nan_to_num(readings.value))
    units = table.each(lambda c: unit_named(c.unit).scale * (not unit_named(c.unit).is_power))
    gains = np.where(table.each(lambda channel: channel.is_gain), table.multiplier, 1)
    return total * units * gains / np.maximum(readings.counts, 1)


def _starts_month(days: Ints) -> Mask:
    return _month_start(days, 0) == days


def _month_start(days: Ints, later: Ints | int) -> Ints:
    return _MONTH_STARTS.take(_MONTH_OF_DAY.take(days, mode="clip") + later, mode="clip")


def _months_later(days: Ints, months: Ints | int) -> Ints:
    """The same day of another month, or its last if it has no such day. Days count from 1970."""
    same_day = _month_start(days, months) + days - _month_start(days, 0)
    return np.minimum(same_day, _month_start(days, months + 1) - 1)


def edges(
    readings: Readings, table: SeriesTable, told_start: Mask, told_end: Mask
) -> tuple[Ints, Mask]:
    """The midnight at which each reading stands, in days, and whether its period ends there.

    A month's name stands for its end. So does a date, since a bill is dated when the meter is read,
    unless all are the first of a month and the heading does not say that they are such dates.
    """
    series, day = readings.series, readings.local // DAY
    is_named = table.each(lambda channel: channel.seconds > DAY)[series]
    stamps = table.each(lambda channel: channel.stamps)
    on_first, on_last = (readings.count(_starts_month(day + n)) == readings.counts for n in (0, 1))
    is_billed = table.each(lambda channel: channel.is_billed)
    starts = (on_first & ~is_billed & (stamps != "end")) | (stamps == "start")
    ends = ((~starts | told_end) & ~told_start)[series]
    edge = np.where(is_named, _months_later(day, 1), day + (on_last[series] & ends))
    if readings.days is not None:
        edge = np.where(readings.days > 0, day + readings.days, edge)
    return edge, ends | is_named


def covered_days(
    readings: Readings, table: SeriesTable, edge: Ints, ends: Mask
) -> tuple[Ints, Ints]:
    """The first day and the length of each reading's period.

    It reaches to the neighbouring reading. Where a bill is missing there, it has the usual length.
    """
    ahead = readings.to_next(edge)
    gap = np.where(ends, np.roll(ahead, 1), ahead)
    usual = _usual_days(readings, table, ahead)[readings.series]
    months, sign = np.rint(usual / _MONTH_DAYS).astype(np.int64), np.where(ends, -1, 1)
    assumed = np.where(usual < 25, usual, np.abs(_months_later(edge, sign * months) - edge))
    length = np.where((gap > 0) & (gap < 1.5 * usual), gap, assumed)
    if readings.days is not None:
        length = np.where(readings.days > 0, readings.days, length)
    return edge - length * ends, length


def _usual_days(readings: Readings, table: SeriesTable, ahead: Ints) -> Ints:
    """Each series' median gap. Named months are single, unless all lie equally far apart."""
    gaps = np.maximum(readings.counts - 1, 0)
    ordered = np.r_[ahead[np.lexsort((ahead, readings.series))], 0, 0]
    first = readings.bounds[:-1] + 1  # the last reading's gap of zero comes before it
    least, median, most = (ordered[first + at] for at in (0, (gaps - 1) // 2, gaps - 1))
    is_named = table.each(lambda channel: channel.seconds > DAY)
    is_shown = (gaps > 1) & (~is_named | (most < 1.15 * least))
    return np.where(is_shown | ((gaps == 1) & (median < 25)), median, MONTH // DAY).clip(1)


def usual_minutes(days: Ints) -> Ints:
    """The interval that a period of this length stands for: months of 30 days, or 2 days and up."""
    months = np.rint(days / _MONTH_DAYS).astype(np.int64)
    return np.where(days < 20, np.maximum(days, 2) * DAY, months * MONTH) // 60
