"""Transformer areas: their loading, what makes their peaks, and their headroom."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from loadflock import progress
from loadflock.arrays import Floats, Indices
from loadflock.errors import InputError, warn
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import DayTable
from loadflock.meters.features.support import temperatures_on
from loadflock.meters.sources import takes_store
from loadflock.meters.traits.api import survey
from loadflock.meters.workers import on_threads
from loadflock.planning import groups
from loadflock.planning.areas import loading, make_up
from loadflock.planning.areas.capacities import (
    MIN_POWER_FACTOR,
    Capacities,
    among_customers,
    read_capacities,
)
from loadflock.planning.areas.headroom import ComingDays, ExtremeDay, Headroom
from loadflock.planning.areas.loading import Threshold
from loadflock.planning.areas.loads import AreaLoads
from loadflock.planning.areas.make_up import AtPeak
from loadflock.planning.areas.new_loads import Addition
from loadflock.planning.areas.results import AreaAssessment
from loadflock.planning.fleet import Fleet, tally
from loadflock.planning.forecasts.history import MAX_HORIZON
from loadflock.planning.groups import OUTSIDE, Grouping, PlanningSettings
from loadflock.planning.resolution import (
    findings_with_bills,
    is_coarse,
    refuse_as_too_coarse,
    with_curves,
)
from loadflock.segments.model import ModelSource
from loadflock.tables.source import TableSource
from loadflock.tables.table import quoted

phrase = phrases_of("areas")

_EXAMPLES = 5
_LEADING = ("area", "homes", "capacity_kva", "peak_kw", "peak_time", "loading", "status")


class AreaSettings(PlanningSettings):
    """The table [areas] of a settings file."""

    capacity_column: str | None = None
    power_factor: float = Field(ge=MIN_POWER_FACTOR, le=1)
    heavy_above: float = Field(gt=0, le=3)
    heavy_hours: float = Field(ge=0)
    overload_above: float = Field(gt=0, le=3)
    overload_hours: float = Field(ge=0)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    hot_c: float | None = Field(default=None, ge=10, le=50)
    cold_c: float | None = Field(default=None, ge=-60, le=25)
    more_cars: float = Field(ge=0, le=1)
    more_cooling: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _heavy_comes_first(self) -> Self:
        if self.heavy_above > self.overload_above:
            raise InputError(phrase("thresholds_crossed"))
        return self

    @property
    def thresholds(self) -> tuple[Threshold, Threshold]:
        """What counts as heavy, and as overloaded."""
        heavy = Threshold(self.heavy_above, self.heavy_hours)
        return heavy, Threshold(self.overload_above, self.overload_hours)


@takes_store
def assess_areas(
    days: DayTable,
    capacities: TableSource | Mapping[str, float] | None = None,
    *,
    weather: TableSource | None = None,
    model: ModelSource | None = None,
    capacity_column: str | None = None,
    power_factor: float = 0.9,
    heavy_above: float = 0.8,
    heavy_hours: float = 0,
    overload_above: float = 1.0,
    overload_hours: float = 0,
    horizon: int = 7,
    hot_c: float | None = None,
    cold_c: float | None = None,
    more_cars: float = 0.2,
    more_cooling: float = 0.2,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> AreaAssessment:
    """Find each transformer area's peak and loading, what makes that peak, and its headroom.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`, with `customers` that give each home's area. It needs a reading
        at least once an hour.
    capacities : path, DataFrame or dict, optional
        Each area's transformer capacity, in kVA unless a unit is stated. Without it there are
        peaks but no loadings, unless the customer table has a column such as "transformer kVA".
    weather : path or DataFrame, optional
        Temperatures. They give the extreme days, and sharpen the traits and the forecast.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    capacity_column : str, optional
        The column of `capacities` to use, where its headings leave doubt.
    power_factor : float
        Turns kVA into kW, for the areas to which `capacities` gives no power factor.
    heavy_above, overload_above : float
        The loadings above which an area is heavy, and overloaded. 1 is the full capacity.
    heavy_hours, overload_hours : float
        For how long on end each must be passed. With 0, one interval is enough.
    horizon : int
        The coming days for which to give the chance of overload, from 1 to 30.
    hot_c, cold_c : float, optional
        The mean temperatures of the extreme days. By default 2 C beyond any in `weather`.
    more_cars, more_cooling : float
        The share of each area's homes that get a car, or air conditioning, in those scenarios.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`. It also draws the new loads.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    AreaAssessment
        A row for each area in `areas`, and each one's detail from `area(name)`.

    Examples
    --------
    >>> import loadflock
    >>> homes = loadflock.demo_homes(100, 28)
    >>> days = loadflock.read_meters(homes.readings, customers=homes.customers)
    >>> loadflock.assess_areas(days, {"T01": 50, "T02": 630}, k=1).areas["area", "status"].rows()
    [('T01', 'overloaded'), ('T02', 'normal')]
    """
    options, source, model = AreaSettings.for_job(locals())
    days = with_curves(days)
    source, areas = replace(source, days=days), _areas(days)
    rated = _capacities(days, capacities, areas.labels, options)
    limit_kw = rated.by_area.select(pl.col("capacity_kva") * pl.col("power_factor")).to_numpy()[
        :, 0
    ]
    segments, how_grouped = groups.segments(source, model, options)
    total, of_curves = _totals(days)
    loads = AreaLoads.add_up(days, areas, total, of_curves.shape[0])
    table, peak_days, months = _measure(loads, areas, limit_kw, days, options)
    conditions = survey(days, source.weather, options)
    at_peak = make_up.measure_at_peak(days, areas, table["peak_time"], conditions)
    homes = make_up.by_home(at_peak.homes, areas, segments, table)
    with progress.stage(phrase("finding_headroom")):
        headroom = _headroom(source, loads, total, at_peak, areas, options)
        chances = headroom.columns(loads, limit_kw * options.overload_above)
    table = pl.concat(
        [table, rated.by_area, make_up.by_area(homes, table), chances], how="horizontal"
    )
    by_segment, segment_groups = make_up.segments_over_all_areas(homes, table, segments)
    traits = make_up.by_trait(homes, table)
    return AreaAssessment(
        areas=_ranked(table),
        peak_days=peak_days,
        months=months,
        coded_segments=make_up.by_segment(homes, table),
        traits=traits,
        by_trait=make_up.traits_over_all_areas(traits, table),
        coded_homes=with_customer_columns(homes, days.customers),
        coded_by_segment=by_segment,
        groups=segment_groups,
        segment_names=segments.names,
        scenarios=headroom.scenarios,
        heavy_from=options.thresholds[0],
        overloaded_from=options.thresholds[1],
        unmatched=rated.unmatched,
        n_unread=_count_unread(days),
        n_without_curve=int((is_coarse(days) & (areas.position != OUTSIDE)).sum()),
        n_without_area=int((areas.position == OUTSIDE).sum()),
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        remarks=(how_grouped,),
        quality=findings_with_bills(days),
    )


def _areas(days: DayTable) -> Grouping:
    if days.slots_per_day < 24:
        why = "from_daily_totals" if days.slots_per_day == 1 else "from_coarse_data"
        raise refuse_as_too_coarse(days, phrase(why, minutes=days.interval_minutes))
    if days.customers is None:
        raise InputError(phrase("areas_needed"))
    if (areas := groups.areas(days)) is None:
        raise InputError(Phrase("planning.no_area_column"))
    return areas


def _totals(days: DayTable) -> tuple[Fleet, Fleet]:
    """Return the load of all homes that have days, and of those that have curves."""
    everyone, lacks_curve = groups.everyone(days), is_coarse(days)
    with_curve = replace(everyone, position=np.where(lacks_curve, OUTSIDE, 0))
    tallies = tally(days, [everyone, with_curve] if lacks_curve.any() else [everyone])
    return tallies[0].fleet(), tallies[-1].fleet()


def _capacities(days: DayTable, given: Any, areas: pl.Series, options: AreaSettings) -> Capacities:
    assert days.customers is not None
    if given is None and options.capacity_column:
        given = days.customers
    table = (
        among_customers(days.customers)
        if given is None
        else read_capacities(given, options.capacity_column)
    )
    if table is None:
        nothing = pl.repeat(None, len(areas), dtype=pl.Float64)
        return Capacities(pl.select(capacity_kva=nothing, power_factor=options.power_factor))
    rated = table.of(areas, options.power_factor)
    # Where both are left over, one area is likely to be spelt in two ways.
    if rated.unmatched and len(unrated := areas.filter(rated.by_area["capacity_kva"].is_null())):
        names, others = ([*map(quoted, each[:_EXAMPLES])] for each in (rated.unmatched, unrated))
        warn(phrase("unmatched", count=len(rated.unmatched), names=names, unrated=others))
    return rated


def _measure(
    loads: AreaLoads, areas: Grouping, limit_kw: Floats, days: DayTable, options: AreaSettings
) -> list[pl.DataFrame]:
    """Return the areas' loading, their peak days and their months."""
    labels = areas.labels

    def measure(batch: Indices) -> tuple[pl.DataFrame, ...]:
        load, names, limit = loads.of(batch), labels.gather(batch), limit_kw[batch]
        table = loading.measure_loading(load, limit, days.dates, *options.thresholds)
        peak_days = loading.peak_days(load, names, table["peak_time"], days.dates)
        return (
            table.insert_column(0, names),
            peak_days,
            loading.by_month(load, names, limit, days.dates),
        )

    parts = on_threads(measure, loads.curves.batches())
    return [pl.concat(frames) for frames in zip(*parts, strict=True)]


def _headroom(
    source: Source,
    loads: AreaLoads,
    total: Fleet,
    at_peak: AtPeak,
    areas: Grouping,
    options: AreaSettings,
) -> Headroom:
    dates, weather = source.days.dates, source.weather
    observed_c = np.where(np.isnan(total.kwh[0]), np.nan, temperatures_on(dates, weather))
    asked_c = {"hot": (1, options.hot_c), "cold": (-1, options.cold_c)}
    added = {"cars": ("car", options.more_cars), "cooling": ("cooling", options.more_cooling)}
    return Headroom(
        coming=ComingDays.learn(loads, total, dates, weather, options, options.horizon),
        extremes={n: ExtremeDay.of(observed_c, weather, *asked) for n, asked in asked_c.items()},
        additions={
            name: Addition.of(at_peak, trait, share, areas, options.seed)
            for name, (trait, share) in added.items()
        },
    )


def _ranked(table: pl.DataFrame) -> pl.DataFrame:
    """Put the worst areas first, and the columns that matter most."""
    status = pl.col("status").cast(pl.Enum(loading.AreaStatus))
    worst = pl.max_horizontal("loading", "reverse_loading")
    ranked = table.sort(status, -worst, -pl.col("peak_kw"), "area", nulls_last=True)
    return ranked.select(*_LEADING, "power_factor", pl.exclude(*_LEADING, "power_factor"))


def _count_unread(days: DayTable) -> int:
    listed = (
        each.sentence.values["count"] for each in days.findings if each.code == "customers_unread"
    )
    return sum(listed) + int((days.meters["status"] == Status.NO_READINGS).sum())
