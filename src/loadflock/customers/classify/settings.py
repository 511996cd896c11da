"""The settings of `classify`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from loadflock.customers.reading import Lower, Names, TableOptions
from loadflock.segments.settings import ScalingMethod

CANDIDATE_KS = tuple(range(1, 16, 2))

Metric = Literal["euclidean", "manhattan", "chebyshev"]
Vote = Literal["majority", "distance"]


def _spelt(**meanings: str | None) -> BeforeValidator:
    return BeforeValidator(lambda word: meanings.get(word, word) if isinstance(word, str) else word)


class ClassifySettings(TableOptions):
    """The table [classify] of a settings file."""

    label_column: str
    group_column: str | None = None
    depth_column: str | None = None
    columns: Names | None = None  # None picks them
    ignore: Names = ()
    k: Annotated[Annotated[int, Field(ge=1, le=100)] | None, _spelt(auto=None), Lower] = None
    metric: Annotated[Metric, Lower] = "euclidean"
    vote: Annotated[Vote, _spelt(uniform="majority"), Lower] = "majority"
    scaling: Annotated[ScalingMethod, _spelt(**{"z-score": "zscore"}), Lower] = "robust"
    logs: bool = True
    test_share: float = Field(default=0.25, gt=0, le=0.5)
    test_groups: Names = ()  # in place of a random share of the groups
    folds: int = Field(default=5, ge=2, le=20)
    seed: int = Field(default=0, ge=0, lt=2**32)
