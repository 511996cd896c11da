"""How often the default fit reaches the best known J, and its time beside the strongest rival.

The rival is breathing k-means (`bkmeans`), then ubukit's FCM from its centres.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from measuring import best_seconds, print_table, verdict
from sets import Problem, blobs, other_problems, public_problems, rugged_problems

NEAR_ENOUGH = 1.001
Run = tuple[float, list[list[float]]]  # seconds, centres


def rival_runs(X: np.ndarray, k: int, m: float, n_seeds: int) -> list[Run]:
    import ubukit
    from bkmeans import BKMeans

    runs = []
    for seed in range(n_seeds):
        start = time.perf_counter()
        hard = BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_
        centres = ubukit.fcm(X, k, m=m, init=hard).centers
        runs.append((time.perf_counter() - start, centres.tolist()))
    return runs


def own_runs(X: np.ndarray, k: int, m: float, n_seeds: int) -> list[Run]:
    from loadflock import PSOFuzzyCMeans

    runs = []
    for seed in range(n_seeds):
        start = time.perf_counter()
        centres = PSOFuzzyCMeans(k, m=m, random_state=seed).fit(X).cluster_centers_
        runs.append((time.perf_counter() - start, centres.tolist()))
    return runs


def objective(problem: Problem, centres: list[list[float]]) -> float:
    """J by SciPy, so that neither side marks its own work."""
    from scipy.spatial.distance import cdist

    squared = np.maximum(cdist(problem.X, centres, "sqeuclidean"), 1e-300)
    least = squared.min(axis=1)
    totals = ((least[:, None] / squared) ** (1 / (problem.m - 1))).sum(axis=1)
    return float(least @ totals ** (1 - problem.m))


def contest(problem: Problem, n_seeds: int) -> list[object]:
    arguments = problem.X, problem.k, problem.m, n_seeds
    sides = own_runs(*arguments), peers.call("ubukit", rival_runs, *arguments)
    objectives = np.array([[objective(problem, centres) for _, centres in runs] for runs in sides])
    hits = (objectives <= NEAR_ENOUGH * (problem.best_known or objectives.min())).sum(axis=1)
    own_ms, rival_ms = (1000 * float(np.median([run[0] for run in runs])) for runs in sides)
    shape = f"{len(problem.X):,} x {problem.X.shape[1]}"
    return [problem.name, shape, problem.k, f"{problem.m:g}", *hits, own_ms, rival_ms]


def table(problems: Iterator[Problem], n_seeds: int) -> tuple[int, float]:
    """Returns our fewest hits, and the geometric mean of our time over the rival's."""
    rows = [contest(problem, n_seeds) for problem in problems]
    header = ["set", "rows x columns", "k", "m", "hits", "rival's hits", "ms", "rival's ms"]
    print_table(header, rows)
    ratio = np.exp(np.mean([np.log(row[-2] / row[-1]) for row in rows]))
    return min(row[4] for row in rows), ratio


def rugged(n_seeds: int) -> None:
    """How far apart seeds end where many optima lie close together."""
    rows = []
    for problem in rugged_problems():
        runs = own_runs(problem.X, problem.k, problem.m, n_seeds)
        excess = np.array([objective(problem, centres) for _, centres in runs])
        excess = excess / excess.min() - 1
        ms = 1000 * float(np.median([seconds for seconds, _ in runs]))
        rows.append([problem.name, problem.k, (excess < 1e-3).sum(), 100 * excess.max(), ms])
    print_table(["rugged set", "k", "hits", "worst excess, %", "ms"], rows)
    verdict("worst excess of J, in percent", max(row[3] for row in rows), at_most=0.1)


def many_clusters() -> None:
    from loadflock import FuzzyCMeans, PSOFuzzyCMeans

    sets = {
        "1,000 blobs in 2-D": (blobs(20_000, 2, 1000, 60), 2),
        "1,000 blobs in 8-D": (blobs(20_000, 8, 1000, 4), 1.3),
        "uniform in 4-D": (np.random.default_rng(0).random((20_000, 4)), 1.5),
    }
    rows = []
    for name, (X, m) in sets.items():
        fcm, swarm = (kind(1000, m, random_state=0) for kind in (FuzzyCMeans, PSOFuzzyCMeans))
        seconds = [best_seconds(partial(model.fit, X), 1) for model in (fcm, swarm)]
        rows.append([name, *seconds, f"{swarm.objective_ / fcm.objective_:.3f}"])
    print_table(
        ["20,000 rows, k = 1,000", "one FCM fit, s", "the swarm, s", "its J over FCM's"], rows
    )
    verdict("the swarm's time over one FCM fit's", max(row[2] / row[1] for row in rows), at_most=4)


def main(n_seeds: int = 20) -> None:
    if public := list(public_problems()):
        hits, ratio = table(iter(public), n_seeds)
        verdict(f"fewest seeds of {n_seeds} within 0.1% of the best known", hits, at_least=n_seeds)
        verdict("time over the rival's, public sets", ratio, at_most=0.14)
    _, ratio = table(other_problems(), n_seeds)
    verdict("time over the rival's, other sets", ratio, at_most=0.08)
    rugged(n_seeds)
    many_clusters()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
