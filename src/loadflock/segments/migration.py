"""Who moved between two runs."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices, cross_counts
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim, in_a_row
from loadflock.segments.features import FeatureTable
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Migration, Segmentation
from loadflock.segments.settings import MAX_SEGMENTS

# An earlier result, its assignments.csv or folder, or a frame with `id` and `segment`.
AssignmentsSource = Segmentation | str | PathLike[str] | Any


@dataclass(frozen=True)
class Earlier:
    """The segments that customers had before."""

    segments: pl.DataFrame  # id, segment; only those that had one
    names: dict[int, Phrase]


def load_assignments(source: AssignmentsSource) -> Earlier:
    if isinstance(source, Earlier):
        return source
    if isinstance(source, Segmentation):
        names = {segment.number: segment.name for segment in source.segments}
        return Earlier(source.assignments.select("id", "segment").drop_nulls(), names)
    from loadflock.tables import read_table

    is_folder = isinstance(source, str | PathLike) and Path(source).is_dir()
    table = read_table(Path(source, "assignments.csv") if is_folder else source)
    frame = pl.DataFrame(
        {"id": table.ids(table.column("id")), "segment": table.numbers(table.column("segment"))}
    )
    named = table.text("segment_name") if "segment_name" in table.columns else None
    frame = frame.with_columns(name=named).drop_nulls(["id", "segment"])
    numbers = frame["segment"].unique()
    if len(numbers) > MAX_SEGMENTS or not (numbers.is_between(1, 1e6) & (numbers % 1 == 0)).all():
        raise InputError(
            f'{table.name}: "segment" must hold whole numbers from 1, of at most {MAX_SEGMENTS} '
            "kinds. Give the assignments.csv of an earlier run."
        )
    frame = frame.cast({"segment": pl.Int32}).unique(["id", "segment"], maintain_order=True)
    if len(repeated := frame.filter(pl.col("id").is_duplicated())):
        raise InputError(
            f'{table.name} puts id "{repeated["id"][0]}" in two segments. Give one run\'s file.'
        )
    first_names = frame.drop_nulls().unique("segment", keep="first")
    names = {number: Verbatim(name) for _, number, name in first_names.rows()}
    return Earlier(frame.drop("name"), names)


def as_scored_by(model: SegmentModel, table: FeatureTable, labels: Indices) -> Earlier:
    segments = pl.DataFrame({"id": table.ids, "segment": np.array(model.numbers, np.int32)[labels]})
    return Earlier(segments, {segment.number: segment.name.phrase for segment in model.segments})


def migrate(
    earlier: Earlier,
    table: FeatureTable,
    model: SegmentModel,
    labels: Indices,
    noise_floor: float | None,
) -> Migration:
    now = pl.DataFrame({"id": table.ids, "label": labels})
    both = earlier.segments.join(now, on="id", how="full", coalesce=True)
    before = np.array(sorted({*earlier.segments["segment"].unique(), *earlier.names}), np.int64)
    k, absent = len(model.segments), np.iinfo(np.int32).max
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
        sentence=_sentence(moved, counts, noise_floor, table.noun),
    )


def _name(number: int, earlier: Earlier, model: SegmentModel) -> Phrase:
    """A file has each name in one language, and the model in both."""
    for segment in model.segments:
        if segment.number == number:
            return segment.name.phrase
    return earlier.names.get(number) or Phrase("segments.unnamed", number=number)


def _sentence(moved: int, counts: Indices, floor: float | None, noun: Phrase) -> Phrase:
    common = int(counts[:-1, :-1].sum())
    if not common:
        return Phrase("segments.nobody_in_both", noun=noun)
    share = moved / common
    parts = [Phrase("segments.moved", moved=moved, common=common, share=share, noun=noun)]
    if floor is not None:
        chance = floor + 0.02 + 2 * np.sqrt(floor * (1 - floor) / common)
        key = "segments.above_noise" if share > chance else "segments.within_noise"
        parts.append(Phrase(key, floor=floor))
    joined, left = int(counts[-1].sum()), int(counts[:, -1].sum())
    if joined or left:
        parts.append(Phrase("segments.came_and_went", joined=joined, left=left))
    return in_a_row(parts)
