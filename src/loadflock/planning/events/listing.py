"""Lists of events."""

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.options import ReadOptions
from loadflock.planning.events.spans import Spans, read_spans, words
from loadflock.planning.labels import folded
from loadflock.tables.source import TableSource
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("events")
MAX_EVENTS = 5000
MAX_KINDS = 20
_ANY_KIND = "event"


def read_events(
    source: TableSource,
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read and check a list of events.

    Parameters
    ----------
    source : path or data frame
        `start`, `end` and `kind`, and optionally `price` and `usual_price`. The date may have a
        column of its own, and a duration or a range such as `17:00-20:00` may give the end.
    timezone : str, optional
        Moves stamps that have an offset, such as UTC's, to the homes' own clock.
    date_order, decimal, encoding, sheet : optional
        As for `read_meters`.

    Returns
    -------
    polars.DataFrame
        Those five columns, in order of time. An event does not include its `end`.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> listed = pl.DataFrame({"日期": ["2024年7月22日"], "时段": "20:00-22:30", "类型": "削峰"})
    >>> loadflock.read_events(listed).row(0)[1:3]
    (datetime.datetime(2024, 7, 22, 22, 30), '削峰')
    """
    spans = read_spans(source, ReadOptions.picked_from(locals()), MAX_EVENTS)
    columns, unknown = price_columns(spans), np.full(len(spans.rows), np.nan)
    prices = {key: spans.prices(name) if name else unknown for key, name in columns.items()}
    others = [
        n for n in spans.spare_columns if n not in columns.values() and spans.table.text(n).count()
    ]
    column = _kind_column(spans, others)
    events = {
        "start": spans.start.astype("M8[m]").astype("M8[ms]"),
        "end": spans.end.astype("M8[m]").astype("M8[ms]"),
        "kind": _kinds(spans, column) if column else _kinds_by_price(**prices),
    }
    return pl.DataFrame(events | prices, nan_to_null=True)


def price_columns(spans: Spans) -> dict[str, str | None]:
    """Name the columns of each row's `price` and `usual_price`, where a table has them."""
    # A "price band", or a "rate" of high or low, is a kind and no price.
    others = [n for n in spans.spare_columns if spans.table.text(n).str.contains(r"\d").any()]
    others = [n for n in others if not words("kind").occur_in(n) or spans.table.is_numeric(n)]
    usual = [name for name in others if words("usual").occur_in(name)]
    return {
        "price": words("price").best(name for name in others if name not in usual),
        "usual_price": words("price").best(usual)
        or words("usual").best(filter(words("usual").name, usual)),
    }


def _kind_column(spans: Spans, columns: list[str]) -> str | None:
    """Name the column of kinds. One headed "event" may hold each event's own name instead."""
    table = spans.table
    texts = [name for name in columns if not table.is_numeric(name)]
    others = [*words("perhaps_kind").ranked(texts), *(n for n in texts if n.startswith("column_"))]
    repeating = (n for n in others if table.text(n).n_unique() <= max(len(table) / 2, 1))
    return words("kind").best(columns) or next(repeating, None)


def _kinds(spans: Spans, column: str) -> pl.Series:
    """Return each event's kind. Of spellings that differ as typing does, the commonest stands."""
    typed = spans.table.text(column).gather(spans.rows).rename("kind")
    if typed.has_nulls():
        row = spans.rows[typed.is_null().arg_true()[0]]
        raise InputError(spans.table.place(row, column, phrase("no_kind")))
    tidied = unguarded(pl.col("kind")).str.replace_all(r"\s+", " ").str.slice(0, 60)
    kinds = typed.to_frame().select(kind=tidied)
    kinds = kinds.select(pl.col("kind").mode().max().over(folded(kinds["kind"]).rename("key")))
    if (count := kinds.n_unique()) > MAX_KINDS:
        facts = {"name": spans.table.name, "column": column, "count": count}
        raise InputError(phrase("too_many_kinds", most=MAX_KINDS, **facts))
    return kinds.to_series()


def _kinds_by_price(price: Floats, usual_price: Floats) -> pl.Series:
    """Call all events one kind, unless some raise the price and some lower it."""
    if (price > usual_price).any() and (price < usual_price).any():
        return pl.Series(
            np.select([price > usual_price, price < usual_price], ["high", "low"], _ANY_KIND)
        )
    return pl.repeat(_ANY_KIND, len(price), eager=True)
