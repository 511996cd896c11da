"""The files and findings of an RFM table. Its report comes from `cluster`."""

from collections.abc import Iterator
from typing import Any

from loadflock.customers.rfm import Rfm
from loadflock.language import Language, Phrase

FILES = ("customers.csv", "rfm_summary.json")


def files(result: Rfm, lang: Language) -> dict[str, Any]:
    summary = {
        "customers": len(result.customers),
        "first_date": result.first_date,
        "as_of": result.as_of,
        "columns": result.columns,
        "books": result.books.to_dicts(),
        "credit_lines": result.credit_lines,
        "findings": findings(result),
    }
    return {"customers.csv": result.customers, "rfm_summary.json": summary}


def findings(result: Rfm) -> list[Phrase]:
    customers = result.customers
    headline = Phrase(
        "rfm.headline",
        customers=len(customers),
        orders=customers["frequency"].sum(),
        money=customers["monetary"].sum(),
        first=result.first_date,
        as_of=result.as_of,
    )
    used = [Phrase(f"rfm.column_{use}", name=name) for use, name in result.columns.items()]
    return [headline, Phrase("rfm.columns", columns=used), *_accounts(result), Phrase("rfm.next")]


def _accounts(result: Rfm) -> Iterator[Phrase]:
    if "invoice" not in result.columns:
        yield Phrase("rfm.no_invoices")
    for kind, lines, amount in result.books.rows():
        yield Phrase(f"rfm.{kind}", lines=lines, amount=amount)
    if result.credit_lines:
        yield Phrase("rfm.credits", lines=result.credit_lines)
    if idle := (result.customers["frequency"] == 0).sum():
        yield Phrase("rfm.no_purchase", count=idle)
