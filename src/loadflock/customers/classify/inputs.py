"""From the tables that `classify` is given to one matrix of features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Mask
from loadflock.customers.classify.settings import ClassifySettings
from loadflock.customers.columns import (
    Column,
    Role,
    find_depth,
    find_id,
    holds_numbers,
    listing,
    required_measure,
    result_columns,
    survey,
)
from loadflock.customers.reading import columns_named, read_categories, sample_text
from loadflock.customers.segment.selection import drop_sparse
from loadflock.errors import InputError
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import Words

MAX_CLASSES = 200
MIN_LABELLED = 4
MAX_CATEGORIES, MAX_CATEGORIES_IF_NAMED = 30, 200
_HARDLY_EVER = 0.05
_USABLE = (Role.MEASURE, Role.FLAG, Role.CATEGORY)


@dataclass(frozen=True)
class Examples:
    """The rows of the table, then those of the table to predict."""

    columns: list[Column]  # all of the table's
    features: list[Column]  # a category's values are its codes
    classes: Indices  # -1 where unknown
    class_names: list[str]
    n_own: int  # how many rows are the table's own

    def named(self, role: Role) -> str | None:
        return next((column.name for column in self.columns if column.role == role), None)

    @cached_property
    def values(self) -> Floats:
        return np.column_stack([each.values for each in self.features if each.values is not None])

    @cached_property
    def measured(self) -> Mask:
        return np.count_nonzero(~np.isnan(self.values), axis=1) > 0

    @property
    def labelled(self) -> Indices:
        """The rows to learn from and to test on."""
        return np.flatnonzero(((self.classes >= 0) & self.measured)[: self.n_own])

    def without(self, names: list[str], role: Role) -> "Examples":
        columns = [replace(c, role=role) if c.name in names else c for c in self.columns]
        return replace(
            self, columns=columns, features=[c for c in self.features if c.name not in names]
        )


def with_labels(table: Table, labels: Table, settings: ClassifySettings) -> Table:
    """`table` with the label column of another, matched by id."""
    name = labels.column(settings.label_column)
    own_id = find_id(table, settings.id_column)
    their_id = find_id(labels, own_id if own_id in labels.columns else None, taken=[name])
    if own_id is None or their_id is None:
        lacking = table if own_id is None else labels
        raise InputError(
            f"Labels are matched by id, and {lacking.name} has none. Pass --id-column."
        )
    known = (
        pl.DataFrame({"id": labels.ids(their_id), "label": labels.text(name)}).drop_nulls().unique()
    )
    if len(twice := known.filter(pl.col("id").is_duplicated()).sort("id")):
        raise InputError(f"{labels.name} gives id {quoted(twice['id'][0])} two labels.")
    found = table.ids(own_id).replace_strict(known["id"], known["label"], default=None)
    if not found.count():
        raise InputError(
            f"No id in column {quoted(own_id)} of {table.name} has a label in {labels.name}, whose "
            f"ids are in {quoted(their_id)}. Check --id-column."
        )
    return replace(table, frame=table.frame.with_columns(found.alias(name)))


def read_examples(table: Table, new: Table | None, settings: ClassifySettings) -> Examples:
    given = _given_roles(table, settings)
    label = table.column(settings.label_column)
    classes, names = read_categories(cells_of(label, table, new))
    columns = survey(table, given, settings.decimal)
    columns = columns if settings.columns else drop_sparse(columns)
    wanted = columns_named(table, settings.columns) or table.columns
    usable = (c for c in columns if c.name in wanted and c.role in _USABLE)
    features = [each for c in usable if (each := _feature(c, table, new, settings))]
    examples = Examples(columns, features, classes, names, len(table))
    if new is not None:
        _check_present(examples, table, new)
    if settings.columns:
        unwanted = [c.name for c in columns if c.role in _USABLE and c.name not in wanted]
        examples = examples.without(unwanted, Role.IGNORED)
    else:
        examples = examples.without(_unavailable(examples, new is not None), Role.UNAVAILABLE)
        examples = examples.without(_label_twins(examples), Role.LABEL_TWIN)
    if not examples.features:
        raise InputError(
            f"{table.name} has no column to classify by. It has {listing(examples.columns)}. "
            "To use some of these, name them with --columns."
        )
    _check_labels(examples, table, label)
    return examples


def cells_of(name: str, table: Table, new: Table | None) -> pl.Series:
    """A column of both tables as text; empty where the second lacks it."""
    cells = tidy(table.frame[name])
    if new is None:
        return cells
    if theirs := namesake(name, new):
        return pl.concat([cells, tidy(new.frame[theirs])])
    return cells.extend_constant(None, len(new))


def namesake(name: str, table: Table) -> str | None:
    return name if name in table.columns else next(iter(Words([name]).ranked(table.columns)), None)


def _given_roles(table: Table, settings: ClassifySettings) -> dict[str, Role]:
    given = dict.fromkeys(columns_named(table, settings.ignore), Role.IGNORED)
    for name in columns_named(table, settings.columns):
        given[name] = Role.MEASURE if holds_numbers(table, name) else Role.CATEGORY
    label = table.column(settings.label_column)
    if depth := depth_column(table, settings):
        given.setdefault(depth, Role.DEPTH)
    if settings.group_column:
        given[table.column(settings.group_column)] = Role.GROUP
    if given.get(label) == Role.GROUP:
        raise InputError("--group-column and --label-column must name different columns.")
    given[label] = Role.LABEL
    id_column = find_id(table, settings.id_column, taken=given)
    return given if id_column is None else {id_column: Role.ID} | given


def depth_column(table: Table, settings: ClassifySettings) -> str | None:
    if settings.depth_column:
        return table.column(settings.depth_column)
    return find_depth(table, settings.decimal)


def _feature(
    column: Column, table: Table, new: Table | None, settings: ClassifySettings
) -> Column | None:
    """A column with its values in both tables. None for text that few rows share, such as names."""
    if column.values is None:
        codes, kinds = read_categories(cells_of(column.name, table, new))
        most = MAX_CATEGORIES_IF_NAMED if settings.columns else min(MAX_CATEGORIES, len(codes) / 2)
        if settings.columns and len(kinds) > most:
            raise InputError(
                f"Column {quoted(column.name)} has {len(kinds):,} categories, and the limit "
                f"is {most}."
            )
        return (
            replace(column, values=np.where(codes < 0, np.nan, codes))
            if len(kinds) <= most
            else None
        )
    if new is None:
        return column
    more = np.full(len(new), np.nan)
    if (name := namesake(column.name, new)) and len(sample_text(new, name)):
        more = required_measure(new, name, settings.decimal)
    return replace(column, values=np.r_[column.values, more])


def _check_present(examples: Examples, table: Table, new: Table) -> None:
    lacking = [each.name for each in examples.features if not namesake(each.name, new)]
    # The assignments of an earlier run hold what the meters measured, which new customers lack.
    if lacking and not result_columns(table):
        raise InputError(
            f"{new.name} lacks {', '.join(map(quoted, lacking[:12]))}, which {table.name} has. "
            "Add what is missing, or leave it out with --ignore."
        )
    if examples.features and not examples.measured[len(table) :].any():
        raise InputError(
            f"{new.name} has no value in any feature of {table.name}. To classify by its own "
            f"columns, give it as the table, with --labels {table.name}."
        )


def _unavailable(examples: Examples, has_new: bool) -> list[str]:
    """Features that the rows to predict lack. Testing with them would promise too much."""
    rows = np.arange(len(examples.classes))
    wanted = rows >= examples.n_own if has_new else examples.classes < 0
    if (
        not examples.features
        or not wanted.any()
        or wanted.all()
        or (not has_new and wanted.sum() < 10)
    ):
        return []
    known = np.mean(~np.isnan(examples.values[wanted]), axis=0)
    # Such as how sure the labeller was: always there with a label, and hardly ever without.
    with_label = np.mean(np.isnan(examples.values[~wanted]), axis=0) < _HARDLY_EVER
    empty = known <= with_label * _HARDLY_EVER * known.max()
    return [] if empty.all() else [examples.features[each].name for each in np.flatnonzero(empty)]


def _label_twins(examples: Examples) -> list[str]:
    """Features that are the label by another name, unless rows to predict really have them."""
    if len(examples.features) < 2:
        return []
    known, twins = examples.classes >= 0, []
    for feature, values in zip(examples.features, examples.values.T, strict=True):
        pairs = pl.DataFrame({"value": values[known], "class": examples.classes[known]})
        one_to_one = pairs["value"].n_unique() == pairs["class"].n_unique() == pairs.n_unique()
        if one_to_one and np.isnan(values[~known]).all() and len(known) == examples.n_own:
            twins.append(feature.name)
    return twins if len(twins) < len(examples.features) else []


def _check_labels(examples: Examples, table: Table, label: str) -> None:
    classes, where = examples.classes[examples.labelled], f"{table.name}, column {quoted(label)}"
    kinds = len(np.unique(classes))
    if len(classes) < MIN_LABELLED or kinds < 2:
        raise InputError(
            f"{where}: classifying needs at least {MIN_LABELLED} labelled rows and 2 classes. "
            f"Labelled rows with a feature: {len(classes):,}. Classes: {kinds}."
        )
    if len(examples.class_names) > MAX_CLASSES or kinds > max(0.5 * len(classes), 3):
        raise InputError(
            f"{where} has {len(examples.class_names):,} distinct values in {len(classes):,} rows, "
            f"so it does not hold classes (the limit is {MAX_CLASSES}). Check --label-column, or "
            "put its values in bands."
        )
