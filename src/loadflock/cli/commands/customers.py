"""`loadflock cluster`, `rfm`, `classify` and `compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import Fitting, TableJob, option

TableFile = Annotated[Path, Argument(metavar="TABLE")]
SalesFile = Annotated[Path, Argument(metavar="TRANSACTIONS")]


@dataclass
class ColumnChoice:
    """Which columns to use."""

    columns: str | None = option("A,B,...")
    ignore: str | None = option("A,B,...")


@dataclass
class Preparing:
    describe: str | None = option("A,B,...")
    label_column: str | None = option("COLUMN")
    select: int | None = option("N")
    pca: float | None = option("N|SHARE")
    outliers: bool | None = option(None, default=True)


def cluster(
    table: TableFile,
    fitting: Fitting,
    choice: ColumnChoice,
    preparing: Preparing,
    job: TableJob,
    previous: Path | None = shared.PREVIOUS,
    previous_assignments: Path | None = shared.PREVIOUS_ASSIGNMENTS,
) -> None:
    """Run `loadflock cluster`."""
    settings = job.settings("table", choice, preparing) | fitting.settings(job.config)
    settings |= {"previous": previous, "previous_assignments": previous_assignments}
    job.run(loadflock.cluster_table, table, **settings)


@dataclass
class Sales:
    as_of: str | None = option("YYYY-MM-DD")
    date_column: str | None = option("COLUMN")
    amount_column: str | None = option("COLUMN")
    quantity_column: str | None = option("COLUMN")
    price_column: str | None = option("COLUMN")
    invoice_column: str | None = option("COLUMN")
    status_column: str | None = option("COLUMN")
    date_order: str | None = option("dmy|mdy")


def rfm(transactions: SalesFile, sales: Sales, job: TableJob) -> None:
    """Run `loadflock rfm`."""
    job.run(loadflock.rfm, transactions, **job.settings("rfm", sales))


@dataclass
class Labelling:
    label_column: str | None = option("COLUMN")
    group_column: str | None = option("COLUMN")
    depth_column: str | None = option("COLUMN")
    predict: str | None = option("TABLE")
    labels: str | None = option("TABLE")
    k: str | None = option("N|auto", default="auto")
    metric: str | None = option("NAME", default="euclidean")
    vote: str | None = option("majority|distance", default="majority")
    scaling: str | None = option("NAME", default="robust")
    test_share: float | None = option("SHARE", default=0.25)
    test_groups: str | None = option("A,B,...")
    seed: int | None = shared.SEED


def classify(table: TableFile, labelling: Labelling, choice: ColumnChoice, job: TableJob) -> None:
    """Run `loadflock classify`."""
    job.run(loadflock.classify, table, **job.settings("classify", labelling, choice))


@dataclass
class Comparing:
    k: str | None = option("N")
    runs: int | None = option("N", default=10)
    m: str | None = option("M|auto", default="auto")
    max_rows: int | None = option("N", default=20000)
    restarts: int | None = option("N")
    scaling: str | None = shared.SCALING
    outliers: bool | None = option(None, default=True)
    seed: int | None = option("N", default=0)
    device: str | None = shared.DEVICE
    model: str | None = option("FILE")


def compare(table: TableFile, comparing: Comparing, choice: ColumnChoice, job: TableJob) -> None:
    """Run `loadflock compare`."""
    from loadflock.customers.compare.api import NOT_COMPARED

    settings = job.settings("table", choice)
    settings |= job.config.table("clustering", swarm=job.config.table("swarm") or None)
    settings |= job.config.table("compare", comparing)
    used = {key: value for key, value in settings.items() if key not in NOT_COMPARED}
    job.run(loadflock.compare_methods, table, **used)
