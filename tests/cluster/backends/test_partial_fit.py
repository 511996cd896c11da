import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.reservoir import Reservoir
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from tests.cluster import oracle

pytestmark = pytest.mark.filterwarnings("ignore:Centres merged")

SETS = {
    "apart": oracle.blobs(60_000, 6, 6),
    "overlapping": oracle.blobs(60_000, 6, 6, spread=1.2),
    "skewed": np.random.default_rng(0).lognormal(0, 1.2, (60_000, 4)),
    "small": oracle.blobs(1500, 2, 6),
}


def streamed(estimator, X, size, weights=None):
    for first in range(0, len(X), size):
        batch = slice(first, first + size)
        estimator.partial_fit(X[batch], sample_weight=None if weights is None else weights[batch])
    return estimator


def excess(estimator, X, weights=None):
    """How far J lies above the full fit's, as a share of it."""
    full = PSOFuzzyCMeans(estimator.n_clusters, estimator.m_, random_state=0)
    found = oracle.objective(X, estimator.cluster_centers_, estimator.m_, weights)
    return found / full.fit(X, sample_weight=weights).objective_ - 1


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize(("kind", "m"), [(FuzzyCMeans, 2), (PSOFuzzyCMeans, "auto")])
def test_one_pass_ends_within_half_a_percent(name, kind, m):
    X = SETS[name]
    assert excess(streamed(kind(6, m, random_state=0), X, len(X) // 60), X) < 0.005


def test_weights_count():
    X = SETS["apart"]
    weights = np.where(X[:, 0] > 0, 50.0, np.arange(len(X)) % 2)
    assert (
        excess(streamed(PSOFuzzyCMeans(4, 2, random_state=0), X, 2000, weights), X, weights) < 5e-3
    )


def test_clusters_that_come_late_are_found():
    X = SETS["apart"][SETS["apart"][:, 0].argsort()]
    assert excess(streamed(PSOFuzzyCMeans(6, 2, random_state=0), X, 2000), X) < 0.02


def test_single_rows_after_a_first_batch_of_k():
    X = oracle.blobs(200, 2, 3)
    estimator = FuzzyCMeans(3, 2, random_state=0).partial_fit(X[:3])
    assert excess(streamed(estimator, X[3:], 1), X) < 0.005


def test_clusters_keep_their_numbers_and_labels_describe_the_batch():
    X, estimator = SETS["apart"], PSOFuzzyCMeans(6, random_state=0)
    first = estimator.partial_fit(X[:1000]).labels_
    streamed(estimator, X[1000:], 1000)
    assert (estimator.predict(X[:1000]) == first).mean() > 0.99
    assert np.array_equal(estimator.labels_, estimator.predict(X[-1000:]))
    assert estimator.objective_ == pytest.approx(-estimator.score(X[-1000:]))


def test_memory_is_bounded_and_a_pickle_carries_on():
    X, estimator = SETS["apart"], FuzzyCMeans(6, random_state=0)
    stored = pickle.dumps(streamed(estimator, X, 5000))
    for each in estimator, (restored := pickle.loads(stored)):
        streamed(each, np.tile(X, (3, 1)), 5000)
    assert np.array_equal(restored.cluster_centers_, estimator.cluster_centers_)
    assert len(pickle.dumps(estimator)) < 1.3 * len(stored)


def test_a_batch_after_fit_only_nudges_the_centres():
    X = SETS["apart"]
    estimator = PSOFuzzyCMeans(6, random_state=0).fit(X)
    before = estimator.cluster_centers_
    assert 0 < abs(estimator.partial_fit(X[:100] + 1).cluster_centers_ - before).max() < 0.01


def test_batches_that_do_not_fit_the_first_are_refused():
    X = SETS["small"]
    with pytest.raises(InputError, match="n_samples=2"):
        FuzzyCMeans(3).partial_fit(X[:2])
    estimator = FuzzyCMeans(3, random_state=0).partial_fit(X)
    with pytest.raises(ValueError, match="expecting 2 features"):
        estimator.partial_fit(X[:, :1])
    with pytest.raises(InputError, match="changed from 3 to 4"):
        estimator.set_params(n_clusters=4).partial_fit(X)


@pytest.mark.parametrize("size", [500, 60_000])
def test_the_kept_rows_stand_for_all_and_include_the_far_ones(size):
    X, reservoir = SETS["skewed"], Reservoir(4000, np.random.default_rng(0))
    for first in range(0, len(X), size):
        reservoir.add(ArraySweep(X[first : first + size], None, Threads()), X[:3])
    kept = reservoir.sweep(Threads())
    (objective,), (weight_sum,), _ = kept.totals(X[None, 10:13], MembershipParams())
    assert kept.n_rows == 4000 and np.array_equal(kept.box.high, X.max(axis=0))
    assert_allclose(objective, oracle.objective(X, X[10:13], 2), rtol=0.05)
    assert_allclose(weight_sum, oracle.totals(X, None, X[10:13], 2)[1], rtol=0.1)
