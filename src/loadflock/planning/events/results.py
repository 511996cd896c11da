"""What an evaluation of events found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, Verbatim
from loadflock.planning.groups import EVERYONE, PlanningResult

ALL = "all"  # the `group` of every treated home, in either language
WITH_CONTROL = "with-control"  # among the baselines that are compared


@dataclass(frozen=True, repr=False)
class Evaluation(PlanningResult):
    """What `evaluate_events` returns. A negative change is a cut, and intervals are of 95%.

    `rank_targets`, `compare_tariffs` and `design_tariff` take it as their `response`.

    Attributes
    ----------
    effects : polars.DataFrame
        A row per kind of event and `group`, which is "all" or a segment: `homes`, `change_share`,
        `low_share`, `high_share`, `change_kw_per_home`, `elasticity` and more.
    by_event, by_trait, by_area : polars.DataFrame
        The same measures for each of those. `by_area` is None without areas.
    rebound : polars.DataFrame
        The same for the hours "before" and "after" each kind's events, as `phase`.
    placebo : polars.DataFrame
        The same for each kind's hours on `days` without events, where the truth is zero.
    baselines : polars.DataFrame
        For each kind and `baseline`: the `change_share` that it gives, and its `bias_share` and
        typical `error_share` on days without events.
    deliveries : polars.DataFrame
        A row per treated home and kind: `change_kw`, which is shrunk towards its segment,
        `measured_change_kw`, `status` and more.
    homes, control_homes : int
        How many were measured in each group.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> trial = loadflock.demo_homes(40, 60).trial()
    >>> days = loadflock.read_meters(trial.readings)
    >>> loadflock.evaluate_events(days, trial.events, k=1).effects["kind", "group"].rows()
    [('peak', 'all')]
    """

    kind, main_table = "evaluate", "effects"

    by_event: pl.DataFrame
    by_trait: pl.DataFrame
    by_area: pl.DataFrame | None
    rebound: pl.DataFrame
    placebo: pl.DataFrame
    baselines: pl.DataFrame
    coded_deliveries: pl.DataFrame
    # `kind`, `hours` from the start, `actual_kw` and `expected_kw` a home, and the `length_hours`
    # and number of the `events` of the commonest length, which are those that it averages.
    profiles: pl.DataFrame = field(repr=False)
    margins_with_a_control: dict[str, float]  # by kind, as shares. Empty where there was one
    homes: int
    control_homes: int
    baseline: str
    rebound_hours: float
    first_date: date
    last_date: date

    def _words(self) -> dict[str, Mapping[Any, Phrase]]:
        return {"group": self.segment_names | {EVERYONE: Verbatim(ALL)}}

    def effects_in(self, lang: Language) -> pl.DataFrame:
        """Return `effects` with the segments' names in `lang`."""
        coded = self.coded_by_segment.rename({"segment_name": "group"})
        return self.worded(coded, lang)

    @cached_property
    def effects(self) -> pl.DataFrame:
        """A row per kind and group."""
        return self.effects_in("en")

    @property
    def overall(self) -> pl.DataFrame:
        """The rows of all homes, the deepest cut first."""
        return self.coded_by_segment.filter(segment_name=EVERYONE).sort(
            "change_share", nulls_last=True
        )

    @cached_property
    def deliveries(self) -> pl.DataFrame:
        """A row per treated home and kind."""
        return self.deliveries_in("en")

    def deliveries_in(self, lang: Language) -> pl.DataFrame:
        """Return `deliveries` with the segments' names in `lang`."""
        names = self.worded(self.coded_deliveries.select("segment_name"), lang)
        return self.coded_deliveries.with_columns(names)
