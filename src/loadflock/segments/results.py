"""What a segmentation found. Apart from `assignments`, nothing here grows with the customers.

Wherever an array has a segments axis, it follows the order of `Segmentation.segments`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Language, Phrase
from loadflock.segments.features import UNMEASURED, Feature

if TYPE_CHECKING:
    from loadflock.segments.model import SegmentModel


def status_phrase(status: str) -> Phrase:
    """The words for a key of `Segmentation.status_counts`."""
    return Phrase("segments.unmeasured" if status == UNMEASURED else f"status.{status}")


@dataclass(frozen=True)
class Segment:
    number: int  # from 1; a refit may leave gaps
    name: Phrase
    advice: Phrase
    description: Phrase  # what sets it apart, with the numbers
    colour: int  # from 0: an index into a palette, kept by refits
    size: int  # may be 0 when new data is scored with a frozen model
    share: float
    defining: tuple[str, ...]  # up to four features, the most distinctive first
    is_new: bool = False  # the previous model had nothing like it


@dataclass(frozen=True)
class FeatureProfile:
    """One feature's distribution in real units. Values are NaN for an empty segment."""

    feature: Feature
    centres: Floats  # (segments,) the members' mean
    mean: float  # of all customers
    quantiles: Floats  # (segments, 5): the 5th, 25th, 50th, 75th and 95th percentiles
    overall: Floats  # (5,) the same for all customers
    effect: Floats  # (segments,) distance from the overall mean, in standard deviations, signed
    explained: float  # the share of its variance that lies between segments
    weight: float  # in the fit: below 1 where other features say the same, 0 where unused
    logarithmic: bool  # skewed, so best drawn on a log axis if its values are positive


@dataclass(frozen=True)
class Scatter:
    """A sample of customers on up to three principal axes of the scaled features. No ids."""

    points: Floats  # (sample, axes); fewer than three axes where there are fewer features
    segment: Indices  # (sample,) position in `segments`
    membership: Floats  # (sample,) in the customer's own segment
    centres: Floats  # (segments, axes)
    axes: tuple[Phrase, ...]  # each axis's title: the features that drive it, and its variance


@dataclass(frozen=True)
class Mixing:
    """How clear-cut the memberships are."""

    mean_membership: Floats  # (segments, segments): of each row's members in each column
    bin_edges: Floats  # (bins + 1,) of a customer's highest membership
    counts: Indices  # (segments, bins)
    borderline_share: float  # with a margin below 0.2 over their second segment
    far_share: float  # far from every centre


@dataclass(frozen=True)
class MakeUp:
    """Segments by one customer attribute. Attributes that could identify people have none."""

    attribute: str
    categories: tuple[Phrase, ...]  # a dozen at most; the user's text, so it must be escaped
    counts: Indices  # (segments, categories)
    association: float  # Cramér's V, from 0 to 1


@dataclass(frozen=True)
class KScan:
    # A row per k: k, objective, sse, mia, silhouette, davies_bouldin, xie_beni, stability,
    # separation, smallest_share, eligible; and leak, for methods whose segments are not round.
    table: pl.DataFrame
    chosen: int
    reason: Phrase
    sample_size: int
    m: float | None  # the same for every k, since J is not comparable across m


@dataclass(frozen=True)
class Fit:
    """How the centres were found."""

    method: str
    m: float | None  # None for k-means
    objective_history: Floats  # after each pass over all rows
    swarm_history: Floats  # before that, the best after each round of the swarm; may be empty
    n_iter: int
    # objective, sse, mia, silhouette, davies_bouldin, xie_beni, partition_coefficient and others.
    measures: dict[str, float]
    scan: KScan | None  # None where k was given
    kept_out: int = 0  # extreme customers, who were scored but did not shape the centres
    gone: tuple[Phrase, ...] = ()  # the previous model's segments that have no successor


@dataclass(frozen=True)
class Migration:
    """Who moved between two runs."""

    from_numbers: tuple[int, ...]
    from_names: tuple[Phrase, ...]
    counts: Indices  # (from, segments), of customers who have a segment in both runs
    joiners: Indices  # (segments,) had no segment before
    leavers: Indices  # (from,) have none now
    moved_share: float  # NaN where nobody is in both runs
    noise_floor: float | None  # the share that moves although nothing has changed
    sentence: Phrase


@dataclass(frozen=True)
class Drift:
    """How far new data lies from what a model was fitted on."""

    refit: bool
    sentence: Phrase
    distance_ratio: float  # typical distance to the nearest centre, over that expected
    expected_shares: Floats  # (segments,)
    shifts: dict[str, float]  # each feature's mean, in standard deviations from that expected


@dataclass(frozen=True)
class Segmentation:
    """Segments of any feature table, newly fitted or scored with a frozen model."""

    model: SegmentModel = field(repr=False)
    segments: tuple[Segment, ...]
    # A row per input id: id, status, segment, segment_name, membership_N, the features in real
    # units, then second_segment, margin, distance and far.
    assignments: pl.DataFrame = field(repr=False)
    # A row per segment: segment, segment_name, size and shares, each feature's centre and
    # quartiles, description and advice.
    segment_table: pl.DataFrame = field(repr=False)
    findings: tuple[Phrase, ...]  # for the first screen, the most important first
    notes: tuple[Phrase, ...]  # what was assumed, left out or adjusted
    noun: Phrase  # what the customers are called, in the plural
    status_counts: dict[str, int]  # adds up to the input ids; "ok" comes first
    profiles: tuple[FeatureProfile, ...] = field(repr=False)  # none for the slots of a curve
    scatter: Scatter = field(repr=False)
    mixing: Mixing = field(repr=False)
    make_up: tuple[MakeUp, ...] = field(repr=False)  # the strongest association first
    fit: Fit | None = field(repr=False)  # None when scored with a frozen model
    migration: Migration | None = field(repr=False)
    drift: Drift | None = field(repr=False)  # only when scored with a frozen model
    settings: dict[str, Any] = field(repr=False)  # as used, and ready for JSON
    settings_shown: tuple[tuple[Phrase, Phrase | str], ...] = field(repr=False)  # label, value

    def assignments_in(self, lang: Language) -> pl.DataFrame:
        """`assignments`, with the names in `lang`."""
        return self.assignments.with_columns(segment_name=self._text("name", lang))

    def segment_table_in(self, lang: Language) -> pl.DataFrame:
        """`segment_table`, with its text in `lang`."""
        return self.segment_table.with_columns(
            segment_name=self._text("name", lang),
            description=self._text("description", lang),
            advice=self._text("advice", lang),
        )

    def _text(self, part: str, lang: Language) -> pl.Expr:
        texts = {segment.number: getattr(segment, part).render(lang) for segment in self.segments}
        return pl.col("segment").replace_strict(texts, return_dtype=pl.String)

    def migration_table(self, lang: Language = "en") -> pl.DataFrame:
        """The migration matrix, with a row of joiners and a column of leavers."""
        from loadflock.segments.summary import migration_table

        return migration_table(self, lang)

    def summary(self, lang: Language = "en") -> dict[str, Any]:
        """The main figures and sentences, ready for JSON."""
        from loadflock.segments.summary import summarise

        return summarise(self, lang)
