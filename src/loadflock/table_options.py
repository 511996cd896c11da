"""The options that say how to read any table, whatever it holds."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.settings import AnyCase, Settings
from loadflock.tables import read_table
from loadflock.tables.table import Table

MAX_COLUMNS = 2000


class TableOptions(Settings):
    """The keys of [read] that do not concern meters."""

    id_column: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    decimal: Annotated[Literal["point", "comma"] | None, AnyCase] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, AnyCase] = None

    def open(self, source: Any) -> Table:
        """Read a table of customers or sales, from a path or a data frame."""
        table = read_table(source, encoding=self.encoding, sheet=self.sheet, units=False)
        if not len(table):
            raise InputError(Phrase("files.empty_frame", name=table.name))
        if (count := len(table.columns)) > MAX_COLUMNS:
            raise InputError(
                Phrase("files.too_many_measures", name=table.name, count=count, limit=MAX_COLUMNS)
            )
        # Polars would take these names for patterns.
        patterns = {name: f"{name} " for name in table.columns if re.fullmatch(r"\*|\^.*\$", name)}
        return replace(table, frame=table.frame.rename(patterns))
