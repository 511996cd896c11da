"""Possibilistic fuzzy c-means."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loadflock.arrays import Floats
from loadflock.cluster import checks
from loadflock.cluster.backends.rows import Rows
from loadflock.cluster.kernels.scoring import Content
from loadflock.cluster.memberships import score
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.problem import Problem, Solution
from loadflock.cluster.pso import SwarmClustering
from loadflock.cluster.swarm.settings import Swarm
from loadflock.cluster.sweep import Sweep, Totals
from loadflock.cluster.threads import Threads


class PossibilisticSweep(Sweep):
    """FCM's pass, and a pass for each centre's typicalities.

    Those are the memberships of one centre beside a noise cluster, so every back end has them.
    """

    def __init__(self, plain: Sweep, a: float, b: float, eta: float, gammas: Floats) -> None:
        self._plain, self._a, self._b = plain, a, b
        self._alone = [MembershipParams(eta, noise_cost=gamma / b) for gamma in gammas]

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        fuzzy = self._plain.totals(centre_sets, params)
        objective, weight_sum, residual = (self._a * part for part in fuzzy)
        for centre, alone in enumerate(self._alone):
            typical = self._plain.totals(centre_sets[:, centre : centre + 1], alone)
            objective += self._b * typical.objective
            weight_sum[:, centre] += self._b * typical.weight_sum[:, 0]
            residual[:, centre] += self._b * typical.weighted_residual[:, 0]
        return Totals(objective, weight_sum, residual)


class PossibilisticFuzzyCMeans(SwarmClustering):
    """Possibilistic fuzzy c-means (Pal, Pal, Keller and Bezdek 2005).

    Memberships u share each row among the clusters. Typicalities t say how well it fits each one
    alone, so all are low for a row far from every cluster. It minimises J, the sum of
    w ((a u^m + b t^eta) d + gamma (1 - t)^eta) with d the squared distance, from the optimum of
    plain FCM that the swarm finds.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
    a, b : float, default=1
        The weights of memberships and of typicalities. A larger `b` resists outliers more.
    eta : float, default=2
        The typicalities' fuzzifier, above 1.
    init : array of shape (n_clusters, n_features) or None, default=None
        Where plain FCM starts, in place of the swarm's search.
    swarm, max_iter, tol, random_state, n_jobs, device
        As in `PSOFuzzyCMeans`.

    Attributes
    ----------
    gammas_ : ndarray of shape (n_clusters,)
        Each cluster's mean squared distance under plain FCM. A row at a squared distance of
        gamma / b has a typicality of one half.
    cluster_centers_, labels_, m_, objective_, objective_history_, n_iter_, converged_
        As in `FuzzyCMeans`.

    Examples
    --------
    >>> from loadflock import PossibilisticFuzzyCMeans
    >>> model = PossibilisticFuzzyCMeans(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.typicalities([[1], [50]]).round(2)
    array([[1.  , 0.01],
           [0.  , 0.  ]])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        a: float = 1.0,
        b: float = 1.0,
        eta: float = 2.0,
        init: ArrayLike | None = None,
        swarm: Swarm | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.a = a
        self.b = b
        self.eta = eta
        self.init = init
        self.swarm = swarm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def typicalities(self, X: ArrayLike) -> Any:
        """Return how typical each row is of each cluster, from 0 to 1: (n_samples, n_clusters)."""
        squared = self._score_rows(self._open_fitted(X), Content.SQUARES)
        return typicalities_from(squared, self.gammas_ / self.b, self.eta)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.check_between("a", self.a, 0, 1e6)
        checks.check_between("b", self.b, 1e-6, 1e6)
        checks.check_between("eta", self.eta, 1.01, 10)

    def _solve(self, problem: Problem, params: MembershipParams) -> Solution:
        centres, sample = super()._solve(problem, params).centres, problem.sample
        shares = sample.memberships(centres, params) ** params.m * sample.weights[:, None]
        costs = shares * score(sample.rows, centres, params, Content.SQUARES)
        gammas = costs.sum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300)
        # A cluster of equal rows has no width of its own.
        self.gammas_ = np.maximum(gammas, 1e-12 * gammas.max() or 1e-30)
        typical = replace(problem, sweep=self._sweep_of(problem.sweep))
        return typical.finish(centres[None], params, self.max_iter, self.tol)

    def _sweep_of(self, plain: Sweep) -> Sweep:
        return PossibilisticSweep(
            plain, float(self.a), float(self.b), float(self.eta), self.gammas_
        )

    def _ordered(self, centres: Floats) -> Floats:
        order = self._order(centres)
        self.gammas_ = self.gammas_[order]
        return centres[order]

    def _objective(self, rows: Rows, sample_weight: ArrayLike | None) -> float:
        threads = Threads(self.n_jobs)
        sweep = self._sweep_of(rows.sweep(sample_weight, threads))
        return float(sweep.totals(self._centres[None].astype(float), self._params).objective[0])


def typicalities_from(squared: Any, halfway: Floats, eta: float) -> Any:
    """Return typicalities from squared distances in any kind of array, which is overwritten."""
    with np.errstate(over="ignore"):
        for centre, cost in enumerate(halfway.tolist()):  # plain numbers suit every kind
            squared[:, centre] = squared[:, centre] / cost
        return 1 / (1 + squared ** (1 / (eta - 1)))
