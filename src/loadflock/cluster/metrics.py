"""Measures of a clustering, with no table of rows by clusters or by rows."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist
from scipy.special import entr
from sklearn import config_context
from sklearn.metrics import davies_bouldin_score, silhouette_samples
from sklearn.utils import check_array

from loadflock.arrays import Floats
from loadflock.cluster.checks import checked_matrix, refusal
from loadflock.cluster.kernels.scoring import ENTROPY, SQUARED_MEMBERSHIPS, Content
from loadflock.cluster.memberships import fill_scores, memberships, score
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads

_FEWEST_PER_CLUSTER = 50
_DISTANCE_CHUNK_MB = 4
_CHEAPER = 20  # Davies-Bouldin needs no pairs of rows, so its sample is this much larger


@dataclass(frozen=True)
class Measures:
    """The measures of one clustering. Those that need two clusters with members may be NaN.

    Attributes
    ----------
    objective : float
        J, the sum of u^m times squared distance.
    sse : float
        The sum of squared distances to the nearest centre.
    mia : float
        The root of the mean, over clusters, of their members' mean squared distance.
    silhouette : float
        Rousseeuw's (1987). Higher is better.
    fuzzy_silhouette : float
        The same, weighted by each row's margin of membership (Campello and Hruschka 2006).
    davies_bouldin : float
        Lower is better.
    xie_beni : float
        J over the rows times the least squared gap between centres. Lower is better.
    partition_coefficient : float
        1 / k for equal memberships, and 1 for hard clusters.
    partition_entropy : float
        The memberships' mean entropy, in natural logs.

    Examples
    --------
    >>> from loadflock import measure
    >>> measure([[0], [2], [10], [12], [14]], centres=[[1], [12]], m=2).sse
    10.0
    """

    objective: float
    sse: float
    mia: float
    silhouette: float
    fuzzy_silhouette: float
    davies_bouldin: float
    xie_beni: float
    partition_coefficient: float
    partition_entropy: float


def measure(
    X: ArrayLike,
    centres: ArrayLike,
    m: float,
    *,
    shares: ArrayLike | None = None,
    sample_size: int = 5000,
    squared: bool = False,
    random_state: int | None = 0,
) -> Measures:
    """Measure the clustering of `X` that `centres` and the fuzzifier `m` define.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    centres : array-like of shape (n_clusters, n_features)
        Such as a model's `cluster_centers_`.
    m : float
        The fuzzifier, such as a model's `m_`.
    shares : array-like of shape (n_samples, n_clusters), default=None
        The memberships, where the centres alone do not define them. Rows then belong where their
        membership is highest, and otherwise to their nearest centre.
    sample_size : int, default=5000
        Past this many rows the silhouettes come from a sample of each cluster, so that a tiny
        cluster still counts; Davies-Bouldin, past 20 times as many.
    squared : bool, default=False
        Base the silhouettes on squared distances, as MATLAB does.
    random_state : int or None, default=0
        Seeds those samples.

    Returns
    -------
    Measures
        Every measure, as an attribute.

    Examples
    --------
    >>> from loadflock import measure
    >>> round(measure([[0], [2], [10], [12], [14]], centres=[[1], [12]], m=2).mia, 6)
    1.354006
    """
    rows = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
    points, params = check_array(centres, dtype=float, input_name="centres"), _as_params(m)
    given = None if shares is None else checked_matrix("shares", shares, (len(rows), len(points)))
    sums = (
        _sums(rows, points, params) if given is None else _given_sums(rows, points, params, given)
    )
    objective, coefficient, entropy, labels, least = sums
    sizes, errors = (np.bincount(labels, each, len(points)) for each in (None, least))
    used = sizes > 0
    silhouette = fuzzy_silhouette = davies_bouldin = xie_beni = np.nan
    if 1 < used.sum() < len(rows):
        rng = np.random.default_rng(random_state)
        chosen = _sample_by_cluster(labels, sizes, sample_size, rng)
        widths = _silhouette_widths(rows[chosen], labels[chosen], squared)
        stands_for = sizes[labels[chosen]] / np.bincount(labels[chosen])[labels[chosen]]
        sampled = memberships(rows[chosen], points, params) if given is None else given[chosen]
        second, first = np.sort(sampled, axis=1)[:, -2:].T
        silhouette = np.average(widths, weights=stands_for)
        fuzzy_silhouette = np.average(widths, weights=stands_for * (first - second) + 1e-300)
        many = _sample_by_cluster(labels, sizes, _CHEAPER * sample_size, rng)
        davies_bouldin = davies_bouldin_score(_centred(rows[many]), labels[many])
        closest = pdist(points, "sqeuclidean").min()
        xie_beni = objective / (len(rows) * closest) if closest else np.inf
    mia = np.sqrt(np.mean(errors[used] / sizes[used]))
    values = objective, errors.sum(), mia, silhouette, fuzzy_silhouette, davies_bouldin, xie_beni
    return Measures(*map(float, (*values, coefficient / len(rows), entropy / len(rows))))


def _as_params(m: float) -> MembershipParams:
    if not (isinstance(m, Real) and 1 < m < np.inf):
        raise refusal("m_number", value=repr(m))
    return MembershipParams(float(m))


def _sums(rows: Floats, centres: Floats, params: MembershipParams) -> tuple[Any, ...]:
    """Return J, the sums of u^2 and of entropy, and each row's label and squared distance."""
    labels, least = np.empty(len(rows), np.int32), np.empty(len(rows))
    sums = fill_scores(rows, centres, params, Content.MEMBERSHIPS, None, labels=labels, least=least)
    threads = Threads(None)
    sweep = ArraySweep(rows, None, threads, may_copy=False)
    (objective,) = sweep.totals(centres[None], params).objective
    return objective, sums[SQUARED_MEMBERSHIPS], sums[ENTROPY], labels, least


def _given_sums(
    rows: Floats, centres: Floats, params: MembershipParams, shares: Floats
) -> tuple[Any, ...]:
    squared, labels = score(rows, centres, params, Content.SQUARES), shares.argmax(axis=1)
    objective, least = np.vdot(shares**params.m, squared), squared[np.arange(len(rows)), labels]
    return objective, np.vdot(shares, shares), entr(shares).sum(), labels, least


def _sample_by_cluster(
    labels: NDArray[Any], sizes: NDArray[Any], size: int, rng: np.random.Generator
) -> NDArray[Any]:
    quotas = np.maximum(np.ceil(sizes * size / len(labels)), _FEWEST_PER_CLUSTER)
    return np.concatenate(
        [
            rng.choice(np.flatnonzero(labels == cluster), int(quota), replace=False)
            for cluster, quota in enumerate(np.minimum(quotas, sizes))
        ]
    )


def _silhouette_widths(rows: Floats, labels: NDArray[Any], squared: bool) -> Floats:
    with config_context(working_memory=_DISTANCE_CHUNK_MB):
        metric = "sqeuclidean" if squared else "euclidean"
        return silhouette_samples(_centred(rows), labels, metric=metric)


def _centred(rows: Floats) -> Floats:
    """scikit-learn expands the square, which loses digits far from zero."""
    return rows - rows.mean(axis=0, dtype=float)
