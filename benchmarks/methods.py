"""Missing values, cosine, Gath-Geva, possibilistic and medoids: speed, wins and losses.

python benchmarks/methods.py [steps] [medoids] [cases]
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import peers
from measuring import best_seconds, print_table, verdict
from variants import blobs, timed

SHAPES = [(50_000, 4, 4), (50_000, 15, 6)]


def step_ms(fit: Callable[[int], object], steps: int) -> float:
    """A step costs the difference between a long fit and a short one, over the extra steps."""
    short, long = (best_seconds(partial(fit, count)) for count in (2, 2 + steps))
    return 1000 * (long - short) / steps


def fcmeans_step_ms(name: str, X: Any, k: int, options: dict[str, Any]) -> float:
    import fcmeans

    make = partial(getattr(fcmeans, name), n_clusters=k, error=1e-9, random_state=0, **options)
    return step_ms(lambda count: make(max_iter=count).fit(X), 4)


def mixture_step_ms(X: Any, k: int) -> float:
    from sklearn.mixture import GaussianMixture

    return step_ms(lambda n: GaussianMixture(k, tol=0, max_iter=n, init_params="random").fit(X), 6)


def with_gaps(X: Any, share: float) -> Any:
    gaps = np.random.default_rng(0).random(X.shape) < share
    gaps[gaps.all(axis=1), 0] = False
    return np.where(gaps, np.nan, X)


def steps() -> bool:
    from loadflock import FuzzyCMeans, GathGeva, PossibilisticFuzzyCMeans

    def own(make: Callable[..., Any], X: Any, start: Any, **options: Any) -> float:
        fixed = {"init": start, "tol": 0, "random_state": 0} | options
        return step_ms(lambda n: make(len(start), 2, max_iter=n, **fixed).fit(X), 100)

    rows, costs = [], []
    for shape in SHAPES:
        X, k, title = blobs(*shape)[0], shape[2], "{:,} x {}, {}".format(*shape)
        peer, plain = (
            partial(peers.call, "fuzzy-c-means", fcmeans_step_ms),
            own(FuzzyCMeans, X, X[:k]),
        )
        costs.append(own(FuzzyCMeans, with_gaps(X, 0.3), X[:k], missing="partial") / plain)
        races = {
            "cosine": (
                own(FuzzyCMeans, X, X[:k], metric="cosine"),
                peer("FCM", X, k, {"distance": "cosine"}),
            ),
            "Gath-Geva": (
                own(GathGeva, X, X[:k]),
                min(peer("GG", X, k, {}), mixture_step_ms(X, k)),
            ),
            # Each of its fits takes plain FCM's steps too.
            "possibilistic": (
                own(PossibilisticFuzzyCMeans, X, X[:k]) - plain,
                peer("FPCM", X, k, {}),
            ),
        }
        rows += [
            [name, title, mine, theirs, theirs / mine] for name, (mine, theirs) in races.items()
        ]
    print_table(["method", "rows x columns, k", "ms a step", "peer's ms", "times faster"], rows)
    print("A pass with 30% missing, over a complete one:", np.round(costs, 2))
    is_quick = verdict("least speed-up", min(row[-1] for row in rows), at_least=5)
    return verdict("partial pass over a complete one", max(costs), at_most=2) and is_quick


def fcmeans_medoids(X: Any, k: int, manhattan: bool) -> tuple[float, float, list[int]]:
    """Seconds for a whole fit and for a step, and the labels."""
    from fcmeans import FCMedoids

    options = {"distance": "minkowski", "distance_params": {"p": 1}} if manhattan else {}
    model = FCMedoids(n_clusters=k, m=1.5, random_state=0, **options)
    seconds, labels = timed(lambda: (model.fit(X), model.u.argmax(axis=1))[1])
    return (
        seconds,
        best_seconds(lambda: (model._update_centers(X), model._update_u(X)))
        if not manhattan
        else np.nan,
        labels,
    )


def medoids() -> bool:
    """The peer's Euclidean fit has a closed form. With other metrics it holds all distances."""
    from scipy.spatial.distance import cdist
    from sklearn.metrics import adjusted_rand_score

    from loadflock import FuzzyCMedoids
    from loadflock.cluster.params import MembershipParams
    from loadflock.cluster.variants.medoids import MedoidSweep

    rows, ratios = [], []
    for shape, metric in [
        *((each, "sqeuclidean") for each in SHAPES),
        ((10_000, 15, 6), "manhattan"),
    ]:
        (X, truth), k = blobs(*shape), shape[2]
        model = FuzzyCMedoids(
            k, 1.5 if metric == "sqeuclidean" else 1.25, metric=metric, random_state=0
        )
        seconds, labels = timed(partial(model.fit_predict, X))
        peer, peer_step, peer_labels = peers.call(
            "fuzzy-c-means", fcmeans_medoids, X, k, metric == "manhattan"
        )
        sample = X[: model.sample_size]
        sweep = MedoidSweep(cdist(sample, sample), np.ones(len(sample)))
        step = best_seconds(partial(sweep.totals, sweep.places[None, :k], MembershipParams(1.5)), 9)
        found = [adjusted_rand_score(truth, each) for each in (labels, peer_labels)]
        rows.append(
            [
                "{:,} x {}, {}".format(*shape),
                metric,
                1e3 * step,
                1e3 * peer_step,
                1e3 * seconds,
                1e3 * peer,
                *found,
            ]
        )
        ratios.append(peer_step / step)
    print_table(
        ["medoids", "metric", "ms a step", "peer's", "ms a fit", "peer's", "ARI", "peer's ARI"],
        rows,
    )
    return verdict("medoids, least speed-up of a step", np.nanmin(ratios), at_least=5)


def _cases() -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each case's title, rows and true groups, a method, and a plainer one to compare with."""
    from sklearn.datasets import load_digits, load_wine
    from sklearn.impute import SimpleImputer
    from sklearn.mixture import GaussianMixture
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import scale

    import loadflock as lf

    rng, plain = np.random.default_rng(0), partial(lf.PSOFuzzyCMeans, random_state=0)
    (wine, kinds), (digits, numerals) = load_wine(return_X_y=True), load_digits(return_X_y=True)
    X, groups = blobs(3000, 8, 6)
    partly, filled = plain(6, missing="partial"), make_pipeline(SimpleImputer(), plain(6))
    yield "partial: 40% missing at random", with_gaps(X, 0.4), groups, partly, filled
    marked = np.where(
        (groups[:, None] == np.arange(8)) & (np.arange(8) < 6),
        np.nan,
        X / 4 + rng.normal(size=X.shape) / 2,
    )
    zeroed = make_pipeline(
        SimpleImputer(add_indicator=True, strategy="constant", fill_value=-9), plain(6)
    )
    yield "partial: each group lacks its own column", marked, groups, partly, zeroed
    sized = X * rng.lognormal(0, 1, (len(X), 1))
    yield "cosine: rows of unlike lengths", sized, groups, plain(6, metric="cosine"), plain(6)
    along = rng.normal(size=(900, 3)) + 6.0 * (1 + np.arange(900)[:, None] % 3)
    yield (
        "cosine: groups that differ in size alone",
        along,
        np.arange(900) % 3,
        plain(3, metric="cosine"),
        plain(3),
    )
    sizes = np.repeat([0, 1, 2], [1000, 100, 100])
    tight = (
        rng.normal(size=(1200, 2)) * np.where(sizes, 0.1, 1)[:, None]
        + np.array([[0, 0], [4, -0.4], [4, 0.4]])[sizes]
    )
    mixture = GaussianMixture(3, n_init=50, random_state=0)
    yield (
        "Gath-Geva: two tight groups, against 50 mixtures",
        tight,
        sizes,
        lf.GathGeva(3, random_state=0),
        mixture,
    )
    yield "Gath-Geva: wine, 178 x 13", scale(wine), kinds, lf.GathGeva(3, random_state=0), plain(3)
    pairs = (np.arange(2000) % 5 == 0).astype(int)
    yield (
        "possibilistic: a small group overlaps a large one",
        rng.normal(size=(2000, 2)) + pairs[:, None] * [3, 0],
        pairs,
        lf.PossibilisticFuzzyCMeans(2, 2, random_state=0),
        plain(2),
    )
    wild = X + rng.standard_cauchy(X.shape) / 2
    yield (
        "medoids, Manhattan: heavy tails",
        wild,
        groups,
        lf.FuzzyCMedoids(6, metric="manhattan", random_state=0),
        plain(6),
    )
    yield (
        "medoids: digits, 64 columns",
        digits,
        numerals,
        lf.FuzzyCMedoids(10, random_state=0),
        plain(10),
    )


def cases() -> bool:
    from sklearn.metrics import adjusted_rand_score, roc_auc_score

    from loadflock import PossibilisticFuzzyCMeans

    rows = [
        [title, *(f"{adjusted_rand_score(truth, each.fit_predict(X)):.2f}" for each in methods)]
        for title, X, truth, *methods in _cases()
    ]
    print_table(["case", "ARI", "the other's ARI"], rows)
    X, _ = blobs(3000, 2, 4)
    strays = X.mean(axis=0) + np.random.default_rng(0).uniform(-1, 1, (60, 2)) * np.ptp(X, axis=0)
    model, both = PossibilisticFuzzyCMeans(4, random_state=0).fit(X), np.r_[X, strays]
    is_stray = np.arange(len(both)) >= len(X)
    for tell in model.typicalities, model.predict_proba:
        area = roc_auc_score(is_stray, -tell(both).max(axis=1))
        print(f"Strays told by {tell.__name__}: AUC {area:.3f}")
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (steps, medoids, cases)}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(results))
