"""What is known of meters besides their readings: the customer table, and changes of id."""

import re
from dataclasses import dataclass, field, replace

import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.status import Status
from loadflock.meters.findings import Notes
from loadflock.meters.reading.labels import DATE, is_area
from loadflock.meters.reading.layout.columns import is_merged
from loadflock.meters.reading.layout.multipliers import multiplier_columns, multipliers_in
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
        series, labels = batch.series, batch.labels
        if self.earlier_ids:
            earlier = pl.col("id").replace(self.earlier_ids)
            series = series.with_columns(earlier)
            labels = None if labels is None else labels.with_columns(earlier)
        if self.multipliers is not None and not batch.has_multipliers:
            keys, values = self.multipliers
            loose = (loose_ids(series[name]) for name in ("device", "id"))
            device, account = (own.replace_strict(keys, values, default=None) for own in loose)
            series = series.with_columns(multiplier=device.fill_null(account).fill_null(1))
            if len(unclear := series.filter(multiplier=0)):
                raise InputError(_say("unclear_multiplier", meter=quoted(unclear["id"][0])))
        return replace(batch, series=series, labels=labels)


class Accounts:
    """The customer table, if there is one: status, transformer area, multiplier and attributes."""

    def __init__(self, table: Table | None) -> None:
        self.table = table
        self.must_match = True  # a table that names none of the meters is the wrong one
        self.corrections = Corrections(multipliers=None if table is None else _multipliers(table))

    def rename(self, earlier_ids: dict[str, str]) -> bool:
        self.corrections = replace(
            self.corrections, earlier_ids=self.corrections.earlier_ids | earlier_ids
        )
        return bool(earlier_ids)

    def customers_of(
        self, ids: pl.Series, labels: pl.DataFrame | None, notes: Notes
    ) -> pl.DataFrame | None:
        """What the table says of these meters, and what their readings' labels add to that."""
        listed = None if self.table is None else self._rows_of(self.table, ids, notes)
        if labels is not None:
            labels = labels.select(own for own in labels if own.count() and own.name != DATE)
            labels = labels.filter(pl.col("id").is_in(ids.implode())) if labels.width > 1 else None
        if listed is None or labels is None:
            only = labels if listed is None else listed
            return None if only is None else _with_area(only, only.columns)
        both = labels.update(listed, on="id", how="full").join(
            listed.select("id", *(name for name in listed.columns if name not in labels)),
            "id",
            "left",
        )
        both = both.select(*dict.fromkeys([*listed.columns, *labels.columns])).sort("id")
        return _with_area(both, listed.columns)

    def _rows_of(self, table: Table, known: pl.Series, notes: Notes) -> pl.DataFrame:
        id_column, ids = self.matching_ids(table, known)
        rows, meters = (
            _attributes(table, id_column).insert_column(0, ids.alias("id")),
            known.to_frame(),
        )
        rows = rows.drop_nulls("id").unique(maintain_order=True)
        repeated = rows.filter(pl.col("id").is_duplicated())["id"].unique(maintain_order=True)
        notes.add("customers_repeated", len(repeated), map(quoted, repeated))
        rows = rows.unique("id", keep="last")
        pairs = {"customers_unread": (rows, meters), "meters_unlisted": (meters, rows)}
        for code, (these, those) in pairs.items():
            lacking = these.join(those, on="id", how="anti")["id"].sort()
            notes.add(code, len(lacking), map(quoted, lacking))
        return rows.join(meters, on="id", how="semi").sort("id")

    def matching_ids(self, table: Table, known: pl.Series) -> tuple[str, pl.Series]:
        """Of account and device numbers, those that the readings use."""
        columns = _id_columns(table)
        for column in columns:
            ids = table.ids(column).replace(self.corrections.earlier_ids)
            if (matched := match_ids(ids, known)).count():
                return column, matched.fill_null(ids)
        if not self.must_match:
            return columns[0], table.ids(columns[0])
        examples = {"listed": quoted(table.text(columns[0])[0]), "meter": quoted(known[0])}
        raise InputError(_say("wrong_customers", name=table.name, **examples))


def _id_columns(table: Table) -> list[str]:
    """Those that are named for ids, and then any in which most rows differ."""
    distinct = [own.name for own in table.frame if 2 * own.n_unique() > len(own) - 1]
    return [*words("meter_heading").ranked(table.columns), *distinct] or table.columns[:1]


def _multipliers(table: Table) -> pl.DataFrame | None:
    if not (columns := multiplier_columns(table)):
        return None
    values = multipliers_in([table.text(name) for name in columns]).fill_null(0)
    ids = words("meter_heading").ranked(table.columns) or {*_id_columns(table)} - {*columns}
    keys = (loose_ids(table.text(name)) for name in ids)
    rows = pl.concat(pl.DataFrame({"key": own, "multiplier": values}) for own in keys)
    agreed = pl.col("multiplier").first() * (pl.col("multiplier").n_unique() == 1)
    return rows.drop_nulls().group_by("key").agg(agreed)


def _attributes(table: Table, id_column: str) -> pl.DataFrame:
    others = (table.text(name) for name in table.columns if name != id_column)
    filled = (own.forward_fill() if _is_merged_area(table, own.name) else own for own in others)
    columns = [own.alias("id (customer table)") if own.name == "id" else own for own in filled]
    return pl.DataFrame(columns, height=len(table))


def _is_merged_area(table: Table, column: str) -> bool:
    return is_area(column) and is_merged(table, column)


def _with_area(customers: pl.DataFrame, preferred: list[str]) -> pl.DataFrame:
    """Call the column of transformer areas `area`. Another of the same areas fills its gaps."""
    found = [
        name
        for columns in (preferred, customers.columns)
        for name in (*words("area").ranked(columns), *filter(is_area, columns))
    ]
    if not found:
        return customers
    area = customers[found[0]]
    for other in (customers[name] for name in found if name not in preferred):
        if other.is_in(area.drop_nulls().implode()).any():
            area = area.fill_null(other)
    names = {"area": "area (customer table)"} | {area.name: "area"}
    spelt = pl.col(area.name).str.normalize("NFKC").str.to_lowercase()
    customers = customers.with_columns(area).with_columns(pl.col(area.name).first().over(spelt))
    return customers.rename(names, strict=False)


def _status_in(cell: str, column: str) -> str | None:
    """The status that a cell gives. A yes or a no answers the heading, as in `Vacant?`."""
    is_denied = words("no").name(cell) or words("negation").occur_in(cell)
    said = column if words("yes").name(cell) or words("no").name(cell) else cell
    if words("in_service").occur_in(said):
        return Status.CLOSED.value if is_denied else None
    return next((own for own in _STATUSES if words(own).occur_in(said) and not is_denied), None)


def with_account_status(meters: pl.DataFrame, customers: pl.DataFrame | None) -> pl.DataFrame:
    """Give the meters the statuses that columns of the customers state."""
    if customers is None:
        return meters
    questions = {name: re.sub(r"(?i)^(?:is|是否)\W?_?", "", name) for name in customers.columns}
    asked = [name for name, rest in questions.items() if words("any_status").name(rest)]
    statuses = [pl.lit(None, pl.String)]
    for column in [*words("account_status").ranked(customers.columns)[:1], *asked]:
        said = {cell: _status_in(cell, column) for cell in customers[column].drop_nulls().unique()}
        statuses.append(pl.col(column).replace_strict(said, default=None, return_dtype=pl.String))
    stated = customers.select("id", stated=pl.coalesce(statuses))
    joined = meters.join(stated, on="id", how="left", maintain_order="left")
    return joined.with_columns(status=pl.coalesce("stated", "status")).drop("stated")
