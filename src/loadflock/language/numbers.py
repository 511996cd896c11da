"""Numbers as a reader sees them. Phrases, tables and key figures all format them here."""

import math
from numbers import Integral

MISSING = "–"
_PREFIXES = (("G", 1e6), ("M", 1e3))
_LEAST_WITH_PREFIX = 100  # so 50,000 kW stays as it is, and 500,000 kW is 500 MW


def number(value: float | None, spec: str = "") -> str:
    """Format a number by Python's `spec`, or else to three significant or all whole digits.

    The specs "kW" and "kWh" add that unit or a larger one, and ".0%" is as `percent` has it.
    """
    if value is None or not math.isfinite(value):
        return MISSING
    if spec in ("kW", "kWh"):
        prefix, size = prefix_for(value)
        return f"{number(value / size)} {prefix}{spec[1:]}"
    if spec == ".0%" and (0 < abs(value) < 0.0095 or 0.995 <= value < 1):
        text = f"{value:.1%}"
        return {"0.0%": "<0.1%", "-0.0%": "0%", "100.0%": ">99.9%"}.get(text, text)
    is_whole = isinstance(value, Integral) or abs(value) >= 99.95 or not value
    return format(value, spec or (",.0f" if is_whole else "#.3g"))


def percent(share: float | None) -> str:
    """Format whole percents, with a decimal where rounding would claim none or all."""
    return number(share, ".0%")


def prefix_for(kilo: float) -> tuple[str, float]:
    """Return the prefix in which to show some kW or kWh, and its size in those units."""
    fitting = (each for each in _PREFIXES if abs(kilo) >= _LEAST_WITH_PREFIX * each[1])
    return next(fitting, ("k", 1))


def clock_text(hour: float) -> str:
    """Format an hour of the day: 18.5 is "18:30"."""
    hours, minutes = divmod(round(hour * 60), 60)
    return f"{hours % 24:02}:{minutes:02}"
