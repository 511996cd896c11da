import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from loadflock import read_meters, segment
from loadflock.segments.scaling import weight_for_gaps


@pytest.mark.parametrize("size", [20, 60, 1000])
def test_a_continuum_two_bunches_or_counts_gain_no_weight(size):
    rng = np.random.default_rng(size)
    for _ in range(10):
        two = rng.normal(size=size) + 10 * rng.integers(2, size=size)
        counts = rng.integers(4, size=size) / 3
        for values in (rng.normal(size=size), rng.random(size), two, counts):
            assert weight_for_gaps(values) == 0


def test_the_narrowest_gap_becomes_three_standard_deviations():
    values = np.random.default_rng(0).normal(np.repeat([0, 4, 10], 300), 0.2)
    assert 4 / values.std() * weight_for_gaps(values) ** 0.5 == pytest.approx(3, rel=0.02)


def test_two_close_groups_are_found_among_homes_of_all_sizes():
    rng, hours, n_days = np.random.default_rng(0), np.arange(24), 7
    evening, midday, night = (np.exp(-((hours - peak) ** 2) / 8) for peak in (20, 13, 3))
    shapes = 0.2 + np.array([evening, evening + 0.6 * midday, 2 * night])
    planted = np.repeat(np.arange(3), 30)
    sizes = rng.lognormal(0, 0.4, (90, 1, 1))
    kwh = shapes[planted, None] * sizes * rng.lognormal(0, 0.2, (90, n_days, 24))
    times = np.datetime64("2024-07-01", "ms") + np.arange(n_days * 24) * 3_600_000
    ids = np.repeat(np.arange(100, 190), len(times))
    days = read_meters(pl.DataFrame({"id": ids, "time": np.tile(times, 90), "kWh": kwh.ravel()}))
    assert adjusted_rand_score(planted, segment(days).assignments["segment"]) == 1
