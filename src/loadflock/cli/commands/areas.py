"""`loadflock areas`."""

from dataclasses import dataclass

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option

_BEYOND = "2 beyond any in --weather"


@dataclass
class Transformers:
    capacities: str | None = option("FILE", "Table of each area's capacity, in kVA.")
    capacity_column: str | None = option("COLUMN", "Its column of capacities, if in doubt.")
    power_factor: float | None = option("PF", "Turns kVA into kW.", 0.9)
    heavy_above: float | None = option("LOADING", "Above this, an area is heavy.", 0.8)
    heavy_hours: float | None = option("H", "If it lasts so many hours on end.", 0)
    overload_above: float | None = option("LOADING", "Above this, it is overloaded.", 1)
    overload_hours: float | None = option("H", "If it lasts so many hours on end.", 0)


@dataclass
class Scenarios:
    horizon: int | None = option("DAYS", "Coming days for the chance of overload.", 7)
    hot_c: float | None = option("C", "Mean temperature of the hot day.", _BEYOND)
    cold_c: float | None = option("C", "Mean temperature of the cold day.", _BEYOND)
    more_cars: float | None = option("SHARE", "Of the homes, to give a car.", 0.2)
    more_cooling: float | None = option("SHARE", "Of the homes, to give air conditioning.", 0.2)


def areas(
    transformers: Transformers, scenarios: Scenarios, planning: Planning, job: MeterJob
) -> None:
    """Find each transformer's peak and loading, what makes that peak, and its headroom.

    The customer table gives each home's area, in a column such as "area" or "台区".

    \b
    Examples:
      loadflock areas readings.csv --customers customers.csv --capacities transformers.csv
      loadflock areas readings.csv --customers customers.csv --capacities transformers.csv
          --weather weather.csv --heavy-hours 2 --overload-hours 2 --more-cars 0.3
    """
    from loadflock.planning.areas.api import AreaSettings
    from loadflock.planning.areas.capacities import read_capacities

    settings = job.config.table("areas", transformers, scenarios, planning)
    listed = settings.pop("capacities", None)
    AreaSettings.check(settings, loadflock.assess_areas)
    if listed is not None:
        encoding = job.source.options(job.config).get("encoding")
        settings["capacities"] = read_capacities(listed, settings.get("capacity_column"), encoding)
    job.run(loadflock.assess_areas, listed if isinstance(listed, str) else None, **settings)
