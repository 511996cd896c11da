"""Measures of a clustering, in memory that does not grow with the rows."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr
from sklearn import config_context
from sklearn.metrics import davies_bouldin_score, silhouette_samples
from sklearn.utils import check_array

from loadflock.arrays import Floats
from loadflock.cluster.memberships import memberships, nearest, nearest_centres
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import ArraySweep, Chunk, map_array
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

_FEWEST_PER_CLUSTER = 50
_DISTANCE_CHUNK_MB = 4
_CHEAPER = 20  # Davies-Bouldin needs no pairs of rows, so its sample is this much larger


@dataclass(frozen=True)
class Measures:
    """NaN where a measure needs two clusters with members. Rows belong to their nearest centre."""

    objective: float  # J
    sse: float  # the sum of squared distances to the nearest centre
    mia: float  # root of the mean, over clusters, of their members' mean squared distance
    silhouette: float  # Rousseeuw 1987; higher is better
    fuzzy_silhouette: float  # Campello and Hruschka 2006: weighted by the margin of membership
    davies_bouldin: float  # lower is better
    xie_beni: float  # J over rows times the least squared gap between centres; lower is better
    partition_coefficient: float  # 1/k for equal shares, 1 for hard clusters
    partition_entropy: float  # in natural logs


def measure(
    X: ArrayLike,
    centres: ArrayLike,
    m: float | MembershipParams,
    *,
    shares: ArrayLike | None = None,
    sample_size: int = 5000,
    squared: bool = False,
    random_state: int | None = 0,
) -> Measures:
    """Measure the clustering of `X` that `centres` and the fuzzifier `m` define.

    Past `sample_size` rows the silhouettes are estimated from a sample of each cluster, so that a
    tiny cluster still counts; Davies-Bouldin, past 20 times as many. `squared` bases the
    silhouettes on squared distances, as MATLAB does.
    `shares` are the memberships, where the centres alone do not define them: rows then belong
    where their share is highest.
    """
    rows, params = check_array(X, dtype=[np.float64, np.float32]), _as_params(m)
    points = check_array(centres, dtype=float, order="C", input_name="centres")
    if points.shape[1] != rows.shape[1]:
        raise InputError(f"centres have {points.shape[1]} columns, but X has {rows.shape[1]}.")
    given = None if shares is None else check_array(shares, dtype=float, input_name="shares")
    if given is not None and given.shape != (len(rows), len(points)):
        raise InputError(f"shares has shape {given.shape}, not {(len(rows), len(points))}.")
    with Threads(None) as threads:
        chunks = map_array(partial(_sums, points, params, given), rows, None, threads)
    sums = (np.sum(parts, axis=0) for parts in zip(*chunks, strict=True))
    objective, coefficient, entropy, sizes, errors = sums
    labels = nearest_centres(rows, points) if given is None else given.argmax(axis=1)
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


def _as_params(m: float | MembershipParams) -> MembershipParams:
    if isinstance(m, MembershipParams):
        return m
    if not (isinstance(m, Real) and 1 < m < np.inf):
        raise InputError(f"m must be a number above 1, such as a model's m_; got m={m!r}.")
    return MembershipParams(float(m))


def _sums(
    centres: Floats, params: MembershipParams, given: Floats | None, chunk: Chunk
) -> tuple[Any, ...]:
    if given is None:
        labels, least = nearest(chunk, centres)
        shares = memberships(chunk.X, centres, params, n_jobs=1)
        objective = ArraySweep(chunk.X, None, Threads()).totals(centres[None], params).objective[0]
    else:
        shares = given[chunk.first_row :][: len(chunk.X)]
        labels, squared = shares.argmax(axis=1), cdist(chunk.X, centres, "sqeuclidean")
        least, objective = (
            squared[np.arange(len(labels)), labels],
            (shares**params.m * squared).sum(),
        )
    return (
        objective,
        np.square(shares).sum(dtype=float),
        entr(shares).sum(dtype=float),
        np.bincount(labels, minlength=len(centres)),
        np.bincount(labels, least, len(centres)),
    )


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
