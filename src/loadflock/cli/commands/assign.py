"""`loadflock assign`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import PREVIOUS_ASSIGNMENTS
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.errors import InputError
from loadflock.language import Phrase


def assign(
    source: MeterSource,
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The model to score with.")],
    output: Output,
    weather: WeatherSource,
    config: Config,
    previous_assignments: Path | None = PREVIOUS_ASSIGNMENTS,
) -> None:
    """Place homes, or the rows of a table, in a saved model's segments. Says when to refit.

    \b
    Examples:
      loadflock assign july.csv --model out/model.json --out july
      loadflock assign august.csv --model out/model.json --out august \\
          --previous-assignments july/assignments.csv
    """
    import loadflock
    from loadflock.report.record import MODEL_FILE
    from loadflock.segments.changes import load_assignments
    from loadflock.table_options import TableOptions

    frozen = loadflock.load_model(model)
    is_table = frozen.source == "table"
    kind = loadflock.TableSegmentation if is_table else loadflock.HouseholdSegmentation
    output.prepare(kind, *source.files, weather.weather, source.customers, without=MODEL_FILE)
    if is_table:
        if len(source.files) > 1:
            raise InputError(Phrase("tables.one_table", count=len(source.files)))
        options = TableOptions.among(config.table("table") | source.options(config))
        options["previous_assignments"] = previous_assignments
        output.save(loadflock.assign_table(source.files[0], frozen, **options))
    else:
        earlier, temperatures = load_assignments(previous_assignments), weather.read(source, config)
        days = source.read(config)
        output.save(
            loadflock.assign(days, frozen, weather=temperatures, previous_assignments=earlier)
        )
