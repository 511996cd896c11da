"""`loadflock areas`."""

from dataclasses import dataclass

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option


@dataclass
class Transformers:
    capacities: str | None = option("FILE")
    capacity_column: str | None = option("COLUMN")
    power_factor: float | None = option("PF", default=0.9)
    heavy_above: float | None = option("LOADING", default=0.8)
    heavy_hours: float | None = option("H", default=0)
    overload_above: float | None = option("LOADING", default=1)
    overload_hours: float | None = option("H", default=0)


@dataclass
class Scenarios:
    horizon: int | None = option("DAYS", default=7)
    hot_c: float | None = option("C")
    cold_c: float | None = option("C")
    more_cars: float | None = option("SHARE", default=0.2)
    more_cooling: float | None = option("SHARE", default=0.2)


def areas(
    transformers: Transformers, scenarios: Scenarios, planning: Planning, job: MeterJob
) -> None:
    """Run `loadflock areas`."""
    from loadflock.planning.areas.api import AreaSettings
    from loadflock.planning.areas.capacities import read_capacities

    settings = job.config.table("areas", transformers, scenarios, planning)
    listed = settings.pop("capacities", None)
    AreaSettings.check(settings, loadflock.assess_areas)
    if listed is not None:
        encoding = job.source.options(job.config).get("encoding")
        settings["capacities"] = read_capacities(listed, settings.get("capacity_column"), encoding)
    job.run(loadflock.assess_areas, listed if isinstance(listed, str) else None, **settings)
