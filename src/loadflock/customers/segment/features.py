"""From a customer table to a feature table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Kind, Mask, cross_counts
from loadflock.customers import columns as roles
from loadflock.customers import reading
from loadflock.customers.columns import Column, ColumnUse, Role
from loadflock.customers.segment import screening
from loadflock.customers.segment.categories import Kinds, common_kinds, indicators
from loadflock.customers.segment.groups import fit_with_outlying_groups
from loadflock.customers.segment.naming import label_of, name_customers, rfm_profiles
from loadflock.customers.segment.results import Agreement, Screened, TableSegmentation
from loadflock.customers.segment.settings import (
    Limits,
    Screening,
    TableRecipe,
    TableSettings,
    kinds_of,
)
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim, phrases_of
from loadflock.language.status import Status
from loadflock.segments.api import Population, Profiles
from loadflock.segments.features import Feature, FeatureTable
from loadflock.segments.fitting import Fitted, Predecessor
from loadflock.segments.model import SegmentModel
from loadflock.segments.naming import SegmentLabel
from loadflock.segments.privacy import fold_rare
from loadflock.segments.scaling import fit_scale
from loadflock.segments.settings import METHODS
from loadflock.tables.table import Table, quoted

phrase = phrases_of("tables")
_SHARE_FEATURES = ("return_rate", "seasonality")
_CLASSES_SHOWN = 20


@dataclass(frozen=True)
class Customers(Population[TableSegmentation]):
    """A table made ready. Row for row, `ids` matches the input."""

    source: Table
    settings: TableSettings
    recipe: TableRecipe
    ids: pl.Series
    measured: Mask  # which rows have a feature, and so a row in `table.values`
    columns: list[Column]

    @property
    def uses(self) -> tuple[ColumnUse, ...]:
        """What became of each column."""
        return tuple(
            ColumnUse.of(each, each.role == Role.MEASURE or each.name in self.recipe.categories)
            for each in self.columns
        )

    def values_for(self, model: SegmentModel) -> Floats:
        marks = {each.name: each.values for each in indicators(self.source, kinds_of(model))}
        read = partial(reading.read_measure, self.source, decimal=self.settings.decimal)
        values: Any = [marks[name] if name in marks else read(name) for name in model.feature_names]
        return np.column_stack(values)[self.measured]

    def fit(self, settings: TableSettings, previous: Predecessor | None) -> Fitted:
        return fit_with_outlying_groups(self.table, settings, previous)

    def name_segments(self, profiles: Profiles, labels: Indices, k: int) -> list[SegmentLabel]:
        return name_customers(profiles, k)

    def origin(self, fitted: Fitted) -> dict[str, Any]:
        return {"source": "table", "recipe": self.recipe.model_dump(mode="json")}

    def result(self, labels: Indices, **shared: Any) -> TableSegmentation:
        k, agreement, money_share = len(shared["segments"]), None, None
        if column := self.recipe.label_column:
            agreement = _agreement(self.source.frame[column].filter(self.measured), labels, k)
        if measures := rfm_profiles(shared["profiles"]):
            money = self.table.pick(self.table.values, [measures["monetary"].feature.name])
            totals = np.bincount(labels, np.nan_to_num(money[:, 0]), k)
            money_share = totals / totals.sum() if totals.sum() > 0 else None
        shared["assignments"] = self._with_other_columns(shared["assignments"])
        shared["settings"] |= self.recipe.screening.model_dump()
        return TableSegmentation(
            **shared,
            columns=self.uses,
            outliers=np.bincount(labels[self.table.outliers], minlength=k),
            screened=tuple(self._screened()),
            agreement=agreement,
            money_share=money_share,
            remarks=tuple(self._remarks_on_ids()),
        )

    def _with_other_columns(self, scored: pl.DataFrame) -> pl.DataFrame:
        flags = np.zeros(len(scored), bool)
        flags[self.measured] = self.table.outliers
        scored = scored.rename({"outlier": "outlier (feature)"}, strict=False)
        listed = {self.recipe.id_column, *(feature.name for feature in self.table.features)}
        dropped = [c.name for c in self.columns if c.name in listed or c.role == Role.RESULT]
        return reading.beside(
            scored.with_columns(self.ids, outlier=flags), self.source.frame.drop(dropped)
        )

    def _screened(self) -> Iterator[Screened]:
        for feature, values in zip(self.table.fitted, self.table.values.T, strict=False):
            if limits := self.recipe.limits.get(feature.name):
                below, above = int((values < limits.low).sum()), int((values > limits.high).sum())
                if below or above:
                    yield Screened(feature, limits.low, limits.high, below, above)

    def _remarks_on_ids(self) -> Iterator[Phrase]:
        if self.recipe.id_column is None:
            yield phrase("no_id")
        if self.ids.has_nulls():
            yield phrase("missing_ids", count=self.ids.null_count())
        if repeats := self.ids.count() - self.ids.drop_nulls().n_unique():
            yield phrase("repeated_ids", count=repeats)


def with_method_for(source: Table, settings: TableSettings) -> TableSettings:
    """Take the method that can use categories, if some are named and no method is."""
    if "method" in settings.model_fields_set or not _named_kinds(source, settings, text_only=True):
        return settings
    return TableSettings.parse(dict(settings) | {"method": "medoids"})


def prepare(
    source: Table,
    settings: TableSettings,
    limits: dict[str, Limits] | None = None,
    kinds: Kinds | None = None,
) -> Customers:
    """Pick the features and screen them, unless a model gives the `limits` and the `kinds`."""
    if limits is None and len(source) < 2:
        raise InputError(phrase("one_row", name=source.name))
    given, columns, kinds = _sort_columns(source, settings, kinds)
    measures = [column for column in columns if column.role == Role.MEASURE]
    fitted = measures + indicators(source, kinds)
    shown = [c for c in columns if c.role in (Role.FLAG, Role.DESCRIBED) and c.values is not None]
    values = screening.stacked(fitted + shown)
    measured = np.count_nonzero(~np.isnan(values[:, : len(fitted)]), axis=1) > 0
    if not measured.any():
        raise InputError(phrase("no_values", name=source.name, column=quoted(fitted[0].name)))
    features = tuple(_feature(source, column) for column in fitted + shown)
    values = values if measured.all() else values[measured]
    numbers = values[:, : len(measures)]
    if limits is None:
        limits = screening.screen(features[: len(measures)], numbers, settings)
    beyond = screening.outside(limits, [column.name for column in measures], numbers)

    recipe = _recipe(given, settings, limits, kinds)
    ids = reading.read_ids(source, recipe.id_column)
    status = np.where(measured, Status.OK, Status.UNMEASURED)
    roster = pl.DataFrame({"id": row_keys(ids), "status": status})
    outliers = np.count_nonzero(beyond, axis=1) > 0
    attributes = _attributes(source, columns, roster["id"])
    table = FeatureTable(roster, features, values, outliers=outliers, attributes=attributes)
    return Customers(table, source, settings, recipe, ids, measured, columns)


def row_keys(ids: pl.Series) -> pl.Series:
    """Give each row a key of its own. Between runs, an id's second row meets its second row."""
    if not ids.has_nulls() and ids.n_unique() == len(ids):
        return ids
    id_, turn = pl.col("id").fill_null("?"), pl.int_range(pl.len()).over("id")
    plain = (turn == 0) & pl.col("id").is_not_null()
    key = pl.when(plain).then(id_).otherwise(pl.format("{}\x1f{}", id_, turn))
    return ids.to_frame("id").select(key).to_series()


def _sort_columns(
    source: Table, settings: TableSettings, kinds: Kinds | None
) -> tuple[dict[str, Role], list[Column], Kinds]:
    """Return the roles that were given, every column's role, and the categories to cluster on."""
    is_mixed = METHODS[settings.method].takes_categories
    if kinds is None:
        kinds = _named_kinds(source, settings) if is_mixed else {}
    given = _given_roles(source, settings) | dict.fromkeys(kinds, Role.CATEGORY)
    columns = roles.infer_roles(source, given, settings.decimal)
    if is_mixed and not settings.columns:
        flags = [each.name for each in columns if each.role == Role.FLAG]
        columns = screening.with_role(columns, flags, Role.MEASURE)
        free = [c.name for c in columns if c.role == Role.CATEGORY and c.name not in given]
        kinds = common_kinds(source, free)
    columns = _choose(source, columns, settings)
    if not kinds and not any(column.role == Role.MEASURE for column in columns):
        raise InputError(phrase("no_measures", name=source.name, columns=roles.listing(columns)))
    return given, _best_by_anova(source, columns, settings) if settings.select else columns, kinds


def _named_kinds(source: Table, settings: TableSettings, text_only: bool = False) -> Kinds:
    """Return the kinds of those of `columns` that hold categories, as text or else as codes."""
    named = reading.columns_named(source, settings.columns or ())
    named = [name for name in named if not (text_only and roles.holds_numbers(source, name))]
    return common_kinds(source, [name for name in named if roles.holds_categories(source, name)])


def _given_roles(source: Table, settings: TableSettings) -> dict[str, Role]:
    named = {
        Role.IGNORED: settings.ignore,
        Role.DESCRIBED: settings.describe,
        Role.MEASURE: settings.columns,
        Role.LABEL: (settings.label_column,) if settings.label_column else (),
    }
    given = {
        name: role for role, names in named.items() for name in reading.columns_named(source, names)
    }
    if not settings.columns and (depth := roles.find_depth(source, settings.decimal)):
        given.setdefault(depth, Role.DEPTH)
    id_column = roles.find_id(source, settings.id_column, taken=given)
    return given | ({} if id_column is None else {id_column: Role.ID})


def _choose(source: Table, columns: list[Column], settings: TableSettings) -> list[Column]:
    if settings.columns:
        wanted = reading.columns_named(source, settings.columns)
        others = {c.name for c in columns if c.role == Role.MEASURE} - set(wanted)
        return screening.with_role(columns, others, Role.DESCRIBED)
    columns = screening.drop_sparse(screening.settle_flags(columns))
    # Unscaled columns are coordinates, and each counts as it stands.
    return columns if settings.scaling == "none" else screening.drop_redundant(columns)


def _best_by_anova(source: Table, columns: list[Column], settings: TableSettings) -> list[Column]:
    classes, kinds = reading.read_categories(
        source.frame[source.column(settings.label_column or "")]
    )
    if not 1 < len(kinds) < (classes >= 0).sum():
        facts = {"column": quoted(settings.label_column), "kinds": len(kinds), "rows": len(source)}
        raise InputError(phrase("select_needs_classes", **facts))
    scores = {}
    for column in columns:
        if column.role == Role.MEASURE and column.values is not None:
            scale = fit_scale(_feature(source, column), column.values, settings)
            scores[column.name] = screening.anova_f(scale.transform(column.values)[:, 0], classes)
    losers = sorted(scores, key=lambda name: -scores[name])[settings.select :]
    return screening.with_role(columns, losers, Role.UNSELECTED)


def _feature(source: Table, column: Column) -> Feature:
    if column.kind:
        name, value = map(Verbatim, column.kind)
        label: Phrase = phrase("of_kind", column=name, kind=value)
        return Feature(column.name, label, "share", category=column.kind)
    named_share = column.name in _SHARE_FEATURES or reading.is_percentage(source, column.name)
    is_share = _is_yes_or_no(column.values) or (named_share and _within_one(column.values))
    label, meaning = label_of(column.name, source.columns)
    kind: Kind = "share" if is_share else "number"
    return Feature(column.name, label, kind, column.role != Role.MEASURE, meaning)


def _is_yes_or_no(values: Floats | None) -> bool:
    return values is not None and not (np.abs(values * (1 - values)) > 0).any()


def _within_one(values: Floats | None) -> bool:
    return values is not None and not ((values < 0) | (values > 1)).any()


def _recipe(
    given: dict[str, Role], settings: TableSettings, limits: dict[str, Limits], kinds: Kinds
) -> TableRecipe:
    def named(wanted: Role) -> tuple[str, ...]:
        return tuple(name for name, role in given.items() if role == wanted)

    return TableRecipe(
        id_column=next(iter(named(Role.ID)), None),
        label_column=next(iter(named(Role.LABEL)), None),
        described=named(Role.DESCRIBED),
        ignored=named(Role.IGNORED),
        screening=Screening.picked_from(settings),
        limits=limits,
        categories=dict(kinds),
    )


def _attributes(source: Table, columns: list[Column], keys: pl.Series) -> pl.DataFrame | None:
    found = []
    for column in columns:
        if column.role == Role.CATEGORY and column.name != "id":
            codes, kinds = reading.read_categories(source.frame[column.name])
            found.append(pl.Series(column.name, [*kinds, None], pl.String).gather(codes))
    return pl.DataFrame([keys, *found]) if found else None


def _agreement(cells: pl.Series, labels: Indices, k: int) -> Agreement | None:
    """Compare the segments with the classes in a column's `cells`, if it has any."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    classes, names = reading.read_categories(cells)
    classes, labels = classes[classes >= 0], labels[classes >= 0]
    if not len(classes):
        return None
    counts = cross_counts(labels, classes, (k, len(names)))
    table, titles = fold_rare(counts, names, _CLASSES_SHOWN)
    if not table[:, -1].any():
        table, titles = table[:, :-1], titles[:-1]
    return Agreement(
        column=cells.name,
        rows=len(classes),
        adjusted_rand=float(adjusted_rand_score(classes, labels)),
        mutual_information=float(normalized_mutual_info_score(classes, labels)),
        purity=float(counts.max(axis=1).sum() / len(classes)),
        classes=tuple(titles),
        counts=table,
    )
