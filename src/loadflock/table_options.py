"""The options that say how to read any table, whatever it holds."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from loadflock.errors import InputError
from loadflock.settings import Settings
from loadflock.tables import read_table
from loadflock.tables.table import Table

MAX_COLUMNS = 2000

Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class TableOptions(Settings):
    """The keys of [read] that do not concern meters."""

    id_column: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    decimal: Annotated[Literal["point", "comma"] | None, Lower] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Lower] = None

    def open(self, source: Any) -> Table:
        """Read a table of customers or sales, from a path or a data frame."""
        sheet = None if self.sheet is None else str(self.sheet)
        table = read_table(source, encoding=self.encoding, sheet=sheet, units=False)
        if not len(table):
            raise InputError(f"{table.name} has no rows.")
        if len(table.columns) > MAX_COLUMNS:
            raise InputError(
                f"{table.name} has {len(table.columns):,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. The estimators, such as PSOFuzzyCMeans, take wider arrays."
            )
        # Polars would take these names for patterns.
        patterns = {name: f"{name} " for name in table.columns if re.fullmatch(r"\*|\^.*\$", name)}
        return replace(table, frame=table.frame.rename(patterns))
