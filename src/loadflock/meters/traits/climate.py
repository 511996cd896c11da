"""Electric heating and cooling: daily energy that rises with the cold, or with the heat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.meters.days import sum_by_group
from loadflock.meters.traits.conditions import SOLSTICE, Conditions, yearly_wave
from loadflock.meters.traits.degree_days import Lines, Terms, fit_lines
from loadflock.meters.traits.power import THRESHOLD, Estimate, Power, all_of, ramp

MIN_DAYS, MIN_EXTREME_DAYS = 14, 5
COLD_C, HOT_C = 11.0, 20.0  # daily means
_MILD_C = 17.0
_USUAL_HEATING_BASE_C, _USUAL_COOLING_BASE_C = 16.0, 20.0
_HEAT_OF_YESTERDAY = 0.15  # walls hold it
# Lights and a boiler's pump also follow the cold, by a few tenths of a kWh a degree.
_HEATING_KWH_PER_DEGREE = 0.7
_COOLING_KWH = 2.5  # on the hottest days: a small unit for a few hours
_CLEAR_T, _CLEAR_NIGHT_T = 2, 4.5
_LARGE_KWH = 20  # a day
_DAYS_FOR_SHAPE = 14
_EVIDENCE = ("kwh_per_degree", "balance_c", "t")


@dataclass(frozen=True)
class Remainder:
    """The load that other traits do not account for."""

    power: Power
    at_home: Mask  # (rows,) usable days on which someone was there
    daily_kwh: Floats
    parts_kwh: Floats  # (rows, 2) its parts after noon and at night
    load_kw: Callable[[Indices], Floats]

    @classmethod
    def of(cls, power: Power, quiet: Mask, found: Sequence[Estimate]) -> Self:
        """Take the `found` loads out of the net load."""

        def load_kw(rows: Indices) -> Floats:
            kw = power.kw(rows)
            for daily_kwh, of_rows in parts:
                if len(active := np.flatnonzero(daily_kwh[rows])):
                    kw[active] -= of_rows(rows[active])
            return kw

        parts = [
            (power.daily_export_kwh, power.export_kw),
            *((e.daily_kwh, e.load_kw) for e in found),
        ]
        daily_kwh = power.daily_kwh - sum(kwh for kwh, _ in parts)
        parts_kwh = power.kwh @ (power.part_hours * power.slots / 24)
        parts_kwh -= sum(each.parts_kwh for each in found)
        exporting = np.flatnonzero(power.daily_export_kwh)
        parts_kwh[exporting] -= power.export_kw(exporting) @ power.part_hours
        return cls(power, power.usable & ~quiet, daily_kwh, parts_kwh, load_kw)


def find_heating(rest: Remainder, storage: Estimate) -> Estimate:
    """Score each home. Storage heaters count towards the score, but their load is not in it."""
    power, temperature_c = rest.power, rest.power.conditions.temperature_c
    is_cold = temperature_c <= COLD_C
    if is_cold.sum() < MIN_EXTREME_DAYS:
        return power.untold(*_EVIDENCE)
    terms, picked = _heating_terms(power.conditions), rest.at_home & (temperature_c < 20)[power.day]
    direct, lines = fit_lines(
        power, [rest.daily_kwh, rest.daily_kwh + storage.daily_kwh], picked, terms
    )
    # Compared on one cold day, so that the balance temperature does not matter.
    cold_c = np.clip(np.quantile(temperature_c[is_cold], 0.2), -5, 4)
    degrees = (terms.bases_c[lines.base] - cold_c) / (_USUAL_HEATING_BASE_C - cold_c)
    slope, error = lines.slope * degrees, lines.error * degrees
    added_kwh = slope * (_USUAL_HEATING_BASE_C - cold_c)
    score = all_of(
        ramp(slope, 0.25, _HEATING_KWH_PER_DEGREE, 1.3),
        ramp(ratio(added_kwh, added_kwh + lines.mild_kwh), 0.15, 0.35, 0.6),
        # Little else adds that much on cold days, so it takes less proof.
        ramp(lines.t + ramp(added_kwh, 10, 17), 1, 3, 6),
    )
    is_told = _has_days(power, picked, is_cold) & _is_settled(
        score, slope, error, _HEATING_KWH_PER_DEGREE
    )
    if not (power.conditions.has_weather or power.conditions.spans_seasons):
        # The inferred weather may be only holidays, so it cannot clear a home that uses much.
        is_told &= (score >= THRESHOLD) | (lines.mild_kwh < _LARGE_KWH)
    return _estimate(rest, np.where(is_told, score, np.nan), lines, direct, terms)


def find_cooling(rest: Remainder) -> Estimate:
    """Score each home by what it adds on the hottest days."""
    power, temperature_c = rest.power, rest.power.conditions.temperature_c
    is_hot = temperature_c >= HOT_C
    if is_hot.sum() < MIN_EXTREME_DAYS:
        return power.untold(*_EVIDENCE)
    is_counted = (temperature_c > 13) | power.conditions.is_billed  # too few bills to spare any
    terms, picked = _cooling_terms(power.conditions), rest.at_home & is_counted[power.day]
    # Most cooling runs after noon, or else in the bedrooms, and the other hours only blur it.
    lines, late, night = fit_lines(power, [rest.daily_kwh, *rest.parts_kwh.T], picked, terms)
    hottest = temperature_c >= np.sort(temperature_c[is_hot])[-MIN_EXTREME_DAYS]
    degrees = terms.degrees[hottest].mean(axis=0)
    is_by_night = (night.t > np.fmax(late.t, _CLEAR_NIGHT_T)) & (
        night.slope * degrees[night.base] > _COOLING_KWH
    )
    late = late.or_else(night, is_by_night)
    added_kwh = np.fmax(lines.slope * degrees[lines.base], late.slope * degrees[late.base])
    score = all_of(
        ramp(added_kwh, 0.5, _COOLING_KWH, 4.5),
        ramp(ratio(added_kwh, added_kwh + lines.mild_kwh), 0.05, 0.15, 0.35),
        ramp(np.fmax(late.t, lines.t - 1.2), 1, 3.3, 7),
    )
    is_settled = _is_settled(score, added_kwh, lines.error * degrees[lines.base], 2 * _COOLING_KWH)
    is_told = _has_days(power, picked, is_hot) & is_settled
    # Where other hours are so erratic that the whole day shows little, the rest gives the size.
    lines = lines.or_else(replace(late, mild_kwh=lines.mild_kwh), lines.t < _CLEAR_T)
    return _estimate(rest, np.where(is_told, score, np.nan), lines, lines, terms)


def _heating_terms(conditions: Conditions) -> Terms:
    bases_c = np.arange(8.0, 21, 2)
    degrees = conditions.degrees_below(bases_c)
    controls = np.column_stack([np.ones(len(degrees)), conditions.is_rest_day])
    return Terms(bases_c, degrees, ((bases_c - _USUAL_HEATING_BASE_C) / 2) ** 2, controls)


def _cooling_terms(conditions: Conditions) -> Terms:
    # A light building follows the hour's temperature, and a heavy one the day's mean.
    by_hour_c, by_day_c = np.arange(16.0, 31), np.arange(16.0, 27 if conditions.has_weather else 16)
    by_day = np.fmax(conditions.temperature_c[:, None] - by_day_c, 0)
    bases_c, degrees = (
        np.r_[by_hour_c, by_day_c],
        np.c_[conditions.degrees_above(by_hour_c), by_day],
    )
    degrees[1:] += _HEAT_OF_YESTERDAY / conditions.days_per_reading * (degrees[:-1] - degrees[1:])
    degrees *= (degrees > 0.25).sum(axis=0) >= MIN_EXTREME_DAYS  # or one odd day would make a line
    controls = [
        np.ones(len(degrees)),
        conditions.is_rest_day,
        conditions.degrees_below(np.r_[15.0]),
    ]
    if conditions.has_weather and conditions.spans_seasons and not conditions.is_billed:
        controls.append(yearly_wave(conditions.dates, SOLSTICE))  # long days need less light
    handicaps = ((bases_c - _USUAL_COOLING_BASE_C) / 3) ** 2
    handicaps[len(by_hour_c) :] += 1.5
    return Terms(bases_c, degrees, handicaps, np.column_stack(controls))


def _has_days(power: Power, picked: Mask, is_extreme: Mask) -> Mask:
    n_extreme = power.total(picked & is_extreme[power.day])
    return (n_extreme >= MIN_EXTREME_DAYS) & (power.total(picked) >= MIN_DAYS)


def _is_settled(score: Floats, effect: Floats, error: Floats, least: float) -> Mask:
    """Pick homes where the effect was found, or would have been had it been twice the `least`."""
    return (score >= THRESHOLD) | (effect + 2 * error < 2 * least)


def _estimate(rest: Remainder, score: Floats, lines: Lines, own: Lines, terms: Terms) -> Estimate:
    """Give the trait its share of each day. The `own` lines are those of the remainder alone."""
    power = rest.power
    rows = np.flatnonzero(((score >= THRESHOLD) & (own.t >= _CLEAR_T))[power.meter] & rest.at_home)
    meter, daily_kwh = power.meter[rows], np.zeros(len(power.meter))
    fitted_kwh = own.slope[meter] * terms.degrees[power.day[rows], own.base[meter]]
    share = ratio(fitted_kwh, fitted_kwh + own.mild_kwh[meter])
    daily_kwh[rows] = np.fmax(rest.daily_kwh[rows] * share, 0)
    usual_kw = cache(lambda: _added_day_kw(rest, rows, terms))

    def load_kw(rows: Indices) -> Floats:
        """Scale the home's usual curve to each day's energy, never above what it drew."""
        most_kw, kw = rest.load_kw(rows).clip(0), usual_kw()[power.meter[rows]]
        for _ in range(4):
            kw = np.fmin(kw * ratio(daily_kwh[rows], 24 * kw.mean(axis=1))[:, None], most_kw)
        return kw

    figures = lines.slope, terms.bases_c[lines.base] + 0 * lines.slope, lines.t
    return Estimate(score, daily_kwh, load_kw, dict(zip(_EVIDENCE, figures, strict=True)))


def _added_day_kw(rest: Remainder, rows: Indices, terms: Terms) -> Floats:
    """Return (meters, slots): how much more is drawn on extreme days than on mild ones."""
    power, temperature_c = rest.power, rest.power.conditions.temperature_c
    count = min(_DAYS_FOR_SHAPE, len(temperature_c) // 3)

    def mean_kw(rank: Floats) -> Floats:
        picked = rows[(np.argsort(np.argsort(rank, kind="stable")) < count)[power.day[rows]]]
        meter = power.meter[picked]
        sums = sum_by_group(rest.load_kw(picked), meter, power.n_meters, meter >= 0)
        return ratio(sums, np.bincount(meter, minlength=power.n_meters)[:, None])

    extreme_kw = mean_kw(-terms.degrees.sum(axis=1))
    mild_kw = mean_kw(np.abs(temperature_c - _MILD_C))
    return np.fmax(extreme_kw - mild_kw, 0.001)
