"""The base of every job's result. A result holds facts and codes, and its report has the words."""

from collections.abc import Iterable
from html import escape
from importlib import import_module
from textwrap import shorten
from typing import Any, ClassVar, Self

from loadflock.language import Verbatim


class Result:
    """What every job returns. `save` and `figures` take any result.

    Attributes
    ----------
    findings : list of str
        What the job found, the most important first, as its command prints it. Each string's
        `render("zh")` gives the Chinese.
    notes : list of str
        What was assumed, left out or adjusted, in the same form.
    table : polars.DataFrame
        The main table, such as `assignments` or `bills`. A job that takes a table takes the
        result in its place.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.segment(days, k=2)
    >>> isinstance(result, loadflock.Result), result.findings[0]
    (True, '40 homes fall into 2 segments.')
    """

    # The module of `loadflock.report.pages` whose `REPORT` is for this result and its subclasses.
    kind: ClassVar[str]
    main_table: ClassVar[str]  # the attribute that `table` stands for

    @classmethod
    def report(cls) -> Any:
        """Return this kind's `Report`. It is loaded on first use, so no kind imports another."""
        return import_module(f"loadflock.report.pages.{cls.kind}").REPORT

    def for_management(self) -> Self:
        """Return the result as its findings and page show it: without any group that is small."""
        return self

    @property
    def table(self) -> Any:
        """The main table."""
        return getattr(self, self.main_table)

    @property
    def findings(self) -> list[str]:
        """What the job found, the most important first."""
        return [Verbatim.of(phrase) for phrase in self.report().all_findings(self)]

    @property
    def notes(self) -> list[str]:
        """What was assumed, left out or adjusted."""
        return [Verbatim.of(phrase) for phrase in self.report().all_notes(self)]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {shorten(self.findings[0], 120)!r}>"

    def _repr_html_(self) -> str:
        return notebook_view(self, self.findings, self.notes)


def notebook_view(result: object, findings: Iterable[str], notes: Iterable[str]) -> str:
    """Return a result's findings as HTML, with its notes folded away."""
    shown, more = ("".join(f"<li>{escape(s)}</li>" for s in each) for each in (findings, notes))
    folded = f"<details><summary>Notes</summary><ul>{more}</ul></details>" if more else ""
    return f"<div><b>{escape(type(result).__name__)}</b><ul>{shown}</ul>{folded}</div>"


def as_table(source: Any) -> Any:
    """Return a result's main table, and anything else as it is."""
    return source.table if isinstance(source, Result) else source
