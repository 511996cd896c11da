"""From the settings and tables that `classify` is given to one matrix of features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from loadflock.arrays import Floats, Indices, Mask
from loadflock.customers import columns as roles
from loadflock.customers.columns import Column, Role
from loadflock.customers.reading import Names, columns_named, read_categories, sample_text
from loadflock.customers.segment.screening import drop_sparse, with_role
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.settings import AnyCase, OrAuto, Scaling, Seed, spelt
from loadflock.table_options import TableOptions
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import Words

CANDIDATE_KS = tuple(range(1, 16, 2))

Metric = Literal["euclidean", "manhattan", "chebyshev"]
Vote = Literal["majority", "distance"]


class ClassifySettings(TableOptions):
    """The table [classify] of a settings file."""

    label_column: str = ""
    group_column: str | None = None
    depth_column: str | None = None
    columns: Names | None = None  # None picks them
    ignore: Names = ()
    k: Annotated[Annotated[int, Field(ge=1, le=100)] | None, OrAuto] = None
    metric: Annotated[Metric, AnyCase]
    vote: Annotated[Vote, spelt({"uniform": "majority"})]
    scaling: Scaling
    logs: bool
    test_share: float = Field(default=0.25, gt=0, le=0.5)
    test_groups: Names = ()  # in place of a random share of the groups
    folds: int = Field(ge=2, le=20)
    seed: Seed


phrase = phrases_of("classify")
MAX_CLASSES = 200
MIN_LABELLED = 4
MAX_CATEGORIES, MAX_CATEGORIES_IF_NAMED = 30, 200
_HARDLY_EVER = 0.05
_USABLE = (Role.MEASURE, Role.FLAG, Role.CATEGORY)


@dataclass(frozen=True)
class Examples:
    """The rows of the table, then those of the table to predict."""

    own: Table
    new: Table | None
    settings: ClassifySettings
    columns: list[Column]  # all of the table's
    features: list[Column]  # a category's values are its codes
    classes: Indices  # -1 where unknown
    class_names: list[str]

    def named(self, role: Role) -> str | None:
        """Return the first column that has this role."""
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
        return np.flatnonzero(((self.classes >= 0) & self.measured)[: len(self.own)])

    def without(self, names: list[str], role: Role) -> "Examples":
        """Return the examples without these features, whose columns take `role`."""
        features = [each for each in self.features if each.name not in names]
        return replace(self, columns=with_role(self.columns, names, role), features=features)


def with_labels(table: Table, labels: Table, settings: ClassifySettings) -> Table:
    """Return `table` with the label column of another, matched by id."""
    name = labels.column(settings.label_column)
    own_id = roles.find_id(table, settings.id_column)
    their_id = roles.find_id(labels, own_id if own_id in labels.columns else None, taken=[name])
    if own_id is None or their_id is None:
        lacking = table if own_id is None else labels
        raise InputError(phrase("no_id", name=lacking.name))
    pairs = pl.DataFrame({"id": labels.ids(their_id), "label": labels.text(name)})
    known = pairs.drop_nulls().unique()
    if len(twice := known.filter(pl.col("id").is_duplicated()).sort("id")):
        raise InputError(phrase("two_labels", name=labels.name, id=quoted(twice["id"][0])))
    found = table.ids(own_id).replace_strict(known["id"], known["label"], default=None)
    if not found.count():
        ids = {"own_id": quoted(own_id), "their_id": quoted(their_id)}
        raise InputError(phrase("no_id_in_common", name=table.name, labels=labels.name, **ids))
    return replace(table, frame=table.frame.with_columns(found.alias(name)))


def read_examples(table: Table, new: Table | None, settings: ClassifySettings) -> Examples:
    """Pick the features, and read them and the labels from both tables."""
    given = _given_roles(table, settings)
    label = table.column(settings.label_column)
    classes, names = read_categories(cells_of(label, table, new))
    columns = roles.infer_roles(table, given, settings.decimal)
    columns = columns if settings.columns else drop_sparse(columns)
    wanted = columns_named(table, settings.columns) or table.columns
    usable = (c for c in columns if c.name in wanted and c.role in _USABLE)
    features = [each for c in usable if (each := _feature(c, table, new, settings))]
    examples = Examples(table, new, settings, columns, features, classes, names)
    if new is not None:
        _check_present(examples, new)
    if settings.columns:
        unwanted = [c.name for c in columns if c.role in _USABLE and c.name not in wanted]
        examples = examples.without(unwanted, Role.IGNORED)
    else:
        examples = examples.without(_unavailable(examples), Role.UNAVAILABLE)
        examples = examples.without(_label_twins(examples), Role.LABEL_TWIN)
    if not examples.features:
        raise InputError(
            phrase("no_features", name=table.name, columns=roles.listing(examples.columns))
        )
    _check_labels(examples, label)
    return examples


def cells_of(name: str, table: Table, new: Table | None) -> pl.Series:
    """Return a column of both tables as text; empty where the second lacks it."""
    cells = tidy(table.frame[name])
    if new is None:
        return cells
    if theirs := namesake(name, new):
        return pl.concat([cells, tidy(new.frame[theirs])])
    return cells.extend_constant(None, len(new))


def namesake(name: str, table: Table) -> str | None:
    """Return a table's column of this name, however it is spelt there."""
    return name if name in table.columns else next(iter(Words([name]).ranked(table.columns)), None)


def _given_roles(table: Table, settings: ClassifySettings) -> dict[str, Role]:
    given = dict.fromkeys(columns_named(table, settings.ignore), Role.IGNORED)
    for name in columns_named(table, settings.columns):
        given[name] = Role.MEASURE if roles.holds_numbers(table, name) else Role.CATEGORY
    label = table.column(settings.label_column)
    if depth := depth_column(table, settings):
        given.setdefault(depth, Role.DEPTH)
    if settings.group_column:
        given[table.column(settings.group_column)] = Role.GROUP
    if given.get(label) == Role.GROUP:
        raise InputError(phrase("group_is_label"))
    given[label] = Role.LABEL
    id_column = roles.find_id(table, settings.id_column, taken=given)
    return given if id_column is None else {id_column: Role.ID} | given


def depth_column(table: Table, settings: ClassifySettings) -> str | None:
    """Return the column of depths, named or found."""
    if settings.depth_column:
        return table.column(settings.depth_column)
    return roles.find_depth(table, settings.decimal)


def _feature(
    column: Column, table: Table, new: Table | None, settings: ClassifySettings
) -> Column | None:
    """Return a column with its values in both tables; None for text that few rows share."""
    if column.values is None:
        codes, kinds = read_categories(cells_of(column.name, table, new))
        most = MAX_CATEGORIES_IF_NAMED if settings.columns else min(MAX_CATEGORIES, len(codes) / 2)
        if len(kinds) <= most:
            return replace(column, values=np.where(codes < 0, np.nan, codes))
        if settings.columns:
            name = quoted(column.name)
            raise InputError(phrase("many_categories", column=name, count=len(kinds), most=most))
        return None
    if new is None:
        return column
    more = np.full(len(new), np.nan)
    if (theirs := namesake(column.name, new)) and len(sample_text(new, theirs)):
        more = roles.required_measure(new, theirs, settings.decimal)
    return replace(column, values=np.r_[column.values, more])


def _check_present(examples: Examples, new: Table) -> None:
    table = examples.own
    lacking = [each.name for each in examples.features if not namesake(each.name, new)]
    # The assignments of an earlier run hold what the meters measured, which new customers lack.
    if lacking and not roles.result_columns(table):
        names = [quoted(name) for name in lacking[:12]]
        raise InputError(phrase("lacks_columns", new=new.name, columns=names, name=table.name))
    if examples.features and not examples.measured[len(table) :].any():
        raise InputError(phrase("nothing_to_go_on", new=new.name, name=table.name))


def _unavailable(examples: Examples) -> list[str]:
    """Name the features that the rows to predict lack. Testing with them would promise too much."""
    rows, has_new = np.arange(len(examples.classes)), examples.new is not None
    wanted = rows >= len(examples.own) if has_new else examples.classes < 0
    if not examples.features or wanted.all() or wanted.sum() < (1 if has_new else 10):
        return []
    known = np.mean(~np.isnan(examples.values[wanted]), axis=0)
    # Such as how sure the labeller was: always there with a label, and hardly ever without.
    with_label = np.mean(np.isnan(examples.values[~wanted]), axis=0) < _HARDLY_EVER
    empty = known <= with_label * _HARDLY_EVER * known.max()
    return [] if empty.all() else [examples.features[each].name for each in np.flatnonzero(empty)]


def _label_twins(examples: Examples) -> list[str]:
    """Name the features that only repeat the label, unless rows to predict really have them."""
    if len(examples.features) < 2:
        return []
    known, twins = examples.classes >= 0, []
    for feature, values in zip(examples.features, examples.values.T, strict=True):
        pairs = pl.DataFrame({"value": values[known], "class": examples.classes[known]})
        one_to_one = pairs["value"].n_unique() == pairs["class"].n_unique() == pairs.n_unique()
        if one_to_one and np.isnan(values[~known]).all() and len(known) == len(examples.own):
            twins.append(feature.name)
    return twins if len(twins) < len(examples.features) else []


def _check_labels(examples: Examples, label: str) -> None:
    classes = examples.classes[examples.labelled]
    kinds, distinct = len(np.unique(classes)), len(examples.class_names)
    facts = {"name": examples.own.name, "column": quoted(label), "rows": len(classes)}
    if len(classes) < MIN_LABELLED or kinds < 2:
        raise InputError(phrase("too_few_labels", least=MIN_LABELLED, kinds=kinds, **facts))
    if distinct > MAX_CLASSES or kinds > max(0.5 * len(classes), 3):
        raise InputError(phrase("not_classes", most=MAX_CLASSES, kinds=distinct, **facts))
