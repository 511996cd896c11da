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
from loadflock.customers.segment.groups import fit_with_outlying_groups
from loadflock.customers.segment.settings import TableSettings
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.segments.fitting import without_strays
from loadflock.segments.model import ModelSource, SegmentModel, load_model
from loadflock.segments.scaling import fill_with_medians, scale_rows
from loadflock.tables.table import Table

# Whoever sets one of these wants other features than a model's.
_FEATURE_SETTINGS = {"columns", "ignore", "describe", "select", "pca", "scaling", "logs"}


class CompareSettings(TableSettings):
    """The keys of [table] and [clustering], and the table [compare] of a settings file."""

    runs: int = Field(10, ge=2, le=1000)
    max_rows: int = Field(20_000, ge=1000)
    restarts: int | None = Field(None, ge=1, le=10_000)  # None is as many as fit in equal time


@dataclass(frozen=True)
class Rows:
    values: Floats
    k: int
    m: float | None  # None leaves it to the default method
    note: Phrase
    columns: tuple[ColumnUse, ...] = ()
    kept_out: int = 0  # outliers


def rows_to_compare(table: Any, model: ModelSource | None, settings: CompareSettings) -> Rows:
    if isinstance(table, np.ndarray):
        return _as_it_stands(table, settings)
    source = settings.open(table)
    if model is not None:
        if changed := settings.model_fields_set & _FEATURE_SETTINGS:
            raise InputError(f'A model fixes the features and their scales. Drop "{min(changed)}".')
        return _under_model(source, load_model(model), settings, "model")
    if beside := _model_beside(table, source, settings):
        return _under_model(source, beside, settings, "beside")
    return _as_cluster_would(source, settings)


def _needed_k(settings: CompareSettings) -> int:
    if settings.k is None:
        raise InputError(
            "Methods are compared at one number of segments. Pass --k N; "
            "`loadflock cluster` suggests one."
        )
    return settings.k


def _as_it_stands(array: Any, settings: CompareSettings) -> Rows:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError("An array must have two dimensions, and only finite numbers.")
    return Rows(array.astype(float), _needed_k(settings), settings.m, Phrase("compare.note_array"))


def _model_beside(table: Any, source: Table, settings: CompareSettings) -> SegmentModel | None:
    """The model that made an assignments.csv knows which columns it fitted, and how scaled."""
    if not isinstance(table, str | PathLike) or settings.model_fields_set & _FEATURE_SETTINGS:
        return None
    path = Path(table).with_name("model.json")
    model = load_model(path) if result_columns(source) and path.is_file() else None
    return model if model and set(model.feature_names) <= set(source.columns) else None


def _under_model(source: Table, model: SegmentModel, settings: CompareSettings, how: str) -> Rows:
    names, k = [source.column(name) for name in model.feature_names], len(model.segments)
    settings = settings.model_copy(update={"columns": tuple(names), "k": settings.k or k})
    customers = prepare(source, settings, limits={})
    values = _scaled(customers, model, names)
    picked = without_strays(values, settings) | (not settings.outliers)
    m = settings.m or (model.m if settings.k == k and model.geometry is None else None)
    note = Phrase(f"compare.note_{how}")
    return Rows(values[picked], _needed_k(settings), m, note, customers.uses, int((~picked).sum()))


def _as_cluster_would(source: Table, settings: CompareSettings) -> Rows:
    k, customers = _needed_k(settings), prepare(source, settings)
    plain = settings.model_copy(update={"method": "pso-fcm", "swarm": None})
    # Only a fit tells whether the outliers are strays, or small groups that k asks for.
    fitted = fit_with_outlying_groups(customers.table, plain, None)
    values = _scaled(customers, fitted.model, fitted.model.feature_names)
    rows = Rows(values, k, fitted.model.m, Phrase("compare.note_cluster"), customers.uses)
    if not fitted.fit.kept_out or (outliers := customers.table.outliers) is None:
        return rows
    return replace(rows, values=values[~outliers], kept_out=int(outliers.sum()))


def _scaled(customers: Customers, model: SegmentModel, names: list[str]) -> Floats:
    values = scale_rows(model.scales, customers.table.pick(customers.table.values, names))
    return model.projection.flatten(values) if model.projection else fill_with_medians(values)
