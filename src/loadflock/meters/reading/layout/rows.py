"""Turning the rows of a table into readings, by a layout."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.detect import Layout
from loadflock.meters.reading.layout.keys import JOINT, RowKeys, labelled, row_keys
from loadflock.meters.reading.layout.preamble import Context
from loadflock.meters.reading.layout.screening import quality_marks, usable_rows
from loadflock.meters.reading.layout.time_columns import Times, times_of
from loadflock.meters.reading.layout.value_columns import UNIT_SYMBOLS, Values
from loadflock.meters.reading.layout.vocabulary import UNITS
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import (
    GENERATION,
    Batch,
    Channel,
    Mark,
    as_records,
    series_frame,
)
from loadflock.tables.parsing.cells import Codes, factorize, tidy
from loadflock.tables.parsing.dates import DateOrder
from loadflock.tables.parsing.numbers import Decimal, guess_decimal, parse_numbers
from loadflock.tables.sheet import Piece
from loadflock.tables.table import Table, quoted


@dataclass(frozen=True)
class TablePart:
    piece: Piece
    name: str
    family: str
    layout: Layout
    context: Context
    options: ReadOptions
    # Where these are None, the piece's own cells decide.
    order: DateOrder | None = None
    decimal: Decimal | None = None
    # For a table with no column of ids, or none of dates.
    meter_id: str = ""
    midnight: int = 0
    overrides_unit: bool = False
    # The piece above, into which merged cells may reach.
    before: Piece | None = None
    # What completes headings such as 1日 or 7月1日.
    period: str = ""

    @property
    def size(self) -> int:
        return self.piece.size

    def read(self, notes: Notes) -> list[Batch]:
        table = self._unmerged(self.piece.read())
        if not len(table):
            return []
        times = self.layout.times.read(table, self.order)
        keys = row_keys(table, self.layout, self.meter_id, self.context.multiplier)
        table, times, keys = usable_rows(table, times, keys, self.layout, notes)
        if not len(table):
            return []
        marks = times.marks | quality_marks(table, self.layout)
        times = times._replace(
            local=times.local + self.midnight if self.midnight else times.local, marks=marks
        )
        return [self._batch(table, times, keys, values, notes) for values in self.layout.values]

    def _unmerged(self, table: Table) -> Table:
        above = self.before.read().frame if self.before else table.frame.clear()
        filled = (
            pl.concat([above[name], table.frame[name]]).forward_fill()[len(above) :]
            for name in self.layout.merged
        )
        return replace(table, frame=table.frame.with_columns(filled))

    def _batch(
        self, table: Table, times: Times, keys: RowKeys, values: Values, notes: Notes
    ) -> Batch:
        zoned = bool((times.marks & Mark.ZONED.value).any())
        label_codes, labels = factorize(keys.frame["label"])
        channels = [self._channel(values, label, zoned) for label in labels]
        is_energy = np.array([channel is not None for channel in channels])[label_codes]
        if not is_energy.all():
            kept = is_energy[keys.codes]
            skipped = (
                quoted(text.replace(JOINT, " ").strip())
                for text, c in zip(labels, channels, strict=True)
                if not c
            )
            notes.add(
                "other_quantities",
                len(kept) - kept.sum(),
                (f"{self.name}: {text}" for text in sorted(skipped)),
            )
            table, times, keys = (
                table.filter(pl.Series(kept)),
                times.take(kept),
                replace(keys, codes=keys.codes[kept]),
            )
        known = [channel for channel in channels if channel]
        places = np.maximum(np.cumsum([channel is not None for channel in channels]) - 1, 0)
        series = series_frame(
            keys.frame["id"], places[label_codes], keys.frame["device"], keys.frame["multiplier"]
        )
        units = {channel.unit for channel in known}
        numbers = self._numbers(table, values.columns, units, notes)
        if values.opening:
            numbers = (numbers - self._numbers(table, (values.opening,), units, notes)).round(9)
            fell = np.flatnonzero(numbers[0] < 0)
            notes.add("register_resets", len(fell), map(table.place, fell.tolist()))
            numbers[0, fell] = np.nan
        if values.meters:
            return _by_meter(known, series, keys.codes, times, numbers, values)
        return self._by_row(known, series, keys.codes, times, numbers, values)

    def _channel(self, values: Values, label: str, zoned: bool) -> Channel | None:
        meaning = labelled(values.meaning, label, self.layout, self.context)
        if meaning is None:
            return None
        stated = None if self.overrides_unit else meaning.unit
        unit = stated or self.options.unit or meaning.implied_unit
        if unit is None:
            raise InputError(
                f"{self.name} does not say what unit its readings are in, and kW read as kWh would "
                "give the wrong energy. Pass --unit kWh, Wh, kW or W."
            )
        timing = values.headings or self.layout.times
        # Rows of gross generation are no export, but are the best there is if none says export.
        part = f"{GENERATION}{meaning.part}" if meaning.flow == "generation" else meaning.part
        is_register = meaning.is_register and not UNITS[unit].is_power
        return Channel(
            self.family,
            meaning.direction,
            unit,
            part,
            is_register,
            timing.stamps,
            timing.step,
            zoned,
            timing.is_numbered,
            is_gain=values.opening is not None,
        )

    def _numbers(
        self, table: Table, columns: tuple[str, ...], units: set[str], notes: Notes
    ) -> NDArray[np.float64]:
        """A row for each value column."""
        cells = table.stacked(columns)
        decimal = self.decimal or decimal_mark(cells, table, units, self.layout) or "point"
        # A cell may repeat its column's unit, but one that names another is broken.
        symbols = {"kWh": "kwh|度|千瓦时", "kW": "kw|千瓦"}
        allowed = symbols.get(min(units), min(units).lower()) if len(units) == 1 else "$^x"
        numbers, broken = parse_numbers(cells, decimal, allowed)
        places = (divmod(at, len(table)) for at in broken)
        notes.add(
            "bad_numbers",
            len(broken),
            (table.fault(row, columns[c], "is not a number") for c, row in places),
        )
        return numbers.to_numpy().reshape(len(columns), len(table))

    def _by_row(
        self,
        channels: list[Channel],
        series: pl.DataFrame,
        codes: Codes,
        times: Times,
        numbers: NDArray[np.float64],
        values: Values,
    ) -> Batch:
        """Each row is one meter's: one reading, or a reading for each heading."""
        across = self._heading_times(values, numbers)
        local = times.local[:, None] + across.local
        marks = times.marks[:, None] | across.marks
        offsets = times.offset_minutes[:, None] + across.offset_minutes
        utc = local - 60 * offsets.astype(np.int64) if offsets.any() else local
        records = as_records(numbers.T, utc, offsets, marks)
        owner = codes if len(values.columns) == 1 else np.repeat(codes, len(values.columns))
        if (across.marks & Mark.REPEAT.value).any():
            # The columns for a 25th hour are empty, or zero, on all other days.
            kept = (records["marks"] & Mark.REPEAT.value == 0) | (np.abs(records["value"]) > 0)
            owner, records = owner[kept], records[kept]
        if (across.local < 0).any():
            kept = np.tile(across.local >= 0, len(codes))
            owner, records = owner[kept], records[kept]
        return Batch(channels, series, owner, records, times.order or across.order)

    def _heading_times(self, values: Values, numbers: NDArray[np.float64]) -> Times:
        if values.headed_by_dates:
            across = times_of(self.period + pl.Series(values.columns), self.name, self.order)
            # A form for any month has a column for the 31st, which June leaves empty.
            if (is_bad := (across.local < 0) & (np.abs(numbers) > 0).any(axis=1)).any():
                column = values.columns[int(np.argmax(is_bad))]
                raise InputError(f"{self.name}: the heading {quoted(column)} is not a date.")
            return across
        seconds = np.array(values.headings.seconds if values.headings else [0])
        marks = np.zeros(len(seconds), np.uint8)
        if values.headings and values.headings.spare:
            marks[-values.headings.spare :] = Mark.REPEAT.value
        return Times(seconds, np.zeros(len(seconds), np.int16), marks)


def decimal_mark(
    cells: pl.Series, table: Table, units: Iterable[str | None], layout: Layout
) -> Decimal | None:
    separator = table.origin.separator
    # A German dial that shows 12.345 stands at twelve thousand.
    is_dial = separator == ";" and all(values.meaning.is_register for values in layout.values)
    in_thousands = all(unit in ("W", "Wh") for unit in units) or (
        is_dial and not cells.str.contains(",", literal=True).any()
    )
    return guess_decimal(cells, table.name, separator, UNIT_SYMBOLS, in_thousands)


def _by_meter(
    channels: list[Channel],
    series: pl.DataFrame,
    codes: Codes,
    times: Times,
    numbers: NDArray[np.float64],
    values: Values,
) -> Batch:
    """Each column is one meter's."""
    ids = tidy(pl.Series("id", values.meters)).to_frame()
    owner = np.arange(len(ids))[:, None] * len(series) + codes
    utc = times.local - 60 * times.offset_minutes.astype(np.int64)
    records = as_records(numbers, utc, times.offset_minutes, times.marks)
    series = ids.join(series.drop("id"), how="cross", maintain_order="left_right")
    return Batch(channels, series, owner.ravel(), records, times.order)
