import os
import socket
import sys

import polars as pl
import pytest

from loadflock import InputError, demo_homes, read_meters
from loadflock.meters.reading import pipeline
from loadflock.meters.workers import Workers

psutil = pytest.importorskip("psutil")

TARIFFS = ("--current", "fujian-tiers", "--proposed", "time-of-use")


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """The same readings in files by meter and in files by day."""
    folder, readings = tmp_path_factory.mktemp("exports"), demo_homes(60, 40).readings
    for name, key in ("by_meter", pl.col("meter_id").str.tail(1)), ("by_day", "date"):
        (folder / name).mkdir()
        for (value,), part in readings.group_by(key):
            part.write_csv(folder / name / f"{value}.csv")
    return folder


@pytest.fixture(autouse=True)
def several_buckets(monkeypatch):
    monkeypatch.setattr(pipeline, "BUCKET_READINGS", (10_000, 10_000))


def tables_in(folder):
    tables = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    assert tables
    return tables


def run_to_tables(run_cli, out, *arguments):
    result = run_cli(*arguments, "--out", out)
    assert result.exit_code == 0, result.output
    return tables_in(out)


@pytest.fixture(scope="module")
def segmented(exports, run_cli):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "BUCKET_READINGS", (10_000, 10_000))
        run_to_tables(run_cli, exports / "alone", "segment", exports / "by_meter", "--k", 3)
    return exports / "alone"


@pytest.mark.parametrize("split", ["by_meter", "by_day"])
def test_segment_writes_the_same_tables(client, exports, segmented, run_cli, tmp_path, split):
    options = "--k", 3, "--scheduler", client.scheduler.address
    found = run_to_tables(run_cli, tmp_path, "segment", exports / split, *options)
    assert found == tables_in(segmented)


@pytest.mark.parametrize("command", [("assign",), ("tariff", *TARIFFS)], ids=["assign", "tariff"])
def test_scores_and_bills_are_the_same(client, exports, segmented, run_cli, tmp_path, command):
    command = *command, "--model", segmented / "model.json"
    alone = run_to_tables(run_cli, tmp_path / "alone", *command, exports / "by_meter")
    spread = *command, exports / "by_day", "--scheduler", client.scheduler.address
    assert run_to_tables(run_cli, tmp_path / "spread", *spread) == alone


@pytest.mark.parametrize("command", ["evaluate", "design", "target"])
def test_responses_and_designs_are_the_same(client, exports, run_cli, tmp_path, command):
    (tmp_path / "events.csv").write_text("date,hours\n2025-01-20,18:00-21:00", encoding="utf-8")
    options = {"evaluate": ("--events", tmp_path / "events.csv"), "design": TARIFFS[:2]}
    arguments = command, *options.get(command, ()), "--k", 1
    alone = run_to_tables(run_cli, tmp_path / "alone", *arguments, exports / "by_meter")
    spread = *arguments, exports / "by_day", "--scheduler", client.scheduler.address
    assert run_to_tables(run_cli, tmp_path / "spread", *spread) == alone


def test_buckets_are_worked_on_by_the_workers(client, exports):
    days = read_meters(exports / "by_day", scheduler=client)
    pids = set(days.map(lambda _: os.getpid(), "Asking"))
    assert pids and pids <= set(client.run(os.getpid).values())


def test_a_worker_that_dies_in_a_task_changes_nothing(
    client, exports, segmented, run_cli, tmp_path, monkeypatch
):
    marker, build_bucket = tmp_path / "died", pipeline.build_bucket

    def build_then_die_once(job, partitions):
        result = build_bucket(job, partitions)
        if partitions[0] == 0 and not marker.exists():
            marker.touch()
            os._exit(1)
        return result

    monkeypatch.setattr(pipeline, "build_bucket", build_then_die_once)
    options = "--k", 3, "--scheduler", client.scheduler.address
    found = run_to_tables(run_cli, tmp_path / "out", "segment", exports / "by_day", *options)
    assert marker.exists() and found == tables_in(segmented)


def test_many_small_items_come_back_in_order(client):
    assert list(Workers(client, None).map(abs, range(0, -5000, -1))) == list(range(5000))


@pytest.mark.skipif(sys.platform != "linux", reason="macOS and Wine do not list sockets for us")
def test_local_listens_on_loopback_and_leaves_nothing_behind(tmp_path):
    def children():
        return {child.pid for child in psutil.Process().children(recursive=True)}

    before, workers = children(), Workers("local", tmp_path)
    pids = set(workers.map(lambda _: os.getpid(), range(4)))
    ours = children() - before | {os.getpid()}
    sockets = [each for each in psutil.net_connections() if each.pid in ours]
    workers.close()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert os.getpid() not in pids and not any(map(psutil.pid_exists, pids))
    assert not list(tmp_path.iterdir())


def test_a_bad_file_gives_the_same_message(client, run_cli, tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(b"\x1f\x8b\x08\x00 cut short")
    command = "inspect", tmp_path / "cut.csv.gz"
    alone, spread = run_cli(*command), run_cli(*command, "--scheduler", client.scheduler.address)
    assert spread.exit_code == 2 and spread.output.splitlines()[-1] == alone.output.splitlines()[-1]


@pytest.mark.parametrize("scheduler", ["", "locl"])
def test_what_is_no_address_is_refused(scheduler):
    with pytest.raises(InputError, match='must be "local" or an address'):
        Workers(scheduler, None)


def test_an_address_where_nothing_listens(monkeypatch):
    monkeypatch.setattr("loadflock.meters.scheduler._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(InputError, match="No Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        Workers(f"tcp://127.0.0.1:{reserved.getsockname()[1]}", None)


def test_workers_must_share_the_folder_and_the_version(client, monkeypatch, tmp_path):
    from loadflock.meters import scheduler

    with pytest.raises(InputError, match="Give a work_folder"):
        scheduler.connect(client, 1, tmp_path / "not mounted", None)
    monkeypatch.setattr(scheduler, "version", lambda _: f"0.{os.getpid()}")
    with pytest.raises(InputError, match="Install Loadflock"):
        Workers(client, None)


def test_a_lost_connection_is_explained(cluster):
    client = pytest.importorskip("distributed").Client(cluster, set_as_default=False)
    workers = Workers(client, None)
    results = workers.map(abs, range(1000))
    next(results)
    client.close()
    with pytest.raises(InputError, match="was lost"):
        list(results)


def test_without_dask_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "loadflock.meters.scheduler", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"loadflock\[dask\]"):
        Workers("local", None)


@pytest.mark.parametrize("command", [("segment",), ("tariff", *TARIFFS)], ids=["segment", "tariff"])
def test_an_absent_gpu_is_refused_before_reading(run_cli, monkeypatch, tmp_path, command):
    monkeypatch.setitem(sys.modules, "cupy", None)
    (tmp_path / "empty.csv").touch()
    result = run_cli(*command, tmp_path / "empty.csv", "--device", "cuda", "--out", tmp_path / "o")
    assert result.exit_code == 2 and "loadflock[gpu]" in result.output
