"""`loadflock home`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import MeterJob, option

_RUN, _MODEL, _TARIFFS = option("DIR"), option("MODEL"), option("T")


def home(
    job: MeterJob,
    home_id: Annotated[str, Argument(metavar="ID")],
    run: Path | None = _RUN,
    model: Path | None = _MODEL,
    tariff: list[str] | None = _TARIFFS,
    country: str | None = shared.COUNTRY,
) -> None:
    """Run `loadflock home`."""
    tariffs = [loadflock.load_tariff(each) for each in tariff or ()]
    keywords = {"run": run, "model": model, "tariff": tariffs, "country": country}
    job.run(loadflock.describe_home, home_id=home_id, **keywords)
