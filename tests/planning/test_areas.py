"""Transformer areas, against sums worked out here."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import loadflock
from loadflock import InputError, assess_areas
from loadflock.planning import sums
from tests.planning.building import areas_of, day_table, town
from tests.segments.building import bump, weather_of

KWH, WEATHER = town(n_days=90, ahead=7)
CUSTOMERS = areas_of(45, 3)
AREA_KW = np.stack([KWH[area::3].sum(axis=0).ravel() for area in range(3)])
LOADINGS = np.array([1.2, 0.9, 0.5])
KVA = dict(zip(["A0", "A1", "A2"], AREA_KW.max(axis=1) / LOADINGS / 0.9, strict=True))


def assess(kwh, capacities=KVA, *, table=None, customers=CUSTOMERS, **options):
    days = day_table(kwh, customers=customers, **table or {})
    return assess_areas(days, capacities, **{"k": 1} | options)


@pytest.fixture(scope="module")
def result():
    return assess(KWH, table={"buckets": 2}, weather=WEATHER, k=3)


def longest(is_over):
    return max((len(list(run)) for over, run in groupby(is_over) if over), default=0)


def test_peaks_loadings_and_hours_are_those_of_the_summed_homes(result):
    areas, loading = result.areas, AREA_KW / AREA_KW.max(axis=1, keepdims=True) * LOADINGS[:, None]
    assert areas.columns[:7] == [
        "area",
        "homes",
        "capacity_kva",
        "peak_kw",
        "peak_time",
        "loading",
        "status",
    ]
    assert areas["peak_kw"].to_numpy() == pytest.approx(AREA_KW.max(axis=1))
    times = [datetime(2024, 1, 1) + timedelta(hours=int(at)) for at in AREA_KW.argmax(axis=1)]
    assert areas["peak_time"].to_list() == times
    assert areas["loading"].to_numpy() == pytest.approx(LOADINGS)
    assert areas["status"].to_list() == ["overloaded", "heavy", "normal"]
    assert areas["hours_above_80"].to_list() == list((loading > 0.8).sum(axis=1))
    assert areas["hours_above_100"].to_list() == list((loading > 1).sum(axis=1))
    assert areas["longest_heavy_hours"].to_list() == [longest(each > 0.8) for each in loading]
    assert (result.overloaded["area"].item(), result.heavy["area"].item()) == ("A0", "A1")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "overloaded"),
        ({"overload_hours": 2}, "overloaded"),
        ({"overload_hours": 2.5}, "heavy"),
        ({"overload_hours": 3, "heavy_hours": 4}, "normal"),
        ({"overload_above": 1.3}, "heavy"),
        ({"power_factor": 0.8, "overload_hours": 3}, "overloaded"),
    ],
)
def test_thresholds_and_durations_can_be_set_and_spells_run_past_midnight(options, status):
    kwh = np.ones((1, 3, 24))
    kwh[0, 0, 22:], kwh[0, 1, 0] = (9, 11), 11
    found = assess(kwh, {"A0": 10 / 0.9}, customers=areas_of(1, 1), **options)
    assert found.areas["status"].item() == status


def test_the_list_of_homes_carries_the_customer_table():
    homes = assess(KWH, customers=CUSTOMERS.with_columns(street=pl.col("id") + " Road")).homes
    assert (homes["street"] == homes["id"] + " Road").all()


def test_an_areas_detail_adds_up_to_its_peak(result):
    detail = result.area("A1")
    peak_kw, (day, hour) = detail.figures["peak_kw"], divmod(AREA_KW[1].argmax(), 24)
    assert detail.peak_day["load_kw"].to_numpy() == pytest.approx(KWH[1::3, day].sum(axis=0), 1e-4)
    own = KWH[1::3, day, hour]
    assert detail.homes["peak_kw"].to_numpy() == pytest.approx(np.sort(own)[::-1], abs=1e-4)
    assert detail.homes["id"][0] == f"H{1 + 3 * own.argmax():07}"
    assert detail.figures["top_five_share"] == pytest.approx(
        np.sort(own)[-5:].sum() / own.sum(), 1e-3
    )
    for whole in (detail.segments["peak_kw"].sum(), detail.months["peak_kw"].max()):
        assert whole == pytest.approx(peak_kw, abs=1e-3)
    with pytest.raises(InputError, match="no area"):
        result.area("A9")


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_meters_that_are_silent_on_the_day_of_the_peak_are_allowed_for(filler):
    kwh = KWH.copy()
    kwh[:, 20] *= 2
    true_kw = kwh[0::3, 20].sum(axis=0).max()
    kwh[0::6, 20] = filler
    area = assess(kwh).area("A0").figures
    assert area["peak_kw"] == pytest.approx(true_kw, rel=0.15)
    assert area["estimated_kw"] > 0.4 * area["peak_kw"] and area["peak_time"].day == 21


def test_a_silent_meter_is_given_its_own_hours_even_at_the_end_of_the_data():
    kwh = np.tile(1 + bump(19, 2), (10, 60, 1))
    kwh[:4] = 0.5 + 6 * bump(2.5, 2)
    kwh[:, 50:] *= 1.5
    true_kw = kwh.sum(axis=0).max()
    kwh[:4, 40:], kwh[4, 55, 3] = np.nan, np.nan
    area = assess(kwh, None, customers=areas_of(10, 1)).areas.row(0, named=True)
    assert (area["peak_kw"], area["peak_time"].hour) == (pytest.approx(true_kw, rel=0.1), 2)


def test_meters_that_are_new_closed_or_replaced_are_not_made_up():
    kwh = np.ones((8, 60, 24))
    kwh[0, :30], kwh[1, 30:], kwh[2, 3:], kwh[3, :3], kwh[4, :2] = [np.nan] * 5
    days = day_table(kwh, customers=areas_of(8, 1), status=["ok", "closed", *["ok"] * 6])
    days = replace(days, meters=days.meters.with_columns(handed_over=pl.row_index() == 2))
    found = assess_areas(days, k=1).areas
    assert (found["peak_kw"].item(), found["load_factor"].item()) == pytest.approx((6, 1), abs=0.01)


def test_meters_that_are_read_only_daily_take_their_neighbours_shape():
    kwh = np.tile(1 + 3 * bump(19, 2), (10, 5, 1))
    true_kw, kwh[:4] = kwh.sum(axis=0).max(), kwh.mean()
    table = {"interval_minutes": [1440] * 4 + [60] * 6}
    found = assess(kwh, None, customers=areas_of(10, 1), table=table).areas
    assert found["peak_kw"].item() == pytest.approx(true_kw, rel=1e-4)


def test_days_that_the_whole_data_lacks_get_no_load():
    kwh = np.ones((6, 60, 24))
    kwh[:, 10:50] = np.nan
    assert assess(kwh, {"A0": 5}, customers=areas_of(6, 1)).areas["hours_above_100"][0] == 20 * 24


def test_reverse_flow_is_measured_and_can_overload():
    export = np.zeros_like(KWH)
    export[2::3, 40, 11:14] = 8
    area = assess(KWH, table={"export": export}).area("A2").figures
    sent_kw = (export - KWH)[2::3].sum(axis=0).max()
    assert (area["reverse_kw"], area["reverse_hours"]) == (pytest.approx(sent_kw), 3)
    assert (area["status"], area["hours_above_100"]) == ("overloaded", 3)
    assert area["loading"] == pytest.approx(0.5)


def test_the_chance_in_the_coming_days_follows_the_capacity_and_the_weather(result):
    expected_kw = result.areas["coming_peak_kw"].to_numpy()
    kva = dict(zip(KVA, expected_kw * [0.7, 1.03, 1.6] / 0.9, strict=True))
    sure, open_, safe = assess(KWH, kva, weather=WEATHER).areas.sort("area")["coming_chance"]
    assert sure > 0.95 and 0.2 < open_ < 0.8 and safe < 0.02
    frost = WEATHER.with_columns(pl.col("temperature_c") - 20 * (pl.row_index() >= 90))
    assert assess(KWH, kva, weather=frost).area("A1").figures["coming_chance"] > 0.9


def test_an_extreme_day_carries_on_each_areas_own_response():
    degrees = np.random.default_rng(0).uniform(15, 30, 120)
    kwh = np.random.default_rng(1).lognormal(0, 0.02, (10, 120, 24))
    kwh[0::2] *= 1 + 0.2 * (degrees[:, None] - 22).clip(0)
    options = {"customers": areas_of(10, 2), "weather": weather_of(degrees)}
    found = assess(kwh, {"A0": 17, "A1": 17}, hot_c=35, **options)
    areas = found.areas.sort("area")
    assert areas["hot_peak_kw"].to_list() == pytest.approx([5 * 3.6, 5], rel=0.05)
    assert areas["hot_chance"].to_list() == [1, 0] and areas["hours_above_100"].sum() == 0
    assert found.scenarios.extreme_c == {"hot": 35, "cold": None}
    assert assess(kwh, None, hot_c=45, **options).scenarios.extreme_c["hot"] is None


def with_cars(kwh, homes, seed):
    """Give homes a 7 kW charger, used for three hours on about four evenings a week."""
    rng, kwh = np.random.default_rng(seed), kwh.copy()
    for home in homes:
        for day in np.flatnonzero(rng.random(kwh.shape[1]) < 0.55):
            start = rng.integers(17, 21)
            kwh[home, day, start : start + 3] += 7
    return kwh


def test_more_cars_raise_the_peak_as_real_ones_would():
    owners, kwh = range(2, 30, 3), 0.3 * KWH
    kwh = with_cars(kwh, owners, seed=0)
    real_kw = [with_cars(kwh, range(0, 27, 3), n)[::3].sum(axis=0).max() for n in range(1, 40)]
    kva = {"A0": np.median(real_kw) / 0.9}
    found = assess(kwh, kva, more_cars=0.6)
    area, owned = found.area("A0").figures, found.area("A2").traits.filter(trait="car")
    assert (area["more_cars"], area["without_cars"]) == (9, 15)
    assert area["more_cars_peak_kw"] == pytest.approx(np.median(real_kw), rel=0.12)
    assert 0.1 < area["more_cars_chance"] < 0.9 and 5 <= area["room_for_cars"] <= 8
    assert owned["homes"].item() == 10 and owned["share"].item() > 0.7


def test_more_cooling_falls_on_the_hot_days():
    degrees = 20 + 9 * np.sin(np.arange(90) / 5)
    cooling = 0.25 * (degrees[:, None] - 22).clip(0) * bump(19, 3)
    kwh = KWH / 3
    kwh[2::3] += cooling
    found = assess(kwh, None, weather=weather_of(degrees), more_cooling=1).area("A0").figures
    real_kw = (kwh[::3].sum(axis=0) + found["more_cooling"] * cooling).max()
    assert found["more_cooling"] > 10 and found["more_cooling_peak_kw"] == pytest.approx(
        real_kw, 0.2
    )


def test_without_homes_to_draw_from_or_capacities_there_are_still_peaks():
    found = assess(KWH[:, :10], None)
    assert found.areas["status"].to_list() == ["no_capacity"] * 3
    assert found.areas.select(pl.col("loading", "^.*chance$").count()).sum_horizontal().item() == 0
    assert found.scenarios.added_share == {"cars": None, "cooling": None}
    assert "Pass capacities" in found.findings[0]


def test_an_area_spelt_in_two_ways_is_warned_of():
    with pytest.warns(UserWarning, match='"A 2".*"A2"'):
        assert assess(KWH[:, :5], {"A0": 50, "A1": 50, "A 2": 50}).unmatched == ("A 2",)


def test_the_result_is_the_same_however_the_work_is_split(result, monkeypatch):
    monkeypatch.setattr(sums, "_MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(sums, "_BYTES_AT_ONCE", 1)
    again = assess(KWH, table={"buckets": 7}, weather=WEATHER, k=3)
    for name in ("areas", "peak_days", "months", "segments", "traits", "homes"):
        assert_frame_equal(getattr(again, name), getattr(result, name), abs_tol=1e-4)


def test_a_cluster_gives_what_threads_give(client):
    homes = loadflock.demo_homes(70, 40)
    found = []
    for scheduler in (None, client):
        days = loadflock.read_meters(homes.readings, customers=homes.customers, scheduler=scheduler)
        areas = assess_areas(days, {"T01": 80, "T02": 50}, weather=homes.weather, k=1).areas
        found.append((areas, loadflock.forecast(days, homes.weather, k=1).curve_by_area))
    for ours, expected in zip(*found, strict=True):
        assert_frame_equal(ours, expected, abs_tol=1e-4)


@pytest.mark.parametrize(
    ("kwh", "options", "message"),
    [
        (KWH.sum(axis=2, keepdims=True), {}, "from daily totals"),
        (KWH, {"customers": None}, "Pass customers"),
        (KWH, {"heavy_above": 80}, "heavy_above = 80"),
        (KWH, {"heavy_above": 1.1}, "must not exceed overload_above"),
    ],
)
def test_what_cannot_be_assessed_is_refused(kwh, options, message):
    with pytest.raises(InputError, match=message):
        assess(kwh, **options)
