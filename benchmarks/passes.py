"""Time per FCM pass, through each library's public call, in float64.

A pass costs the difference between a long fit and a short one, over the extra passes. Set
NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma to see an AVX2 processor's figures.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
import peers
from measuring import best_seconds, print_table, verdict
from sets import blobs

Shape = tuple[int, int, int]  # rows, columns, k
Fit = Callable[[np.ndarray, int, float, int], int]  # returns the passes that it made

USUAL = [
    (2400, 4, 4),
    (58_723, 15, 6),
    (100_000, 20, 6),
    (100_000, 96, 8),
    (1_000_000, 4, 4),
    (100_000, 2, 50),
]
OTHERS = [(600, 8, 3), (10_000, 48, 12), (30_000, 7, 25), (20_000, 200, 5), (300_000, 10, 2)]
FUZZIFIERS = (2, 1.5, 1.25, 1.1, 1.37)


def loadflock_fit(X: np.ndarray, k: int, m: float, passes: int) -> int:
    from loadflock import FuzzyCMeans

    return FuzzyCMeans(k, m=m, init=X[:k], max_iter=passes, tol=0).fit(X).n_iter_


def ubukit_fit(X: np.ndarray, k: int, m: float, passes: int) -> int:
    import ubukit

    return ubukit.fcm(X, k, m=m, init=X[:k], max_iter=passes, tol=0).n_iter


def skfuzzy_fit(X: np.ndarray, k: int, m: float, passes: int) -> int:
    from skfuzzy import cmeans

    return cmeans(X.T, k, m, error=0, maxiter=passes, seed=0)[5]


def fcmeans_fit(X: np.ndarray, k: int, m: float, passes: int) -> int:
    from fcmeans import FCM

    FCM(n_clusters=k, m=m, max_iter=passes, error=1e-9, random_state=0).fit(X)
    return passes  # it does not say, so it is asked for too few to converge in


PEERS = {
    "ubukit": ("ubukit", "ubukit_fit"),
    "scikit-fuzzy": ("ubukit", "skfuzzy_fit"),
    "fuzzy-c-means": ("fuzzy-c-means", "fcmeans_fit"),
}


@cache
def _rows(shape: Shape) -> np.ndarray:
    return blobs(*shape)


def pass_ms(fit_name: str, shape: Shape, m: float) -> float:
    fit: Fit = globals()[fit_name]
    X, k, made = _rows(shape), shape[2], {}

    def seconds(passes: int, repeats: int) -> float:
        return best_seconds(lambda: made.update({passes: fit(X, k, m, passes)}), repeats)

    short, passes, most = seconds(1, 3), 4, 8 if fit is fcmeans_fit else 512
    while (long := seconds(passes, 1)) < 0.2 and made[passes] == passes < most:
        passes *= 2
    return 1000 * (min(long, seconds(passes, 2)) - short) / (made[passes] - made[1])


def rough_ms(fit_name: str, shape: Shape) -> float:
    """Enough to tell which peers are worth timing well."""
    fit: Fit = globals()[fit_name]
    fit(_rows(shape)[:200], shape[2], 2, 1)
    short, long = (best_seconds(lambda n=n: fit(_rows(shape), shape[2], 2, n), 1) for n in (1, 3))
    return 500 * (long - short)


def contest(shape: Shape) -> tuple[str, list[float], list[float]]:
    """The quickest peer at m = 2, the quickest peer's time for each m, and ours."""
    rough = {name: peers.call(home, rough_ms, fit, shape) for name, (home, fit) in PEERS.items()}
    timed = {
        name: [peers.call(home, pass_ms, fit, shape, m) for m in FUZZIFIERS]
        for name, (home, fit) in PEERS.items()
        if rough[name] < max(2 * min(rough.values()), 20)
    }
    time.sleep(0.2)  # the peers' BLAS threads spin for a while
    own = [pass_ms("loadflock_fit", shape, m) for m in FUZZIFIERS]
    return min(timed, key=timed.__getitem__), np.min(list(timed.values()), axis=0).tolist(), own


def machine_limits() -> tuple[float, float]:
    """Multiply-adds a second in a large matrix product, and bytes a second read from memory."""
    square, vector = np.random.default_rng(0).random((1500, 1500)), np.ones(40_000_000)
    product_s, read_s = (best_seconds(lambda a=a: a @ a, 5) for a in (square, vector))
    return len(square) ** 3 / product_s, vector.nbytes / read_s


def share_of_limit(shape: Shape, ms: float, limits: tuple[float, float]) -> str:
    """Against the slower of two floors: 2 multiply-adds per row, column and centre; one read."""
    n_rows, n_features, k = shape
    floors = {"arithmetic": 2 * n_rows * n_features * k / limits[0]}
    floors["memory"] = 8 * n_rows * n_features / limits[1]
    tighter = max(floors, key=floors.__getitem__)
    return f"{1000 * floors[tighter] / ms:.0%} of {tighter}"


def table(shapes: list[Shape], limits: tuple[float, float]) -> None:
    results = [contest(shape) for shape in shapes]
    ratios = np.array([np.divide(peer, own) for _, peer, own in results])
    header = ["rows x columns, k", "ms, m = 2", "quickest peer, ms", "share of the limit"]
    rows = [
        [
            "{:,} x {}, {}".format(*shape),
            own[0],
            f"{name} {peer[0]:.3g}",
            share_of_limit(shape, own[0], limits),
            *(f"{ratio:.0f}x" for ratio in row),
        ]
        for shape, (name, peer, own), row in zip(shapes, results, ratios, strict=True)
    ]
    print_table([*header, *(f"m = {m:g}" for m in FUZZIFIERS)], rows)
    for m, column in zip(FUZZIFIERS, ratios.T, strict=True):
        verdict(f"geometric mean speed-up, m = {m:g}", np.exp(np.log(column).mean()), at_least=40)
    verdict("least speed-up", ratios.min(), at_least=8)


def main(*wanted: str) -> None:
    warnings.simplefilter("ignore")  # centres merge where clusters overlap
    limits = peers.call("ubukit", machine_limits)  # whose BLAS is not held to old kernels
    print(f"Limits: {limits[0] / 1e9:.0f} G multiply-adds and {limits[1] / 1e9:.0f} GB a second")
    for name in wanted or ("usual", "others"):
        table({"usual": USUAL, "others": OTHERS}[name], limits)


if __name__ == "__main__":
    main(*sys.argv[1:])
