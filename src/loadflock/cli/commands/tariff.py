"""`loadflock tariff`."""

from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Planning, option, planning_arguments
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.errors import InputError
from loadflock.language import Phrase


def _print_example(name: str | None) -> None:
    if name is None:
        return
    from loadflock.planning.tariffs.tariff import example_files

    if name not in (examples := example_files()):
        raise typer.BadParameter(f"choose one of {', '.join(examples)}.")
    typer.echo(examples[name].read_bytes(), nl=False)
    raise typer.Exit


@dataclass
class Plans:
    current: Annotated[str, Option(metavar="TARIFF", help="The one in force: TOML or example.")]
    proposed: Annotated[list[str], Option(metavar="TARIFF", help="A rival. May be repeated.")]
    elasticity: float | None = option("E", "Assumed for the load-shifting scenario.", 0.1)
    show_example: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Print an example, to copy and edit.",
            callback=_print_example,
            is_eager=True,
        ),
    ] = None


def tariff(
    plans: Plans,
    planning: Planning,
    output: Output,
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
    from loadflock.planning.tariffs import api

    if stray := [path for path in source.files if path.suffix.lower() == ".toml"]:
        raise InputError(Phrase("tariff.given_as_readings", path=stray[0]))
    output.prepare(api.TariffComparison, *source.files, source.customers, weather.weather)
    now, *others = api.load_plans(plans.current, plans.proposed)
    settings = config.table("tariff", planning, elasticity=plans.elasticity)
    arguments = planning_arguments(settings, api.TariffSettings, source, weather, config)
    output.save(api.compare_tariffs(current=now, proposed=others, **arguments))
