"""No area, segment or attribute value that is small enough to identify a home is reported."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import Targets
from loadflock.report.page import Table
from loadflock.segments.privacy import MIN_GROUP_SIZE, concealed
from tests.planning import building as planning
from tests.segments.building import day_table, homes_kwh


def page_of(result, folder):
    loadflock.save(result, folder)
    page = (folder / "report.html").read_text(encoding="utf-8")
    return page[: page.index("</script>")]


@pytest.fixture(scope="module")
def town():
    kwh, _ = planning.town(n_days=40)
    areas = ["Flat 14"] + ["Mews"] * (MIN_GROUP_SIZE - 1) + ["Close"] * MIN_GROUP_SIZE
    areas += ["High Street"] * (len(kwh) - len(areas))
    customers = planning.areas_of(len(kwh), 2).with_columns(area=pl.Series(areas))
    return planning.day_table(kwh, customers=customers)


@pytest.mark.parametrize("job", ["rank_targets", "forecast", "segment"])
def test_a_small_area_is_in_the_lists_and_not_in_the_report(town, job, tmp_path):
    options = {"rank_targets": {"by": "area", "k": 1}, "forecast": {"k": 1}, "segment": {"k": 3}}
    result = getattr(loadflock, job)(town, **options[job])
    page = page_of(result, tmp_path)
    assert "Close" in page and "Flat 14" not in page and "Mews" not in page
    assert job == "segment" or "Flat 14" in result.by_area["area"]


def test_a_range_that_few_homes_fall_in_is_not_named():
    kwh, _ = homes_kwh({"low": 30, "night": 30})
    floor = [*np.linspace(50, 60, 15), *[60] * 43, 900, 950]
    customers = pl.DataFrame({"id": [f"H{home:07}" for home in range(60)], "floor": floor})
    [make_up] = loadflock.segment(day_table(kwh, customers=customers), k=2).make_up
    assert [str(each) for each in make_up.categories] == ["≤ 60", "Other"]


@pytest.fixture(scope="module")
def lopsided():
    """Days, and a model under which two of their homes are a segment."""
    model = loadflock.segment(day_table(homes_kwh({"low": 20, "night": 20, "large": 20})[0]), k=3)
    kwh, _ = homes_kwh({"low": 20, "night": 20, "large": 2}, seed=1)
    kinds = pl.DataFrame({"id": [f"H{home:07}" for home in range(42)], "kind": ["a", "b"] * 21})
    return kwh, kinds, model


@pytest.mark.parametrize("slots", [24, 1])
def test_a_small_segment_shows_only_its_name_and_size(lopsided, slots, tmp_path):
    kwh, customers, model = lopsided
    if slots == 1:
        kwh = kwh.sum(axis=2, keepdims=True)
        fitted_on = homes_kwh({"low": 20, "night": 20, "large": 20})[0].sum(axis=2, keepdims=True)
        model = loadflock.segment(day_table(fitted_on), k=3, features="mean_daily_kwh")
    dates = np.datetime64("2024-01-01") + np.arange(56)
    weather = pl.DataFrame({"date": dates, "temperature_c": np.linspace(0, 30, 56)})
    result = loadflock.assign(day_table(kwh, customers=customers), model, weather=weather)
    [(index, small)] = [each for each in enumerate(result.segments) if each[1].size == 2]
    own_kwh = result.segment_table["mean_daily_kwh"][index]
    page, figures = page_of(result, tmp_path), loadflock.figures(result)
    assert f"{own_kwh:.1f}" not in page[page.index("<main>") : page.index('class="figures"')]
    assert f"fewer than {MIN_GROUP_SIZE} members" in page and small.advice not in page
    assert not [name for name in figures if name.startswith(f"segment_{small.number}_")]
    drawn = [
        trace.name for name in figures if name != "memberships" for trace in figures[name].data
    ]
    assert not [name for name in drawn if name and small.name in name]
    assert set(np.array(figures["centres"].data[0].text)[:, index]) == {"–"}
    assert figures["distribution_mean_daily_kwh"].data[index].median == (None,)
    assert json.loads((tmp_path / "summary.json").read_bytes())["segments"][index]["size"] == 2


@pytest.mark.parametrize("job", ["compare_tariffs", "rank_targets", "forecast"])
def test_planning_reports_leave_a_small_segment_out(lopsided, job, tmp_path):
    kwh, _, model = lopsided
    days = day_table(kwh)
    meters = days.meters.with_columns(interval_minutes=60, abnormal_days=0)
    plans = ("basic", "night") if job == "compare_tariffs" else ()
    result = getattr(loadflock, job)(replace(days, meters=meters), *plans, model=model)
    page = page_of(result, tmp_path)
    assert "Large and volatile" in result.by_segment["segment_name"]
    assert "Large and volatile" not in page and "Night heavy" in page
    assert any(f"fewer than {MIN_GROUP_SIZE} homes" in note for note in result.notes)


def test_a_report_is_still_made_where_every_segment_is_small(lopsided, tmp_path, open_report):
    kwh, _, model = lopsided
    loadflock.save(loadflock.assign(day_table(kwh[[0, 1, 20]]), model), tmp_path / "homes")
    table = pl.DataFrame({"a": [1.5, 2, 3, 30, 31, 33.5], "b": [5.5, 6, 5, 1, 2, 1.5]})
    loadflock.save(loadflock.cluster_table(table, k=2), tmp_path / "table")
    for folder in ("homes", "table"):
        assert "left out of this report" in open_report(tmp_path / folder / "report.html").text


def test_parts_are_concealed_until_no_small_one_can_be_had_by_subtraction():
    for sizes in np.random.default_rng(0).integers(0, 9, (200, 4)):
        hidden = concealed(sizes)
        assert all(size == 0 or size >= MIN_GROUP_SIZE for size in sizes[~hidden])
        assert sizes[hidden].sum() not in range(1, MIN_GROUP_SIZE) or hidden[sizes > 0].all()
        assert sum(sizes[hidden] >= MIN_GROUP_SIZE) <= 1


@pytest.fixture(scope="module")
def street():
    """Seven homes have solar panels: five use little and are in the North, and two are apart."""
    kwh, _ = homes_kwh({"low": 24, "large": 24}, n_days=70)
    kwh[:22, :10] = np.nan  # so that at first two homes stand for a segment
    export = np.zeros_like(kwh)
    export[[0, 1, 2, 3, 4, 30, 31], :, 10:15] = 0.5
    areas = ["North"] * 22 + ["South"] * 20 + ["Lane"] * 6
    kinds = ["flat"] * 26 + ["house"] * 22
    customers = planning.areas_of(48, 2).with_columns(area=pl.Series(areas), kind=pl.Series(kinds))
    return planning.day_table(kwh, export=export, customers=customers)


def test_no_cell_bar_or_point_of_a_breakdown_rests_on_few_homes(street):
    lane = street.meters.with_columns(status=pl.Series(["ok"] * 44 + ["new"] * 4))
    result = loadflock.segment(replace(street, meters=lane), k=2, features="mean_daily_kwh")
    figures = loadflock.figures(result)

    def cells(name, heading):
        column = figures[name].layout.xaxis.ticktext.index(heading)
        [matrix], rows = figures[name].data, figures[name].layout.yaxis.ticktext
        assert all(z == 0 for z in np.array(matrix.z)[np.array(matrix.text) == "few"])
        return {row: each[column] for row, each in zip(rows, matrix.text, strict=True)}

    assert cells("area_traits", "Solar") == {"North": "23%", "South": "few"}  # and no Lane
    assert [*cells("by_segment", "Solar").values()] == ["21%", "few", "15%"]
    assert [*cells("make_up_kind", "flat").values()] == ["100%", "few", "59%"]
    south = figures["area_segments"].layout.yaxis.ticktext.index("South")
    assert [bar.x[south] for bar in figures["area_segments"].data] == [None, 0.9, 0.1]
    assert figures["area_segments"].data[-1].name == "Other homes"
    low = figures["daily_energy"].data[0].y
    assert set(low[:10]) == {None} and None not in low[10:]
    assert np.isfinite(result.load.daily_kwh).all()
    assert len(figures["segment_1_homes"].data[1].text) == 24 // MIN_GROUP_SIZE


def test_a_segment_of_which_few_homes_have_intervals_gets_no_curve():
    readings = loadflock.demo_homes(60, 28, faults=False).readings
    whole = loadflock.segment(loadflock.read_meters(readings), k=2, features="mean_daily_kwh")
    coarse = whole.assignments.filter(segment=2)["id"][2:].implode()
    name, date = readings.columns[:2]
    kwh = pl.sum_horizontal(readings.columns[3:])
    daily = readings.filter(pl.col(name).is_in(coarse)).select(name, date, kWh=kwh)
    fine = readings.filter(~pl.col(name).is_in(coarse))
    result = loadflock.assign(loadflock.read_meters([fine, daily]), whole)
    figures = loadflock.figures(result)
    assert result.load.curves[0].homes[1] == 2 < MIN_GROUP_SIZE < result.segments[1].size
    assert set(figures["typical_day"].data[1].y) == {None}
    assert not {"segment_2_seasons", "segment_2_homes"} & set(figures)


def test_the_best_few_homes_for_demand_response_have_no_figure_of_their_own(street):
    result = loadflock.rank_targets(street, k=1, target_kw=0.05)
    page = Targets.report().page(result.for_management())
    for chart in ("cumulative_potential", "later_check"):
        drawn = {x for trace in page.charts()[chart].traces for x in trace["x"]}
        assert min(drawn - {0}) == MIN_GROUP_SIZE
    assert 0 < result.selected_homes < MIN_GROUP_SIZE
    tables = [block for each in page.sections for block in each.blocks if isinstance(block, Table)]
    for table in (each for each in tables if str(each.columns[0]) in ("Area", "Pattern of use")):
        assert all(row[1] >= MIN_GROUP_SIZE for row in table.rows)
        assert [row[-1] for row in table.rows if row[-2]] in ([None], [None] * 2)


def test_a_protected_group_of_few_homes_is_not_described(street, tmp_path):
    few = street.meters["id"][:2].to_list()
    result = loadflock.design_tariff(street, "basic", protect=few, max_protected_losers=1, k=1)
    assert result.protected_homes == 2
    assert "protected" not in " ".join(result.findings).lower()
