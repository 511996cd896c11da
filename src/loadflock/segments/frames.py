"""The result's tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from loadflock.arrays import Indices
from loadflock.segments.features import OK, FeatureTable
from loadflock.segments.model import SegmentModel
from loadflock.segments.profiles import means_in_real_units
from loadflock.segments.results import FeatureProfile, Segment
from loadflock.segments.scoring import Scores


def assignments(table: FeatureTable, model: SegmentModel, scores: Scores) -> pl.DataFrame:
    numbers = np.array(model.numbers, np.int32)
    names = pl.Series([segment.name.en for segment in model.segments])
    first = {
        "segment": pl.Series(numbers[scores.labels]),
        "segment_name": names.gather(scores.labels),
    }
    for number, column in zip(numbers, scores.memberships.T, strict=True):
        first[f"membership_{number}"] = pl.Series(column)
    last = {
        "second_segment": pl.Series(numbers[scores.second]),
        "margin": pl.Series(scores.margin),
        "distance": pl.Series(scores.distance),
        "far": pl.Series(scores.far),
    }
    features = {
        _free(feature.name, ["id", "status", *first, *last]): pl.Series(column, nan_to_null=True)
        for feature, column in zip(table.features, table.values.T, strict=True)
    }
    scored, roster = pl.DataFrame(first | features | last), table.roster.select("id", "status")
    if len(scored) < len(roster):
        ok = pl.col("status") == OK
        row = roster.select(pl.when(ok).then(ok.cum_sum().cast(pl.Int64) - 1)).to_series()
        scored = scored.select(pl.all().gather(row))
    return roster.hstack(scored)


def _free(name: str, taken: list[str]) -> str:
    """A user's column may be called "margin" too."""
    return f"{name} (feature)" if name in taken else name


def segment_table(
    table: FeatureTable,
    segments: Sequence[Segment],
    profiles: Sequence[FeatureProfile],
    labels: Indices,
) -> pl.DataFrame:
    first = {
        "segment": pl.Series([segment.number for segment in segments], dtype=pl.Int32),
        "segment_name": pl.Series([str(segment.name) for segment in segments]),
        "size": pl.Series([segment.size for segment in segments]),
        "share": pl.Series([segment.share for segment in segments]),
    }
    last = {
        "description": pl.Series([str(segment.description) for segment in segments]),
        "advice": pl.Series([str(segment.advice) for segment in segments]),
    }
    figures = {profile.feature.name: profile.centres for profile in profiles}
    for profile in profiles:
        figures[f"{profile.feature.name}_p25"] = profile.quantiles[:, 1]
        figures[f"{profile.feature.name}_p75"] = profile.quantiles[:, 3]
    for feature, values in zip(table.features, table.values.T, strict=True):
        if feature.kind == "curve":
            figures[feature.name], _ = means_in_real_units(feature, values, labels, len(segments))
    middle = {_free(n, [*first, *last]): pl.Series(x, nan_to_null=True) for n, x in figures.items()}
    return pl.DataFrame(first | middle | last)


def status_counts(table: FeatureTable) -> dict[str, int]:
    counts = table.roster["status"].cast(pl.String).value_counts().rows()
    return dict(sorted(counts, key=lambda each: (each[0] != OK, -each[1], each[0])))
