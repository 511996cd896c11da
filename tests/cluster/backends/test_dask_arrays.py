import os
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from loadflock.cluster.backends.rows import open_rows
from loadflock.cluster.threads import Threads
from tests.cluster import oracle
from tests.cluster.backends.checking import assert_matches_oracle, assert_same_fit, centre_sets

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
psutil = pytest.importorskip("psutil")

X = oracle.blobs(12_000, 4, 5, spread=2.5)
UNEVEN = ((5000, 0, 1, 6999), (3, 1))


@pytest.fixture(params=["threads", "workers"])
def scheduler(request):
    return request.getfixturevalue("client") if request.param == "workers" else None


def frame():
    return dd.from_pandas(pd.DataFrame(X, columns=list("abcd")), npartitions=3)


@pytest.mark.parametrize(("dtype", "m"), [("f8", 2), ("f4", 1.37), ("i4", 1.25)])
def test_a_pass_matches_the_oracle(scheduler, dtype, m):
    rows, weights = X.astype(dtype), np.arange(len(X)) % 3.0
    opened = open_rows(FuzzyCMeans(), da.from_array(rows, UNEVEN), reset=True)
    sweep = opened.sweep(da.from_array(weights, 2500), Threads())
    assert_matches_oracle(sweep, rows, weights, centre_sets(rows, 2, 3), m)


@pytest.mark.parametrize("kind", [FuzzyCMeans, PSOFuzzyCMeans])
def test_a_fit_equals_one_machines_and_stays_lazy(scheduler, kind):
    lazy, expected = da.from_array(X, UNEVEN), kind(5, random_state=0).fit(X)
    found = kind(5, random_state=0).fit(lazy)
    assert_same_fit(found, expected)
    assert isinstance(found.labels_, da.Array) and found.labels_.shape == (len(X),)
    for method in "predict", "predict_proba", "transform":
        result = getattr(found, method)(lazy)
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), getattr(expected, method)(X), atol=1e-5)
    assert found.score(lazy) == pytest.approx(expected.score(X))


def test_a_filtered_frame_with_weights_in_a_column(scheduler):
    kept, rows = (lazy := frame())[lazy["a"] > 0], X[X[:, 0] > 0]
    found = PSOFuzzyCMeans(3, random_state=0).fit(kept[["b", "c"]], sample_weight=kept["a"])
    expected = PSOFuzzyCMeans(3, random_state=0).fit(rows[:, 1:3], sample_weight=rows[:, 0])
    assert_same_fit(found, expected)
    assert list(found.feature_names_in_) == ["b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        found.predict(kept[["c", "b"]])


def test_fit_predict_and_fit_transform_stay_lazy():
    estimator = FuzzyCMeans(3, random_state=0)
    assert isinstance(estimator.fit_predict(frame()), da.Array)
    assert isinstance(estimator.fit_transform(frame()), da.Array)


def test_rows_never_come_back_and_a_pass_is_one_round(client, monkeypatch):
    lazy = da.random.default_rng(0).normal(size=(400_000, 10), chunks=(100_000, 10))
    rounds, gather = [], client.gather

    def watched(*arguments, **options):
        rounds.append(gather(*arguments, **options))
        return rounds[-1]

    monkeypatch.setattr(client, "gather", watched)
    counts = []
    for passes in 3, 7:
        rounds.clear()
        FuzzyCMeans(3, m=1.1, max_iter=passes, tol=0, random_state=0).fit(lazy)
        counts.append(len(rounds))
    assert counts[1] - counts[0] == 4
    assert len(pickle.dumps(rounds)) < lazy.nbytes / 30


def test_a_pickle_holds_no_rows(client):
    fitted = FuzzyCMeans(3, random_state=0).fit(da.from_array(X, 6000))
    stored = pickle.dumps(fitted)
    assert len(stored) < 10_000
    assert np.array_equal(pickle.loads(stored).predict(X), fitted.labels_.compute())


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda: da.from_array(X[:, 0]), {}, r"shape \(rows, features\)"),
        (lambda: da.from_array(X[:0]), {}, "no rows"),
        (lambda: da.from_array(X[:2]), {}, "n_samples=2"),
        (lambda: frame().assign(town="Leeds"), {}, 'Column "town"'),
        (lambda: frame(), {"device": "cuda"}, "workers' CPUs"),
        (lambda: da.from_array(np.insert(X, 7000, np.nan, 0), 3000), {}, "NaN at row 7000"),
    ],
)
def test_bad_input_is_named(scheduler, make, settings, message):
    with pytest.raises(InputError, match=message):
        FuzzyCMeans(3, **settings).fit(make())


def test_killing_a_worker_mid_fit_changes_no_bit(client, monkeypatch):
    from loadflock.cluster.backends.dask import DaskSweep

    lazy, fit = da.from_array(X, (2000, 4)), partial(PSOFuzzyCMeans, 5, random_state=0)
    expected = fit().fit(lazy)
    holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
    pid, passes, totals = client.run(os.getpid)[holder], [], DaskSweep.totals

    def deadly(*arguments):
        passes.append(1)
        if len(passes) == 3:
            psutil.Process(pid).kill()
        return totals(*arguments)

    monkeypatch.setattr(DaskSweep, "totals", deadly)
    found = fit().fit(lazy)
    assert holder not in client.nthreads()
    assert np.array_equal(found.cluster_centers_, expected.cluster_centers_)
    assert np.array_equal(found.objective_history_, expected.objective_history_)
    assert np.array_equal(found.labels_.compute(), expected.labels_.compute())


def test_weights_stay_with_their_rows_through_a_shuffle(scheduler):
    table = pd.DataFrame(X[:600], columns=list("abcd")).assign(w=lambda t: t.a**2).reset_index()
    other = dd.from_pandas(table[["index"]].assign(z=1), npartitions=3)
    merged = dd.from_pandas(table, npartitions=4).merge(other, on="index", broadcast=False)
    expected, found = (
        FuzzyCMeans(3, m=2, random_state=0).fit(each[list("bcd")], sample_weight=each.w).objective_
        for each in (table, merged)
    )
    assert found == pytest.approx(expected)
