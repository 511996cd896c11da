"""Prices for meters that keep no curve: a day's or a month's total, perhaps in rate registers.

A register holds the sum of some hours. So a tariff can be billed exactly if it has one price in
all of them. The registers, and what they leave of the total, then take the place of a day's slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.language import Phrase, Text, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import MINUTES_PER_DAY, DayFlag, Days
from loadflock.meters.reading.layout.vocabulary import meaning_of, words
from loadflock.meters.reading.plan import rate_name
from loadflock.planning.tariffs.billing import Usage
from loadflock.planning.tariffs.rates import (
    BillingPeriods,
    DayPatterns,
    Rates,
    day_kinds,
    minute_prices,
)
from loadflock.planning.tariffs.tariff import DAY_KINDS, PriceWindow, Tariff, hours_text
from loadflock.tables.vocabulary import plain

phrase = phrases_of("tariff")

_SAME_RATE = {"flat": "shoulder", "shoulder": "flat"}
# Rounding, times a multiplier, leaves registers a little apart from their total.
_STRAY_SHARE, _STRAY_KWH = 0.02, 1.0


def registers_of(window: PriceWindow, rates: Sequence[str]) -> list[str]:
    """Return those of the data's `rates` that a window's `register` names, or its name means."""
    if window.register_names is not None:
        return [rate for name in window.register_names if (rate := _rate_called(name, rates))]
    meant = (_rate_called(name, rates) for name in (window.name, window.name_zh) if name)
    return [rate for rate in meant if rate][:1]


def _rate_called(name: str, rates: Sequence[str]) -> str | None:
    is_code = name in words("rates").names
    meant = name if is_code else meaning_of(f"{name} kWh").rate
    known = (each for each in (plain(name), meant, _SAME_RATE.get(meant)) if each in rates)
    return next(known, None)


@dataclass(frozen=True)
class RegisterHours:
    """When each register runs, as one tariff's windows say. A last one stands for other times."""

    tariff: Tariff
    rates: tuple[str, ...]  # none, where all that matters is the total
    dates: Dates
    country: str | None

    @cached_property
    def minutes(self) -> Mask:
        """(dates, registers, 1440)."""
        runs = np.zeros((len(DAY_KINDS), len(self.rates) + 1, MINUTES_PER_DAY), bool)
        for window in self.tariff.windows:
            for rate in registers_of(window, self.rates):
                runs[:, self.rates.index(rate)] |= window.applies(self.tariff.seasons)
        runs[:, -1] = ~runs.any(axis=1)
        return runs[day_kinds(self.tariff, self.dates, self.country)]

    @cached_property
    def is_running(self) -> Mask:
        """(dates, registers)."""
        return np.any(self.minutes, axis=2)

    def described(self) -> list[Phrase]:
        """Say each register's hours, on the first day that it runs."""
        return [self._named(n) for n in np.flatnonzero(self.is_running.any(axis=0)).tolist()]

    def _named(self, register: int, day: int | None = None) -> Phrase:
        day = int(self.is_running[:, register].argmax()) if day is None else day
        name = rate_name(self.rates[register]) if register < len(self.rates) else phrase("rest")
        return phrase("register_hours", name=name, hours=hours_text(self.minutes[day, register]))

    def price_range(self, tariff: Tariff) -> tuple[Floats, Floats]:
        """Return a tariff's lowest and highest price in each register, as (dates, registers)."""
        kinds = day_kinds(tariff, self.dates, self.country)
        by_date = minute_prices(tariff, self.dates, kinds).by_date[:, None]
        prices = np.broadcast_to(by_date, self.minutes.shape)
        lowest = prices.min(axis=2, where=self.minutes, initial=np.inf)
        return lowest, prices.max(axis=2, where=self.minutes, initial=-np.inf)

    def refusal(self, tariff: Tariff) -> Phrase | None:
        """Say why a tariff cannot be billed from these registers, if it cannot."""
        name = tariff.label(phrase("a_tariff"))
        if tariff.demand:
            return phrase("demand_needs_intervals", name=name)
        lowest, highest = self.price_range(tariff)
        if not (varies := highest > lowest).any():
            return None
        if not self.rates:
            return phrase("hours_need_intervals", name=name)
        day, register = np.argwhere(varies)[0].tolist()
        if register == len(self.rates) and (mismatch := self.mismatch()):
            return mismatch
        prices = {"low": lowest[day, register], "high": highest[day, register]}
        facts = {"register": self._named(register, day), "date": self.dates[day], **prices}
        return phrase("hours_differ", name=name, source=self._source, **facts)

    def mismatch(self, with_energy: Sequence[str] | None = None) -> Phrase | None:
        """Name the registers that no window takes, or else the windows that have no register."""
        taken = [registers_of(window, self.rates) for window in self.tariff.windows]
        facts = {"name": self._source, "rates": [rate_name(rate) for rate in self.rates]}
        rates = self.rates if with_energy is None else with_energy
        if left := [rate for rate in rates if not any(rate in own for own in taken)]:
            return phrase("no_window", left=[rate_name(r) for r in left], code=left[0], **facts)
        pairs = zip(self.tariff.windows, taken, strict=True)
        bare = [window.label(window.hours) for window, own in pairs if not own]
        return phrase("no_register", windows=bare, **facts) if bare else None

    @property
    def _source(self) -> Text:
        return self.tariff.label(phrase("a_tariff"))

    def lay(self, tariff: Tariff) -> Rates:
        """Return a tariff with a price for each date and register.

        On a day when a register stands still, it has the price of the nearest day when it runs.
        """
        prices, day = self.price_range(tariff)[0], np.arange(len(self.dates))
        dearest = prices.max(axis=1, where=self.is_running, initial=-np.inf)
        month = BillingPeriods.of(self.dates).of_date
        for own, runs in zip(prices.T, self.is_running.T, strict=True):
            if runs.any() and not runs.all():
                apart = np.abs(day[:, None] - day[runs]) + 31 * (month[:, None] != month[runs])
                own[:] = own[runs][apart.argmin(axis=1)]
        # The rounding that registers leave over must not look like a cheap or dear hour.
        prices = np.where(np.isfinite(prices), prices, dearest[:, None])
        return replace(Rates.of(tariff, self.dates, 1, self.country), prices=DayPatterns.of(prices))


@dataclass(frozen=True)
class RegisterUsage(Usage):
    """A bucket's energy by register. Rounding aside, the registers add up to `total_kwh`."""

    total_kwh: Floats  # (rows,)

    @classmethod
    def by_register(
        cls,
        days: Days,
        first_date: np.datetime64,
        months: BillingPeriods,
        is_running: Mask,
        is_wanted: Mask,
    ) -> Self:
        """Cover the wanted meters whose registers hold energy when they should, and only then."""
        whole = Usage.of(days, first_date, months)
        total_kwh, covered = whole.daily_kwh, whole.covered * is_wanted[days.meter]
        kwh = np.zeros((len(total_kwh), is_running.shape[1]))
        if days.rate_kwh is not None and kwh.shape[1] > 1:
            kwh[:, :-1] = np.nan_to_num(days.rate_kwh)
            covered *= days.usable & ~np.isnan(days.rate_kwh).all(axis=1)
        kwh[:, -1] = total_kwh - kwh.sum(axis=1)
        in_month = np.array(
            [is_running[months.of_date == n].any(axis=0) for n in np.unique(months.of_date)]
        )
        is_spread = (days.flags & DayFlag.SPREAD.value > 0)[:, None]
        runs = np.where(is_spread, in_month[months.of_date[whole.day]], is_running[whole.day])
        covered *= _registers_fit(days, kwh, runs, covered > 0)[days.meter]
        kwh[:, -1] *= runs[:, -1]
        is_covered = covered > 0
        kwh, total_kwh = kwh * is_covered[:, None], total_kwh * is_covered
        return cls(days, months, whole.day, kwh, covered, total_kwh)

    @cached_property
    def daily_kwh(self) -> Floats:
        return self.total_kwh

    @cached_property
    def load_kwh(self) -> Floats:
        return self.kwh

    @cached_property
    def export_kwh(self) -> Floats | None:
        """Each row's export, which is not kept by rate."""
        if (export := self.days.export_kwh) is None:
            return None
        return np.nansum(export, axis=1, keepdims=True) * (self.covered > 0)[:, None]


def _registers_fit(days: Days, kwh: Floats, runs: Mask, rows: Mask) -> Mask:
    total_kwh = days.sum_by_meter(kwh.sum(axis=1), rows)
    allowed_kwh = _STRAY_SHARE * total_kwh + _STRAY_KWH
    stray_kwh = np.abs(days.sum_by_meter(kwh * ~runs, rows)).sum(axis=1)
    # If the registers leave nothing over, then they run in the other times as well.
    has_other_times = days.sum_by_meter(runs[:, -1].astype(float), rows) > 0
    left_kwh = days.sum_by_meter(kwh[:, -1], rows)
    lacks_rest = has_other_times & (left_kwh < _STRAY_SHARE * total_kwh - _STRAY_SHARE)
    return (stray_kwh <= allowed_kwh) & ~lacks_rest
