"""`loadflock assign`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Folder, Output
from loadflock.cli.options.shared import PreviousAssignments
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.cli.options.table import as_table


@dataclass
class AssignOutput(Output):
    out: Folder = Path("out/assign")


def assign(
    source: MeterSource,
    model: Annotated[
        Path, Option("--model", metavar="MODEL", help="The model.json to score with.")
    ],
    output: AssignOutput,
    weather: WeatherSource,
    config: Config,
    previous_assignments: PreviousAssignments = None,
) -> None:
    """Place homes, or the rows of a table, in a saved model's segments. Says when to refit.

    \b
    Examples:
      loadflock assign july.csv --model out/model.json --out july
      loadflock assign august.csv --model out/model.json --out august \\
          --previous-assignments july/assignments.csv
    """
    from loadflock.segments.migration import load_assignments
    from loadflock.segments.model import load_model

    frozen = load_model(model)
    output.prepare("assign", *source.files, weather.weather, source.customers, model)
    if frozen.source == "table":
        from loadflock.customers.segment.api import assign_table

        table, options = as_table(source, config)
        output.save(
            assign_table(table, frozen, previous_assignments=previous_assignments, **options)
        )
        return
    from loadflock.households import api

    earlier = load_assignments(previous_assignments) if previous_assignments else None
    temperatures = weather.read(source, config)
    days = source.read(config)
    output.save(api.assign(days, frozen, weather=temperatures, previous_assignments=earlier))
