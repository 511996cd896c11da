"""Planning how to read sheets: one layout for all that share a header."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.detect import Layout, find_layout
from loadflock.meters.reading.layout.headings import PART_OF_A_DATE
from loadflock.meters.reading.layout.keys import labelled, row_keys
from loadflock.meters.reading.layout.naming import Period, meter_ids
from loadflock.meters.reading.layout.preamble import (
    context_of,
    own_name,
    stated_date,
    stated_period,
    states_end_stamps,
    states_utc,
)
from loadflock.meters.reading.layout.rows import TablePart, decimal_mark
from loadflock.meters.reading.layout.value_columns import NotMeterData, Values
from loadflock.meters.reading.layout.vocabulary import meaning_of
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, Input, Mark
from loadflock.tables.parsing.dates import AmbiguousDates, DateOrder
from loadflock.tables.parsing.numbers import parse_numbers
from loadflock.tables.sheet import Sheet
from loadflock.tables.table import Table, quoted

# An ordinary Wednesday, for curves that have no date.
UNDATED = int(np.datetime64("2000-03-15", "s").astype(np.int64))

_SHEETS_SAMPLED = 6
_NAMED_ELSEWHERE = "meter"  # stands for the id, where a column or the headings give that


class Kin:
    """Sheets with the same header. Raises `NotMeterData` if they hold something else."""

    def __init__(
        self, sheets: Sequence[Sheet], options: ReadOptions, import_is_named: bool
    ) -> None:
        self.sheets, self.options = sheets, options
        chosen = np.unique(np.linspace(0, len(sheets) - 1, _SHEETS_SAMPLED).astype(int))
        self._samples = {sheets[at].name: sheets[at].sample() for at in chosen}
        self.samples = [sample for sample in self._samples.values() if len(sample)]
        layout = find_layout(self.samples or list(self._samples.values()), options)
        if states_utc(sheets[0]):
            layout = replace(layout, times=replace(layout.times, named_utc=True))
        if states_end_stamps(sheets[0]) and not layout.times.stamps:
            layout = replace(layout, times=replace(layout.times, stamps="end"))
        self.layout = replace(layout, values=tuple(self._refined(v, layout) for v in layout.values))
        self.contexts = [context_of(sheet, import_is_named) for sheet in sheets]
        self.stated_units = self._stated_units()

    def _refined(self, values: Values, layout: Layout) -> Values:
        """With what the cells, or the other value columns, add to the headings."""
        sample = self.samples[0]
        if not values.meaning.unit:
            suffixes = (
                sample.stacked(values.columns[:4])
                .head(200)
                .cast(pl.String)
                .str.extract(r"\d\s*(\p{L}+)\s*$")
            )
            units = {meaning_of(suffix).unit for suffix in suffixes.drop_nulls().unique()} - {None}
            if len(units) > 1:
                raise InputError(
                    f"{sample.name} mixes units in column {quoted(values.columns[0])}."
                )
            beside = (
                v.meaning.unit
                for v in layout.values
                if v.meaning.is_register == values.meaning.is_register
            )
            unit = next(iter(units), None) or next(filter(None, beside), None)
            values = replace(values, meaning=replace(values.meaning, unit=unit))
        return _without_closing_point(values, sample, self.options)

    def _stated_units(self) -> set[str | None]:
        labels = {
            label
            for s in self.samples
            for label in row_keys(s, replace(self.layout, id=None), "").frame["label"]
        }
        meanings = [
            labelled(values.meaning, label, self.layout, context)
            for values in self.layout.values
            for label in labels
            for context in set(self.contexts)
        ]
        if not any(meanings):
            raise NotMeterData(f"No row of {self.sheets[0].name} is labelled as electricity.")
        return {meaning.unit for meaning in meanings if meaning}

    def parts(self, overrides_unit: bool, notes: Notes) -> list[TablePart]:
        layout, options = self.layout, self.options
        needs_ids = layout.id is None and not layout.values[0].meters
        is_undated = not layout.times.date and not layout.values[0].headed_by_dates
        midnights = {s.name: self._midnight(s, notes) if is_undated else 0 for s in self.sheets}
        if needs_ids and is_undated and layout.values[0].headings and len(self.samples[0]) > 1:
            raise InputError(
                f"{self.sheets[0].name} has neither dates nor ids. "
                "Pass --time-column or --id-column."
            )
        period = partial(self._period, midnights)
        ids = (
            meter_ids(self.sheets, options.meter_id, period, notes)
            if needs_ids
            else [_NAMED_ELSEWHERE] * len(self.sheets)
        )
        notes.add("columns_unread", len(layout.unread), map(quoted, layout.unread))
        parts, order = [], options.date_order or self._year_first()
        for sheet, context, meter_id in zip(self.sheets, self.contexts, ids, strict=True):
            first = TablePart(
                sheet.pieces[0], sheet.name, self.sheets[0].name, layout, context, options,
                order, options.decimal, meter_id, midnights[sheet.name],
                overrides_unit, period=_period_of_headings(sheet, layout.values[0]),
            )  # fmt: skip
            if len(sheet.pieces) > 1:
                first = self._with_habits(first, self._sample(sheet))
            befores = [None, *sheet.pieces] if layout.merged else [None] * len(sheet.pieces)
            parts += [
                replace(first, piece=piece, before=before)
                for piece, before in zip(sheet.pieces, befores, strict=False)
            ]
        return parts

    def _year_first(self) -> DateOrder | None:
        """One day's file cannot show that 24/07/01 is in 2024, but several together can."""
        if len(self.samples) > 1:
            together = pl.concat([s.frame for s in self.samples], how="vertical_relaxed")
            with suppress(InputError):
                times = self.layout.times.read(replace(self.samples[0], frame=together), None)
                return "ymd" if times.order == "ymd" else None
        return None

    def _sample(self, sheet: Sheet) -> Table:
        return self._samples[sheet.name] if sheet.name in self._samples else sheet.sample()

    def _with_habits(self, part: TablePart, sample: Table) -> TablePart:
        """Settle the date order and decimal mark once for all pieces of a large sheet."""
        order = part.order
        with suppress(AmbiguousDates):
            order = order or self.layout.times.read(sample, None).order
        cells = sample.stacked(
            tuple(name for values in self.layout.values for name in values.columns)
        )
        units = [self.options.unit] if self.options.unit else self.stated_units
        decimal = part.decimal or decimal_mark(cells, sample, units, self.layout)
        return replace(part, order=order, decimal=decimal)

    def _midnight(self, sheet: Sheet, notes: Notes) -> int:
        midnight = stated_date(sheet, self.options.date_order)
        notes.add("dates_from_names" if midnight else "no_dates", 1, [sheet.name])
        return midnight or UNDATED

    def _period(self, midnights: dict[str, int], sheet: Sheet) -> Period:
        sample, order = self._sample(sheet), self.options.date_order
        try:
            local = self.layout.times.read(sample, order).local
        except AmbiguousDates:
            local = self.layout.times.read(sample, self._any_order()).local
        local = np.sort(local[local >= 0]) + midnights[sheet.name]
        return (int(local[0]), max(int(local[-1]), int(local[0]) + DAY)) if len(local) else (0, 0)

    def _any_order(self) -> DateOrder:
        for sheet in self.sheets:
            with suppress(AmbiguousDates):
                if order := self.layout.times.read(self._sample(sheet), None).order:
                    return order
        return "dmy"  # reading will stop and ask

    def described(self) -> Input:
        layout, sample = self.layout, self.samples[0]
        offsets = {offset for sample in self.samples for offset in _offsets(layout, sample)}
        zone = (
            getattr(sample.frame[layout.times.date[0]].dtype, "time_zone", None)
            if layout.times.date
            else None
        )
        is_utc = offsets == {0} and zone in (None, "UTC", "Etc/UTC")
        clock = "utc" if is_utc else "offsets" if offsets else "local"
        files = tuple(sheet.name for sheet in self.sheets)
        lacks_zone = is_utc and not self.options.timezone
        return Input(
            files[0],
            files,
            self.sheets[0].format,
            _shape(layout),
            _roles(layout),
            clock,
            lacks_zone,
        )


def by_header(sheets: Sequence[Sheet]) -> list[list[Sheet]]:
    groups = defaultdict(list)
    for sheet in sorted(sheets, key=lambda sheet: sheet.name):
        groups[sheet.columns].append(sheet)
    return list(groups.values())


def is_named_import(sheet: Sheet) -> bool:
    return meaning_of(own_name(sheet)).flow == "import"


def _period_of_headings(sheet: Sheet, values: Values) -> str:
    part = PART_OF_A_DATE.fullmatch(values.columns[0])
    if not (values.headed_by_dates and part):
        return ""
    if period := stated_period(sheet, with_month=not part["month"]):
        return period
    raise InputError(
        f"In {sheet.name}, headings such as {quoted(part[0])} are no whole dates. "
        "Put the year and month in the title or the file's name, as in 2024-07."
    )


def _offsets(layout: Layout, sample: Table) -> list[int]:
    times = layout.times.read(sample, "dmy")
    return np.unique(times.offset_minutes[times.marks & Mark.ZONED.value != 0]).tolist()


def _without_closing_point(values: Values, sample: Table, options: ReadOptions) -> Values:
    """From 00:00 to 24:00, both ends are register readings, but only one is an interval."""
    headings = values.headings
    if not headings or (min(headings.seconds), max(headings.seconds)) != (0, DAY):
        return values
    numbers = parse_numbers(
        sample.stacked(values.columns).cast(pl.String).str.replace(",", ".")
    ).values
    moves = np.diff(numbers.to_numpy().reshape(len(values.columns), -1), axis=0)
    if options.cumulative or (
        options.cumulative is None and (moves > 0).sum() > 20 * (moves < 0).sum()
    ):
        return values
    spare = 0 if options.stamps == "end" else DAY
    kept = {
        name: at for name, at in zip(headings.columns, headings.seconds, strict=True) if at != spare
    }
    headings = replace(headings, columns=tuple(kept), seconds=tuple(kept.values()))
    return replace(values, columns=headings.columns, headings=headings)


def _shape(layout: Layout) -> str:
    values = layout.values[0]
    if values.meters:
        return "column_per_meter"
    if values.headed_by_dates:
        return "column_per_date"
    if values.headings:
        return "row_per_day" if layout.times.date else "row_per_meter"
    return "row_per_reading"


def _roles(layout: Layout) -> dict[str, str]:
    def listed(columns: Sequence[str | None]) -> str:
        names = list(filter(None, columns))
        return (
            " + ".join(names)
            if len(names) <= 4
            else f"{names[0]} ... {names[-1]} ({len(names)} columns)"
        )

    def holding(direction: str) -> list[str]:
        return [c for v in layout.values if v.meaning.direction == direction for c in v.columns]

    roles = {
        "id": [layout.id],
        "device": [layout.device],
        "time": layout.times.columns,
        "values" if layout.labels else "import": holding("import"),
        "export": holding("export"),
        "opening": [values.opening for values in layout.values],
        "labels": layout.labels,
        "unit": [layout.unit],
        "multiplier": layout.multipliers,
        "quality": layout.quality,
    }
    return {role: listed(columns) for role, columns in roles.items() if any(columns)}
