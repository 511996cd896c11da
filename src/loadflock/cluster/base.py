"""What the estimators share: validation, the choice of m, warnings, and scoring new rows."""

import warnings
from abc import ABCMeta, abstractmethod
from functools import cmp_to_key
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

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.gpu import is_on_card
from loadflock.cluster.backends.rows import Rows, is_lazy, open_rows
from loadflock.cluster.checks import phrase
from loadflock.cluster.fuzzifier import LADDER
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.sweep import Sweep
from loadflock.cluster.threads import Threads
from loadflock.language import Phrase, Verbatim


class BaseFuzzyClustering(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    ClusterMixin,
    BaseEstimator,
    metaclass=ABCMeta,
):
    """The base of every estimator here. A subclass says how centres are found, in `_solve`."""

    n_clusters: int
    m: float | str
    max_iter: int
    tol: float
    random_state: Any
    n_jobs: int | None
    # For the estimators that do not have these as parameters.
    init: Any = None
    device: str = "cpu"
    _fuzzifier_name = "m"  # the parameter, and the field of `MembershipParams`, that softens

    @abstractmethod
    def _solve(self, problem: Problem, params: MembershipParams) -> Solution: ...

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            float32 is swept in float32; anything else in float64. A memory map, a Dask collection
            and an array on a card stay where they lie, and a sparse matrix stays sparse.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole-number weight acts like that many copies of the row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_settings()
        rows = self._open(X, reset=True)
        self._keep(self._fit_rows(rows, sample_weight), rows.dtype)
        self.labels_ = self._score_rows(rows, Content.LABELS)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Return each row's cluster: the one in which its membership is highest."""
        return self._score_rows(self._open_fitted(X), Content.LABELS)

    def memberships(self, X: ArrayLike) -> NDArray[Any]:
        """Return memberships, of shape (n_samples, n_clusters). Each row sums to 1."""
        return self._score_rows(self._open_fitted(X), Content.MEMBERSHIPS)

    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """Return `memberships`, for dense rows."""
        # scikit-learn's checks hold whatever answers this for sparse rows to a classifier's shape.
        if issparse(X):
            raise checks.refusal("sparse_proba")
        return self.memberships(X)

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """Return the method's distances to the centres, of shape (n_samples, n_clusters)."""
        return self._score_rows(self._open_fitted(X), Content.DISTANCES)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus J on `X`. It is comparable only between fits with the same `m_`."""
        return -self._objective(self._open_fitted(X), sample_weight)

    def _check_settings(self) -> None:
        name = self._fuzzifier_name
        checks.check_whole("n_clusters", self.n_clusters)
        checks.check_whole("max_iter", self.max_iter)
        checks.check_above(name, getattr(self, name), 1 if name == "m" else 0)
        checks.check_tolerance(self.tol)
        checks.check_n_jobs(self.n_jobs)
        checks.check_seed(self.random_state)
        checks.check_choice("device", self.device, ("cpu", "cuda"))

    def _open(self, X: ArrayLike, reset: bool) -> Rows:
        return open_rows(self, X, reset)

    def _open_fitted(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        return self._open(X, reset=False)

    @property
    def _centres(self) -> Floats:
        """The centres in the space in which opened rows lie."""
        return self.cluster_centers_

    def _score_rows(self, rows: Rows, content: Content) -> Any:
        return rows.score(self._centres, self._params, content, self.n_jobs)

    def _objective(self, rows: Rows, sample_weight: ArrayLike | None) -> float:
        threads = Threads(self.n_jobs)
        sweep = rows.sweep(sample_weight, threads)
        return float(sweep.totals(self._centres[None].astype(float), self._params).objective[0])

    def _fit_rows(self, rows: Rows, sample_weight: ArrayLike | None) -> Solution:
        threads = Threads(self.n_jobs)
        sweep = rows.sweep(sample_weight, threads, self.device)
        self._check_fits(sweep, rows.dtype)
        problem = self._make_problem(sweep, self._rng(), threads)
        self._params, solution = self._solve_unmerged(problem)
        if doubt := problem.doubt_rounding(solution.centres):
            _warn(doubt)
        return solution

    def _check_fits(self, sweep: Sweep, dtype: np.dtype[Any]) -> None:
        checks.check_enough_rows(sweep.n_rows, self.n_clusters)
        if self._fuzzifier_name == "m" and self.m != "auto":
            checks.check_fuzzifier_fits(float(self.m), self.n_clusters, dtype)

    def _sample_size(self) -> int | None:
        return None

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, int | np.integer | np.random.Generator):
            return np.random.default_rng(self.random_state)
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _make_problem(self, sweep: Sweep, rng: np.random.Generator, threads: Threads) -> Problem:
        return Problem.on(sweep, int(self.n_clusters), self._sample_size(), rng, threads)

    def _given_start(self, problem: Problem) -> Floats:
        shape = int(self.n_clusters), self.n_features_in_
        return checks.checked_matrix("init", self.init, shape)[None]

    def _base_params(self, problem: Problem) -> MembershipParams:
        """Return the memberships' parameters other than the fuzzifier."""
        return MembershipParams()

    def _m_candidates(self, problem: Problem) -> list[float]:
        """Return the fuzzifiers that "auto" tries, from soft to nearly hard."""
        return list(LADDER)

    def _softened(self, params: MembershipParams, values: list[float]) -> list[MembershipParams]:
        return [params._replace(**{self._fuzzifier_name: value}) for value in values]

    def _solve_unmerged(self, problem: Problem) -> tuple[MembershipParams, Solution]:
        """Solve, and with "auto" go on to harder memberships while centres end up merged."""
        base, asked = self._base_params(problem), getattr(self, self._fuzzifier_name)
        if asked == "auto":
            ladder = self._softened(base, self._m_candidates(problem))
            candidates = ladder[problem.first_uncollapsed(ladder) :]
        else:
            candidates = self._softened(base, [float(asked)])
        for params in candidates:
            solution = self._solve(problem, params)
            n_distinct = problem.count_distinct(solution, params)
            if n_distinct == self.n_clusters:
                return params, solution
            if self._lasting_cause_of_merging(problem):
                break
        why = self._lasting_cause_of_merging(problem) or self._remedy_for_merging(problem, params)
        _warn(phrase("merged", distinct=n_distinct, clusters=self.n_clusters, why=why))
        return params, solution

    def _lasting_cause_of_merging(self, problem: Problem) -> Phrase | None:
        """Return a cause that no fuzzifier removes, if there is one."""
        if len(problem.sample.weights) < self.n_clusters:
            return phrase("few_distinct", count=len(problem.sample.weights))
        if np.ndim(self.init) and len(np.unique(self.init, axis=0)) < self.n_clusters:
            return phrase("repeated_start")
        return None

    def _remedy_for_merging(self, problem: Problem, params: MembershipParams) -> Phrase:
        name, used = self._fuzzifier_name, getattr(params, self._fuzzifier_name)
        lower = [value for value in self._m_candidates(problem) if value < used]
        if not lower:
            return phrase("fewer_clusters")
        sound = lower[problem.first_uncollapsed(self._softened(params, lower))]
        return phrase("too_soft", name=name, used=used, sound=sound)

    def _keep(self, solution: Solution, dtype: np.dtype[Any]) -> None:
        self.cluster_centers_ = self._ordered(solution.centres).astype(dtype)
        if self._fuzzifier_name == "m":
            self.m_ = self._params.m
        self.objective_ = solution.objective
        self.objective_history_ = solution.history
        self.n_iter_ = len(solution.history)
        self.converged_ = solution.converged
        self._n_features_out = self.n_clusters
        self._squared_radius = solution.squared_radius
        self._stream: Any = None  # what `partial_fit` has learnt belongs to earlier centres
        if not solution.converged and self.tol > 0:
            _warn(phrase("still_moving", passes=self.max_iter))

    def _ordered(self, centres: NDArray[Any]) -> NDArray[Any]:
        return centres[self._order(centres)]

    def _order(self, centres: NDArray[Any]) -> list[int]:
        return list(range(len(centres))) if np.ndim(self.init) else ascending(centres)

    def _keep_search(self, history: list[float], stop_reason: str) -> None:
        self.swarm_history_, self.stop_reason_ = np.array(history), stop_reason

    def __getstate__(self) -> dict[str, Any]:
        # Lazy labels would drag the training rows into the pickle, and a card's would need a card.
        state = super().__getstate__()
        return {
            name: kept for name, kept in state.items() if not (is_lazy(kept) or is_on_card(kept))
        }

    def __sklearn_is_fitted__(self) -> bool:
        # A fit that fails has noted its columns already, and old centres may not match them.
        centres = getattr(self, "cluster_centers_", None)
        return centres is not None and centres.shape[1] == self.n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _warn(message: Phrase) -> None:
    warnings.warn(ConvergenceWarning(Verbatim.of(message)), stacklevel=4)


def ascending(centres: NDArray[Any]) -> list[int]:
    """Return the order by first feature, then second, and so on.

    `lexsort` would take kilobytes for each feature.
    """

    def compare(one: int, other: int) -> int:
        column = (centres[one] != centres[other]).argmax()
        return int(np.sign(centres[one, column] - centres[other, column]))

    if len(np.unique(centres[:, 0])) == len(centres):
        return centres[:, 0].argsort().tolist()
    return sorted(range(len(centres)), key=cmp_to_key(compare))
