"""What a model of homes records about how its features are made."""

from pydantic import Field

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.language.numbers import clock_text
from loadflock.meters.features.catalogue import CATALOGUE
from loadflock.meters.features.settings import FeatureSettings
from loadflock.meters.features.support import label, meaning
from loadflock.segments.features import Feature
from loadflock.segments.model import SegmentModel
from loadflock.segments.scoring import Baseline, Share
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
