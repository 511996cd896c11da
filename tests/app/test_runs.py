"""Jobs, as a page starts them."""

import io
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import psutil
from polars.testing import assert_frame_equal

import loadflock
from loadflock.app.runs import Runs
from loadflock.app.workbench import Workbench
from loadflock.meters.store.workbench import RUNS
from tests.app.client import MARKUP

FIXTURES = Path(__file__).parents[1] / "fixtures" / "released"


def as_text(source):
    return pl.read_csv(source, infer_schema=False)


def test_the_command_that_is_shown_repeats_the_run(app, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("loadflock.app.forms.as_typed.__defaults__", (False,))
    typed = re.search("<pre>(loadflock .*)</pre>", app.get("runs/2").text)[1]
    assert run_cli(*shlex.split(typed)[1:], "--out", tmp_path).exit_code == 0
    own = app.get("runs/2/files/assignments.csv").body
    assert_frame_equal(as_text(tmp_path / "assignments.csv"), as_text(own))


def test_a_failed_run_names_its_field_and_keeps_the_form_filled(app):
    for wrong, said in (("seven", "must be a whole number"), ("99", "30")):
        run = app.run("forecast", horizon=wrong, country="CN")
        assert run.state == "failed" and list(run.outcome.error.options) == ["horizon"]
        assert (
            "“Days ahead”" in run.outcome.error.text["en"] and said in run.outcome.error.text["en"]
        )
        assert not re.search("[a-z]{3}", run.outcome.error.text["zh"].replace(wrong, ""))
        page = app.get(f"runs/{run.number}").text
        assert f'name="horizon" value="{wrong}"' in page and 'name="country" value="CN"' in page


def test_a_download_holds_all_rows_that_match_and_no_formula(app):
    placed = as_text(app.bench.store / app.segmented.place / "assignments.csv")
    wanted = placed.filter(pl.col("mean_daily_kwh").cast(float) > 4, dwelling=f"'{MARKUP}")
    query = {"f.dwelling": MARKUP, "f.mean_daily_kwh": ">4", "sort": "id"}
    rows = as_text(app.get("customers", download="csv", **query).body)
    assert len(wanted) > 5
    assert_frame_equal(
        rows["id", "dwelling", "segment_name"], wanted["id", "dwelling", "segment_name"]
    )
    book = pl.read_excel(io.BytesIO(app.get("customers", download="xlsx", **query).body))
    assert book["id"].to_list() == wanted["id"].to_list()


def test_a_list_that_was_deleted_is_not_dropped_from_the_form_unseen(app):
    place = app.upload("medical.csv", b"id\n00350001\n", "target", "exclude")
    app.post(f"uploads/{app.bench.uploads.all()[0].number}/delete")
    assert (
        f'value="{place}" selected>medical.csv · deleted'
        in app.get("jobs/target", exclude=place).text
    )
    assert app.post("jobs/target", exclude=place).status == 422


def test_a_tariff_from_the_form_is_checked_and_offered(app):
    rows = {
        "window_name": ["Day", "Night"],
        "window_days": ["all"] * 2,
        "window_price": ["0.6", "0.3"],
    }
    gap = app.post("tariffs", name="Mine", window_hours=["07:00-22:00", "23:00-07:00"], **rows)
    assert gap.status == 422 and "22:00-23:00" in gap.text and 'value="Mine"' in gap.text
    saved = app.post("tariffs", name="Mine", window_hours=["07:00-23:00", "23:00-07:00"], **rows)
    assert "selected>Mine" in app.send("GET", saved.headers["Location"]).text
    tariff = loadflock.load_tariff(app.bench.path(app.bench.uploads.all()[0].place))
    assert [window.price for window in tariff.windows] == [0.6, 0.3]


def test_an_erasure_reaches_the_runs_and_the_uploads(app, tmp_path, homes):
    store = shutil.copytree(
        app.bench.store, tmp_path / "store", ignore=shutil.ignore_patterns(".lock")
    )
    gone, lists = "00350007", store / app.segmented.place / "assignments.csv"
    before = as_text(lists)
    loadflock.erase_customers(store, gone)
    files = [path for path in store.rglob("*") if path.is_file()]
    assert [path for path in files if gone.encode() in path.read_bytes()] == []
    assert_frame_equal(as_text(lists), before.filter(pl.col("id") != gone))
    assert not lists.with_name("results.xlsx").exists() and "kva.csv" in {own.name for own in files}
    assert len(Runs(store).all()) == len(app.bench.runs.all())
    later = loadflock.assign(store, lists.parent, previous_assignments=lists.parent)
    assert gone not in later.assignments["id"]


def test_a_stored_run_opens_and_one_that_was_cut_short_says_so(tmp_path):
    loadflock.import_meters(None, tmp_path, weather=loadflock.demo_homes(1, 7).weather)
    for name in ("0001-import", "0002-segment"):
        shutil.copytree(FIXTURES / "workbench-runs-1" / name, tmp_path / RUNS / name)
    bench = Workbench(tmp_path, "en")
    bench.close()
    segment, imported = bench.runs.all()
    assert (segment.state, segment.values) == ("interrupted", {"k": ["3"]})
    assert imported.state == "done" and imported.outcome.readings[0].columns["date"]["zh"]


def test_a_worker_that_dies_fails_its_run_and_no_other(app):
    """The undo waits for the store's lock, so the run is surely under way."""
    with app.holding_the_store():
        app.post("jobs/undo", number=99)
        app.wait(lambda runs: any("Waiting for another" in own["stage"] for own in runs.values()))
        worker = psutil.Process(app.bench.queue.active[0].process.pid)
        for process in (*worker.children(), worker):
            process.kill()
        app.wait()
    assert "stopped unexpectedly" in app.bench.runs.all()[0].outcome.error.text["en"]
    assert "no import 99" in app.run("undo", number=99).outcome.error.text["en"]
