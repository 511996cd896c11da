"""What each variant is for, at its default settings."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock.segments import methods
from loadflock.segments.settings import ClusterSettings
from tests.cluster.variants.building import groups, public_set


@pytest.mark.parametrize("name", ["ring", "spiral", "jain"])
@pytest.mark.parametrize("seed", [0, 1])
def test_graph_follows_shapes(public_data, name, seed):
    X, labels = public_set(public_data, name)
    found = loadflock.GraphFuzzyCMeans(len(set(labels)), random_state=seed).fit_predict(X)
    assert adjusted_rand_score(labels, found) >= 0.95


def test_graph_places_rows_that_are_not_landmarks():
    X, labels = make_moons(20_000, noise=0.06, random_state=0)
    model = loadflock.GraphFuzzyCMeans(2, n_landmarks=1000, random_state=0).fit(X[:10_000])
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99


def test_graph_joins_the_closest_of_too_many_islands():
    X, island = groups(400, 2, 4, gap=30)
    X[island >= 2] += 200
    found = loadflock.GraphFuzzyCMeans(2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(island // 2, found) == 1


def test_graph_gives_no_cluster_to_a_pair_of_outliers():
    X, labels = groups(600, 2, 2, gap=5)
    found = loadflock.GraphFuzzyCMeans(2, random_state=0).fit_predict(np.r_[X, [[90, 0], [91, 0]]])
    assert adjusted_rand_score(labels, found[:600]) > 0.9


def test_kernel_splits_a_ring_from_its_core():
    X, labels = make_circles(3000, factor=0.3, noise=0.05, random_state=0)
    model = loadflock.KernelFuzzyCMeans(2, random_state=0).fit(X[:2000])
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99


def test_gustafson_kessel_parts_long_groups_that_lie_side_by_side():
    labels = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 3)) * [12, 0.4, 2] + np.outer(labels, [0, 4, 0])
    X = X @ np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    assert adjusted_rand_score(labels, loadflock.PSOFuzzyCMeans(3).fit_predict(X)) < 0.2
    assert (
        adjusted_rand_score(labels, loadflock.GustafsonKessel(3, random_state=0).fit_predict(X))
        > 0.98
    )


@pytest.mark.parametrize("reach", [1.5, 5, 1000])
def test_noise_finds_all_of_s1_among_gross_outliers(public_data, reach):
    X, labels = public_set(public_data, "s1")
    truth = np.array([X[labels == label].mean(axis=0) for label in set(labels)])
    scattered = np.random.default_rng(0).uniform(-reach, reach, (300, 2)) * np.ptp(X, axis=0)
    model = loadflock.NoiseFuzzyCMeans(15, random_state=0).fit(np.r_[X, X.mean(axis=0) + scattered])
    assert (
        cdist(truth, model.cluster_centers_).min(axis=1).max() < 10_000
    )  # groups are 170,000 apart
    assert (model.labels_[:5000] == -1).mean() < 0.005
    assert (model.labels_[5000:] == -1).mean() > 0.8


def test_noise_keeps_small_wide_groups_beside_big_tight_ones(public_data):
    X, labels = public_set(public_data, "unbalance")
    found = loadflock.NoiseFuzzyCMeans(8, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.99


def test_k_means_on_five_points():
    rows = np.array([[0, 2], [0, 0], [1.5, 0], [5, 0], [5, 2]])
    settings = ClusterSettings(method="kmeans")
    best = methods.fit(rows, 2, None, settings)
    assert best.objective == pytest.approx(6.1667, abs=1e-4)
    stuck = methods.carry_on(rows, best, settings, start=rows[:2])
    assert stuck.objective == pytest.approx(25.6667, abs=1e-4)
