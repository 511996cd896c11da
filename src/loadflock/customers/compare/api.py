"""`compare`: does the swarm find a better optimum on this table, and at what cost?"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.arrays import sample_rows
from loadflock.customers.compare.methods import Contest, run_all
from loadflock.customers.compare.results import MethodComparison
from loadflock.customers.compare.rows import CompareSettings, Rows, rows_to_compare
from loadflock.customers.compare.statistics import convergence_table, method_table, run_table
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.segments.methods import count_distinct
from loadflock.segments.model import ModelSource


def compare_methods(
    table: Any, k: int | str | None = None, *, model: ModelSource | None = None, **settings: Any
) -> MethodComparison:
    """Run five ways of fitting fuzzy c-means on one table, again and again, with one m.

    `table` is a path or a frame, prepared as `cluster_table` prepares it, or a NumPy array, which
    is taken as it stands. With `model`, or for an assignments.csv that has its model.json beside
    it, the model's features and scales are used. Settings: `runs`, `max_rows`, `restarts`, `swarm`
    (to enter your own as a sixth method) and those of `cluster_table`.
    """
    given = {key: value for key, value in (settings | {"k": k}).items() if value is not None}
    options = CompareSettings.parse(given)
    with progress.stage("Preparing the table"):
        whole = rows_to_compare(table, model, options)
        picked = sample_rows(len(whole.values), options.max_rows, options.seed)
        contest = _contest(replace(whole, values=whole.values[picked]), options)
    seeds = [(options.seed + run) % 2**32 for run in range(options.runs)]
    runs, restarts = run_all(contest, seeds, options.restarts, options.swarm)
    measured = run_table(contest, runs)
    return MethodComparison(
        methods=method_table(measured),
        runs=measured,
        convergence=convergence_table(runs),
        k=contest.k,
        m=float(contest.m),
        rows=len(contest.rows),
        features=contest.rows.shape[1],
        restarts=restarts,
        equal_time=options.restarts is None,
        columns=whole.columns,
        notes=_notes(whole, contest, measured),
    )


def _contest(rows: Rows, options: CompareSettings) -> Contest:
    values = np.ascontiguousarray(rows.values)
    if (distinct := count_distinct(values)) < rows.k:
        raise InputError(f"{rows.k} segments need as many different rows, not {distinct}.")
    contest = Contest(values, rows.k, rows.m or "auto", options.n_jobs, options.device)
    # Fitted even where m is given, for its warning if that m merges the centres.
    return replace(contest, m=contest.pso(options.seed).m_)


def _notes(whole: Rows, contest: Contest, runs: pl.DataFrame) -> tuple[Phrase, ...]:
    n_rows, n_used = len(whole.values), len(contest.rows)
    unfinished = int((~runs["converged"]).sum())
    notes = [
        (True, whole.note),
        (whole.kept_out, Phrase("compare.note_outliers", rows=whole.kept_out)),
        (n_used < n_rows, Phrase("compare.note_sample", used=n_used, rows=n_rows)),
        (unfinished, Phrase("compare.note_unfinished", runs=unfinished)),
    ]
    return tuple(note for applies, note in notes if applies)
