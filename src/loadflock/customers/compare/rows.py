"""The rows to compare on: those that `cluster`, or a saved model, would fit."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from loadflock.arrays import Floats
from loadflock.customers.columns import ColumnUse, result_columns
from loadflock.customers.segment.features import Customers, prepare
from loadflock.customers.segment.settings import TableSettings
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.segments.fitting import without_strays
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.scaling import fill_with_medians
from loadflock.segments.scoring import Scorer
from loadflock.segments.settings import OWN_SETTINGS
from loadflock.tables.table import Table

phrase = phrases_of("compare")
# Whoever sets one of these wants other features than a model's.
_FEATURE_SETTINGS = {"columns", "ignore", "describe", "select", "pca", "scaling", "logs"}
# Keys of [clustering] that have no bearing: the methods, and their one k, are fixed.
NOT_COMPARED = {"method", "k_min", "k_max", *OWN_SETTINGS}


class CompareSettings(TableSettings):
    """The keys of [table] and [clustering], and the table [compare] of a settings file."""

    runs: int = Field(10, ge=2, le=1000)
    max_rows: int = Field(20_000, ge=1000)
    restarts: int | None = Field(None, ge=1, le=10_000)  # None is as many as fit in equal time


@dataclass(frozen=True)
class ComparedRows:
    """Scaled rows, and how they came about."""

    values: Floats
    k: int
    m: float | None  # None leaves it to the default method
    note: Phrase
    columns: tuple[ColumnUse, ...] = ()
    kept_out: int = 0  # outliers


def rows_to_compare(
    table: Any, model: ModelSource | None, settings: CompareSettings
) -> ComparedRows:
    """Prepare an array, a table under a model, or a table as `cluster_table` would."""
    if isinstance(table, np.ndarray):
        return _as_it_stands(table, settings)
    source = settings.open(table)
    if model is not None:
        if changed := settings.model_fields_set & _FEATURE_SETTINGS:
            raise InputError(phrase("model_fixes", name=min(changed)))
        return _under_model(source, load_model(model), settings, "model")
    if beside := _model_beside(table, source, settings):
        return _under_model(source, beside, settings, "beside")
    return _as_cluster_would(source, settings)


def _needed_k(settings: CompareSettings) -> int:
    if settings.k is None:
        raise InputError(phrase("needs_k"))
    return settings.k


def _as_it_stands(array: Any, settings: CompareSettings) -> ComparedRows:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(phrase("bad_array"))
    return ComparedRows(array.astype(float), _needed_k(settings), settings.m, phrase("note_array"))


def _model_beside(table: Any, source: Table, settings: CompareSettings) -> SegmentModel | None:
    """Load any model that made an assignments.csv: it knows the fitted columns and scales."""
    if not isinstance(table, str | PathLike) or settings.model_fields_set & _FEATURE_SETTINGS:
        return None
    path = Path(table).with_name("model.json")
    model = load_model(path) if result_columns(source) and path.is_file() else None
    return model if model and set(model.feature_names) <= set(source.columns) else None


def _under_model(
    source: Table, model: SegmentModel, settings: CompareSettings, how: str
) -> ComparedRows:
    names, k = [source.column(name) for name in model.feature_names], len(model.segments)
    settings = settings.model_copy(update={"columns": tuple(names), "k": settings.k or k})
    customers = prepare(source, settings, limits={})
    values = _scaled(customers, model.scorer, names)
    picked = without_strays(values, settings) | (not settings.outliers)
    m = settings.m or (model.m if settings.k == k and model.geometry is None else None)
    note = phrase(f"note_{how}")
    return ComparedRows(
        values[picked], _needed_k(settings), m, note, customers.uses, int((~picked).sum())
    )


def _as_cluster_would(source: Table, settings: CompareSettings) -> ComparedRows:
    k, customers = _needed_k(settings), prepare(source, settings)
    plain = settings.model_copy(update={"swarm": None})
    # Only a fit tells whether the outliers are strays, or small groups that k asks for.
    fitted = customers.fit(plain, None)
    values = _scaled(customers, fitted.scorer, fitted.scorer.feature_names)
    rows = ComparedRows(values, k, fitted.scorer.m, phrase("note_cluster"), customers.uses)
    if not fitted.fit.kept_out or (outliers := customers.table.outliers) is None:
        return rows
    return replace(rows, values=values[~outliers], kept_out=int(outliers.sum()))


def _scaled(customers: Customers, scorer: Scorer, names: list[str]) -> Floats:
    return fill_with_medians(scorer.scaled(customers.table.pick(customers.table.values, names)))
