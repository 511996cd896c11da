"""Homes ranked by the load they could shed in peak hours. Potential, not measured response."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import Dates, Window, month_of_year
from loadflock.meters.days import DayTable
from loadflock.planning import groups
from loadflock.planning.groups import OUTSIDE, Grouping, ModelSource, PlanningSettings
from loadflock.planning.targets.check import LaterCheck, check_later
from loadflock.planning.targets.exclusions import Exclusions, read_exclusions
from loadflock.planning.targets.peaks import (
    HOURS,
    MEASURES,
    PeakHours,
    find_peak_hours,
    hours_in,
    measure_homes,
)
from loadflock.planning.targets.results import Targets

MIN_DAYS_TO_CHECK = 14

# Of the peak days, a home must have been read on this share.
_LEAST_SEEN = 0.2
_LITTLE_KW = 0.1
_IRREGULAR_BELOW = 0.25  # its 10th percentile over its mean
_PEAKY_ABOVE = 1.5  # its load in peak hours over its mean load


class TargetSettings(PlanningSettings):
    """The table [target] of a settings file."""

    target_kw: float | None = Field(None, gt=0)
    by: Literal["system", "area"] = "system"
    peak_hours: int | None = Field(None, ge=1)  # None takes the highest 2% of hours, at least 10
    window: Window = "00:00-24:00"
    shed_share: float = Field(0.3, gt=0, le=1)  # of the load above base load: an assumption

    @field_validator("window")
    @classmethod
    def _holds_an_hour(cls, window: str) -> str:
        if not hours_in(window).any():
            raise ValueError("peaks are found by the clock hour, so the window must be longer")
        return window


def rank_targets(
    days: DayTable,
    *,
    model: ModelSource = None,
    weather: Any = None,
    exclude: Exclusions = None,
    **settings: Any,
) -> Targets:
    """Rank homes by their load above base load in the peak hours of the system or of their area.

    `exclude` holds ids, or names a file of them. `weather` serves a model whose features need it.
    Settings: `target_kw`, `by`, `peak_hours`, `window`, `shed_share`, `k` and `seed`.
    """
    options, dates = TargetSettings.under(model, settings), groups.all_dates(days)
    excluded, n_unknown = read_exclusions(exclude).match(days.meters["id"])
    networks = _networks(days, options)
    segmented = groups.segments(days, model, weather, options)
    peaks = find_peak_hours(days, networks, _spans(dates), options.peak_hours, options.window)
    measures = measure_homes(days, networks, peaks)
    measures[:, :3] *= options.shed_share
    roster = _roster(days, networks, excluded, _seen(networks, peaks[0], measures[0]))
    roster = roster.hstack(segmented.grouping.segment_of_homes())
    ranked = _ranked(roster.hstack(pl.DataFrame(measures[0].T, MEASURES, orient="row")), options)
    by_segment, segment_groups = _by_segment(ranked, segmented.grouping)
    hours, by_area = _hour_table(dates, networks, peaks[0]), options.by == "area"
    return Targets(
        homes=ranked if by_area else ranked.drop("area"),
        left_out=roster.filter(pl.col("status") != "ok").select("id", "status"),
        by_segment=by_segment,
        by_reason=ranked.group_by("reason")
        .agg(**_totals())
        .sort(-pl.col("potential_kw"), "reason"),
        by_area=_by_area(ranked, networks, peaks[0]) if by_area else None,
        groups=segment_groups,
        peak_hours=hours if by_area else hours.drop("area"),
        hours_by_clock=peaks[0].is_peak.sum(axis=(0, 1)) / len(hours),
        hours_by_month=np.bincount(month_of_year(hours["start"].to_numpy()) - 1, None, 12)
        / len(hours),
        peak_load_kw=float(np.nansum(peaks[0].mean_kw)),
        target_kw=options.target_kw,
        shed_share=options.shed_share,
        check=_check(dates, networks, peaks, measures, (roster["status"] == "ok").to_numpy()),
        first_date=dates[0].item(),
        last_date=dates[-1].item(),
        notes=(*_notes(days, n_unknown), segmented.note),
    )


def _networks(days: DayTable, options: TargetSettings) -> Grouping:
    """The groups of homes that share a peak."""
    if days.slots_per_day < HOURS:
        step = "daily totals" if days.slots_per_day == 1 else f"{days.interval_minutes}-minute data"
        raise InputError(
            f"Peak hours cannot be told from {step}. Give readings at least once an hour."
        )
    if options.by == "system":
        return groups.everyone(days)
    if days.customers is None:
        raise InputError(
            "Ranking by area needs each home's transformer area. "
            "Pass --customers with a table of ids and areas."
        )
    if (areas := groups.areas(days)) is None:
        raise InputError(groups.NO_AREA_COLUMN)
    return areas


def _spans(dates: Dates) -> list[slice]:
    """All dates, then the first two thirds and the last third if there are enough."""
    end, split = len(dates), len(dates) - len(dates) // 3
    return [slice(0, end)] + [slice(0, split), slice(split, end)] * (end >= MIN_DAYS_TO_CHECK)


def _seen(networks: Grouping, peak: PeakHours, measures: Floats) -> np.ndarray:
    peak_days = peak.is_peak.any(axis=2).sum(axis=1)[networks.position]
    return measures[-1] >= np.maximum(_LEAST_SEEN * peak_days, 1)


def _roster(
    days: DayTable, networks: Grouping, excluded: pl.Series, seen: np.ndarray
) -> pl.DataFrame:
    status = pl.col("status").cast(pl.String)
    names = pl.Series([str(group.name) for group in networks.groups], dtype=pl.String)
    roster = days.meters.select(
        "id",
        status=pl.when(excluded)
        .then(pl.lit("excluded"))
        .when(status.is_in(["no_readings", "vacant", "closed"]))
        .then(status)
        .when(pl.col("interval_minutes") > 60)
        .then(pl.lit("coarse_interval"))
        .when(pl.Series(networks.position == OUTSIDE))
        .then(pl.lit("no_area"))
        .when(pl.Series(~seen))
        .then(pl.lit("too_few_peak_days"))
        .otherwise(pl.lit("ok")),
        area=names[networks.position.clip(0)],
    )
    if "ok" not in roster["status"]:
        counts = roster["status"].value_counts().sort("status").iter_rows()
        raise InputError(
            f"No home can be ranked ({', '.join(f'{why}: {n}' for why, n in counts)}). "
            "Check the exclusion list, and run `loadflock inspect` on the files."
        )
    return roster


def _ranked(homes: pl.DataFrame, options: TargetSettings) -> pl.DataFrame:
    potential = pl.col("potential_kw")
    reason = (
        pl.when(potential < _LITTLE_KW * options.shed_share)
        .then(pl.lit(str(Phrase("target.reason_little"))))
        .when(pl.col("low_kw") < _IRREGULAR_BELOW * potential)
        .then(pl.lit(str(Phrase("target.reason_irregular"))))
        .when(pl.col("peak_kw") > _PEAKY_ABOVE * pl.col("mean_kw"))
        .then(pl.lit(str(Phrase("target.reason_peaky"))))
        .otherwise(pl.lit(str(Phrase("target.reason_steady"))))
    )
    cumulative = potential.cum_sum().over("area").round(4)
    still_short = (cumulative - potential).round(4) < (options.target_kw or np.inf)
    homes = homes.filter(status="ok").rename({"flexible_kw": "potential_kw"})
    homes = homes.with_columns(pl.col(pl.Float64).round(4))
    return homes.sort("area", -potential, "id").select(
        "id",
        "area",
        pl.int_range(1, pl.len() + 1).over("area").alias("rank"),
        potential,
        # A rare, large load can lift the mean above the 90th percentile.
        pl.min_horizontal("low_kw", potential),
        pl.max_horizontal("high_kw", potential),
        cumulative.alias("cumulative_kw"),
        (still_short & (potential > 0)).alias("selected"),
        "segment",
        "segment_name",
        reason.alias("reason"),
        "peak_kw",
        "base_kw",
        (pl.col("mean_kw") * HOURS).round(2).alias("mean_daily_kwh"),
        pl.col("peak_days").cast(pl.Int64),
    )


def _totals() -> dict[str, pl.Expr]:
    potential = pl.col("potential_kw")
    return {
        "homes": pl.len(),
        "potential_kw": potential.sum().round(4),
        "median_kw": potential.median().round(4),
        "selected_homes": pl.col("selected").sum(),
        "selected_kw": potential.filter("selected").sum().round(4),
    }


def _by_segment(
    ranked: pl.DataFrame, grouping: Grouping
) -> tuple[pl.DataFrame, tuple[groups.Group, ...]]:
    totals = ranked.group_by("segment").agg(**_totals())
    table = grouping.keys().join(totals, on="segment", nulls_equal=True, maintain_order="left")
    return table, tuple(g for g in grouping.groups if g.number in table["segment"].to_list())


def _by_area(ranked: pl.DataFrame, areas: Grouping, peak: PeakHours) -> pl.DataFrame:
    names = [str(group.name) for group in areas.groups]
    load = pl.DataFrame({"area": names, "peak_load_kw": peak.mean_kw.round(4)})
    return load.join(ranked.group_by("area").agg(**_totals()), on="area", maintain_order="left")


def _hour_table(dates: Dates, networks: Grouping, peak: PeakHours) -> pl.DataFrame:
    group, day, hour = np.nonzero(peak.is_peak)
    names = pl.Series([str(group.name) for group in networks.groups])
    start = (dates[day] + hour.astype("timedelta64[h]")).astype("datetime64[ms]")
    return pl.DataFrame({"area": names[group], "start": start})


def _check(
    dates: Dates, networks: Grouping, peaks: Sequence[PeakHours], measures: Floats, ok: np.ndarray
) -> LaterCheck | None:
    if len(peaks) == 1:
        return None
    both = ok & _seen(networks, peaks[1], measures[1]) & _seen(networks, peaks[2], measures[2])
    earlier, later = (dict(zip(MEASURES, span[:, both], strict=True)) for span in measures[1:])
    first_later = dates[peaks[2].span.start].item()
    return check_later(
        earlier["flexible_kw"], earlier["mean_kw"], later["flexible_kw"], first_later
    )


def _notes(days: DayTable, n_unknown: int) -> list[Phrase]:
    notes = [Phrase("planning.import_only")] * bool(days.books.export_kwh)
    if n_unknown:
        notes.append(Phrase("target.note_unknown_ids", count=n_unknown))
        warnings.warn(str(notes[-1]), stacklevel=3)
    return notes
