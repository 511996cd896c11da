"""What changed since an earlier run: who moved, and whether a model still fits."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim, in_a_row, phrases_of, with_semicolons
from loadflock.segments.features import FeatureTable
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Drift, Migration, Segmentation
from loadflock.segments.scaling import feature_of_column
from loadflock.segments.scoring import Baseline, Scores
from loadflock.segments.settings import MAX_SEGMENTS
from loadflock.tables.table import Table

phrase = phrases_of("segments")
# An earlier result, its assignments.csv or folder, or a frame with `id` and `segment`.
AssignmentsSource = Segmentation | str | PathLike[str] | Any


@dataclass(frozen=True)
class Earlier:
    """The segments that customers had before."""

    segments: pl.DataFrame  # id, segment; only those that had one
    names: dict[int, Phrase]


def open_assignments(source: AssignmentsSource) -> Table:
    """Open an assignments.csv, given as itself, as its folder or as a frame."""
    from loadflock.tables import read_table

    if isinstance(source, str | PathLike) and Path(source).is_dir():
        source = Path(source, "assignments.csv")
    return read_table(source)


def load_assignments(
    source: AssignmentsSource | None, keys: Callable[[pl.Series], pl.Series] = lambda ids: ids
) -> Earlier | None:
    """Read an earlier run's segments. `keys` turns its ids into those of today's roster."""
    if source is None or isinstance(source, Earlier):
        return source
    if isinstance(source, Segmentation):
        names: dict[int, Phrase] = {segment.number: segment.name for segment in source.segments}
        rows = source.assignments
        return Earlier(rows.select(id=keys(rows["id"]), segment="segment").drop_nulls(), names)
    table = source if isinstance(source, Table) else open_assignments(source)
    ids, segments = keys(table.ids(table.column("id"))), table.numbers(table.column("segment"))
    frame = pl.DataFrame({"id": ids, "segment": segments})
    named = table.text("segment_name") if "segment_name" in table.columns else None
    frame = frame.with_columns(name=named).drop_nulls(["id", "segment"])
    numbers = frame["segment"].unique()
    if len(numbers) > MAX_SEGMENTS or not (numbers.is_between(1, 1e6) & (numbers % 1 == 0)).all():
        raise InputError(phrase("not_assignments", name=table.name, most=MAX_SEGMENTS))
    frame = frame.cast({"segment": pl.Int32}).unique(["id", "segment"], maintain_order=True)
    if len(repeated := frame.filter(pl.col("id").is_duplicated())):
        raise InputError(phrase("two_segments", name=table.name, id=repeated["id"][0]))
    first_names = frame.drop_nulls().unique("segment", keep="first")
    names = {number: Verbatim(name) for _, number, name in first_names.rows()}
    return Earlier(frame.drop("name"), names)


def as_scored_by(model: SegmentModel, table: FeatureTable, labels: Indices) -> Earlier:
    """Return the segments that `labels` give a table's customers under `model`."""
    segments = pl.DataFrame({"id": table.ids, "segment": np.array(model.numbers, np.int32)[labels]})
    return Earlier(segments, {segment.number: segment.name.text for segment in model.segments})


def migrate(
    earlier: Earlier,
    table: FeatureTable,
    model: SegmentModel,
    labels: Indices,
    noise_floor: float | None,
    alone: Indices | None = None,
) -> Migration:
    """Count who moved from each earlier segment to each of today's.

    Where `labels` are settled, `alone` has those that this period would give by itself.
    """
    now = pl.DataFrame({"id": table.ids, "label": labels})
    period_share = None if alone is None else migrate(earlier, table, model, alone, 0).moved_share
    both = earlier.segments.join(now, on="id", how="full", coalesce=True)
    before = np.array(sorted({*earlier.segments["segment"].unique(), *earlier.names}), np.int64)
    k = len(model.segments)
    absent = np.iinfo(np.int32).max
    counts = cross_counts(
        np.searchsorted(before, both["segment"].fill_null(absent).to_numpy()),
        both["label"].fill_null(k).to_numpy(),
        (len(before) + 1, k + 1),
    )
    matrix, joiners, leavers = counts[:-1, :-1], counts[-1, :-1], counts[:-1, -1]
    moved = int(matrix[before[:, None] != model.numbers].sum())
    return Migration(
        from_numbers=tuple(before.tolist()),
        from_names=tuple(_name(int(number), earlier, model) for number in before),
        counts=matrix,
        joiners=joiners,
        leavers=leavers,
        moved_share=moved / matrix.sum() if matrix.any() else float("nan"),
        noise_floor=noise_floor,
        period_share=period_share,
        sentence=Verbatim.of(_sentence(moved, counts, noise_floor, period_share, table.noun)),
    )


def _name(number: int, earlier: Earlier, model: SegmentModel) -> Phrase:
    """Name an earlier segment. A file has the name in one language, and the model in both."""
    for segment in model.segments:
        if segment.number == number:
            return segment.name.text
    return earlier.names.get(number) or phrase("unnamed", number=number)


def _sentence(
    moved: int, counts: Indices, floor: float | None, period_share: float | None, noun: Phrase
) -> Phrase:
    common = int(counts[:-1, :-1].sum())
    if not common:
        return phrase("nobody_in_both", noun=noun)
    share = moved / common
    parts = [phrase("moved", moved=moved, common=common, share=share, noun=noun)]
    if period_share is not None:
        parts.append(phrase("settled", share=period_share))
    elif floor is not None:
        chance = floor + 0.02 + 2 * np.sqrt(floor * (1 - floor) / common)
        parts.append(phrase("above_noise" if share > chance else "within_noise", floor=floor))
    joined, left = int(counts[-1].sum()), int(counts[:, -1].sum())
    if joined or left:
        parts.append(phrase("came_and_went", joined=joined, left=left))
    return in_a_row(parts)


# Each limit is widened by what sampling alone could do.
MAX_DISTANCE_RATIO = 1.3
MAX_EXTRA_FAR_SHARE = 0.04
MAX_SHIFT_SD = 0.25
MAX_SHARE_CHANGE = 0.1
MIN_CUSTOMERS = 10


@dataclass(frozen=True)
class Expectation:
    """What to judge drift against."""

    baseline: Baseline
    doubt: Phrase | None = None  # is said after any call to refit
    may_be_weather: bool = False  # signs of drift would be too brief to call for a refit


def measure_drift(
    table: FeatureTable, model: SegmentModel, scores: Scores, expectation: Expectation
) -> Drift:
    """Compare scored customers with what the model expects of them."""
    now, n, expected = scores.baseline(), len(scores.labels), expectation.baseline
    chance = 1 / np.sqrt(min(n, model.n_fitted))
    ratio = (now.distance + 1e-6) / (expected.distance + 1e-6)
    shifts = _shifts(model, now, expected)
    changes = np.subtract(now.shares, expected.shares)
    feature, segment = int(np.abs(shifts).argmax()), int(np.abs(changes).argmax())
    signs = []
    if ratio > MAX_DISTANCE_RATIO + chance:
        signs.append(phrase("drift_distance", ratio=min(ratio, 99)))
    if now.far_share - expected.far_share > MAX_EXTRA_FAR_SHARE + chance / 3:
        signs.append(phrase("drift_far", now=now.far_share, before=expected.far_share))
    if abs(shifts[feature]) > MAX_SHIFT_SD + 2 * chance:
        label = next(f.label for f in table.features if f.name == model.scales[feature].name)
        key = "drift_up" if shifts[feature] > 0 else "drift_down"
        signs.append(phrase(key, feature=label, shift=abs(shifts[feature])))
    if abs(changes[segment]) > MAX_SHARE_CHANGE + chance:
        name, before = model.segments[segment].name.text, expected.shares[segment]
        signs.append(phrase("drift_share", name=name, now=now.shares[segment], before=before))
    sentences = [phrase("no_drift")]
    if n < MIN_CUSTOMERS:
        sentences = [phrase("drift_unknown", noun=table.noun)]
    elif signs and expectation.may_be_weather:
        sentences = [phrase("drift_brief", signs=with_semicolons(signs))]
    elif signs:
        sentences = [phrase("drifted", signs=with_semicolons(signs))]
        sentences += filter(None, [expectation.doubt])
    has_signs = bool(signs) and n >= MIN_CUSTOMERS
    return Drift(
        refit=has_signs and not expectation.may_be_weather,
        has_signs=has_signs,
        sentence=Verbatim.of(in_a_row(sentences)),
        distance_ratio=ratio,
        expected_shares=np.array(expected.shares),
        shifts=dict(zip(model.feature_names, shifts.tolist(), strict=True)),
    )


def _shifts(model: SegmentModel, now: Baseline, expected: Baseline) -> Floats:
    """Return each feature's move in standard deviations. That of a clock has no sign."""
    owner, moves = feature_of_column(model.scales), np.subtract(now.means, expected.means)
    clock = np.array([scale.kind == "clock" for scale in model.scales])
    shifts = np.where(clock, np.sqrt(np.bincount(owner, moves**2)), np.bincount(owner, moves))
    spreads = np.sqrt(np.bincount(owner, np.square(expected.spreads)))
    return shifts / np.where(spreads > 1e-9, spreads, np.inf)
