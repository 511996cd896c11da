"""Filling short gaps, flagging abnormal days, and giving each meter a status."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from loadflock.arrays import Floats
from loadflock.language.status import Status
from loadflock.meters.days import MINUTES_PER_DAY, DayFlag, Days, EnergyBooks
from loadflock.meters.findings import Notes
from loadflock.settings import Settings
from loadflock.tables.parsing.cells import id_numbers, loose_ids
from loadflock.tables.table import quoted


class Cleaning(Settings):
    """The [cleaning] settings."""

    max_gap_minutes: int = Field(120, ge=0, le=MINUTES_PER_DAY)
    # A day is abnormal if it passes one of these and is also many times the meter's usual.
    # A 22 kW charger beside an 18 kW water heater stays below them.
    max_power_kw: float = Field(50, gt=0)
    max_daily_kwh: float = Field(300, gt=0)
    abnormal_ratio: float = Field(8, ge=1)
    idle_daily_kwh: float = Field(0.2, ge=0)
    max_idle_share: float = Field(0.9, gt=0, le=1)
    # Left unset, four weeks, or half of what the typical meter has if that is less.
    min_days: int | None = Field(None, ge=1)
    min_coverage: float = Field(0.5, ge=0, le=1)
    closed_after_days: int = Field(45, ge=1)
    max_estimated_share: float = Field(0.5, ge=0, le=1)


_USUAL_MIN_DAYS = 28
# A meter that takes over from another starts within so many days of the other's last.
_HANDOVER_DAYS = 3


def clean(days: Days, loose_kwh: Floats, cleaning: Cleaning) -> tuple[Days, pl.DataFrame]:
    """Clean `days` in place. Returns the meters that have any, and counts for every id.

    `loose_kwh` holds each meter's measured import and export that belongs to no slot.
    """
    measured = _row_totals(days.import_kwh)
    exported = np.zeros(len(measured)) if days.export_kwh is None else _row_totals(days.export_kwh)
    days.flags[_abnormal(days, measured, cleaning)] |= DayFlag.ABNORMAL.value
    filled = _fill_gaps(days.import_kwh, days, cleaning)
    days.flags[filled >= 0] |= DayFlag.FILLED.value
    if days.export_kwh is not None:
        _fill_gaps(days.export_kwh, days, cleaning)
    counts = _counts(days, measured, np.maximum(filled, 0), exported, loose_kwh, cleaning)
    present, meter = np.unique(days.meter, return_inverse=True)
    return replace(days, ids=days.ids[present], meter=meter.astype(np.int32)), counts


def _row_totals(kwh: Floats) -> Floats:
    totals = kwh.sum(axis=1)
    gappy = np.isnan(totals)
    totals[gappy] = np.nansum(kwh[gappy], axis=1)
    return totals


def _abnormal(days: Days, daily_kwh: Floats, cleaning: Cleaning) -> NDArray[np.bool_]:
    peak_kw = np.fmax.reduce(days.import_kwh, axis=1, initial=0) * days.import_kwh.shape[1] / 24
    abnormal = np.zeros(len(daily_kwh), np.bool_)
    for values, limit in ((peak_kw, cleaning.max_power_kw), (daily_kwh, cleaning.max_daily_kwh)):
        if (values > limit).any():
            # The upper quartile, so that a workshop's working days are not judged by its Sundays.
            rows = pl.DataFrame({"meter": days.meter, "value": values})
            usual = rows.select(pl.col("value").quantile(0.75, "lower").over("meter")).to_series()
            abnormal |= (values > limit) & (values > cleaning.abnormal_ratio * usual.to_numpy())
    return abnormal


def _fill_gaps(kwh: Floats, days: Days, cleaning: Cleaning) -> Floats:
    """Draw a line across each short gap. Returns the kWh added to each row, or -1 if none."""
    slots, flat = kwh.shape[1], kwh.reshape(-1)
    added = np.full(len(kwh), -1.0)
    missing = np.flatnonzero(np.isnan(flat))
    if not len(missing):
        return added
    is_first = np.diff(missing, prepend=-2) > 1
    gap = np.cumsum(is_first) - 1
    before, length = missing[is_first] - 1, np.bincount(gap)
    after = before + length + 1
    early, late = np.maximum(before, 0) // slots, np.minimum(after, len(flat) - 1) // slots
    is_short = (
        (length * MINUTES_PER_DAY <= cleaning.max_gap_minutes * slots)
        & (before >= 0)
        & (after < len(flat))
    )
    is_short &= (days.meter[early] == days.meter[late]) & (
        (days.date[late] - days.date[early]).astype(int) == late - early
    )
    # A spike must not leak into the day beside it.
    is_short &= (early == late) | (
        (days.flags[early] | days.flags[late]) & DayFlag.ABNORMAL.value == 0
    )
    ahead = is_short & (early < late) & ((before + 1) // slots == early)
    days.flags[early[ahead]] |= DayFlag.FILLED_AHEAD.value
    missing, gap = missing[is_short[gap]], gap[is_short[gap]]
    low, high = flat[before[gap]], flat[after[gap]]
    flat[missing] = low + (high - low) * (missing - before[gap]) / (length[gap] + 1)
    rows = np.unique(missing // slots)
    added[rows] = np.bincount(missing // slots, flat[missing], len(kwh))[rows]
    return added


def _counts(
    days: Days,
    measured: Floats,
    filled: Floats,
    exported: Floats,
    loose_kwh: Floats,
    cleaning: Cleaning,
) -> pl.DataFrame:
    def total(values: NDArray[np.generic]) -> Floats:
        return np.bincount(days.meter, values, len(days.ids)).astype(np.float64)

    def count(rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(days.meter[rows], minlength=len(days.ids))

    bounds = np.searchsorted(days.meter, np.arange(len(days.ids) + 1))
    dates = np.append(days.date, np.datetime64("NaT", "D"))
    has_days, usable = np.diff(bounds) > 0, days.usable
    flagged = {
        f"{str(flag.name).lower()}_days": count(days.flags & flag.value != 0)
        for flag in (DayFlag.FILLED, DayFlag.ESTIMATED, DayFlag.ABNORMAL)
    }
    return pl.DataFrame(
        {
            "id": pl.Series(days.ids, dtype=pl.String),
            "first_date": dates[np.where(has_days, bounds[:-1], -1)],
            "last_date": dates[np.where(has_days, bounds[1:] - 1, -1)],
            "days": np.diff(bounds),
            "usable_days": count(usable),
            **flagged,
            "idle_days": count(usable & (days.daily_kwh < cleaning.idle_daily_kwh)),
            "measured_kwh": total(measured) + loose_kwh[0],
            "used_kwh": total(measured * usable),
            "filled_kwh": total(filled * usable),
            "export_kwh": total(exported) + loose_kwh[1],
        }
    )


def with_status(meters: pl.DataFrame, slot_minutes: int, cleaning: Cleaning) -> pl.DataFrame:
    """Each meter is judged against the typical one, so that a short export is still usable."""
    first, last = (pl.col(name).cast(pl.Int32) for name in ("first_date", "last_date"))
    span, usable = last - first + 1, pl.col("usable_days")
    has_days = pl.col("days") > 0

    def typical(value: pl.Expr, quantile: float = 0.5) -> pl.Expr:
        return value.filter(usable > 0).quantile(quantile, "lower")

    min_days = cleaning.min_days or pl.min_horizontal(_USUAL_MIN_DAYS, typical(usable) / 2).clip(1)
    is_brief = span < cleaning.min_coverage * typical(span)
    silent_days = typical(last, 1 / 3) - last
    late_days = first - typical(first, 2 / 3)
    estimated = pl.col("estimated_days") / pl.col("days")
    is_patchy = usable / span < cleaning.min_coverage * typical(usable / span)
    is_guessed = (estimated > cleaning.max_estimated_share) & (
        typical(estimated) <= cleaning.max_estimated_share
    )
    is_idle = (pl.col("used_kwh") < cleaning.idle_daily_kwh * usable) | (
        pl.col("idle_days") > cleaning.max_idle_share * usable
    )
    reasons = {
        Status.NO_READINGS: ~has_days,
        Status.COARSE_INTERVAL: pl.col("interval_minutes") > max(slot_minutes, 60),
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
    included = meters.filter(status="ok")
    measured, used = math.fsum(meters["measured_kwh"]), math.fsum(included["used_kwh"])
    filled, exported = math.fsum(included["filled_kwh"]), math.fsum(meters["export_kwh"])
    return EnergyBooks(measured, used, measured - used, filled, exported)
