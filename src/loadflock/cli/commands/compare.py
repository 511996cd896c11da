"""`loadflock compare`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Folder, Output
from loadflock.cli.options.shared import Device, Scaling
from loadflock.cli.options.table import ColumnChoice, TableFile, TableReading


@dataclass
class Comparing:
    k: Annotated[str | None, Option(metavar="N", help="Number of segments.")] = None
    runs: Annotated[int | None, Option(metavar="N", help="Of each method.  [default: 10]")] = None
    m: Annotated[
        str | None, Option(metavar="M|auto", help="Fuzziness, for all methods.  [default: auto]")
    ] = None
    max_rows: Annotated[
        int | None, Option(metavar="N", help="A larger table is sampled.  [default: 20000]")
    ] = None
    restarts: Annotated[
        int | None,
        Option(
            metavar="N", help="Starts of FCM restarts.  [default: as many as equal time allows]"
        ),
    ] = None
    scaling: Scaling = None
    outliers: Annotated[bool | None, Option(help="Keep outliers out.  [default: yes]")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Of the first run.  [default: 0]")] = None
    device: Device = None


@dataclass
class CompareOutput(Output):
    out: Folder = Path("out/compare")


def compare(
    table: TableFile,
    comparing: Comparing,
    output: CompareOutput,
    choice: ColumnChoice,
    reading: TableReading,
    config: Config,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Take features and scales from this model.json.")
    ] = None,
) -> None:
    """Try plain FCM, restarts and the swarms on your own table, and see which ends best.

    \b
    Examples:
      loadflock compare customers.csv --k 5
      loadflock compare out/assignments.csv --k 4 --runs 20
    """
    from loadflock.customers.compare.api import compare_methods

    settings = reading.settings(config, "table", **asdict(choice))
    settings |= config.table("clustering", swarm=config.table("swarm") or None)
    settings |= config.table("compare", model=model, **asdict(comparing))
    output.prepare("compare", table, model)
    output.save(compare_methods(table, **settings))
