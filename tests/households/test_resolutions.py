"""Segments and traits from rate registers, monthly bills, and files that mix them."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock import InputError

DEMO = loadflock.demo_homes(90, faults=False)
REGISTERS, BILLS = DEMO.rate_registers(), DEMO.monthly_bills()
KIND = pl.col("meter_id").cast(int) % 3


@pytest.fixture(scope="module")
def by_registers():
    return loadflock.segment(loadflock.read_meters(REGISTERS), weather=DEMO.weather, k=4)


@pytest.fixture(scope="module")
def bills():
    return loadflock.read_meters(BILLS)


@pytest.fixture(scope="module")
def by_bills(bills):
    return loadflock.segment(bills, weather=DEMO.weather, k=4)


@pytest.fixture(scope="module")
def mixed():
    parts = DEMO.readings, REGISTERS, BILLS
    return loadflock.read_meters([part.filter(KIND.eq(n)) for n, part in enumerate(parts)])


@pytest.fixture(scope="module")
def by_mixed(mixed):
    return loadflock.segment(mixed, k=4)


def agreement(result):
    return adjusted_rand_score(DEMO.truth["group"], result.assignments["segment"])


def night_homes(result):
    return result.assignments["segment_name"] == "Night heavy"


def test_registers_give_their_exact_shares_and_the_stories_of_intervals(by_registers):
    used = REGISTERS.group_by("meter_id", maintain_order=True).agg(
        pl.col("^.*kwh$").max() - pl.col("^.*kwh$").min()
    )
    for rate in ("peak", "valley"):
        expected = used[f"{rate}_register_kwh"] / used["total_register_kwh"]
        np.testing.assert_allclose(by_registers.assignments[f"{rate}_share"], expected, atol=2e-3)
    names = {str(each.name) for each in by_registers.segments}
    assert names >= {"Night heavy", "Low and regular", "Large and volatile"}
    assert agreement(by_registers) > 0.75


def test_a_valley_register_tells_cars_from_heaters_and_clears_no_home_of_a_car(by_registers):
    homes, truth = by_registers.assignments, DEMO.truth
    stored, car = (homes[f"likely_{trait}"] >= 0.5 for trait in ("night_storage", "car"))
    assert (stored.fill_null(False) != truth["night_storage"]).sum() <= 1
    assert car.drop_nulls().all() and car.sum() >= 0.6 * truth["car"].sum()
    assert truth["car"].filter(car).all() and homes["likely_solar"].count() == 0
    shares, sizes = (
        by_registers.trait_totals[0].segment_share,
        [s.size for s in by_registers.segments],
    )
    assert np.nansum(shares * sizes) == pytest.approx(car.sum())
    assert by_registers.trait_list.filter(trait="car")["evidence"].str.contains("valley").all()


def test_bills_give_tiers_and_seasons_but_nothing_of_single_days(by_bills):
    month, kwh = pl.col("month").str.slice(4).cast(int), pl.col("total_kwh")
    expected = BILLS.group_by("meter_id", maintain_order=True).agg(
        mean_daily_kwh=kwh.sum() / 365,
        tier2_share=(kwh > 200).mean(),
        summer_ratio=(kwh.filter(month.is_in([6, 7, 8])).sum() / 92)
        / (kwh.filter(month.is_in([3, 4, 5, 9, 10, 11])).sum() / 183),
        valley_share=pl.sum("night_kwh") / kwh.sum(),
    )
    for name in expected.columns[1:]:
        np.testing.assert_allclose(by_bills.assignments[name], expected[name], err_msg=name)
    assert "volatility" not in by_bills.assignments.columns
    assert night_homes(by_bills).sum() >= 0.8 * (DEMO.truth["group"] == "night charging").sum()
    assert by_bills.load.total_kwh == pytest.approx(BILLS["total_kwh"].sum())
    assert any("highest in 2025-0" in str(each) for each in by_bills.findings)


def test_a_slope_from_bills_is_not_flattened_by_the_days_within_them():
    cold = (15 - pl.col("mean_temp_c")).clip(0)
    days = DEMO.weather.join(pl.DataFrame({"id": [1, 2, 3]}), how="cross")
    months = days.group_by("id", month=pl.col("date").dt.strftime("%Y-%m"))
    table = loadflock.read_meters(months.agg(kWh=(5 + pl.col("id") * cold).sum()))
    homes = loadflock.segment(
        table, weather=DEMO.weather, features="heating_slope", k=2
    ).assignments
    np.testing.assert_allclose(homes["heating_slope"], [1, 2, 3], rtol=1e-3)
    truth = DEMO.weather.select(cold.sum()).item() * np.arange(1, 4)
    np.testing.assert_allclose(homes["heating_kwh"], truth, rtol=0.3)


def test_a_mix_places_every_home_by_its_habits_and_not_by_its_meter(mixed, by_mixed):
    homes = by_mixed.assignments
    assert (homes["status"] == "ok").all() and agreement(by_mixed) > 0.6
    assert abs(adjusted_rand_score(homes["resolution"], homes["segment"])) < 0.05
    assert by_mixed.load.total_kwh == pytest.approx(by_mixed.books.used_kwh, rel=1e-3)
    assert loadflock.assign(mixed, by_mixed).assignments.equals(homes)
    assert loadflock.assign(mixed.daily(), by_mixed).assignments["segment"].equals(homes["segment"])


def test_the_peak_of_a_mix_is_that_of_the_homes_with_intervals(by_mixed):
    kwh = (
        DEMO.readings.filter(KIND.eq(0)).group_by("date").agg(pl.col(r"^\d\d:\d\d$").clip(0).sum())
    )
    assert by_mixed.load.peak.kw == pytest.approx(2 * kwh[:, 1:].to_numpy().max(), rel=1e-4)
    assert by_mixed.traits["system_peak_kw"].count() == 30
    assert any("all homes but the 60" in str(each) for each in by_mixed.findings)


def test_a_few_homes_with_intervals_keep_their_traits_among_daily_ones():
    cars = pl.col("meter_id").is_in(DEMO.truth.filter("car")["id"].to_list())
    days = loadflock.read_meters([DEMO.readings.filter(cars), REGISTERS.filter(~cars)])
    result = loadflock.segment(days, k=3)
    assert days.slots_per_day == 1
    assert (result.traits.filter(DEMO.truth["car"])["car_kw"] > 1.5).all()
    assert result.traits["system_peak_kw"].sum() == pytest.approx(result.load.peak.kw)


def test_another_kind_of_meter_is_scored_on_the_models_footing(by_registers, by_bills, bills):
    assert night_homes(loadflock.assign(bills, by_registers)).equals(night_homes(by_registers))
    july = loadflock.assign(bills.select(first_date="2025-07", last_date="2025-07"), by_bills)
    assert not july.drift.refit and july.load.dates[0] == np.datetime64(date(2025, 7, 1))


def test_a_customer_on_one_price_has_no_shares(by_bills):
    single = pl.col("meter_id") == BILLS["meter_id"][0]
    zeroed = BILLS.with_columns(pl.when(~single).then(pl.col("day_kwh", "night_kwh")).otherwise(0))
    home = loadflock.assign(loadflock.read_meters(zeroed), by_bills).assignments.row(0, named=True)
    assert home["valley_share"] is None and home["peak_share"] is None and home["segment"]
    assert "do not show when it uses power" in home["advice"]


def test_what_the_data_cannot_give_is_refused_with_what_it_takes(bills, by_registers):
    totals = loadflock.read_meters(BILLS[:, :3])
    with pytest.raises(InputError, match="daily or finer readings, not monthly bills"):
        loadflock.segment(bills, features="volatility")
    with pytest.raises(InputError, match="readings within the day"):
        loadflock.segment(bills, features="shape")
    with pytest.raises(InputError, match="peak and valley registers"):
        loadflock.assign(totals, by_registers)


@pytest.mark.parametrize("name", ["by_bills", "by_mixed"])
def test_the_report_is_written_in_chinese(name, request, tmp_path):
    loadflock.save(request.getfixturevalue(name), tmp_path, "zh")
    assert "月度电量" in (tmp_path / "report.html").read_text("utf-8")
