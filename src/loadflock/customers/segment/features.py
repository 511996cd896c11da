"""From a customer table to a feature table."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.customers.columns import (
    Column,
    ColumnUse,
    Role,
    find_depth,
    find_id,
    listing,
    survey,
)
from loadflock.customers.reading import columns_named, is_percentage, read_categories, read_ids
from loadflock.customers.segment import selection
from loadflock.customers.segment.naming import label_of
from loadflock.customers.segment.outliers import Limits, outside, screen
from loadflock.customers.segment.settings import Screening, TableRecipe, TableSettings
from loadflock.errors import InputError
from loadflock.segments.features import OK, UNMEASURED, Feature, FeatureTable, Kind
from loadflock.segments.scaling import fit_scale
from loadflock.tables.table import Table, quoted

_SHARE_FEATURES = ("return_rate", "seasonality")


@dataclass(frozen=True)
class Customers:
    """A table made ready. Row for row, `ids` and `carried` match the input."""

    table: FeatureTable
    recipe: TableRecipe
    ids: pl.Series
    measured: Mask  # which rows have a feature, and so a row in `table.values`
    carried: pl.DataFrame  # the columns that are not features
    uses: tuple[ColumnUse, ...]
    beyond: Mask  # (measured rows, fitted features): outside the recipe's limits


def prepare(
    source: Table, settings: TableSettings, limits: dict[str, Limits] | None = None
) -> Customers:
    """Pick the features and screen them. Given `limits`, those stand in for the screening."""
    if limits is None and len(source) < 2:
        raise InputError(
            f"{source.name} has one row. Add more, or use `assign` with a saved model."
        )
    given = _given_roles(source, settings)
    columns = _choose(source, survey(source, given, settings.decimal), settings)
    fitted = [column for column in columns if column.role == Role.MEASURE]
    shown = [c for c in columns if c.role in (Role.FLAG, Role.DESCRIBED) and c.values is not None]
    values = selection.stacked(fitted + shown)
    measured = np.count_nonzero(~np.isnan(values[:, : len(fitted)]), axis=1) > 0
    if not measured.any():
        raise InputError(f"{source.name} has no values in {quoted(fitted[0].name)} or the like.")
    features = tuple(_feature(source, column) for column in fitted + shown)
    values, names = values if measured.all() else values[measured], [c.name for c in fitted]
    if limits is None:
        limits = _screened(features[: len(fitted)], values[:, : len(fitted)], settings)
    beyond = outside(limits, names, values[:, : len(fitted)])
    recipe = _recipe(given, settings, limits)
    ids = read_ids(source, recipe.id_column)
    roster = pl.DataFrame({"id": row_keys(ids), "status": np.where(measured, OK, UNMEASURED)})
    table = FeatureTable(
        roster,
        features,
        values,
        outliers=np.count_nonzero(beyond, axis=1) > 0,
        attributes=_attributes(source, columns, roster["id"]),
    )
    in_features = {recipe.id_column, *(feature.name for feature in features)}
    carried = [c.name for c in columns if c.name not in in_features and c.role != Role.RESULT]
    uses = tuple(ColumnUse.of(column, column.role == Role.MEASURE) for column in columns)
    return Customers(
        table,
        recipe,
        ids,
        measured,
        source.frame.drop(set(source.columns) - set(carried)),
        uses,
        beyond,
    )


def row_keys(ids: pl.Series) -> pl.Series:
    """A key of its own for each row. Between runs, an id's second row meets its second row."""
    if not ids.has_nulls() and ids.n_unique() == len(ids):
        return ids
    id_, turn = pl.col("id").fill_null("?"), pl.int_range(pl.len()).over("id")
    plain = (turn == 0) & pl.col("id").is_not_null()
    key = pl.when(plain).then(id_).otherwise(pl.format("{}\x1f{}", id_, turn))
    return ids.to_frame("id").select(key).to_series()


def _given_roles(source: Table, settings: TableSettings) -> dict[str, Role]:
    named = {
        Role.IGNORED: settings.ignore,
        Role.DESCRIBED: settings.describe,
        Role.MEASURE: settings.columns,
        Role.LABEL: (settings.label_column,) if settings.label_column else (),
    }
    given = {name: role for role, names in named.items() for name in columns_named(source, names)}
    if not settings.columns and (depth := find_depth(source, settings.decimal)):
        given.setdefault(depth, Role.DEPTH)
    id_column = find_id(source, settings.id_column, taken=given)
    return given | ({} if id_column is None else {id_column: Role.ID})


def _choose(source: Table, columns: list[Column], settings: TableSettings) -> list[Column]:
    if settings.columns:
        wanted = columns_named(source, settings.columns)
        columns = [
            replace(c, role=Role.DESCRIBED)
            if c.role == Role.MEASURE and c.name not in wanted
            else c
            for c in columns
        ]
    else:
        columns = selection.drop_sparse(selection.settle_flags(columns))
        # Unscaled columns are coordinates, and each counts as it stands.
        columns = columns if settings.scaling == "none" else selection.drop_redundant(columns)
    if not any(column.role == Role.MEASURE for column in columns):
        raise InputError(
            f"{source.name} has no column of measurements to cluster on. It has "
            f"{listing(columns)}. If some of these are measurements, name them with --columns."
        )
    return _best_by_anova(source, columns, settings) if settings.select else columns


def _best_by_anova(source: Table, columns: list[Column], settings: TableSettings) -> list[Column]:
    classes, kinds = read_categories(source.frame[source.column(settings.label_column or "")])
    if not 1 < len(kinds) < (classes >= 0).sum():
        raise InputError(
            f"--select needs two or more classes that rows share, but "
            f"{quoted(settings.label_column)} has {len(kinds):,} distinct values in "
            f"{len(source):,} rows."
        )
    scores = {}
    for column in columns:
        if column.role == Role.MEASURE and column.values is not None:
            scale = fit_scale(_feature(source, column), column.values, settings)
            scores[column.name] = selection.anova_f(scale.straighten(column.values)[:, 0], classes)
    losers = sorted(scores, key=lambda name: -scores[name])[settings.select :]
    return [replace(c, role=Role.UNSELECTED) if c.name in losers else c for c in columns]


def _feature(source: Table, column: Column) -> Feature:
    named_share = column.name in _SHARE_FEATURES or is_percentage(source, column.name)
    is_share = (named_share or column.role == Role.FLAG) and _within_one(column.values)
    label, meaning = label_of(column.name, source.columns)
    kind: Kind = "share" if is_share else "number"
    return Feature(column.name, label, kind, column.role != Role.MEASURE, meaning)


def _within_one(values: Floats | None) -> bool:
    return values is not None and not ((values < 0) | (values > 1)).any()


def _screened(
    features: tuple[Feature, ...], values: Floats, settings: TableSettings
) -> dict[str, Limits]:
    if not settings.outliers:
        return {}
    return screen(features, values, settings, settings.outlier_alpha, settings.outlier_share)


def _recipe(
    given: dict[str, Role], settings: TableSettings, limits: dict[str, Limits]
) -> TableRecipe:
    def named(wanted: Role) -> tuple[str, ...]:
        return tuple(name for name, role in given.items() if role == wanted)

    return TableRecipe(
        id_column=next(iter(named(Role.ID)), None),
        label_column=next(iter(named(Role.LABEL)), None),
        described=named(Role.DESCRIBED),
        ignored=named(Role.IGNORED),
        screening=Screening(**settings.model_dump(include=set(Screening.model_fields))),
        limits=limits,
    )


def _attributes(source: Table, columns: list[Column], keys: pl.Series) -> pl.DataFrame | None:
    found = []
    for column in columns:
        if column.role == Role.CATEGORY and column.name != "id":
            codes, kinds = read_categories(source.frame[column.name])
            found.append(pl.Series(column.name, [*kinds, None], pl.String).gather(codes))
    return pl.DataFrame([keys, *found]) if found else None
