"""What reaches the terminal."""

import io
import os
import re
import sys

import pytest

import loadflock
from loadflock.cli.terminal import allow_chinese, showing

CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b\r\u202e"
SHOWN = r"\x1b]0;title\x07\x1b[2J\x9b\r\u202e"


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    return loadflock.demo_homes(40, 28).write(tmp_path_factory.mktemp("homes"))[0]


def test_control_characters_in_a_finding_are_shown_as_text(run_cli, readings, tmp_path):
    name = "".join(f"\\u{ord(letter):04x}" for letter in CONTROLS)
    (tmp_path / "plan.toml").write_text(f'name = "a{name}"\nprice = 1', encoding="utf-8")
    plans = "--current", "basic", "--proposed", tmp_path / "plan.toml"
    result = run_cli("tariff", readings, *plans, "--k", 1, "--out", tmp_path)
    assert SHOWN in result.stdout and not re.search("[\x1b\x07\x9b\u202e]", result.output)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such file names")
@pytest.mark.parametrize("exists", [True, False])
def test_so_are_those_in_a_description_or_an_error(run_cli, tmp_path, exists):
    path = tmp_path / "a\x07\x9b2J.csv"
    if exists:
        path.write_text("date,kWh\n2024-01-01,5\n2024-01-02,6\n", encoding="utf-8")
    result = run_cli("inspect", path)
    assert result.exit_code == (0 if exists else 2)
    assert r"a\x07\x9b2J.csv" in result.output


@pytest.mark.parametrize(("page", "written_as"), [("cp1252", "utf-8"), ("gbk", "gbk")])
def test_a_log_takes_chinese_under_any_code_page(page, written_as):
    log = io.TextIOWrapper(io.BytesIO(), page, write_through=True)
    allow_chinese(log)
    log.write("已生成")
    assert log.buffer.getvalue().decode(written_as) == "已生成"


@pytest.mark.parametrize("command", ["segment", "tariff", "target", "forecast"])
def test_every_meter_command_says_how_it_read_the_files(run_cli, readings, tmp_path, command):
    plans = ["--current", "basic", "--proposed", "night"] if command == "tariff" else []
    result = run_cli(command, readings, *plans, "--k", 2, "--out", tmp_path, "--lang", "zh")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    first_screen = page[page.index("<main>") : page.index('<nav class="contents">')]
    findings = loadflock.read_meters(readings).findings
    assert {each.material for each in findings} == {True, False}
    for finding in findings:
        sentence = finding.sentence.render("zh")[:12]
        assert (sentence in result.stdout, sentence in first_screen) == (finding.material,) * 2
        assert sentence in page
    assert "正在写入结果" in result.stderr


def test_libraries_are_not_invited_to_write_colours(monkeypatch):
    """Colorama would reset a terminal's colours on exit, and the code would be shown as text."""
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with showing("en", lambda: None):
        assert not sys.stdout.isatty() and not sys.stderr.isatty()
