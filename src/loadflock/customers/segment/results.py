"""What `cluster` adds to a segmentation."""

from dataclasses import dataclass

from loadflock.arrays import Indices
from loadflock.customers.columns import ColumnUse
from loadflock.language import Phrase
from loadflock.segments.features import Feature
from loadflock.segments.privacy import BySegment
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
    counts: BySegment  # (segments, classes)


@dataclass(frozen=True, repr=False)
class TableSegmentation(Segmentation):
    """What `cluster_table` and `assign_table` return: a `Segmentation` of a table's rows.

    `assignments` has a row per input row, and goes on with `outlier` and the table's other columns.

    Attributes
    ----------
    columns : tuple
        Each input column's `name`, its `role`, and whether it was `used`.
    outliers : numpy.ndarray
        How many each segment has.
    screened : tuple
        Each `feature` that has outliers, with its `low` and `high` limits.
    agreement : Agreement or None
        `adjusted_rand`, `mutual_information` and `purity` against `label_column`.
    money_share : numpy.ndarray or None
        Each segment's share of the spend, where the table is one of recency, frequency and money.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> loadflock.cluster_table(wine, k=3, label_column="target").agreement.purity > 0.9
    True
    """

    kind, main_table = "cluster", "assignments"

    columns: tuple[ColumnUse, ...]
    outliers: Indices
    screened: tuple[Screened, ...]
    agreement: Agreement | None
    money_share: BySegment | None
    remarks: tuple[Phrase, ...]
