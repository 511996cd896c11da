"""What an import has read, in its work folder. Buckets write it, and shards fetch their homes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.meters.measured import Measured, exports_of
from loadflock.tables.files import new_path

# What a whole series of register readings has in common.
_SERIES = ("id", "device", "channel")


@dataclass(frozen=True)
class Staged:
    """Arrays in one file. `index` tells which rows of each are a home's, and their text columns."""

    index: pl.DataFrame  # `array`, `id`, `file`, `byte` and `count`
    types: dict[str, tuple[np.dtype[Any], pl.Schema | None]]


def stage(folder: Path, measured: Measured, registers: pl.DataFrame) -> tuple[Measured, Staged]:
    """Write a bucket, with the register readings that it was made from."""
    tables = {"days": measured.days, "periods": measured.periods, "registers": registers}
    arrays: dict[str, tuple[pl.DataFrame, NDArray[Any], pl.Schema | None]] = {
        name: (rows, _as_array(rows), rows.schema) for name, rows in tables.items()
    }
    for slots, import_kwh in measured.import_kwh.items():
        keys = measured.days.filter(slots=slots)
        arrays[f"import {slots}"] = keys, import_kwh, None
        if slots in measured.export_kwh:
            arrays[f"export {slots}"] = keys, exports_of(measured, slots), None
    index = []
    types: dict[str, tuple[np.dtype[Any], pl.Schema | None]] = {}
    with (path := new_path(folder)).open("wb") as file:
        for name, (rows, array, schema) in arrays.items():
            kind = np.dtype((array.dtype, array.shape[1:]))
            same = rows.select(pl.struct(n for n in _SERIES if n in rows.columns).rle()).to_series()
            runs = same.struct.unnest().unnest("value").rename({"len": "count"})
            first = (pl.col("count").cum_sum() - pl.col("count")).cast(pl.Int64)
            byte = first * kind.itemsize + file.tell()
            index.append(runs.with_columns(byte=byte, array=pl.lit(name), file=pl.lit(str(path))))
            types |= {name: (kind, schema)} if len(rows) else {}
            file.write(np.ascontiguousarray(array).view(np.uint8).data)
    return measured, Staged(pl.concat(index, how="diagonal"), types)


def _as_array(rows: pl.DataFrame) -> NDArray[Any]:
    return rows.drop(_SERIES, strict=False).select(pl.all().to_physical()).to_numpy(structured=True)


def together(buckets: Sequence[Staged]) -> Staged:
    """Join the indices of all buckets."""
    types = {name: kind for bucket in buckets for name, kind in bucket.types.items()}
    return Staged(pl.concat([bucket.index for bucket in buckets], how="diagonal"), types)


def fetch(staged: Staged) -> tuple[Measured, pl.DataFrame | None]:
    """Read the homes of an index: what was measured, and their register readings."""
    runs = staged.index.sort("id", maintain_order=True).partition_by("array", as_dict=True)
    tables, measured = {}, Measured()
    for (name,), own in runs.items():
        kind, schema = staged.types[name]
        if schema:
            tables[name] = _as_frame(own, _read(own, kind), schema)
        elif name.startswith("import"):
            measured.import_kwh[kind.shape[0]] = _read(own, kind)
    days = tables.get("days", measured.days)
    for slots, import_kwh in measured.import_kwh.items():
        if (own := runs.get((f"export {slots}",))) is not None:  # type: ignore[assignment]
            has_export = days.filter(slots=slots)["id"].is_in(own["id"].implode()).to_numpy()
            measured.export_kwh[slots] = np.full_like(import_kwh, np.nan)
            measured.export_kwh[slots][has_export] = _read(own, staged.types[f"export {slots}"][0])
    curves = measured.import_kwh, measured.export_kwh
    return Measured(days, tables.get("periods", measured.periods), *curves), tables.get("registers")


def _read(runs: pl.DataFrame, kind: np.dtype[Any]) -> NDArray[Any]:
    array = np.empty(int(runs["count"].sum()), kind)
    content = array.reshape(-1).view(np.uint8).data
    size = pl.col("count").cast(pl.Int64) * kind.itemsize
    runs = runs.select("file", "byte", start=size.cum_sum() - size, stop=size.cum_sum())
    for (path,), own in runs.group_by("file"):
        with Path(path).open("rb") as file:
            for _, byte, start, stop in own.iter_rows():
                file.seek(byte)
                file.readinto(content[start:stop])
    return array


def _as_frame(runs: pl.DataFrame, array: NDArray[Any], schema: pl.Schema) -> pl.DataFrame:
    texts = runs[np.repeat(np.arange(len(runs)), runs["count"])]
    return pl.DataFrame(
        texts[name]
        if name in _SERIES
        else pl.Series(name, array[name], nan_to_null=True).cast(kind)
        for name, kind in schema.items()
    )
