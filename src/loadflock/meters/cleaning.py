"""Filling short gaps, finding abnormal days, and counting what each meter has."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from loadflock.arrays import Floats, Mask
from loadflock.meters.days import MINUTES_PER_DAY, DayFlag
from loadflock.meters.measured import Measured, last_day, rate_columns
from loadflock.meters.periods import uncovered
from loadflock.settings import Settings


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

    def fills_as(self, other: "Cleaning") -> bool:
        """Tell whether `fill_gaps` does the same under both."""
        names = ("max_gap_minutes", "max_power_kw", "max_daily_kwh", "abnormal_ratio")
        return all(getattr(self, name) == getattr(other, name) for name in names)


def fill_gaps(measured: Measured, cleaning: Cleaning) -> Measured:
    """Draw a line across each short gap in the curves, in place, and note it in the days.

    A day's result depends on no more than the days before and after it.
    """
    days = measured.days
    filled, flags = np.zeros(len(days)), np.zeros(len(days), np.uint8)
    is_complete = days["kwh"].is_not_null().to_numpy().copy()
    for slots, kwh in measured.import_kwh.items():
        rows = np.flatnonzero(measured.has_slots(slots))
        goes_on = _goes_on(measured, rows, cleaning)
        filled[rows], flags[rows], is_complete[rows] = _fill(kwh, goes_on, cleaning)
        if slots in measured.export_kwh:
            # Most meters have no export, and their rows are one long gap.
            own = np.flatnonzero(measured.is_exporter[measured.meter[rows]])
            exported = measured.export_kwh[slots][own]
            _fill(exported, goes_on[own], cleaning)
            measured.export_kwh[slots][own] = exported
    days = days.with_columns(filled_kwh=filled, fill_flags=flags, is_complete=is_complete)
    return replace(measured, days=days)


def _goes_on(measured: Measured, rows: NDArray[np.intp], cleaning: Cleaning) -> Mask:
    """Which of some rows a line may join to the one before. A spike must not leak into that."""
    days = measured.days
    goes_on = np.diff(days["date"].to_physical().to_numpy()[rows]) == 1
    goes_on &= np.diff(measured.meter[rows]) == 0
    for column, limit in (("peak_kw", cleaning.max_power_kw), ("kwh", cleaning.max_daily_kwh)):
        values = days[column].to_numpy()[rows]
        low, high = np.minimum(values[1:], values[:-1]), np.maximum(values[1:], values[:-1])
        goes_on &= ~((high > limit) & (high > cleaning.abnormal_ratio * low))
    return np.r_[False, goes_on]


def _fill(kwh: Floats, goes_on: Mask, cleaning: Cleaning) -> tuple[Floats, NDArray[np.uint8], Mask]:
    """Fill curves. Returns for each the kWh added, its flags, and whether it is now complete."""
    slots, flat = kwh.shape[1], kwh.reshape(-1)
    flags, is_complete = np.zeros(len(kwh), np.uint8), np.ones(len(kwh), np.bool_)
    missing = np.flatnonzero(np.isnan(flat))
    is_first = np.diff(missing, prepend=-2) > 1
    gap = np.cumsum(is_first) - 1
    before, length = missing[is_first] - 1, np.bincount(gap)
    after = before + length + 1
    early, late = np.maximum(before, 0) // slots, np.minimum(after, len(flat) - 1) // slots
    is_short = length * MINUTES_PER_DAY <= cleaning.max_gap_minutes * slots
    is_short &= (before >= 0) & (after < len(flat))
    is_short &= (early == late) | (goes_on[late] & goes_on[np.minimum(early + 1, late)])
    ahead = is_short & (early < late) & ((before + 1) // slots == early)
    flags[early[ahead]] = DayFlag.FILLED_AHEAD.value
    is_complete[missing[~is_short[gap]] // slots] = False
    missing, gap = missing[is_short[gap]], gap[is_short[gap]]
    low, high = flat[before[gap]], flat[after[gap]]
    flat[missing] = low + (high - low) * (missing - before[gap]) / (length[gap] + 1)
    flags[missing // slots] |= DayFlag.FILLED.value
    added = np.bincount(missing // slots, flat[missing], len(kwh)).astype(np.float64)
    return added, flags, is_complete


def flagged_days(measured: Measured, cleaning: Cleaning) -> pl.DataFrame:
    """Return the days with all their `flags`: of the source, of filling, and ABNORMAL."""
    days = measured.days.with_columns(flags=pl.col("flags") | pl.col("fill_flags"))
    limits = {"peak_kw": cleaning.max_power_kw, "kwh": cleaning.max_daily_kwh}
    for column, limit in limits.items():
        days = _with_abnormal(days, pl.col(column).fill_null(0), limit, cleaning)
    return days


def flagged_periods(measured: Measured, cleaning: Cleaning) -> pl.DataFrame:
    """Return the `uncovered` periods, with ABNORMAL among their `flags` where it applies."""
    daily_kwh = pl.col("kwh").fill_null(0) / pl.col("open_days")
    return _with_abnormal(uncovered(measured), daily_kwh, cleaning.max_daily_kwh, cleaning)


def _with_abnormal(
    rows: pl.DataFrame, value: pl.Expr, limit: float, cleaning: Cleaning
) -> pl.DataFrame:
    if not rows.select((value > limit).any()).item():
        return rows
    # The upper quartile, so that a workshop's working days are not judged by its Sundays.
    usual = value.quantile(0.75, "lower").over(pl.col("id").rle_id())
    is_abnormal = (value > limit) & (value > cleaning.abnormal_ratio * usual)
    flag = is_abnormal.cast(pl.UInt8) * DayFlag.ABNORMAL.value
    return rows.with_columns(flags=pl.col("flags") | flag)


def count(measured: Measured, cleaning: Cleaning) -> pl.DataFrame:
    """Count days and energy, in a row for each meter and each interval at which it was read."""
    days = flagged_days(measured, cleaning).with_columns(last_date="date", open_days=1)
    counts = _counts(days, cleaning)
    if measured.periods.is_empty():
        return counts
    periods = flagged_periods(measured, cleaning).with_columns(
        last_date=last_day(),
        is_complete=pl.col("kwh").is_not_null(),
        **dict.fromkeys(("filled_kwh", "loose_kwh", "loose_export_kwh"), 0.0),
    )
    return pl.concat([counts, _counts(periods, cleaning)], how="diagonal")


def with_unread(counts: pl.DataFrame, roster: pl.DataFrame) -> pl.DataFrame:
    """Add a row of zeros for each of the roster's meters that has no counts."""
    unread = roster.join(counts, on="id", how="anti")
    if unread.is_empty():
        return counts
    zeros = pl.col(*(name for name in counts.columns[4:] if name not in rate_columns(counts)))
    return pl.concat([counts, unread], how="diagonal").with_columns(zeros.fill_null(0))


def _counts(rows: pl.DataFrame, cleaning: Cleaning) -> pl.DataFrame:
    """Sums are taken in the rows' order, so that no bit depends on which meters share a bucket."""
    keys = pl.col("id").rle_id().cast(pl.Int64) * 2**32 + pl.col("interval_minutes")
    runs = rows.select(keys.rle()).to_series().struct.unnest()
    lengths = runs["len"].to_numpy().astype(np.intp)
    _, first_runs, group = np.unique(runs["value"], return_index=True, return_inverse=True)
    ends = np.cumsum(lengths)
    last_rows = np.zeros(len(first_runs), np.intp)
    np.maximum.at(last_rows, group, ends - 1)
    group = np.repeat(group, lengths)

    def total(values: NDArray[Any]) -> Floats:
        return np.bincount(group, values, len(first_runs)).astype(np.float64)

    def column(name: str) -> NDArray[Any]:
        return rows[name].fill_null(0).to_numpy()

    def days_where(holds: Mask) -> NDArray[np.int64]:
        return total(days * holds).astype(np.int64) if holds.any() else np.zeros_like(last_rows)

    kwh, filled, flags, days = map(column, ("kwh", "filled_kwh", "flags", "open_days"))
    usable = rows["is_complete"].to_numpy() & (flags & DayFlag.ABNORMAL.value == 0)
    flagged = {
        f"{str(flag.name).lower()}_days": days_where(flags & flag.value != 0)
        for flag in (DayFlag.FILLED, DayFlag.ESTIMATED, DayFlag.ABNORMAL)
    }
    rates = (
        pl.Series(name, total(column(name))).set(pl.Series(days_where(is_known) == 0), None)
        for name in rate_columns(rows)
        if (is_known := rows[name].is_not_null().to_numpy()).any()
    )
    firsts = rows.select("id", "interval_minutes", first_date="date")[(ends - lengths)[first_runs]]
    return firsts.with_columns(
        last_date=rows["last_date"].gather(last_rows),
        days=total(days).astype(np.int64),
        usable_days=days_where(usable),
        **flagged,
        idle_days=days_where(usable & (kwh + filled < cleaning.idle_daily_kwh * days)),
        export_days=days_where(rows["export_kwh"].is_not_null().to_numpy()),
        measured_kwh=total(kwh + column("loose_kwh")),
        used_kwh=total(kwh * usable),
        filled_kwh=total(filled * usable),
        export_kwh=total(column("export_kwh") + column("loose_export_kwh")),
    ).with_columns(rates)
