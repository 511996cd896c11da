"""How the estimators gain from cores, and what a fit spends outside its passes."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from measuring import best_seconds, print_table, verdict
from sets import blobs
from sklearn.cluster import KMeans

from loadflock import FuzzyCMeans, PSOFuzzyCMeans
from loadflock.cluster.threads import Threads

CORES = Threads(None).count
SHAPES = [(10_000_000, 20, 6), (20_000_000, 3, 5), (5_000_000, 48, 24)]
PREDICTED = [(2_000_000, 2, 50), (500_000, 96, 8), (200_000, 100, 100), (1000, 10, 5)]


def count_calls(work: Callable[[], object]) -> int:
    """Calls of Python functions, on one thread."""
    events: list[str] = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    work()
    sys.setprofile(None)
    return events.count("call")


def pass_seconds(X: np.ndarray, model: Any) -> float:
    fits = [
        FuzzyCMeans(model.n_clusters, model.m_, init=model.cluster_centers_, max_iter=n, tol=0)
        for n in (1, 7)
    ]
    short, long = (best_seconds(partial(fit.fit, X)) for fit in fits)
    return (long - short) / 6


def times_kmeans(X: np.ndarray, model: Any) -> float:
    peer = KMeans(model.n_clusters, init=model.cluster_centers_, max_iter=1).fit(X[:5000])
    return best_seconds(partial(peer.predict, X), 5) / best_seconds(partial(model.predict, X), 5)


def scaling(shape: tuple[int, int, int]) -> list[bool]:
    X, counts = blobs(*shape), sorted({1, 2, CORES, 16})
    models = {n: PSOFuzzyCMeans(shape[2], random_state=0, n_jobs=n) for n in counts}
    methods = "fit", "predict", "predict_proba", "transform"
    ms = {
        method: {n: 1000 * best_seconds(partial(getattr(models[n], method), X)) for n in counts}
        for method in methods
    }
    header = ["{:,} x {}, {}: ms".format(*shape), *(f"n_jobs={n}" for n in counts)]
    print_table(header, [[method, *ms[method].values()] for method in methods])
    model, one_pass = models[CORES], pass_seconds(X, models[CORES])
    rate = X.nbytes / one_pass / 1e9
    print(f"{model.n_iter_} passes of {1000 * one_pass:.3g} ms, at {rate:.0f} GB/s")
    extra = ms["fit"][CORES] / 1000 / one_pass - model.n_iter_
    small, large = (count_calls(partial(models[1].fit, X[:n])) for n in (len(X) // 10, len(X)))
    met = [
        verdict("Python calls on ten times the rows", large / small, at_most=1.5),
        verdict("a fit's time beyond its passes, in passes", extra, at_most=3),
        verdict("predict, times faster than KMeans", times_kmeans(X, model), at_least=2),
    ]
    for method in methods[:2]:
        met.append(
            verdict(f"{method}: second thread's gain", ms[method][1] / ms[method][2], at_least=1.7)
        )
        if CORES == 2:
            met.append(
                verdict(
                    f"{method}: 16 threads over two", ms[method][16] / ms[method][2], at_most=1.15
                )
            )
        if CORES >= 16:
            met.append(
                verdict(f"{method}: 16 cores' gain", ms[method][1] / ms[method][16], at_least=8)
            )
    return met


def main() -> bool:
    met = [each for shape in SHAPES for each in scaling(shape)]
    rows = []
    for shape in PREDICTED:
        both = blobs(*shape), blobs(*shape).astype(np.float32)
        models = [FuzzyCMeans(shape[2], 1.1, random_state=0).fit(X[:5000]) for X in both]
        rows.append(["{:,} x {}, {}".format(*shape), *map(times_kmeans, both, models)])
    print_table(["predict, times faster than KMeans", "float64", "float32"], rows)
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
