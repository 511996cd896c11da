"""The settings file. An option given on the command line wins over it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from loadflock.errors import InputError
from loadflock.language import Phrase

TABLES = (
    "read",
    "cleaning",
    "features",
    "clustering",
    "swarm",
    "table",
    "tariff",
    "design",
    "target",
    "evaluate",
    "forecast",
    "areas",
    "rfm",
    "classify",
    "compare",
)


@dataclass
class Config:
    config: Annotated[Path | None, Option(metavar="FILE.toml")] = None

    @cached_property
    def _tables(self) -> dict[str, Any]:
        from loadflock.settings import read_toml

        tables = read_toml(self.config) if self.config else {}
        for name, table in tables.items():
            if name not in TABLES or not isinstance(table, dict):
                facts = {"path": self.config, "tables": [f"[{known}]" for known in TABLES]}
                raise InputError(Phrase("settings.unknown_table", name=name, **facts))
        return tables

    def table(self, name: str, /, *groups: Any, **options: Any) -> dict[str, Any]:
        """Return the file's table `name`, under the options and groups of them that were given."""
        for group in groups:
            options |= vars(group)
        given = {key: value for key, value in options.items() if value is not None}
        return self._tables.get(name, {}) | given
