import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import loadflock
from tests.cluster.variants.building import VARIANTS, groups

OTHERS = [loadflock.GathGeva, loadflock.PossibilisticFuzzyCMeans, loadflock.FuzzyCMedoids]
each_variant = pytest.mark.parametrize("variant", [*VARIANTS, *OTHERS])


@each_variant
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(variant):
    results = check_estimator(variant(3), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@each_variant
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e12, 0), (1, 1e8)])
def test_defaults_find_groups_in_any_units_and_score_new_rows(variant, scale, shift):
    X, labels = groups(800, 10, 4)
    X = X * scale + shift
    model = variant(4, random_state=0).fit(X[:500])
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99
    assert np.array_equal(model.predict(X[:500]), model.labels_)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.transform(X).argmin(axis=1))
    assert (np.diff(model.objective_history_) <= 0).all()
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@each_variant
def test_threads_change_nothing(variant):
    X, _ = groups(30_000, 3, 3)
    one, two = (variant(3, random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))


@each_variant
def test_memory_is_linear_in_the_rows(variant):
    X, labels = groups(100_000, 3, 3)
    model = variant(3, random_state=0).fit(X[:5000])
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * len(X)
    assert adjusted_rand_score(labels, model.labels_) > 0.99


@each_variant
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_too_few_distinct_rows_warn(variant, n_distinct):
    X = np.repeat(np.eye(2)[:n_distinct], 10, axis=0)
    with pytest.warns(ConvergenceWarning, match=f"only {n_distinct} distinct rows"):
        model = variant(3, random_state=0).fit(X)
    assert np.isfinite(model.predict_proba(X + 0.1)).all()


@each_variant
def test_constant_repeated_and_whole_number_columns(variant):
    X, labels = groups(600, 2, 3)
    X = np.c_[X.round(), np.full(len(X), 7), 2 * X[:, 0].round()].astype(int)
    assert adjusted_rand_score(labels, variant(3, random_state=0).fit_predict(X)) > 0.99


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("EntropyFuzzyCMeans", "temperature", 0),
        ("NoiseFuzzyCMeans", "noise_distance", -1),
        ("GustafsonKessel", "max_elongation", 0.5),
        ("KernelFuzzyCMeans", "gamma", "scale"),
        ("KernelFuzzyCMeans", "n_components", 0),
        ("GraphFuzzyCMeans", "n_neighbors", 2.5),
        ("GraphFuzzyCMeans", "n_landmarks", None),
        ("GraphFuzzyCMeans", "m", 1),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(loadflock.InputError, match=f"{setting}={value!r}"):
        getattr(loadflock, name)(2, **{setting: value}).fit(np.eye(4))


def test_too_high_a_temperature_warns_and_names_one_that_works():
    X, _ = groups(300, 2, 2)
    critical = 2 * np.linalg.eigvalsh(np.cov(X.T))[-1]
    with pytest.warns(ConvergenceWarning, match="temperature=.* would keep them apart"):
        merged = loadflock.EntropyFuzzyCMeans(2, 1.1 * critical, random_state=0).fit(X)
    assert_allclose(merged.cluster_centers_, [X.mean(axis=0)] * 2, atol=0.01)


@pytest.mark.parametrize("variant", VARIANTS[:2])
def test_batches_find_the_same_groups(variant):
    X, labels = groups(3000, 3, 3)
    model = variant(3, random_state=0)
    for batch in np.split(X, 6):
        model.partial_fit(batch)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99


def test_gustafson_kessel_refuses_very_wide_rows():
    with pytest.raises(loadflock.InputError, match="PCA"):
        loadflock.GustafsonKessel(2).fit(np.eye(200))


@each_variant
@pytest.mark.parametrize("n_features", [2, 8])
def test_a_row_too_far_to_measure_is_named(variant, n_features):
    X, _ = groups(1200, n_features, 2)
    model = variant(2, random_state=0).fit(X)
    X[5, 0] = 1e200
    with pytest.raises(loadflock.InputError, match=r"[Rr]ow 5 "):
        model.predict_proba(X)
