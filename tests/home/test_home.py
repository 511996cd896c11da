"""One customer's page, against the run, the readings and the other jobs."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.home import api
from tests.meters.store.building import bills, daily_registers, intervals

ID = "00350003"
YEARLY = {"tiers": {"limits_kwh": [500], "prices": [0.5, 0.8], "period": "year", "prorate": False}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, demo = tmp_path_factory.mktemp("home"), loadflock.demo_homes(60, 59)
    loadflock.import_meters(
        demo.readings, folder / "store", customers=demo.customers, weather=demo.weather
    )
    return folder


@pytest.fixture(scope="module")
def days(folder):
    return loadflock.open_store(folder / "store")


@pytest.fixture(scope="module")
def run(days, folder):
    loadflock.save(result := loadflock.segment(days, k=3), folder / "run")
    return result


def test_it_agrees_with_the_run_however_that_is_given(days, run, folder):
    row = run.assignments.filter(id=ID).row(0, named=True)
    for given in ({"run": run}, {"run": folder / "run"}, {"model": run}):
        home = loadflock.describe_home(days, "350003", **given)
        placement = home.placement
        assert (placement.segment.number, placement.rival.number) == (
            row["segment"],
            row["second_segment"],
        )
        assert placement.memberships == pytest.approx(
            {n: row[f"membership_{n}"] for n in (1, 2, 3)}
        )
        assert home.advice_in("en") == row["advice"] and home.attributes["area"] == row["area"]
        assert home.trait_list["evidence"].equals(run.trait_list.filter(id=ID)["evidence"])
    members = run.assignments.filter(segment=row["segment"])
    for reason in placement.reasons:
        assert reason.value == pytest.approx(row[reason.feature.name])
        assert reason.typical == pytest.approx(members[reason.feature.name].median(), rel=0.01)
    assert sum(reason.pull for reason in placement.reasons) > 0


def test_the_segments_curve_is_that_of_its_other_members(days, run):
    home = loadflock.describe_home(days, ID, run=run)
    members = run.assignments.filter(pl.col("id") != ID, segment=home.placement.segment.number)
    curves = [days.days_of([each]) for each in members["id"]]
    wanted = np.mean([each.import_kwh[each.usable].mean(axis=0) * 2 for each in curves], axis=0)
    assert home.peers == len(members)
    np.testing.assert_allclose(home.mean_days[0].segment_kw[1], wanted)


def test_a_large_store_loads_few_homes_but_enough_peers(days, run, monkeypatch):
    for name, count in (("MOST_HOMES", 30), ("_LEAST_HOMES", 2), ("_LEAST_PEERS", 6)):
        monkeypatch.setattr(api, name, count)
    assert loadflock.describe_home(days, ID, run=run).peers == 6
    placement = loadflock.describe_home(days, ID).placement
    assert placement.basis == "fitted_on_some" and placement.homes <= 30


def test_months_add_up_to_the_bill_and_yearly_tiers_run_on(days, run):
    home = loadflock.describe_home(days, ID, run=run, tariff=["night", YEARLY])
    whole = loadflock.compare_tariffs(days, "night", "fujian-tiers", k=1).bills.filter(id=ID)
    assert home.months["bill_1"].sum() == pytest.approx(whole["bill_current"][0], abs=0.01)
    so_far = home.months["kwh"].cum_sum().to_numpy()
    assert so_far[0] < 500 < so_far[1]
    np.testing.assert_allclose(
        home.months["bill_2"].cum_sum(), 0.5 * so_far + 0.3 * (so_far - 500).clip(0)
    )


def test_the_history_follows_the_runs_and_needs_their_model(days, run, folder):
    february = loadflock.assign(days.select(first_date="2025-02"), run, previous_assignments=run)
    loadflock.save(february, folder / "february")
    with pytest.raises(loadflock.InputError, match="holds no model"):
        loadflock.describe_home(days, ID, run=folder / "february")
    with pytest.raises(loadflock.InputError, match="not made with this model"):
        loadflock.describe_home(days, ID, run=folder / "run", model=loadflock.segment(days, k=4))
    home = loadflock.describe_home(days, ID, run=folder / "february", model=folder / "run")
    assert home.history["period"].to_list() == ["2025-01-01_2025-02-28", "2025-02"]
    assert home.history["segment"].to_list() == list(february.history.filter(id=ID).row(0)[1:3])


def test_faults_are_dated():
    frame = intervals().filter(
        ~pl.col("time").dt.date().is_between(date(2025, 2, 10), date(2025, 2, 12))
    )
    home = loadflock.describe_home(loadflock.read_meters(frame), "H4718")
    faults = home.faults.filter(pl.col("fault").is_in(["missing", "abnormal"])).rows()
    assert faults == [
        ("abnormal", date(2025, 2, 2), date(2025, 2, 2), 1),
        ("missing", date(2025, 2, 10), date(2025, 2, 12), 3),
    ]
    assert home.mean_days[0].segment_kw is None  # three others could be told apart


@pytest.mark.parametrize("frame", [bills(), daily_registers()], ids=["bills", "registers"])
def test_a_home_without_intervals_has_its_rates_and_bills(frame, tmp_path):
    days = loadflock.read_meters([intervals(), frame])
    home = loadflock.describe_home(days, frame["id"][-1], tariff={"price": 0.5})
    months, meter = home.months, days.meters.filter(id=home.id)
    assert months["kwh"].sum() == pytest.approx(meter["measured_kwh"][0]) and not home.mean_days
    np.testing.assert_allclose(
        months["rate_peak"] + months["rate_valley"], months["kwh"], atol=1e-4
    )
    np.testing.assert_allclose(months["bill_1"], months["kwh"] / 2, atol=1e-4)
    assert loadflock.save(home, tmp_path, "zh").paths[-1].name == "report.html"


def test_the_command(run, folder, run_cli, tmp_path):
    done = run_cli("home", folder / "store", ID, "--run", folder / "run", "--out", tmp_path)
    summary = json.loads((tmp_path / "home_summary.json").read_text(encoding="utf-8"))
    assert summary["segment_name"] in done.stdout and summary["id"] == ID
    unknown = run_cli("home", folder / "store", "nobody", "--out", tmp_path)
    assert unknown.exit_code == 2 and 'No one home has the id "nobody"' in unknown.stderr
