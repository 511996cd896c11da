"""`loadflock classify`."""

from dataclasses import dataclass

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import SEED, option
from loadflock.cli.options.table import ColumnChoice, TableFile, TableReading


@dataclass
class Labelling:
    label_column: str | None = option("COLUMN", "The classes to learn.  [required]")
    group_column: str | None = option("COLUMN", "Keep rows that share this, as a well, together.")
    depth_column: str | None = option("COLUMN", "Draw the classes along this.")


@dataclass
class Voting:
    k: str | None = option("N|auto", "Neighbours that vote.", "auto")
    metric: str | None = option("NAME", "euclidean, manhattan or chebyshev.", "euclidean")
    vote: str | None = option("majority|distance", "Equal votes, or more if nearer.", "majority")
    scaling: str | None = option("NAME", "robust, zscore, minmax or none.", "robust")
    test_share: float | None = option("SHARE", "Held out for the test.", 0.25)
    test_groups: str | None = option("A,B,...", "Hold out exactly these groups.")
    seed: int | None = SEED


def classify(
    table: TableFile,
    labelling: Labelling,
    output: Output,
    choice: ColumnChoice,
    voting: Voting,
    reading: TableReading,
    config: Config,
    predict: str | None = option("TABLE", "Label these rows.", "the table's own"),
    labels: str | None = option("TABLE", "Take the label column from here, matched by id."),
) -> None:
    """Label rows by their nearest labelled neighbours, and test how well that works.

    \b
    Examples:
      loadflock classify iris.csv --label-column species --predict new_flowers.csv
      loadflock classify logs.csv --label-column rock --group-column well
      loadflock classify customers.csv --labels out/assignments.csv \\
          --label-column segment_name --out unmetered
    """
    from loadflock.customers.classify.api import Classification, ClassifySettings, classify

    settings = reading.settings(config, "classify", labelling, choice, voting)
    ClassifySettings.check_keys(settings)
    output.prepare(Classification, table, predict, labels)
    output.save(classify(table, predict=predict, labels=labels, **settings))
