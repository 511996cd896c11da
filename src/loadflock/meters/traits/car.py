"""Car charging: hours at one steady power, at most about once a day, whatever the weather."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.meters.traits.power import (
    THRESHOLD,
    Blocks,
    Estimate,
    Power,
    all_of,
    quantile_by_group,
    ramp,
)

MIN_DAYS = 14
MIN_SESSION_KWH = 4.0
# The ratings that are tried, from a plain socket to three phases. Each takes in its neighbours.
_STEP = 1.1
_RATINGS_KW = 1.1 * _STEP ** np.arange(34)
_APART = np.abs(np.subtract.outer(np.arange(34), np.arange(34)))
_MILD_C, _MIN_MILD_DAYS = (12, 21), 14
_EVIDENCE = ("kw", "sessions_per_week", "session_kwh", "start_hour")


@dataclass(frozen=True)
class _Signs:
    """The sessions at each rating, as (meters, ratings)."""

    count: Floats
    kwh: Floats
    long_share: Floats  # of the energy of all blocks at this rating, short ones too
    sharpness: Floats  # of the energy of sessions at any power within a factor of 1.6
    steadiness: Floats
    blocks_per_day: Floats
    when_mild: Floats  # their kWh on a mild day over that on any; NaN without mild days


def find_car(power: Power, is_stored: Mask) -> Estimate:
    """Score each home at the rating that looks most like a charger's.

    `is_stored` picks the blocks that night storage accounts for.
    """
    if power.slots == 1:
        return power.untold(*_EVIDENCE)
    blocks = power.blocks.take(~is_stored)
    steps = np.rint(np.log(blocks.kw / _RATINGS_KW[0]) / np.log(_STEP))
    rating = steps.astype(np.intp).clip(0, len(_RATINGS_KW) - 1)
    signs = _signs(power, blocks, rating)
    scores = _score(signs, power.n_days[:, None])
    score = np.where(power.n_days >= MIN_DAYS, scores.max(axis=1), np.nan)
    best = (signs.kwh * (scores >= THRESHOLD)).argmax(axis=1)
    is_at_best = (np.abs(rating - best[blocks.meter]) <= 1) & (score >= THRESHOLD)[blocks.meter]
    at_best = blocks.take(is_at_best & (blocks.kwh >= MIN_SESSION_KWH))
    kw = quantile_by_group(at_best.kw, at_best.meter, power.n_meters, 0.5)
    sessions = blocks.take(_is_session(blocks, kw[blocks.meter]))
    count = np.bincount(sessions.meter, minlength=power.n_meters)
    session_kwh = ratio(np.bincount(sessions.meter, sessions.kwh, power.n_meters), count)
    figures = kw, 7 * ratio(count, power.n_days), session_kwh, _start_hour(power, sessions)
    load_kw = power.load_of(sessions, sessions.last, kw[sessions.meter])
    return power.of_load(score, load_kw, dict(zip(_EVIDENCE, figures, strict=True)))


def _signs(power: Power, blocks: Blocks, rating: Indices) -> _Signs:
    shape = power.n_meters, len(_RATINGS_KW)
    cell, is_long = blocks.meter * shape[1] + rating, blocks.kwh >= MIN_SESSION_KWH
    long, long_cell = blocks.take(is_long), cell[is_long]

    def total(cells: Indices, values: Any = None, reach: int = 1) -> Floats:
        sums = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        return (sums @ (reach >= _APART).astype(float)).round(6)

    temperature_c = power.conditions.temperature_c
    is_mild = ((temperature_c >= _MILD_C[0]) & (temperature_c <= _MILD_C[1]))[power.day]
    mild_days = power.total(power.usable & is_mild)
    mild_share = ratio(mild_days * (mild_days >= _MIN_MILD_DAYS), power.n_days)
    kwh = total(long_cell, long.kwh)
    mild_kwh = total(long_cell, long.kwh * is_mild[long.first // power.slots])
    is_told = ~np.isnan(long.steadiness)
    told_cell = long_cell[is_told]
    return _Signs(
        count=total(long_cell),
        kwh=kwh,
        long_share=ratio(kwh, total(cell, blocks.kwh)),
        sharpness=ratio(kwh, total(long_cell, long.kwh, reach=5)),
        # Sessions too short to tell count for neither side.
        steadiness=(total(told_cell, long.steadiness[is_told]) + 0.65) / (total(told_cell) + 1),
        blocks_per_day=ratio(total(cell), power.n_days[:, None]),
        when_mild=ratio(mild_kwh, kwh * mild_share[:, None]),
    )


def _score(signs: _Signs, n_days: Floats) -> Floats:
    """Score each rating. No one sign settles it, but some rule a car out."""
    per_week, session_kwh = 7 * ratio(signs.count, n_days), ratio(signs.kwh, signs.count)
    looks = np.mean(
        [
            ramp(signs.long_share, 0.6, 0.88, 1),
            ramp(signs.sharpness, 0.3, 0.6, 0.9),
            ramp(signs.steadiness, 0.3, 0.65, 0.95),
            ramp(session_kwh, 4.5, 7, 11),
            ramp(per_week, 0.3, 1, 2.5),
        ],
        axis=0,
    )
    # Room heaters draw up to 3 kW. Only mild days can tell them from a slow charger.
    is_strong = ramp(_RATINGS_KW, 2.8, 4.5, 6.2)
    needed = np.where(np.isnan(signs.when_mild), 0.78 - 0.13 * is_strong, 0.63)
    # A strong, clean load counts in any season: the car may be new.
    is_unmistakable = np.minimum(is_strong, ramp(looks, 0.75, 0.9, 1))
    return all_of(
        ramp(looks, needed - 0.3, needed, 0.95),
        ramp(signs.count, 0, 3.5, 7),
        ramp(per_week, 0.1, 0.4, 0.8),
        ramp(signs.blocks_per_day, 2.2, 1.5, 1.1),
        ramp(session_kwh, 4, 5.2, 7),
        np.fmax(np.nan_to_num(ramp(signs.when_mild, 0.2, 0.55, 0.85), nan=1), is_unmistakable),
        np.broadcast_to(ramp(_RATINGS_KW, 1.1, 1.3, 1.6), looks.shape),
    )


def _is_session(blocks: Blocks, charger_kw: Floats) -> Mask:
    """Pick the charger's blocks. One too short to fill a slot measures below the rating."""
    is_full = (blocks.kw > 0.8 * charger_kw) & (blocks.kwh >= np.minimum(charger_kw, 3))
    return is_full | (blocks.kw > np.maximum(0.4 * charger_kw, 3)) & (blocks.kwh > 3)


def _start_hour(power: Power, sessions: Blocks) -> Floats:
    """Return the mean hour at which each home's sessions start, taken round the clock."""
    angle = 2 * np.pi * power.start_slots(sessions) / power.slots
    y, x = (np.bincount(sessions.meter, f(angle), power.n_meters) for f in (np.sin, np.cos))
    return np.where(np.hypot(x, y) > 0, np.arctan2(y, x) * 12 / np.pi % 24, np.nan)
