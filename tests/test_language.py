import ast
import re
from importlib import import_module
from inspect import getsource, signature
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest
from typer.main import get_command

import loadflock
from loadflock import language
from loadflock.cli import build_app
from loadflock.customers.classify.inputs import Metric, Vote
from loadflock.customers.columns import Role
from loadflock.customers.compare import methods as compare
from loadflock.households import naming
from loadflock.households.settling import CAUSES
from loadflock.language.status import Status, status_phrase
from loadflock.meters.features.catalogue import CATALOGUE
from loadflock.meters.traits.api import TRAITS
from loadflock.planning.areas.loading import AreaStatus
from loadflock.planning.forecasts.api import REGRESSORS
from loadflock.planning.forecasts.results import Verdict
from loadflock.planning.targets.results import REASONS
from loadflock.planning.tariffs.billing import PARTS
from loadflock.planning.tariffs.bills import PERCENTILES
from loadflock.planning.tariffs.tariff import DayChoice
from loadflock.report.page import Blocks
from loadflock.segments.results import KReason
from loadflock.segments.settings import METHODS, OWN_SETTINGS
from loadflock.settings import Scaling

SOURCE = Path(loadflock.__file__).parent
TREES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}
PHRASES = {
    f"{path.stem}.{name}": forms
    for path in SOURCE.glob("language/*.toml")
    for name, forms in language._topic(path.stem).items()
}


def fields(text):
    return {field for _, field, _, _ in Formatter().parse(text) if field}


def test_every_phrase_has_both_languages_with_the_same_fields():
    assert PHRASES
    for key, forms in PHRASES.items():
        assert set(forms) - {"en_one"} == {"en", "zh"}, key
        assert fields(forms["en"]) == fields(forms["zh"]), key


@pytest.mark.parametrize(
    ("template", "in_python", "on_command_line"),
    [
        ("[[date_order]]", "date_order", "--date-order"),
        ("[[unit=kWh]], [[k={count}]]", 'unit="kWh", k=1', "--unit kWh, --k 1"),
        ("[[multiply=False]]", "multiply=False", "--no-multiply"),
        ("[[n_homes|homes=5]]", "n_homes=5", "--homes 5"),
        ("[[sheet={name}]]", 'sheet="a {b} [[k]]"', '--sheet "a {b} [[k]]"'),
        ("{name}", "a {b} [[k]]", "a {b} [[k]]"),
    ],
)
def test_options_are_named_as_the_caller_types_them(
    monkeypatch, template, in_python, on_command_line
):
    monkeypatch.setattr(language, "_topic", lambda _: {"advice": {"en": "", "en_one": template}})
    phrase = language.Phrase("sample.advice", name="a {b} [[k]]", count=1)
    assert str(phrase) == in_python
    with language.naming_flags():
        assert str(phrase) == on_command_line


def strings_of(node):
    """Patterns for the strings that an expression can be, as far as its text shows."""
    if isinstance(node, ast.IfExp):
        return strings_of(node.body) + strings_of(node.orelse)
    if isinstance(node, ast.JoinedStr):
        parts = (re.escape(p.value) if isinstance(p, ast.Constant) else ".+" for p in node.values)
        return ["".join(parts)]
    return [re.escape(node.value)] if isinstance(getattr(node, "value", None), str) else []


def keys_named_by(call, module):
    """Patterns for the phrases that one call asks for."""
    first = strings_of(call.args[0]) if call.args else []
    if isinstance(call.func, ast.Name):
        maker = getattr(module, call.func.id, None)
        if maker is language.Phrase:
            return first
        if getattr(maker, "__qualname__", "").startswith("phrases_of."):
            return [name if r"\." in name else maker("").key + name for name in first]
    blocks = getattr(module, getattr(getattr(call.func, "value", None), "id", ""), None)
    if not isinstance(blocks, Blocks):
        return []
    names = {
        "chart": [f"{name}_title" for name in first],
        "figure": first,
        "sections": [f"section_{keyword.arg}" for keyword in call.keywords],
    }
    return [f"{blocks.topic}.{name}" for name in names.get(call.func.attr, [])]


def calls_in_source():
    for path, tree in TREES.items():
        if "phrase" in path.read_text(encoding="utf-8").lower():
            module = import_module(
                ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
                    ".__init__"
                )
            )
            yield from ((node, module) for node in ast.walk(tree) if isinstance(node, ast.Call))


def test_every_phrase_that_the_source_names_exists():
    wanted = {key for call, module in calls_in_source() for key in keys_named_by(call, module)}
    every_key = "\n".join(PHRASES)
    assert len(wanted) > 400
    assert [key for key in wanted if not re.search(f"(?m)^{key}$", every_key)] == []


def built_at_run_time():
    """The keys that are put together from a code, for every code there is."""
    habits = re.findall(r'"(\w+)": ', getsource(naming._fitting_names))
    yield from (status_phrase(status).key for status in Status)
    yield from (f"tables.role_{role}" for role in Role)
    yield from (f"segments.method_{name}" for name in METHODS)
    yield from ("segments.mostly_too", "segments.often_too")
    yield from (f"segments.setting_{name}" for name in OWN_SETTINGS)
    yield from (f"segments.k_{reason}" for reason in get_args(KReason))
    yield from (f"segments.scaling_{name}" for name in get_args(get_args(Scaling)[0]))
    yield from (f"homes.{part}_{habit}" for habit in habits for part in ("name", "advice"))
    for name, feature in CATALOGUE.items():
        yield from (f"features.{name}", f"features.needs_{feature.span}")
        yield f"features.needs_{feature.needs or 'use'}"
        yield f"features.means_{name}" if name != "shape" else "features.shape_at"
    yield from (f"compare.{name.replace('-', '_')}" for name in compare.METHODS)
    yield from (f"classify.{name}" for name in (*get_args(Metric), *get_args(Vote)))
    yield from (f"forecast.{name}" for name in REGRESSORS)
    yield from (f"forecast.found_{name}" for name in get_args(Verdict) if name != "untested")
    yield from (f"areas.{status}" for status in AreaStatus if status != "no_readings")
    yield from (f"tariff.days_{days}" for days in get_args(DayChoice) if days != "all")
    yield from (f"tariff.part_{part}" for part in PARTS)
    yield from (f"tariff.p{p}{unit}" for p in PERCENTILES for unit in ("", "_percent"))
    for trait in TRAITS:
        yield from (f"traits.{trait}", f"traits.load_{trait}", f"traits.action_{trait}")
    for cause in CAUSES:
        yield from (f"memory.because_{cause}", f"segment_report.cause_{cause}")
    yield from (reason.key for reason in REASONS.values())


def test_every_code_has_its_phrase():
    assert [key for key in built_at_run_time() if key not in PHRASES] == []


def test_every_phrase_is_used():
    """Loosely: its name, or what its name is built from, occurs somewhere in the source."""
    templates = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.html"))
    words = set(re.findall(r'word\(["\'](\w+)', templates))
    patterns = {f"{start}.+" for start in re.findall(r'word\("(\w+)" ~', templates)}
    for node in (node for tree in TREES.values() for node in ast.walk(tree)):
        if isinstance(node, ast.JoinedStr):
            [pattern] = strings_of(node)
            patterns.update([pattern] if re.fullmatch(r"[\w.+\\]*\w\w[\w.+\\]*", pattern) else [])
        elif isinstance(node, ast.Constant):
            words.add(node.value)
        elif isinstance(node, ast.keyword):
            words.add(f"section_{node.arg}")
        elif isinstance(node, ast.AnnAssign):
            words.add(getattr(node.target, "id", None))
    built = re.compile("|".join(patterns - {".+_title", ".+_caption", ".+_means", "section_.+"}))
    unused = []
    for key in PHRASES.keys() - set(built_at_run_time()):
        if key.startswith("help."):  # tests/cli/test_help.py holds those
            continue
        name = key.partition(".")[2]
        forms = {key, name, re.sub("_(title|caption|means)$", "", name)}
        if not forms & words and not any(map(built.fullmatch, forms)):
            unused.append(key)
    assert unused == []


def test_every_option_that_a_phrase_names_is_a_flag_and_a_keyword():
    commands = get_command(build_app()).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    public = [getattr(loadflock, name) for name in loadflock.__all__]
    callables = [each for each in public if each is not loadflock.InputError]
    keywords = {name for each in callables for name in signature(each).parameters}
    for key, forms in PHRASES.items():
        named = {form: set(language.OPTION.findall(text)) for form, text in forms.items()}
        assert {each[:2] for each in named["en"]} == {each[:2] for each in named["zh"]}, key
        for keyword, flag, _ in set().union(*named.values()):
            assert keyword in keywords, key
            assert f"--{flag or keyword.replace('_', '-')}" in flags, key


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{x:.0%}", 0.004, "0.4%"),
        ("{x:.0%}", 0.997, "99.7%"),
        ("{x:.1%}", float("nan"), "–"),
        ("{x:kW}", 50_000.0, "50,000 kW"),
        ("{x:kW}", 500_000.0, "500 MW"),
        ("{x:kWh}", 2.5e8, "250 GWh"),
        ("{x:.3}", "0.12345", "0.1"),
    ],
)
def test_numbers_in_phrases_are_formatted_as_in_tables(monkeypatch, template, value, text):
    monkeypatch.setattr(language, "_topic", lambda _: {"figure": {"en": template}})
    assert str(language.Phrase("sample.figure", x=value)) == text


def test_every_phrase_is_given_the_facts_that_it_names():
    """Where a call shows all its facts. An error that is seldom raised would otherwise hide it."""
    lacking = []
    for call, module in calls_in_source():
        given = {keyword.arg for keyword in call.keywords}
        if isinstance(call.func, ast.Name) and None not in given:
            keys = (re.sub(r"\\(.)", r"\1", key) for key in keys_named_by(call, module))
            lacking += [
                key for key in keys if key in PHRASES and fields(PHRASES[key]["en"]) - given
            ]
    assert lacking == []
