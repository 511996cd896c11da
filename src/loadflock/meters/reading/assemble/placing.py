"""From spans to what was measured: each day at its finest interval, periods whole, and rates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.meters.days import DayFlag, slot_minutes_for
from loadflock.meters.findings import Notes
from loadflock.meters.measured import PERIOD_COLUMNS, RATE, Measured, joined, of_curves
from loadflock.meters.reading.assemble.grid import (
    LENGTH_BITS,
    Grid,
    Merger,
    to_grid,
    to_periods,
    within_slots,
)
from loadflock.meters.reading.assemble.long_periods import usual_minutes
from loadflock.meters.reading.assemble.series import Ints, SeriesTable, run_starts
from loadflock.meters.reading.assemble.spans import Spans
from loadflock.meters.reading.assemble.timezones import changing_hours
from loadflock.meters.reading.records import DAY, HOUR

Gridder = Callable[[Spans], Grid]


class _Rows(NamedTuple):
    """Both directions on the same rows."""

    keys: Ints  # the meter in the upper half, and the grid's day in the lower
    import_kwh: Floats
    export_kwh: Floats | None
    flags: NDArray[np.uint8]
    loose_kwh: Floats  # (2, rows) of import and export


@dataclass
class Placer:
    """Places one bucket's spans, and adds up by how much each meter's sources disagree."""

    table: SeriesTable
    intervals: Ints  # each series'
    has_negatives: Mask
    conflicts: str | None
    zone: str | None
    notes: Notes

    def __post_init__(self) -> None:
        self.disputed_kwh = np.zeros(len(self.table.ids))
        self._is_export = self.table.each(lambda channel: channel.direction == "export")
        self._is_net = self.table.each(lambda channel: channel.flow == "net")
        self._ids = pl.Series("id", self.table.ids, pl.String)

    def measured(self, spans: Spans) -> Measured:
        """Each meter's days and periods, with the import at each rate beside the whole."""
        is_long = np.broadcast_to(np.greater(spans.interval, DAY), len(spans.kwh))
        short, long = spans.where(~is_long), spans.where(is_long)
        measured = joined([self._days(*own) for own in self._by_slot(self._counted(short))])
        days, periods = measured.days, measured.periods
        if len(long.kwh):
            periods = self._periods(self._counted(long))
        return replace(
            measured, days=self._with_rates(days, short), periods=self._with_rates(periods, long)
        )

    def _counted(self, spans: Spans) -> Spans:
        return spans.of_series(self.table.each(lambda channel: not channel.is_in_total))

    def _by_slot(self, spans: Spans) -> Iterator[tuple[int, Spans]]:
        """Gather the spans by the finest interval of their meter's day, in seconds."""
        if not len(spans.kwh):
            return
        if np.ptp(spans.interval) == 0:
            yield int(np.max(spans.interval)), spans
            return
        spans, day = within_slots(spans, DAY)
        runs = run_starts(day, spans.series)
        keys = self.table.meter[spans.series[runs]] << 32 | day[runs]
        row = np.unique(keys, return_inverse=True)[1]
        finest = np.full(row.max() + 1, DAY)
        np.minimum.at(finest, row, np.minimum.reduceat(spans.interval, runs))
        interval = np.repeat(finest[row], np.diff(runs, append=len(day)))
        for seconds in np.unique(finest).tolist():
            yield seconds, spans.where(interval == seconds)

    def _days(self, interval: int, spans: Spans) -> Measured:
        rows = self._rows(spans, _gridder(interval))
        _zero_skipped_hours(rows, self.zone)
        meter, is_signed = rows.keys >> 32, self.has_negatives & ~self._is_net
        days = pl.DataFrame(
            {
                "id": self._ids.gather(meter),
                "date": _dates(rows.keys & 0xFFFFFFFF),
                "flags": rows.flags,
                "is_signed": (self._any(is_signed) & ~self._any(self._is_export))[meter],
                "loose_kwh": rows.loose_kwh[0],
                "loose_export_kwh": rows.loose_kwh[1],
            }
        )
        days = days.with_columns(interval_minutes=pl.lit(max(interval // 60, 1), pl.Int32))
        return of_curves(days, rows.import_kwh, rows.export_kwh)

    def _any(self, series: Mask) -> Mask:
        """The meters that have any of these series."""
        return np.bincount(self.table.meter, series) > 0

    def _periods(self, spans: Spans) -> pl.DataFrame:
        rows = self._rows(spans, to_periods)
        exports = (
            np.full_like(rows.import_kwh, np.nan) if rows.export_kwh is None else rows.export_kwh
        )
        periods = pl.select(
            id=self._ids.gather(rows.keys >> 32),
            date=_dates((rows.keys & 0xFFFFFFFF) >> LENGTH_BITS),
            days=rows.keys % 2**LENGTH_BITS,
            interval_minutes=usual_minutes(rows.keys % 2**LENGTH_BITS),
            flags=rows.flags,
            kwh=pl.Series(rows.import_kwh[:, 0], nan_to_null=True),
            export_kwh=pl.Series(exports[:, 0], nan_to_null=True),
        )
        return periods.select(pl.col(name).cast(kind) for name, kind in PERIOD_COLUMNS.items())

    def _with_rates(self, rows: pl.DataFrame, spans: Spans) -> pl.DataFrame:
        """Add a column for the import at each rate, to days or to periods."""
        rate_of = self.table.each(lambda c: c.rate if c.direction == "import" else "")
        if rows.is_empty() or not (rates := sorted(set(rate_of.tolist()) - {""})):
            return rows
        runs = rows["id"].rle().struct.unnest()
        meter = np.repeat(self._ids.search_sorted(runs["value"]).to_numpy(), runs["len"])
        day = rows["date"].cast(pl.Int64).to_numpy()
        day = day << LENGTH_BITS | rows["days"].to_numpy() if "days" in rows.columns else day
        keys = meter.astype(np.int64) << 32 | day
        columns = {rate: self._rate_kwh(keys, spans.of_series(rate_of == rate)) for rate in rates}
        return rows.hstack(
            [pl.Series(RATE + n, kwh, nan_to_null=True) for n, kwh in columns.items()]
        )

    def _rate_kwh(self, keys: Ints, spans: Spans) -> Floats:
        """One rate's kWh in the rows with these keys. Rates take turns, so a gap counts as zero."""
        kwh, spans = np.full(len(keys), np.nan), replace(spans, kwh=np.maximum(spans.kwh, 0))
        for interval, own in self._by_slot(spans):
            grid = (to_periods if interval > DAY else _gridder(interval))(own)
            grid = Merger(self.table, self.intervals, self._is_net, self.conflicts).merge(grid)
            wanted = self.table.meter[grid.series] << 32 | grid.day
            at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            is_found = keys[at] == wanted
            kwh[at[is_found]] = (np.nansum(grid.kwh, axis=1) + grid.loose_kwh)[is_found].round(9)
        return kwh

    def _rows(self, spans: Spans, gridder: Gridder) -> _Rows:
        table, is_net = self.table, self._is_net
        grids, loose = [], []
        sides = _by_direction(spans, self._is_export, is_net | self.has_negatives)
        for side, grid in enumerate(map(gridder, sides)):
            is_derived = is_net | (self.has_negatives & bool(side))
            merger = Merger(table, self.intervals, is_derived, self.conflicts)
            grids.append(merger.merge(grid))
            at = np.flatnonzero((grid.loose_kwh != 0) & merger.contributed[grid.series])
            loose.append((table.meter[grid.series[at]] << 32 | grid.day[at], grid.loose_kwh[at]))
            self.disputed_kwh += merger.disputed_kwh
            for code, count in merger.counts.items():
                self.notes.add(code, count)
        rows = _aligned(grids[0], grids[1], table)
        for side, (keys, kwh) in enumerate(loose):
            np.add.at(rows.loose_kwh[side], np.searchsorted(rows.keys, keys), kwh)
        if is_net.any():
            net = gridder(spans.of_series(is_net))
            _complete_from_net(
                rows, Merger(table, self.intervals, is_net, "first").merge(net), table
            )
        return rows


def _gridder(interval_seconds: int) -> Gridder:
    return partial(to_grid, slot_seconds=60 * slot_minutes_for(max(interval_seconds // 60, 1)))


def _dates(days: Ints) -> pl.Series:
    return pl.Series(days.astype(np.int32)).cast(pl.Date)


def _by_direction(spans: Spans, is_export: Mask, is_signed: Mask) -> tuple[Spans, Spans]:
    """Import and export. In a signed series, a negative reading is export."""
    if not is_export.any() and not is_signed.any():
        return spans, spans.take(np.empty(0, np.intp))
    imports, exports = spans.of_series(~is_export), spans.of_series(is_export | is_signed)
    sent = np.where(is_signed[exports.series], np.maximum(-exports.kwh, 0), np.abs(exports.kwh))
    return replace(imports, kwh=np.maximum(imports.kwh, 0)), replace(exports, kwh=sent)


def _aligned(imports: Grid, exports: Grid, table: SeriesTable) -> _Rows:
    keys, export_keys = (table.meter[grid.series] << 32 | grid.day for grid in (imports, exports))
    import_kwh, export_kwh, flags = imports.kwh, None, imports.flags
    if len(export_keys):
        keys, rows = np.unique(np.r_[keys, export_keys], return_inverse=True)
        import_kwh, export_kwh = (np.full((len(keys), imports.kwh.shape[1]), np.nan) for _ in "ie")
        flags = np.zeros(len(keys), np.uint8)
        import_rows, export_rows = np.split(rows, [len(imports.day)])
        import_kwh[import_rows], flags[import_rows] = imports.kwh, imports.flags
        export_kwh[export_rows] = exports.kwh
    return _Rows(keys, import_kwh, export_kwh, flags, np.zeros((2, len(keys))))


def _complete_from_net(rows: _Rows, net: Grid, table: SeriesTable) -> None:
    """Net is import less export, so with one of the two it gives the other exactly."""
    if rows.export_kwh is None:
        return
    meter = table.meter[net.series]
    at = np.searchsorted(rows.keys, meter << 32 | net.day)
    flows = table.each(lambda channel: channel.flow)
    has_import, has_export = (np.isin(meter, table.meter[flows == f]) for f in ("import", "export"))
    for known, sought, sign, applies in (
        (rows.import_kwh, rows.export_kwh, -1, has_import & ~has_export),
        (rows.export_kwh, rows.import_kwh, 1, has_export & ~has_import),
    ):
        found = np.maximum(known[at[applies]] + sign * net.kwh[applies], 0).round(9)
        sought[at[applies]] = np.where(np.isnan(found), sought[at[applies]], found)


def _zero_skipped_hours(days: _Rows, zone: str | None) -> None:
    """When clocks go forward, the one hour that a day lacks is not missing: it never was."""
    per_hour, midnight = days.import_kwh.shape[1] // 24, (days.keys & 0xFFFFFFFF) * DAY
    if not per_hour or not len(midnight):
        return
    for hour in changing_hours(zone, midnight, repeated=False).tolist():
        rows, first = np.flatnonzero(midnight == hour // DAY * DAY), hour % DAY // HOUR * per_hour
        for kwh in (days.import_kwh, days.export_kwh):
            if kwh is None:
                continue
            lacking = np.isnan(kwh[rows])
            # End stamps move the hole one interval back.
            places = [first, *(max(first - back, 0) for back in (1, 2, per_hour))]
            for start in places:
                hole = slice(start, start + per_hour)
                is_sure = (lacking.sum(axis=1) == per_hour) | (zone is not None and start == first)
                fits = lacking[:, hole].all(axis=1) & is_sure
                kwh[rows[fits], hole] = 0
                days.flags[rows[fits]] |= DayFlag.CLOCK_CHANGE.value
