"""What a sheet's title, preamble, tab or file name says: whose readings it holds, and of what."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout import vocabulary
from loadflock.meters.reading.layout.time_columns import says_utc
from loadflock.meters.reading.layout.times import TimeColumns, times_of
from loadflock.meters.reading.layout.vocabulary import Meaning, meaning_of, units_in, words
from loadflock.tables.parsing.dates import DATE_SHAPE, PACKED_DATE_SHAPE, DateOrder
from loadflock.tables.table import Sheet, quoted
from loadflock.tables.vocabulary import TOTAL_WORDS, plain

Period = tuple[int, int]
Periods = Callable[[Sequence[Sheet]], dict[Sheet, Period]]

# As in `contracted power: 6 kW`, which is not the unit of the readings.
_AMOUNT = re.compile(r"(?i)(?<![\d.,])(?!0[.,]0*1 ?k)\d[\d.,]* ?(?:[km]?wh?\b|千瓦时?|度)(?![)）])")
_DATE = re.compile(rf"(?<!\d)(?=[\d/._年月-]{{8}})(?:{DATE_SHAPE}|{PACKED_DATE_SHAPE})(?!\d)")
_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-/._年]?(1[0-2]|0?[1-9])(?!\d)|年)")
_ENDING = re.compile(
    r"(?i)\b(?:interval|hour|period)[- ]ending\b|\bend of (?:the |each )?(?:interval|half.hour)"
)
_TOTAL_OR_PRICE = re.compile(r"(?i)\d\W*$|(?:per |/|每)(?:k?wh|度|千瓦)")
_SUFFIXES = re.compile(r"(?: ?\(\d+\))?(?:\.[a-zA-Z]\w{1,6})*$")


class Caption(NamedTuple):
    """What is said of all the readings on a sheet."""

    meaning: Meaning
    text: str = ""  # the title or name that gave their flow or quantity
    block: str = ""  # its number, where blocks under one header cover the same meter and times

    def added_to(self, column: Meaning, is_alone: bool, names_electricity: bool) -> Meaning:
        """What a column means under this caption. `is_alone`: it is the table's only stream."""
        own = replace(self.meaning, quantity=None) if column.quantity == "energy" else self.meaning
        # The kWh above a column of power are its total, not its unit.
        own = replace(own, unit=None) if column.quantity == "power" and not own.is_power else own
        own = replace(own, is_other=False) if names_electricity else own
        keeps_flow = column.flow == "import" and not is_alone
        return column.under(replace(own, flow=None) if keeps_flow else own)


def stem(name: str) -> str:
    """A file's name without folders, endings or the `(1)` of a second download."""
    base = re.split(r"[/\\]", name)[-1]
    return _SUFFIXES.sub("", base, count=1) or base


def own_name(sheet: Sheet) -> str:
    return sheet.tab or stem(sheet.name)


def _whole_name(sheet: Sheet) -> str:
    """Its own name, with the `(1)` that tells two downloads apart."""
    return own_name(sheet) + "".join(re.findall(r" ?\(\d+\)(?=\.\w+$)", sheet.name))


def _said(text: str) -> Meaning:
    """Thousands of files differ only in their numbers, so these are not looked at."""
    return meaning_of(re.sub(r"(?i)\d{2,}(?![\d _-]{0,2}min)", " ", text))


def _titles(sheet: Sheet) -> list[str]:
    """The lines above the header that hold one cell or one value, and then the sheet's name."""
    rows = (re.split("[:：]", ":".join(filter(None, row)).rstrip(":：")) for row in sheet.preamble)
    short = (row for row in rows if len(row) < 4)
    plain_rows = (row for row in short if not words("attribute").occur_in(" ".join(row[:-1])))
    titles = [row[-1].strip() for row in plain_rows]
    return [*titles, re.sub(r"\d{3,}", "0", own_name(sheet))]


def captions_of(sheets: Sequence[Sheet]) -> dict[Sheet, Caption]:
    """Read each sheet's caption. A unit may stand in closing notes, or in the block above."""
    titles = {sheet: _titles(sheet) for sheet in sheets}
    texts = {text for own in titles.values() for text in own}
    names_import = any(_said(text).flow == "import" or _is_rate(text) for text in texts)
    all_name_fuel = all(_names_fuel(own_name(sheet)) for sheet in sheets)
    captions: dict[Sheet, Caption] = {}
    above = Meaning()
    for sheet in sheets:
        meaning = _unit_and_kind(sheet.preamble, sheet.tab or "")
        unit = meaning.unit or _unit_below(sheet) or (above.unit if sheet.follows else None)
        meaning = replace(meaning, unit=unit)
        text, said = _subject(sheet, titles[sheet], names_import and len(sheets) > 1, all_name_fuel)
        captions[sheet] = Caption(above := meaning.under(said), text)
    return captions


@lru_cache(maxsize=256)
def _unit_and_kind(preamble: tuple[tuple[str, ...], ...], tab: str) -> Meaning:
    texts = [_AMOUNT.sub(" ", text) for text in [*(c for row in preamble for c in row if c), tab]]
    # `Contracted power (kW), 6` does not give the unit of the readings either.
    labels = (label for label, value in _stated(preamble).items() if value[0].isdigit())
    ratings = tuple(plain(own) for own in labels if _said(own).is_other and _said(own).is_power)
    units = {u for text in texts if not plain(text).startswith(ratings) for u in units_in(text)}
    title = _said(f"{texts[0]} {tab}")
    return Meaning(
        unit=units.pop() if len(units) == 1 else None,
        implied_unit=title.implied_unit,
        quantity="power" if any(_said(text).quantity == "power" for text in texts) else None,
        is_register=title.is_register,
    )


def _unit_below(sheet: Sheet) -> str | None:
    """The unit in the closing notes, of which totals and remarks on prices say nothing."""
    notes = (n for n in sheet.closing if not (_TOTAL_OR_PRICE.search(n) or _said(n).is_other))
    return _unit_and_kind(tuple((note,) for note in notes), "").unit


def names_money(sheet: Sheet) -> bool:
    """Whether a sheet's title or name speaks of money, and not of energy."""
    text = " ".join(_titles(sheet))
    return words("money").occur_in(text) and not words("use").occur_in(text)


def _names_fuel(text: str) -> bool:
    return words("fuel").occur_in(text) and not words("electricity").occur_in(text)


def _subject(
    sheet: Sheet, titles: list[str], names_import: bool, all_name_fuel: bool
) -> tuple[str, Meaning]:
    """The title or name that says that the readings are of export, a rate or another quantity."""
    if not any(words("electricity").name(text) for text in titles):
        for text in titles:
            is_name = text is titles[-1]
            # `Gas usage report` is about gas, but `British Gas usage` need not be.
            leads = _said(text).flow and words("fuel").name(plain(text).partition(" ")[0])
            is_bare = leads or not words("fuel").removed_from(_said(text).rest)
            is_fuel = _names_fuel(text) and (is_bare or (is_name and not all_name_fuel))
            if is_fuel or (text == sheet.tab and _said(text).is_other):
                return text, Meaning(is_other=True)
    if any(words("import").name(text) for text in titles):
        return "", Meaning()
    for text in titles:
        said = _said(text)
        is_chinese = not text.isascii() and text in (titles[0], titles[-1])
        is_within = words("export_title").occur_in(text) and not re.search("正[向反]", text)
        is_plain = words("export_title").name(text) or (is_chinese and is_within)
        # In English, `export` in a title or name mostly means that the data was exported.
        is_named = said.direction == "export" and not words("import").occur_in(text)
        if is_plain or (names_import and is_named and (text is titles[-1] or not said.rest)):
            return text, Meaning(flow="generation" if said.flow == "generation" else "export")
    if _is_rate(name := own_name(sheet)):
        return name, Meaning(part=_said(name).part, rate=_said(name).rate)
    return "", Meaning()


def _is_rate(name: str) -> bool:
    is_level = words("highest").name(name) or words("lowest").name(name)  # may name a home
    return not is_level and any(words(f"rate_{rate}").name(name) for rate in words("rates").names)


def with_stated_clock(times: TimeColumns, sheet: Sheet) -> TimeColumns:
    """Follow `Time zone: UTC` and `Times are hour ending`, but no line that gives a moment."""
    lines = [" ".join(row) for row in sheet.preamble]
    in_utc = any("UTC" in line and says_utc(line) and not re.search(r"\d", line) for line in lines)
    ends = any(_ENDING.search(line) and not re.search(r"\d[-/.]\d|\d{4}", line) for line in lines)
    times = replace(times, stamps=times.stamps or "end") if ends else times
    return replace(times, named_utc=times.named_utc or in_utc)


@lru_cache(maxsize=256)
def _stated(preamble: tuple[tuple[str, ...], ...]) -> dict[str, str]:
    """Values above the header: after their label, in the next cell, or in the cell below."""
    stated: dict[str, str] = {}
    for row, below in zip(preamble, [*preamble[1:], ()], strict=False):
        for at, cell in enumerate(row):
            text = unicodedata.normalize("NFKC", cell)
            label, _, rest = text.partition(":")
            beside = [*rest.split()[:1], *row[at + 1 : at + 2], *below[at : at + 1]]
            is_list = len(row) > 2 and not re.search(r"\d", "".join(row))
            if value := next((near for near in beside if re.search(r"\d", near)), None):
                stated.setdefault(label, below[at] if is_list else value)
            # One merged cell may hold several, as in `户号:001  倍率:40`.
            stated = dict(re.findall(r"([^\s:,;]+) ?: ?(\d[^\s,;]*)", text)) | stated
    return stated


def stated_id(sheet: Sheet) -> str | None:
    stated = _stated(sheet.preamble)
    labels = words("meter_heading").ranked(stated)
    return stated[labels[0]].removeprefix("=").strip(" \t\"'") if labels else None


def stated_multiplier(sheet: Sheet) -> str | None:
    is_ratio = vocabulary.names_multiplier
    stated = (value for label, value in _stated(sheet.preamble).items() if is_ratio(label))
    return next((value for value in stated if re.fullmatch(r"[1-9]\d*(?:[./]\d+)?", value)), None)


def stated_date(sheet: Sheet, order: DateOrder | None) -> int | None:
    """Midnight of the one day that the title, tab or file name gives."""
    for text in _dated_texts(sheet):
        if len(dates := {date.replace("_", "-") for date in _DATE.findall(text)}) == 1:
            local = int(times_of(pl.Series(list(dates)), sheet.name, order).local[0])
            if local >= 0:
                return local
    return None


def stated_period(sheet: Sheet, *, with_month: bool) -> str | None:
    """The one year, or year and month, that the title, tab or file name gives."""
    for text in _dated_texts(sheet):
        found = [(year, month) for year, month in _MONTH.findall(text) if month or not with_month]
        periods = {
            f"{year}年{int(month)}月" if with_month else f"{year}年" for year, month in found
        }
        if len(periods) == 1:
            return periods.pop()
    return None


def _dated_texts(sheet: Sheet) -> tuple[str, str, str]:
    cells = (" ".join(row) for row in sheet.preamble)
    title = " ".join(row for row in cells if not words("secondary_time").occur_in(row))
    return title, sheet.tab or "", stem(sheet.file)


def meter_ids(
    sheets: Sequence[Sheet], given: str | None, periods: Periods, notes: Notes
) -> dict[Sheet, str]:
    """The id that each sheet states, or else its name. Files that follow on are one meter's."""
    if given:
        return {sheet: given.replace("{file}", _whole_name(sheet)) for sheet in sheets}
    ids: dict[Sheet, str] = {}
    latest: dict[str, str] = {}
    for sheet in sheets:  # a block that names no meter goes on with the one above
        if stated := stated_id(sheet) or latest.get(sheet.name):
            ids[sheet] = latest[sheet.name] = stated
    named = _by_name([sheet for sheet in sheets if sheet not in ids], periods)
    groups = [own for name, own in named.items() if not TOTAL_WORDS.name(name)]
    if len(groups) > 1 and _follow_on(groups, periods):
        notes.add("files_joined", len(groups), (own[0].name for own in groups))
        ids |= {sheet: name for name, own in named.items() for sheet in own}
        return ids | {sheet: stem(groups[0][0].file) for own in groups for sheet in own}
    if all(map(TOTAL_WORDS.name, named)):  # with nothing beside it, `total.csv` is the meter
        named = {f"meter ({name})": own for name, own in named.items()}
    examples = (f"{own[0].name}: {quoted(name)}" for name, own in named.items())
    notes.add("ids_from_names", len(named) if len(named) > 1 else 0, examples)
    return ids | {sheet: name for name, own in named.items() for sheet in own}


def _by_name(sheets: Sequence[Sheet], periods: Periods) -> dict[str, list[Sheet]]:
    """`Import` and `Export` are two sides of one meter, and so are tabs of different forms."""
    tabs = {(sheet.file, sheet.tab, sheet.columns) for sheet in sheets if sheet.tab}
    forms, in_file = Counter(tab[::2] for tab in tabs), Counter(tab[0] for tab in tabs)
    with_many = {file for (file, _), count in forms.items() if count > 1}
    meanings = {sheet: _said(own_name(sheet)) for sheet in sheets}
    has_sides = len({said.direction for said in meanings.values() if said.flow}) > 1
    resolutions = {words("resolution").found_in(own_name(sheet)) for sheet in sheets[:1000]} - {""}
    namesakes: dict[str, dict[str, list[Sheet]]] = defaultdict(lambda: defaultdict(list))
    for sheet, said in meanings.items():
        name = own_name(sheet)
        holder = stem(sheet.file) if sheet.tab else PurePath(sheet.file).parent.name
        if len(resolutions) > 1 and words("resolution").occur_in(name):
            name = words("resolution").removed_from(name) or holder
        elif _is_rate(name) or (said.flow and not (meaning_of(name).rest or said.part)):
            name = holder
        elif said.flow and has_sides:
            name = words(said.flow).removed_from(name)
        elif forms[sheet.file, sheet.columns] == 1 < in_file[sheet.file]:
            name = name if TOTAL_WORDS.name(name) and sheet.file in with_many else holder
        namesakes[name or "meter"][holder].append(sheet)
    named: dict[str, list[Sheet]] = defaultdict(list)
    for name, holders in namesakes.items():
        are_apart = len(holders) > 1 and not _follow_on(list(holders.values()), periods)
        for holder, own in holders.items():
            named[f"{holder}/{name}" if are_apart else name] += own
    return named


def _follow_on(groups: Sequence[list[Sheet]], periods: Periods) -> bool:
    """Whether the groups of sheets cover different times, give or take a small overlap."""

    def are_apart(some: Sequence[list[Sheet]]) -> bool:
        found = periods([sheet for group in some for sheet in group])
        moments = ([moment for sheet in group for moment in found[sheet]] for group in some)
        whole = sorted((min(own), max(own)) for own in moments)
        return not any(overlap(a, b) for a, b in pairwise(whole))

    # A few settle it for a folder of thousands of meters.
    return are_apart(groups[:8]) and are_apart(groups)


def overlap(a: Period, b: Period) -> bool:
    """Whether two periods share half of the shorter one."""
    return 2 * (min(a[1], b[1]) - max(a[0], b[0])) >= min(a[1] - a[0], b[1] - b[0])
