"""Judging the data as a whole: what stops the run, and what the user is only told."""

from collections.abc import Sequence

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.findings import Finding
from loadflock.meters.reading.assemble.inference import Conventions, Evidence
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, Channel, Input
from loadflock.tables.table import quoted

MAX_SPAN_YEARS = 50
# Past this share of broken cells, the file is more likely misread than dirty.
_MOST_BROKEN = 0.25
# A typical home outside this range suggests the wrong unit.
_HOME_DAILY_KWH = (0.05, 300)


def _named(inputs: Sequence[Input]) -> str:
    count = sum(len(found.files) for found in inputs)
    return inputs[0].files[0] if count == 1 else f"the {count} files"


def check_cells(readings: int, notes: Notes, inputs: Sequence[Input]) -> None:
    remedies = {
        "bad_numbers": "Check --value-column and --decimal.",
        "bad_times": "Check --time-column and --date-order.",
        "ragged_rows": "Is a decimal comma also the separator? Export the file again.",
        "no_id": "Check --id-column.",
    }
    for code, remedy in remedies.items():
        count = notes.counts.get(code, 0)
        if count > _MOST_BROKEN * (readings + count * (code != "bad_numbers")):
            raise InputError(
                f"{notes.examples[code][0]} That is one of {count:,} such faults. {remedy}"
            )
    if not readings:
        raise InputError(f"There are no electricity readings in {_named(inputs)}.")


def check_readings(
    evidence: Evidence,
    conventions: Conventions,
    notes: Notes,
    inputs: Sequence[Input],
    needs_local_time: bool,
) -> None:
    totals, name = evidence.totals, _named(inputs)
    if not totals["meters_with_days"]:
        raise InputError(
            f"There are no electricity readings in {name}: the values are empty, "
            "or are register readings with no second one soon after. "
            "Daily or finer readings are needed."
        )
    conflicts = notes.counts.get("conflicts", 0)
    if conflicts and notes.counts.get("no_dates", 0) > 1:
        raise InputError(
            f"Nothing says which day each of {name} holds. Put the date in each title or file "
            "name, as in 2024-07-01."
        )
    if totals["repeats"] >= 12 and conflicts > 0.75 * totals["readings"]:
        raise InputError(
            f"In {name}, most times have several different values, as for "
            f"{notes.examples['conflicts'][0]}. If they are of different meters, pass --id-column. "
            "If a column gives the time of day, pass --time-column DATE,TIME."
        )
    if totals["gaps_of_weeks"] > 0.8 * totals["gaps"]:
        raise InputError(
            f"The readings in {name} are a week or more apart. Daily or finer readings are needed. "
            "If day and month were mixed up, pass the other --date-order."
        )
    if conventions.last_day - conventions.first_day > MAX_SPAN_YEARS * 366:
        raise InputError(f"The dates in {name} span more than the limit of {MAX_SPAN_YEARS} years.")
    is_ramp = 2 * totals["readings_in_daily_ramps"] > totals["readings"]
    if is_ramp and "daily_ramps" in notes.counts:
        raise InputError(
            f"The readings in {name} rise all day and start again at midnight. Pass --cumulative "
            "if they are running totals, or --no-cumulative if each is an interval's own use."
        )
    notes.add("interval_assumed", not evidence.meters_at)
    _check_zone(
        [found for found in inputs if found.lacks_zone], conventions, notes, needs_local_time
    )


def _check_zone(
    in_utc: list[Input], conventions: Conventions, notes: Notes, needs_local_time: bool
) -> None:
    if in_utc and needs_local_time and conventions.slot_seconds < DAY:
        raise InputError(
            f"The times in {in_utc[0].files[0]} are in UTC, so the homes' own hours are unknown. "
            "Pass --timezone with their zone, such as Asia/Shanghai, or UTC to keep the times."
        )
    notes.add("utc", len(in_utc), (found.files[0] for found in in_utc))


def note_quality(meters: pl.DataFrame, notes: Notes, inputs: Sequence[Input]) -> None:
    for code in ("filled_days", "estimated_days", "abnormal_days"):
        worst = meters.filter(pl.col(code) > 0).sort(code, descending=True, maintain_order=True)
        examples = (
            f"meter {quoted(name)}: {count}"
            for name, count in worst.select("id", code).head().rows()
        )
        notes.add(code, int(worst[code].sum()), examples)
    intervals = (
        meters.filter(pl.col("days") > 0)["interval_minutes"]
        .value_counts()
        .sort("interval_minutes")
    )
    if len(intervals) > 1:
        notes.add(
            "mixed_intervals",
            len(intervals),
            (f"{n:,} at {minutes} minutes" for minutes, n in intervals.rows()),
        )
    typical = median_daily_kwh(meters)
    if typical and not _HOME_DAILY_KWH[0] <= typical <= _HOME_DAILY_KWH[1]:
        notes.add("unlike_homes", 1, [f"{typical:,.4g} kWh a day in {_named(inputs)}"])


def median_daily_kwh(meters: pl.DataFrame) -> float | None:
    """The median over meters of the mean kWh on their usable days."""
    mean = (pl.col("used_kwh") + pl.col("filled_kwh")) / pl.col("usable_days")
    return meters.filter(pl.col("usable_days") > 0).select(mean.median()).item()


def read_as(
    channels: Sequence[Channel],
    treated_as: set[tuple[str, str]],
    conventions: Conventions,
    inputs: Sequence[Input],
    options: ReadOptions,
) -> Finding:
    """State the unit, interval, stamped end and clock, and which of them were assumed."""
    say, seconds = phrases_of("inspect"), conventions.typical_seconds
    assumed = []
    if seconds < DAY and not options.stamps and not all(c.stamps for c in channels):
        assumed.append(Phrase("findings.assumed_stamps"))
    if not options.timezone and any(found.clock in ("local", "market") for found in inputs):
        assumed.append(Phrase("findings.assumed_clock"))
    sentence = Phrase(
        "findings.read_as_assuming" if assumed else "findings.read_as",
        units=sorted({channel.unit for channel in channels}),
        interval=say("one_day" if seconds == DAY else "minutes", count=seconds / 60),
        values=[say(kind) for kind in sorted({kind for _, kind in treated_as})],
        clock=options.timezone or [say(clock) for clock in sorted({i.clock for i in inputs})],
        assumed=assumed,
    )
    return Finding("read_as", sentence, material=True)
