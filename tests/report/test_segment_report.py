"""The outputs of segment and assign, and their page in a browser."""

import csv
import json
import re

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.segments.settings import ClusterSettings
from tests.segments.building import day_table, feature_table, homes_kwh, segment_table, weather_of

AWKWARD_IDS = ["002", "350102199001011234", "=1+1", "<img src=x>", "用户甲"]
MARKUP = "=1+1<img src=x onerror=alert(1)>"
COMMON = {"assignments.csv", "segments.csv", "summary.json", "results.xlsx", "report.html"}
COMMON |= {"traits.csv", "memory.json", "memory.csv"}
N_DAYS = 84


@pytest.fixture(scope="module")
def kwh():
    return homes_kwh({"low": 30, "day": 25, "night": 25}, N_DAYS)[0]


@pytest.fixture(scope="module")
def ids(kwh):
    return AWKWARD_IDS + [f"H{home:07}" for home in range(len(kwh) - len(AWKWARD_IDS))]


@pytest.fixture(scope="module")
def fitted(kwh, ids):
    customers = pl.DataFrame({"id": ids, "类型": np.resize(["甲", "乙"], len(ids))})
    days = day_table(kwh, ids=ids, customers=customers)
    return loadflock.segment(days, weather=weather_of(np.linspace(0, 28, N_DAYS)), k_max=4)


@pytest.fixture(scope="module")
def scored(kwh, ids, fitted):
    """Later data with no night homes, so that one segment is empty. One name was edited."""
    model = json.loads(fitted.model.to_json())
    model["segments"][0]["name"] = MARKUP
    days = day_table(kwh[:55], ids=ids[:55])
    edited = type(fitted.model).parse(model)
    return loadflock.assign(days, edited, previous_assignments=fitted.assignments)


def names_in(folder):
    return {path.name for path in folder.glob("[!.]*")}


def test_each_run_leaves_its_own_files_and_assign_keeps_the_model(fitted, scored, tmp_path):
    loadflock.save(fitted, tmp_path)
    assert names_in(tmp_path) == COMMON | {"model.json"}
    loadflock.save(scored, tmp_path)
    assert names_in(tmp_path) == COMMON | {
        "model.json",
        "migration.csv",
        "movers.csv",
        "history.csv",
    }
    assert loadflock.load_model(tmp_path / "model.json") == fitted.model
    loadflock.save(fitted, tmp_path)
    assert names_in(tmp_path) == COMMON | {"model.json"}


def test_ids_and_names_stay_text_in_the_lists(scored, ids, tmp_path):
    loadflock.save(scored, tmp_path)
    with (tmp_path / "assignments.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["id"] for row in rows} == set(ids[:55]) - {"=1+1"} | {"'=1+1"}
    assert f"'{MARKUP}" in {row["segment_name"] for row in rows}
    sheet = pl.read_excel(tmp_path / "results.xlsx", sheet_name="Assignments")
    assert set(sheet["id"]) == set(ids[:55])
    assert MARKUP in sheet["segment_name"]


def test_written_assignments_read_back_with_every_id(fitted, kwh, ids, tmp_path):
    loadflock.save(fitted, tmp_path, "zh")
    earlier = tmp_path / "assignments.csv"
    again = loadflock.assign(day_table(kwh, ids=ids), fitted.model, previous_assignments=earlier)
    assert np.trace(again.migration.counts) == len(ids)


def test_figures_show_the_numbers_of_the_result(fitted):
    figures = loadflock.figures(fitted)
    stacked = np.sum([trace.y for trace in figures["peak_day"].data], axis=0)
    assert stacked == pytest.approx(fitted.load.peak.load_kw.sum(axis=0), rel=1e-3)
    medians = [box.median[0] for box in figures["distribution_mean_daily_kwh"].data[:-1]]
    by_segment = fitted.assignments.group_by("segment").agg(pl.median("mean_daily_kwh"))
    assert medians[:-1] == pytest.approx(
        by_segment.sort("segment")["mean_daily_kwh"].to_list(), rel=1e-3
    )
    assert {"scatter_3d", "segment_3_temperature", "choice_of_k_sse", "convergence"} < set(figures)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_page_draws_offline_in_one_language_and_names_nobody(
    fitted, ids, lang, tmp_path, open_report
):
    loadflock.save(fitted, tmp_path, lang)
    report = open_report(tmp_path / "report.html", width=390 if lang == "zh" else 1280)
    assert report.faults == []
    assert report.page.locator(".js-plotly-plot").count() == len(loadflock.figures(fitted))
    assert all(segment.name.render(lang) in report.text for segment in fitted.segments)
    if lang == "zh":
        assert report.english() == set()
    else:
        assert set(re.findall("[\u4e00-\u9fff]+", report.text)) == {"类型", "甲", "乙"}
    boxes = report.page.locator("[data-name=distribution_volatility]")
    boxes.locator(".scatterlayer .point").nth(4).hover(force=True)
    top = fitted.assignments.filter(segment=1)["volatility"].quantile(0.95, "linear")
    assert re.match(rf"\D*95\D+{top:.3f}", boxes.locator(".hovertext").text_content())
    source = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not [name for name in ids[1:] if name in source]
    assert len(source.encode()) < 6_000_000


def test_the_update_page_keeps_names_as_text_and_prints(scored, tmp_path, open_report):
    loadflock.save(scored, tmp_path, "zh")
    report = open_report(tmp_path / "report.html")
    assert report.english(MARKUP, "xonerror country") == set()  # wrapped lines join; a keyword
    assert report.page.locator("main img").count() == 0
    assert MARKUP in report.page.locator("[data-name=peak_day] .legendtext").first.text_content()
    assert report.page.locator("[data-name=migration]").count() == 1
    solid = report.page.locator("[data-name=scatter_3d]")
    solid.hover()
    point = solid.locator(".point").first
    before = point.get_attribute("transform")
    report.page.mouse.down()
    report.page.mouse.move(100, 300, steps=2)
    report.page.evaluate("() => new Promise(requestAnimationFrame)")
    assert point.get_attribute("transform") != before
    pdf = report.page.pdf(prefer_css_page_size=True)
    assert 3 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 8
    assert report.problems == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("slots", "settings"),
    [(1, {}), (24, {"features": "shape"}), (24, {"features": "extended", "method": "kmeans"})],
)
def test_other_data_and_features_give_valid_figures(kwh, slots, settings):
    days = day_table(kwh.reshape(len(kwh), N_DAYS, slots, -1).sum(axis=3))
    figures = loadflock.figures(loadflock.segment(days, k=2, **settings), "zh")
    assert ("peak_day" in figures) == (slots > 1)
    assert {"daily_energy", "scatter_2d", "memberships"} < set(figures)


def test_a_plain_table_of_one_feature_gets_the_page_without_load(tmp_path, open_report):
    table = feature_table(np.random.default_rng(0).normal([0, 9] * 30)[:, None])
    settings = ClusterSettings(k=2)
    loadflock.save(segment_table(table, **settings.model_dump()), tmp_path)
    text = open_report(tmp_path / "report.html").text
    assert "How it differs from the average" in text
    assert not re.search("kW|home", text)


@pytest.mark.quick
def test_the_centres_are_tinted_against_the_average_that_is_printed():
    """Skewed values, where a segment can lie above the mean of logs and below the mean."""
    values = np.random.default_rng(0).lognormal([0, 2.9, 4] * 40, 0.1)[:, None]
    result = segment_table(feature_table(values, ["amount"]), k=3)
    [profile], [matrix] = result.profiles, loadflock.figures(result)["centres"].data
    assert ((profile.effect > 0) != (profile.centres > profile.mean)).any()
    printed = np.array(matrix.text[0], float)
    assert np.sign(matrix.z[0]).tolist() == np.sign(printed - printed[-1]).tolist()
    for segment, centre in zip(result.segments, profile.centres, strict=True):
        assert not segment.name.startswith("High") or centre > profile.mean


def test_an_average_says_that_it_leaves_outliers_out(tmp_path):
    spend = np.r_[np.random.default_rng(0).normal([10, 30] * 100), 5000]
    loadflock.save(loadflock.cluster_table(pl.DataFrame({"spend": spend}), k=2), tmp_path)
    assert "average of all but one outlier: 20.0" in (tmp_path / "report.html").read_text("utf-8")


def test_the_first_screen_speaks_of_homes_kw_and_money(kwh):
    result = loadflock.segment(day_table(kwh), k=3, tariff={"price": 0.5, "currency": "£"})
    said = " ".join(result.findings)
    assert f"£{0.5 * kwh.sum():,.0f}" in said and "kW" in said and "silhouette" not in said
    table = result.segment_table
    assert table["revenue"].to_numpy() == pytest.approx(0.5 * table["energy_kwh"].to_numpy())


def test_the_first_screen_says_so_when_no_segment_stands_out(kwh):
    alike = np.tile(kwh[:1], (40, 1, 1)) * np.linspace(0.97, 1.03, 40)[:, None, None]
    assert "No segment stands out" in loadflock.segment(day_table(alike), k=2).findings[1]
