"""The examples in the docs run, in a folder that holds the demo's output.

A page's `python` blocks share a namespace. In a `console` block each `$ loadflock` line must
succeed. A `toml` block that starts with `# name.toml` is written to that file.
"""

import doctest
import glob
import re
import shlex
import shutil
from pathlib import Path

import pytest

import loadflock

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo_folder(run_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run_cli("demo", "--out", folder, "--homes", 150).exit_code == 0
    return folder


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def commands(block):
    for line in re.findall(r"^\$ loadflock (.*)", block.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(line, comments=True)
        yield [found for word in words for found in sorted(glob.glob(word)) or [word]]  # noqa: PTH207


@each_page([page for page in PAGES if BLOCK.search(page.read_text("utf-8"))])
def test_examples_run(page, demo_folder, run_cli, tmp_path, monkeypatch):
    shutil.copytree(demo_folder, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "console":
            for command in commands(block):
                result = run_cli(*command)
                assert result.exit_code == 0, (command, result.output)
        elif named := re.match(r"# (\S+\.toml)\n", block):
            Path(named[1]).write_text(block, "utf-8")


def test_the_chinese_tutorial_gives_the_commands_that_are_run_for_the_english():
    english, chinese = (
        re.findall(r"^(?:\$ )?(loadflock .*)", re.sub('".*?"', "", page.read_text("utf-8")), re.M)
        for page in (ROOT / "docs/start/tutorial.md", ROOT / "docs/start/tutorial.zh.md")
    )
    assert english and chinese == english


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


def test_the_reference_lists_every_public_name():
    pytest.importorskip("mkdocs")
    from tools.docs_hooks import on_page_markdown

    page = on_page_markdown((ROOT / "docs" / "reference" / "api.md").read_text("utf-8"))
    assert sorted(re.findall(r"^::: loadflock\.(\w+)", page, re.MULTILINE)) == loadflock.__all__


def docstring_examples():
    """The docstrings of public names, and of their methods, that hold examples."""
    public = {name: getattr(loadflock, name) for name in loadflock.__all__}
    found = (doctest.DocTestFinder().find(each, name) for name, each in public.items())
    return [test for tests in found for test in tests if test.examples]


@pytest.mark.parametrize("docstring", docstring_examples(), ids=lambda test: test.name)
def test_docstring_examples(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.DocTestRunner(optionflags=flags).run(docstring).failed
