"""From runs to tables and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.stats import mannwhitneyu

from loadflock import progress
from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.cluster.memberships import nearest_centres
from loadflock.cluster.metrics import measure
from loadflock.customers.compare.methods import DEFAULT, Experiment, TimedFit
from loadflock.language import Phrase
from loadflock.segments.methods import SILHOUETTE_SAMPLE

Runs = Mapping[str, Sequence[TimedFit]]

TIE = 0.001  # as a share of J
QUANTITIES = ("objective", "silhouette", "davies_bouldin", "seconds")

_CHANCE = 0.05


def run_table(experiment: Experiment, runs: Runs) -> pl.DataFrame:
    """Return a row per run, with its J over the best and its quality."""
    listed = [(method, run) for method, own in runs.items() for run in own]
    best = min((run for _, run in listed), key=lambda run: run.objective)
    best_labels = nearest_centres(experiment.rows, best.centres)
    # J is zero where every row lies on a centre, and rounding is then all that differs.
    unit = max(best.objective, 1e-9 * len(experiment.rows) * experiment.rows.var(axis=0).sum())
    records, by_optimum = [], {}
    for method, run in progress.track(listed, Phrase("compare.measuring")):
        excess = (run.objective - best.objective) / unit
        # Measured once an optimum, or sampling would tell equal results apart.
        if (optimum := round(excess, 7)) not in by_optimum:
            by_optimum[optimum] = _quality(experiment, run, best_labels)
        records.append(
            {"method": method, "seed": run.seed, "objective": run.objective, "excess": optimum}
            | by_optimum[optimum]
            | {"seconds": run.seconds, "passes": len(run.history), "converged": run.converged}
        )
    return pl.DataFrame(records).fill_nan(None)


def _quality(experiment: Experiment, run: TimedFit, best_labels: Any) -> dict[str, float]:
    found = measure(
        experiment.rows, run.centres, float(experiment.m), sample_size=SILHOUETTE_SAMPLE
    )
    labels = nearest_centres(experiment.rows, run.centres)
    return {
        "silhouette": found.silhouette,
        "davies_bouldin": found.davies_bouldin,
        "moved_share": moved_share(labels.astype(np.intp), best_labels, experiment.k),
    }


def moved_share(labels: Indices, others: Indices, k: int) -> float:
    """Return the share of rows in another cluster, once clusters are best paired off."""
    counts = cross_counts(labels, others, (k, k))
    return float(1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels))


def method_table(runs: pl.DataFrame) -> pl.DataFrame:
    """Return a row per method, with its runs summarised and its verdict."""
    table = runs.group_by("method", maintain_order=True).agg(
        pl.len().alias("runs"),
        (pl.col("excess") <= TIE).sum().alias("reached_best"),
        *(summary for quantity in QUANTITIES for summary in _summaries(quantity)),
        excess_mean=pl.col("excess").mean(),
        moved_share_worst=pl.col("moved_share").max(),
    )
    excess = {name: part["excess"].to_numpy() for (name,), part in runs.group_by("method")}
    verdicts = [
        None if method == DEFAULT else verdict(excess[method], excess[DEFAULT])
        for method in table["method"]
    ]
    return table.insert_column(3, pl.Series("versus_default", verdicts, pl.String))


def _summaries(quantity: str) -> Iterator[pl.Expr]:
    values = pl.col(quantity)
    best, worst = values.min(), values.max()
    if quantity == "silhouette":
        best, worst = worst, best
    named = {"best": best, "mean": values.mean(), "worst": worst, "spread": values.std()}
    return (summary.alias(f"{quantity}_{name}") for name, summary in named.items())


def verdict(excess: Floats, default_excess: Floats) -> str:
    """Judge a method against the default: "tie", "better", "worse", or "unclear" (by chance)."""
    gap = excess.mean() - default_excess.mean()
    if abs(gap) <= TIE:
        return "tie"
    # Runs that reached the best count as equal, whatever their last digits.
    ours, theirs = (np.where(each <= TIE, 0, each) for each in (excess, default_excess))
    if mannwhitneyu(ours, theirs).pvalue > _CHANCE:
        return "unclear"
    return "worse" if gap > 0 else "better"


def convergence_table(runs: Runs) -> pl.DataFrame:
    """Return the mean J over the runs, step by step. A run that has stopped keeps its last."""
    frames = []
    for method, own in runs.items():
        stages = {"swarm": [r.swarm_history for r in own], "fcm": [r.history for r in own]}
        for stage, histories in stages.items():
            if length := max(map(len, histories)):
                padded = [np.pad(each, (0, length - len(each)), "edge") for each in histories]
                steps = np.arange(length) + (stage == "fcm")
                curve = {"step": steps, "objective": np.mean(padded, axis=0)}
                frames.append(pl.DataFrame({"method": method, "stage": stage, **curve}))
    return pl.concat(frames)
