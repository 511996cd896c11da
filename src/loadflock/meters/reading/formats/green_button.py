"""Green Button: an Atom feed of NAESB's Energy Services Provider Interface (ESPI)."""

import calendar
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.causes import cause_of
from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout.captions import stem
from loadflock.meters.reading.layout.times import times_of
from loadflock.meters.reading.layout.vocabulary import Flow
from loadflock.meters.reading.records import (
    DAY,
    EARLIEST,
    LATEST,
    MOST_PERIOD_DAYS,
    Batch,
    Channel,
    Input,
    Mark,
    as_records,
    period_seconds,
    series_frame,
)
from loadflock.tables.files import File
from loadflock.tables.table import quoted

FAMILY = "Green Button"

_UNITS = {"72": "Wh", "38": "W"}
# Forward, net and reverse. Zero is "not applicable".
_FLOWS: dict[str, Flow] = {"0": "import", "1": "import", "4": "net", "19": "export"}
# What a ReadingType may say of plain readings: electricity; none, average or normal, where a
# maximum is 8; and demand, energy or power.
_PLAIN = {
    "commodity": ("0", "1", "2"),
    "dataQualifier": ("0", "2", "12"),
    "kind": ("0", "8", "12", "37"),
}
# Bulk quantity, cumulative and summation, as against the usual "delta data".
_REGISTERS = ("1", "2", "3", "9")
# Readings that differ in these, or in a single phase, are parts that add up.
_PARTS = ("tou", "cpp", "consumptionTier")
_SINGLE_PHASES = ("32", "33", "64", "65", "128", "129")
# Edited by hand, estimated from a reference day, interpolated, derived, projected.
_ESTIMATES = ("7", "8", "9", "11", "12")
_NO_RULE = 0xFFFFFFFF

_say = phrases_of("reading")


def is_green_button(file: File) -> bool:
    start = file.start(1 << 16).replace(b"\0", b"")
    return any(mark in start for mark in (b"naesb.org/espi", b"IntervalBlock", b"UsagePoint"))


def plan_green_button(file: File, number: int) -> tuple[Input, list["GreenButtonPart"]]:
    with file.path.open("rb") as opened:
        blocks = iter(lambda: opened.read(1 << 22), b"")
        has_zone = any(b"tzOffset" in block.replace(b"\0", b"") for block in blocks)
    clock = "utc_with_rules" if has_zone else "utc"
    columns = {"id": "UsagePoint", "values": "IntervalReading"}
    described = Input(FAMILY, (file.name,), "Green Button XML", "feed", columns, clock)
    return described, [GreenButtonPart(file, number)]


class _Reading(NamedTuple):
    """A reading as written. With no period, it is the `position`th in a block from `start`."""

    start: str
    position: int
    seconds: str
    value: str
    is_estimated: bool


@dataclass(eq=False)
class _Entry:
    kind: str = ""
    own_link: str = ""
    up_link: str = ""
    updated: str = ""
    related: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    readings: list[_Reading] = field(default_factory=list)


class _Linked(NamedTuple):
    point: _Entry
    kind: _Entry
    zone: _Entry


@dataclass(frozen=True)
class GreenButtonPart:
    file: File
    number: int  # its place among the files given

    @property
    def size(self) -> int:
        return self.file.size

    def read(self, notes: Notes) -> list[Batch]:
        groups = _linked(list(_entries(self.file))).items()
        return [batch for links, own in groups for batch in self._batches(links, own, notes)]

    def _batches(self, links: _Linked, blocks: list[_Entry], notes: Notes) -> Iterator[Batch]:
        point, kind, zone = links
        if not kind.facts:
            raise InputError(_say("no_reading_type", name=self.file.name))
        if point.facts.get("kind", "0") != "0" or not (channel := _channel(kind.facts)):
            notes.add("other_channels", 1, [f"{self.file.name}: {quoted(kind.own_link[-50:])}"])
            return
        start, seconds, values, estimated, owner = _numbers(blocks, kind, self.file.name, notes)
        with _blaming(self.file):
            values *= 10.0 ** int(kind.facts.get("powerOfTenMultiplier", "0"))
        updated = times_of(pl.Series([block.updated for block in blocks]), self.file.name, "dmy")
        revisions = updated.local.clip(0) - 60 * updated.offset_minutes.astype(np.int64)
        ids = [_id(point) or stem(self.file.name)] * len(blocks)
        series = series_frame(ids, revision=revisions, source=self.number)
        # Days of 23 and 25 hours are days too.
        seconds = np.where(np.abs(seconds - DAY) <= 3600, DAY, seconds)
        days = np.where(seconds > DAY, np.rint(seconds / DAY).clip(2, MOST_PERIOD_DAYS), 0)
        seconds = np.where(seconds > DAY, period_seconds(days), seconds)
        for length in np.unique(seconds).tolist():
            at = seconds == length
            marks = estimated[at] * Mark.ESTIMATED.value | Mark.ZONED.value
            with _blaming(self.file):  # for time rules that name no day
                offsets = _offsets(zone, start[at]) // 60
            records = as_records(values[at], start[at], offsets, marks, days[at])
            yield Batch([channel._replace(seconds=length)], series, owner[at], records, None, True)


def _channel(facts: dict[str, str]) -> Channel | None:
    """How to take the readings of a ReadingType; None if they are not active energy or its mean."""
    unit, flow = _UNITS.get(facts.get("uom", "")), _FLOWS.get(facts.get("flowDirection", "1"))
    is_register = facts.get("accumulationBehaviour") in _REGISTERS
    is_plain = all(facts.get(name, "0") in codes for name, codes in _PLAIN.items())
    if not (unit and flow and is_plain) or (is_register and unit == "W"):
        return None
    rate = " ".join(f"{name} {facts[name]}" for name in _PARTS if facts.get(name, "0") != "0")
    phase = f" phase {facts['phase']}" if facts.get("phase") in _SINGLE_PHASES else ""
    part = (rate + phase).strip()
    return Channel(FAMILY, flow, unit, part, rate, is_register, "fixed", zoned=True)


def _id(point: _Entry) -> str:
    """Some utilities number each customer's usage points from 1."""
    owner, _, number = point.own_link.rpartition("/UsagePoint/")
    if len(number) <= 3 and re.search(r"(?:Customer|Subscription|User|Account)/[^/]+$", owner):
        return f"{owner.rpartition('/')[2]}/{number}"
    return number.rpartition("/")[2]


def _numbers(blocks: list[_Entry], kind: _Entry, name: str, notes: Notes) -> list[np.ndarray]:
    """The start, length, value, estimated mark and block of each reading that makes sense."""
    rows = []
    for number, block in enumerate(blocks):
        for start, position, length, value, is_estimated in block.readings:
            try:
                seconds = float(length or kind.facts.get("intervalLength", ""))
                row = float(start) + position * seconds, seconds, float(value or "nan")
                if not (EARLIEST <= row[0] < LATEST and 1 <= seconds < LATEST) or np.isinf(row[2]):
                    raise ValueError
                rows.append((*row, is_estimated, number))
            except ValueError:
                notes.add("bad_numbers", 1, [f"{name}: {quoted(start)}, {quoted(value)}"])
    columns = np.array(rows).reshape(-1, 5).T
    return [column if n == 2 else column.astype(np.int64) for n, column in enumerate(columns)]


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    """Take a failure for the file's. Only the decoding of its text may go inside this block."""
    try:
        yield
    except DefusedXmlException:
        raise InputError(_say("xml_entities", name=file.name)) from None
    except ParseError as error:
        raise InputError(_say("xml_damaged", name=file.name, cause=cause_of(error))) from None
    except (ValueError, OverflowError, LookupError) as error:
        raise InputError(_say("not_green_button", name=file.name, cause=cause_of(error))) from None


def _elements(file: File, opened: BinaryIO) -> Iterator[Element]:
    events = iterparse(opened, forbid_dtd=False)
    with _blaming(file):
        for _, element in events:
            yield element


def _entries(file: File) -> Iterator[_Entry]:
    entry, block_start, position = _Entry(), "", 0
    with file.path.open("rb") as opened:
        for element in _elements(file, opened):
            tag = _tag(element)
            if tag == "IntervalReading":
                facts = _facts(element)
                qualities = {part.text for part in element.iter() if _tag(part) == "quality"}
                is_estimated = not qualities.isdisjoint(_ESTIMATES)
                start = (facts["start"], 0) if "start" in facts else (block_start, position)
                length, value = facts.get("duration", ""), facts.get("value", "")
                entry.readings.append(_Reading(*start, length, value, is_estimated))
                position += 1
                element.clear()
            elif tag == "interval":
                block_start, position = _facts(element).get("start", ""), 0
            elif tag == "link":
                _add_link(entry, element.get("rel"), element.get("href", "").rstrip("/"))
            elif tag == "updated":
                entry.updated = element.text or ""
            elif tag in ("UsagePoint", "MeterReading", "ReadingType", "LocalTimeParameters"):
                entry.kind, entry.facts = tag, _facts(element)
            elif tag == "entry":
                yield entry
                entry = _Entry()
                element.clear()
    yield entry


def _add_link(entry: _Entry, relation: str | None, link: str) -> None:
    entry.related += [link] if relation in ("self", "related") else []
    entry.own_link = link if relation == "self" else entry.own_link
    entry.up_link = link if relation == "up" else entry.up_link


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _facts(element: Element) -> dict[str, str]:
    """The text of each descendant; of namesakes, the first."""
    texts = [(_tag(part), (part.text or "").strip()) for part in element.iter()]
    return {tag: text for tag, text in reversed(texts) if text}


def _linked(entries: list[_Entry]) -> dict[_Linked, list[_Entry]]:
    """The blocks of readings, by their usage point, type and time rules.

    Links lead from one to the other. Where a utility gets them wrong, the order in the file does.
    """
    by_link = {(e.kind, link): e for e in entries if e.kind for link in e.related}
    own = {(entry.kind, entry.own_link): entry for entry in entries if entry.own_link}
    latest, none = {entry.kind: entry for entry in reversed(entries)}, _Entry()

    def above(entry: _Entry, kind: str) -> _Entry:
        links = [entry.up_link, *(entry.own_link.rsplit("/", depth)[0] for depth in range(1, 5))]
        found = (by_link.get((kind, link)) for link in links if link)
        return next(filter(None, found), latest.get(kind, none))

    def related(entry: _Entry, kind: str) -> _Entry:
        found = (own.get((kind, link)) for link in entry.related)
        return next(filter(None, found), latest.get(kind, none))

    groups: dict[_Linked, list[_Entry]] = {}
    for entry in entries:
        latest[entry.kind] = entry
        if entry.readings:
            meter_reading = above(entry, "MeterReading")
            point, kind = above(meter_reading, "UsagePoint"), related(meter_reading, "ReadingType")
            links = _Linked(point, kind, related(point, "LocalTimeParameters"))
            groups.setdefault(links, []).append(entry)
    return groups


def _offsets(zone: _Entry, utc: NDArray[np.int64]) -> NDArray[np.int64]:
    """Seconds ahead of UTC. Summer time starts by the standard clock and ends by its own."""
    standard, extra = (int(zone.facts.get(name, "0")) for name in ("tzOffset", "dstOffset"))
    rules = [int(zone.facts.get(name, "0"), 16) for name in ("dstStartRule", "dstEndRule")]
    if max(abs(standard), abs(extra)) > DAY:
        raise ValueError(f"tzOffset {standard}, dstOffset {extra}")
    offsets = np.full(len(utc), standard)
    if not extra or not all(rules) or _NO_RULE in rules:
        return offsets
    years = (utc + standard).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    for year in np.unique(years).tolist():
        start, end = _moment(rules[0], year) - standard, _moment(rules[1], year) - standard - extra
        is_summer = (utc >= start) & (utc < end) if start < end else (utc >= start) | (utc < end)
        offsets[(years == year) & is_summer] += extra
    return offsets


def _moment(rule: int, year: int) -> int:
    """Decode a DstRuleType, whose bits hold seconds, hour, weekday, day, operator and month."""
    seconds, hour, weekday = rule & 0xFFF, rule >> 12 & 31, rule >> 17 & 7
    day, operator, month = rule >> 20 & 31, rule >> 25 & 7, rule >> 28
    if operator:
        dates = calendar.Calendar().itermonthdays2(year, month)
        days = [date for date, of_week in dates if date and of_week + 1 == weekday]
        # 1: on or after the day. 2 to 6: the first to fifth in the month. 7: the last.
        later = next((d for d in days if d >= day), days[-1])
        day = later if operator == 1 else days[min(operator - 2, len(days) - 1)]
    return calendar.timegm((year, month, day, hour, 0, seconds))
