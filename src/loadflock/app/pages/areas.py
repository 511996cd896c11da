"""The list of transformer areas, and one area's page."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl
from flask import Blueprint, abort, g, render_template, request

from loadflock.app.columns import columns_of
from loadflock.app.lists import Listing
from loadflock.app.pages.shared import bench, list_response
from loadflock.app.runs import Run
from loadflock.errors import InputError
from loadflock.language import Phrase, Text, phrases_of
from loadflock.report import charts
from loadflock.report.page import Block, Blocks, Row
from loadflock.report.pages.areas import peak_day_chart
from loadflock.report.theme import BETTER

pages = Blueprint("areas", __name__)
make, phrase = Blocks("app"), phrases_of("app")

_COLUMNS, _OF_AREA_HOMES = columns_of("areas"), columns_of("areas", "area_homes.csv")
_PART = {"part": "areas", "title": phrase("part_areas")}
_FIGURES = ("homes", "capacity_kva", "peak_kw", "loading", "headroom_kw", "coming_chance")
_OF_HOMES = ("id", "segment_name", "status", "used_kwh")


def _homes() -> pl.DataFrame | None:
    has_areas = bench.contents.has_readings and bench.contents.summary.areas
    return bench.customers(g.lang).frame if has_areas else None


@pages.get("/areas")
def show_all() -> Any:
    if (homes := _homes()) is None:
        return render_template("no_data.html", part="areas")
    if run := bench.runs.latest("areas"):
        listing = bench.listing(run, "areas.csv")
    else:
        sums = (
            homes.drop_nulls("area").group_by("area").agg(pl.col("used_kwh").sum(), homes=pl.len())
        )
        listing = Listing(sums.select("area", "homes", "used_kwh").sort("area"), _COLUMNS)
    return list_response("list.html", listing, "areas", run=run, hint=not run and "areas", **_PART)


@pages.get("/area")
def show() -> Any:
    name, run, homes = request.args["name"], bench.runs.latest("areas"), _homes()
    if homes is None or (homes := homes.filter(pl.col("area") == pl.lit(name))).is_empty():
        abort(404)
    found = _rows(run, "areas", name).to_dicts() if run else []
    blocks = list(_assessed(run, found[0])) if run and found else []
    if run and found:
        at_peak = _rows(run, "area_homes", name).select("id", "peak_kw", "share")
        homes = homes.select(pl.selectors.by_name(*_OF_HOMES, require_all=False), "^likely_.*$")
        homes = at_peak.join(homes, "id", "right").sort("peak_kw", descending=True, nulls_last=True)
        homes = homes.select("id", pl.exclude("id"))
    context = {
        "area_name": name,
        "run": run,
        "area": found[0] if found else None,
        "summary": blocks,
    }
    return list_response(
        "area.html", Listing(homes.drop("area", strict=False), _OF_AREA_HOMES), "area", **context
    )


def _rows(run: Run, table: str, area: str) -> pl.DataFrame:
    return bench.listing(run, f"{table}.csv").frame.filter(pl.col("area") == pl.lit(area))


def _assessed(run: Run, area: dict[str, Any]) -> Iterator[Block]:
    yield _COLUMNS.key_figures(area, _FIGURES)
    if area["peak_kw"] is None:
        return
    parts = ("peak_days", "months", "segments", "traits")
    day, months, segments, traits = (_rows(run, f"area_{part}", area["area"]) for part in parts)
    yield Row(
        [peak_day_chart(area, day, area["peak_time"][:10], "peak_day"), _months(area, months)]
    )
    named = [Phrase(f"traits.{trait}") for trait in traits["trait"]]
    yield Row(
        [
            _parts("peak_by_segment", ("planning.segment", _names(run, segments)), segments),
            _parts("peak_by_trait", ("areas.trait", named), traits),
        ]
    )


def _names(run: Run, segments: pl.DataFrame) -> list[Text]:
    """Name segments as their model now does or, if the run fitted its own, as the run did."""
    names = {}
    with suppress(KeyError, InputError):
        names = {each.number: each.name.text for each in bench.model_of(run).segments}
    return [names.get(own, name) for own, name in segments["segment", "segment_name"].rows()]


def _months(area: dict[str, Any], months: pl.DataFrame) -> Block:
    trace = charts.bars(months["month"], months["peak_kw"], "", BETTER)
    x = charts.axis("", "%Y-%m", type="date", hoverformat="%Y-%m", nticks=6)
    capacity = area["capacity_kva"]
    shapes = [charts.marker_line(y=capacity * area["power_factor"])] if capacity else []
    return make.chart(
        "monthly_peaks", [trace], x, charts.axis("kW", ","), {"shapes": shapes}, height=230
    )


def _parts(name: str, first: Any, rows: pl.DataFrame) -> Block:
    numbers = [
        ("planning.homes", rows["homes"], ","),
        ("at_peak_kw", rows["peak_kw"], "z,.1f"),
        ("at_peak_share", rows["share"], "z.0%"),
    ]
    return make.table(name, [first, *numbers]) if len(rows) else None
