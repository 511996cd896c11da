"""Periods longer than a day, such as bills: what they add to finer data, and their days."""

import polars as pl

from loadflock.meters.days import DayFlag
from loadflock.meters.measured import Measured, energy, last_day, rate_columns


def uncovered(measured: Measured) -> pl.DataFrame:
    """Return what the periods hold beyond finer data, so that no energy counts twice.

    `open_days` are a period's days that have no row of their own, and its kWh become theirs.
    """
    periods = _without_overlaps(measured.periods).with_columns(open_days="days")
    days = measured.days.join(periods.select("id"), on="id", how="semi", maintain_order="left")
    if days.is_empty():
        return periods
    starts = periods.select("id", start="date", last=last_day())
    inside = days.join_asof(
        starts, left_on="date", right_on="start", by="id", check_sortedness=False
    ).filter(pl.col("date") <= pl.col("last"))
    rates = rate_columns(periods)
    inside = pl.concat([inside, periods.select(rates).clear()], how="diagonal")
    # A rate's remainder is known only if each of the days gives that rate.
    by_rate = (pl.when(pl.col(name).count() == pl.len()).then(pl.col(name).sum()) for name in rates)
    taken = inside.group_by("id", date="start").agg(
        *by_rate,
        kwh=pl.col("kwh").sum() + pl.col("loose_kwh").sum(),
        export_kwh=pl.col("export_kwh").sum() + pl.col("loose_export_kwh").sum(),
        taken_days=pl.len().cast(pl.Int32),
    )
    both = periods.join(taken, ["id", "date"], "left", suffix=" taken", maintain_order="left")
    rest = (
        pl.when(pl.col("taken_days").is_null())
        .then(name)
        .otherwise((pl.col(name) - pl.col(f"{name} taken")).round(9).clip(0))
        for name in ("kwh", "export_kwh", *rates)
    )
    both = both.with_columns(*rest, open_days=pl.col("days") - pl.col("taken_days").fill_null(0))
    return both.filter(pl.col("open_days") > 0).select(periods.columns)


def _without_overlaps(periods: pl.DataFrame) -> pl.DataFrame:
    """Leave out totals of shorter periods, and end each other one before the next begins."""
    is_followed = (pl.col("id") == pl.col("id").shift(-1)).fill_null(False)
    room = (pl.col("date").shift(-1) - pl.col("date")).dt.total_days().cast(pl.Int32)
    if not periods.select((is_followed & (room < pl.col("days"))).any()).item():
        return periods
    periods = periods.sort("id", "date", -pl.col("days"))
    soonest_end = last_day().shift(-1).cum_min(reverse=True).over("id")
    periods = periods.filter((last_day() < soonest_end).fill_null(True))
    return periods.with_columns(days=pl.min_horizontal("days", pl.when(is_followed).then(room)))


def spread(periods: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """Share each of the `uncovered` periods evenly among its days that are not among `days`."""
    first = pl.col("date").cast(pl.Int32)
    rows = periods.with_columns(
        energy(periods) / pl.col("open_days"),
        flags=pl.col("flags") | DayFlag.SPREAD.value,
        period_start="date",
        date=pl.int_ranges(first, first + pl.col("days"), dtype=pl.Int32),
    )
    rows = rows.explode("date").with_columns(pl.col("date").cast(pl.Date))
    if (periods["open_days"] < periods["days"]).any():
        rows = rows.join(days, on=["id", "date"], how="anti", maintain_order="left")
    return rows
