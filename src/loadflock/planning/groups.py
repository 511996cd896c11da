"""Homes gathered into segments or transformer areas."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, field_validator

from loadflock.arrays import Indices
from loadflock.errors import InputError
from loadflock.households.features import Source
from loadflock.language import Phrase, Verbatim
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.days import Days, DayTable
from loadflock.segments.settings import MAX_SEGMENTS
from loadflock.settings import Device, none_if_auto

if TYPE_CHECKING:
    from loadflock.segments.model import SegmentModel

ModelSource: TypeAlias = "SegmentModel | str | Path | None"

MIN_HOMES_TO_SEGMENT = 30
OUTSIDE = -1
NO_AREA_COLUMN = (
    'The customer table has no column of transformer areas. Head it "area", "substation" or "台区".'
)


class PlanningSettings(Calendar):
    """What the three jobs share. `k`, `m`, `seed` and `device` serve when no model is given."""

    k: int | None = Field(None, ge=1, le=MAX_SEGMENTS)  # None is "auto", and 1 is no segments
    m: float | None = Field(None, gt=1)
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = "cpu"

    @field_validator("k", "m", mode="before")
    @classmethod
    def _auto(cls, value: Any) -> Any:
        return none_if_auto(value)

    @classmethod
    def under(cls, model: ModelSource, given: dict[str, Any]) -> Self:
        """What was `given`, with the model's country unless another is named."""
        if model is None or given.get("country"):
            return cls.parse(given)
        from loadflock.households.recipe import recipe_of
        from loadflock.segments.model import load_model

        return cls.parse(given | {"country": recipe_of(load_model(model)).settings.country})


@dataclass(frozen=True)
class Group:
    name: Phrase
    homes: int
    number: int | None = None  # of a segment; None for an area, or for homes without a segment
    colour: int | None = None


@dataclass(frozen=True)
class Grouping:
    groups: tuple[Group, ...]
    ids: NDArray[np.object_] = field(repr=False)  # of the day table's meters, sorted
    position: Indices = field(repr=False)  # each id's index into `groups`, or OUTSIDE

    def of_meters(self, days: Days) -> Indices:
        return self.position[np.searchsorted(self.ids, days.ids)]

    def batches(self, size: int) -> Iterator["Grouping"]:
        """The same groups a few at a time, for work whose memory grows with their number."""
        for start in range(0, len(self.groups), size):
            inside = (self.position >= start) & (self.position < start + size)
            position = np.where(inside, self.position - start, OUTSIDE)
            yield Grouping(self.groups[start : start + size], self.ids, position)

    def keys(self) -> pl.DataFrame:
        """Each group's `segment` and `segment_name`."""
        rows = [(group.number, str(group.name)) for group in self.groups]
        return pl.DataFrame(rows, {"segment": pl.Int64, "segment_name": pl.String}, orient="row")

    def segment_of_homes(self) -> pl.DataFrame:
        """`segment` and `segment_name` for each id: both null for a home that has none."""
        name = pl.when(pl.col("segment").is_not_null()).then("segment_name")
        return self.keys().with_columns(name)[self.position]


@dataclass(frozen=True)
class Segmented:
    """Every home in exactly one group, and a sentence on where the groups came from."""

    grouping: Grouping
    note: Phrase


def all_dates(days: DayTable) -> Dates:
    return Source.of(days, None).dates


def everyone(days: DayTable) -> Grouping:
    ids = days.meters["id"].to_numpy()
    homes = Group(Phrase("planning.all_homes"), len(ids))
    return Grouping((homes,), ids, np.zeros(len(ids), np.intp))


def areas(days: DayTable) -> Grouping | None:
    """The customer table's transformer areas. A home with none is outside them."""
    if days.customers is None or "area" not in days.customers.columns:
        return None
    area = _look_up(days, days.customers, "area").cast(pl.String)
    sizes = area.drop_nulls().value_counts().sort("area")
    groups = tuple(Group(Verbatim(name), homes) for name, homes in sizes.iter_rows())
    position = (area.rank("dense").cast(pl.Int64) - 1).fill_null(OUTSIDE).to_numpy()
    return Grouping(groups, days.meters["id"].to_numpy(), position) if groups else None


def segments(
    days: DayTable,
    model: ModelSource,
    weather: Any,
    settings: PlanningSettings,
    until: date | None = None,
) -> Segmented:
    """Segments under `model`, or else newly fitted. Nothing after `until` has a say in them."""
    if model is None and (settings.k == 1 or len(days.meters) < MIN_HOMES_TO_SEGMENT):
        why = "planning.not_asked" if settings.k == 1 else "planning.too_few_homes"
        return Segmented(everyone(days), Phrase(why, least=MIN_HOMES_TO_SEGMENT))

    from loadflock.households.fitting import fit_homes, label_homes
    from loadflock.segments.model import load_model

    options: dict[str, Any] = {"weather": weather, "until": until}
    if model is None:
        options |= settings.model_dump(include=set(PlanningSettings.model_fields))
    else:
        model = load_model(model)
        if until is None or (model.fitted_until is not None and model.fitted_until <= until):
            labels = label_homes(days, model, **options)
            return Segmented(_by_segment(days, model, labels), Phrase("planning.from_model"))
        options |= {"like": model, "seed": settings.seed, "device": settings.device}
    try:
        fitted, labels = fit_homes(days, **options)
    except InputError:
        if model is None and settings.k:
            raise
        return Segmented(everyone(days), Phrase("planning.too_thin"))
    note = Phrase("planning.fitted", k=len(fitted.segments))
    return Segmented(_by_segment(days, fitted, labels), note)


def _by_segment(days: DayTable, model: "SegmentModel", labels: pl.DataFrame) -> Grouping:
    known = {segment.number: segment for segment in model.segments}
    number = _look_up(days, labels, "segment")
    groups = [
        Group(known[n].name.phrase, homes, n, known[n].colour)
        for n, homes in number.drop_nulls().value_counts().sort("segment").iter_rows()
    ]
    position = (number.rank("dense").cast(pl.Int64) - 1).fill_null(len(groups)).to_numpy()
    if number.null_count():
        groups.append(Group(Phrase("planning.no_segment"), number.null_count()))
    return Grouping(tuple(groups), days.meters["id"].to_numpy(), position)


def _look_up(days: DayTable, table: pl.DataFrame, column: str) -> pl.Series:
    values = table.select("id", column).unique("id", keep="first")
    return days.meters.select("id").join(values, on="id", how="left", maintain_order="left")[column]
