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
_IS_STRONG = ramp(_RATINGS_KW, 2.8, 4.5, 6.2)
_MILD_C = (12, 21)
EVIDENCE = ("kw", "sessions_per_week", "session_kwh", "start_hour")


@dataclass(frozen=True)
class _Signs:
    """The sessions at each rating, as (meters, ratings)."""

    count: Floats
    kwh: Floats
    long_share: Floats  # of the energy of all blocks at this rating, short ones too
    sharpness: Floats  # of the energy of sessions at any power within a factor of 1.6
    steadiness: Floats
    n_blocks: Floats  # short ones too
    n_near: Floats  # the same, at any power within a factor of 1.6
    n_days: Floats  # (meters, 1)


def find_car(power: Power, is_stored: Mask) -> Estimate:
    """Score each home at the rating that looks most like a charger's.

    `is_stored` picks the blocks that night storage accounts for.
    """
    blocks = power.blocks.take(~is_stored & ~_is_warming_up(power, power.blocks))
    steps = np.rint(np.log(blocks.kw / _RATINGS_KW[0]) / np.log(_STEP))
    rating = steps.astype(np.intp).clip(0, len(_RATINGS_KW) - 1)
    scores, kwh = _score_ratings(power, blocks, rating)
    score = np.where(power.n_shaped_days >= MIN_DAYS, scores.max(axis=1), np.nan)
    best = (kwh * (scores >= THRESHOLD)).argmax(axis=1)
    is_at_best = (np.abs(rating - best[blocks.meter]) <= 1) & (score >= THRESHOLD)[blocks.meter]
    at_best = blocks.take(is_at_best & (blocks.kwh >= MIN_SESSION_KWH))
    kw = quantile_by_group(at_best.kw, at_best.meter, power.n_meters, 0.5)
    sessions = blocks.take(_is_session(blocks, kw[blocks.meter]))
    count = np.bincount(sessions.meter, minlength=power.n_meters)
    session_kwh = ratio(np.bincount(sessions.meter, sessions.kwh, power.n_meters), count)
    figures = kw, 7 * ratio(count, power.n_shaped_days), session_kwh, _start_hour(power, sessions)
    load_kw = power.load_of(sessions, sessions.last, kw[sessions.meter])
    return power.of_load(score, load_kw, dict(zip(EVIDENCE, figures, strict=True)))


def _is_warming_up(power: Power, blocks: Blocks) -> Mask:
    """Pick the blocks that start around dawn and die away slowly, as heating after a night off."""
    hour = power.hours[blocks.first % power.slots]
    return (hour > 4) & (hour < 8) & (blocks.tail - blocks.last >= power.slots / 24)


def _score_ratings(power: Power, blocks: Blocks, rating: Indices) -> tuple[Floats, Floats]:
    """Return (meters, ratings) of scores, and of the sessions' kWh.

    Mild days are judged by themselves too, since no heater or air conditioner runs on them.
    """
    temperature_c = power.conditions.temperature_c
    is_mild = ((temperature_c >= _MILD_C[0]) & (temperature_c <= _MILD_C[1]))[power.day]
    mild_days = power.total(power.has_shape & is_mild)
    mild_days[mild_days < MIN_DAYS] = np.nan
    on_mild = is_mild[blocks.first // power.slots]
    whole = _signs(blocks, rating, power.n_shaped_days)
    mild = _signs(blocks.take(on_mild), rating[on_mild], mild_days)
    when_mild = ratio(mild.kwh * whole.n_days, whole.kwh * mild.n_days)
    # Without mild days, what comes on at about this power every day is more likely a heater.
    is_occasional = ramp(ratio(whole.n_near, whole.n_days) - 0.3 * _IS_STRONG, 1.3, 0.92, 0.6)
    in_any_weather = np.where(
        np.isnan(mild.n_days), is_occasional, ramp(when_mild, 0.2, 0.55, 0.85)
    )
    looks = _looks(whole)
    # Room heaters draw up to 3 kW, so without mild days a slow charger must look the part more.
    needed = np.where(np.isnan(mild.n_days), 0.76 - 0.11 * _IS_STRONG, 0.63)
    # A strong, clean load counts in any season: the car may be new.
    is_unmistakable = np.minimum(np.minimum(_IS_STRONG, is_occasional), ramp(looks, 0.75, 0.9, 1))
    by_whole = all_of(_score(whole, looks, needed), np.fmax(in_any_weather, is_unmistakable))
    # Mild days alone must not be all there is to it, or it would be cooling or a pool's pump.
    is_spread = ramp(when_mild, 2.2, 1.6, 1.3)
    by_mild = all_of(_score(mild, _looks(mild), 0.63), in_any_weather, is_spread)
    return np.fmax(by_whole, by_mild), whole.kwh


def _signs(blocks: Blocks, rating: Indices, n_days: Floats) -> _Signs:
    shape = len(n_days), len(_RATINGS_KW)
    cell, is_long = blocks.meter * shape[1] + rating, blocks.kwh >= MIN_SESSION_KWH
    long_cell, long_kwh, steadiness = cell[is_long], blocks.kwh[is_long], blocks.steadiness[is_long]

    def total(cells: Indices, values: Any = None, reach: int = 1) -> Floats:
        sums = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        return (sums @ (reach >= _APART).astype(float)).round(6)

    kwh, is_told = total(long_cell, long_kwh), ~np.isnan(steadiness)
    told_cell = long_cell[is_told]
    return _Signs(
        count=total(long_cell),
        kwh=kwh,
        long_share=ratio(kwh, total(cell, blocks.kwh)),
        sharpness=ratio(kwh, total(long_cell, long_kwh, reach=5)),
        # Sessions too short to tell count for neither side.
        steadiness=(total(told_cell, steadiness[is_told]) + 0.65) / (total(told_cell) + 1),
        n_blocks=total(cell),
        n_near=total(cell, reach=5),
        n_days=n_days[:, None],
    )


def _looks(signs: _Signs) -> Floats:
    """Weigh the signs of a charger, none of which settles it alone."""
    session_kwh = ratio(signs.kwh, signs.count)
    scores = (
        ramp(signs.long_share, 0.6, 0.86, 1),
        ramp(signs.sharpness, 0.3, 0.6, 0.9),
        ramp(signs.steadiness, 0.3, 0.65, 0.95),
        ramp(session_kwh, 4.5, 7, 11),
        ramp(7 * ratio(signs.count, signs.n_days), 0.3, 1, 2.5),
    )
    # Few other things take so much at a time.
    return np.mean(scores, axis=0) + 0.1 * ramp(session_kwh, 10, 14)


def _score(signs: _Signs, looks: Floats, needed: Floats | float) -> Floats:
    """Score each rating by its looks, unless something rules a car out."""
    return all_of(
        ramp(looks, needed - 0.3, needed, 0.95),
        ramp(signs.count, 0, 3.5, 7),
        ramp(7 * ratio(signs.count, signs.n_days), 0.1, 0.4, 0.8),
        ramp(ratio(signs.n_blocks, signs.n_days), 2.2, 1.5, 1.1),
        ramp(ratio(signs.kwh, signs.count), 4, 5.2, 7),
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
