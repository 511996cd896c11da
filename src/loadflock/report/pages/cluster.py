"""The report of a segmentation of a table's rows, newly fitted or scored."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from loadflock.customers.columns import Role
from loadflock.customers.segment.results import Agreement, Screened, TableSegmentation
from loadflock.language import Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.report import charts
from loadflock.report.charts import row_axis
from loadflock.report.page import Block, Blocks, KeyFigures, Page, Report, Row, Table
from loadflock.report.pages.columns import column_findings, columns_section
from loadflock.report.pages.segmentation import cards, changes, features, findings, method
from loadflock.report.pages.segmentation.cards import colour, counts, label, make, phrase
from loadflock.report.pages.segmentation.files import FILES, feature_labels, files

own, of_tables = Blocks("tables"), phrases_of("tables")
_OUR_COLUMNS = ("status", "segment", "segment_name")
_GRADES = ((0.8, "closely"), (0.4, "partly"), (0.1, "weakly"), (-1, "not"))  # adjusted Rand index


def _files(result: TableSegmentation, lang: Language) -> dict[str, Any]:
    summary = {
        "columns": [asdict(use) for use in result.columns],
        "outliers": result.outliers.sum(),
        "agreement": result.agreement and vars(result.agreement),
        "money_share": result.money_share,
    }
    return files(result, lang, summary)


def _labels(result: TableSegmentation) -> dict[str, Text]:
    """Keep the user's own names for the table's columns, whatever they mean elsewhere."""
    names = [use.name for use in result.columns if use.role != Role.RESULT]
    labels: dict[str, Text] = {name: name for name in names if name not in _OUR_COLUMNS}
    for name, text in feature_labels(result).items():
        if name not in _OUR_COLUMNS:
            labels[name] = name if isinstance(text, Verbatim) else text
    return labels | {"id": of_tables("id_heading")}


def _findings(result: TableSegmentation) -> Iterator[Phrase]:
    yield findings.headline(result)
    if result.money_share is not None and not np.isnan(result.money_share).all():
        best = int(np.nanargmax(result.money_share))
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
    last = make.figure("far", percent(result.mixing.far_share))
    if result.screened:
        last = own.figure("outliers", number(result.outliers.sum()))
    clear = make.figure("clear_cut", percent(1 - result.mixing.borderline_share))
    return Page(
        phrase("table_title" if result.fit else "table_assign_title"),
        phrase("table_subtitle", rows=result.assignments.height, features=len(result.model.scales)),
        [*counts(result, phrase("rows_placed")), clear, last],
        [_shares(result)],
        [
            *make.sections(
                changes=changes.change_blocks(result),
                segments=[_card(result, index) for index in range(len(result.segments))],
                features=features.feature_blocks(result),
                separation=features.separation_blocks(result),
                make_up=features.make_up_blocks(result),
            ),
            *own.sections(
                agreement=_agreement(result, result.agreement) if result.agreement else [],
                outliers=_outliers(result) if result.screened else [],
            ),
            columns_section(result.columns),
            *make.sections(
                quality=method.quality_blocks(result),
                choice=method.choice_blocks(result),
                method=method.fit_blocks(result),
            ),
        ],
        next(findings.on_changes(result), None),
        "cluster" if result.fit else "assign",
    )


def _shares(result: TableSegmentation) -> Table:
    segments, money = result.segments, result.money_share
    shares = [each.share for each in segments]
    sizes = [each.size for each in segments]
    columns: list[Any] = [("segment", map(label, segments)), ("count", sizes, "")]
    if money is None:
        columns += [("share", shares, "bar"), ("sets_apart", map(cards.sets_apart, segments))]
    else:
        columns.append(("tables.share_of_customers", shares, "bar"))
        columns.append(("tables.share_of_money", money, "bar"))
    return make.table("shares", columns, colours=[*map(colour, segments)])


def _card(result: TableSegmentation, index: int) -> Block:
    segment = result.segments[index]
    subtitle = phrase("table_card", count=segment.size, share=percent(segment.share))
    return cards.card(result, index, subtitle, cards.differences)


def _agreement(result: TableSegmentation, found: Agreement) -> list[Block]:
    specs = {"adjusted_rand": ".2f", "mutual_information": ".2f", "purity": ".0%"}
    figures = [own.figure(name, number(getattr(found, name), spec)) for name, spec in specs.items()]
    x, y = charts.column_axis(found.classes), row_axis([*map(label, result.segments)])
    facts: Any = {"height": 50 + 32 * len(found.counts), "column": found.column, "rows": found.rows}
    cells = charts.count_matrix(np.nan_to_num(found.counts).astype(int))
    return [KeyFigures(figures), own.chart("agreement", [cells], x, y, **facts)]


def _outliers(result: TableSegmentation) -> list[Block]:
    worst, segments = _most_screened(result)[:30], result.segments
    by_feature = [
        ("segment_report.feature", [each.feature.label for each in worst]),
        ("too_low", [_beyond("below", each, each.below, each.low) for each in worst], ""),
        ("too_high", [_beyond("above", each, each.above, each.high) for each in worst], ""),
    ]
    by_segment = [
        ("segment_report.segment", map(label, segments)),
        ("segment_report.count", result.outliers, ""),
        ("share_of_segment", result.outliers / [max(each.size, 1) for each in segments], ".0%"),
    ]
    second = own.table("by_segment", by_segment, colours=[*map(colour, segments)])
    return [of_tables("outliers_text"), Row([own.table("by_feature", by_feature), second])]


def _beyond(side: str, screened: Screened, count: int, limit: float) -> Phrase | None:
    return of_tables(side, count=count, limit=screened.feature.format(limit)) if count else None


REPORT = Report(FILES, _files, _findings, _notes, _page, _labels)
