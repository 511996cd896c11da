"""The record that says how one kind of result is put into words, a page and files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from typing import Any, Generic, TypeVar

import polars as pl

from loadflock.language import Language, Phrase
from loadflock.meters.days import MeterResult
from loadflock.report.page import Page

R = TypeVar("R")
REPORT_FILE = "report.html"
MODEL_FILE = "model.json"  # outlives the run that made it, so it is never stale


@dataclass(frozen=True)
class Report(Generic[R]):
    """One kind of result's report. Each module of `pages` has one, as `REPORT`.

    Attributes
    ----------
    file_names
        Every file that it can write besides report.html. One that a run does not write is
        removed, so that an earlier run's cannot mislead.
    files
        Gives their contents by name, as `write_outputs` takes them. Sheet names and values for
        JSON may be phrases.
    findings, notes
        Give the sentences of the result's attributes of those names.
    page
        Gives the page, for a kind that has one.
    """

    file_names: tuple[str, ...]
    files: Callable[[R, Language], dict[str, Any]]
    findings: Callable[[R], Iterable[Phrase]]
    notes: Callable[[R], Iterable[Phrase]]
    page: Callable[[R], Page] | None = None

    @property
    def output_names(self) -> list[str]:
        """Every file that saving may write or remove."""
        return [*self.file_names, REPORT_FILE] if self.page else list(self.file_names)

    def all_findings(self, result: R) -> list[Phrase]:
        """Return the result's findings."""
        return list(self.findings(result))

    def all_notes(self, result: R) -> list[Phrase]:
        """Return what reading found, then the result's own notes."""
        read = result.quality if isinstance(result, MeterResult) else ()
        return [*(finding.sentence for finding in read), *self.notes(result)]

    def notebook_view(self, result: R) -> str:
        """Return the findings and notes as HTML. Like the page, it holds no customer ids."""
        findings, notes = (
            "".join(f"<li>{escape(str(sentence))}</li>" for sentence in sentences)
            for sentences in (self.all_findings(result), self.all_notes(result))
        )
        folded = f"<details><summary>Notes</summary><ul>{notes}</ul></details>" if notes else ""
        return f"<div><b>{escape(type(result).__name__)}</b><ul>{findings}</ul>{folded}</div>"


def with_workbook(*tables: tuple[str | None, Phrase | None, pl.DataFrame | None]) -> dict[str, Any]:
    """Return CSV files and results.xlsx, from each table's file name, sheet name and frame."""
    sheets = [(sheet, frame) for _, sheet, frame in tables if sheet and frame is not None]
    return {name: frame for name, _, frame in tables if name} | {"results.xlsx": sheets}
