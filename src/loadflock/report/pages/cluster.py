"""The report of a segmentation of a table's rows, newly fitted or scored."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from loadflock.customers.segment.results import Screened, TableSegmentation
from loadflock.language import Language, Phrase, Text, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.report.charts import Chart, column_axis, count_matrix, row_axis
from loadflock.report.page import (
    Block,
    Column,
    KeyFigure,
    KeyFigures,
    Page,
    Row,
    Section,
    Table,
    table_of,
)
from loadflock.report.pages.columns import column_findings, columns_section
from loadflock.report.pages.segmentation import cards, changes, features, findings, method
from loadflock.report.pages.segmentation.files import FILES, files
from loadflock.report.pages.segmentation.labels import colour, counts, label, phrase, sections
from loadflock.report.record import Report

of_tables = phrases_of("tables")
_GRADES = ((0.8, "closely"), (0.4, "partly"), (0.1, "weakly"), (-1, "not"))  # adjusted Rand index


def _files(result: TableSegmentation, lang: Language) -> dict[str, Any]:
    summary = {
        "columns": [asdict(use) for use in result.columns],
        "outliers": result.outliers.sum(),
        "agreement": result.agreement and vars(result.agreement),
        "money_share": result.money_share,
    }
    return files(result, lang, summary)


def _findings(result: TableSegmentation) -> Iterator[Phrase]:
    yield findings.headline(result)
    if result.money_share is not None:
        best = int(result.money_share.argmax())
        segment, money = result.segments[best], result.money_share[best]
        yield of_tables("money", name=segment.name, share=segment.share, money=money)
    yield from findings.on_changes(result)
    yield findings.on_largest(result)
    yield from findings.on_separation(result)
    scan = result.fit.scan if result.fit else None
    if scan and len(scan.table) > 1 and scan.chosen == scan.table["k"][-1]:
        yield of_tables("k_at_most", k=scan.chosen)
    if agreement := result.agreement:
        grade = next(word for least, word in _GRADES if agreement.adjusted_rand >= least)
        figures = {"rand": agreement.adjusted_rand, "purity": agreement.purity}
        yield of_tables(f"agrees_{grade}", column=agreement.column, **figures)
    if result.screened:
        yield _on_outliers(result)
    yield from column_findings(result.columns)


def _most_screened(result: TableSegmentation) -> list[Screened]:
    return sorted(result.screened, key=lambda each: -each.below - each.above)


def _on_outliers(result: TableSegmentation) -> Phrase:
    count = int(result.outliers.sum())
    grouped = count - result.fit.kept_out if result.fit else 0
    treated = "grouped" if grouped else "kept_out" if result.fit else "scored"
    share = count / sum(segment.size for segment in result.segments)
    worst = [each.feature.label for each in _most_screened(result)[:3]]
    facts = {"count": count, "grouped": grouped, "share": share, "features": worst}
    return of_tables(f"outliers_{treated}", **facts)


def _notes(result: TableSegmentation) -> Iterator[Phrase]:
    yield from result.remarks
    if projection := result.model.projection:
        yield of_tables("pca", count=len(projection.axes), share=projection.explained)
    yield from findings.notes_on_features(result)


def _page(result: TableSegmentation) -> Page:
    last = KeyFigure(percent(result.mixing.far_share), phrase("far"), phrase("far_means"))
    if result.screened:
        flagged = number(result.outliers.sum())
        last = KeyFigure(flagged, of_tables("outliers_label"), of_tables("outliers_detail"))
    clear_share = percent(1 - result.mixing.borderline_share)
    clear = KeyFigure(clear_share, phrase("clear_cut"), phrase("clear_cut_means"))
    return Page(
        phrase("table_title" if result.fit else "table_assign_title"),
        phrase("table_subtitle", rows=result.assignments.height, features=len(result.model.scales)),
        [*counts(result, phrase("rows_placed")), clear, last],
        [_shares(result)],
        [
            *sections(
                changes=changes.change_blocks(result),
                segments=[_card(result, index) for index in range(len(result.segments))],
                features=features.feature_blocks(result),
                separation=features.separation_blocks(result),
                make_up=features.make_up_blocks(result),
            ),
            Section(of_tables("section_agreement"), _agreement(result)),
            Section(of_tables("section_outliers"), _outliers(result)),
            columns_section(result.columns),
            *sections(
                quality=method.quality_blocks(result),
                choice=method.choice_blocks(result),
                method=method.fit_blocks(result),
            ),
        ],
    )


def _shares(result: TableSegmentation) -> Table:
    segments, money = result.segments, result.money_share
    title = phrase("share") if money is None else of_tables("share_of_customers")
    columns: list[Any] = [
        (phrase("segment"), map(label, segments)),
        (Column(phrase("count")), [each.size for each in segments]),
        (Column(title, ".0%", bar=True), [each.share for each in segments]),
    ]
    if money is None:
        columns.append((phrase("sets_apart"), [each.description for each in segments]))
    else:
        columns.append((Column(of_tables("share_of_money"), ".0%", bar=True), money))
    return table_of(columns, colours=[*map(colour, segments)])


def _card(result: TableSegmentation, index: int) -> Block:
    segment = result.segments[index]
    subtitle = phrase("table_card", count=segment.size, share=percent(segment.share))
    return cards.card(result, index, subtitle, cards.differences)


def _agreement(result: TableSegmentation) -> list[Block]:
    if (found := result.agreement) is None:
        return []
    formats = {"adjusted_rand": ".2f", "mutual_information": ".2f", "purity": ".0%"}
    figures = [
        KeyFigure(number(getattr(found, name), spec), of_tables(name), of_tables(f"{name}_means"))
        for name, spec in formats.items()
    ]
    chart = Chart(
        "agreement",
        of_tables("agreement_chart", column=found.column),
        [count_matrix(found.counts)],
        column_axis(found.classes),
        row_axis([label(each) for each in result.segments]),
        caption=of_tables("agreement_caption", rows=found.rows),
        height=50 + 32 * len(result.segments),
    )
    return [KeyFigures(figures), chart]


def _outliers(result: TableSegmentation) -> list[Block]:
    if not result.screened:
        return []
    worst = _most_screened(result)[:30]
    by_feature = Table(
        [phrase("feature"), Column(of_tables("too_low")), Column(of_tables("too_high"))],
        [[each.feature.label, *_beyond(each)] for each in worst],
        of_tables("by_feature"),
    )
    flagged = zip(result.segments, result.outliers, strict=True)
    by_segment = Table(
        [phrase("segment"), Column(phrase("count")), Column(of_tables("share_of_segment"), ".0%")],
        [[label(each), count, count / max(each.size, 1)] for each, count in flagged],
        of_tables("by_segment"),
        colours=[*map(colour, result.segments)],
    )
    return [of_tables("outliers_text"), Row([by_feature, by_segment])]


def _beyond(screened: Screened) -> list[Text | None]:
    sides = (("below", screened.below, screened.low), ("above", screened.above, screened.high))
    return [
        of_tables(side, count=count, limit=screened.feature.format(limit)) if count else None
        for side, count, limit in sides
    ]


REPORT = Report(FILES, _files, _findings, _notes, _page)
