"""The files of any segmentation."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from loadflock.language import Language, Text
from loadflock.language.status import Status
from loadflock.report.page import MODEL
from loadflock.report.pages.segmentation.cards import phrase
from loadflock.report.pages.segmentation.findings import reason_for_k
from loadflock.segments.results import Fit, Segmentation

FILES = ("assignments.csv", "segments.csv", "migration.csv", MODEL, "summary.json", "results.xlsx")
MAX_SHEET_CELLS = 10_000_000
_FIRST_COLUMNS = ("id", "status", "segment", "membership_N")
_LAST_COLUMNS = ("second_segment", "margin", "distance", "far")


def files(
    result: Segmentation,
    lang: Language,
    summary: dict[str, Any],
    more_lists: Mapping[str, pl.DataFrame | None] = {},
    more_columns: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the files' contents, with what this kind adds to summary.json, lists and glossary."""
    lists = {"segments": result.segment_table_in(lang), "assignments": result.assignments_in(lang)}
    if result.migration or result.fit is None:
        lists["migration"] = result.migration_table(lang)
    lists |= {name: frame for name, frame in more_lists.items() if frame is not None}
    sheets = [(phrase(f"sheet_{n}"), _for_excel(n, frame, lang)) for n, frame in lists.items()]
    if result.fit and result.fit.scan:
        sheets.append((phrase("sheet_scan"), result.fit.scan.table))
    sheets.append((phrase("sheet_columns"), _glossary(result, lang, more_columns)))
    return {f"{name}.csv": frame for name, frame in lists.items()} | {
        **({MODEL: result.model.to_json()} if result.fit else {}),
        "summary.json": _summary(result, lang) | summary,
        "results.xlsx": sheets,
    }


def feature_labels(result: Segmentation) -> dict[str, Text]:
    """Return each feature's label, by the name of its column."""
    return {feature.name: feature.label for feature in result.features}


def _summary(result: Segmentation, lang: Language) -> dict[str, Any]:
    counts, report = result.status_counts, result.report()
    return {
        "k": len(result.segments),
        "ids": sum(counts.values()),
        "segmented": counts[Status.OK],
        "left_out": {status: count for status, count in counts.items() if status != Status.OK},
        "findings": report.all_findings(result),
        "notes": list(report.notes(result)),
        "segments": result.segment_table_in(lang).to_dicts(),
        "new_segments": [segment.number for segment in result.segments if segment.is_new],
        "borderline_share": result.mixing.borderline_share,
        "far_share": result.mixing.far_share,
        "fit": result.fit and vars(result.fit) | {"scan": _scan(result, result.fit)},
        "noise_floor": result.model.baseline.moved_share,
        "migration": result.migration and vars(result.migration),
        "drift": result.drift and vars(result.drift),
        "settings": result.settings,
    }


def _scan(result: Segmentation, fit: Fit) -> dict[str, Any] | None:
    if not (scan := fit.scan):
        return None
    choice = {"chosen": scan.chosen, "reason": reason_for_k(scan, result.noun)}
    return {"table": scan.table.to_dicts(), **choice, "sample_size": scan.sample_size, "m": scan.m}


def _for_excel(name: str, frame: pl.DataFrame, lang: Language) -> pl.DataFrame:
    """Return the frame or, where a sheet that large would be slow to open, a pointer to its CSV."""
    if frame.height * frame.width <= MAX_SHEET_CELLS:
        return frame
    note = phrase("sheet_too_large", rows=frame.height, file=f"{name}.csv").render(lang)
    return pl.DataFrame({phrase(f"sheet_{name}").render(lang): [note]})


def _glossary(result: Segmentation, lang: Language, more: Sequence[str]) -> pl.DataFrame:
    """Explain the headings."""
    meanings = [(name, phrase(f"column_{name}")) for name in _FIRST_COLUMNS + _LAST_COLUMNS]
    for feature in (profile.feature for profile in result.profiles):
        explained = phrase("labelled", label=feature.label, meaning=feature.meaning)
        meanings.append((feature.name, explained if feature.meaning else feature.label))
    meanings += [(name, phrase(f"column_{name}")) for name in more]
    headings = [phrase(name).render(lang) for name in ("column", "meaning")]
    rows = [(name, meaning.render(lang)) for name, meaning in meanings]
    return pl.DataFrame(rows, headings, orient="row")
