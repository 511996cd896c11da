"""Judging the data as a whole: what stops the run, and what the user is only told."""

from collections.abc import Sequence

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.meters.findings import Notes
from loadflock.meters.meter_table import table_slot_minutes
from loadflock.meters.reading.assemble.inference import Conventions, Evidence
from loadflock.meters.reading.records import Input
from loadflock.tables.table import quoted

MAX_SPAN_YEARS = 50
# Past this share of broken cells, the file is more likely misread than dirty.
_MOST_BROKEN = 0.25
# A typical home outside this range suggests the wrong unit.
_HOME_DAILY_KWH = (0.05, 300)
# Conflicts that leave more than this share of the energy in doubt are the user's to settle.
_MOST_DISPUTED = 0.005

_say = phrases_of("reading")


def named(inputs: Sequence[Input]) -> Phrase | str:
    names = {name for found in inputs for name in found.files}
    return min(names) if len(names) == 1 else _say("the_files", count=len(names))


def check_cells(readings: int, notes: Notes, inputs: Sequence[Input]) -> None:
    for code in ("bad_numbers", "bad_times", "ragged_rows", "no_id"):
        count = notes.counts[code]
        if count > _MOST_BROKEN * (readings + (0 if code == "bad_numbers" else count)):
            raise InputError(_say(f"many_{code}", example=notes.examples[code][0], count=count))
    if not readings:
        raise InputError(_say("no_readings", name=named(inputs)))


def check_readings(
    evidence: Evidence,
    conventions: Conventions,
    notes: Notes,
    inputs: Sequence[Input],
) -> None:
    totals, signs = evidence.totals, evidence.signs
    conflicts = notes.counts["conflicts"]
    is_ramp = 2 * totals["readings_in_daily_ramps"] > totals["readings"]
    is_told = any(found.options.period for found in inputs)
    for code, applies in {
        "which_day": conflicts and notes.counts["no_dates"] > 1,
        "too_sparse": totals["gaps_of_weeks"] > 0.8 * totals["gaps"] and not is_told,
        "long_span": conventions.last_day - conventions.first_day > MAX_SPAN_YEARS * 366,
        "daily_ramps": is_ramp and notes.counts["daily_ramps"],
    }.items():
        if applies:
            raise InputError(_say(code, name=named(inputs), limit=MAX_SPAN_YEARS))
    for found in inputs:
        if signs[found.family, True] > signs[found.family, False]:
            raise InputError(_say("negative_use", name=named([found])))
    notes.add("interval_assumed", not evidence.meters_at)
    in_utc = _in_utc(inputs)
    notes.add("utc", len(in_utc), (found.files[0] for found in in_utc))
    if any(found.options.timezone for found in inputs):
        notes.counts.pop("market_time", None)


def _in_utc(inputs: Sequence[Input]) -> list[Input]:
    return [found for found in inputs if found.clock == "utc" and not found.options.timezone]


def check_clock(counts: pl.DataFrame, inputs: Sequence[Input]) -> None:
    """Refuse hours of the day in UTC, for work that needs the homes' own."""
    if (in_utc := _in_utc(inputs)) and table_slot_minutes(counts) < MINUTES_PER_DAY:
        raise InputError(_say("in_utc", name=in_utc[0].files[0]))


def check_conflicts(
    evidence: Evidence, meters: pl.DataFrame, notes: Notes, inputs: Sequence[Input]
) -> None:
    """Stop where readings contradict each other by much, and nothing says which hold."""
    disputed = evidence.totals["disputed_wh"] / 1000
    total = meters.select("measured_kwh", "export_kwh").to_numpy().sum()
    if disputed > _MOST_DISPUTED * total:
        example = notes.examples.get("conflicts", [_say("other_form")])[0]
        is_most = notes.counts["conflicts"] > 0.75 * evidence.totals["readings"]
        facts = {"name": named(inputs), "kwh": disputed, "total": total, "example": example}
        raise InputError(_say("mostly_conflicts" if is_most else "conflicts", **facts))


def note_quality(
    meters: pl.DataFrame, customers: pl.DataFrame | None, notes: Notes, source: Phrase | str
) -> None:
    for code in ("filled_days", "estimated_days", "abnormal_days"):
        worst = meters.filter(pl.col(code) > 0).sort(code, descending=True, maintain_order=True)
        rows = worst.select("id", code).head().rows()
        examples = (_say("meter_count", meter=quoted(name), count=count) for name, count in rows)
        notes.add(code, int(worst[code].sum()), examples)
    with_days = meters.filter(pl.col("days") > 0, pl.col("resolution") != "monthly")
    intervals = sorted(with_days["interval_minutes"].value_counts().rows())
    examples = (_say("meters_at", minutes=minutes, count=count) for minutes, count in intervals)
    notes.add("mixed_intervals", len(intervals) if len(intervals) > 1 else 0, examples)
    mains = _main_meters(meters, customers)
    notes.add("meter_is_total", len(mains), map(quoted, mains))
    typical = median_daily_kwh(meters)
    if typical and not _HOME_DAILY_KWH[0] <= typical <= _HOME_DAILY_KWH[1]:
        notes.add("unlike_homes", 1, [_say("kwh_a_day", kwh=typical, name=source)])


def _main_meters(meters: pl.DataFrame, customers: pl.DataFrame | None) -> pl.Series:
    """A transformer's own meter exceeds the sum of its homes by the losses in the lines."""
    kwh, rows = pl.col("measured_kwh"), meters.select("id", "measured_kwh")
    is_main = (pl.len() > 4) & (kwh / (kwh.sum() - kwh)).is_between(0.99, 1.15)
    if customers is not None and "area" in customers:
        rows = rows.join(customers.select("id", "area"), "id", "left", maintain_order="left")
        is_main |= is_main.over("area")
    return rows.filter(is_main)["id"]


def median_daily_kwh(meters: pl.DataFrame) -> float | None:
    """The median over meters of the mean kWh on their usable days."""
    mean = (pl.col("used_kwh") + pl.col("filled_kwh")) / pl.col("usable_days")
    return meters.filter(pl.col("usable_days") > 0).select(mean.median()).item()
