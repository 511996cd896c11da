"""Events laid on the dates and slots of some data, with the windows in which load is measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask
from loadflock.errors import InputError, TooLittleData
from loadflock.language import Phrase, phrases_of
from loadflock.meters.calendar import Calendar, Dates, weekday
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.events.spans import span_text

phrase = phrases_of("events")
PHASES = ("during", "before", "after", "placebo")
DURING, BEFORE, AFTER, PLACEBO = range(len(PHASES))
NONE = -1
MIN_FREE_DAYS = 5

# How unlike two days are. A like day's weight falls by a factor of e for each 1 of this.
_PER_DAY_APART, _PER_DEGREE, _OTHER_WEEKDAY, _OTHER_TYPE = 0.1, 0.15, 0.5, 1000.0
_HEATING_BELOW_C, _COOLING_ABOVE_C = 15.0, 21.0
_YESTERDAYS_SHARE = 0.35  # of the temperature that a building feels
_FEWEST_PLACEBO_DAYS = 10
_MOST_PLACEBO_SHARE = 1 / 3  # of the days without events


@dataclass(frozen=True)
class Likeness:
    """What makes one date like another."""

    dates: Dates
    is_working: Mask
    felt_c: Floats  # a constant, with no weather

    @classmethod
    def of(cls, dates: Dates, calendar: Calendar, temperature_c: Floats) -> Self:
        known = np.flatnonzero(~np.isnan(temperature_c))
        felt_c = np.full(len(dates), _HEATING_BELOW_C)
        if len(known):
            today = np.interp(np.arange(len(dates)), known, temperature_c[known])
            felt_c = today + _YESTERDAYS_SHARE * np.r_[0, -np.diff(today)]
        return cls(dates, calendar.is_working_day(dates), felt_c)

    def unlikeness(self, these: Indices, those: Indices) -> Floats:
        """Return how unlike each pair of days is, as (these, those)."""

        def apart(values: np.ndarray) -> Floats:
            return np.abs(np.subtract.outer(values[these], values[those], dtype=np.float64))

        return (
            _PER_DAY_APART * apart(np.arange(len(self.dates)))
            + _PER_DEGREE * apart(self.felt_c)
            + _OTHER_WEEKDAY * (apart(weekday(self.dates)) > 0)
            + _OTHER_TYPE * apart(self.is_working)
        )

    @cached_property
    def degrees(self) -> Floats:
        """(dates, 2): degrees of cold and of heat."""
        return np.c_[_HEATING_BELOW_C - self.felt_c, self.felt_c - _COOLING_ABOVE_C].clip(0)


@dataclass(frozen=True)
class Windows:
    """Sets of slots in which load is added up. The first are the events themselves, in order."""

    slots: csr_array  # (windows, dates * slots), 1 in a window
    kind: Indices  # (windows,)
    phase: Indices
    day: Indices  # on which its event begins

    @property
    def measure(self) -> Indices:
        """Each window's index into a flattened (kinds, PHASES) table."""
        return self.kind * len(PHASES) + self.phase


@dataclass(frozen=True)
class Schedule:
    """Which event each slot belongs to."""

    days: Likeness
    events: pl.DataFrame
    kinds: tuple[str, ...]
    kind: Indices  # (events,)
    event_at: Indices  # (3, dates, slots): the event that a slot is during, before or after
    rebound_slots: int

    @classmethod
    def of(cls, events: pl.DataFrame, days: Likeness, slots: int, rebound_hours: float) -> Self:
        """Lay the events on the slots that they cover whole. Refuses those that lie outside."""
        step, size = MINUTES_PER_DAY // slots, len(days.dates) * slots
        start, end = (_minutes(events[side], days.dates[0]) for side in ("start", "end"))
        period = {"first": days.dates[0], "last": days.dates[-1]}
        refuse(events, (start < 0) | (end > size * step), "outside", **period)
        first, stop = -(-start // step), end // step
        refuse(events, stop <= first, "too_short", minutes=step)
        during = paint(first, stop, size)
        margin = int(rebound_hours * 60 // step)
        after = np.where(during == NONE, paint(stop, stop + margin, size), NONE)
        # Painted from the last event back, so that a slot goes to the event that follows it.
        before = paint((first - margin)[::-1], first[::-1], size)
        is_free = (before != NONE) & (during == NONE) & (after == NONE)
        before = np.where(is_free, len(events) - 1 - before, NONE)
        kinds = events["kind"].unique().sort()
        kind = kinds.search_sorted(events["kind"]).to_numpy().astype(np.intp)
        event_at = np.stack([during, before, after]).reshape(3, -1, slots)
        schedule = cls(days, events, tuple(kinds), kind, event_at, margin)
        if (count := schedule.is_free.sum()) < MIN_FREE_DAYS:
            raise TooLittleData(phrase("too_few_free_days", count=count, least=MIN_FREE_DAYS))
        return schedule

    @property
    def slots(self) -> int:
        return self.event_at.shape[2]

    @cached_property
    def is_busy(self) -> Mask:
        """(dates, slots) that an event or its rebound may have changed."""
        return np.asarray((self.event_at != NONE).any(axis=0))

    @cached_property
    def is_free(self) -> Mask:
        """The dates that no event touches."""
        return np.asarray(~self.is_busy.any(axis=1))

    def during(self, kind: int) -> Mask:
        """Mark the (dates, slots) of one kind's events."""
        event = self.event_at[DURING]
        return (event != NONE) & (self.kind[event] == kind)

    @cached_property
    def model_days(self) -> Indices:
        """(kinds, dates): the day of that kind's events whose hours a free day is tested in.

        A day that is not free stands for itself.
        """
        models = np.tile(np.arange(len(self.is_free)), (len(self.kinds), 1))
        free = np.flatnonzero(self.is_free)
        for kind, model in enumerate(models):
            event_days = np.flatnonzero(self.during(kind).any(axis=1))
            model[free] = event_days[self.days.unlikeness(free, event_days).argmin(axis=1)]
        return models

    @cached_property
    def placebo_days(self) -> Indices:
        """Days without events, each as like a day with one as can be found."""
        event_days = np.flatnonzero((self.event_at[DURING] != NONE).any(axis=1))
        free = np.flatnonzero(self.is_free)
        wanted = max(len(event_days), _FEWEST_PLACEBO_DAYS)
        count = min(wanted, int(len(free) * _MOST_PLACEBO_SHARE))
        spread = event_days[np.arange(count) * len(event_days) // count]
        is_taken = np.zeros(len(free), bool)
        for unlikeness in self.days.unlikeness(spread, free):
            is_taken[np.where(is_taken, np.inf, unlikeness).argmin()] = True
        return free[is_taken]

    @cached_property
    def windows(self) -> Windows:
        """Each event's three phases, then each kind's hours on each placebo day."""
        n_events, n_days = len(self.events), len(self.placebo_days)
        phase, at = np.nonzero(flat := self.event_at.reshape(3, -1) != NONE)
        windows = [phase * n_events + self.event_at.reshape(3, -1)[flat]]
        cells = [at]
        for kind in range(len(self.kinds)):
            day, slot = np.nonzero(self.during(kind)[self.model_days[kind, self.placebo_days]])
            windows.append(3 * n_events + kind * n_days + day)
            cells.append(self.placebo_days[day] * self.slots + slot)
        placebo_kind = np.repeat(np.arange(len(self.kinds)), n_days)
        kinds = np.r_[np.tile(self.kind, 3), placebo_kind]
        phases = np.r_[np.repeat([DURING, BEFORE, AFTER], n_events), [PLACEBO] * len(placebo_kind)]
        begins = _minutes(self.events["start"], self.days.dates[0]) // MINUTES_PER_DAY
        days = np.r_[np.tile(begins, 3), np.tile(self.placebo_days, len(self.kinds))]
        where = np.concatenate(windows), np.concatenate(cells)
        slots = csr_array((np.ones(len(where[0])), where), (len(kinds), self.is_busy.size))
        return Windows(slots, kinds, phases, days)


def _minutes(moments: pl.Series, first_date: np.datetime64) -> Indices:
    return (moments.to_numpy().astype("M8[m]") - first_date).astype(np.intp)


def paint(first: Indices, stop: Indices, size: int) -> Indices:
    """Return the index of the last span that covers each of `size` cells, or `NONE`."""
    cells = np.full(size, NONE)
    for index, (start, end) in enumerate(zip(first.clip(0), stop.clip(0), strict=True)):
        cells[start:end] = index
    return cells


def refuse(events: pl.DataFrame, is_faulty: Mask, why: str, **facts: object) -> None:
    """Raise the phrase `why` for the first of the faulty events, if there are any."""
    if is_faulty.any():
        faulty = events.filter(is_faulty)
        span = span_text(*(faulty[side].dt.epoch("s")[0] // 60 for side in ("start", "end")))
        which = phrase("which_events", count=len(faulty), span=span)
        raise InputError(Phrase(f"events.{why}", which=which, **facts))
