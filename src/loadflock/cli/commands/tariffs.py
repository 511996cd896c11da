"""`loadflock tariff` and `design`."""

from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Option

import loadflock
from loadflock.cli.commands.response import Measured, response_keywords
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
_CURRENT = "In force: a file, or an example. Repeat it, as NAME=FILE, if homes are on several."
Current = Annotated[list[str], Option(metavar="TARIFF", help=_CURRENT)]


@dataclass
class Today:
    current_column: str | None = option("COLUMN", "Of --customers: each home's current tariff.")
    elasticity: float | None = option("E", "Assumed, in place of --response.", "0.03 to 0.09")


def tariff(
    current: Current,
    proposed: Annotated[list[str], Option(metavar="TARIFF", help="To compare. May be repeated.")],
    today: Today,
    measured: Measured,
    planning: Planning,
    job: MeterJob,
    show_example: str | None = _SHOW_EXAMPLE,
) -> None:
    """Bill every home under two or more tariffs, and show who wins and loses.

    Example tariffs: fujian-tiers, basic, time-of-use, night, demand-charge, yearly-tiers, seasonal.

    \b
    Examples:
      loadflock tariff readings.csv --current fujian-tiers --proposed time-of-use
      loadflock tariff --show-example time-of-use > new.toml
      loadflock tariff readings.csv --current now.toml --proposed new.toml --model out/model.json
      loadflock tariff readings.csv --current now.toml --proposed new.toml --response out/evaluate
    """
    from loadflock.planning.tariffs.api import TariffSettings, load_plans

    if stray := [path for path in job.source.files if path.suffix.lower() == ".toml"]:
        raise InputError(Phrase("tariff.given_as_readings", path=stray[0]))
    now, others = load_plans(current, proposed)
    settings = job.config.table("tariff", today, measured, planning)
    response = response_keywords(settings, job, priced=True)
    TariffSettings.check(settings, loadflock.compare_tariffs)
    job.run(loadflock.compare_tariffs, current=now, proposed=others, **response, **settings)


@dataclass
class Designing:
    peak_cut: str | None = option("SHARE", "The goal, such as 5%.")
    periods: int | None = option("N", "Most prices in a day, from 1 to 4.", 3)
    max_ratio: float | None = option("RATIO", "Most for the dearest price over the cheapest.", 4)
    min_hours: float | None = option("HOURS", "Shortest stretch at one price.", 2)
    step_minutes: int | None = option("60|30", "On which windows begin.", 60)
    tiers: str | None = option("keep|none|search", "What becomes of tiers.", "keep")
    loss: str | None = option("AMOUNT|N%", "Hard hit: paying more than this extra a month.", "5%")
    max_losers: str | None = option("SHARE", "Most homes that may be hard hit.", "100%")
    protect: str | None = option("COLUMN=VALUE|FILE", "A protected group, or segment=NAME.")
    max_protected_losers: str | None = option("SHARE", "Most of it that may be hard hit.", 0)
    proposals: int | None = option("N", "Most tariffs to write, up to 9.", 3)
    check_from: str | None = option("DATE", "First day of the check.", "the last third")


def design(
    current: Current,
    designing: Designing,
    today: Today,
    measured: Measured,
    planning: Planning,
    job: MeterJob,
) -> None:
    """Search for the revenue-neutral tariff with the lowest peak.

    It writes the best few as files for `loadflock tariff`.

    \b
    Examples:
      loadflock design readings.csv --current fujian-tiers
      loadflock design readings.csv --current now.toml --peak-cut 3% --max-losers 10% --loss 15
      loadflock design readings.csv --current now.toml --customers homes.csv --protect income=low
    """
    from loadflock.planning.design.settings import DesignSettings
    from loadflock.planning.labels import names_a_column
    from loadflock.planning.targets.exclusions import read_exclusions
    from loadflock.planning.tariffs.currents import Currents

    now = Currents.load(current)
    settings = job.config.table("design", designing, today, measured, planning)
    response = response_keywords(settings, job, priced=True)
    protect = settings.pop("protect", None)
    DesignSettings.check(settings, loadflock.design_tariff)
    if not names_a_column(protect):
        protect = read_exclusions(protect, job.source.options(job.config).get("encoding"))
    files = (source.partition("=")[2] or source for source in current)
    job.run(loadflock.design_tariff, *files, current=now, protect=protect, **response, **settings)
