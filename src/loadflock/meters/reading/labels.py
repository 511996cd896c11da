"""What the rows of readings say of their homes, such as the transformer area or the tariff."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from loadflock.meters.reading.layout.vocabulary import words
from loadflock.tables.parsing.cells import Codes, is_missing, tidy
from loadflock.tables.table import Table

DATE = "\0date"  # of the last row that gave a home's labels
_NO_LABELS = ("name", "meter_heading", "calendar", "hour", "label")
_MOST_VALUES_A_HOME = 1.5


def is_area(column: str) -> bool:
    """Whether a heading may name the transformer area."""
    return words("area").occur_in(column) and not words("not_area").occur_in(column)


def label_columns(sample: Table, id_column: str, free: Sequence[str]) -> tuple[str, ...]:
    """Those columns that describe homes. Names, addresses and the like are not taken."""
    homes, found = sample.frame[id_column], []
    for name in (name for name in free if not sample.frame[name].dtype.is_nested()):
        is_personal = words("personal").occur_in(name) and not is_area(name)
        if is_personal or any(words(t).name(name.rstrip("_0123456789")) for t in _NO_LABELS):
            continue
        is_named = is_area(name) or words("home_label").occur_in(name)
        is_unnamed = name.startswith("column_") or not sample.frame[name].count()
        if not is_named and (
            is_unnamed or sample.is_numeric(name) or words("quality").occur_in(name)
        ):
            continue
        pairs = pl.DataFrame([homes, sample.frame[name]]).drop_nulls()
        if pairs.n_unique() <= _MOST_VALUES_A_HOME * pairs[id_column].n_unique():
            found.append(name)
    return tuple(found)


def labels_in(
    table: Table, columns: Sequence[str], ids: pl.Series, codes: Codes, days: np.ndarray
) -> pl.DataFrame:
    """For each of `ids`, the last day of its rows, and each column's latest cell that is filled."""
    recency = days.astype(np.int64) << 32 | np.arange(len(table))

    def latest_of(rows: slice | np.ndarray) -> pl.Series:
        found = np.full(len(ids), -1)
        np.maximum.at(found, codes[rows], recency[rows])
        return pl.Series(found).replace(-1, None)

    last, cells = latest_of(slice(None)), []
    for column in (table.frame[name] for name in columns):
        at = latest_of(column.is_not_null().to_numpy()) if column.has_nulls() else last
        text = tidy(column.gather(at % 2**32))
        cells.append(text.set(is_missing(text), None))
    cells = [own.alias("id (readings)") if own.name == "id" else own for own in cells]
    date = (last // 2**32).cast(pl.Int32).cast(pl.Date).alias(DATE)
    return pl.DataFrame([ids.alias("id"), date, *cells]).drop_nulls(["id", DATE])


def latest(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A row for each id, with the latest value of each label. In a tie, the last given holds."""
    rows = pl.concat(frames, how="diagonal").sort(DATE, maintain_order=True)
    return rows.group_by("id").agg(pl.all().last(ignore_nulls=True)).sort("id")
