import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import loadflock
from loadflock.cluster.variants.shapes import limit_spread
from tests.cluster.variants import naive
from tests.cluster.variants.building import groups

STEPS = 600


@pytest.fixture(params=[(203, 2, 3), (517, 7, 4)], ids=str)
def case(request):
    X, labels = groups(*request.param, gap=5)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(X))
    return X + 50, weights, naive.means(X + 50.3, np.eye(request.param[2])[labels])


def assert_agrees(fitted, X, weights, expected):
    centres, memberships, objective = expected
    assert_allclose(fitted.cluster_centers_, centres, atol=1e-4)
    assert_allclose(fitted.predict_proba(X), memberships, atol=1e-4)
    assert fitted.objective_ == pytest.approx(objective, rel=1e-8)
    assert fitted.score(X, sample_weight=weights) == pytest.approx(-objective, rel=1e-8)


@pytest.mark.parametrize("temperature", [0.5, 6.0])
def test_entropy(case, temperature):
    X, weights, start = case
    model = loadflock.EntropyFuzzyCMeans(len(start), temperature, init=start, tol=1e-9)
    expected = naive.entropy(X, weights, start, temperature, STEPS)
    assert_agrees(model.fit(X, sample_weight=weights), X, weights, expected)


@pytest.mark.parametrize("m", [2.0, 1.37])
def test_noise(case, m):
    X, weights, start = case
    model = loadflock.NoiseFuzzyCMeans(len(start), m, noise_distance=3, init=start, tol=1e-9)
    expected = naive.noise(X, weights, start, m, 3, STEPS)
    assert_agrees(model.fit(X, sample_weight=weights), X, weights, expected)
    mostly_noise = 1 - expected[1].sum(axis=1) > expected[1].max(axis=1)
    assert mostly_noise.any()
    assert np.array_equal(model.labels_ == -1, mostly_noise)


def test_noise_reference_memberships():
    model = loadflock.NoiseFuzzyCMeans(2, 2.0, noise_distance=2, random_state=0).fit([[1], [2]])
    assert_allclose(model.predict_proba([[0]]), [[2 / 3, 1 / 6]])


@pytest.mark.parametrize("m", [1.25, 1.37])
def test_gustafson_kessel(case, m):
    X, weights, start = case
    model = loadflock.GustafsonKessel(len(start), m, init=start, tol=1e-9, max_elongation=1e4)
    expected = naive.gustafson_kessel(X, weights, start, m, STEPS)
    assert_agrees(model.fit(X, sample_weight=weights), X, weights, expected)
    assert_allclose(np.linalg.det(model.norm_matrices_), 1)


def test_limit_on_elongation_is_the_best_clip():
    def cost(limited, variances):
        return (variances / limited).sum() * np.exp(np.log(limited).mean())

    for variances in np.random.default_rng(0).lognormal(0, 4, (20, 5)):
        limited = limit_spread(variances[None], 30.0)[0]
        best = minimize_scalar(
            lambda log, v=variances: cost(v.clip(np.exp(log), 30 * np.exp(log)), v),
            bounds=np.log([variances.min(), variances.max()]),
        )
        assert limited.max() <= 30.000001 * limited.min()
        assert cost(limited, variances) <= best.fun * (1 + 1e-9)


def test_kernel_with_every_row_as_a_landmark_is_exact():
    X, labels = groups(150, 3, 3, gap=5)
    exact = {"n_landmarks": 150, "n_components": 150, "tol": 1e-9, "random_state": 0}
    model = loadflock.KernelFuzzyCMeans(3, 1.5, gamma=0.08, **exact).fit(X)
    memberships, objective = naive.kernel(X, np.eye(3)[labels], 1.5, 0.08, STEPS)
    assert_allclose(model.predict_proba(X), memberships, atol=1e-5)
    assert model.objective_ == pytest.approx(objective, rel=1e-7)


def test_kernel_with_few_landmarks_is_close_to_exact():
    X, labels = groups(900, 3, 3, gap=5)
    model = loadflock.KernelFuzzyCMeans(3, 1.5, gamma=0.03, random_state=0).fit(X)
    memberships, _ = naive.kernel(X, np.eye(3)[labels], 1.5, 0.03, 60)
    assert np.abs(model.predict_proba(X) - memberships).mean() < 0.003


# These sizes reach the dense solver, the factorised one and the iterative one.
@pytest.mark.parametrize(("n_rows", "n_features", "gap"), [(90, 2, 4), (600, 2, 9), (900, 12, 3)])
def test_graph(n_rows, n_features, gap):
    X, _ = groups(n_rows, n_features, 2, gap=gap)
    model = loadflock.GraphFuzzyCMeans(3, 2.0, n_neighbors=9, random_state=0).fit(X)
    found, expected = model.map_(X), naive.graph_embedding(X, 9, 3)
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)  # any rotation will do
    settled = naive.means(expected, model.predict_proba(X) ** 2)
    assert_allclose(
        model.predict_proba(X), naive.fuzzy(naive.squares(expected, settled), 2), atol=1e-3
    )
