"""Fuzzy c-means whose centres a particle swarm searches for."""

from dataclasses import fields
from typing import Any, Self

from loadflock.cluster.base import BaseFuzzyClustering
from loadflock.cluster.checks import refusal
from loadflock.cluster.distances import DistanceChoices
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.swarm.search import Search
from loadflock.cluster.swarm.settings import Swarm, usual_swarm

# At this tolerance J is right to about five digits, which is enough to rank the finalists.
_SCREENING_TOL = 2e-3


class SwarmClustering(BaseFuzzyClustering):
    """Finds the centres by the swarm's search, unless `init` says where to start."""

    swarm: Swarm | None
    _few_clusters = 0  # up to this many, the usual search is a brief one

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. With `deep`, a given swarm's fields follow as `swarm__name`."""
        params = super().get_params(deep)
        if deep and isinstance(self.swarm, Swarm):
            params |= {
                f"swarm__{each.name}": getattr(self.swarm, each.name) for each in fields(Swarm)
            }
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `swarm__particles=4` and the like change a copy of the swarm."""
        nested = [name for name in params if name.startswith("swarm__")]
        changes = {name.removeprefix("swarm__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self._check_swarm()
            self.swarm = (self.swarm or Swarm()).changed(changes)
        return self

    def _check_settings(self) -> None:
        super()._check_settings()
        self._check_swarm()

    def _check_swarm(self) -> None:
        if not isinstance(self.swarm, Swarm | None):
            raise refusal("swarm_type", value=repr(self.swarm))

    def _sample_size(self) -> int | None:
        return self.swarm.sample_size if self.swarm else None

    def _usual_swarm(self) -> Swarm:
        return usual_swarm(int(self.n_clusters), is_brief=self.n_clusters <= self._few_clusters)

    def _solve(self, problem: Problem, params: MembershipParams) -> Solution:
        if self.init is not None:
            return problem.finish(self._given_start(problem), params, self.max_iter, self.tol)
        searched, swarm = problem.searched, self.swarm or self._usual_swarm()
        is_stand_in = searched is not problem
        free = params._replace(on_sphere=False) if is_stand_in else params
        search = Search(
            swarm, searched.sweep, searched.sample, free, problem.n_clusters, problem.rng
        )
        finalists = problem.lift(search.run(is_stand_in))
        self._keep_search(search.history, search.stop_reason)
        return problem.finish(
            finalists, params, self.max_iter, self.tol, screening_tol=_SCREENING_TOL
        )


class PSOFuzzyCMeans(SwarmClustering, DistanceChoices):
    """A particle swarm searches for the centres on a sample, and FCM finishes on all rows.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        The fuzzifier, above 1. "auto" takes the largest of 2, 1.5, 4/3, 1.25, 1.2, 1.1, ... at
        which no centres merge and memberships still tell clusters apart.
    metric, missing
        As in `FuzzyCMeans`.
    swarm : Swarm or None, default=None
        The search's settings. None is `Swarm()`, with fewer particles and rounds past 125 clusters.
    max_iter : int, default=1000
        The most passes over all rows after the search.
    tol : float, default=1e-6
        Stop once the centres move by less than this many cluster radii.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None uses every core. No result depends on it.
    device : "cpu" or "cuda", default="cpu"

    Attributes
    ----------
    cluster_centers_, labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`. The history and the count are those of the finish on all rows.
    swarm_history_ : ndarray of shape (rounds + 1,)
        The swarm's best J at the start and after each round. On a sample it is an estimate.
    stop_reason_ : "stall", "diversity", "max_rounds" or "callback"

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> PSOFuzzyCMeans(3, random_state=0).fit(load_iris().data).cluster_centers_[0].round(3)
    array([5.004, 3.414, 1.483, 0.254])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        metric: str = "euclidean",
        missing: str = "error",
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.metric = metric
        self.missing = missing
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
