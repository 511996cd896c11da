import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from loadflock import assign_table, cluster_table
from loadflock.customers.segment.screening import critical_values, esd_statistics, generalised_esd
from tests.customers.building import three_groups

# Rosner (1983), Technometrics 25(2).
ROSNER = np.fromstring(
    """-0.25 0.68 0.94 1.15 1.20 1.26 1.26 1.34 1.38 1.43 1.49 1.49 1.55 1.56 1.58 1.65 1.69 1.70
    1.76 1.77 1.81 1.91 1.94 1.96 1.99 2.06 2.09 2.10 2.14 2.15 2.23 2.24 2.26 2.35 2.37 2.40 2.47
    2.54 2.62 2.64 2.90 2.92 2.92 2.93 3.21 3.26 3.30 3.59 3.68 4.30 4.64 5.34 5.42 6.01""",
    sep=" ",
)


def naive_esd(values, n_tests, alpha):
    left, removed, found = list(values), [], 0
    for test in range(1, n_tests + 1):
        n, deviations = len(left), np.abs(np.array(left) - np.mean(left))
        t = stats.t.ppf(1 - alpha / (2 * n), n - 2)
        if deviations.max() / np.std(left, ddof=1) > (n - 1) * t / np.sqrt((n - 2 + t**2) * n):
            found = test
        removed.append(left.pop(deviations.argmax()))
    return sorted(removed[:found])


def test_rosners_third_test_passes_though_the_first_two_fail():
    statistics, _ = esd_statistics(ROSNER, 5)
    critical = critical_values(54.0 - np.arange(5), 0.05)
    assert (statistics[2], critical[2]) == pytest.approx((3.1794, 3.1439), abs=1e-4)
    assert (statistics > critical).tolist() == [False, False, True, False, False]
    assert generalised_esd(ROSNER, 5, 0.05) == (0, 3)


def test_cluster_flags_rosners_three():
    flagged = cluster_table(pl.DataFrame({"x": ROSNER}), k=2).assignments.filter("outlier")
    assert flagged["x"].to_list() == [5.34, 5.42, 6.01]


@given(st.integers(0, 1000), st.integers(20, 200), st.floats(1, 6))
def test_the_test_agrees_with_a_naive_one(seed, n, freedom):
    values = np.sort(np.random.default_rng(seed).standard_t(freedom, n))
    low, high = generalised_esd(values, n // 10, 0.05)
    assert [*values[:low], *values[n - high :]] == naive_esd(values, n // 10, 0.05)


def test_outliers_are_scored_and_flagged_but_move_no_centre():
    clean, _ = three_groups()
    wild = pl.DataFrame({"id": ["a", "b"], "age": 28.0, "spend": [1e7, 3e9], "visits": 3.0})
    plain, result = cluster_table(clean, k=3), cluster_table(pl.concat([clean, wild]), k=3)
    flagged = result.assignments.filter("outlier")
    assert flagged["id"].to_list() == ["a", "b"] and not flagged["segment"].has_nulls()
    np.testing.assert_allclose(
        np.sort(result.model.centres, axis=0), np.sort(plain.model.centres, axis=0), atol=1e-3
    )
    assert assign_table(wild, result.model).assignments["outlier"].all()


def test_skew_and_a_common_zero_are_not_outliers():
    rng = np.random.default_rng(0)
    table = {
        "spend": rng.lognormal(5, 1, 2000),
        "refunds": rng.lognormal(3, 0.5, 2000) * (rng.random(2000) < 0.2),
        "rating": rng.choice([1, 2, 3, 4, 5], 2000, p=[0.01, 0.01, 0.03, 0.15, 0.8]),
    }
    assert cluster_table(pl.DataFrame(table), k=3).outliers.sum() <= 4


@pytest.mark.parametrize("k", [3, 5])
def test_small_distant_groups_get_segments_only_if_k_leaves_room(k):
    centres = [[0, 0], [10, 0], [5, 9], [70, 20], [70, -20]]
    rows, groups = make_blobs([500, 500, 500, 40, 40], centers=centres, random_state=0)
    result = cluster_table(pl.DataFrame(rows), k=k)
    found = result.assignments["segment"].to_numpy()
    assert adjusted_rand_score(groups[groups < k], found[groups < k]) > 0.99
    assert result.assignments["outlier"].to_numpy()[groups >= 3].all()
    assert bool(result.fit.kept_out) == (k == 3)


def test_small_distant_groups_get_segments_when_k_is_chosen():
    centres = [[0, 0], [10, 0], [5, 9], [70, 20], [70, -20]]
    rows, groups = make_blobs([500, 500, 500, 40, 40], centers=centres, random_state=0)
    table = pl.DataFrame(np.r_[rows, [[-900, 0]]])
    result = cluster_table(table)
    assert adjusted_rand_score(groups, result.assignments["segment"][:-1]) > 0.99
    assert (result.fit.kept_out, result.outliers.sum()) == (1, 81)
    assert len(cluster_table(table, k_max=3).segments) == 3


@pytest.mark.parametrize("wrong", [np.full(45, 999.0), np.linspace(100, 900, 45)])
def test_a_code_or_scattered_errors_make_no_group(wrong):
    table, groups = three_groups(900)
    result = cluster_table(table.with_columns(age=np.r_[wrong, table["age"][45:]]))
    assert result.assignments["outlier"][:45].all() and result.fit.kept_out >= 45
    assert adjusted_rand_score(groups[45:], result.assignments["segment"][45:]) == 1


def test_a_lopsided_column_does_not_hide_its_outliers_in_a_logarithm():
    rows, _ = make_blobs(4000, 3, centers=4, random_state=2)
    rng = np.random.default_rng(0)
    rows[np.arange(230), np.arange(230) % 3] += rng.uniform(50, 200, 230)
    flagged = cluster_table(pl.DataFrame(rows), k=4).assignments["outlier"]
    assert flagged.arg_true().to_list() == list(range(230))
