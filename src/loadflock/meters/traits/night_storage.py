"""Storage heaters and hot-water tanks: a timer switches on a large load night after night."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.meters.traits.power import (
    MIN_DAYS,
    THRESHOLD,
    Blocks,
    Estimate,
    Power,
    all_of,
    quantile_by_group,
    ramp,
)

# Hours after 20:00, when the earliest cheap rates begin.
_EVENING = 20
_LAST_START, _FIRST_END, _LAST_END = 10, 3.5, 12.5
_ON_TIME_HOURS = 1
_EVIDENCE = ("kw", "start_hour", "nights", "repeat_share")


@dataclass(frozen=True)
class _Nights:
    """Each night that has a block. The largest block gives the time and power."""

    meter: Indices
    row: Indices  # of the morning
    start: Floats  # in hours after 20:00
    end: Floats
    kw: Floats
    kwh: Floats


def find_night_storage(power: Power, quiet: Mask) -> tuple[Estimate, Mask]:
    """Score each home, and pick the blocks that its night storage accounts for."""
    if power.slots == 1:
        return power.untold(*_EVIDENCE), np.zeros(0, bool)
    picked, night, nights = _nights(power)

    def total(values: np.ndarray | None) -> Floats:
        return np.bincount(nights.meter, values, power.n_meters).astype(float)

    def median(values: Floats, where: Mask) -> Floats:
        return quantile_by_group(values[where], nights.meter[where], power.n_meters, 0.5)

    could_repeat = np.r_[power.follows[1:] & ~quiet[1:], False][nights.row]
    repeats = could_repeat & (np.diff(nights.row, append=-1) == 1)
    shift = np.minimum(*(np.abs(np.diff(each, append=0)) for each in (nights.start, nights.end)))
    change = np.abs(np.diff(np.log(nights.kwh), append=0))
    in_run = repeats | np.roll(repeats, 1)
    repeat_share, kw = ratio(total(repeats), total(could_repeat)), median(nights.kw, in_run)
    is_nightly = all_of(
        ramp(total(repeats), 0, np.clip(power.n_days / 2, 3, 21)),
        ramp(repeat_share, 0.6, 0.8, 0.95),
        ramp(ratio(total(repeats & (shift <= _ON_TIME_HOURS)), total(repeats)), 0.4, 0.65, 0.9),
    )
    stands_out, is_raised = _night_bump(power, nights.row[in_run & (is_nightly > 0)[nights.meter]])
    like_a_car = _like_a_car(power, nights, repeat_share, kw, median(change, repeats))
    score = all_of(is_nightly, stands_out, 1 - like_a_car)
    score[power.n_days < MIN_DAYS] = np.nan
    is_stored = np.zeros(len(power.blocks.meter), bool)
    is_stored[picked] = (in_run & (score >= THRESHOLD)[nights.meter])[night]
    is_stored &= is_raised[power.blocks.meter, (power.blocks.first + 1) % power.slots]
    start_hour = (median(nights.start, in_run) + _EVENING) % 24
    evidence = dict(zip(_EVIDENCE, (kw, start_hour, total(in_run), repeat_share), strict=True))
    return power.of_load(score, _load(power, power.blocks.take(is_stored)), evidence), is_stored


def _since_evening(power: Power, slot: Indices) -> tuple[Indices, Floats]:
    """Return the row of the next morning, and the hours since 20:00."""
    row, slots = np.divmod(slot + (24 - _EVENING) * power.slots // 24, power.slots)
    return row, slots * (24 / power.slots)


def _nights(power: Power) -> tuple[Indices, Indices, _Nights]:
    """Return the blocks that lie in a night, the number of each one's night, and the nights."""
    blocks, slot_hours = power.blocks, 24 / power.slots
    row, start = _since_evening(power, blocks.first)
    end = start + (blocks.tail - blocks.first) * slot_hours
    is_in_night = (start < _LAST_START) & (end >= _FIRST_END)
    picked = np.flatnonzero(is_in_night & (row < power.bounds[blocks.meter + 1]))
    is_first = np.diff(row[picked], prepend=-1) > 0
    night, kwh = np.cumsum(is_first) - 1, blocks.kwh[picked]
    main = picked[np.lexsort((-kwh, night))[is_first]]
    delay = power.start_slots(blocks.take(main)) - blocks.first[main]
    times = start[main] + delay * slot_hours, end[main]
    nights = _Nights(
        blocks.meter[main],
        row[main],
        *times,
        blocks.kw[main],
        np.bincount(night, kwh).astype(float),
    )
    return picked, night, nights


def _night_bump(power: Power, rows: Indices) -> tuple[Floats, Mask]:
    """Score how the night stands above the rest of these days, and pick the slots that do.

    A heat pump runs every night too, but just as much by day.
    """
    where = np.zeros(len(power.meter), bool)
    where[rows] = power.usable[rows]
    mean_kw = power.mean_day_kw(where)
    usual_kw = np.median(mean_kw, axis=1)
    top_kw = mean_kw[:, (power.hours > 22) | (power.hours < 6)].max(axis=1)
    score = all_of(
        ramp(top_kw - usual_kw, 0.3, 0.8, 1.5), ramp(ratio(top_kw, usual_kw + 0.01), 1.3, 1.8, 3)
    )
    return score, mean_kw > 1.3 * usual_kw[:, None]


def _like_a_car(
    power: Power, nights: _Nights, repeat_share: Floats, kw: Floats, change: Floats
) -> Floats:
    """Score whether a nightly load is a car on a timer.

    A store of heat is refilled every night, with much the same energy as the night before, and in
    warm weather only a tank's element runs. A car misses nights, and needs what was driven.
    """
    is_warm = power.conditions.temperature_c[power.day[nights.row]] >= 15
    meter = nights.meter[is_warm]
    warm_kw = quantile_by_group(nights.kw[is_warm], meter, power.n_meters, 0.5)
    warm_days = power.total(power.usable & (power.conditions.temperature_c >= 15)[power.day])
    warm_share = ratio(np.bincount(meter, minlength=power.n_meters), warm_days * (warm_days >= 10))
    is_same_when_warm = all_of(ramp(warm_share, 0.3, 0.5), ramp(ratio(warm_kw, kw), 0.6, 0.8))
    too_strong = ramp(warm_kw, 3.5, 5, 6.5)
    uneven = ramp(change + 1.5 * (1 - repeat_share) + 0.1 * (kw.clip(3, 4) - 3), 0.2, 0.42, 0.6)
    unseen = np.where(warm_days < 10, ramp(change + 1.5 * (1 - repeat_share), 0.3, 0.55), 0)
    return np.fmax(all_of(is_same_when_warm, np.fmax(too_strong, uneven)), unseen)


def _load(power: Power, blocks: Blocks) -> csr_array:
    _, start = _since_evening(power, blocks.first)
    morning = blocks.first + ((_LAST_END - start) * power.slots / 24).astype(np.intp)
    return power.load_of(blocks, np.minimum(blocks.tail, morning), np.full(len(start), np.inf))
