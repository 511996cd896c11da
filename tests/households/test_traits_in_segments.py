"""Traits, advice and the customer table in the results of `segment` and `assign`."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.traits.api import TRAITS, measure_traits
from tests.segments.building import day_table, homes_kwh, weather_of


@pytest.fixture(scope="module")
def demo():
    return loadflock.demo_homes(150, 240)


@pytest.fixture(scope="module")
def result(demo):
    customers = demo.customers.with_columns(segment=pl.lit("theirs"), floor_m2=pl.int_range(150))
    days = loadflock.read_meters(demo.readings, customers=customers)
    return loadflock.segment(days, weather=demo.weather, k=4)


def test_every_list_carries_the_customer_table_and_keeps_our_columns(result):
    for homes in (result.assignments, result.trait_list, result.movers, result.history):
        assert {"area", "dwelling", "floor_m2"} <= set(homes.columns)
    assert set(result.assignments["segment (customer table)"]) == {"theirs"}
    assert result.assignments["segment"].max() == 4


def test_a_list_of_ours_can_be_the_customer_table():
    homes = pl.DataFrame({"id": ["a"], "status": ["ok"], "area": ["T1"]})
    theirs = pl.DataFrame({"id": "a", "status": "x", "status (customer table)": "y", "area": "T1"})
    assert with_customer_columns(homes, theirs).row(0) == ("a", "ok", "T1", "x", "y")


def test_traits_and_labels_are_not_taken_for_features_of_the_list(result):
    features = [each.name for each in result.features]
    assert loadflock.cluster_table(result, k=2).model.feature_names == features


def test_a_home_s_advice_starts_with_its_own_trait(result):
    cars = result.assignments.filter(pl.col("likely_car") >= 0.5)
    assert cars["segment"].n_unique() > 1
    assert cars["advice"].str.starts_with("Consistent with charging a car").all()
    scores = pl.col(f"likely_{trait}" for trait in TRAITS)
    plain = result.assignments.filter(pl.max_horizontal(scores) < 0.5, status="ok")
    advice = {each.number: each.advice for each in result.segments}
    assert len(plain) and all(
        advice[number] == text for number, text in plain["segment", "advice"].rows()
    )


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_each_trait_found_has_its_evidence_in_words(result, lang):
    listed = result.trait_list_in(lang)
    assert dict(listed["trait"].value_counts().rows()) == {
        each.trait: each.homes for each in result.trait_totals
    }
    assert listed["evidence"].str.contains(r"(^Consistent with|相符).*\d").fill_null(False).all()


def test_areas_and_segments_add_up_to_the_system(result):
    areas, peak_kw = result.areas, result.load.peak.kw
    assert areas["system_peak_kw"].sum() == pytest.approx(peak_kw, rel=1e-4)
    for each in result.trait_totals:
        assert areas[f"{each.trait}_homes"].sum() == each.homes
        assert areas[f"{each.trait}_peak_kw"].sum() == pytest.approx(each.peak_kw, abs=0.01)
    assert 0 < sum(max(each.peak_kw, 0) for each in result.trait_totals) < peak_kw
    assert {"by_segment", "at_peak", "area_segments", "area_traits"} < set(
        loadflock.figures(result)
    )


def test_the_default_features_are_compared_with_the_weather_s(result):
    compared = result.weather_comparison
    assert [each.name for each in compared.features[4:]] == ["cooling_slope", "heating_slope"]
    shown = {each.feature.name: each.explained for each in result.profiles}
    assert compared.without[0] == pytest.approx(shown["mean_daily_kwh"], abs=0.01)


def test_the_default_takes_the_weather_in_where_it_says_more():
    rng = np.random.default_rng(0)
    temperature_c, slope = rng.uniform(5, 32, 126), np.repeat([[0, 0], [1, 0], [0, 1]], 40, axis=0)
    degrees = np.array([temperature_c - 22, 15 - temperature_c]).clip(0)
    daily_kwh = 9 + 0.4 * slope @ (degrees - degrees.mean(axis=1, keepdims=True))
    daily_kwh *= rng.lognormal(0, rng.uniform(0.05, 0.25, (120, 1)), (120, 126))
    days = day_table(daily_kwh[..., None] * rng.dirichlet([30] * 24, (120, 1)))
    found = loadflock.segment(days, weather=weather_of(temperature_c), k=3)
    assert found.weather_comparison.is_used
    assert adjusted_rand_score(slope @ [1, 2], found.assignments["segment"]) > 0.7
    refit = loadflock.segment(days, weather=weather_of(temperature_c), previous=found, k=3)
    assert refit.model.feature_names == found.model.feature_names
    assert any("weather file" in str(each) for each in loadflock.assign(days, found).remarks)


def test_no_segment_of_car_owners_is_offered_an_energy_audit():
    kwh, _ = homes_kwh({"low": 20, "day": 20, "large": 20})
    kwh[40:] = 1.5
    kwh[40:] *= np.random.default_rng(0).lognormal(0, 0.02, (20, 56, 24))
    kwh[40:48, ::3, 15:17] += 7
    segment = max(
        loadflock.segment(day_table(kwh), k=3, features="mean_daily_kwh").segments,
        key=lambda each: "High" in each.name,
    )
    assert segment.name == "High use"
    assert "charging a car" in segment.advice and "audit" not in segment.advice


def test_a_tariff_that_daily_totals_cannot_bill_leaves_the_segments(planted):
    days = day_table(planted[0].sum(axis=2, keepdims=True))
    with pytest.warns(UserWarning, match="bills are not shown"):
        result = loadflock.segment(days, k=2, tariff="time-of-use")
    assert result.revenue is None and result.assignments["likely_car"].count() == 0


def test_the_days_are_loaded_twice_to_fit_and_twice_to_assign():
    days, loads = loadflock.read_meters(loadflock.demo_homes(40, 28, faults=False).readings), []
    (bucket,) = days.buckets
    counted = replace(days, buckets=(lambda: loads.append(1) or bucket(),))
    year = loadflock.segment(counted, k=3)
    assert len(loads) == 2
    month = loadflock.assign(counted, year, previous_assignments=year)
    assert len(loads) == 4
    assert month.traits.equals(measure_traits(days))
