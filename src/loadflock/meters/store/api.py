"""`import_meters`, `open_store`, and the functions that look after a store."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.meters.cleaning import Cleaning
from loadflock.meters.days import Where
from loadflock.meters.reading.layout.vocabulary import Direction
from loadflock.meters.reading.options import Conflicts, ReadOptions
from loadflock.meters.reading.weather import read_weather
from loadflock.meters.store import editing
from loadflock.meters.store.folder import Folder, changing
from loadflock.meters.store.importing import Importer, Request
from loadflock.meters.store.manifest import phrase
from loadflock.meters.store.opening import Store, StoreSummary, summary_of, view_of
from loadflock.meters.store.results import MeterImport
from loadflock.meters.store.workbench import erase_from_workbench
from loadflock.meters.workers import Workers, on_threads
from loadflock.tables import read_table
from loadflock.tables.parsing.dates import DateOrder
from loadflock.tables.parsing.numbers import Decimal
from loadflock.tables.source import TableSource

StorePath = str | PathLike[str]

_LISTED = ("homes", "days_added", "days_corrected", "bills_added", "bills_corrected")
_IMPORT_COLUMNS: dict[str, Any] = {
    "number": pl.Int64,
    "time": pl.Datetime("us", "UTC"),
    "is_undone": pl.Boolean,
    "first_date": pl.Date,
    "last_date": pl.Date,
    **dict.fromkeys(_LISTED, pl.Int64),
    "tables": pl.List(pl.String),
    "files": pl.List(pl.String),
}


def import_meters(
    source: TableSource | Sequence[TableSource] | None,
    into: StorePath,
    *,
    customers: TableSource | None = None,
    weather: TableSource | None = None,
    readmit: str | Sequence[str] = (),
    where: Where | None = None,
    first_date: date | str | None = None,
    last_date: date | str | None = None,
    unit: str | None = None,
    stamps: Literal["start", "end"] | None = None,
    period: Literal["day", "month"] | None = None,
    timezone: str | None = None,
    cumulative: bool | None = None,
    multiply: bool | None = None,
    conflicts: Conflicts | None = None,
    cleaning: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    id_column: str | None = None,
    time_column: str | None = None,
    value_column: str | None = None,
    export_column: str | None = None,
    labels: Mapping[str, Direction] | str | None = None,
    layout: Literal["long", "meter-columns"] | None = None,
    meter_id: str | None = None,
    negative: Direction | None = None,
    day_one: date | str | None = None,
    date_order: DateOrder | None = None,
    decimal: Decimal | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    roles: Mapping[str, str] | None = None,
    layouts: Mapping[str, Mapping[str, Any]] | None = None,
    work_folder: Path | str | None = None,
) -> MeterImport:
    """Read meter exports into a store, whole or not at all.

    Readings that the store has for the same homes and times are corrected, unless its own are
    finer. Files of a layout that it has seen are read as before, and a file that it holds already
    is passed over.

    Parameters
    ----------
    source : path, data frame, list of these, or None
        As for `read_meters`. None brings only customers or weather.
    into : path
        The store's folder. It is made if need be.
    customers : path or data frame, optional
        Laid over the store's customer table.
    weather : path or data frame, optional
        Temperatures, as `read_weather` takes or returns them, laid over the store's.
    readmit : str or list of str, optional
        Ids that were erased, and may now be imported again.
    where, first_date, last_date, unit, stamps, period, timezone, cumulative, multiply, conflicts
    cleaning, scheduler, id_column, time_column, value_column, export_column, labels, layout
    meter_id, negative, day_one, date_order, decimal, encoding, sheet, roles, layouts, work_folder
        As for `read_meters`. The store keeps `cleaning`.

    Returns
    -------
    MeterImport
        What was added and corrected, and how the files were read.

    Examples
    --------
    >>> import loadflock
    >>> demo = loadflock.demo_homes(40, 28)
    >>> loadflock.import_meters(demo.readings, "store", weather=demo.weather).number
    1
    >>> loadflock.import_meters(demo.readings, "store").findings[0]
    'The store holds all of this already, and is unchanged.'
    """
    options = ReadOptions.parse(ReadOptions.among(locals()), "[read]")
    Cleaning.parse(cleaning or {}, "[cleaning]")
    request = Request.of(
        source,
        where,
        (first_date, last_date),
        customers=None if customers is None else read_table(customers, encoding=encoding),
        weather=None if weather is None else _daily_weather(weather, options),
        options=options,
        cleaning=cleaning or {},
        readmit=_as_list(readmit),
    )
    workers = Workers(scheduler, options.work_folder)
    with workers.closing_on_error(), changing(Folder.made_at(into)) as change:
        result = Importer(change, request, workers).run()
    workers.close()
    return result


def _daily_weather(weather: Any, options: ReadOptions) -> pl.DataFrame:
    if isinstance(weather, pl.DataFrame) and weather.schema.get("date") == pl.Date:
        known = [name for name in ("temperature_c", "min_c", "max_c") if name in weather.columns]
        if known[:1] == ["temperature_c"]:
            return weather.select("date", pl.col(known).cast(pl.Float64)).drop_nulls(
                ["date", known[0]]
            )
    given = options.model_dump(include={"timezone", "date_order", "encoding"})
    return read_weather(weather, **given)


def _as_list(ids: Any) -> list[str]:
    return [str(each) for each in ([ids] if isinstance(ids, str | int) else ids)]


def open_store(
    path: StorePath,
    *,
    where: Where | None = None,
    first_date: date | str | None = None,
    last_date: date | str | None = None,
    customers: TableSource | None = None,
    cleaning: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    work_folder: Path | str | None = None,
) -> Store:
    """Open a store as a day table, which every job on meters takes. Its readings load as needed.

    Parameters
    ----------
    path : path
        The folder that `import_meters` made.
    where, first_date, last_date, scheduler, work_folder
        As for `read_meters`.
    customers : path or data frame, optional
        Used in place of the store's customer table.
    cleaning : mapping, optional
        Thresholds to use in place of the store's.

    Returns
    -------
    Store
        The store as it stands now. A later import does not change it.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28).readings, "store")
    >>> loadflock.open_store("store", first_date="2025-01-15")
    <DayTable: 40 meters, 2025-01-15 to 2025-01-28, every 30 minutes>
    """
    folder = Folder.at(path)
    manifest = folder.manifest()
    folder.check_sizes(manifest.files)
    table = None if customers is None else read_table(customers)
    run = (
        on_threads
        if scheduler is None
        else Workers(scheduler, Path(work_folder) if work_folder else None).map
    )
    days = view_of(folder, manifest, table, cleaning, run).select(where, first_date, last_date)
    own = {field.name: getattr(days, field.name) for field in fields(days)}
    return Store(**own, path=folder.path, summary=summary_of(manifest))


def describe_store(path: StorePath, *, verify: bool = False) -> StoreSummary:
    """Summarise a store from its manifest, without reading its data.

    Parameters
    ----------
    path : path
        The store's folder.
    verify : bool
        Read every file too, and raise `InputError` if one is damaged.

    Returns
    -------
    StoreSummary
        Its homes, dates, energy and size.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28).readings, "store")
    >>> loadflock.describe_store("store", verify=True).resolutions
    {'intervals': 40}
    """
    folder = Folder.at(path)
    manifest = folder.manifest()
    if verify:
        checked = on_threads(lambda entry: len(folder.content(entry)), manifest.needed)
        for _ in progress.track(manifest.needed, phrase("verifying")):
            next(checked)
    return summary_of(manifest)


def list_imports(path: StorePath) -> pl.DataFrame:
    """List a store's imports, from the first.

    Parameters
    ----------
    path : path
        The store's folder.

    Returns
    -------
    polars.DataFrame
        `number`, `time`, `is_undone`, `first_date`, `last_date`, `homes`, the days and bills that
        were added and corrected, whether "customers" and "weather" are among its `tables`, and the
        names of its `files`.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28).readings, "store")
    >>> loadflock.list_imports("store").select("number", "homes", "is_undone").rows()
    [(1, 40, False)]
    """
    folder = Folder.at(path)
    manifest = folder.manifest()
    sources = folder.table(manifest.files, "sources")
    names = {} if sources is None else dict(sources.group_by("import").agg("name").rows())
    rows = [
        dict(each)
        | each.totals
        | {"tables": [name for name, _, _ in each.changed if name in ("customers", "weather")]}
        | {"files": names.get(each.number, [])}
        for each in manifest.imports
    ]
    return pl.DataFrame(
        [[row[name] for name in _IMPORT_COLUMNS] for row in rows], _IMPORT_COLUMNS, orient="row"
    )


def undo_import(path: StorePath, number: int | None = None) -> int:
    """Take an import back out of a store, and restore what it corrected.

    Parameters
    ----------
    path : path
        The store's folder.
    number : int, optional
        One of the last twelve imports; by default the latest. An earlier one can be undone unless
        a later one changed the same months, or went on from its registers.

    Returns
    -------
    int
        The number of the import that was undone.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28).readings, "store")
    >>> loadflock.undo_import("store"), loadflock.describe_store("store").homes
    (1, 0)
    """
    with changing(Folder.at(path)) as change:
        return editing.undo(change, number).number


def erase_customers(path: StorePath, ids: str | Sequence[str]) -> list[str]:
    """Erase customers from all that a store holds, for good. Later imports leave them out.

    Parameters
    ----------
    path : path
        The store's folder.
    ids : str or list of str
        Ids as in the readings, or accounts of the customer table.

    Returns
    -------
    list of str
        The ids that were erased, with any others that their meters have had.

    Examples
    --------
    >>> import loadflock
    >>> readings = loadflock.demo_homes(40, 28).readings
    >>> done = loadflock.import_meters(readings, "store")
    >>> erased = loadflock.erase_customers("store", readings["meter_id"][0])
    >>> loadflock.import_meters(readings, "store").erased_homes, done.summary.homes
    (1, 40)
    """
    if not any(map(str.strip, asked := _as_list(ids))):
        raise InputError(phrase("nobody_named"))
    with changing(Folder.at(path)) as change:
        erased = editing.erase(change, asked)
        erase_from_workbench(change.folder.path, erased)
        return erased
