"""Two passes over a group of homes: their curves together, then each one's energy in windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.language import Phrase
from loadflock.meters.calendar import Dates
from loadflock.meters.days import Days, DayTable
from loadflock.meters.features.periods import rebin
from loadflock.planning.events.baselines import Baseline
from loadflock.planning.events.schedule import PHASES, Schedule

_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Arm:
    """The treated homes of a day table, or the control ones."""

    days: DayTable
    members: Mask  # in the order of `days.meters`


@dataclass(frozen=True)
class _Cutter:
    """Cuts an arm's homes out of a bucket, as dense arrays on the schedule's dates and slots."""

    ids: NDArray[np.object_]
    members: Mask
    dates: Dates
    slots: int

    @classmethod
    def of(cls, arm: Arm, schedule: Schedule) -> "_Cutter":
        ids = arm.days.meters["id"].to_numpy()
        return cls(ids, arm.members, schedule.days.dates, schedule.slots)

    def homes(self, days: Days) -> Iterator[tuple[Indices, Floats, Mask]]:
        """Yield a few homes at a time: positions, (homes, dates, slots) kWh, and known days."""
        position = np.searchsorted(self.ids, days.ids)
        day = (days.date - self.dates[0]).astype(int)
        meters = np.flatnonzero(self.members[position])
        is_wanted = self.members[position][days.meter] & (day >= 0) & (day < len(self.dates))
        rows = np.flatnonzero(days.usable & is_wanted)
        home, load = np.searchsorted(meters, days.meter[rows]), days.import_kwh
        load = rebin(days.without_repeated_hour(load), self.slots)
        size = max(1, _CELLS_AT_ONCE // (len(self.dates) * self.slots))
        for first in range(0, len(meters), size):
            own = meters[first : first + size]
            at = slice(*np.searchsorted(home, [first, first + size]))
            kwh = np.zeros((len(own), len(self.dates), self.slots))
            known = np.zeros(kwh.shape[:2], bool)
            cells = home[at] - first, day[rows[at]]
            kwh[cells], known[cells] = load[rows[at]], True
            yield position[own], kwh, known


@dataclass(frozen=True)
class Curves:
    """The load of the homes that have a baseline on each date."""

    actual_kwh: Floats  # (dates, slots)
    baseline_kwh: Floats
    homes: Floats  # (dates,)
    usual_kwh: Floats  # (dates,): those homes' mean day, which tells their joining from a change

    def __add__(self, other: "Curves") -> "Curves":
        return Curves(*map(np.add, vars(self).values(), vars(other).values()))

    @classmethod
    def zeros(cls, n_dates: int, slots: int) -> "Curves":
        return cls(*np.zeros((2, n_dates, slots)), *np.zeros((2, n_dates)))


def add_curves(arm: Arm, schedule: Schedule, baselines: Sequence[Baseline]) -> list[Curves]:
    """Add up an arm's load, and each of its baselines."""
    totals = [Curves.zeros(*schedule.is_busy.shape) for _ in baselines]
    work = partial(_bucket_curves, _Cutter.of(arm, schedule), baselines)
    for curves in arm.days.map(work, Phrase("events.making_baselines")):
        totals = [total + own for total, own in zip(totals, curves, strict=True)]
    return totals


def _bucket_curves(cutter: _Cutter, baselines: Sequence[Baseline], days: Days) -> list[Curves]:
    totals = [Curves.zeros(len(cutter.dates), cutter.slots) for _ in baselines]
    for _, kwh, known in cutter.homes(days):
        usual_kwh = kwh.sum(axis=(1, 2)) / known.sum(axis=1).clip(1)
        for index, baseline in enumerate(baselines):
            expected, has_one = baseline.of_homes(kwh, known)
            actual = np.einsum("hds,hd->ds", kwh, has_one.astype(float))
            homes = has_one.sum(axis=0)
            totals[index] += Curves(actual, expected.sum(axis=0), homes, usual_kwh @ has_one)
    return totals


@dataclass(frozen=True)
class Energies:
    """An arm's energy in the schedule's windows, by home and by window."""

    # (homes, kinds, PHASES), in the order of `days.meters`. Zero for a home outside the arm.
    actual_kwh: Floats
    baseline_kwh: Floats
    hours: Floats  # that the home was read for
    # (homes, kinds): the mean square of its error on free days, in the kind's usual hours.
    noise: Floats
    # (7, windows): homes, hours, and sums of actual (a) and baseline (b) kWh: a, b, aa, ab, bb.
    moments: Floats


@dataclass(frozen=True)
class _Meter:
    """All that a worker needs to measure homes."""

    cutter: _Cutter
    baseline: Baseline
    slots: csr_array  # (windows, dates * slots)
    hours: csr_array  # (windows, dates)
    scale: Floats  # (windows,) on each home's baseline
    measures: csr_array  # (kinds * PHASES, windows)
    is_free: Mask
    usual_hours: Floats  # (slots, kinds)

    def __call__(self, days: Days) -> list[tuple[Indices, Energies]]:
        return [(homes, self._measure(kwh, known)) for homes, kwh, known in self.cutter.homes(days)]

    def _measure(self, kwh: Floats, known: Mask) -> Energies:
        expected, has_one = self.baseline.of_homes(kwh, known)
        kwh *= has_one[..., None]
        actual, baseline = (self.slots @ each.reshape(len(kwh), -1).T for each in (kwh, expected))
        baseline *= self.scale[:, None]
        hours = self.hours @ has_one.T.astype(float)
        products = hours > 0, hours, actual, baseline, actual**2, actual * baseline, baseline**2
        errors = (kwh @ self.usual_hours - expected @ self.usual_hours)[:, self.is_free]
        noise = ratio((errors**2).sum(axis=1), has_one[:, self.is_free].sum(axis=1, keepdims=True))
        by_home = (self.measures @ each for each in (actual, baseline, hours))
        a, b, h = (each.T.reshape(len(kwh), -1, len(PHASES)) for each in by_home)
        return Energies(a, b, h, noise, np.array([each.sum(axis=1) for each in products], float))


def measure_energies(arm: Arm, schedule: Schedule, baseline: Baseline, scale: Floats) -> Energies:
    """Measure each home in each window, against its baseline times the window's `scale`."""
    windows = schedule.windows
    n_kinds = len(schedule.kinds)
    (n_dates, slots) = schedule.is_busy.shape
    cells, n_windows = np.arange(n_dates * slots), len(windows.kind)
    by_date = csr_array((np.full(len(cells), 24 / slots), (cells, cells // slots)))
    places = windows.measure, np.arange(n_windows)
    measures = csr_array((np.ones(n_windows), places), (n_kinds * len(PHASES), n_windows))
    counts = np.array([schedule.during(kind).sum(axis=0) for kind in range(n_kinds)]).T
    work = _Meter(
        _Cutter.of(arm, schedule),
        baseline,
        windows.slots,
        windows.slots @ by_date,
        scale,
        measures,
        schedule.is_free,
        counts / counts.sum(axis=0),
    )
    by_home = np.zeros((3, len(arm.members), n_kinds, len(PHASES)))
    noise = np.full((len(arm.members), n_kinds), np.nan)
    moments = np.zeros((7, n_windows))
    for parts in arm.days.map(work, Phrase("events.measuring")):
        for homes, part in parts:
            by_home[:, homes] = part.actual_kwh, part.baseline_kwh, part.hours
            noise[homes] = part.noise
            moments += part.moments
    return Energies(by_home[0], by_home[1], by_home[2], noise, moments)
