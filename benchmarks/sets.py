"""The clustering problems that the engine's benchmarks share."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from measuring import PUBLIC_DATA


class Problem(NamedTuple):
    name: str
    X: np.ndarray
    k: int
    m: float
    best_known: float | None = None


def blobs(n_rows: int, n_features: int, k: int, spread: float = 3.0, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    X += rng.normal(scale=spread, size=(k, n_features))[np.arange(n_rows) % k]
    return X


def public_problems() -> Iterator[Problem]:
    """Published sets, each with the lowest J that anyone has found on it."""
    folder = PUBLIC_DATA / "clustering"
    if not folder.is_dir():
        print("Skipping the public sets: set LOADFLOCK_DATA to the folder that holds them.")
        return
    for entry in json.loads((folder / "best_known.json").read_text()):
        X = np.loadtxt(folder / f"{entry['set']}.data.gz")
        yield Problem(entry["set"], X, entry["k"], entry["m"], entry["objective"])


def other_problems() -> Iterator[Problem]:
    """Harder kinds of data. Their best J is whatever the run itself finds lowest."""
    from sklearn import datasets

    rng = np.random.default_rng(1)
    yield Problem("digits", datasets.load_digits().data, 10, 1.1)
    yield Problem("breast cancer", datasets.load_breast_cancer().data, 8, 2)
    yield Problem("40 blobs in 8-D", blobs(20_000, 8, 40, 2.5, seed=1), 40, 1.5)
    yield Problem("30 blobs, k too low", blobs(6000, 3, 30, 8, seed=2), 12, 2)
    yield Problem("20 wide blobs, k too low", blobs(2000, 30, 20, 2, seed=4), 10, 1.2)
    yield Problem("10 blobs, k too high", blobs(6000, 2, 10, 10, seed=3), 16, 2)
    yield Problem("uniform square", rng.random((8000, 2)), 20, 1.5)
    yield Problem("log-normal", rng.lognormal(0, 1, (30_000, 4)), 8, 2)
    sizes = [40_000, 20_000, 5000, 300, 100, 40, 20]
    groups = [rng.normal(rng.normal(0, 25, 5), rng.uniform(0.5, 2), (n, 5)) for n in sizes]
    yield Problem("rare groups", np.concatenate(groups), 7, 1.5)


def rugged_problems() -> Iterator[Problem]:
    """Evenly spread rows, and far fewer clusters than groups."""
    from sklearn.datasets import make_blobs
    from sklearn.preprocessing import scale

    rng = np.random.default_rng(11)
    yield Problem("uniform square", rng.random((5000, 2)), 26, 1.5)
    yield Problem("uniform cube", rng.random((40_000, 3)), 14, 1.5)
    yield Problem("one Gaussian in 5-D", rng.normal(size=(10_000, 5)), 8, 1.3)
    for seed, width, n_groups, k in (
        (21, 30, 20, 10),
        (31, 20, 30, 9),
        (41, 40, 24, 7),
        (51, 8, 40, 12),
    ):
        X, _ = make_blobs(2000, width, centers=n_groups, cluster_std=3, random_state=seed)
        yield Problem(f"{n_groups} blobs in {width}-D", scale(X), k, 1.2)
