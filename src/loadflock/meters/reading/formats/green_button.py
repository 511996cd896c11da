"""Green Button: an Atom feed of NAESB's Energy Services Provider Interface (ESPI)."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.preamble import stem
from loadflock.meters.reading.layout.vocabulary import Direction
from loadflock.meters.reading.records import (
    DAY,
    EARLIEST,
    LATEST,
    Batch,
    Channel,
    Input,
    Mark,
    as_records,
    series_frame,
)
from loadflock.tables.files import File
from loadflock.tables.table import quoted

FAMILY = "Green Button"

_UNITS = {"72": "Wh", "38": "W"}
# Forward, net (in which export is negative) and reverse. Zero is "not applicable".
_DIRECTIONS: dict[str, Direction] = {"0": "import", "1": "import", "4": "import", "19": "export"}
_ELECTRICITY = ("0", "1", "2")
# Edited by hand, estimated from a reference day, interpolated, derived, projected.
_ESTIMATES = ("7", "8", "9", "11", "12")
# Bulk quantity and cumulative, as against the usual "delta data".
_REGISTERS = ("1", "3")
_NO_RULE = 0xFFFFFFFF


def is_green_button(file: File) -> bool:
    start = file.start(1 << 16).replace(b"\0", b"")
    return any(mark in start for mark in (b"naesb.org/espi", b"IntervalBlock", b"UsagePoint"))


def plan_green_button(file: File) -> tuple[Input, list["GreenButtonPart"]]:
    with file.path.open("rb") as opened:
        blocks = iter(lambda: opened.read(1 << 22), b"")
        has_zone = any(b"tzOffset" in block.replace(b"\0", b"") for block in blocks)
    clock = "utc_with_rules" if has_zone else "utc"
    columns = {"id": "UsagePoint", "values": "IntervalReading"}
    described = Input(
        FAMILY,
        (file.name,),
        "Green Button XML",
        "feed",
        columns,
        clock,
        not has_zone,
    )
    return described, [GreenButtonPart(file)]


# Start, duration, value and whether it is estimated, as written.
_Reading = tuple[str, str, str, bool]


@dataclass
class _Entry:
    kind: str = ""
    own_link: str = ""
    related: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    readings: list[_Reading] = field(default_factory=list)


class _Linked(NamedTuple):
    point: _Entry
    kind: _Entry
    zone: _Entry
    readings: list[_Reading]


@dataclass(frozen=True)
class GreenButtonPart:
    file: File

    @property
    def size(self) -> int:
        return self.file.path.stat().st_size

    def read(self, notes: Notes) -> list[Batch]:
        try:
            groups = _without_net(_linked(list(_entries(self.file))))
            return [batch for found in groups for batch in self._batches(*found, notes)]
        except DefusedXmlException:
            raise InputError(
                f"{self.file.name} declares XML entities, which are not read."
            ) from None
        except ParseError as error:
            raise InputError(f"{self.file.name} is damaged or truncated: {error}.") from None
        except InputError:
            raise
        except (ValueError, OverflowError, LookupError) as error:
            raise InputError(f"{self.file.name} is not valid Green Button data: {error}.") from None

    def _batches(
        self,
        point: _Entry,
        kind: _Entry,
        zone: _Entry,
        readings: list[_Reading],
        notes: Notes,
    ) -> Iterator[Batch]:
        unit = _UNITS.get(kind.facts.get("uom", ""))
        direction = _DIRECTIONS.get(kind.facts.get("flowDirection", "1"))
        is_electric = (
            kind.facts.get("commodity", "1") in _ELECTRICITY and point.facts.get("kind", "0") == "0"
        )
        if not kind.facts:
            raise InputError(
                f"{self.file.name} has readings whose ReadingType, and so unit, is missing."
            )
        if not (unit and direction and is_electric):
            notes.add("other_channels", 1, [f"{self.file.name}: {quoted(kind.own_link[-50:])}"])
            return
        start, seconds, values, estimated = _numbers(readings, kind, self.file.name, notes)
        values *= 10.0 ** int(kind.facts.get("powerOfTenMultiplier", "0"))
        series = series_frame([_id(point) or stem(self.file.name)], 0)
        is_register = kind.facts.get("accumulationBehaviour") in _REGISTERS
        # Days of 23 and 25 hours are days too. Billing periods only repeat the intervals.
        seconds = np.where(np.abs(seconds - DAY) <= 3600, DAY, seconds)
        notes.add("long_periods", (seconds > DAY).sum(), [self.file.name])
        for length in np.unique(seconds[seconds <= DAY]).tolist():
            at = seconds == length
            marks = estimated[at] * Mark.ESTIMATED.value | Mark.ZONED.value
            records = as_records(values[at], start[at], _offsets(zone, start[at]) // 60, marks)
            channel = Channel(FAMILY, direction, unit, "", is_register, "fixed", length, True)
            yield Batch([channel], series, np.zeros(len(records), np.intp), records)


def _id(point: _Entry) -> str:
    """Some utilities number each customer's usage points from 1."""
    owner, _, number = point.own_link.rpartition("/UsagePoint/")
    if len(number) <= 3 and re.search(r"(?:Customer|Subscription)/[^/]+$", owner):
        return f"{owner.rpartition('/')[2]}/{number}"
    return number.rpartition("/")[2]


def _without_net(groups: list[_Linked]) -> list[_Linked]:
    """Where both directions are given, their difference adds nothing."""
    flows = {(id(group.point), group.kind.facts.get("flowDirection")) for group in groups}
    return [
        group
        for group in groups
        if group.kind.facts.get("flowDirection") != "4" or (id(group.point), "1") not in flows
    ]


def _numbers(
    readings: list[_Reading], kind: _Entry, name: str, notes: Notes
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64], NDArray[np.bool_]]:
    usual = kind.facts.get("intervalLength", "")
    rows = []
    for start, seconds, value, estimated in readings:
        try:
            row = float(start), float(seconds or usual), float(value or "nan"), estimated
            if not (EARLIEST <= row[0] < LATEST and 1 <= row[1] < LATEST) or np.isinf(row[2]):
                raise ValueError
            rows.append(row)
        except ValueError:
            notes.add("bad_numbers", 1, [f"{name}: the reading {quoted(value)} at {quoted(start)}"])
    columns = np.array(rows).reshape(-1, 4).T
    return columns[0].astype(np.int64), columns[1].astype(np.int64), columns[2], columns[3] > 0


def _entries(file: File) -> Iterator[_Entry]:
    entry = _Entry()
    with file.path.open("rb") as opened:
        for _, element in iterparse(opened, forbid_dtd=False):
            tag = _tag(element)
            if tag == "IntervalReading":
                facts = _facts(element)
                estimated = any(
                    e.text in _ESTIMATES for e in element.iter() if _tag(e) == "quality"
                )
                entry.readings.append(
                    (
                        facts.get("start", ""),
                        facts.get("duration", ""),
                        facts.get("value", ""),
                        estimated,
                    )
                )
                element.clear()
            elif tag == "link" and element.get("rel") in ("self", "related"):
                link = element.get("href", "").rstrip("/")
                entry.related.append(link)
                entry.own_link = link if element.get("rel") == "self" else entry.own_link
            elif tag in ("UsagePoint", "MeterReading", "ReadingType", "LocalTimeParameters"):
                entry.kind, entry.facts = tag, _facts(element)
            elif tag == "entry":
                yield entry
                entry = _Entry()
                element.clear()
    yield entry


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _facts(element: Element) -> dict[str, str]:
    """The text of each descendant; of namesakes, the first."""
    return {
        _tag(e): e.text.strip() for e in reversed(list(element.iter())) if e.text and e.text.strip()
    }


def _linked(entries: list[_Entry]) -> list[_Linked]:
    """The readings of each MeterReading, with their usage point, type and time rules.

    Links lead from one to the other. Where a utility gets them wrong, the order in the file does.
    """
    by_link = {
        (entry.kind, link): entry for entry in entries if entry.kind for link in entry.related
    }
    own = {(entry.kind, entry.own_link): entry for entry in entries if entry.own_link}
    latest = {entry.kind: entry for entry in reversed(entries)}

    def above(entry: _Entry, kind: str) -> _Entry:
        links = [entry.own_link.rsplit("/", depth)[0] for depth in range(1, 5)]
        found = (by_link.get((kind, link)) for link in links if link)
        return next(filter(None, found), latest.get(kind, _Entry()))

    def related(entry: _Entry, kind: str) -> _Entry:
        return next(
            filter(None, (own.get((kind, link)) for link in entry.related)),
            latest.get(kind, _Entry()),
        )

    groups: dict[tuple[int, int], _Linked] = {}
    for entry in entries:
        latest[entry.kind] = entry
        if entry.readings:
            meter_reading = above(entry, "MeterReading")
            point, kind = above(meter_reading, "UsagePoint"), related(meter_reading, "ReadingType")
            empty = _Linked(point, kind, related(point, "LocalTimeParameters"), [])
            groups.setdefault((id(point), id(kind)), empty).readings.extend(entry.readings)
    return list(groups.values())


def _offsets(zone: _Entry, utc: NDArray[np.int64]) -> NDArray[np.int64]:
    """Seconds ahead of UTC. Summer time starts by the standard clock and ends by its own."""
    standard, extra = (int(zone.facts.get(name, "0")) for name in ("tzOffset", "dstOffset"))
    rules = [int(zone.facts.get(name, "0"), 16) for name in ("dstStartRule", "dstEndRule")]
    if max(abs(standard), abs(extra)) > DAY:
        raise ValueError("its offset from UTC is over a day")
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
        days = [
            d for d, w in calendar.Calendar().itermonthdays2(year, month) if d and w + 1 == weekday
        ]
        # 1: on or after the day. 2 to 6: the first to fifth in the month. 7: the last.
        day = (
            next((d for d in days if d >= day), days[-1])
            if operator == 1
            else days[min(operator - 2, len(days) - 1)]
        )
    return calendar.timegm((year, month, day, hour, 0, seconds))
