"""What a segmentation found. Apart from `assignments`, nothing here grows with the customers.

Wherever an array has a segments axis, it follows the order of `Segmentation.segments`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices
from loadflock.language import Language, Phrase, Verbatim, phrases_of
from loadflock.language.plain import as_json, with_words
from loadflock.language.results import Result
from loadflock.segments.features import Feature
from loadflock.segments.model import SegmentModel
from loadflock.segments.privacy import BySegment, is_small, withheld

phrase = phrases_of("segments")
KReason = Literal["gaps", "links", "elbow", "silhouette", "continuum", "previous", "only", "fewest"]


@dataclass(frozen=True)
class Segment:
    """One segment of a result.

    Attributes
    ----------
    number : int
        From 1. A refit keeps the numbers of segments that carry on, and so may leave gaps.
    name, advice, description : str
        Its name, what to do with it, and what sets it apart. `render("zh")` gives the Chinese.
    colour : int
        An index into the reports' palette, kept by refits.
    size : int
        Its customers. It may be 0 when new data is scored with a frozen model.
    share : float
        Of all customers that have a segment.
    defining : tuple of str
        Up to four features, the most distinctive first.
    is_new : bool
        Whether the previous model had nothing like it.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> by_name = {each.name: each for each in loadflock.segment(days, k=4).segments}
    >>> by_name["Night heavy"].name.render("zh")
    '夜间用电型'
    """

    number: int
    name: Verbatim
    advice: Verbatim
    description: Verbatim
    colour: int
    size: int
    share: float
    defining: tuple[str, ...]
    is_new: bool = False


@dataclass(frozen=True)
class FeatureProfile:
    """One feature's distribution in real units. Values are NaN for an empty segment."""

    feature: Feature
    centres: BySegment  # (segments,) the members' mean
    mean: float  # of all customers but the `outliers`
    outliers: int  # how many are left out of these figures
    quantiles: BySegment  # (segments, 5): the 5th, 25th, 50th, 75th and 95th percentiles
    overall: Floats  # (5,) the same for all customers
    effect: BySegment  # (segments,) distance from the overall mean, in standard deviations, signed
    contrast: BySegment  # (segments,) the same, but from `mean` to `centres`, as a reader compares
    explained: float  # the share of its variance that lies between segments
    weight: float  # in the fit: below 1 where other features say the same, 0 where unused
    logarithmic: bool  # skewed, so best drawn on a log axis if its values are positive


@dataclass(frozen=True)
class Scatter:
    """A sample of customers on up to three principal axes of the scaled features. No ids."""

    points: Floats  # (sample, axes); fewer than three axes where there are fewer features
    segment: Indices  # (sample,) position in `segments`
    membership: Floats  # (sample,) in the customer's own segment
    centres: BySegment  # (segments, axes)
    loadings: Floats  # (scaled columns, axes)
    explained: Floats  # (axes,) shares of the variance


@dataclass(frozen=True)
class Mixing:
    """How clear-cut the memberships are."""

    mean_membership: Floats  # (segments, segments): of each row's members in each column
    bin_edges: Floats  # (bins + 1,) of a customer's highest membership
    counts: Indices  # (segments, bins)
    borderline_share: float  # with a margin below 0.2 over their second segment
    far_share: float  # far from every centre
    far_count: int


@dataclass(frozen=True)
class MakeUp:
    """Segments by one customer attribute. Attributes that could identify people have none."""

    attribute: str
    categories: tuple[Phrase, ...]  # a dozen at most; the user's text, so it must be escaped
    counts: BySegment  # (segments, categories)
    association: float  # Cramér's V, from 0 to 1


@dataclass(frozen=True)
class KScan:
    """How the number of segments was chosen."""

    # A row per k: k, objective, sse, mia, silhouette, davies_bouldin, xie_beni, stability,
    # separation, smallest_share, eligible; and leak, for methods whose segments are not round.
    table: pl.DataFrame
    chosen: int
    reason: KReason
    sample_size: int
    m: float | None  # the same for every k, since J is not comparable across m
    outlying_groups: int = 0  # segments that were added to `chosen`, for distant groups of outliers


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
    period_share: float | None  # where segments are settled: would move on this period alone
    sentence: Verbatim


@dataclass(frozen=True)
class Drift:
    """How far new data lies from what a model was fitted on."""

    refit: bool
    has_signs: bool  # without `refit`, they have not lasted long enough to rule out the weather
    sentence: Verbatim
    distance_ratio: float  # typical distance to the nearest centre, over that expected
    expected_shares: Floats  # (segments,)
    shifts: dict[str, float]  # each feature's mean, in standard deviations from that expected


@dataclass(frozen=True, repr=False)
class Segmentation(Result):
    """Segments of homes or of a table's rows, newly fitted or scored with a frozen model.

    It serves wherever a model, or an earlier run's assignments, is asked for.

    Attributes
    ----------
    segments : tuple of Segment
        In the order that every array with a segments axis follows.
    assignments : polars.DataFrame
        A row per input id: `id`, `status`, `segment`, `segment_name`, `membership_N`, the features
        in real units, then `second_segment`, `margin`, `distance` and `far`.
    segment_table : polars.DataFrame
        A row per segment: size and shares, each feature's centre and quartiles, and the words.
    model : SegmentModel
        What `assign` needs.
    status_counts : dict
        How many ids have each status. "ok" comes first.
    fit : Fit or None
        `m`, `measures`, the history of J, and `scan`: the `table` of each k that was tried, the
        one `chosen`, and the `reason` as a code. None when scored with a frozen model.
    migration : Migration or None
        `counts`, `moved_share`, `noise_floor` and a `sentence`, where there is an earlier run.
    drift : Drift or None
        Whether to `refit`, and why in a `sentence`. Only when scored with a frozen model.
    profiles, scatter, mixing, make_up
        What the report draws: features by segment, a sample of customers, how clear-cut the
        memberships are, and segments by customer attribute.
    settings : dict
        As used.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> loadflock.segment(days, k=2).status_counts
    {'ok': 40}
    """

    model: SegmentModel
    segments: tuple[Segment, ...]
    assignments: pl.DataFrame
    status_counts: dict[str, int]
    noun: Phrase  # what the customers are called, in the plural
    features: tuple[Feature, ...]
    profiles: tuple[FeatureProfile, ...]  # none for the slots of a curve
    curve_means: dict[str, Floats]  # each segment's mean in each of those slots
    partly_known: int  # customers who lack a feature that others have
    scatter: Scatter
    mixing: Mixing
    make_up: tuple[MakeUp, ...]  # the strongest association first
    fit: Fit | None
    migration: Migration | None
    drift: Drift | None
    settings: dict[str, Any]

    @cached_property
    def segment_table(self) -> pl.DataFrame:
        """A row per segment."""
        return self.segment_table_in("en")

    def segment_table_in(self, lang: Language) -> pl.DataFrame:
        """Return `segment_table` with its text in `lang`."""
        first = {
            "segment": pl.Series([each.number for each in self.segments], dtype=pl.Int32),
            "segment_name": [each.name.render(lang) for each in self.segments],
            "size": [each.size for each in self.segments],
            **self._shares(),
        }
        last = {
            "description": [each.description.render(lang) for each in self.segments],
            "advice": [each.advice.render(lang) for each in self.segments],
        }
        figures = {profile.feature.name: profile.centres for profile in self.profiles}
        for profile in self.profiles:
            figures[f"{profile.feature.name}_p25"] = profile.quantiles[:, 1]
            figures[f"{profile.feature.name}_p75"] = profile.quantiles[:, 3]
        return around_features(first, figures | self.curve_means, last | self._further())

    def _shares(self) -> dict[str, Any]:
        return {"share": [each.share for each in self.segments]}

    def _further(self) -> dict[str, Any]:
        """Return the columns that end `segment_table`."""
        return {}

    def assignments_in(self, lang: Language) -> pl.DataFrame:
        """Return `assignments` with the names in `lang`."""
        names = {each.number: each.name for each in self.segments}
        coded = self.assignments.with_columns(segment_name="segment")
        return with_words(coded, lang, segment_name=names)

    def for_management(self) -> Self:
        """Return a copy in which a small segment has only its name and size."""
        small = is_small(np.array([each.size for each in self.segments]))
        return withheld(self, small) if small.any() else self

    def summary(self, lang: Language = "en") -> dict[str, Any]:
        """Return the main figures and sentences, as summary.json holds them."""
        return as_json(self.report().files(self, lang)["summary.json"], lang)

    def migration_table(self, lang: Language = "en") -> pl.DataFrame:
        """Return the migration matrix, with a row of joiners and a column of leavers.

        Without an earlier run, everyone is a joiner.
        """
        numbers, names, leavers = list[int](), list[Phrase](), list[int]()
        counts = np.array([[segment.size for segment in self.segments]])
        if moves := self.migration:
            numbers, names, leavers = [*moves.from_numbers], [*moves.from_names], [*moves.leavers]
            counts = np.vstack([moves.counts, moves.joiners])
        return pl.DataFrame(
            {
                "from_segment": pl.Series([*numbers, None], dtype=pl.Int32),
                "from_name": [name.render(lang) for name in (*names, phrase("joiners"))],
                **{f"to_{each.number}": counts[:, i] for i, each in enumerate(self.segments)},
                "left": np.array([*leavers, 0]),
            }
        )


def around_features(
    first: dict[str, Any], features: dict[str, Floats], last: dict[str, Any]
) -> pl.DataFrame:
    """Make a frame with features between our own columns. One may be called "margin" too."""
    taken = {"id", "status", *first, *last}
    renamed = {f"{name} (feature)" if name in taken else name: x for name, x in features.items()}
    return pl.DataFrame(first | renamed | last, nan_to_null=True)
