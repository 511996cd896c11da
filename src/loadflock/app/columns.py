"""The headings and cells of a list, as a reader sees them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from math import floor, log10
from typing import Any

import polars as pl

from loadflock.language import Phrase, Text, Verbatim, has_phrase, phrases_of
from loadflock.language.headings import Headings
from loadflock.language.numbers import number
from loadflock.meters.features.catalogue import CATALOGUE
from loadflock.meters.traits.api import TRAITS
from loadflock.report.page import KeyFigure, KeyFigures

phrase = phrases_of("app")

# Where the workbooks' headings are kept, for the commands and files that are named otherwise.
_TOPICS = dict.fromkeys(("segment", "assign", "cluster"), "segment_report")
_SHEETS = {"plans": "section_plans", "effects": "effects", "accuracy": "accuracy"}
_OWN = ("used_kwh", "days")  # of the store's table of homes
_AT_PEAK = {"peak_kw": phrase("at_peak_kw"), "share": phrase("at_peak_share")}
_SHARE = re.compile(r"(^|_)(share|loading|chance|coverage|error)($|_)|^(likely|membership)_")
_MONEY = re.compile(r"bill_\w+|change|change_per_month\w*|monthly_bill|\w+_saves_per_month")
_MOMENT = re.compile(r"[\d-]{10} \d\d:\d\d:00")
_UNITS = {"kw": "kW", "kwh": "kWh", "kva": "kVA", "c": "°C", "percent": "%"}
_PLAINER = {"size": "homes", "coming_chance": "chance of overload soon", "segment_name": "segment"}
_PLAINER |= {"segment": "segment no.", "system_peak_share": "share of the peak"}
_CODES = {"status": ("status", "areas"), "trait": ("traits",)}


class Columns:
    """Words for one of a command's tables. The user's own columns keep their names."""

    def __init__(self, command: str, stem: str) -> None:
        self._labels: dict[str, Text] = {}
        if command in _TOPICS:
            self._labels |= {name: Phrase(f"features.{name}") for name in CATALOGUE}
        if not stem or stem == "area_homes":
            self._labels |= {name: phrase(f"column_{name}") for name in _OWN}
        self._labels |= _AT_PEAK if stem == "area_homes" else {}
        topic, sheet = _TOPICS.get(command, command), _SHEETS.get(stem, f"sheet_{stem}")
        homes = Headings("segment_report")
        likely = {f"likely_{own}": homes.of(f"likely_{own}") for own in TRAITS}
        self._labels |= {name: Verbatim(_in_words(name), own) for name, own in likely.items()}
        self.chinese = Headings(topic, sheet, self._labels)
        self._is_ours = cache(lambda column: self.chinese.of(column) is not None)

    def is_share(self, column: str) -> bool:
        """Tell whether a column is shown, and filtered, in percent."""
        return self._is_ours(column) and bool(_SHARE.search(column))

    def heading(self, column: str) -> Text:
        if column in self._labels:
            return self._labels[column]
        chinese = self.chinese.of(column)
        return Verbatim(_in_words(column), chinese) if chinese else column

    def spec(self, cells: pl.Series) -> str:
        """Return one format for a column of numbers: three digits for its larger ones."""
        if not self._is_ours(cells.name):
            return ".10g"  # it may be a year
        if self.is_share(cells.name):
            return "z.0%" if (cells < 0).any() else ".0%"
        if _MONEY.fullmatch(cells.name):
            return "z,.2f"
        if cells.dtype.is_integer() or (cells == cells.round()).all():
            return ",.0f"
        large = cells.filter((cells != 0) & cells.is_finite()).abs().quantile(0.9) or 1
        return f"z,.{min(max(2 - floor(log10(large)), 0), 5)}f"

    def shown(self, column: str, value: object, spec: str = "") -> Text:
        if isinstance(value, int | float):
            return number(value, spec or self.spec(pl.Series(column, [value])))
        if isinstance(value, str) and _MOMENT.fullmatch(value):
            return value.removesuffix(":00")
        if value in ("true", "false"):
            return phrase(f"choice_{value}")
        keys = (f"{topic}.{value}" for topic in _CODES.get(column, ()))
        if key := next(filter(has_phrase, keys), None):
            return Phrase(key)
        text = "" if value is None else str(value)
        word = text and self.chinese.word(column, text)
        return text if word == text else Verbatim(text, word)

    def key_figures(self, row: Mapping[str, Any], names: Iterable[str]) -> KeyFigures:
        """Show those of a row's cells that are known."""
        known = (name for name in names if row.get(name) is not None)
        return KeyFigures(
            [KeyFigure(self.shown(own, row[own]), self.heading(own)) for own in known]
        )


@cache
def columns_of(command: str, file: str = "") -> Columns:
    """Return the words for one of a command's CSV files, or for a list made of its results."""
    return Columns(command, file.removesuffix(".csv"))


def _in_words(column: str) -> str:
    """Turn peak_kw into "Peak (kW)"."""
    *words, last = _PLAINER.get(column, column).split("_")
    unit = f" ({_UNITS[last]})" if words and last in _UNITS else ""
    text = " ".join(_UNITS.get(word, word) for word in (words if unit else [*words, last]))
    return (text if text in _UNITS.values() else text[:1].upper() + text[1:]) + unit
