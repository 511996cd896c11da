"""Parquet files, and Polars or pandas frames."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.causes import cause_of
from loadflock.tables.header import MAX_COLUMNS
from loadflock.tables.table import Origin, Sheet, Table

_BYTES_PER_CELL = 10
_SAMPLE_CELLS = 50_000

Slice = Callable[[int, int], pl.DataFrame]

_say = phrases_of("files")


@dataclass(frozen=True)
class _Piece:
    read: Callable[[], Table]
    size: int


def open_parquet(path: Path, origin: Origin, piece_bytes: int) -> Sheet:
    with _parquet_errors(origin.name):
        scan = _scan(path)
        columns, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    rows = partial(_parquet_rows, path, origin.name)
    return replace(_sheet(rows, columns, height, origin, piece_bytes), format="Parquet")


def open_frame(source: Any, piece_bytes: int, name: str = "DataFrame") -> Sheet:
    frame, origin = _as_polars(source), Origin(name, 0, "position")
    sheet = _sheet(frame.slice, frame.columns, frame.height, origin, piece_bytes)
    # A piece must not carry the whole frame to another machine.
    sliced = [_Piece(partial(replace, piece.read()), piece.size) for piece in sheet.pieces]
    return replace(sheet, pieces=sliced, format="data frame")


def is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "reset_index")


def _as_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    index = source.index
    if any(index.names) or index.dtype.kind != "i":
        source = source.reset_index(allow_duplicates=True)
    source = source.to_frame() if source.ndim == 1 else source
    names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in source]
    if len(set(names)) < len(names):
        raise InputError(_say("twin_columns"))
    return pl.DataFrame([_series(name, source.iloc[:, n]) for n, name in enumerate(names)])


def _series(name: str, column: Any) -> pl.Series:
    """One pandas column, with or without PyArrow."""
    with suppress(ImportError, TypeError, ValueError, OverflowError):  # no PyArrow, or mixed types
        if not isinstance((cells := pl.Series(name, pl.from_pandas(column))).dtype, pl.Extension):
            return cells
    codes, distinct = column.factorize()
    return pl.Series(name, [*map(str, distinct), None], pl.String).gather(codes)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(_say("damaged", name=name, cause=cause_of(error))) from None


def _scan(path: Path) -> pl.LazyFrame:
    """A folder named like `date=2024-07-01` holds a column of the files in it."""
    partitioned = re.fullmatch(r"\w+=.+", path.parent.name) is not None
    return pl.scan_parquet(path, glob=False, hive_partitioning=partitioned)


def _parquet_rows(path: Path, name: str, start: int, count: int) -> pl.DataFrame:
    with _parquet_errors(name):
        return _scan(path).slice(start, count).collect()


def _sheet(rows: Slice, columns: list[str], height: int, origin: Origin, piece_bytes: int) -> Sheet:
    if len(columns) > MAX_COLUMNS:
        raise InputError(_say("too_wide", name=origin.name, limit=MAX_COLUMNS))
    row_bytes = _BYTES_PER_CELL * max(len(columns), 1)
    step = max(1, piece_bytes // row_bytes)
    pieces = [
        _Piece(partial(_read, rows, origin, [start], step), min(step, height - start) * row_bytes)
        for start in range(0, max(height, 1), step)
    ]
    count = max(4, _SAMPLE_CELLS // max(len(columns), 1) // 3)
    probes = np.linspace(0, height - count, 3).astype(int).tolist() if height > 3 * count else None
    sample = partial(_read, rows, origin, probes or [0], count if probes else height)
    return Sheet(origin.name, tuple(columns), pieces, _Piece(sample, 0))


def _read(rows: Slice, origin: Origin, starts: list[int], count: int) -> Table:
    frame = pl.concat([rows(start, count) for start in starts])
    odd = {name: kind for name, kind in frame.schema.items() if _needs_text(kind)}
    frame = frame.with_columns(_as_text(name, kind, frame) for name, kind in odd.items())
    return Table(frame, replace(origin, first=origin.first + starts[0]))


def _needs_text(kind: pl.DataType) -> bool:
    others = (pl.Categorical, pl.Enum, pl.Binary, pl.Object, pl.Time, pl.Duration)
    return kind.is_nested() or kind in others


def _as_text(name: str, kind: pl.DataType, frame: pl.DataFrame) -> pl.Series:
    if kind == pl.Duration:
        seconds = frame[name].dt.total_seconds()
        parts = seconds // 3600, seconds // 60 % 60
        hours, minutes = (part.cast(pl.String).str.zfill(2) for part in parts)
        return hours + ":" + minutes
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        given = frame[name].to_list()
        cells = (c.decode(errors="replace") if isinstance(c, bytes) else c for c in given)
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
    return frame[name].cast(pl.String)
