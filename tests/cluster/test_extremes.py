"""Values, settings and interruptions at the edge of what a fit can take."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from loadflock import (
    EntropyFuzzyCMeans,
    FuzzyCMeans,
    GraphFuzzyCMeans,
    InputError,
    NoiseFuzzyCMeans,
    PSOFuzzyCMeans,
    Swarm,
    measure,
)
from loadflock.cluster.backends.partitioned import ConvertedSweep
from loadflock.cluster.kernels.work_queue import WorkQueue
from loadflock.cluster.memberships import memberships
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.threads import Threads
from tests.cluster import oracle

X = oracle.blobs(300, 3, 3)
either_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@either_precision
@pytest.mark.parametrize("far", [1e9, 1e20, 9.96921e36])
@pytest.mark.filterwarnings("ignore:A centre lies at")
def test_a_far_row_leaves_the_other_clusters_alone(far, dtype):
    clean = PSOFuzzyCMeans(3, random_state=0).fit(X)
    rows = np.r_[X, [[far, 0, 0]]].astype(dtype)
    apart = PSOFuzzyCMeans(4, random_state=0).fit(rows)
    ignored = PSOFuzzyCMeans(3, random_state=0).fit(rows, sample_weight=np.arange(301) < 300)
    for model in (apart, ignored):
        assert model.cluster_centers_.dtype == dtype
        assert_allclose(model.cluster_centers_[:3], clean.cluster_centers_, atol=1e-4)
        assert model.objective_ == pytest.approx(clean.objective_, rel=1e-6)


@either_precision
def test_fill_values_in_whole_chunks_do_not_drag_the_origin(dtype):
    rows = oracle.blobs(60_000, 3, 3).astype(dtype)
    rows[:17_000] = 1e20
    weights = (rows[:, 0] < 1e20).astype(float)
    (found,) = (
        ConvertedSweep(rows, weights, Threads()).totals(X[None, :3], MembershipParams()).objective
    )
    assert found == pytest.approx(oracle.objective(rows[17_000:], X[:3], 2), rel=1e-9)


def test_fill_values_are_noise_or_else_named():
    rows = np.r_[X, np.full((4, 3), 1e20)]
    labels = NoiseFuzzyCMeans(3, random_state=0).fit_predict(rows)
    assert np.bincount(labels + 1).tolist() == [4, 92, 93, 115]
    with pytest.warns(ConvergenceWarning, match=r"A centre lies at 1e\+20"):
        PSOFuzzyCMeans(4, random_state=0).fit(rows)


def test_a_column_of_large_equal_values_hides_no_rows():
    plain, wider = (
        GraphFuzzyCMeans(3, random_state=0).fit_predict(rows)
        for rows in (X, np.c_[X, np.full(300, 1.7e18)])
    )
    assert_array_equal(wider, plain)


def test_a_new_row_too_far_to_measure_is_named():
    with pytest.raises(InputError, match="Row 300 of X is too far"):
        FuzzyCMeans(3, random_state=0).fit(X).predict_proba(np.r_[X, [[1e200, 0, 0]]])


def test_the_temperature_ignores_a_far_row():
    clean = EntropyFuzzyCMeans(3, random_state=0).fit(X)
    model = EntropyFuzzyCMeans(4, random_state=0).fit(np.r_[X, [[1e12, 0, 0]]])
    assert model.temperature_ == pytest.approx(clean.temperature_, rel=0.02)


@pytest.mark.parametrize(
    ("settings", "dtype", "weight", "message"),
    [
        ({"m": 100}, np.float32, None, "from 1.0000001 to 50; got m=100"),
        ({"m": 1 + 1e-12}, np.float32, None, "from 1.0000001 to 50"),
        ({"m": 1000}, np.float64, None, "to 567; got m=1000"),
        ({"m": 2, "init": X[:3] * 1e200}, np.float64, None, "Bring init nearer"),
        ({"random_state": -1}, np.float64, None, "random_state=-1"),
        ({}, np.float64, 1e305, "largest sample_weight"),
        ({}, np.float64, 1e-310, "largest sample_weight"),
    ],
)
def test_what_cannot_be_held_is_refused(settings, dtype, weight, message):
    with pytest.raises(InputError, match=message):
        FuzzyCMeans(3, **settings).fit(X.astype(dtype), sample_weight=weight)


@pytest.mark.parametrize(("dtype", "m"), [(np.float32, 50), (np.float64, 500)])
def test_the_largest_m_still_gives_the_true_objective(dtype, m):
    rows = X.astype(dtype)
    model = FuzzyCMeans(3, m, init=X[:3] + 0.5, max_iter=1, tol=0).fit(rows)
    expected = oracle.objective(rows, model.cluster_centers_, m)
    assert model.objective_ == pytest.approx(expected, rel=1e-3, abs=0)


def test_a_repeated_start_is_blamed_and_not_m():
    with pytest.warns(ConvergenceWarning, match="init repeats a centre"):
        assert FuzzyCMeans(3, init=X[[0, 0, 1]], random_state=0).fit(X).m_ == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("Estimator", [FuzzyCMeans, PSOFuzzyCMeans, GraphFuzzyCMeans])
def test_narrow_numpy_integers_act_like_python_s(Estimator):
    narrow = Estimator(np.int8(3), max_iter=np.uint8(200), n_jobs=np.int8(2), random_state=0)
    assert narrow.fit(X).objective_ == Estimator(3, random_state=0).fit(X).objective_


def test_the_sample_is_never_too_small_for_the_clusters():
    swarm = Swarm(sample_size=100, particles=1, max_rounds=0)
    model = PSOFuzzyCMeans(120, 1.1, swarm=swarm, tol=0.1, random_state=0)
    assert len(np.unique(model.fit_predict(oracle.blobs(2000, 3, 4)))) == 120


@pytest.mark.parametrize("Estimator", [PSOFuzzyCMeans, GraphFuzzyCMeans])
def test_a_failed_fit_leaves_no_centres_of_the_wrong_width(Estimator):
    for model in (Estimator(3), Estimator(3).fit(X)):
        with pytest.raises(InputError, match="n_samples=2"):
            model.fit(np.ones((2, 6)))
        with pytest.raises(NotFittedError):
            model.predict(np.ones((2, 6)))


def test_centres_and_m_from_elsewhere_are_checked():
    with pytest.raises(InputError, match="centres have 2 columns"):
        memberships(X, X[:3, :2], 2)
    with pytest.raises(InputError, match="m='auto'"):
        measure(X, X[:3], "auto")


def test_m_can_change_between_batches():
    model = FuzzyCMeans(3, 2, random_state=0).fit(X).set_params(m=1.3).partial_fit(X)
    assert model.m_ == 1.3
    assert model.objective_ == pytest.approx(oracle.objective(X, model.cluster_centers_, 1.3))


def test_an_interrupt_while_helpers_start_dismisses_them(monkeypatch):
    queue, threads = WorkQueue.for_leader(), Threads()
    threads.count = 2

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(WorkQueue, "for_leader", lambda: queue)
    monkeypatch.setattr(ThreadPoolExecutor, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        threads.share(print, n_pieces=2, work=1e9)
    assert queue.counters[-1] == 1
