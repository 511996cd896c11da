"""What only a process of its own can show: start-up, and being stopped."""

import os
import signal
import subprocess
import sys

import pytest

import loadflock
from loadflock.cli import COMMANDS

# The real command, which tells the test once it is half way through writing, and waits there.
PAUSED_WHILE_WRITING = """
import time
from loadflock.cli import main
from loadflock.tables.writing import xlsx as workbook

def pause(path, tables):
    path.write_bytes(b"half")
    print("writing", flush=True)
    time.sleep(60)

workbook.write_workbook = pause
main()
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples(run_cli, command):
    assert f"  loadflock {command} " in run_cli(command, "--help").stdout


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "loadflock", "segment", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "polars", "numba", "sklearn", "plotly"}


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    return loadflock.demo_homes(30, 30).write(tmp_path_factory.mktemp("homes"))[0]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_earlier_outputs_whole(run_cli, readings, tmp_path, name, status):
    out, work = tmp_path / "out", tmp_path / "work"
    work.mkdir()
    run_cli("segment", readings, "--k", 2, "--out", out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    options = ["segment", readings, "--k", "3", "--out", out, "--work-folder", work]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PAUSED_WHILE_WRITING, *options], **pipes) as run:
        assert run.stdout.readline() == "writing\n"
        run.send_signal(getattr(signal, name))
        assert "Traceback" not in run.communicate(timeout=30)[1] and run.returncode == status
    assert {path: path.read_bytes() for path in out.iterdir() if path.is_file()} == before
    if name == "SIGTERM":
        assert set(out.iterdir()) == set(before) and not any(work.iterdir())
