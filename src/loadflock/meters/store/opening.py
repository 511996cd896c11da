"""From a store's files to its day table, and to a summary that needs none of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from loadflock.errors import InputError
from loadflock.language.results import Result
from loadflock.language.status import count_statuses
from loadflock.meters import selection
from loadflock.meters.cleaning import Cleaning, with_unread
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import OrderedMap, Where
from loadflock.meters.findings import Notes
from loadflock.meters.meter_table import by_meter, count_resolutions
from loadflock.meters.reading.accounts import Accounts
from loadflock.meters.reading.plan import InputSummary, ReadingPlan
from loadflock.meters.store.folder import Change, Folder
from loadflock.meters.store.manifest import Entry, Import, Manifest, Totals, phrase
from loadflock.meters.store.updating import shards_of
from loadflock.meters.views import MeterData, View
from loadflock.meters.workers import on_threads
from loadflock.tables.table import Origin, Table

# These findings count meters or columns, which each import meets again.
_NOT_ADDED = ("negative_readings", "irregular", "multiplier_unused", "padded", "columns_unread")


@dataclass(frozen=True, repr=False)
class StoreSummary(Result):
    """What a store holds, as `describe_store` gives it from the manifest alone.

    Attributes
    ----------
    homes, areas : int
    first_date, last_date : datetime.date or None
    import_kwh, export_kwh : float
        As measured.
    status_counts, resolutions : dict
        The homes by status, and by the finest data that each has.
    rates, columns : tuple of str
        The rate registers, and what is known of the homes besides their readings.
    months : polars.DataFrame
        `month`, the `homes` that have days in it, their `days`, and the `bills` that start in it.
    weather_days, erased_customers, imports : int
    bytes : int
        Of all its files, with those that are kept for an undo.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 45).readings, "store")
    >>> done.summary.homes, done.summary.months["month"].to_list()
    (40, ['2025-01', '2025-02'])
    """

    kind, main_table = "store", "months"

    homes: int
    first_date: date | None
    last_date: date | None
    import_kwh: float
    export_kwh: float
    status_counts: dict[str, int]
    resolutions: dict[str, int]
    rates: tuple[str, ...]
    columns: tuple[str, ...]
    areas: int
    months: pl.DataFrame
    weather_days: int
    erased_customers: int
    imports: int
    bytes: int


def summary_of(manifest: Manifest) -> StoreSummary:
    """Summarise a store."""
    schema = {"month": pl.String, "homes": pl.Int64, "days": pl.Int64, "bills": pl.Int64}
    days = [(e.month, e.homes, e.rows, 0) for e in manifest.files if e.table == "days"]
    bills = [(e.month, 0, 0, e.rows) for e in manifest.files if e.table == "periods"]
    months = pl.DataFrame(days + bills, schema, orient="row").group_by("month").sum().sort("month")
    rows = {entry.table: entry.rows for entry in manifest.files}
    return StoreSummary(
        **dict(manifest.totals),
        months=months,
        weather_days=rows.get("weather", 0),
        erased_customers=rows.get("erased", 0),
        imports=len(manifest.standing),
        bytes=sum({entry.path: entry.bytes for entry in manifest.needed}.values()),
    )


class HomePage(NamedTuple):
    """Some rows of a list of homes, and how many the whole list has."""

    homes: pl.DataFrame
    total: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Store(MeterData):
    """A store's day table, as it stood when `open_store` returned it.

    Attributes
    ----------
    path : pathlib.Path
    summary : StoreSummary
        Of the whole store, even if only a part was asked for.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28, faults=False).readings, "store")
    >>> store = loadflock.open_store("store")
    >>> store.days_of(store.meters["id"][:1]).import_kwh.shape
    (28, 48)
    """

    path: Path
    summary: StoreSummary

    @cached_property
    def homes(self) -> pl.DataFrame:
        """The `meters`, with the customers' columns."""
        return with_customer_columns(self.meters, self.customers)

    @cached_property
    def _texts(self) -> pl.Series:
        described = self.homes.drop(self.meters.columns[1:])
        joined = pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)
        return described.select(joined.str.to_lowercase()).to_series()

    def find_homes(
        self,
        search: str = "",
        *,
        where: Where | None = None,
        sort_by: str = "id",
        descending: bool = False,
        offset: int = 0,
        limit: int = 50,
    ) -> HomePage:
        """Return a page of `homes`, and the count of all that match. No reading is loaded.

        Each word of `search` must occur in a home's id or one of the customers' columns. `where` is
        as for `select`, but may name any column of `homes`, such as `status`.

        Examples
        --------
        >>> import loadflock
        >>> demo = loadflock.demo_homes(40, 28)
        >>> done = loadflock.import_meters(demo.readings, "store", customers=demo.customers)
        >>> page = loadflock.open_store("store").find_homes("house", sort_by="used_kwh", limit=5)
        >>> len(page.homes), page.total > 5
        (5, True)
        """
        is_found = selection.matching(self.homes, selection.conditions(where))
        for word in search.lower().split():
            is_found &= self._texts.str.contains(word, literal=True)
        column = self.homes[selection.column_named(self.homes, sort_by)]
        rows = is_found.arg_true()
        keys = pl.DataFrame({"key": column.gather(rows), "row": rows})
        order = keys.sort("key", descending=descending, nulls_last=True, maintain_order=True)["row"]
        return HomePage(self.homes[order.slice(max(offset, 0), max(limit, 0))], len(rows))


def view_of(
    folder: Folder,
    manifest: Manifest,
    customers: Table | None = None,
    cleaning: Mapping[str, Any] | None = None,
    run: OrderedMap = on_threads,
) -> View:
    """Read the tables that describe a store's homes. `customers` stand in for its own."""
    files, thresholds = manifest.files, manifest.cleaning
    homes, counts = folder.table(files, "homes"), folder.table(files, "counts")
    if homes is None or counts is None:
        raise InputError(phrase("empty", path=folder.path))
    counts = with_unread(counts.drop("shard"), homes.select("id", "interval_minutes"))
    counts = counts.join(homes.select("id", shelf="shard"), on="id", maintain_order="left")
    notes, accounts = _notes(manifest.standing), accounts_of(folder, files, customers)
    described = accounts.customers_of(homes["id"], folder.table(files, "labels"), notes)
    plan = _plan(manifest.standing, counts, folder.path.name)
    wanted = Cleaning.parse(dict(thresholds) | dict(cleaning or {}), "[cleaning]")
    shards = shards_of(folder, files, wanted)
    numbers = range(counts.select(pl.col("shelf").max()).item() + 1)
    shelves = [replace(shards[n], is_filled_alike=wanted.fills_as(thresholds)) for n in numbers]
    findings = (plan.as_finding(), *notes.findings())
    facts = described, wanted, plan, findings, folder.path.name, run, folder.table(files, "weather")
    view = View(shelves, counts, *facts)
    if wanted == thresholds:
        return view
    recounted = view.recounted().counts
    unread = counts.filter(pl.col("days") == 0)
    return replace(view, counts=pl.concat([recounted, unread], how="diagonal_relaxed"))


def accounts_of(folder: Folder, files: Sequence[Entry], given: Table | None = None) -> Accounts:
    """Return the customer table that is `given`, or else the store's, with the renamed meters."""
    stored = None if given is not None else folder.table(files, "customers")
    accounts = Accounts(given if stored is None else Table(stored, Origin(folder.path.name)))
    accounts.must_match = given is not None
    if (renamed := folder.table(files, "renamed")) is not None:
        accounts.rename(dict(renamed.select("later_id", "id").rows()))
    return accounts


def _notes(imports: Sequence[Import]) -> Notes:
    counts: Counter[str] = Counter()
    for code, count in (pair for each in imports for pair in each.findings.items()):
        counts[code] = max(counts[code], count) if code in _NOT_ADDED else counts[code] + count
    return Notes(counts, {code: [] for code in counts})


def _plan(imports: Sequence[Import], counts: pl.DataFrame, name: str) -> ReadingPlan:
    """How each kind of file was last read."""
    plans = [each.plan for each in imports if each.plan]
    inputs: dict[tuple[str, str], InputSummary] = {
        (own.fingerprint, own.clock): replace(own, files=(name,))
        for plan in plans
        for own in plan.inputs
    }
    minutes = {plan.interval_minutes for plan in plans}
    usual = (
        min(minutes) if len(minutes) == 1 else by_meter(counts)["interval_minutes"].mode().sort()[0]
    )
    starts = [plan.first_start for plan in plans if plan.first_start.year > 1970]
    return ReadingPlan(tuple(inputs.values()), usual, min(starts or [plans[0].first_start]))


def totals_of(folder: Folder, manifest: Manifest) -> Totals:
    """Work out the totals of the store that a manifest describes."""
    sizes = {entry.table: entry.rows for entry in manifest.files}
    if "counts" not in sizes:
        return Totals(homes=sizes.get("homes", 0))
    table = view_of(folder, manifest).table()
    columns = [] if table.customers is None else table.customers.columns[1:]
    has_areas = table.customers is not None and "area" in columns
    return Totals(
        homes=len(table.meters),
        first_date=table.span[0],
        last_date=table.span[1],
        import_kwh=round(table.books.measured_kwh, 6),
        export_kwh=round(table.books.export_kwh, 6),
        status_counts=count_statuses(table.meters["status"]),
        resolutions=count_resolutions(table.meters),
        rates=table.rates,
        columns=tuple(columns),
        areas=table.customers["area"].drop_nulls().n_unique() if has_areas else 0,  # type: ignore[index]
    )


def totals_after(change: Change, **fields: Any) -> dict[str, Any]:
    """Return the fields of a change's manifest, with the totals that it leads to."""
    after = change.before.model_copy(update={"files": tuple(change.files), **fields})
    return fields | {"totals": totals_of(change.folder, after)}
