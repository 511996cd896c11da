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
_DAWN, _LAST_START, _FIRST_END, _LAST_END = 8, 10, 3, 12.5
_ON_TIME_HOURS = 1
_WARM_C, _MIN_WARM_DAYS = 15, 10
EVIDENCE = ("kw", "start_hour", "nights", "repeat_share")


@dataclass(frozen=True)
class _Nights:
    """Each night that has a block. The largest block gives the time and power."""

    meter: Indices
    row: Indices  # of the morning
    start: Floats  # in hours after 20:00
    end: Floats
    kw: Floats
    kwh: Floats


@dataclass(frozen=True)
class _Habit:
    """How each meter's nights repeat."""

    in_run: Mask  # (nights,) that follow or precede another
    repeats: Floats  # nights that are followed by another
    repeat_share: Floats  # of those that could be
    punctual_share: Floats  # of the repeats that start, or end, within an hour of the same time
    change: Floats  # the median change in log energy from one night to the next
    kw: Floats
    start: Floats


def find_night_storage(power: Power, quiet: Mask) -> tuple[Estimate, Mask]:
    """Score each home, and pick the blocks that its night storage accounts for."""
    picked, night, nights = _nights(power)
    habit = _habit(power, nights, quiet)
    is_nightly = all_of(
        ramp(habit.repeats, 0, np.clip(power.n_shaped_days / 2, 3, 21)),
        ramp(habit.repeat_share, 0.6, 0.78, 0.95),
        ramp(np.fmax(habit.punctual_share, _timer_share(power, picked, habit)), 0.4, 0.65, 0.9),
    )
    rows = nights.row[habit.in_run & (is_nightly > 0)[nights.meter]]
    stands_out, is_raised = _night_bump(power, rows)
    score = all_of(is_nightly, stands_out, 1 - _like_a_car(power, nights, habit))
    score[power.n_shaped_days < MIN_DAYS] = np.nan
    # In spring and autumn the heaters run on single nights, but still at the timer's hour.
    is_on_time = np.abs(nights.start - habit.start[nights.meter]) <= _ON_TIME_HOURS / 2
    is_stored = np.zeros(len(power.blocks.meter), bool)
    is_stored[picked] = ((habit.in_run | is_on_time) & (score >= THRESHOLD)[nights.meter])[night]
    an_hour_in = (power.blocks.first + power.slots // 24) % power.slots
    is_stored &= is_raised[power.blocks.meter, an_hour_in]
    count = np.bincount(nights.meter, habit.in_run, power.n_meters)
    figures = habit.kw, (habit.start + _EVENING) % 24, count, habit.repeat_share
    evidence = dict(zip(EVIDENCE, np.array(figures, float), strict=True))
    return power.of_load(score, _load(power, power.blocks.take(is_stored)), evidence), is_stored


def _habit(power: Power, nights: _Nights, quiet: Mask) -> _Habit:
    def count(picked: Mask) -> Floats:
        return np.bincount(nights.meter, picked, power.n_meters).astype(float)

    def median(values: Floats, picked: Mask) -> Floats:
        return quantile_by_group(values[picked], nights.meter[picked], power.n_meters, 0.5)

    could_repeat = np.r_[power.follows[1:] & ~quiet[1:], False][nights.row]
    repeats = could_repeat & (np.diff(nights.row, append=-1) == 1)
    # Some heaters are started just in time to be full by morning.
    shift = np.minimum(*(np.abs(np.diff(each, append=0)) for each in (nights.start, nights.end)))
    in_run = repeats | np.roll(repeats, 1)
    return _Habit(
        in_run=in_run,
        repeats=count(repeats),
        repeat_share=ratio(count(repeats), count(could_repeat)),
        punctual_share=ratio(count(repeats & (shift <= _ON_TIME_HOURS)), count(repeats)),
        change=median(np.abs(np.diff(np.log(nights.kwh), append=0)), repeats),
        kw=median(nights.kw, in_run),
        start=median(nights.start, in_run),
    )


def _timer_share(power: Power, picked: Indices, habit: _Habit) -> Floats:
    """Return the share of nights on which some block starts in the same two slots.

    This finds a tank's timer beside a heat pump, whose blocks are often the larger.
    """
    slot = (power.blocks.first[picked] + power.slots // 2) % power.slots
    cells = power.blocks.meter[picked] * power.slots + slot
    starts = np.bincount(cells, minlength=power.n_meters * power.slots).reshape(-1, power.slots)
    return ratio(
        (starts[:, 1:] + starts[:, :-1]).max(axis=1), ratio(habit.repeats, habit.repeat_share)
    )


def _since_evening(power: Power, slot: Indices) -> tuple[Indices, Floats]:
    """Return the row of the next morning, and the hours since 20:00."""
    row, slots = np.divmod(slot + (24 - _EVENING) * power.slots // 24, power.slots)
    return row, slots * (24 / power.slots)


def _nights(power: Power) -> tuple[Indices, Indices, _Nights]:
    """Return the blocks that lie in a night, the number of each one's night, and the nights."""
    blocks, slot_hours = power.blocks, 24 / power.slots
    row, start = _since_evening(power, blocks.first)
    end = start + (blocks.tail - blocks.first) * slot_hours
    # What starts before dawn and runs on into the morning is warming the house for the day.
    is_in_night = (start < np.where(end > _LAST_END, _DAWN, _LAST_START)) & (end >= _FIRST_END)
    picked = np.flatnonzero(is_in_night & (row < power.bounds[blocks.meter + 1]))
    is_first = np.diff(row[picked], prepend=-1) > 0
    night, kwh = np.cumsum(is_first) - 1, blocks.kwh[picked]
    largest = np.flatnonzero(kwh == np.maximum.reduceat(kwh, np.flatnonzero(is_first))[night])
    main = picked[largest[np.diff(night[largest], prepend=-1) > 0]]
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
        ramp(top_kw - usual_kw, 0.3, 0.8, 1.5), ramp(ratio(top_kw, usual_kw + 0.01), 1.25, 1.6, 3)
    )
    return score, mean_kw > 1.3 * usual_kw[:, None]


def _like_a_car(power: Power, nights: _Nights, habit: _Habit) -> Floats:
    """Score whether a nightly load is a car on a timer.

    A store of heat is refilled every night, with much the same energy as the night before, and in
    warm weather only a tank's element runs. A car misses nights, and needs what was driven.
    """
    is_warm = (power.conditions.temperature_c >= _WARM_C)[power.day]
    warm_days, warm = power.total(power.has_shape & is_warm), is_warm[nights.row]
    warm_kw = quantile_by_group(nights.kw[warm], nights.meter[warm], power.n_meters, 0.5)
    warm_share = ratio(np.bincount(nights.meter, warm, power.n_meters), warm_days)
    missed = 1 - habit.repeat_share
    is_uneven = ramp(habit.change + 1.5 * missed + 0.1 * (habit.kw.clip(3, 4) - 3), 0.2, 0.42, 0.6)
    by_warm_nights = all_of(
        ramp(warm_share, 0.3, 0.5),
        ramp(ratio(warm_kw, habit.kw), 0.6, 0.8),
        np.fmax(ramp(warm_kw, 3.5, 5, 6.5), is_uneven),
    )
    # Without them only missed nights tell, and only where no heater's blocks can hide one.
    blocks_per_day = ratio(
        np.bincount(power.blocks.meter, minlength=power.n_meters), power.n_shaped_days
    )
    by_any_nights = all_of(
        ramp(missed, 0.02, 0.1),
        ramp(habit.change, 0.1, 0.2),
        ramp(habit.kw + 10 * (missed - 0.1).clip(0), 2.4, 3.1),
        ramp(blocks_per_day, 4, 3),
    )
    return np.where(warm_days >= _MIN_WARM_DAYS, by_warm_nights, by_any_nights)


def _load(power: Power, blocks: Blocks) -> csr_array:
    _, start = _since_evening(power, blocks.first)
    morning = blocks.first + ((_LAST_END - start) * power.slots / 24).astype(np.intp)
    return power.load_of(blocks, np.minimum(blocks.tail, morning), np.full(len(start), np.inf))
