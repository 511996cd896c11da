"""What events or a trial delivered."""

from dataclasses import replace
from datetime import date, timedelta
from math import gcd
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field

from loadflock.arrays import ratio
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.meters.days import DayTable
from loadflock.meters.features.support import temperatures_on
from loadflock.meters.findings import Finding, require_local_clock
from loadflock.meters.sources import takes_store
from loadflock.meters.traits.api import measure_traits, survey
from loadflock.meters.views import View
from loadflock.planning import groups
from loadflock.planning.events import baselines, frames
from loadflock.planning.events.arms import arms_of
from loadflock.planning.events.baselines import LIKE_DAYS, SETTLEMENT_BASELINES, baseline_name
from loadflock.planning.events.effects import Effects
from loadflock.planning.events.listing import read_events
from loadflock.planning.events.measuring import Arm, Curves, add_curves, measure_energies
from loadflock.planning.events.results import WITH_CONTROL, Evaluation
from loadflock.planning.events.schedule import (
    DURING,
    NONE,
    PLACEBO,
    Likeness,
    Schedule,
    refuse,
)
from loadflock.planning.events.uncertainty import Counterfactual
from loadflock.planning.groups import PlanningSettings
from loadflock.segments.model import ModelSource
from loadflock.tables.source import TableSource

phrase = phrases_of("evaluate")


class EvaluateSettings(PlanningSettings):
    """The table [evaluate] of a settings file."""

    baseline: Annotated[str, AfterValidator(baseline_name)]
    rebound_hours: float = Field(ge=0, le=24)


@takes_store
def evaluate_events(
    days: DayTable,
    events: TableSource,
    *,
    control: DayTable | str | None = None,
    model: ModelSource | None = None,
    weather: TableSource | None = None,
    baseline: str = "like-days",
    rebound_hours: float = 3,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> Evaluation:
    """Measure how homes' load changed in some events, against what it would have been.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters` for the homes that had the events. It needs days without any.
    events : path or DataFrame
        As `read_events` takes or returns them.
    control : DayTable or str, optional
        Homes that did not have the events: their own readings, or "COLUMN=VALUE" for those of
        `days` that the customer table marks so. Homes with nothing in that column are left out.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, to choose and adjust the like days by.
    baseline : str
        "like-days", or a settlement baseline such as "10-of-10" or "high-4-of-5".
    rebound_hours : float
        How long before and after an event load may have moved to.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    Evaluation
        The `effects` with their intervals, a `placebo`, and each home's `deliveries`.

    Examples
    --------
    >>> import loadflock
    >>> trial = loadflock.demo_homes(200, 90).trial()
    >>> days = loadflock.read_meters(trial.readings, customers=trial.customers)
    >>> result = loadflock.evaluate_events(days, trial.events, control="group=control", k=1)
    >>> result.effects["high_share"].item() < 0
    True
    """
    options, source, model = EvaluateSettings.for_job(locals())
    treated, others = arms_of(days, control)
    listed = read_events(events)
    schedule = _schedule(source, _within_chosen_dates(listed, days), others, options)
    compared = _counterfactuals(schedule, treated, others, options.baseline)
    effects = _effects(next(iter(compared.values())), treated, others)
    grouping, how_grouped = groups.segments(source, model, options)
    by_segment = frames.by_segment(effects, grouping)
    kinds = list(enumerate(schedule.kinds))
    traits = measure_traits(days, conditions=survey(days, source.weather, options))
    margins = {} if others else {name: effects.margin_with_a_control(n) for n, name in kinds}
    placebo = effects.of_all(PLACEBO).with_columns(days=len(schedule.placebo_days))
    homes = [int(arm.hours.any(axis=(1, 2)).sum()) for arm in effects.arms]
    return Evaluation(
        coded_by_segment=frames.rounded(by_segment),
        by_event=frames.rounded(effects.of_events()),
        by_trait=frames.by_trait(effects, traits),
        by_area=frames.by_area(effects, days),
        rebound=frames.rebound(effects),
        placebo=frames.rounded(placebo),
        baselines=frames.baselines(compared),
        coded_deliveries=frames.deliveries(effects, treated, others, grouping),
        profiles=pl.concat(frames.profile(effects.counterfactual, n) for n, _ in kinds),
        margins_with_a_control=margins,
        homes=homes[0],
        control_homes=sum(homes[1:]),
        baseline=options.baseline,
        rebound_hours=schedule.rebound_slots * 24 / schedule.slots,
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        groups=tuple(each for each in grouping.groups if each.code in by_segment["segment_name"]),
        segment_names=grouping.names,
        remarks=(*_remarks(source, schedule, options, len(listed)), how_grouped),
        quality=_quality(days, others),
    )


def _within_chosen_dates(events: pl.DataFrame, days: DayTable) -> pl.DataFrame:
    """Leave out the events beyond a first or last date that was asked for, unless all are."""
    if not isinstance(view := days.origin, View):
        return events
    last_minute = pl.col("end") - timedelta(minutes=1)
    is_inside = pl.col("start").dt.date() >= (view.first or date.min)
    chosen = events.filter(is_inside, last_minute.dt.date() <= (view.last or date.max))
    return chosen if len(chosen) else events


def _schedule(
    source: Source, events: pl.DataFrame, control: Arm | None, options: EvaluateSettings
) -> Schedule:
    days = source.days
    slots = gcd(days.slots_per_day, control.days.slots_per_day if control else 0)
    if slots > 1:
        require_local_clock(_quality(days, control))
    likeness = Likeness.of(days.dates, options, temperatures_on(days.dates, source.weather))
    schedule = Schedule.of(events, likeness, slots, options.rebound_hours)
    if control is None:
        has_no_like = ~np.isin(likeness.is_working, likeness.is_working[schedule.is_free])
        refuse(events, _touching(schedule, has_no_like), "no_like_days")
    return schedule


def _quality(days: DayTable, control: Arm | None) -> tuple[Finding, ...]:
    """Return what reading found, with anything else that could change the control's load."""
    said = {str(finding.sentence) for finding in days.findings}
    more = [
        replace(finding, sentence=phrase("of_control", found=finding.sentence))
        for finding in (control.days.findings if control else ())
        if finding.material and str(finding.sentence) not in said
    ]
    return *days.findings, *more


def _touching(schedule: Schedule, dates: np.ndarray) -> np.ndarray:
    """Mark the events that fall on any of the marked dates."""
    return np.isin(np.arange(len(schedule.events)), schedule.event_at[DURING][dates])


def _counterfactuals(
    schedule: Schedule, treated: Arm, control: Arm | None, chosen: str
) -> dict[str, Counterfactual]:
    """Return what each baseline expects, first the one that the results rest on."""
    names = list(dict.fromkeys([chosen, LIKE_DAYS, *SETTLEMENT_BASELINES]))
    rules = [baselines.baseline_of(name, schedule) for name in names]
    curves = add_curves(treated, schedule, rules)
    alone = {
        name: Counterfactual(schedule, rule, own, None)
        for name, rule, own in zip(names, rules, curves, strict=True)
    }
    _refuse_unmeasured(schedule, curves[0], "unmeasured")
    if control is None:
        return alone
    [others] = add_curves(control, schedule, rules[:1])
    _refuse_unmeasured(schedule, others, "control_unmeasured")
    return {WITH_CONTROL: Counterfactual(schedule, rules[0], curves[0], others)} | alone


def _refuse_unmeasured(schedule: Schedule, curves: Curves, why: str) -> None:
    refuse(schedule.events, ~_touching(schedule, curves.baseline_kwh.sum(axis=1) > 0), why)


def _effects(counterfactual: Counterfactual, treated: Arm, control: Arm | None) -> Effects:
    schedule, rule = counterfactual.schedule, counterfactual.baseline
    own = measure_energies(treated, schedule, rule, counterfactual.window_scales())
    if control is None or (curves := counterfactual.control) is None:
        return Effects(counterfactual, own, None)
    sums = (
        schedule.windows.slots @ kwh.ravel() for kwh in (curves.actual_kwh, curves.baseline_kwh)
    )
    scales = np.nan_to_num(ratio(*sums), nan=1)
    return Effects(counterfactual, own, measure_energies(control, schedule, rule, scales))


def _remarks(
    source: Source, schedule: Schedule, options: EvaluateSettings, n_listed: int
) -> list[Phrase]:
    events, days = schedule.events, source.days
    listed_hours = (events["end"] - events["start"]).dt.total_minutes().to_numpy().sum() / 60
    measured_hours = (schedule.event_at[DURING] != NONE).sum() * 24 / schedule.slots
    notes = [
        (n_listed > len(events), phrase("note_other_dates", count=n_listed - len(events))),
        (measured_hours < listed_hours - 0.01, phrase("note_whole_readings")),
        (source.weather is None, phrase("note_no_weather")),
        (options.country is None, Phrase("planning.no_country")),
        (days.books.export_kwh, Phrase("planning.import_only")),
    ]
    return [note for applies, note in notes if applies]
