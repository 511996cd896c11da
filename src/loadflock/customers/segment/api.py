"""`cluster_table` and `assign_table`."""

from dataclasses import replace
from typing import Any

from loadflock import progress
from loadflock.customers.segment.features import prepare, row_keys
from loadflock.customers.segment.results import TableSegmentation
from loadflock.customers.segment.settings import TableRecipe, TableSettings
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.segments.api import fit_segments, score_segments
from loadflock.segments.changes import AssignmentsSource, load_assignments
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.table_options import TableOptions
from loadflock.tables.table import Table

phrase = phrases_of("tables")


def cluster_table(
    table: Any,
    *,
    previous: ModelSource | None = None,
    previous_assignments: AssignmentsSource | None = None,
    **given: Any,
) -> TableSegmentation:
    """Divide the rows of a table into named segments."""
    model = None if previous is None else load_model(previous)
    earlier = load_assignments(previous_assignments, row_keys)
    with progress.stage(phrase("reading")):
        source = _open(table, TableSettings.following(model, given), model)
        settings = TableSettings.following(model, given, source.columns)
        customers = prepare(source, settings)
    return fit_segments(customers, settings, model, earlier)


def assign_table(
    table: Any,
    model: ModelSource,
    *,
    previous_assignments: AssignmentsSource | None = None,
    **given: Any,
) -> TableSegmentation:
    """Place the rows of a table in the segments of a model that `cluster_table` made."""
    model, earlier = load_model(model), load_assignments(previous_assignments, row_keys)
    limits = model.parsed_recipe("table", TableRecipe).limits
    with progress.stage(phrase("reading")):
        source = _open(table, TableOptions.parse(given), model)
        customers = prepare(source, TableSettings.following(model, given, source.columns), limits)
    return score_segments(customers, model, earlier)


def _open(table: Any, options: TableOptions, model: SegmentModel | None) -> Table:
    """Open a table, with any model's features under that model's spelling of their names."""
    source = options.open(table)
    wanted = model.feature_names if model else []
    try:
        names = {source.column(name): name for name in wanted}
    except InputError as error:
        raise InputError(phrase("model_needs_column", cause=error.message)) from None
    if len(names) < len(wanted):
        raise InputError(phrase("lacks_one", name=source.name, columns=wanted))
    return replace(source, frame=source.frame.rename(names))
