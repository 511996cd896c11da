"""The second task: one bucket, from readings as written to cleaned days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.meters.cleaning import Cleaning, clean
from loadflock.meters.days import DayFlag, Days
from loadflock.meters.reading.assemble.duplicates import without_duplicates
from loadflock.meters.reading.assemble.grid import Grid, Merger, to_grid
from loadflock.meters.reading.assemble.inference import (
    Conventions,
    Evidence,
    Trend,
    gather_evidence,
)
from loadflock.meters.reading.assemble.intervals import Spacing, without_padding
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.assemble.shuffle import Spill, read_bucket, stored
from loadflock.meters.reading.assemble.spans import (
    Spans,
    Treatment,
    interval_spans,
    pick,
    register_spans,
)
from loadflock.meters.reading.assemble.timezones import by_the_clock, changing_hours
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.vocabulary import UNITS
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, HOUR, Channel, Mark
from loadflock.tables.table import quoted

# What systems write for "no value". A register may really show the positive ones.
_PLACEHOLDERS = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32768)
_BEYOND_ANY_METER = 1e15


@dataclass(frozen=True)
class BucketJob:
    spills: Sequence[Spill]
    channels: Sequence[Channel]
    options: ReadOptions
    cleaning: Cleaning
    folder: Path | None  # where the days go; None keeps them in memory
    conventions: Conventions | None = None


@dataclass
class BucketResult:
    evidence: Evidence
    conventions: Conventions
    notes: Notes
    meters: pl.DataFrame
    load: Callable[[], Days] | None = None
    has_export: bool = False
    first_start: int | None = None
    # For each family, how its series were taken: "registers", "end_stamps" and the like.
    treated_as: set[tuple[str, str]] = field(default_factory=set)


def build_bucket(job: BucketJob, partitions: tuple[int, int]) -> BucketResult | None:
    found = read_bucket(job.spills, job.channels, *partitions)
    if found is None:
        return None
    notes = Notes()
    table, readings = found
    del found
    _blank_placeholders(readings, table, notes)
    readings = by_the_clock(readings, table.each(lambda c: c.is_numbered), job.options.timezone)
    count = len(readings)
    readings, second_pass = without_duplicates(readings, table, job.options.timezone, notes)
    repeats = count - len(readings)
    readings, stated = without_padding(readings, table)
    # Rows with no value still show the spacing.
    spacing = Spacing.of(readings, stated)
    has_value = ~np.isnan(readings.value)
    valued = readings.take(has_value)
    trend = Trend.of(valued, table, spacing.per_series(DAY))
    evidence = gather_evidence(valued, table, spacing, trend)
    evidence.totals["repeats"] = repeats
    conventions = job.conventions or Conventions.from_evidence(evidence)
    treatment = _treatment(table, spacing, trend, conventions, job.options, notes)
    seconds = pick(
        spacing.per_reading(readings, conventions.typical_seconds, treatment.end_stamped), has_value
    )
    _add_second_pass(valued, second_pass, treatment)
    in_period = _in_period(valued, table, conventions, notes)
    spans, unplaced = _spans(
        valued.take(in_period), pick(seconds, in_period), treatment, table, job.cleaning, notes
    )
    del readings, valued
    intervals = spacing.per_series(conventions.typical_seconds)
    days, loose_kwh = _days(spans, unplaced, table, intervals, conventions.slot_seconds, notes)
    _zero_skipped_hours(days, job.options.timezone)
    days, meters = clean(days, loose_kwh, job.cleaning)
    result = BucketResult(evidence, conventions, notes, _with_intervals(meters, table, intervals))
    if len(days.ids):
        result.load, result.has_export = stored(days, job.folder), days.export_kwh is not None
        result.first_start = int(spans.start.min())
        evidence.totals["meters_with_days"] = len(days.ids)
    result.treated_as = _treated_as(table, treatment)
    return result


def _blank_placeholders(readings: Readings, table: SeriesTable, notes: Notes) -> None:
    odd = np.flatnonzero((readings.value <= -999) | (readings.value >= _BEYOND_ANY_METER))
    values = readings.value[odd]
    odd = odd[np.isin(values, _PLACEHOLDERS) | (np.abs(values) >= _BEYOND_ANY_METER)]
    if (is_void := readings.marked(Mark.VOID)).any():
        odd = np.union1d(odd, np.flatnonzero(is_void & (readings.value == 0)))
    notes.add("placeholders", len(odd), readings.described(table, odd))
    readings.value[odd] = np.nan


def _treatment(
    table: SeriesTable,
    spacing: Spacing,
    trend: Trend,
    conventions: Conventions,
    options: ReadOptions,
    notes: Notes,
) -> Treatment:
    is_power = table.each(lambda channel: UNITS[channel.unit].is_power)
    is_gain = table.each(lambda channel: channel.is_gain)
    is_register = _are_registers(table, trend, conventions, options) & ~is_power & ~is_gain
    if options.cumulative and is_power.all():
        raise InputError("--cumulative is for registers in kWh or Wh, but the readings are power.")
    stamps = table.each(
        lambda c: options.stamps or c.stamps or "end" * (c.family in conventions.end_stamped)
    )
    # Numbered slots and whole formats leave no doubt, whatever --stamps says of other files.
    is_fixed = table.each(lambda channel: channel.stamps == "fixed")
    end_stamped = np.where(is_register, options.stamps == "end", (stamps == "end") & ~is_fixed)
    scale = table.each(lambda channel: UNITS[channel.unit].scale)
    multiplied = _are_multiplied(table, is_register | is_gain, is_power, options, notes)
    _note_series(notes, "irregular", table, spacing.irregular)
    _note_series(
        notes,
        "daily_ramps",
        table,
        trend.restarts_daily & ~is_register & (options.cumulative is None),
    )
    return Treatment(
        is_register,
        is_power,
        end_stamped,
        spacing.irregular,
        trend.restarts_daily,
        scale * np.where(multiplied, table.multiplier, 1),
    )


def _are_registers(
    table: SeriesTable, trend: Trend, conventions: Conventions, options: ReadOptions
) -> Mask:
    if options.cumulative is not None:
        if options.cumulative and trend.is_surely_not.all():
            raise InputError(
                "The readings fall about as often as they rise, so they are no register totals. "
                "Leave out --cumulative."
            )
        return np.full(len(table), options.cumulative)
    is_likely = table.each(
        lambda channel: channel.named_register or channel.family in conventions.cumulative
    )
    return (is_likely & ~trend.is_surely_not) | trend.is_surely_register


def _are_multiplied(
    table: SeriesTable, is_register: Mask, is_power: Mask, options: ReadOptions, notes: Notes
) -> Mask:
    """A dial shows its own turns. Energy that was worked out from it has been multiplied."""
    if options.multiply is not None:
        return np.full(len(table), options.multiply)
    if (is_power & (table.multiplier != 1)).any():
        raise InputError(
            "The power readings have a multiplier beside them, which may or may not have been "
            "applied already. Pass --multiply or --no-multiply."
        )
    _note_series(notes, "multiplier_unused", table, ~is_register & (table.multiplier != 1))
    return is_register


def _note_series(notes: Notes, code: str, table: SeriesTable, applies: Mask) -> None:
    ids = table.ids[np.unique(table.meter[applies])]
    notes.add(code, len(ids), (f"meter {quoted(name)}" for name in ids))


def _treated_as(table: SeriesTable, treatment: Treatment) -> set[tuple[str, str]]:
    kinds = {
        "registers": treatment.is_register,
        "end_stamps": ~treatment.is_register & treatment.end_stamped,
        "start_stamps": ~treatment.is_register & ~treatment.end_stamped,
    }
    return {
        (table.channels[c].family, kind)
        for kind, applies in kinds.items()
        for c in np.unique(table.channel[applies])
    }


def _add_second_pass(readings: Readings, second_pass: Floats, treatment: Treatment) -> None:
    """A register's next reading holds the second pass already."""
    if len(second_pass):
        twice = np.flatnonzero(readings.marked(Mark.REPEAT))
        readings.value[twice] += second_pass * ~treatment.is_register[readings.series[twice]]


def _in_period(
    readings: Readings, table: SeriesTable, conventions: Conventions, notes: Notes
) -> Mask:
    inside = (readings.time >= conventions.first_day * DAY) & (
        readings.time < (conventions.last_day + 1) * DAY
    )
    if not inside.all():
        notes.add(
            "stray_dates", (~inside).sum(), readings.described(table, np.flatnonzero(~inside))
        )
    return inside


def _spans(
    readings: Readings,
    seconds: Ints | int,
    treatment: Treatment,
    table: SeriesTable,
    cleaning: Cleaning,
    notes: Notes,
) -> tuple[Spans, Floats]:
    if not treatment.is_register.any():
        return interval_spans(readings, seconds, treatment), np.zeros(len(table))
    dial = treatment.is_register[readings.series]
    gains, unplaced = register_spans(
        readings.take(dial), pick(seconds, dial), treatment, table, cleaning, notes
    )
    return interval_spans(readings.take(~dial), pick(seconds, ~dial), treatment).joined(
        gains
    ), unplaced


def _days(
    spans: Spans,
    unplaced: Floats,
    table: SeriesTable,
    intervals: Ints,
    slot_seconds: int,
    notes: Notes,
) -> tuple[Days, Floats]:
    """The days of every meter, and each meter's import and export that no slot could take."""
    is_export = table.each(lambda channel: channel.direction == "export")
    imports, exports, is_net = _by_direction(spans, is_export, table, notes)
    grids, loose = [], np.zeros((2, len(table.ids)))
    for side, own in enumerate((imports, exports)):
        grid, partial = to_grid(own, slot_seconds, len(table))
        merger = Merger(table, intervals, is_net & bool(side))
        grids.append(merger.merge(grid))
        kwh = (partial + unplaced * (is_export == side)) * merger.contributed
        loose[side] = np.bincount(table.meter, kwh, len(table.ids))
        notes.add("duplicates", merger.repeats)
        notes.add("sources_disagree", merger.conflicts)
        notes.add("part_missing", merger.days_lacking_a_part)
    return _aligned(grids[0], grids[1], table), loose


def _by_direction(
    spans: Spans, is_export: Mask, table: SeriesTable, notes: Notes
) -> tuple[Spans, Spans, Mask]:
    """Import, export, and which series are net. In those, a negative reading is export."""
    is_net = np.zeros(len(table), np.bool_)
    is_net[spans.series[spans.kwh < 0]] = True
    is_net &= ~is_export
    if not is_export.any() and not is_net.any():
        return spans, spans.take(np.empty(0, np.intp)), is_net
    _note_series(notes, "negative_readings", table, is_net)
    imports, exports = (
        spans.take(~is_export[spans.series]),
        spans.take((is_export | is_net)[spans.series]),
    )
    sent = np.where(is_net[exports.series], np.maximum(-exports.kwh, 0), np.abs(exports.kwh))
    return replace(imports, kwh=np.maximum(imports.kwh, 0)), replace(exports, kwh=sent), is_net


def _aligned(imports: Grid, exports: Grid, table: SeriesTable) -> Days:
    """Both directions on the same rows. A meter that never exports has zeros."""
    keys, export_keys = (table.meter[grid.series] << 32 | grid.day for grid in (imports, exports))
    import_kwh, export_kwh, flags = imports.kwh, None, imports.flags
    if len(export_keys):
        keys, rows = np.unique(np.r_[keys, export_keys], return_inverse=True)
        import_kwh = np.full((len(keys), imports.kwh.shape[1]), np.nan)
        export_kwh = np.where(np.isin(keys >> 32, export_keys >> 32)[:, None], import_kwh, 0)
        flags = np.zeros(len(keys), np.uint8)
        import_rows, export_rows = np.split(rows, [len(imports.day)])
        import_kwh[import_rows], flags[import_rows] = imports.kwh, imports.flags
        export_kwh[export_rows] = exports.kwh
    date = (keys & 0xFFFFFFFF).astype("datetime64[D]")
    return Days(table.ids, (keys >> 32).astype(np.int32), date, import_kwh, export_kwh, flags)


def _zero_skipped_hours(days: Days, zone: str | None) -> None:
    """When clocks go forward, the one hour that a day lacks is not missing: it never was."""
    per_hour, midnight = days.import_kwh.shape[1] // 24, days.date.astype(np.int64) * DAY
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
                fits = lacking[:, hole].all(axis=1) & (
                    (lacking.sum(axis=1) == per_hour) | (zone is not None and start == first)
                )
                kwh[rows[fits], hole] = 0
                days.flags[rows[fits]] |= DayFlag.CLOCK_CHANGE.value


def _with_intervals(meters: pl.DataFrame, table: SeriesTable, intervals: Ints) -> pl.DataFrame:
    finest = np.minimum.reduceat(intervals, np.searchsorted(table.meter, np.arange(len(table.ids))))
    return meters.with_columns(interval_minutes=pl.Series(np.maximum(finest // 60, 1)))
