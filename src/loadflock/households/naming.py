"""Names and advice for segments of homes. A name is given only where the numbers bear it out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loadflock.arrays import Indices, quantiles, sample_by_segment, sample_rows
from loadflock.language import Phrase, in_a_row, phrases_of
from loadflock.language.numbers import clock_text
from loadflock.meters.calendar import window_minutes
from loadflock.meters.features.catalogue import DAY_PARTS
from loadflock.meters.features.measuring import Values
from loadflock.meters.traits.api import TRAITS
from loadflock.meters.traits.power import THRESHOLD
from loadflock.segments.naming import SegmentLabel

phrase = phrases_of("homes")
_SAMPLE_SIZE = 20_000
_DAY_SHARES = {part: window_minutes(window).mean() for part, window in DAY_PARTS.items()}
_SIZES = {"low_regular": -1, "low_irregular": -1, "low": -1, "large_volatile": 1, "large": 1}
# The hours at which a peak agrees with the name.
_PEAK_HOURS = {"morning": (5, 11), "daytime": (8, 17), "peak": (8, 20), "evening": (17, 24)}
_PEAK_HOURS |= {"night": (22, 31), "typical": (0, 24)}
_HABITS = ("daytime", "evening", "peak", "shoulder", "morning", "winter", "summer", "late")
MANY, MOST = 0.2, 0.6  # shares of a segment's homes
_LOADS = {"car", "night_storage", "heating", "solar"}
# The traits that a name's usual advice would be wrong for, where many of its homes have them.
_CONTRADICTED_BY = {
    "low_irregular": _LOADS,
    "low_regular": _LOADS,
    "low": _LOADS,
    "large": _LOADS,
    "typical": _LOADS,
    "flat": _LOADS,
    "steady": {"car", "night_storage", "heating"},
    "evening": {"solar"},
    "morning": {"solar"},
    "late": {"solar"},
    "night": {"solar"},
    "winter": {"solar"},
    "working_days": {"car"},
    "rest_days": {"car"},
    "daytime": {"car", "night_storage"},
    "shoulder": {"car", "night_storage"},
}
# The traits that a name's usual advice already speaks of.
_SPOKEN_OF = {
    "solar": {"solar"},
    "solar_unmetered": {"solar"},
    "night": {"car", "night_storage"},
    "car": {"car"},
    "weather": {"heating", "cooling"},
    "cooling": {"cooling"},
    "summer": {"cooling"},
    "heating": {"heating"},
    "winter": {"heating"},
    "low_irregular": {"away"},
}


@dataclass(frozen=True)
class Typical:
    """The median home of a group. A habit that was not measured is NaN, and fails every test."""

    kwh: float
    volatility: float
    export_share: float
    peak_share: float
    shoulder_share: float  # neither in the peak registers nor in the valley ones
    rest_day_ratio: float
    # Power in that part of the day, over the day's mean.
    morning: float
    day: float
    evening: float
    night: float
    # The share of a mean day's use that each degree adds, and each season's use over mild ones'.
    cooling: float
    heating: float
    summer_ratio: float
    winter_ratio: float
    peak_hour: float  # NaN where the homes have no such hour in common
    shares: dict[str, float]  # of the homes that have each trait

    @classmethod
    def of(cls, habits: Values, rows: Indices, valley_window: str) -> "Typical":
        kwh = habits["mean_daily_kwh"][rows]

        def median(name: str, per: float | np.ndarray = 1.0) -> float:
            return float(quantiles(habits[name][rows] / per, 0.5)) if name in habits else np.nan

        same = ("volatility", "export_share", "peak_share", "rest_day_ratio")
        parts = {part: median(f"{part}_share", length) for part, length in _DAY_SHARES.items()}
        if np.isnan(parts["night"]):  # a valley register tells of the night, but of no other part
            parts["night"] = median("valley_share", window_minutes(valley_window).mean())
        shoulder_share = 1 - median("peak_share") - median("valley_share")
        return cls(
            shares={
                trait: float(np.mean(habits[f"likely_{trait}"][rows] >= THRESHOLD))
                for trait in TRAITS
            },
            shoulder_share=shoulder_share if np.isnan(parts["day"]) else np.nan,
            peak_hour=_peak_hour(habits, rows),
            kwh=median("mean_daily_kwh"),
            cooling=median("cooling_slope", kwh),
            heating=median("heating_slope", kwh),
            **{name: median(name) for name in (*same, "summer_ratio", "winter_ratio")},
            **parts,
        )


def _peak_hour(habits: Values, rows: Indices) -> float:
    """Return the top of the mean shape, or else the hour near which most of the homes peak."""
    if "shape" in habits:
        shape = np.nansum(habits["shape"][rows], axis=0)
        return float(shape.argmax() * 24 / len(shape))
    if "peak_hour" not in habits:
        return np.nan
    apart = np.abs((habits["peak_hour"][rows, None] - np.arange(24) + 12) % 24 - 12)
    hour = np.fmax(2 - apart, 0).sum(axis=0).argmax()
    return float(hour) if (apart[:, hour] <= 1.5).sum() > len(rows) / 2 else np.nan


def _fitting_names(own: Typical, usual: Typical) -> Iterator[str]:
    """Return the names that fit, the most useful first. `usual` is the yardstick."""
    large, low = own.kwh >= 1.4 * usual.kwh, own.kwh <= 0.75 * usual.kwh
    volatile = own.volatility >= max(1.25 * usual.volatility, 0.25)
    regular = own.volatility <= min(max(1.05 * usual.volatility, 0.2), 0.5)
    hot = _stands_out(own.cooling, usual.cooling, least=0.04, ratio=1.6, always=0.2)
    cold = _stands_out(own.heating, usual.heating, least=0.04, ratio=1.6, always=0.15)
    least_peak_share = 0 if np.isnan(own.day) else 0.58  # a peak register's hours may be few
    fits = {
        "solar": own.export_share >= 0.1,
        "solar_unmetered": own.shares["solar"] >= MOST,
        "night": _stands_out(own.night, usual.night, least=1.2, ratio=1.1, always=1.4),
        "car": own.shares["car"] >= MOST,
        "weather": hot and cold,
        "cooling": hot,
        "heating": cold,
        "large_volatile": large and (volatile or own.volatility >= 0.5),
        "low_regular": low and regular,
        "daytime": _stands_out(own.day, usual.day, least=1.15, ratio=1.1, always=1.4),
        "evening": _stands_out(own.evening, usual.evening, least=1.4, ratio=1.08, always=1.6),
        "peak": own.peak_share >= max(usual.peak_share + 0.05, least_peak_share),
        "shoulder": own.shoulder_share >= max(usual.shoulder_share + 0.05, 0.3),
        "morning": _stands_out(own.morning, usual.morning, least=1.15, ratio=1.2, always=1.7),
        "winter": own.winter_ratio >= max(1.25 * usual.winter_ratio, 1.4),
        "summer": own.summer_ratio >= max(1.25 * usual.summer_ratio, 1.4),
        "large": large,
        "low_irregular": low and volatile,
        "low": low,
        "late": own.night >= max(1.4 * usual.night, 0.9),
        "irregular": volatile,
        "steady": own.volatility <= 0.75 * usual.volatility,
        "rest_days": own.rest_day_ratio >= max(1.12 * usual.rest_day_ratio, 1.15),
        "working_days": own.rest_day_ratio <= 0.8,
        "flat": 0.8 <= own.night <= 1.2 and own.evening <= 1.3 and own.day <= 1.2,
        "typical": True,
    }
    return (name for name, fit in fits.items() if fit)


def _stands_out(own: float, usual: float, *, least: float, ratio: float, always: float) -> bool:
    """Tell whether a habit is notable. From `always` it is, even where most homes share it."""
    return own >= always or own >= max(least, ratio * usual)


def _qualifiers(
    own: Typical, namesakes: list[Typical], name: str, by_shape: bool
) -> tuple[Phrase, ...]:
    """Say how a segment differs from the others of its name, the clearest difference first."""
    gaps = {}
    for habit, notable in {
        "kwh": 1.0 if by_shape else 0.2,  # what the fit ignored says least about a segment
        "volatility": 1.0 if by_shape else 0.25,
        "night": 0.2,
        "day": 0.15,
        "evening": 0.15,
        "morning": 0.2,
        "rest_day_ratio": 0.15,
        **dict.fromkeys(("summer_ratio", "winter_ratio") if np.isnan(own.volatility) else (), 0.1),
    }.items():
        values = np.log(np.array([getattr(each, habit) for each in (own, *namesakes)]) + 1e-3)
        # "More at night" would mislead where the night is still the quietest time, and so on.
        busy = values[0] > 0 if habit in DAY_PARTS else None
        if values[0] > values[1:].max() + notable / 4 and busy in (True, None):
            gaps[f"more_{habit}"] = (values[0] - values[1:].max()) / notable
        elif values[0] < values[1:].min() - notable / 4 and busy in (False, None):
            gaps[f"less_{habit}"] = (values[1:].min() - values[0]) / notable
    gaps.pop(f"more_{name.removesuffix('time')}", None)  # the name says it already
    clearest = sorted(gaps, key=lambda key: -gaps[key])
    if name in _SIZES and (belying := "more_kwh" if _SIZES[name] < 0 else "less_kwh") in gaps:
        # "Low, higher use" reads as a contradiction. The namesakes are chosen from it instead.
        clearest = [] if clearest[0] == belying else [key for key in clearest if key != belying]
    extremes = {"more_kwh": "most_kwh", "less_kwh": "least_kwh"} if name in _SIZES else {}
    found = [phrase(extremes.get(key, key)) for key in clearest]
    apart = [abs((own.peak_hour - other.peak_hour + 12) % 24 - 12) for other in namesakes]
    start, end = _PEAK_HOURS.get(name, (0, 0))
    agrees = (own.peak_hour - start) % 24 < end - start
    if agrees and all(hours >= (1 if by_shape else 2) for hours in apart):
        found.insert(0, phrase("peak_hour", time=clock_text(own.peak_hour)))
    return tuple(found)


def _chosen_names(typical: list[Typical], usual: Typical) -> list[str]:
    """Pick the names. Of segments alike in use, the most extreme is named for it, others not."""
    fitting = [list(_fitting_names(own, usual)) for own in typical]
    chosen = []
    for own, (first, *others) in zip(typical, fitting, strict=True):
        rivals = (each for each, fits in zip(typical, fitting, strict=True) if fits[0] == first)
        outdone = any(_SIZES.get(first, 0) * (each.kwh - own.kwh) > 0 for each in rivals)
        chosen.append(next((each for each in others if outdone and each in _HABITS), first))
    return chosen


def _advice(name: str, own: Typical, usual: Typical) -> Phrase:
    """Return a name's usual advice, unless the traits of many of the segment's homes belie it."""
    shared = sorted((t for t in TRAITS if own.shares[t] >= MANY), key=lambda t: -own.shares[t])
    belying = [trait for trait in shared if trait in _CONTRADICTED_BY.get(name, ())]
    sentences = [phrase(f"advice_{name}")]
    if belying:
        sentences, shared = [], belying
    elif name == "night" and len(causes := _SPOKEN_OF[name] & {*shared}) == 1:
        sentences = []  # the traits tell which of the two it is
        shared = [*causes]
    else:
        shared = [trait for trait in shared if trait not in _SPOKEN_OF.get(name, ())]
        shared = [trait for trait in shared if own.shares[trait] >= 1.5 * usual.shares[trait]][:1]
    for trait in shared[:2]:
        how_many = "most" if own.shares[trait] > 0.5 else "many"
        facts = {"load": Phrase(f"traits.load_{trait}"), "action": Phrase(f"traits.action_{trait}")}
        sentences.append(Phrase(f"traits.{how_many}_have", **facts))
    return in_a_row(sentences)


def name_homes(habits: Values, labels: Indices, k: int, valley_window: str) -> list[SegmentLabel]:
    """Name each segment for the first habit that its median home bears out.

    `habits` holds features by name, and the traits' scores.
    """
    groups = sample_rows(len(labels), _SAMPLE_SIZE), *sample_by_segment(labels, k, _SAMPLE_SIZE)
    usual, *typical = (Typical.of(habits, rows, valley_window) for rows in groups)
    chosen = _chosen_names(typical, usual)
    named = []
    for index, (own, name) in enumerate(zip(typical, chosen, strict=True)):
        namesakes = [typical[i] for i in range(k) if i != index and chosen[i] == name]
        qualifiers = _qualifiers(own, namesakes or [usual], name, "shape" in habits)
        named.append(SegmentLabel(phrase(f"name_{name}"), _advice(name, own, usual), qualifiers))
    return named
