"""`loadflock tariff`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Folder, Output
from loadflock.cli.options.planning import Planning
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.errors import InputError


def _print_example(name: str | None) -> None:
    if name is None:
        return
    from loadflock.planning.tariffs.loading import example_files

    if name not in (examples := example_files()):
        raise typer.BadParameter(f"choose one of {', '.join(examples)}.")
    typer.echo(examples[name].read_bytes(), nl=False)
    raise typer.Exit


@dataclass
class TariffOutput(Output):
    out: Folder = Path("out/tariff")


def tariff(
    *,
    current: Annotated[
        str, Option(metavar="TARIFF", help="The tariff in force: a TOML file or an example's name.")
    ],
    proposed: Annotated[
        list[str], Option(metavar="TARIFF", help="A tariff to compare with it. May be repeated.")
    ],
    elasticity: Annotated[
        float | None,
        Option(metavar="E", help="Assumed for the load-shifting scenario.  [default: 0.1]"),
    ] = None,
    show_example: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Print an example tariff, to copy and edit.",
            callback=_print_example,
            is_eager=True,
        ),
    ] = None,
    planning: Planning,
    output: TariffOutput,
    config: Config,
    source: MeterSource,
    weather: WeatherSource,
) -> None:
    """Bill every home under two or more tariffs, and show who wins and loses.

    Example tariffs: fujian-tiers, basic, time-of-use, night, demand-charge, yearly-tiers, seasonal.

    \b
    Examples:
      loadflock tariff readings.csv --current fujian-tiers --proposed time-of-use
      loadflock tariff --show-example time-of-use > new.toml
      loadflock tariff readings.csv --current now.toml --proposed new.toml --model out/model.json
    """
    from loadflock.planning.tariffs.api import TariffSettings, compare_tariffs, load_plans

    if stray := [path for path in source.files if path.suffix.lower() == ".toml"]:
        raise InputError(f"{stray[0]} was given as readings. Put --proposed before each tariff.")
    output.prepare("tariff", *source.files, source.customers, weather.weather)
    now, *others = load_plans(current, proposed)
    settings = config.table("tariff", elasticity=elasticity)
    arguments = planning.arguments(settings, TariffSettings, source, weather, config)
    output.save(compare_tariffs(current=now, proposed=others, **arguments))
