import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests expect English, whatever the system's language.
for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES"):
    os.environ.pop(name, None)
os.environ["LANG"] = "C.UTF-8"

# CI runs these again on each other Python, and with the oldest libraries. They are the tests that
# lean most on the interpreter and on each library. `@pytest.mark.quick` adds any other.
QUICK = (
    "tests/cli/test_process.py::test_each_command",
    "tests/cluster/test_sweep.py",
    "tests/meters/reading/test_files.py",
    "tests/meters/test_calendar.py",
    "tests/meters/test_workers.py",
    "tests/segments/test_released.py",
    "tests/tables/test_output",
    "tests/test_docs.py::test_examples_run[customer-tables]",
    "tests/test_docs.py::test_examples_run[tutorial]",
    "tests/test_language.py",
)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(QUICK):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. Tests that need it skip when it is absent."""
    folder = Path(os.environ.get("LOADFLOCK_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("public data not found: set LOADFLOCK_DATA")
    return folder


@pytest.fixture(scope="session")
def run_cli():
    """Run a command in this process. An exception that users would see as a traceback raises."""
    from typer.testing import CliRunner

    from loadflock.cli import build_app

    def run(*arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two worker processes on loopback. One that is killed is replaced."""
    distributed = pytest.importorskip("distributed")
    # Some time after a death, Dask gives up a worker that is then absent, as after a second kill.
    pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
        silence_logs=logging.CRITICAL,
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, names)), None)
    if not chromium:
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
