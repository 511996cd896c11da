"""`segment` and `assign`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import polars as pl

from loadflock.cluster.swarm.settings import Swarm
from loadflock.errors import InputError, warn
from loadflock.households.features import Source, measure_to_fit, measure_to_score
from loadflock.households.memory import EarlierRun, load_earlier_run
from loadflock.households.population import Homes
from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.households.revenue import bill_segments
from loadflock.households.weather_comparison import compare_with_weather
from loadflock.language import Phrase
from loadflock.meters.days import DayTable
from loadflock.meters.features.catalogue import WEATHER_SLOPES
from loadflock.meters.features.periods import FeatureSettings
from loadflock.meters.features.support import expand
from loadflock.meters.sources import takes_store
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff
from loadflock.segments.api import build_model, fit_segments, score_segments
from loadflock.segments.changes import AssignmentsSource, as_scored_by
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.settings import ClusterSettings
from loadflock.tables.source import TableSource


class SegmentSettings(FeatureSettings, ClusterSettings):
    """The keywords of `segment`: the tables [features] and [clustering] of a settings file."""

    @classmethod
    def following(cls, model: SegmentModel | None, given: dict[str, Any]) -> Self:
        """Validate what was `given`, over the settings that `model` was fitted with."""
        inherited = model.inherited | recipe_of(model).settings.model_dump() if model else {}
        settings = cls.parse(inherited | given)
        expand(settings.features or ())  # refuses an unknown name
        return settings

    @property
    def names_tiers(self) -> bool:
        """Whether features of tiers are asked for."""
        return any(name.startswith("tier") for name in self.features or ())


@takes_store
def segment(
    days: DayTable,
    *,
    weather: TableSource | None = None,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    tariff: TariffSource | None = None,
    features: str | Sequence[str] | None = None,
    country: str | None = None,
    hemisphere: str | None = None,
    peak_window: str | None = None,
    valley_window: str | None = None,
    tier_limits_kwh: Sequence[float] | None = None,
    hot_above_c: float | None = None,
    cold_below_c: float | None = None,
    shape_slots: int | None = None,
    k: int | str = "auto",
    k_min: int = 2,
    k_max: int = 8,
    m: float | str = "auto",
    method: str | None = None,
    scaling: str | None = None,
    logs: bool | None = None,
    weighting: bool | None = None,
    min_share: float | None = None,
    temperature: float | str = "auto",
    noise_distance: float | str = "auto",
    gamma: float | str = "auto",
    n_neighbors: int | str = "auto",
    swarm: Swarm | dict[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    n_jobs: int | None = None,
) -> HouseholdSegmentation:
    """Divide homes into named segments.

    A setting left at None takes its value from `previous`, or else the default that is given below.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them.
    previous : result, SegmentModel or path, optional
        An earlier model. Segments that carry on keep their numbers, names and colours.
    previous_assignments : result, path or DataFrame, optional
        An earlier result, its folder or its assignments.csv. Each home then keeps its segment
        until there is clear and lasting evidence for another.
    tariff : path, str, dict or Tariff, optional
        The tariff in force, as `load_tariff` takes it, to show what each segment pays.
    features : str or list of str, optional
        Sets ("basic", "weather", "daily", "monthly", "tiers", "extended", "shape") and single
        features. By default "basic" for intervals and for daily rate registers, "daily" for other
        daily totals, and "monthly" with any rates' shares for bills. "basic" gives way to
        "weather" where a trial fit shows that this says clearly more.
    country : str, optional
        Whose holidays and seasons to use, such as "CN", "GB" or "AU-NSW".
    hemisphere : {"north", "south"}, optional
        By default that of the country, or else as the weather shows.
    peak_window : str, default "08:00-20:00"
        The hours of `peak_share`: one or more spans, separated by commas.
    valley_window : str, default "23:00-07:00"
        The hours of `valley_share`.
    tier_limits_kwh : list of float, default (200, 400)
        The monthly kWh above which tiers 2 and 3 begin. A `tariff` with tiers brings its own.
    hot_above_c : float, default 22
        The daily mean temperature at which cooling begins.
    cold_below_c : float, default 15
        The one at which heating begins.
    shape_slots : int, optional
        Slots in "shape". By default the data's own, up to 96.
    k : int or "auto"
        The number of segments, from 2 to 100.
    k_min : int
        The fewest that "auto" tries.
    k_max : int
        The most.
    m : float or "auto"
        The fuzziness, above 1.
    method : str, default "pso-fcm"
        Or "fcm", "kmeans", "entropy", "noise", "kernel", "graph", "gk", "gath-geva",
        "possibilistic", "medoids" or "cosine".
    scaling : str, default "zscore"
        Or "minmax", "robust" or "none".
    logs : bool, default True
        Compare amounts, and other skewed features, by ratio.
    weighting : bool, default True
        Give less weight to features that repeat others or are mostly chance.
    min_share : float, default 0.02
        The smallest segment that "auto" accepts.
    temperature, noise_distance, gamma, n_neighbors : number or "auto"
        The own settings of "entropy", "noise", "kernel" and "graph".
    swarm : Swarm or dict, optional
        How the swarm searches.
    seed : int
        The same seed gives the same result.
    device : {"cpu", "cuda"}
        Where to fit.
    n_jobs : int, optional
        Threads for the fit; by default all cores. They change no result.

    Returns
    -------
    HouseholdSegmentation
        The `segments`, each home's place in `assignments`, and the `model`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.segment(days, k=4)
    >>> [each.name for each in result.segments][:2]
    ['Low and regular', 'Daytime heavy']
    """
    given = SegmentSettings.among(locals())
    model = None if previous is None else load_model(previous)
    plan = None if tariff is None else load_tariff(tariff)
    settings = SegmentSettings.following(model, given)
    if plan and tier_limits_kwh is None and (plan.tiers or settings.names_tiers):
        limits = {"tier_limits_kwh": plan.monthly_tier_limits_kwh()}
        settings = SegmentSettings.following(model, given | limits)
    earlier = load_earlier_run(previous_assignments)
    return _with_revenue(_fit(Source.of(days, weather), settings, model, earlier), days, plan)


def _fit(
    source: Source,
    settings: SegmentSettings,
    model: SegmentModel | None,
    earlier: EarlierRun | None,
) -> HouseholdSegmentation:
    """Fit, and again with the weather's features if they say more. A refit does as `model` did."""
    measure = partial(measure_to_fit, source, FeatureSettings.picked_from(settings))
    measured = measure(with_slopes=bool(model and {*WEATHER_SLOPES} & {*model.feature_names}))
    result = fit_segments(Homes.of(measured, earlier), settings, model, earlier)
    compared = compare_with_weather(measured, result.model)
    if compared and compared.says_more and model is None:
        result = fit_segments(Homes.of(measure(with_slopes=True), earlier), settings, None, earlier)
        compared = replace(compared, is_used=True)
    return replace(result, weather_comparison=compared)


@takes_store
def assign(
    days: DayTable,
    model: ModelSource,
    *,
    weather: TableSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    tariff: TariffSource | None = None,
) -> HouseholdSegmentation:
    """Place homes in the segments of a frozen model, and say whether it still fits them.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It may be of any period: the season is allowed for.
    model : result, SegmentModel or path
        What `segment` returned or saved.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them. A model that was asked to use
        features of the weather needs them.
    previous_assignments : result, path or DataFrame, optional
        An earlier result, its folder or its assignments.csv. Each home then keeps its segment
        until there is clear and lasting evidence for another.
    tariff : path, str, dict or Tariff, optional
        The tariff in force, as `load_tariff` takes it, to show what each segment pays.

    Returns
    -------
    HouseholdSegmentation
        With `drift`, and any `migration` and `movers`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> year = loadflock.segment(days, k=4)
    >>> month = loadflock.assign(days, year, previous_assignments=year)
    >>> month.drift.refit, float(month.migration.moved_share)
    (False, 0.0)
    """
    model, earlier = load_model(model), load_earlier_run(previous_assignments)
    plan = None if tariff is None else load_tariff(tariff)
    measured = measure_to_score(Source.of(days, weather), recipe_of(model), repeats=True)
    return _with_revenue(score_segments(Homes.of(measured, earlier), model, earlier), days, plan)


def _with_revenue(
    result: HouseholdSegmentation, days: DayTable, tariff: Tariff | None
) -> HouseholdSegmentation:
    """Add the bills. Data that a tariff cannot be applied to still has its segments."""
    if tariff is None:
        return result
    homes = days.meters.select("id").join(result.assignments, "id", "left", maintain_order="left")
    country, numbers = recipe_of(result.model).settings.country, result.model.numbers
    try:
        revenue = bill_segments(days, tariff, country, homes["segment"], numbers)
    except InputError as error:
        warn(remark := Phrase("homes.not_billed", cause=error.message))
        return replace(result, remarks=(*result.remarks, remark))
    return replace(result, revenue=revenue)


def fit_homes(source: Source, settings: SegmentSettings) -> tuple[SegmentModel, pl.DataFrame]:
    """Fit a model, without a report's figures. Return it with each home's `id` and `segment`."""
    measured = measure_to_fit(source, FeatureSettings.picked_from(settings))
    homes = replace(Homes.of(measured), is_reported=False)
    fitted = homes.fit(settings, None)
    model, _ = build_model(homes, fitted, settings, None)
    return model, as_scored_by(model, homes.table, fitted.scores.labels).segments


def label_homes(source: Source, model: SegmentModel) -> pl.DataFrame:
    """Return the `id` and `segment` of each home that has one under `model`."""
    table = measure_to_score(source, recipe_of(model)).table
    return as_scored_by(model, table, model.scorer.score_table(table).labels).segments
