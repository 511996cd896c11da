import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from loadflock import FuzzyCMedoids, InputError
from tests.cluster.variants import naive
from tests.cluster.variants.building import groups


def time_warping(one, other):
    costs = np.full((len(one) + 1, len(other) + 1), np.inf)
    costs[0, 0] = 0
    for i, j in np.ndindex(len(one), len(other)):
        costs[i + 1, j + 1] = abs(one[i] - other[j]) + min(
            costs[i, j], costs[i, j + 1], costs[i + 1, j]
        )
    return costs[-1, -1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("metric", "m"), [("cityblock", 1.5), ("sqeuclidean", 2), ("cosine", 1.2)])
def test_it_finds_the_best_of_all_choices(seed, metric, m):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(22, 2 + seed)), rng.integers(1, 4, 22).astype(float)
    distances = cdist(X, X, metric).clip(0)
    objective, chosen = naive.best_medoids(distances, weights, 3, m)
    for rows, name in (X, metric), (distances, "precomputed"):
        model = FuzzyCMedoids(3, m, metric=name, random_state=seed).fit(rows, sample_weight=weights)
        assert sorted(model.medoid_indices_) == list(chosen)
        assert model.objective_ == pytest.approx(objective)
        own = distances[:, model.medoid_indices_]
        assert_allclose(model.transform(rows), own, atol=1e-12)
        assert_allclose(model.predict_proba(rows[:9]), naive.fuzzy(own, m)[:9], atol=1e-9)
        assert_array_equal(model.cluster_centers_, rows[model.medoid_indices_])


def test_time_warping_joins_shifted_curves():
    hours, labels = np.arange(14), np.arange(20) % 2
    X = np.array(
        [(abs(hours - 3 - row // 2 % 7) == label) * 1.0 for row, label in enumerate(labels)]
    )
    found = FuzzyCMedoids(2, metric=time_warping, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize(
    ("metric", "form"),
    [("manhattan", csr_array), ("seuclidean", np.asarray), ("mahalanobis", np.asarray)],
)
def test_a_rows_score_does_not_depend_on_the_others(metric, form):
    X, _ = groups(200, 3, 3)
    model = FuzzyCMedoids(3, metric=metric, random_state=0).fit(form(X))
    assert_allclose(model.memberships(form(X[:2])), model.memberships(X)[:2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda distances: distances[:, :5], r"shape \(8, 5\)"),
        (lambda distances: distances - 2 * np.eye(8)[6][:, None], "row 6 is -"),
        (lambda distances: np.exp(-distances), "not similarities"),
    ],
)
def test_a_bad_matrix_is_named(change, message):
    X, _ = groups(8, 2, 2)
    with pytest.raises(InputError, match=message):
        FuzzyCMedoids(2, metric="precomputed").fit(change(cdist(X, X)))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_on_a_precomputed_matrix():
    results = check_estimator(FuzzyCMedoids(3, metric="precomputed"), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert set(failed) <= {"check_clustering"}, failed  # it passes rows, whatever the tags say
