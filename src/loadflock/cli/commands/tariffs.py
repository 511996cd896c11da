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
    from loadflock.planning.tariffs.tariff import example_file, example_files

    if (path := example_file(name)) is None:
        why = Phrase("settings.must_literal", expected=list(example_files()))
        raise InputError(Phrase("terminal.invalid", name="--show-example", why=why))
    typer.echo(path.read_bytes(), nl=False)
    raise typer.Exit


_SHOW_EXAMPLE = Option(None, metavar="NAME", callback=_print_example, is_eager=True)
Current = Annotated[list[str], Option(metavar="TARIFF")]


@dataclass
class Today:
    current_column: str | None = option("COLUMN")
    elasticity: float | None = option("E")


def tariff(
    current: Current,
    proposed: Annotated[list[str], Option(metavar="TARIFF")],
    today: Today,
    measured: Measured,
    planning: Planning,
    job: MeterJob,
    register_hours: str | None = option("TARIFF"),
    show_example: str | None = _SHOW_EXAMPLE,
) -> None:
    """Run `loadflock tariff`."""
    from loadflock.planning.tariffs.api import TariffSettings, load_plans

    if stray := [path for path in job.source.files if path.suffix.lower() == ".toml"]:
        raise InputError(Phrase("tariff.given_as_readings", path=stray[0]))
    now, others = load_plans(current, proposed)
    settings = job.config.table("tariff", today, measured, planning, register_hours=register_hours)
    response = response_keywords(settings, job, priced=True)
    hours = settings.pop("register_hours", None)
    TariffSettings.check(settings, loadflock.compare_tariffs)
    settings["register_hours"] = hours and loadflock.load_tariff(str(hours))
    job.run(loadflock.compare_tariffs, current=now, proposed=others, **response, **settings)


@dataclass
class Designing:
    peak_cut: str | None = option("SHARE")
    periods: int | None = option("N", default=3)
    max_ratio: float | None = option("RATIO", default=4)
    min_hours: float | None = option("HOURS", default=2)
    step_minutes: int | None = option("60|30", default=60)
    tiers: str | None = option("keep|none|search", default="keep")
    loss: str | None = option("AMOUNT|N%", default="5%")
    max_losers: str | None = option("SHARE", default="100%")
    protect: str | None = option("COLUMN=VALUE|FILE")
    max_protected_losers: str | None = option("SHARE", default=0)
    proposals: int | None = option("N", default=3)
    check_from: str | None = option("DATE")


def design(
    current: Current,
    designing: Designing,
    today: Today,
    measured: Measured,
    planning: Planning,
    job: MeterJob,
) -> None:
    """Run `loadflock design`."""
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
