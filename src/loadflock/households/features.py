"""From the day table to a feature table of homes."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.households.recipe import Recipe, columns_of
from loadflock.households.seasonal_adjustment import DayCounts, Seasons, learn_months
from loadflock.language import Phrase
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.days import DayTable
from loadflock.meters.features.periods import Almanac
from loadflock.meters.features.settings import FeatureSettings
from loadflock.meters.features.support import Support, expand
from loadflock.meters.features.survey import Request, Survey, Values, survey
from loadflock.segments.features import OK, UNMEASURED, FeatureTable

# Measured in any case: the first to describe segments, and all to name them.
DESCRIBING = ("mean_daily_kwh", "peak_share", "valley_share", "volatility", "export_share")
DAY_PARTS = ("morning_share", "day_share", "evening_share", "night_share")  # describe a shape
TRAITS = (
    *DESCRIBING,
    *DAY_PARTS,
    "peak_hour",
    *("rest_day_ratio", "cooling_slope", "heating_slope", "summer_ratio", "winter_ratio"),
)
# With no --features, export counts once this share of homes exports a tenth of what it meters.
MIN_SHARE_EXPORTING = 0.02
MAX_SHAPE_SLOTS = 96
MIN_DAYS_BEFORE_CUT_OFF = 7


@dataclass(frozen=True)
class Source:
    """The data to measure. With `until`, nothing that depends on a later day is looked at."""

    days: DayTable
    weather: pl.DataFrame | None
    until: np.datetime64 | None = None

    @classmethod
    def of(cls, days: DayTable, weather: Any, until: Any = None) -> "Source":
        if not isinstance(days, DayTable):
            raise InputError(f"Expected the result of read_meters, not a {type(days).__name__}.")
        is_read = isinstance(weather, pl.DataFrame) and weather.schema.get("date") == pl.Date
        if weather is not None and not (is_read and "temperature_c" in weather.columns):
            from loadflock.meters.reading.weather import read_weather

            weather = read_weather(weather)
        source = cls(days, weather, None if until is None else np.datetime64(until, "D"))
        if weather is not None and until is None and np.isnan(source.temperature_c).all():
            raise InputError(
                f"The weather has no day in common with the readings, which run from "
                f"{days.first_date} to {days.last_date}. Give the weather of those dates."
            )
        return source

    @cached_property
    def dates(self) -> Dates:
        first, last = self.days.first_date, self.days.last_date
        if self.until is not None and self.until < first:
            raise InputError(f"There are no readings up to {self.until}: they begin on {first}.")
        return np.arange(first, (last if self.until is None else min(last, self.until)) + 1)

    @cached_property
    def temperature_c(self) -> Floats:
        if self.weather is None:
            return np.full(len(self.dates), np.nan)
        known = self.weather.unique("date", keep="first")
        days = pl.DataFrame({"date": self.dates}).join(known, "date", "left", maintain_order="left")
        return days["temperature_c"].cast(pl.Float64).to_numpy()

    def almanac(self, settings: FeatureSettings) -> Almanac:
        return Almanac.of(self.dates, settings, self.temperature_c)

    def support(self, settings: FeatureSettings) -> Support:
        return Support(self.days, settings, self.weather is not None)

    def completed(self, settings: FeatureSettings) -> FeatureSettings:
        """`settings`, with what the data decides written in, so that a model can keep it."""
        slots, update = self.days.slots_per_day, dict[str, Any]()
        if settings.shape_slots is None and slots > 1:
            update["shape_slots"] = min(slots, MAX_SHAPE_SLOTS)
        if not settings.hemisphere and not settings.country:
            northern, known = Calendar().seasons(self.dates), ~np.isnan(self.temperature_c)
            january, july = (self.temperature_c[known & (northern == each)] for each in (0, 2))
            if len(january) and len(july) and january.mean() > july.mean() + 3:
                update["hemisphere"] = "south"
        return settings.model_copy(update=update)

    def survey(self, settings: FeatureSettings, names: tuple[str, ...], **request: Any) -> Survey:
        left_out = self.days.meters.filter(pl.col("status") != OK)["id"]
        if self.until is not None:
            request["min_days"] = min(MIN_DAYS_BEFORE_CUT_OFF, len(self.dates))
        elif len(left_out) == len(self.days.meters):
            raise InputError(self._nobody())
        else:
            request["left_out"] = frozenset(left_out)
        names = tuple(dict.fromkeys(names))
        found = survey(self.days, Request(names, settings, self.almanac(settings), **request))
        if not len(found.ids):
            raise InputError(self._nobody())
        return found

    def _nobody(self) -> str:
        counts = self.days.meters["status"].cast(pl.String).value_counts().sort("status").rows()
        reasons = ", ".join(f"{count:,} {status}" for status, count in counts)
        return (
            f"No meter has enough complete days with some use to be given a segment ({reasons}). "
            "Give a longer period, or change the limits in the table [cleaning] of --config."
        )


@dataclass(frozen=True)
class Homes:
    """Measured homes. `table` has the rows of `survey` that `known` picks."""

    survey: Survey
    known: Mask
    recipe: Recipe
    seasons: Seasons
    table: FeatureTable
    notes: tuple[Phrase, ...]

    @property
    def day_counts(self) -> DayCounts:
        return self.survey.days_by_month[self.known]

    @property
    def traits(self) -> Values:
        return {name: values[self.known] for name, values in self.survey.values.items()}


def stacked(values: Values, names: tuple[str, ...]) -> Floats:
    """The named features along a last axis, on which the shape takes a place for each slot."""
    parts = [values[name] if name == "shape" else values[name][..., None] for name in names]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def measure_to_fit(source: Source, settings: FeatureSettings) -> Homes:
    """A feature asked for by name must be supported. A set makes do with those that are."""
    settings = source.completed(settings)
    support = source.support(settings)
    entries = settings.features or ("basic" if source.days.slots_per_day > 1 else "daily",)
    wanted = expand(entries)
    lacking = {name: need for name in wanted if (need := support.lacks(name))}
    support.refuse(
        {name: need for name, need in lacking.items() if name in entries or need == "intervals"},
        "Choose other --features: the sets daily and tiers work on any data.",
    )
    optional = () if settings.features or support.lacks("export_share") else ("export_share",)
    names = (*(name for name in wanted if name not in lacking), *optional)
    traits = tuple(name for name in TRAITS if not support.lacks(name))
    found = source.survey(settings, names + traits, repeated=names, by_month=True)
    gaps = support.gaps(wanted, found.values)
    support.refuse(
        {n: need for n, need in gaps.items() if n in entries}, "Choose other --features."
    )
    used = tuple(name for name in wanted if name not in gaps)
    if optional and np.mean(found.values["export_share"] >= 0.1) >= MIN_SHARE_EXPORTING:
        used += optional
    # The user asked for none of the default's extras, so is not told of those that need a file.
    gaps = {name: need for name, need in gaps.items() if settings.features or name not in lacking}
    if settings.features:
        for sentence in support.explain(gaps, "features.left_out", by_label=False):
            warnings.warn(str(sentence), stacklevel=2)
    recipe = _recipe(settings, used, found)
    return _homes(source, found, recipe, support.explain(gaps, "features.left_out"))


def _recipe(settings: FeatureSettings, used: tuple[str, ...], found: Survey) -> Recipe:
    whole = stacked({name: found.values[name][found.sample] for name in used}, used)
    columns, day_counts = columns_of(used, settings), found.days_by_month[found.sample]
    seen = found.days_by_month.sum(axis=0)
    return Recipe(
        settings=settings,
        features=used,
        months_seen=tuple((np.flatnonzero(seen > seen.max() / 5) + 1).tolist()),
        months=learn_months(columns, whole, stacked(found.months, used), day_counts),
    )


def measure_to_score(source: Source, recipe: Recipe, *, repeats: bool = False) -> Homes:
    """Features that take a longer period or another season are done without. Others are needed."""
    support, names = source.support(recipe.settings), recipe.features
    lacking = {name: need for name in names if (need := support.lacks(name))}
    support.refuse(
        {name: need for name, need in lacking.items() if need != "export"},
        "The model was fitted on them: give the same kinds of data, or fit a new model.",
    )
    describing = tuple(name for name in _describing(recipe) if repeats and not support.lacks(name))
    found = source.survey(recipe.settings, names + describing, repeated=names * repeats)
    gaps = support.gaps(names, found.values)
    if len(gaps) == len(names):
        support.refuse(gaps, "The model has no other features: give a longer period.")
    return _homes(source, found, recipe, support.explain(gaps, "features.scored_without"))


def _describing(recipe: Recipe) -> list[str]:
    names = DESCRIBING + DAY_PARTS * ("shape" in recipe.features)
    return [name for name in names if name not in recipe.features]


def _homes(source: Source, found: Survey, recipe: Recipe, notes: list[Phrase]) -> Homes:
    columns = columns_of(recipe.features, recipe.settings)
    extra = tuple(name for name in _describing(recipe) if name in found.values)
    describing = [
        replace(column, describes_only=True) for column in columns_of(extra, recipe.settings)
    ]
    values = stacked(found.values, recipe.features + extra)
    known = np.any(~np.isnan(values[:, : len(columns)]), axis=1)
    seasons, day_counts = Seasons(columns, recipe.months), found.days_by_month
    adjusted, repeats = seasons.adjust(values, day_counts), None
    if found.halves:
        halves = stacked(found.halves, recipe.features)
        # What half the days cannot tell, such as a month's total, is taken to be the same in both.
        halves = np.where(np.isnan(halves), values[found.sample, None, : len(columns)], halves)
        repeats = np.stack(
            [seasons.adjust(halves[:, h], day_counts[found.sample]) for h in (0, 1)], 1
        )
    rows = slice(None) if known.all() else known
    table = FeatureTable(
        roster=_roster(source, found, known),
        features=(*columns, *describing),
        values=values[rows],
        adjusted=adjusted[rows],
        repeats=repeats,
        attributes=source.days.customers,
        noun=Phrase("homes.homes"),
    )
    if n_adjusted := int(seasons.applies_to(day_counts).sum()):
        notes.append(Phrase("homes.adjusted", n=n_adjusted))
    return Homes(found, known, recipe, seasons, table, tuple(notes))


def _roster(source: Source, found: Survey, known: Mask) -> pl.DataFrame:
    measured = pl.DataFrame({"id": found.ids, "known": known})
    roster = source.days.meters.select("id", pl.col("status").cast(pl.String)).sort("id")
    status = (
        pl.when(pl.col("known"))
        .then(pl.lit(OK))
        .when(pl.col("status") == OK)
        .then(pl.lit(UNMEASURED))
        .otherwise("status")
    )
    return roster.join(measured, "id", "left", maintain_order="left").select("id", status=status)
