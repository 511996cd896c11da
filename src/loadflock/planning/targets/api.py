"""Homes ranked by the load they could shed in peak hours, and how many to call for a target."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError, warn
from loadflock.language import Phrase, phrases_of
from loadflock.language.results import Result
from loadflock.meters.calendar import month_of_year
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import DayTable
from loadflock.meters.sources import takes_store
from loadflock.planning import groups
from loadflock.planning.events.response import Response, optional_response
from loadflock.planning.groups import Grouping
from loadflock.planning.targets.exclusions import Exclusion, Exclusions, read_exclusions
from loadflock.planning.targets.measuring import PeakLoads, networks_of
from loadflock.planning.targets.promise import USUAL_PERSISTENCE, Shares
from loadflock.planning.targets.results import Targets
from loadflock.planning.targets.selection import Selection, ranked
from loadflock.planning.targets.settings import TargetSettings
from loadflock.segments.model import ModelSource
from loadflock.tables.source import TableSource

phrase = phrases_of("target")
_ENTRIES_SHOWN = 5


@takes_store
def rank_targets(
    days: DayTable,
    *,
    model: ModelSource | None = None,
    weather: TableSource | None = None,
    exclude: Exclusions = None,
    target_kw: float | None = None,
    by: str = "system",
    peak_hours: int | None = None,
    window: str = "00:00-24:00",
    programme: str = "price",
    response: TableSource | Result | None = None,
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
    measured, listed = _response(response, options), _excluded(exclude, days)
    networks = networks_of(days, options)
    grouping, how_grouped = groups.segments(source, model, options)
    loads = PeakLoads.of(source, networks, listed.excluded, options)
    shares = _shares(loads, grouping, measured, options)
    check = loads.check(shares.of_homes)
    kept = (check.persistence if check else USUAL_PERSISTENCE) if options.fall_back else 1.0
    selection = Selection.of(
        ranked(loads, grouping, shares, kept, options), shares.assumption, options
    )
    by_segment, segment_groups = _by_segment(selection.homes, grouping)
    hours = loads.hours()
    left_out = loads.roster.filter(~loads.is_ranked).select("id", "status")
    network = [] if options.by == "area" else ["area"]
    remarks = [Phrase("planning.import_only")] if days.books.export_kwh else []
    remarks += measured.remarks(grouping.groups) if measured else []
    months = month_of_year(hours["start"].to_numpy()) - 1
    return Targets(
        coded_homes=with_customer_columns(selection.homes.drop(network), days.customers),
        left_out=with_customer_columns(left_out, days.customers),
        calls=selection.calls.drop(network),
        outcomes=selection.outcomes,
        coded_by_segment=by_segment,
        coded_by_reason=_totals(selection.homes, "reason").sort(-pl.col("potential_kw"), "reason"),
        by_area=_by_area(selection, days) if network else _by_own_peak(selection, loads),
        groups=segment_groups,
        peak_hours=hours.drop(network),
        hours_by_clock=loads.spans[0].is_peak.sum(axis=(0, 1)) / len(hours),
        hours_by_month=np.bincount(months, minlength=12) / len(hours),
        peak_load_kw=float(np.nansum(loads.spans[0].mean_kw)),
        by=options.by,
        programme=options.programme,
        assumption=shares.assumption,
        persistence=kept,
        target_kw=options.target_kw,
        wanted_chance=options.chance,
        control_homes=selection.control_homes,
        shed_share=shares.overall,
        check=check,
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        segment_names=grouping.names,
        exclusion=listed if listed.matched else None,
        remarks=(*remarks, how_grouped),
        quality=days.findings,
    )


def _excluded(exclude: Exclusions, days: DayTable) -> Exclusion:
    listed = read_exclusions(exclude).account(days.meters["id"])
    if count := len(listed.unmatched):
        warn(phrase("unmatched", count=count, entries=list(listed.unmatched[:_ENTRIES_SHOWN])))
    return listed


def _shares(
    loads: PeakLoads, grouping: Grouping, measured: Response | None, options: TargetSettings
) -> Shares:
    flexible_kw, peak_kw = loads.homes["flexible_kw", "peak_kw"].to_numpy().T
    if measured:
        return Shares.measured(options.programme, measured, grouping, flexible_kw, peak_kw)
    return Shares.assumed(options.programme, options.shed_share, flexible_kw, peak_kw)


def _response(response: Any, options: TargetSettings) -> Response | None:
    if response is not None and options.shed_share is not None:
        raise InputError(phrase("two_responses"))
    if options.chance and not options.target_kw:
        raise InputError(phrase("chance_of_what"))
    return optional_response(response, options.response_kind)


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


def _by_own_peak(selection: Selection, loads: PeakLoads) -> pl.DataFrame:
    """Return each area's totals, where it was ranked for its own peak."""
    totals = _totals(selection.homes, "area")
    table = loads.by_network().join(totals, on="area", maintain_order="left")
    table = table.select("area", "peak_load_kw", *totals.columns[1:], "peak_hours_mean_kw")
    return table.join(selection.outcomes, on="area", maintain_order="left")


def _by_area(selection: Selection, days: DayTable) -> pl.DataFrame | None:
    """Return each area's part in relieving the system's peak, if there are areas."""
    if groups.areas(days) is None:
        return None
    homes = with_customer_columns(selection.homes.drop("area"), days.customers).drop_nulls("area")
    return _totals(homes, "area").sort("area")
