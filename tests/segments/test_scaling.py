import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from loadflock.segments.scaling import fit_scales, scale_rows
from loadflock.segments.settings import ClusterSettings
from tests.segments.building import feature_table


@pytest.fixture
def values():
    return np.random.default_rng(0).normal([0, 50, -3], [1, 10, 0.1], (400, 3))


def scaled(values, kinds=None, **settings):
    scales = fit_scales(feature_table(values, kinds), ClusterSettings(**settings))
    return scale_rows(scales, values)


@pytest.mark.parametrize(
    ("scaling", "peer"),
    [("z-score", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
def test_scalings_agree_with_scikit_learn(values, scaling, peer):
    np.testing.assert_allclose(
        scaled(values, scaling=scaling), peer().fit_transform(values), atol=1e-9
    )


def test_a_feature_said_twice_counts_once(values):
    with_twin = np.column_stack([values, 1 - 3 * values[:, 1]])
    np.testing.assert_allclose(pdist(scaled(with_twin)), pdist(scaled(values)))


def test_a_feature_that_is_all_chance_counts_for_little(values):
    rng = np.random.default_rng(1)
    repeats = values[:, None, :] + rng.normal(0, [0.01, 300, 0.001], (400, 2, 3))
    table = feature_table(repeats.mean(axis=1), repeats=repeats)
    first, noisy, third = (scale.weight for scale in fit_scales(table, ClusterSettings()))
    assert noisy < 0.05 and min(first, third) > 0.99


def test_only_skewed_features_are_logged_and_any_later_value_is_finite(values):
    values[:, 0] = np.exp(1.5 * values[:, 0])
    scales = fit_scales(feature_table(values), ClusterSettings())
    assert [scale.asinh_scale is not None for scale in scales] == [True, False, False]
    assert np.isfinite(scale_rows(scales, np.array([[0.0, 0, 0], [-5, 0, 0]]))).all()


def test_midnight_lies_between_late_and_early():
    late, early, noon = scaled(np.array([[23.5], [0.5], [12.0]]), ["clock"])
    assert np.linalg.norm(late - early) < np.linalg.norm(late - noon) / 5


def test_a_curve_keeps_its_proportions(values):
    ratios = pdist(scaled(values, ["curve"] * 3)) / pdist(values)
    assert np.ptp(ratios) < 1e-9


@pytest.mark.parametrize("scaling", ["zscore", "minmax", "robust"])
def test_constant_and_mostly_equal_features_stay_finite(values, scaling):
    values[:, 0], values[10:, 1] = 0.1, 0
    rows = scaled(values, scaling=scaling)
    assert np.isfinite(rows).all() and not rows[:, 0].any() and rows[:, 1].std() > 0
