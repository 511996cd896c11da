import json

import numpy as np
import polars as pl
import pytest

import loadflock
from tests.segments.building import homes_kwh


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    kwh, _ = homes_kwh({"low": 12, "day": 10, "night": 8}, 35)
    ids = ["=1+1", "007", *(f"H{home}" for home in range(28))]
    hours = np.datetime64("2024-01-01T00", "ms") + np.arange(35 * 24) * np.timedelta64(1, "h")
    path = tmp_path_factory.mktemp("readings") / "readings.csv"
    frame = {"id": np.repeat(ids, len(hours)), "time": np.tile(hours, 30), "kwh": kwh.ravel()}
    pl.DataFrame(frame).write_csv(path, datetime_format="%Y-%m-%d %H:%M", float_precision=3)
    return path


def summary(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def test_segment_then_assign_then_refit_in_place(run_cli, readings, tmp_path):
    first, later = tmp_path / "first", tmp_path / "later"
    assert run_cli("segment", readings, "--out", first).exit_code == 0
    model, earlier = first / "model.json", ["--previous-assignments", first]
    assert run_cli("assign", readings, "--model", model, *earlier, "--out", later).exit_code == 0
    homes = pl.read_csv(later / "assignments.csv").drop("previous_segment", "period_segment")
    assert homes.equals(pl.read_csv(first / "assignments.csv"))
    matrix = pl.read_csv(later / "migration.csv").select("to_1", "to_2", "to_3", "left")
    np.testing.assert_array_equal(matrix, np.diag([12, 10, 8, 0]))
    assert (
        run_cli("segment", readings, "--previous", model, *earlier, "--out", first).exit_code == 0
    )
    assert summary(first)["migration"]["moved_share"] == 0


def test_options_win_over_the_settings_file(run_cli, readings, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(
        '[features]\nfeatures = ["tiers"]\n[clustering]\nk = 2\nm = 1.3\n[swarm]\nmax_rounds = 3\n'
    )
    options = ["--config", config, "--k", 3, "--tariff", "fujian-tiers", "--country", "cn"]
    run = run_cli("segment", readings, *options, "--out", tmp_path)
    assert run.exit_code == 0 and "cooling_slope" in run.output
    used = summary(tmp_path)["settings"]
    assert used["swarm"] == "Swarm(max_rounds=3)"
    assert [used[key] for key in ("k", "m", "country", "tier_limits_kwh")] == [
        3,
        1.3,
        "CN",
        [200, 400],
    ]


def test_a_bad_swarm_setting_is_refused_before_any_reading(run_cli, tmp_path):
    (tmp_path / "settings.toml").write_text("[swarm]\nparticles = 0", "utf-8")
    run = run_cli("segment", "absent.csv", "--config", tmp_path / "settings.toml")
    assert run.exit_code == 2 and "particles must be a whole number from 1" in run.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "1"], "--k 1: must be"),
        (["--features", "volatilty"], "Did you mean volatility"),
        (["--method", "magic"], "pso-fcm"),
        (["--previous", "absent.json"], "no model at absent.json"),
    ],
)
def test_bad_options_are_refused_before_any_reading(run_cli, tmp_path, options, message):
    run = run_cli("segment", tmp_path / "absent.csv", *options, "--out", tmp_path / "out")
    assert run.exit_code == 2 and message in run.output and not (tmp_path / "out").exists()


def test_files_like_the_model_s_own_are_read_as_those_were(run_cli, readings, tmp_path):
    first, later, fresh = (tmp_path / name for name in ("first", "later", "fresh"))
    assert run_cli("segment", readings, "--stamps", "end", "--k", 3, "--out", first).exit_code == 0
    assert run_cli("assign", readings, "--model", first, "--out", later).exit_code == 0
    assert (later / "assignments.csv").read_bytes() == (first / "assignments.csv").read_bytes()
    told = run_cli("assign", readings, "--model", first, "--stamps", "start", "--out", fresh)
    assert "stamped at the start" in told.stdout


def names_in(folder):
    return pl.read_csv(folder / "segments.csv").select("segment_name", "advice").rows()


def test_a_renamed_segment_lasts_through_assign_and_a_refit_in_place(run_cli, readings, tmp_path):
    first, later = tmp_path / "first", tmp_path / "later"
    run_cli("segment", readings, "--k", 3, "--out", first)
    run = run_cli("rename", first, "night HEAVY", "--name", "Owls {x}", "--name-zh", "夜猫子")
    assert run.exit_code == 0 and "Segment 3 is “Owls {x}”" in run.stdout
    assert run_cli("rename", first / "model.json", 3, "--advice", "Call them.").exit_code == 0
    run_cli("assign", readings, "--model", first, "--out", later, "--lang", "zh")
    assert names_in(later)[2] == ("夜猫子", "Call them.")
    advice = pl.read_csv(later / "assignments.csv").filter(segment=3)["advice"]
    assert advice.str.ends_with("Call them.").all()
    assert run_cli("segment", readings, "--previous", first, "--out", first).exit_code == 0
    assert names_in(first)[2] == ("Owls {x}", "Call them.")
    fresh = run_cli("segment", readings, "--out", first)
    assert "model_before.json" in fresh.stderr
    assert loadflock.load_model(first / "model_before.json").segments[2].name.zh == "夜猫子"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([9, "--name", "x"], "no segment “9”. It has 1 “"),
        ([1], "nothing to change"),
        ([1, "--name", " "], "cannot be empty"),
        ([1, "--name", "Night heavy"], "two segments have"),
    ],
)
def test_a_bad_renaming_changes_nothing(run_cli, result, tmp_path, arguments, message):
    (path := tmp_path / "mine.json").write_text(result.model.to_json(), encoding="utf-8")
    run = run_cli("rename", path, *arguments)
    assert run.exit_code == 2 and message in run.stderr.lower().replace("it has", "It has")
    assert loadflock.load_model(path) == result.model


def test_a_model_edited_by_hand_can_be_renamed_and_stays_guarded(result, tmp_path):
    loadflock.save(result, tmp_path)
    path = tmp_path / "model.json"
    path.write_text(path.read_text("utf-8").replace("Night heavy", "Owls"), "utf-8")
    loadflock.rename_segment(tmp_path, 1, name_zh="小户")
    names = [each.name for each in loadflock.load_model(tmp_path).segments]
    assert (names[0].en, names[0].zh, names[2].en) == ("Low and regular", "小户", "Owls")
    with pytest.raises(loadflock.InputError, match="has been changed"):
        loadflock.save(result, tmp_path)
