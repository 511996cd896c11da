"""Prices for dated spans: dynamic and critical-peak prices."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.meters.reading.options import ReadOptions
from loadflock.planning.events.listing import price_columns
from loadflock.planning.events.schedule import paint
from loadflock.planning.events.spans import read_spans
from loadflock.settings import refuse_unknown

phrase = phrases_of("tariff")
MAX_DATED_PRICES = 500_000

_FILE_OPTIONS = ("timezone", "date_order", "decimal", "encoding", "sheet")


class DatedPrice(NamedTuple):
    """A price per kWh, from `start` up to `end`."""

    start: datetime
    end: datetime
    price: float


def read_beside(tariff_file: Path, value: Any) -> Any:
    """Read the file that a tariff's `dated_prices` name, if any, from the tariff's own folder."""
    if isinstance(value, str):
        value = {"file": value}
    if isinstance(value, dict) and isinstance(value.get("file"), str):
        return read_dated_prices(value | {"file": tariff_file.parent / value["file"]})
    return value


def read_dated_prices(value: Any) -> tuple[DatedPrice, ...]:
    """Read a path or a frame, a table with `file` and how to read it, or tables of one price."""
    if isinstance(value, tuple) and all(isinstance(each, DatedPrice) for each in value):
        return value
    options = ReadOptions()
    if isinstance(value, Mapping) and "file" in value:
        refuse_unknown(value, ("file", *_FILE_OPTIONS))
        value, options = value["file"], ReadOptions.picked_from(value)
    elif isinstance(value, Mapping | Sequence) and not isinstance(value, str | PathLike):
        if not value:
            return ()
        value = _as_frame([value] if isinstance(value, Mapping) else value)
    spans = read_spans(value, options, MAX_DATED_PRICES, open_ended=True)
    if (column := price_columns(spans)["price"]) is None:
        facts = {"name": spans.table.name, "columns": spans.table.listing()}
        raise InputError(phrase("no_price_column", **facts))
    prices = spans.prices(column)
    if np.isnan(prices).any():
        raise InputError(spans.table.fault(spans.rows[np.isnan(prices)][0], column, "not_a_number"))
    start, end = (minutes.astype("M8[m]").tolist() for minutes in (spans.start, spans.end))
    return tuple(map(DatedPrice, start, end, prices.tolist()))


def _as_frame(entries: Sequence[Any]) -> pl.DataFrame:
    rows = [each._asdict() if isinstance(each, DatedPrice) else each for each in entries]
    if not all(isinstance(row, Mapping) and row.keys() == {*DatedPrice._fields} for row in rows):
        raise InputError(phrase("dated_keys"))
    return pl.DataFrame({key: [str(row[key]) for row in rows] for key in DatedPrice._fields})


def lay_dated_prices(dated: Sequence[DatedPrice], dates: Dates) -> Floats:
    """Return the price in each minute, as (dates, 1440). NaN where no dated price applies."""
    starts, ends, prices = zip(*dated, strict=True)
    first, stop = ((np.array(each, "M8[m]") - dates[0]).astype(np.intp) for each in (starts, ends))
    at = paint(first, stop, len(dates) * MINUTES_PER_DAY)
    return np.array([*prices, np.nan])[at].reshape(len(dates), MINUTES_PER_DAY)
