"""The saved model: all that scoring needs, as validated JSON."""

import json
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim
from loadflock.segments.geometry import Geometry
from loadflock.segments.projection import Projection
from loadflock.segments.scaling import Scale
from loadflock.segments.settings import MAX_SEGMENTS, Method
from loadflock.settings import Settings
from loadflock.tables.text import read_small_text

FORMAT = "loadflock-model"
VERSION = 1

Share = Annotated[float, Field(ge=0, le=1)]
_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Text(Settings):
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
    def phrase(self) -> Phrase:
        return Verbatim(self.en, self.zh)


class SavedSegment(Settings):
    number: int = Field(ge=1, le=1_000_000)
    name: Text
    advice: Text
    colour: int = Field(ge=0, le=1_000_000)
    centre: tuple[Annotated[float, Field(ge=-1e100, le=1e100)], ...]  # in scaled space
    reach: float = Field(ge=0)  # a customer farther than this from the centre is not like it


class Baseline(Settings):
    """What the fitted customers looked like, to judge drift by."""

    shares: tuple[Share, ...]
    means: tuple[float, ...]  # in scaled space
    spreads: tuple[float, ...]  # standard deviations, likewise
    distance: float = Field(ge=0)  # the median, to the nearest centre
    far_share: Share
    moved_share: Share | None  # changed segment by chance alone; None where it is not known


class SegmentModel(Settings):
    format: Literal["loadflock-model"] = "loadflock-model"
    version: Literal[1] = 1
    segments: tuple[SavedSegment, ...] = Field(min_length=2, max_length=MAX_SEGMENTS)
    highest_number: int = Field(ge=1)  # ever given, so that a refit reuses none
    method: Method
    m: float | None = Field(gt=1)  # None for k-means and entropy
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
    geometry: Geometry | None = None  # None for pso-fcm, fcm and kmeans

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        width = sum(scale.width for scale in self.scales)
        rows = [self.baseline.means, self.baseline.spreads, *(s.centre for s in self.segments)]
        if self.projection:
            rows += [self.projection.mean, *(self.projection.axes or [()])]
        if set(map(len, rows)) != {width}:
            raise ValueError(
                f"each centre, and each list in the baseline, must have {width} numbers"
            )
        if len(self.baseline.shares) != len(self.segments):
            raise ValueError("the baseline must have a share for each segment")
        unique: dict[str, list[Any]] = {
            "features have the name": self.feature_names,
            "segments have the number": self.numbers,
            "segments have the English name": [each.name.en for each in self.segments],
            "segments have the Chinese name": [each.name.zh for each in self.segments],
        }
        for what, values in unique.items():
            if len(set(values)) < len(values):
                raise ValueError(f'two {what} "{max(values, key=values.count)}"')
        return self

    @model_validator(mode="after")
    def _method_is_complete(self) -> Self:
        plain = self.method in ("pso-fcm", "fcm", "kmeans")
        if (self.geometry and self.geometry.method) != (None if plain else self.method):
            raise ValueError(f'the geometry must be that of method "{self.method}"')
        if self.m is None and self.method not in ("kmeans", "entropy"):
            raise ValueError(f'method "{self.method}" needs m')
        if self.geometry and not self.geometry.fits(*self.centres.shape):
            raise ValueError("the geometry does not match the segments and features")
        return self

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
        return self.model_dump_json(indent=2) + "\n"


ModelSource = SegmentModel | str | PathLike[str]


def load_model(source: ModelSource) -> SegmentModel:
    """Read a model.json, or the one in a folder of results. A model is passed through."""
    if isinstance(source, SegmentModel):
        return source
    path = Path(source) / "model.json" if Path(source).is_dir() else Path(source)
    if not path.exists():
        raise InputError(f"There is no model at {path}. Give the model.json of an earlier run.")
    try:
        content = json.loads(read_small_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a model: {error}.") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a Loadflock model. Give the model.json of an earlier run.")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer Loadflock; this release reads "
            f"version {VERSION}. Upgrade Loadflock, or fit the model again."
        )
    return SegmentModel.parse({"version": None} | content, f"{path} is damaged")
