import tomllib
from importlib.resources import files
from string import Formatter

import pytest

from loadflock import language


def fields(text):
    return {field for _, field, _, _ in Formatter().parse(text) if field}


def test_every_phrase_has_both_languages_with_the_same_fields():
    topics = [path for path in files("loadflock.language").iterdir() if path.name.endswith(".toml")]
    assert topics
    for topic in topics:
        for name, phrase in tomllib.loads(topic.read_text(encoding="utf-8")).items():
            assert set(phrase) - {"en_one"} == {"en", "zh"}, (topic.name, name)
            assert fields(phrase["en"]) == fields(phrase["zh"]), (topic.name, name)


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
