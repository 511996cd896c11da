"""The tables of an evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Indices, ratio
from loadflock.language.status import Status
from loadflock.meters.customers import with_customer_columns
from loadflock.meters.days import DayTable
from loadflock.meters.traits.api import TRAITS, has_trait
from loadflock.planning import groups
from loadflock.planning.events.baselines import LIKE_DAYS
from loadflock.planning.events.effects import Effects
from loadflock.planning.events.measuring import Arm
from loadflock.planning.events.schedule import AFTER, BEFORE, DURING, NONE, PHASES
from loadflock.planning.events.uncertainty import Counterfactual
from loadflock.planning.groups import EVERYONE, Grouping

_PROFILE_MARGIN_HOURS = 6
# An event that fills most of its day says nothing of shifting within the day.
_LEAST_CONTRAST = 0.25


def rounded(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the digits that depend on the order of a sum."""
    return frame.with_columns(pl.col(pl.Float64).round(6))


def by_segment(effects: Effects, grouping: Grouping) -> pl.DataFrame:
    """Return effects.csv, with each group's code as `segment_name`."""
    segments = (
        grouping.keys().with_row_index("group").drop_nulls("segment").cast({"group": pl.Int64})
    )
    own = effects.of_groups(grouping.position, len(grouping.groups)).join(segments, on="group")
    everyone = effects.of_all().with_columns(segment_name=pl.lit(EVERYONE, pl.Int64))
    rows = pl.concat([everyone, own.drop("group")], how="diagonal").sort("kind", "segment_name")
    kinds = pl.DataFrame(_kind_row(effects, kind) for kind in range(len(effects.schedule.kinds)))
    rows = rows.join(kinds.fill_nan(None), on="kind", maintain_order="left")

    def elasticity(share: str, price: str) -> pl.Expr:
        value = -pl.col(share).log1p() / pl.col(price).log()
        return pl.when(value.is_finite()).then(value)

    ends = [elasticity(share, "price_ratio") for share in ("low_share", "high_share")]
    return rows.select("kind", "segment_name", pl.exclude("kind", "segment_name")).with_columns(
        elasticity=elasticity("change_share", "price_ratio"),
        low_elasticity=pl.min_horizontal(ends),
        high_elasticity=pl.max_horizontal(ends),
        shifting_elasticity=elasticity("change_share", "day_price_ratio"),
    )


def _kind_row(effects: Effects, kind: int) -> dict[str, Any]:
    """Return what holds for all groups in one kind of event. Price ratios are means of logs."""
    schedule = effects.schedule
    load = effects.counterfactual.treated.baseline_kwh.clip(0)
    prices = schedule.events["price", "usual_price"].to_numpy().T
    of_events = np.log(np.where((prices > 0).all(axis=0), ratio(*prices), np.nan))
    log_ratio = np.r_[of_events, 0][schedule.event_at[DURING]]
    day_mean = ratio(np.nansum(log_ratio * load, axis=1), load.sum(axis=1))
    is_priced = schedule.during(kind) & ~np.isnan(log_ratio) & (load > 0)
    own, in_day = (
        ratio((each * load)[is_priced].sum(), load[is_priced].sum())
        for each in (log_ratio, log_ratio - day_mean[:, None])
    )
    return {
        "kind": schedule.kinds[kind],
        "events": int((schedule.kind == kind).sum()),
        "event_spread": effects.event_spread(kind),
        "price_ratio": float(np.exp(own)),
        "day_price_ratio": float(np.exp(in_day))
        if in_day * own > _LEAST_CONTRAST * own**2
        else np.nan,
    }


def by_area(effects: Effects, days: DayTable) -> pl.DataFrame | None:
    """Return a row for each kind and transformer area, if there are areas."""
    if (areas := groups.areas(days)) is None:
        return None
    rows = effects.of_groups(areas.position, len(areas.groups))
    names = pl.Series([str(area.name) for area in areas.groups]).gather(rows["group"])
    return rounded(rows.with_columns(group=names).rename({"group": "area"}))


def by_trait(effects: Effects, traits: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each kind and trait that some homes have. A home may have several."""
    frames = []
    for trait in TRAITS:
        has_it = traits.select(has_trait(trait)).to_series().fill_null(False).to_numpy()
        rows = effects.of_groups(np.where(has_it, 0, NONE), 1)
        frames.append(rows.with_columns(group=pl.lit(trait)).rename({"group": "trait"}))
    return rounded(pl.concat(frames).sort("kind", maintain_order=True))


def rebound(effects: Effects) -> pl.DataFrame:
    """Return a row for the hours before each kind's events, and one for those after."""
    phases = [effects.of_all(n).with_columns(phase=pl.lit(PHASES[n])) for n in (BEFORE, AFTER)]
    rows = pl.concat(phases).sort("kind", maintain_order=True)
    return rounded(rows.select("kind", "phase", pl.exclude("kind", "phase")))


def baselines(compared: dict[str, Counterfactual]) -> pl.DataFrame:
    """Return a row for each kind and baseline."""
    return rounded(pl.DataFrame(_baseline_rows(compared)).fill_nan(None))


def _baseline_rows(compared: dict[str, Counterfactual]) -> Iterator[dict[str, Any]]:
    """Try each baseline on the events, and in their hours on the free days that are like theirs."""
    schedule = compared[LIKE_DAYS].schedule
    like_days = compared[LIKE_DAYS].baseline.days
    for kind, name in enumerate(schedule.kinds):
        during = schedule.during(kind)
        tested_on = np.unique(like_days[during.any(axis=1)])
        for baseline, own in compared.items():
            actual = own.treated.actual_kwh[during]
            expected = own.expected_kwh(kind)[during]
            bias, error = own.errors_on_free_days(kind, tested_on)
            change = float(ratio(actual.sum(), expected.sum())) - 1
            figures = {"change_share": change, "bias_share": bias, "error_share": error}
            yield {"kind": name, "baseline": baseline, **figures, "days": len(tested_on)}


def deliveries(
    effects: Effects, treated: Arm, control: Arm | None, grouping: Grouping
) -> pl.DataFrame:
    """Return a row for each kind and each id of the treated homes' day table."""
    days, frames = treated.days, []
    is_control = np.zeros(len(days.meters), bool)
    if control and control.days is days:
        is_control = control.members
    homes = days.meters.select("id").hstack(grouping.segment_of_homes())
    for kind, name in enumerate(effects.schedule.kinds):
        figures = rounded(effects.deliveries(kind, grouping.position))
        causes = {"control": is_control, "left_out": ~treated.members}
        causes[Status.NO_READINGS] = (figures["hours"] == 0).to_numpy()
        status = pl.Series("status", np.select(list(causes.values()), list(causes), Status.OK))
        frames.append(
            homes.select(
                "id", pl.lit(name).alias("kind"), *figures, "segment", "segment_name", status
            )
        )
    return with_customer_columns(pl.concat(frames).sort("id", "kind"), days.customers)


def profile(counterfactual: Counterfactual, kind: int) -> pl.DataFrame:
    """Average a home's load around a kind's events of the commonest length."""
    schedule, curves = counterfactual.schedule, counterfactual.treated
    event_at, slot_hours = schedule.event_at[DURING].ravel(), 24 / schedule.slots
    events, firsts, lengths = np.unique(event_at, return_index=True, return_counts=True)
    is_own = (events != NONE) & (schedule.kind[events] == kind)
    length = int(np.bincount(lengths[is_own]).argmax())
    margin = int(np.ceil(_PROFILE_MARGIN_HOURS / slot_hours))
    steps: Indices = np.arange(-margin, min(length, 2 * schedule.slots) + margin)
    cells = (firsts[is_own & (lengths == length), None] + steps).clip(0, len(event_at) - 1)
    home_hours = curves.homes[cells // schedule.slots].sum(axis=0) * slot_hours
    loads = {"actual_kw": curves.actual_kwh, "expected_kw": counterfactual.expected_kwh(kind)}
    means = {name: ratio(kwh.ravel()[cells].sum(axis=0), home_hours) for name, kwh in loads.items()}
    facts = {"length_hours": length * slot_hours, "events": len(cells)}
    return pl.DataFrame(
        {"kind": schedule.kinds[kind], "hours": (steps + 0.5) * slot_hours, **means, **facts}
    )
