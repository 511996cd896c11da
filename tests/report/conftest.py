"""Opening reports in headless Chromium."""

import re
import shutil
from dataclasses import dataclass, field
from typing import Any

import pytest

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Units, symbols and names that Chinese writes in Latin letters too.
UNIVERSAL = {"kWh", "MWh", "GWh", "SVG", "Loadflock", "PSO", "FCM", "SSE", "MIA", "Xie", "Beni"}
UNIVERSAL |= {"Davies", "Bouldin", "CPU", "GPU", "CNY"}

_CHARTS_NOT_DRAWN = """() => [...document.querySelectorAll(".chart")]
    .filter(box => !box.querySelector(".trace path, .hm image"))
    .map(box => box.dataset.name)"""


@dataclass
class OpenReport:
    page: Any
    problems: list = field(default_factory=list)

    @property
    def text(self):
        """All that a reader sees, chart labels included."""
        return self.page.evaluate("() => document.title + '\\n' + document.body.innerText")

    def english(self, *allowed):
        """Latin words of three letters or more, other than units, file names and `allowed`."""
        text = re.sub(r"--[a-z-]+|[\w-]+\.(csv|json|xlsx|toml|html)", "", self.text, flags=re.ASCII)
        known = UNIVERSAL | set(re.findall("[A-Za-z]+", " ".join(allowed)))
        return set(re.findall("[A-Za-z]{3,}", text)) - known


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, names)), None)
    if not chromium:
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_report(browser):
    """Open a report.html. Fails on a console error, a network request or a chart left blank."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)

    def open_(path):
        report = OpenReport(page := context.new_page())
        note, local = report.problems.append, ("file:", "data:", "blob:")
        page.on("console", lambda message: message.type == "error" and note(message.text))
        page.on("pageerror", lambda error: note(str(error)))
        page.on("request", lambda request: request.url.startswith(local) or note(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert report.problems == []
        assert page.evaluate(_CHARTS_NOT_DRAWN) == []
        return report

    yield open_
    context.close()
