import errno
import gc
import os
import subprocess
import sys
import threading

import pytest

from loadflock import InputError, cores
from loadflock.meters import workers
from loadflock.meters.workers import Workers

HOLDS_A_FOLDER = """
import pathlib, sys
from loadflock.tables.writing.work_folder import work_folder
with work_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "ids").touch()
    print("working", flush=True)
    sys.stdin.read()
"""


def test_the_next_run_clears_a_killed_runs_folder_but_no_other(tmp_path):
    (users := tmp_path / "loadflock-data" / "files").mkdir(parents=True)
    live = Workers(None, tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDS_A_FOLDER, tmp_path], **pipes) as run:
        assert run.stdout.readline() == "working\n"
        Workers(None, tmp_path).close()
        (ids,) = tmp_path.rglob("ids")
        run.kill()
    assert ids.exists()
    Workers(None, tmp_path).close()
    assert set(tmp_path.iterdir()) == {users.parent, live.folder.parent} and live.folder.is_dir()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_folder_is_private(tmp_path):
    held = Workers(None, tmp_path)
    assert held.folder.parent.stat().st_mode & 0o777 == 0o700


def test_the_folder_goes_with_its_last_reference_on_any_thread(tmp_path):
    held = [Workers(None, tmp_path)]
    (thread := threading.Thread(target=held.clear)).start()
    thread.join()
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space"), OSError("800 requested and 0 written")]
)
def test_a_full_work_disk_is_named(tmp_path, error):
    def write(_):
        raise error

    with pytest.raises(InputError, match=r"no room.*work_folder") as refusal:
        list(Workers(None, tmp_path).map(write, range(3)))
    assert f"{tmp_path}." in str(refusal.value)


@pytest.mark.parametrize(
    ("n_cores", "memory_gb", "expected"), [(16, 128, 16), (64, 8, 6), (2, 24, 2), (8, 0.5, 1)]
)
def test_threads_are_limited_by_cores_and_memory_alone(monkeypatch, n_cores, memory_gb, expected):
    monkeypatch.setattr(workers, "available_cores", lambda: n_cores)
    monkeypatch.setattr(workers, "memory_bytes", lambda: memory_gb * 1e9)
    assert workers.thread_count() == expected


def test_limits_set_from_outside_count(monkeypatch, tmp_path):
    (tmp_path / "none").write_bytes(b"max\n")
    (tmp_path / "limit").write_bytes(b"500000000\n")
    monkeypatch.setattr(
        cores, "_MEMORY_LIMITS", [tmp_path / name for name in ("none", "limit", "x")]
    )
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert cores.memory_bytes.__wrapped__() == 500_000_000
    assert cores.available_cores.__wrapped__() == 1
