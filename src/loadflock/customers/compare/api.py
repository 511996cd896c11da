"""`compare_methods`: does the swarm find a better optimum on this table, and at what cost?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.arrays import sample_rows
from loadflock.customers.columns import ColumnUse
from loadflock.customers.compare.methods import Experiment, run_all
from loadflock.customers.compare.rows import ComparedRows, CompareSettings, rows_to_compare
from loadflock.customers.compare.statistics import convergence_table, method_table, run_table
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.language.results import Result
from loadflock.segments.methods import count_distinct
from loadflock.segments.model import ModelSource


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

    kind = "compare"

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


phrase = phrases_of("compare")


def compare_methods(
    table: Any, k: int | str | None = None, *, model: ModelSource | None = None, **settings: Any
) -> MethodComparison:
    """TimedFit five ways of fitting fuzzy c-means on one table, again and again, with one m.

    `table` is a path or a frame, prepared as `cluster_table` prepares it, or a NumPy array, which
    is taken as it stands. With `model`, or for an assignments.csv that has its model.json beside
    it, the model's features and scales are used. Settings: `runs`, `max_rows`, `restarts`, `swarm`
    (to enter your own as a sixth method) and those of `cluster_table`.
    """
    given = {key: value for key, value in (settings | {"k": k}).items() if value is not None}
    options = CompareSettings.parse(given)
    with progress.stage(phrase("preparing")):
        whole = rows_to_compare(table, model, options)
        picked = sample_rows(len(whole.values), options.max_rows, options.seed)
        experiment = _experiment(replace(whole, values=whole.values[picked]), options)
    seeds = [(options.seed + run) % 2**32 for run in range(options.runs)]
    runs, restarts = run_all(experiment, seeds, options.restarts, options.swarm)
    measured = run_table(experiment, runs)
    return MethodComparison(
        methods=method_table(measured),
        runs=measured,
        convergence=convergence_table(runs),
        k=experiment.k,
        m=float(experiment.m),
        rows=len(experiment.rows),
        features=experiment.rows.shape[1],
        restarts=restarts,
        equal_time=options.restarts is None,
        columns=whole.columns,
        remarks=_remarks(whole, experiment, measured),
    )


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
