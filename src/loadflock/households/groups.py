"""Traits and the system peak, added up by segment and by transformer area."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from loadflock.arrays import Indices, ratio
from loadflock.meters.traits.api import TRAITS, has_trait
from loadflock.segments.privacy import BySegment


@dataclass(frozen=True)
class TraitTotals:
    """One trait over all homes, with a segment or not, and within each segment."""

    trait: str
    homes: int  # whose score is 0.5 or more
    told: int  # that have a score
    kwh: float
    peak_kw: float  # at the system peak
    segment_share: BySegment  # of all members, since some data can show a trait but not its lack
    segment_peak_kw: BySegment
    segment_homes: Indices  # (segments and then all other homes,) that have it


def trait_totals(
    traits: pl.DataFrame, segments: pl.Series, numbers: Sequence[int]
) -> tuple[TraitTotals, ...]:
    """Add up each trait. `segments` has the segment's number, or null, for each row of `traits`."""
    k = len(numbers)
    label = segments.replace_strict(numbers, range(k), default=k).to_numpy()
    totals = []
    for trait in TRAITS:
        figures = traits.select(
            homes=has_trait(trait),
            told=pl.col(f"likely_{trait}").is_not_null(),
            kwh=f"{trait}_kwh",
            peak_kw=f"{trait}_peak_kw",
        )
        columns = figures.cast(pl.Float64).fill_null(0)
        homes, told, kwh, peak_kw = (np.bincount(label, each, k + 1) for each in columns)
        overall = int(homes.sum()), int(told.sum()), float(kwh.sum()), float(peak_kw.sum())
        shares = ratio(homes, np.bincount(label, minlength=k + 1) * (told > 0))
        by_segment = shares[:k], np.where(told > 0, peak_kw, np.nan)[:k]
        totals.append(TraitTotals(trait, *overall, *by_segment, homes.astype(np.intp)))
    return tuple(totals)


def area_table(
    traits: pl.DataFrame,
    assignments: pl.DataFrame,
    numbers: Sequence[int],
    customers: pl.DataFrame | None,
) -> pl.DataFrame | None:
    """Return a row for each area of the customer table: its load, segments and traits."""
    if customers is None or "area" not in customers or not customers["area"].count():
        return None
    homes = traits.hstack(assignments.select("segment", "mean_daily_kwh"))
    areas = customers.select("id", pl.col("area").cast(pl.String)).drop_nulls()
    by_trait = []
    for trait in TRAITS:
        is_told = pl.col(f"likely_{trait}").count() > 0
        by_trait += [
            pl.when(is_told).then(has_trait(trait).sum()).alias(f"{trait}_homes"),
            pl.when(is_told).then(has_trait(trait).sum() / pl.len()).alias(f"{trait}_share"),
            pl.when(is_told).then(pl.sum(f"{trait}_peak_kw").round(3)).alias(f"{trait}_peak_kw"),
        ]
    return (
        homes.join(areas, on="id", maintain_order="left")
        .group_by("area")
        .agg(
            pl.len().alias("homes"),
            pl.mean("mean_daily_kwh").round(3),
            pl.sum("system_peak_kw").round(3),
            *((pl.col("segment") == number).sum().alias(f"segment_{number}") for number in numbers),
            *by_trait,
        )
        .sort("area")
    )
