"""The feature table: what every kind of segmentation starts from."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Kind, Mask
from loadflock.language import Phrase
from loadflock.language.numbers import clock_text, number
from loadflock.language.status import Status

HOURS_PER_DAY = 24


@dataclass(frozen=True)
class Feature:
    """One column of a feature table."""

    name: str
    label: Phrase  # carries the unit, as in "Mean daily use (kWh)"
    kind: Kind = "number"
    # Kept out of the fit, and reported all the same.
    describes_only: bool = False
    meaning: Phrase | None = None  # one line, for readers who do not know the label
    category: tuple[str, str] | None = (
        None  # a column and one of its kinds, which this marks with 1
    )

    def format(self, value: float) -> str:
        """Return `value` as a reader should see it: "8.31", "1,204", "42%" or "18:30"."""
        if self.kind == "clock" and np.isfinite(value):
            return clock_text(value)
        return number(value, ".0%" if self.kind == "share" else "")


@dataclass(frozen=True)
class FeatureTable:
    """Customers and their features, in real units."""

    # A row for every input id: `id`, then `status`, which is "ok" or why it is left out.
    roster: pl.DataFrame
    features: tuple[Feature, ...]
    values: Floats  # (rows of the roster that are "ok", features); NaN where unknown
    # What to fit and score in place of `values`, where some rows needed adjusting.
    adjusted: Floats | None = None
    # (sample, 2, features): some customers measured twice over, on different data.
    repeats: Floats | None = None
    # Rows of `values` that are scored, but shape neither scales, centres nor profiles.
    outliers: Mask | None = None
    # `id`, then columns by which to describe the segments' make-up.
    attributes: pl.DataFrame | None = None
    # What the rows are called in sentences, in the plural.
    noun: Phrase = field(default_factory=lambda: Phrase("segments.customers"))

    @property
    def ids(self) -> pl.Series:
        """The id of each row of `values`."""
        return self.roster.filter(pl.col("status") == Status.OK)["id"]

    @property
    def comparable(self) -> Floats:
        """The values to fit and score."""
        return self.values if self.adjusted is None else self.adjusted

    @property
    def fitted(self) -> list[Feature]:
        """The features that shape the segments."""
        return [feature for feature in self.features if not feature.describes_only]

    def pick(self, values: Floats, names: list[str]) -> Floats:
        """Return the named columns of `values`, whose last axis follows `features`."""
        known = [feature.name for feature in self.features]
        if names == known[: len(names)]:
            return values[..., : len(names)]
        return values[..., [known.index(name) for name in names]]
