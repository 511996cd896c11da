"""The one place where segments meet the clustering methods."""

import warnings
from dataclasses import asdict, dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats, Indices, group_means, principal_axes
from loadflock.cluster.params import on_unit_sphere
from loadflock.cluster.swarm.settings import Swarm
from loadflock.segments.geometry import Directions, Ellipsoids, Gaussians, Noise
from loadflock.segments.settings import METHODS, OWN_SETTINGS, ClusterSettings, own_setting

SILHOUETTE_SAMPLE = 2000
# In cluster radii. On a continuum, centres creep on for a hundred passes after this, moving homes
# between segments to gain a thousandth of J.
SETTLED = 0.01

_STARTS_ALONE = Swarm(particles=2, max_rounds=0)
_MANY_COLUMNS = 32
_LINKED_ROWS = 4000


@dataclass(frozen=True)
class Solution:
    """What any method found, in one form."""

    centres: Floats
    m: float | None  # None for k-means and entropy
    objective: float
    n_iter: int
    history: Floats
    swarm_history: Floats = field(default_factory=lambda: np.empty(0))
    geometry: Any = None  # a `Geometry`, for a method that has one

    def reordered(self, order: Indices) -> "Solution":
        geometry = self.geometry and self.geometry.reordered(order)
        return replace(self, centres=self.centres[order], geometry=geometry)


def auto_m(rows: Floats, k: int, settings: ClusterSettings) -> float | None:
    """Return the m to fit with. None leaves it to a method that has its own space or distance."""
    from loadflock.cluster.fuzzifier import choose_m

    entry = METHODS[settings.method]
    if not entry.has_m:
        return None
    if entry.geometry:
        return settings.m
    return settings.m or choose_m(rows, k, random_state=settings.seed)


def fit(rows: Floats, k: int, m: float | None, settings: ClusterSettings) -> Solution:
    """Search for the best centres."""
    return _fit(rows, k, m, settings, None)


def carry_on(rows: Floats, like: Solution, settings: ClusterSettings, start: Floats) -> Solution:
    """Descend from `start` until the centres settle, so that J is comparable with `like`'s."""
    if like.geometry and not like.geometry.takes_start:
        return like
    return _fit(rows, len(start), like.m, _as_for(like, settings), start)


def refit(rows: Floats, solution: Solution, settings: ClusterSettings) -> Solution:
    """Fit other rows quickly: the better of carrying on from `solution` and starting afresh."""
    quick = {"method": "fcm"} if settings.method == "pso-fcm" else {"swarm": _STARTS_ALONE}
    settings = _as_for(solution, settings).model_copy(update=quick)
    afresh = fit(rows, len(solution.centres), solution.m, settings)
    carried_on = carry_on(rows, afresh, settings, solution.centres)
    return min(carried_on, afresh, key=lambda each: each.objective)


def as_compared(rows: Floats, settings: ClusterSettings) -> Floats:
    """Return what the method sees of the rows: for the cosine, only their directions."""
    return on_unit_sphere(rows[rows.any(axis=1)]) if settings.method == "cosine" else rows


def without_noise(rows: Floats, settings: ClusterSettings) -> Floats:
    """Return the rows by which to choose k. Noise would blur every gap."""
    if settings.method != "noise" or len(rows) < 10 * settings.k_max:
        return rows
    with warnings.catch_warnings(action="ignore"):
        found = fit(rows, settings.k_max, settings.m, settings)
    assert isinstance(found.geometry, Noise)
    near = squared_distances(rows, found.centres).min(axis=1) <= found.geometry.noise_distance**2
    return rows[near] if near.mean() > 0.5 else rows


def _as_for(solution: Solution, settings: ClusterSettings) -> ClusterSettings:
    """Return the settings with the value that "auto" took for `solution`."""
    return settings.model_copy(update=own_setting(solution.geometry))


def _fit(
    rows: Floats, k: int, m: float | None, settings: ClusterSettings, start: Floats | None
) -> Solution:
    geometry = METHODS[settings.method].geometry
    if settings.method == "kmeans":
        return _k_means(rows, k, settings, start)
    if geometry in (Ellipsoids, Gaussians) and rows.shape[1] > _MANY_COLUMNS:
        estimator = _fitted_in_span(rows, k, m, settings, start)
    elif geometry is Directions:
        estimator = _fitted_by_direction(rows, k, m, settings, start)
    else:
        gaps = {"missing": "partial"} if np.isnan(rows).any() else {}
        estimator = _estimator(k, m, settings, start).set_params(**gaps).fit(rows)
    return Solution(
        estimator.cluster_centers_,
        getattr(estimator, "m_", None),
        float(estimator.objective_),
        int(estimator.n_iter_),
        np.asarray(estimator.objective_history_),
        np.asarray(getattr(estimator, "swarm_history_", ())),
        geometry and geometry.of(estimator),
    )


def _fitted_in_span(
    rows: Floats, k: int, m: float | None, settings: ClusterSettings, start: Floats | None
) -> Any:
    """Fit within the rows' span. PCA leaves flat columns, which would cost ellipsoids dearly."""
    mean = rows.mean(axis=0)
    variances, axes = principal_axes(rows)
    axes = axes[:, variances > 1e-14 * variances[0]][:, ::-1]
    start = None if start is None else (start - mean) @ axes
    fitted = _estimator(k, m, settings, start).fit((rows - mean) @ axes)
    fitted.cluster_centers_ = fitted.cluster_centers_ @ axes.T + mean
    fitted.norm_factors_ = fitted.norm_factors_ @ axes.T
    return fitted


def _fitted_by_direction(
    rows: Floats, k: int, m: float | None, settings: ClusterSettings, start: Floats | None
) -> Any:
    """Fit the rows that are not zero, and give each centre its members' mean length."""
    rows = rows[rows.any(axis=1)]
    fitted = _estimator(k, m, settings, start).fit(rows)
    lengths = group_means(np.linalg.norm(rows, axis=1, keepdims=True), fitted.labels_, k)
    fitted.cluster_centers_ = fitted.cluster_centers_ * np.nan_to_num(lengths, nan=1.0)
    return fitted


def _estimator(k: int, m: float | None, settings: ClusterSettings, start: Floats | None) -> Any:
    given = {
        "m": m or "auto",
        "swarm": settings.swarm,
        "random_state": settings.seed,
        "n_jobs": settings.n_jobs,
        "device": settings.device,
        **{name: getattr(settings, name) or "auto" for name in OWN_SETTINGS},
    }
    if start is not None:
        given |= {"init": start, "tol": SETTLED, "accelerate": False}
    entry = METHODS[settings.method]
    descends = entry.estimator == METHODS["pso-fcm"].estimator and start is not None
    estimator = resolve_name((METHODS["fcm"] if descends else entry).estimator)(k, **entry.keywords)
    return estimator.set_params(**{n: given[n] for n in estimator.get_params() if n in given})


def _k_means(rows: Floats, k: int, settings: ClusterSettings, start: Floats | None) -> Solution:
    starts = {"n_init": 10} if start is None else {"init": start}
    k_means = resolve_name(METHODS["kmeans"].estimator)
    found = k_means(k, random_state=settings.seed, **starts).fit(rows)
    sse = float(found.inertia_)
    return Solution(found.cluster_centers_, None, sse, int(found.n_iter_), np.array([sse]))


def labels_of(rows: Floats, solution: Solution) -> Indices:
    """Return each row's cluster, by the method's own distance."""
    squares = solution.geometry.squares if solution.geometry else squared_distances
    return squares(rows, solution.centres).argmin(axis=1)


def measures_of(
    rows: Floats, solution: Solution, sample_size: int = SILHOUETTE_SAMPLE
) -> dict[str, float]:
    """Measure a solution in scaled space, so that methods compare. Only J is the method's own."""
    from loadflock.cluster import metrics

    geometry, shares, own = solution.geometry, None, {}
    if geometry:
        shares = geometry.memberships(geometry.squares(rows, solution.centres), solution.m)
        own["objective"] = solution.objective
        if not geometry.is_compact:
            own["leak"] = _worst_cut_fraction(rows, solution)
    # Hard clusters are the limit as m nears 1.
    m = solution.m or 1 + 1e-6
    found = metrics.measure(rows, solution.centres, m, shares=shares, sample_size=sample_size)
    return {name: float(value) for name, value in (asdict(found) | own).items()}


def _worst_cut_fraction(rows: Floats, solution: Solution) -> float:
    """Return the largest share of any segment's links to near neighbours that lead out of it."""
    from loadflock.cluster.distinct import draw_distinct
    from loadflock.cluster.variants.neighbours import Neighbourhoods, cut_fractions

    rows, weights = draw_distinct(rows, None, _LINKED_ROWS, np.random.default_rng(0))
    links = Neighbourhoods(rows, weights).links()
    return float(cut_fractions(links, labels_of(rows, solution), len(solution.centres)).max())


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    return cdist(rows, centres, "sqeuclidean")


def centre_gaps(centres: Floats) -> Floats:
    """Return each centre's distance to its nearest neighbour."""
    return np.sort(cdist(centres, centres), axis=1)[:, 1]


def count_distinct(rows: Floats) -> int:
    """Count the rows that differ."""
    along_a_line = np.round(rows @ np.random.default_rng(0).random(rows.shape[1]), 9)
    return len(np.unique(along_a_line))
