"""The segments in use, with their names and advice to change."""

from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

import loadflock
from loadflock.app.pages.shared import bench
from loadflock.errors import InputError
from loadflock.language import Text
from loadflock.report.theme import colour
from loadflock.segments.rewording import find_segment

pages = Blueprint("segments", __name__)

_FIGURES = ("size", "share", "energy_share", "system_peak_share", "mean_daily_kwh")


@pages.get("/segments")
def show(faults: dict[int, Text] | None = None) -> str:
    if (run := bench.placing) is None:
        return render_template("no_data.html", part="segments")
    listing = bench.listing(run, "segments.csv")
    rows = listing.frame.to_dicts()
    return render_template(
        "segments.html",
        run=run,
        segments=bench.model_of(run).segments,
        figures={row["segment"]: listing.columns.key_figures(row, _FIGURES) for row in rows},
        faults=faults or {},
        colour=colour,
    )


@pages.post("/segments/<int:number>")
def rename(number: int) -> Any:
    """Change the words that were edited. The others keep their translation."""
    run = bench.placing or abort(404)
    old = find_segment(bench.model_of(run), number)
    given = {part: " ".join(request.form[part].split()) for part in ("name", "advice")}
    new = {part: own for part, own in given.items() if own != getattr(getattr(old, part), g.lang)}
    try:
        if new:
            loadflock.rename_segment(bench.path(bench.model_place(run)), number, **new)
    except InputError as error:
        return show({number: error.message}), 422
    return redirect(url_for(".show", saved=number, _anchor=f"segment-{number}"), 303)
