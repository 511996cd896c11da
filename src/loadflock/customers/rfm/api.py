"""Recency, frequency, money and their companions, for each customer of a sales ledger."""

from dataclasses import dataclass
from datetime import date
from math import pi

import polars as pl

from loadflock import progress
from loadflock.customers.transactions import TransactionOptions, find_columns, read_lines
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.language.results import Result
from loadflock.tables.source import TableSource

DAYS_PER_YEAR = 365.25


class RfmSettings(TransactionOptions):
    """The table [rfm] of a settings file."""

    as_of: date | None = None  # None is the last date in the data


@dataclass(frozen=True, repr=False)
class Rfm(Result):
    """What `rfm` returns. It serves as the table of `cluster_table` and `assign_table`.

    Attributes
    ----------
    customers : polars.DataFrame
        A row each: `id`, `recency_days`, `frequency`, `monetary`, `tenure_days`, `return_rate`
        and `seasonality`.
    books : polars.DataFrame
        The `lines` and `amount` of each `kind` of line. They add up to the whole input.
    columns : dict
        The input's column for each purpose.
    first_date, as_of : datetime.date
        The period that was counted.
    credit_lines : int
        Lines on cancellation invoices, with or without a customer.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> sales = pl.DataFrame({"customer": ["A", "B"], "date": "2025-01-05", "amount": [60, 15]})
    >>> loadflock.rfm(sales).books.rows()
    [('purchase', 2, 75.0)]
    """

    kind, main_table = "rfm", "customers"

    customers: pl.DataFrame
    books: pl.DataFrame
    columns: dict[str, str]
    first_date: date
    as_of: date
    credit_lines: int


def rfm(
    transactions: TableSource,
    *,
    as_of: date | str | None = None,
    date_column: str | None = None,
    amount_column: str | None = None,
    quantity_column: str | None = None,
    price_column: str | None = None,
    invoice_column: str | None = None,
    status_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Rfm:
    """Measure each customer's recency, frequency and money, from a table of sales lines.

    Each column is found by its heading, unless it is named here.

    Parameters
    ----------
    transactions : path or DataFrame
        A CSV, Excel or Parquet file, or a pandas or Polars frame.
    as_of : date or str, optional
        Count up to this day. By default, the last in the data.
    date_column : str, optional
        When the line was sold.
    amount_column : str, optional
        The line's value.
    quantity_column, price_column : str, optional
        Units and the price of one, whose product is the value.
    invoice_column : str, optional
        The order or invoice number.
    status_column : str, optional
        Marks refunds and cancellations.
    id_column : str, optional
        The column that names the customer. By default it is found by its heading and values.
    encoding, sheet, decimal, date_order : str, optional
        How to read a file, as for `read_meters`.

    Returns
    -------
    Rfm
        A row per customer in `customers`, and where every line went in `books`.

    Examples
    --------
    >>> import loadflock, polars as pl
    >>> dates = ["2025-01-05", "2025-03-01", "2025-02-11"]
    >>> sales = pl.DataFrame({"customer": ["A", "A", "B"], "date": dates, "amount": [60, 40, 15]})
    >>> loadflock.rfm(sales).customers["id", "recency_days", "frequency", "monetary"].rows()
    [('A', 0, 2, 100.0), ('B', 18, 1, 15.0)]
    """
    parsed = RfmSettings.picked_from(locals())
    with progress.stage(Phrase("rfm.reading")):
        table = parsed.open(transactions)
        columns = find_columns(table, parsed)
        lines = read_lines(table, columns, parsed).with_columns(day=pl.col("moment").dt.date())
    as_of = parsed.as_of or lines.select(pl.col("day").max()).item()
    lines = lines.with_columns(kind=_kind(as_of))
    if not (lines["kind"] == "purchase").any():
        until = Phrase("rfm.up_to", date=as_of) if parsed.as_of else ""
        facts = {"name": table.name, "until": until, "columns": list(columns.values())}
        raise InputError(Phrase("rfm.no_purchases", **facts))
    books = lines.group_by("kind").agg(lines=pl.len(), amount=_total(pl.col("amount")))
    known = lines.filter(~pl.col("kind").is_in(["no_customer", "later"]))
    first_date = known.select(pl.col("day").min()).item()
    credits = int(lines["credit"].sum())
    return Rfm(_customers(known, as_of), books.sort("kind"), columns, first_date, as_of, credits)


def _kind(as_of: date | None) -> pl.Expr:
    amount = pl.col("amount")
    tests = {
        "no_customer": pl.col("id").is_null(),
        "incomplete": pl.col("day").is_null() | amount.is_null(),
        "later": pl.col("day") > pl.lit(as_of, pl.Date),
        "cancelled": pl.col("void"),
        "return": amount < 0,
        "free": amount == 0,
        "purchase": amount > 0,
    }
    kinds = pl.Enum(list(tests)[::-1])
    return pl.coalesce(pl.when(test).then(pl.lit(kind, kinds)) for kind, test in tests.items())


def _total(amounts: pl.Expr) -> pl.Expr:
    # Rounded, so that the order of adding leaves no trace and a full refund comes to 0.
    total = amounts.sum().round(6)
    return pl.when(total == 0).then(0.0).otherwise(total)  # never -0


def _customers(lines: pl.DataFrame, as_of: date) -> pl.DataFrame:
    kind, amount, day = pl.col("kind"), pl.col("amount"), pl.col("day")
    money = lines.group_by("id").agg(
        monetary=_total(amount * kind.is_in(["purchase", "return"])),
        ordered=_total(amount * kind.is_in(["purchase", "cancelled"])),
    )
    purchases = lines.filter(kind == "purchase").select("id", "order", "day").unique()
    visits = purchases.group_by("id").agg(
        recency_days=(pl.lit(as_of) - day.max()).dt.total_days(),
        frequency=pl.col("order").n_unique(),
        tenure_days=(pl.lit(as_of) - day.min()).dt.total_days(),
    )
    days = purchases.select("id", "day").unique()
    seasons = days.group_by("id").agg(seasonality=_seasonality(day, as_of))
    ordered, kept = pl.col("ordered"), pl.col("monetary")
    return (
        money.join(visits, on="id", how="left")
        .join(seasons, on="id", how="left")
        .select(
            "id",
            "recency_days",
            pl.col("frequency").fill_null(0).cast(pl.Int64),
            "monetary",
            "tenure_days",
            return_rate=((ordered - kept) / ordered).fill_nan(0).clip(0, 1).round(6),
            seasonality=pl.col("seasonality").round(6),
        )
        .sort(pl.col("id").cast(pl.Float64, strict=False), "id", nulls_last=True)
    )


def _seasonality(day: pl.Expr, as_of: date) -> pl.Expr:
    """Measure how closely days gather in one part of the year, beyond what chance would give.

    That is Rayleigh's squared resultant length, less its mean for as many days drawn evenly from
    the customer's tenure. So neither a single order nor being new looks seasonal.
    """
    angle = day.cast(pl.Int32) * (2 * pi / DAYS_PER_YEAR)
    half_arc = ((pl.lit(as_of) - day.min()).dt.total_days() + 1) * (pi / DAYS_PER_YEAR)
    by_chance = (1 + (pl.len() - 1) * (half_arc.sin() / half_arc) ** 2) / pl.len()
    return (angle.cos().mean() ** 2 + angle.sin().mean() ** 2 - by_chance).clip(0)
