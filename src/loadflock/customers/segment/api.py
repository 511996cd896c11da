"""`cluster_table` and `assign_table`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from loadflock import progress
from loadflock.cluster.swarm.settings import Swarm
from loadflock.customers.segment.features import prepare, row_keys, with_method_for
from loadflock.customers.segment.results import TableSegmentation
from loadflock.customers.segment.settings import TableRecipe, TableSettings, columns_of
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.results import Result, as_table
from loadflock.segments.api import fit_segments, score_segments
from loadflock.segments.changes import AssignmentsSource, load_assignments
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.table_options import TableOptions
from loadflock.tables.source import TableSource
from loadflock.tables.table import Table

phrase = phrases_of("tables")


def cluster_table(
    table: TableSource | Result,
    *,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    describe: str | Sequence[str] | None = None,
    label_column: str | None = None,
    select: int | None = None,
    pca: float | None = None,
    outliers: bool | None = None,
    outlier_alpha: float | None = None,
    outlier_share: float | None = None,
    k: int | str = "auto",
    k_min: int = 2,
    k_max: int = 8,
    m: float | str = "auto",
    method: str | None = None,
    scaling: str | None = None,
    logs: bool | None = None,
    weighting: bool | None = None,
    min_share: float | None = None,
    temperature: float | str = "auto",
    noise_distance: float | str = "auto",
    gamma: float | str = "auto",
    n_neighbors: int | str = "auto",
    swarm: Swarm | dict[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    n_jobs: int | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> TableSegmentation:
    """Divide the rows of a table into named segments.

    A setting left at None takes its value from `previous`, or else the default that is given below.

    Parameters
    ----------
    table : path, DataFrame or result
        A CSV, Excel or Parquet file, a pandas or Polars frame, or a result such as that of `rfm`.
    previous : result, SegmentModel or path, optional
        An earlier model. Segments that carry on keep their numbers, names and colours.
    previous_assignments : result, path or DataFrame, optional
        An earlier result, its folder or its assignments.csv, to count who has moved since.
    columns : str or list of str, optional
        Cluster on exactly these. By default, on those that hold measures. Naming a column of
        categories selects `method="medoids"`.
    ignore : str or list of str, optional
        Columns to leave out.
    describe : str or list of str, optional
        Columns to report by segment, but not to cluster on.
    label_column : str, optional
        Known classes, to report agreement with.
    select : int, optional
        Keep this many columns: those that best separate the labels (ANOVA).
    pca : float, optional
        Keep this many principal components or, below 1, this share of the variance.
    outliers : bool, default True
        Flag outliers and keep them out of the fit.
    outlier_alpha : float, default 0.05
        The significance level of the test for outliers.
    outlier_share : float, default 0.1
        The most of any one column that may be outliers.
    k : int or "auto"
        As for `segment`.
    k_min : int
        As for `segment`.
    k_max : int
        As for `segment`.
    m : float or "auto"
        As for `segment`.
    method : str, optional
        As for `segment`. With "medoids", categories and yes/no columns shape the segments too.
    logs : bool, optional
        As for `segment`.
    temperature, noise_distance, gamma, n_neighbors : number or "auto"
        As for `segment`.
    scaling : str, default "robust"
        Or "zscore", "minmax" or "none".
    weighting : bool, default False
        Give less weight to columns that repeat others.
    min_share : float, default 0.01
        The smallest segment that `k="auto"` accepts.
    swarm : Swarm or dict, optional
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    n_jobs : int, optional
        As for `segment`.
    id_column : str, optional
        The column that names the customer. By default it is found by its heading and values.
    encoding, sheet, decimal, date_order : str, optional
        How to read a file, as for `read_meters`.

    Returns
    -------
    TableSegmentation
        The `segments`, each row's place in `assignments`, and the `model`.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_wine
    >>> result = loadflock.cluster_table(load_wine(as_frame=True).frame, label_column="target")
    >>> result.findings[0]
    '178 customers fall into 3 segments.'
    """
    given = TableSettings.among(locals())
    model = None if previous is None else load_model(previous)
    earlier = load_assignments(previous_assignments, row_keys)
    with progress.stage(phrase("reading")):
        source = _open(table, TableSettings.following(model, given), model)
        settings = TableSettings.following(model, given, source.columns)
        customers = prepare(source, with_method_for(source, settings))
    return fit_segments(customers, customers.settings, model, earlier)


def assign_table(
    table: TableSource | Result,
    model: ModelSource,
    *,
    previous_assignments: AssignmentsSource | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> TableSegmentation:
    """Place the rows of a table in the segments of a frozen model, and say whether it still fits.

    Parameters
    ----------
    table : path, DataFrame or result
        A CSV, Excel or Parquet file, a pandas or Polars frame, or a result such as that of `rfm`.
    model : result, SegmentModel or path
        What `cluster_table` returned or saved.
    previous_assignments : result, path or DataFrame, optional
        An earlier result, its folder or its assignments.csv, to count who has moved since.
    id_column : str, optional
        The column that names the customer. By default it is found by its heading and values.
    encoding, sheet, decimal, date_order : str, optional
        How to read a file, as for `read_meters`.

    Returns
    -------
    TableSegmentation
        With `drift`, and any `migration`.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).data
    >>> fitted = loadflock.cluster_table(wine, k=3)
    >>> loadflock.assign_table(wine.head(3), fitted).assignments["segment"].n_unique()
    1
    """
    given = TableOptions.among(locals())
    model, earlier = load_model(model), load_assignments(previous_assignments, row_keys)
    recipe = model.parsed_recipe("table", TableRecipe)
    with progress.stage(phrase("reading")):
        source = _open(table, TableOptions.parse(given), model)
        settings = TableSettings.following(model, given, source.columns)
        customers = prepare(source, settings, recipe.limits, recipe.categories)
    return score_segments(customers, model, earlier)


def _open(table: Any, options: TableOptions, model: SegmentModel | None) -> Table:
    """Open a table, with any model's features under that model's spelling of their names."""
    source = options.open(as_table(table))
    wanted = columns_of(model) if model else []
    try:
        names = {source.column(name): name for name in wanted}
    except InputError as error:
        raise InputError(phrase("model_needs_column", cause=error.message)) from None
    if len(names) < len(wanted):
        raise InputError(phrase("lacks_one", name=source.name, columns=wanted))
    return replace(source, frame=source.frame.rename(names))
