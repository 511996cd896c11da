"""The options that say which meter and weather files to read, and how."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from loadflock.cli.options.config import Config

if TYPE_CHECKING:
    import polars as pl

_OUTSIDE_READ = ("customers", "scheduler", "where", "first_date", "last_date")


@dataclass
class MeterSource:
    files: Annotated[list[Path], Argument(metavar="FILE")]
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE")] = None
    first_date: Annotated[str | None, Option("--from", metavar="DATE")] = None
    last_date: Annotated[str | None, Option("--to", metavar="DATE")] = None
    unit: Annotated[str | None, Option(metavar="kWh|Wh|kW|W")] = None
    stamps: Annotated[str | None, Option(metavar="start|end")] = None
    period: Annotated[str | None, Option(metavar="day|month")] = None
    cumulative: Annotated[bool | None, Option()] = None
    multiply: Annotated[bool | None, Option()] = None
    negative: Annotated[str | None, Option(metavar="import|export")] = None
    conflicts: Annotated[str | None, Option(metavar="first|last|largest|smallest|sum")] = None
    timezone: Annotated[str | None, Option(metavar="ZONE")] = None
    date_order: Annotated[str | None, Option(metavar="dmy|mdy")] = None
    day_one: Annotated[str | None, Option(metavar="DATE")] = None
    decimal: Annotated[str | None, Option(metavar="point|comma")] = None
    encoding: Annotated[str | None, Option(metavar="NAME")] = None
    sheet: Annotated[str | None, Option(metavar="NAME")] = None
    id_column: Annotated[str | None, Option(metavar="COLUMN")] = None
    time_column: Annotated[str | None, Option(metavar="COLUMN")] = None
    value_column: Annotated[str | None, Option(metavar="COLUMN")] = None
    export_column: Annotated[str | None, Option(metavar="COLUMN")] = None
    labels: Annotated[str | None, Option(metavar="A=import,B=export")] = None
    layout: Annotated[str | None, Option(metavar="long|meter-columns")] = None
    meter_id: Annotated[str | None, Option(metavar="ID")] = None
    customers: Annotated[Path | None, Option(metavar="FILE")] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS|local")] = None
    work_folder: Annotated[Path | None, Option(metavar="DIR")] = None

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
    weather: Annotated[Path | None, Option(metavar="FILE")] = None
    weather_unit: Annotated[str | None, Option(metavar="C|F")] = None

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
