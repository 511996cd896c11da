"""The rule that keeps a report from pointing to a person: no small group appears in it."""

from dataclasses import fields, is_dataclass, replace
from typing import Annotated, Any

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Phrase, Verbatim

MIN_GROUP_SIZE = 5
_MAX_LABEL_LENGTH = 60
# Marks a result's field whose first axis is the segments, and which tells how their members live.
BySegment = Annotated[Floats, "withheld for a small segment"]


def is_reportable(size: Any) -> Any:
    """Tell whether an area, a segment or an attribute's value has enough members to be shown.

    `size` may be a number, an array or a Polars expression.
    """
    return size >= MIN_GROUP_SIZE


def is_small(size: Any) -> Any:
    """Tell whether a group has members, but too few to be shown."""
    return (size > 0) & (size < MIN_GROUP_SIZE)


def concealed(sizes: Indices) -> Mask:
    """Pick the small parts of a whole, and the next smallest if subtraction would reveal them."""
    hidden, rest = is_small(sizes), np.where(is_reportable(sizes), sizes, np.inf)
    if is_small(sizes[hidden].sum()):
        hidden[rest.argmin()] = True
    return hidden


def blanked(values: Floats, homes: Any) -> Floats:
    """Put NaN where figures rest on few `homes`, whose axes are the first ones of `values`."""
    return np.where(is_small(homes).T, np.nan, values.T).T


def fold_rare(counts: Indices, names: list[str], most: int) -> tuple[Any, list[Phrase]]:
    """Keep the `most` commonest reportable columns of counts, and add up the rest as "Other"."""
    totals = counts.sum(axis=0)
    commonest = np.sort(np.argsort(-totals, kind="stable")[:most])
    shown = commonest[is_reportable(totals[commonest])]
    titles: list[Phrase] = [Verbatim(names[index][:_MAX_LABEL_LENGTH]) for index in shown]
    others = np.delete(counts, shown, axis=1).sum(axis=1)
    return np.c_[counts[:, shown], others], [*titles, Phrase("segments.other")]


def withheld(record: Any, small: Mask) -> Any:
    """Copy a record, and those within it, with NaN for `small` segments in `BySegment` fields."""
    if isinstance(record, tuple):
        return tuple(withheld(each, small) for each in record)
    if not is_dataclass(record) or isinstance(record, Phrase | type):
        return record
    parts = {field.name: withheld(getattr(record, field.name), small) for field in fields(record)}
    for field in fields(record):
        if field.type in (BySegment, BySegment | None) and parts[field.name] is not None:
            parts[field.name] = np.where(small, np.nan, parts[field.name].T).T
    return replace(record, **parts)
