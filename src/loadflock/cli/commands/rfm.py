"""`loadflock rfm`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.table import TableReading, column_option


@dataclass
class Sales:
    as_of: Annotated[
        str | None,
        Option(metavar="YYYY-MM-DD", help="Count up to this day.  [default: the last in the data]"),
    ] = None
    date_column: Annotated[str | None, column_option("When the line was sold.")] = None
    amount_column: Annotated[str | None, column_option("The line's value.")] = None
    quantity_column: Annotated[str | None, column_option("Units, to multiply by the price.")] = None
    price_column: Annotated[str | None, column_option("The price of one unit.")] = None
    invoice_column: Annotated[str | None, column_option("The order or invoice number.")] = None
    status_column: Annotated[str | None, column_option("Marks refunds and cancellations.")] = None
    date_order: Annotated[str | None, Option(metavar="dmy|mdy", help="How to read 03/04/2024.")] = (
        None
    )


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
    from loadflock.customers.rfm import rfm

    settings = reading.settings(config, "rfm", **asdict(sales))
    output.prepare("rfm", transactions)
    output.save(rfm(transactions, **settings))
