"""What every back end must do."""

import numpy as np
from numpy.testing import assert_allclose

from loadflock.cluster.params import MembershipParams
from tests.cluster import oracle


def centre_sets(X, n_sets, n_clusters):
    """Rows themselves, as starts are, and then points near rows."""
    rng = np.random.default_rng(1)
    sets = np.asarray(X, float)[rng.integers(len(X), size=(n_sets, n_clusters))]
    sets[1:] += rng.normal(size=sets[1:].shape) * np.asarray(X, float).std() / 10
    return sets


def assert_matches_oracle(sweep, X, weights, sets, m):
    tolerance = 2e-4 if X.dtype == np.float32 else 1e-9
    found, reach = (
        sweep.totals(sets, MembershipParams(float(m))),
        np.ptp(np.asarray(X, float), axis=0).max(),
    )
    for index, centres in enumerate(sets):
        objective, weight_sum, weighted_residual = oracle.totals(X, weights, centres, m)
        assert_allclose(found.objective[index], objective, rtol=tolerance)
        assert_allclose(
            found.weight_sum[index], weight_sum, rtol=tolerance, atol=tolerance * weight_sum.mean()
        )
        assert_allclose(
            found.weighted_residual[index],
            weighted_residual,
            rtol=0,
            atol=tolerance * reach * weight_sum.mean(),
        )


def assert_same_fit(found, expected, tolerance=1e-6):
    assert found.m_ == expected.m_
    assert_allclose(found.objective_, expected.objective_, rtol=tolerance)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=100 * tolerance)
    assert np.array_equal(np.asarray(found.labels_), expected.labels_)
