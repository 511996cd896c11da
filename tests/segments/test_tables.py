"""The part that serves any feature table."""

from dataclasses import replace

import numpy as np
import pytest

from tests.segments.building import feature_table, segment_table


@pytest.fixture
def values():
    centres = np.repeat([[0, 0, 0], [12, 0, 0], [0, 12, 12]], [90, 60, 30], axis=0)
    return np.random.default_rng(0).normal(centres)


def test_segments_are_named_from_what_sets_them_apart(values):
    first, second, third = segment_table(feature_table(values), k=3).segments
    assert (str(first.name), str(second.name)) == ("Low x0", "High x0")
    assert str(third.name) in ("High x1, high x2", "High x2, high x1")


def test_a_row_with_a_gap_is_placed_by_its_other_features(values):
    values[-1, 1] = np.nan
    frame = segment_table(feature_table(values), k=3).assignments
    assert frame["segment"][-1] == 3 and frame["x1"][-1] is None and not frame["far"][-1]


def test_a_column_may_share_a_name_with_one_of_ours(values):
    table = feature_table(values)
    features = (replace(table.features[0], name="margin"), *table.features[1:])
    frame = segment_table(replace(table, features=features), k=3).assignments
    np.testing.assert_array_equal(frame["margin (feature)"], values[:, 0])


def test_times_of_day_are_averaged_round_the_clock():
    hours = np.random.default_rng(0).normal(np.repeat([24, 12], [60, 40]), 0.5) % 24
    [profile] = segment_table(feature_table(hours[:, None], ["clock"]), k=2).profiles
    assert (profile.centres + 1) % 24 == pytest.approx([1, 13], abs=0.2)
    assert np.ptp(profile.quantiles, axis=1).max() < 2


def test_views_are_bounded_and_still_show_a_small_segment():
    centres = np.repeat([[0, 0], [12, 0], [0, 12]], [30_000, 30_000, 200], axis=0)
    result = segment_table(
        feature_table(np.random.default_rng(0).normal(centres)), k=3, min_share=0
    )
    assert len(result.scatter.points) < 3000 and np.bincount(result.scatter.segment).min() >= 40
    assert result.mixing.counts.sum() == 60_200
