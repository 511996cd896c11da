"""Tables of transformers, as people type them."""

import polars as pl
import pytest

from loadflock import InputError
from loadflock.planning.areas.capacities import among_customers, read_capacities

AREAS = pl.Series(["T01", "T02"])


def capacities(tmp_path, text, areas=AREAS, encoding="utf-8", **options):
    (path := tmp_path / "transformers.csv").write_text(text, encoding=encoding)
    return read_capacities(path, **options).of(areas, 0.9)


@pytest.mark.parametrize(
    "text",
    [
        "area,capacity_kva\nT01,400\nT02,630",
        "T01,400\nT02,630",
        "area,kva\nT01,4.00E+02\nT02,6.3e2",
        "台区,容量(kVA)\nT01,400\nT02,630",
        "台区编号,额定容量\nt02,630\nｔ０１,４００",
        "Transformer;Rating (MVA)\nT01;0,4\nT02;0,63",
        "台区,容量（万千伏安）\nT01,0.04\nT02,0.063",
        "Substation,Size,Unit\nT01,0.4,MVA\nT02,630,kVA",
        "台区,单位,配变容量\nT01,瓦房店供电所,400\nT02,城西供电所,0.63 MVA",
        "台区,变压器容量/kV·A\nT01,2×200\nT02,315+315",
        "area,capacity (kW)\nT01,360\nT02,567",
        "Name,Peak load (kVA),Spare capacity,Voltage,kVA\nT01,90,310,10,400\nT02,30,600,10,630",
        "序号,台区名称,台区编号,型号,可开放容量(kVA),额定容量(kVA),光伏装机容量(kW),户数\n"
        "1,东村,T01,S11-M-400,120,400,30,61\n2,西村,T02,S13-M-630,400,630,0,58",
        "配电变压器台账\n\n台区,容量(kVA),备注\nT01,400,\n\nT02,630,新装\n合计,1030,",
        "户号,台区,台区容量\n1001,T01,400\n1002,T01,400\n1003,T02,630",
    ],
)
def test_ways_to_write_400_and_630_kva(tmp_path, text):
    found = capacities(tmp_path, text)
    assert (found.by_area["capacity_kva"].to_list(), found.unmatched) == ([400, 630], ())


def test_chinese_names_in_gbk(tmp_path):
    text = (
        "台区名称,额定容量(千伏安),功率因数\n城东一号公变,400,0.95\n城西二号公变,630,\n城南,80,85%"
    )
    areas = pl.Series(["城西二号公变", "城东一号公变", "城南"])
    found = capacities(tmp_path, text, areas, "gbk").by_area
    assert found.rows() == [(630, 0.9), (400, 0.95), (80, 0.85)]


@pytest.mark.parametrize("text", ["area;kVA\nT01;1.250\nT02;2.000", 'area,MVA\nT01,"1,250"\nT02,2'])
def test_the_unit_settles_a_mark_before_three_digits(tmp_path, text):
    assert capacities(tmp_path, text).by_area["capacity_kva"].to_list() == [1250, 2000]


def test_row_numbers_are_not_taken_for_numbered_areas(tmp_path):
    found = capacities(tmp_path, "序号,台区,容量\n1,002,630\n2,001,400", pl.Series(["1", "2"]))
    assert found.by_area["capacity_kva"].to_list() == [400, 630]


def test_areas_that_are_lacking_empty_or_unknown_are_accounted_for(tmp_path):
    areas = pl.Series(["T01", "T02", "T03", "T04"])
    found = capacities(tmp_path, "area,kva\nT01,400\nT02,\nT03,0\nT99,50", areas)
    assert found.by_area["capacity_kva"].to_list() == [400, None, None, None]
    assert found.unmatched == ("T99",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("area,homes\nT01,61\nT02,58", "no column of capacities"),
        ("area,old capacity,new capacity\nT01,315,400\nT02,400,630", "several columns"),
        ("area,kva\nT01,400\nT02,big", 'line 3, column "kva": "big" is not a capacity'),
        ("area,kva\nT01,400\nT02,-630", "line 3.* is not a capacity"),
        ("area,kva\nT01,400\nT02,630\nT01,315", 'line 4.*"T01" is listed again'),
        ("area,kva,pf\nT01,400,0.9\nT02,630,9", "line 3.* is not a power factor"),
        ("area,kva\nX7,400\nX8,630", 'it lists "X7", and they lie in "T01"'),
        ("kva\n400\n630", "has one column"),
    ],
)
def test_what_is_unclear_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        capacities(tmp_path, text)


def test_the_column_that_a_refusal_asks_for_mends_it(tmp_path):
    text = "area,old capacity,new capacity\nT01,315,400\nT02,400,630"
    assert capacities(tmp_path, text, column="New Capacity").by_area[:, 0].to_list() == [400, 630]


def test_a_homes_own_capacity_is_not_taken_for_its_transformers():
    customers = pl.DataFrame({"id": ["a", "b"], "area": AREAS, "容量(kVA)": "8", "合同容量": "8"})
    assert among_customers(customers) is None
    table = among_customers(customers.with_columns(配变容量=pl.Series(["400", "630"])))
    assert table.of(AREAS, 0.9).by_area["capacity_kva"].to_list() == [400, 630]
