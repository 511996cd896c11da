"""The customer table: account status, transformer area and attributes."""

from collections.abc import Callable, Iterable

import polars as pl

from loadflock.errors import InputError
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.tables.table import Table, quoted

Note = Callable[[str, int, Iterable[object]], None]

_STATUSES = ("closed", "vacant", "new")


def _id_columns(table: Table) -> list[str]:
    return [
        *words("id").ranked(table.columns),
        *words("device").ranked(table.columns),
        *table.columns[:1],
    ]


def with_customers(
    meters: pl.DataFrame, table: Table | None, note: Note
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The meters with the statuses that the table gives, and its rows for those meters."""
    if table is None:
        return meters, None
    id_column, ids = _matching_ids(table, meters["id"])
    rows = (
        _attributes(table, id_column)
        .insert_column(0, ids.alias("id"))
        .drop_nulls("id")
        .unique(maintain_order=True)
    )
    repeated = rows.filter(pl.col("id").is_duplicated())["id"].unique(maintain_order=True)
    note("customers_repeated", len(repeated), map(quoted, repeated))
    rows = rows.unique("id", keep="last")
    for code, these, those in (
        ("customers_unread", rows, meters),
        ("meters_unlisted", meters, rows),
    ):
        lacking = these.join(those, on="id", how="anti")["id"].sort()
        note(code, len(lacking), map(quoted, lacking))
    customers = rows.join(meters, on="id", how="semi").sort("id")
    return _with_account_status(meters, customers), customers


def _matching_ids(table: Table, known: pl.Series) -> tuple[str, pl.Series]:
    """Of account and device numbers, those that the readings use."""
    columns = _id_columns(table)
    for column in columns:
        ids = _with_leading_zeros(table.ids(column), known)
        if ids.is_in(known.implode()).any():
            return column, ids
    raise InputError(
        f"No id in {table.name}, such as {quoted(table.text(columns[0])[0])}, is among the "
        f"meters, such as {quoted(known[0])}. Is it the right customer table?"
    )


def _with_leading_zeros(ids: pl.Series, known: pl.Series) -> pl.Series:
    """A spreadsheet turns 007 into 7. Match such ids where only one meter fits."""
    bare = known.str.strip_chars_start("0")
    is_clear = bare.is_unique() & known.str.contains(r"^\d+$")
    return ids.str.strip_chars_start("0").replace_strict(
        bare.filter(is_clear), known.filter(is_clear), default=ids, return_dtype=pl.String
    )


def _attributes(table: Table, id_column: str) -> pl.DataFrame:
    others = [name for name in table.columns if name != id_column]
    areas = words("area").ranked(others) or [
        n for n in others if words("area").occur_in(n) and not words("not_area").occur_in(n)
    ]
    names = {"id": "id (customer table)", "area": "area (customer table)"} | dict.fromkeys(
        areas[:1], "area"
    )
    columns = [table.text(name).alias(names.get(name, name)) for name in others]
    return pl.DataFrame(columns, height=len(table))


def _status_in(cell: str) -> str | None:
    if words("in_service").occur_in(cell):
        return None
    return next((status for status in _STATUSES if words(status).occur_in(cell)), None)


def _with_account_status(meters: pl.DataFrame, customers: pl.DataFrame) -> pl.DataFrame:
    column = next(iter(words("account_status").ranked(customers.columns)), None)
    if column is None:
        return meters
    said = {cell: _status_in(cell) for cell in customers[column].drop_nulls().unique()}
    stated = customers.select(
        "id", stated=pl.col(column).replace_strict(said, default=None, return_dtype=pl.String)
    )
    joined = meters.join(stated, on="id", how="left", maintain_order="left")
    return joined.with_columns(status=pl.coalesce("stated", "status")).drop("stated")
