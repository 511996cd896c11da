"""The files and findings of an RFM table. Its report comes from `cluster`."""

from collections.abc import Iterator
from typing import Any

from loadflock.customers.rfm.api import Rfm
from loadflock.language import Language, Phrase, phrases_of
from loadflock.report.page import Report

phrase = phrases_of("rfm")
FILES = ("customers.csv", "rfm_summary.json")


def _files(result: Rfm, lang: Language) -> dict[str, Any]:
    summary = {
        "customers": len(result.customers),
        "first_date": result.first_date,
        "as_of": result.as_of,
        "columns": result.columns,
        "books": result.books.to_dicts(),
        "credit_lines": result.credit_lines,
        "findings": _findings(result),
    }
    return {"customers.csv": result.customers, "rfm_summary.json": summary}


def _findings(result: Rfm) -> list[Phrase]:
    customers = result.customers
    headline = phrase(
        "headline",
        customers=len(customers),
        orders=customers["frequency"].sum(),
        money=customers["monetary"].sum(),
        first=result.first_date,
        as_of=result.as_of,
    )
    used = [phrase(f"column_{use}", name=name) for use, name in result.columns.items()]
    return [headline, phrase("columns", columns=used), *_accounts(result), phrase("next")]


def _accounts(result: Rfm) -> Iterator[Phrase]:
    if "invoice" not in result.columns:
        yield phrase("no_invoices")
    for kind, lines, amount in result.books.rows():
        yield phrase(f"{kind}", lines=lines, amount=amount)
    if result.credit_lines:
        yield phrase("credits", lines=result.credit_lines)
    if idle := (result.customers["frequency"] == 0).sum():
        yield phrase("no_purchase", count=idle)


REPORT = Report(FILES, _files, _findings, _accounts)
