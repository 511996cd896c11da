"""The options of the commands, against the jobs that they stand for."""

import inspect
import re

import pytest
from typer.main import get_command

import loadflock
from loadflock.cli import build_app, options_of
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.segments.settings import METHODS
from tests.test_api import JOBS, defaults_of

COMMANDS = get_command(build_app()).commands
JOB_OF = {"tariff": "compare_tariffs", "target": "rank_targets", "cluster": "cluster_table"}
JOB_OF |= {"areas": "assess_areas"}
JOB_OF |= {"design": "design_tariff", "evaluate": "evaluate_events"}
JOB_OF |= {"compare": "compare_methods"} | {name: name for name in JOBS if name in COMMANDS}
# Options that are not the job's: of reading, of saving, and those that stand for another keyword.
OTHERS = {*MeterSource.__annotations__, *WeatherSource.__annotations__, "config", "out", "lang"}
OTHERS |= {"tariff", "show_example", "single_file"}


@pytest.mark.parametrize(("command", "job"), JOB_OF.items())
def test_each_option_is_a_keyword_and_its_help_gives_the_true_default(command, job):
    keywords, settings = inspect.signature(getattr(loadflock, job)).parameters, JOBS[job]
    for option in options_of(command):
        assert option.name in keywords or option.name in OTHERS, option.name
        if option.default is not None and option.name in settings.model_fields:
            typed = settings.picked_from(dict(defaults_of(job)) | {option.name: option.default})
            assert getattr(typed, option.name) == getattr(defaults_of(job), option.name)


def test_the_help_names_every_method():
    [option] = (each for each in options_of("segment") if each.name == "method")
    assert re.findall(r"[\w-]+(?=[,.]| or)", option.hint("en")) == list(METHODS)
    assert re.findall(r"[a-z-]+", option.hint("zh")) == list(METHODS)
    assert all(f'"{name}"' in loadflock.segment.__doc__ for name in METHODS)


@pytest.mark.parametrize(
    ("arguments", "table", "message"),
    [
        (["--horizon", 99], "", "Error: --horizon 99: must be less than or equal to 30."),
        (["--horizon", 99, "--lang", "zh"], "", "错误：--horizon 99：不能大于 30。"),
        ([], "horizon = 99", "Error: horizon = 99: must be"),
        ([], "horizn = 9", 'unknown key "horizn" (did you mean "horizon"?)'),
        ([], "model = 3", "holds no model"),
    ],
)
def test_a_bad_setting_is_named_as_it_was_given(run_cli, tmp_path, arguments, table, message):
    (tmp_path / "settings.toml").write_text(f"[forecast]\n{table}", encoding="utf-8")
    options = "--config", tmp_path / "settings.toml", "--out", tmp_path / "out"
    result = run_cli("forecast", tmp_path / "never_read.csv", *options, *arguments)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize("command", ["cluster", "rfm", "classify", "compare"])
def test_an_unknown_key_of_a_table_command_is_refused_by_name(run_cli, tmp_path, command):
    table = "table" if command == "cluster" else command
    (tmp_path / "settings.toml").write_text(f"[{table}]\ncolour = 1", encoding="utf-8")
    result = run_cli(command, "never_read.csv", "--config", tmp_path / "settings.toml")
    assert result.exit_code == 2 and 'unknown key "colour"' in result.stderr
