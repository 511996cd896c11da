"""The [read] settings: each overrides one guess about a file."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import field_validator

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.reading.layout.vocabulary import UNCLEAR, Direction, units_in
from loadflock.settings import AnyCase
from loadflock.table_options import TableOptions
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import plain

Conflicts = Literal["first", "last", "largest", "smallest", "sum"]

# The roles of streams that are read, and of those that are not.
FLOWS = ("import", "export", "net", "generation")
_COUNTED_ELSEWHERE = ("rate", "part", "total", "register", "copy")
_OTHER_ROLES = (*_COUNTED_ELSEWHERE, "other", "label", "empty", "unknown", "ignored")
_COLUMN_OPTIONS = ("id_column", "time_column", "value_column", "export_column")


class LayoutOptions(TableOptions):
    """The options that may differ from one kind of file to another."""

    unit: str | None = None
    stamps: Annotated[Literal["start", "end"] | None, AnyCase] = None
    period: Annotated[Literal["day", "month"] | None, AnyCase] = None
    cumulative: bool | None = None
    multiply: bool | None = None
    negative: Annotated[Direction | None, AnyCase] = None
    timezone: str | None = None
    day_one: date | None = None
    time_column: str | None = None
    value_column: str | None = None
    export_column: str | None = None
    labels: dict[str, Direction] | None = None
    layout: Annotated[Literal["long", "meter-columns"] | None, AnyCase] = None
    roles: dict[str, str] | None = None

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str | None) -> str | None:
        if unit is not None and units_in(f"({unit})") in ([], [UNCLEAR]):
            raise InputError(Phrase("reading.known_units"))
        return unit and units_in(f"({unit})")[0]

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is None:
            return None
        zone = "Asia/Shanghai" if zone in ("北京", "北京时间", "东八区") else zone
        names = (files("tzdata") / "zones").read_text(encoding="utf-8").split()
        if not (found := [name for name in names if name.lower() == zone.lower() != "factory"]):
            raise InputError(Phrase("reading.known_zones"))
        return found[0]

    @field_validator("labels", mode="before")
    @classmethod
    def _from_pairs(cls, labels: Any) -> Any:
        if not isinstance(labels, str):
            return labels
        pairs = re.findall(r"(.+?)= *(\w+) *(?:,|$)", labels) or [("", labels)]
        return {label.strip(): direction.lower() for label, direction in pairs}

    @field_validator("roles")
    @classmethod
    def _known_roles(cls, roles: dict[str, str] | None) -> dict[str, str] | None:
        for role in (roles or {}).values():
            if role.partition(" ")[0] not in FLOWS and role not in _OTHER_ROLES:
                known = [*FLOWS, *_OTHER_ROLES]
                raise InputError(Phrase("reading.known_roles", role=quoted(role), known=known))
        return roles


class ReadOptions(LayoutOptions):
    conflicts: Annotated[Conflicts | None, AnyCase] = None
    meter_id: str | None = None
    work_folder: Path | None = None
    layouts: dict[str, LayoutOptions] | None = None  # by the fingerprint of a header

    def for_layout(
        self, fingerprint: str, columns: Sequence[str] = (), anywhere: Collection[str] = ()
    ) -> Self:
        """The options for one kind of file: those given, and then those kept for its layout.

        An option that names a column is for the tables that have it. `anywhere` holds the plain
        headings of all tables.
        """
        given = {name: value for name, value in self if value is not None}
        own = {plain(name): name for name in columns}
        for option in given.keys() & _COLUMN_OPTIONS:
            names = [plain(name) for name in given[option].split(",")]
            if set(names) <= set(anywhere):
                given[option] = ",".join(own[name] for name in names if name in own) or None
        kept = {n: v for n, v in (self.layouts or {}).get(fingerprint, ()) if v is not None}
        if any(map(given.get, ("value_column", "export_column", "labels", "layout"))):
            kept.pop("roles", None)
        return self.model_construct(**kept | given)

    def value_columns(self, table: Table) -> dict[Direction, list[str]]:
        """The columns that the user named for each flow."""
        named: dict[Direction, Any] = {"import": self.value_column, "export": self.export_column}
        return {flow: table.columns_named(names) for flow, names in named.items() if names}
