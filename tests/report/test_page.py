"""The page model, the template and the charts, apart from any job."""

import json
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.language import Phrase, Verbatim
from loadflock.language.numbers import number, percent
from loadflock.language.plain import as_json
from loadflock.report import charts, theme
from loadflock.report.charts import Chart, Wrapped
from loadflock.report.page import (
    Bullets,
    Card,
    Column,
    KeyFigure,
    Note,
    Page,
    Report,
    Row,
    Section,
    Table,
)
from loadflock.tables.writing.output import write_outputs

MARKUP = '<img src=x onerror="alert(1)"></script><!--<a href="x">&amp; %{x} {0}'


class Sample(loadflock.Result):
    """A kind of result whose every text is markup."""

    kind = "sample"


def sample_page(_):
    x, blue = np.arange(3.0), theme.colour(1)
    named = Chart(
        "named",
        MARKUP,
        [charts.bars([MARKUP, "002"], [1, 2], MARKUP, blue)],
        charts.category_axis(MARKUP),
        layout={"shapes": [charts.marker_line(y=1, label=MARKUP)]},
        caption=MARKUP,
    )
    curve = [*charts.band(x, x - 1, x + 1, "", blue), charts.line(x, [1, np.nan, 2], "", blue)]
    table = Table([MARKUP, Column(MARKUP, ".0%", bar=True)], [[MARKUP, 0.5], ["", None]], MARKUP)
    card = Card(MARKUP, blue, [Row([named, Chart("curve", "", curve), None])], MARKUP)
    sections = [Section(MARKUP, [card, Note(MARKUP), Bullets([MARKUP])]), Section("Empty", [None])]
    return Page(MARKUP, MARKUP, [KeyFigure(MARKUP, MARKUP)], [table], sections)


@pytest.fixture(autouse=True)
def sample_kind(monkeypatch):
    report = Report(
        ("summary.json", "sometimes.csv"),
        lambda *_: {"summary.json": {"say": Phrase("page.findings"), "x": np.float32("nan")}},
        findings=lambda _: [Verbatim(MARKUP)],
        notes=lambda _: [Verbatim(MARKUP)],
        page=sample_page,
    )
    monkeypatch.setitem(
        sys.modules, "loadflock.report.pages.sample", SimpleNamespace(REPORT=report)
    )


def test_save_writes_in_the_language_asked_for_and_removes_stale_files(tmp_path):
    write_outputs(tmp_path, {"sometimes.csv": "of an earlier run"})
    saved = loadflock.save(Sample(), tmp_path, "zh")
    assert sorted(saved.paths) == sorted(tmp_path.glob("[!.]*"))
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    assert summary == {"say": "主要结论", "x": None}


def test_save_refuses_what_it_cannot_report(tmp_path):
    with pytest.raises(loadflock.InputError, match="A list has no report"):
        loadflock.save([], tmp_path)
    with pytest.raises(loadflock.InputError, match='"fr"'):
        loadflock.figures(Sample(), "fr")


def test_figures_are_valid_plotly_figures_with_escaped_text():
    figures = loadflock.figures(Sample())
    assert list(figures) == ["named", "curve"]
    assert figures["named"].layout.title.text.startswith("&lt;img")
    assert figures["curve"].data[-1].y == (1, None, 2)


def test_markup_stays_text_and_charts_export_as_svg(tmp_path, open_report):
    loadflock.save(Sample(), tmp_path)
    report = open_report(tmp_path / "report.html")
    assert report.page.locator("main img, main a:not(nav a)").count() == 0
    for place in ("h1", "h3", "td", ".legendtext", ".xtick text", ".xtitle", ".shape-label-text"):
        assert report.page.locator(place).first.text_content() == MARKUP
    assert report.page.locator(".xtick text").nth(1).text_content() == "002"
    assert "Empty" not in report.text
    with report.page.expect_download() as download:
        report.page.get_by_role("button", name="SVG").first.click()
    assert download.value.suggested_filename == "named.svg"
    assert MARKUP in "".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert report.problems == []


@pytest.mark.parametrize(
    ("value", "text"),
    [(7, "7"), (0.0, "0"), (8.3, "8.30"), (99.97, "100"), (-1234.5, "-1,234"), (np.nan, "–")],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_percentage_never_rounds_to_none_or_all():
    shares = (0, 0.00001, 0.004, 0.42, 0.996, 0.99999, 1, None)
    assert [*map(percent, shares)] == ["0%", "<0.1%", "0.4%", "42%", "99.6%", ">99.9%", "100%", "–"]


def test_labels_wrap_by_the_room_that_they_take():
    assert Wrapped("Large and volatile", 10).render() == "Large and\nvolatile"
    assert Wrapped("用电量大且波动明显", 10).render() == "用电量大且\n波动明显"


def test_arrays_dates_and_series_become_json():
    dates = np.array(["2025-01-31"], "M8[D]")
    values = [dates, pl.Series(dates), np.array([[1, np.inf]]), np.int8(3), range(2)]
    assert as_json(values, "en") == [["2025-01-31"], ["2025-01-31"], [[1, None]], 3, [0, 1]]


def test_rounding_for_the_page_keeps_small_differences_between_large_values():
    assert charts.compact(1e6 + np.array([0.00123456, 0.01])) == pytest.approx(
        1e6 + np.array([0.00123456, 0.01]), abs=1e-6
    )
