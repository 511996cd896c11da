"""The methods, their timed runs, and the tables and verdicts made from those."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.stats import mannwhitneyu
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from loadflock import progress
from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.cluster.fcm import FuzzyCMeans
from loadflock.cluster.memberships import nearest_centres
from loadflock.cluster.metrics import measure
from loadflock.cluster.pso import PSOFuzzyCMeans
from loadflock.cluster.swarm.settings import Swarm
from loadflock.language import Phrase, phrases_of
from loadflock.segments.methods import SILHOUETTE_SAMPLE

phrase = phrases_of("compare")
DEFAULT = "pso-fcm"
METHODS = ("fcm-random", "fcm-kmeans", "fcm-restarts", "textbook-pso-fcm", DEFAULT, "own-swarm")

_MOST_RESTARTS = 10_000
_CALIBRATIONS = 6
# On fewer values, scikit-learn's threads cost k-means more time than they save.
_THREADED_VALUES = 1_000_000

Fit = Callable[[int], Any]


@dataclass(frozen=True)
class TimedFit:
    """One run of one method."""

    seed: int
    seconds: float
    objective: float
    centres: Floats
    converged: bool
    history: Floats  # J after each FCM pass
    swarm_history: Floats  # the best J after each round; empty without a swarm


@dataclass(frozen=True)
class Experiment:
    """What every method is given."""

    rows: Floats
    k: int
    m: float | str
    n_jobs: int | None
    device: str

    def fcm(self, seed: int, **own: Any) -> Any:
        return self._fitted(FuzzyCMeans, seed, **own)

    def fcm_after_k_means(self, seed: int) -> Any:
        start = KMeans(self.k, n_init=1, random_state=seed).fit(self.rows).cluster_centers_
        return self.fcm(seed, init=start)

    def pso(self, seed: int, swarm: Swarm | None = None) -> Any:
        return self._fitted(PSOFuzzyCMeans, seed, swarm=swarm)

    def _fitted(self, estimator: Any, seed: int, **own: Any) -> Any:
        shared = {"random_state": seed, "n_jobs": self.n_jobs, "device": self.device}
        return estimator(self.k, self.m, **shared, **own).fit(self.rows)


def run_all(
    experiment: Experiment, seeds: list[int], restarts: int | None, own_swarm: Swarm | None
) -> tuple[dict[str, list[TimedFit]], int]:
    """Return each method's runs, in the order of `METHODS`, and the starts of "fcm-restarts"."""
    fits: dict[str, Fit] = {
        "fcm-random": partial(experiment.fcm, init="random"),
        "fcm-kmeans": experiment.fcm_after_k_means,
        DEFAULT: experiment.pso,
    }
    if own_swarm:
        fits["own-swarm"] = partial(experiment.pso, swarm=own_swarm)
    threads = threadpool_limits(1 if experiment.rows.size < _THREADED_VALUES else None)
    with threads, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        with progress.stage(phrase("warming_up")):  # so that no time holds compiling or loading
            experiment.pso(seeds[0], Swarm.textbook(max_rounds=2))
            for fit in fits.values():
                fit(seeds[0])
        runs = _timed_runs(fits, seeds, phrase("running_first"))
        budget_s = median(run.seconds for run in runs[DEFAULT])
        restarts = restarts or _starts_within(budget_s, experiment, seeds[:3])
        fits = {
            "fcm-restarts": partial(experiment.fcm, n_init=restarts),
            "textbook-pso-fcm": partial(experiment.pso, swarm=Swarm.textbook()),
        }
        runs |= _timed_runs(fits, seeds, phrase("running_rest"))
    return {method: runs[method] for method in METHODS if method in runs}, restarts


def _timed_runs(fits: dict[str, Fit], seeds: list[int], stage: Phrase) -> dict[str, list[TimedFit]]:
    """Run the methods by turns, so that other load on the machine falls on all alike."""
    turns = [[_timed(fit, seed) for fit in fits.values()] for seed in progress.track(seeds, stage)]
    return dict(zip(fits, map(list, zip(*turns, strict=True)), strict=True))


def _timed(fit: Fit, seed: int) -> TimedFit:
    start = time.perf_counter()
    found = fit(seed)
    return TimedFit(
        seed,
        time.perf_counter() - start,
        found.objective_,
        found.cluster_centers_,
        found.converged_,
        found.objective_history_,
        getattr(found, "swarm_history_", np.empty(0)),
    )


def _starts_within(budget_s: float, experiment: Experiment, seeds: list[int]) -> int:
    """Find how many starts fit the time, from below: those of one call share their set-up."""
    starts = 2
    for _ in range(_CALIBRATIONS):
        fit = partial(experiment.fcm, n_init=starts)
        seconds = median(_timed(fit, seed).seconds for seed in seeds)
        if seconds >= budget_s:
            break
        starts = min(math.ceil(starts * budget_s / seconds), _MOST_RESTARTS)
    return starts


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
    for method, run in progress.track(listed, phrase("measuring")):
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
