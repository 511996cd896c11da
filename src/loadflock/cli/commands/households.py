"""`loadflock segment` and `assign`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import Fitting, MeterJob, option
from loadflock.errors import InputError
from loadflock.language import Phrase

_SETS = "basic, daily, tiers, extended, shape, or names separated by commas."


@dataclass
class Features:
    features: str | None = option("SET", _SETS, "basic; daily for daily totals")
    country: str | None = shared.COUNTRY
    peak_window: str | None = option("HH:MM-HH:MM", "For peak_share.", "08:00-20:00")
    valley_window: str | None = option("HH:MM-HH:MM", "For valley_share.", "23:00-07:00")


def segment(
    fitting: Fitting,
    features: Features,
    job: MeterJob,
    tariff: str | None = option("T", "Take the tier limits from this tariff.", "200, 400 kWh"),
    previous: Path | None = shared.PREVIOUS,
    previous_assignments: Path | None = shared.PREVIOUS_ASSIGNMENTS,
) -> None:
    """Divide homes into named segments, with a report and a model for next month.

    \b
    Examples:
      loadflock segment readings.csv --out out
      loadflock segment exports/ --features extended --weather weather.csv --country CN --lang zh
      loadflock segment readings.csv --k 4 --features shape
      loadflock segment this_year.csv --previous last_year/model.json --out this_year
    """
    from loadflock.households.api import SegmentSettings, load_assignments

    # All that can be refused is looked at before the readings, which may take minutes.
    limits = loadflock.load_tariff(tariff).monthly_tier_limits_kwh() if tariff else None
    settings = job.config.table("features", features, tier_limits_kwh=limits)
    settings |= fitting.settings(job.config)
    model = loadflock.load_model(previous) if previous else None
    SegmentSettings.following(model, settings)
    earlier = load_assignments(previous_assignments)
    job.run(loadflock.segment, previous=model, previous_assignments=earlier, **settings)


def assign(
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The model to score with.")],
    job: MeterJob,
    previous_assignments: Path | None = shared.PREVIOUS_ASSIGNMENTS,
) -> None:
    """Place homes, or the rows of a table, in a saved model's segments. Says when to refit.

    \b
    Examples:
      loadflock assign july.csv --model out/model.json --out july
      loadflock assign august.csv --model out/model.json --out august \\
          --previous-assignments july/assignments.csv
    """
    from loadflock.segments.changes import load_assignments
    from loadflock.table_options import TableOptions

    frozen, files = loadflock.load_model(model), job.source.files
    if frozen.source == "meters":
        earlier = load_assignments(previous_assignments)
        job.run(loadflock.assign, model=frozen, previous_assignments=earlier)
        return
    if len(files) > 1:
        raise InputError(Phrase("tables.one_table", count=len(files)))
    job.output.prepare(loadflock.assign_table, *files, has_model=True)
    options = TableOptions.among(job.config.table("table") | job.source.options(job.config))
    options["previous_assignments"] = previous_assignments
    job.output.save(loadflock.assign_table(files[0], frozen, **options))
