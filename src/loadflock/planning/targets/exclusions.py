"""The homes that must not be approached. No line of their list is taken for a header unseen."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.formats.parquet import is_frame
from loadflock.tables.parsing.cells import id_numbers, loose_ids, tidy
from loadflock.tables.reader import as_texts, one_file, read_table
from loadflock.tables.table import ROUNDED_ID, quoted
from loadflock.tables.vocabulary import ID_WORDS
from loadflock.tables.writing.output import unguarded

_SEPARATOR = "[,;\t|，；、]"
_OUTSIDE_QUOTES = '(?=(?:[^"]*"[^"]*")*[^"]*$)'
# Where a remark begins after an id.
_REMARK = r"[\s#(（,;，；:：].*"
# What may part the digits of an id into groups.
_GAPS = r"[\s,'-]"
# Such an id is not mistaken for a row number, an age or a sum of money, in whatever column.
_UNMISTAKABLE = r"^.{7,}$|\p{L}.*\d|\d.*\p{L}"

_CELLS = {"sheet": pl.String, "line": pl.Int64, "column": pl.Int64, "cell": pl.String}


@dataclass(frozen=True)
class Exclusion:
    """What became of a list. Each of its entries is matched, unmatched, or a heading or note.

    Attributes
    ----------
    excluded : polars.Series
        For each meter, whether it is listed.
    matched : int
        Entries that name a meter.
    unmatched : tuple of str
        The place and text of each entry that names none.
    notes : int
        Headings and remarks, which hold no digit where every meter's id does.
    """

    excluded: pl.Series
    matched: int
    unmatched: tuple[str, ...]
    notes: int


@dataclass(frozen=True)
class ExclusionList:
    """Every cell of a list. Which column holds the ids is settled only against the meters."""

    cells: pl.DataFrame
    is_file: bool = False  # a file that names nobody is a mistake, but an empty list need not be

    def account(self, ids: pl.Series) -> Exclusion:
        """Match the list against the meters' ids. Raises if it was to name some, and names none."""
        cells = self.cells.with_row_index("at")
        hits = _hits(cells, ids)
        cells = _with_id_columns(
            cells.with_columns(is_hit=pl.col("at").is_in(hits["at"].implode()))
        )
        is_taken = pl.col("is_id") | pl.col("cell").str.contains(_UNMISTAKABLE)
        cells = cells.with_columns(is_hit=pl.col("is_hit") & is_taken)
        excluded = ids.is_in(hits.join(cells.filter("is_hit"), on="at")["id"].implode())
        entries = cells.group_by("sheet", "line", "entry", maintain_order=True).agg(
            pl.col("is_hit").any(), text=pl.col("cell").str.join(", ")
        )
        others = entries.filter(~pl.col("is_hit")).select("sheet", "line", "text").rows()
        # With no digit, a line is a heading or a remark, unless the meters go by names too.
        are_named = not ids.str.contains(r"\d").all()
        unmatched = [row for row in others if not _is_note(row[2], are_named)]
        if (unmatched or self.is_file) and not excluded.any():
            raise InputError(Phrase("reading.wrong_exclusions", meter=quoted(ids[0])))
        for sheet, line, text in unmatched:
            if rounded := [cell for cell in text.split(", ") if re.search(ROUNDED_ID, cell)]:
                said = Phrase("files.rounded_id", cell=quoted(rounded[0]))
                raise InputError(Phrase("files.with_remark", place=f"{sheet}:{line}", remark=said))
        places = tuple(f"{sheet}:{line}: {quoted(text)}" for sheet, line, text in unmatched)
        return Exclusion(excluded, len(entries) - len(others), places, len(others) - len(places))


Exclusions = ExclusionList | str | Path | Iterable[Any] | None


def read_exclusions(source: Exclusions, encoding: str | None = None) -> ExclusionList:
    """Read ids from a list, a data frame, a text file or every visible sheet of a workbook."""
    if isinstance(source, ExclusionList):
        return source
    rows = [
        (sheet, line, column, cell)
        for sheet, line, cells in _rows(source, encoding)
        for column, cell in enumerate(cells)
    ]
    cells = pl.DataFrame(rows, _CELLS, orient="row")
    cells = cells.with_columns(unguarded(pl.col("cell").str.strip_chars()).alias("cell"))
    cells = cells.with_columns(tidy(cells["cell"])).drop_nulls("cell")
    return ExclusionList(cells, isinstance(source, str | Path))


def _rows(source: Any, encoding: str | None) -> Iterator[tuple[str, int, Iterable[str | None]]]:
    if isinstance(source, str | Path):
        with one_file(source) as (file, folder):
            texts = (
                [] if file.kind == "parquet" else as_texts(file, folder, encoding, None).values()
            )
            for text in texts:
                for number, line in enumerate(text.decode(text.path.read_bytes()).split("\n"), 1):
                    has_quotes = '"' in line and len(line) < 10_000
                    yield (
                        text.name,
                        number,
                        re.split(_SEPARATOR + _OUTSIDE_QUOTES * has_quotes, line),
                    )
        if texts:
            return
    if isinstance(source, str | Path) or is_frame(source):
        table = read_table(source)
        rows = zip(*map(table.text, table.columns), strict=True)
        yield from ((table.name, n, row) for n, row in enumerate([table.columns, *rows]))
    elif source is not None:
        yield from (("exclude", n, [str(item)]) for n, item in enumerate(source, 1))


def _hits(cells: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """The meters that each cell names, as `at` and `id`.

    Lists are typed by hand or pass through spreadsheets. So a cell that is no id exactly may be
    one in another letter case or without its zeros, have a remark after it or names before it, or
    be a meter's number under a new prefix.
    """
    meters = pl.DataFrame({"id": ids, "loose": loose_ids(ids), "number": id_numbers(ids)})
    left = cells.select("at", "cell")
    found = [left.join(meters, left_on="cell", right_on="id").select("at", id="cell")]
    left = left.join(found[0], on="at", how="anti")
    words = left.with_columns(pl.col("cell").str.extract_all(r"[\w-]{5,}")).explode("cell")
    cuts = (left.with_columns(pl.col("cell").str.replace_all(cut, "")) for cut in (_REMARK, _GAPS))
    for tried in (left, *cuts, words):
        keyed = tried.with_columns(loose=loose_ids(tried["cell"]))
        found.append(keyed.join(meters, on="loose").select("at", "id"))
    alike = left.with_columns(number=id_numbers(left["cell"])).join(meters, on="number")
    cell, meter = pl.col("cell"), pl.col("id")
    holds = cell.str.contains(meter, literal=True) | meter.str.contains(cell, literal=True)
    return pl.concat([*found, alike.filter(holds).select("at", "id")])


def _with_id_columns(cells: pl.DataFrame) -> pl.DataFrame:
    """Add `is_id` for each sheet's column of ids, and `entry` where a line holds several."""
    first_lines = cells.filter(pl.col("line").rank("dense").over("sheet") <= 10)
    headings = [cell for cell in first_lines["cell"].unique() if ID_WORDS.occur_in(cell)]
    column, is_hit = ("sheet", "column"), pl.col("is_hit")
    is_headed = (pl.col("cell").is_in(headings) & ~is_hit).any().over(column)
    lines = pl.col("line").n_unique().over("sheet")
    wide_lines = pl.col("line").filter(pl.col("column") > 0).n_unique().over("sheet")
    cells = cells.with_columns(
        score=is_hit.sum().over(column) + (is_headed & is_hit.any().over(column)) * len(cells),
        is_plain=(lines == 1) | (2 * wide_lines <= lines),
        is_alone=pl.len().over("sheet", "line") == 1,
    )
    is_best = pl.col("score") >= pl.col("score").max().over("sheet").clip(0, len(cells))
    return cells.with_columns(
        is_id=is_best | pl.col("is_plain") | pl.col("is_alone"),
        entry=pl.col("column") * pl.col("is_plain"),
    )


def _is_note(text: str, meters_go_by_names: bool) -> bool:
    is_heading = any(map(ID_WORDS.name, text.split(", ")))
    return is_heading or not (meters_go_by_names or re.search(r"\d", text))
