"""Laying an import over what a store holds. It corrects what it covers, but finer data stays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.meters.days import DayFlag
from loadflock.meters.measured import (
    Measured,
    curves_at,
    joined,
    last_day,
    of_curves,
    rate_columns,
)

# What an import did to a day or a period. The first three change the store.
OUTCOMES = ("added", "corrected", "completed", "unchanged", "finer_kept")
OUTCOME = pl.Enum(OUTCOMES)

_KEY = ["id", "date"]
_SAME_KWH = 1e-9
_LOOSE = {"kwh": "loose_kwh", "export_kwh": "loose_export_kwh"}


class Merged(NamedTuple):
    """`outcomes` has a row for each new day or period: its `outcome`, `before_kwh`, `after_kwh`."""

    measured: Measured
    outcomes: pl.DataFrame


def _outcomes(rows: pl.DataFrame, outcome: pl.Expr, before: pl.Expr | pl.Series) -> pl.DataFrame:
    after = pl.col("kwh").fill_null(0)
    return rows.select(*_KEY, outcome=outcome.cast(OUTCOME), before_kwh=before, after_kwh=after)


def _added(rows: pl.DataFrame) -> pl.DataFrame:
    return _outcomes(rows, pl.lit("added"), pl.lit(0.0))


def overlaid_days(old: Measured, new: Measured) -> Merged:
    """Merge days slot by slot. A slot that the new day lacks keeps its value."""
    old_slots, new_slots = _slots_in(old.days, new.days), _slots_in(new.days, old.days)
    fresh = new.keeping(pl.lit(old_slots.is_null()), pl.lit(False))
    parts = [old.keeping(pl.lit(new_slots.is_null()), pl.lit(False)), fresh]
    outcomes = [_added(fresh.days)]
    for before, after in _pairs(old, new, old_slots, new_slots):
        merged = _merged_days(before, after)
        parts.append(merged.measured)
        outcomes.append(merged.outcomes)
    return Merged(joined(parts), pl.concat(outcomes))


def _slots_in(days: pl.DataFrame, wanted: pl.DataFrame) -> pl.Series:
    """For each wanted day, its count of slots among `days`, or null."""
    return wanted.select(_KEY).join(
        days.select(*_KEY, "slots"), _KEY, "left", maintain_order="left"
    )["slots"]


def _pairs(
    old: Measured, new: Measured, old_slots: pl.Series, new_slots: pl.Series
) -> Iterator[tuple[Measured, Measured]]:
    """The days that both have, row for row, gathered by the count of slots in each."""
    kinds = pl.DataFrame({"old": old_slots, "new": new.days["slots"]}).drop_nulls().unique()
    for had, has in sorted(kinds.rows()):
        yield (
            old.keeping(
                (pl.col("slots") == had) & pl.lit(new_slots).eq_missing(has), pl.lit(False)
            ),
            new.keeping(
                (pl.col("slots") == has) & pl.lit(old_slots).eq_missing(had), pl.lit(False)
            ),
        )


class _Curves(NamedTuple):
    """One direction of some days, merged, and for each day what each side gave."""

    kwh: Floats
    from_old: np.ndarray
    from_new: np.ndarray
    overlaps: np.ndarray
    differs: np.ndarray
    grows: np.ndarray


def _merged_curves(old: Floats, new: Floats, new_wins: bool) -> _Curves:
    had, has = ~np.isnan(old), ~np.isnan(new)
    takes = has if new_wins else has & ~had
    masks = had & ~takes, takes, had & has, takes & (np.abs(new - old) > _SAME_KWH), has & ~had
    return _Curves(np.where(takes, new, old), *np.any(masks, axis=2))


def _merged_days(old: Measured, new: Measured) -> Merged:
    had, has = old.days["slots"][0], new.days["slots"][0]
    slots = max(had, has)
    imports, exports = (
        _merged_curves(curves_at(old, slots, column), curves_at(new, slots, column), has >= had)
        for column in _LOOSE
    )
    flags = old.days["flags"].to_numpy() * imports.from_old
    flags |= new.days["flags"].to_numpy() * imports.from_new
    # A day's total says nothing of the day's shape.
    is_shared = (imports.from_old & (had == 1 < has)) | (imports.from_new & (has == 1 < had))
    days = (new if has >= had else old).days.with_columns(
        *(_loose(old.days, new.days, column) for column in _LOOSE),
        *_rates(old.days, new.days, imports, has == had),
        flags=flags | is_shared * np.uint8(DayFlag.ESTIMATED),
        is_signed=pl.when(pl.Series(exports.from_new))
        .then(new.days["is_signed"])
        .otherwise(old.days["is_signed"]),
    )
    has_export = bool(exports.from_old.any() or exports.from_new.any())
    merged = of_curves(days, imports.kwh, exports.kwh if has_export else None)
    return Merged(merged, _judged(old.days, new.days, merged.days, imports, exports))


def _loose(old: pl.DataFrame, new: pl.DataFrame, column: str) -> pl.Series:
    loose = _LOOSE[column]
    return new[loose].zip_with(new[column].is_not_null() | (new[loose] != 0), old[loose])


def _rates(
    old: pl.DataFrame, new: pl.DataFrame, imports: _Curves, is_alike: bool
) -> Iterator[pl.Series]:
    """Two parts of a day add up. Otherwise new rates replace old, which a new total outdates."""
    names = sorted({*rate_columns(old), *rate_columns(new)})
    if not names:
        return
    before, after = (_rate_table(rows, names) for rows in (old, new))
    had, has = (~np.isnan(kwh).all(axis=1) for kwh in (before, after))
    is_apart = ~imports.overlaps & imports.from_old & imports.from_new
    is_whole = new["is_complete"].to_numpy() | imports.differs | ~had
    replaces = (has & is_whole) | (imports.differs & is_alike)
    added = np.where(np.isnan(before), after, before + np.nan_to_num(after))
    kwh = np.where(is_apart[:, None], added, np.where(replaces[:, None], after, before)).round(9)
    yield from (pl.Series(name, kwh[:, n], nan_to_null=True) for n, name in enumerate(names))


def _rate_table(rows: pl.DataFrame, names: list[str]) -> Floats:
    lacking = dict.fromkeys((n for n in names if n not in rows.columns), pl.lit(None, pl.Float64))
    return rows.with_columns(**lacking).select(names).to_numpy()


def _judged(
    old: pl.DataFrame, new: pl.DataFrame, merged: pl.DataFrame, imports: _Curves, exports: _Curves
) -> pl.DataFrame:
    names = ["flags", *_LOOSE.values(), *rate_columns(merged)]
    before, after = (_rate_table(rows, names) for rows in (old, merged))
    is_lost = (np.abs(after - before) > _SAME_KWH) | (np.isnan(after) & ~np.isnan(before))
    is_gained = (np.isnan(before) & ~np.isnan(after)).any(axis=1)
    finer, coarser = new["slots"][0] > old["slots"][0], new["slots"][0] < old["slots"][0]
    gap = (new["kwh"] - old["kwh"]).abs() > 0.1 * old["kwh"] + 0.5
    is_apart = gap.fill_null(False).to_numpy()
    differs = is_apart if finer else imports.differs | exports.differs | is_lost[:, 3:].any(axis=1)
    # A meter that a minus sign shows to export on some day has zeros on the others: no news.
    is_zero = (new["is_signed"] & (new["export_kwh"] == 0)).fill_null(False).to_numpy()
    grows = imports.grows | (exports.grows & ~is_zero) | is_gained | is_lost.any(axis=1) | finer
    outcome = np.select([differs, grows, is_apart & coarser], [1, 2, 4], 3)
    named = pl.lit(pl.Series(OUTCOMES).gather(outcome))
    return _outcomes(merged, named, old["kwh"].fill_null(0))


def overlaid_periods(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the periods and the outcomes. A period replaces those that it shares half of.

    Several shorter ones stay, as months do beside their year's total.
    """
    old = pl.concat([old, new.clear()], how="diagonal").with_row_index("place")
    new = pl.concat([new, old.drop("place").clear()], how="diagonal").with_row_index("row")
    near = old.filter(
        last_day() >= new["date"].min(), pl.col("date") <= new.select(last_day().max()).item()
    )
    pairs = new.with_columns(last=last_day()).join(
        near.with_columns(last=last_day()), "id", suffix=" was"
    )
    days, had = pl.col("days"), pl.col("days was")
    shared = (
        pl.min_horizontal("last", "last was") - pl.max_horizontal("date", "date was")
    ).dt.total_days() + 1
    pairs = pairs.filter(2 * shared >= pl.min_horizontal(days, had))
    pairs = pairs.filter((had >= 0.6 * days) | pl.col("row").is_unique())
    is_same = (pl.col("date") == pl.col("date was")) & (days == had)
    # The same period keeps what the new row is silent on, but not rates of another total.
    is_same_total = is_same & (pl.col("kwh").is_null() | (pl.col("kwh") == pl.col("kwh was")))
    kept = dict.fromkeys(("kwh", "export_kwh"), is_same) | dict.fromkeys(
        rate_columns(new), is_same_total
    )
    pairs = pairs.with_columns(
        pl.col(name).fill_null(pl.when(applies).then(f"{name} was"))
        for name, applies in kept.items()
    )
    differs = ~is_same | pl.any_horizontal(
        pl.col(n).ne_missing(pl.col(f"{n} was")) & pl.col(f"{n} was").is_not_null() for n in kept
    )
    grows = pl.any_horizontal(pl.col(n).ne_missing(pl.col(f"{n} was")) for n in (*kept, "flags"))
    outcome = (
        pl.when(differs)
        .then(pl.lit("corrected"))
        .when(grows)
        .then(pl.lit("completed"))
        .otherwise(pl.lit("unchanged"))
    )
    # What a split period held before is counted once.
    before = pl.col("kwh was").fill_null(0) * pl.col("place").is_first_distinct()
    pairs = pairs.sort("row", "place").with_columns(outcome=outcome, before=before)
    met = pairs.with_columns(pl.col("before").sum().over("row")).unique("row", keep="first")
    fresh = new.join(met, on="row", how="anti")
    stays = old.join(pairs, on="place", how="anti").drop("place")
    periods = pl.concat([stays, *(rows.select(stays.columns) for rows in (met, fresh))])
    outcomes = [_added(fresh), _outcomes(met, pl.col("outcome"), pl.col("before"))]
    return periods.sort(*_KEY, "days"), pl.concat(outcomes)
