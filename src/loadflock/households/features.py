"""From the day table to a feature table of homes, ready to be segmented."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import TooLittleData, warn
from loadflock.households.footing import footings_of, on_one_footing
from loadflock.households.recipe import Recipe, Seasons, columns_of, learn_months
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status, count_statuses
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.days import DayTable
from loadflock.meters.features.catalogue import DAY_PARTS, RATE_SHARES, WEATHER_SLOPES
from loadflock.meters.features.measuring import HomeFeatures, Request, Values, compute_features
from loadflock.meters.features.periods import DateFeatures, FeatureSettings
from loadflock.meters.features.support import (
    Support,
    all_dates,
    checked_weather,
    expand,
    temperatures_on,
)
from loadflock.segments.features import FeatureTable

phrase = phrases_of("homes")
# Measured in any case: the first to describe segments, and all to name them.
DESCRIBING = ("mean_daily_kwh", "peak_share", "valley_share", "volatility", "export_share")
OF_BILLS = ("tier2_share", "tier3_share", "summer_ratio", "winter_ratio")
PART_SHARES = tuple(f"{part}_share" for part in DAY_PARTS)  # these describe a shape
_RESPONSES = ("rest_day_ratio", "cooling_slope", "heating_slope", "summer_ratio", "winter_ratio")
HABITS = (*DESCRIBING, *PART_SHARES, "peak_hour", *_RESPONSES)
# With no --features, export counts once this share of homes exports a tenth of what it meters.
MIN_SHARE_EXPORTING = 0.02
MAX_SHAPE_SLOTS = 96
MIN_DAYS_BEFORE_CUT_OFF = 7
_OF_SHAPE = ("intervals", "rates")  # a set is not itself without the features that need these
_TOO_COARSE = (Status.COARSE_INTERVAL.value, Status.MONTHLY.value)
Names = tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """The data to measure. With `until`, nothing that depends on a later day is looked at."""

    days: DayTable
    weather: pl.DataFrame | None
    until: date | None = None

    @classmethod
    def of(cls, days: DayTable, weather: Any) -> "Source":
        """Check a job's two inputs, and read the weather if that is still to do."""
        return cls(days, checked_weather(days, weather))

    @cached_property
    def dates(self) -> Dates:
        """The days to look at."""
        dates = all_dates(self.days)
        if self.until and self.until < dates[0]:
            raise TooLittleData(phrase("none_until", until=self.until, first=dates[0]))
        return dates[dates <= np.datetime64(self.until)] if self.until else dates

    @cached_property
    def statuses(self) -> pl.DataFrame:
        """Each meter's `id` and `status`, where no reading is too coarse, sorted by id."""
        tables = self.days.by_resolution.values()
        return pl.concat(table.meters.select("id", "status") for table in tables).sort("id")

    def date_features(self, settings: FeatureSettings) -> DateFeatures:
        """Return the calendar and weather of each date."""
        return DateFeatures.of(self.dates, settings, temperatures_on(self.dates, self.weather))

    def completed(self, settings: FeatureSettings) -> FeatureSettings:
        """Return `settings` with what the data decides written in, so that a model can keep it."""
        slots = max(table.slots_per_day for table in self.days.by_resolution.values())
        update: dict[str, Any] = {}
        if settings.shape_slots is None and slots > 1:
            update["shape_slots"] = min(slots, MAX_SHAPE_SLOTS)
        if not settings.hemisphere and not settings.country:
            northern = Calendar().seasons(self.dates)
            degrees = temperatures_on(self.dates, self.weather)
            january, july = (degrees[~np.isnan(degrees) & (northern == each)] for each in (0, 2))
            if len(january) and len(july) and january.mean() > july.mean() + 3:
                update["hemisphere"] = "south"
        return settings.model_copy(update=update)

    def measure(self, settings: FeatureSettings, names: Names, **request: Any) -> HomeFeatures:
        """Measure the named features of every home that can have a segment."""
        left_out = self.statuses.filter(pl.col("status") != Status.OK)["id"]
        if self.until is not None:
            request["min_days"] = min(MIN_DAYS_BEFORE_CUT_OFF, len(self.dates))
        else:
            request["left_out"] = frozenset(left_out)
        names = tuple(dict.fromkeys(names))
        wanted = Request(names, settings, self.date_features(settings), **request)
        found = compute_features(self.days, wanted)
        if not len(found.ids):
            counts = count_statuses(self.statuses["status"]).items()
            raise TooLittleData(phrase("nobody", reasons=[f"{n:,} {why}" for why, n in counts]))
        return found


@dataclass(frozen=True)
class Measured:
    """Measured homes. `table` has the rows of `found` that `known` picks."""

    table: FeatureTable
    source: Source
    found: HomeFeatures
    known: Mask
    recipe: Recipe
    remarks: tuple[Phrase, ...]

    @property
    def day_counts(self) -> np.ndarray:
        """Each home's complete days in each month of the year."""
        return self.found.days_by_month[self.known]


def stacked(values: Values, names: Names) -> Floats:
    """Stack the named features along a last axis, on which the shape takes a place a slot."""
    parts = [values[name] if name == "shape" else values[name][..., None] for name in names]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def measure_to_fit(
    source: Source, settings: FeatureSettings, *, with_slopes: bool = False
) -> Measured:
    """Measure homes for a new model. A named feature must be supported; a set does without.

    `with_slopes` adds the response to weather to the default features.
    """
    settings = source.completed(settings)
    support = Support(source.days, settings, source.weather is not None)
    entries = settings.features or support.default_features
    entries = (
        ("weather",) if with_slopes and not settings.features and "basic" in entries else entries
    )
    wanted = expand(entries)
    lacking = {name: need for name in wanted if (need := support.lacks(name))}
    needed = {n: need for n, need in lacking.items() if n in entries or need in _OF_SHAPE}
    support.refuse(needed, "use_any_data_sets")
    optional = () if settings.features or support.lacks("export_share") else ("export_share",)
    names = (*(name for name in wanted if name not in lacking), *optional)
    of_bills = OF_BILLS if support.share_read("monthly") else ()
    habits = tuple(name for name in HABITS + of_bills if not support.lacks(name))
    # The default is compared with what the weather would make of it, which needs repeats too.
    is_basic = not settings.features and "basic" in entries
    compared = tuple(name for name in WEATHER_SLOPES if is_basic and name in habits)
    repeated = tuple(dict.fromkeys(names + compared))
    found = source.measure(settings, names + habits, repeated=repeated, by_month=names)
    gaps = support.gaps(wanted, found.values)
    named = {name: need for name, need in gaps.items() if name in (settings.features or ())}
    support.refuse(named, "choose_others", TooLittleData)
    used = tuple(name for name in wanted if name not in gaps)
    if optional and np.mean(found.values["export_share"] >= 0.1) >= MIN_SHARE_EXPORTING:
        used += optional
    # The user asked for none of the default's extras, so is not told of those that need a file.
    gaps = {name: need for name, need in gaps.items() if settings.features or name not in lacking}
    if settings.features:
        for sentence in support.explain(gaps, "left_out", by_label=False):
            warn(sentence)
    recipe = _recipe(settings, used, found)
    return _measured(source, found, recipe, support.explain(gaps, "left_out"))


def _recipe(settings: FeatureSettings, used: Names, found: HomeFeatures) -> Recipe:
    footings = footings_of(found)
    found, _ = on_one_footing(found, footings)
    whole = stacked({name: found.values[name][found.sample] for name in used}, used)
    columns, day_counts = columns_of(used, settings), found.days_by_month[found.sample]
    seen = found.days_by_month.sum(axis=0)
    return Recipe(
        settings=settings,
        features=used,
        months_seen=tuple((np.flatnonzero(seen > seen.max() / 5) + 1).tolist()),
        months=learn_months(columns, whole, stacked(found.months, used), day_counts),
        footings=footings,
    )


def measure_to_score(source: Source, recipe: Recipe, *, repeats: bool = False) -> Measured:
    """Measure homes for a saved model, without features that take a longer period or season."""
    support = Support(source.days, recipe.settings, source.weather is not None)
    names = recipe.features
    lacking = {name: need for name in names if (need := support.lacks(name))}
    # Slopes that nobody asked for, added to the basic features, are no reason to stop.
    is_unasked = recipe.settings.features is None and "valley_share" in names
    spared = ("export", "days", *["weather"] * is_unasked)
    needed = {name: need for name, need in lacking.items() if need not in spared}
    support.refuse(needed, "model_needs_them")
    others = _describing(recipe, source) if repeats else RATE_SHARES  # both tell the footing
    others = tuple(name for name in others if not support.lacks(name))
    found = source.measure(recipe.settings, names + others, repeated=names if repeats else ())
    gaps = support.gaps(names, found.values)
    if len(gaps) == len(names):
        support.refuse(gaps, "model_has_no_others")
    return _measured(source, found, recipe, support.explain(gaps, "scored_without"))


def _describing(recipe: Recipe, source: Source) -> Names:
    names = DESCRIBING + PART_SHARES if "shape" in recipe.features else DESCRIBING
    names += OF_BILLS if "monthly" in source.days.by_resolution else ()
    return tuple(name for name in names if name not in recipe.features)


def _measured(source: Source, found: HomeFeatures, recipe: Recipe, notes: list[Phrase]) -> Measured:
    """Gather what was measured into the table of a recipe's features."""
    columns = columns_of(recipe.features, recipe.settings)
    extra = tuple(name for name in _describing(recipe, source) if name in found.values)
    extra = tuple(
        name for name in extra if name in DESCRIBING or np.isfinite(found.values[name]).any()
    )
    describing = [replace(c, describes_only=True) for c in columns_of(extra, recipe.settings)]
    values = stacked(found.values, recipe.features + extra)
    known = np.any(~np.isnan(values[:, : len(columns)]), axis=1)
    seasons, day_counts = Seasons.of(recipe), found.days_by_month
    found, n_moved = on_one_footing(found, recipe.footings)
    comparable = stacked(found.values, recipe.features + extra) if n_moved else values
    adjusted = seasons.adjust(comparable, day_counts)
    repeats = None
    if found.halves:
        halves = stacked(found.halves, recipe.features)
        # What half the days cannot tell, such as a month's total, is taken to be the same in both.
        halves = np.where(np.isnan(halves), comparable[found.sample, None, : len(columns)], halves)
        sampled_days = day_counts[found.sample]
        repeats = np.stack([seasons.adjust(halves[:, half], sampled_days) for half in (0, 1)], 1)
    rows = slice(None) if known.all() else known
    table = FeatureTable(
        roster=_roster(source, found, known),
        features=(*columns, *describing),
        values=values[rows],
        adjusted=adjusted[rows],
        repeats=repeats,
        attributes=source.days.customers,
        noun=phrase("homes"),
    )
    if n_adjusted := int(seasons.applies_to(day_counts).sum()):
        notes.append(phrase("adjusted", n=n_adjusted))
    if n_moved and set(RATE_SHARES) & set(recipe.features):
        notes.append(phrase("one_footing", n=n_moved))
    return Measured(table, source, found, known, recipe, tuple(notes))


def _roster(source: Source, found: HomeFeatures, known: Mask) -> pl.DataFrame:
    status = pl.col("status").cast(pl.String).replace(Status.OK.value, Status.UNMEASURED.value)
    is_measured = pl.col("id").is_in(found.ids.filter(known).implode())
    status = pl.when(is_measured).then(pl.lit(Status.OK)).otherwise(status)
    roster = source.statuses.with_columns(status=status)
    # Where a home is read too seldom for any of the features, that is the reason to give.
    too_coarse = source.days.meters.filter(pl.col("status").is_in(_TOO_COARSE)).select(
        "id", "status"
    )
    unmeasured = roster.filter(status=Status.UNMEASURED.value)
    return roster.update(too_coarse.join(unmeasured, on="id", how="semi"), on="id")
