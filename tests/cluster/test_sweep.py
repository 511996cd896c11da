"""The fused pass against the naive oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from loadflock.cluster.descent import descend
from loadflock.cluster.kernels.scoring import Lottery
from loadflock.cluster.memberships import distances, memberships, nearest_centres
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import uniform_draws
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from tests.cluster import oracle

FUZZIFIERS = st.sampled_from([2.0, 1.5, 4 / 3, 1.25, 1.2, 1.1, 1.05]) | st.floats(1.02, 5)


@st.composite
def problems(draw):
    """Rows, weights and centres. Some centres lie on rows, as starts do."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_features, k = (draw(st.integers(1, most)) for most in (700, 20, 15))
    X = rng.normal(size=(n_rows, n_features)) * rng.lognormal(size=n_features)
    centres = rng.normal(size=(k, n_features))
    on_rows = draw(st.integers(0, min(k, n_rows)))
    centres[:on_rows] = X[:on_rows]
    return X, rng.random(n_rows) if draw(st.booleans()) else None, centres


def swept(X, weights, centres, m, n_jobs=1):
    threads = Threads(n_jobs)
    return [
        part[0]
        for part in ArraySweep(X, weights, threads).totals(centres[None], MembershipParams(m))
    ]


@given(problems(), FUZZIFIERS)
def test_totals_match_the_oracle(problem, m):
    for found, expected in zip(swept(*problem, m), oracle.totals(*problem, m), strict=True):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    "m", [1.0001, 1.01, 1.101, 1.105, 1.37, 1.999, 2.001, 2.5, 3.0, 3.01, 12.0]
)
@pytest.mark.parametrize("k", [4, 5])
def test_every_way_of_raising_powers_with_rows_on_the_centres(m, k):
    X = oracle.blobs(1001, 3, k)
    expected = oracle.totals(X, None, X[:k], m)
    for found, wanted in zip(swept(X, None, X[:k], m), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


@given(problems(), FUZZIFIERS)
def test_float32_totals_match_to_its_precision(problem, m):
    X, weights, centres = problem
    X, centres = X.astype(np.float32), centres.astype(np.float32).astype(float)
    objective, weight_sum, _ = swept(X, weights, centres, m)
    expected = oracle.totals(X, weights, centres, m)
    assert_allclose(objective, expected[0], rtol=1e-4, atol=1e-4)
    assert_allclose(weight_sum, expected[1], rtol=5e-3, atol=5e-3 if m < 3 else 0.05)


@given(problems(), FUZZIFIERS, st.sampled_from("CF"))
def test_scores_of_rows_match_the_oracle(problem, m, order):
    X, _, centres = problem
    X, squared = np.asarray(X, order=order), oracle.squared_distances(X, centres)
    assert_allclose(memberships(X, centres, m), oracle.memberships(X, centres, m), atol=1e-11)
    assert_allclose(distances(X, centres), np.sqrt(squared), atol=1e-12)
    assert_array_equal(nearest_centres(X, centres), squared.argmin(axis=1))


@pytest.mark.parametrize(("m", "expected"), [(2, [0.8, 0.2]), (3, [2 / 3, 1 / 3])])
def test_memberships_of_a_row_between_two_centres(m, expected):
    assert_allclose(memberships([[0.0]], np.array([[1.0], [2.0]]), m), [expected])


def test_a_batch_of_sets_equals_each_set_alone():
    X = oracle.blobs(900, 4, 3)
    sweep, sets = ArraySweep(X, None, Threads()), X[:15].reshape(5, 3, 4)
    together = sweep.totals(sets, MembershipParams(1.5))
    for index, centres in enumerate(sets):
        assert_array_equal(
            together.weighted_residual[index],
            sweep.totals(centres[None], MembershipParams(1.5)).weighted_residual[0],
        )


@pytest.mark.parametrize("m", [2, 1.37])
@pytest.mark.parametrize("n_sets", [1, 2, 5])
def test_threads_that_share_a_descent_take_the_textbook_steps(m, n_sets):
    X = oracle.blobs(20_011, 5, 4)
    starts, found = X[: 4 * n_sets].reshape(n_sets, 4, 5), []
    for n_jobs in (1, 2, 7):
        threads = Threads(n_jobs)
        found.append(
            descend(ArraySweep(X, None, threads), starts, MembershipParams(m * 1.0), 6, 0, False)
        )
    assert_allclose(found[0].stepped[-1], oracle.iterate(X, starts[-1], m, 6), atol=1e-10)
    for other in found[1:]:
        assert_array_equal(other.stepped, found[0].stepped)


@given(
    problems(), st.sampled_from(["f4", "f8"]), st.sampled_from("CF"), st.sampled_from([1, -1, 2])
)
def test_rows_are_swept_where_they_lie_with_the_bits_of_stored_tiles(problem, dtype, order, step):
    X, _, centres = problem
    X, given = (
        np.asarray(X, dtype, order)[::step, ::step],
        (centres[None, :, ::step], MembershipParams()),
    )
    stored, in_place = (ArraySweep(X, None, Threads(), may_copy=may) for may in (True, False))
    assert all(map(np.array_equal, stored.totals(*given), in_place.totals(*given)))
    assert_array_equal(in_place.box[:2], [X.min(axis=0), X.max(axis=0)])
    tiles = stored.tiles
    by_row = tiles.stored.transpose(0, 2, 1).reshape(-1, X.shape[1])[: len(X)]
    assert_allclose(by_row / tiles.scale + tiles.origin, X, atol=1e-5)


def test_a_lottery_draws_each_row_with_its_chance():
    X, weights = oracle.blobs(200_001, 3, 2), np.arange(200_001) % 3.0
    centres = X[:2].copy()
    lottery = Lottery(centres, 1e-4, np.array([0.01, 0.2]), seed=2**61)
    drawn, squared = (
        ArraySweep(X, weights, Threads()).draw(lottery),
        oracle.squared_distances(X, centres),
    )
    least, labels = squared.min(axis=1), squared.argmin(axis=1)
    uniform = uniform_draws(np.arange(len(X)), lottery.seed)
    chance = weights * (1e-4 * least + lottery.by_cluster[labels])
    assert_array_equal(drawn.numbers, np.flatnonzero(uniform < chance))
    assert_allclose(
        [*drawn.cluster_weights, drawn.cost], [*np.bincount(labels, weights), weights @ least]
    )
    assert (
        kstest(uniform, "uniform").pvalue > 0.01
        and abs(np.corrcoef(uniform[1:], uniform[:-1])[0, 1]) < 0.01
    )
