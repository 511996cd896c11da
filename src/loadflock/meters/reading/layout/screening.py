"""Which rows of a table hold readings, why the others do not, and what their flags say."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.errors import InputError
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.detect import Layout
from loadflock.meters.reading.layout.keys import RowKeys
from loadflock.meters.reading.layout.time_columns import Times
from loadflock.meters.reading.layout.vocabulary import meaning_of, words
from loadflock.meters.reading.records import FIRST_YEAR, LAST_YEAR, Mark
from loadflock.tables.parsing.cells import Codes, factorize, tidy
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import TOTAL_WORDS, plain

_TOTAL_ROW = "^(?:" + "|".join(TOTAL_WORDS.names) + r")(?:\P{Latin}|$)"
_MOST_FLAGS = 1000


def usable_rows(
    table: Table, times: Times, keys: RowKeys, layout: Layout, notes: Notes
) -> tuple[Table, Times, RowKeys]:
    is_total = keys.frame["id"].str.to_lowercase().str.strip_chars(":： ").is_in(TOTAL_WORDS.names)
    is_whole = keys.frame["id"].is_not_null() & keys.frame["multiplier"].is_not_null()
    is_key = (is_whole & ~is_total).to_numpy()
    usable = times.local >= 0 if is_key.all() else (times.local >= 0) & is_key[keys.codes]
    usable[list(table.overlong)] = False
    if usable.all():
        return table, times, keys
    _refuse_second_table(table.filter(pl.Series(times.local < 0)), layout, keys.frame["id"][0])
    others = table.filter(pl.Series(~usable))
    _report(others, times.take(~usable), keys.frame[keys.codes[~usable]], layout, notes)
    keys = replace(keys, codes=keys.codes[usable])
    return table.filter(pl.Series(usable)), times.take(usable), keys


def _refuse_second_table(undated: Table, layout: Layout, meter_id: str | None) -> None:
    """Below another header, or another meter's name, the cells no longer mean the same."""
    when, value = layout.times.columns[:1], layout.values[0].columns[0]
    if not when or not len(undated):
        return
    rows = pl.DataFrame(
        [undated.text(name).alias(str(n)) for n, name in enumerate(undated.columns[:2])]
    )
    rows = rows.with_columns(when=undated.text(when[0]), value=undated.text(value)).fill_null("")
    for row in rows.unique(maintain_order=True).head(_MOST_FLAGS).iter_rows(named=True):
        is_header = words("time").occur_in(row["when"]) and not re.search(r"\d", row["when"])
        is_other = meaning_of(row["value"]).is_electric and plain(row["value"]) != plain(value)
        label, _, name = f"{row['0']}:{row.get('1', '')}".replace("：", ":").partition(":")
        names_meter = not layout.id and (words("id").name(label) or words("device").name(label))
        if (is_header and is_other) or (names_meter and (meter_id or "") not in name):
            at = rows.rows(named=True).index(row)
            raise InputError(
                f"{undated.where(at)} starts another table, with its own header or meter. "
                "Save each table as a file of its own, and pass them all."
            )


def _report(rows: Table, times: Times, keys: pl.DataFrame, layout: Layout, notes: Notes) -> None:
    """Say why each of these rows was left out, unless it holds no reading anyway."""
    columns = tuple(name for values in layout.values for name in values.columns)
    has_digits = rows.stacked(columns).cast(pl.String).str.contains(r"^[^\p{L}]*\d")
    is_header = (rows.text(columns[-1]) == columns[-1]).fill_null(False).to_numpy()
    left = has_digits.fill_null(False).to_numpy().reshape(len(columns), -1).any(axis=0)
    left &= ~is_header | (times.local >= 0)
    leading = [rows.text(name).str.to_lowercase().fill_null("") for name in rows.columns[:3]]
    is_total = np.any([cells.str.contains(_TOTAL_ROW) for cells in leading], axis=0)
    is_ragged = np.isin(np.arange(len(rows)), rows.overlong)
    no_time = f"is not a time from {FIRST_YEAR} to {LAST_YEAR}"
    for code, applies, at, what in [
        ("total_rows", is_total, None, "a row of totals"),
        ("ragged_rows", is_ragged, None, "more cells than the header has names"),
        ("bad_times", times.local < 0, layout.times.columns, no_time),
        ("no_id", keys["id"].is_null().to_numpy(), None, "no id"),
        ("bad_numbers", left, layout.multipliers, "is not a multiplier"),
    ]:
        found = np.flatnonzero(left & applies)
        notes.add(code, len(found), _examples(rows, found, at, what))
        left = left & ~applies


def _examples(
    rows: Table, found: Codes, columns: tuple[str, ...] | None, what: str
) -> Iterator[object]:
    for row in found.tolist():
        if columns:
            cells = " ".join(str(rows.frame[row, name] or "") for name in columns)
            yield rows.place(row, columns[0], f"{quoted(cells)} {what}.")
        else:
            yield rows.place(row, remark=f"{what}.")


def quality_marks(table: Table, layout: Layout) -> NDArray[np.uint8] | np.uint8:
    marks: NDArray[np.uint8] | np.uint8 = np.uint8(0)
    for column in layout.quality:
        codes, distinct = factorize(table.frame[column])
        if len(distinct) <= _MOST_FLAGS:
            said = [_mark(cell, column) if cell else 0 for cell in tidy(distinct)]
            marks = marks | np.array(said, np.uint8)[codes]
    return marks


def _mark(cell: str, column: str) -> int:
    # In a column called `estimated`, a yes is enough.
    agrees = words("estimated").occur_in(column) and words("yes").name(cell)
    if agrees or words("estimated").occur_in(cell) or words("estimated_code").name(cell):
        return Mark.ESTIMATED.value
    return Mark.VOID.value * words("no_reading").occur_in(cell)
