import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from loadflock import GathGeva
from loadflock.cluster.variants import gath_geva
from tests.cluster.variants import naive
from tests.cluster.variants.building import groups


def tight_beside_wide(seed, n_features=2, small=100):
    """Two tight groups, close together, within a standard Gaussian ten times their size."""
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], [10 * small, small, small])
    X = rng.normal(size=(len(labels), n_features))
    X[labels > 0] *= 0.04
    X[labels > 0, 0] += 1.5
    X[labels == 2, 1] += 0.4
    return X, labels


@pytest.mark.parametrize("m", [2, 1.4])
def test_without_priors_it_matches_the_oracle(monkeypatch, m):
    monkeypatch.setattr(gath_geva, "_ADDED_ROWS_BY_AXIS", 0)
    X, weights = groups(500, 3, 3)[0] * [1, 5, 0.2] + 100, 1e9 * (1 + np.arange(500) % 3)
    model = GathGeva(3, m, tol=1e-9, random_state=0).fit(X, sample_weight=weights)
    centres, covariances, priors, u, objective = naive.gath_geva(
        X, weights, model.predict_proba(X), m, 50
    )
    assert_allclose(model.cluster_centers_, centres, atol=1e-5)
    assert_allclose(model.covariances_, covariances, atol=1e-4)
    assert_allclose(model.priors_, priors, atol=1e-6)
    assert_allclose(model.predict_proba(X), u, atol=1e-5)
    assert model.objective_ == pytest.approx(objective, rel=1e-7)
    gaps = X - centres[0]
    mahalanobis = np.sqrt((gaps @ np.linalg.inv(covariances[0]) * gaps).sum(axis=1))
    assert_allclose(model.transform(X)[:, 0], mahalanobis, rtol=1e-4)


@pytest.mark.parametrize(
    ("seed", "n_features", "small"), [(0, 2, 100), (1, 2, 40), (2, 5, 100), (3, 3, 2000)]
)
def test_two_tight_groups_are_found_beside_a_wide_one(seed, n_features, small):
    X, labels = tight_beside_wide(seed, n_features, small)
    model = GathGeva(3, random_state=seed).fit(X)
    assert adjusted_rand_score(labels, model.labels_) > 0.9
    assert model.score(X) == pytest.approx(-model.objective_, rel=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:Centres merged")
def test_a_spare_cluster_does_not_collapse_onto_a_few_rows(seed):
    X, _ = groups(300, 2 + seed, 2)
    X = np.r_[X, X[:1] + 1e-9 * X[:3]]  # three rows all but equal
    model = GathGeva(4, random_state=seed).fit(X)
    assert model.predict_proba(X).sum(axis=0).min() > 15
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.005
