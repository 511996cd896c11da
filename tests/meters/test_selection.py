"""Labels of homes, and asking about some homes and dates."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import InputError, read_meters
from tests.meters.reading.exports import gathered


@pytest.fixture(scope="module")
def demo():
    return loadflock.demo_homes(130, 60)


@pytest.fixture(scope="module")
def days(demo):
    return read_meters(demo.readings, customers=demo.customers)


def labelled(**columns):
    rows = {"户号": [1, 1, 2, 2], "日期": ["2025-01-01", "2025-01-02"] * 2, "电量": [5, 6, 8, 7]}
    return pl.DataFrame(rows | columns)


def test_labels_among_the_readings_describe_the_homes_but_names_are_not_taken():
    frame = labelled(
        台区编号=[7001, 7002, 7003, None],
        供电所="城北所",
        电价类别=["峰谷电价", "峰谷电价", "阶梯电价", "阶梯电价"],
        用户名称=["张三", "张三", "李四", "李四"],
        用电地址="某路1号",
        星期=["三", "四", "三", "四"],
    )
    assert read_meters(frame).customers.to_dict(as_series=False) == {
        "id": ["1", "2"],
        "area": ["7002", "7003"],  # each home's latest
        "供电所": ["城北所", "城北所"],
        "电价类别": ["峰谷电价", "阶梯电价"],
    }


def test_the_customer_table_wins_and_the_readings_fill_its_gaps():
    customers = pl.DataFrame({"户号": ["1"], "台区": ["B"], "住宅类型": ["公寓"]})
    found = read_meters(labelled(台区="A", district="North"), customers=customers).customers
    assert found.columns == ["id", "area", "住宅类型", "district"]
    assert found.rows() == [("1", "B", "公寓", "North"), ("2", "A", None, "North")]


def test_a_status_among_the_readings_counts():
    table = read_meters(labelled(用户状态=["正常", "正常", "正常", "销户"]))
    assert table.meters["status"].to_list() == ["ok", "closed"]


def test_a_part_is_read_as_if_the_files_held_nothing_else(demo, days):
    areas = days.customers["area"].unique().sort()[:2].to_list()
    homes = demo.customers.filter(pl.col("area").is_in(areas), dwelling="flat")
    in_time = pl.col("date").is_between(date(2025, 1, 10), date(2025, 1, 31))
    cut = read_meters(demo.readings.join(homes, on="meter_id", how="semi").filter(in_time))
    part = days.select(
        {"area": areas, "Dwelling": "FLAT"}, first_date="2025/1/10", last_date="2025-01"
    )
    assert part.meters.equals(cut.meters) and part.books == cut.books
    assert part.customers["id"].equals(part.meters["id"])
    for ours, theirs in zip(gathered(part), gathered(cut), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_bill_that_is_cut_keeps_its_share():
    bills = pl.DataFrame({"id": "A", "month": ["2025-01", "2025-02"], "kWh": [310, 140]})
    table = read_meters(bills, first_date="2025-01-22", last_date=date(2025, 2, 4))
    assert table.books.measured_kwh == pytest.approx(100 + 20)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"where": "area"}, "is no condition"),
        ({"where": "colour=red"}, 'no column "colour".*"dwelling"'),
        ({"where": "dwelling=tent"}, '"tent".*"flat"'),
        ({"where": ["resolution=intervals", "resolution=monthly"]}, 'No home has "monthly"'),
        ({"first_date": "03/04/2025"}, "year first"),
        ({"first_date": "2025-02-30"}, "no date"),
        ({"first_date": "2025-02", "last_date": "2025-01"}, "is later than"),
        ({"first_date": "2026"}, "runs from 2025-01-01 to 2025-03-01"),
    ],
)
def test_a_part_that_is_not_there_is_explained(days, keywords, message):
    with pytest.raises(InputError, match=message):
        days.select(**keywords)


def test_the_commands_take_a_part(demo, days, run_cli, tmp_path):
    readings, _, customers = demo.write(tmp_path / "data")
    area = days.customers["area"][0]
    part = readings, "--customers", customers, "--where", f"台区={area}", "--from", "2025-02"
    found = json.loads(run_cli("inspect", *part, "--to", "20250220", "--json").stdout)
    in_area = days.meters.join(days.customers.filter(area=area), on="id")
    homes = len(in_area.filter(pl.col("first_date") <= date(2025, 2, 20)))
    assert (found["meters"], found["first_start"], found["last_date"]) == (
        homes,
        "2025-02-01T00:00",
        "2025-02-20",
    )
    result = run_cli("segment", *part, "--k", 2, "--out", tmp_path / "out")
    assert f"{len(in_area)} homes, from 2025-02-01 to 2025-03-01" in result.stdout
    assert len(pl.read_csv(tmp_path / "out" / "assignments.csv")) == len(in_area)
