"""The two loops that touch every reading. All else works on days or on blocks."""

from functools import partial

import numpy as np

from loadflock.arrays import Floats, Indices
from loadflock.compiling import compiled

# The least step that an appliance must make, and the least energy that it must then draw.
MIN_STEP_KW, MIN_BLOCK_KWH = 1.0, 1.2
MAX_BLOCK_HOURS = 16

_compiled = partial(compiled, error_model="numpy")


@_compiled
def hourly_extremes(kwh: Floats, out: Floats) -> None:
    """Write four of each day's hourly means, in kW, into the rows of `out`.

    They are the lowest, the highest, the lowest from 09:00 to 16:00, and the lowest in as many
    hours of darkness, from 22:00 to 05:00. `kwh` has 24 or 48 slots.
    """
    is_halved = kwh.shape[1] == 48
    for row in range(len(kwh)):
        twilight = midday = dark = np.inf
        highest = 0.0
        for hour in range(24):
            kw = kwh[row, 2 * hour] + kwh[row, 2 * hour + 1] if is_halved else kwh[row, hour]
            highest = kw if kw > highest else highest
            if hour < 5 or hour >= 22:
                dark = kw if kw < dark else dark
            elif 9 <= hour < 16:
                midday = kw if kw < midday else midday
            else:
                twilight = kw if kw < twilight else twilight
        out[0, row], out[1, row] = min(twilight, midday, dark), highest
        out[2, row], out[3, row] = midday, dark


@_compiled
def find_blocks(
    kwh: Floats, slots: int, stretches: Indices, floor_kw: Floats, places: Indices, sizes: Floats
) -> int:
    """Pair each step up in the load with the step down that ends it, after Hart (1992).

    `kwh` is flat, and each row of `stretches` bounds a run of it without gaps. Fills a row of
    `places` (first slot, last slot, last slot of any tail) and of `sizes` (kW, the kW beneath it,
    kWh, steadiness) for each block, and returns their number. The first and last slots may be
    partly filled.
    """
    slot_hours, count = 24 / slots, 0
    least_step = MIN_STEP_KW * slot_hours
    for stretch in range(len(stretches)):
        end = stretches[stretch, 1] - 1
        for first in range(stretches[stretch, 0] + 2, end - 2):
            # Across two slots, since an appliance starts part of the way through one.
            before = kwh[first - 1]
            rise = kwh[first + 1] - before
            if rise < least_step:
                continue
            if rise < kwh[first] - kwh[first - 2] or rise <= kwh[first + 2] - kwh[first]:
                continue
            limit = min(end - 1, first + int(MAX_BLOCK_HOURS / slot_hours))
            last, low = _step_down(kwh, first, limit, floor_kw[first // slots] * slot_hours)
            after = kwh[last + 1]
            base, fall = min(before, after), kwh[last - 1] - after
            level = max(min(rise, fall), min(max(rise, fall), low - base))  # their median
            energy = level * (last - first - 1)
            energy += min(max(kwh[first] - before, 0), level)
            energy += min(max(kwh[last] - after, 0), level)
            if last == limit or level < least_step or energy < MIN_BLOCK_KWH:
                continue
            tail = last
            while tail < limit and kwh[tail + 1] - base >= 0.6 * least_step:
                tail += 1
            places[count, 0], places[count, 1], places[count, 2] = first, last, tail
            sizes[count, 0], sizes[count, 1] = level / slot_hours, base / slot_hours
            sizes[count, 2], sizes[count, 3] = energy, _steadiness(kwh, first, last, low, level)
            count += 1
    return count


@_compiled
def _step_down(kwh: Floats, first: int, limit: int, floor: float) -> tuple[int, float]:
    """Return the slot in which the step at `first` is taken back, and the lowest full slot."""
    before = kwh[first - 1]
    rise = kwh[first + 1] - before
    low, last = kwh[first + 1], first + 2
    while last < limit:
        # Another appliance may have stopped instead, if this one could still be running.
        fall = max(kwh[last - 2] - kwh[last], kwh[last - 1] - kwh[last + 1])
        could_be_on = kwh[last] - floor >= 0.85 * rise and fall < 0.75 * rise
        if kwh[last] < before + 0.5 * rise and not could_be_on:
            break
        low = min(low, kwh[last - 1])
        last += 1
    is_partly_filled = kwh[last - 1] < low - 0.1 * rise and last > first + 2
    return (last - 1, low) if is_partly_filled else (last, min(low, kwh[last - 1]))


@_compiled
def _steadiness(kwh: Floats, first: int, last: int, low: float, level: float) -> float:
    """Return the share of a block's other full slots that lie close to its lowest; NaN if none."""
    close = -1
    for slot in range(first + 1, last):
        close += kwh[slot] - low <= 0.15 * level
    return max(close, 0) / (last - first - 2.0)
