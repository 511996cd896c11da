"""`loadflock cluster`."""

from dataclasses import dataclass
from pathlib import Path

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import PREVIOUS, PREVIOUS_ASSIGNMENTS, Fitting, option
from loadflock.cli.options.table import ColumnChoice, TableFile, TableReading


@dataclass
class Preparing:
    describe: str | None = option("A,B,...", "Report these by segment, but do not cluster on them.")
    label_column: str | None = option("COLUMN", "Known classes, to report agreement with.")
    select: int | None = option("N", "Keep the N columns that best separate the labels (ANOVA).")
    pca: float | None = option("N|SHARE", "Keep N principal components, or this share of variance.")
    outliers: bool | None = option(None, "Flag outliers and keep them out of the fit.", "yes")


def cluster(
    table: TableFile,
    output: Output,
    fitting: Fitting,
    choice: ColumnChoice,
    preparing: Preparing,
    reading: TableReading,
    config: Config,
    previous: Path | None = PREVIOUS,
    previous_assignments: Path | None = PREVIOUS_ASSIGNMENTS,
) -> None:
    """Divide the rows of any customer table into named segments, with a report and a model.

    \b
    Examples:
      loadflock cluster customers.csv --out out
      loadflock cluster customers.xlsx --id-column account --ignore age --k 5 --lang zh
      loadflock cluster iris.csv --label-column species --select 2
      loadflock assign next_month.csv --model out/model.json --out next_month
    """
    from loadflock.customers.segment.api import TableSegmentation, TableSettings, cluster_table

    settings = reading.settings(config, "table", choice, preparing) | fitting.settings(config)
    TableSettings.check_keys(settings)
    output.prepare(TableSegmentation, table)
    settings |= {"previous": previous, "previous_assignments": previous_assignments}
    output.save(cluster_table(table, **settings))
