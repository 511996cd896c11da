import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.language import naming_flags
from tests.planning.building import areas_of, day_table, town

KWH, WEATHER = town(n_days=60)
ATTACK = "<img src=x onerror=alert(1)>"


def assessed(names, capacities, kwh=KWH, export=None, **options):
    customers = areas_of(len(kwh), 1).with_columns(area=pl.Series(names))
    days = day_table(kwh, customers=customers, export=export)
    return loadflock.assess_areas(days, capacities, **options)


def test_the_chinese_page_draws_and_holds_no_english_and_no_ids(tmp_path, open_report):
    export = np.where(np.arange(24) == 12, 3 * KWH, 0)
    names, capacities = ["城东", "城西", "城南"] * 15, {"城东": 20, "城西": 90}
    with naming_flags():
        result = assessed(names, capacities, export=export, weather=WEATHER, k=3)
        loadflock.save(result, tmp_path, "zh")
    report = open_report(tmp_path / "report.html")
    assert report.english("kVA") == set() and "并非台区关口的实际负荷" in report.text
    assert "H00000" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "H00000" in (tmp_path / "area_homes.csv").read_text(encoding="utf-8")


def test_small_areas_are_counted_but_not_named_and_names_stay_text(tmp_path, open_report):
    names = ["Flat 14"] + ["Mews"] * 4 + [ATTACK] * 40
    result = assessed(names, dict.fromkeys(names, 0.1), k=1)
    loadflock.save(result, tmp_path)
    report, page = (
        open_report(tmp_path / "report.html"),
        (tmp_path / "report.html").read_text("utf-8"),
    )
    assert ATTACK in report.text and report.page.locator("main img").count() == 0
    assert "Flat 14" not in page and "Mews" not in page and len(result.overloaded) == 3
    assert "Of 3 areas of known capacity, 3 ran overloaded" in report.text


def test_a_small_segment_of_an_area_cannot_be_had_by_subtraction():
    result = assessed(["A"] * 32 + ["B"] * 13, None, k=3)
    assert sorted(result.area("A").segments["homes"]) == [2, 15, 15]
    assert result.for_management().segments.select("area", "homes").rows() == [("A", 15), ("B", 13)]


def test_capacities_in_the_wrong_unit_are_pointed_out_first():
    assert assessed(["A"] * 45, {"A": 0.4}, k=1).findings[0].startswith("Check the units")


@pytest.mark.parametrize("capacities", [None, {"A": 50}])
@pytest.mark.parametrize(
    "kwh",
    [KWH[:1], KWH[:8, :1], np.zeros((12, 30, 24)), np.ones((12, 21, 96))],
    ids=["one home", "one day", "no load", "all alike"],
)
def test_small_and_odd_data_gives_whole_sentences(kwh, capacities, tmp_path):
    result = assessed(["A"] * len(kwh), capacities, kwh, weather=WEATHER)
    for lang in ("en", "zh"):
        findings = " ".join(loadflock.save(result, tmp_path, lang).findings)
        assert not any(word in findings for word in ("nan", "None", "–", "1 areas"))


def test_the_command_reads_a_chinese_table_before_the_meters(run_cli, tmp_path):
    readings, _, customers = loadflock.demo_homes(70, 10).write(tmp_path)
    table, out = tmp_path / "台区.csv", tmp_path / "out"
    table.write_text("台区,额定容量(kVA)\nT01,10\nT02,很大", encoding="utf-8")
    options = "--customers", customers, "--capacities", table, "--k", 1, "--out", out
    assert "line 3" in run_cli("areas", tmp_path / "never_read.csv", *options).stderr
    table.write_text("台区,额定容量(kVA)\nT01,10\nT02,800", encoding="utf-8")
    assert run_cli("areas", readings, *options, "--overload-hours", 2).exit_code == 0
    assert pl.read_csv(out / "areas.csv")["status"].to_list() == ["overloaded", "normal"]


def test_homes_with_no_segment_are_named_in_the_make_up_of_a_peak():
    days = day_table(KWH, customers=areas_of(45, 1), status=["new", "ok", "ok"] * 15)
    shown = loadflock.assess_areas(days, k=2).for_management()
    assert "Not segmented" in str(shown.report().page(shown))
