"""Help pages, mistakes on the command line, and the choice of language."""

import json
import plistlib
import re
import shlex
import sys
from pathlib import Path

import pytest

from loadflock import language
from loadflock.cli import COMMANDS, help, options_of
from loadflock.language import LANGUAGES, Phrase
from loadflock.language.system import system_language

OPTIONS = {command: options_of(command) for command in COMMANDS}
ENGLISH_SENTENCE = re.compile(r"\b[A-Za-z][a-z]+ (the|is|of|to|a|for|be|not)\b")


def test_each_command_and_option_has_help_and_no_help_is_left_over():
    used = {option.help.key for options in OPTIONS.values() for option in options}
    used |= {f"help.{name}.{part}" for name in OPTIONS for part in ("about", "examples")}
    used |= {"help.help", "help.version", "help.loadflock.about", "help.loadflock.examples"}
    assert {f"help.{name}" for name in language._topic("help")} == used


def test_each_placeholder_has_its_chinese():
    shown = {option.placeholder("zh") for options in OPTIONS.values() for option in options}
    assert set(re.findall("[A-Z]{3,}", " ".join(shown))) <= {"CSV", "YYYY"}


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_examples_use_only_flags_that_exist(lang):
    for key in (key for key in language._topic("help") if key.endswith(".examples")):
        text = Phrase(f"help.{key}").render(lang).replace("\n  ", " ")
        for _, command, *words in map(shlex.split, text.splitlines()):
            flags = {flag for option in OPTIONS[command] for flag in option.flags}
            assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, key


def test_an_option_has_a_label_a_hint_and_a_kind():
    options = {option.name: option for option in OPTIONS["target"]}
    by = options["by"]
    assert (by.label("en"), by.label("zh")) == ("Peak to relieve", "削峰对象")
    assert by.hint("en").startswith("The system's") and by.choices == ["system", "area"]
    assert (options["seed"].hint("zh"), options["seed"].kind, options["k"].choices) == ("", int, [])
    assert options["files"].is_repeated and options["files"].kind is Path


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_a_chinese_page_fits_the_terminal_and_loses_no_word(run_cli, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    page = run_cli("segment", "--help", "--lang", "zh").stdout
    lines = page[page.index("参数：") :].splitlines()
    assert max(map(help._width, lines)) <= min(columns, 100)
    assert not any(line.strip().startswith(tuple("，。、）")) for line in lines)
    for option in OPTIONS["segment"]:
        assert "".join(option.help.render("zh").split()) in "".join(page.split())


@pytest.mark.parametrize(
    "arguments", ["--lang zh -h", "--lang=ZH --help", "--lang zh demo -h", "demo -h --lang zh"]
)
def test_the_language_may_stand_anywhere(run_cli, arguments):
    result = run_cli(*arguments.split())
    assert result.exit_code == 0 and result.stdout.startswith("用法：loadflock ")


@pytest.mark.parametrize(
    ("arguments", "english", "chinese"),
    [
        ("segmnt", "No such command 'segmnt'. Did you mean segment?", "是否应为 segment？"),
        ("--lang {lang}", "Missing command.", "缺少命令。"),
        ("segment", "Missing argument 'FILE'.", "缺少参数“文件”：用电数据。"),
        ("tariff a.csv", "Missing option '--current'.", "缺少选项 --current"),
        ("segment a.csv --wether w", "No such option: --wether. Did", "是否应为 --weather？"),
        ("--colour", "No such option: --colour.", "没有 --colour 这个选项。"),
        ("segment a.csv --k", "'--k' requires an argument", "选项 --k 后面缺少取值。"),
        ("inspect a.csv --json=1", "does not take a value", "选项 --json 不需要取值。"),
        ("segment a.csv --seed x", "'--seed': must be a whole", "--seed 的取值无效：必须是整数。"),
        ("target a.csv --chance x", "must be a valid number", "必须是数字"),
        ("demo --homes 3", "a whole number, 40 or more", "不小于 40 的整数"),
        ("demo --lang fr", "'--lang': must be en, zh.", "可选值为 en、zh。"),
        ("cluster my file.csv", "extra arguments: file.csv.", "有多余的参数：file.csv。"),
        ("tariff --show-example x", "'--show-example': must be", "可选值为 basic、"),
    ],
)
def test_a_mistake_is_explained_in_either_language(
    run_cli, monkeypatch, arguments, english, chinese
):
    result = run_cli(*arguments.format(lang="en").split())
    assert result.exit_code == 2 and english in result.stderr
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    result = run_cli(*arguments.format(lang="zh").split())
    assert result.exit_code == 2 and chinese in result.stderr
    assert not ENGLISH_SENTENCE.search(result.stderr)


def test_a_command_speaks_the_systems_language_unless_told_otherwise(run_cli, monkeypatch):
    assert "错误：" in run_cli("--lang", "zh", "inspect", "absent.csv").stderr
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert "错误：" in run_cli("inspect", "absent.csv").stderr
    assert "Error: " in run_cli("inspect", "absent.csv", "--lang", "en").stderr


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "zh_CN.GB18030"}, "zh"),
        ({"LANG": "zh_TW.UTF-8", "LC_ALL": ""}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_CN"}, "zh"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, "zh"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
    ],
)
def test_the_locale_variables_are_read_in_order(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert system_language() == expected


def test_a_mac_without_them_goes_by_its_first_preferred_language(monkeypatch, tmp_path):
    monkeypatch.delenv("LANG")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    assert system_language() == "en"
    preferences = tmp_path / "Library/Preferences/.GlobalPreferences.plist"
    preferences.parent.mkdir(parents=True)
    languages = {"AppleLanguages": ["zh-Hans-CN", "en"]}
    preferences.write_bytes(plistlib.dumps(languages, fmt=plistlib.FMT_BINARY))
    assert system_language() == "zh"


def test_what_a_chinese_input_method_types_is_understood(run_cli, tmp_path):
    readings, customers = tmp_path / "电量.csv", tmp_path / "档案.csv"
    rows = (f"{home},2025-01-{day:02},{home}" for home in (1, 2) for day in range(1, 29))
    readings.write_text("\n".join(["户号,日期,用电量(kWh)", *rows]), encoding="utf-8")
    customers.write_text("户号,台区\n1,东\n2,西", encoding="utf-8")
    typed = "——customers", customers, "－－ｗｈｅｒｅ", "台区＝西", "--timezone", "北京时间"
    result = run_cli("inspect", readings, *typed, "–json")
    assert json.loads(result.stdout)["import_kwh"] == 2 * 28
