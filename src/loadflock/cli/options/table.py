"""The options that say how to read a customer table."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.sources import MeterSource
from loadflock.errors import InputError

TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, Excel or Parquet, perhaps in gzip or zip.")
]


def column_option(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


def columns_option(help: str) -> Any:
    return Option(metavar="A,B,...", help=help)


@dataclass
class TableReading:
    id_column: Annotated[str | None, column_option("Column that names the customer.")] = None
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="How to read 1,234 and 1.234.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Text encoding, such as gbk.")] = (
        None
    )
    sheet: Annotated[str | None, Option(metavar="NAME", help="The Excel sheet to read.")] = None

    def settings(self, config: Config, table: str, /, **options: Any) -> dict[str, Any]:
        """The keys of [read] that apply, under those of the command's own `table`."""
        keys = {*asdict(self), "date_order"}
        shared = {key: value for key, value in config.table("read").items() if key in keys}
        return shared | config.table(table, **asdict(self), **options)


def as_table(source: MeterSource, config: Config) -> tuple[Path, dict[str, Any]]:
    """The file and reading options that `assign` was given, where its model is of a table."""
    if len(source.files) > 1:
        raise InputError(f"This model scores one table at a time, not {len(source.files)} files.")
    keys = asdict(TableReading())
    options = config.table("table") | source.options(config)
    return source.files[0], {key: value for key, value in options.items() if key in keys}


@dataclass
class ColumnChoice:
    columns: Annotated[
        str | None, columns_option("Use exactly these.  [default: those that hold measures]")
    ] = None
    ignore: Annotated[str | None, columns_option("Leave these out.")] = None
