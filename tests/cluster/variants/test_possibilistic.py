import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from loadflock import PossibilisticFuzzyCMeans, PSOFuzzyCMeans
from tests.cluster.variants import naive
from tests.cluster.variants.building import groups


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("m", "a", "b", "eta"), [(2, 1, 1, 2), (1.37, 0.5, 4, 1.6)])
def test_it_matches_the_oracle(form, m, a, b, eta):
    X, weights = groups(400, 3, 3)[0], 1.0 + np.arange(400) % 3
    options = {"tol": 1e-9, "random_state": 0}
    start = PSOFuzzyCMeans(3, m, **options).fit(X, sample_weight=weights).cluster_centers_
    model = PossibilisticFuzzyCMeans(3, m, a=a, b=b, eta=eta, **options).fit(
        form(X), sample_weight=weights
    )
    centres, t, objective, gammas = naive.possibilistic(X, weights, start, m, a, b, eta, 300)
    assert_allclose(model.cluster_centers_, centres, atol=1e-5)
    assert_allclose(model.typicalities(form(X)), t, atol=1e-5)
    assert_allclose(model.gammas_, gammas, rtol=1e-5)
    assert model.objective_ == pytest.approx(objective, rel=1e-6)
    assert model.score(X, sample_weight=weights) == pytest.approx(-objective, rel=1e-6)


def test_a_row_far_from_every_cluster_is_typical_of_none():
    X, _ = groups(9000, 4, 3)
    model = PossibilisticFuzzyCMeans(3, random_state=0).fit(X)
    far = X.max(axis=0, keepdims=True) + 100
    assert model.predict_proba(far).max() > 0.33 and model.typicalities(far).max() < 0.001
    assert np.median(model.typicalities(X).max(axis=1)) > 0.45
    lazy = pytest.importorskip("dask.array").from_array(X, (4000, 4))
    assert_allclose(model.typicalities(lazy).compute(), model.typicalities(X))
