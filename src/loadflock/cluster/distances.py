"""`metric` and `missing`: the other distances that the plain estimators can measure."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.utils import Tags
from sklearn.utils.extmath import row_norms

from loadflock.cluster import checks
from loadflock.cluster.backends.rows import HostRows, Rows
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import score
from loadflock.cluster.minibatch import MiniBatchClustering
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.survey import as_rows, refuse_non_finite
from loadflock.cluster.sweep import ArraySweep, Sweep
from loadflock.cluster.threads import Threads


class DistanceChoices(MiniBatchClustering):
    """Adds the cosine distance, and partial distances for rows with missing values."""

    metric: str
    missing: str

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.check_choice("metric", self.metric, ("euclidean", "cosine"))
        checks.check_choice("missing", self.missing, ("error", "partial"))

    def _open(self, X: ArrayLike, reset: bool) -> Rows:
        rows = super()._open(X, reset)
        if self.missing == "partial":
            if not isinstance(rows, HostRows) or (self.metric, self.device) != ("euclidean", "cpu"):
                raise checks.refusal("partial_rows")
            return IncompleteRows(rows.X, reset) if np.isnan(rows.X.min()) else rows
        if self.metric == "cosine":
            rows.convert(unit_rows)
        return rows

    def _base_params(self, problem: Problem) -> MembershipParams:
        return MembershipParams(on_sphere=self.metric == "cosine")

    # Between unit vectors, the cosine distance is half the squared Euclidean one.

    def _score_rows(self, rows: Rows, content: Content) -> Any:
        if self._params.on_sphere and content == Content.DISTANCES:
            return super()._score_rows(rows, Content.SQUARES) / 2
        return super()._score_rows(rows, content)

    def _objective(self, rows: Rows, sample_weight: ArrayLike | None) -> float:
        return super()._objective(rows, sample_weight) / (2 if self._params.on_sphere else 1)

    def _keep(self, solution: Solution, dtype: np.dtype[Any]) -> None:
        if self._params.on_sphere:
            solution = solution._replace(
                objective=solution.objective / 2, history=solution.history / 2
            )
        super()._keep(solution, dtype)

    def _keep_search(self, history: list[float], stop_reason: str) -> None:
        halved = [each / 2 for each in history] if self.metric == "cosine" else history
        super()._keep_search(halved, stop_reason)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "partial"
        tags.input_tags.sparse = not tags.input_tags.allow_nan
        return tags


def unit_rows(X: Any) -> Any:
    """Return a copy of NumPy, CuPy or sparse rows, each scaled to length 1."""
    if issparse(X):
        lengths = row_norms(X)
    else:
        X = as_rows(X) if isinstance(X, np.ndarray) else X
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float))
    if len(lengths) and not 0 < lengths.min() <= lengths.max() < np.inf:
        if not issparse(X):
            refuse_non_finite(X)
        if lengths.min() == 0:
            raise checks.refusal("zero_row", row=int(lengths.argmin()))
        raise checks.refusal("too_far", row=int(lengths.argmax()))
    if issparse(X):
        return csr_array((X.data / lengths.repeat(np.diff(X.indptr)), X.indices, X.indptr), X.shape)
    return X * (1 / lengths).astype(X.dtype)[:, None]


class IncompleteRows(HostRows):
    """Rows with NaN in them (Hathaway and Bezdek 2001).

    A squared distance is the sum over the values that a row has, times all features over those.
    That factor changes no membership, so in a pass it is a part of the row's weight.
    """

    def __init__(self, X: Any, is_first: bool) -> None:
        super().__init__(as_rows(X))
        gaps = np.isnan(X)
        n_known = X.shape[1] - np.count_nonzero(gaps, axis=1)
        if not n_known.all():
            raise checks.refusal("empty_row", row=int(n_known.argmin()))
        if is_first and (is_empty := gaps.all(axis=0)).any():
            raise checks.refusal("empty_column", column=int(is_empty.argmax()))
        self._factors = X.shape[1] / n_known

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        weights = checks.checked_weights(sample_weight, len(self.X))
        weights = self._factors if weights is None else weights * self._factors
        return ArraySweep(self.X, weights, threads, has_gaps=True)

    def score(
        self, centres: Any, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> Any:
        scores = score(self.X, centres, params, content, n_jobs, has_gaps=True)
        if content == Content.DISTANCES:
            scores *= np.sqrt(self._factors)[:, None]
        return scores
