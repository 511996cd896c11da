"""Homes ranked by the load they could shed in peak hours. Potential, not measured response."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from loadflock.arrays import Floats
from loadflock.errors import InputError, warn
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status, count_statuses
from loadflock.meters.calendar import Dates, Window, month_of_year
from loadflock.meters.days import DayTable
from loadflock.planning import groups
from loadflock.planning.groups import OUTSIDE, Grouping, PlanningSettings
from loadflock.planning.targets import peaks
from loadflock.planning.targets.exclusions import Exclusions, read_exclusions
from loadflock.planning.targets.peaks import PeakHours
from loadflock.planning.targets.results import LaterCheck, Targets, check_later
from loadflock.segments.model import ModelSource
from loadflock.settings import AnyCase

phrase = phrases_of("target")
MIN_DAYS_TO_CHECK = 14

# Of the peak days, a home must have been read on this share.
_ENTRIES_SHOWN = 5
_LEAST_SEEN = 0.2
_LITTLE_KW = 0.1
_IRREGULAR_BELOW = 0.25  # its 10th percentile over its mean
_PEAKY_ABOVE = 1.5  # its load in peak hours over its mean load


class TargetSettings(PlanningSettings):
    """The table [target] of a settings file."""

    target_kw: float | None = Field(default=None, gt=0)
    by: Annotated[Literal["system", "area"], AnyCase]
    peak_hours: int | None = Field(default=None, ge=1)
    window: Window
    shed_share: float = Field(gt=0, le=1)  # of the load above base load: an assumption

    @field_validator("window")
    @classmethod
    def _holds_an_hour(cls, window: str) -> str:
        if not peaks.hours_in(window).any():
            raise InputError(phrase("window_too_short"))
        return window


def rank_targets(
    days: DayTable,
    *,
    model: ModelSource | None = None,
    weather: Any = None,
    exclude: Exclusions = None,
    target_kw: float | None = None,
    by: str = "system",
    peak_hours: int | None = None,
    window: str = "00:00-24:00",
    shed_share: float = 0.3,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> Targets:
    """Rank homes for demand response, by their load above base load in peak hours.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It needs a reading at least once an hour.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, for a model whose features need them.
    exclude : path, DataFrame or list, optional
        The ids of homes that must not be approached.
    target_kw : float, optional
        Select homes, from the best down, until their potential reaches this.
    by : {"system", "area"}
        Whose peak to relieve. Areas need the `customers` of `read_meters`.
    peak_hours : int, optional
        How many hours count as peak. By default the highest 2%, and at least 10.
    window : str
        Look for peaks only at these times of day.
    shed_share : float
        The share of its load above base load that a home is assumed to shed.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    Targets
        The ranked `homes`, and a `check` of the ranking on later days.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.rank_targets(days, target_kw=2, k=1).selected_kw >= 2
    True
    """
    options, source, model = TargetSettings.for_job(locals())
    dates = days.dates
    listed = read_exclusions(exclude).account(days.meters["id"])
    if count := len(listed.unmatched):
        warn(phrase("unmatched", count=count, entries=list(listed.unmatched[:_ENTRIES_SHOWN])))
    networks = _networks(days, options)
    grouping, how_grouped = groups.segments(source, model, options)
    spans = peaks.find_peak_hours(days, networks, _spans(dates), options.peak_hours, options.window)
    measures = peaks.measure_homes(days, networks, spans)
    measures[:, :3] *= options.shed_share
    roster = _roster(days, networks, listed.excluded, _seen(networks, spans[0], measures[0]))
    roster = roster.hstack(grouping.segment_of_homes())
    ranked = _ranked(
        roster.hstack(pl.DataFrame(measures[0].T, peaks.MEASURES, orient="row")), options
    )
    by_segment, segment_groups = _by_segment(ranked, grouping)
    by_reason = ranked.group_by("reason").agg(**_totals()).sort(-pl.col("potential_kw"), "reason")
    hours = _hour_table(dates, networks, spans[0])
    months = month_of_year(hours["start"].to_numpy()) - 1
    by_area, ok = options.by == "area", roster["status"] == Status.OK
    import_only = [Phrase("planning.import_only")] if days.books.export_kwh else []
    return Targets(
        coded_homes=ranked if by_area else ranked.drop("area"),
        left_out=roster.filter(~ok).select("id", "status"),
        coded_by_segment=by_segment,
        coded_by_reason=by_reason,
        by_area=_by_area(ranked, networks, spans[0]) if by_area else None,
        groups=segment_groups,
        peak_hours=hours if by_area else hours.drop("area"),
        hours_by_clock=spans[0].is_peak.sum(axis=(0, 1)) / len(hours),
        hours_by_month=np.bincount(months, minlength=12) / len(hours),
        peak_load_kw=float(np.nansum(spans[0].mean_kw)),
        target_kw=options.target_kw,
        shed_share=options.shed_share,
        check=_check(dates, networks, spans, measures, ok.to_numpy()),
        first_date=dates[0].item(),
        last_date=dates[-1].item(),
        segment_names=grouping.names,
        exclusion=listed if listed.matched else None,
        remarks=(*import_only, how_grouped),
        quality=days.findings,
    )


def _networks(days: DayTable, options: TargetSettings) -> Grouping:
    """Return the groups of homes that share a peak."""
    if days.slots_per_day < peaks.HOURS:
        why = "from_daily_totals" if days.slots_per_day == 1 else "from_coarse_data"
        raise InputError(phrase(why, minutes=days.interval_minutes))
    if options.by == "system":
        return groups.everyone(days)
    if days.customers is None:
        raise InputError(phrase("areas_needed"))
    if (areas := groups.areas(days)) is None:
        raise InputError(Phrase("planning.no_area_column"))
    return areas


def _spans(dates: Dates) -> list[slice]:
    """Return all dates, then the first two thirds and the last third if there are enough."""
    end, split = len(dates), len(dates) - len(dates) // 3
    if end < MIN_DAYS_TO_CHECK:
        return [slice(0, end)]
    return [slice(0, end), slice(0, split), slice(split, end)]


def _seen(networks: Grouping, peak: PeakHours, measures: Floats) -> np.ndarray:
    peak_days = peak.is_peak.any(axis=2).sum(axis=1)[networks.position]
    return measures[-1] >= np.maximum(_LEAST_SEEN * peak_days, 1)


def _roster(
    days: DayTable, networks: Grouping, excluded: pl.Series, seen: np.ndarray
) -> pl.DataFrame:
    read = days.meters["status"].cast(pl.String)
    causes = {
        Status.EXCLUDED: excluded,
        **{status: read == status for status in (Status.NO_READINGS, Status.VACANT, Status.CLOSED)},
        Status.COARSE_INTERVAL: days.meters["interval_minutes"].fill_null(0) > 60,
        Status.NO_AREA: networks.position == OUTSIDE,
        Status.TOO_FEW_PEAK_DAYS: ~seen,
    }
    status = np.select([np.asarray(each) for each in causes.values()], list(causes), Status.OK)
    if Status.OK not in status:
        counts = [f"{why}: {n}" for why, n in count_statuses(status).items()]
        raise InputError(phrase("nobody", counts=counts))
    return days.meters.select("id", status=status, area=_names(networks)[networks.position.clip(0)])


def _names(networks: Grouping) -> pl.Series:
    return pl.Series([str(group.name) for group in networks.groups], dtype=pl.String)


def _ranked(homes: pl.DataFrame, options: TargetSettings) -> pl.DataFrame:
    potential = pl.col("potential_kw")
    reason = (
        pl.when(potential < _LITTLE_KW * options.shed_share)
        .then(pl.lit("little"))
        .when(pl.col("low_kw") < _IRREGULAR_BELOW * potential)
        .then(pl.lit("irregular"))
        .when(pl.col("peak_kw") > _PEAKY_ABOVE * pl.col("mean_kw"))
        .then(pl.lit("peaky"))
        .otherwise(pl.lit("steady"))
    )
    cumulative = potential.cum_sum().over("area").round(4)
    still_short = (cumulative - potential).round(4) < (options.target_kw or np.inf)
    homes = homes.filter(status=Status.OK).rename({"flexible_kw": "potential_kw"})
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
        (pl.col("mean_kw") * peaks.HOURS).round(2).alias("mean_daily_kwh"),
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
    load = pl.DataFrame({"area": _names(areas), "peak_load_kw": peak.mean_kw.round(4)})
    return load.join(ranked.group_by("area").agg(**_totals()), on="area", maintain_order="left")


def _hour_table(dates: Dates, networks: Grouping, peak: PeakHours) -> pl.DataFrame:
    group, day, hour = np.nonzero(peak.is_peak)
    start = (dates[day] + hour.astype("timedelta64[h]")).astype("datetime64[ms]")
    return pl.DataFrame({"area": _names(networks)[group], "start": start})


def _check(
    dates: Dates, networks: Grouping, spans: Sequence[PeakHours], measures: Floats, ok: np.ndarray
) -> LaterCheck | None:
    if len(spans) == 1:
        return None
    both = ok & _seen(networks, spans[1], measures[1]) & _seen(networks, spans[2], measures[2])
    earlier, later = (
        dict(zip(peaks.MEASURES, span[:, both], strict=True)) for span in measures[1:]
    )
    start = dates[spans[2].span.start].item()
    return check_later(earlier["flexible_kw"], earlier["mean_kw"], later["flexible_kw"], start)
