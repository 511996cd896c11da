"""The options that say which meter and weather files to read, and how."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from loadflock.cli.options.config import Config

if TYPE_CHECKING:
    import polars as pl

_OUTSIDE_READ = ("customers", "scheduler", "where", "first_date", "last_date")


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass
class MeterSource:
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE",
            help="A store, or meter exports and folders of them: CSV, Excel, Parquet, NEM12, Green "
            "Button, gzip, zip.",
        ),
    ]
    where: Annotated[
        list[str] | None, _text("COLUMN=VALUE", "Only the homes with this value. May be repeated.")
    ] = None
    first_date: Annotated[
        str | None, Option("--from", metavar="DATE", help="Only from this day or month on.")
    ] = None
    last_date: Annotated[
        str | None, Option("--to", metavar="DATE", help="Only up to the end of this day or month.")
    ] = None
    unit: Annotated[
        str | None, _text("kWh|Wh|kW|W", "Unit of the values, if the file does not say.")
    ] = None
    stamps: Annotated[
        str | None, _text("start|end", "Which end of its interval a time stamp marks.")
    ] = None
    period: Annotated[
        str | None, _text("day|month", "What readings that are weeks apart each cover.")
    ] = None
    cumulative: Annotated[
        bool | None, Option(help="Values are running register totals. Detected if not given.")
    ] = None
    multiply: Annotated[
        bool | None, Option(help="Apply the multiplier column. By default, to registers only.")
    ] = None
    negative: Annotated[
        str | None, _text("import|export", "Which flow a minus sign marks. By default, export.")
    ] = None
    conflicts: Annotated[
        str | None,
        _text(
            "first|last|largest|smallest|sum", "What to make of different readings for one time."
        ),
    ] = None
    timezone: Annotated[
        str | None, _text("ZONE", "The homes' time zone, such as Asia/Shanghai.")
    ] = None
    date_order: Annotated[str | None, _text("dmy|mdy", "How to read 03/04/2024.")] = None
    day_one: Annotated[str | None, _text("DATE", "The date of day 1, where days are numbered.")] = (
        None
    )
    decimal: Annotated[str | None, _text("point|comma", "How to read 1,234 and 1.234.")] = None
    encoding: Annotated[str | None, _text("NAME", "Text encoding, such as gbk.")] = None
    sheet: Annotated[str | None, _text("NAME", "Read only this Excel sheet.")] = None
    id_column: Annotated[str | None, _text("COLUMN", "Column that names the meter.")] = None
    time_column: Annotated[
        str | None, _text("COLUMN", "Column of time stamps, or two as DATE,TIME.")
    ] = None
    value_column: Annotated[
        str | None, _text("COLUMN", "Column of readings, or several to add, as A,B.")
    ] = None
    export_column: Annotated[str | None, _text("COLUMN", "Column of energy sent to the grid.")] = (
        None
    )
    labels: Annotated[
        str | None, _text("A=import,B=export", "What the labels of rows mean. Others are left out.")
    ] = None
    layout: Annotated[
        str | None,
        _text("long|meter-columns", "Say whether each value column is a meter of its own."),
    ] = None
    meter_id: Annotated[str | None, _text("ID", "Id for files that name no meter.")] = None
    customers: Annotated[
        Path | None, _text("FILE", "Customer table: account status, transformer area, attributes.")
    ] = None
    scheduler: Annotated[
        str | None, _text("ADDRESS|local", "Spread the work over a Dask cluster.")
    ] = None
    work_folder: Annotated[
        Path | None, _text("DIR", "Where temporary files go. All Dask workers must see it.")
    ] = None

    def options(self, config: Config) -> dict[str, Any]:
        """The keys of the [read] table."""
        from loadflock.meters.reading.options import ReadOptions

        given = asdict(self)
        for name in ("files", *_OUTSIDE_READ):
            del given[name]
        table = config.table("read", **given)
        ReadOptions.parse(table, "[read]")  # names a misspelt key, which is no keyword
        return table

    def arguments(self, config: Config) -> dict[str, Any]:
        """The keyword arguments of `read_meters`."""
        others = {name: getattr(self, name) for name in _OUTSIDE_READ}
        return self.options(config) | others | {"cleaning": config.table("cleaning")}


@dataclass
class WeatherSource:
    weather: Annotated[
        Path | None, _text("FILE", "Temperatures at any step: means, or minima and maxima.")
    ] = None
    weather_unit: Annotated[
        str | None, _text("C|F", "Unit of the temperatures, if the file does not say.")
    ] = None

    def read(self, source: MeterSource, config: Config) -> "pl.DataFrame | None":
        from loadflock.meters.reading.weather import read_weather

        if self.weather is None:
            return None
        options = source.options(config)
        return read_weather(
            self.weather,
            unit=self.weather_unit,
            timezone=options.get("timezone"),
            date_order=options.get("date_order"),
            encoding=options.get("encoding"),
        )


# The options that are seldom needed, because the files themselves say.
READING_OPTIONS = {*MeterSource.__annotations__, "weather_unit"} - {"files", *_OUTSIDE_READ}
