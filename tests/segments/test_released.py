"""Files as a release wrote them must keep their meaning. Add fixtures, and never change these."""

import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import loadflock

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
SCORES = json.loads((RELEASED / "scores.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", SCORES)
def test_a_released_model_scores_as_it_did(kind):
    (model,) = RELEASED.glob(f"{kind}-model-?.json")
    if kind == "homes":
        result = loadflock.assign(loadflock.read_meters(RELEASED / "readings.csv"), model)
    else:
        table = "mixed-table.csv" if kind == "medoids" else "table.csv"
        result = loadflock.assign_table(RELEASED / table, model)
    for column, expected in SCORES[kind].items():
        assert result.assignments[column].to_list() == pytest.approx(expected, abs=1e-5)


def test_a_released_model_can_be_refitted():
    model = loadflock.load_model(RELEASED / "homes-model-1.json")
    days = loadflock.read_meters(loadflock.demo_homes(60, 365, faults=False).readings)
    refit = loadflock.segment(days, previous=model, k=4)
    assert [each.name for each in refit.model.segments] == [each.name for each in model.segments]


def test_a_released_settings_file_is_obeyed(run_cli, tmp_path):
    files = RELEASED / "readings.csv", "--config", RELEASED / "settings-1.toml"
    assert run_cli("segment", *files, "--out", tmp_path).exit_code == 0
    used = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))["settings"]
    expected = {"k": 3, "m": 1.5, "seed": 7, "scaling": "robust", "swarm": "Swarm(particles=10)"}
    assert used.items() >= (expected | {"peak_window": "08:00-11:00,18:00-21:00"}).items()
    assert used["features"][-1] == "rest_day_ratio"


@pytest.mark.parametrize("key", ["method", "scaling"])
def test_a_model_that_names_an_unknown_setting_is_refused(key, tmp_path):
    model = json.loads((RELEASED / "homes-model-1.json").read_text(encoding="utf-8"))
    model["fitted_with"][key] = "x"
    (tmp_path / "model.json").write_text(json.dumps(model), encoding="utf-8")
    with pytest.raises(
        loadflock.InputError, match=f"is damaged: fitted_with: {key} = 'x': must be"
    ):
        loadflock.load_model(tmp_path)


def later(days):
    """The released readings, so many days on."""
    readings = pl.read_csv(RELEASED / "readings.csv", schema_overrides={"meter_id": pl.String})
    return loadflock.read_meters(
        readings.with_columns(pl.col("date").str.to_date() + timedelta(days))
    )


@pytest.mark.parametrize(
    ("folder", "periods"),
    [("run-0.1.0", ["2025-07"]), ("memory-1", ["2025-07", "2025-08"])],
)
def test_a_released_run_folder_can_be_followed(folder, periods):
    model, earlier = RELEASED / "homes-model-1.json", RELEASED / folder
    result = loadflock.assign(later(62), model, previous_assignments=earlier)
    assert result.history.columns == ["id", *periods, "2025-09"]
    for column in (*result.history[:, 1:], result.assignments["previous_segment"]):
        assert column.to_list() == SCORES["homes"]["segment"]
    assert result.memory.homes["known_days"].to_list() == [14 * (len(periods) + 1)] * 8
