"""The traits of every home: for a whole day table, or for one bucket inside another pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.language import Phrase
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.days import Days, DayTable, Resolution, sum_by_group
from loadflock.meters.features.periods import rebin
from loadflock.meters.features.support import checked_weather
from loadflock.meters.traits.away import find_absence, quiet_days
from loadflock.meters.traits.car import find_car
from loadflock.meters.traits.climate import Remainder, find_cooling, find_heating
from loadflock.meters.traits.conditions import Conditions, Totals, peak_resolutions
from loadflock.meters.traits.night_storage import find_night_storage
from loadflock.meters.traits.power import THRESHOLD, Estimate, Power
from loadflock.meters.traits.solar import find_solar
from loadflock.meters.traits.valley import find_night_loads

TRAITS = ("car", "night_storage", "heating", "cooling", "solar", "away")


def has_trait(trait: str) -> pl.Expr:
    """Return whether a row of a frame with the scores has a trait; null where it is not known."""
    return pl.col(f"likely_{trait}") >= THRESHOLD


def survey(
    days: DayTable,
    weather: Any = None,
    calendar: Calendar | None = None,
    dates: Dates | None = None,
) -> Conditions:
    """Find what all homes share, in one light pass. `dates` may leave out the later days."""
    weather, dates = checked_weather(days, weather), days.dates if dates is None else dates
    totals = reduce(add, days.map(partial(Totals.of, dates), Phrase("traits.surveying")))
    return Conditions.of(dates, calendar or Calendar(), weather, totals)


@dataclass(frozen=True)
class BucketTraits:
    """The traits of one bucket's meters, as `find_traits` returns them."""

    power: Power
    estimates: dict[str, Estimate]

    def has(self, trait: str) -> Mask:
        """Pick the meters whose score is 0.5 or more."""
        return self.estimates[trait].is_found

    def load_kw(self, trait: str, rows: Indices | Mask) -> Floats:
        """Return what a trait adds to the net load on some rows, as (rows, the data's slots) of kW.

        It is negative for solar and absence. It is zero in homes without the trait, and on days
        that are not complete. No load is counted under two traits.
        """
        power, estimate = self.power, self.estimates[trait]
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        slots = power.days.import_kwh.shape[1]
        load_kw, active = np.zeros((len(rows), slots)), estimate.daily_kwh[rows] != 0
        if active.any():
            load_kw[active] = rebin(estimate.load_kw(rows[active]), slots) * (slots / power.slots)
        return load_kw

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A row for each meter, as in `measure_traits`."""
        power = self.power
        rows = np.flatnonzero(power.days.date == power.conditions.peak_date)
        columns = {
            f"likely_{trait}": _two_decimals(self.estimates[trait].score) for trait in TRAITS
        }
        for trait in TRAITS:
            columns |= self._figures(trait, rows)
        columns |= {
            "complete_days": power.n_days.astype(np.int32),
            "system_peak_kw": self._whole_peak_kw(rows),
        }
        return pl.DataFrame(
            {"id": pl.Series(power.days.ids, dtype=pl.String)} | columns, nan_to_null=True
        )

    def _whole_peak_kw(self, rows: Indices) -> Floats:
        """Return each meter's part of the system peak, by the rule that the peak was found with."""
        days, peak_kw = self.power.days, np.zeros(self.power.n_meters)
        kwh = days.import_kwh[rows]
        day = Days(days.ids, days.meter[rows], days.date[rows], kwh, None, days.flags[rows])
        kwh = day.without_repeated_hour(day.known_kwh)
        peak_kw[day.meter] = self._at_peak(kwh * kwh.shape[1] / 24)
        return peak_kw

    def _at_peak(self, kw: Floats) -> Floats:
        """Return the mean power of some rows in the slot of the system peak."""
        slot, slots = self.power.conditions.peak_slot, self.power.conditions.peak_slots_per_day
        return rebin(kw, slots)[:, slot] * (slots / kw.shape[1])

    def _figures(self, trait: str, rows: Indices) -> dict[str, Floats]:
        """Return a trait's columns. `rows` are those of the day of the system peak."""
        power, estimate = self.power, self.estimates[trait]
        peak_kw, unknown = np.zeros(power.n_meters), estimate.score * 0
        peak_kw[power.meter[rows]] = self._at_peak(self.load_kw(trait, rows))
        figures = {
            "kwh": np.abs(power.total(estimate.daily_kwh)) + unknown,
            "peak_kw": peak_kw + unknown,
            **estimate.evidence,
        }
        return {f"{trait}_{name}": values.round(3) + 0.0 for name, values in figures.items()}


def _two_decimals(score: Floats) -> Floats:
    """Round down, so that no score is rounded up to the threshold."""
    return np.floor(score * 100 + 1e-12) / 100


def find_traits(days: Days, conditions: Conditions) -> BucketTraits:
    """Find the traits of one bucket's meters. Call it inside any `DayTable.map`.

    Each trait is looked for in what those before it leave of the load.
    """
    power = Power(days, conditions)
    quiet = quiet_days(power)
    if power.slots == 1:
        night_storage, car = find_night_loads(power, quiet)
    else:
        night_storage, is_stored = find_night_storage(power, quiet)
        car = find_car(power, is_stored)
    solar = find_solar(power, (night_storage, car))
    rest = Remainder.of(power, quiet, (night_storage, car, solar))
    heating, cooling = find_heating(rest, night_storage), find_cooling(rest)
    estimates = car, night_storage, heating, cooling, solar, find_absence(power, quiet)
    return BucketTraits(power, dict(zip(TRAITS, estimates, strict=True)))


def measure_traits(
    days: DayTable, weather: Any = None, *, conditions: Conditions | None = None
) -> pl.DataFrame:
    """Return a row for each meter of the day table, in the order of `days.meters`.

    The columns are `id`; `likely_TRAIT` for each of `TRAITS`; then for each trait `TRAIT_kwh` over
    the home's complete days, `TRAIT_peak_kw` at the system peak, and the evidence; then
    `complete_days` and the home's whole `system_peak_kw`. kWh are sizes, and kW have a sign.
    A score that the data cannot give is null, and so are its kWh and kW.
    `conditions` come from `survey`, which takes a calendar too.
    """
    conditions = conditions or survey(days, weather)
    frames = days.map(partial(_frame, conditions), Phrase("traits.finding"))
    return days.meters.select("id").join(pl.concat(frames), "id", "left", maintain_order="left")


def measure_by_resolution(days: DayTable, conditions: Conditions) -> pl.DataFrame:
    """Return `measure_traits` of every kind of home, each as finely as it was read."""
    frames: list[pl.DataFrame] = []
    for resolution, table in days.by_resolution.items():
        work = partial(traits_as_read, conditions, peak_resolutions(days), resolution)
        frames += table.map(work, Phrase("traits.finding"))
    return in_order_of_id(days, frames)


def traits_as_read(
    conditions: Conditions, in_peak: Sequence[Resolution], resolution: Resolution, days: Days
) -> pl.DataFrame:
    """Return one bucket's rows. A home read too seldom to be in the system peak has no kW at it."""
    frame = _frame(conditions.for_bills() if resolution == "monthly" else conditions, days)
    if resolution in in_peak:
        return frame
    return frame.with_columns(pl.when(False).then(pl.col("^.*_peak_kw$")).name.keep())


def in_order_of_id(days: DayTable, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join the buckets' rows, with an empty one for each meter that has no days."""
    ids = pl.concat(table.meters.select("id") for table in days.by_resolution.values())
    return ids.join(pl.concat(frames), "id", "left").sort("id")


def _frame(conditions: Conditions, days: Days) -> pl.DataFrame:
    return find_traits(days, conditions).frame


@dataclass(frozen=True)
class TypicalLoad:
    """What a trait adds in the average home that has it."""

    homes: int
    dates: Dates
    load_kw: Floats  # (dates, slots); NaN on a date when none of those homes has a complete day

    def day_kw(self, dates: Dates | None = None) -> Floats:
        """Return the mean day, by slot, over some dates such as the hottest, or over all."""
        known = ~np.isnan(self.load_kw[:, 0])
        picked = known if dates is None else known & np.isin(self.dates, dates)
        return ratio(self.load_kw[picked].sum(axis=0), picked.sum())


def typical_loads(
    days: DayTable, conditions: Conditions, traits: Sequence[str] = TRAITS
) -> dict[str, TypicalLoad]:
    """Return each trait's load by date and slot, averaged over the homes that have it."""
    parts = days.map(partial(_sum_loads, conditions, traits), Phrase("traits.finding"))
    homes, sums = reduce(lambda total, part: (total[0] + part[0], total[1] + part[1]), parts)
    return {
        trait: TypicalLoad(int(count), conditions.dates, ratio(own[:, :-1], own[:, -1:]))
        for trait, count, own in zip(traits, homes, sums, strict=True)
    }


def _sum_loads(conditions: Conditions, traits: Sequence[str], days: Days) -> tuple[Indices, Floats]:
    """Return each trait's homes, and (traits, dates, slots + 1) of their kW and their number."""
    found, sums = find_traits(days, conditions), []
    for trait in traits:
        rows = np.flatnonzero(found.has(trait)[days.meter] & found.power.usable)
        loads, day = np.c_[found.load_kw(trait, rows), np.ones(len(rows))], found.power.day[rows]
        sums.append(sum_by_group(loads, day, len(conditions.dates), day >= 0))
    return np.array([found.has(trait).sum() for trait in traits]), np.array(sums)
