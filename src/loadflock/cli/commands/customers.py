"""`loadflock cluster`, `rfm`, `classify` and `compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import Fitting, TableJob, option

_FORMATS = "CSV, Excel or Parquet, perhaps in gzip or zip."
TableFile = Annotated[Path, Argument(metavar="TABLE", help=_FORMATS)]
SalesFile = Annotated[Path, Argument(metavar="TRANSACTIONS", help=f"Sales lines: {_FORMATS}")]


@dataclass
class ColumnChoice:
    """Which columns to use."""

    columns: str | None = option("A,B,...", "Use exactly these.", "those that hold measures")
    ignore: str | None = option("A,B,...", "Leave these out.")


@dataclass
class Preparing:
    describe: str | None = option("A,B,...", "Report these by segment, but do not cluster on them.")
    label_column: str | None = option("COLUMN", "Known classes, to report agreement with.")
    select: int | None = option("N", "Keep the N columns that best separate the labels (ANOVA).")
    pca: float | None = option("N|SHARE", "Keep N principal components, or this share of variance.")
    outliers: bool | None = option(None, "Flag outliers and keep them out of the fit.", "yes")


def cluster(
    table: TableFile,
    fitting: Fitting,
    choice: ColumnChoice,
    preparing: Preparing,
    job: TableJob,
    previous: Path | None = shared.PREVIOUS,
    previous_assignments: Path | None = shared.PREVIOUS_ASSIGNMENTS,
) -> None:
    """Divide the rows of any customer table into named segments, with a report and a model.

    \b
    Examples:
      loadflock cluster customers.csv --out out
      loadflock cluster customers.xlsx --id-column account --ignore age --k 5 --lang zh
      loadflock cluster iris.csv --label-column species --select 2
      loadflock assign next_month.csv --model out/model.json --out next_month
    """
    settings = job.settings("table", choice, preparing) | fitting.settings(job.config)
    settings |= {"previous": previous, "previous_assignments": previous_assignments}
    job.run(loadflock.cluster_table, table, **settings)


@dataclass
class Sales:
    as_of: str | None = option("YYYY-MM-DD", "Count up to this day.", "the last in the data")
    date_column: str | None = option("COLUMN", "When the line was sold.")
    amount_column: str | None = option("COLUMN", "The line's value.")
    quantity_column: str | None = option("COLUMN", "Units, to multiply by the price.")
    price_column: str | None = option("COLUMN", "The price of one unit.")
    invoice_column: str | None = option("COLUMN", "The order or invoice number.")
    status_column: str | None = option("COLUMN", "Marks refunds and cancellations.")
    date_order: str | None = option("dmy|mdy", "How to read 03/04/2024.")


def rfm(transactions: SalesFile, sales: Sales, job: TableJob) -> None:
    """Turn sales lines into recency, frequency and money per customer, ready for `cluster`.

    \b
    Examples:
      loadflock rfm sales.csv --out out
      loadflock cluster out/customers.csv --out out
      loadflock rfm orders.xlsx --id-column buyer --amount-column paid --as-of 2025-12-31
    """
    job.run(loadflock.rfm, transactions, **job.settings("rfm", sales))


@dataclass
class Labelling:
    label_column: str | None = option("COLUMN", "The classes to learn.  [required]")
    group_column: str | None = option("COLUMN", "Keep rows that share this, as a well, together.")
    depth_column: str | None = option("COLUMN", "Draw the classes along this.")
    predict: str | None = option("TABLE", "Label these rows.", "the table's own")
    labels: str | None = option("TABLE", "Take the label column from here, matched by id.")
    k: str | None = option("N|auto", "Neighbours that vote.", "auto")
    metric: str | None = option("NAME", "euclidean, manhattan or chebyshev.", "euclidean")
    vote: str | None = option("majority|distance", "Equal votes, or more if nearer.", "majority")
    scaling: str | None = option("NAME", "robust, zscore, minmax or none.", "robust")
    test_share: float | None = option("SHARE", "Held out for the test.", 0.25)
    test_groups: str | None = option("A,B,...", "Hold out exactly these groups.")
    seed: int | None = shared.SEED


def classify(table: TableFile, labelling: Labelling, choice: ColumnChoice, job: TableJob) -> None:
    """Label rows by their nearest labelled neighbours, and test how well that works.

    \b
    Examples:
      loadflock classify iris.csv --label-column species --predict new_flowers.csv
      loadflock classify logs.csv --label-column rock --group-column well
      loadflock classify customers.csv --labels out/assignments.csv \\
          --label-column segment_name --out unmetered
    """
    job.run(loadflock.classify, table, **job.settings("classify", labelling, choice))


@dataclass
class Comparing:
    k: str | None = option("N", "Number of segments.")
    runs: int | None = option("N", "Of each method.", 10)
    m: str | None = option("M|auto", "Fuzziness, for all methods.", "auto")
    max_rows: int | None = option("N", "A larger table is sampled.", 20000)
    restarts: int | None = option("N", "Starts of FCM restarts.", "as many as equal time allows")
    scaling: str | None = shared.SCALING
    outliers: bool | None = option(None, "Keep outliers out.", "yes")
    seed: int | None = option("N", "Of the first run.", 0)
    device: str | None = shared.DEVICE
    model: str | None = option("FILE", "Take features and scales from this model.json.")


def compare(table: TableFile, comparing: Comparing, choice: ColumnChoice, job: TableJob) -> None:
    """Try plain FCM, restarts and the swarms on your own table, and see which ends best.

    \b
    Examples:
      loadflock compare customers.csv --k 5
      loadflock compare out/assignments.csv --k 4 --runs 20
    """
    from loadflock.customers.compare.api import NOT_COMPARED

    settings = job.settings("table", choice)
    settings |= job.config.table("clustering", swarm=job.config.table("swarm") or None)
    settings |= job.config.table("compare", comparing)
    used = {key: value for key, value in settings.items() if key not in NOT_COMPARED}
    job.run(loadflock.compare_methods, table, **used)
