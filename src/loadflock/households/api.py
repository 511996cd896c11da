"""`segment` and `assign`."""

from collections.abc import Sequence
from typing import Any, Self

import polars as pl

from loadflock.cluster.swarm.settings import Swarm
from loadflock.households.features import Source, measure_to_fit, measure_to_score
from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.meters.days import DayTable
from loadflock.meters.features.periods import FeatureSettings
from loadflock.meters.features.support import expand
from loadflock.segments.api import build_model, fit_segments, score_segments
from loadflock.segments.changes import AssignmentsSource, as_scored_by, load_assignments
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.settings import ClusterSettings


class SegmentSettings(FeatureSettings, ClusterSettings):
    """The keywords of `segment`: the tables [features] and [clustering] of a settings file."""

    @classmethod
    def following(cls, model: SegmentModel | None, given: dict[str, Any]) -> Self:
        """Validate what was `given`, over the settings that `model` was fitted with."""
        inherited = model.inherited | recipe_of(model).settings.model_dump() if model else {}
        settings = cls.parse(inherited | given)
        expand(settings.features or ())  # refuses an unknown name
        return settings


def segment(
    days: DayTable,
    *,
    weather: Any = None,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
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
        An earlier result, its folder or its assignments.csv, to count who has moved since.
    features : str or list of str, optional
        Sets ("basic", "daily", "tiers", "extended", "shape") and single features. By default
        "basic", or "daily" for daily totals.
    country : str, optional
        Whose holidays and seasons to use, such as "CN", "GB" or "AU-NSW".
    hemisphere : {"north", "south"}, optional
        By default that of the country, or else as the weather shows.
    peak_window : str, default "08:00-20:00"
        The hours of `peak_share`: one or more spans, separated by commas.
    valley_window : str, default "23:00-07:00"
        The hours of `valley_share`.
    tier_limits_kwh : list of float, default (200, 400)
        The monthly kWh above which tiers 2 and 3 begin.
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
        Or "fcm", "kmeans", "entropy", "noise", "kernel", "graph" or "gk".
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
    settings = SegmentSettings.following(model, given)
    earlier = load_assignments(previous_assignments)
    homes = measure_to_fit(Source.of(days, weather), FeatureSettings.picked_from(settings))
    return fit_segments(homes, settings, model, earlier)


def assign(
    days: DayTable,
    model: ModelSource,
    *,
    weather: Any = None,
    previous_assignments: AssignmentsSource | None = None,
) -> HouseholdSegmentation:
    """Place homes in the segments of a frozen model, and say whether it still fits them.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It may be of any period: the season is allowed for.
    model : result, SegmentModel or path
        What `segment` returned or saved.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them. A model with features of the weather
        needs them.
    previous_assignments : result, path or DataFrame, optional
        An earlier result, its folder or its assignments.csv, to count who has moved since.

    Returns
    -------
    HouseholdSegmentation
        With `drift`, and any `migration`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> year = loadflock.segment(days, k=4)
    >>> month = loadflock.assign(days, year, previous_assignments=year)
    >>> month.drift.refit, float(month.migration.moved_share)
    (False, 0.0)
    """
    model, earlier = load_model(model), load_assignments(previous_assignments)
    homes = measure_to_score(Source.of(days, weather), recipe_of(model), repeats=True)
    return score_segments(homes, model, earlier)


def fit_homes(source: Source, settings: SegmentSettings) -> tuple[SegmentModel, pl.DataFrame]:
    """Fit a model, without a report's figures. Return it with each home's `id` and `segment`."""
    homes = measure_to_fit(source, FeatureSettings.picked_from(settings))
    fitted = homes.fit(settings, None)
    model, _ = build_model(homes, fitted, settings, None)
    return model, as_scored_by(model, homes.table, fitted.scores.labels).segments


def label_homes(source: Source, model: SegmentModel) -> pl.DataFrame:
    """Return the `id` and `segment` of each home that has one under `model`."""
    table = measure_to_score(source, recipe_of(model)).table
    return as_scored_by(model, table, model.scorer.score_table(table).labels).segments
