"""`loadflock compare`."""

from dataclasses import dataclass

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import DEVICE, SCALING, option
from loadflock.cli.options.table import ColumnChoice, TableFile, TableReading


@dataclass
class Comparing:
    k: str | None = option("N", "Number of segments.")
    runs: int | None = option("N", "Of each method.", 10)
    m: str | None = option("M|auto", "Fuzziness, for all methods.", "auto")
    max_rows: int | None = option("N", "A larger table is sampled.", 20000)
    restarts: int | None = option("N", "Starts of FCM restarts.", "as many as equal time allows")
    scaling: str | None = SCALING
    outliers: bool | None = option(None, "Keep outliers out.", "yes")
    seed: int | None = option("N", "Of the first run.", 0)
    device: str | None = DEVICE
    model: str | None = option("FILE", "Take features and scales from this model.json.")


def compare(
    table: TableFile,
    comparing: Comparing,
    output: Output,
    choice: ColumnChoice,
    reading: TableReading,
    config: Config,
) -> None:
    """Try plain FCM, restarts and the swarms on your own table, and see which ends best.

    \b
    Examples:
      loadflock compare customers.csv --k 5
      loadflock compare out/assignments.csv --k 4 --runs 20
    """
    from loadflock.customers.compare.api import MethodComparison, compare_methods
    from loadflock.customers.compare.rows import NOT_COMPARED, CompareSettings

    settings = reading.settings(config, "table", choice)
    settings |= config.table("clustering", swarm=config.table("swarm") or None)
    settings |= config.table("compare", comparing)
    model = settings.pop("model", None)
    CompareSettings.check_keys(settings)
    output.prepare(MethodComparison, table, model)
    used = {key: value for key, value in settings.items() if key not in NOT_COMPARED}
    output.save(compare_methods(table, model=model, **used))
