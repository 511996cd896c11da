"""Customer tables as people type them."""

import polars as pl
import pytest

from loadflock import read_meters

IDS = [f"0350{number}" for number in range(10, 14)]
REGISTERS = pl.DataFrame(
    [(name, f"2024-07-{day}", 100.0 + 9 * day) for name in IDS for day in range(13, 24)],
    ["户号", "日期", "示值"],
    orient="row",
)


def with_customers(save, header, *cells):
    rows = (cell.format(name) for cell, name in zip(cells, IDS, strict=True))
    return read_meters(REGISTERS, customers=save("\n".join([header, *rows]), "customers.csv"))


@pytest.mark.parametrize(
    ("heading", "usual", "odd", "status"),
    [
        ("是否销户", "否", "是", "closed"),
        ("Vacant?", "N", "Y", "vacant"),
        ("is_active", "TRUE", "FALSE", "closed"),
        ("status", "Active", "Not active", "closed"),
        ("status", "not vacant", "Vacant", "vacant"),
        ("用户状态", "未销户", "已销户", "closed"),
    ],
)
def test_a_status_may_be_an_answer_or_a_denial(heading, usual, odd, status, save):
    cells = ("{}," + cell for cell in (usual, odd, usual, usual))
    table = with_customers(save, f"account,{heading}", *cells)
    assert table.meters["status"].to_list() == ["ok", status, "ok", "ok"]


@pytest.mark.parametrize("areas", [("T1", "", "T2", ""), ("T1", "t1 ", "T2", "Ｔ2")])
def test_areas_may_be_merged_or_spelt_in_several_ways(areas, save):
    table = with_customers(save, "transformer,account", *(area + ",{}" for area in areas))
    assert table.customers["area"].to_list() == ["T1", "T1", "T2", "T2"]


def test_ids_are_found_under_any_heading(save):
    cells = "Ann,{},20", "Bo,{},100:5", "Cy,{},100/5", "Di,{},x20"
    table = with_customers(save, "Name,Ref. in billing,Multiplier", *cells)
    assert table.books.measured_kwh == 4 * 90 * 20
