"""Sparse rows, such as TF-IDF. Only the centres, and a narrow sketch of a sample, are dense.

In thousands of columns every row is about as far from every other, so rows make poor starts. The
search runs on the sample's leading singular directions, where groups show, and its centres are
lifted back as the means of their members.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd, row_norms

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.descent import descend
from loadflock.cluster.distinct import draw_distinct
from loadflock.cluster.fuzzifier import MIN_CRISPNESS, examine
from loadflock.cluster.kernels.precomputed import weights_from
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import memberships, score, sparse_squares
from loadflock.cluster.params import NEARLY_HARD, MembershipParams
from loadflock.cluster.problem import Problem
from loadflock.cluster.sampling import Sample
from loadflock.cluster.survey import swept_type
from loadflock.cluster.sweep import ArraySweep, Sweep, Totals
from loadflock.cluster.threads import Threads
from loadflock.cores import one_blas_thread

_SKETCH_ROWS = 10_000
_NARROW = 64  # columns in use: so few need no sketching
_STRIPE_VALUES, _MOST_STRIPES = 50_000, 8


class SparseRows:
    """A CSR matrix. Its values are copied only if they are not float64."""

    def __init__(self, X: Any) -> None:
        self.dtype = swept_type(X.dtype)
        self.X = csr_array((X.data.astype(float, copy=False), X.indices, X.indptr), X.shape)
        if not self.X.has_canonical_format:  # repeated entries would spoil the rows' lengths
            self.X = self.X.copy()
            self.X.sum_duplicates()
        usable = np.isfinite(row_norms(self.X, squared=True))
        if not usable.all():
            raise checks.refusal("sparse_values", row=usable.argmin())

    def convert(self, change: Callable[[Any], Any]) -> None:
        self.X = change(self.X)

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Any:
        if device != "cpu":
            raise checks.refusal("sparse_device")
        return SparseSweep(self.X, checks.checked_weights(sample_weight, self.X.shape[0]), threads)

    def score(
        self, centres: Floats, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> NDArray[Any]:
        scores = score(self.X, centres, params, content)
        return scores if content == Content.LABELS else scores.astype(self.dtype, copy=False)


class SparseSweep(Sweep):
    """A pass costs the stored values times the clusters."""

    def __init__(self, X: csr_array, weights: Floats | None, threads: Threads) -> None:
        self.X, self.n_rows, self._threads = X, X.shape[0], threads
        self.problem_type = SparseProblem
        self.weights = np.ones(self.n_rows) if weights is None else weights
        # Each stripe has dense sums of its own, so it must hold far more values than columns.
        wanted = min(X.nnz // max(_STRIPE_VALUES, 4 * X.shape[1]), _MOST_STRIPES, self.n_rows)
        n_stripes = 1 << max(0, wanted.bit_length() - 1)
        edges = self.n_rows * np.arange(n_stripes + 1) // n_stripes
        spans = map(slice, edges[:-1], edges[1:])
        stripes = [(X[span] if n_stripes > 1 else X, self.weights[span]) for span in spans]
        self._stripes = [(rows, row_norms(rows, squared=True), w) for rows, w in stripes]

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        totals = Totals(*(np.zeros(centre_sets.shape[:rank]) for rank in (1, 2, 3)))
        for index, centres in enumerate(centre_sets):
            objective, weight_sum, sums = self._sums(centres, params)
            totals.objective[index], totals.weight_sum[index] = objective, weight_sum
            np.multiply(centres, -weight_sum[:, None], out=totals.weighted_residual[index])
            totals.weighted_residual[index] += sums.T
        return totals

    def _sums(self, centres: Floats, params: MembershipParams) -> tuple[Any, ...]:
        parts: list[Any] = [None] * len(self._stripes)
        by_column = np.ascontiguousarray(centres.T)

        def sweep_stripes(first: int, stop: int) -> None:
            for index in range(first, stop):
                rows, lengths, weights = self._stripes[index]
                squared = sparse_squares(rows, by_column.T, lengths)
                objective, weight_sum, shares = weights_from(squared, weights, params)
                parts[index] = objective, weight_sum, rows.T @ shares

        self._threads.split(sweep_stripes, len(parts), 8 * self.X.nnz * len(centres))
        return tuple(sum(each[1:], each[0]) for each in zip(*parts, strict=True))


class SparseSample(Sample):
    """Sparse rows, with a dense sketch of them. Centres are full width."""

    rows: Any
    sweep: Any

    def __init__(self, problem: Problem, all_rows: SparseSweep) -> None:
        most = max(_SKETCH_ROWS, 100 * problem.n_clusters)
        self.rows, self.weights = draw_distinct(all_rows.X, all_rows.weights, most, problem.rng)
        self.is_whole = len(self.weights) < most
        self.sweep = SparseSweep(self.rows, self.weights, problem.threads)
        self._sketched = _sketch(self.rows, problem.n_clusters, problem.rng)
        sketch = ArraySweep(self._sketched, self.weights, problem.threads)
        self.sketch = Problem(
            sketch, problem.n_clusters, problem.sample_size, problem.rng, problem.threads
        )

    def sweep_for(self, params: MembershipParams) -> Any:
        return self.sweep

    def random_rows(self, n_sets: int, n_clusters: int, rng: Generator) -> Floats:
        return self.lift(self.sketch.sample.random_rows(n_sets, n_clusters, rng))

    def kmeans_plusplus(
        self, n_sets: int, n_clusters: int, rng: Generator, noise_cost: float = math.inf
    ) -> Floats:
        narrow, params = self.sketch.sample, NEARLY_HARD._replace(noise_cost=noise_cost)
        starts = narrow.kmeans_plusplus(n_sets, n_clusters, rng, noise_cost)
        return self.lift(descend(narrow.sweep_for(params), starts, params, 10, 1e-2).centres)

    def lift(self, centre_sets: Floats) -> Floats:
        lifted = np.empty((*centre_sets.shape[:2], self.rows.shape[1]))
        for centres, out in zip(centre_sets, lifted, strict=True):
            shares = memberships(self._sketched, centres, NEARLY_HARD) + 1e-30
            shares *= self.weights[:, None]
            out[:] = (self.rows.T @ (shares / shares.sum(axis=0))).T
        return lifted


def _sketch(X: csr_array, n_clusters: int, rng: Generator) -> Floats:
    used = np.flatnonzero(np.bincount(X.indices, X.data != 0, X.shape[1]))
    narrowed = X[:, used if len(used) else [0]]
    if len(used) <= _NARROW:
        return narrowed.toarray()
    # Groups span no more directions than there are groups. Further ones add only noise.
    width, seed = n_clusters + 2, rng.integers(2**31)
    with one_blas_thread():
        _, _, axes = randomized_svd(narrowed, width, n_iter=4, transpose=False, random_state=seed)
    return narrowed @ axes.T


class SparseProblem(Problem):
    sweep: Any

    @cached_property
    def sample(self) -> SparseSample:
        return SparseSample(self, self.sweep)

    @property
    def searched(self) -> Problem:
        return self.sample.sketch

    def lift(self, centre_sets: Floats) -> Floats:
        return self.sample.lift(centre_sets)

    def doubt_rounding(self, centres: Floats) -> None:
        """Sparse rows are not centred, so there is no middle to be far from."""

    def first_uncollapsed(self, candidates: list[MembershipParams]) -> int:
        """Passes are dear, so skip what blurs even hard centres: descent only blurs more."""
        n_clusters = min(self.n_clusters, len(self.sample.weights))
        (centres,) = self.sample.kmeans_plusplus(1, n_clusters, self.rng, candidates[0].noise_cost)
        for index, params in enumerate(candidates[:-1]):
            if examine(self.sample, centres, params).crispness >= MIN_CRISPNESS:
                return index + super().first_uncollapsed(candidates[index:])
        return len(candidates) - 1
