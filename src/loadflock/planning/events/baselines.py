"""What each home would have drawn: a weighted mean of its own days without events."""

import re
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import weekday
from loadflock.planning.events.schedule import Schedule

LIKE_DAYS = "like-days"
SETTLEMENT_BASELINES = ("10-of-10", "high-4-of-5", "high-5-of-10")
N_LIKE_DAYS = 16

_MOST_EARLIER_DAYS = 30
_FEWEST_DAYS = 3
# A day this much more unlike than the best is of the other type, or too far off to count.
_MOST_UNLIKE = 50
# The ridge on a home's slopes, in days, and a weekday's size beside a degree's.
_RIDGE, _WEEKDAY_SCALE = 4.0, 1.5
_NUMBER_WORDS = {"three": "3", "four": "4", "five": "5", "ten": "10"}


class Baseline(Protocol):
    """A rule for the load that would have been."""

    @property
    def days(self) -> Indices:
        """(dates, candidates): the days on which each date's baseline may rest."""

    @property
    def weights(self) -> Floats:
        """The same shape: how much each of them counts, and 0 for a place that is not filled."""

    def of_homes(self, kwh: Floats, known: Mask) -> tuple[Floats, Mask]:
        """Return baselines for (homes, dates, slots) `kwh`, and the (homes, dates) that have one.

        `kwh` is zero on the days that are not `known`.
        """


def weighted_days(values: Floats, days: Indices, weights: Floats) -> Floats:
    """Add up each home's `days` of (homes, dates, any) values, by (homes, dates, days) weights."""
    n_homes, n_dates, width = weights.shape
    size = n_homes * n_dates
    columns = (np.arange(0, size, n_dates)[:, None, None] + days).ravel()
    matrix = csr_array((weights.flatten(), columns, np.arange(size + 1) * width), (size, size))
    matrix.eliminate_zeros()
    return (matrix @ values.reshape(size, -1)).reshape(values.shape)


@dataclass(frozen=True)
class LikeDays:
    """The nearest days of the same type and weather, on both sides.

    What still differs is allowed for by each home's own slopes on cold, heat and the weekday.
    """

    days: Indices
    weights: Floats  # (dates, like days)
    drivers: Floats  # (dates, drivers)
    is_fitted: Mask  # the dates from which the slopes are learnt

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        every = np.arange(len(schedule.is_free))
        free = np.flatnonzero(schedule.is_free)
        unlikeness = schedule.days.unlikeness(every, free)
        # The placebo days are to each other as the event days are: no part of the baseline.
        is_placebo = np.isin(every, schedule.placebo_days)
        unlikeness[np.equal.outer(every, free) | np.outer(is_placebo, is_placebo[free])] = np.inf
        nearest = np.argsort(unlikeness, axis=1, kind="stable")[:, :N_LIKE_DAYS]
        excess = np.take_along_axis(unlikeness, nearest, axis=1)
        excess -= excess[:, :1].copy()
        weights = np.where(excess < _MOST_UNLIKE, np.exp(-excess), 0)
        weekdays = _WEEKDAY_SCALE * np.eye(7)[weekday(schedule.days.dates)]
        drivers = np.c_[schedule.days.degrees, weekdays]
        return cls(free[nearest], weights, drivers, schedule.is_free)

    def of_homes(self, kwh: Floats, known: Mask) -> tuple[Floats, Mask]:
        weights = self.weights * known[:, self.days]
        enough = np.minimum((self.weights > 0).sum(axis=1), _FEWEST_DAYS)
        has_one = known & ((weights > 0).sum(axis=2) >= enough)
        weights *= np.nan_to_num(ratio(has_one, weights.sum(axis=2)))[..., None]
        like_drivers = np.matmul(weights.swapaxes(0, 1), self.drivers[self.days]).swapaxes(0, 1)
        offsets = (self.drivers - like_drivers) * has_one[..., None]
        baseline = weighted_days(kwh, self.days, weights)
        fitted = (offsets * self.is_fitted[:, None]).swapaxes(1, 2)
        normal = fitted @ offsets + _RIDGE * np.eye(self.drivers.shape[1])
        baseline += offsets @ np.linalg.solve(normal, fitted @ (kwh - baseline))
        return baseline, has_one


@dataclass(frozen=True)
class HighXOfY:
    """A settlement baseline: of the last y days of the same type, the x of highest use."""

    days: Indices
    weights: Floats  # (dates, y): 1, or 0 where the data does not go back so far
    x: int

    @classmethod
    def of(cls, schedule: Schedule, x: int, y: int) -> Self:
        is_working = schedule.days.is_working
        days = np.zeros((len(is_working), y), np.intp)
        exists = np.zeros((len(is_working), y))
        for working in (True, False):
            own = np.flatnonzero(is_working == working)
            if len(free := own[schedule.is_free[own]]):
                back = np.searchsorted(free, own)[:, None] - 1 - np.arange(y)
                days[own], exists[own] = free[back.clip(0)], back >= 0
        return cls(days, exists, x)

    def of_homes(self, kwh: Floats, known: Mask) -> tuple[Floats, Mask]:
        y = self.days.shape[1]
        is_there = known[:, self.days] & (self.weights > 0)
        count = is_there.sum(axis=2, keepdims=True)
        has_one = known & (count[..., 0] >= min(y, _FEWEST_DAYS))
        is_taken = is_there
        if self.x < y:
            # Where days are missing, the same share of those that are there.
            daily_kwh = np.where(is_there, kwh.sum(axis=2)[:, self.days], -np.inf)
            rank = np.argsort(np.argsort(-daily_kwh, axis=2, kind="stable"), axis=2)
            is_taken = rank < np.ceil(count * self.x / y)
        weights = is_taken * np.nan_to_num(ratio(has_one, is_taken.sum(axis=2)))[..., None]
        return weighted_days(kwh, self.days, weights), has_one


def baseline_name(typed: str) -> str:
    """Return the one spelling of a baseline's name: "Ten of ten" is "10-of-10"."""
    parts = (_NUMBER_WORDS.get(word, word) for word in re.findall(r"[a-z]+|\d+", typed.lower()))
    name = "-".join(parts)
    if name == LIKE_DAYS:
        return name
    if found := re.fullmatch(r"(?:high-)?(\d\d?)-(?:of|in)-(\d\d?)", name):
        x, y = map(int, found.groups())
        if 1 <= x <= y <= _MOST_EARLIER_DAYS:
            return f"high-{x}-of-{y}" if x < y else f"{x}-of-{y}"
    raise InputError(Phrase("events.unknown_baseline", most=_MOST_EARLIER_DAYS))


def baseline_of(name: str, schedule: Schedule) -> Baseline:
    """Return the baseline that `baseline_name` has named."""
    if name == LIKE_DAYS:
        return LikeDays.of(schedule)
    x, y = map(int, re.findall(r"\d+", name))
    return HighXOfY.of(schedule, x, y)


def day_weights(baseline: Baseline) -> Floats:
    """Return (dates, dates): what each day adds to each date's baseline, in a home with no gaps."""
    n_dates = len(baseline.days)
    if isinstance(baseline, HighXOfY):  # among many homes, each of the y days is some home's pick
        baseline = HighXOfY(baseline.days, baseline.weights, baseline.days.shape[1])
    return baseline.of_homes(np.eye(n_dates)[None], np.ones((1, n_dates), bool))[0][0]
