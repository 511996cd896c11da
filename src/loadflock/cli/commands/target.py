"""`loadflock target`."""

from dataclasses import dataclass
from pathlib import Path

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Planning, option, planning_arguments
from loadflock.cli.options.sources import MeterSource, WeatherSource


@dataclass
class Targeting:
    target_kw: float | None = option("KW", "Select homes until their potential reaches this.")
    exclude: str | None = option("FILE", "Ids that must not be approached.")
    by: str | None = option("system|area", "Whose peak to relieve. Areas need --customers.")
    peak_hours: int | None = option("N", "How many hours count as peak.", "2% of them")
    window: str | None = option("17:00-21:00", "Look for peaks only at these times.")
    shed_share: float | None = option("SHARE", "Sheddable share of load above base.", 0.3)


def target(
    targeting: Targeting,
    planning: Planning,
    output: Output,
    config: Config,
    source: MeterSource,
    weather: WeatherSource,
) -> None:
    """Rank homes for demand response by the kW they could shed in peak hours.

    \b
    Examples:
      loadflock target readings.csv
      loadflock target readings.csv --model out/model.json --target-kw 200 --exclude medical.csv
      loadflock target readings.csv --customers customers.csv --by area --target-kw 20
    """
    from loadflock.planning.targets.api import Targets, TargetSettings, rank_targets
    from loadflock.planning.targets.exclusions import read_exclusions

    settings = config.table("target", targeting, planning)
    listed = settings.pop("exclude", None)
    list_file = listed if isinstance(listed, str | Path) else None
    output.prepare(Targets, *source.files, source.customers, weather.weather, list_file)
    excluded = read_exclusions(listed)
    arguments = planning_arguments(settings, TargetSettings, source, weather, config)
    output.save(rank_targets(exclude=excluded, **arguments))
