"""The [read] settings: each overrides one guess about a file."""

from pathlib import Path
from typing import Any, Literal
from zoneinfo import available_timezones

from pydantic import field_validator

from loadflock.meters.reading.layout.vocabulary import UNITS
from loadflock.table_options import TableOptions


class ReadOptions(TableOptions):
    unit: str | None = None
    stamps: Literal["start", "end"] | None = None
    cumulative: bool | None = None
    multiply: bool | None = None
    timezone: str | None = None
    time_column: str | None = None
    value_column: str | None = None
    export_column: str | None = None
    labels: dict[str, Literal["import", "export"]] | None = None
    layout: Literal["long", "meter-columns"] | None = None
    meter_id: str | None = None
    work_folder: Path | None = None

    @field_validator("stamps", "layout", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str | None) -> str | None:
        known = {name.lower(): name for name in UNITS}
        if unit is not None and unit.lower() not in known:
            raise ValueError("use kWh, Wh, MWh, kW, W or MW")
        return unit and known[unit.lower()]

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        return None if zone is None else known_zone(zone)

    @field_validator("labels", mode="before")
    @classmethod
    def _from_pairs(cls, labels: Any) -> Any:
        if not isinstance(labels, str):
            return labels
        pairs = (pair.rpartition("=") for pair in labels.split(","))
        return {label.strip(): direction.strip().lower() for label, _, direction in pairs}


def known_zone(zone: str) -> str:
    """The proper spelling of a time zone's name."""
    known = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if zone.lower() not in known:
        raise ValueError("use a name such as Asia/Shanghai, Europe/Berlin or UTC")
    return known[zone.lower()]
