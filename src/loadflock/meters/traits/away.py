"""Long absence: weeks on end in which nothing runs but the fridge."""

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.meters.traits.power import THRESHOLD, Estimate, Power, ramp

LONG_ABSENCE_DAYS = 20
_LONGEST_VISIT_DAYS = 1  # someone who looks in does not end an absence
_DAYS_BETWEEN_VISITS = 7
_LONGEST_GAP_DAYS = 7


def quiet_days(power: Power) -> Mask:
    """Pick the days on which nobody seems to be at home."""
    # Of a dozen bills the highest few are summer's or winter's, beside which spring looks empty.
    level = 0.5 if power.conditions.is_billed else 0.85
    usual_kwh = power.quantile(power.daily_kwh, power.usable, level)[power.meter]
    # The upper limit keeps a heated home's summer from passing for an absence.
    is_low = power.usable & (power.daily_kwh < np.clip(0.33 * usual_kwh, 0.3, 3.5))
    if power.slots == 1:
        return is_low
    lowest_kw, highest_kw = power.extremes_kw[:2]
    swing_kw = highest_kw - lowest_kw
    usual_kw = power.quantile(swing_kw, power.has_shape, 0.85)[power.meter]
    is_flat = swing_kw < np.clip(0.22 * usual_kw, 0.04, 0.3)
    is_idle = is_flat & (power.daily_kwh < np.maximum(0.7 * usual_kwh, 1))
    return np.where(power.has_shape, is_idle, is_low)


def find_absence(power: Power, quiet: Mask) -> Estimate:
    """Score each home by its longest absence. Its load is negative: what was not used."""
    rows, spell = _spells(power, quiet)
    lengths, owner = np.bincount(spell), np.zeros(spell.max(initial=-1) + 1, np.intp)
    owner[spell] = power.meter[rows]
    longest = np.zeros(power.n_meters)
    np.maximum.at(longest, owner, lengths)
    score = ramp(longest, 6, LONG_ABSENCE_DAYS, 42)
    score[power.n_days < LONG_ABSENCE_DAYS] = np.nan
    if power.conditions.is_billed:  # weeks away can hide in the bills of two months
        score[score < THRESHOLD] = np.nan
    is_away = np.zeros(len(quiet), bool)
    is_away[rows[lengths[spell] >= LONG_ABSENCE_DAYS]] = True
    at_home = power.usable & ~quiet & (score >= THRESHOLD)[power.meter]
    usual_kw = power.mean_day_kw(at_home)
    unused_kwh = np.fmin(power.daily_kwh - 24 * usual_kw.mean(axis=1)[power.meter], 0)

    def load_kw(rows: Indices) -> Floats:
        change_kw = np.nan_to_num(power.kw(rows) - usual_kw[power.meter[rows]])
        return change_kw * (is_away[rows] & (unused_kwh[rows] < 0))[:, None]

    evidence = {"longest_days": longest, "days": power.total(quiet)}
    return Estimate(score, unused_kwh * is_away, load_kw, evidence)


def _spells(power: Power, quiet: Mask) -> tuple[Indices, Indices]:
    """Return the quiet rows, and the number of the absence that each belongs to."""
    rows = np.flatnonzero(quiet)
    visits = np.diff(np.cumsum(power.usable & ~quiet)[rows], prepend=0)
    is_new = np.diff(power.meter[rows], prepend=-1) > 0
    is_new |= np.diff(power.day[rows], prepend=0) > _LONGEST_GAP_DAYS
    # Visits as often as every few days are a way of living, and no absence.
    visited = np.flatnonzero((visits > 0) & ~is_new)
    is_soon = (np.diff(visited) < _DAYS_BETWEEN_VISITS) & (np.diff(power.meter[rows[visited]]) == 0)
    is_new[visited[1:]] = is_soon
    is_new |= visits > _LONGEST_VISIT_DAYS
    return rows, np.cumsum(is_new) - 1
