"""Every error and warning can be said in Chinese, whatever lies behind it."""

import ast
import datetime
import errno
import re
from pathlib import Path

import pytest

import loadflock
from loadflock.errors import InputError, refusal_of
from loadflock.language.causes import cause_of
from loadflock.settings import Settings, read_toml
from tests.test_api import JOBS
from tests.test_language import SOURCE, TREES

ENGLISH = re.compile(r"[A-Za-z']+ [a-z]+\b")
# These tell a programmer of a mistake, and no command can raise them.
FOR_PROGRAMMERS = {"cluster/kernels/vector.py"}


def is_english(node):
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    texts = (getattr(part, "value", None) for part in parts)
    return any(isinstance(text, str) and ENGLISH.search(text) for text in texts)


def test_nothing_is_raised_warned_of_or_printed_in_bare_english():
    """mypy holds the rest: `InputError` and `warn` take only a phrase."""
    speaks = re.compile(r"(Error|Warning|TooLittleData|BadParameter|warn|print|echo|stage)$")
    bare = [
        f"{path.name}:{call.lineno}"
        for path, tree in TREES.items()
        if path.relative_to(SOURCE).as_posix() not in FOR_PROGRAMMERS
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and any(map(is_english, call.args))
        if speaks.search(ast.unparse(call.func))
    ]
    assert bare == []


def test_no_librarys_message_becomes_the_fact_of_a_phrase():
    """`cause_of` says it in both languages."""
    raw = re.compile(r"(str\(error\)|error|error\.strerror)")
    passed = [
        f"{path.name}:{node.lineno}"
        for path, tree in TREES.items()
        for raised in ast.walk(tree)
        if isinstance(raised, ast.Raise) and raised.exc
        for node in ast.walk(raised.exc)
        if isinstance(node, ast.keyword) and raw.fullmatch(ast.unparse(node.value))
    ]
    assert passed == []


def kinds_of(settings):
    for kind in settings.__subclasses__():
        yield from (kind, *kinds_of(kind))


def test_any_wrong_setting_is_refused_in_chinese():
    assert set(JOBS.values()) <= set(kinds_of(Settings))
    wrong = ("电", "", -1, 1e30, 1.5, ["电"], [[]], {"电": 1}, datetime.time(1))
    refusals = set()
    for kind in set(kinds_of(Settings)):
        for values in ({key: value} for key in kind.model_fields for value in wrong):
            try:
                kind.parse(values)
            except InputError as error:
                refusals.add(error.render("zh"))
    assert len(refusals) > 500
    assert [text for text in refusals if ENGLISH.search(text) or "[str" in text] == []


@pytest.mark.parametrize(
    ("name", "content", "read", "chinese"),
    [
        ("a.toml", b"k = 1\nk = 2\n", read_toml, "第 2 行第 6 列设置项或设置表重复"),
        ("a.toml", b"\nk 1\n", read_toml, "第 2 行第 3 列缺少等号"),
        ("model.json", b'{\n"a": }', loadflock.load_model, "第 2 行第 6 列内容无法解析"),
        ("a.gz", b"\x1f\x8b\x08" + b"\0" * 9, loadflock.read_meters, "已损坏或不完整"),
        ("a.parquet", b"PAR1" + b"\0" * 20, loadflock.read_meters, "已损坏或不完整"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", loadflock.read_meters, "已损坏"),
    ],
)
def test_a_damaged_file_is_refused_in_chinese(tmp_path, name, content, read, chinese):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError) as raised:
        read(tmp_path / name)
    said = raised.value.render("zh").replace(str(tmp_path), "")
    assert chinese in said and not ENGLISH.search(said)


def test_every_failure_of_the_system_is_said_in_chinese():
    for code in errno.errorcode:
        assert not ENGLISH.search(cause_of(OSError(code, "Some words")).render("zh"))
    denied = refusal_of(PermissionError(errno.EACCES, "Permission denied", Path("a.csv")))
    assert (str(denied), denied.render("zh")) == (
        "a.csv: permission denied.",
        "a.csv：没有访问权限。",
    )
