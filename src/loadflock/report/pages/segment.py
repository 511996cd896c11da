"""The files and page of a segmentation: of homes or of any table, newly fitted or scored."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from loadflock.households.results import HouseholdSegmentation
from loadflock.language import Language
from loadflock.report.page import Block, Page, Section
from loadflock.report.pages.segmentation import cards, changes, features, load, method, overview
from loadflock.report.pages.segmentation.labels import phrase
from loadflock.report.saving import MODEL
from loadflock.report.text import percent
from loadflock.segments.results import Segmentation

FILES = ("assignments.csv", "segments.csv", "migration.csv", MODEL, "summary.json", "results.xlsx")

MAX_SHEET_CELLS = 10_000_000

_FIXED_COLUMNS = (
    "id",
    "status",
    "segment",
    "membership_N",
    "second_segment",
    "margin",
    "distance",
    "far",
)


def files(result: Segmentation, lang: Language) -> dict[str, Any]:
    lists = {"segments": result.segment_table_in(lang), "assignments": result.assignments_in(lang)}
    if result.migration or result.fit is None:
        lists["migration"] = result.migration_table(lang)
    sheets = [
        (phrase(f"sheet_{name}"), _for_excel(name, frame, lang)) for name, frame in lists.items()
    ]
    if result.fit and result.fit.scan:
        sheets.append((phrase("sheet_scan"), result.fit.scan.table))
    sheets.append((phrase("sheet_columns"), _glossary(result, lang)))
    return {f"{name}.csv": frame for name, frame in lists.items()} | {
        **({MODEL: result.model.to_json()} if result.fit else {}),
        "summary.json": result.summary(lang),
        "results.xlsx": sheets,
    }


def _for_excel(name: str, frame: pl.DataFrame, lang: Language) -> pl.DataFrame:
    """A sheet past this size is slow to write and slower to open, so it points to the CSV file."""
    if frame.height * frame.width <= MAX_SHEET_CELLS:
        return frame
    note = phrase("sheet_too_large", rows=frame.height, file=f"{name}.csv").render(lang)
    return pl.DataFrame({phrase(f"sheet_{name}").render(lang): [note]})


def _glossary(result: Segmentation, lang: Language) -> pl.DataFrame:
    """Headings are the same in both languages, so that programs can read them. This says them."""
    meanings = [(name, phrase(f"column_{name}")) for name in _FIXED_COLUMNS]
    for feature in (profile.feature for profile in result.profiles):
        explained = phrase("labelled", label=feature.label, meaning=feature.meaning)
        meanings.append((feature.name, explained if feature.meaning else feature.label))
    headings = [phrase(name).render(lang) for name in ("column", "meaning")]
    rows = [(name, meaning.render(lang)) for name, meaning in meanings]
    return pl.DataFrame(rows, headings, orient="row")


def page(result: Segmentation) -> Page:
    if isinstance(result, HouseholdSegmentation):
        return _household_page(result)
    segment_cards: list[Block] = [
        cards.card(
            result,
            index,
            phrase("table_card", count=segment.size, share=percent(segment.share)),
            [cards.differences(result, index)],
        )
        for index, segment in enumerate(result.segments)
    ]
    return Page(
        phrase("table_title" if result.fit else "table_assign_title"),
        phrase("table_subtitle", rows=result.assignments.height, features=len(result.model.scales)),
        result.findings,
        overview.table_figures(result),
        [overview.table_shares(result)],
        _sections(result, segment_cards, []),
    )


def _household_page(result: HouseholdSegmentation) -> Page:
    segment_cards: list[Block] = []
    for index, segment in enumerate(result.segments):
        subtitle = phrase(
            "household_card",
            count=segment.size,
            homes=percent(segment.share),
            energy=percent(result.load.energy_share[index]),
            peak=percent(result.load.peak_share[index]),
        )
        charts = load.card_charts(result, index) if segment.size else []
        segment_cards.append(cards.card(result, index, subtitle, charts))
    system = [load.peak_day(result), load.daily_energy(result)] if result.load.curves else []
    return Page(
        phrase("household_title" if result.fit else "household_assign_title"),
        overview.household_subtitle(result),
        result.findings,
        overview.household_figures(result),
        [overview.household_shares(result), load.typical_days(result)],
        _sections(result, segment_cards, system),
    )


def _sections(
    result: Segmentation, segment_cards: list[Block], system: Sequence[Block]
) -> list[Section]:
    # What changed is the point of a repeat run, so it comes first.
    blocks = {
        "changes": changes.change_blocks(result),
        "segments": segment_cards,
        "system": system,
        "features": features.feature_blocks(result),
        "separation": features.separation_blocks(result),
        "make_up": features.make_up_blocks(result),
        "quality": method.quality_blocks(result),
        "choice": method.choice_blocks(result.fit.scan if result.fit else None),
        "method": method.fit_blocks(result),
    }
    return [Section(phrase(f"section_{name}"), content) for name, content in blocks.items()]
