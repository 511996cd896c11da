"""The variants beside the libraries that have them, and what each is meant to find.

python benchmarks/variants.py [entropy] [gk] [kernel] [graph] [sparse] [quality] [memory]
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import peers
from measuring import PUBLIC_DATA, best_seconds, print_table, verdict

SIZES = [(2_400, 4, 4), (58_723, 15, 6), (200_000, 4, 5)]  # rows, features, k
STEPS = 20
TARGET = 5  # times the peer's speed; on the smallest size, level with it

Timing = tuple[float, list[int]]


def blobs(n_rows: int, n_features: int, k: int) -> tuple[Any, Any]:
    """Unit Gaussians, of which the closest two lie 5 apart."""
    rng = np.random.default_rng(1)
    centres, labels = rng.normal(size=(k, n_features)), rng.integers(k, size=n_rows)
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    return 5 * centres[labels] / gaps[gaps > 0].min() + rng.normal(
        size=(n_rows, n_features)
    ), labels


def timed(fit: Callable[[], Any]) -> Timing:
    """Seconds, the best of three unless it is slow, and the labels that `fit` returns."""
    start = time.perf_counter()
    labels = fit()
    seconds = time.perf_counter() - start
    return min(seconds, best_seconds(fit, 2)) if seconds < 1 else seconds, labels.tolist()


def ubukit_entropy(X: Any, k: int, temperature: float, steps: int | None) -> Timing:
    import ubukit

    limits = {"init": X[:k], "max_iter": steps, "tol": 0.0} if steps else {"seed": 0}
    return timed(lambda: ubukit.efcm(X, k, tau=temperature, **limits).labels)


def fcmeans_fit(name: str, X: Any, k: int, m: float, steps: int | None) -> Timing:
    import fcmeans

    def fit() -> Any:
        limits = {"max_iter": steps, "error": 1e-9} if steps else {}
        model = getattr(fcmeans, name)(n_clusters=k, m=m, random_state=0, **limits)
        model.fit(X)
        return model.u.argmax(axis=1)

    return timed(fit)


def race(method: str, theirs: Callable[..., Timing], jobs: list[int | None]) -> bool:
    """A job is a number of steps from one start, or None for a whole fit with default settings.

    The peer is given the m or temperature that "auto" finds, since its own may merge the centres.
    """
    from sklearn.metrics import adjusted_rand_score

    rows, ratios, make = [], [], _estimators()[method]
    for size in SIZES:
        (X, truth), k = blobs(*size), size[2]
        whole = make(k, random_state=0).fit(X)
        softness = whole.temperature_ if method == "entropy" else whole.m_
        for steps in jobs:
            model = make(k, softness, init=X[:k], max_iter=steps, tol=0) if steps else whole
            mine, peer = timed(partial(model.fit_predict, X)), theirs(X, k, softness, steps)
            found = [""] * 2 if steps else [adjusted_rand_score(truth, r[1]) for r in (mine, peer)]
            title, job = "{:,} x {}, {}".format(*size), f"{steps} steps" if steps else "whole fit"
            rows.append([title, job, 1e3 * mine[0], 1e3 * peer[0], peer[0] / mine[0], *found])
            ratios.append(peer[0] / mine[0] / (1 if size == SIZES[0] else TARGET))
    print_table([method, "job", "ms", "peer's ms", "times faster", "ARI", "peer's ARI"], rows)
    return verdict(f"{method}, least share of the wanted speed-up", min(ratios), at_least=1)


def entropy() -> bool:
    return race("entropy", partial(peers.call, "ubukit", ubukit_entropy), [STEPS, None])


def gk() -> bool:
    return race("gk", partial(peers.call, "fuzzy-c-means", fcmeans_fit, "GK"), [STEPS, None])


def kernel() -> bool:
    """The peer keeps its centres among the rows, so its steps are not comparable."""
    return race("kernel", partial(peers.call, "fuzzy-c-means", fcmeans_fit, "KFCM"), [None])


def graph() -> bool:
    """No fuzzy library has it. scikit-learn's spectral clustering is its hard counterpart."""
    from sklearn.cluster import SpectralClustering
    from sklearn.datasets import make_moons

    from loadflock import GraphFuzzyCMeans

    sets = {
        "2,400 x 4, 4": blobs(2_400, 4, 4),
        "8,000 x 15, 6": blobs(8_000, 15, 6),
        "two moons, 200,000": make_moons(200_000, noise=0.08, random_state=0),
    }
    _beside_scikit_learn(
        "graph",
        sets,
        GraphFuzzyCMeans,
        lambda k, **seed: SpectralClustering(k, affinity="nearest_neighbors", **seed),
    )
    return True


def sparse() -> bool:
    from sklearn.cluster import KMeans

    from loadflock import PSOFuzzyCMeans

    sizes = (2_000, 20_000, 4), (20_000, 100_000, 20)
    sets = {"{:,} x {:,}, {}".format(*size): _documents(*size) for size in sizes}
    _beside_scikit_learn("TF-IDF", sets, PSOFuzzyCMeans, lambda k, **s: KMeans(k, n_init=10, **s))
    return True


def _beside_scikit_learn(name: str, sets: dict[str, Any], *makers: Callable[..., Any]) -> None:
    from sklearn.metrics import adjusted_rand_score

    def row(title: str, X: Any, truth: Any) -> list[Any]:
        models = [make(len(set(truth)), random_state=0).fit(X[:300]) for make in makers]
        mine, peer = (timed(partial(model.fit_predict, X)) for model in models)
        found = [adjusted_rand_score(truth, each[1]) for each in (mine, peer)]
        return [title, 1e3 * mine[0], 1e3 * peer[0], peer[0] / mine[0], *found]

    header = [name, "ms", "scikit-learn's ms", "times faster", "ARI", "scikit-learn's ARI"]
    print_table(header, (row(title, *data) for title, data in sets.items()))


def _documents(n_documents: int, n_words: int, n_topics: int) -> tuple[Any, Any]:
    """80 words each, of which a fifth come from the topic's own 500."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import TfidfTransformer

    def zipf(count: int, head: int, length: int) -> Any:
        chances = 1 / np.arange(head, head + count)
        return rng.choice(count, (n_documents, length), p=chances / chances.sum())

    rng = np.random.default_rng(0)
    topics, own = (
        rng.integers(n_topics, size=n_documents),
        rng.integers(n_words, size=(n_topics, 500)),
    )
    words = np.c_[zipf(n_words, 1, 64), own[topics[:, None], zipf(500, 5, 16)]].astype(np.int32)
    places = np.repeat(np.arange(n_documents, dtype=np.int32), 80), words.ravel()
    counts = csr_array((np.ones(words.size), places), (n_documents, n_words))
    return TfidfTransformer().fit_transform(counts), topics


def _public(name: str) -> list[Any]:
    return [
        np.loadtxt(PUBLIC_DATA / f"clustering/{name}.{part}.gz") for part in ("data", "labels0")
    ]


def _estimators() -> dict[str, Any]:
    import loadflock

    names = {"pso-fcm": "PSO", "entropy": "Entropy", "noise": "Noise", "kernel": "Kernel"}
    found = {method: getattr(loadflock, f"{name}FuzzyCMeans") for method, name in names.items()}
    return found | {"graph": loadflock.GraphFuzzyCMeans, "gk": loadflock.GustafsonKessel}


def quality() -> bool:
    import polars as pl
    from sklearn.metrics import adjusted_rand_score

    from loadflock import cluster_table

    rows, shapes, estimators = [], [], _estimators()
    for name in "ring", "spiral", "jain", "s1", "unbalance", "wine", "statlog":
        X, truth = _public(name)
        X = X if X.shape[1] == 2 else (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-12)
        fits = [make(len(set(truth)), random_state=0).fit(X) for make in estimators.values()]
        found = {
            method: adjusted_rand_score(truth, f.labels_)
            for method, f in zip(estimators, fits, strict=True)
        }
        rows.append([name, *(f"{value:.2f}" for value in found.values())])
        if len(rows) <= 3:
            segments = cluster_table(pl.DataFrame(X), method="graph").assignments["segment"]
            shapes += [found["graph"], adjusted_rand_score(truth, segments)]
    print_table(["ARI", *estimators], rows)
    counts = {m: list(_centres_found(estimators[m])) for m in ("pso-fcm", "noise")}
    print("Centres of s1 found among 6% outliers:", counts)
    met = verdict("graph, least ARI on ring, spiral and jain", min(shapes), at_least=0.95)
    return verdict("noise, fewest centres found", min(counts["noise"]), at_least=15) and met


def _centres_found(make: Callable[..., Any]) -> Iterator[int]:
    """Outliers fill a box 3, 10 or 1,000 times as wide as the data. Five seeds for each."""
    X, labels = _public("s1")
    truth = np.array([X[labels == label].mean(axis=0) for label in set(labels)])
    for seed, width in enumerate(np.repeat([3, 10, 1000], 5)):
        strays = (
            np.random.default_rng(seed).uniform(-0.5, 0.5, (300, 2)) * width * np.ptp(X, axis=0)
        )
        centres = (
            make(15, random_state=seed).fit(np.r_[X, X.mean(axis=0) + strays]).cluster_centers_
        )
        yield int((np.linalg.norm(truth[:, None] - centres, axis=2).min(axis=1) < 30_000).sum())


def memory() -> bool:
    def peak_mb(make: Callable[..., Any], n_rows: int) -> float:
        X, _ = blobs(n_rows, 4, 5)
        model = make(5, random_state=0).fit(X[:6000])
        tracemalloc.start()
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    rows = [[m, peak_mb(make, 100_000), peak_mb(make, 10**6)] for m, make in _estimators().items()]
    print_table(["peak MB beyond X", "100,000 x 4", "1,000,000 x 4"], rows)
    return verdict("most growth for ten times the rows", max(r[2] / r[1] for r in rows), at_most=11)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (entropy, gk, kernel, graph, sparse, quality, memory)}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(results))
