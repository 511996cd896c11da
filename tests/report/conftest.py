"""Opening reports in headless Chromium."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

# Units, symbols and names that Chinese writes in Latin letters too.
UNIVERSAL = {"kWh", "SVG", "Loadflock", "PSO", "FCM", "SSE", "MIA", "Xie", "Beni"}
UNIVERSAL |= {"Davies", "Bouldin", "CPU", "GPU", "CNY"}

_CHARTS_NOT_DRAWN = """() => [...document.querySelectorAll(".chart")]
    .filter(box => !box.querySelector(".trace path, .hm image"))
    .map(box => box.dataset.name)"""
_CHARTS_FIT = """() => [...document.querySelectorAll(".chart")]
    .every(box => box.clientWidth == box.dataset.width)"""
_FAULTS = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")


@dataclass
class OpenReport:
    page: Any
    problems: list = field(default_factory=list)

    @property
    def text(self):
        """All that a reader sees, chart labels included."""
        return self.page.evaluate("() => document.title + '\\n' + document.body.innerText")

    @property
    def faults(self):
        """Labels that overprint or are cut off, legends on the data, and smeared tables."""
        return self.page.evaluate(_FAULTS)

    def resize(self, width):
        """Give the window another width, and wait for the charts."""
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.wait_for_function(_CHARTS_FIT)

    def english(self, *allowed):
        """Latin words of three letters or more, other than units, file names and `allowed`."""
        text = re.sub(r"--[a-z-]+|[\w-]+\.(csv|json|xlsx|toml|html)", "", self.text, flags=re.ASCII)
        known = UNIVERSAL | set(re.findall("[A-Za-z]+", " ".join(allowed)))
        return set(re.findall("[A-Za-z]{3,}", text)) - known


@pytest.fixture
def open_report(browser):
    """Open a report.html. Fails on a console error, a network request or a chart left blank."""
    contexts = []

    def open_(path, width=1280, **device):
        size = {"width": width, "height": 900}
        contexts.append(browser.new_context(viewport=size, offline=True, **device))
        contexts[-1].set_default_timeout(200_000)  # a busy machine is no fault of the page
        report = OpenReport(page := contexts[-1].new_page())
        note, local = report.problems.append, ("file:", "data:", "blob:")
        page.on("console", lambda message: message.type == "error" and note(message.text))
        page.on("pageerror", lambda error: note(str(error)))
        page.on("request", lambda request: request.url.startswith(local) or note(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert report.problems == []
        assert page.evaluate(_CHARTS_NOT_DRAWN) == []
        return report

    yield open_
    for context in contexts:
        context.close()
