"""The saved model: all that scoring needs, as validated JSON."""

import json
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim, phrases_of
from loadflock.language.causes import cause_of
from loadflock.segments.geometry import Geometry
from loadflock.segments.scaling import Projection, Scale
from loadflock.segments.scoring import Baseline, Scorer
from loadflock.segments.settings import INHERITED, MAX_SEGMENTS, METHODS, ClusterSettings, Method
from loadflock.settings import Settings
from loadflock.tables.text import read_small_text

FORMAT = "loadflock-model"
VERSION = 2  # version 1 lacks some keys, which have defaults, and four of the methods
S = TypeVar("S", bound=Settings)
phrase = phrases_of("segments")

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Wording(Settings):
    """Words that the user may edit. A plain string stands for both languages."""

    en: _Words
    zh: _Words

    @model_validator(mode="before")
    @classmethod
    def _from_plain(cls, value: Any) -> Any:
        if isinstance(value, Phrase):
            return {"en": value.render("en"), "zh": value.render("zh")}
        if isinstance(value, dict) and len(value) == 1 and set(value) < {"en", "zh"}:
            [value] = value.values()
        return {"en": value, "zh": value} if isinstance(value, str) else value

    @property
    def text(self) -> Verbatim:
        """The words as a string that renders in either language."""
        return Verbatim(self.en, self.zh)


class SavedSegment(Settings):
    """One segment of a model."""

    number: int = Field(ge=1, le=1_000_000)
    name: Wording
    advice: Wording
    colour: int = Field(ge=0, le=1_000_000)
    centre: tuple[Annotated[float, Field(ge=-1e100, le=1e100)], ...]  # in scaled space
    reach: float = Field(ge=0)  # a customer farther than this from the centre is not like it
    is_reworded: bool = False  # `rename_segment` gave it its name or advice


class SegmentModel(Settings):
    """Fitted segments, as model.json holds them. `assign` and `assign_table` score with one.

    Attributes
    ----------
    segments : tuple
        Each one's `number`, `name` and `advice` (both with `en` and `zh`), `colour`, `centre`
        and `reach`.
    method : str
        The clustering method.
    m : float or None
        The fuzziness; None for k-means and entropy.
    feature_names : list of str
        The features that the segments were fitted on.
    centres : numpy.ndarray
        (segments, columns), in scaled space.
    source : {"meters", "table"}
        Whether `segment` or `cluster_table` made it.
    n_fitted : int
        How many customers it was fitted on.
    fitted_from, fitted_until : datetime.date or None
        The period of their readings.
    layouts : dict
        How their files were read. Give it to `read_meters` as `layouts` to read later files of the
        same kind alike, as the commands do.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.segment(days, k=2).model
    <SegmentModel: 2 segments of meters, by pso-fcm on 4 features>
    """

    format: Literal["loadflock-model"] = "loadflock-model"
    version: Literal[2] = 2
    segments: tuple[SavedSegment, ...] = Field(min_length=2, max_length=MAX_SEGMENTS)
    highest_number: int = Field(ge=1)  # ever given, so that a refit reuses none
    method: Method
    m: float | None = Field(gt=1)
    scales: tuple[Scale, ...] = Field(min_length=1)
    projection: Projection | None = None
    baseline: Baseline
    n_fitted: int = Field(ge=1)
    fitted_with: dict[str, Any] = Field(default_factory=dict)  # settings that a refit inherits
    fitted_from: date | None = None
    fitted_until: date | None = None
    # What the features were made from, and how. The code for that source validates `recipe`.
    source: Literal["meters", "table"] = "table"
    recipe: dict[str, Any] = Field(default_factory=dict)
    layouts: dict[str, dict[str, Any]] = Field(default_factory=dict)
    geometry: Geometry | None = None  # None for pso-fcm, fcm and kmeans

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        width = sum(scale.width for scale in self.scales)
        rows = [self.baseline.means, self.baseline.spreads, *(s.centre for s in self.segments)]
        if self.projection:
            rows += [self.projection.mean, *(self.projection.axes or [()])]
        if set(map(len, rows)) != {width}:
            raise InputError(phrase("wrong_width", width=width))
        if len(self.baseline.shares) != len(self.segments):
            raise InputError(phrase("wrong_shares"))
        unique: dict[str, list[Any]] = {
            "same_feature": self.feature_names,
            "same_number": self.numbers,
            "same_english_name": [each.name.en for each in self.segments],
            "same_chinese_name": [each.name.zh for each in self.segments],
        }
        for what, values in unique.items():
            if len(set(values)) < len(values):
                raise InputError(phrase(what, value=max(values, key=values.count)))
        return self

    @model_validator(mode="after")
    def _method_is_complete(self) -> Self:
        entry = METHODS[self.method]
        if (self.geometry and type(self.geometry)) is not entry.geometry:
            raise InputError(phrase("wrong_geometry", method=self.method))
        if self.m is None and entry.has_m:
            raise InputError(phrase("needs_m", method=self.method))
        if self.geometry and not self.geometry.fits(*self.centres.shape):
            raise InputError(phrase("misfit_geometry"))
        ClusterSettings.parse(self.inherited, "fitted_with")
        return self

    def __repr__(self) -> str:
        how = f"by {self.method} on {len(self.scales)} features"
        return f"<SegmentModel: {len(self.segments)} segments of {self.source}, {how}>"

    @property
    def inherited(self) -> dict[str, Any]:
        """The settings that a refit takes over."""
        return {key: value for key, value in self.fitted_with.items() if key in INHERITED}

    @property
    def scorer(self) -> Scorer:
        """The numbers that place a customer."""
        reaches = np.array([segment.reach for segment in self.segments])
        return Scorer(self.scales, self.projection, self.centres, self.m, reaches, self.geometry)

    def parsed_recipe(self, source: str, schema: type[S]) -> S:
        """Return `recipe` as `schema`, once it is clear that the model was fitted on `source`."""
        if self.source != source:
            raise InputError(phrase(f"fitted_on_{self.source}"))
        return schema.parse(self.recipe, phrase("damaged_recipe"))

    @property
    def is_round(self) -> bool:
        """Whether a customer belongs to the nearest centre."""
        return self.geometry is None or self.geometry.is_round

    @property
    def feature_names(self) -> list[str]:
        return [scale.name for scale in self.scales]

    @property
    def numbers(self) -> list[int]:
        return [segment.number for segment in self.segments]

    @property
    def centres(self) -> Floats:
        return np.array([segment.centre for segment in self.segments])

    def to_json(self) -> str:
        """Return the text of model.json."""
        return self.model_dump_json(indent=2) + "\n"


@runtime_checkable
class HasModel(Protocol):
    """A result that holds a model."""

    @property
    def model(self) -> SegmentModel: ...


ModelSource = SegmentModel | HasModel | str | PathLike[str]


def model_path(source: str | PathLike[str]) -> Path:
    """Return the path of a model that is given as a file or as a run's folder."""
    return Path(source, "model.json") if Path(source).is_dir() else Path(source)


def load_model(source: ModelSource) -> SegmentModel:
    """Read a saved model.

    Parameters
    ----------
    source : path, SegmentModel or result
        A model.json, the folder that holds it, or the result of `segment`, `cluster_table`,
        `assign` or `assign_table`. Every job takes its model in these forms too.

    Returns
    -------
    SegmentModel
        The model, checked.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> saved = loadflock.save(loadflock.segment(days, k=2), "year")
    >>> loadflock.load_model("year").feature_names
    ['mean_daily_kwh', 'peak_share', 'valley_share', 'volatility']
    """
    source = source.model if isinstance(source, HasModel) else source
    if isinstance(source, SegmentModel):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(phrase("holds_no_model", kind=type(source).__name__))
    path = model_path(source)
    if not path.exists():
        raise InputError(phrase("no_model", path=path))
    try:
        content = json.loads(read_small_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(phrase("not_json", path=path, error=cause_of(error))) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(phrase("not_a_model", path=path))
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(phrase("newer_model", path=path, version=version, known=VERSION))
    content["version"] = VERSION if version == 1 else version
    return SegmentModel.parse(content, phrase("damaged", path=path))
