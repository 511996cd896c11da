"""The settings of `classify`."""

from typing import Annotated, Literal

from pydantic import Field

from loadflock.customers.reading import Names
from loadflock.settings import AnyCase, OrAuto, Scaling, Seed, spelt
from loadflock.table_options import TableOptions

CANDIDATE_KS = tuple(range(1, 16, 2))

Metric = Literal["euclidean", "manhattan", "chebyshev"]
Vote = Literal["majority", "distance"]


class ClassifySettings(TableOptions):
    """The table [classify] of a settings file."""

    label_column: str = ""
    group_column: str | None = None
    depth_column: str | None = None
    columns: Names | None = None  # None picks them
    ignore: Names = ()
    k: Annotated[Annotated[int, Field(ge=1, le=100)] | None, OrAuto] = None
    metric: Annotated[Metric, AnyCase] = "euclidean"
    vote: Annotated[Vote, spelt({"uniform": "majority"})] = "majority"
    scaling: Scaling = "robust"
    logs: bool = True
    test_share: float = Field(default=0.25, gt=0, le=0.5)
    test_groups: Names = ()  # in place of a random share of the groups
    folds: int = Field(default=5, ge=2, le=20)
    seed: Seed = 0
