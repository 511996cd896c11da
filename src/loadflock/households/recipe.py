"""What a model of homes records of its features: how they are made, and how seasons move them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from loadflock.arrays import Floats, Indices, Mask, row_shares
from loadflock.errors import InputError
from loadflock.households.footing import Footing
from loadflock.language import Phrase
from loadflock.language.numbers import clock_text
from loadflock.meters.features.catalogue import CATALOGUE
from loadflock.meters.features.periods import FeatureSettings
from loadflock.meters.features.support import label, meaning
from loadflock.segments.features import Feature
from loadflock.segments.fitting import Fitted
from loadflock.segments.model import SegmentModel
from loadflock.segments.scoring import Baseline, Scorer, Scores, Share
from loadflock.settings import Settings


class MonthEffect(Settings):
    """How the fitted homes looked in one month of the year, beside the whole period."""

    month: int = Field(ge=1, le=12)
    share_of_days: Share
    # These have a number for each of the model's features, in logs for an amount.
    means: tuple[float, ...]  # over the whole period
    offsets: tuple[float, ...]  # the month's mean less that
    gains: tuple[float, ...]  # the whole period's standard deviation over the month's
    baseline: Baseline | None = None  # of that month's features, once adjusted


class Recipe(Settings):
    """Which features a model uses, how they are measured, and how they vary over the year."""

    settings: FeatureSettings
    features: tuple[str, ...]  # with "shape" standing for all of its slots
    months_seen: tuple[int, ...] = ()
    months: tuple[MonthEffect, ...] = ()
    footings: tuple[Footing, ...] = ()


def columns_of(names: tuple[str, ...], settings: FeatureSettings) -> list[Feature]:
    """Return the columns that some features make: one each, or one for each slot of the shape."""
    columns, shape_slots = [], settings.shape_slots or 1
    for name in names:
        if name != "shape":
            kind = CATALOGUE[name].kind
            columns.append(Feature(name, label(name), kind, meaning=meaning(name, settings)))
            continue
        for time in (clock_text(slot * 24 / shape_slots) for slot in range(shape_slots)):
            at = Phrase("features.shape_at", time=time)
            columns.append(Feature(f"shape_{time.replace(':', '')}", at, "curve"))
    return columns


def recipe_of(model: SegmentModel) -> Recipe:
    """Return a model's recipe, checked against its features and segments."""
    recipe = model.parsed_recipe("meters", Recipe)
    if not set(recipe.features) <= set(CATALOGUE) or not _agrees(recipe, model):
        raise InputError(Phrase("homes.recipe_differs"))
    return recipe


def _agrees(recipe: Recipe, model: SegmentModel) -> bool:
    columns = columns_of(recipe.features, recipe.settings)
    baselines = [month.baseline for month in recipe.months if month.baseline]
    return (
        [(c.name, c.kind) for c in columns] == [(s.name, s.kind) for s in model.scales]
        and all(
            len(m.means) == len(m.offsets) == len(m.gains) == len(columns) for m in recipe.months
        )
        and all(len(each.shares) == len(model.segments) for each in baselines)
        and all(len(e.means) == len(e.spreads) == len(model.baseline.means) for e in baselines)
    )


MIN_HOMES = 20
MIN_DAYS_IN_MONTH = 10
# A home whose days are spread this much like the fitted ones is left as it is.
FULL_OVERLAP = 0.85
MAX_GAIN = 4

DayCounts = NDArray[np.int32]  # (homes, 12)


def learn_months(
    features: Sequence[Feature], whole: Floats, by_month: Floats, day_counts: DayCounts
) -> tuple[MonthEffect, ...]:
    """Learn each month's effect from a sample: `by_month` is (homes, 12, features)."""
    usual = day_counts.sum(axis=0) / max(day_counts.sum(), 1)
    complete = np.minimum(row_shares(day_counts), usual).sum(axis=1) >= FULL_OVERLAP
    effects = []
    for month in range(12):
        homes = complete & (day_counts[:, month] >= MIN_DAYS_IN_MONTH)
        if homes.sum() >= MIN_HOMES:
            pairs = zip(features, by_month[homes, month].T, whole[homes].T, strict=True)
            means, offsets, gains = zip(*(_compare(*pair) for pair in pairs), strict=True)
            figures: dict[str, Any] = {"means": means, "offsets": offsets, "gains": gains}
            effects.append(MonthEffect(month=month + 1, share_of_days=usual[month], **figures))
    return tuple(effects) if len(effects) > 1 else ()


def _compare(feature: Feature, month: Floats, whole: Floats) -> tuple[float, float, float]:
    """Return the mean, offset and gain of `MonthEffect`."""
    known = (month > 0) & (whole > 0) if feature.kind == "amount" else ~np.isnan(month + whole)
    if feature.kind == "clock" or known.sum() < MIN_HOMES:
        return 0.0, 0.0, 1.0
    pair = np.array([month[known], whole[known]])
    pair = np.log(pair) if feature.kind == "amount" else pair
    # Trimmed, since a home that stood empty for the month would swamp the rest.
    pair = pair.clip(*np.quantile(pair, [0.01, 0.99], axis=1, keepdims=True))
    (month_mean, mean), (month_sd, sd) = pair.mean(axis=1), pair.std(axis=1)
    return mean, month_mean - mean, np.clip((sd + 1e-9) / (month_sd + 1e-9), 1 / MAX_GAIN, MAX_GAIN)


def _looseness(distance: Floats | np.floating, whole: Baseline) -> Floats:
    return np.clip(distance / (whole.distance + 1e-9), 1, MAX_GAIN)


def _with_leeway(scores: Scores, scorer: Scorer, leeway: Floats) -> Scores:
    reaches = scorer.reaches[scores.labels]
    return replace(scores, far=scores.far & ((leeway <= 1) | (scores.distance > reaches * leeway)))


@dataclass(frozen=True)
class Seasons:
    """Puts part of a year on the footing of the whole.

    In January every home uses more than its yearly mean, and within any month it varies less than
    over a year. Scored as they are, a month's features would move homes wholesale. So the model
    keeps how each month differed among the fitted homes, and that is taken off first.
    """

    features: Sequence[Feature]
    effects: tuple[MonthEffect, ...]

    @classmethod
    def of(cls, recipe: Recipe) -> "Seasons":
        """Take the features and months of a recipe."""
        return cls(columns_of(recipe.features, recipe.settings), recipe.months)

    @cached_property
    def _usual(self) -> Floats:
        shares = np.array([effect.share_of_days for effect in self.effects]) + 1e-9
        return shares / shares.sum()

    def _coverage(self, day_counts: DayCounts) -> tuple[Floats, Floats]:
        """Return each known month's share of a home's days, and how short a period those days are.

        That runs from 1 for a single month to 0 for as many months as were fitted. Both are zero
        for days that are spread like the fitted ones.
        """
        every = row_shares(day_counts)
        shares = every[:, [effect.month - 1 for effect in self.effects]]
        unlike = np.minimum(shares, self._usual).sum(axis=1) < FULL_OVERLAP
        n_months, n_fitted = 1 / (every**2).sum(axis=1), 1 / (self._usual**2).sum()
        shortness = np.clip((n_fitted - n_months) / (n_fitted - 1 + 1e-9), 0, 1)
        return shares * unlike[:, None], shortness * unlike

    def _with_unseen(self, shares: Floats) -> Floats:
        """Spread the share of months that the model never saw over those that it did."""
        return shares + np.outer(1 - shares.sum(axis=1), self._usual)

    def applies_to(self, day_counts: DayCounts) -> Mask:
        """Pick the homes whose days call for an adjustment."""
        if not self.effects:
            return np.zeros(len(day_counts), bool)
        shares, shortness = self._coverage(day_counts)
        return shares.sum(axis=1) + shortness > 1 - FULL_OVERLAP

    def adjust(self, values: Floats, day_counts: DayCounts) -> Floats:
        """Return `values`, whose first columns are the features, as if of the whole period."""
        homes = np.flatnonzero(self.applies_to(day_counts))
        if not len(homes):
            return values
        shares, shortness = self._coverage(day_counts[homes])
        # What all months have in common comes of being short, and fades as the days fill the year.
        weights = shares + np.outer(shortness - shares.sum(axis=1), self._usual)
        blend = self._with_unseen(shares) * shortness[:, None]
        adjusted = values.copy()
        for column, feature in enumerate(self.features):
            means, offsets, gains = np.array(
                [(e.means[column], e.offsets[column], e.gains[column]) for e in self.effects]
            ).T
            amount, part = feature.kind == "amount", values[homes, column]
            part = np.log(np.maximum(part, 1e-9)) if amount else part
            part = part - np.einsum("hm,m->h", weights, offsets)
            stretch = np.einsum("hm,m->h", blend, gains - 1)
            part += stretch * part - np.einsum("hm,m->h", blend, (gains - 1) * means)
            adjusted[homes, column] = np.exp(part.clip(max=50)) if amount else part
        return adjusted

    def with_baselines(
        self, fitted: Fitted, by_month: Floats, day_counts: DayCounts, labels: Indices
    ) -> tuple[MonthEffect, ...]:
        """Score each month of the sample, to know later what such a month looks like."""
        effects = []
        for effect in self.effects:
            month = effect.month - 1
            homes = day_counts[:, month] >= MIN_DAYS_IN_MONTH
            only_then = day_counts[homes] * (np.arange(12) == month)
            scores = fitted.scorer.score(self.adjust(by_month[homes, month], only_then))
            leeway = _looseness(np.median(scores.distance), fitted.baseline)
            scores = _with_leeway(scores, fitted.scorer, leeway)
            baseline = scores.baseline(float(np.mean(scores.labels != labels[homes])))
            effects.append(effect.model_copy(update={"baseline": baseline}))
        return tuple(effects)

    def widen_far_threshold(self, scores: Scores, model: SegmentModel, days: DayCounts) -> Scores:
        """Mark fewer homes as far where their period is short, since that scatters them more."""
        if not self.effects:
            return scores
        shares, shortness = self._coverage(days)
        distances = np.array([(e.baseline or model.baseline).distance for e in self.effects])
        extra = self._with_unseen(shares) * (_looseness(distances, model.baseline) - 1)
        return _with_leeway(scores, model.scorer, 1 + shortness * extra.sum(axis=1))

    def expected(self, whole: Baseline, day_counts: DayCounts) -> Baseline:
        """Return the baseline for homes with these days: a blend of the months' and the whole's."""
        if not self.applies_to(day_counts).any():
            return whole
        shares, shortness = self._coverage(day_counts)
        weights = (self._with_unseen(shares) * shortness[:, None]).mean(axis=0)
        parts = [whole, *(effect.baseline or whole for effect in self.effects)]
        blend = {
            name: np.average(
                [getattr(part, name) or 0 for part in parts], 0, [1 - weights.sum(), *weights]
            ).tolist()
            for name in Baseline.model_fields
        }
        return Baseline.model_construct(**blend)
