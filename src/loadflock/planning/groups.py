"""Homes gathered into segments or transformer areas."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from loadflock.arrays import Indices
from loadflock.errors import TooLittleData
from loadflock.households.api import SegmentSettings, fit_homes, label_homes
from loadflock.households.features import Source
from loadflock.households.recipe import recipe_of
from loadflock.language import Language, Phrase, Verbatim, phrases_of
from loadflock.language.plain import with_words
from loadflock.meters.calendar import Calendar
from loadflock.meters.days import Days, DayTable, MeterResult
from loadflock.segments.model import SegmentModel, load_model
from loadflock.segments.privacy import MIN_GROUP_SIZE, is_reportable
from loadflock.segments.settings import MAX_SEGMENTS
from loadflock.settings import Device, Fuzziness, OrAuto, Seed

phrase = phrases_of("planning")
MIN_HOMES_TO_SEGMENT = 30
OUTSIDE = -1
EVERYONE, UNSEGMENTED = 0, -1  # codes of groups, beside the numbers of segments


class PlanningSettings(Calendar):
    """What the planning jobs share. `k`, `m`, `seed` and `device` serve when no model is given."""

    k: Annotated[Annotated[int, Field(ge=1, le=MAX_SEGMENTS)] | None, OrAuto] = None
    m: Fuzziness = None
    seed: Seed
    device: Device

    @classmethod
    def for_job(cls, arguments: Mapping[str, Any]) -> tuple[Self, Source, SegmentModel | None]:
        """Check a job's `locals()`, and return its settings, its data and its model.

        The country is the model's, unless another is named.
        """
        model = None if arguments["model"] is None else load_model(arguments["model"])
        inherited = {"country": recipe_of(model).settings.country} if model else {}
        settings = cls.parse(inherited | cls.among(arguments))
        return settings, Source.of(arguments["days"], arguments["weather"]), model


@dataclass(frozen=True)
class Group:
    """A segment, an area, the homes without a segment, or everyone."""

    name: Verbatim
    homes: int
    code: int = UNSEGMENTED  # a segment's number, or `EVERYONE`
    colour: int | None = None

    @property
    def number(self) -> int | None:
        """The segment's number, if the group is one."""
        return self.code if self.code > 0 else None


@dataclass(frozen=True)
class Grouping:
    """The group of each meter of a day table."""

    groups: tuple[Group, ...]
    ids: NDArray[np.object_] = field(repr=False)  # of the day table's meters, sorted
    position: Indices = field(repr=False)  # each id's index into `groups`, or OUTSIDE

    @property
    def names(self) -> dict[int, Verbatim]:
        """The name for each code of a segment."""
        return {group.code: group.name for group in (*self.groups, all_homes(0))}

    @property
    def labels(self) -> pl.Series:
        """The groups' names in English, as a column `area`."""
        return pl.Series("area", [str(group.name) for group in self.groups], pl.String)

    def of_meters(self, days: Days) -> Indices:
        """Return the position of each meter of a bucket."""
        return self.position[np.searchsorted(self.ids, days.ids)]

    def present_in(self, days: Days) -> tuple[Indices, Indices]:
        """Return the groups that a bucket has meters of, and each meter's place among those."""
        position = self.of_meters(days)
        present = np.unique(position[position != OUTSIDE])
        return present, np.where(position == OUTSIDE, OUTSIDE, np.searchsorted(present, position))

    def with_the_rest(self) -> "Grouping":
        """Return these groups, then one more of any meters that are outside them."""
        if not (rest := int((self.position == OUTSIDE).sum())):
            return self
        position = np.where(self.position == OUTSIDE, len(self.groups), self.position)
        return Grouping((*self.groups, Group(Verbatim(""), rest)), self.ids, position)

    def batches(self, size: int) -> Iterator["Grouping"]:
        """Yield the same groups a few at a time, for work whose memory grows with their number."""
        for start in range(0, len(self.groups), size):
            inside = (self.position >= start) & (self.position < start + size)
            position = np.where(inside, self.position - start, OUTSIDE)
            yield Grouping(self.groups[start : start + size], self.ids, position)

    def keys(self) -> pl.DataFrame:
        """Return each group's `segment`, and its code as `segment_name`."""
        rows = [(group.number, group.code) for group in self.groups]
        return pl.DataFrame(rows, {"segment": pl.Int64, "segment_name": pl.Int64}, orient="row")

    def segment_of_homes(self) -> pl.DataFrame:
        """Return the same for each id: both null for a home that has no segment."""
        return self.keys().with_columns(segment_name="segment")[self.position]


@dataclass(frozen=True, repr=False, kw_only=True)
class PlanningResult(MeterResult):
    """A result by segments. Its frames are held with codes, and `worded` puts the words in."""

    # `homes`, and the code of one of `groups` as `segment_name`. Empty where there are none.
    coded_by_segment: pl.DataFrame
    groups: tuple[Group, ...]
    segment_names: dict[int, Verbatim]  # by the codes of the groups
    remarks: tuple[Phrase, ...]

    @property
    def by_segment(self) -> pl.DataFrame | None:
        """The figures by segment."""
        return self.by_segment_in("en")

    def by_segment_in(self, lang: Language) -> pl.DataFrame | None:
        """Return `by_segment` with its text in `lang`."""
        return self.worded(self.coded_by_segment, lang) if self.groups else None

    def for_management(self) -> Self:
        """Return a copy without the segments that are small."""
        is_shown = is_reportable(pl.col("homes")) | (pl.col("segment_name") == EVERYONE)
        shown = self.coded_by_segment.filter(is_shown)
        groups = tuple(each for each in self.groups if each.code in shown["segment_name"])
        if groups == self.groups:
            return self
        remarks = (*self.remarks, Phrase("page.small_groups", least=MIN_GROUP_SIZE))
        return replace(self, coded_by_segment=shown, groups=groups, remarks=remarks)

    def worded(self, frame: pl.DataFrame, lang: Language) -> pl.DataFrame:
        """Return one of this result's coded frames with words in `lang`."""
        return with_words(frame, lang, segment_name=self.segment_names, **self._words())

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        return {}


def all_homes(count: int) -> Group:
    """Return the group of everyone."""
    return Group(Verbatim.of(phrase("all_homes")), count, EVERYONE)


def everyone(days: DayTable) -> Grouping:
    """Put all homes in one group."""
    ids = days.meters["id"].to_numpy()
    return Grouping((all_homes(len(ids)),), ids, np.zeros(len(ids), np.intp))


def areas(days: DayTable) -> Grouping | None:
    """Group by the customer table's transformer areas. A home with none is outside them."""
    if days.customers is None or "area" not in days.customers.columns:
        return None
    area = _look_up(days, days.customers, "area").cast(pl.String)
    sizes = area.drop_nulls().value_counts().sort("area")
    groups = tuple(Group(Verbatim(name), homes) for name, homes in sizes.iter_rows())
    position = (area.rank("dense").cast(pl.Int64) - 1).fill_null(OUTSIDE).to_numpy()
    return Grouping(groups, days.meters["id"].to_numpy(), position) if groups else None


def segments(
    source: Source, model: SegmentModel | None, settings: PlanningSettings
) -> tuple[Grouping, Phrase]:
    """Put every home in a segment of `model`, or else of a new fit, and say which it was.

    Nothing after the source's last day has a say. So a model that saw later days is fitted again.
    """
    days, until = source.days, source.until
    if model is None and (settings.k == 1 or len(days.meters) < MIN_HOMES_TO_SEGMENT):
        why = "not_asked" if settings.k == 1 else "too_few_homes"
        return everyone(days), phrase(why, least=MIN_HOMES_TO_SEGMENT)
    if model and (until is None or (model.fitted_until and model.fitted_until <= until)):
        return _by_segment(days, model, label_homes(source, model)), phrase("from_model")
    given = PlanningSettings.among(settings)
    if model:
        given = {"k": len(model.segments), "m": model.m, "seed": settings.seed}
        given["device"] = settings.device
    try:
        fitted, labels = fit_homes(source, SegmentSettings.following(model, given))
    except TooLittleData:
        if model is None and settings.k:
            raise
        return everyone(days), phrase("too_thin")
    return _by_segment(days, fitted, labels), phrase("fitted", k=len(fitted.segments))


def _by_segment(days: DayTable, model: SegmentModel, labels: pl.DataFrame) -> Grouping:
    known = {segment.number: segment for segment in model.segments}
    number = _look_up(days, labels, "segment")
    groups = [
        Group(known[n].name.text, homes, n, known[n].colour)
        for n, homes in number.drop_nulls().value_counts().sort("segment").iter_rows()
    ]
    position = (number.rank("dense").cast(pl.Int64) - 1).fill_null(len(groups)).to_numpy()
    if number.null_count():
        groups.append(Group(Verbatim.of(phrase("no_segment")), number.null_count()))
    return Grouping(tuple(groups), days.meters["id"].to_numpy(), position)


def _look_up(days: DayTable, table: pl.DataFrame, column: str) -> pl.Series:
    values = table.select("id", column).unique("id", keep="first")
    return days.meters.select("id").join(values, on="id", how="left", maintain_order="left")[column]
