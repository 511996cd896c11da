"""Missing values and the cosine distance."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from tests.cluster.variants import naive
from tests.cluster.variants.building import groups

both = pytest.mark.parametrize("Estimator", [FuzzyCMeans, PSOFuzzyCMeans])


def with_gaps(X, share):
    gaps = np.random.default_rng(0).random(X.shape) < share
    gaps[gaps.all(axis=1), 0] = False
    return np.where(gaps, np.nan, X)


def directions(n_rows, n_features, k):
    """Rows of very unlike lengths, around k directions."""
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n_rows)
    rows = rng.normal(size=(k, n_features))[labels] + 0.3 * rng.normal(size=(n_rows, n_features))
    return rows * rng.lognormal(0, 2, (n_rows, 1)), labels


def assert_equals_oracle(model, X, weights, expected, distances, tolerance):
    centres, u, objective = expected
    assert_allclose(model.cluster_centers_, centres, atol=tolerance)
    assert_allclose(model.predict_proba(X), u, atol=tolerance)
    assert_allclose(model.transform(X), distances, atol=tolerance)
    assert model.objective_ == pytest.approx(objective, rel=tolerance)
    assert model.score(X, sample_weight=weights) == pytest.approx(-objective, rel=tolerance)
    assert_array_equal(model.labels_, u.argmax(axis=1))
    assert (np.diff(model.objective_history_) <= 0).all()


@pytest.mark.parametrize(
    ("dtype", "m", "tolerance"), [("f8", 2, 1e-5), ("f8", 1.37, 1e-5), ("f4", 1.5, 1e-2)]
)
def test_partial_distances_match_the_oracle(dtype, m, tolerance):
    whole, weights = groups(400, 7, 3)[0], 1.0 + np.arange(400) % 3
    X, start = with_gaps(whole, 0.3).astype(dtype), whole[:3]
    model = FuzzyCMeans(3, m, missing="partial", init=start, tol=1e-9).fit(X, sample_weight=weights)
    *expected, squared = naive.partial_distances(X, weights, model.cluster_centers_, m, 100)
    assert_equals_oracle(model, X, weights, expected, np.sqrt(squared), tolerance)


@pytest.mark.parametrize("n_rows", [600, 30_000])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_swarm_finds_groups_with_two_fifths_missing(n_rows, method):
    X, labels = groups(n_rows, 12, 6)
    X = with_gaps(X + 1e4, 0.4)
    X[10:, 3], X[:, 0] = np.nan, np.where(np.isnan(X[:, 4:]).all(axis=1), 1e4, X[:, 0])
    model = PSOFuzzyCMeans(6, missing="partial", random_state=0)
    for batch in np.split(X, 1 if method == "fit" else 3):
        getattr(model, method)(batch)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.9


@both
def test_complete_rows_are_fitted_as_ever_and_can_score_incomplete_ones(Estimator):
    X, _ = groups(300, 4, 3)
    plain, model = (Estimator(3, missing=m, random_state=0).fit(X) for m in ("error", "partial"))
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert model.predict(with_gaps(model.cluster_centers_, 0.3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("accelerate", [False, True])
def test_cosine_matches_the_oracle(form, accelerate):
    X, weights = directions(300, 6, 3)[0], 1.0 + np.arange(300) % 3
    limits = {"tol": 1e-9} if accelerate else {"max_iter": 3, "tol": 0}
    model = FuzzyCMeans(3, 1.5, metric="cosine", init=X[3:6], accelerate=accelerate, **limits)
    model.fit(form(X), sample_weight=weights)
    start = model.cluster_centers_ if accelerate else X[3:6]
    *expected, distances = naive.cosine(X, weights, start, 1.5, 300 if accelerate else 3)
    assert_equals_oracle(model, X, weights, expected, distances, 1e-6)


@pytest.mark.parametrize("form", [np.asarray, np.float32, csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_cosine_finds_directions_whatever_the_lengths(form, method):
    X, labels = directions(6000, 80, 5)
    model = PSOFuzzyCMeans(5, metric="cosine", random_state=0)
    for batch in np.split(X, 1 if method == "fit" else 3):
        getattr(model, method)(form(batch))
    assert adjusted_rand_score(labels, model.predict(form(X))) == 1
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)


def test_cosine_on_dask_equals_memory():
    lazy = pytest.importorskip("dask.array").from_array(X := directions(900, 5, 3)[0], (400, 5))
    found, expected = (FuzzyCMeans(3, metric="cosine", random_state=0).fit(x) for x in (lazy, X))
    assert_allclose(found.transform(lazy).compute(), expected.transform(X), atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "place", "value", "form", "message"),
    [
        ({}, (7, 1), np.nan, np.asarray, 'NaN at row 7, column 1.*missing="partial"'),
        ({"missing": "partial"}, 7, np.nan, np.asarray, "Row 7 of X has no values"),
        ({"missing": "partial"}, np.s_[:, 2], np.nan, np.asarray, "Column 2 of X has no values"),
        ({"missing": "partial"}, np.s_[7, :2], [np.nan, np.inf], np.asarray, "row 7, column 1"),
        ({"missing": "partial"}, 7, 1, csr_array, "takes dense rows"),
        ({"missing": "drop"}, 7, 1, np.asarray, "missing='drop'"),
        ({"metric": "cosine"}, 7, 0, np.asarray, "Row 7 of X is all zeros"),
        ({"metric": "cosine"}, 7, 0, csr_array, "Row 7 of X is all zeros"),
        ({"metric": "cosine"}, (7, 1), np.nan, np.asarray, "NaN at row 7"),
        ({"metric": "manhattan"}, 7, 1, np.asarray, "metric='manhattan'"),
    ],
)
def test_bad_input_is_named(settings, place, value, form, message):
    X, _ = groups(50, 3, 2)
    X[place] = value
    with pytest.raises(InputError, match=message):
        PSOFuzzyCMeans(2, **settings).fit(form(X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("settings", [{"missing": "partial"}, {"metric": "cosine"}], ids=str)
def test_scikit_learn_checks(settings):
    results = check_estimator(PSOFuzzyCMeans(3, **settings), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # scikit-learn 1.6 runs this one whatever the tags say.
    if refusal := failed.pop("check_sample_weight_equivalence_on_sparse_data", None):
        assert sklearn.__version__.startswith("1.6.") and "not sparse ones" in str(refusal)
    # Some checks make rows of zeros, which have no direction.
    assert {
        name: error
        for name, error in failed.items()
        if "all zeros" not in str(error.__cause__ or error)
    } == {}
