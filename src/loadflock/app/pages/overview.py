"""The first page: what the store holds, each job's latest result, and what to do next."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, url_for

from loadflock.app.forms import METER_JOBS, TABLE_JOBS
from loadflock.app.pages.shared import bench
from loadflock.language import Phrase, phrases_of
from loadflock.language.numbers import number
from loadflock.meters.store.opening import StoreSummary
from loadflock.report.page import Blocks, KeyFigure, KeyFigures

pages = Blueprint("overview", __name__)
make, phrase = Blocks("app"), phrases_of("app")


@pages.get("/")
def show() -> str:
    contents = bench.contents
    return render_template(
        "overview.html",
        contents=contents,
        figures=KeyFigures(list(key_figures(contents.summary))),
        step=None if bench.queue.active else _next_step(),
        meter_jobs=METER_JOBS,
        table_jobs=TABLE_JOBS,
        latest={job: bench.runs.latest(job) for job in (*METER_JOBS, *TABLE_JOBS)},
    )


def key_figures(summary: StoreSummary) -> Iterator[KeyFigure]:
    if summary.first_date:
        span = {"first": summary.first_date, "last": summary.last_date}
        yield make.figure("key_homes", number(summary.homes))
        yield make.figure("key_months", number(len(summary.months)), **span)
        yield make.figure("key_energy", number(summary.import_kwh, "kWh"))
    if summary.areas:
        yield make.figure("key_areas", number(summary.areas))


def _next_step() -> tuple[Phrase, str] | None:
    """Say what the routine calls for now, and name the job."""
    if waiting := bench.new_uploads:
        return phrase("next_waiting", name=waiting[0].title), "import"
    if (last := bench.contents.summary.last_date) is None:
        return None
    if (placing := bench.placing) is None:
        return phrase("next_segment"), "segment"
    with suppress(OSError, KeyError, ValueError):
        if (placed := bench.period_of(placing)[1]) < last:
            return phrase("next_assign", placed=placed, last=last), "assign"
    return phrase("next_month", last=last), "import"


@pages.post("/open-demo")
def open_demo() -> Any:
    (g.add_demo or abort(404))(g.lang)
    return redirect(url_for(".show") + "demo/", 303)
