"""`loadflock tariff`, `target` and `forecast`."""

from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Option

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option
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


_SHOW_EXAMPLE = Option(
    None, metavar="NAME", help="Print an example to edit.", callback=_print_example, is_eager=True
)


@dataclass
class Plans:
    current: Annotated[str, Option(metavar="TARIFF", help="In force: a file, or an example.")]
    proposed: Annotated[list[str], Option(metavar="TARIFF", help="To compare. May be repeated.")]
    elasticity: float | None = option("E", "Assumed for the load-shifting scenario.", 0.1)
    show_example: str | None = _SHOW_EXAMPLE


def tariff(plans: Plans, planning: Planning, job: MeterJob) -> None:
    """Bill every home under two or more tariffs, and show who wins and loses.

    Example tariffs: fujian-tiers, basic, time-of-use, night, demand-charge, yearly-tiers, seasonal.

    \b
    Examples:
      loadflock tariff readings.csv --current fujian-tiers --proposed time-of-use
      loadflock tariff --show-example time-of-use > new.toml
      loadflock tariff readings.csv --current now.toml --proposed new.toml --model out/model.json
    """
    from loadflock.planning.tariffs.api import TariffSettings, load_plans

    if stray := [path for path in job.source.files if path.suffix.lower() == ".toml"]:
        raise InputError(Phrase("tariff.given_as_readings", path=stray[0]))
    now, *others = load_plans(plans.current, plans.proposed)
    settings = job.config.table("tariff", planning, elasticity=plans.elasticity)
    TariffSettings.check(settings, loadflock.compare_tariffs)
    job.run(loadflock.compare_tariffs, current=now, proposed=others, **settings)


@dataclass
class Targeting:
    target_kw: float | None = option("KW", "Select homes until their potential reaches this.")
    exclude: str | None = option("FILE", "Ids that must not be approached.")
    by: str | None = option("system|area", "Whose peak to relieve. Areas need --customers.")
    peak_hours: int | None = option("N", "How many hours count as peak.", "2% of them")
    window: str | None = option("17:00-21:00", "Look for peaks only at these times.")
    shed_share: float | None = option("SHARE", "Sheddable share of load above base.", 0.3)


def target(targeting: Targeting, planning: Planning, job: MeterJob) -> None:
    """Rank homes for demand response by the kW they could shed in peak hours.

    \b
    Examples:
      loadflock target readings.csv
      loadflock target readings.csv --model out/model.json --target-kw 200 --exclude medical.csv
      loadflock target readings.csv --customers customers.csv --by area --target-kw 20
    """
    from loadflock.planning.targets.api import TargetSettings, read_exclusions

    settings = job.config.table("target", targeting, planning)
    listed = settings.pop("exclude", None)
    TargetSettings.check(settings, loadflock.rank_targets)
    list_file = listed if isinstance(listed, str) else None
    exclude = read_exclusions(listed, job.source.options(job.config).get("encoding"))
    job.run(loadflock.rank_targets, list_file, exclude=exclude, **settings)


@dataclass
class Forecasting:
    horizon: int | None = option("DAYS", "How far ahead, from 1 to 30.", 7)
    months: int | None = option("N", "Months ahead, from 0 to 12.", 12)
    test_days: int | None = option("N", "Last days to backtest.", "a third, at most 92")
    interval: float | None = option("LEVEL", "Of the forecast intervals.", 0.9)
    regressor: str | None = option("NAME", "ridge, forest or boosting.", "ridge")


def forecast(forecasting: Forecasting, planning: Planning, job: MeterJob) -> None:
    """Forecast energy, peak and the load curve by day and by month, and backtest them.

    Days in the weather file that lie past the readings serve as the weather forecast. Typical
    weather stands in for the others.

    \b
    Examples:
      loadflock forecast readings.csv --weather weather.csv --country CN
      loadflock forecast readings.csv --weather weather.csv --customers customers.csv --horizon 30
    """
    from loadflock.planning.forecasts.api import ForecastSettings

    settings = job.config.table("forecast", forecasting, planning)
    ForecastSettings.check(settings, loadflock.forecast)
    job.run(loadflock.forecast, **settings)
