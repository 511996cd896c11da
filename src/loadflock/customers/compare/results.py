"""What a comparison of methods found."""

from dataclasses import dataclass, field

import polars as pl

from loadflock.customers.columns import ColumnUse
from loadflock.language import Phrase


@dataclass(frozen=True)
class MethodComparison:
    # A row per method: method, runs, reached_best, versus_default, then the best, mean, worst and
    # spread of objective, silhouette, davies_bouldin and seconds, as in `objective_best`.
    methods: pl.DataFrame = field(repr=False)
    # A row per run. `excess` is its J over the lowest of all runs, less 1, and `moved_share` the
    # share of rows that it puts in another segment than that best run does.
    runs: pl.DataFrame = field(repr=False)
    convergence: pl.DataFrame = field(repr=False)  # method, stage (swarm or fcm), step, objective
    k: int
    m: float
    rows: int  # that were compared on
    features: int
    restarts: int  # the starts that each run of "fcm-restarts" made
    equal_time: bool  # False where that number was given
    columns: tuple[ColumnUse, ...] = field(repr=False)
    notes: tuple[Phrase, ...] = field(repr=False)

    @property
    def best_objective(self) -> float:
        return float(self.runs["objective"].to_numpy().min())
