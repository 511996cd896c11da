"""What each home, segment and trait draws at its area's peak, and homes to draw new loads from."""

import heapq
import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Indices
from loadflock.language import Phrase
from loadflock.meters.days import Days, DayTable
from loadflock.meters.traits.api import TRAITS, BucketTraits, find_traits
from loadflock.meters.traits.conditions import Conditions
from loadflock.meters.traits.power import THRESHOLD
from loadflock.planning.areas.loads import net_kw
from loadflock.planning.forecasts.results import rounded_frame
from loadflock.planning.groups import OUTSIDE, Group, Grouping

ADDED_TRAITS = ("car", "cooling")
MOST_DONORS = 100

_LEAST_DAYS_SEEN = 0.5  # of all days, for a home to be drawn from
_SPARE = 5  # a trait may be so many times commoner in one bucket than in all

# A home's place in a fixed shuffle, and a trait's kW in it as (dates, slots), NaN if unknown.
Donor = tuple[float, NDArray[np.float32]]


@dataclass(frozen=True)
class AtPeak:
    """What one pass over the homes finds."""

    homes: pl.DataFrame  # id, peak_kw, likely_TRAIT, TRAIT_peak_kw; in the order of the meters
    donors: dict[str, list[Donor]]  # a sample of the homes with each of `ADDED_TRAITS`


def measure_at_peak(
    days: DayTable, areas: Grouping, peak_time: pl.Series, conditions: Conditions
) -> AtPeak:
    """Find each home's traits, and its load at its area's `peak_time`."""
    minutes = (peak_time - days.first_date.astype("M8[us]").item()).dt.total_minutes()
    peak_slot = (minutes // days.interval_minutes).fill_null(-1).to_numpy()
    frames, donors = [], {trait: list[Donor]() for trait in ADDED_TRAITS}
    work = partial(_measure_bucket, areas, peak_slot, conditions)
    for frame, found in days.map(work, Phrase("traits.finding")):
        frames.append(frame)
        donors = {trait: _first(donors[trait] + found[trait]) for trait in ADDED_TRAITS}
    homes = days.meters.select("id").join(pl.concat(frames), "id", "left", maintain_order="left")
    return AtPeak(homes, donors)


def _first(donors: list[Donor]) -> list[Donor]:
    return heapq.nsmallest(MOST_DONORS, donors, key=lambda donor: donor[0])


def _measure_bucket(
    areas: Grouping, peak_slot: Indices, conditions: Conditions, days: Days
) -> tuple[pl.DataFrame, dict[str, list[Donor]]]:
    traits, area = find_traits(days, conditions), areas.of_meters(days)
    day, slot = np.divmod(np.where(area == OUTSIDE, -1, peak_slot[area]), days.import_kwh.shape[1])
    rows = np.flatnonzero(days.date == conditions.dates[0] + day[days.meter])
    meter = days.meter[rows]

    def at_peak(kw: np.ndarray) -> np.ndarray:
        by_meter = np.full(len(days.ids), np.nan)
        by_meter[meter] = kw[np.arange(len(rows)), slot[meter]]
        return by_meter

    loads = {f"{trait}_peak_kw": at_peak(traits.load_kw(trait, rows)) for trait in TRAITS}
    frame = traits.frame.select("id", "^likely_.*$").hstack(
        rounded_frame({"peak_kw": at_peak(net_kw(days, rows)), **loads})
    )
    return frame, {trait: _donors(days, traits, trait, len(areas.ids)) for trait in ADDED_TRAITS}


def _donors(days: Days, traits: BucketTraits, trait: str, n_homes: int) -> list[Donor]:
    """Return the bucket's homes with a trait that could be among the first of all `n_homes`."""
    power, n_dates = traits.power, len(traits.power.conditions.dates)
    has_it = traits.has(trait) & (power.n_days >= _LEAST_DAYS_SEEN * n_dates)
    places = np.array([zlib.crc32(name.encode()) for name in days.ids]) / 2**32
    # Were the trait everywhere as common as here, so many would stand before each home.
    n_before = places * has_it.mean() * n_homes
    meters = np.flatnonzero(has_it & (n_before < _SPARE * MOST_DONORS))
    rows = np.flatnonzero(np.isin(days.meter, meters) & power.usable)
    kw = np.full((len(meters), n_dates, days.import_kwh.shape[1]), np.nan, np.float32)
    kw[np.searchsorted(meters, days.meter[rows]), power.day[rows]] = traits.load_kw(trait, rows)
    return [(place, own.copy()) for place, own in zip(places[meters], kw, strict=True)]


def by_home(
    homes: pl.DataFrame, areas: Grouping, segments: Grouping, peaks: pl.DataFrame
) -> pl.DataFrame:
    """Return the homes of each area, from the one that drew the most at its peak down."""
    keys = segments.segment_of_homes().insert_column(0, areas.labels.gather(areas.position))
    rows = pl.concat([keys, homes], how="horizontal").filter(areas.position != OUTSIDE)
    rows = _with_shares(
        rows.sort("peak_kw", "id", descending=[True, False], nulls_last=True), peaks
    )
    rank = pl.when(pl.col("peak_kw").is_not_null()).then(pl.int_range(1, pl.len() + 1).over("area"))
    leading = "area", "id", "peak_kw", "share"
    return rows.select(*leading, rank.alias("rank"), pl.exclude(leading))


def by_area(homes: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    """Return for each area its `homes`, those read at its peak, and the top five's share."""
    top = pl.col("share").head(5).sum().round(5)
    counts = {"homes": pl.len(), "metered_homes": pl.col("peak_kw").count()}
    sums = homes.group_by("area").agg(
        **counts, top_five_share=pl.when(pl.col("share").count() > 0).then(top)
    )
    joined = peaks.select("area").join(sums, "area", "left", maintain_order="left")
    return joined.drop("area").cast(dict.fromkeys(counts, pl.Int64))


def segments_over_all_areas(
    homes: pl.DataFrame, peaks: pl.DataFrame, segments: Grouping
) -> tuple[pl.DataFrame, tuple[Group, ...]]:
    """Return each segment's part in the peaks of all areas, and the segments that have any."""
    kw = pl.col("peak_kw")
    sums = (
        homes.drop_nulls("peak_kw")
        .group_by("segment")
        .agg(homes=pl.len().cast(pl.Int64), peak_kw=kw.sum())
    )
    table = segments.keys().join(sums, "segment", nulls_equal=True, maintain_order="left")
    table = table.with_columns(kw.round(5), share=(kw / peaks["peak_kw"].sum()).round(5))
    found = tuple(each for each in segments.groups if each.code in table["segment_name"])
    return (table, found) if len(segments.groups) > 1 else (table.clear(), ())


def by_segment(homes: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    """Return each area's segments: the `homes` read at its peak, their `peak_kw` and `share`."""
    kw = pl.col("peak_kw")
    sums = homes.group_by("area", "segment", "segment_name").agg(
        homes=kw.count().cast(pl.Int64), peak_kw=kw.sum()
    )
    return _with_shares(sums.sort("segment", nulls_last=True), peaks)


def by_trait(homes: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    """Return likewise what each trait adds to each area's peak, where any home has it."""
    frames = [
        homes.filter(pl.col(f"likely_{trait}") >= THRESHOLD)
        .group_by("area")
        .agg(
            trait=pl.lit(trait),
            homes=pl.col("peak_kw").count().cast(pl.Int64),
            peak_kw=pl.col(f"{trait}_peak_kw").sum(),
        )
        for trait in TRAITS
    ]
    return _with_shares(pl.concat(frames), peaks)


def traits_over_all_areas(traits: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    """Add up `by_trait` over the areas, the largest first."""
    sums = traits.group_by("trait").agg(pl.col("homes").sum(), pl.col("peak_kw").sum().round(5))
    share = (pl.col("peak_kw") / peaks["peak_kw"].sum()).round(5)
    return sums.with_columns(share=share).sort(-pl.col("peak_kw"), "trait")


def _with_shares(sums: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    whole = peaks.select("area", whole=pl.when(pl.col("peak_kw") > 0).then("peak_kw"))
    joined = whole.join(sums, "area", maintain_order="left_right")
    shares = joined.with_columns(share=pl.col("peak_kw") / pl.col("whole"))
    return shares.drop("whole").with_columns(pl.col(pl.Float64).round(5))
