"""A store's customer table, and the customers that must stay out of it."""

import hmac
from collections.abc import Iterable

import polars as pl

from loadflock.meters.reading.accounts import Accounts
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.store.folder import Change
from loadflock.tables.parsing.cells import loose_ids
from loadflock.tables.table import Origin, Table


def as_text(table: Table) -> pl.DataFrame:
    """Return a table's cells as text, under its own headings."""
    ids = words("meter_heading").ranked(table.columns)
    return pl.DataFrame(table.ids(n) if n in ids[:1] else table.text(n) for n in table.columns)


def key_of(customers: pl.DataFrame, homes: pl.Series, name: str = "") -> str:
    """Name the column by which the table knows these homes. With a `name`, it must know some."""
    accounts = Accounts(table := Table(customers, Origin(name)))
    accounts.must_match = bool(name and len(homes))
    return accounts.matching_ids(table, homes)[0]


def merged(old: pl.DataFrame, old_key: str, new: pl.DataFrame, new_key: str) -> pl.DataFrame:
    """Lay a new table over the old. Customers and columns that it lacks stay as they were."""
    if old_key not in new.columns:
        new = new.rename({new_key: old_key})
    old, new = (rows.with_columns(loose_ids(rows[old_key]).alias("\0")) for rows in (old, new))
    others = old.drop(set(new.columns) - {"\0"}, strict=False).unique("\0", keep="last")
    rows = new.join(others, on="\0", how="left", maintain_order="left")
    both = pl.concat(
        [old.join(new, on="\0", how="anti", maintain_order="left"), rows], how="diagonal"
    )
    return both.drop("\0")


def digests(salt: str, ids: pl.Series) -> pl.Series:
    """Stand-ins for ids, which tell whether an id was erased but do not list any."""
    keys = (
        hmac.digest(salt.encode(), key.encode(), "sha256") for key in loose_ids(ids).fill_null("")
    )
    return pl.Series("digest", [key.hex() for key in keys], pl.String)


def erased_among(change: Change, ids: pl.Series, known: Iterable[str]) -> pl.Series:
    """Return those of `ids` that were erased. A home that the store holds is another one."""
    if (erased := change.table("erased")) is None:
        return ids.clear()
    ids = ids.drop_nulls().unique()
    ids = ids.filter(~ids.is_in(pl.Series(known, dtype=pl.String).implode()))
    return ids.filter(digests(change.before.salt, ids).is_in(erased["digest"].implode()))
