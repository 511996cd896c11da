"""`loadflock cluster`."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.fitting import Fitting
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Previous, PreviousAssignments
from loadflock.cli.options.table import (
    ColumnChoice,
    TableFile,
    TableReading,
    column_option,
    columns_option,
)


@dataclass
class Preparing:
    describe: Annotated[
        str | None, columns_option("Report these by segment, but do not cluster on them.")
    ] = None
    label_column: Annotated[
        str | None, column_option("Known classes, to report agreement with.")
    ] = None
    select: Annotated[
        int | None,
        Option(metavar="N", help="Keep the N columns that best separate the labels (ANOVA)."),
    ] = None
    pca: Annotated[
        float | None,
        Option(metavar="N|SHARE", help="Keep N principal components, or this share of variance."),
    ] = None
    outliers: Annotated[
        bool | None, Option(help="Flag outliers and keep them out of the fit.  [default: yes]")
    ] = None


def cluster(
    table: TableFile,
    output: Output,
    fitting: Fitting,
    choice: ColumnChoice,
    preparing: Preparing,
    reading: TableReading,
    config: Config,
    previous: Previous = None,
    previous_assignments: PreviousAssignments = None,
) -> None:
    """Divide the rows of any customer table into named segments, with a report and a model.

    \b
    Examples:
      loadflock cluster customers.csv --out out
      loadflock cluster customers.xlsx --id-column account --ignore age --k 5 --lang zh
      loadflock cluster iris.csv --label-column species --select 2
      loadflock assign next_month.csv --model out/model.json --out next_month
    """
    from loadflock.customers.segment.api import cluster_table

    settings = reading.settings(config, "table", **asdict(choice), **asdict(preparing))
    settings |= fitting.settings(config)
    output.prepare("cluster", table)
    output.save(
        cluster_table(
            table, previous=previous, previous_assignments=previous_assignments, **settings
        )
    )
