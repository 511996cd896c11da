"""What `cluster` adds to a segmentation."""

from dataclasses import dataclass, field

from loadflock.arrays import Floats, Indices
from loadflock.customers.columns import ColumnUse
from loadflock.language import Phrase
from loadflock.segments.features import Feature
from loadflock.segments.results import Segmentation


@dataclass(frozen=True)
class Screened:
    """One feature's outliers. The limits are in real units."""

    feature: Feature
    low: float
    high: float
    below: int
    above: int


@dataclass(frozen=True)
class Agreement:
    """How the segments compare with classes that the user gave, over the rows that have one."""

    column: str
    rows: int
    adjusted_rand: float  # 1 for the same division, 0 for chance
    mutual_information: float  # normalised, likewise
    purity: float  # the share of rows in their segment's commonest class
    classes: tuple[Phrase, ...]  # the commonest, and the rest together
    counts: Indices  # (segments, classes)


@dataclass(frozen=True)
class TableSegmentation(Segmentation):
    """`assignments` has a row per input row. It goes on with `outlier` and the other columns."""

    columns: tuple[ColumnUse, ...] = field(repr=False)
    outliers: Indices = field(repr=False)  # (segments,)
    screened: tuple[Screened, ...] = field(repr=False)  # the features that have outliers
    agreement: Agreement | None = field(repr=False)
    money_share: Floats | None = field(repr=False)  # (segments,) of an RFM table, outliers included
