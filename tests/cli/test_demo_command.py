import re

import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock.language import has_phrase


def test_demo_finds_the_planted_groups_and_says_what_to_open(run_cli, tmp_path):
    run = run_cli("demo", "--out", tmp_path, "--homes", 120, "--days", 200, "--lang", "zh")
    assert run.exit_code == 0
    folders = "import assign tariff target forecast areas registers bills compare"
    for folder in ("", *folders.split()):
        report = tmp_path / folder / "report.html"
        assert report.is_file()
        assert str(report) in run.stdout
    found = pl.read_csv(tmp_path / "assignments.csv", schema_overrides={"id": pl.String})
    homes = found.join(loadflock.demo_homes(120, 200).truth, on="id")
    assert len(homes) == 120
    assert homes["fault"].is_null().equals(homes["status"] == "ok")
    placed = homes.filter(status="ok")
    assert adjusted_rand_score(placed["group"], placed["segment"]) > 0.9
    assert english_in(run.stderr) == []
    lists = {
        path.stem for path in tmp_path.rglob("*.csv") if path.parent.name not in ("data", "home")
    }
    assert [name for name in lists if not has_phrase(f"app.list_{name}")] == ["memory"]
    for path in tmp_path.rglob("results.xlsx"):
        for name, sheet in pl.read_excel(path, sheet_id=0, infer_schema_length=0).items():
            cells = (cell for column in sheet for cell in column.drop_nulls().unique())
            assert english_in(" ".join([*sheet.columns, *cells])) == [], (path, name)


def english_in(text):
    """Words in lower case, other than the names of files."""
    return re.findall(r"(?<![\w.])[a-z][a-z_]{2,}(?![\w.])", text, re.ASCII)


def test_an_unwritable_folder_stops_the_demo_before_any_work(run_cli, tmp_path):
    (tmp_path / "forecast").touch()
    run = run_cli("demo", "--out", tmp_path)
    assert run.exit_code == 2
    assert "is a file, not a folder" in run.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("mine", ["another file", "a file of the same name", "a note inside"])
def test_the_demo_spares_a_store_that_holds_other_data(run_cli, tmp_path, mine):
    store, homes = tmp_path / "data" / "store", loadflock.demo_homes(3, 7)
    readings = homes.write(store.parent if mine == "a note inside" else tmp_path)[0]
    source = homes.write_last_month(tmp_path) if mine == "another file" else readings
    loadflock.import_meters(source, store)
    if mine == "a note inside":
        (store / "days" / "notes.txt").touch()
    run = run_cli("demo", "--out", tmp_path, "--homes", 40, "--days", 120)
    assert run.exit_code == 2 and "other files have been imported" in run.stderr
    assert loadflock.describe_store(store).homes == 3
