import numpy as np
import polars as pl
import pytest

from loadflock import compare_tariffs, design_tariff, evaluate_events, forecast, rank_targets, save
from loadflock.language import naming_flags
from loadflock.planning.tariffs.tariff import example_files
from tests.planning.building import areas_of, day_table, town

KWH, WEATHER = town(n_days=60, ahead=3)
ATTACK = "<img src=x onerror=alert(1)>"


def jobs(days, *, hourly=True, by="system"):
    plans = list(example_files()) if hourly else "basic"
    yield compare_tariffs(days, "fujian-tiers", plans, k=3)
    yield forecast(days, WEATHER, k=3)
    if hourly:
        yield rank_targets(days, k=3, target_kw=2, by=by)
        yield rank_targets(days, k=3, target_kw=0.2, hold_back=0.2)
        yield design_tariff(days, "fujian-tiers", peak_cut=0.3, max_losers=0.3, k=3)
    dates = {"start": ["2024-01-10", "2024-01-17"], "end": ["2024-01-10", "2024-01-17"]}
    yield evaluate_events(days, pl.DataFrame(dates | {"kind": ["削峰", "填谷"]}), k=3)


@pytest.fixture(scope="module")
def results():
    customers = areas_of(45, 2).with_columns(area=np.array(["城东", "城西", "城南"] * 15))
    return list(jobs(day_table(KWH, export=KWH / 9, customers=customers), by="area"))


@pytest.mark.parametrize("job", range(6))
def test_the_chinese_page_draws_and_holds_no_english_and_no_ids(
    results, job, tmp_path, open_report
):
    with naming_flags():
        save(results[job], tmp_path, lang="zh")
    report = open_report(tmp_path / "report.html", width=390)
    assert report.english() == set() and report.faults == []
    assert "H00000" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    for path in tmp_path.glob("*.csv"):
        assert "Night" not in path.read_text("utf-8")


def test_names_in_a_tariff_stay_text(tmp_path, open_report):
    plan = {"name": ATTACK, "currency": "<b>", "windows": [{"name": ATTACK, "price": 0.1}]}
    save(compare_tariffs(day_table(KWH[:20]), {"name": "=1+1", "price": 0.01}, plan), tmp_path)
    report = open_report(tmp_path / "report.html")
    assert ATTACK in report.text
    assert report.page.locator("main img").count() == 0
    assert "'=1+1" in (tmp_path / "bills.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "kwh",
    [KWH[:1], KWH[:4, :30], KWH.sum(axis=2, keepdims=True), np.ones((12, 21, 24))],
    ids=["one home", "a few for a month", "daily", "all alike"],
)
def test_small_and_odd_data_gives_whole_sentences(kwh, tmp_path):
    days, hourly = day_table(kwh), kwh.shape[2] > 1
    for result in jobs(days, hourly=hourly):
        for lang in ("en", "zh"):
            findings = " ".join(save(result, tmp_path, lang).findings)
            assert not any(word in findings for word in ("nan", "None", "–", "1 homes"))
