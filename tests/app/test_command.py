"""`loadflock app`, with a visit in place of the wait for Ctrl-C."""

from queue import Queue

import pytest

from loadflock.app import demo, server
from loadflock.app.forms import form_of
from tests.app.client import Client


@pytest.fixture
def visiting(monkeypatch, run_cli):
    monkeypatch.setattr(demo, "_HOMES", 20)
    monkeypatch.setattr(demo, "_DAYS", 40)

    def run(visit, *arguments):
        monkeypatch.setattr(server, "_wait_for_ctrl_c", lambda served: visit(Client(served)))
        return run_cli("app", *arguments)

    return run


def test_the_demo_opens_beside_a_new_store_and_leaves_nothing(visiting, tmp_path, monkeypatch):
    opened, seen = Queue(), []
    monkeypatch.setattr("webbrowser.open", opened.put)

    def visit(app):
        assert opened.get(timeout=60) == app.served.ticket and "打开演示" in app.get().text
        assert app.post("open-demo").headers["Location"] == f"{app.root}demo/"
        assert (
            "模拟数据" in app.get("demo/").text and "readings_2025-02" in app.get("demo/data").text
        )
        assert (app.bench.runs.all(), app.bench.uploads.all()) == ([], [])
        again = visiting(None, tmp_path, "--no-browser")
        assert f"open already, at {app.served.address}" in again.stdout
        seen.append(app.served.address)

    done = visiting(visit, tmp_path, "--lang", "zh")
    assert done.exit_code == 0 and seen[0] in done.stdout
    assert not (tmp_path / "workbench/.address").exists()


def test_the_demo_fills_its_forms_and_only_an_empty_store(visiting, tmp_path):
    def visit(app):
        runs = app.bench.runs.all()
        assert len(runs) == 7
        assert all(run.values.keys() <= form_of(run.command).fields.keys() for run in runs)

    assert visiting(visit, tmp_path, "--demo", "--no-browser").exit_code == 0
    refused = visiting(visit, tmp_path, "--demo", "--no-browser")
    assert refused.exit_code == 2 and "invented homes must not get into it" in refused.stderr


def test_a_port_that_is_taken_is_named(visiting, app, tmp_path):
    refused = visiting(None, tmp_path, "--port", app.port, "--no-browser")
    assert refused.exit_code == 2 and f"port {app.port}" in refused.stderr
