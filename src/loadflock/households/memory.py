"""What a run hands on to the next, so that segments can settle: memory.json and memory.csv.

Each home's state is kept twice, as it is now and as it was before the last period. A period that
is run again so replaces itself, and does not count twice.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from loadflock.errors import InputError, warn
from loadflock.language import Phrase, phrases_of
from loadflock.meters.features.catalogue import CATALOGUE
from loadflock.segments.changes import (
    AssignmentsSource,
    Earlier,
    load_assignments,
    open_assignments,
)
from loadflock.segments.features import FeatureTable
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Segmentation
from loadflock.settings import Settings
from loadflock.tables.table import Table
from loadflock.tables.text import read_small_text
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("memory")
HEADER_FILE, HOMES_FILE = "memory.json", "memory.csv"
VERSION = 1
MONTH_DAYS = 365 / 12
MAX_MONTH_DAYS = 45  # a period up to this long counts as one month
_HISTORY_PERIODS, _MAX_PERIODS = 12, 60
_BEFORE = "before_"
# The columns of a home's state, besides `usual_FEATURE` and `recent_FEATURE`.
_COUNTS = {"segment": pl.Int32, "known_days": pl.Int32, "doubt_days": pl.Int32}


class Period(Settings):
    """The days of one run."""

    first: date
    last: date

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise InputError(phrase("backwards", first=self.first, last=self.last))
        return self

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def repeats(self, other: "Period") -> bool:
        """Tell whether this is `other` again, perhaps with more days of the same month."""
        shared = (min(self.last, other.last) - max(self.first, other.first)).days + 1
        is_grown = (
            self.days <= MAX_MONTH_DAYS and self.first <= other.first and shared >= other.days
        )
        return is_grown or shared >= 0.97 * max(self.days, other.days) - 3 > 0 or self == other

    def new_days(self, counted: Sequence["Period"]) -> int:
        """Count the days that are in none of these periods.

        A far longer one hides nothing: a month says more of that month than its year did.
        """
        is_new = np.ones(self.days, bool)
        for other in counted:
            if other.days <= max(MAX_MONTH_DAYS, 1.5 * self.days):
                start = (other.first - self.first).days
                is_new[max(start, 0) : max(start + other.days, 0)] = False
        return int(is_new.sum())


class Header(Settings):
    """memory.json."""

    format: Literal["loadflock-memory"] = "loadflock-memory"
    version: Literal[1] = 1
    features: tuple[str, ...] = ()
    periods: tuple[Period, ...] = Field(default=(), max_length=_MAX_PERIODS)  # in order of the runs
    # Which model placed the homes, and for how many days running the data has been unlike it.
    model: str = ""
    drift_days: int = Field(default=0, ge=0)
    before_model: str = ""
    before_drift_days: int = Field(default=0, ge=0)

    @property
    def state_schema(self) -> dict[str, Any]:
        """The columns of a home's state."""
        means = (f"{mean}_{name}" for mean in ("usual", "recent") for name in self.features)
        return _COUNTS | dict.fromkeys(means, pl.Float32)

    @property
    def history_columns(self) -> list[str]:
        """The columns of each period's settled segment."""
        return [f"{period.first}_{period.last}" for period in self.periods]

    @property
    def homes_schema(self) -> dict[str, Any]:
        """The columns of memory.csv."""
        before = {_BEFORE + name: kind for name, kind in self.state_schema.items()}
        history = dict.fromkeys(self.history_columns, pl.Int32)
        return {"id": pl.String} | history | self.state_schema | before


@dataclass(frozen=True)
class Memory:
    """The two files' contents."""

    header: Header
    homes: pl.DataFrame

    @classmethod
    def of(cls, header: Header, homes: pl.DataFrame) -> Self:
        """Make a memory of the header's columns, empty where `homes` lacks one."""
        schema = header.homes_schema.items()
        columns = ((homes[n] if n in homes else pl.lit(None)).cast(t).alias(n) for n, t in schema)
        return cls(header, homes.select("id").with_columns(columns))

    @property
    def history(self) -> pl.DataFrame:
        """`id`, and the settled segment in each period. One within a month is called "2025-07"."""
        periods, columns = self.header.periods, self.header.history_columns
        months = Counter(f"{each.first:%Y-%m}" for each in periods if _is_one_month(each))
        names = {
            column: f"{each.first:%Y-%m}"
            for each, column in zip(periods, columns, strict=True)
            if _is_one_month(each) and months[f"{each.first:%Y-%m}"] == 1
        }
        return self.homes.select("id", *columns).rename(names)

    def files(self) -> dict[str, Any]:
        """Return the files' contents by name."""
        return {HEADER_FILE: self.header.model_dump_json(indent=2) + "\n", HOMES_FILE: self.homes}


def _is_one_month(period: Period) -> bool:
    return period.first.replace(day=1) == period.last.replace(day=1)


def refuse_to_forget(folder: Path) -> None:
    """Stop a run that follows no earlier one from replacing months of history."""
    if (memory := read_memory(folder)) and len(memory.header.periods) > 2:
        raise InputError(phrase("would_forget", folder=folder, count=len(memory.header.periods)))


def read_memory(folder: Path) -> Memory | None:
    """Read the memory in a run's folder. A folder of release 0.1.0 has none."""
    path = folder / HEADER_FILE
    if not path.exists():
        return None
    damaged = phrase("damaged", folder=folder)
    try:
        content = json.loads(read_small_text(path))
        if isinstance(version := content["version"], int) and version > VERSION:
            raise InputError(phrase("newer", path=path, version=version, known=VERSION))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(damaged) from None
    try:
        header = Header.parse(content)
        homes = pl.read_csv(
            (folder / HOMES_FILE).read_bytes(), schema_overrides=header.homes_schema
        )
    except (InputError, OSError, pl.exceptions.PolarsError):
        raise InputError(damaged) from None
    homes = homes.with_columns(id=unguarded(pl.col("id"))) if "id" in homes else homes
    if homes.columns != list(header.homes_schema) or not homes["id"].is_unique().all():
        raise InputError(damaged)
    return Memory(header, homes)


@dataclass(frozen=True)
class EarlierRun(Earlier):
    """An earlier run of homes: its segments, and what it remembered."""

    memory: Memory


def load_earlier_run(source: AssignmentsSource | None) -> EarlierRun | None:
    """Read an earlier run: a result, its folder, or an assignments.csv with what lies beside it."""
    if source is None or isinstance(source, EarlierRun):
        return source
    if isinstance(source, Segmentation) and hasattr(source, "memory"):
        return EarlierRun(**vars(load_assignments(source)), memory=source.memory)
    table = open_assignments(source.assignments if isinstance(source, Segmentation) else source)
    earlier, folder = load_assignments(table), _folder_of(source)
    memory = (folder and read_memory(folder)) or _from_assignments(table, _period_in(folder))
    return EarlierRun(**vars(earlier), memory=memory)


def _folder_of(source: Any) -> Path | None:
    """Return the run's folder. A copy of its list under another name may lie in any."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source)
    return path if path.is_dir() else path.parent if path.name == "assignments.csv" else None


def _period_in(folder: Path | None) -> tuple[Period, ...]:
    """Return the period that a folder's summary.json names, if it does."""
    try:
        summary = json.loads(read_small_text(folder / "summary.json")) if folder else {}
        return (Period(first=summary["first_date"], last=summary["last_date"]),)
    except (InputError, OSError, ValueError, KeyError, TypeError, RecursionError):
        return ()


def _from_assignments(table: Table, periods: tuple[Period, ...]) -> Memory:
    """Start a memory from a list alone, with whatever features it holds."""
    features = tuple(n for n in table.columns if n in CATALOGUE or n.startswith("shape_"))
    header = Header(features=features, periods=periods)
    segment = table.numbers(table.column("segment"))
    columns = {"id": table.ids(table.column("id")), "segment": segment}
    columns |= dict.fromkeys(header.history_columns, segment)
    columns |= {f"recent_{name}": table.numbers(name) for name in features}
    # Without features nothing speaks for the earlier segment, so one clear period may change it.
    in_doubt = pl.lit(not features)
    if "period_segment" in table.columns:
        in_doubt = pl.lit(table.numbers("period_segment") != segment)
    known_days = periods[0].days if periods else MONTH_DAYS
    # A home that was unlike its segment in that period was, until then, like the others in it.
    usual = {
        f"usual_{name}": pl.when(in_doubt).then(recent.median().over("segment")).otherwise(recent)
        for name in features
        for recent in [pl.col(f"recent_{name}")]
    }
    homes = pl.DataFrame(columns).with_columns(
        **usual, known_days=known_days * bool(features), doubt_days=in_doubt * MONTH_DAYS
    )
    homes = homes.drop_nulls(["id", "segment"]).unique("id", keep="first", maintain_order=True)
    return Memory.of(header, homes)


def fingerprint(model: SegmentModel) -> str:
    """Return a digest of what places a home. Names, advice and colours are no part of it."""
    parts = [model.numbers, model.centres.tolist(), [each.model_dump() for each in model.scales]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Recall:
    """What is known of the time before one period."""

    period: Period
    new_days: int  # of the period, that no earlier run has counted
    header: Header  # as it was before
    homes: pl.DataFrame  # `id`, the history and the state
    previous: pl.DataFrame  # `id` and `segment`, as the earlier run lists them
    remarks: tuple[Phrase, ...] = ()

    @classmethod
    def of(cls, earlier: EarlierRun | None, period: Period, table: FeatureTable) -> Self:
        """Go back to before `period`, if that was the earlier run's too."""
        if earlier is None:
            homes = Memory.of(Header(), table.roster.clear()).homes
            return cls(period, period.days, Header(), homes, homes.select("id", "segment"))
        header, homes = earlier.memory.header, earlier.memory.homes
        remarks: tuple[Phrase, ...]
        if header.periods and period.repeats(header.periods[-1]):
            homes = homes.with_columns(homes[_BEFORE + n].alias(n) for n in header.state_schema)
            before = {"model": header.before_model, "drift_days": header.before_drift_days}
            header = header.model_copy(update=before | {"periods": header.periods[:-1]})
            new_days, remarks = period.new_days(header.periods), (phrase("replaced"),)
        else:
            # The list may have been corrected by hand.
            homes = homes.update(earlier.segments, on="id", how="full")
            is_repeat = not header.periods and _holds_the_same(homes, table)
            new_days = 0 if is_repeat else period.new_days(header.periods)
            remarks = () if new_days else (phrase("counted"),)
            if not new_days and header.periods and period.last < header.periods[-1].first:
                warn(phrase("out_of_order", last=period.last, first=header.periods[-1].first))
        kept = homes.select(homes[n] for n in ("id", *header.history_columns, *header.state_schema))
        return cls(period, new_days, header, kept, earlier.segments, remarks)

    def drift_days(self, model: SegmentModel) -> int:
        """Return for how many days running the data will have drifted, if this period has."""
        before = self.header.drift_days if self.header.model == fingerprint(model) else 0
        return max(before + self.new_days, self.period.days)

    def remember(self, state: pl.DataFrame, model: SegmentModel, has_drifted: bool) -> Memory:
        """Return the memory after this period, from the new `state` of the homes placed in it."""
        before = self.header
        header = Header(
            features=tuple(model.feature_names),
            periods=_kept([*(each for each in before.periods if each != self.period), self.period]),
            model=fingerprint(model),
            drift_days=self.drift_days(model) * has_drifted,
            before_model=before.model,
            before_drift_days=before.drift_days,
        )
        now = header.history_columns[-1]
        saved = (self.homes[name].alias(_BEFORE + name) for name in before.state_schema)
        homes = Memory.of(header, self.homes.drop(now, strict=False).with_columns(saved)).homes
        state = state.with_columns(state["segment"].alias(now))
        homes = homes.update(state, on="id", how="full", include_nulls=True)
        # A home is remembered while it is absent, until its history runs out.
        has_history = pl.any_horizontal(pl.col(header.history_columns).is_not_null())
        return Memory(header, homes.filter(has_history).sort("id"))


def _holds_the_same(homes: pl.DataFrame, table: FeatureTable) -> bool:
    """Tell whether a memory made from a list without dates is of this very data."""
    name = table.features[0].name
    if f"recent_{name}" not in homes:
        return False
    now = pl.DataFrame({"id": table.ids, "now": table.values[:, 0]})
    both = now.join(homes.select("id", then=f"recent_{name}"), on="id").drop_nulls()
    return len(both) > 0 and np.isclose(both["now"], both["then"], rtol=1e-5).mean() > 0.9


def _kept(periods: list[Period]) -> tuple[Period, ...]:
    """Keep the last twelve periods, and any others that end within a year of the last."""
    since = periods[-1].last - timedelta(days=360)
    older = [each for each in periods[:-_HISTORY_PERIODS] if each.last > since]
    return (*older, *periods[-_HISTORY_PERIODS:])[-_MAX_PERIODS:]
