"""Homes ranked by the load they could shed in peak hours, and how many to call for a target."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError, warn
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status, count_statuses
from loadflock.meters.calendar import Dates, Window, month_of_year
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import DayTable
from loadflock.meters.sources import takes_store
from loadflock.meters.traits.api import survey
from loadflock.planning import groups
from loadflock.planning.events.response import Response, optional_response
from loadflock.planning.groups import OUTSIDE, Grouping, PlanningSettings
from loadflock.planning.targets import peaks
from loadflock.planning.targets.exclusions import Exclusions, read_exclusions
from loadflock.planning.targets.peaks import PeakHours
from loadflock.planning.targets.promise import USUAL_PERSISTENCE, Programme, Shares, after_fall_back
from loadflock.planning.targets.results import LaterCheck, Targets, check_later
from loadflock.planning.targets.selection import Selection, ranked
from loadflock.segments.model import ModelSource
from loadflock.settings import AnyCase, spelt

phrase = phrases_of("target")
MIN_DAYS_TO_CHECK = 14

_ENTRIES_SHOWN = 5
_LEAST_SEEN = 0.2  # of the peak days, on which a home must have been read
_PROGRAMMES = dict.fromkeys(
    ("direct", "control", "direct control", "direct_control"), "direct-control"
)


class TargetSettings(PlanningSettings):
    """The table [target] of a settings file."""

    target_kw: float | None = Field(default=None, gt=0)
    by: Annotated[Literal["system", "area"], AnyCase]
    peak_hours: int | None = Field(default=None, ge=1)
    window: Window
    programme: Annotated[Programme, spelt(_PROGRAMMES)]
    response_kind: str | None = None
    shed_share: float | None = Field(default=None, gt=0, le=1)
    chance: float | None = Field(default=None, gt=0, lt=1)
    hold_back: float = Field(ge=0, le=0.5)
    fall_back: bool

    @field_validator("window")
    @classmethod
    def _holds_an_hour(cls, window: str) -> str:
        if not peaks.hours_in(window).any():
            raise InputError(phrase("window_too_short"))
        return window


@takes_store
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
    programme: str = "price",
    response: Any = None,
    response_kind: str | None = None,
    shed_share: float | None = None,
    chance: float | None = None,
    hold_back: float = 0,
    fall_back: bool = True,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> Targets:
    """Rank homes for demand response, by the kW that they can be expected to shed in peak hours.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It needs a reading at least once an hour.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, to find heating and cooling by, and for a model whose features need them.
    exclude : path, DataFrame or list, optional
        The ids of homes that must not be approached.
    target_kw : float, optional
        Select homes, from the best down, until their promised kW reach this.
    by : {"system", "area"}
        Whose peak to relieve. Areas need the `customers` of `read_meters`.
    peak_hours : int, optional
        How many hours count as peak. By default the highest 2%, and at least 10.
    window : str
        Look for peaks only at these times of day.
    programme : {"price", "direct-control"}
        A price acts on all load above base load. Direct control acts on the cars, heaters and air
        conditioners that a home's readings show.
    response : Evaluation or path, optional
        What homes gave in earlier events: the result of `evaluate_events`, or its effects.csv.
    response_kind : str, optional
        Which kind of its events to go by. By default, that of the deepest cut.
    shed_share : float, optional
        The share of that load that a home sheds, if you assume it. With neither this nor
        `response`, the kW are the cautious end of a stated range.
    chance : float, optional
        Select enough homes to reach `target_kw` in one event with this chance, such as 0.9.
    hold_back : float
        The share of homes to hold back at random as a control group, up to 0.5.
    fall_back : bool
        Allow for the best homes drawing less in later peaks.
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
        The ranked `homes`, the kW against `calls`, and a `check` of the ranking on later days.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.rank_targets(days, target_kw=0.5, k=1).promised_kw >= 0.5
    True
    """
    options, source, model = TargetSettings.for_job(locals())
    dates, measured = days.dates, _response(response, options)
    listed = read_exclusions(exclude).account(days.meters["id"])
    if count := len(listed.unmatched):
        warn(phrase("unmatched", count=count, entries=list(listed.unmatched[:_ENTRIES_SHOWN])))
    networks = _networks(days, options)
    grouping, how_grouped = groups.segments(source, model, options)
    spans, highest_kw = peaks.find_peak_hours(
        days, networks, _spans(dates), options.peak_hours, options.window
    )
    conditions, switched = survey(days, source.weather, options), options.programme != "price"
    measures = peaks.measure_homes(days, networks, spans, conditions, switched=switched)
    roster = _roster(days, networks, listed.excluded, _seen(networks, spans[0], measures[0]))
    ok = (roster["status"] == Status.OK).to_numpy()
    homes = pl.DataFrame(np.where(ok, measures[0], np.nan).T, peaks.MEASURES, orient="row")
    flexible_kw, peak_kw = homes["flexible_kw", "peak_kw"].to_numpy().T
    if measured:
        shares = Shares.measured(options.programme, measured, grouping, flexible_kw, peak_kw)
    else:
        shares = Shares.assumed(options.programme, options.shed_share, flexible_kw, peak_kw)
    check = _check(dates, networks, spans, measures, ok, shares.of_homes)
    kept = (check.persistence if check else USUAL_PERSISTENCE) if options.fall_back else 1.0
    homes = homes.with_columns(
        *roster,
        *grouping.segment_of_homes(),
        share=shares.of_homes,
        kept_kw=after_fall_back(flexible_kw, kept),
    )
    selection = Selection.of(
        ranked(homes.filter(ok), switched=switched),
        shares.assumption,
        options.target_kw,
        options.chance,
        options.hold_back,
        options.seed,
    )
    by_segment, segment_groups = _by_segment(selection.homes, grouping)
    hours, by_area = _hour_table(dates, networks, spans[0]), options.by == "area"
    own_area = [] if by_area else ["area"]
    remarks = [Phrase("planning.import_only")] if days.books.export_kwh else []
    remarks += measured.remarks(grouping.groups) if measured else []
    return Targets(
        coded_homes=with_customer_columns(selection.homes.drop(own_area), days.customers),
        left_out=with_customer_columns(roster.filter(~ok).select("id", "status"), days.customers),
        calls=selection.calls.drop(own_area),
        outcomes=selection.outcomes,
        coded_by_segment=by_segment,
        coded_by_reason=_totals(selection.homes, "reason").sort(-pl.col("potential_kw"), "reason"),
        by_area=_by_own_peak(selection, networks, spans[0], highest_kw)
        if by_area
        else _by_area(selection, days),
        groups=segment_groups,
        peak_hours=hours.drop(own_area),
        hours_by_clock=spans[0].is_peak.sum(axis=(0, 1)) / len(hours),
        hours_by_month=np.bincount(month_of_year(hours["start"].to_numpy()) - 1, minlength=12)
        / len(hours),
        peak_load_kw=float(np.nansum(spans[0].mean_kw)),
        by=options.by,
        programme=options.programme,
        assumption=shares.assumption,
        persistence=kept,
        target_kw=options.target_kw,
        wanted_chance=options.chance,
        control_homes=selection.control_homes,
        shed_share=float(np.nansum(shares.of_homes * flexible_kw) / (np.nansum(flexible_kw) or 1))
        if measured
        else float(shares.of_homes[0]),
        check=check,
        first_date=dates[0].item(),
        last_date=dates[-1].item(),
        segment_names=grouping.names,
        exclusion=listed if listed.matched else None,
        remarks=(*remarks, how_grouped),
        quality=days.findings,
    )


def _response(response: Any, options: TargetSettings) -> Response | None:
    if response is not None and options.shed_share is not None:
        raise InputError(phrase("two_responses"))
    if options.chance and not options.target_kw:
        raise InputError(phrase("chance_of_what"))
    return optional_response(response, options.response_kind)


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


def _totals(homes: pl.DataFrame, by: str) -> pl.DataFrame:
    potential = pl.col("potential_kw")
    return homes.group_by(by).agg(
        homes=pl.len(),
        potential_kw=potential.sum().round(4),
        median_kw=potential.median().round(4),
        selected_homes=pl.col("selected").sum(),
        selected_kw=potential.filter("selected").sum().round(4),
        promised_kw=pl.col("promised_kw").filter("selected").sum().round(4),
    )


def _by_segment(
    homes: pl.DataFrame, grouping: Grouping
) -> tuple[pl.DataFrame, tuple[groups.Group, ...]]:
    totals = _totals(homes, "segment")
    table = grouping.keys().join(totals, on="segment", nulls_equal=True, maintain_order="left")
    return table, tuple(g for g in grouping.groups if g.number in table["segment"].to_list())


def _by_own_peak(
    selection: Selection, areas: Grouping, peak: PeakHours, highest_kw: Floats
) -> pl.DataFrame:
    """Return each area's totals, where it was ranked for its own peak."""
    table = pl.DataFrame({"area": _names(areas), "peak_load_kw": highest_kw.round(4)})
    table = table.join(_totals(selection.homes, "area"), on="area", maintain_order="left")
    means = pl.DataFrame({"area": _names(areas), "peak_hours_mean_kw": peak.mean_kw.round(4)})
    return table.join(means.join(selection.outcomes, on="area"), on="area", maintain_order="left")


def _by_area(selection: Selection, days: DayTable) -> pl.DataFrame | None:
    """Return each area's part in relieving the system's peak, if there are areas."""
    if groups.areas(days) is None:
        return None
    homes = with_customer_columns(selection.homes.drop("area"), days.customers).drop_nulls("area")
    return _totals(homes, "area").sort("area")


def _hour_table(dates: Dates, networks: Grouping, peak: PeakHours) -> pl.DataFrame:
    group, day, hour = np.nonzero(peak.is_peak)
    start = (dates[day] + hour.astype("timedelta64[h]")).astype("datetime64[ms]")
    return pl.DataFrame({"area": _names(networks)[group], "start": start})


def _check(
    dates: Dates,
    networks: Grouping,
    spans: Sequence[PeakHours],
    measures: Floats,
    ok: Mask,
    shares: Floats,
) -> LaterCheck | None:
    if len(spans) == 1:
        return None
    both = ok & _seen(networks, spans[1], measures[1]) & _seen(networks, spans[2], measures[2])
    earlier, later = (
        dict(zip(peaks.MEASURES, span[:, both], strict=True)) for span in measures[1:]
    )
    start = dates[spans[2].span.start].item()
    return check_later(
        earlier["flexible_kw"], earlier["mean_kw"], later["flexible_kw"], shares[both], start
    )
