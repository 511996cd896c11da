"""`cluster`, and `assign` with a model that it made."""

from dataclasses import replace
from typing import Any

import numpy as np

from loadflock import progress
from loadflock.customers.reading import TableOptions, read_measure
from loadflock.customers.segment.describing import complete
from loadflock.customers.segment.features import Customers, prepare, row_keys
from loadflock.customers.segment.groups import fit_with_outlying_groups
from loadflock.customers.segment.results import TableSegmentation
from loadflock.customers.segment.settings import TableSettings, recipe_of
from loadflock.errors import InputError
from loadflock.segments.api import describe_fit, describe_scores
from loadflock.segments.matching import Predecessor
from loadflock.segments.migration import AssignmentsSource, Earlier, load_assignments
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.results import Segmentation
from loadflock.segments.scoring import score_table
from loadflock.tables import read_table
from loadflock.tables.table import Table


def cluster_table(
    table: Any,
    *,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    **settings: Any,
) -> TableSegmentation:
    """Divide the rows of a table into named segments. It is a path, or a pandas or Polars frame.

    `previous` is an earlier model or its file: its columns and settings are the defaults, and its
    segments keep their numbers, names and colours. `previous_assignments` is an earlier result or
    its assignments.csv, to count migration from. `settings` are the keys of [table] and
    [clustering], such as `k=4`, `id_column="account"` or `ignore=["postcode"]`.
    """
    model = None if previous is None else load_model(previous)
    earlier = _earlier(previous_assignments)
    with progress.stage("Reading the table"):
        source = TableSettings.following(model, settings).open(table)
        source = _with_model_names(source, model) if model else source
        parsed = TableSettings.following(model, settings, source.columns)
        customers = prepare(source, parsed)
    before = _predecessor(source, customers, model, parsed) if model else None
    fitted = fit_with_outlying_groups(customers.table, parsed, before)
    recipe = customers.recipe.model_dump(mode="json")
    fitted = replace(fitted, model=fitted.model.model_copy(update={"recipe": recipe}))
    result = describe_fit(customers.table, fitted, parsed, before, earlier)
    return complete(result, customers, fitted.scores.labels)


def assign_table(
    table: Any,
    model: ModelSource,
    *,
    previous_assignments: AssignmentsSource | None = None,
    **options: Any,
) -> TableSegmentation:
    """Place the rows of a table in the segments of a model that `cluster_table` made.

    `options` are `id_column`, `encoding`, `sheet` and `decimal`.
    """
    model, reading = load_model(model), TableOptions.parse(options)
    limits, earlier = recipe_of(model).limits, _earlier(previous_assignments)
    with progress.stage("Reading the table"):
        source = _with_model_names(reading.open(table), model)
        settings = TableSettings.following(model, reading.model_dump(), source.columns)
        customers = prepare(source, settings, limits)
    scores = score_table(model, customers.table)
    return complete(
        describe_scores(customers.table, model, scores, earlier), customers, scores.labels
    )


def _with_model_names(source: Table, model: SegmentModel) -> Table:
    """The model's features under its own spelling of their names."""
    try:
        names = {source.column(name): name for name in model.feature_names}
    except InputError as error:
        raise InputError(f"The model needs each column that it was fitted on. {error}") from None
    if len(names) < len(model.feature_names):
        raise InputError(f"{source.name} lacks one of {', '.join(model.feature_names)}.")
    return replace(source, frame=source.frame.rename(names))


def _predecessor(
    source: Table, customers: Customers, model: SegmentModel, settings: TableSettings
) -> Predecessor:
    values = [read_measure(source, name, settings.decimal) for name in model.feature_names]
    return Predecessor.of(model, np.column_stack(values)[customers.measured])


def _earlier(source: AssignmentsSource | None) -> Earlier | None:
    """Earlier assignments, keyed as rows are, since a table's ids may repeat."""
    if source is None:
        return None
    if isinstance(source, Segmentation):
        source = source.assignments
    table = read_table(source)
    column = table.column("id")
    keys = row_keys(table.ids(column)).alias(column)
    return load_assignments(table.frame.with_columns(keys))
