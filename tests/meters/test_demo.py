import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.meters.traits.api import measure_traits


@pytest.fixture(scope="module")
def clean():
    return loadflock.demo_homes(100, 365, faults=False)


@pytest.fixture(scope="module")
def by_day(clean):
    slots = clean.readings.columns[3:]
    days = clean.readings.select(
        "date",
        id="meter_id",
        kwh=pl.sum_horizontal(slots),
        daytime=pl.sum_horizontal(slots[20:34]),
        night=pl.sum_horizontal(*slots[:14], *slots[46:]),
    )
    return days.join(clean.truth, on="id").join(clean.weather, on="date")


def test_the_seed_decides_everything():
    first, again, other = (loadflock.demo_homes(8, 20, seed).readings for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_each_group_behaves_as_it_is_named(by_day):
    homes = by_day.group_by("group", "id").agg(
        pl.col("daytime", "night").sum() / pl.sum("kwh"),
        pl.mean("kwh"),
        volatility=pl.std("kwh") / pl.mean("kwh"),
    )
    groups = homes.drop("id").group_by("group").mean()
    assert groups.sort("daytime")["group"][-1] == "home all day"
    assert groups.sort("night")["group"][-1] == "night charging"
    assert groups.sort("volatility")["group"][-1] == "large and erratic"
    assert groups.sort("kwh")["group"].gather([0, -1]).to_list() == [
        "working family",
        "large and erratic",
    ]
    assert 5 < homes["kwh"].median() < 15


def test_heat_and_cold_both_raise_the_load(by_day):
    cold, mild, hot = (
        by_day.filter(pl.col("mean_temp_c").is_between(*span))["kwh"].mean()
        for span in [(-20, 6), (15, 22), (28, 50)]
    )
    assert min(cold, hot) > 1.2 * mild


def test_families_are_home_on_holidays_and_out_on_make_up_workdays(by_day):
    families = by_day.filter(group="working family").group_by("date").agg(pl.mean("daytime"))
    daytime = {str(day): kwh for day, kwh in families.rows()}
    holiday_wednesday, worked_sunday = daytime["2025-01-29"], daytime["2025-01-26"]
    assert holiday_wednesday > 1.5 * worked_sunday


def test_the_rare_homes_are_what_the_truth_says(clean):
    homes = measure_traits(loadflock.read_meters(clean.readings), clean.weather)
    homes = homes.join(clean.truth, on="id")
    for trait in ("car", "night_storage", "solar", "away"):
        assert homes[trait].any()
        assert ((homes[f"likely_{trait}"] >= 0.5) != homes[trait]).sum() <= 1, trait
    assert sorted(homes.filter("solar")["solar_export_kwh_per_day"] > 0) == [False, True]
    changed = homes.drop_nulls("changed_on")
    assert len(changed) == 2
    assert (changed["changed_to"] != changed["group"]).all()


def test_faults_come_only_when_asked(clean):
    spoilt = loadflock.demo_homes(100, 365)
    values = spoilt.readings[:, 3:].to_numpy()
    assert np.isnan(values).any()
    assert np.nanmax(values) > 900
    assert spoilt.readings.select("meter_id", "date").is_duplicated().any()
    assert sorted(spoilt.truth["fault"].drop_nulls()) == ["new", "vacant"]
    assert spoilt.truth["group"].equals(clean.truth["group"])
    assert clean.readings[:, 3:].to_numpy().shape == (36_500, 48)
    assert np.isfinite(clean.readings[:, 3:].to_numpy()).all()


@pytest.mark.parametrize("arguments", [(0, 10), (10, 0), (10, 10, -1), (10**6, 365)])
def test_impossible_sizes_are_refused(arguments):
    with pytest.raises(loadflock.InputError):
        loadflock.demo_homes(*arguments)


def test_demo_data_replaces_demo_data_but_nobody_else_s(tmp_path):
    loadflock.demo_homes(3, 3, lang="zh").write(tmp_path)
    readings, *_ = loadflock.demo_homes(2, 3).write(tmp_path)
    assert pl.read_csv(readings)["meter_id"].n_unique() == 2
    readings.write_text("meter,time,kWh\n", "utf-8")
    with pytest.raises(loadflock.InputError, match="has been changed"):
        loadflock.demo_homes(2, 3).write(tmp_path)
    assert readings.read_text("utf-8") == "meter,time,kWh\n"
