"""`loadflock classify`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Seed
from loadflock.cli.options.table import (
    ColumnChoice,
    TableFile,
    TableReading,
    column_option,
    columns_option,
)


@dataclass
class Labelling:
    label_column: Annotated[str | None, column_option("The classes to learn.  [required]")] = None
    group_column: Annotated[
        str | None, column_option("Keep rows that share this, such as a well, in one split.")
    ] = None
    depth_column: Annotated[str | None, column_option("Draw the classes along this.")] = None


@dataclass
class Voting:
    k: Annotated[
        str | None, Option(metavar="N|auto", help="Neighbours that vote.  [default: auto]")
    ] = None
    metric: Annotated[
        str | None, Option(metavar="NAME", help="euclidean (the default), manhattan or chebyshev.")
    ] = None
    vote: Annotated[
        str | None, Option(metavar="majority|distance", help="Equal votes, or more for the nearer.")
    ] = None
    scaling: Annotated[
        str | None, Option(metavar="NAME", help="robust (the default), zscore, minmax or none.")
    ] = None
    test_share: Annotated[
        float | None, Option(metavar="SHARE", help="Held out for the test.  [default: 0.25]")
    ] = None
    test_groups: Annotated[str | None, columns_option("Hold out exactly these groups.")] = None
    seed: Seed = None


def classify(
    table: TableFile,
    labelling: Labelling,
    output: Output,
    choice: ColumnChoice,
    voting: Voting,
    reading: TableReading,
    config: Config,
    predict: Annotated[
        Path | None, Option(metavar="TABLE", help="Label these rows.  [default: the table's own]")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="Take the label column from here, matched by id.")
    ] = None,
) -> None:
    """Label rows by their nearest labelled neighbours, and test how well that works.

    \b
    Examples:
      loadflock classify iris.csv --label-column species --predict new_flowers.csv
      loadflock classify logs.csv --label-column rock --group-column well
      loadflock classify customers.csv --labels out/assignments.csv \\
          --label-column segment_name --out unmetered
    """
    from loadflock.customers.classify.api import classify

    options = asdict(labelling) | asdict(choice) | asdict(voting)
    settings = reading.settings(config, "classify", **options)
    output.prepare("classify", table, predict, labels)
    output.save(classify(table, predict=predict, labels=labels, **settings))
