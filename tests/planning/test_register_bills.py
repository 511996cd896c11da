"""Bills from rate registers and monthly totals equal those from the curves that they sum up."""

import tomllib
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from loadflock import (
    InputError,
    assess_areas,
    compare_tariffs,
    design_tariff,
    load_tariff,
    rank_targets,
)
from loadflock import read_meters as read
from loadflock.planning.design.drafting import toml_text
from loadflock.planning.tariffs.tariff import example_files
from tests.planning.naive_biller import naive_bill
from tests.segments.building import homes_kwh

FIRST = date(2025, 6, 1)
DATES = pl.date_range(FIRST, date(2025, 7, 31), eager=True)
KWH, _ = homes_kwh({"evening": 2, "night": 2, "large": 2}, len(DATES))
HOURS = {"尖": [19, 20], "峰": [8, 9, 10, 17, 18, 21], "谷": [23, *range(7)]}
HOURS["平"] = [7, *range(11, 17), 22]
SPANS = {
    "尖": "19:00-21:00",
    "峰": "08:00-11:00, 17:00-19:00, 21:00-22:00",
    "平": "07:00-08:00, 11:00-17:00, 22:00-23:00",
    "谷": "23:00-07:00",
}
TIERS = tomllib.loads(example_files()["fujian-tiers"].read_text(encoding="utf-8"))


def plan(*prices, **more):
    pairs = zip(SPANS.items(), prices, strict=True)
    windows = [{"name": name, "hours": hours, "price": price} for (name, hours), price in pairs]
    return {"windows": windows} | more


def two_rates(peak, valley, **keys):
    prices = {"Peak": (peak, 0.6), "Off-peak": (valley, 0.3)}
    windows = [{"name": n, "hours": hours, "price": price} for n, (hours, price) in prices.items()]
    return {"name": "Two", "windows": [windows[0] | keys, windows[1]]}


NOW = plan(0.9, 0.7, 0.5, 0.3, name="Now")
NEW = plan(1.2, 0.8, 0.5, 0.2, tiers={"limits_kwh": [230], "surcharges": [0, 0.3]}, name="New")


def daily(homes, rates="尖峰平谷"):
    return pl.concat(
        pl.DataFrame({"户号": f"H{home}", "日期": DATES, "总电量": KWH[home].sum(axis=1)}).hstack(
            pl.DataFrame({f"{rate}电量": KWH[home][:, HOURS[rate]].sum(axis=1) for rate in rates})
            if rates
            else []
        )
        for home in homes
    )


def monthly(homes, rates="尖峰平谷"):
    month = pl.col("日期").dt.to_string("%Y-%m").alias("电费年月")
    by_month = daily(homes, rates).group_by("户号", month, maintain_order=True)
    return by_month.agg(pl.col(pl.Float64).sum())


def hourly(homes):
    times = DATES.to_numpy()[:, None].astype("M8[ms]") + np.arange(24).astype("m8[h]")
    return pl.concat(
        pl.DataFrame({"id": f"H{home}", "time": times.ravel(), "kWh": KWH[home].ravel()})
        for home in homes
    )


def from_curves(tariff, homes=range(6)):
    return pytest.approx([naive_bill(tariff, FIRST, KWH[home]) for home in homes], abs=1e-5)


def mixed(folder, with_curves, with_days, with_bills):
    frames = hourly(with_curves), daily(with_days), monthly(with_bills)
    for n, frame in enumerate(frames):
        frame.write_csv(folder / f"{n}.csv")
    return read(folder)


@pytest.fixture(scope="module")
def registers():
    return read(daily(range(6)))


@pytest.fixture(scope="module")
def mostly_daily(tmp_path_factory):
    return mixed(tmp_path_factory.mktemp("mixed"), [0], [1, 2, 3], [4, 5])


@pytest.fixture(scope="module")
def mostly_curves(tmp_path_factory):
    return mixed(tmp_path_factory.mktemp("mixed"), [0, 1, 2], [3], [4, 5])


@pytest.mark.parametrize("data", ["registers", "mostly_daily", "mostly_curves"])
def test_every_kind_of_home_pays_what_its_curve_would(data, request):
    result = compare_tariffs(request.getfixturevalue(data), NOW, [NEW, TIERS], k=1)
    for plan_, tariff in zip(result.plans, (NOW, NEW, TIERS), strict=True):
        assert result.bills[plan_.column].to_list() == from_curves(tariff)
    assert result.bills["kwh"].to_list() == pytest.approx(KWH.sum(axis=(1, 2)))
    assert (result.peak is None) == (data == "registers")
    assert not result.cautions


def test_monthly_bills_alone_give_tiers_and_rates():
    result = compare_tariffs(read(monthly(range(6))), TIERS, NEW)
    assert result.bills["bill_current"].to_list() == from_curves(TIERS)
    assert result.bills["bill_proposed"].to_list() == from_curves(NEW)
    assert any("taken to keep the hours of “New”" in each for each in result.findings)


def test_shifting_between_registers_equals_shifting_between_their_hours(registers):
    ours, exact = (
        compare_tariffs(days, NOW, NEW, elasticity=0.2, k=1).proposed.shifting
        for days in (registers, read(hourly(range(6))))
    )
    assert ours.revenue == pytest.approx(exact.revenue)
    assert ours.peak is None


def test_a_window_may_join_registers_whose_hours_are_known(registers):
    joined = two_rates("07:00-23:00", "23:00-07:00")
    result = compare_tariffs(registers, TIERS, joined, register_hours=NOW, k=1)
    assert result.bills["bill_proposed"].to_list() == from_curves(joined)
    with pytest.raises(InputError, match=r"no window .* is billed from critical peak, flat"):
        compare_tariffs(registers, TIERS, joined, k=1)
    listed = two_rates("07:00-23:00", "23:00-07:00", register=["尖", "peak", "平"])
    result = compare_tariffs(registers, TIERS, listed, k=1)
    assert result.bills["bill_proposed"].to_list() == from_curves(joined)


def test_what_the_registers_leave_of_the_total_is_billed_at_the_other_hours():
    result = compare_tariffs(read(daily(range(6), "尖峰谷")), NOW, NEW, k=1)
    assert result.bills["bill_proposed"].to_list() == from_curves(NEW)


def test_other_hours_are_refused_with_the_reason(registers):
    with pytest.raises(InputError, match='"Now" gives one as peak 08:00-11:00') as refusal:
        compare_tariffs(registers, NOW, two_rates("10:00-23:00", "23:00-10:00"), k=1)
    assert "时段不同" in refusal.value.render("zh")


def test_proposals_cannot_both_have_the_registers_hours(registers):
    other = plan(1, 0.8, 0.5, 0.2)
    other["windows"][0]["hours"], other["windows"][1]["hours"] = SPANS["峰"], SPANS["尖"]
    other["windows"][2]["hours"] = "06:00-08:00, 11:00-17:00, 22:00-23:00"
    other["windows"][3]["hours"] = "23:00-06:00"
    with pytest.raises(InputError, match="differ from those of the rate registers"):
        compare_tariffs(registers, TIERS, [NEW, other], k=1)


def test_a_window_that_the_meters_do_not_keep_is_refused():
    two = daily(range(2)).select("户号", "日期", "总电量", "谷电量")
    two = two.with_columns(峰电量=pl.col("总电量") - pl.col("谷电量"))
    with pytest.raises(InputError, match=r"none is for these windows .* Shoulder"):
        compare_tariffs(read(two), TIERS, "time-of-use", k=1)


def test_homes_that_cannot_follow_a_tariff_are_left_out_in_the_findings(mostly_daily):
    by_day = {"windows": [{"days": "weekdays", "price": 1}, {"days": "weekends", "price": 0.2}]}
    for tariff, billed in ((by_day, 4), (two_rates("10:00-23:00", "23:00-10:00"), 1)):
        result = compare_tariffs(mostly_daily, NOW, tariff, k=1)
        assert result.bills["bill_proposed"][:billed].to_list() == from_curves(
            tariff, range(billed)
        )
        assert set(result.bills["status"][billed:]) == {"coarse_interval"}
        assert any(f"{6 - billed} homes with no curve are left out" in f for f in result.findings)


def test_homes_on_tiers_borrow_the_hours_of_those_on_rates():
    plans = pl.DataFrame({"id": [f"H{n}" for n in range(6)], "tariff": ["Now", "tiers"] * 3})
    days = read(monthly(range(6)), customers=plans)
    bills = compare_tariffs(days, [NOW, TIERS | {"name": "tiers"}], NEW).bills
    assert bills["bill_current"][::2].to_list() == from_curves(NOW, (0, 2, 4))
    assert bills["bill_current"][1::2].to_list() == from_curves(TIERS, (1, 3, 5))
    assert bills["bill_proposed"].to_list() == from_curves(NEW)


def test_a_design_is_never_billed_from_registers_of_its_windows_names(mostly_curves):
    design = design_tariff(mostly_curves, TIERS, periods=2, k=1)
    written = load_tariff(tomllib.loads(toml_text(design.tariffs[0])))
    result = compare_tariffs(mostly_curves, TIERS, written, k=1)
    assert result.homes == design.homes == 3
    assert result.proposed.revenue == pytest.approx(design.designs["revenue"][0])


def test_a_transformer_carries_its_homes_of_every_kind(mostly_daily):
    areas = mostly_daily.meters.select("id", area=pl.lit("T"))
    days = replace(mostly_daily.origin, customers=areas).table()
    result = assess_areas(days, k=1)
    day = (result.areas["peak_time"][0].date() - FIRST).days
    month = slice(30) if day < 30 else slice(30, None)
    daily_kwh = KWH[:4].sum(axis=(0, 2))
    billed_kwh = KWH[4:, month].sum() * daily_kwh[day] / daily_kwh[month].sum()
    assert result.peak_days["load_kw"].sum() == pytest.approx(daily_kwh[day] + billed_kwh, rel=1e-3)
    assert result.areas["peak_time"][0].hour == KWH[0, day].argmax()
    assert result.n_without_curve == 5


def test_a_job_that_needs_curves_points_to_the_homes_that_have_them(mostly_daily):
    with pytest.raises(InputError, match="resolution=intervals"):
        rank_targets(mostly_daily)
