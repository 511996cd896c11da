"""Meter exports to the day table.

inputs      opens files, folders and archives, and gives each file, sheet and block a role
formats/    NEM12 and Green Button, whose standards are their plan
layout/     the plan for any other table: `columns` finds ids, labels and times, `roles` and
            `arithmetic` settle what each stream of numbers is, and `rows` carries that out
assemble/   readings to disk (`shuffle`), and back a `bucket` of meters at a time, through
            duplicates, intervals, registers and spans to `placing`: days, periods and rates
validation  judges the data as a whole; `accounts` joins the customer table and the `labels`
pipeline    runs the stages as tasks; `plan` and `inspection` tell how the files were read
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from loadflock.meters.days import Where
from loadflock.meters.reading.layout.vocabulary import Direction
from loadflock.meters.reading.options import Conflicts
from loadflock.tables.parsing.dates import DateOrder
from loadflock.tables.parsing.numbers import Decimal
from loadflock.tables.source import TableSource

if TYPE_CHECKING:
    from loadflock.meters.views import MeterData


def read_meters(
    source: TableSource | Sequence[TableSource],
    *,
    customers: TableSource | None = None,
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
) -> "MeterData":
    """Read meter exports into the cleaned day table.

    Whatever is not given is worked out from the files. Where two readings of them would both fit,
    an `InputError` shows both and names the keyword that chooses.

    Parameters
    ----------
    source : path, data frame, or list of these
        CSV, Excel, Parquet, NEM12 or Green Button files, or folders and archives of them. Or a
        store, which `open_store` describes.
    customers : path or data frame, optional
        A table of ids with account status, transformer area, multiplier and attributes.
    where : mapping, optional
        Keep only some homes, as in {"area": ["A1", "A2"], "dwelling": "flat"}. A column is one of
        the customers', `id` or `resolution`. Texts such as "area=A1" serve too.
    first_date, last_date : date or str, optional
        Keep only these days and those between. "2025-07" stands for the whole month.
    unit : str, optional
        "kWh", "Wh", "MWh", "kW", "W" or "MW", perhaps with a scale, as in "0.1 kWh".
    stamps : {"start", "end"}, optional
        Which end of its interval a time stamp marks.
    period : {"day", "month"}, optional
        Whether readings that are weeks apart are single days, or all the use between them.
    timezone : str, optional
        The homes' zone, such as "Asia/Shanghai".
    cumulative, multiply : bool, optional
        Whether values are running totals, and whether to apply the multiplier.
    conflicts : {"first", "last", "largest", "smallest", "sum"}, optional
        What to make of different readings for one meter and time.
    cleaning : mapping, optional
        Thresholds, by the keys of the settings table `[cleaning]`.
    scheduler : str or dask.distributed.Client, optional
        "local", or the address of a Dask cluster.
    id_column, time_column, value_column, export_column : str, optional
        Columns by name. "A,B" names two.
    labels : mapping, optional
        What the labels of rows mean, as {"A": "import"}. Other rows are left out.
    layout : {"long", "meter-columns"}, optional
        Whether each value column is a meter.
    meter_id : str, optional
        The id for files that name no meter.
    negative : {"import", "export"}, optional
        The flow that a minus sign marks.
    day_one : date or str, optional
        The date of day 1, where days are numbered.
    date_order, decimal, encoding, sheet : str, optional
        How cells and files are written, as "dmy", "comma", "gbk" and a tab's name or number.
    roles, layouts : mapping, optional
        A corrected or kept plan, such as `plan.layouts` of an earlier result.
    work_folder : path, optional
        Where temporary files go.

    Returns
    -------
    MeterData
        A `DayTable` with its `plan`. A large one lies in a temporary folder while it is in use.

    Examples
    --------
    >>> import polars as pl
    >>> frame = pl.DataFrame({"meter": "007", "date": ["2024-07-01", "2024-07-02"], "use": [8, 9]})
    >>> days = read_meters(frame, unit="kWh")
    >>> days.meters["id"].to_list(), days.books.measured_kwh, days.plan.interval_minutes
    (['007'], 17.0, 1440)
    """
    keywords = dict(locals())
    from loadflock.meters.sources import open_source  # which is built on this package

    return open_source(**keywords, needs_local_time=True)
