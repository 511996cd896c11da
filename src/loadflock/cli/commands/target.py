"""`loadflock target`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Folder, Output
from loadflock.cli.options.planning import Planning
from loadflock.cli.options.sources import MeterSource, WeatherSource


@dataclass
class Targeting:
    target_kw: Annotated[
        float | None, Option(metavar="KW", help="Select homes until their potential reaches this.")
    ] = None
    exclude: Annotated[
        Path | None, Option(metavar="FILE", help="Ids that must not be approached.")
    ] = None
    by: Annotated[
        str | None,
        Option(metavar="system|area", help="Whose peak to relieve. Areas need --customers."),
    ] = None
    peak_hours: Annotated[
        int | None, Option(metavar="N", help="How many hours count as peak.  [default: 2% of them]")
    ] = None
    window: Annotated[
        str | None, Option(metavar="17:00-21:00", help="Look for peaks only at these times.")
    ] = None
    shed_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="Sheddable share of load above base.  [default: 0.3]"),
    ] = None


@dataclass
class TargetOutput(Output):
    out: Folder = Path("out/target")


def target(
    targeting: Targeting,
    planning: Planning,
    output: TargetOutput,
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
    from loadflock.planning.targets.api import TargetSettings, rank_targets
    from loadflock.planning.targets.exclusions import read_exclusions

    settings = config.table("target", **asdict(targeting))
    listed = settings.pop("exclude", None)
    list_file = listed if isinstance(listed, str | Path) else None
    output.prepare("target", *source.files, source.customers, weather.weather, list_file)
    excluded = read_exclusions(listed)
    arguments = planning.arguments(settings, TargetSettings, source, weather, config)
    output.save(rank_targets(exclude=excluded, **arguments))
