"""Cumulative registers: what each gained, despite glitches, a dial that wraps, or a new meter."""

from typing import NamedTuple

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, stretches
from loadflock.meters.reading.records import DAY, HOUR, Mark
from loadflock.tables.parsing.cells import Codes

_LONGEST_GLITCH = 96
# Multiples of a register's usual rate.
_WRAP_RATE, _JUMP_RATE = 12, 30


class Gains(NamedTuple):
    kept: Mask  # which readings are believed
    kwh: Floats  # from each of those to the next; NaN where that is not known


def register_gains(
    readings: Readings,
    table: SeriesTable,
    kwh_per_step: Floats,
    restarts_daily: Mask,
    runs_both_ways: Mask,
    cleaning: Cleaning,
    notes: Notes,
) -> Gains:
    """`kwh_per_step` turns one step of each series' dial into kWh."""
    rate = _usual_rate(readings)
    kept = _believed(readings, rate) | (restarts_daily | runs_both_ways)[readings.series]

    def note(code: str, among: Readings, at: Codes) -> None:
        at = at[~among.marked(Mark.EARLIER)[at]]
        notes.add(code, len(at), among.described(table, at))

    note("register_glitches", readings, np.flatnonzero(~kept))
    sound = readings.take(kept)
    gain, seconds = sound.to_next(sound.value, at_end=np.nan), sound.to_next(sound.time)
    if restarts_daily.any():
        anew = np.flatnonzero(restarts_at(sound) & restarts_daily[sound.series])
        anew = anew[sound.value[anew + 1] > 0]
        gain[anew] = sound.value[anew + 1]
    falls = np.flatnonzero((gain < 0) & ~runs_both_ways[sound.series])
    top = _dial_size(sound.value[falls])
    likely = _WRAP_RATE * rate[sound.series[falls]] * seconds[falls]
    wraps = (sound.value[falls] > 0.9 * top) & (gain[falls] + top <= likely)
    gain[falls] = np.where(wraps, gain[falls] + top, np.nan)
    note("register_rollovers", sound, falls[wraps] + 1)
    kwh = np.round(gain, 9) * kwh_per_step[sound.series]
    most_daily = cleaning.max_daily_kwh * np.maximum(seconds / DAY, 1)
    is_large = kwh > np.minimum(cleaning.max_power_kw * seconds / HOUR, most_daily)
    jumps = np.flatnonzero(is_large & (gain > _JUMP_RATE * rate[sound.series] * seconds.clip(1)))
    kwh[jumps] = np.nan
    note("register_resets", sound, np.union1d(falls[~wraps], jumps) + 1)
    return Gains(kept, kwh)


def _believed(readings: Readings, rate: Floats) -> Mask:
    kept = ~_false_zeros(readings, rate)
    for _ in range(3):
        glitches = _glitches(readings.take(kept), rate)
        if not glitches.any():
            break
        kept[np.flatnonzero(kept)[glitches]] = False
    return kept


def restarts_at(readings: Readings) -> Mask:
    """Readings after which, around midnight, the value falls and stays down."""
    value = readings.value
    is_midnight = (np.roll(readings.local, -1) + HOUR) % DAY <= 2 * HOUR
    return (readings.to_next(value) < 0) & is_midnight & (np.roll(value, -2) < value)


def _usual_rate(readings: Readings) -> Floats:
    """Each series' geometric mean gain per second while it rises, which a glitch hardly moves."""
    gain = readings.to_next(readings.value)
    rising = (gain > 0) & (readings.value > 0)
    rates = np.where(rising, gain / np.maximum(readings.to_next(readings.time), 1), 1)
    rises = readings.count(rising)
    mean = np.exp(readings.per_series(np.add, np.log(rates)) / np.maximum(rises, 1))
    return np.where(rises, mean, np.inf)


def _dial_size(values: Floats) -> Floats:
    return 10 ** (np.floor(np.log10(np.maximum(values, 1))) + 1)


def _false_zeros(readings: Readings, rate: Floats) -> Mask:
    """Zeros written for readings that failed. A new or wrapped dial may really show zero."""
    false = readings.value <= 0
    zeros, others = np.flatnonzero(false), np.flatnonzero(~false)
    if not len(zeros) or not len(others):
        return readings.value < 0
    place, series = np.searchsorted(others, zeros), readings.series[zeros]
    before, after = others[np.maximum(place - 1, 0)], others[np.minimum(place, len(others) - 1)]
    value, owner, time = readings.value, readings.series, readings.time
    earlier = np.where((before < zeros) & (owner[before] == series), value[before], np.nan)
    later = np.where((after > zeros) & (owner[after] == series), value[after], np.nan)
    leaps = later > _JUMP_RATE * rate[series] * (time[after] - time[after - 1]).clip(1)
    stays = np.isnan(later) & (earlier < 0.99 * _dial_size(earlier))
    false[zeros] = (later >= earlier) | leaps | stays | (readings.value[zeros] < 0)
    return false


def _glitches(readings: Readings, rate: Floats) -> Mask:
    """Short stretches that dip below, or leap above, the readings on both sides of them."""
    value, bad = readings.value, np.zeros(len(readings), np.bool_)
    low = np.flatnonzero(readings.to_next(value) < 0) + 1
    for length in range(1, _LONGEST_GLITCH + 1):
        if not len(low):
            break
        series, drop = readings.series[low], value[low - 1] - value[low]
        is_slight = drop <= 3 * rate[series] * (readings.time[low] - readings.time[low - 1])
        back, early = np.minimum(low + length, len(value) - 1), np.maximum(low - 1 - length, 0)
        dips = (low + length < readings.bounds[series + 1]) & (value[back] >= value[low - 1])
        dips &= is_slight | (value[back] - value[back - 1] >= drop / 2)
        leaps = (low - 1 - length >= readings.bounds[series]) & (value[early] <= value[low])
        leaps &= (value[early + 1] - value[early] >= drop / 2) & ~dips
        starts = np.r_[low[dips], low[leaps] - length]
        bad[stretches(starts, np.full(len(starts), length))] = True
        low = low[~dips & ~leaps]
    return bad
