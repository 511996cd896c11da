"""Runs: their progress, outcome, report and lists."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

from loadflock.app.forms import FIRST_OPTIONS, TABLE_JOBS, as_typed, form_of
from loadflock.app.pages.jobs import Filled
from loadflock.app.pages.shared import (
    attachment,
    bench,
    list_response,
    report_response,
    run_numbered,
)
from loadflock.app.rows import Excerpt, excerpts, opens_quickly
from loadflock.app.runs import RECORD, Remark, Run, page_name
from loadflock.errors import InputError
from loadflock.language import Phrase, Text, has_phrase, phrases_of
from loadflock.report.rendering import plotly_script, with_part

pages = Blueprint("runs", __name__)
phrase = phrases_of("app")

_SHOWN_FILES = ("files", "table", "transactions", "events", "capacities", "customers", "weather")


@pages.get("/runs")
def show_all() -> str:
    return render_template("runs.html", runs=bench.runs.all())


@pages.get("/progress")
def progress() -> Any:
    """Say how far each unfinished run has come."""
    return {
        str(each.run.number): {
            "stage": each.stage[g.lang] if each.stage else _state(each.run.state, each.stopped_as),
            "share": each.share,
            "seconds": round(time.monotonic() - each.began) if each.process else None,
        }
        for each in bench.queue.active
    }


def _state(state: str, stopped_as: str | None) -> str:
    return phrase("stopping" if stopped_as else f"state_{state}").render(g.lang)


@pages.get("/runs/<int:number>")
def show(number: int) -> str:
    run = run_numbered(number)
    form = form_of(run.command) if run.command in FIRST_OPTIONS else abort(404)
    is_read = run.state == "failed" or (run.state, run.command) == ("done", "import")
    remarks = dict(enumerate(run.outcome.quality))
    doubt = run.outcome.error or remarks.get(request.args.get("remark", -1, type=int))
    file = _file_in_doubt(run, doubt) if is_read else None
    is_put_off = file and not opens_quickly(file) and "remark" not in request.args
    shown = _rows(run, file, doubt) if file and not is_put_off else []
    named = run.outcome.error.options if run.outcome.error else {}
    columns = [name for each in shown for name in each.columns]
    standing = bench.contents.imports.filter(is_undone=False)["number"]
    return render_template(
        "run.html",
        run=run,
        filled=Filled(form, run.values, dict.fromkeys(named, ""), columns),
        command=as_typed(form.arguments(run, bench.store)),
        excerpts=shown,
        rows_put_off=is_put_off,
        line=doubt and doubt.line,
        results=_results(run) if run.state == "done" else {},
        has_report=run.state == "done" and _page(run).is_file(),
        can_undo=run.outcome.import_number in standing.to_list(),
    )


def _file_in_doubt(run: Run, doubt: Remark | None) -> Path | None:
    """Return the uploaded file that a remark names, or else the first that was imported."""
    uploads = {own.place: own for own in bench.uploads.all()}
    given = (place for name in _SHOWN_FILES for place in run.values.get(name, ()))
    files = [own.folder / name for own in map(uploads.get, given) if own for name in own.names]
    text = doubt.file or doubt.text["en"] if doubt else ""
    named = sorted((own for own in files if own.name in text), key=lambda own: -len(own.name))
    return next(iter(named or (files if run.command == "import" else ())), None)


def _rows(run: Run, file: Path, doubt: Remark | None) -> list[Excerpt]:
    encoding, sheet = (next(iter(run.values.get(own, ())), None) for own in ("encoding", "sheet"))
    name, line = (doubt.file or doubt.text["en"], doubt.line or 0) if doubt else ("", 0)
    with suppress(InputError, OSError):  # the run's own error says why
        return excerpts(bench.path(str(file)), name, line, encoding, sheet)
    return []


def _results(run: Run) -> dict[str, Text]:
    """Return the titles of a run's files by name, the lists of customers and areas first."""
    names = (path.name for path in bench.path(run.place).iterdir() if path.is_file())
    shown = (name for name in names if not name.startswith((".", "memory.", RECORD)))
    return {name: _title(name) for name in sorted(shown, key=lambda n: (_title(n) == n, n))}


def _title(name: str) -> Text:
    key = f"app.list_{name.removesuffix('.csv')}"
    return Phrase(key) if has_phrase(key) else name


def _page(run: Run) -> Path:
    return bench.result(run, page_name(g.lang))


def _finished(number: int) -> Run:
    return run if (run := run_numbered(number)).state == "done" else abort(404)


@pages.get("/runs/<int:number>/report")
def report(number: int) -> Any:
    path = _page(run := _finished(number))
    html = path.read_text("utf-8") if path.is_file() else abort(404)
    if "download" in request.args:
        whole = with_part(html, "plotly", f"<script>{plotly_script()}</script>")
        return attachment(whole.encode(), f"{Path(run.place).name}.html")
    links = [
        (phrase("lists_and_settings"), url_for(".show", number=number)),
        (phrase("page.one_file"), url_for(".report", number=number, download=1)),
    ]
    return report_response(html, part="runs", links=links)


@pages.get("/runs/<int:number>/lists/<name>")
def one_list(number: int, name: str) -> Any:
    results = _results(run := _finished(number))
    if name not in results or not name.endswith(".csv"):
        abort(404)
    listing, stem = bench.listing(run, name), name.removesuffix(".csv")
    context = {"part": "runs", "run": run, "has_homes": run.command not in TABLE_JOBS}
    return list_response("list.html", listing, stem, title=results[name], **context)


@pages.get("/runs/<int:number>/files/<name>")
def one_file(number: int, name: str) -> Any:
    if name not in _results(run := _finished(number)):
        abort(404)
    return attachment(bench.result(run, name).read_bytes(), name)


@pages.post("/runs/<int:number>/cancel")
def cancel(number: int) -> Any:
    bench.queue.cancel(number)
    return redirect(url_for(".show", number=number), 303)


@pages.post("/runs/<int:number>/delete")
def delete(number: int) -> Any:
    run = run_numbered(number)
    users = [*bench.runs.done("assign"), *(each.run for each in bench.queue.active)]
    models = (place for each in users for place in each.values.get("model", ()))
    if run.is_active or any(place.startswith(f"{run.place}/") for place in models):
        raise InputError(phrase("run_in_use"))
    bench.runs.delete(run)
    return redirect(url_for(".show_all"), 303)
