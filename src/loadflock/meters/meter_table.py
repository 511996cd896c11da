"""From the counts of days and energy to the table of meters, with a status for each."""

import math

import polars as pl

from loadflock.language.status import Status
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.days import MINUTES_PER_DAY, EnergyBooks, slot_minutes_for
from loadflock.meters.findings import Notes
from loadflock.meters.measured import rate_columns
from loadflock.tables.parsing.cells import id_numbers, loose_ids
from loadflock.tables.table import quoted

_USUAL_MIN_DAYS = 28
# A meter that takes over from another starts within so many days of the other's last.
_HANDOVER_DAYS = 3
# The slot is the shortest that this share of the data can fill without being spread.
_SLOT_SHARE = 0.9

_INTERVAL = pl.col("interval_minutes")
_IS_PERIOD = _INTERVAL > MINUTES_PER_DAY


def table_slot_minutes(counts: pl.DataFrame) -> int:
    """Choose the one slot of a day table. It is the day, if most meters give only daily totals."""
    counts = counts.filter(~_IS_PERIOD, pl.col("days") > 0)
    finer = counts.filter(_INTERVAL < MINUTES_PER_DAY)
    if finer.is_empty() or 2 * finer["id"].n_unique() < counts["id"].n_unique():
        return MINUTES_PER_DAY
    days_at = dict(finer.group_by(_INTERVAL).agg(pl.col("days").sum()).rows())
    for slot in sorted({slot_minutes_for(minutes) for minutes in (*days_at, 30, 60)}):
        fitting = sum(days for minutes, days in days_at.items() if slot % minutes == 0)
        if fitting >= _SLOT_SHARE * sum(days_at.values()):
            return slot
    return 60


def by_meter(counts: pl.DataFrame) -> pl.DataFrame:
    """Add up each meter's counts. Its interval is the commonest of its finest resolution."""
    if not counts["id"].is_duplicated().any():
        return counts.sort("id")
    grade = (_INTERVAL >= MINUTES_PER_DAY).cast(pl.Int8) + _IS_PERIOD.cast(pl.Int8)
    counts = counts.sort("id", pl.col("days") == 0, grade, -pl.col("days"), _INTERVAL)
    rates = rate_columns(counts)
    merged = counts.group_by("id", maintain_order=True).agg(
        _INTERVAL.first(),
        pl.col("first_date").min(),
        pl.col("last_date").max(),
        pl.exclude("id", "interval_minutes", "first_date", "last_date", *rates).sum(),
        *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in rates),
    )
    return merged.select(counts.columns)


def judged(
    counts: pl.DataFrame, slot_minutes: int, cleaning: Cleaning, spreads_periods: bool
) -> pl.DataFrame:
    """Return the table of meters. Those known mostly by long periods are judged among themselves.

    Unless the table `spreads_periods` over days, the sound ones of those have the status MONTHLY,
    and any other meter's periods count as measured but not as used.
    """
    counts = counts.with_columns(period_days=pl.col("days") * _IS_PERIOD)
    whole = by_meter(counts)
    if not whole["period_days"].sum():
        return _with_resolution(_with_status(whole, slot_minutes, cleaning))
    kept = ["id", "measured_kwh", "export_kwh", "period_days", *rate_columns(counts)]
    on_days = by_meter(counts.filter(~_IS_PERIOD)).update(whole.select(kept), on="id")
    on_days = _with_status(on_days, slot_minutes, cleaning)
    billed = whole.filter(2 * pl.col("period_days") > pl.col("days"))
    billed = billed.join(on_days.filter(status=Status.OK.value), on="id", how="anti")
    if spreads_periods:
        on_days = _with_status(whole.join(billed, on="id", how="anti"), slot_minutes, cleaning)
    billed = _with_status(billed, MINUTES_PER_DAY, cleaning)
    if not spreads_periods:
        billed = billed.with_columns(
            pl.col("status").replace(Status.OK.value, Status.MONTHLY.value)
        )
    meters = pl.concat([on_days.join(billed, on="id", how="anti"), billed])
    return _with_resolution(meters.sort("id"))


def resolutions(counts: pl.DataFrame) -> pl.DataFrame:
    """Return each meter's `id` and `resolution`."""
    return _with_resolution(by_meter(counts)).select("id", "resolution")


def count_resolutions(meters: pl.DataFrame) -> dict[str, int]:
    """Count the meters that have readings by their resolution, from the finest."""
    counts = dict(meters.filter(pl.col("days") > 0)["resolution"].value_counts().rows())
    return {kind: counts[kind] for kind in ("intervals", "daily", "monthly") if kind in counts}


def _with_resolution(meters: pl.DataFrame) -> pl.DataFrame:
    finer = (
        pl.when(_INTERVAL < MINUTES_PER_DAY).then(pl.lit("intervals")).otherwise(pl.lit("daily"))
    )
    resolution = pl.when(_IS_PERIOD).then(pl.lit("monthly")).otherwise(finer)
    return meters.with_columns(resolution=resolution)


def _with_status(meters: pl.DataFrame, slot_minutes: int, cleaning: Cleaning) -> pl.DataFrame:
    """Each meter is judged against the typical one, so that a short export is still usable."""
    first, last = (pl.col(name).cast(pl.Int32) for name in ("first_date", "last_date"))
    span, usable = last - first + 1, pl.col("usable_days")
    has_days = pl.col("days") > 0

    def typical(value: pl.Expr, quantile: float = 0.5) -> pl.Expr:
        return value.filter(usable > 0).quantile(quantile, "lower")

    min_days = cleaning.min_days or pl.min_horizontal(_USUAL_MIN_DAYS, typical(usable) / 2).clip(1)
    is_brief = span < cleaning.min_coverage * typical(span)
    # Bills that come every other month do not all end together.
    allowed = (pl.col("interval_minutes") // MINUTES_PER_DAY - 1).clip(0)
    silent_days = typical(last, 1 / 3) - last - allowed
    late_days = first - typical(first, 2 / 3)
    estimated = pl.col("estimated_days") / pl.col("days")
    is_patchy = usable / span < cleaning.min_coverage * typical(usable / span)
    is_guessed = (estimated > cleaning.max_estimated_share) & (
        typical(estimated) <= cleaning.max_estimated_share
    )
    is_idle = (pl.col("used_kwh") < cleaning.idle_daily_kwh * usable) | (
        pl.col("idle_days") > cleaning.max_idle_share * usable
    )
    is_coarse = pl.col("interval_minutes") > max(slot_minutes, 60)
    reasons = {
        Status.NO_READINGS: ~has_days,
        Status.COARSE_INTERVAL: is_coarse & (slot_minutes < MINUTES_PER_DAY),
        Status.VACANT: is_idle,
        Status.NEW: is_brief & (late_days > 0) & (late_days > silent_days),
        Status.CLOSED: (silent_days > cleaning.closed_after_days) | (is_brief & (silent_days > 0)),
        Status.POOR_QUALITY: is_patchy | is_guessed,
        Status.TOO_FEW_DAYS: (usable < min_days) | (usable == 0),
    }
    status = pl.coalesce(
        *(pl.when(applies).then(pl.lit(name.value)) for name, applies in reasons.items()),
        pl.lit("ok"),
    )
    leading = ["first_date", "last_date", "interval_minutes"]
    return meters.select("id", status.alias("status"), *leading, pl.exclude("id", *leading))


def renamed_ids(meters: pl.DataFrame, notes: Notes) -> dict[str, str]:
    """Map each id that goes on where one with its number stops, as N0035001 does, to that one."""
    first, last = pl.col("first_date"), pl.col("last_date")
    keys = id_numbers(meters["id"]).fill_null(loose_ids(meters["id"]))
    rows = meters.select("id", first, last, key=keys).drop_nulls()
    rows = rows.filter(pl.col("key").is_duplicated()).sort(first, "id")
    pause = (first - last.shift()).dt.total_days()
    follows = pause.is_between(0, _HANDOVER_DAYS) & (first > first.shift())
    rows = rows.filter(follows.all().over("key"))
    pairs = rows.select("id", earlier=pl.col("id").first().over("key")).rows()
    earlier = {new: old for new, old in pairs if new != old}
    notes.add("renamed", len(earlier), (f"{quoted(a)} → {quoted(b)}" for b, a in earlier.items()))
    return earlier


def with_handovers(meters: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Add `handed_over`: the meter stops just as others start, perhaps in its place."""
    first, last = (pl.col(name).cast(pl.Int32) for name in ("first_date", "last_date"))
    later = meters.filter(first > first.min()).select(first).to_series()
    starts = dict(later.value_counts().rows())
    on_day, next_day = (
        day.replace_strict(starts, default=0, return_dtype=pl.Int64) for day in (last, last + 1)
    )
    is_replaced = (last < last.max()) & (2 * (on_day + next_day) >= pl.len().over("last_date"))
    meters = meters.with_columns(handed_over=(is_replaced & (first < last)).fill_null(False))
    replaced = meters.filter("handed_over")["id"]
    notes.add("handovers", len(replaced), map(quoted, replaced))
    return meters


def energy_books(meters: pl.DataFrame) -> EnergyBooks:
    """Add up the meters' energy. That of sound meters is used, whatever their resolution."""
    included = meters.filter(pl.col("status").is_in([Status.OK.value, Status.MONTHLY.value]))
    measured, used = math.fsum(meters["measured_kwh"]), math.fsum(included["used_kwh"])
    filled, exported = math.fsum(included["filled_kwh"]), math.fsum(meters["export_kwh"])
    return EnergyBooks(measured, used, measured - used, filled, exported)
