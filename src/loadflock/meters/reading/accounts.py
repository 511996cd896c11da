"""What is known of meters besides their readings: the customer table, and changes of id."""

from dataclasses import dataclass, field, replace

import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.status import Status
from loadflock.meters.findings import Notes
from loadflock.meters.reading.layout.columns import multiplier_columns, multipliers_in
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.reading.records import Batch
from loadflock.tables.parsing.cells import loose_ids, match_ids
from loadflock.tables.table import Table, quoted

_STATUSES = (Status.CLOSED.value, Status.VACANT.value, Status.NEW.value)

_say = phrases_of("reading")


@dataclass(frozen=True)
class Corrections:
    """What to change in readings before they are gathered by meter."""

    earlier_ids: dict[str, str] = field(default_factory=dict)
    # `key` is a loose id of an account or a device. `multiplier` is 0 where its rows disagree.
    multipliers: pl.DataFrame | None = None

    def made_to(self, batch: Batch) -> Batch:
        series = batch.series
        if self.earlier_ids:
            series = series.with_columns(pl.col("id").replace(self.earlier_ids))
        if self.multipliers is not None and not batch.has_multipliers:
            keys, values = self.multipliers
            loose = (loose_ids(series[name]) for name in ("device", "id"))
            device, account = (own.replace_strict(keys, values, default=None) for own in loose)
            series = series.with_columns(multiplier=device.fill_null(account).fill_null(1))
            if len(unclear := series.filter(multiplier=0)):
                raise InputError(_say("unclear_multiplier", meter=quoted(unclear["id"][0])))
        return replace(batch, series=series)


class Accounts:
    """The customer table, if there is one: status, transformer area, multiplier and attributes."""

    def __init__(self, table: Table | None) -> None:
        self.table = table
        self.corrections = Corrections(multipliers=None if table is None else _multipliers(table))

    def rename(self, earlier_ids: dict[str, str]) -> bool:
        self.corrections = replace(self.corrections, earlier_ids=earlier_ids)
        return bool(earlier_ids)

    def joined_to(
        self, meters: pl.DataFrame, notes: Notes
    ) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """The meters with the statuses that the table gives, and its rows for those meters."""
        if (table := self.table) is None:
            return meters, None
        id_column, ids = self._matching_ids(table, meters["id"])
        rows = _attributes(table, id_column).insert_column(0, ids.alias("id"))
        rows = rows.drop_nulls("id").unique(maintain_order=True)
        repeated = rows.filter(pl.col("id").is_duplicated())["id"].unique(maintain_order=True)
        notes.add("customers_repeated", len(repeated), map(quoted, repeated))
        rows = rows.unique("id", keep="last")
        pairs = {"customers_unread": (rows, meters), "meters_unlisted": (meters, rows)}
        for code, (these, those) in pairs.items():
            lacking = these.join(those, on="id", how="anti")["id"].sort()
            notes.add(code, len(lacking), map(quoted, lacking))
        customers = rows.join(meters, on="id", how="semi").sort("id")
        return _with_account_status(meters, customers), customers

    def _matching_ids(self, table: Table, known: pl.Series) -> tuple[str, pl.Series]:
        """Of account and device numbers, those that the readings use."""
        columns = [*words("meter_heading").ranked(table.columns), *table.columns[:1]]
        for column in columns:
            ids = table.ids(column).replace(self.corrections.earlier_ids)
            if (matched := match_ids(ids, known)).count():
                return column, matched.fill_null(ids)
        examples = {"listed": quoted(table.text(columns[0])[0]), "meter": quoted(known[0])}
        raise InputError(_say("wrong_customers", name=table.name, **examples))


def _multipliers(table: Table) -> pl.DataFrame | None:
    if not (columns := multiplier_columns(table)):
        return None
    values = multipliers_in([table.text(name) for name in columns]).fill_null(0)
    ids = words("meter_heading").ranked(table.columns) or table.columns[:1]
    keys = (loose_ids(table.text(name)) for name in ids)
    rows = pl.concat(pl.DataFrame({"key": own, "multiplier": values}) for own in keys)
    agreed = pl.col("multiplier").first() * (pl.col("multiplier").n_unique() == 1)
    return rows.drop_nulls().group_by("key").agg(agreed)


def _attributes(table: Table, id_column: str) -> pl.DataFrame:
    others = [name for name in table.columns if name != id_column]
    loosely = [n for n in others if words("area").occur_in(n) and not words("not_area").occur_in(n)]
    names = {"id": "id (customer table)", "area": "area (customer table)"}
    names |= dict.fromkeys((words("area").ranked(others) or loosely)[:1], "area")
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
    status = pl.col(column).replace_strict(said, default=None, return_dtype=pl.String)
    stated = customers.select("id", stated=status)
    joined = meters.join(stated, on="id", how="left", maintain_order="left")
    return joined.with_columns(status=pl.coalesce("stated", "status")).drop("stated")
