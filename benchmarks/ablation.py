"""What each part of the swarm buys: one change at a time, on the problems that tell them apart."""

import sys
import time
import warnings

import numpy as np
from measuring import print_table
from optimum import NEAR_ENOUGH
from sets import Problem, other_problems, public_problems

from loadflock import FuzzyCMeans, PSOFuzzyCMeans, Swarm

TELLING = ("a3", "unbalance", "glass", "statlog", "london", "30", "20", "10", "uniform")
CHANGES = [
    {},
    {"relocation": 0},
    {"refine_passes": 0},
    {"refine_passes": 6},
    {"c1": 0, "c2": 0},
    {"match_centres": False},
    {"start": "rows"},
    {"start": "box"},
    {"particles": 4},
    {"particles": 16},
    {"particles_per_cluster": 1},
    {"inertia": 0.9, "final_inertia": 0.4},
    {"coefficients": "time-varying"},
    {"coefficients": "adaptive"},
    {"speed_limit": 0.2},
    {"bounds": "reflect"},
    {"topology": "ring"},
    {"exchange_every": 3},
    {"mutation": 0.2},
    {"crossover": 0.5},
    {"acceptance": "always"},
    {"acceptance": "annealing"},
    {"stall_rounds": 3},
    {"stall_rounds": 12},
    {"min_diversity": 0.1},
    {"restarts": 1},
    {"sample_growth": 1},
    {"sample_rounds": 0},
]
METHODS = {
    **{repr(Swarm(**change)): PSOFuzzyCMeans(swarm=Swarm(**change)) for change in CHANGES},
    "Swarm.textbook()": PSOFuzzyCMeans(swarm=Swarm.textbook()),
    "FuzzyCMeans()": FuzzyCMeans(),
    'FuzzyCMeans(init="random")': FuzzyCMeans(init="random"),
    "FuzzyCMeans(n_init=20)": FuzzyCMeans(n_init=20),
}


def runs(estimator: FuzzyCMeans, problem: Problem, n_seeds: int) -> list[tuple[float, float]]:
    """J and processor seconds of each seed, on one thread."""
    found = []
    for seed in range(n_seeds):
        estimator.set_params(n_clusters=problem.k, m=problem.m, random_state=seed, n_jobs=1)
        start = time.thread_time()
        found.append((estimator.fit(problem.X).objective_, time.thread_time() - start))
    return found


def main(n_seeds: int = 20) -> None:
    warnings.simplefilter("ignore")
    problems = [p for p in (*public_problems(), *other_problems()) if p.name.startswith(TELLING)]
    runs(PSOFuzzyCMeans(), problems[0], 1)  # loads the kernels
    found = np.array([[runs(model, p, n_seeds) for p in problems] for model in METHODS.values()])
    objectives, seconds = found[..., 0], found[..., 1].mean(axis=2)
    excess = objectives / objectives.min(axis=(0, 2), keepdims=True)
    hits = (excess <= NEAR_ENOUGH).sum(axis=(1, 2))
    relative_time = np.exp(np.log(seconds / seconds[0]).mean(axis=1))
    print("Problems:", ", ".join(f"{problem.name} (k = {problem.k})" for problem in problems))
    print_table(
        ["setting", f"hits of {excess[0].size}", "worst excess of J", "time"],
        (
            (f"`{name}`", hit, f"{worst.max() - 1:.1%}", f"{relative:.2f}")
            for name, hit, worst, relative in zip(METHODS, hits, excess, relative_time, strict=True)
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
