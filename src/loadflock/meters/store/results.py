"""What an import did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from loadflock.meters.days import MeterResult
from loadflock.meters.reading.plan import ReadingPlan
from loadflock.meters.store.merging import OUTCOME, OUTCOMES
from loadflock.meters.store.opening import StoreSummary

_NO_OUTCOMES: dict[str, Any] = {
    "id": pl.String,
    "outcome": OUTCOME,
    "is_period": pl.Boolean,
    "month": pl.Date,
    "before_kwh": pl.Float64,
    "after_kwh": pl.Float64,
    "count": pl.UInt32,
    "first_date": pl.Date,
    "last_date": pl.Date,
}


@dataclass(frozen=True, repr=False)
class MeterImport(MeterResult):
    """What `import_meters` returns.

    Attributes
    ----------
    number : int or None
        Its place among the store's imports. None if it changed nothing, and so left no trace.
    months : polars.DataFrame
        A row for each `month` and `kind` ("days" or "bills"): the `homes`, how many days or bills
        were `added`, `corrected`, `completed` (gaps or detail filled in), `unchanged`, or at odds
        with finer data that stays (`finer_kept`), and `added_kwh` and `corrected_kwh`, the change.
    totals : dict
        The same for the whole import, as `days_added`, `bills_corrected` and so on, with `files`,
        `homes`, `new_homes` and `corrected_homes`.
    corrections : polars.DataFrame
        A row for each home and month that was corrected: `id`, `kind`, `first_date`, `last_date`,
        `count`, `before_kwh` and `after_kwh`.
    known_files : int
        Files that were passed over, because the store has them already.
    erased_homes : int
        Customers in the input who were erased from the store, and so were left out.
    tables : tuple of str
        Which of "customers", "weather", "labels", "homes" and "renamed" changed.
    plan : ReadingPlan or None
        How the files were read.
    summary : StoreSummary
        The store as the import left it.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> bill = pl.DataFrame({"id": "A", "month": "2025-01", "kWh": [310]})
    >>> loadflock.import_meters(bill, "store").totals["bills_added"]
    1
    >>> loadflock.import_meters(bill.with_columns(kWh=280), "store").corrections.row(0)[-2:]
    (310.0, 280.0)
    """

    kind: ClassVar[str] = "imports"
    main_table: ClassVar[str] = "months"

    number: int | None
    months: pl.DataFrame
    totals: dict[str, Any]
    corrections: pl.DataFrame
    known_files: int
    erased_homes: int
    tables: tuple[str, ...]
    plan: ReadingPlan | None
    summary: StoreSummary


def tally(outcomes: Sequence[pl.DataFrame]) -> tuple[dict[str, Any], pl.DataFrame, pl.DataFrame]:
    """Return an import's totals, months and corrections, from what each shard found."""
    rows = pl.concat([pl.DataFrame(schema=_NO_OUTCOMES), *outcomes], how="diagonal")
    rows = rows.with_columns(
        kind=pl.when("is_period").then(pl.lit("bills")).otherwise(pl.lit("days"))
    )
    outcome, change = pl.col("outcome"), pl.col("after_kwh") - pl.col("before_kwh")
    months = rows.group_by("month", "kind").agg(
        homes=pl.col("id").n_unique(),
        **{name: pl.col("count").filter(outcome == name).cast(pl.Int64).sum() for name in OUTCOMES},
        added_kwh=change.filter(outcome != "corrected").sum().round(6),
        corrected_kwh=change.filter(outcome == "corrected").sum().round(6),
    )
    months = months.sort("month", "kind").with_columns(pl.col("month").dt.strftime("%Y-%m"))
    corrections = rows.filter(outcome="corrected").sort("id", "first_date")
    corrections = corrections.select(
        "id", "kind", "first_date", "last_date", "count", pl.col("before_kwh", "after_kwh").round(6)
    )
    totals: dict[str, Any] = {
        f"{kind}_{name}": months.filter(kind=kind)[name].sum()
        for kind in ("days", "bills")
        for name in OUTCOMES
    }
    totals |= {name: round(months[name].sum(), 6) for name in ("added_kwh", "corrected_kwh")}
    totals |= {"homes": rows["id"].n_unique(), "corrected_homes": corrections["id"].n_unique()}
    return totals, months, corrections
