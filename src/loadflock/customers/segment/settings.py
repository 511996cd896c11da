"""The settings of `cluster`, and what a model of a table records of them."""

from typing import Any, Self

from pydantic import Field, model_validator

from loadflock.customers.reading import Names, TableOptions
from loadflock.customers.segment.outliers import Limits
from loadflock.errors import InputError
from loadflock.segments.model import SegmentModel
from loadflock.segments.settings import INHERITED, ClusterSettings, ScalingMethod
from loadflock.settings import Settings


class Screening(Settings):
    outliers: bool = True
    outlier_alpha: float = Field(default=0.05, gt=0, lt=1)
    outlier_share: float = Field(default=0.1, gt=0, le=0.4)  # the most of any one column
    pca: float | None = Field(default=None, gt=0)  # axes to keep or, below 1, their variance


class TableRecipe(Settings):
    """How the model's features were found in the table. Their names are in its scales."""

    id_column: str | None
    label_column: str | None
    described: tuple[str, ...]
    ignored: tuple[str, ...]
    screening: Screening
    limits: dict[str, Limits]


class FeatureChoice(TableOptions, Screening):
    """The table [table] of a settings file."""

    columns: Names | None = None  # None picks them
    describe: Names = ()
    ignore: Names = ()
    label_column: str | None = None
    select: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _selection_has_labels(self) -> Self:
        if self.select and not self.label_column:
            raise ValueError(
                "select ranks columns by ANOVA, which needs known classes. Pass --label-column, "
                "or read the ranking by effect size in the report"
            )
        return self


class TableSettings(FeatureChoice, ClusterSettings):
    """The keywords of `cluster_table`."""

    scaling: ScalingMethod = "robust"
    # Real groups make the very columns that tell them apart correlate.
    weighting: bool = False
    # Lower than for homes: strays are screened out, and the best customers may well be few.
    min_share: float = Field(default=0.01, ge=0, lt=0.5)

    @classmethod
    def following(
        cls, model: SegmentModel | None, given: dict[str, Any], present: list[str] | None = None
    ) -> Self:
        """What was `given`, over the settings of `model` for the columns that are `present`."""
        inherited: dict[str, Any] = {}
        if model:
            recipe, present = recipe_of(model), present or []
            inherited = {key: value for key, value in model.fitted_with.items() if key in INHERITED}
            inherited |= recipe.screening.model_dump() | {
                "id_column": recipe.id_column if recipe.id_column in present else None,
                "label_column": recipe.label_column if recipe.label_column in present else None,
                "describe": [name for name in recipe.described if name in present],
                "ignore": [name for name in recipe.ignored if name in present],
            }
            if not any(given.get(key) for key in ("describe", "ignore", "select")):
                inherited["columns"] = model.feature_names
        return cls.parse(inherited | {k: value for k, value in given.items() if value is not None})


def recipe_of(model: SegmentModel) -> TableRecipe:
    if model.source != "table":
        raise InputError(
            "This model was fitted on meter readings, not on a table. Give one made by `cluster`."
        )
    return TableRecipe.parse(model.recipe, "The model is damaged: in its recipe")
