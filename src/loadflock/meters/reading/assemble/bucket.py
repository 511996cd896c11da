"""The second task: one bucket, from readings as written to what was measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.cleaning import Cleaning, count, with_unread
from loadflock.meters.days import DayFlag
from loadflock.meters.findings import Notes
from loadflock.meters.measured import Measured
from loadflock.meters.reading.assemble import joining
from loadflock.meters.reading.assemble.duplicates import (
    Distinct,
    without_day_totals,
    without_duplicates,
)
from loadflock.meters.reading.assemble.inference import (
    Conventions,
    Evidence,
    Trend,
    gather_evidence,
    stamp_votes,
)
from loadflock.meters.reading.assemble.intervals import Spacing, without_padding
from loadflock.meters.reading.assemble.long_periods import Sparseness
from loadflock.meters.reading.assemble.placing import Placer
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.assemble.shuffle import Spill, read_bucket
from loadflock.meters.reading.assemble.spans import (
    Spans,
    Treatment,
    interval_spans,
    period_spans,
    pick,
    register_spans,
)
from loadflock.meters.reading.assemble.timezones import by_the_clock
from loadflock.meters.reading.layout.vocabulary import unit_named
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, HOUR, MONTH, Channel, Mark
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
    # Puts a bucket away. Returns it as it is to be counted, and what will find it again.
    keep: Callable[..., tuple[Measured, Any]]
    is_for_store: bool  # `keep` then also takes the readings that the next import may need
    conventions: Conventions | None = None

    def given(self, table: SeriesTable, option: str, value: object) -> Mask:
        """The series for whose kind of file an option has this value."""
        return table.each(lambda c: getattr(self.family_options[c.family], option) == value)


@dataclass
class BucketResult:
    evidence: Evidence
    conventions: Conventions
    notes: Notes
    counts: pl.DataFrame
    kept: Any  # as `keep` gave it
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
    readings = joining.without_replaced(readings) if job.is_for_store else readings
    readings = by_the_clock(readings, table.each(lambda c: c.is_numbered), job.options.timezone)
    readings = without_day_totals(readings, table, notes)
    distinct = without_duplicates(readings, table, job.options, notes)
    disputed = _disputed_shares(distinct)
    readings, stated = without_padding(distinct.readings, table, notes)
    has_value = ~np.isnan(readings.value)
    valued = readings.take(has_value)
    evidence = Evidence()
    is_periodic = _periodic(valued, table, evidence, job)
    # Rows with no value still show the spacing.
    spacing = Spacing.of(readings, np.where(is_periodic, np.maximum(stated, MONTH), stated))
    trend = Trend.of(valued, table, spacing.per_series(DAY))
    stamps = stamp_votes(valued, spacing.per_series(HOUR))
    gather_evidence(evidence, valued, table, spacing, trend, stamps)
    conventions = job.conventions or Conventions.from_evidence(evidence)
    treatment = _treatment(table, spacing, trend, stamps, conventions, job, notes)
    seconds = spacing.per_reading(readings, conventions.typical_seconds, treatment.end_stamped)
    _add_second_pass(valued, distinct.second_pass, treatment)
    in_period = _in_period(valued, table, conventions, notes)
    seconds = pick(pick(seconds, has_value), in_period)
    valued, to_keep = valued.take(in_period), []
    spans = _spans(valued, seconds, treatment, table, job.cleaning, notes)
    if job.is_for_store:
        spans = joining.only_affected(spans, table)
        to_keep.append(joining.to_keep(valued, table, treatment))
    del readings, valued, distinct
    intervals = spacing.per_series(conventions.typical_seconds)
    spans = _with_usual_sign(spans, table, job, evidence)
    measured, disputed_kwh = _place(spans, table, intervals, job, notes)
    if disputed.any():
        shares = np.where(treatment.is_register, *disputed)
        shares *= table.each(lambda channel: not channel.is_in_total)
        kwh = np.bincount(spans.series, np.abs(spans.kwh), len(table))
        disputed_kwh += np.bincount(table.meter, shares * kwh)
    evidence.totals["disputed_wh"] = round(1000 * disputed_kwh.sum())
    measured, kept = job.keep(_with_disputed(measured, table, disputed_kwh), *to_keep)
    counts = with_unread(count(measured, job.cleaning), _roster(table, intervals))
    first_start = int(spans.start.min()) if len(spans.kwh) else None
    facts = counts, kept, first_start, _treated_as(table, treatment)
    return BucketResult(evidence, conventions, notes, *facts)


def _periodic(readings: Readings, table: SeriesTable, evidence: Evidence, job: BucketJob) -> Mask:
    """Pick the series whose readings each cover weeks or months, and tally what shows it."""
    sparseness = Sparseness.of(readings, table)
    evidence.add_votes(table, sparseness.votes)
    evidence.totals["sparse_series"] = int((~sparseness.is_dense & ~sparseness.is_stated).sum())
    families = job.conventions.periodic if job.conventions else evidence.periodic_families()
    family_is = table.each(lambda c: c.family in families) | job.given(table, "period", "month")
    return sparseness.is_periodic(family_is, job.given(table, "period", "day"))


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


def _with_disputed(measured: Measured, table: SeriesTable, disputed_kwh: Floats) -> Measured:
    """A few meters in conflict do not stop a large run, but their days count as estimates."""
    if not disputed_kwh.any():
        return measured
    disputed = pl.col("id").replace_strict(
        table.ids.tolist(), disputed_kwh, return_dtype=pl.Float64
    )
    is_doubtful = disputed > 0.05 * pl.col("kwh").sum().over("id")
    flags = pl.col("flags") | is_doubtful.cast(pl.UInt8) * DayFlag.ESTIMATED.value
    days, periods = (rows.with_columns(flags=flags) for rows in (measured.days, measured.periods))
    return replace(measured, days=days, periods=periods)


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
    periods = spacing.own > DAY, job.given(table, "stamps", "start"), told_end
    return Treatment(is_register, is_power, end_stamped, spacing.irregular, trend, scale, *periods)


def _note_series(notes: Notes, code: str, table: SeriesTable, applies: Mask) -> None:
    ids = table.ids[np.unique(table.meter[applies])]
    notes.add(code, len(ids), (_say("meter", meter=quoted(name)) for name in ids))


def _treated_as(table: SeriesTable, treatment: Treatment) -> set[tuple[str, str]]:
    stamped = np.where(treatment.end_stamped, "end_stamps", "start_stamps")
    kinds = np.where(treatment.is_periodic, "period_totals", stamped)
    dials = np.where(treatment.is_periodic, "period_registers", "registers")
    kinds = np.where(treatment.is_register, dials, kinds)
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
) -> Spans:
    if treatment.is_periodic.any():
        is_long = treatment.is_periodic[readings.series]
        periods = period_spans(readings.take(is_long), treatment, table, cleaning, notes)
        treatment = replace(treatment, is_periodic=np.zeros(len(table), np.bool_))
        others = readings.take(~is_long), pick(seconds, ~is_long)
        return periods.joined(_spans(*others, treatment, table, cleaning, notes))
    if not treatment.is_register.any():
        return interval_spans(readings, seconds, treatment)
    dial = treatment.is_register[readings.series]
    dials = readings.take(dial), pick(seconds, dial)
    gains = register_spans(*dials, treatment, table, cleaning, notes)
    return interval_spans(readings.take(~dial), pick(seconds, ~dial), treatment).joined(gains)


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


def _place(
    spans: Spans, table: SeriesTable, intervals: Ints, job: BucketJob, notes: Notes
) -> tuple[Measured, Floats]:
    """What was measured, and the kWh by which each meter's sources disagree."""
    is_taken = table.each(lambda channel: channel.direction == "import")
    has_negatives = np.isin(np.arange(len(table)), spans.series[spans.kwh < 0]) & is_taken
    is_net = table.each(lambda channel: channel.flow == "net")
    _note_series(notes, "negative_readings", table, has_negatives & ~is_net)
    options = job.options
    placer = Placer(table, intervals, has_negatives, options.conflicts, options.timezone, notes)
    return placer.measured(spans), placer.disputed_kwh


def _roster(table: SeriesTable, intervals: Ints) -> pl.DataFrame:
    finest = np.minimum.reduceat(intervals, np.searchsorted(table.meter, np.arange(len(table.ids))))
    minutes = pl.Series(np.maximum(finest // 60, 1), dtype=pl.Int32)
    return pl.DataFrame({"id": pl.Series(table.ids, dtype=pl.String), "interval_minutes": minutes})
