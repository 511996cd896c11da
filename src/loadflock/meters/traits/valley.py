"""Cars and night storage where only a valley register shows the night."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Mask, ratio
from loadflock.meters.traits import car, night_storage
from loadflock.meters.traits.power import MIN_DAYS, THRESHOLD, Estimate, Power, all_of, ramp

# A night has a load of its own once it takes this much more than the day would make one expect,
# and this many times as much.
_LEAST_KWH, _LEAST_TIMES = 2.5, 1.8
_HOT_C, _WARM_C, _COLD_C = 23.0, 14.0, 9.0  # on hot nights it is the air conditioner
_TANK_KWH = 6.0  # where so much could hide in a home's nights, it is not cleared


@dataclass(frozen=True)
class _Nights:
    """Each row's valley energy beyond the ordinary."""

    known: Mask
    extra_kwh: Floats  # zero where the night has no load of its own
    hidden_kwh: Floats  # (meters,) the largest load that a usual night would not show

    @property
    def is_on(self) -> Mask:
        return self.extra_kwh > 0


def find_night_loads(power: Power, quiet: Mask) -> tuple[Estimate, Estimate]:
    """Return night storage and car charging, in homes that are read by the day or the month.

    A car that charges at other hours does not show, so no home is cleared of having one.
    """
    nights = _nights(power, quiet)
    n_known = power.total(nights.known)
    if power.conditions.is_billed:
        stored, driven = _score_bills(power, nights), np.zeros(power.n_meters)
    else:
        stored, driven = _score_days(power, nights)
    is_told = (stored >= THRESHOLD) | (nights.hidden_kwh < _TANK_KWH) & (driven < THRESHOLD)
    if power.conditions.is_billed:  # a steady load at night could be a tank as well as a car
        is_told &= (stored >= THRESHOLD) | (power.total(nights.is_on) == 0)
    stored[~is_told | (n_known < MIN_DAYS)] = np.nan
    driven[(driven < THRESHOLD) | (n_known < car.MIN_DAYS)] = np.nan
    count = power.total(nights.is_on)
    per_week, each_kwh = 7 * ratio(count, n_known), ratio(power.total(nights.extra_kwh), count)

    def estimate(score: Floats, names: tuple[str, ...], **known: Floats) -> Estimate:
        kw = nights.extra_kwh * (score >= THRESHOLD)[power.meter] / 24
        evidence = power.untold(*names).evidence | {n: x + 0 * score for n, x in known.items()}
        return power.of_load(score, csr_array(kw[:, None]), evidence)

    return (
        estimate(stored, night_storage.EVIDENCE, nights=count),
        estimate(driven, car.EVIDENCE, sessions_per_week=per_week, session_kwh=each_kwh),
    )


def _nights(power: Power, quiet: Mask) -> _Nights:
    valley_kwh, share = power.days.rate_periods_kwh[2], power.conditions.usual_valley_share
    has_register = (power.total(valley_kwh > 0) > 0)[power.meter]
    known = power.usable & ~quiet & has_register & (valley_kwh <= power.daily_kwh)
    ordinary_kwh = np.where(known, (power.daily_kwh - valley_kwh) * share / (1 - share), 0)
    needed_kwh = np.maximum(_LEAST_KWH, (_LEAST_TIMES - 1) * ordinary_kwh)
    extra_kwh = np.where(known, valley_kwh - ordinary_kwh, 0)
    hidden_kwh = power.quantile(needed_kwh, known, 0.5)
    return _Nights(known, extra_kwh * (extra_kwh >= needed_kwh), hidden_kwh)


def _score_days(power: Power, nights: _Nights) -> tuple[Floats, Floats]:
    """A store of heat is refilled every night with much the same energy. A car misses nights."""
    temperature_c = power.conditions.temperature_c[power.day]
    counted = nights.known & ~(temperature_c >= _HOT_C)
    is_on, kwh = nights.is_on & counted, nights.extra_kwh
    could_repeat = power.follows & counted & np.roll(is_on, 1)
    repeats = could_repeat & is_on
    repeat_share = ratio(power.total(repeats), power.total(could_repeat))
    steps = np.abs(np.log(ratio(kwh + 1e-9, np.roll(kwh, 1) + 1e-9)))
    unevenness = np.nan_to_num(power.quantile(steps, repeats, 0.5)) + 1.5 * (1 - repeat_share)
    n_counted = power.total(counted)
    stored = all_of(
        ramp(power.total(repeats), 0, np.clip(n_counted / 2, 5, 40)),
        ramp(unevenness, 0.7, 0.42, 0.2),
    )
    is_warm = counted & (temperature_c >= _WARM_C)
    on_share = ratio(power.total(is_on), n_counted)
    when_warm = ratio(power.total(is_on & is_warm), power.total(is_warm) * on_share)
    driven = all_of(
        1 - stored,
        ramp(power.total(is_on), 0, 5),
        ramp(7 * on_share, 0.2, 0.8, 2),
        ramp(power.quantile(kwh, is_on, 0.5), 3, 5.5, 9),
        ramp(np.where(power.total(is_warm) >= car.MIN_DAYS, when_warm, 0.6), 0.2, 0.55, 0.85),
    )
    return stored, driven


def _score_bills(power: Power, nights: _Nights) -> Floats:
    """Only heaters can be told: a large load at night in cold months, and far less in warm ones."""
    temperature_c = power.conditions.temperature_c[power.day]
    is_warm = (temperature_c >= _WARM_C) & (temperature_c < _HOT_C)
    cold_kwh, warm_kwh = (
        power.days.mean_by_meter(nights.extra_kwh, nights.known & months)
        for months in (temperature_c <= _COLD_C, is_warm)
    )
    return all_of(ramp(cold_kwh, 2, 5, 10), ramp(ratio(warm_kwh, cold_kwh), 0.9, 0.6, 0.3))
