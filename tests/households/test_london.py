from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import loadflock
from loadflock.meters.calendar import month_of_year
from loadflock.meters.days import Days
from tests.segments.building import same


@pytest.fixture(scope="module")
def files(public_data):
    return sorted((public_data / "london").glob("lcl_2013_*.parquet"))


@pytest.fixture(scope="module")
def london(files):
    return loadflock.read_meters(files, unit="kWh")


@pytest.fixture(scope="module")
def year(london):
    return loadflock.segment(london)


def only(table, keep):
    def cut(days):
        rows = keep(days.date)
        meters, meter = np.unique(days.meter[rows], return_inverse=True)
        return Days(
            days.ids[meters], meter, days.date[rows], days.import_kwh[rows], None, days.flags[rows]
        )

    return replace(table, buckets=[partial(same, cut(load())) for load in table.buckets])


def staying(first, second):
    return (first.assignments["segment"] == second.assignments["segment"]).mean()


def test_a_continuum_gets_more_than_two_segments_and_a_word_of_caution(year):
    assert len(year.assignments) == sum(year.status_counts.values()) == 1014
    assert 3 <= len(year.segments) <= 6
    assert any("Separation is weak" in str(finding) for finding in year.findings)


def test_months_in_or_out_of_a_tier_do_not_make_two_segments(london):
    assert (
        len(loadflock.segment(london, features="mean_daily_kwh,tier2_share,tier3_share").segments)
        > 2
    )


def test_the_order_of_the_files_does_not_matter(files, year):
    again = loadflock.segment(loadflock.read_meters(files[::-1], unit="kWh"))
    assert again.assignments.equals(year.assignments)


def test_eight_shapes_are_distinct(london):
    result = loadflock.segment(london, features="shape", k=8)
    gaps = pdist(result.model.centres)
    assert gaps.min() > gaps.max() / 10 and min(segment.size for segment in result.segments) > 20


def test_a_refit_on_the_other_weeks_keeps_homes_in_place(london):
    odd, even = (only(london, lambda d, p=p: (d.astype(int) + 3) // 7 % 2 == p) for p in (0, 1))
    first = loadflock.segment(odd, k=4)
    refit = loadflock.segment(even, previous=first.model)
    assert refit.model.numbers == [1, 2, 3, 4] and staying(first, refit) >= 0.88


@pytest.mark.parametrize("month", [1, 7])
def test_the_season_alone_is_not_drift(london, year, month):
    result = loadflock.assign(only(london, lambda d: month_of_year(d) == month), year.model)
    assert not result.drift.refit
    for now, before in zip(result.segments, year.segments, strict=True):
        assert now.share == pytest.approx(before.share, abs=0.05)


def test_the_system_peak_is_one_figure_in_segments_and_tariffs(london, year):
    """Homes that get no segment are part of the system too."""
    tariffs = loadflock.compare_tariffs(london, {"price": 1}, {"price": 2}, k=1)
    assert round(year.load.peak.kw) == round(tariffs.peak.kw) == 917
    assert year.load.peak.date == tariffs.peak.start.date()
