"""Charts as a reader uses them: hovers, zoom, a phone, a resized window and paper."""

import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.language import Verbatim, say
from loadflock.language.numbers import money, number
from loadflock.report import charts, rendering, theme
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Column, Table

NAMES = [Verbatim(f"{n}. Large and volatile homes", f"{n}. 高耗波动型用户") for n in range(1, 9)]
DATES = np.datetime64("2025-01-01") + np.arange(365)


def blocks():
    hours, power = charts.slot_hours(48), axis("kW")
    days = [line(hours, 100 * n + np.arange(48), e, theme.colour(n)) for n, e in enumerate(NAMES)]
    year = line(DATES, np.arange(365) / 7, "", theme.GREY)
    shares = bars(np.linspace(0, 0.875, 8), range(8), "", theme.GREY, orientation="h")
    counts = charts.count_matrix(np.arange(64).reshape(8, 8) * 1000)
    rows, columns = charts.row_axis(NAMES), charts.column_axis(NAMES)
    return [
        Chart("day", "", days, charts.hour_axis(), power),
        Chart("year", "", [year], charts.date_axis(), axis("%{y} a <day>")),
        Chart("shares", "", [shares], axis(Verbatim("Share", "占比"), ".0%"), rows),
        Chart("counts", "", [counts], columns, rows, height=400),
        Table([NAMES[0], *map(Column, NAMES)], [[name, *range(8)] for name in NAMES]),
    ]


@pytest.fixture
def open_charts(open_report, tmp_path):
    def open_(lang, *device, **more):
        scripts = f"<script>{rendering.plotly_script()};{rendering.page_script()}</script>"
        head = f"<meta name=viewport content='width=device-width'><style>{rendering.stylesheet()}"
        body = f"<main>{rendering.blocks_html(blocks(), lang)}</main>{scripts}"
        path = tmp_path / "page.html"
        path.write_text(f"<!DOCTYPE html><meta charset=utf-8>{head}</style>{body}", "utf-8")
        return open_report(path, *device, **more)

    return open_


def chart(report, name):
    box = report.page.locator(f"[data-name={name}]")
    box.scroll_into_view_if_needed()
    return box


def point_at(report, box, across, down=0.5):
    """Move the mouse to shares of a chart's plotting area."""
    area = box.locator(".nsewdrag").bounding_box()
    x, y = area["x"] + across * area["width"], area["y"] + down * area["height"]
    report.page.mouse.move(x, y, steps=2)
    return x, y


def hover(report, name, *place):
    point_at(report, box := chart(report, name), *place)
    report.page.wait_for_timeout(80)  # Plotly answers the mouse every 50 ms
    box.locator(".hovertext").wait_for()
    return box.locator(".hovertext .line").all_text_contents()


def ticks_after_zoom(report, name, start, end):
    box = chart(report, name)
    point_at(report, box, start)
    report.page.mouse.down()
    point_at(report, box, end)
    with_ticks = box.evaluate_handle(
        "box => [new Promise(told => box.once('plotly_relayout', told))]"
    )
    report.page.mouse.up()
    with_ticks.evaluate("async ([zoomed]) => { await zoomed }")
    return box.locator(".xtick text").all_text_contents()


def test_hovers_and_zoomed_axes_give_times_and_units(open_charts):
    report = open_charts("zh")
    assert hover(report, "day", 18.75 / 24, 0.1) == ["8. 高耗波动型用户", "18:30", "737 kW"]
    date, value = hover(report, "year", 0.5)
    day = (np.datetime64(date) - DATES[0]).astype(int)
    assert value == f"%{{y}} a <day>: {day / 7:.3g}"
    point_at(report, shares := chart(report, "shares"), 0.3, 15 / 16)
    assert shares.locator(".hovertext").text_content() == "占比：87.5%"

    times = ticks_after_zoom(report, "day", 17.1 / 24, 20.1 / 24)
    assert sorted(times) == ["17:30", "18:00", "18:30", "19:00", "19:30", "20:00"]
    days = " ".join(ticks_after_zoom(report, "year", 0.5, 0.5 + 3.4 / 364))
    assert "2025-07-03" in days and "12:00" in days
    report.page.get_by_role("button", name="显示全部").first.click()
    assert "06:00" in chart(report, "day").locator(".xtick text").all_text_contents()
    assert report.problems == []


def test_on_a_phone_nothing_overprints_and_a_swipe_scrolls_the_page(open_charts):
    report = open_charts("zh", 390, has_touch=True, is_mobile=True)
    assert report.faults == []
    before = (box := chart(report, "day")).locator(".xtick text").all_text_contents()
    x, y = point_at(report, box, 0.5, 0.9)
    screen = report.page.context.new_cdp_session(report.page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
        finger = [] if kind == "touchEnd" else [{"x": x, "y": y - 40 * step}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": finger})
    report.page.wait_for_function("scrollY > 50", timeout=30_000)
    assert box.locator(".xtick text").all_text_contents() == before
    # The check can fail: here, on a matrix squeezed to the screen.
    chart(report, "counts").evaluate("box => Plotly.relayout(box, {width: 300}).then(() => {})")
    assert any("overprints" in fault for fault in report.faults)


def test_legends_stay_clear_of_the_data_after_a_resize_and_on_paper(open_charts):
    report = open_charts("en", 683)
    for width in (1280, 390):
        report.resize(width)
        assert report.faults == []
    widths = "[...document.querySelectorAll('.chart')].map(box => box.layout.width)"
    report.page.evaluate(f"addEventListener('beforeprint', () => (window.onPaper = {widths}))")
    assert len(re.findall(rb"/Type /Page\b", report.page.pdf(prefer_css_page_size=True))) <= 2
    assert set(report.page.evaluate("onPaper")) == {1032}
    report.page.wait_for_function(f"{widths}[0] < 390")
    report.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert report.faults == [] and report.problems == []


def test_a_figure_for_a_notebook_has_the_times_too():
    [day, *_] = blocks()
    figure = day.figure("en")
    starts = [datetime.fromisoformat(each) for each in figure["data"][0]["x"]]
    assert [f"{each:%H:%M}" for each in starts[36:38]] == ["18:00", "18:30"]


@pytest.mark.parametrize(
    ("value", "unit", "english", "chinese"),
    [
        (917.2, "kW", "917 kW", "917 kW"),
        (1_405_453, "kWh", "1,405 MWh", "140.5 万千瓦时"),
        (99_999_000, "kWh", "99,999 MWh", "10,000 万千瓦时"),
        (-250_000, "kW", "-250 MW", "-25.00 万千瓦"),
        (2.5e8, "kWh", "250 GWh", "2.500 亿千瓦时"),
    ],
)
def test_each_language_has_its_own_large_units(value, unit, english, chinese):
    assert [say(number(value, unit), lang) for lang in ("en", "zh")] == [english, chinese]
    marks = {"shapes": [charts.marker_line(y=value)]}
    drawn = Chart("", "", [line([0], [value], "", "red")], {}, axis(unit), marks).figure("zh")
    shown, name = chinese.replace(",", "").split()
    assert drawn["layout"]["yaxis"]["title"]["text"] == name
    heights = [*drawn["data"][0]["y"], drawn["layout"]["shapes"][0]["y0"]]
    assert heights == pytest.approx([float(shown)] * 2, rel=1e-3)


def test_a_citys_forecast_has_no_english_unit_in_chinese():
    days = pl.DataFrame({"date": DATES[:60], "kWh": 2e7 + 1e5 * (np.arange(60) % 7)})
    html = rendering.report_html(loadflock.forecast(loadflock.read_meters(days)), "zh")
    page = html.partition('id="listing"')[0]
    assert "万千瓦时" in page and not re.search("[MG]Wh", page)


def test_money():
    assert money(-40, "£", "£", "+") == "-£40.00" and money(np.nan, "£", "£") == "–"
    assert [say(money(1250.4, "CNY", "元"), each) for each in ("en", "zh")] == [
        "1,250 CNY",
        "1,250 元",
    ]
