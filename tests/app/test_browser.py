"""The routine, in Chromium."""

import re

import pytest

import loadflock
from loadflock.language import Phrase
from tests.app.client import MARKUP
from tests.report.conftest import OpenReport


@pytest.fixture
def page(app, browser):
    """A page that fails its test on a script's error, or on a request to anywhere else."""
    context = browser.new_context(
        viewport={"width": 390, "height": 800}, base_url=app.served.address
    )
    page, problems = context.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request", lambda own: own.url.startswith(app.served.address) or problems.append(own.url)
    )
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    context.close()
    app.bench.lang = "en"
    assert problems == []


def press(page, lang, key):
    name = Phrase(key).render(lang)
    button, link = (page.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
    button.or_(link).first.click()


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_screen_fits_a_phone_in_its_own_language(app, page, lang):
    screens = ["", "data", "segments", "customers", "areas", "tariffs", "runs", "runs/2"]
    screens += ["jobs/import", "jobs/target"]
    screens += ["area?name=T01", "customer?id=00350001"] if lang == "zh" else ["runs/3/report"]
    page.goto(f"runs?lang={lang}")
    own = "area dwelling terraced detached house injected Mine English CSV Excel Parquet NEM Green"
    for screen in screens:
        page.goto(screen)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, screen
        assert not page.locator("#injected").count()
        if screen.startswith("area?"):
            page.wait_for_selector(".chart .trace")
        if lang == "zh" and screen not in ("runs", "runs/2"):  # which quote what was typed
            assert (
                OpenReport(page).english(own, "Button zip gzip kVA", str(app.bench.store)) == set()
            ), screen


def test_a_doubt_is_settled_by_looking_at_the_rows(app, page):
    rows = [
        f"00350001,{day:02}/{month:02}/2024,{day + month}"
        for month in (1, 2, 3)
        for day in (1, 2, 3)
    ]
    file = {"name": "日电量.csv", "mimeType": "text/csv"}
    page.goto("jobs/import?lang=zh")
    content = "\n".join(["户号,日期,电量(kWh)", *rows]).encode("gbk")
    page.set_input_files("[data-field=files] input[type=file]", file | {"buffer": content})
    press(page, "zh", "app.job_import")
    page.wait_for_selector(".excerpt")
    assert "02/03/2024" in page.inner_text(".excerpt") and "--" not in page.inner_text(
        "div.warning"
    )
    page.get_by_role("button", name="日期顺序：日/月/年").click()
    page.wait_for_selector(".findings")
    assert str(app.bench.contents.summary.first_date) == "2024-01-01"
    press(page, "zh", "app.read_again")
    page.wait_for_selector("#job")
    assert page.input_value("[name=date_order]") == "dmy"
    app.wait()
    assert str(app.bench.contents.summary.first_date) == "2025-01-01"


@pytest.fixture
def put_back(app):
    """Leave the shared store with January alone, and its segments' own names."""
    model = app.bench.path(app.bench.model_place(app.segmented))
    first = loadflock.load_model(model).segments[0].name
    yield
    app.post(f"runs/{app.bench.placing.number}/delete")
    loadflock.rename_segment(model, 1, name=first.en, name_zh=first.zh)
    loadflock.undo_import(app.bench.store)


def test_next_month_with_a_renamed_segment(app, page, homes, put_back):
    page.goto("segments")
    page.click("#segment-1 summary")
    page.fill("#segment-1 [name=name]", f"Owls {MARKUP}")
    press(page, "en", "app.save")
    february = homes.readings.filter(homes.readings["date"].dt.month() == 2)
    app.upload("february.csv", february.write_csv().encode())
    for _ in ("import", "assign"):  # the overview leads to each, with its form filled in
        page.goto("")
        page.click(".step a")
        page.click("#job .actions button")
        page.wait_for_selector(".findings")
    assert app.bench.placing.values["first_date"] == ["2025-02-01"]
    page.goto("segments")
    page.click("#segment-1 header a")
    names = page.locator("tbody td:nth-child(2)").all_inner_texts()
    assert set(names) == {f"Owls {MARKUP}"}
    home = page.inner_text("tbody td a")
    page.fill("[name=q]", home)
    page.press("[name=q]", "Enter")
    page.wait_for_url(re.compile("q="))
    assert page.locator("tbody tr").count() == 1
    page.click("tbody td a")
    page.wait_for_selector(".chart .trace")
    assert home in page.inner_text("h1") and f"Owls {MARKUP}" in page.inner_text("main")


def test_a_run_survives_a_reload_and_can_be_cancelled(app, page):
    with app.holding_the_store():
        page.goto("jobs/undo")
        page.fill("[name=number]", "1")
        press(page, "en", "app.job_undo")
        page.wait_for_selector(".progress")
        page.reload()
        page.get_by_text(Phrase("store.waiting").render()).wait_for()
        press(page, "en", "app.cancel")
        page.get_by_text(Phrase("app.was_cancelled").render()).wait_for()
    assert page.input_value("[name=number]") == "1" and app.bench.contents.has_readings
