"""Which homes were treated, and which are the control group."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.days import DayTable
from loadflock.planning.events.measuring import Arm
from loadflock.planning.labels import matching, names_a_column
from loadflock.tables.parsing.cells import match_ids
from loadflock.tables.table import quoted

phrase = phrases_of("events")
MIN_CONTROL_HOMES = 5


def arms_of(days: DayTable, control: Any) -> tuple[Arm, Arm | None]:
    """Return the treated homes and any control homes, from `evaluate_events`' arguments."""
    if control is None:
        return Arm(days, _read_finely(days)), None
    if names_a_column(control):
        is_control, is_labelled = matching(days, control)
        treated = Arm(days, _read_finely(days) & is_labelled & ~is_control)
        others = Arm(days, _read_finely(days) & is_control)
    else:
        if not isinstance(control, DayTable):
            from loadflock.meters.reading import read_meters

            control = read_meters(control)
        _refuse_shared(days.meters["id"], control.meters["id"])
        treated = Arm(days, _read_finely(days))
        others = Arm(control, _read_finely(control))
    if not treated.members.any():
        raise InputError(phrase("nobody_treated"))
    if (count := int(others.members.sum())) < MIN_CONTROL_HOMES:
        raise InputError(phrase("small_control", count=count, least=MIN_CONTROL_HOMES))
    return treated, others


def _read_finely(days: DayTable) -> Mask:
    """Pick the homes whose readings show the hours, or all where none does."""
    minutes = days.meters["interval_minutes"].fill_null(0).to_numpy()
    return np.asarray(minutes <= max(days.interval_minutes, 60))


def _refuse_shared(treated: pl.Series, control: pl.Series) -> None:
    if len(shared := match_ids(control, treated).drop_nulls()):
        raise InputError(phrase("shared_homes", count=len(shared), meter=quoted(shared[0])))
