"""The section that says what became of each column of a customer table."""

from collections.abc import Sequence

from loadflock.customers.columns import ColumnUse
from loadflock.customers.wording import role_phrase
from loadflock.language import Phrase
from loadflock.report.page import Column, Section, Table

_MOST_SHOWN = 100


def columns_section(uses: Sequence[ColumnUse]) -> Section:
    rows = [
        [
            use.name,
            role_phrase(use),
            Phrase(f"segment_report.{'yes' if use.used else 'no'}"),
            use.missing,
        ]
        for use in sorted(uses, key=lambda use: not use.used)[:_MOST_SHOWN]
    ]
    titles = [Phrase(f"tables.{name}") for name in ("column", "holds", "in_fit")]
    table = Table(
        [*titles, Column(Phrase("tables.missing_count"))],
        rows,
        caption=Phrase("tables.columns_caption"),
    )
    return Section(Phrase("tables.section_columns"), [table] if rows else [])
