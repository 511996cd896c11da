"""The steps of segmenting that are particular to homes."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.households.features import Measured, measure_to_score, stacked
from loadflock.households.groups import area_table, trait_totals
from loadflock.households.memory import EarlierRun, Period, Recall
from loadflock.households.naming import name_homes
from loadflock.households.recipe import Seasons, recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.households.second_pass import SecondPass
from loadflock.households.settling import MONTH_OF_WEATHER_DAYS, Settled, settle
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status
from loadflock.meters.days import DayTable, EnergyBooks
from loadflock.meters.reading.pipeline import MeterData
from loadflock.meters.traits.api import TRAITS
from loadflock.segments.api import Population, Profiles
from loadflock.segments.changes import Expectation
from loadflock.segments.fitting import Fitted, Predecessor, fit_centres
from loadflock.segments.model import SegmentModel
from loadflock.segments.naming import SegmentLabel
from loadflock.segments.scoring import Scores

phrase = phrases_of("homes")


@dataclass(frozen=True)
class Homes(Population[HouseholdSegmentation]):
    """Measured homes, and the earlier run that they follow, if any."""

    measured: Measured
    earlier: EarlierRun | None
    is_reported: bool = True  # False if only a model is wanted

    @classmethod
    def of(cls, measured: Measured, earlier: EarlierRun | None = None) -> Self:
        """Take the feature table from what was measured."""
        return cls(measured.table, measured, earlier)

    @cached_property
    def second_pass(self) -> SecondPass:
        return SecondPass(self.measured)

    @cached_property
    def recall(self) -> Recall:
        """What is remembered of the time before this period."""
        dates = self.measured.source.dates[self.measured.found.totals.is_well_read]
        return Recall.of(
            self.earlier, Period(first=dates[0].item(), last=dates[-1].item()), self.table
        )

    @cached_property
    def is_placed(self) -> pl.Series:
        """The rows of the roster that are rows of the feature table."""
        return self.table.roster["status"] == Status.OK

    @property
    def remembers(self) -> bool:
        return self.earlier is not None

    @property
    def is_unseen_season(self) -> bool:
        """Whether the model was fitted on none of the months that hold most of these days."""
        days = self.measured.found.days_by_month.sum(axis=0)
        return (
            days[np.isin(np.arange(1, 13), self.measured.recipe.months_seen)].sum()
            <= days.sum() / 2
        )

    def values_for(self, model: SegmentModel) -> Floats:
        measured, recipe = self.measured, recipe_of(model)
        found, settings = measured.found, measured.recipe.settings
        bases = [[each.basis for each in own.footings[:1]] for own in (recipe, measured.recipe)]
        is_alike = recipe.settings == settings and (bases[0] or ["hours"]) == bases[1]
        if not is_alike or not set(recipe.features) <= set(found.values):
            found = measure_to_score(measured.source, recipe).found
        values = stacked(found.values, recipe.features)
        return Seasons.of(recipe).adjust(values, found.days_by_month)[measured.known]

    def fit(self, settings: Any, previous: Predecessor | None) -> Fitted:
        # Filled with medians, what one kind of meter cannot give would gather its homes together.
        measured = self.measured
        is_mixed = len(measured.source.days.by_resolution) > 1 or len(measured.recipe.footings) > 1
        return fit_centres(self.table, settings, previous, keep_gaps=is_mixed)

    def name_segments(self, profiles: Profiles, labels: Indices, k: int) -> list[SegmentLabel]:
        measured = self.measured
        habits = {name: values[measured.known] for name, values in measured.found.values.items()}
        if self.is_reported and not self.remembers:  # these labels are then the result's
            self.second_pass.load(labels, k)
        scores = self.second_pass.traits.select(f"likely_{trait}" for trait in TRAITS)
        habits |= {each.name: each.to_numpy() for each in scores.filter(self.is_placed)}
        return name_homes(habits, labels, k, measured.recipe.settings.valley_window)

    def origin(self, fitted: Fitted) -> dict[str, Any]:
        measured = self.measured
        found, recipe, source = measured.found, measured.recipe, measured.source
        known = measured.known[found.sample]
        months = Seasons.of(recipe).with_baselines(
            fitted,
            stacked(found.months, recipe.features)[known],
            found.days_by_month[found.sample[known]],
            fitted.scores.labels[(np.cumsum(measured.known) - 1)[found.sample[known]]],
        )
        return {
            "source": "meters",
            "recipe": recipe.model_copy(update={"months": months}).model_dump(mode="json"),
            "layouts": _layouts(source.days),
            "fitted_from": source.dates[0].item(),
            "fitted_until": source.dates[-1].item(),
        }

    def allow_for_period(self, scores: Scores, model: SegmentModel) -> Scores:
        seasons = Seasons.of(recipe_of(model))
        return seasons.widen_far_threshold(scores, model, self.measured.day_counts)

    def expected(self, model: SegmentModel) -> Expectation:
        """Return the baseline for these seasons, and whether drift may be only the weather."""
        recipe, day_counts = self.measured.recipe, self.measured.day_counts
        baseline = Seasons.of(recipe).expected(model.baseline, day_counts)
        is_brief = self.recall.drift_days(model) <= MONTH_OF_WEATHER_DAYS
        if self.is_unseen_season:
            return Expectation(baseline, phrase("other_season"), is_brief)
        is_short = np.count_nonzero(day_counts.sum(axis=0)) <= 3 and len(recipe.months_seen) == 12
        return Expectation(baseline, phrase("short_period") if is_short else None, is_brief)

    def settle(self, model: SegmentModel, scores: Scores) -> tuple[Indices, dict[str, Any]]:
        n_days = self.measured.day_counts.sum(axis=1)
        settled = settle(self.table, n_days, model, scores, self.recall, self.is_unseen_season)
        return settled.labels, {"settled": settled}

    def result(self, labels: Indices, **shared: Any) -> HouseholdSegmentation:
        measured, model, settled = self.measured, shared["model"], shared.pop("settled")
        days, settings, k = measured.source.days, measured.recipe.settings, len(model.segments)
        load, traits = self.second_pass.load(labels, k), self.second_pass.traits
        homes = self._with_resolution(self._with_earlier(shared.pop("assignments"), settled))
        has_signs = bool(shared["drift"] and shared["drift"].has_signs)
        shared["settings"] = settings.model_dump(mode="json") | shared["settings"]
        result = HouseholdSegmentation(
            **shared,
            assignments=homes,
            load=load,
            books=_books(days),
            traits=traits,
            trait_totals=trait_totals(traits, homes["segment"], model.numbers),
            areas=area_table(traits, homes, model.numbers, days.customers),
            coded_movers=settled.movers,
            memory=self.recall.remember(settled.state, model, has_signs),
            customers=days.customers,
            has_weather=self.second_pass.conditions.has_weather,
            remarks=(*self._on_resolutions(), *measured.remarks, *self.recall.remarks),
            quality=tuple(each for each in days.findings if each.code != "monthly_homes"),
        )
        return result.with_traits()

    def _with_resolution(self, assignments: pl.DataFrame) -> pl.DataFrame:
        tables = self.measured.source.days.by_resolution
        if len(tables) == 1:
            return assignments
        kinds = pl.concat(table.meters.select("id", "resolution") for table in tables.values())
        return assignments.join(kinds, on="id", how="left", maintain_order="left")

    def _on_resolutions(self) -> list[Phrase]:
        tables = self.measured.source.days.by_resolution
        kinds = [phrase(f"read_{kind}", n=len(table.meters)) for kind, table in tables.items()]
        return [phrase("mixed", kinds=kinds)] if len(kinds) > 1 else []

    def _with_earlier(self, assignments: pl.DataFrame, settled: Settled) -> pl.DataFrame:
        if self.earlier is None:
            return assignments
        previous = self.earlier.segments.rename({"segment": "previous_segment"})
        alone = pl.DataFrame({"id": self.table.ids, "period_segment": settled.period_segments})
        for column in (previous, alone):
            assignments = assignments.join(column, on="id", how="left", maintain_order="left")
        return assignments


def _books(days: DayTable) -> EnergyBooks:
    """Add up the books of each kind of home. None is dropped for being read seldom."""
    parts = (astuple(table.books) for table in days.by_resolution.values())
    return EnergyBooks(*map(sum, zip(*parts, strict=True)))


def _layouts(days: DayTable) -> dict[str, dict[str, Any]]:
    """Return the reading choices that hold for later files too. Their first day is another."""
    layouts = days.plan.layouts if isinstance(days, MeterData) else {}
    return {key: {n: v for n, v in kept.items() if n != "day_one"} for key, kept in layouts.items()}
