"""The options that say how to read a customer table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import option

TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, Excel or Parquet, perhaps in gzip or zip.")
]


@dataclass
class TableReading:
    """How to read any table."""

    id_column: str | None = option("COLUMN", "Column that names the customer.")
    decimal: str | None = option("point|comma", "How to read 1,234 and 1.234.")
    encoding: str | None = option("NAME", "Text encoding, such as gbk.")
    sheet: str | None = option("NAME", "The Excel sheet to read.")

    def settings(self, config: Config, table: str, /, *groups: Any) -> dict[str, Any]:
        """Return the keys of [read] that apply, under those of the command's own `table`."""
        from loadflock.table_options import TableOptions

        return TableOptions.among(config.table("read")) | config.table(table, self, *groups)


@dataclass
class ColumnChoice:
    """Which columns to use."""

    columns: str | None = option("A,B,...", "Use exactly these.", "those that hold measures")
    ignore: str | None = option("A,B,...", "Leave these out.")
