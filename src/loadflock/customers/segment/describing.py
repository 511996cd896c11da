"""Completing a table's segmentation: its columns, outliers, labels and money."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.customers.reading import beside, read_categories
from loadflock.customers.segment.features import Customers
from loadflock.customers.segment.naming import rfm_profiles
from loadflock.customers.segment.results import Agreement, Screened, TableSegmentation
from loadflock.customers.wording import column_findings
from loadflock.language import Phrase, Verbatim
from loadflock.segments.composition import MIN_CUSTOMERS_A_CATEGORY
from loadflock.segments.results import Segmentation

_CLASSES_SHOWN = 20
_GRADES = ((0.8, "closely"), (0.4, "partly"), (0.1, "weakly"), (-np.inf, "not"))
# The generic sentences that this module says better.
_REPLACED = ("segments.far", "segments.kept_out")


def complete(result: Segmentation, customers: Customers, labels: Indices) -> TableSegmentation:
    k, flagged = len(result.segments), customers.beyond.any(axis=1)
    whole = TableSegmentation(
        **vars(replace(result, assignments=_assignments(result.assignments, customers))),
        columns=customers.uses,
        outliers=np.bincount(labels[flagged], minlength=k),
        screened=tuple(_screened(customers)),
        agreement=_agreement(customers, labels, k),
        money_share=_money_share(result, customers, labels),
    )
    first, *rest = (each for each in result.findings if each.key not in _REPLACED)
    notes = [each for each in result.notes if each.key not in _REPLACED]
    return replace(
        whole,
        findings=(first, *_value(whole), *rest, *_checks(whole), *column_findings(whole.columns)),
        notes=(*_notes(whole, customers), *notes),
        settings=result.settings | customers.recipe.screening.model_dump(),
    )


def _assignments(scored: pl.DataFrame, customers: Customers) -> pl.DataFrame:
    flags = np.zeros(len(scored), bool)
    flags[customers.measured] = customers.beyond.any(axis=1)
    if "outlier" in scored:
        scored = scored.rename({"outlier": "outlier (feature)"})
    return beside(scored.with_columns(customers.ids, outlier=flags), customers.carried)


def _screened(customers: Customers) -> Iterator[Screened]:
    table = customers.table
    for feature, beyond, values in zip(
        table.fitted, customers.beyond.T, table.values.T, strict=False
    ):
        if beyond.any():
            limits = customers.recipe.limits[feature.name]
            above = int((values > limits.high).sum())
            yield Screened(feature, limits.low, limits.high, int(beyond.sum()) - above, above)


def _agreement(customers: Customers, labels: Indices, k: int) -> Agreement | None:
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    if (column := customers.recipe.label_column) is None:
        return None
    classes, names = read_categories(customers.carried[column].filter(customers.measured))
    classes, labels = classes[classes >= 0], labels[classes >= 0]
    if not len(classes):
        return None
    counts = cross_counts(labels, classes, (k, len(names)))
    commonest = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:_CLASSES_SHOWN])
    # A class of one or two rows may be somebody's name.
    shown = commonest[counts[:, commonest].sum(axis=0) >= MIN_CUSTOMERS_A_CATEGORY]
    titles: list[Phrase] = [Verbatim(names[index][:60]) for index in shown]
    table, others = counts[:, shown], np.delete(counts, shown, axis=1).sum(axis=1)
    if others.any():
        titles, table = [*titles, Phrase("segments.other")], np.c_[table, others]
    return Agreement(
        column=column,
        rows=len(classes),
        adjusted_rand=float(adjusted_rand_score(classes, labels)),
        mutual_information=float(normalized_mutual_info_score(classes, labels)),
        purity=float(counts.max(axis=1).sum() / len(classes)),
        classes=tuple(titles),
        counts=table,
    )


def _money_share(result: Segmentation, customers: Customers, labels: Indices) -> Floats | None:
    if not (measures := rfm_profiles(result.profiles)):
        return None
    money = customers.table.pick(customers.table.values, [measures["monetary"].feature.name])
    totals = np.bincount(labels, np.nan_to_num(money[:, 0]), len(result.segments))
    return totals / totals.sum() if totals.sum() > 0 else None


def _value(result: TableSegmentation) -> Iterator[Phrase]:
    if result.money_share is not None:
        best = int(result.money_share.argmax())
        segment, money = result.segments[best], result.money_share[best]
        yield Phrase("tables.money", name=segment.name, share=segment.share, money=money)


def _checks(result: TableSegmentation) -> Iterator[Phrase]:
    scan = result.fit.scan if result.fit else None
    if scan and len(scan.table) > 1 and scan.chosen == scan.table["k"][-1]:
        yield Phrase("tables.k_at_most", k=scan.chosen)
    if agreement := result.agreement:
        grade = next(word for least, word in _GRADES if agreement.adjusted_rand >= least)
        figures = {"rand": agreement.adjusted_rand, "purity": agreement.purity}
        yield Phrase(f"tables.agrees_{grade}", column=agreement.column, **figures)
    if count := int(result.outliers.sum()):
        worst = sorted(result.screened, key=lambda each: -each.below - each.above)[:3]
        grouped = count - result.fit.kept_out if result.fit else 0
        treated = "grouped" if grouped else "kept_out" if result.fit else "scored"
        yield Phrase(
            f"tables.outliers_{treated}",
            count=count,
            grouped=grouped,
            share=count / sum(segment.size for segment in result.segments),
            features=[each.feature.label for each in worst],
        )


def _notes(result: TableSegmentation, customers: Customers) -> Iterator[Phrase]:
    ids = customers.ids
    if customers.recipe.id_column is None:
        yield Phrase("tables.no_id")
    if ids.has_nulls():
        yield Phrase("tables.missing_ids", count=ids.null_count())
    if repeats := ids.count() - ids.drop_nulls().n_unique():
        yield Phrase("tables.repeated_ids", count=repeats)
    if projection := result.model.projection:
        yield Phrase("tables.pca", count=len(projection.axes), share=projection.explained)
