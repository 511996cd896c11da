import json

import pytest

from tests.meters.reading.exports import Homes

HOMES = Homes(minutes=15)
TEXT = HOMES.long("meter,time,value", "{id},{end},{kw}")


def test_json(run_cli, save):
    found = json.loads(run_cli("inspect", save(TEXT), "--unit", "kw", "--json").stdout)
    assert found["import_kwh"] == pytest.approx(HOMES.kwh.sum())
    keys = "meters", "export_kwh", "interval_minutes", "first_start"
    assert [found[key] for key in keys] == [2, 0, 15, "2024-07-12T00:00"]
    assert [finding["code"] for finding in found["findings"]] == ["read_as"]


def test_text(run_cli, save):
    shown = run_cli("inspect", save(TEXT + "004711,2024-07-15 00:15,x1\n"), "--unit", "kW").stdout
    for fact in ("a row per reading", "id: meter", "stamped at the end", "15 minutes", "line 578"):
        assert fact in shown


def test_chinese(run_cli, save):
    shown = run_cli(
        "inspect", save(TEXT + TEXT.splitlines()[1]), "--unit", "kW", "--lang", "zh"
    ).stdout
    for fact in ("每个读数一行", "按结束时刻标记", "15 分钟", "2 已纳入", "只计一次"):
        assert fact in shown


def test_a_guess_that_matters_stops_the_command(run_cli, save):
    result = run_cli("inspect", save(TEXT))
    assert (result.exit_code, "--unit" in result.stderr) == (2, True)
