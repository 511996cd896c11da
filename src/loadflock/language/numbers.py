"""Numbers as a reader sees them. Phrases, tables and key figures all format them here."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Self

MISSING = "–"
_LEAST_IN_LARGER_UNIT = 100_000  # so 50,000 kW stays as it is, and 500,000 kW is 500 MW
_CURRENCY_SIGNS = "£$¥￥€"


class Bilingual(str):
    """A number with its unit. It is a string of the English, and `zh` has the Chinese."""

    zh: str

    @classmethod
    def of(cls, write: Callable[[str], str]) -> Self:
        """Call `write` with each language."""
        text = cls(write("en"))
        text.zh = write("zh")
        return text


def number(value: float | None, spec: str = "") -> str:
    """Format a number by Python's `spec`, or else to three significant or all whole digits.

    The specs "kW" and "kWh" add that unit or a larger one, and ".0%" is as `percent` has it.
    """
    if value is None or not math.isfinite(value):
        return MISSING
    if spec in ("kW", "kWh"):
        return Bilingual.of(lambda lang: _with_unit(value, spec, lang))
    if spec == ".0%" and (0 < abs(value) < 0.0095 or 0.995 <= value < 1):
        text = f"{value:.1%}"
        return {"0.0%": "<0.1%", "-0.0%": "0%", "100.0%": ">99.9%"}.get(text, text)
    is_whole = isinstance(value, Integral) or abs(value) >= 99.95 or not value
    return format(value, spec or (",.0f" if is_whole else "#.3g"))


def percent(share: float | None) -> str:
    """Format whole percents, with a decimal where rounding would claim none or all."""
    return number(share, ".0%")


def unit_for(value: float, unit: str, lang: str) -> tuple[str, float]:
    """Return the unit in which to show a value in "kW" or "kWh", and its size in those."""
    if abs(value) < _LEAST_IN_LARGER_UNIT:
        return unit, 1
    is_vast = abs(value) >= 1e8
    if lang == "zh":  # which counts in ten thousands
        name = "千瓦" if unit == "kW" else "千瓦时"
        return (f"亿{name}", 1e8) if is_vast else (f"万{name}", 1e4)
    return (f"G{unit[1:]}", 1e6) if is_vast else (f"M{unit[1:]}", 1e3)


def _with_unit(value: float, unit: str, lang: str) -> str:
    name, size = unit_for(value, unit, lang)
    # In Chinese units, three digits would be fewer than the English has.
    is_short = size in (1e4, 1e8) and abs(value) < 1000 * size
    return f"{number(value / size, '#.4g' if is_short else '').rstrip('.')} {name}"


def money(amount: float, currency: str, zh: str, sign: str = "", *, cents: bool = False) -> str:
    """Format money: "£40.00" or "1,250 CNY". `zh` is the currency in Chinese.

    A large amount loses its cents, unless they are asked for. `sign` may be "+".
    """
    digits = number(amount, f"{sign}z,.{2 if cents or abs(amount) < 1000 else 0}f")
    if digits == MISSING or not currency:
        return digits
    if currency[-1] in _CURRENCY_SIGNS:
        size = digits.lstrip("+-")
        return digits.removesuffix(size) + currency + size
    return Bilingual.of(lambda lang: f"{digits} {zh if lang == 'zh' else currency}")


def clock_text(hour: float) -> str:
    """Format an hour of the day: 18.5 is "18:30"."""
    hours, minutes = divmod(round(hour * 60), 60)
    return f"{hours % 24:02}:{minutes:02}"
