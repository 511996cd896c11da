"""The settings of `cluster`, and what a model of a table records of them."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from loadflock.customers.reading import Names
from loadflock.customers.segment.categories import Kinds, feature_name
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.segments.model import SegmentModel
from loadflock.segments.settings import ClusterSettings
from loadflock.settings import Scaling, Settings
from loadflock.table_options import TableOptions


class Limits(Settings):
    """A value outside these, in real units, is an outlier."""

    low: float
    high: float


class Screening(Settings):
    """What is done to the features before the fit. A model keeps these settings."""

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
    categories: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        default_factory=dict
    )  # the kinds that are features, by column


def kinds_of(model: SegmentModel) -> Kinds:
    """Return the categories that are features of a model. One fitted on meters has none."""
    return model.parsed_recipe("table", TableRecipe).categories if model.source == "table" else {}


def columns_of(model: SegmentModel) -> list[str]:
    """Return the columns of the table that a model's features were made from."""
    kinds = kinds_of(model)
    made = {feature_name(column, kind) for column in kinds for kind in kinds[column]}
    return [*(name for name in model.feature_names if name not in made), *kinds]


class TableSettings(TableOptions, Screening, ClusterSettings):
    """The keywords of `cluster_table`: the tables [table] and [clustering] of a settings file."""

    columns: Names | None = None  # None picks them
    describe: Names = ()
    ignore: Names = ()
    label_column: str | None = None
    select: int | None = Field(default=None, ge=1)
    scaling: Scaling = "robust"
    # Real groups make the very columns that tell them apart correlate.
    weighting: bool = False
    # Lower than for homes: strays are screened out, and the best customers may well be few.
    min_share: float = Field(default=0.01, ge=0, lt=0.5)

    @model_validator(mode="after")
    def _selection_has_labels(self) -> Self:
        if self.select and not self.label_column:
            raise InputError(Phrase("tables.select_needs_labels"))
        return self

    @classmethod
    def following(
        cls, model: SegmentModel | None, given: dict[str, Any], present: Sequence[str] = ()
    ) -> Self:
        """Validate what was `given`, over the settings of `model` for the `present` columns."""
        inherited: dict[str, Any] = {}
        if model:
            recipe = model.parsed_recipe("table", TableRecipe)
            inherited = model.inherited | recipe.screening.model_dump()
            inherited |= {
                "id_column": recipe.id_column if recipe.id_column in present else None,
                "label_column": recipe.label_column if recipe.label_column in present else None,
                "describe": [name for name in recipe.described if name in present],
                "ignore": [name for name in recipe.ignored if name in present],
            }
            if not any(given.get(key) for key in ("describe", "ignore", "select")):
                inherited["columns"] = columns_of(model)
        return cls.parse(inherited | given)
