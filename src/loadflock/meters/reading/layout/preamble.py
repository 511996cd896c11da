"""What a sheet's title, preamble, tab or file name says about its readings."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from loadflock.meters.reading.layout.time_columns import says_utc, times_of
from loadflock.meters.reading.layout.vocabulary import (
    UNITS,
    Direction,
    meaning_of,
    names_multiplier,
    units_in,
    words,
)
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.parsing.dates import DateOrder
from loadflock.tables.sheet import Sheet
from loadflock.tables.vocabulary import plain

# As in `contracted power: 6 kW`, which is not the unit of the readings.
_AMOUNT = re.compile(r"\d ?(?:[km]?wh?\b|千瓦时?|度)", re.IGNORECASE)
_DATE = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d(?:[-/._年]\d\d?[-/._月]\d\d?|[01]\d[0-3]\d)"
    r"|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d)(?!\d)"
)
_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-/._年]?(1[0-2]|0?[1-9])(?!\d)|年)")
_ENDING = re.compile(
    r"(?i)\b(?:interval|hour|period)[- ]ending\b|\bend of (?:the |each )?(?:interval|half.hour)"
)
_SUFFIXES = re.compile(r"(?: ?\(\d+\))?(?:\.[a-zA-Z]\w{1,6})*$")


@dataclass(frozen=True)
class Context:
    unit: str | None = None
    implied_unit: str | None = None
    direction: Direction = "import"
    names_power: bool = False
    is_register: bool = False
    multiplier: str = "1"  # as written


def stem(name: str) -> str:
    """A file's name without folders, endings or the `(1)` of a second download."""
    base = PurePath(name.partition(', sheet "')[0]).name
    return _SUFFIXES.sub("", base, count=1) or base


def own_name(sheet: Sheet) -> str:
    return sheet.tab or stem(sheet.name)


def context_of(sheet: Sheet, another_is_named_import: bool) -> Context:
    cells = [cell for row in sheet.preamble for cell in row if cell]
    texts = [_AMOUNT.sub(" ", text) for text in [*cells, sheet.tab or ""]]
    ratings = [plain(label) for label, value in _stated(sheet).items() if _is_rating(label, value)]
    units = {
        u for text in texts if not plain(text).startswith(tuple(ratings)) for u in units_in(text)
    }
    title = meaning_of(" ".join([*texts[:1], texts[-1]]))
    is_export = _says_export(cells, own_name(sheet), another_is_named_import)
    return Context(
        unit=units.pop() if len(units) == 1 else None,
        implied_unit=title.implied_unit,
        names_power=any(meaning_of(text).quantity == "power" for text in texts),
        direction="export" if is_export else "import",
        is_register=title.is_register,
        multiplier=next(
            (
                value
                for label, value in _stated(sheet).items()
                if names_multiplier(label) and re.fullmatch(r"[1-9]\d*(?:[./]\d+)?", value)
            ),
            "1",
        ),
    )


def _is_rating(label: str, value: str) -> bool:
    """As in `Contracted power (kW), 6`, which is not the unit of the readings either."""
    is_power = any(UNITS[unit].is_power for unit in units_in(label))
    return is_power and value[0].isdigit() and meaning_of(label).is_other


def _says_export(cells: list[str], name: str, another_is_named_import: bool) -> bool:
    """In English, `export` in a title or name mostly means that the data was exported."""
    if (
        another_is_named_import
        and meaning_of(name).flow == "export"
        and not words("import").occur_in(name)
    ):
        return True
    if any(words("import").name(cell) for cell in cells):
        return False
    chinese = " ".join(text for text in [*cells[:1], name] if not text.isascii())
    if words("export_title").occur_in(chinese) and not re.search("正向|正反", chinese):
        return True
    return any(words("export_title").name(cell) for cell in cells)


def states_utc(sheet: Sheet) -> bool:
    """As in `Time zone: UTC` or `All times are in UTC`, but not `Exported at 09:00 UTC`."""
    lines = (" ".join(row) for row in sheet.preamble)
    return any("UTC" in line and says_utc(line) and not re.search(r"\d", line) for line in lines)


def states_end_stamps(sheet: Sheet) -> bool:
    """As in `All times are hour ending`, but not `Period ending 2024-07-31`."""
    lines = (" ".join(row) for row in sheet.preamble)
    return any(_ENDING.search(line) and not re.search(r"\d[-/.]\d|\d{4}", line) for line in lines)


def stated_id(sheet: Sheet) -> str | None:
    stated = _stated(sheet)
    labels = words("id").ranked(stated) or words("device").ranked(stated)
    return tidy(pl.Series([stated[labels[0]]])).item() if labels else None


def _stated(sheet: Sheet) -> dict[str, str]:
    """Values above the header: after their label, in the next cell, or in the cell below."""
    stated: dict[str, str] = {}
    for row, below in zip(sheet.preamble, [*sheet.preamble[1:], ()], strict=False):
        for at, cell in enumerate(row):
            text = unicodedata.normalize("NFKC", cell)
            label, _, rest = text.partition(":")
            beside = [*rest.split()[:1], *row[at + 1 : at + 2], *below[at : at + 1]]
            if value := next((near for near in beside if re.search(r"\d", near)), None):
                stated.setdefault(label, value)
            # One merged cell may hold several, as in `户号:001  倍率:40`.
            stated = dict(re.findall(r"([^\s:,;]+) ?: ?(\d[^\s,;]*)", text)) | stated
    return stated


def stated_date(sheet: Sheet, order: DateOrder | None) -> int | None:
    """Midnight of the one day that the title, tab or file name gives."""
    for text in _captions(sheet):
        if len(dates := {date.replace("_", "-") for date in _DATE.findall(text)}) == 1:
            local = int(times_of(pl.Series(list(dates)), sheet.name, order).local[0])
            if local >= 0:
                return local
    return None


def stated_period(sheet: Sheet, *, with_month: bool) -> str | None:
    """The one year, or year and month, that the title, tab or file name gives."""
    for text in _captions(sheet):
        periods = {
            f"{year}年{int(month)}月" if with_month else f"{year}年"
            for year, month in _MONTH.findall(text)
            if month or not with_month
        }
        if len(periods) == 1:
            return periods.pop()
    return None


def _captions(sheet: Sheet) -> tuple[str, str, str]:
    cells = (" ".join(row) for row in sheet.preamble)
    title = " ".join(row for row in cells if not words("secondary_time").occur_in(row))
    return title, sheet.tab or "", stem(sheet.name)
