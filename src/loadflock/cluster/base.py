"""What the estimators share: validation, the choice of m, warnings, and scoring new rows."""

import warnings
from abc import ABCMeta, abstractmethod
from functools import cmp_to_key, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from loadflock.cluster import checks
from loadflock.cluster.backends.rows import Rows, is_lazy, open_rows
from loadflock.cluster.backends.sparse import SparseProblem, SparseSweep
from loadflock.cluster.fuzzifier import LADDER
from loadflock.cluster.memberships import distances, memberships, nearest_centres
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.survey import Box
from loadflock.cluster.sweep import Sweep
from loadflock.cluster.threads import Threads
from loadflock.errors import InputError

_MOST_SPREADS = 1e13  # from the middle. Further out, a centre rounds by a share of the spread


class SoftClusterer(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    ClusterMixin,
    BaseEstimator,
    metaclass=ABCMeta,
):
    """How every estimator here presents itself to scikit-learn."""

    @abstractmethod
    def memberships(self, X: ArrayLike) -> NDArray[Any]: ...

    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """`memberships`, for dense rows."""
        # scikit-learn's checks hold whatever answers this for sparse rows to a classifier's shape.
        if issparse(X):
            raise InputError("predict_proba takes dense rows. For sparse X, call memberships(X).")
        return self.memberships(X)

    def __sklearn_is_fitted__(self) -> bool:
        """A fit that fails has noted its columns already, and old centres may not match them."""
        centres = getattr(self, "cluster_centers_", None)
        return centres is not None and centres.shape[1] == self.n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class BaseFuzzyClustering(SoftClusterer):
    """A subclass says how centres are found, in `_solve`."""

    n_clusters: int
    m: float | str
    max_iter: int
    tol: float
    random_state: Any
    n_jobs: int | None
    device: str
    m_: float
    _fuzzifier_name = (
        "m"  # the setting, and the field of `MembershipParams`, that says how soft memberships are
    )

    @abstractmethod
    def _solve(self, problem: Problem, params: MembershipParams) -> Solution: ...

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            float32 is swept in float32; anything else in float64. A memory map is read in
            chunks, a Dask array or frame stays where it lies, and a sparse matrix stays sparse.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            A whole-number weight acts like that many copies of the row.
        """
        self._check_settings()
        rows = self._checked_rows(X, reset=True)
        with Threads(self.n_jobs) as threads:
            sweep = rows.sweep(sample_weight, threads, self.device)
            self._check_fits(sweep, rows.dtype)
            problem = self._make_problem(sweep, self._rng(), threads)
            self._params, solution = self._solve_unmerged(problem)
            if not isinstance(sweep, SparseSweep):
                _warn_of_rounding(solution.centres, sweep.box)
        del sweep, problem  # frees the tiles before the labels need memory
        self._keep(solution, rows.dtype)
        self.labels_ = self._labels(rows)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each row's cluster: its nearest centre, where its membership is highest."""
        return self._labels(self._checked_rows(X))

    def memberships(self, X: ArrayLike) -> NDArray[Any]:
        """Memberships, of shape (n_samples, n_clusters). Each row sums to 1."""
        rows = self._checked_rows(X)
        work = partial(memberships, centres=self.cluster_centers_, m=self._params)
        return rows.apply(work, rows.dtype, len(self.cluster_centers_), n_jobs=self.n_jobs)

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """Euclidean distances to the centres, of shape (n_samples, n_clusters)."""
        rows = self._checked_rows(X)
        work = partial(distances, centres=self.cluster_centers_)
        return rows.apply(work, rows.dtype, len(self.cluster_centers_), n_jobs=self.n_jobs)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus J on `X`. It is comparable only between fits with the same `m_`."""
        rows = self._checked_rows(X)
        with Threads(self.n_jobs) as threads:
            sweep = rows.sweep(sample_weight, threads)
            centres = self.cluster_centers_[None].astype(float)
            return -float(sweep.totals(centres, self._params).objective[0])

    def _check_settings(self) -> None:
        checks.check_whole("n_clusters", self.n_clusters)
        checks.check_whole("max_iter", self.max_iter)
        checks.check_above(
            self._fuzzifier_name,
            getattr(self, self._fuzzifier_name),
            int(self._fuzzifier_name == "m"),
        )
        checks.check_tolerance(self.tol)
        checks.check_n_jobs(self.n_jobs)
        checks.check_seed(self.random_state)
        checks.check_device(self.device)

    def _check_fits(self, sweep: Sweep, dtype: np.dtype[Any]) -> None:
        checks.check_enough_rows(sweep.n_rows, self.n_clusters)
        if self._fuzzifier_name == "m" and self.m != "auto":
            checks.check_fuzzifier_fits(float(self.m), self.n_clusters, dtype)

    def _checked_rows(self, X: ArrayLike, reset: bool = False) -> Rows:
        if not reset:
            check_is_fitted(self)
        return open_rows(self, X, reset)

    def _labels(self, rows: Rows) -> NDArray[np.int32]:
        noise_cost = self._params.noise_cost
        work = partial(nearest_centres, centres=self.cluster_centers_, noise_cost=noise_cost)
        return rows.apply(work, np.int32, n_jobs=self.n_jobs)

    def _sample_size(self) -> int | None:
        return None

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, int | np.integer | np.random.Generator):
            return np.random.default_rng(self.random_state)
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _make_problem(self, sweep: Sweep, rng: np.random.Generator, threads: Threads) -> Problem:
        kind = SparseProblem if isinstance(sweep, SparseSweep) else Problem
        return kind(sweep, int(self.n_clusters), self._sample_size(), rng, threads)

    def _base_params(self, problem: Problem) -> MembershipParams:
        """The params, but for its softness."""
        return MembershipParams()

    def _m_candidates(self, problem: Problem) -> list[float]:
        """What "auto" tries, from soft to nearly hard."""
        return list(LADDER)

    def _softened(self, params: MembershipParams, values: list[float]) -> list[MembershipParams]:
        return [params._replace(**{self._fuzzifier_name: value}) for value in values]

    def _solve_unmerged(self, problem: Problem) -> tuple[MembershipParams, Solution]:
        """A better search finds a collapse more surely, so "auto" checks the final answer too."""
        plain, asked = self._base_params(problem), getattr(self, self._fuzzifier_name)
        if asked == "auto":
            ladder = self._softened(plain, self._m_candidates(problem))
            candidates = ladder[problem.first_uncollapsed(ladder) :]
        else:
            candidates = self._softened(plain, [float(asked)])
        for params in candidates:
            solution = self._solve(problem, params)
            n_distinct = problem.count_distinct(solution, params)
            if n_distinct == self.n_clusters:
                return params, solution
            if self._why_no_softness_helps(problem):
                break
        warnings.warn(self._explain_merge(problem, params, n_distinct), ConvergenceWarning, 3)
        return params, solution

    def _why_no_softness_helps(self, problem: Problem) -> str | None:
        if len(problem.sample.weights) < self.n_clusters:
            return f"X has only {len(problem.sample.weights)} distinct rows"
        init: Any = getattr(self, "init", None)
        if np.ndim(init) and len({tuple(centre) for centre in np.asarray(init)}) < self.n_clusters:
            return "init repeats a centre, and equal centres never part"
        return None

    def _explain_merge(self, problem: Problem, params: MembershipParams, n_distinct: int) -> str:
        merged = f"Centres merged: only {n_distinct} of the {self.n_clusters} clusters are distinct"
        if cause := self._why_no_softness_helps(problem):
            return f"{merged}, because {cause}."
        name, used = self._fuzzifier_name, getattr(params, self._fuzzifier_name)
        lower = [value for value in self._m_candidates(problem) if value < used]
        if not lower:
            return f"{merged}. Ask for fewer clusters."
        sound = lower[problem.first_uncollapsed(self._softened(params, lower))]
        remedy = f'{name}={sound:.5g} would keep them apart; or use {name}="auto"'
        return f"{merged} at {name}={used:.5g}. {remedy}."

    def _keep(self, solution: Solution, dtype: np.dtype[Any]) -> None:
        self.cluster_centers_ = self._ordered(solution.centres).astype(dtype)
        setattr(self, f"{self._fuzzifier_name}_", getattr(self._params, self._fuzzifier_name))
        self.objective_ = solution.objective
        self.objective_history_ = solution.history
        self.n_iter_ = len(solution.history)
        self.converged_ = solution.converged
        self._n_features_out = self.n_clusters
        self._squared_radius = solution.squared_radius
        self._stream = None  # what `partial_fit` has learnt belongs to earlier centres
        if not solution.converged and self.tol > 0:
            message = f"The centres were still moving after max_iter={self.max_iter} passes."
            warnings.warn(message, ConvergenceWarning, 3)

    def _ordered(self, centres: NDArray[Any]) -> NDArray[Any]:
        return centres[ascending(centres)]

    def __getstate__(self) -> dict[str, Any]:
        # Lazy labels would drag the training rows, or a cluster's futures, into the pickle.
        return {name: kept for name, kept in super().__getstate__().items() if not is_lazy(kept)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _warn_of_rounding(centres: NDArray[Any], box: Box) -> None:
    gaps = np.abs(centres - box.middle)
    scale = max(box.spread, *np.sort(gaps.max(axis=1))[:2])  # of the clusters among the many rows
    if 0 < _MOST_SPREADS * scale < gaps.max():
        centre, column = np.unravel_index(gaps.argmax(), gaps.shape)
        message = (
            f"A centre lies at {centres[centre, column]:.3g} in column {column}, so far out that "
            "its rounding may spoil the other clusters. If that is a fill value, drop those rows."
        )
        warnings.warn(message, ConvergenceWarning, 3)


def ascending(centres: NDArray[Any]) -> list[int]:
    """The order by first feature, then second, and so on. `lexsort` takes kilobytes a feature."""

    def compare(one: int, other: int) -> int:
        column = (centres[one] != centres[other]).argmax()
        return int(np.sign(centres[one, column] - centres[other, column]))

    return sorted(range(len(centres)), key=cmp_to_key(compare))
