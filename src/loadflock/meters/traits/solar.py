"""Solar panels: export in daylight, or an import that falls to nothing around noon."""

from collections.abc import Sequence

import numpy as np

from loadflock.arrays import Floats, Indices, ratio
from loadflock.meters.traits.power import MIN_DAYS, THRESHOLD, Estimate, Power, all_of, ramp

# An hour is a dip if it draws less than this share of the home's usual lowest hour of darkness.
_DIP = 0.15
_MAX_DIP_KW = 0.02  # heating that runs by night and stops by day is no sun
_MIN_BASE_KW = 0.01
_MIN_EXPORT_KWH = 0.02  # a day; less is a meter's noise
# Unseen use in the sun, over the use that is seen around it. Homes are emptier around noon.
_MIDDAY_USE = 0.9
_USUAL_COVER, _USUAL_KW = 0.48, 0.3  # of daylight with no import, and the load then
_AS_BUSY = 0.7  # how far the hidden hours follow the others from day to day
_EVIDENCE = ("dip_share", "export_kwh_per_day")


def find_solar(power: Power, others: Sequence[Estimate]) -> Estimate:
    """Score each home. The load is negative: the import avoided, and any export that is metered.

    `others` are loads that say nothing of what the home would draw in the sun.
    """
    by_export = by_dips = dip_share = np.full(power.n_meters, np.nan)
    if power.days.export_kwh is not None:
        by_export = _score_export(power)
    if power.slots > 1:
        dip_share, by_dips = _score_dips(power)
    score = np.fmax(by_export, by_dips)
    rows = np.flatnonzero((score >= THRESHOLD)[power.meter] & power.usable)
    load_kw = np.zeros((len(rows) + 1, power.slots))  # the last is for rows of other homes
    load_kw[:-1] -= power.export_kw(rows)
    if power.slots > 1 and len(rows):
        load_kw[:-1] -= _own_use_kw(power, rows, others)
    place = np.full(len(power.meter), -1)
    place[rows] = np.arange(len(rows))
    daily_kwh = (load_kw @ np.full(power.slots, 24 / power.slots))[place]
    figures = dip_share, ratio(power.total(power.daily_export_kwh), power.n_days)
    evidence = dict(zip(_EVIDENCE, figures, strict=True))
    return Estimate(
        score,
        daily_kwh,
        lambda rows: load_kw[place[rows]],
        evidence,
        (load_kw @ power.part_hours)[place],
    )


def _score_export(power: Power) -> Floats:
    """Score the export. Wind or a generator would export by night as well."""
    exported = power.daily_export_kwh
    is_exporting = exported > _MIN_EXPORT_KWH
    score = all_of(
        ramp(ratio(power.total(exported), power.n_days), 0, 0.01, 0.5),
        ramp(ratio(power.total(is_exporting), power.n_days), 0, 0.03, 0.3),
    )
    if power.slots > 1:
        rows = np.flatnonzero(is_exporting)
        by_day = 12 * power.export_kw(rows)[:, np.abs(power.hours - 13) < 6].mean(axis=1)
        share = ratio(np.bincount(power.meter[rows], by_day, power.n_meters), power.total(exported))
        score = all_of(score, ramp(share, 0.5, 0.65, 0.85))
    return np.where((score >= THRESHOLD) | (power.n_days >= MIN_DAYS), score, np.nan)


def _score_dips(power: Power) -> tuple[Floats, Floats]:
    """Return the share of days with a dip around noon, and its score.

    The base load is always on, so only generation takes the import far below it. A home that is
    switched off, or a meter that writes zeros, dips by night as well.
    """
    midday_kw, dark_kw = power.extremes_kw[2:4]
    base_kw = power.quantile(dark_kw, power.usable, 0.3)
    limit_kw = np.minimum(_DIP * base_kw, _MAX_DIP_KW)[power.meter]
    dips = power.total((midday_kw < limit_kw) & (dark_kw >= 3 * limit_kw))
    lead = dips - power.total((dark_kw < limit_kw) & (midday_kw >= 3 * limit_kw))
    score = all_of(ramp(ratio(lead, power.n_shaped_days), 0, 0.07, 0.3), ramp(lead, 0, 3.5, 7))
    is_told = (power.n_shaped_days >= MIN_DAYS) & (base_kw >= _MIN_BASE_KW)
    return ratio(dips, power.n_shaped_days), np.where(is_told, score, np.nan)


def _own_use_kw(power: Power, rows: Indices, others: Sequence[Estimate]) -> Floats:
    """Estimate what the home used of its own generation, as (rows, slots).

    Where the sun hides the load, it is taken to be like the load that is seen on the same days.
    """
    kw, meter = power.kw(rows), power.meter[rows]
    is_daylight = np.abs(power.hours - 13) < 7.5
    in_sun = (kw < 0.6 * power.extremes_kw[3, rows, None]) & is_daylight
    sun_slots = in_sun.sum(axis=1)
    ordinary_kw = kw - sum(each.load_kw(rows) for each in others)

    def level_kw(kw_sums: Floats, n_slots: Floats | int) -> Floats:
        return ratio(*(np.bincount(meter, each * sun_slots) for each in (kw_sums, n_slots)))

    dark_kw = level_kw(ordinary_kw[:, ~is_daylight].sum(axis=1), int(np.sum(~is_daylight)))
    is_seen = is_daylight & ~in_sun
    seen_kw = level_kw((ordinary_kw * is_seen).sum(axis=1), is_seen.sum(axis=1))
    usual_kw = _MIDDAY_USE * dark_kw ** (1 / 3) * np.fmax(seen_kw, dark_kw / 2) ** (2 / 3)
    if power.conditions.spans_seasons:
        # The less often the sun covers the whole load, the more it takes off the other hours.
        covered = ratio(np.bincount(meter, sun_slots), np.bincount(meter) * is_daylight.sum())
        usual_kw *= np.sqrt(_USUAL_COVER / covered.clip(0.15, 0.6))
        usual_kw *= (_USUAL_KW / (usual_kw + 0.01)) ** 0.15  # such estimates scatter too widely
    # A day that is busy in the hours that are seen, as a hot one is, was busy in the others too.
    day_kw = (ordinary_kw * ~in_sun).sum(axis=1) / (power.slots - sun_slots)
    busyness = ratio(day_kw, level_kw(day_kw, 1)[meter])
    return np.fmax((usual_kw[meter] * busyness.clip(0.3, 3) ** _AS_BUSY)[:, None] - kw, 0) * in_sun
