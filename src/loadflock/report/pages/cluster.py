"""The files and page of a table's segmentation: those of any segmentation, and a little more."""

from dataclasses import asdict, replace
from typing import Any

from loadflock.customers.segment.results import Screened, TableSegmentation
from loadflock.language import Language, phrases_of
from loadflock.report.charts import Chart
from loadflock.report.page import Block, Column, KeyFigure, KeyFigures, Page, Row, Section, Table
from loadflock.report.pages import segment
from loadflock.report.pages.columns import columns_section
from loadflock.report.pages.segmentation.features import matrix, row_shares
from loadflock.report.pages.segmentation.labels import colour, column_axis, label, phrase, row_axis
from loadflock.report.text import Text, number

FILES = segment.FILES


_say = phrases_of("tables")


def files(result: TableSegmentation, lang: Language) -> dict[str, Any]:
    contents = segment.files(result, lang)
    contents["summary.json"] |= {
        "columns": [asdict(use) for use in result.columns],
        "outliers": result.outliers.sum(),
        "agreement": result.agreement and vars(result.agreement),
        "money_share": result.money_share,
    }
    return contents


def page(result: TableSegmentation) -> Page:
    plain = segment.page(result)
    titles = [section.title for section in plain.sections]
    cut = titles.index(phrase("section_quality"))
    added = [
        Section(_say("section_agreement"), _agreement(result)),
        Section(_say("section_outliers"), _outliers(result)),
        columns_section(result.columns),
    ]
    flagged = KeyFigure(
        number(result.outliers.sum()), _say("outliers_label"), _say("outliers_detail")
    )
    return replace(
        plain,
        key_figures=[*plain.key_figures[:-1], flagged] if result.screened else plain.key_figures,
        overview=plain.overview if result.money_share is None else [_value(result)],
        sections=[*plain.sections[:cut], *added, *plain.sections[cut:]],
    )


def _value(result: TableSegmentation) -> Table:
    assert result.money_share is not None
    shares = [Column(_say(f"share_of_{name}"), ".0%", bar=True) for name in ("customers", "money")]
    rows = zip(result.segments, result.money_share, strict=True)
    return Table(
        [phrase("segment"), Column(phrase("count")), *shares],
        [[label(each), each.size, each.share, money] for each, money in rows],
        colours=[*map(colour, result.segments)],
    )


def _agreement(result: TableSegmentation) -> list[Block]:
    if (found := result.agreement) is None:
        return []
    formats = {"adjusted_rand": ".2f", "mutual_information": ".2f", "purity": ".0%"}
    figures = [
        KeyFigure(number(getattr(found, name), spec), _say(name), _say(f"{name}_means"))
        for name, spec in formats.items()
    ]
    cells = [[f"{count:,}" if count else "" for count in row] for row in found.counts]
    chart = Chart(
        "agreement",
        _say("agreement_chart", column=found.column),
        [matrix(row_shares(found.counts.astype(float)), cells, zmin=0, zmax=1)],
        column_axis(found.classes),
        row_axis([label(each) for each in result.segments]),
        caption=_say("agreement_caption", rows=found.rows),
        height=50 + 32 * len(result.segments),
    )
    return [KeyFigures(figures), chart]


def _outliers(result: TableSegmentation) -> list[Block]:
    if not result.screened:
        return []
    worst = sorted(result.screened, key=lambda each: -each.below - each.above)[:30]
    by_feature = Table(
        [phrase("feature"), Column(_say("too_low")), Column(_say("too_high"))],
        [[each.feature.label, *_beyond(each)] for each in worst],
        _say("by_feature"),
    )
    counts = zip(result.segments, result.outliers, strict=True)
    by_segment = Table(
        [phrase("segment"), Column(phrase("count")), Column(_say("share_of_segment"), ".0%")],
        [[label(each), count, count / max(each.size, 1)] for each, count in counts],
        _say("by_segment"),
        colours=[*map(colour, result.segments)],
    )
    return [_say("outliers_text"), Row([by_feature, by_segment])]


def _beyond(screened: Screened) -> list[Text | None]:
    sides = (("below", screened.below, screened.low), ("above", screened.above, screened.high))
    return [
        _say(side, count=count, limit=screened.feature.format(limit)) if count else None
        for side, count, limit in sides
    ]
