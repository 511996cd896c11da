"""The second task: one bucket, from readings as written to cleaned days."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.cleaning import Cleaning, clean
from loadflock.meters.days import DayFlag, Days
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble.duplicates import (
    Distinct,
    without_day_totals,
    without_duplicates,
)
from loadflock.meters.reading.assemble.grid import Grid, Merger, to_grid
from loadflock.meters.reading.assemble.inference import (
    Conventions,
    Evidence,
    Trend,
    gather_evidence,
    stamp_votes,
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
from loadflock.meters.reading.layout.vocabulary import unit_named
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, HOUR, Channel, Mark
from loadflock.tables.table import quoted
from loadflock.tables.vocabulary import MISSING_CODES

_BEYOND_ANY_METER = 1e15

_say = phrases_of("reading")


@dataclass(frozen=True)
class BucketJob:
    spills: Sequence[Spill]
    channels: Sequence[Channel]
    options: ReadOptions
    family_options: Mapping[str, ReadOptions]
    cleaning: Cleaning
    folder: Path | None  # where the days go; None keeps them in memory
    conventions: Conventions | None = None

    def given(self, table: SeriesTable, option: str, value: object) -> Mask:
        """The series for whose kind of file an option has this value."""
        return table.each(lambda c: getattr(self.family_options[c.family], option) == value)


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
    readings = without_day_totals(readings, table, notes)
    distinct = without_duplicates(readings, table, job.options, notes)
    disputed = _disputed_shares(distinct)
    readings, stated = without_padding(distinct.readings, table, notes)
    # Rows with no value still show the spacing.
    spacing = Spacing.of(readings, stated)
    has_value = ~np.isnan(readings.value)
    valued = readings.take(has_value)
    trend = Trend.of(valued, table, spacing.per_series(DAY))
    stamps = stamp_votes(valued, spacing.per_series(HOUR))
    evidence = gather_evidence(valued, table, spacing, trend, stamps)
    conventions = job.conventions or Conventions.from_evidence(evidence)
    treatment = _treatment(table, spacing, trend, stamps, conventions, job, notes)
    seconds = spacing.per_reading(readings, conventions.typical_seconds, treatment.end_stamped)
    _add_second_pass(valued, distinct.second_pass, treatment)
    in_period = _in_period(valued, table, conventions, notes)
    seconds = pick(pick(seconds, has_value), in_period)
    spans, unplaced = _spans(valued.take(in_period), seconds, treatment, table, job.cleaning, notes)
    del readings, valued, distinct
    intervals = spacing.per_series(conventions.typical_seconds)
    spans = _with_usual_sign(spans, table, job, evidence)
    days, loose_kwh, disputed_kwh = _days(
        spans, unplaced, table, intervals, conventions.slot_seconds, job, notes
    )
    if disputed.any():
        shares = np.where(treatment.is_register, *disputed)
        kwh = np.bincount(spans.series, np.abs(spans.kwh), len(table))
        disputed_kwh += np.bincount(table.meter, shares * kwh)
    evidence.totals["disputed_wh"] = round(1000 * disputed_kwh.sum())
    _flag_disputed(days, disputed_kwh)
    _zero_skipped_hours(days, job.options.timezone)
    days, meters = clean(days, loose_kwh, job.cleaning)
    result = BucketResult(evidence, conventions, notes, _with_intervals(meters, table, intervals))
    if len(days.ids):
        result.load, result.has_export = stored(days, job.folder), days.export_kwh is not None
        result.first_start = int(spans.start.min())
        evidence.totals["meters_with_days"] = len(days.ids)
    result.treated_as = _treated_as(table, treatment)
    return result


def _disputed_shares(distinct: Distinct) -> Floats:
    """For each series, the share that conflicts leave in doubt: of its readings, and of its sum."""
    readings, count = distinct.readings, distinct.readings.series_count
    if not len(distinct.disputed):
        return np.zeros((2, count))
    series = readings.series[distinct.disputed]
    sums = readings.per_series(np.add, np.abs(np.nan_to_num(readings.value)))
    by_count = np.bincount(series, minlength=count) / np.maximum(readings.counts, 1)
    by_sum = np.bincount(series, distinct.spread, count) / np.maximum(sums, 1e-9)
    return np.array([by_count, by_sum])


def _flag_disputed(days: Days, disputed_kwh: Floats) -> None:
    """A few meters in conflict do not stop a large run, but their days count as estimates."""
    if disputed_kwh.any():
        kwh = np.bincount(days.meter, np.nansum(days.import_kwh, axis=1), len(days.ids))
        days.flags[(disputed_kwh > 0.05 * kwh)[days.meter]] |= DayFlag.ESTIMATED.value


def _blank_placeholders(readings: Readings, table: SeriesTable, notes: Notes) -> None:
    odd = np.flatnonzero((readings.value <= -999) | (readings.value >= _BEYOND_ANY_METER))
    values = readings.value[odd]
    odd = odd[np.isin(values, MISSING_CODES) | (np.abs(values) >= _BEYOND_ANY_METER)]
    if (is_void := readings.marked(Mark.VOID)).any():
        odd = np.union1d(odd, np.flatnonzero(is_void & (readings.value == 0)))
    notes.add("placeholders", len(odd), readings.described(table, odd))
    readings.value[odd] = np.nan


def _treatment(
    table: SeriesTable,
    spacing: Spacing,
    trend: Trend,
    votes: dict[str, Mask],
    conventions: Conventions,
    job: BucketJob,
    notes: Notes,
) -> Treatment:
    """Settle for each series what the user, its file or the data as a whole says of it."""
    is_power = table.each(lambda channel: unit_named(channel.unit).is_power)
    is_gain = table.each(lambda channel: channel.is_gain)
    is_told, is_denied = job.given(table, "cumulative", True), job.given(table, "cumulative", False)
    if is_told.all() and (is_power.all() or trend.is_surely_not.all()):
        raise InputError(_say("cumulative_power" if is_power.all() else "not_cumulative"))
    is_likely = table.each(lambda c: c.named_register or c.family in conventions.cumulative)
    is_register = is_told | (is_likely & ~trend.is_surely_not) | trend.is_surely_register
    is_register |= trend.runs_both_ways
    is_register &= ~(is_denied | is_power | is_gain)
    stated = table.each(lambda channel: channel.stamps)
    usual = table.each(lambda channel: channel.family in conventions.end_stamped)
    ends = np.where(stated == "", np.where(votes["sure"], votes["end"], usual), stated == "end")
    # Numbered slots and whole formats leave no doubt, whatever the option says of other files.
    told_end = job.given(table, "stamps", "end")
    ends = ((ends & job.given(table, "stamps", None)) | told_end) & (stated != "fixed")
    # A dial shows its own turns. Energy that was worked out from it has been multiplied.
    is_dial, is_open = is_register | is_gain, job.given(table, "multiply", None)
    if (is_open & is_power & (table.multiplier != 1)).any():
        raise InputError(_say("power_multiplier"))
    multiplied = job.given(table, "multiply", True) | (is_open & is_dial)
    multiplier = np.where(multiplied, table.multiplier, 1)
    scale = table.each(lambda channel: unit_named(channel.unit).scale) * multiplier
    _note_series(notes, "multiplier_unused", table, is_open & ~is_dial & (table.multiplier != 1))
    _note_series(notes, "irregular", table, spacing.irregular)
    _note_series(notes, "daily_ramps", table, trend.restarts_daily & ~(is_register | is_denied))
    end_stamped = np.where(is_register, told_end, ends)
    return Treatment(is_register, is_power, end_stamped, spacing.irregular, trend, scale)


def _note_series(notes: Notes, code: str, table: SeriesTable, applies: Mask) -> None:
    ids = table.ids[np.unique(table.meter[applies])]
    notes.add(code, len(ids), (_say("meter", meter=quoted(name)) for name in ids))


def _treated_as(table: SeriesTable, treatment: Treatment) -> set[tuple[str, str]]:
    stamped = np.where(treatment.end_stamped, "end_stamps", "start_stamps")
    kinds = np.where(treatment.is_register, "registers", stamped)
    return set(zip(table.each(lambda c: c.family).tolist(), kinds.tolist(), strict=True))


def _add_second_pass(readings: Readings, second_pass: Floats, treatment: Treatment) -> None:
    """A register's next reading holds the second pass already."""
    if len(second_pass):
        twice = np.flatnonzero(readings.marked(Mark.REPEAT))
        readings.value[twice] += second_pass * ~treatment.is_register[readings.series[twice]]


def _in_period(
    readings: Readings, table: SeriesTable, conventions: Conventions, notes: Notes
) -> Mask:
    start, stop = conventions.first_day * DAY, (conventions.last_day + 1) * DAY
    inside = (readings.time >= start) & (readings.time < stop)
    stray = np.flatnonzero(~inside)
    notes.add("stray_dates", len(stray), readings.described(table, stray))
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
    dials = readings.take(dial), pick(seconds, dial)
    gains, unplaced = register_spans(*dials, treatment, table, cleaning, notes)
    others = interval_spans(readings.take(~dial), pick(seconds, ~dial), treatment)
    return others.joined(gains), unplaced


def _with_usual_sign(spans: Spans, table: SeriesTable, job: BucketJob, evidence: Evidence) -> Spans:
    """Make use positive where the user says that it is not, and tally the signs for a check."""
    is_taken = table.each(lambda channel: channel.direction == "import")
    if (is_reversed := job.given(table, "negative", "import") & is_taken).any():
        spans = replace(spans, kwh=np.where(is_reversed[spans.series], -spans.kwh, spans.kwh))
    step = 1 if spans.kwh.min(initial=0) < 0 else 1 + len(spans.kwh) // 20_000 * 2
    some = spans.take(np.arange(0, len(spans.kwh), step))
    is_judged = (is_taken & job.given(table, "negative", None))[some.series]
    # A net meter's days may all be negative in summer, but its nights are not.
    is_net = table.each(lambda channel: channel.flow == "net")[some.series]
    is_night = (some.start + 2 * HOUR) % DAY < 6 * HOUR
    is_judged &= np.where(np.less(some.seconds, DAY), is_night, ~is_net)
    kinds = 2 * table.channel[some.series] + (some.kwh < 0)
    sums = np.bincount(kinds, np.abs(some.kwh) * is_judged * step)
    for at in np.flatnonzero(sums).tolist():
        evidence.signs[table.channels[at // 2].family, bool(at % 2)] += sums[at]
    return spans


def _days(
    spans: Spans,
    unplaced: Floats,
    table: SeriesTable,
    intervals: Ints,
    slot_seconds: int,
    job: BucketJob,
    notes: Notes,
) -> tuple[Days, Floats, Floats]:
    """The days, each meter's import and export that no slot could take, and its kWh in dispute."""
    is_export = table.each(lambda channel: channel.direction == "export")
    is_net = table.each(lambda channel: channel.flow == "net")
    has_negatives = np.isin(np.arange(len(table)), spans.series[spans.kwh < 0]) & ~is_export
    _note_series(notes, "negative_readings", table, has_negatives & ~is_net)
    grids, loose, disputed = [], np.zeros((2, len(table.ids))), np.zeros(len(table.ids))
    for side, own in enumerate(_by_direction(spans, is_export, is_net | has_negatives)):
        grid, partial = to_grid(own, slot_seconds, len(table))
        is_derived = is_net | (has_negatives & bool(side))
        merger = Merger(table, intervals, is_derived, job.options.conflicts)
        grids.append(merger.merge(grid))
        kwh = (partial + unplaced * (is_export == side)) * merger.contributed
        loose[side] = np.bincount(table.meter, kwh, len(table.ids))
        disputed += merger.disputed_kwh
        for code, count in merger.counts.items():
            notes.add(code, count)
    days = _aligned(grids[0], grids[1], table)
    if is_net.any():
        net = to_grid(spans.take(is_net[spans.series]), slot_seconds, len(table))[0]
        _complete_from_net(days, Merger(table, intervals, is_net, "first").merge(net), table)
    return days, loose, disputed


def _by_direction(spans: Spans, is_export: Mask, is_signed: Mask) -> tuple[Spans, Spans]:
    """Import and export. In a signed series, a negative reading is export."""
    if not is_export.any() and not is_signed.any():
        return spans, spans.take(np.empty(0, np.intp))
    imports = spans.take(~is_export[spans.series])
    exports = spans.take((is_export | is_signed)[spans.series])
    sent = np.where(is_signed[exports.series], np.maximum(-exports.kwh, 0), np.abs(exports.kwh))
    return replace(imports, kwh=np.maximum(imports.kwh, 0)), replace(exports, kwh=sent)


def _complete_from_net(days: Days, net: Grid, table: SeriesTable) -> None:
    """Net is import less export, so with one of the two it gives the other exactly."""
    if days.export_kwh is None:
        return
    meter = table.meter[net.series]
    keys = days.meter.astype(np.int64) << 32 | days.date.astype(np.int64)
    rows = np.searchsorted(keys, meter << 32 | net.day)
    flows = table.each(lambda channel: channel.flow)
    has_import, has_export = (np.isin(meter, table.meter[flows == f]) for f in ("import", "export"))
    for known, sought, sign, applies in (
        (days.import_kwh, days.export_kwh, -1, has_import & ~has_export),
        (days.export_kwh, days.import_kwh, 1, has_export & ~has_import),
    ):
        found = np.maximum(known[rows[applies]] + sign * net.kwh[applies], 0).round(9)
        sought[rows[applies]] = np.where(np.isnan(found), sought[rows[applies]], found)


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
                is_sure = (lacking.sum(axis=1) == per_hour) | (zone is not None and start == first)
                fits = lacking[:, hole].all(axis=1) & is_sure
                kwh[rows[fits], hole] = 0
                days.flags[rows[fits]] |= DayFlag.CLOCK_CHANGE.value


def _with_intervals(meters: pl.DataFrame, table: SeriesTable, intervals: Ints) -> pl.DataFrame:
    finest = np.minimum.reduceat(intervals, np.searchsorted(table.meter, np.arange(len(table.ids))))
    return meters.with_columns(interval_minutes=pl.Series(np.maximum(finest // 60, 1)))
