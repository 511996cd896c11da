import numpy as np
import pytest

import loadflock
from loadflock.segments.choose_k import separation
from loadflock.segments.fitting import fit_centres
from loadflock.segments.settings import ClusterSettings
from tests.segments.building import day_table, feature_table, homes_kwh


def scan_of(values, **settings):
    return fit_centres(feature_table(values), ClusterSettings(**settings)).fit.scan


def blobs(centres, sizes):
    return np.random.default_rng(0).normal(np.repeat(centres, sizes, axis=0))


@pytest.mark.parametrize("k", [2, 3, 5, 7])
def test_the_planted_k_is_found(k):
    angles = 2 * np.pi * np.arange(k) / k
    centres = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert scan_of(blobs(centres, 30 + 15 * np.arange(k))).chosen == k


def test_two_close_groups_are_not_merged_as_the_silhouette_would_have_it():
    scan = scan_of(blobs([[0, 0], [5.5, 0], [30, 0], [15, 30]], 100), weighting=False)
    assert scan.table["k"][scan.table["silhouette"].arg_max()] == 3
    assert scan.chosen == 4 and scan.reason == "gaps"


@pytest.mark.parametrize("seed", range(3))
def test_flat_groups_are_not_cut_up(seed):
    centres = np.repeat([[0, 0, 0], [9, 0, 0], [0, 12, 5], [14, 14, 0], [0, 0, 15]], 200, axis=0)
    assert scan_of(centres + np.random.default_rng(seed).uniform(-2, 2, centres.shape)).chosen == 5


def test_a_continuum_is_divided_usefully_and_called_so():
    scan = scan_of(np.random.default_rng(0).normal(size=(600, 3)) * [3, 1, 1] @ np.tri(3))
    assert 3 <= scan.chosen <= 6 and scan.reason == "continuum"


def test_a_few_strays_get_no_segment_of_their_own():
    values = blobs([[0, 0], [12, 0], [0, 12], [70, 70]], [150, 150, 150, 3])
    fitted = fit_centres(feature_table(values), ClusterSettings())
    assert fitted.fit.scan.chosen == 3 and fitted.fit.kept_out == 3
    assert fitted.scores.far[-3:].all() and fitted.scores.far.sum() <= 5


def test_a_segment_too_small_to_act_on_is_rejected():
    values = blobs([[0, 0], [12, 0], [0, 12], [12, 12]], [150, 150, 150, 25])
    assert scan_of(values).chosen == 4
    assert scan_of(values, min_share=0.1).chosen == 3


def test_the_range_is_obeyed_and_a_large_table_is_sampled():
    scan = scan_of(blobs([[0, 0], [12, 0]], 5000), k_min=3, k_max=4)
    assert scan.table["k"].to_list() == [3, 4] and scan.sample_size < 10_000


@pytest.mark.parametrize(("draw", "expected"), [("normal", 1.32), ("uniform", 1.73)])
def test_separation_of_one_group_cut_in_two(draw, expected):
    values = getattr(np.random.default_rng(0), draw)(size=(40_000, 1))
    halves = (values[:, 0] > np.median(values)).astype(np.intp)
    assert separation(values, halves, 2) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "counts",
    [
        {"day": 3, "night": 3},
        {"low": 30, "evening": 25, "large": 12},
        {"low": 30, "day": 40, "evening": 40, "night": 15, "large": 15},
    ],
)
def test_the_planted_kinds_of_home_are_found(counts):
    assert len(loadflock.segment(day_table(homes_kwh(counts, 28)[0])).segments) == len(counts)
