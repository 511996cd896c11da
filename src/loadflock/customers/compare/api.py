"""`compare_methods`: does the swarm find a better optimum on this table, and at what cost?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from loadflock import progress
from loadflock.arrays import Floats, sample_rows
from loadflock.cluster.swarm.settings import Swarm
from loadflock.customers.columns import ColumnUse, result_columns
from loadflock.customers.compare import methods
from loadflock.customers.compare.methods import Experiment
from loadflock.customers.segment.features import prepare
from loadflock.customers.segment.settings import TableSettings, columns_of, kinds_of
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.language.results import Result, as_table
from loadflock.segments.fitting import without_strays
from loadflock.segments.methods import count_distinct
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.results import Segmentation
from loadflock.segments.scaling import fill_with_medians
from loadflock.segments.settings import OWN_SETTINGS
from loadflock.tables.source import TableSource
from loadflock.tables.table import Table

phrase = phrases_of("compare")
# Whoever sets one of these wants other features than a model's.
_FEATURE_SETTINGS = {"columns", "ignore", "describe", "select", "pca", "scaling", "logs"}
# Keys of [clustering] that have no bearing: the methods, and their one k, are fixed.
NOT_COMPARED = {"method", "k_min", "k_max", *OWN_SETTINGS}


class CompareSettings(TableSettings):
    """The keys of [table] and [clustering], and the table [compare] of a settings file."""

    runs: int = Field(ge=2, le=1000)
    max_rows: int = Field(ge=1000)
    restarts: int | None = Field(default=None, ge=1, le=10_000)


@dataclass(frozen=True)
class ComparedRows:
    """Scaled rows, and how they came about."""

    values: Floats
    k: int
    m: float | None  # None leaves it to the default method
    note: Phrase
    columns: tuple[ColumnUse, ...] = ()
    kept_out: int = 0  # outliers


@dataclass(frozen=True, repr=False)
class MethodComparison(Result):
    """What `compare_methods` returns.

    Attributes
    ----------
    methods : polars.DataFrame
        A row per method: `method`, `runs`, `reached_best`, `versus_default`, then the best, mean,
        worst and spread of objective, silhouette, davies_bouldin and seconds (`objective_best`).
    runs : polars.DataFrame
        A row per run. `excess` is its J over the lowest of all runs, less 1, and `moved_share`
        the share of rows that it puts in another segment than that best run does.
    convergence : polars.DataFrame
        `method`, `stage` (swarm or fcm), `step` and the mean `objective`.
    k, m
        The number of segments and the fuzziness that every method was given.
    rows, features : int
        The size of what was compared on.
    restarts : int
        The starts that each run of "fcm-restarts" made.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_iris
    >>> round(loadflock.compare_methods(load_iris().data, 3, runs=2).best_objective, 2)
    60.51
    """

    kind, main_table = "compare", "methods"

    methods: pl.DataFrame
    runs: pl.DataFrame
    convergence: pl.DataFrame
    k: int
    m: float
    rows: int
    features: int
    restarts: int
    equal_time: bool  # False where that number was given
    columns: tuple[ColumnUse, ...]
    remarks: tuple[Phrase, ...]

    @property
    def best_objective(self) -> float:
        """The lowest J of all runs."""
        return float(self.runs["objective"].to_numpy().min())


def compare_methods(
    table: TableSource | Result | np.ndarray,
    k: int | str | None = None,
    *,
    model: ModelSource | None = None,
    runs: int = 10,
    max_rows: int = 20_000,
    restarts: int | None = None,
    m: float | str = "auto",
    swarm: Swarm | dict[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    n_jobs: int | None = None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    describe: str | Sequence[str] | None = None,
    label_column: str | None = None,
    select: int | None = None,
    pca: float | None = None,
    outliers: bool | None = None,
    outlier_alpha: float | None = None,
    outlier_share: float | None = None,
    scaling: str | None = None,
    logs: bool | None = None,
    weighting: bool | None = None,
    min_share: float | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> MethodComparison:
    """Run five ways of fitting fuzzy c-means on one table, again and again, with one k and m.

    Parameters
    ----------
    table : path, DataFrame, result or numpy.ndarray
        A table is prepared as `cluster_table` prepares it, and an array is taken as it stands.
    k : int, optional
        The number of segments. It is needed unless there is a model.
    model : result, SegmentModel or path, optional
        Take the features and scales from this. A segmentation given as the table brings its own,
        as does an assignments.csv that has its model.json beside it.
    runs : int
        Of each method.
    max_rows : int
        A larger table is sampled.
    restarts : int, optional
        The starts of "fcm-restarts". By default, as many as fit in the default method's time.
    m : float or "auto"
        The fuzziness, for all methods.
    swarm : Swarm or dict, optional
        Your own swarm, to enter as a sixth method.
    seed : int
        Of the first run.
    device : str
        As for `cluster_table`.
    n_jobs, select : int, optional
        As for `cluster_table`.
    columns, ignore, describe : str or list of str, optional
        As for `cluster_table`.
    label_column : str, optional
        As for `cluster_table`.
    pca : float, optional
        As for `cluster_table`.
    outliers : bool, optional
        As for `cluster_table`.
    outlier_alpha, outlier_share, min_share : float, optional
        As for `cluster_table`.
    scaling : str, optional
        As for `cluster_table`.
    logs, weighting : bool, optional
        As for `cluster_table`.
    id_column : str, optional
        The column that names the customer. By default it is found by its heading and values.
    encoding, sheet, decimal, date_order : str, optional
        How to read a file, as for `read_meters`.

    Returns
    -------
    MethodComparison
        How often each method reached the best optimum, and how long it took.

    Examples
    --------
    >>> import loadflock
    >>> from sklearn.datasets import load_iris
    >>> result = loadflock.compare_methods(load_iris().data, k=3, runs=2)
    >>> result.methods.filter(method="pso-fcm")["reached_best"].item()
    2
    """
    options = CompareSettings.picked_from(locals())
    with progress.stage(phrase("preparing")):
        whole = _rows_to_compare(table, model, options)
        picked = sample_rows(len(whole.values), options.max_rows, options.seed)
        experiment = _experiment(replace(whole, values=whole.values[picked]), options)
    seeds = [(options.seed + run) % 2**32 for run in range(options.runs)]
    timed, restarts = methods.run_all(experiment, seeds, options.restarts, options.swarm)
    measured = methods.run_table(experiment, timed)
    return MethodComparison(
        methods=methods.method_table(measured),
        runs=measured,
        convergence=methods.convergence_table(timed),
        k=experiment.k,
        m=float(experiment.m),
        rows=len(experiment.rows),
        features=experiment.rows.shape[1],
        restarts=restarts,
        equal_time=options.restarts is None,
        columns=whole.columns,
        remarks=_remarks(whole, experiment, measured),
    )


def _rows_to_compare(
    table: Any, model: ModelSource | None, settings: CompareSettings
) -> ComparedRows:
    """Prepare an array, a table under a model, or a table as `cluster_table` would."""
    if isinstance(table, np.ndarray):
        return _as_it_stands(table, settings)
    source = settings.open(as_table(table))
    if model is not None:
        if changed := settings.model_fields_set & _FEATURE_SETTINGS:
            raise InputError(phrase("model_fixes", name=min(changed)))
        return _under_model(source, load_model(model), settings, "model")
    if beside := _model_beside(table, source, settings):
        return _under_model(source, beside, settings, "beside")
    return _as_cluster_would(source, settings)


def _needed_k(settings: CompareSettings) -> int:
    if settings.k is None:
        raise InputError(phrase("needs_k"))
    return settings.k


def _as_it_stands(array: Any, settings: CompareSettings) -> ComparedRows:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(phrase("bad_array"))
    return ComparedRows(array.astype(float), _needed_k(settings), settings.m, phrase("note_array"))


def _model_beside(table: Any, source: Table, settings: CompareSettings) -> SegmentModel | None:
    """Load any model that made an assignments.csv: it knows the fitted columns and scales."""
    if settings.model_fields_set & _FEATURE_SETTINGS:
        return None
    if not isinstance(table, str | PathLike):
        return table.model if isinstance(table, Segmentation) else None
    path = Path(table).with_name("model.json")
    model = load_model(path) if result_columns(source) and path.is_file() else None
    return model if model and set(columns_of(model)) <= set(source.columns) else None


def _under_model(
    source: Table, model: SegmentModel, settings: CompareSettings, how: str
) -> ComparedRows:
    names, k = [source.column(name) for name in columns_of(model)], len(model.segments)
    settings = settings.model_copy(update={"columns": tuple(names), "k": settings.k or k})
    customers = prepare(source, settings, limits={}, kinds=kinds_of(model))
    values = fill_with_medians(model.scorer.scaled(customers.values_for(model)))
    picked = without_strays(values, settings) | (not settings.outliers)
    m = settings.m or (model.m if settings.k == k and model.geometry is None else None)
    note = phrase(f"note_{how}")
    return ComparedRows(
        values[picked], _needed_k(settings), m, note, customers.uses, int((~picked).sum())
    )


def _as_cluster_would(source: Table, settings: CompareSettings) -> ComparedRows:
    k, customers = _needed_k(settings), prepare(source, settings)
    plain = settings.model_copy(update={"swarm": None})
    # Only a fit tells whether the outliers are strays, or small groups that k asks for.
    fitted = customers.fit(plain, None)
    picked = customers.table.pick(customers.table.values, fitted.scorer.feature_names)
    values = fill_with_medians(fitted.scorer.scaled(picked))
    rows = ComparedRows(values, k, fitted.scorer.m, phrase("note_cluster"), customers.uses)
    if not fitted.fit.kept_out or (outliers := customers.table.outliers) is None:
        return rows
    return replace(rows, values=values[~outliers], kept_out=int(outliers.sum()))


def _experiment(rows: ComparedRows, options: CompareSettings) -> Experiment:
    values = np.ascontiguousarray(rows.values)
    if (distinct := count_distinct(values)) < rows.k:
        raise InputError(phrase("too_alike", k=rows.k, count=distinct))
    experiment = Experiment(values, rows.k, rows.m or "auto", options.n_jobs, options.device)
    # Fitted even where m is given, for its warning if that m merges the centres.
    return replace(experiment, m=experiment.pso(options.seed).m_)


def _remarks(whole: ComparedRows, experiment: Experiment, runs: pl.DataFrame) -> tuple[Phrase, ...]:
    n_rows, n_used = len(whole.values), len(experiment.rows)
    unfinished = int((~runs["converged"]).sum())
    notes = [
        (True, whole.note),
        (whole.kept_out, phrase("note_outliers", rows=whole.kept_out)),
        (n_used < n_rows, phrase("note_sample", used=n_used, rows=n_rows)),
        (unfinished, phrase("note_unfinished", runs=unfinished)),
    ]
    return tuple(note for applies, note in notes if applies)
