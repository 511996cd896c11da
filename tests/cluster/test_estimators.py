import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from tests.cluster import oracle

IRIS = load_iris().data
both = pytest.mark.parametrize("Estimator", [FuzzyCMeans, PSOFuzzyCMeans])


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([FuzzyCMeans(), PSOFuzzyCMeans()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
def test_iris_gives_the_reference_values(Estimator):
    model = Estimator(3, random_state=0).fit(IRIS)
    assert model.m_ == 2
    assert model.objective_ == pytest.approx(60.50571, abs=1e-5)
    assert np.bincount(model.labels_).tolist() == [50, 60, 40]
    assert_allclose(model.cluster_centers_[0], [5.003966, 3.414089, 1.482816, 0.253546], atol=2e-6)


@both
@pytest.mark.parametrize("max_iter", [1, 3, 1000])
@pytest.mark.filterwarnings("ignore:The centres were still moving")
def test_attributes_describe_the_returned_centres(Estimator, max_iter):
    X = oracle.blobs(7000, 3, 4, spread=2)
    model = Estimator(4, m=1.7, max_iter=max_iter, random_state=1).fit(X)
    centres, history = model.cluster_centers_, model.objective_history_
    assert model.objective_ == pytest.approx(oracle.objective(X, centres, 1.7), rel=1e-12)
    assert model.score(X) == pytest.approx(-model.objective_, rel=1e-12)
    assert len(history) == model.n_iter_ <= max_iter
    assert history[-1] == model.objective_ and (np.diff(history) <= 0).all()
    assert model.converged_ == (max_iter == 1000)
    assert (np.diff(centres[:, 0]) > 0).all()
    assert_array_equal(model.labels_, model.predict_proba(X).argmax(axis=1))


def test_running_out_of_passes_is_said():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        FuzzyCMeans(3, max_iter=2, random_state=0).fit(IRIS)


def test_plain_steps_from_given_centres_are_the_textbooks():
    start = IRIS[[100, 0, 50]]
    model = FuzzyCMeans(3, m=2, init=start, max_iter=5, tol=0, accelerate=False).fit(IRIS)
    assert_allclose(model.cluster_centers_, oracle.iterate(IRIS, start, 2, 5), atol=1e-12)


def test_acceleration_reaches_the_same_optimum_in_fewer_passes():
    X = oracle.blobs(2000, 2, 5, spread=1.5)
    plain, quick = (FuzzyCMeans(5, m=2, init=X[:5], accelerate=on).fit(X) for on in (False, True))
    assert quick.objective_ == pytest.approx(plain.objective_, rel=1e-8)
    assert quick.n_iter_ < plain.n_iter_ / 2


def test_more_starts_find_lower_optima():
    X = oracle.blobs(1000, 2, 12, spread=20)
    one, many = (
        [FuzzyCMeans(12, 2, init="random", n_init=n, random_state=s).fit(X) for s in range(4)]
        for n in (1, 30)
    )
    assert sum(fit.objective_ for fit in many) < sum(fit.objective_ for fit in one)


@both
def test_the_thread_count_changes_no_bit(Estimator):
    X = oracle.blobs(60_000, 6, 5, spread=1.5)
    first, *others = (Estimator(5, random_state=3, n_jobs=n).fit(X) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(other.cluster_centers_, first.cluster_centers_)
        assert_array_equal(other.objective_history_, first.objective_history_)


def test_fits_can_run_side_by_side_in_threads():
    X = oracle.blobs(30_000, 4, 4)

    def fit(_):
        return PSOFuzzyCMeans(4, random_state=0, n_jobs=2).fit(X).objective_

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(fit, range(3))) == {fit(0)}


@both
def test_weights_equal_repeats(Estimator):
    weights = np.random.default_rng(0).integers(0, 4, len(IRIS))
    weighted = Estimator(4, random_state=0).fit(IRIS, sample_weight=weights)
    repeated = Estimator(4, random_state=0).fit(IRIS.repeat(weights, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-6)
    assert weighted.objective_ == pytest.approx(repeated.objective_)


@both
@pytest.mark.parametrize(("shift", "scale"), [(1e8, 1), (0, 1e-8), (0, 1e100), (0, 1e-100)])
def test_shifted_or_scaled_data_gives_the_same_answer(Estimator, shift, scale):
    plain = Estimator(3, random_state=0).fit(IRIS)
    moved = Estimator(3, random_state=0).fit(IRIS * scale + shift)
    assert_array_equal(moved.labels_, plain.labels_)
    assert moved.objective_ / scale**2 == pytest.approx(plain.objective_, rel=1e-6)
    assert_allclose(moved.predict_proba(IRIS * scale + shift), plain.predict_proba(IRIS), atol=1e-5)


@both
def test_constant_columns_change_nothing(Estimator):
    model = Estimator(3, random_state=0).fit(np.c_[IRIS, np.full(150, 1e9 + 0.1)])
    assert model.objective_ == pytest.approx(60.50571, abs=1e-5)
    assert (model.cluster_centers_[:, -1] == 1e9 + 0.1).all()


def test_m_near_one_is_k_means():
    model = PSOFuzzyCMeans(3, m=1.0001, random_state=0).fit(IRIS)
    assert model.objective_ == pytest.approx(78.85144, abs=1e-3)  # the best SSE of Iris
    assert_allclose(model.predict_proba(IRIS).max(axis=1), 1)


@both
def test_as_many_clusters_as_distinct_rows_puts_a_centre_on_each(Estimator):
    X = np.repeat([[0.0, 1], [2, 3], [9, 9]], [40, 1, 5], axis=0)
    model = Estimator(3, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_, np.unique(X, axis=0), atol=1e-12)
    assert_allclose(model.predict_proba(X), np.eye(3)[model.labels_], atol=1e-12)


@both
def test_too_few_distinct_rows_are_said(Estimator):
    with pytest.warns(ConvergenceWarning, match="only 1 distinct rows"):
        model = Estimator(2, random_state=0).fit(np.ones((20, 2)))
    assert_allclose(model.predict_proba(np.ones((1, 2))), 0.5)


@both
def test_one_cluster_is_the_mean(Estimator):
    assert_allclose(Estimator(1).fit(IRIS).cluster_centers_[0], IRIS.mean(axis=0))


@both
@pytest.mark.parametrize(
    ("settings", "cell", "message"),
    [
        ({}, np.nan, "NaN at row 7, column 2"),
        ({}, -np.inf, r"infinity \(-inf\) at row 7, column 2"),
        ({}, 1e200, "Rescale"),
        ({"m": 1}, 0, "m=1"),
        ({"m": "Auto"}, 0, "m='Auto'"),
        ({"n_clusters": 151}, 0, "n_clusters=151 is more than n_samples=150"),
        ({"n_clusters": 2.5}, 0, "n_clusters=2.5"),
        ({"device": "tpu"}, 0, "device='tpu'"),
    ],
)
def test_errors_name_the_values(Estimator, settings, cell, message):
    X = IRIS.copy()
    X[7, 2] = cell
    with pytest.raises(InputError, match=message):
        Estimator(**settings).fit(X)


def test_sparse_rows_are_pointed_to_memberships():
    model, rows = FuzzyCMeans(3, random_state=0).fit(IRIS), csr_array(IRIS)
    with pytest.raises(InputError, match=r"call memberships\(X\)"):
        model.predict_proba(rows)
    assert_allclose(model.memberships(rows), model.predict_proba(IRIS), atol=1e-9)


@both
def test_float32_stays_float32(Estimator):
    X = IRIS.astype(np.float32)
    model = Estimator(3, random_state=0).fit(X)
    assert model.cluster_centers_.dtype == model.predict_proba(X).dtype == np.float32
    assert model.objective_ == pytest.approx(60.50571, rel=1e-5)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names(library):
    frame = library.DataFrame(dict(zip("abcd", IRIS.T, strict=True)))
    model = PSOFuzzyCMeans(3, random_state=0).fit(frame)
    assert model.objective_ == pytest.approx(60.50571, abs=1e-5)
    if not hasattr(StandardScaler().fit(frame), "feature_names_in_"):
        pytest.skip("this scikit-learn cannot see the names in this library's frames")
    assert model.feature_names_in_.tolist() == list("abcd")


def test_pipelines_searches_and_pickles():
    pipeline = make_pipeline(StandardScaler(), PSOFuzzyCMeans(random_state=0))
    grid = {"psofuzzycmeans__n_clusters": [2, 3, 6]}
    folds = [(np.arange(0, 150, 2), np.arange(1, 150, 2))]
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=folds)
    restored = pickle.loads(pickle.dumps(search.fit(IRIS, load_iris().target)))
    assert search.best_params_ == {"psofuzzycmeans__n_clusters": 3}
    assert adjusted_rand_score(restored.predict(IRIS), search.predict(IRIS)) == 1


def test_no_matrix_of_rows_by_clusters_is_held():
    X = oracle.blobs(200_000, 2, 40, spread=50)
    FuzzyCMeans(2).fit(X[:9000])  # loading the kernels allocates too
    tracemalloc.start()
    FuzzyCMeans(40, m=2, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes  # the matrix would take 20 times


def test_the_estimators_import_no_table_library():
    program = "from loadflock import PSOFuzzyCMeans; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"polars", "dask", "plotly", "pydantic"} & set(loaded)
