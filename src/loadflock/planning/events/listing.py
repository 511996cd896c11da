"""Lists of events."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.options import ReadOptions
from loadflock.planning.events.spans import Spans, read_spans, words
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("events")
MAX_EVENTS = 5000
MAX_KINDS = 20
_ANY_KIND = "event"


def read_events(
    source: Any,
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
    prices = price_columns(spans)
    others = [name for name in spans.spare_columns if name not in prices.values()]
    unknown = np.full(len(spans.rows), np.nan)
    return pl.DataFrame(
        {
            "start": spans.start.astype("M8[m]").astype("M8[ms]"),
            "end": spans.end.astype("M8[m]").astype("M8[ms]"),
            "kind": _kinds(spans, others),
            **{key: spans.prices(name) if name else unknown for key, name in prices.items()},
        },
        nan_to_null=True,
    )


def price_columns(spans: Spans) -> dict[str, str | None]:
    """Name the columns of each row's `price` and `usual_price`, where a table has them."""
    # A "price band" is a kind, and no price.
    kinds = [n for n in spans.spare_columns if words("kind").occur_in(n)]
    others = [n for n in spans.spare_columns if n not in kinds or spans.table.is_numeric(n)]
    usual = [name for name in others if words("usual").occur_in(name)]
    return {
        "price": words("price").best(name for name in others if name not in usual),
        "usual_price": words("price").best(usual)
        or words("usual").best(filter(words("usual").name, usual)),
    }


def _kinds(spans: Spans, columns: list[str]) -> pl.Series:
    """Return each event's kind. Of spellings that differ in letter case, the commonest stands."""
    unheaded = (n for n in columns if n.startswith("column_") and not spans.table.is_numeric(n))
    column = words("kind").best(columns) or next(unheaded, None)
    if column is None:
        return pl.repeat(_ANY_KIND, len(spans.rows), eager=True)
    typed = spans.table.text(column).gather(spans.rows).rename("kind")
    if typed.count() and typed.has_nulls():
        row = spans.rows[typed.is_null().arg_true()[0]]
        raise InputError(spans.table.place(row, column, phrase("no_kind")))
    kind = pl.col("kind")
    tidied = unguarded(kind.fill_null(_ANY_KIND)).str.replace_all(r"\s+", " ").str.slice(0, 60)
    commonest = kind.mode().max().over(kind.str.to_lowercase())
    kinds = typed.to_frame().select(kind=tidied).select(commonest).to_series()
    if kinds.n_unique() > MAX_KINDS:
        facts = {"name": spans.table.name, "column": column, "count": kinds.n_unique()}
        raise InputError(phrase("too_many_kinds", most=MAX_KINDS, **facts))
    return kinds
