from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import loadflock
from tests.planning.building import day_table


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planning")
    readings, weather, customers = loadflock.demo_homes(70, 75).write(folder)
    loadflock.save(loadflock.segment(loadflock.read_meters(readings), k=3), folder)
    return readings, weather, customers, folder / "model.json"


def table(path):
    return pl.read_csv(path, schema_overrides={"id": pl.String})


def test_tariff_gives_the_reference_bills_from_daily_data(run_cli, tmp_path):
    lines = [
        f"{name},2024-06-{day:02},{kwh / 30}"
        for name, kwh in (("001", 200.5), ("002", 500))
        for day in range(1, 31)
    ]
    (daily := tmp_path / "daily.csv").write_text("\n".join(["id,date,kWh", *lines]), "utf-8")
    (mine := tmp_path / "mine.toml").write_text(
        run_cli("tariff", "--show-example", "basic").stdout, "utf-8"
    )
    command = ("tariff", daily, "--current", "fujian-tiers", "--out", tmp_path, "--proposed")
    assert run_cli(*command, mine).exit_code == 0
    bills = table(tmp_path / "bills.csv")
    assert bills["id"].to_list() == ["001", "002"]
    expected = np.array([[200.5, 99.93415, 113.26], [500, 289.15, 269]])
    assert bills["kwh", "bill_current", "bill_proposed"].to_numpy() == pytest.approx(expected)

    refused = run_cli(*command, "night")
    assert (refused.exit_code, "daily totals" in refused.stderr) == (2, True)
    assert table(tmp_path / "bills.csv").equals(bills)


def test_tariff_uses_the_models_segments(run_cli, files, tmp_path):
    readings, _, _, model = files
    plans = ("--current", "basic", "--proposed", "night", "--proposed", "demand-charge")
    assert run_cli("tariff", readings, *plans, "--model", model, "--out", tmp_path).exit_code == 0
    bills, assigned = table(tmp_path / "bills.csv"), table(model.with_name("assignments.csv"))
    assert bills["id", "segment"].equals(assigned["id", "segment"])
    assert bills["bill_proposed_2"].null_count() == 0


def test_by_default_the_report_of_the_segments_is_spared(run_cli, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_cli("target", files[0], "--k", 1).exit_code == 0
    assert [path.parent.name for path in tmp_path.rglob("report.html")] == ["target"]


def test_target_takes_its_settings_from_a_file_and_options_win(run_cli, files, tmp_path):
    readings, _, _, model = files
    first = loadflock.rank_targets(loadflock.read_meters(readings), k=1).homes["id"][0]
    (tmp_path / "no.txt").write_text(first, "utf-8")
    (tmp_path / "c.toml").write_text(
        f"[target]\ntarget_kw = 999\nexclude = '{tmp_path}/no.txt'", "utf-8"
    )
    options = ("--config", tmp_path / "c.toml", "--target-kw", 0.5, "--model", model)
    assert run_cli("target", readings, *options, "--out", tmp_path).exit_code == 0
    targets = table(tmp_path / "targets.csv")
    assert first not in targets["id"]
    assert (first, "excluded") in table(tmp_path / "left_out.csv").rows()
    promised_kw = targets.filter("selected")["promised_kw"].cum_sum()
    assert promised_kw[-2] < 0.5 <= promised_kw[-1]


def test_a_trial_is_evaluated_and_its_response_is_planned_with(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial = loadflock.demo_homes(90, 60).trial()
    trial.write(".")
    for name, homes in trial.customers.group_by("group"):
        trial.readings.join(homes, on="meter_id", how="semi").write_csv(f"{name[0]}.csv")
    trial.customers.filter(group="treated").write_csv("listed.csv")
    evaluate = "evaluate", "--events", "events.csv", "--k", 1, "--customers"
    by_column = "trial_customers.csv", "trial_readings.csv", "--control", "group=control"
    assert run_cli(*evaluate, *by_column, "--out", "column").exit_code == 0
    assert (
        run_cli(*evaluate, "listed.csv", "treated.csv", "--control", "control.csv").exit_code == 0
    )
    effects = pl.read_csv("out/evaluate/effects.csv")
    assert effects.equals(pl.read_csv("column/effects.csv")) and effects["homes"].item() == 46

    shared = "control.csv", "--response", "out/evaluate", "--k", 1
    assert "“peak” events" in run_cli("target", *shared).stdout
    assert "measured elasticity" in run_cli("design", *shared, "--current", "basic").stdout
    plans = "--current", "basic", "--proposed", "out/design/design_1.toml"
    assert run_cli("tariff", *shared, *plans).exit_code == 0
    designed, billed = (
        pl.read_csv(f"out/{name}.csv") for name in ("design/designs", "tariff/plans")
    )
    assert designed["peak_kw_after_shifting"][0] == billed["peak_kw_after_shifting"][1]


def test_forecast_writes_the_total_the_segments_and_the_areas(run_cli, files, tmp_path):
    readings, weather, customers, model = files
    inputs = ("--weather", weather, "--customers", customers, "--model", model)
    options = ("--test-days", 20, "--horizon", 10, "--country", "CN", "--out", tmp_path)
    assert run_cli("forecast", readings, *inputs, *options).exit_code == 0
    backtest = pl.read_csv(tmp_path / "backtest.csv")
    assert (len(backtest), backtest.columns[:3]) == (20, ["date", "actual_kwh", "forecast_kwh"])
    total = pl.read_csv(tmp_path / "forecast.csv")["forecast_kwh"]
    assert len(total) == 10
    for name in ("segments", "areas"):
        parts = pl.read_csv(tmp_path / f"forecast_{name}.csv")["forecast_kwh"]
        assert parts.sum() == pytest.approx(total.sum())
    for name, n_days in (("forecast", 10), ("backtest", 20)):
        curve = pl.read_csv(tmp_path / f"{name}_curve.csv")
        assert (len(curve), curve.columns[:3]) == (
            48 * n_days,
            ["start", "actual_kw", "forecast_kw"],
        )


def test_changing_later_readings_in_the_file_changes_no_earlier_forecast(files):
    readings, weather, _, _ = files
    frame = pl.read_csv(readings, try_parse_dates=True)
    later = pl.col("date") >= (first_later := frame["date"].unique().sort()[-10])
    # A gap just before midnight is filled towards the first altered reading.
    eve = pl.col("date") == first_later - timedelta(days=1)
    gap = eve & (pl.nth(0) == frame.filter(eve)[0, 0])
    frame = frame.with_columns(pl.when(~gap).then(pl.nth(-1)))
    altered = frame.with_columns(pl.col(pl.Float64) * pl.when(later).then(40).otherwise(1))
    before, after = (
        loadflock.forecast(loadflock.read_meters(each), weather, test_days=20).backtest
        for each in (frame, altered)
    )
    assert before.drop("actual_kwh").head(11).equals(after.drop("actual_kwh").head(11))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tariff", "--current", "basic", "--proposed", "nope.toml"), "neither a file nor"),
        (("tariff", "--current", "basic", "--proposed", "night", "b.toml"), "before each tariff"),
        (("tariff", "--current", "basic", "--proposed", "night", "--m", "1"), "greater than 1"),
        (("target", "--window", "17:15-17:30"), "must be longer"),
        (("target", "--shed-share", "30"), "--shed-share 30"),
        (("target", "--exclude", "absent.csv"), "absent.csv"),
        (("target", "--response", "absent.csv"), "absent.csv"),
        (("evaluate", "--events", "absent.csv"), "absent.csv"),
        (("design", "--current", "basic", "--periods", "7"), "--periods 7"),
        (("forecast", "--country", "Narnia"), "no holiday calendar"),
        (("forecast", "--model", "absent.json"), "absent.json"),
    ],
)
def test_mistakes_show_before_the_readings_are_read(run_cli, tmp_path, arguments, message):
    result = run_cli(*arguments, tmp_path / "never_read.csv", "--out", tmp_path / "out")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_the_hour_that_clocks_repeat_is_billed_but_makes_no_peak():
    ends = (datetime(2023, 10, 1), datetime(2023, 10, 31, 23))
    start = pl.datetime_range(*ends, "1h", time_zone="Europe/London", eager=True)
    kwh = np.where(start.dt.hour() < 7, 2, np.where(start.dt.hour() == 18, 3, 1))
    times = start.dt.to_string("%FT%R%:z")
    days = loadflock.read_meters(pl.DataFrame({"id": "a", "start": times, "kwh": kwh}))
    bills = loadflock.compare_tariffs(days, {"price": 1}, "night")
    assert (bills.current.revenue, bills.peak.kw) == (kwh.sum(), 3)
    assert set(loadflock.rank_targets(days).peak_hours["start"].dt.hour()) == {18}
    assert loadflock.forecast(days).peak.days["actual_kw"].to_numpy() == pytest.approx(3)


@pytest.mark.parametrize(
    ("price", "daily_charge", "suspect"), [(0.25, 0.6, False), (25, 0.6, True), (0.25, 60, True)]
)
def test_pence_among_pounds_are_pointed_out(tmp_path, price, daily_charge, suspect):
    plans = {"price": 0.2, "currency": "£"}, {"price": price, "daily_charge": daily_charge}
    result = loadflock.compare_tariffs(day_table(np.full((1, 10, 1), 10.0)), *plans)
    findings = loadflock.save(result, tmp_path).findings
    assert findings[0].startswith("Check the tariffs") == suspect
    assert "from £20.00 to £" in findings[-1]


def test_hours_of_a_tariff_are_not_laid_on_market_time(tmp_path):
    days = [f"300,202401{day:02},{'1,' * 48}A,,,20240201000000," for day in range(1, 32)]
    lines = ["100,NEM12,202402010000,A,B", "200,4102000001,E1,1,E1,N1,M1,KWH,30,", *days, "900"]
    (file := tmp_path / "nem.csv").write_text("\n".join(lines), encoding="utf-8")
    market = loadflock.read_meters(file)
    demand = {"price": 1, "demand": [{"price_per_kw": 5}]}
    assert loadflock.compare_tariffs(market, {"price": 1}, demand).homes == 1
    demand["demand"][0]["hours"] = "17:00-20:00"
    for plan in (demand, "time-of-use"):
        with pytest.raises(loadflock.InputError, match="market time"):
            loadflock.compare_tariffs(market, "basic", plan)
    local = loadflock.read_meters(file, timezone="Australia/Sydney")
    assert loadflock.compare_tariffs(local, "basic", "time-of-use").homes == 1


def test_the_encoding_reaches_the_exclusion_list(run_cli, tmp_path):
    readings = loadflock.demo_homes(12, 21).readings
    first = readings.columns[0]
    readings = readings.with_columns(pl.format("дом{}", first).alias(first))
    (tmp_path / "a.csv").write_text(readings.write_csv(), encoding="koi8-r")
    (tmp_path / "no.txt").write_text(readings[first][0], encoding="koi8-r")
    options = "--exclude", tmp_path / "no.txt", "--encoding", "koi8-r", "--out", tmp_path / "out"
    assert "removes 1 home" in run_cli("target", tmp_path / "a.csv", *options).stdout
