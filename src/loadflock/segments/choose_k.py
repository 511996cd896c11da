"""Choosing the number of segments.

No single index will do. The silhouette merges two groups that lie close together, and on a
continuum it always prefers 2. So look for real groups first, and only then for a useful division.
"""

import warnings
from itertools import combinations

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from loadflock import progress
from loadflock.arrays import Floats, Indices, group_means, sample_rows
from loadflock.language import Phrase
from loadflock.segments import methods
from loadflock.segments.results import KReason, KScan
from loadflock.segments.settings import ClusterSettings

SAMPLE_SIZE = 3000
RESAMPLES = 6
MIN_MEMBERS = 3
# Cutting a bell curve in two gives a separation of 1.32, and cutting a flat one 1.73.
WIDE_SEPARATION, CLEAR_SEPARATION, FAIR_SEPARATION = 3.0, 1.95, 1.55
SEPARATION_DROP = 0.25
SHARP_ELBOW, ANY_ELBOW = 3.0, 1.0
FAIR_SILHOUETTE = 0.35
# Stability is itself a noisy figure, so it only rules out what is far less stable than the best.
STABILITY_TIE = 0.25
SOUND_STABILITY = 0.85
NEAR_TIE, CLEAR_LEAD = 0.01, 0.04
# How many times as many links between near neighbours any further segment would cut.
CLEAR_JUMP, FAIR_JUMP = 10.0, 3.5
_SLIGHT_CUT, _SMALL_CUT = 2e-4, 0.01
_SHOWN = ("objective", "sse", "mia", "silhouette", "davies_bouldin", "xie_beni")


def scan_k(rows: Floats, settings: ClusterSettings, previous_k: int | None = None) -> KScan:
    """Fit each k of the range to a sample of the rows, and choose one."""
    rows = methods.as_compared(rows, settings)
    sample = rows[sample_rows(len(rows), max(SAMPLE_SIZE, 100 * settings.k_max), settings.seed)]
    sample = methods.without_noise(_filled(sample), settings)
    most = min(methods.count_distinct(sample), len(sample) // 2)
    k_max = max(settings.k_min, min(max(settings.k_max, previous_k or 0), most))
    m = methods.auto_m(sample, k_max, settings)
    # The matrices are small: threads, in k-means too, would only wait on each other.
    with warnings.catch_warnings(), threadpool_limits(1):
        # Centres may merge at a k that is too high; that k then loses on its figures.
        warnings.simplefilter("ignore")
        ks = progress.track(range(settings.k_min, k_max + 1), Phrase("segments.choosing_k"))
        table = pl.DataFrame([_try(sample, k, m, settings) for k in ks])
    k, reason = choose(table, float(sample.var(axis=0).sum() * len(sample)), previous_k)
    return KScan(table, k, reason, len(sample), m)


def _filled(sample: Floats) -> Floats:
    """Fill gaps from like rows: the measures need whole rows, and medians would form groups."""
    if not np.isnan(sample).any():
        return sample
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=3, keep_empty_features=True).fit_transform(sample)


def _try(sample: Floats, k: int, m: float | None, settings: ClusterSettings) -> dict[str, float]:
    solution = methods.fit(sample, k, m, settings)
    labels = methods.labels_of(sample, solution)
    measures = methods.measures_of(sample, solution, 1000)
    smallest = np.bincount(labels, minlength=k).min()
    needed = max(settings.min_share * len(sample), min(MIN_MEMBERS, len(sample) // 4), 1)
    return {
        "k": k,
        **{name: measures[name] for name in (*_SHOWN, "leak") if name in measures},
        "stability": _stability(sample, labels, solution, settings),
        "separation": separation(sample, labels, k),
        "smallest_share": smallest / len(sample),
        "eligible": bool(smallest >= needed),
    }


def _stability(
    sample: Floats, labels: Indices, solution: methods.Solution, settings: ClusterSettings
) -> float:
    """Return the mean adjusted Rand index between `labels` and fits to bootstrap resamples."""
    from sklearn.metrics import adjusted_rand_score

    rng = np.random.default_rng(settings.seed)
    agreements = []
    for _ in range(RESAMPLES):
        resample = sample[rng.integers(len(sample), size=min(len(sample), 1500))]
        again = methods.labels_of(sample, methods.refit(resample, solution, settings))
        agreements.append(adjusted_rand_score(labels, again))
    return float(np.mean(agreements))


def separation(rows: Floats, labels: Indices, k: int) -> float:
    """Return how far apart the two least distinct clusters are, less an allowance for chance."""
    clusters = [rows[labels == cluster] for cluster in range(k)]
    if min(map(len, clusters)) < 2:
        return 0.0
    means = group_means(rows, labels, k)
    residuals = [members - mean for members, mean in zip(clusters, means, strict=True)]
    # A few rows' worth of everyone's scatter steadies that of two small clusters.
    prior = rows.shape[1] * np.mean((rows - means[labels]) ** 2, axis=0) + 1e-12
    pairs = combinations(range(k), 2)
    least = min(_apart(residuals[a], residuals[b], means[b] - means[a], prior) for a, b in pairs)
    return float(np.clip(least, 0, 99))


def _apart(first: Floats, second: Floats, between: Floats, prior: Floats) -> float:
    """Return the distance between two means over the sum of the spreads along that line.

    Each feature is measured against its scatter within the two, so that scaling plays no part.
    """
    precision = 1 / ((first**2).sum(axis=0) + (second**2).sum(axis=0) + prior)
    # Means of few rows in many columns lie apart by chance.
    chance = sum(part.var(axis=0, ddof=1) @ precision / len(part) for part in (first, second))
    spread = sum((part @ (between * precision)).std(ddof=1) for part in (first, second))
    return (between**2 @ precision - chance) / (spread + 1e-12) - 4 / len(first) - 4 / len(second)


def choose(table: pl.DataFrame, total_sse: float, previous_k: int | None) -> tuple[int, KReason]:
    """Return the k to use, and the reason. `total_sse` is the SSE of a single segment."""
    scan = _with_elbow(table, total_sse).filter("eligible")
    if len(scan) < 2:
        return (scan["k"][0], "only") if len(scan) else (table["k"][0], "fewest")
    if "leak" in scan.columns and (linked := _by_links(table)):
        return linked, "links"
    apart, sharpness = pl.col("separation"), pl.col("sharpness")
    # Flat groups look fairly apart however they are cut. A real thinning is gone at the next k.
    thinning = (apart >= FAIR_SEPARATION) & (pl.col("drop") >= SEPARATION_DROP)
    gaps = (apart >= CLEAR_SEPARATION) | (thinning & (sharpness >= ANY_ELBOW))
    # A small odd group beside the rest is no answer: the rest still want dividing.
    lopsided = (pl.col("k") == 2) & (pl.col("smallest_share") < 0.15) & (pl.col("left") > 0.5)
    # SSE has a telling elbow only for round segments, which are fitted to lower it.
    elbow = (sharpness >= SHARP_ELBOW) & ("leak" not in scan.columns)
    natural = scan.with_columns(gaps=gaps).filter(~lopsided, gaps | elbow)
    if len(natural) and not _outdone(natural, scan):
        return natural["k"][-1], "gaps" if natural["gaps"][-1] else "elbow"
    if previous_k and previous_k in scan["k"].to_list():
        return previous_k, "previous"
    stable = _near_best(scan.filter(pl.col("k") > 2), "stability", STABILITY_TIE)
    silhouettes = stable["silhouette"].to_numpy()
    if silhouettes.max() >= max(FAIR_SILHOUETTE, np.median(silhouettes) + 2 * NEAR_TIE):
        tied = _near_best(stable, "silhouette", NEAR_TIE)
        return tied.sort(pl.col("stability") < SOUND_STABILITY, "k")["k"][0], "silhouette"
    return _near_best(stable, "bend", NEAR_TIE)["k"][0], "continuum"


def _by_links(table: pl.DataFrame) -> int | None:
    """Return the k past which near neighbours have to be parted, for shapes that are not round."""
    cut, jump = pl.col("leak") + _SLIGHT_CUT, pl.col("jump")
    scan = table.with_columns(jump=cut.shift(-1).cum_min(reverse=True) / cut).filter("eligible")
    if len(clear := scan.filter(jump >= CLEAR_JUMP)):
        return clear["k"][-1]
    fair = scan.filter(jump >= FAIR_JUMP, cut < _SMALL_CUT).sort("jump")
    return fair["k"][-1] if len(fair) else None


def _outdone(natural: pl.DataFrame, scan: pl.DataFrame) -> bool:
    """Tell whether more segments are plainly better formed than those that a narrow gap gives."""
    last = natural.row(-1, named=True)
    finer = scan.filter(pl.col("k") > last["k"], pl.col("stability") >= SOUND_STABILITY)
    needed = last["silhouette"] + (NEAR_TIE if last["k"] == 2 else CLEAR_LEAD)
    better = finer["silhouette"] >= max(needed, FAIR_SILHOUETTE)
    return last["separation"] < WIDE_SEPARATION and bool(better.any())


def _near_best(scan: pl.DataFrame, measure: str, tolerance: float) -> pl.DataFrame:
    return scan.filter(pl.col(measure) >= pl.col(measure).max() - tolerance)


def _with_elbow(table: pl.DataFrame, total_sse: float) -> pl.DataFrame:
    k, left = pl.col("k"), pl.col("left")
    # On a continuum in d dimensions SSE falls as k ** (-2 / d), so this slope is much the same
    # at every k, and drops only once the real groups have each got a centre.
    before = pl.when(k == 2).then(1.0).otherwise(left.shift())
    slope = (before / left).log() / (k / (k - 1)).log()
    later = slope.shift(-1).reverse().cum_max().reverse().clip(0.05)
    chord = left.first() + (left.last() - left.first()) * (k - k.first()) / (k.last() - k.first())
    return table.with_columns(left=pl.col("sse") / total_sse + 1e-9).with_columns(
        sharpness=(slope / later).fill_null(0),
        bend=chord - left,
        drop=-pl.col("separation").diff().shift(-1).fill_null(0),
    )
