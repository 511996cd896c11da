"""The reading plan for sheets: a layout for each header, and a role for each of its streams."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout import captions, roles, rows
from loadflock.meters.reading.layout.arithmetic import Axis, Stream
from loadflock.meters.reading.layout.columns import find_layout
from loadflock.meters.reading.layout.headings import PART_OF_A_DATE
from loadflock.meters.reading.layout.periods import month_headings
from loadflock.meters.reading.layout.rows import Source, StreamKey, TablePart, TablePlan
from loadflock.meters.reading.layout.times import times_of
from loadflock.meters.reading.layout.vocabulary import UNCLEAR, meaning_of, opposites
from loadflock.meters.reading.options import FLOWS, ReadOptions
from loadflock.meters.reading.records import DAY, Input, Mark, NotMeterData
from loadflock.tables.formats.csv import split_blocks
from loadflock.tables.parsing.dates import DATE_SHAPE, AmbiguousDates, DateOrder
from loadflock.tables.table import Sheet, Table, quoted
from loadflock.tables.vocabulary import plain

# An ordinary Wednesday, for curves that have no date.
UNDATED = int(np.datetime64("2000-03-15", "s").astype(np.int64))

_SHEETS_SAMPLED, _MOST_SAMPLED, _METERS_SAMPLED = 6, 60, 8
_SHEETS_AT_ONCE = 512

_say = phrases_of("reading")


def fingerprint(columns: Sequence[str]) -> str:
    """A short name for a header, which stays when the dates or meter numbers in it change."""
    labels = {n: label for label, own in month_headings(columns, 1).items() for n in own}
    columns = [f"0 {labels[name]}" if name in labels else name for name in columns]
    names = (plain(re.sub(rf"{DATE_SHAPE}|\d{{5,}}|(\d+月)?\d+日", "0", name)) for name in columns)
    return hashlib.blake2b("|".join(dict.fromkeys(names)).encode(), digest_size=4).hexdigest()


def spread(sheets: Sequence[Sheet]) -> list[Sheet]:
    """A few of the sheets, from first to last."""
    places = np.linspace(0, len(sheets) - 1, _SHEETS_SAMPLED, dtype=int)
    return [sheets[n] for n in np.unique(places)]


class SheetGroup:
    """Tables with the same header. Raises `NotMeterData` if they hold something else."""

    def __init__(
        self, sources: dict[Sheet, Source], sample: Table, heights: list[int], options: ReadOptions
    ) -> None:
        self.sources, self.sheets = sources, list(sources)
        self.sample, self.options = sample, options
        layout = find_layout(sample, np.repeat(np.arange(len(heights)), heights), options)
        layout = replace(layout, times=captions.with_stated_clock(layout.times, self.sheets[0]))
        # A revision for each row would cost more than the readings, so a large table does without.
        if layout.revision and sum(sheet.size for sheet in sources) > 64_000_000:
            is_per_row = 8 * sample.frame[layout.revision].n_unique() > len(sample)
            layout = replace(layout, revision=None) if is_per_row else layout
        self.layout, self.times = layout, layout.times.glance(sample)
        columns, header = tuple(sample.columns), self.sheets[0].columns
        self.plan = TablePlan(fingerprint(columns), header, columns, layout, options)
        if layout.is_periodic and not captions.names_money(self.sheets[0]):
            self.plan = replace(self.plan, assumed_unit="kWh")  # no bill is of kW
        self.needs_ids = layout.id is None and not layout.values[0].meters
        self.streams: list[Stream] = []

    def _part(self, sheets: Sequence[Sheet], order: DateOrder | None = None) -> TablePart:
        """The samples of some sheets, which for small ones is the whole."""
        sources = {sheet.sample: self.sources[sheet] for sheet in sheets}
        return TablePart(self.plan, sources, order, self.options.decimal, self._month(sheets[0]))

    def _month(self, sheet: Sheet) -> str:
        """What completes headings such as 1日."""
        values = self.layout.values[0]
        if values.months or not (
            values.headed_by_dates and (part := PART_OF_A_DATE.fullmatch(values.columns[0]))
        ):
            return ""
        if period := captions.stated_period(sheet, with_month=not part["month"]):
            return period
        raise InputError(_say("no_month", name=sheet.name, heading=quoted(part[0])))

    def _stacks(self, sheets: Sequence[Sheet], most_bytes: int) -> Iterator[list[Sheet]]:
        """Runs of sheets that are small enough to be read as one."""
        for run in rows.in_runs(sheets, most_bytes, _SHEETS_AT_ONCE):
            yield from [[sheet] for sheet in run] if self._month(run[0]) else [run]

    def blocks(self, sheet: Sheet, piece_bytes: int) -> list[Sheet]:
        """Cut a sheet where titles or headers stand among its rows."""
        marks, above = [], 0
        for table in (piece.read() for piece in sheet.pieces):
            is_dated = self.layout.times.glance(table).local >= 0
            lines = np.arange(len(table)) if table.rows is None else table.rows
            marks.append(np.c_[above + lines, is_dated, *rows.titles(table, is_dated, self.layout)])
            above += int(lines.max(initial=-1)) + 1
        line, is_dated, is_title, is_header = np.concatenate(marks).T
        data, titles = np.r_[np.flatnonzero(is_dated), len(line)], np.flatnonzero(is_title)
        ends, firsts = np.unique(data[np.searchsorted(data, titles)], return_index=True)
        found = [
            (int(line[first]), int(line[min(end, len(line) - 1)]), is_header[first:end].any())
            for first, end in zip(titles[firsts], ends, strict=True)
            if end < len(line) or is_header[first:-1].any()
        ]
        return split_blocks(sheet, found, piece_bytes)

    def date_sheets(self, notes: Notes) -> None:
        """Give tables that have no column of dates the date in their title or name."""
        values = self.layout.values[0]
        if values.months and values.months[0].startswith("-") and not self.layout.year:
            for sheet, source in self.sources.items():
                self.sources[sheet] = source._replace(midnight=_new_year(sheet, values.columns[0]))
        if self.layout.times.date or values.headed_by_dates:
            return
        has_more_rows = len(self.sample) > len(spread(self.sheets))
        if self.needs_ids and self.layout.values[0].headings and has_more_rows:
            raise InputError(_say("no_dates_or_ids", name=self.sample.name))
        for sheet, source in self.sources.items():
            midnight = captions.stated_date(sheet, self.options.date_order)
            notes.add("dates_from_names" if midnight else "no_dates", 1, [sheet.name])
            self.sources[sheet] = source._replace(midnight=midnight or UNDATED)

    def periods(self, sheets: Sequence[Sheet]) -> Iterator[tuple[Sheet, captions.Period]]:
        """The first and last moment of each sheet."""
        for some in self._stacks(sheets, 1 << 24):
            table, owner = self._part(some).table()
            local = self.layout.times.glance(table, self.options.date_order).local
            cuts = np.searchsorted(owner, np.arange(1, len(some)))
            for sheet, own in zip(some, np.split(local, cuts), strict=True):
                at = own[own >= 0] + self.sources[sheet].midnight if any(own >= 0) else np.zeros(1)
                yield sheet, (at.min(), at.max() + (0 if (at % DAY).any() else DAY))

    def number_blocks(self) -> None:
        """Blocks of one file that cover the same meter and times hold different things."""
        alike = defaultdict(list)
        for sheet, source in self.sources.items():
            alike[sheet.name, source.meter_id, source.caption].append(sheet)
        for sheets in (sheets for sheets in alike.values() if len(sheets) > 1):
            latest: list[captions.Period] = []
            numbers = {}
            for sheet, period in self.periods(sheets):
                free = (n for n, other in enumerate(latest) if not captions.overlap(period, other))
                numbers[sheet] = number = next(free, len(latest))
                latest[number : number + 1] = [period]
            for sheet in sheets if len(latest) > 1 else ():
                caption = self.sources[sheet].caption._replace(block=f"#{numbers[sheet] + 1}")
                self.sources[sheet] = self.sources[sheet]._replace(caption=caption)

    def sampled(self, meters: dict[str, int]) -> Iterator[tuple[StreamKey, Any, Any, Any]]:
        """Each stream in a sample, with its points (meter and time), values and multipliers."""
        alike = defaultdict(list)
        for sheet, source in self.sources.items():
            alike[source.caption].append(sheet)
        sheets = [sheet for own in alike.values() for sheet in spread(own)][:_MOST_SAMPLED]
        part = self._part(sheets, self.options.date_order or self.times.order or "dmy")
        found = part.rows(Notes())
        for at, values in enumerate(self.layout.values):
            if values.meters:
                values = replace(values, columns=values.columns[:_METERS_SAMPLED])
            try:
                numbers = part.numbers(found.table, values, {UNCLEAR}, Notes())
            except InputError:  # which reading will raise again, if the column is read
                numbers = replace(part, decimal="point").numbers(found.table, values, {""}, Notes())
            owner, records, _ = part.records(found, values, numbers)
            ids = np.repeat(values.meters, len(found.keys)) if values.meters else found.keys["id"]
            meter = np.array([meters.setdefault(name, len(meters)) for name in ids], int)[owner]
            points = meter << 32 | records["time"] + 60 * records["offset_minutes"].astype(int)
            owner, (codes, keys) = owner % max(len(found.keys), 1), part.streams(found, at)
            lengths, multipliers = found.keys.select("seconds", "multiplier")[owner].to_numpy().T
            for n, key in enumerate(keys):
                if (own := codes[owner] == n).any():
                    own &= lengths == lengths[own].min()  # longer rows are totals
                    yield key, points[own], records["value"][own], multipliers[own]

    def stream(self, key: StreamKey, axis: Axis, numbers: np.ndarray, flows: dict) -> Stream:
        values, meaning = self.layout.values[key.values], self.plan.said_of(key)
        if cell := next((cell for cell in key.labels if cell in flows), None):
            meaning = meaning.as_flow(flows[cell])
        # What labels and captions say is for the column that is named as the readings.
        is_nameless = not values.is_named and any(other.is_named for other in self.layout.values)
        meaning = values.meaning if is_nameless and not meaning.is_other else meaning
        is_foreign = bool(key.labels) and not (cell or meaning_of(" ".join(key.labels)).is_known)
        run = values.headings.label if values.headings and len(self.layout.values) > 1 else ""
        labels = tuple(filter(None, [run, *key.labels, key.unit, *key.caption[1:]]))
        is_long = self.layout.is_periodic
        stream = Stream(self, key, values.name, labels, meaning, axis, numbers)
        return replace(
            stream, is_foreign=is_foreign, is_nameless=is_nameless, is_stated_period=is_long
        )

    def adopt(self, streams: Sequence[Stream]) -> None:
        """Take its own streams, with their roles, into the plan."""
        self.streams = [stream for stream in streams if stream.table is self]
        read = [stream for stream in self.streams if stream.is_read]
        if self.streams and not read:  # with none at all, the rows' own faults are reported
            others = [quoted(stream.name) for stream in self.streams[:8]]
            key = "no_electricity_rows" if self.layout.labels else "no_electricity"
            raise NotMeterData(_say(key, name=self.sample.name, others=others))
        for stream in read:  # one heading may state the unit of its neighbours too
            beside = [s.meaning.unit for s in (stream, *read) if s.is_dial == stream.is_dial]
            kin = (stream, *read) if stream.meaning.rate else (stream,)
            implied = next(filter(None, (s.meaning.implied_unit for s in kin)), None)
            unit = next(filter(None, beside), None)
            stream.meaning = replace(stream.meaning, unit=unit, implied_unit=implied)
        meanings = {s.key: s.meaning if s.is_read else None for s in self.streams}
        empty = {s.column for s in self.streams if s.role and s.role.role == "empty"}
        empty -= {stream.column for stream in self.streams if stream.climbs}
        watched = empty.intersection(self.plan.columns) - {stream.column for stream in read}
        self.plan = replace(self.plan, meanings=meanings, watched=tuple(sorted(watched)))

    @property
    def stated_units(self) -> set[str | None]:
        return {meaning.unit for meaning in self.plan.meanings.values() if meaning}

    def parts(self, overrides_unit: bool, piece_bytes: int) -> Iterator[TablePart]:
        self.plan = replace(self.plan, overrides_unit=overrides_unit)
        # One day's file cannot show that 24/07/01 is in 2024, but several together can.
        order = self.options.date_order or ("ymd" if self.times.order == "ymd" else None)
        for sheets in self._stacks(self.sheets, piece_bytes):
            part = self._part(sheets, order)
            sources = {piece: self.sources[sheet] for sheet in sheets for piece in sheet.pieces}
            if len(sources) == len(sheets):
                yield replace(part, sources=sources)
                continue
            part, pieces = self._with_habits(part), sheets[0].pieces
            for n, piece in enumerate(pieces):
                before = pieces[n - 1] if n and self.layout.merged else None
                source = sources[piece]._replace(is_last=piece is pieces[-1])
                yield replace(part, sources={piece: source}, before=before)

    def _with_habits(self, part: TablePart) -> TablePart:
        """Settle the date order and decimal mark once for all pieces of a large sheet."""
        sample, order = part.table()[0], part.order
        with suppress(AmbiguousDates):
            order = order or self.layout.times.read(sample, None).order
        read = [self.layout.values[s.key.values] for s in self.streams if s.is_read]
        read = read or list(self.layout.values)
        cells = sample.stacked(list({name: 0 for values in read for name in values.columns}))
        units = {self.options.unit or unit or "" for unit in self.stated_units}
        decimal = part.decimal or rows.decimal_mark(cells, sample, units, read[0])
        return replace(part, order=order, decimal=decimal)

    def described(self, notes: Notes) -> Input:
        """The plan as the user sees it. What in it could change a result is noted too."""
        layout, times = self.layout, self.times
        if layout.values[0].headed_by_dates:
            times = times_of(pl.Series(layout.values[0].columns), "", "dmy")
        is_zoned = times.marks & Mark.ZONED.value != 0
        found = [replace(s.role, unit=s.meaning.unit) for s in self.streams if s.role]
        found += layout.aside
        read = [s for s in self.streams if s.role and s.role.role in FLOWS and not s.is_idle]
        sent = "" if any(s.meaning.flow in ("net", "export") for s in read) else "generation"
        wholes = [s for s in read if s.meaning.direction == "import" and not s.meaning.part]
        reported: dict[str, Sequence[Any]] = {
            "columns_unread": [role for role in found if role.role == "unknown"],
            "other_quantities": [s for s in self.streams if s.labels and s.meaning.is_other],
            "parts_over_total": [role for role in found if role.evidence == "over_total"],
            "export_by_shape": [role for role in found if role.evidence == "sunshine"],
            "generation_as_export": [s for s in read if s.meaning.flow == sent],
            "daytime_only": [stream for stream in wholes if stream.is_daytime],
        }
        for code, applies in reported.items():
            notes.add(code, len(applies), (quoted(own.name) for own in applies))
        dtypes = [self.sample.frame[name].dtype for name in layout.times.date]
        is_named = any(getattr(own, "time_zone", None) not in (None, "UTC") for own in dtypes)
        has_offsets = is_named or times.offset_minutes.any()
        clock = "offsets" if has_offsets else "utc" if is_zoned.any() else "local"
        files = tuple(dict.fromkeys(sheet.name for sheet in self.sheets))
        flows_of: dict[str, str] = {}
        added = (s for s in self.streams if s.is_read and not (s.role and s.role.role == "rate"))
        for name, flow in ((s.column, s.meaning.direction) for s in added):
            flows_of[name] = flow if flows_of.get(name, flow) == flow else "values"
        facts = files, self.sheets[0].format, layout.shape, layout.purposes(flows_of), clock
        assumes_unit = None in self.stated_units and not self.options.unit
        return Input(self.plan.family, *facts, tuple(found), self.options, assumes_unit)


def _new_year(sheet: Sheet, heading: str) -> int:
    """When the year starts that completes headings such as 1月."""
    if not (year := captions.stated_period(sheet, with_month=False)):
        raise InputError(_say("no_year", name=sheet.name, heading=quoted(heading)))
    return int(np.datetime64(year[:4], "s").astype(np.int64))


def plan_roles(groups: Sequence[SheetGroup]) -> list[Stream]:
    """Give a role to the streams of tables that lie in the same files, judging them together."""
    given = {name: role for group in groups for name, role in (group.options.roles or {}).items()}
    # A kept plan that says what would be chosen anyway changes nothing.
    with suppress(InputError):
        if given and (streams := _resolved(groups, {})):
            chosen = {stream.name: stream.role.as_setting() for stream in streams if stream.role}
            if all(chosen.get(name, role) == role for name, role in given.items()):
                return streams
    return _resolved(groups, given)


def _resolved(groups: Sequence[SheetGroup], given: dict[str, str]) -> list[Stream]:
    meters: dict[str, int] = {}
    found = [(group, *sampled) for group in groups for sampled in group.sampled(meters)]
    points = np.unique(np.concatenate([np.empty(0, int), *(own[2] for own in found)]))
    axis = Axis(points >> 32, points & 0xFFFFFFFF, np.ones(len(points)))
    flows = opposites({cell for own in found for cell in own[1].labels})
    streams = []
    for group, key, own_points, values, multipliers in found:
        numbers, at = np.full(len(points), np.nan), np.searchsorted(points, own_points)
        numbers[at] = np.where(np.abs(values) < 1e15, values, np.nan)
        axis.multiplier[at] = multipliers
        streams.append(group.stream(key, axis, numbers, flows))
    units = (s.meaning.unit or s.meaning.implied_unit for s in streams if not s.meaning.is_other)
    axis.unit = next(filter(None, units), groups[0].options.unit or "kWh")
    columns: dict[str, list[str]] = defaultdict(list)
    for group in (group for group in groups if not group.layout.values[0].meters):
        for flow, names in group.options.value_columns(group.sample).items():
            columns[flow] += names
    roles.apply_options(streams, columns, groups[0].options.labels or {})
    roles.apply_roles(streams, given)
    roles.assign_roles(streams, groups[0].sample.name, not groups[0].needs_ids)
    return streams
