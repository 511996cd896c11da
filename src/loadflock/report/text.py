"""Text and numbers as a reader sees them."""

import math
import textwrap

import numpy as np

from loadflock.language import Language, Phrase
from loadflock.language.numbers import number_text

# A plain string is the user's own text, or a number that is already formatted.
Text = Phrase | str

MISSING = "–"


def say(text: Text, lang: Language) -> str:
    return text.render(lang) if isinstance(text, Phrase) else text


class Wrapped(Phrase):
    """Text broken into at most three lines of about `width` letters, for a chart's label."""

    def __init__(self, text: Text, width: int) -> None:
        super().__init__("", text=text, width=width)

    def render(self, lang: Language = "en") -> str:
        text = say(self.values["text"], lang)
        # A Chinese character takes three bytes, and the room of two letters.
        room = max(1, (len(text) + len(text.encode(errors="replace"))) / 2 / max(len(text), 1))
        width = int(self.values["width"] / room)
        return "\n".join(textwrap.wrap(text, width, max_lines=3, placeholder="…"))


def number(value: float | None, spec: str = "") -> str:
    """Format by `spec`, or else to three significant digits with all whole digits kept."""
    if value is None or not math.isfinite(value):
        return MISSING
    if spec:
        return format(value, spec)
    return f"{value:,}" if isinstance(value, int | np.integer) else number_text(value)


def percent(share: float | None) -> str:
    """Whole percents, with a decimal where rounding would claim none or all."""
    if share is None or not (0 < abs(share) < 0.0095 or 0.995 <= share < 1):
        return number(share, ".0%")
    text = number(share, ".1%")
    return {"0.0%": "<0.1%", "-0.0%": "0%", "100.0%": ">99.9%"}.get(text, text)
