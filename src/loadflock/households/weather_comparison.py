"""What the default segments would say if the homes' response to weather were among the features."""

from dataclasses import dataclass

import numpy as np

from loadflock.arrays import sample_rows
from loadflock.households.features import Measured, stacked
from loadflock.households.recipe import columns_of
from loadflock.meters.features.catalogue import WEATHER_SLOPES
from loadflock.meters.features.support import MIN_SHARE_OF_HOMES
from loadflock.segments import methods
from loadflock.segments.features import Feature, FeatureTable
from loadflock.segments.fitting import without_strays
from loadflock.segments.model import SegmentModel
from loadflock.segments.profiling import explained_share
from loadflock.segments.scaling import fill_with_medians, fit_scales, scale_rows
from loadflock.segments.settings import ClusterSettings

MIN_HOMES, MIN_DAYS = 100, 120
_SAMPLE_SIZE = 2000
_NOTABLE_GAIN = 0.05  # slopes are noisier than the other features, so a small gain is not worth it


@dataclass(frozen=True)
class WeatherComparison:
    """The share of each feature's variance that lies between segments, in two fits of one k."""

    features: tuple[Feature, ...]
    without: tuple[float, ...]
    with_weather: tuple[float, ...]
    is_used: bool = False  # the segments were then fitted with the weather's features

    @property
    def gain(self) -> float:
        """How much more the segments with weather explain, on average."""
        return float(np.mean(self.with_weather) - np.mean(self.without))

    @property
    def says_more(self) -> bool:
        """Whether that is enough to prefer them."""
        return self.gain >= _NOTABLE_GAIN


def compare_with_weather(measured: Measured, model: SegmentModel) -> WeatherComparison | None:
    """Fit a sample again with the slopes added. None unless the default features were used."""
    found, recipe = measured.found, measured.recipe
    slopes = tuple(
        name
        for name in WEATHER_SLOPES
        if name in found.halves
        and name not in recipe.features
        and np.isfinite(found.values[name]).mean() >= MIN_SHARE_OF_HOMES
    )
    is_enough = len(measured.table.values) >= MIN_HOMES and len(measured.source.dates) >= MIN_DAYS
    if not (slopes and is_enough and model.method in ("pso-fcm", "fcm", "kmeans")):
        return None
    names, sample = recipe.features + slopes, sample_rows(len(found.ids), _SAMPLE_SIZE)
    columns = tuple(columns_of(names, recipe.settings))
    values = stacked({name: found.values[name][sample] for name in names}, names)
    table = FeatureTable(
        measured.table.roster, columns, values, repeats=stacked(found.halves, names)
    )
    settings, k = (
        ClusterSettings.parse(model.inherited | {"k": len(model.segments)}),
        len(model.segments),
    )
    scales = fit_scales(table, settings)
    rows = fill_with_medians(scale_rows(scales, values))
    centres = methods.fit(rows[without_strays(rows, settings)], k, model.m, settings).centres
    labels = (
        model.scorer.score(values[:, : len(recipe.features)]).labels,
        methods.squared_distances(rows, centres).argmin(axis=1),
    )
    pairs = list(zip(scales, values.T, strict=True))
    without, with_weather = (
        tuple(explained_share(scale, column, each, k) for scale, column in pairs) for each in labels
    )
    return WeatherComparison(columns, without, with_weather)
