"""The report of an import: what it changed, what the store now holds, and how files were read."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number
from loadflock.language.status import status_phrase
from loadflock.meters.store.merging import OUTCOMES
from loadflock.meters.store.results import MeterImport
from loadflock.report import charts
from loadflock.report.page import Block, Blocks, Bullets, KeyFigure, Page, Report, Row, Table
from loadflock.report.pages.store import contents
from loadflock.report.theme import GREY, colour

make, phrase = Blocks("store"), phrases_of("store")
FILES = ("months.csv", "corrections.csv", "import_summary.json")

# Corrections of more than this share of the energy that they cover may be the wrong file or unit.
_LARGE_CORRECTION = 0.2
_KINDS = ("days", "bills")


def _files(result: MeterImport, lang: Language) -> dict[str, Any]:
    store = asdict(replace(result.summary, months=result.summary.months.to_dicts()))  # type: ignore[arg-type]
    summary = {
        "import": result.number,
        **result.totals,
        "known_files": result.known_files,
        "erased_homes": result.erased_homes,
        "store": store,
        "findings": REPORT.all_findings(result),
    }
    corrections = result.corrections if len(result.corrections) else None
    return dict(zip(FILES, (result.months, corrections, summary), strict=True))


def _findings(result: MeterImport) -> Iterator[Phrase]:
    totals = result.totals
    if result.number is None:
        yield phrase("no_change")
    for kind in _KINDS:
        if count := totals[f"{kind}_added"]:
            months = result.months.filter(pl.col("added") > 0, kind=kind)["month"]
            span = (
                months[0]
                if len(months) == 1
                else phrase("months", first=months[0], last=months[-1])
            )
            yield phrase(f"added_{kind}", count=count, months=span)
    if totals["new_homes"]:
        yield phrase("new_homes", count=totals["new_homes"])
    yield from _on_corrections(result)
    for outcome in ("completed", "finer_kept"):
        if count := sum(totals[f"{kind}_{outcome}"] for kind in _KINDS):
            yield phrase(f"found_{outcome}", count=count)
    if result.number and result.plan and result.months.is_empty():
        yield phrase("awaits_readings")
    yield from (
        phrase(f"took_{name}") for name in ("customers", "weather") if name in result.tables
    )
    if result.known_files:
        yield phrase("known_files", count=result.known_files)
    if result.erased_homes:
        yield phrase("kept_out", count=result.erased_homes)
    yield next(contents(result.summary))


def _on_corrections(result: MeterImport) -> Iterator[Phrase]:
    for (kind,), rows in result.corrections.sort("kind").group_by("kind", maintain_order=True):
        before, after = rows.select(pl.col("before_kwh", "after_kwh").sum()).row(0)
        facts = {"count": rows["count"].sum(), "homes": rows["id"].n_unique()}
        yield phrase(f"corrected_{kind}", before=before, after=after, **facts)
        if (
            abs(after - before) > _LARGE_CORRECTION * before
            and 2 * facts["homes"] > result.totals["homes"]
        ):
            yield phrase("large_correction")


def _page(result: MeterImport) -> Page:
    summary, number_ = result.summary, result.number
    statuses = [
        ("status", map(status_phrase, summary.status_counts)),
        ("homes", summary.status_counts.values(), ","),
    ]
    held = [
        Bullets(list(contents(summary))),
        make.table("statuses", statuses) if summary.status_counts else None,
    ]
    read = [finding.sentence for finding in result.quality]
    return Page(
        phrase("title"),
        phrase("subtitle", number=number_) if number_ else phrase("no_change"),
        list(_key_figures(result)),
        list(_coverage(result)),
        make.sections(
            changes=[_changes(result.months, kind) for kind in _KINDS],
            store=[Row([block for block in held if block])],
            reading=[_inputs(result), Bullets(read) if read else None],
        ),
        command="import",
    )


def _key_figures(result: MeterImport) -> Iterator[KeyFigure]:
    totals = result.totals
    yield make.figure("key_homes", number(totals["homes"]), count=totals["new_homes"])
    yield make.figure("key_added", number(totals["added_kwh"], "kWh"))
    corrected = totals["days_corrected"] + totals["bills_corrected"]
    yield make.figure("key_corrected", number(corrected), kwh=totals["corrected_kwh"])
    yield make.figure("key_store", number(result.summary.homes), kwh=result.summary.import_kwh)


def _coverage(result: MeterImport) -> Iterator[Block]:
    """For each month of the store, what it had and what this import added. A hole shows at once."""
    held = result.summary.months
    if held.is_empty():
        return
    first, last = (pl.Series([f"{month}-01"]).str.to_date()[0] for month in held["month"][[0, -1]])
    every = pl.date_range(first, last, "1mo", eager=True).dt.strftime("%Y-%m").alias("month")
    for kind in (kind for kind in _KINDS if held[kind].sum()):
        added = result.months.filter(kind=kind).select("month", "added")
        rows = every.to_frame().join(held, "month", "left").join(added, "month", "left")
        rows = rows.fill_null(0).sort("month")
        traces = [
            charts.bars(
                rows["month"], (rows[kind] - rows["added"]).clip(0), phrase("before"), GREY
            ),
            charts.bars(rows["month"], rows["added"], phrase("this_import"), colour(1)),
        ]
        axes = charts.month_axis(), charts.axis(phrase(f"axis_{kind}"), ",d")
        yield make.chart(f"coverage_{kind}", traces, *axes, charts.STACKED)


def _changes(months: pl.DataFrame, kind: str) -> Table | None:
    if (rows := months.filter(kind=kind)).is_empty():
        return None
    counts = [(name, rows[name], ",") for name in OUTCOMES if rows[name].sum() or name == "added"]
    energy = [
        ("added_kwh", rows["added_kwh"], ",.0f"),
        ("corrected_kwh", rows["corrected_kwh"], "+,.1f"),
    ]
    columns = [("month", rows["month"]), ("homes", rows["homes"], ","), *counts, *energy]
    return make.table(f"changes_{kind}", columns)


def _inputs(result: MeterImport) -> Table | None:
    """Names of files and columns may be ids, so the page has only their kinds."""
    if result.plan is None:
        return None
    inputs = result.plan.inputs
    return make.table(
        "inputs",
        [
            (phrase("inspect.format"), [own.format for own in inputs]),
            ("file_count", [len(own.files) for own in inputs], ","),
            (phrase("inspect.layout"), [phrase(f"inspect.{own.layout}") for own in inputs]),
            (phrase("inspect.unit"), [", ".join(own.units) for own in inputs]),
            (
                phrase("inspect.values"),
                [
                    phrase("listing", items=[phrase(f"inspect.{v}") for v in own.values])
                    for own in inputs
                ],
            ),
        ],
    )


REPORT = Report(FILES, _files, _findings, lambda _: (), _page)
