"""Fuzzy c-means from one or several starts."""

from typing import Any

from numpy.typing import ArrayLike

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.distances import DistanceChoices
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution


class FuzzyCMeans(DistanceChoices):
    """Fuzzy c-means (Bezdek 1981). It finds a local optimum: see also `PSOFuzzyCMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        The fuzzifier, above 1. "auto" takes the largest of 2, 1.5, 4/3, 1.25, 1.2, 1.1, ... at
        which no centres merge and memberships still tell clusters apart.
    metric : "euclidean" or "cosine", default="euclidean"
        With "cosine" only a row's direction counts, centres have length 1, and the distance in J
        and in `transform` is 1 less the cosine.
    missing : "error" or "partial", default="error"
        With "partial", NaN marks a missing value. A squared distance is then the sum over the
        values that the row has, scaled up to all features.
    init : "k-means++", "random" or array of shape (n_clusters, n_features), default="k-means++"
        "random" starts from distinct rows.
    n_init : int, default=1
        Starts, of which the one that ends lowest is kept. An array is a single start.
    max_iter : int, default=1000
        The most passes over all rows.
    tol : float, default=1e-6
        Stop once the centres move by less than this many cluster radii. 0 makes every pass.
    accelerate : bool, default=True
        Correct each step by the last few (L-BFGS). False takes only the textbook's steps.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None uses every core. No result depends on it.
    device : "cpu" or "cuda", default="cpu"

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        In ascending order of the first feature, then the second, and so on; or in `init`'s order.
    labels_ : ndarray of shape (n_samples,)
    m_ : float
    objective_ : float
        J, the sum of w u^m times squared distance, at `cluster_centers_`.
    objective_history_ : ndarray of shape (n_iter_,)
        J after each pass. It never rises, and ends at `objective_`.
    n_iter_ : int
        Passes over all rows, from the start that was kept.
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> round(FuzzyCMeans(3, random_state=0).fit(load_iris().data).objective_, 4)
    60.5057
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        metric: str = "euclidean",
        missing: str = "error",
        init: str | ArrayLike = "k-means++",
        n_init: int = 1,
        max_iter: int = 1000,
        tol: float = 1e-6,
        accelerate: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.metric = metric
        self.missing = missing
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.check_whole("n_init", self.n_init)
        if isinstance(self.init, str) and self.init not in ("k-means++", "random"):
            raise checks.refusal("init", value=repr(self.init))

    def _solve(self, problem: Problem, params: MembershipParams) -> Solution:
        return problem.finish(
            self._starts(problem), params, self.max_iter, self.tol, self.accelerate
        )

    def _starts(self, problem: Problem) -> Floats:
        if isinstance(self.init, str):
            sample = problem.sample
            draw = sample.random_rows if self.init == "random" else sample.kmeans_plusplus
            return draw(self.n_init, problem.n_clusters, problem.rng)
        return self._given_start(problem)
