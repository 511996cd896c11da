import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import loadflock
from tests.cluster.variants.building import VARIANTS, documents, groups

ESTIMATORS = [loadflock.FuzzyCMeans, loadflock.PSOFuzzyCMeans, *VARIANTS]
ESTIMATORS.remove(loadflock.GustafsonKessel)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_topics_are_found_without_making_the_rows_dense(estimator):
    X, topics = documents(1500, 40_000, 4)
    estimator(4, random_state=0).fit(X[:50])
    tracemalloc.start()
    model = estimator(4, random_state=0).fit(X[:1200])
    labels, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1200 * 40_000 * 8 / 6
    assert adjusted_rand_score(topics, labels) > 0.95
    assert np.array_equal(model.predict(X[:5].toarray()), labels[:5])


@pytest.mark.parametrize(
    "model",
    [
        loadflock.FuzzyCMeans(3, 1.7),
        loadflock.EntropyFuzzyCMeans(3, 3.0),
        loadflock.NoiseFuzzyCMeans(3, 1.5, noise_distance=3.0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_rows_give_what_dense_ones_do(model, kind):
    X = groups(300, 6, 3, gap=6)[0].clip(0)
    weights = np.random.default_rng(0).integers(3, size=300)
    model.set_params(init=X[:3], tol=1e-9)
    found = []
    for rows in X, kind(X):
        model.fit(rows, sample_weight=weights)
        scores = model.memberships(rows), model.transform(rows), model.score(rows)
        found.append([model.cluster_centers_, model.objective_, model.labels_, *scores])
    for dense, other in zip(*found, strict=True):
        assert_allclose(other, dense, rtol=1e-6, atol=1e-6)


def test_sparse_batches():
    X, topics = documents(1200, 5000, 3)
    model = loadflock.PSOFuzzyCMeans(3, random_state=0)
    for start in range(0, 1200, 300):
        model.partial_fit(X[start : start + 300])
    assert adjusted_rand_score(topics, model.predict(X)) > 0.95


def test_a_missing_value_is_refused_by_its_row():
    X = sparse.csr_array(np.diag([1, 2, np.nan, 4]))
    with pytest.raises(loadflock.InputError, match=r"NaN.* row 2"):
        loadflock.FuzzyCMeans(2).fit(X)
