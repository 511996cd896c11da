"""What follows the fit: the traits and the segments' load, from one reading of the days."""

from functools import cached_property, partial

import numpy as np
import polars as pl

from loadflock.arrays import Indices
from loadflock.households.features import Measured
from loadflock.households.load import Load, measure_load
from loadflock.meters.traits.api import in_order_of_id, measure_by_resolution, traits_as_read
from loadflock.meters.traits.conditions import Conditions, peak_resolutions


class SecondPass:
    """Keeps what it has measured. Ask for the load first, and the traits come with it."""

    def __init__(self, measured: Measured) -> None:
        self._measured = measured
        self._traits: pl.DataFrame | None = None
        self._loads: dict[bytes, Load] = {}

    @cached_property
    def conditions(self) -> Conditions:
        """What the traits need to know of all homes."""
        source, found = self._measured.source, self._measured.found
        settings = self._measured.recipe.settings
        return Conditions.of(source.dates, settings, source.weather, found.totals)

    @property
    def traits(self) -> pl.DataFrame:
        """The traits of every meter, in the order of the roster."""
        if self._traits is None:
            self._traits = measure_by_resolution(self._measured.source.days, self.conditions)
        return self._traits

    def load(self, labels: Indices, k: int) -> Load:
        """Return the segments' load. `labels` has one for each row of the feature table."""
        measured, days = self._measured, self._measured.source.days
        every_label = np.full(len(measured.known), -1)
        every_label[measured.known] = labels
        if (key := every_label.tobytes()) not in self._loads:
            dates = measured.source.date_features(measured.recipe.settings)
            find = partial(traits_as_read, self.conditions, peak_resolutions(days))
            self._loads[key], frames = measure_load(
                days, dates, measured.found, every_label, k, find if self._traits is None else None
            )
            if frames:
                self._traits = in_order_of_id(days, frames)
        return self._loads[key]
