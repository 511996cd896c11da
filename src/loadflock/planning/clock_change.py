"""The night on which clocks go back. Its repeated hour lies added into one hour's slots."""

import numpy as np

from loadflock.arrays import Floats
from loadflock.meters.calendar import window_weights
from loadflock.meters.days import DayFlag, Days

# Wherever clocks change, they do so at some time in here.
CLOCK_CHANGE_HOURS = "23:00-04:00"


def clock_change_rows(days: Days) -> np.ndarray:
    return np.flatnonzero(days.flags & DayFlag.CLOCK_CHANGE.value)


def for_peaks(kwh: Floats, days: Days) -> Floats:
    """`kwh` of the rows of `days`, with that night capped at its median: no false peak is left."""
    rows, slots = clock_change_rows(days), kwh.shape[1]
    if not len(rows) or slots < 24:
        return kwh
    night, kwh = np.ix_(rows, window_weights(CLOCK_CHANGE_HOURS, slots) > 0), kwh.copy()
    kwh[night] = np.minimum(kwh[night], np.median(kwh[night], axis=1, keepdims=True))
    return kwh
