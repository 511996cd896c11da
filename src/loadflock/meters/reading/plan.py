"""The reading plan as it was carried out: to show, to correct, and to use again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from loadflock.language import Phrase, phrases_of
from loadflock.meters.findings import Finding
from loadflock.meters.meter_table import by_meter
from loadflock.meters.reading.assemble.bucket import BucketResult
from loadflock.meters.reading.assemble.inference import Conventions
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.reading.options import LayoutOptions
from loadflock.meters.reading.records import DAY, MONTH, Channel, Input, Role

# The encoding and the sheet are needed before the header is known.
_KEPT = LayoutOptions.model_fields.keys() - {"encoding", "sheet"}

_say = phrases_of("inspect")


@dataclass(frozen=True)
class InputSummary:
    """Files of one kind, and how they were read.

    Attributes
    ----------
    files : tuple of str
    format : str
    layout, clock : str
        Codes, such as "row_per_day" and "local".
    columns : dict
        The columns that were used, by purpose.
    units : tuple of str
    values : tuple of str
        Any of "registers", "start_stamps", "end_stamps", "period_totals" and "period_registers".
    zone : str or None
    fingerprint : str
        Names the header, as the keys of `layouts` do.
    roles : tuple of Role
        What each numeric column, kind of row and block was taken for, and why.
    assumed : tuple of str
        Those of "unit", "stamps" and "clock" that neither the files nor the user settled.
    choices : dict
        The options that were given, and what was found that a shorter file may not show.
    """

    files: tuple[str, ...]
    format: str
    layout: str
    columns: dict[str, str]
    units: tuple[str, ...]
    values: tuple[str, ...]
    clock: str
    zone: str | None
    fingerprint: str
    roles: tuple[Role, ...]
    assumed: tuple[str, ...]
    choices: dict[str, Any]


@dataclass(frozen=True)
class ReadingPlan:
    """How each kind of file was read, the interval of most meters, and the first local start."""

    inputs: tuple[InputSummary, ...]
    interval_minutes: float
    first_start: datetime

    @property
    def layouts(self) -> dict[str, dict[str, Any]]:
        """The choices by fingerprint, fit for JSON. Passed as `layouts`, they read files alike."""
        return {found.fingerprint: found.choices for found in self.inputs if found.choices}

    def as_finding(self) -> Finding:
        def all_of(fact: str) -> list[Any]:
            return sorted({item for found in self.inputs for item in getattr(found, fact)})

        zones = sorted({found.zone for found in self.inputs if found.zone})
        clocks = sorted({found.clock for found in self.inputs})
        clock: list[Any] = zones or list(map(_say, clocks))
        assumed = [Phrase(f"findings.assumed_{code}") for code in all_of("assumed")]
        facts = {"units": all_of("units"), "values": list(map(_say, all_of("values")))}
        facts |= {"interval": [interval_phrase(self.interval_minutes)], "clock": clock}
        key = "findings.read_as_assuming" if assumed else "findings.read_as"
        return Finding("read_as", Phrase(key, **facts, assumed=assumed), material=True)


def interval_phrase(minutes: float) -> Phrase:
    if minutes * 60 % MONTH == 0:
        return _say("months", count=round(minutes * 60 / MONTH))
    if minutes * 60 >= DAY:
        return _say("days", count=round(minutes * 60 / DAY))
    return _say("minutes", count=minutes)


def rate_name(rate: str) -> Phrase | str:
    """Return a rate's name as a reader sees it."""
    return _say(f"rate_{rate}") if rate in words("rates").names else rate


def plan_as_read(
    inputs: Sequence[Input],
    channels: Collection[Channel],
    orders: Mapping[str, Collection[str]],
    results: Sequence[BucketResult],
    conventions: Conventions,
    counts: pl.DataFrame,
) -> ReadingPlan:
    """Add to the plan what only the readings as a whole could settle."""
    treated_as = {kind for result in results for kind in result.treated_as}
    summaries = []
    for found in inputs:
        own = sorted(channel for channel in channels if channel.family == found.family)
        values = tuple(sorted(kind for family, kind in treated_as if family == found.family))
        options, is_stated = found.options, all(channel.stamps for channel in own)
        is_shown = is_stated or any(r.evidence.votes[found.family, "sure"] for r in results)
        is_periodic = all(kind.startswith("period_") for kind in values)
        is_daily = conventions.typical_seconds == DAY or is_periodic
        is_open = not (is_shown or options.stamps or is_daily)
        assumed = {"unit": found.assumes_unit, "stamps": is_open and "start_stamps" in values}
        assumed["clock"] = found.clock in ("local", "market") and not (options.timezone or is_daily)
        shown = [*orders.get(found.family, ())]
        learnt: dict[str, Any] = {"date_order": len(shown) == 1 and shown[0]}
        learnt["cumulative"] = all(kind.endswith("registers") for kind in values)
        learnt["period"] = is_periodic and all(c.seconds <= DAY for c in own) and "month"
        learnt["stamps"] = values == ("end_stamps",) and not is_stated and "end"
        choices = {name: value for name, value in learnt.items() if value and values}
        choices |= options.model_dump(mode="json", include=_KEPT, exclude_none=True)
        standard = {Role(c.part or c.flow, c.flow, "standard", (), c.rate, c.unit): 0 for c in own}
        shape = found.files, found.format, found.layout, found.columns
        facts = tuple(sorted({c.unit for c in own})), values, found.clock, options.timezone
        plan = found.family, found.roles or tuple(standard), tuple(filter(assumed.get, assumed))
        summaries.append(InputSummary(*shape, *facts, *plan, choices))
    minutes = conventions.typical_seconds / 60
    intervals = by_meter(counts)["interval_minutes"]
    if 2 * len(long := intervals.filter(intervals * 60 > DAY)) > len(intervals):
        minutes = float(long.mode().sort()[0])
    starts = (result.first_start for result in results if result.first_start is not None)
    start = datetime(1970, 1, 1) + timedelta(seconds=min(starts, default=0))
    return ReadingPlan(tuple(summaries), int(minutes) if minutes.is_integer() else minutes, start)
