"""The methods, each as a function from a seed to a fitted estimator, and their timed runs."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from loadflock import progress
from loadflock.arrays import Floats
from loadflock.cluster.fcm import FuzzyCMeans
from loadflock.cluster.pso import PSOFuzzyCMeans
from loadflock.cluster.swarm.settings import Swarm
from loadflock.language import Phrase, phrases_of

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
