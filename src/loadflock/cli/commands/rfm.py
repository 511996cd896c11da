"""`loadflock rfm`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import option
from loadflock.cli.options.table import TableReading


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


def rfm(
    transactions: Annotated[
        Path, Argument(metavar="TRANSACTIONS", help="Sales lines: CSV, Excel or Parquet.")
    ],
    output: Output,
    sales: Sales,
    reading: TableReading,
    config: Config,
) -> None:
    """Turn sales lines into recency, frequency and money per customer, ready for `cluster`.

    \b
    Examples:
      loadflock rfm sales.csv --out out
      loadflock cluster out/customers.csv --out out
      loadflock rfm orders.xlsx --id-column buyer --amount-column paid --as-of 2025-12-31
    """
    from loadflock.customers.rfm.api import Rfm, RfmSettings, rfm

    settings = reading.settings(config, "rfm", sales)
    RfmSettings.check_keys(settings)
    output.prepare(Rfm, transactions)
    output.save(rfm(transactions, **settings))
